//! Turns SQL text into an expression tree.

use std::sync::Arc;

use sqlparser::ast::{
    self, BinaryOperator, Expr as Sql, FunctionArg, FunctionArgExpr, FunctionArguments, UnaryOperator,
};
use sqlparser::dialect::GenericDialect;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Location, Token, Tokenizer};

use super::aggregates::AGGREGATES;
use super::error::{Place, QueryError, with_stack};
use super::expr::{Expr, Op};
use crate::geometry::Relation;

const SCALARS: [&str; 18] = [
    "pow",
    "power",
    "sqrt",
    "ln",
    "log2",
    "log10",
    "exp",
    "abs",
    "sin",
    "cos",
    "least",
    "greatest",
    "coalesce",
    "nullif",
    "floor",
    "lower",
    "list_contains",
    "has_word",
];

pub(super) fn parse(text: &str, max_depth: usize) -> Result<Expr, QueryError> {
    let reader = Reader { source: text.into() };
    let tokens = Tokenizer::new(&GenericDialect, text)
        .tokenize_with_location()
        .map_err(|error| QueryError::Syntax { problem: error.message, place: reader.place(error.location) })?;
    let mut depth = 0usize;
    for token in &tokens {
        depth = (depth + usize::from(token.token == Token::LParen))
            .saturating_sub(usize::from(token.token == Token::RParen));
        if depth > max_depth {
            return Err(QueryError::TooDeep { limit: max_depth });
        }
    }
    let end = tokens.last().map_or(Location::new(1, 1), |token| token.span.end);
    // The parser's frames are large, and a chain of operators is as deep as it is long.
    with_stack(max_depth.min(tokens.len()) * 64 + tokens.len(), || {
        let mut parser = Parser::new(&GenericDialect)
            .with_recursion_limit(max_depth.saturating_add(8))
            .with_tokens_with_locations(tokens);
        let parsed = parser.parse_expr().and_then(|sql| parser.expect_token(&Token::EOF).map(|_| sql));
        reader.convert(&parsed.map_err(|error| reader.syntax_error(error, end, max_depth))?)
    })
}

struct Reader {
    source: Arc<str>,
}

impl Reader {
    fn place(&self, location: Location) -> Place {
        Place::new(&self.source, location.line, location.column)
    }

    fn syntax_error(&self, error: ParserError, end: Location, max_depth: usize) -> QueryError {
        let (ParserError::ParserError(message) | ParserError::TokenizerError(message)) = error else {
            return QueryError::TooDeep { limit: max_depth };
        };
        let (problem, position) = message.rsplit_once(" at Line: ").unwrap_or((&message, ""));
        let numbers =
            position.split_once(", Column: ").and_then(|(line, column)| line.parse().ok().zip(column.parse().ok()));
        let location = numbers.map_or(end, |(line, column)| Location::new(line, column));
        let problem = problem.replace("Expected:", "expected").replace("found:", "found").replace("EOF", "the end");
        QueryError::Syntax { problem: problem.replace(char::is_control, " "), place: self.place(location) }
    }

    fn unsupported(&self, what: impl std::fmt::Display, place: Place) -> QueryError {
        let shown: String = what.to_string().chars().take(80).collect();
        QueryError::Invalid { problem: format!("{shown:?} is not supported"), place }
    }

