//! The flags that say what to read, and how.

use std::path::PathBuf;
use std::time::Duration;

use clap::ValueEnum;
use geomon::Tick;
use serde::Serialize;

use super::clock::{TimeUnit, parse_duration, scaled};
use super::names::quoted;
use super::values::number::Decimal;
use super::values::time::TimeReader;
use crate::failure::Failure;

const DEFAULT_LINE_BYTES: u32 = 16 << 20;

#[derive(clap::Args, Clone, Debug, Default, Serialize)]
pub(crate) struct InputArgs {
    /// Delimited text, JSON Lines or logs, plain, gzip or zstd; - is standard input
    #[arg(value_name = "FILE")]
    pub files: Vec<PathBuf>,

    /// The column with each row's time, or several to join; without it a row's tick is its number
    #[arg(long, value_name = "COL", value_delimiter = ',', help_heading = "Time and order")]
    pub time: Vec<String>,
    /// What a time that is a number counts [default: s]
    #[arg(long, value_name = "UNIT", help_heading = "Time and order")]
    pub time_unit: Option<TimeUnit>,
    /// How times are written, as for strftime ("%d/%m/%Y %H:%M"), or "excel" for a spreadsheet's day numbers
    #[arg(long, value_name = "FORMAT", help_heading = "Time and order")]
    pub time_format: Option<String>,
    /// The zone of times that name none, such as Europe/Berlin or +05:30 [default: UTC]
    #[arg(long, value_name = "ZONE", allow_hyphen_values = true, help_heading = "Time and order")]
    pub time_zone: Option<String>,
    /// Accept rows up to this far behind the latest of their input
    #[arg(long, value_name = "D", help_heading = "Time and order")]
    pub lateness: Option<String>,
    /// Accept rows in any order, by sorting them first (on disk if need be)
    #[arg(long, help_heading = "Time and order")]
    pub sort: bool,
    /// Treat a row more than this far ahead of the latest of its input as bad
    #[arg(long, value_name = "D", help_heading = "Time and order")]
    pub max_jump: Option<String>,

    /// Keep reading the files as they grow, across rotation and truncation
    #[arg(long, help_heading = "Live input")]
    pub follow: bool,
    /// Stop waiting for an input that is silent this long; when all are, let time pass by the wall clock
    #[arg(long, value_name = "D", value_parser = parse_duration, help_heading = "Live input")]
    pub idle_timeout: Option<Duration>,

    /// What to do with a row that is unreadable or late
    #[arg(long, value_name = "ACTION", default_value = "fail", help_heading = "Reading")]
    pub on_bad_row: OnBadRow,
    /// Write each skipped row here, with its line and the reason
    #[arg(long, value_name = "FILE", help_heading = "Reading")]
    pub rejects: Option<PathBuf>,
    /// The format of the inputs [default: worked out]
    #[arg(long, value_name = "FORMAT", help_heading = "Reading")]
    pub input_format: Option<InputFormat>,
    /// The character between cells, or "tab" [default: worked out]
    #[arg(long, value_name = "CHAR", value_parser = parse_delimiter, help_heading = "Reading")]
    pub delimiter: Option<u8>,
    /// The decimal mark [default: worked out]
    #[arg(long, value_name = "MARK", help_heading = "Reading")]
    pub decimal: Option<Decimal>,
    /// The text encoding, such as shift_jis [default: UTF-8, UTF-16 or Windows-1252, worked out]
    #[arg(long, value_name = "NAME", help_heading = "Reading")]
    pub encoding: Option<String>,
    /// The line that holds the column names, from 1 [default: worked out]
    #[arg(long, value_name = "LINE", value_parser = clap::value_parser!(u64).range(1..), help_heading = "Reading")]
    pub header_row: Option<u64>,
    /// Column names for files that have none
    #[arg(long, value_name = "NAMES", value_delimiter = ',', conflicts_with = "header_row", help_heading = "Reading")]
    pub header: Vec<String>,
    /// Pass over this many rows below the header, such as a row of units
    #[arg(long, value_name = "N", help_heading = "Reading")]
    pub skip_rows: Option<u8>,
    /// Read double quotes as ordinary characters
    #[arg(long, help_heading = "Reading")]
    pub no_quotes: bool,
    /// The limit on the length of a row [default: 16777216]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=1 << 30), help_heading = "Reading")]
    pub max_line_bytes: Option<u32>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, ValueEnum)]
pub(crate) enum OnBadRow {
    #[default]
    Fail,
    Skip,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, ValueEnum)]
pub(crate) enum InputFormat {
    #[value(alias = "tsv")]
    Csv,
    Jsonl,
    Zeek,
    AccessLog,
}

fn parse_delimiter(text: &str) -> Result<u8, String> {
    match text.as_bytes() {
        b"tab" | b"\\t" => Ok(b'\t'),
        &[byte] if !matches!(byte, b'"' | b'\r' | b'\n') => Ok(byte),
        _ => Err("give one ASCII character other than a quote, or the word tab".into()),
    }
}

impl InputArgs {
    /// Whether ticks are times, as opposed to row numbers.
    pub(crate) fn is_timed(&self) -> bool {
        !self.time.is_empty()
    }

    pub(super) fn unit_nanos(&self) -> u64 {
        self.time_unit.unwrap_or(TimeUnit::S).nanos()
    }

    pub(super) fn line_limit(&self) -> usize {
        self.max_line_bytes.unwrap_or(DEFAULT_LINE_BYTES) as usize
    }

    /// Reads the value of `flag` as a point: a row number, a number or a date-time.
    pub(crate) fn tick(&self, flag: &str, text: &str) -> Result<Tick, Failure> {
        let tick = match self.is_timed() {
            true => TimeReader::new(self)?.argument(text.trim()),
            false => text.trim().parse().map_err(|_| "is not a row number; times need --time".to_owned()),
        };
        tick.map_err(|reason| Failure::Invalid(format!("{flag}: {} {reason}", quoted(text))))
    }

    /// Reads the value of `flag` as a length in ticks. A bare number counts rows, or with `--time` its unit.
    pub(crate) fn span(&self, flag: &str, text: &str) -> Result<u64, Failure> {
        let text = text.trim();
        let span = match (self.is_timed(), scaled(text.as_bytes(), self.unit_nanos())) {
            (true, Some(nanos)) => u64::try_from(nanos).map_err(|_| "it is negative or beyond the limit".to_owned()),
            (true, None) => parse_duration(text).map(|span| span.as_nanos() as u64),
            (false, _) => text.parse().map_err(|_| match parse_duration(text) {
                Ok(_) if text.ends_with(char::is_alphabetic) => "a length of time needs --time".to_owned(),
                _ => "give a whole number of rows".to_owned(),
            }),
        };
        span.map_err(|reason| Failure::Invalid(format!("{flag} {}: {reason}", quoted(text))))
    }
}
