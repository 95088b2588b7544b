//! Lines and messages, as every command writes them.

mod format;
mod line;
mod progress;
#[cfg(test)]
mod tests;
pub(crate) mod text;
mod warning;
mod writer;

pub(crate) use format::Format;
pub(crate) use line::{Line, line_of};
pub(crate) use progress::Bar;
pub(crate) use text::tell;
pub(crate) use warning::{Reminder, warn};
pub(crate) use writer::{Output, OutputOptions, cannot_write, folder_of, tail_of};
