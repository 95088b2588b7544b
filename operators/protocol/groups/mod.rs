//! A job that groups its rows by key, at a cost that follows the keys near their thresholds. `docs/groups.md` has the
//! method and the reasons.
//!
//! One *allowance*, proved once, covers every key that the coordinator has never heard of. A [`site`] speaks of a key
//! only when that outgrows its share of the allowance. The [`coordinator`] then *follows* the key, and grants it a fence
//! of its own only if nothing less proves its answers. Sums over all keys are one more vector, which every proof shares.

mod allowance;
mod coordinator;
mod handles;
mod job;
mod layout;
mod protocol;
mod site;
mod tally;
mod wire;

pub(crate) use protocol::GroupJob;

#[cfg(test)]
mod tests;
