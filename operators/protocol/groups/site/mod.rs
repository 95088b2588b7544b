//! The sites' side of a grouped job.
//!
//! A [`Site`] slides its windows over all its rows, keeps a tally for each key there, and speaks of a key only when that
//! leaves its fence. A worker's [`GroupHost`] runs its sites ahead on the guess that the coordinator will not speak.

mod account;
mod arrivals;
mod host;
mod intake;
mod keys;
mod log;
mod outpost;
mod profile;
mod reporter;
mod store;
mod tab;
mod transfer;
mod window;

pub(super) use account::{EARNED_BEYOND_SHIPPING, LARGEST_UNOFFERED, ROWS_FOR_AN_UNOFFERED_BYTE};
pub(crate) use host::GroupHost;
pub(super) use reporter::Site;
