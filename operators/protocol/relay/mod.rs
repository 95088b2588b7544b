//! A monitor's rounds, for hosts that are far away and mostly silent.
//!
//! An [`Outpost`] runs its sites as far ahead as its rows go, and sends each message at once as a [`Letter`]. The
//! [`Council`] queues those, and runs the usual hub over the queues as if they were its one host. So a round needs an
//! outpost only if it has a command for it, or if the outpost has not said that it is far enough ahead.

mod council;
mod letter;
mod outpost;
mod queues;

pub(crate) use council::{Council, Fault, Heritage, Rehearsal, Step};
pub(super) use council::{Relayed, Session};
pub(crate) use letter::{Letter, Line};
pub(crate) use outpost::{Entry, Outpost};
pub(super) use queues::Queues;
