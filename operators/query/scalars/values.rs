//! What all functions share: how a value is read as another type, spelled and compared.

use std::cmp::Ordering;

use jiff::tz::TimeZone;

use super::calendar;
use crate::geometry::Relation;
use crate::query::datum::Datum;

/// Below this size a double holds every whole number.
pub(in crate::query) const EXACT_IN_A_DOUBLE: u128 = 1 << f64::MANTISSA_DIGITS;
/// A whole double below this size fits in an `i128`, with room to spare.
const WIDEST_WHOLE: f64 = 1e36;
/// The most characters of a cell that a message repeats.
const LONGEST_QUOTE: usize = 60;

/// Reads digits as Rust does, without rounding a whole number. `NaN` and `inf` are words.
pub(in crate::query) fn numeral(text: &str) -> Option<Datum<'static>> {
    let digits = text.trim();
    if let Ok(integer) = digits.parse() {
        return Some(Datum::Integer(integer));
    }
    digits.parse().ok().filter(|number: &f64| number.is_finite()).map(Datum::Number)
}

/// The nearest double, or NaN for what is no number.
#[inline]
pub(in crate::query) fn rounded(datum: Datum) -> f64 {
    match datum {
        Datum::Number(number) => number,
        // Converting 128 bits is a call, and 64 an instruction.
        Datum::Integer(integer) => i64::try_from(integer).map_or_else(|_| integer as f64, |narrow| narrow as f64),
        _ => f64::NAN,
    }
}

/// `None` unless it is a whole number.
#[inline]
pub(super) fn whole(datum: Datum) -> Option<i128> {
    match datum {
        Datum::Integer(integer) => Some(integer),
        Datum::Number(number) if number.abs() < i64::MAX as f64 => {
            let narrow = number as i64;
            (narrow as f64 == number).then_some(narrow.into())
        }
        Datum::Number(number) if number.abs() < WIDEST_WHOLE => Some(number as i128),
        _ => None,
    }
}

pub(super) fn number(datum: Datum) -> Result<f64, String> {
    Some(rounded(datum)).filter(|number| !number.is_nan()).ok_or_else(|| is_not(datum, "a number"))
}

pub(super) fn integer(datum: Datum) -> Result<i128, String> {
    whole(datum).ok_or_else(|| is_not(datum, "a whole number"))
}

/// A place or a length in a text. Beyond what any text has, the size makes no difference.
pub(super) fn count(datum: Datum) -> Result<i64, String> {
    const BEYOND_ANY_TEXT: i128 = 1 << 40;
    Ok(integer(datum)?.clamp(-BEYOND_ANY_TEXT, BEYOND_ANY_TEXT) as i64)
}

pub(super) fn time(datum: Datum, zone: &TimeZone) -> Result<i128, String> {
    let nanos = match datum {
        Datum::Time(nanos) => Some(nanos),
        Datum::Text(text) => calendar::parse(text, zone),
        _ => None,
    };
    let nanos = nanos.ok_or_else(|| is_not(datum, "a time"))?;
    if nanos.unsigned_abs() < calendar::FURTHEST { Ok(nanos) } else { Err(calendar::out_of_range()) }
}

#[cold]
pub(super) fn is_not(datum: Datum, wanted: &str) -> String {
    format!("{} is not {wanted}", quoted(datum))
}

fn quoted(datum: Datum) -> String {
    let shown: String = with_text(datum, &TimeZone::UTC, |text| text.chars().take(LONGEST_QUOTE).collect());
    format!("{shown:?}")
}

/// Equal values have one spelling, whatever their types: a whole number has no decimals.
#[inline]
pub(in crate::query) fn with_text<T>(datum: Datum, zone: &TimeZone, visit: impl FnOnce(&str) -> T) -> T {
    match (datum, whole(datum)) {
        (Datum::Text(text), _) => visit(text),
        (_, Some(integer)) => match i64::try_from(integer) {
            Ok(narrow) => visit(itoa::Buffer::new().format(narrow)),
            Err(_) => visit(itoa::Buffer::new().format(integer)),
        },
        (Datum::Number(number), _) => visit(&number.to_string()),
        (Datum::Time(nanos), _) => visit(&calendar::spell(nanos, zone)),
        _ => visit(""),
    }
}

/// Compares values of any types, neither of them NULL. A text that meets a number or a time is read as one.
#[inline]
pub(in crate::query) fn holds(relation: Relation, a: Datum, b: Datum, zone: &TimeZone) -> Result<bool, String> {
    let order = match (a, b) {
        (Datum::Text(a), Datum::Text(b)) if relation == Relation::Equal => return Ok(a == b),
        // One stray word makes a column one of words, and must not put its 1200 below 500.
        (Datum::Text(a), Datum::Text(b)) => {
            numeral(a).zip(numeral(b)).map_or(Some(a.cmp(b)), |(a, b)| order_of_like(a, b))
        }
        (Datum::Text(text), other) => read_like(text, other, zone).and_then(|a| order_of_like(a, other)),
        (other, Datum::Text(text)) => read_like(text, other, zone).and_then(|b| order_of_like(other, b)),
        _ => order_of_like(a, b),
    };
    match (relation, order) {
        (Relation::Equal, _) => Ok(order == Some(Ordering::Equal)),
        (Relation::Above, Some(order)) => Ok(order.is_gt()),
        (Relation::AtLeast, Some(order)) => Ok(order.is_ge()),
        (_, None) => Err(format!("{} is neither above nor below {}", quoted(a), quoted(b))),
    }
}

fn read_like(text: &str, other: Datum, zone: &TimeZone) -> Option<Datum<'static>> {
    if let Datum::Time(_) = other { calendar::parse(text, zone).map(Datum::Time) } else { numeral(text) }
}

/// `None` unless both are numbers or both are times.
#[inline]
fn order_of_like(a: Datum, b: Datum) -> Option<Ordering> {
    if let (Datum::Time(a), Datum::Time(b)) = (a, b) {
        return Some(a.cmp(&b));
    }
    // Rounding keeps the order, so only a tie needs a closer look.
    match rounded(a).partial_cmp(&rounded(b))? {
        Ordering::Equal => Some(whole(a).zip(whole(b)).map_or(Ordering::Equal, |(a, b)| a.cmp(&b))),
        order => Some(order),
    }
}
