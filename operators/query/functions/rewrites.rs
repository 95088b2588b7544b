//! Functions that are written in terms of others.

use super::definition::Applied;
use crate::query::expr::{Expr, Op};
use crate::query::scalars::calendar::{SECOND, Unit};
use crate::query::scalars::times;

pub(super) fn choice(args: &[Expr]) -> Applied {
    let [condition, then, otherwise] = args else { return None };
    Some(Ok(condition.then_else(then, otherwise)))
}

/// To base 10, or to the base that comes first.
pub(super) fn logarithm(args: &[Expr]) -> Applied {
    let decimal = |x: &Expr| Expr::new(Op::Log(10.0), [x.clone()]);
    match args {
        [x] => Some(Ok(decimal(x))),
        [base, x] => Some(Ok(decimal(x) / decimal(base))),
        _ => None,
    }
}

pub(super) fn sign(x: &Expr) -> Expr {
    x.above(0.0) - x.below(0.0)
}

/// The seconds since 1970 of a time, or those of the difference of two.
pub(in crate::query) fn epoch(time: &Expr) -> Expr {
    match time.0.op {
        Op::Sub => Expr::new(Op::OnRows(&times::SECONDS_AFTER), time.0.args.clone()),
        _ => Expr::new(Op::OnRows(&times::EPOCH), [time.clone()]),
    }
}

/// The midnight before a time.
pub(in crate::query) fn date(time: &Expr) -> Expr {
    Expr::at(time.0.place.clone(), Op::OnRows(&times::DATE), [time.clone()])
}

/// `date_part('hour', t)` is `hour(t)`.
pub(super) fn date_part(args: &[Expr]) -> Applied {
    let [part, time] = args else { return None };
    let written = part.as_text().unwrap_or_default().to_lowercase();
    let name = match (written.as_str(), Unit::named(&written)) {
        ("epoch", _) => return Some(Ok(epoch(time))),
        ("dow" | "dayofweek" | "weekday", _) => "dayofweek",
        ("doy" | "dayofyear", _) => "dayofyear",
        ("isodow", _) => "isodow",
        (_, Some(Unit::Months(12))) => "year",
        (_, Some(Unit::Months(3))) => "quarter",
        (_, Some(Unit::Months(_))) => "month",
        (_, Some(Unit::Days(7))) => "week",
        (_, Some(Unit::Days(_))) => "day",
        (_, Some(Unit::Fixed(length))) if length == 3_600 * SECOND => "hour",
        (_, Some(Unit::Fixed(length))) if length == 60 * SECOND => "minute",
        (_, Some(Unit::Fixed(SECOND))) => "second",
        (_, Some(Unit::Fixed(1_000_000))) => "millisecond",
        (_, Some(Unit::Fixed(1_000))) => "microsecond",
        _ => "",
    };
    let function = times::FUNCTIONS.iter().find(|function| function.name == name);
    let applied = function.map(|function| Expr::new(Op::OnRows(function), [time.clone()]));
    Some(applied.ok_or_else(|| part.invalid("this is not a part of a time, such as 'year', 'dow', 'hour' or 'epoch'")))
}
