//! From files as people have them to columns of rows in tick order.
//!
//! `bytes` opens, unpacks and follows an input; `format` finds its records; `values` reads their cells; `intake`
//! accepts or rejects each row; `source` drives those for one input; `order` merges or sorts; and `reader` hands out
//! the result.

mod args;
mod bytes;
mod clock;
mod format;
mod intake;
mod ledger;
mod names;
mod order;
mod plan;
mod position;
mod reader;
mod source;
#[cfg(test)]
mod tests;
mod values;

pub(crate) use args::InputArgs;
pub(crate) use bytes::live::Stopper;
pub(crate) use clock::{Clock, parse_duration};
pub(crate) use ledger::Summary;
pub(crate) use position::Position;
pub(crate) use reader::{Chunk, Reader};
