//! The coordinators' side of a monitor.
//!
//! A coordinator answers for one bundle of rules and one key, which is a *topic*. The [`MonitorHub`] on worker 0 keeps them all, and in
//! each round replays the hosts' reports to them in order of tick.

mod alarm;
mod epoch;
mod guess;
mod hub;
mod inbox;
mod movers;
mod occupancy;
mod postage;
mod readings;
mod replay;
mod squeeze;
mod stand_in;
mod store;
mod topic;
mod topics;
mod view;

pub(super) use hub::MonitorHub;
