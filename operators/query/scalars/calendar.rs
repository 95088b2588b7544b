//! Times as text, and the units that they are counted in.

use jiff::civil::DateTime;
use jiff::fmt::temporal::Pieces;
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp};

pub(in crate::query) const SECOND: i128 = 1_000_000_000;
pub(super) const DAY: i128 = 86_400 * SECOND;
/// The calendar repeats after this long. A `Timestamp` stops short of 9999-12-31, which data uses to mean never, so
/// that day is worked out from its like.
const CYCLE_YEARS: i16 = 400;
const CYCLE: i128 = 146_097 * DAY;
/// No date has a year with more than four digits, and sums of such times cannot overflow.
pub(super) const FURTHEST: u128 = (30 * CYCLE) as u128;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::query) enum Unit {
    /// An hour or less, in nanoseconds.
    Fixed(i128),
    /// Days of the calendar, which a change of clocks makes longer or shorter.
    Days(i64),
    Months(i64),
}

impl Unit {
    /// In any case, and also in the plural.
    pub(in crate::query) fn named(name: &str) -> Option<Self> {
        Some(match name.to_lowercase().as_str() {
            "nanosecond" | "nanoseconds" | "ns" => Self::Fixed(1),
            "microsecond" | "microseconds" | "us" => Self::Fixed(1_000),
            "millisecond" | "milliseconds" | "ms" => Self::Fixed(1_000_000),
            "second" | "seconds" | "sec" | "secs" | "s" => Self::Fixed(SECOND),
            "minute" | "minutes" | "min" | "mins" | "m" => Self::Fixed(60 * SECOND),
            "hour" | "hours" | "hr" | "hrs" | "h" => Self::Fixed(3_600 * SECOND),
            "day" | "days" | "d" => Self::Days(1),
            "week" | "weeks" | "w" => Self::Days(7),
            "month" | "months" | "mon" => Self::Months(1),
            "quarter" | "quarters" => Self::Months(3),
            "year" | "years" | "y" => Self::Months(12),
            _ => return None,
        })
    }

    /// In nanoseconds, with 24 hours to a day. A month has no one length.
    pub(in crate::query) fn length(self) -> Option<i128> {
        match self {
            Self::Fixed(nanos) => Some(nanos),
            Self::Days(days) => Some(i128::from(days) * DAY),
            Self::Months(_) => None,
        }
    }
}

/// Whether a text starts as a date does, with a year and a month, and so is not meant as a word.
pub(in crate::query) fn looks_like_time(text: &str) -> bool {
    let digits = |bytes: &[u8]| bytes.iter().take_while(|byte| byte.is_ascii_digit()).count();
    let bytes = text.as_bytes();
    digits(bytes) == 4 && matches!(bytes.get(4), Some(b'-' | b'/')) && (1..=2).contains(&digits(&bytes[5..]))
}

/// Reads ISO 8601, as much of it as a month or more. A time that names no zone is in `zone`.
pub(in crate::query) fn parse(text: &str, zone: &TimeZone) -> Option<i128> {
    const MONTH_LENGTH: usize = "2024-03".len();
    let text = Some(text.trim()).filter(|text| looks_like_time(text))?;
    let mut iso = if text.as_bytes()[4] == b'/' { text.replacen('/', "-", 2) } else { text.to_owned() };
    if iso.len() == MONTH_LENGTH {
        iso.push_str("-01");
    } else if let Some(local) = iso.strip_suffix(" UTC") {
        iso = format!("{local}Z");
    }
    let pieces = Pieces::parse(&iso).ok()?;
    let civil = pieces.date().to_datetime(pieces.time().unwrap_or_default());
    let own_zone = match pieces.to_numeric_offset() {
        Some(offset) => Some(offset.to_time_zone()),
        None => pieces.to_time_zone().ok()?,
    };
    instant(civil, own_zone.as_ref().unwrap_or(zone)).ok()
}

/// As in `2024-03-01 10:00:00.25`.
pub(super) fn spell(nanos: i128, zone: &TimeZone) -> String {
    match wall_clock(nanos, zone) {
        Ok(civil) => civil.strftime("%Y-%m-%d %H:%M:%S%.f").to_string(),
        Err(_) => format!("{nanos} ns"),
    }
}

pub(super) fn timestamp(nanos: i128) -> Result<Timestamp, String> {
    let range = Timestamp::MIN.as_nanosecond()..=Timestamp::MAX.as_nanosecond();
    let within = Some(nanos).filter(|nanos| range.contains(nanos));
    within.and_then(|nanos| Timestamp::from_nanosecond(nanos).ok()).ok_or_else(out_of_range)
}

pub(super) fn wall_clock(nanos: i128, zone: &TimeZone) -> Result<DateTime, String> {
    if nanos <= Timestamp::MAX.as_nanosecond() {
        return Ok(zone.to_datetime(timestamp(nanos)?));
    }
    let earlier = zone.to_datetime(timestamp(nanos - CYCLE)?);
    earlier.checked_add(Span::new().years(CYCLE_YEARS)).map_err(|_| out_of_range())
}

/// The first instant at which a zone's clocks show a time. One that they skip is moved on by the gap.
pub(super) fn instant(civil: DateTime, zone: &TimeZone) -> Result<i128, String> {
    let nanos = |civil| zone.to_timestamp(civil).ok().map(Timestamp::as_nanosecond);
    let by_way_of_earlier = || Some(nanos(civil.checked_sub(Span::new().years(CYCLE_YEARS)).ok()?)? + CYCLE);
    nanos(civil).or_else(by_way_of_earlier).ok_or_else(out_of_range)
}

pub(super) fn out_of_range() -> String {
    "a time is beyond the year 9999".to_owned()
}
