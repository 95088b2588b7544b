//! Binary operators, with DuckDB's precedence.

use std::iter::Peekable;

use sqlparser::ast::{self, BinaryOperator as Operator, Expr as Sql};

use super::reader::Reader;
use crate::query::error::QueryError;
use crate::query::expr::{Expr, Op};
use crate::query::functions::rewrites::epoch;
use crate::query::scalars::calendar::{SECOND, Unit};

/// An operator, and the operand on its right.
type Link<'a> = (&'a Operator, &'a Sql);

/// An interval is no value of its own: it moves a time, or is compared with the difference of two.
enum Operand {
    Value(Expr),
    Interval { amount: Expr, unit: String },
}

/// How tightly DuckDB binds an operator, for those that bind more tightly than a comparison.
fn precedence(operator: &Operator) -> Option<u8> {
    use Operator::*;
    match operator {
        BitwiseXor => Some(3),
        Multiply | Divide | Modulo | DuckIntegerDivide => Some(2),
        Plus | Minus => Some(1),
        StringConcat | BitwiseAnd | BitwiseOr | PGBitwiseShiftLeft | PGBitwiseShiftRight => Some(0),
        _ => None,
    }
}

/// Lays out a run of such operators as it was written, since the parser gives `^` and `||` other precedences.
/// Returns the run's first operand.
fn flatten<'a>(sql: &'a Sql, links: &mut Vec<Link<'a>>) -> &'a Sql {
    match sql {
        Sql::BinaryOp { left, op, right } if precedence(op).is_some() => flatten_pair(left, op, right, links),
        _ => sql,
    }
}

fn flatten_pair<'a>(left: &'a Sql, operator: &'a Operator, right: &'a Sql, links: &mut Vec<Link<'a>>) -> &'a Sql {
    let first = flatten(left, links);
    let place = links.len();
    links.push((operator, right));
    links[place].1 = flatten(right, links);
    first
}

impl Reader {
    pub(super) fn binary(&self, left: &Sql, operator: &Operator, right: &Sql) -> Result<Expr, QueryError> {
        if precedence(operator).is_none() {
            return self.combine(self.operand(left)?, operator, self.operand(right)?);
        }
        let mut links = Vec::new();
        let first = flatten_pair(left, operator, right, &mut links);
        value_of(self.group(first, &mut links.into_iter().peekable(), 0)?)
    }

