//! The time of a row: a number, RFC 3339, a given format, or one of the calendar's spellings.

use geomon::Tick;
use jiff::civil::{Date, DateTime};
use jiff::fmt::strtime::{self, BrokenDownTime};
use jiff::fmt::temporal::DateTimeParser;
use jiff::tz::TimeZone;

use super::calendar;
use super::fault::{Fault, Parsed};
use super::habits::Habits;
use super::number::{Digits, Points, plain_digits};
use crate::failure::Failure;
use crate::input::clock::{Clock, SECOND, scaled, tick_of};
use crate::input::names::{printable, quoted};
use crate::input::timing::Timing;

/// The `--time-format` for the day numbers in which spreadsheets keep dates.
const DAY_NUMBERS: &str = "excel";
const DAY_NUMBER_OF_1970: i128 = 25_569;

#[derive(Clone)]
pub(crate) struct TimeReader {
    format: Option<String>,
    zone: Option<TimeZone>,
    unit: u64,
    unit_is_given: bool,
    is_named_as_date: bool,
    /// The date last read, and its midnight in seconds.
    day: ([u8; 10], i64),
}

impl TimeReader {
    pub(crate) fn new(timing: &Timing) -> Result<Self, Failure> {
        let zone = timing.zone.as_ref().map(|name| {
            DateTimeParser::new().parse_time_zone(name).map_err(|_| {
                let examples = "a name such as Europe/Berlin, or an offset such as +05:30";
                Failure::Invalid(format!("--time-zone {} is unknown; give {examples}", quoted(name)))
            })
        });
        Ok(Self {
            format: timing.format.clone(),
            zone: zone.transpose()?,
            unit: timing.unit_nanos(),
            unit_is_given: timing.unit.is_some(),
            is_named_as_date: timing
                .columns
                .iter()
                .map(|name| name.to_lowercase())
                .any(|name| name.contains("dat") || name == "day"),
            day: (*b"1970-01-01", 0),
        })
    }

    /// A time on the command line, which need not be written as the rows are. The error follows the quoted text.
    pub(in crate::input) fn argument(&mut self, text: &str) -> Result<Tick, String> {
        let text = text.as_bytes();
        let mut habits = Habits::default();
        if let Some(Ok(tick)) = self.format.as_ref().map(|format| self.formatted(format, text)) {
            return Ok(tick);
        }
        self.format = None;
        self.unit_is_given = true;
        self.read(text, Points::Certain, &mut habits).map_err(|_| {
            "is not a number or a date-time such as 2024-03-15T10:00:00Z, between the years 1678 and 2261".to_owned()
        })
    }

    /// The first time of an input settles whether its times are numbers or date-times.
    #[inline]
    pub(super) fn read(&mut self, cell: &[u8], points: Points, habits: &mut Habits) -> Parsed<Tick> {
        if cell.is_empty() {
            return Err(Fault::new("the time is missing".into()));
        }
        if habits.clock == Some(Clock::DateTime) || self.format.is_some() {
            return self.date_time(cell, habits);
        }
        let nanos = match points.trusts(cell, habits).then(|| scaled(cell, self.unit)).flatten() {
            Some(nanos) => Some(nanos),
            None => plain_digits(cell, points, habits)?.and_then(|digits| scaled(&digits, self.unit)),
        };
        match (nanos, habits.clock) {
            (None, None) => self.date_time(cell, habits),
            (None, Some(_)) => Err(Fault::about(cell, "is not a number, as the input's earlier times are")),
            (Some(_), None) if !self.unit_is_given && is_compact_date(cell) => {
                Err(Fault::about(cell, "may be a date or a number of seconds")
                    .advise("Say which, with --time-format %Y%m%d (or %Y%m%d%H%M%S) or with --time-unit s."))
            }
            (Some(nanos), None) if !self.unit_is_given && self.may_be_day_number(nanos) => {
                Err(Fault::about(cell, "may be a spreadsheet's number for a date, or a number of seconds")
                    .advise("Say which, with --time-format excel or with --time-unit s."))
            }
            (Some(nanos), _) => {
                let tick = tick_of(nanos).ok_or_else(|| {
                    Fault::about(cell, "is beyond the limit of 292 years either side of 1970")
                        .advise("If the times are not in seconds, set --time-unit to ms, us or ns.")
                })?;
                habits.clock = Some(Clock::Number { unit_nanos: self.unit });
                Ok(tick)
            }
        }
    }

    /// It would be a recent date, and is either called a date or has the long fraction of a time of day.
    fn may_be_day_number(&self, nanos: i128) -> bool {
        (30_000..60_000).contains(&(nanos / i128::from(SECOND))) && (self.is_named_as_date || nanos % 100_000 != 0)
    }

    #[inline]
    pub(super) fn date_time(&mut self, cell: &[u8], habits: &mut Habits) -> Parsed<Tick> {
        let tick = if let Some(format) = &self.format {
            self.formatted(format, cell)?
        } else if let Some(tick) = self.rfc_3339(cell) {
            tick
        } else {
            let (civil, zone) = calendar::read(cell, &mut habits.date_order)?;
            self.resolve(cell, civil, zone)?
        };
        habits.clock = Some(Clock::DateTime);
        Ok(tick)
    }

