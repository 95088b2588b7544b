//! The messages between a site and its coordinator, and their wire format. `docs/protocol.md` has the layout.

mod command;
mod report;
mod vector;

pub(super) use command::{Command, Synchronization, decode_share, encode_share};
pub(super) use report::{Report, Scatter, decode_row, encode_row};

#[cfg(test)]
mod tests;