    fn convert(&self, sql: &Sql) -> Result<Expr, QueryError> {
        let negate = |condition: Expr, negated: bool| if negated { !condition } else { condition };
        let is_null = |sql: &Sql| Ok::<_, QueryError>(Expr::new(Op::IsNull, [self.convert(sql)?]));
        let holds = |condition: Expr| condition.then_else(truth(true), truth(false));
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
            Sql::BinaryOp { left, op, right } => self.binary(self.convert(left)?, op, self.convert(right)?)?,
            Sql::IsNull(inner) => is_null(inner)?,
            Sql::IsNotNull(inner) => !is_null(inner)?,
            Sql::IsTrue(inner) => holds(self.convert(inner)?),
            Sql::IsNotTrue(inner) => !holds(self.convert(inner)?),
            Sql::IsFalse(inner) => holds(!self.convert(inner)?),
            Sql::IsNotFalse(inner) => !holds(!self.convert(inner)?),
            Sql::Between { expr, negated, low, high } => {
                let value = self.convert(expr)?;
                negate(value.at_least(self.convert(low)?).and(value.at_most(self.convert(high)?)), *negated)
            }
            Sql::In { expr, target: ast::InTarget::List(list), negated, .. } => {
                let value = self.convert(expr)?;
                let tests = list.iter().map(|item| Ok(equal(&value, self.convert(item)?)));
                let tests = tests.collect::<Result<Vec<_>, QueryError>>()?;
                negate(tests.into_iter().reduce(|any, next| any.or(next)).unwrap_or(truth(false)), *negated)
            }
            Sql::Like { negated, any: false, expr, pattern, escape_char: None } => {
                negate(Expr::new(Op::Like, [self.convert(expr)?, self.convert(pattern)?]), *negated)
            }
            Sql::ILike { negated, any: false, expr, pattern, escape_char: None } => {
                let lower = |sql: &Sql| Ok::<_, QueryError>(Expr::new(Op::Lower, [self.convert(sql)?]));
                negate(Expr::new(Op::Like, [lower(expr)?, lower(pattern)?]), *negated)
            }
            Sql::Floor { expr, field: ast::CeilFloorKind::DateTimeField(ast::DateTimeField::NoDateTime) } => {
                Expr::new(Op::Floor, [self.convert(expr)?])
            }
            Sql::Case { operand, conditions, else_result, .. } => {
                let operand = operand.as_deref().map(|sql| self.convert(sql)).transpose()?;
                let mut result = else_result.as_deref().map_or(Ok(f64::NAN.into()), |sql| self.convert(sql))?;
                for case in conditions.iter().rev() {
                    let test = self.convert(&case.condition)?;
                    let test = operand.as_ref().map_or(test.clone(), |operand| equal(operand, test));
                    result = test.then_else(self.convert(&case.result)?, result);
                }
                result
            }
            Sql::Function(call) => self.call(call)?,
            other => return Err(self.unsupported(other, self.place(ast::Spanned::span(other).start))),
        })
    }

    fn literal(&self, literal: &ast::ValueWithSpan) -> Result<Expr, QueryError> {
        let place = self.place(literal.span.start);
        let op = match &literal.value {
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

    fn binary(&self, a: Expr, operator: &BinaryOperator, b: Expr) -> Result<Expr, QueryError> {
        Ok(match operator {
            BinaryOperator::Plus => a + b,
            BinaryOperator::Minus => a - b,
            BinaryOperator::Multiply => a * b,
            BinaryOperator::Divide => a / b,
            BinaryOperator::Gt => a.above(b),
            BinaryOperator::GtEq => a.at_least(b),
            BinaryOperator::Lt => a.below(b),
            BinaryOperator::LtEq => a.at_most(b),
            BinaryOperator::Eq => equal(&a, b),
            BinaryOperator::NotEq => !equal(&a, b),
            BinaryOperator::And => a.and(b),
            BinaryOperator::Or => a.or(b),
            BinaryOperator::BitwiseXor => return Err(a.invalid("write a power as pow(x, y)")),
            other => return Err(self.unsupported(other, a.0.place.clone())),
        })
    }

    fn call(&self, call: &ast::Function) -> Result<Expr, QueryError> {
        let (name, place) = (call.name.to_string().to_lowercase(), self.place(ast::Spanned::span(&call.name).start));
        let invalid = |problem: String| QueryError::Invalid { problem, place: place.clone() };
        let list = match &call.args {
            FunctionArguments::List(list) if list.duplicate_treatment == Some(ast::DuplicateTreatment::Distinct) => {
                return Err(invalid(
                    "DISTINCT is not supported; approx_count_distinct(x) counts distinct values".into(),
                ));
            }
            FunctionArguments::List(list)
                if list.clauses.is_empty() && call.over.is_none() && call.within_group.is_empty() =>
            {
                list
            }
            // The parser takes a few column names, such as `user`, for functions.
            FunctionArguments::None => return Ok(Expr::at(place, Op::Column(call.name.to_string()), [])),
            _ => return Err(self.unsupported(call, place)),
        };
        let mut args = Vec::new();
        for arg in &list.args {
            args.push(match arg {
                FunctionArg::Unnamed(FunctionArgExpr::Expr(sql)) => self.convert(sql)?,
                FunctionArg::Unnamed(FunctionArgExpr::Wildcard) if name.ends_with("count") => truth(true),
                other => return Err(self.unsupported(other, place)),
            });
        }
        if let Some(&(name, arity)) = AGGREGATES.iter().find(|(known, _)| *known == name) {
            if args.len() != arity {
                return Err(invalid(format!("{name} takes {arity} argument{}", if arity == 1 { "" } else { "s" })));
            }
            args.push(call.filter.as_deref().map_or(Ok(truth(true)), |sql| self.convert(sql))?);
            return Ok(Expr::at(place, Op::Aggregate(name), args));
        } else if !SCALARS.contains(&name.as_str()) {
            let known = SCALARS.into_iter().chain(AGGREGATES.iter().map(|&(name, _)| name));
            let likeness = |known: &&str| strsim::jaro_winkler(known, &name);
            let nearest = known.max_by(|a, b| likeness(a).total_cmp(&likeness(b))).unwrap_or_default();
            return Err(QueryError::UnknownFunction { name, nearest, place });
        } else if call.filter.is_some() {
            return Err(invalid(format!("{name} is not an aggregate, so it takes no FILTER")));
        }
        scalar(&name, &args).ok_or_else(|| invalid(format!("{name} does not take {} arguments", args.len())))
    }
}

fn scalar(name: &str, args: &[Expr]) -> Option<Expr> {
    let fold = |combine: fn(Expr, Expr) -> Expr| args.iter().cloned().reduce(combine);
    Some(match (name, args) {
        ("pow" | "power", [x, y]) => x.pow(y),
        ("sqrt", [x]) => x.sqrt(),
        ("ln", [x]) => x.ln(),
        ("log2", [x]) => Expr::new(Op::Log(2.0), [x.clone()]),
        ("log10", [x]) => Expr::new(Op::Log(10.0), [x.clone()]),
        ("exp", [x]) => x.exp(),
        ("abs", [x]) => x.abs(),
        ("sin", [x]) => x.sin(),
        ("cos", [x]) => x.cos(),
        ("least", _) => fold(|a, b| a.least(b))?,
        ("greatest", _) => fold(|a, b| a.greatest(b))?,
        ("coalesce", _) => fold(|a, b| Expr::new(Op::IsNull, [a.clone()]).then_else(b, a))?,
        ("nullif", [x, y]) => equal(x, y.clone()).then_else(f64::NAN, x),
        ("floor", [_]) => Expr::new(Op::Floor, args),
        ("lower", [_]) => Expr::new(Op::Lower, args),
        ("list_contains", [_, _]) => Expr::new(Op::ListContains, args),
        ("has_word", [_, _]) => Expr::new(Op::HasWord, args),
        _ => return None,
    })
}

fn truth(value: bool) -> Expr {
    Expr::new(Op::Truth(value), [])
}

fn equal(a: &Expr, b: Expr) -> Expr {
    Expr::new(Op::Compare(Relation::Equal), [a.clone(), b])
}
