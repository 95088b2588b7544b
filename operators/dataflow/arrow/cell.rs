//! The cells of an array of single values, whichever of Arrow's types it has.

use std::fmt::{self, Write};

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, ArrowPrimitiveType};
use arrow_schema::{DataType, TimeUnit};
use jiff::Timestamp;
use jiff::tz::Offset;

use super::error::ColumnError;
use crate::query::{Kind, Texts};

const SECOND: i128 = 1_000_000_000;
const DAY: i128 = 86_400 * SECOND;
/// A double holds every whole number below this, and every power of ten up to the other.
pub(super) const FIRST_ROUNDED: u128 = 1 << 53;
const LARGEST_EXACT_POWER: i8 = 22;

/// Times are in nanoseconds: since 1970, or for a time of day since midnight.
#[derive(Clone, Copy)]
pub(super) enum Cell<'a> {
    Null,
    Truth(bool),
    /// The digits, of which `scale` are after the point. An integer has none there, and a duration is in seconds.
    Decimal {
        digits: i128,
        scale: i8,
    },
    Single(f32),
    Double(f64),
    Instant(i128),
    /// A timestamp that names no zone.
    Local(i128),
    Date(i128),
    TimeOfDay(i128),
    Text(&'a str),
    Bytes(&'a [u8]),
}

/// What a type's cells can stand for, besides text.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Class {
    /// All are NULL, and so of any kind.
    Nothing,
    Numbers,
    Times,
    Texts,
}

impl Class {
    pub(super) fn of(data_type: &DataType) -> Self {
        match data_type {
            DataType::Null => Self::Nothing,
            DataType::Boolean | DataType::Duration(_) => Self::Numbers,
            DataType::Timestamp(..) | DataType::Date32 | DataType::Date64 => Self::Times,
            other if other.is_numeric() => Self::Numbers,
            _ => Self::Texts,
        }
    }
}

impl Cell<'_> {
    /// The nearest double, or NaN for what is no number.
    pub(super) fn number(self) -> f64 {
        match self {
            Self::Truth(truth) => truth.into(),
            Self::Single(number) => number.into(),
            Self::Double(number) => number,
            Self::Decimal { digits, scale: 0 } => digits as f64,
            // Both operands are exact, so the quotient is rounded once, as the decimal's text would be.
            Self::Decimal { digits, scale: scale @ 1..=LARGEST_EXACT_POWER }
                if digits.unsigned_abs() < FIRST_ROUNDED =>
            {
                digits as f64 / 10i128.pow(scale as u32) as f64
            }
            Self::Decimal { digits, scale } => format!("{digits}e{}", -i32::from(scale)).parse().unwrap_or(f64::NAN),
            _ => f64::NAN,
        }
    }

    /// Its value, if it is an integer or a decimal without a fraction.
    pub(super) fn whole(self) -> Option<i128> {
        let Self::Decimal { digits, scale } = self else { return None };
        let power = 10i128.checked_pow(scale.unsigned_abs().into())?;
        if scale <= 0 { digits.checked_mul(power) } else { (digits % power == 0).then(|| digits / power) }
    }

    /// One that names no zone is taken to be in UTC.
    pub(super) fn time(self) -> Option<i128> {
        if let Self::Instant(nanos) | Self::Local(nanos) | Self::Date(nanos) = self { Some(nanos) } else { None }
    }
}

/// As a file of text would have it. NULL and NaN are empty.
impl fmt::Display for Cell<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Null => Ok(()),
            Self::Single(_) | Self::Double(_) if self.number().is_nan() => Ok(()),
            Self::Truth(truth) => write!(f, "{truth}"),
            Self::Decimal { digits, scale } => write_decimal(f, digits, scale),
            Self::Single(number) => write!(f, "{number}"),
            Self::Double(number) => write!(f, "{number}"),
            Self::Text(text) => f.write_str(text),
            Self::Bytes(bytes) => write_bytes(f, bytes),
            Self::Instant(nanos) | Self::Local(nanos) | Self::Date(nanos) | Self::TimeOfDay(nanos) => {
                let Ok(instant) = Timestamp::from_nanosecond(nanos) else {
                    return f.write_str(if nanos < 0 { "-infinity" } else { "infinity" });
                };
                let civil = Offset::UTC.to_datetime(instant);
                match self {
                    Self::Instant(_) => write!(f, "{instant}"),
                    Self::Local(_) => write!(f, "{civil}"),
                    Self::Date(_) => write!(f, "{}", civil.date()),
                    _ => write!(f, "{}", civil.time()),
                }
            }
        }
    }
}

