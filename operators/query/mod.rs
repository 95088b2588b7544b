//! From SQL text to the sums that sites keep and the function of their total.
//!
//! `sql` reads text into an `expr`. What stands inside aggregates is compiled by `rows`, into a program that gives
//! each row's terms and items. What stands outside is compiled by `compile`, into a model of their totals. `functions`
//! says what each name means, `scalars` computes those of single rows, and a `plan` holds the result for all of a job's rules.
//! `keys` does the same for its key expressions, and a `bundle` joins the rules that are monitored together.
//! Before any of that, `reference` puts what an expression asks of the reference rows in its place.

mod advice;
mod builder;
mod bundle;
mod call;
mod compile;
mod compose;
mod datum;
mod display;
mod error;
mod expr;
mod feed;
mod formula;
mod functions;
mod gap;
mod kernel;
mod keys;
mod lookback;
mod names;
mod namesakes;
mod operator;
mod plan;
mod reference;
mod rows;
mod rule;
mod rule_plan;
mod scalars;
mod sql;
mod table;
mod trial;
mod typing;

pub(crate) use bundle::{Bundle, Part};
pub(crate) use call::{Arguments, Call, CallSyntax};
pub use datum::{Datum, Datums};
pub use error::{Place, QueryError};
pub use expr::Expr;
pub(crate) use feed::{Feed, NO_ITEM, Sketching};
pub(crate) use formula::Formula;
pub(crate) use keys::{KeyProgram, KeySyntax};
pub(crate) use lookback::{Framing, Horizon, Length, Lookback, Steps};
pub(crate) use namesakes::places_of;
pub(crate) use plan::{Counter, ItemGroup, LARGEST, Plan, Prepared, RowFault, are_small_integers};
pub(crate) use reference::{Facts, Survey};
pub use rule::Rule;
pub(crate) use rule_plan::{Purpose, RulePlan};
pub use table::{Column, Kind, Lists, Table, Texts};
pub(crate) use typing::Typing;

#[cfg(test)]
mod group_tests;
#[cfg(test)]
mod released_order;
#[cfg(test)]
mod tests;
