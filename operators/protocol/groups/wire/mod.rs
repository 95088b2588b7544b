//! A grouped job's messages, in the bit codes of `docs/protocol.md`. Each that a site sends starts with the ticks since
//! its last.

mod command;
mod parts;
mod report;
mod rows;
mod task;
mod text;

pub(super) use command::{Command, Orders, sendable};
pub(super) use parts::{KeyName, gap_of};
pub(super) use report::{Entry, Message, Profile, Report, Spread};
pub(super) use rows::{Mention, Shipment, ShippedRow, Totals, Transfer, row_bits};
pub(super) use task::{Reply, Task};
pub(super) use text::text_bits;

#[cfg(test)]
mod tests;
