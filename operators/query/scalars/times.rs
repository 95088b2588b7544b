//! Functions of times. Those of the calendar and the clock go by the job's zone.

use jiff::Span;
use jiff::civil::{Date, DateTime};
use jiff::fmt::strtime;
use jiff::tz::TimeZone;

use super::calendar::{DAY, SECOND, Unit, instant, out_of_range, timestamp, wall_clock};
use super::values::{count, is_not, number, time, whole};
use crate::query::datum::Datum;
use crate::query::kernel::{Computed, Operands, Parameter, RowFunction, Type, give};

const TIME: Parameter = Parameter::Of(Type::Time);
const TEXT: Parameter = Parameter::Of(Type::Text);
const EXACT: Parameter = Parameter::Of(Type::Exact);
const UNIT: Parameter = Parameter::Unit;
const MILLISECOND: i128 = SECOND / 1_000;
const MICROSECOND: i128 = MILLISECOND / 1_000;

/// What `epoch_ms` means where a time is wanted of it.
static FROM_EPOCH_MS: RowFunction =
    RowFunction::new("from_epoch_ms", &[EXACT], Type::Time, |x| since_1970(x, MILLISECOND));

/// What `epoch` means of one time, and of the difference of two.
pub(in crate::query) static EPOCH: RowFunction =
    RowFunction::new("epoch", &[TIME], Type::Number, |x| give(in_seconds(nanos(x, 0)?)));
pub(in crate::query) static SECONDS_AFTER: RowFunction =
    RowFunction::new("seconds_after", &[TIME, TIME], Type::Number, |x| give(in_seconds(nanos(x, 0)? - nanos(x, 1)?)));

pub(in crate::query) static DATE: RowFunction =
    RowFunction::new("date", &[TIME], Type::Time, |x| give(Datum::Time(instant(civil(x, 0)?.date().into(), x.zone)?)));

macro_rules! part {
    ($name:literal, |$civil:ident| $value:expr) => {
        RowFunction::new($name, &[TIME], Type::Number, |x| {
            let $civil = civil(x, 0)?;
            give(f64::from($value))
        })
    };
}

pub(in crate::query) static FUNCTIONS: &[RowFunction] = &[
    part!("year", |t| t.year()),
    part!("quarter", |t| (t.month() + 2) / 3),
    part!("month", |t| t.month()),
    part!("week", |t| t.iso_week_date().week()),
    part!("day", |t| t.day()),
    part!("dayofyear", |t| t.day_of_year()),
    part!("dayofweek", |t| t.weekday().to_sunday_zero_offset()),
    part!("isodow", |t| t.weekday().to_monday_one_offset()),
    part!("hour", |t| t.hour()),
    part!("minute", |t| t.minute()),
    part!("second", |t| t.second()),
    // These two count from the start of the minute.
    part!("millisecond", |t| i32::from(t.second()) * 1_000 + t.subsec_nanosecond() / 1_000_000),
    part!("microsecond", |t| i32::from(t.second()) * 1_000_000 + t.subsec_nanosecond() / 1_000),
    RowFunction::new("dayname", &[TIME], Type::Text, |x| give(civil(x, 0)?.strftime("%A").to_string())),
    RowFunction::new("monthname", &[TIME], Type::Text, |x| give(civil(x, 0)?.strftime("%B").to_string())),
    RowFunction::new("epoch_ms", &[TIME], Type::Exact, |x| give(nanos(x, 0)?.div_euclid(MILLISECOND)))
        .with_inverse(&FROM_EPOCH_MS),
    RowFunction::new("epoch_us", &[TIME], Type::Exact, |x| give(nanos(x, 0)?.div_euclid(MICROSECOND))),
    RowFunction::new("epoch_ns", &[TIME], Type::Exact, |x| give(nanos(x, 0)?)),
    RowFunction::new("to_timestamp", &[EXACT], Type::Time, |x| since_1970(x, SECOND)),
    RowFunction::new("make_timestamp", &[EXACT], Type::Time, |x| since_1970(x, MICROSECOND)),
    RowFunction::new("make_timestamp_ns", &[EXACT], Type::Time, |x| since_1970(x, 1)),
    RowFunction::new("date_diff", &[UNIT, TIME, TIME], Type::Number, difference),
    RowFunction::new("date_trunc", &[UNIT, TIME], Type::Time, truncate),
    RowFunction::new("add_interval", &[UNIT, EXACT, TIME], Type::Time, add),
    RowFunction::new("strftime", &[TIME, TEXT], Type::Text, format),
    RowFunction::new("strptime", &[TEXT, TEXT], Type::Time, |x| {
        give(parse(x).ok_or_else(|| is_not(x.get(0), "a time in that format"))?)
    }),
    RowFunction::new("try_strptime", &[TEXT, TEXT], Type::Time, |x| give(parse(x))),
];

fn nanos(x: &Operands, place: usize) -> Result<i128, String> {
    time(x.get(place), x.zone)
}

fn civil(x: &Operands, place: usize) -> Result<DateTime, String> {
    wall_clock(nanos(x, place)?, x.zone)
}

