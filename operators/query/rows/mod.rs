//! The part of an expression that reads single rows.
//!
//! `types` says what type each expression has, and `translate` turns it into the `step`s that a `compiler` collects.
//! `registers` runs those, and `faults` says which rows they make bad.

pub(super) mod compiler;
pub(super) mod faults;
pub(super) mod registers;
pub(super) mod slot;
pub(super) mod step;
mod translate;
mod types;
