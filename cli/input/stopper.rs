//! Waking the thread that reads, and ending it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

use crate::sync::lock;

/// Wakes one waiting thread. A ring with nobody waiting ends the next wait.
#[derive(Default)]
pub(super) struct Bell {
    rung: Mutex<bool>,
    waiter: Condvar,
}

impl Bell {
    pub(super) fn ring(&self) {
        *lock(&self.rung) = true;
        self.waiter.notify_one();
    }

    pub(super) fn wait(&self, at_most: Option<Duration>) {
        let at_most = at_most.unwrap_or(Duration::from_secs(3600));
        let waited = self.waiter.wait_timeout_while(lock(&self.rung), at_most, |rung| !*rung);
        *waited.unwrap_or_else(PoisonError::into_inner).0 = false;
    }
}

/// Ends a reader, or has it reopen its file, from another thread.
#[derive(Clone, Default)]
pub(crate) struct Stopper {
    stopped: Arc<AtomicBool>,
    reopens: Arc<AtomicBool>,
    nudged: Arc<AtomicBool>,
    pub(super) bell: Arc<Bell>,
}

impl Stopper {
    /// Makes a blocked or later `Reader::next` return `None`.
    pub(crate) fn stop(&self) {
        self.stopped.store(true, Ordering::SeqCst);
        self.bell.ring();
    }

    /// Has the reader open `--rejects` again.
    pub(crate) fn ask_to_reopen(&self) {
        self.reopens.store(true, Ordering::SeqCst);
        self.bell.ring();
    }

    /// Whether that was asked since the last call.
    pub(super) fn must_reopen(&self) -> bool {
        self.reopens.swap(false, Ordering::SeqCst)
    }

    /// Makes `Reader::next` give a chunk without rows in place of its next wait.
    pub(crate) fn nudge(&self) {
        self.nudged.store(true, Ordering::SeqCst);
        self.bell.ring();
    }

    /// Whether that was asked since the last call.
    pub(super) fn was_nudged(&self) -> bool {
        self.nudged.swap(false, Ordering::SeqCst)
    }

    pub(super) fn is_stopped(&self) -> bool {
        self.stopped.load(Ordering::SeqCst)
    }
}
