//! Puts all that a worker sends in one step into one packet.
//!
//! Timely wakes its sending thread for each message, and a packet's headers outweigh a small message.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use timely::communication::allocator::zero_copy::bytes_exchange::QueueEntry;
use timely::communication::allocator::zero_copy::spill::{SpillPolicy, SpillPolicyFn};

use super::control::lock;

/// The most that a long step, or a message sent outside any step, delays a packet.
const LONGEST_HOLD: Duration = Duration::from_micros(500);

#[derive(Default)]
pub(super) struct Cork {
    /// How many workers have sent something in a step that is not over.
    sending: Mutex<usize>,
    all_done: Condvar,
}

thread_local! {
    /// On a worker's thread: its cork, and whether it is counted there.
    static WORKER: RefCell<Option<(Arc<Cork>, bool)>> = const { RefCell::new(None) };
}

impl Cork {
    /// Makes the current thread one of this cork's workers.
    pub(super) fn enlist(self: &Arc<Self>) {
        WORKER.set(Some((Arc::clone(self), false)));
    }

    pub(super) fn end_step() {
        mark_sending(false);
    }

    /// Stops the current thread from holding back any more packets.
    pub(super) fn leave() {
        mark_sending(false);
        WORKER.set(None);
    }

    /// A spill policy is timely's only hook on the sending of a message. This one spills nothing.
    pub(super) fn hook() -> SpillPolicyFn {
        Arc::new(|| (Box::new(QueueEnd { writes: true }), Box::new(QueueEnd { writes: false })))
    }

    /// Waits for steps that are under way, if data held since `since` can afford it. Returns whether it waited.
    pub(super) fn wait_for_steps(&self, since: Instant) -> bool {
        let sending = lock(&self.sending);
        let patience = LONGEST_HOLD.saturating_sub(since.elapsed());
        if *sending == 0 || patience.is_zero() {
            return false;
        }
        drop(self.all_done.wait_timeout(sending, patience).unwrap_or_else(PoisonError::into_inner));
        true
    }
}

fn mark_sending(now: bool) {
    WORKER.with_borrow_mut(|worker| {
        let Some((cork, counted)) = worker.as_mut().filter(|(_, counted)| *counted != now) else { return };
        *counted = now;
        let mut sending = lock(&cork.sending);
        *sending = if now { *sending + 1 } else { *sending - 1 };
        if *sending == 0 {
            drop(sending);
            cork.all_done.notify_all();
        }
    });
}

struct QueueEnd {
    writes: bool,
}

impl SpillPolicy for QueueEnd {
    fn apply(&mut self, _: &mut VecDeque<QueueEntry>) {
        if self.writes {
            mark_sending(true);
        }
    }
}