    /// Takes links for as long as they bind at least this tightly. All operators group from the left.
    fn group<'a>(
        &self,
        first: &Sql,
        links: &mut Peekable<impl Iterator<Item = Link<'a>>>,
        loosest: u8,
    ) -> Result<Operand, QueryError> {
        let mut so_far = self.operand(first)?;
        while let Some((operator, next)) = links.next_if(|(operator, _)| precedence(operator) >= Some(loosest)) {
            let right = self.group(next, links, precedence(operator).unwrap_or(loosest) + 1)?;
            so_far = Operand::Value(self.combine(so_far, operator, right)?);
        }
        Ok(so_far)
    }

    fn operand(&self, sql: &Sql) -> Result<Operand, QueryError> {
        match sql {
            Sql::Interval(interval) => self.interval(interval),
            _ => self.convert(sql).map(Operand::Value),
        }
    }

    /// `INTERVAL 5 MINUTE`, `INTERVAL '5' MINUTE` or `INTERVAL '5 minutes'`.
    fn interval(&self, interval: &ast::Interval) -> Result<Operand, QueryError> {
        let amount = self.convert(&interval.value)?;
        let (amount, unit) = match (&interval.leading_field, amount.as_text().and_then(|text| text.split_once(' '))) {
            (Some(field), _) => (amount, field.to_string()),
            (None, Some((number, unit))) => {
                (Expr::at(amount.0.place.clone(), Op::Text(number.to_owned()), []), unit.trim().to_owned())
            }
            (None, None) => (amount, String::new()),
        };
        if Unit::named(&unit).is_none() || interval.last_field.is_some() {
            return Err(amount.invalid("an interval is one number and one unit, as in INTERVAL 90 MINUTE"));
        }
        Ok(Operand::Interval { amount, unit })
    }

    /// The first argument of `last` or `ago`, where an interval is the text of its length.
    pub(super) fn length(&self, sql: &Sql) -> Result<Expr, QueryError> {
        Ok(match self.operand(sql)? {
            Operand::Value(value) => value,
            Operand::Interval { amount, unit } => {
                let number = amount.as_text().map(str::to_owned).or(amount.as_number().map(|it| it.to_string()));
                Expr::at(amount.0.place.clone(), Op::Text(format!("{} {unit}", number.unwrap_or_default())), [])
            }
        })
    }

    fn combine(&self, left: Operand, operator: &Operator, right: Operand) -> Result<Expr, QueryError> {
        use Operand::{Interval, Value};
        let moved = |time, amount, unit| self.scalar("add_interval", vec![Expr::new(Op::Text(unit), []), amount, time]);
        match (left, operator, right) {
            (Value(a), _, Value(b)) => self.of_values(a, operator, b),
            (Value(time), Operator::Plus, Interval { amount, unit })
            | (Interval { amount, unit }, Operator::Plus, Value(time)) => moved(time, amount, unit),
            (Value(time), Operator::Minus, Interval { amount, unit }) => moved(time, -amount, unit),
            (Value(difference), _, Interval { amount, unit })
                if let Some(length) = Unit::named(&unit).and_then(Unit::length)
                    && difference.0.op == Op::Sub
                    && precedence(operator).is_none() =>
            {
                // Multiplying first makes 300 milliseconds the very double that 0.3 seconds is.
                self.of_values(epoch(&difference), operator, amount * length as f64 / SECOND as f64)
            }
            (Interval { amount, .. }, ..) | (.., Interval { amount, .. }) => Err(misplaced_interval(&amount)),
        }
    }

    fn of_values(&self, a: Expr, operator: &Operator, b: Expr) -> Result<Expr, QueryError> {
        let function = match operator {
            Operator::Plus => return Ok(a + b),
            Operator::Minus => return Ok(a - b),
            Operator::Multiply => return Ok(a * b),
            Operator::Divide => return Ok(a / b),
            Operator::BitwiseXor => return Ok(a.pow(b)),
            Operator::Gt => return Ok(a.above(b)),
            Operator::GtEq => return Ok(a.at_least(b)),
            Operator::Lt => return Ok(a.below(b)),
            Operator::LtEq => return Ok(a.at_most(b)),
            Operator::Eq => return Ok(a.equals(b)),
            Operator::NotEq => return Ok(!a.equals(b)),
            Operator::And => return Ok(a.and(b)),
            Operator::Or => return Ok(a.or(b)),
            Operator::PGRegexNotMatch => return Ok(!self.of_values(a, &Operator::PGRegexMatch, b)?),
            Operator::Modulo => "mod",
            Operator::DuckIntegerDivide => "divide",
            Operator::StringConcat => "append",
            Operator::BitwiseAnd => "bitwise_and",
            Operator::BitwiseOr => "bitwise_or",
            Operator::PGBitwiseShiftLeft => "shift_left",
            Operator::PGBitwiseShiftRight => "shift_right",
            Operator::PGRegexMatch => "regexp_full_match",
            Operator::PGStartsWith => "starts_with",
            other => return Err(self.unsupported(other, a.0.place.clone())),
        };
        self.scalar(function, vec![a, b])
    }
}

fn value_of(operand: Operand) -> Result<Expr, QueryError> {
    match operand {
        Operand::Value(value) => Ok(value),
        Operand::Interval { amount, .. } => Err(misplaced_interval(&amount)),
    }
}

fn misplaced_interval(amount: &Expr) -> QueryError {
    amount.invalid("an interval can move a time, or stand after the difference of two, as in b - a > INTERVAL 5 SECOND")
}