    /// A short cut: whatever it declines, the calendar still reads.
    #[inline]
    pub(in crate::input) fn rfc_3339(&mut self, cell: &[u8]) -> Option<Tick> {
        let (date, rest) = cell.split_first_chunk::<10>()?;
        let (&[b'T' | b' ', h1, h2, b':', m1, m2, b':', s1, s2], mut rest) = rest.split_first_chunk()? else {
            return None;
        };
        if *date != self.day.0 {
            let &[c1, c2, y1, y2, b'-', m1, m2, b'-', d1, d2] = date else { return None };
            let year = two_digits(c1, c2, 100)? * 100 + two_digits(y1, y2, 100)?;
            let day = Date::new(year as i16, two_digits(m1, m2, 13)? as i8, two_digits(d1, d2, 32)? as i8).ok()?;
            self.day = (*date, day.duration_since(jiff::civil::date(1970, 1, 1)).as_secs());
        }
        let mut nanos = 0;
        if let [b'.', fraction @ ..] = rest {
            let digits = fraction.iter().take_while(|byte| byte.is_ascii_digit()).count();
            nanos = (digits > 0).then(|| calendar::nanoseconds(&fraction[..digits]))?;
            rest = &fraction[digits..];
        }
        let offset = match *rest {
            [b'Z'] => 0,
            [] if self.zone.is_none() => 0,
            [sign @ (b'+' | b'-'), h1, h2, b':', m1, m2] => {
                (two_digits(h1, h2, 24)? * 60 + two_digits(m1, m2, 60)?) * if sign == b'-' { -60 } else { 60 }
            }
            _ => return None,
        };
        let clock = two_digits(h1, h2, 24)? * 3600 + two_digits(m1, m2, 60)? * 60 + two_digits(s1, s2, 60)?;
        tick_of(i128::from(self.day.1 + clock - offset) * i128::from(SECOND) + i128::from(nanos))
    }

    fn formatted(&self, format: &str, cell: &[u8]) -> Parsed<Tick> {
        if format == DAY_NUMBERS {
            // To the millisecond, since the digits beyond are the rounding of a fraction of a day.
            let days: Digits = cell.iter().map(|&byte| if byte == b',' { b'.' } else { byte }).collect();
            let millis = scaled(&days, 86_400_000).map(|millis| millis.saturating_sub(DAY_NUMBER_OF_1970 * 86_400_000));
            let instant = millis.and_then(|millis| jiff::Timestamp::from_millisecond(millis.try_into().ok()?).ok());
            let instant = instant.ok_or_else(|| Fault::about(cell, "is not a spreadsheet's number for a date"))?;
            return self.resolve(cell, TimeZone::UTC.to_datetime(instant), None);
        }
        let unfit = |error: jiff::Error| {
            let error: String = error.to_string().chars().take(300).collect();
            Fault::about(cell, &format!("does not fit --time-format {}: {}", quoted(format), printable(&error)))
        };
        let parts: BrokenDownTime = strtime::parse(format, cell).map_err(unfit)?;
        if let Some(instant) = parts.timestamp() {
            return within_limits(cell, instant);
        }
        let zone = match (parts.offset(), parts.iana_time_zone()) {
            (Some(offset), _) => Some(TimeZone::fixed(offset)),
            (None, name) => name.map(TimeZone::get).transpose().map_err(unfit)?,
        };
        self.resolve(cell, parts.to_datetime().map_err(unfit)?, zone)
    }

    fn resolve(&self, cell: &[u8], civil: DateTime, zone: Option<TimeZone>) -> Parsed<Tick> {
        let utc = TimeZone::UTC;
        let candidates = zone.as_ref().or(self.zone.as_ref()).unwrap_or(&utc).to_ambiguous_timestamp(civil);
        if candidates.is_ambiguous() {
            return Err(Fault::about(cell, "happens twice or never in its zone, because the clocks change"));
        }
        within_limits(cell, candidates.unambiguous().unwrap_or(jiff::Timestamp::MAX))
    }
}

fn within_limits(cell: &[u8], instant: jiff::Timestamp) -> Parsed<Tick> {
    tick_of(instant.as_nanosecond()).ok_or_else(|| Fault::about(cell, "is beyond the limit of the years 1678 to 2261"))
}

#[inline]
fn two_digits(tens: u8, ones: u8, bound: i64) -> Option<i64> {
    let tens = i64::from(tens.wrapping_sub(b'0'));
    let ones = i64::from(ones.wrapping_sub(b'0'));
    (ones < 10 && tens * 10 + ones < bound).then_some(tens * 10 + ones)
}

/// Like 20240315, perhaps with hours, minutes and seconds.
fn is_compact_date(cell: &[u8]) -> bool {
    matches!(cell.len(), 8 | 10 | 12 | 14)
        && (cell.starts_with(b"19") || cell.starts_with(b"20"))
        && cell.iter().all(u8::is_ascii_digit)
        && Date::strptime("%Y%m%d", &cell[..8]).is_ok()
}
