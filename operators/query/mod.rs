//! From SQL text to the sums that sites keep and the function of their total.

mod aggregates;
pub(crate) mod call;
mod compile;
pub(crate) mod error;
pub(crate) mod expr;
pub(crate) mod plan;
mod program;
mod rows;
pub(crate) mod rule;
mod sql;
pub(crate) mod table;
mod text;

#[cfg(test)]
mod released_order;
#[cfg(test)]
mod tests;
