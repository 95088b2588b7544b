//! Who tells whom. Everything here is a state machine, with no I/O, clock or timely.
//!
//! A [`site::Site`] and a [`coordinator::Coordinator`] speak the protocol for one rule and key. A [`host::Host`] runs
//! a worker's sites over batches of ticks, and the [`hub::Hub`] runs all coordinators; the two exchange [`round`]s.

mod alarm;
mod auto;
pub(crate) mod batch;
mod bits;
pub(crate) mod conductor;
mod coordinator;
mod credit;
mod drift;
pub(crate) mod event;
mod glide;
pub(crate) mod host;
pub(crate) mod hub;
pub(crate) mod job;
pub(crate) mod label;
mod lanes;
mod log;
mod member;
mod paper;
mod paper_site;
mod resident;
pub(crate) mod round;
pub(crate) mod simulator;
mod site;
pub(crate) mod sketch_answer;
pub(crate) mod sketcher;
mod summation;
mod wire;
pub(crate) mod yardstick;

#[cfg(test)]
mod tests;
