//! Compiles what is outside aggregates into a function of the sites' sums.
//!
//! `rule` walks a rule's tree. The other files each take one kind of its nodes.

mod aggregates;
mod comparisons;
mod matrices;
mod rule;
mod scopes;

pub(super) use rule::compile;
