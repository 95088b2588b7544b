//! What to read, and how.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use encoding_rs::Encoding;
use geomon::{Column, Tick};

use super::names::{quoted, unknown};
use super::timing::Timing;
use super::values::habits::Decimal;
use super::values::time::TimeReader;
use crate::failure::Failure;

/// The reading flags, checked. Where one is `None`, the reader works it out.
#[derive(Clone)]
pub(crate) struct InputOptions {
    pub files: Vec<PathBuf>,
    /// Read in place of `files`.
    pub embedded: Option<Embedded>,
    /// The file of `--reference`, which is no input of any site.
    pub reference: Option<PathBuf>,
    pub timing: Timing,
    /// Reads times as `timing` says.
    pub times: TimeReader,
    /// How many ticks a row may be behind the latest of its input. With `sort`, any number.
    pub lateness: u64,
    pub sort: bool,
    /// How many ticks a row may be ahead of the latest of its input.
    pub max_jump: u64,
    /// How far the time of a live row may be ahead of the wall clock. Only a job with times has it.
    pub max_ahead: Option<Duration>,
    pub follow: bool,
    pub idle_timeout: Option<Duration>,
    /// Whether idle time keeps to the wall clock's own, as opposed to going on from the last row's, however old.
    pub idles_by_own_clock: bool,
    pub on_bad_row: OnBadRow,
    pub rejects: Option<PathBuf>,
    pub input_format: Option<InputFormat>,
    pub delimiter: Option<u8>,
    pub decimal: Option<Decimal>,
    pub encoding: Option<&'static Encoding>,
    pub header_row: Option<u64>,
    /// Column names for files that have none.
    pub header: Vec<String>,
    pub skip_rows: Option<u8>,
    pub no_quotes: bool,
    /// The most bytes in a row.
    pub line_limit: usize,
    /// A regular expression whose named groups are the columns of a line.
    pub pattern: Option<String>,
    /// An nginx `log_format`.
    pub log_format: Option<String>,
    /// Words that are NULL in every column.
    pub null_words: Vec<String>,
    /// For librdkafka, in order. They may hold secrets.
    #[cfg_attr(not(feature = "kafka"), expect(dead_code))]
    pub kafka_settings: Vec<(String, String)>,
    /// Whether the reader may be asked for other columns while it runs.
    pub may_change_columns: bool,
    /// `None` if the job can compute from every row that can be read.
    pub row_check: Option<RowCheck>,
    pub hint: Option<Hint>,
}

/// What to add to the message that one of some columns is missing.
#[derive(Clone)]
pub(crate) struct Hint {
    pub names: Vec<String>,
    pub advice: String,
}

/// Gives the rows of a table from which the job cannot compute, in order, each with the reason.
pub(crate) type RowCheck = Arc<dyn Fn(&[Column]) -> Vec<(usize, String)> + Send + Sync>;

/// A file inside the binary.
#[derive(Clone, Copy)]
pub(crate) struct Embedded {
    pub name: &'static str,
    pub bytes: &'static [u8],
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum OnBadRow {
    Fail,
    Skip,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum InputFormat {
    Csv,
    Jsonl,
    Zeek,
    AccessLog,
    Logfmt,
}

impl InputOptions {
    /// Options that read one file as the job would, but wait for nothing, write nothing and need no column of times.
    pub(super) fn untimed_file(&self, path: PathBuf) -> Self {
        Self {
            files: vec![path],
            timing: Timing { columns: Vec::new(), ..self.timing.clone() },
            lateness: 0,
            sort: false,
            max_jump: u64::MAX,
            max_ahead: None,
            follow: false,
            idle_timeout: None,
            rejects: None,
            ..self.clone()
        }
    }

    /// Says that there is no such column, which there are, and what may have been meant.
    pub(super) fn unknown_column<'a>(&self, name: &str, known: impl IntoIterator<Item = &'a String>) -> String {
        let message = unknown(name, known);
        match self.hint.as_ref().filter(|hint| hint.names.iter().any(|hinted| hinted == name)) {
            Some(hint) => format!("{message}\n{}", hint.advice),
            None => message,
        }
    }

    /// Reads the value of `flag` as a point: a row number, a number or a date-time.
    pub(crate) fn tick(&self, flag: &str, text: &str) -> Result<Tick, Failure> {
        let tick = match self.timing.is_timed() {
            true => self.times.clone().argument(text.trim()),
            false => text.trim().parse().map_err(|_| "is not a row number; times need --time".to_owned()),
        };
        tick.map_err(|reason| Failure::Invalid(format!("{flag}: {} {reason}", quoted(text))))
    }
}
