//! Telling what format an input is in, and finding its records.

mod access_log;
pub(super) mod columns;
mod delimited;
mod escapes;
mod header;
pub(super) mod index;
pub(super) mod json;
mod likeness;
mod log_format;
mod logfmt;
mod nfdump;
mod pattern;
pub(super) mod split;
mod zeek;

use std::collections::BTreeSet;

use self::access_log::AccessLog;
use self::columns::Fields;
use self::delimited::Delimited;
use self::pattern::Pattern;
use self::split::{BYTE_ORDER_MARK, CODE_FENCE, Text, content};
use super::intake::{Flow, Intake, Raw};
use super::options::InputFormat;
use super::tally::Passed;

const NAME_THE_FILE: &str = "it is read only from a file of its own, not through a pipe or from a compressed file";

#[derive(Clone)]
pub(super) enum Format {
    Delimited(Box<Delimited>),
    Json(Fields),
    Logfmt(Fields),
    AccessLog(AccessLog),
    Pattern(Pattern),
}

impl Format {
    /// Refuses a bad `--pattern` or `--log-format` without any text, which a followed file may not have for a long time.
    pub(super) fn check_flags(intake: &mut Intake) -> Flow {
        Pattern::requested(intake).map(drop)
    }

    /// Works out the format from the start of an input, and moves `intake` past any header. `None` asks for more text.
    pub(super) fn sniff(text: Text, intake: &mut Intake) -> Flow<Option<Self>> {
        // Before any text is needed, so that a bad pattern is refused on empty input too.
        let pattern = Pattern::requested(intake)?;
        let mark = if text.bytes.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK } else { &[] };
        let text = text.from(mark.len());
        refuse_binary(text.bytes, intake)?;
        let mut lines = text.lines().map(|line| content(line).trim_ascii()).filter(|line| !line.is_empty());
        let Some(first) = lines.next() else { return Ok(None) };
        if let Some(pattern) = pattern {
            return Ok(Some(Self::Pattern(pattern)));
        }
        let records = std::iter::once(first).chain(lines).filter(|line| !is_comment(line));
        let records: Vec<_> = records.take(header::SAMPLE_ROWS).collect();
        let is_all = text.at_end || text.lines().nth(header::SAMPLE_ROWS).is_some();
        // Delimited text may have a commented header, and rows that begin with #.
        let Some(record) = records.first().copied().or(is_all.then_some(first)) else { return Ok(None) };
        let options = &intake.request.options;
        let format = match options.input_format {
            Some(format) => format,
            None if first.starts_with(b"#separator ") || first.starts_with(b"#fields\t") => InputFormat::Zeek,
            None if options.delimiter.is_some() || !options.header.is_empty() => InputFormat::Csv,
            None if json::looks_like(record) => InputFormat::Jsonl,
            None if access_log::looks_like(record) => InputFormat::AccessLog,
            None if options.header_row.is_some() => InputFormat::Csv,
            None => match logfmt::looks_like(&records, &intake.request.names, is_all) {
                Some(true) => InputFormat::Logfmt,
                Some(false) => InputFormat::Csv,
                None => return Ok(None),
            },
        };
        let before = intake.mark;
        intake.advance(Raw { bytes: mark, lines: 0 });
        let boxed = |layout: Option<Delimited>| layout.map(|layout| Self::Delimited(layout.into()));
        let sniffed = match format {
            InputFormat::Jsonl => json::check_layout(record, intake).map(|()| Some(Self::Json(Fields::default()))),
            InputFormat::Logfmt => Ok(Some(Self::Logfmt(Fields::default()))),
            InputFormat::AccessLog => AccessLog::new(record, intake).map(Self::AccessLog).map(Some),
            InputFormat::Zeek => header::zeek(text, intake).map(boxed),
            InputFormat::Csv => header::find(text, intake).map(boxed),
        };
        if !matches!(sniffed, Ok(Some(_))) {
            intake.mark = before;
        }
        sniffed
    }

    pub(super) fn has_header(&self) -> bool {
        matches!(self, Self::Delimited(_))
    }

    /// Gives `intake` the complete records of `text`, until it is full.
    pub(super) fn read(&mut self, text: Text, intake: &mut Intake) -> Flow {
        match self {
            Self::Delimited(delimited) => delimited.read(text, intake),
            Self::Json(fields) => each_record(text, intake, |raw, intake| json::read(fields, raw, intake)),
            Self::Logfmt(fields) => each_record(text, intake, |raw, intake| logfmt::read(fields, raw, intake)),
            Self::AccessLog(log) => each_record(text, intake, |raw, intake| log.read(raw, intake)),
            Self::Pattern(pattern) => each_line(text, intake, |raw, intake| pattern.read(raw, intake)),
        }
    }

    /// The fields seen so far, in a format that does not declare them.
    pub(super) fn fields_seen(&self) -> Option<&BTreeSet<String>> {
        match self {
            Self::Json(fields) | Self::Logfmt(fields) => Some(&fields.names),
            _ => None,
        }
    }
}

fn is_comment(line: &[u8]) -> bool {
    line.starts_with(b"#") || line.starts_with(b"//") || line.starts_with(CODE_FENCE)
}

fn each_line(text: Text, intake: &mut Intake, mut read: impl FnMut(Raw, &mut Intake) -> Flow) -> Flow {
    for raw in text.from(intake.used()).lines() {
        if intake.is_full() {
            break;
        }
        read(raw, intake)?;
    }
    Ok(())
}

/// Reads the lines that are neither blank nor comments.
fn each_record(text: Text, intake: &mut Intake, mut read: impl FnMut(Raw, &mut Intake) -> Flow) -> Flow {
    each_line(text, intake, |raw, intake| {
        match content(raw).trim_ascii() {
            [] => intake.pass(Passed::Blank, raw),
            line if is_comment(line) => intake.pass(Passed::Comment, raw),
            _ => read(raw, intake)?,
        }
        Ok(())
    })
}

fn refuse_binary(start: &[u8], intake: &Intake) -> Flow {
    let (what, remedy) = match start {
        [b'P', b'K', 3, 4, ..] => ("a zip archive or a spreadsheet", "unpack it, or save it as CSV"),
        [0xd0, 0xcf, 0x11, 0xe0, ..] => ("a spreadsheet", "save it as CSV"),
        [b'P', b'A', b'R', b'1', 0x15, ..] => ("Parquet", NAME_THE_FILE),
        [b'A', b'R', b'R', b'O', b'W', b'1', 0, ..] | [0xff, 0xff, 0xff, 0xff, ..] => ("Arrow", NAME_THE_FILE),
        [b'B', b'Z', b'h', _, b'1', b'A', b'Y', ..] => ("compressed with bzip2", "pipe it through bzcat"),
        [0xfd, b'7', b'z', b'X', b'Z', ..] => ("compressed with xz", "pipe it through xzcat"),
        _ => return Ok(()),
    };
    Err(intake.obstacle(&format!("this is {what}, not text; {remedy}")))
}
