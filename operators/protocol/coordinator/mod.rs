//! The coordinators' side of a monitor.
//!
//! A coordinator answers for one bundle of rules and one key, which is a *topic*. The [`MonitorHub`] on worker 0 keeps them all, and in
//! each round replays the hosts' reports to them in order of tick. A [`SpreadJob`] has several workers share them.

mod alarm;
mod cruise;
mod epoch;
mod guess;
mod hub;
mod inbox;
mod minutes;
mod movers;
mod occupancy;
mod postage;
mod readings;
mod replay;
mod spread;
mod squeeze;
mod stand_in;
mod store;
mod topic;
mod topics;
mod view;

pub(super) use hub::MonitorHub;
pub(crate) use spread::SpreadJob;