/// That of the first argument, which was checked when the job was compiled.
fn unit(x: &Operands) -> Result<Unit, String> {
    Unit::named(x.text(0)).ok_or_else(|| is_not(x.get(0), "a unit of time"))
}

/// Where a double holds the nanoseconds, this is the double that the seconds would be read as.
fn in_seconds(nanos: i128) -> f64 {
    if nanos % MICROSECOND == 0 { (nanos / MICROSECOND) as f64 / 1e6 } else { nanos as f64 / 1e9 }
}

/// A fraction is rounded to the microsecond, below which a double of today's seconds has only noise.
fn scaled(amount: Datum, unit: i128) -> Result<i128, String> {
    let nanos = match whole(amount) {
        Some(units) => units.checked_mul(unit),
        None => ((number(amount)? * (unit as f64 / 1e3)).round() as i128).checked_mul(MICROSECOND),
    };
    nanos.ok_or_else(out_of_range)
}

fn since_1970<'a>(x: &Operands<'a>, unit: i128) -> Computed<'a> {
    let nanos = scaled(x.get(0), unit)?;
    timestamp(nanos)?;
    give(Datum::Time(nanos))
}

/// The time that UTC's clocks show when the zone's show this.
fn on_the_clock(x: &Operands, place: usize) -> Result<i128, String> {
    instant(civil(x, place)?, &TimeZone::UTC)
}

fn months_since_year_0(civil: DateTime) -> i64 {
    i64::from(civil.year()) * 12 + i64::from(civil.month()) - 1
}

/// How many starts of a unit lie between two times. Weeks are whole runs of seven days.
fn difference<'a>(x: &Operands<'a>) -> Computed<'a> {
    let unit = unit(x)?;
    let units_until = |place: usize| -> Result<i128, String> {
        Ok(match unit {
            Unit::Fixed(length) => start_of(x, place, length)?.div_euclid(length),
            Unit::Days(_) => on_the_clock(x, place)?.div_euclid(DAY),
            Unit::Months(months) => months_since_year_0(civil(x, place)?).div_euclid(months).into(),
        })
    };
    let units = units_until(2)? - units_until(1)?;
    give(if let Unit::Days(days) = unit { units / i128::from(days) } else { units })
}

/// Counted back from the time itself, so that an hour that the clocks repeat is two hours.
fn start_of(x: &Operands, place: usize, length: i128) -> Result<i128, String> {
    Ok(nanos(x, place)? - on_the_clock(x, place)?.rem_euclid(length))
}

/// A week starts on Monday.
fn truncate<'a>(x: &Operands<'a>) -> Computed<'a> {
    let date = civil(x, 1)?.date();
    let first_day = match unit(x)? {
        Unit::Fixed(length) => return give(Datum::Time(start_of(x, 1, length)?)),
        Unit::Days(1) => Ok(date),
        Unit::Days(_) => date.checked_sub(Span::new().days(date.weekday().to_monday_zero_offset())),
        Unit::Months(months) => Date::new(date.year(), date.month() - (date.month() - 1) % months as i8, 1),
    };
    give(Datum::Time(instant(first_day.map_err(|_| out_of_range())?.into(), x.zone)?))
}

fn add<'a>(x: &Operands<'a>) -> Computed<'a> {
    let span = match unit(x)? {
        Unit::Fixed(length) => {
            let sum = scaled(x.get(1), length)?.checked_add(nanos(x, 2)?);
            return give(Datum::Time(sum.ok_or_else(out_of_range)?));
        }
        Unit::Days(days) => Span::new().try_days(count(x.get(1))? * days),
        Unit::Months(months) => Span::new().try_months(count(x.get(1))? * months),
    };
    let start = civil(x, 2)?;
    let later = span.and_then(|span| start.checked_add(span)).map_err(|_| out_of_range())?;
    give(Datum::Time(instant(later, x.zone)?))
}

/// DuckDB's format in jiff's letters. They differ in fractions of a second, and in the forms that a locale would set.
fn translate(format: &str) -> String {
    let mut translated = String::new();
    let mut characters = format.chars();
    while let Some(character) = characters.next() {
        translated.push(character);
        match (character == '%').then(|| characters.next()).flatten() {
            Some('g') => translated.push_str("3f"),
            Some('f') => translated.push_str("6f"),
            Some('n') => translated.push_str("9f"),
            Some('c') => translated.push_str("F %T"),
            Some('x') => translated.push('F'),
            Some('X') => translated.push('T'),
            other => translated.extend(other),
        }
    }
    translated
}

fn format<'a>(x: &Operands<'a>) -> Computed<'a> {
    let zoned = timestamp(nanos(x, 0)?)?.to_zoned_datetime(x.zone.clone());
    give(strtime::format(translate(x.text(1)), &zoned).map_err(|_| is_not(x.get(1), "a format of times"))?)
}

fn parse(x: &Operands) -> Option<Datum<'static>> {
    let parts = strtime::parse(translate(x.text(1)), x.text(0)).ok()?;
    let own_zone = parts.offset().map(|offset| offset.to_time_zone());
    instant(parts.to_datetime().ok()?, own_zone.as_ref().unwrap_or(x.zone)).ok().map(Datum::Time)
}
