//! Numbers that would be taken for seconds, but may be dates.

use std::ops::RangeInclusive;

use jiff::civil::Date;

use super::fault::{Doubt, Fault, Parsed};
use crate::input::clock::SECOND;

/// What passes for a year in any column, and in one that is named as a date.
const LIKELY_YEARS: RangeInclusive<i128> = 1800..=2100;
const POSSIBLE_YEARS: RangeInclusive<i128> = 1000..=2261;
/// A spreadsheet's numbers for the days from 1982 to 2064.
const RECENT_DAY_NUMBERS: RangeInclusive<i128> = 30_000..=59_999;

/// What a column's name says of its numbers.
#[derive(Clone, Copy, Default)]
pub(super) struct Naming {
    is_date: bool,
    is_period: bool,
    is_seconds: bool,
}

impl Naming {
    pub(super) fn of(name: &str) -> Self {
        let name = name.to_lowercase();
        let has_any = |parts: &[&str]| parts.iter().any(|part| name.contains(part));
        Self {
            is_date: name.contains("dat") || name == "day",
            is_period: has_any(&["year", "yr", "month", "period"]),
            is_seconds: has_any(&["sec", "epoch", "unix", "elapsed"]),
        }
    }

    /// Checks a column's first number, which comes to `nanos` if it is seconds.
    #[cold]
    pub(super) fn confirm_seconds(self, cell: &[u8], nanos: i128) -> Parsed<()> {
        let whole = nanos / i128::from(SECOND);
        if is_compact_date(cell) {
            return Err(Fault::about(cell, "may be a date or a number of seconds")
                .advise("Say which, with --time-format %Y%m%d (or %Y%m%d%H%M%S) or with --time-unit s."));
        }
        // It is either called a date or has the long fraction of a time of day.
        if RECENT_DAY_NUMBERS.contains(&whole) && (self.is_date || nanos % 100_000 != 0) {
            return Err(Fault::about(cell, "may be a spreadsheet's number for a date, or a number of seconds")
                .advise("Say which, with --time-format excel or with --time-unit s."));
        }
        let is_named = self.is_date || self.is_period;
        if self.is_seconds || !(is_named || cell.iter().all(u8::is_ascii_digit)) {
            return Ok(());
        }
        let years = if is_named { POSSIBLE_YEARS } else { LIKELY_YEARS };
        let fault = if years.contains(&whole) {
            Fault::about(cell, "may be a year or a number of seconds")
                .advise("Say which, with --time-format %Y or with --time-unit s.")
        } else if years.contains(&(whole / 100)) && (1..=12).contains(&(whole % 100)) {
            Fault::about(cell, "may be a year and a month, or a number of seconds")
                .advise("Say which, with --time-format %Y%m or with --time-unit s.")
        } else {
            return Ok(());
        };
        // Unless the name says otherwise, a later number that can be no date shows that all are seconds.
        Err(if is_named { fault } else { fault.ask(Doubt::Seconds) })
    }
}

/// Like 20240315, perhaps with hours, minutes and seconds.
fn is_compact_date(cell: &[u8]) -> bool {
    matches!(cell.len(), 8 | 10 | 12 | 14)
        && (cell.starts_with(b"19") || cell.starts_with(b"20"))
        && cell.iter().all(u8::is_ascii_digit)
        && Date::strptime("%Y%m%d", &cell[..8]).is_ok()
}