fn write_decimal(f: &mut fmt::Formatter<'_>, digits: i128, scale: i8) -> fmt::Result {
    let places = usize::from(scale.unsigned_abs());
    if scale == 0 || (scale < 0 && digits == 0) {
        return f.write_str(itoa::Buffer::new().format(digits));
    }
    if scale < 0 {
        return write!(f, "{digits}{:0<places$}", "");
    }
    let sign = if digits < 0 { "-" } else { "" };
    let padded = format!("{:0>width$}", digits.unsigned_abs(), width = places + 1);
    let (whole, fraction) = padded.split_at(padded.len() - places);
    write!(f, "{sign}{whole}.{fraction}")
}

/// Some writers do not mark their strings as such. Other bytes are shown in hexadecimal.
fn write_bytes(f: &mut fmt::Formatter<'_>, bytes: &[u8]) -> fmt::Result {
    match str::from_utf8(bytes) {
        Ok(text) => f.write_str(text),
        Err(_) => bytes.iter().try_for_each(|byte| write!(f, "{byte:02x}")),
    }
}

fn uuid(bytes: &[u8]) -> String {
    let mut text = String::new();
    for (place, byte) in bytes.iter().enumerate() {
        let dash = if matches!(place, 4 | 6 | 8 | 10) { "-" } else { "" };
        _ = write!(text, "{dash}{byte:02x}");
    }
    text
}

/// Every cell of an array that is neither a dictionary nor runs, as text.
pub(super) fn texts(array: &dyn Array) -> Result<Texts, ColumnError> {
    let mut texts = Texts::default();
    let mut spelled = String::new();
    for_each_cell(array, Kind::Text, &mut |cell| match cell {
        Cell::Text(text) => texts.push(text),
        other => {
            spelled.clear();
            _ = write!(spelled, "{other}");
            texts.push(&spelled);
        }
    })?;
    Ok(texts)
}

type Visit<'a> = &'a mut dyn FnMut(Cell);

/// Visits the cells in order. `needed` is for the error, if they are not single values.
pub(super) fn for_each_cell(array: &dyn Array, needed: Kind, visit: Visit) -> Result<(), ColumnError> {
    let decimal = |scale: i8| move |digits| Cell::Decimal { digits, scale };
    match *array.data_type() {
        DataType::Null => (0..array.len()).for_each(|_| visit(Cell::Null)),
        DataType::Boolean => each(array.as_boolean(), Cell::Truth, visit),
        DataType::Int8 => integers::<Int8Type>(array, decimal(0), visit),
        DataType::Int16 => integers::<Int16Type>(array, decimal(0), visit),
        DataType::Int32 => integers::<Int32Type>(array, decimal(0), visit),
        DataType::Int64 => integers::<Int64Type>(array, decimal(0), visit),
        DataType::UInt8 => integers::<UInt8Type>(array, decimal(0), visit),
        DataType::UInt16 => integers::<UInt16Type>(array, decimal(0), visit),
        DataType::UInt32 => integers::<UInt32Type>(array, decimal(0), visit),
        DataType::UInt64 => integers::<UInt64Type>(array, decimal(0), visit),
        DataType::Decimal32(_, scale) => integers::<Decimal32Type>(array, decimal(scale), visit),
        DataType::Decimal64(_, scale) => integers::<Decimal64Type>(array, decimal(scale), visit),
        DataType::Decimal128(_, scale) => integers::<Decimal128Type>(array, decimal(scale), visit),
        DataType::Decimal256(_, scale) => wide_decimals(array, scale, visit),
        DataType::Float16 => each(array.as_primitive::<Float16Type>(), |half| Cell::Single(half.into()), visit),
        DataType::Float32 => each(array.as_primitive::<Float32Type>(), Cell::Single, visit),
        DataType::Float64 => each(array.as_primitive::<Float64Type>(), Cell::Double, visit),
        DataType::Timestamp(unit, ref zone) => timestamps(array, unit, zone.is_some(), visit),
        DataType::Duration(unit) => durations(array, unit, visit),
        DataType::Time32(unit) | DataType::Time64(unit) => times_of_day(array, unit, visit),
        DataType::Date32 => integers::<Date32Type>(array, |days| Cell::Date(days * DAY), visit),
        DataType::Date64 => integers::<Date64Type>(array, |millis| Cell::Date(millis * SECOND / 1000), visit),
        DataType::Utf8 => each(array.as_string::<i32>(), Cell::Text, visit),
        DataType::LargeUtf8 => each(array.as_string::<i64>(), Cell::Text, visit),
        DataType::Utf8View => each(array.as_string_view(), Cell::Text, visit),
        DataType::Binary => each(array.as_binary::<i32>(), Cell::Bytes, visit),
        DataType::LargeBinary => each(array.as_binary::<i64>(), Cell::Bytes, visit),
        DataType::BinaryView => each(array.as_binary_view(), Cell::Bytes, visit),
        DataType::FixedSizeBinary(16) => {
            for id in array.as_fixed_size_binary().iter().map(|bytes| bytes.map(uuid)) {
                visit(id.as_deref().map_or(Cell::Null, Cell::Text));
            }
        }
        DataType::FixedSizeBinary(_) => each(array.as_fixed_size_binary(), Cell::Bytes, visit),
        ref found => return Err(ColumnError::WrongType { found: found.clone(), needed }),
    }
    Ok(())
}

