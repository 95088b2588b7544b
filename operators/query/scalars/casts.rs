//! `CAST` and `TRY_CAST`, from a value of any type.

use super::values::{is_not, number, numeral, time, whole, with_text};
use crate::query::datum::Datum;
use crate::query::kernel::{Computed, Operands, Output, Parameter, RowFunction, Type, give};

const ANY: &[Parameter] = &[Parameter::Of(Type::Any)];

/// A conversion that makes a bad row of what it cannot convert, and the same that makes NULL of it.
pub(in crate::query) struct Cast {
    pub(in crate::query) strict: RowFunction,
    pub(in crate::query) lenient: RowFunction,
}

impl Cast {
    const fn rounding(self) -> Self {
        Self { strict: self.strict.rounding(), lenient: self.lenient.rounding() }
    }
}

macro_rules! cast {
    ($name:literal, $gives:expr, $convert:ident) => {
        Cast {
            strict: RowFunction::new(concat!("cast_to_", $name), ANY, $gives, $convert),
            lenient: RowFunction::new(concat!("try_cast_to_", $name), ANY, $gives, |x| {
                $convert(x).or(Ok(Output::Datum(Datum::Null)))
            }),
        }
    };
}

pub(in crate::query) static TO_NUMBER: Cast = cast!("double", Type::Number, to_number);
pub(in crate::query) static TO_INTEGER: Cast = cast!("integer", Type::Exact, to_integer).rounding();
pub(in crate::query) static TO_CONDITION: Cast = cast!("boolean", Type::Condition, to_condition);
pub(in crate::query) static TO_TIME: Cast = cast!("timestamp", Type::Time, to_time);
pub(in crate::query) static TO_TEXT: Cast = cast!("text", Type::Text, to_text);

fn as_numeral(datum: Datum) -> Datum {
    if let Datum::Text(text) = datum { numeral(text).unwrap_or(datum) } else { datum }
}

fn to_number<'a>(x: &Operands<'a>) -> Computed<'a> {
    give(number(as_numeral(x.get(0)))?)
}

/// Half way between two integers, a double goes to the even one and a text away from zero.
fn to_integer<'a>(x: &Operands<'a>) -> Computed<'a> {
    let given = x.get(0);
    if let Some(integer) = whole(as_numeral(given)) {
        return give(integer);
    }
    let fraction = number(as_numeral(given))?;
    let nearest = if let Datum::Text(_) = given { fraction.round() } else { fraction.round_ties_even() };
    give(whole(Datum::Number(nearest)).ok_or_else(|| is_not(given, "small enough for an integer"))?)
}

fn to_condition<'a>(x: &Operands<'a>) -> Computed<'a> {
    match x.text(0).trim().to_lowercase().as_str() {
        "true" | "t" | "yes" | "y" => give(true),
        "false" | "f" | "no" | "n" => give(false),
        _ => give(number(as_numeral(x.get(0))).map_err(|_| is_not(x.get(0), "true or false"))? != 0.0),
    }
}

fn to_time<'a>(x: &Operands<'a>) -> Computed<'a> {
    give(Datum::Time(time(x.get(0), x.zone)?))
}

fn to_text<'a>(x: &Operands<'a>) -> Computed<'a> {
    give(with_text(x.get(0), x.zone, str::to_owned))
}
