//! A monitor's messages: between a site and its coordinator, in the bit codes of `docs/protocol.md`, and between a
//! host and the hub, which carry those.

mod bits;
mod command;
mod record;
mod report;
mod routine;
mod row;
mod task;
mod vector;

pub(super) use bits::{Reader, Writer, unzigzag, zigzag};
pub(crate) use command::{Command, SHARE_BYTES, Synchronization, decode_share, encode_share};
pub(crate) use record::is_row;
pub(crate) use report::{CREDIT_UNIT, Handover, Presence, Report, Scatter, Section, Sections};
pub(crate) use routine::{Head, routine_model};
pub(crate) use row::{Arrival, RowFormat, RowSize};
pub(crate) use task::{Allowance, Broadcast, Directive, Reply, Scan, Sender, Shipment, Task, Topic};
pub(crate) use vector::change_bytes;
pub(super) use vector::{read_exact, write_exact};

#[cfg(test)]
mod tests;
