//! How workers take turns, for monitors and sketches alike.
//!
//! An *epoch* is a range of ticks whose rows have all arrived. The [`Driver`] on worker 0 settles one in *rounds*: it
//! gives every worker's [`Follower`] an [`Order`], and waits for a [`Notice`] from each. What is worked out in a round is
//! up to a [`Protocol`]. Starting, saving, halting and failing are the same for all.

mod census;
mod driver;
mod follower;
mod greeting;
mod ledger;
mod message;
mod roles;

pub(crate) use census::Census;
pub(crate) use driver::Driver;
pub(crate) use follower::{Follower, Response};
pub(crate) use ledger::{Digest, Ledger, Told};
pub(crate) use message::{Mailbox, Notice, Order, pack, unpack};
pub(crate) use roles::{Host, Hub, HubPast, Protocol};
