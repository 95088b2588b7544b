//! The flags that say what to read, and how.

use std::path::PathBuf;
use std::time::Duration;

use encoding_rs::Encoding;

use super::choices::one_of;
use super::kafka::KafkaArgs;
use super::time::TimeArgs;
use crate::failure::Failure;
use crate::input::{Decimal, InputFormat, InputOptions, OnBadRow, TimeReader, Timing, parse_duration, quoted};

const DEFAULT_LINE_BYTES: u32 = 16 << 20;

const ACTIONS: &[(OnBadRow, &[&str])] = &[(OnBadRow::Fail, &["fail"]), (OnBadRow::Skip, &["skip"])];
const MARKS: &[(Decimal, &[&str])] = &[(Decimal::Point, &["point", "."]), (Decimal::Comma, &["comma", ","])];
const FORMATS: &[(InputFormat, &[&str])] = &[
    (InputFormat::Csv, &["csv", "tsv"]),
    (InputFormat::Jsonl, &["jsonl"]),
    (InputFormat::Zeek, &["zeek"]),
    (InputFormat::AccessLog, &["access-log"]),
    (InputFormat::Logfmt, &["logfmt"]),
];

/// The flags about input that a command has.
pub(crate) trait InputFlags: clap::Args + Clone {
    fn check(self) -> Result<InputOptions, Failure>;
}

#[derive(clap::Args, Clone, Debug, Default)]
pub(crate) struct InputArgs {
    /// Delimited text, JSON Lines or logs, plain, gzip or zstd; Parquet or Arrow; a folder or a quoted pattern;
    /// kafka://HOST:PORT/TOPIC; - is standard input
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,

    #[command(flatten)]
    time: TimeArgs,
    /// Accept rows up to this far behind the latest of their input
    #[arg(long, value_name = "D", help_heading = "Time and order")]
    lateness: Option<String>,
    /// Accept rows in any order, by sorting them first (on disk if need be)
    #[arg(long, help_heading = "Time and order")]
    sort: bool,
    /// Treat a row more than this far ahead of the latest of its input as bad, until 20 in a run agree
    #[arg(long, value_name = "D", help_heading = "Time and order")]
    max_jump: Option<String>,

    /// Keep reading the files as they grow, across rotation and truncation
    #[arg(long, help_heading = "Live input")]
    follow: bool,
    /// Stop waiting for an input that is silent this long; when all are, let time pass by the wall clock
    #[arg(long, value_name = "D", value_parser = parse_duration, help_heading = "Live input")]
    idle_timeout: Option<Duration>,

    /// What to do with a row that is unreadable or late [default: fail, or for an agent skip]
    #[arg(long, value_name = "ACTION", value_parser = one_of(ACTIONS), help_heading = "Reading")]
    on_bad_row: Option<OnBadRow>,
    /// Write each skipped row here, with its line and the reason
    #[arg(long, value_name = "FILE", help_heading = "Reading")]
    rejects: Option<PathBuf>,
    /// The format of the inputs [default: worked out]
    #[arg(long, value_name = "FORMAT", value_parser = one_of(FORMATS), help_heading = "Reading")]
    input_format: Option<InputFormat>,
    /// Read each line with a regular expression, whose named groups are the columns: 'took (?<ms>\d+) ms'
    #[arg(
        long,
        value_name = "REGEX",
        allow_hyphen_values = true,
        conflicts_with = "input_format",
        help_heading = "Reading"
    )]
    pattern: Option<String>,
    /// Read each line as this nginx log_format writes it; each $variable is a column
    #[arg(long, value_name = "TEXT", conflicts_with_all = ["input_format", "pattern"], help_heading = "Reading")]
    log_format: Option<String>,
    /// A word that is NULL in every column, such as -999; may be repeated
    #[arg(long, value_name = "WORD", allow_hyphen_values = true, help_heading = "Reading")]
    null: Vec<String>,
    /// The character between cells, or "tab" [default: worked out]
    #[arg(long, value_name = "CHAR", value_parser = parse_delimiter, help_heading = "Reading")]
    delimiter: Option<u8>,
    /// The decimal mark [default: worked out]
    #[arg(long, value_name = "MARK", value_parser = one_of(MARKS), help_heading = "Reading")]
    decimal: Option<Decimal>,
    /// The text encoding, such as shift_jis [default: UTF-8, UTF-16 or Windows-1252, worked out]
    #[arg(long, value_name = "NAME", help_heading = "Reading")]
    encoding: Option<String>,
    /// The line that holds the column names, from 1 [default: worked out]
    #[arg(long, value_name = "LINE", value_parser = clap::value_parser!(u64).range(1..), help_heading = "Reading")]
    header_row: Option<u64>,
    /// Column names for files that have none
    #[arg(long, value_name = "NAMES", value_delimiter = ',', conflicts_with = "header_row", help_heading = "Reading")]
    header: Vec<String>,
    /// Pass over this many rows below the header, such as a row of units
    #[arg(long, value_name = "N", help_heading = "Reading")]
    skip_rows: Option<u8>,
    /// Read double quotes as ordinary characters
    #[arg(long, help_heading = "Reading")]
    no_quotes: bool,
    /// The limit on the length of a row [default: 16777216]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=1 << 30), help_heading = "Reading")]
    max_line_bytes: Option<u32>,

    #[command(flatten)]
    kafka: KafkaArgs,
}

