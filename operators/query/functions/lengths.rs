//! Reads the calls that say which rows an expression is over.

use super::definition::Applied;
use crate::query::advice::ONE_ROW;
use crate::query::expr::{Expr, Op};
use crate::query::lookback::Length;
use crate::query::scalars::calendar::Unit;
use crate::synopses::Window;

const A_TIME: &str = "a length of time in single quotes, such as '5m', '1.5h' or '7d', of up to 584 years";
/// More tiles than this would each take a cell at every site, and tell nothing further.
const MOST_TILES: f64 = 1000.0;

/// `last('5m', E)`, or `last(100, E)` for each site's last rows.
pub(super) fn last(args: &[Expr]) -> Applied {
    if let [only] = args {
        let problem = format!("last takes a length first, as in last('5m', avg(x)); as for SQL's last(x), {ONE_ROW}");
        return Some(Err(only.invalid(problem)));
    }
    let [length, inner] = args else { return None };
    let number = length.as_number().or_else(|| length.as_text()?.trim().parse().ok());
    let rows = number.filter(|rows| rows.fract() == 0.0).map(|rows| Length::Of(Window::Rows(rows as u64)));
    let problem = || length.invalid(format!("last takes a number of rows, or {A_TIME}"));
    Some(rows.or_else(|| time_in(length)).map(|it| around(inner, Op::Last(it), length)).ok_or_else(problem))
}

pub(super) fn ago(args: &[Expr]) -> Applied {
    let [length, inner] = args else { return None };
    let problem = || length.invalid(format!("ago takes {A_TIME}"));
    Some(time_in(length).map(|it| around(inner, Op::Ago(it), length)).ok_or_else(problem))
}

pub(super) fn ntile_of(args: &[Expr]) -> Applied {
    let [value, tiles] = args else { return None };
    let count = tiles.as_number().filter(|count| count.fract() == 0.0 && (2.0..=MOST_TILES).contains(count));
    let problem = || tiles.invalid(format!("ntile_of takes a whole number of tiles, from 2 to {MOST_TILES}"));
    Some(count.map(|count| Expr::new(Op::Ntile(count as usize), [value.clone()])).ok_or_else(problem))
}

/// It has the place of its length, which is what a job may find fault with.
fn around(inner: &Expr, op: Op, length: &Expr) -> Expr {
    Expr::at(length.0.place.clone(), op, [inner.clone()])
}

fn time_in(length: &Expr) -> Option<Length> {
    let text = length.as_text()?.trim();
    let number = text.trim_end_matches(char::is_alphabetic);
    let unit = Unit::named(&text[number.len()..])?.length()?;
    let number: f64 = number.trim_end().parse().ok().filter(|number: &f64| *number >= 0.0)?;
    // Apart, since a double cannot hold the nanoseconds of a long time.
    let nanos = (number as i128).checked_mul(unit)? + (number.fract() * unit as f64).round() as i128;
    nanos.try_into().ok().map(Length::Nanos)
}
