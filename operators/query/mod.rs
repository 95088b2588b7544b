//! From SQL text to the sums that sites keep and the function of their total.

mod aggregates;
mod call;
mod compile;
mod error;
mod expr;
mod feed;
mod names;
mod plan;
mod program;
mod rows;
mod rule;
mod sql;
mod table;
mod text;

pub(crate) use call::{Arguments, Call, CallSyntax};
pub use error::{Place, QueryError};
pub(crate) use expr::AggregateCall;
pub use expr::Expr;
pub(crate) use feed::{Feed, NO_ITEM};
pub(crate) use plan::{LARGEST, Plan, Prepared, Purpose, RowFault, RulePlan, Sketching};
pub use rule::Rule;
pub use table::{Column, Kind, Lists, Table, Texts};

#[cfg(test)]
mod released_order;
#[cfg(test)]
mod tests;
