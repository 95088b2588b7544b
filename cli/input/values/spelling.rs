//! From a date-time as it is written, in a given format or one of the calendar's, to the instants that it may mean.

use jiff::civil::DateTime;
use jiff::fmt::strtime::{self, BrokenDownTime};
use jiff::fmt::temporal::DateTimeParser;
use jiff::tz::{AmbiguousOffset, Offset, TimeZone};

use super::calendar::{self, Local, YearOf};
use super::fault::{Fault, Parsed};
use super::notation::DateOrder;
use super::number::Digits;
use crate::failure::Failure;
use crate::input::clock::{SECOND, scaled};
use crate::input::names::{printable, quoted};
use crate::input::timing::Timing;

/// The `--time-format` for the day numbers in which spreadsheets keep dates.
const DAY_NUMBERS: &str = "excel";
const DAY_NUMBER_OF_1970: i128 = 25_569;
const START_OF_1970: DateTime = jiff::civil::datetime(1970, 1, 1, 0, 0, 0, 0);

/// What the flags say of date-times.
#[derive(Clone, Default)]
pub(in crate::input) struct Spelling {
    pub(super) format: Option<String>,
    pub(super) zone: Option<TimeZone>,
    pub(super) year: Option<i16>,
}

/// In nanoseconds since 1970. The two differ just for a local time that happens twice.
#[derive(Clone, Copy)]
pub(super) struct Instants {
    pub earlier: i128,
    pub later: i128,
}

impl Spelling {
    pub(super) fn new(timing: &Timing) -> Result<Self, Failure> {
        let zone = timing.zone.as_ref().map(|name| {
            DateTimeParser::new().parse_time_zone(name).map_err(|_| {
                let examples = "a name such as Europe/Berlin, or an offset such as +05:30";
                Failure::Invalid(format!("--time-zone {} is unknown; give {examples}", quoted(name)))
            })
        });
        Ok(Self { format: timing.format.clone(), zone: zone.transpose()?, year: timing.year })
    }

    /// A date-time that is not a row's own: in the format, or else in any of the calendar's spellings.
    ///
    /// What it leaves open, the year or the pass of a repeated hour, is taken nearest to the time `near`.
    pub(super) fn evident(&self, cell: &[u8], order: &mut Option<DateOrder>, near: Option<i128>) -> Parsed<i128> {
        if let Some(nanos) = self.in_format(cell, near) {
            return Ok(nanos);
        }
        let local = calendar::read(cell, order, &mut |month, day| self.year_near(month, day, near))?;
        self.nearest(cell, &local, near)
    }

    /// As `evident`, if there is a format and the cell fits it.
    pub(super) fn in_format(&self, cell: &[u8], near: Option<i128>) -> Option<i128> {
        let local = formatted(self.format.as_ref()?, cell, &mut |month, day| self.year_near(month, day, near)).ok()?;
        self.nearest(cell, &local, near).ok()
    }

    fn year_near(&self, month: i8, day: i8, near: Option<i128>) -> Option<i16> {
        let first = self.year?;
        let Some(near) = near.and_then(|near| jiff::Timestamp::from_nanosecond(near).ok()) else { return Some(first) };
        let near = TimeZone::UTC.to_datetime(near).date();
        let dates = (-1..=1).filter_map(|step| jiff::civil::Date::new(near.year() + step, month, day).ok());
        Some(dates.min_by_key(|date| date.duration_since(near).abs()).unwrap_or(near).year())
    }

    fn nearest(&self, cell: &[u8], local: &Local, near: Option<i128>) -> Parsed<i128> {
        let Instants { earlier, later } = self.instants(cell, local)?;
        Ok(if near.is_some_and(|near| later - near < near - earlier) { later } else { earlier })
    }

