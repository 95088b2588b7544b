//! Lines of any kind, read by a regular expression whose named groups are the columns.

use std::borrow::Cow;
use std::sync::Arc;

use regex::{CaptureLocations, Regex};

use super::columns::resolve;
use super::escapes::server_field;
use super::log_format::LogFormat;
use super::split::content;
use crate::failure::Failure;
use crate::input::intake::{Flow, Intake, Obstacle, Raw};
use crate::input::names::{alike, printable, quoted};
use crate::input::options::InputOptions;
use crate::input::tally::Passed;
use crate::input::values::number::Points;
use crate::input::values::{Fault, Record, text};

/// Where a pattern comes from, which decides how its groups are read.
#[derive(Clone, Copy)]
enum Origin {
    Pattern,
    LogFormat { has_escapes: bool },
}

impl Origin {
    fn flag(self) -> &'static str {
        match self {
            Self::Pattern => "--pattern",
            Self::LogFormat { .. } => "--log-format",
        }
    }

    fn hint(self) -> &'static str {
        match self {
            Self::Pattern => "The columns are the named groups of --pattern, as in (?<ms>[0-9]+).",
            Self::LogFormat { .. } => "The columns are the variables of --log-format, without their $.",
        }
    }
}

#[derive(Clone)]
pub(in crate::input) struct Pattern {
    regex: Arc<Regex>,
    origin: Origin,
    /// For each name in the request, its group.
    groups: Vec<usize>,
    /// Where the groups are in the line last matched.
    spans: CaptureLocations,
}

struct Match<'a> {
    line: &'a [u8],
    pattern: &'a Pattern,
}

impl Record for Match<'_> {
    fn cell(&self, wanted: usize) -> Cow<'_, [u8]> {
        let (start, end) = self.pattern.spans.get(self.pattern.groups[wanted]).unwrap_or_default();
        let written = self.line[start..end].trim_ascii();
        match self.pattern.origin {
            Origin::LogFormat { has_escapes: true } => server_field(written),
            Origin::LogFormat { .. } if written == b"-" => Cow::default(),
            _ => written.into(),
        }
    }
}

impl Pattern {
    /// The pattern that the flags give, if they give one.
    pub(super) fn requested(intake: &mut Intake) -> Flow<Option<Self>> {
        let request = intake.request.clone();
        if let Some(pattern) = &request.options.pattern {
            // Nothing says that the program which wrote the lines puts a point before its decimals.
            intake.converter.points = Points::Assumed;
            return Self::new(pattern, Origin::Pattern, intake).map(Some);
        }
        let Some(text) = &request.options.log_format else { return Ok(None) };
        let format = LogFormat::parse(text).map_err(|reason| invalid(format!("--log-format {reason}")))?;
        if let Some(name) = request.names.iter().find(|name| format.inseparable.iter().any(|other| alike(name, other)))
        {
            return Err(invalid(format!(
                "--log-format has nothing between {} and the variable next to it\n--pattern can say where each ends.",
                quoted(name)
            )));
        }
        Self::new(&format.pattern, Origin::LogFormat { has_escapes: format.has_escapes }, intake).map(Some)
    }

    fn new(pattern: &str, origin: Origin, intake: &mut Intake) -> Flow<Self> {
        if let Some(flag) = table_flag(&intake.request.options) {
            return Err(invalid(format!("{flag} is for delimited text, so it cannot go with {}", origin.flag())));
        }
        let regex = Regex::new(pattern).map_err(|error| {
            let explanation: Vec<_> = error.to_string().lines().map(printable).collect();
            invalid(format!("{} cannot be used: {}", origin.flag(), explanation.join("\n")))
        })?;
        let names: Vec<_> = regex.capture_names().map(|name| name.unwrap_or_default().to_owned()).collect();
        let groups = resolve(&names, origin.hint(), intake)?;
        Ok(Self { spans: regex.capture_locations(), regex: Arc::new(regex), origin, groups })
    }

    /// A line that starts like a comment is matched as any other is.
    pub(super) fn read(&mut self, raw: Raw, intake: &mut Intake) -> Flow {
        let line = match text::decode(content(raw), &intake.request, &mut intake.mark.habits) {
            Ok(line) => line,
            Err(fault) => return intake.reject(fault, raw),
        };
        let line = line.trim_start_matches('\u{feff}');
        if line.trim_ascii().is_empty() {
            intake.pass(Passed::Blank, raw);
            return Ok(());
        }
        if self.regex.captures_read(&mut self.spans, line).is_none() {
            let reason = format!("{} does not match {}", quoted(line), self.origin.flag());
            return intake.reject(Fault::new(reason), raw);
        }
        intake.accept(&Match { line: line.as_bytes(), pattern: self }, raw)
    }
}

/// A flag that was given and would do nothing, so that the lines it should pass over would count.
fn table_flag(options: &InputOptions) -> Option<&'static str> {
    let flags = [
        ("--header", !options.header.is_empty()),
        ("--header-row", options.header_row.is_some()),
        ("--skip-rows", options.skip_rows.is_some()),
        ("--delimiter", options.delimiter.is_some()),
    ];
    flags.into_iter().find_map(|(flag, is_given)| is_given.then_some(flag))
}

/// A fault in a flag, whatever the input holds.
fn invalid(message: String) -> Box<Obstacle> {
    Box::new(Obstacle { failure: Failure::Invalid(message), doubt: None })
}
