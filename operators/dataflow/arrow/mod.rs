//! Monitors Apache Arrow's record batches, a column at a time. It needs the cargo feature `arrow`.
//!
//! [`MonitorArrow`] is the operator, and a [`Layout`] names the columns that hold each row's site, time and key. The
//! rules' own columns are found by name. [`find`] and [`column()`] are the two steps of reading one of them.

mod cell;
mod convert;
mod error;
mod layout;
mod reach;
mod stream;
#[cfg(test)]
mod tests;

pub use arrow_array;
pub use arrow_schema;

pub use convert::column;
pub use error::ColumnError;
pub use layout::Layout;
pub use reach::find;
pub use stream::MonitorArrow;