    /// Not through jiff's timestamps, which end a day short of the 9999-12-31 that stands for "never".
    pub(super) fn instants(&self, cell: &[u8], local: &Local) -> Parsed<Instants> {
        let as_utc = local.civil.duration_since(START_OF_1970).as_nanos();
        let at = |offset: Offset| as_utc - i128::from(offset.seconds()) * i128::from(SECOND);
        let Some(zone) = local.zone.as_ref().or(self.zone.as_ref()) else {
            return Ok(Instants { earlier: as_utc, later: as_utc });
        };
        match zone.to_ambiguous_timestamp(local.civil).offset() {
            AmbiguousOffset::Unambiguous { offset } => Ok(Instants { earlier: at(offset), later: at(offset) }),
            AmbiguousOffset::Fold { before, after } => Ok(Instants { earlier: at(before), later: at(after) }),
            AmbiguousOffset::Gap { .. } => {
                Err(Fault::about(cell, "never happens in its zone, because the clocks go forward"))
            }
        }
    }
}

pub(super) fn formatted(format: &str, cell: &[u8], year_of: YearOf) -> Parsed<Local> {
    if format == DAY_NUMBERS {
        return day_number(cell);
    }
    let unfit = |error: jiff::Error| {
        let error: String = error.to_string().chars().take(300).collect();
        Fault::about(cell, &format!("does not fit --time-format {}: {}", quoted(format), printable(&error)))
    };
    let mut parts = strtime::parse(format, cell).map_err(unfit)?;
    if let Some(instant) = parts.timestamp() {
        return Ok(Local { civil: TimeZone::UTC.to_datetime(instant), zone: Some(TimeZone::UTC), is_leap: false });
    }
    if let (None, None, Some(month)) = (parts.year(), parts.iso_week_year(), parts.month()) {
        let year = year_of(month, parts.day().unwrap_or(1)).ok_or_else(|| calendar::lacks_year(cell))?;
        parts.set_year(Some(year)).map_err(unfit)?;
    }
    start_period(&mut parts).map_err(unfit)?;
    let zone = match (parts.offset(), parts.iana_time_zone()) {
        (Some(offset), _) => Some(TimeZone::fixed(offset)),
        (None, name) => name.map(TimeZone::get).transpose().map_err(unfit)?,
    };
    let is_leap = parts.second() == Some(59) && has_second_60(format, cell);
    Ok(Local { civil: parts.to_datetime().map_err(unfit)?, zone, is_leap })
}

/// A year or a month alone stands for its first day.
fn start_period(parts: &mut BrokenDownTime) -> Result<(), jiff::Error> {
    let weeks = [parts.iso_week(), parts.sunday_based_week(), parts.monday_based_week()];
    let is_finer = parts.day().is_some() || parts.day_of_year().is_some() || parts.hour().is_some();
    if is_finer || weeks.iter().any(Option::is_some) {
        return Ok(());
    }
    parts.set_month(parts.month().or(Some(1)))?;
    parts.set_day(Some(1))
}

/// jiff reads second 60 as 59 and does not say so. A 60 is the second if changing it changes the second.
fn has_second_60(format: &str, cell: &[u8]) -> bool {
    memchr::memmem::find_iter(cell, b"60").any(|at| {
        let changed = [&cell[..at], b"00", &cell[at + 2..]].concat();
        strtime::parse(format, changed).is_ok_and(|parts| parts.second() == Some(0))
    })
}

/// To the millisecond, since the digits beyond are the rounding of a fraction of a day.
fn day_number(cell: &[u8]) -> Parsed<Local> {
    let days: Digits = cell.iter().map(|&byte| if byte == b',' { b'.' } else { byte }).collect();
    let millis = scaled(&days, 86_400_000).map(|millis| millis.saturating_sub(DAY_NUMBER_OF_1970 * 86_400_000));
    let since_1970 = millis.and_then(|millis| millis.try_into().ok()).map(jiff::SignedDuration::from_millis);
    let civil = since_1970.and_then(|since| START_OF_1970.checked_add(since).ok());
    let civil = civil.ok_or_else(|| Fault::about(cell, "is not a spreadsheet's number for a date"))?;
    Ok(Local { civil, zone: None, is_leap: false })
}