fn parse_delimiter(text: &str) -> Result<u8, String> {
    match text.as_bytes() {
        b"tab" | b"\\t" => Ok(b'\t'),
        &[byte] if !matches!(byte, b'"' | b'\r' | b'\n') => Ok(byte),
        _ => Err("give one ASCII character other than a quote, or the word tab".into()),
    }
}

fn find_encoding(name: &str) -> Result<&'static Encoding, Failure> {
    let find = |name: &str| Encoding::for_label_no_replacement(name.as_bytes());
    find(name).or_else(|| find(&name.replace('-', ""))).ok_or_else(|| {
        let examples = "utf-8, utf-16le, windows-1251 or shift_jis";
        Failure::Invalid(format!("--encoding {} is unknown; give a name such as {examples}", quoted(name)))
    })
}

impl InputFlags for InputArgs {
    fn check(self) -> Result<InputOptions, Failure> {
        let timing = self.time.timing();
        self.check_with(timing, OnBadRow::Fail)
    }
}

/// A hub has no input. It says how its agents' rows are timed, and works out how to read its reference.
impl InputFlags for TimeArgs {
    fn check(self) -> Result<InputOptions, Failure> {
        InputArgs { time: self, ..InputArgs::default() }.check()
    }
}

impl InputArgs {
    /// For an agent, whose hub gives `job`. Its own flags win, since hosts may write times differently.
    pub(super) fn check_for_agent(self, job: &Timing) -> Result<InputOptions, Failure> {
        let own = self.time.timing();
        if own.is_timed() && !job.is_timed() {
            return Err(Failure::Invalid("the hub's job has no --time, so an agent cannot have one".into()));
        }
        let timing = Timing {
            columns: if own.is_timed() { own.columns } else { job.columns.clone() },
            unit: own.unit.or(job.unit),
            format: own.format.or_else(|| job.format.clone()),
            zone: own.zone.or_else(|| job.zone.clone()),
            year: own.year.or(job.year),
        };
        // An agent that stopped at a bad row would take all its other rows out of the answers.
        self.check_with(timing, OnBadRow::Skip)
    }

    fn check_with(self, timing: Timing, usual_action: OnBadRow) -> Result<InputOptions, Failure> {
        let on_bad_row = self.on_bad_row.unwrap_or(usual_action);
        if let Some(conflict) = self.conflict(&timing, on_bad_row) {
            return Err(Failure::Invalid(conflict));
        }
        let span = |flag, text: Option<String>| text.map(|text| timing.span(flag, &text)).transpose();
        let lateness = span("--lateness", self.lateness)?.unwrap_or(if self.sort { u64::MAX } else { 0 });
        Ok(InputOptions {
            files: self.files,
            embedded: None,
            reference: None,
            times: TimeReader::new(&timing)?,
            lateness,
            sort: self.sort,
            max_jump: span("--max-jump", self.max_jump)?.unwrap_or(u64::MAX),
            max_ahead: None,
            timing,
            follow: self.follow,
            idle_timeout: self.idle_timeout,
            idles_by_own_clock: false,
            on_bad_row,
            rejects: self.rejects,
            input_format: self.input_format,
            delimiter: self.delimiter,
            decimal: self.decimal,
            encoding: self.encoding.as_deref().map(find_encoding).transpose()?,
            header_row: self.header_row,
            header: self.header,
            skip_rows: self.skip_rows,
            no_quotes: self.no_quotes,
            line_limit: self.max_line_bytes.unwrap_or(DEFAULT_LINE_BYTES) as usize,
            pattern: self.pattern,
            log_format: self.log_format,
            null_words: self.null,
            kafka_settings: self.kafka.settings()?,
            may_change_columns: false,
            row_check: None,
            hint: None,
        })
    }

    /// Why these flags cannot go together.
    fn conflict(&self, timing: &Timing, on_bad_row: OnBadRow) -> Option<String> {
        let about_spelling =
            first_given([("--time-unit", timing.unit.is_some()), ("--time-format", timing.format.is_some())]);
        let about_arrival = first_given([
            ("--lateness", self.lateness.is_some()),
            ("--max-jump", self.max_jump.is_some()),
            ("--idle-timeout", self.idle_timeout.is_some()),
        ]);
        let needs_time = about_spelling.or(self.sort.then_some("--sort")).or(about_arrival);
        let needs_order = about_arrival.or(self.follow.then_some("--follow"));
        if let Some(flag) = needs_time.filter(|_| !timing.is_timed()) {
            Some(format!("{flag} needs --time, to name the column that holds the time"))
        } else if let Some(flag) = needs_order.filter(|_| self.sort) {
            Some(format!("--sort reads all of the input first, in any order, so it cannot go with {flag}"))
        } else if self.rejects.is_some() && on_bad_row == OnBadRow::Fail {
            Some("--rejects needs --on-bad-row skip".to_owned())
        } else if self.files.iter().filter(|file| file.as_os_str() == "-").count() > 1 {
            Some("standard input (-) can be read only once".to_owned())
        } else {
            None
        }
    }
}

fn first_given<const N: usize>(flags: [(&'static str, bool); N]) -> Option<&'static str> {
    flags.into_iter().find(|(_, is_given)| *is_given).map(|(flag, _)| flag)
}
