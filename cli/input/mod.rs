//! From inputs as people have them to columns of rows in tick order.
//!
//! Each input is a `source`. For text, `bytes` opens and unpacks it; `format` finds its records; `values`
//! reads their cells; and `intake` accepts or rejects each row. The `roster` finds the inputs, the `lineup` pairs
//! them with a checkpoint's, the `reader` merges or sorts their rows with `order`, and `sited` gives each row its site
//! and key. `backlog` takes such rows into a checkpoint and out again. `probe` looks into files before the job starts,
//! and `reference` reads a file whole.

pub(crate) mod backlog;
mod bytes;
mod clock;
mod finder;
mod format;
mod intake;
mod lineup;
mod mark;
mod names;
mod options;
mod order;
mod pattern;
mod probe;
mod pulse;
mod reader;
mod reference;
mod request;
mod roster;
mod screen;
mod sited;
mod source;
mod stopper;
mod tally;
#[cfg(test)]
mod tests;
mod timing;
mod values;
mod verdicts;

pub(crate) use clock::{Clock, EPOCH, TimeUnit, parse_duration};
pub(crate) use lineup::{InputChange, Lineup};
pub(crate) use names::quoted;
pub(crate) use options::{Embedded, Hint, InputFormat, InputOptions, OnBadRow, RowCheck};
pub(crate) use pattern::FilePattern;
pub(crate) use probe::{Search, estimate_sites, has_column};
pub(crate) use pulse::Pulse;
pub(crate) use reader::{Origins, Reader};
pub(crate) use reference::read_reference;
pub(crate) use sited::{Labelling, SitedRows, Siting};
pub(crate) use source::kafka::is_kafka;
pub(crate) use stopper::Stopper;
pub(crate) use tally::Summary;
pub(crate) use timing::Timing;
pub(crate) use values::habits::Decimal;
pub(crate) use values::time::TimeReader;
