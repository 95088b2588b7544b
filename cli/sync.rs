//! Sharing between threads.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// A thread that panics ends the job by itself, so the others need not panic on its locks.
pub(crate) fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}
