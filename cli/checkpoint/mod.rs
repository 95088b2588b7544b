//! Saving a job's state, and resuming from it.

pub(crate) mod store;
