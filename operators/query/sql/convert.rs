//! From the parser's tree to an expression.

use sqlparser::ast::{self, Expr as Sql, UnaryOperator};

use super::reader::Reader;
use crate::query::error::QueryError;
use crate::query::expr::{Expr, Op};
use crate::query::scalars::values::EXACT_IN_A_DOUBLE;

impl Reader {
    pub(super) fn convert(&self, sql: &Sql) -> Result<Expr, QueryError> {
        Ok(match sql {
            Sql::Nested(inner) => self.convert(inner)?,
            Sql::Identifier(name) => Expr::at(self.place(name.span.start), Op::Column(name.value.clone()), []),
            Sql::CompoundIdentifier(path) => {
                let name = path.iter().map(|part| part.value.as_str()).collect::<Vec<_>>().join(".");
                Expr::at(self.place(path[0].span.start), Op::Column(name), [])
            }
            Sql::Value(value) => self.literal(value)?,
            Sql::UnaryOp { op: UnaryOperator::Plus, expr } => self.convert(expr)?,
            Sql::UnaryOp { op: UnaryOperator::Minus, expr } => -self.convert(expr)?,
            Sql::UnaryOp { op: UnaryOperator::Not, expr } => !self.convert(expr)?,
            Sql::BinaryOp { left, op, right } => self.binary(left, op, right)?,
            Sql::IsNull(inner) => self.convert(inner)?.is_null(),
            Sql::IsNotNull(inner) => !self.convert(inner)?.is_null(),
            Sql::IsTrue(inner) => holds(self.convert(inner)?),
            Sql::IsNotTrue(inner) => !holds(self.convert(inner)?),
            Sql::IsFalse(inner) => holds(!self.convert(inner)?),
            Sql::IsNotFalse(inner) => !holds(!self.convert(inner)?),
            Sql::IsDistinctFrom(a, b) => !self.is_same(a, b)?,
            Sql::IsNotDistinctFrom(a, b) => self.is_same(a, b)?,
            Sql::Between { expr, negated, low, high } => negate_if(*negated, self.between(expr, low, high)?),
            Sql::In { expr, target: ast::InTarget::List(list), negated, .. } => {
                negate_if(*negated, self.is_in(expr, list)?)
            }
            Sql::Like { negated, any: false, expr, pattern, escape_char } => {
                negate_if(*negated, self.like([expr, pattern], escape_char.as_deref(), false)?)
            }
            Sql::ILike { negated, any: false, expr, pattern, escape_char } => {
                negate_if(*negated, self.like([expr, pattern], escape_char.as_deref(), true)?)
            }
            Sql::SimilarTo { negated, expr, pattern, escape_char: None } => {
                negate_if(*negated, self.call_with("regexp_full_match", [&**expr, pattern])?)
            }
            Sql::Case { operand, conditions, else_result, .. } => {
                self.case(operand.as_deref(), conditions, else_result.as_deref())?
            }
            Sql::Function(call) => self.call(call)?,
            other => self.keyword_form(other)?,
        })
    }

    /// Equality in which NULL is a value like any other.
    fn is_same(&self, a: &Sql, b: &Sql) -> Result<Expr, QueryError> {
        let a = self.convert(a)?;
        let b = self.convert(b)?;
        Ok(holds(a.equals(&b)).or(a.is_null().and(b.is_null())))
    }

    fn like(&self, operands: [&Sql; 2], escape: Option<&Sql>, ignores_case: bool) -> Result<Expr, QueryError> {
        let mut args = Vec::new();
        for sql in operands.into_iter().chain(escape) {
            args.push(if ignores_case { self.call_with("lower", [sql])? } else { self.convert(sql)? });
        }
        if escape.is_some() { self.scalar("like_escape", args) } else { Ok(Expr::new(Op::Like, args)) }
    }

    fn between(&self, value: &Sql, low: &Sql, high: &Sql) -> Result<Expr, QueryError> {
        let value = self.convert(value)?;
        let above_low = value.at_least(self.convert(low)?);
        let below_high = value.at_most(self.convert(high)?);
        Ok(above_low.and(below_high))
    }

    fn is_in(&self, value: &Sql, list: &[Sql]) -> Result<Expr, QueryError> {
        let value = self.convert(value)?;
        let mut tests = Vec::new();
        for item in list {
            tests.push(value.equals(self.convert(item)?));
        }
        Ok(tests.into_iter().reduce(|any, next| any.or(next)).unwrap_or(Expr::truth(false)))
    }

    fn case(
        &self,
        operand: Option<&Sql>,
        cases: &[ast::CaseWhen],
        otherwise: Option<&Sql>,
    ) -> Result<Expr, QueryError> {
        let operand = operand.map(|sql| self.convert(sql)).transpose()?;
        let mut result = match otherwise {
            Some(sql) => self.convert(sql)?,
            None => Expr::from(f64::NAN),
        };
        for case in cases.iter().rev() {
            let mut test = self.convert(&case.condition)?;
            if let Some(operand) = &operand {
                test = operand.equals(test);
            }
            result = test.then_else(self.convert(&case.result)?, result);
        }
        Ok(result)
    }

    pub(super) fn literal(&self, literal: &ast::ValueWithSpan) -> Result<Expr, QueryError> {
        let place = self.place(literal.span.start);
        let op = match &literal.value {
            ast::Value::Number(digits, _) if let Some(integer) = wide_integer(digits) => Op::Integer(integer),
            ast::Value::Number(digits, _) => match digits.parse::<f64>() {
                Ok(number) if number.is_finite() => Op::Number(number),
                _ => {
                    return Err(QueryError::Invalid {
                        problem: format!("{digits} is not a number that fits a double"),
                        place,
                    });
                }
            },
            ast::Value::SingleQuotedString(text) => Op::Text(text.clone()),
            ast::Value::Boolean(truth) => Op::Truth(*truth),
            ast::Value::Null => Op::Number(f64::NAN),
            other => return Err(self.unsupported(other, place)),
        };
        Ok(Expr::at(place, op, []))
    }
}

/// `condition IS TRUE`.
fn holds(condition: Expr) -> Expr {
    condition.then_else(Expr::truth(true), Expr::truth(false))
}

fn negate_if(negated: bool, condition: Expr) -> Expr {
    if negated { !condition } else { condition }
}

/// `None` unless the digits are those of a whole number that a double might round.
fn wide_integer(digits: &str) -> Option<i128> {
    digits.parse().ok().filter(|integer: &i128| integer.unsigned_abs() >= EXACT_IN_A_DOUBLE)
}
