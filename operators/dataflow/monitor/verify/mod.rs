//! Checks a monitor against a central computation in differential dataflow.
//!
//! It shares the compiled expressions and the synopses with the monitor, and none of its windows, sums or protocol.
//! `windows` turns rows into changes of `counter`s, and the `judge` has `ungrouped` or `grouped` check each `moment`.

mod counter;
mod grouped;
mod judge;
mod moment;
mod operator;
mod tally;
#[cfg(test)]
mod tests;
mod ungrouped;
mod windows;

pub(super) use operator::check;
