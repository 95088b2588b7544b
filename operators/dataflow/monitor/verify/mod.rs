//! Checks a monitor against a central computation in differential dataflow.
//!
//! It shares the compiled expressions and the synopses with the monitor, and none of its windows, sums or protocol.

mod judge;
mod operator;
mod windows;

pub(super) use operator::check;
