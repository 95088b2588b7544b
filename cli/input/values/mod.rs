//! From the text of cells to numbers, times, strings and lists.

pub(super) mod calendar;
mod converter;
mod fault;
pub(super) mod habits;
pub(super) mod number;
pub(super) mod text;
pub(super) mod time;

pub(super) use converter::{Converter, Record};
pub(super) use fault::{Doubt, Fault};