fn each<'a, V>(values: impl IntoIterator<Item = Option<V>>, cell: impl Fn(V) -> Cell<'a>, visit: Visit) {
    for value in values {
        visit(value.map_or(Cell::Null, &cell));
    }
}

fn integers<T>(array: &dyn Array, cell: impl Fn(i128) -> Cell<'static>, visit: Visit)
where
    T: ArrowPrimitiveType<Native: Into<i128>>,
{
    each(array.as_primitive::<T>(), |value| cell(value.into()), visit);
}

fn wide_decimals(array: &dyn Array, scale: i8, visit: Visit) {
    let cell = |digits: <Decimal256Type as ArrowPrimitiveType>::Native| match digits.to_i128() {
        Some(digits) => Cell::Decimal { digits, scale },
        None => Cell::Double(format!("{digits}e{}", -i32::from(scale)).parse().unwrap_or(f64::NAN)),
    };
    each(array.as_primitive::<Decimal256Type>(), cell, visit);
}

/// How many of a count's digits are fractions of a second.
fn scale_of(unit: TimeUnit) -> i8 {
    match unit {
        TimeUnit::Second => 0,
        TimeUnit::Millisecond => 3,
        TimeUnit::Microsecond => 6,
        TimeUnit::Nanosecond => 9,
    }
}

fn nanos_in(unit: TimeUnit) -> i128 {
    SECOND / 10i128.pow(scale_of(unit) as u32)
}

/// One with a zone counts from 1970 in UTC, whichever the zone is.
fn timestamps(array: &dyn Array, unit: TimeUnit, has_zone: bool, visit: Visit) {
    let nanos = nanos_in(unit);
    let cell = |count| if has_zone { Cell::Instant(count * nanos) } else { Cell::Local(count * nanos) };
    match unit {
        TimeUnit::Second => integers::<TimestampSecondType>(array, cell, visit),
        TimeUnit::Millisecond => integers::<TimestampMillisecondType>(array, cell, visit),
        TimeUnit::Microsecond => integers::<TimestampMicrosecondType>(array, cell, visit),
        TimeUnit::Nanosecond => integers::<TimestampNanosecondType>(array, cell, visit),
    }
}

fn durations(array: &dyn Array, unit: TimeUnit, visit: Visit) {
    let cell = |digits| Cell::Decimal { digits, scale: scale_of(unit) };
    match unit {
        TimeUnit::Second => integers::<DurationSecondType>(array, cell, visit),
        TimeUnit::Millisecond => integers::<DurationMillisecondType>(array, cell, visit),
        TimeUnit::Microsecond => integers::<DurationMicrosecondType>(array, cell, visit),
        TimeUnit::Nanosecond => integers::<DurationNanosecondType>(array, cell, visit),
    }
}

fn times_of_day(array: &dyn Array, unit: TimeUnit, visit: Visit) {
    let cell = |count| Cell::TimeOfDay(count * nanos_in(unit));
    match unit {
        TimeUnit::Second => integers::<Time32SecondType>(array, cell, visit),
        TimeUnit::Millisecond => integers::<Time32MillisecondType>(array, cell, visit),
        TimeUnit::Microsecond => integers::<Time64MicrosecondType>(array, cell, visit),
        TimeUnit::Nanosecond => integers::<Time64NanosecondType>(array, cell, visit),
    }
}
