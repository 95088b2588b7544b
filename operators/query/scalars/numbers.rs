//! Functions of numbers.

use super::values::{count, holds, integer, number, rounded, whole};
use crate::geometry::Relation;
use crate::query::datum::Datum;
use crate::query::kernel::{Computed, Operands, Parameter, RowFunction, Type, give};

const NUMBER: Parameter = Parameter::Of(Type::Number);
const EXACT: Parameter = Parameter::Of(Type::Exact);
const TWO: &[Parameter] = &[EXACT, EXACT];
/// With more decimals, or fewer, rounding changes no double or leaves none.
const MOST_DECIMALS: i64 = 308;

/// These three stand in for `+`, `-` and `*` where a double would round the operands.
pub(in crate::query) static ADD: RowFunction =
    RowFunction::arithmetic("add", |x| arithmetic(x, i128::checked_add, |a, b| a + b), |a, b| a + b);
pub(in crate::query) static SUBTRACT: RowFunction =
    RowFunction::arithmetic("subtract", |x| arithmetic(x, i128::checked_sub, |a, b| a - b), |a, b| a - b);
pub(in crate::query) static MULTIPLY: RowFunction =
    RowFunction::arithmetic("multiply", |x| arithmetic(x, i128::checked_mul, |a, b| a * b), |a, b| a * b);
/// And this for `greatest`.
pub(in crate::query) static GREATER: RowFunction = RowFunction::new("greater", TWO, Type::Exact, greater).variadic();
/// `ntile_of` becomes this.
pub(in crate::query) static BUCKET: RowFunction =
    RowFunction::total("bucket", &[NUMBER, NUMBER], Type::Number, bucket).variadic();

pub(in crate::query) static FUNCTIONS: &[RowFunction] = &[
    RowFunction::of_double("floor", f64::floor).rounding(),
    RowFunction::of_double("ceil", f64::ceil).rounding(),
    RowFunction::of_double("cbrt", libm::cbrt),
    RowFunction::of_double("asin", libm::asin),
    RowFunction::of_double("acos", libm::acos),
    RowFunction::of_double("atan", libm::atan),
    RowFunction::of_double("tanh", libm::tanh),
    RowFunction::new("atan2", &[NUMBER, NUMBER], Type::Number, |x| {
        give(libm::atan2(number(x.get(0))?, number(x.get(1))?))
    }),
    RowFunction::new("round", &[NUMBER, NUMBER], Type::Number, |x| to_decimals(x, f64::round)).needing(1).rounding(),
    RowFunction::new("trunc", &[NUMBER, NUMBER], Type::Number, |x| to_decimals(x, f64::trunc)).needing(1).rounding(),
    RowFunction::new("mod", TWO, Type::Exact, |x| arithmetic(x, i128::checked_rem, |a, b| a % b)),
    RowFunction::new("divide", TWO, Type::Exact, |x| arithmetic(x, i128::checked_div, |a, b| a / b)),
    RowFunction::new("bitwise_and", TWO, Type::Exact, |x| bits(x, |a, b| Some(a & b))),
    RowFunction::new("bitwise_or", TWO, Type::Exact, |x| bits(x, |a, b| Some(a | b))),
    RowFunction::new("xor", TWO, Type::Exact, |x| bits(x, |a, b| Some(a ^ b))),
    RowFunction::new("shift_left", TWO, Type::Exact, |x| {
        bits(x, |a, b| a.checked_mul(2i128.checked_pow(b.try_into().ok()?)?))
    }),
    RowFunction::new("shift_right", TWO, Type::Exact, |x| bits(x, |a, b| a.checked_shr(b.try_into().ok()?))),
];

/// Exact for whole numbers, and otherwise in doubles, where a division by zero is NULL.
#[inline(always)]
fn arithmetic<'a>(
    x: &Operands<'a>,
    exact: impl Fn(i128, i128) -> Option<i128>,
    in_doubles: impl Fn(f64, f64) -> f64,
) -> Computed<'a> {
    match whole(x.get(0)).zip(whole(x.get(1))).and_then(|(a, b)| exact(a, b)) {
        Some(result) => give(result),
        None => give(in_doubles(number(x.get(0))?, number(x.get(1))?)),
    }
}

fn greater<'a>(x: &Operands<'a>) -> Computed<'a> {
    give(match (x.get(0), x.get(1)) {
        (Datum::Null, only) | (only, Datum::Null) => only,
        (a, b) if holds(Relation::AtLeast, a, b, x.zone)? => a,
        (_, b) => b,
    })
}

/// How many of the later arguments are at most the first.
fn bucket<'a>(x: &Operands<'a>) -> Computed<'a> {
    let value = rounded(x.get(0));
    let edges_reached = x.values[1..].iter().filter(|&&edge| rounded(edge) <= value).count();
    give((!value.is_nan()).then_some(edges_reached))
}

fn bits<'a>(x: &Operands<'a>, combine: fn(i128, i128) -> Option<i128>) -> Computed<'a> {
    let a = integer(x.get(0))?;
    let b = integer(x.get(1))?;
    give(combine(a, b).ok_or_else(|| format!("{a} cannot be shifted by {b} bits"))?)
}

fn to_decimals<'a>(x: &Operands<'a>, to_whole: fn(f64) -> f64) -> Computed<'a> {
    let value = number(x.get(0))?;
    let decimals = if x.values.len() > 1 { count(x.get(1))? } else { 0 };
    let scale = libm::pow(10.0, decimals.abs().min(MOST_DECIMALS) as f64);
    let result = if decimals < 0 { to_whole(value / scale) * scale } else { to_whole(value * scale) / scale };
    give(if result.is_finite() { result } else { value })
}
