//! From the text of cells to numbers, times, strings and lists.

pub(super) mod calendar;
mod converter;
mod course;
mod fault;
pub(super) mod habits;
mod notation;
mod nulls;
pub(super) mod number;
pub(super) mod recast;
pub(super) mod sample;
mod seconds;
pub(super) mod shown;
mod spelling;
pub(super) mod text;
pub(super) mod time;

pub(super) use converter::{Converter, Record};
pub(super) use fault::{Doubt, Fault};
