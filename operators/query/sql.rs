//! Turns SQL text into an expression tree.

use std::sync::Arc;

use sqlparser::ast::{
    self, BinaryOperator, Expr as Sql, FunctionArg, FunctionArgExpr, FunctionArguments, UnaryOperator,
};
use sqlparser::dialect::GenericDialect;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Location, Token, TokenWithSpan, Tokenizer};

use super::error::{Place, QueryError, with_stack};
use super::expr::{Expr, Op};
use super::functions::definition::{Aggregate, Definition};
use super::functions::table::{self, LOWER};

/// The stack that one level of nesting takes in the parser, whose frames are large, in levels of a compiler's.
const PARSER_FRAME: usize = 64;
/// The parser counts a few levels of its own around those that the user wrote.
const PARSER_EXTRA_DEPTH: usize = 8;
/// The most characters of unsupported SQL that a message repeats.
const LONGEST_QUOTE: usize = 80;

impl Expr {
    /// How deeply [`Self::parse`] lets an expression nest.
    pub const DEFAULT_MAX_DEPTH: usize = 200;

    /// Reads a SQL expression.
    pub fn parse(sql: &str) -> Result<Self, QueryError> {
        Self::parse_with_max_depth(sql, Self::DEFAULT_MAX_DEPTH)
    }

    /// Reads a SQL expression that may nest `max_depth` levels deep.
    pub fn parse_with_max_depth(sql: &str, max_depth: usize) -> Result<Self, QueryError> {
        Reader { source: sql.into(), max_depth }.parse()
    }
}

struct Reader {
    source: Arc<str>,
    max_depth: usize,
}

impl Reader {
    fn parse(&self) -> Result<Expr, QueryError> {
        let tokens = Tokenizer::new(&GenericDialect, &self.source)
            .tokenize_with_location()
            .map_err(|error| QueryError::Syntax { problem: error.message, place: self.place(error.location) })?;
        self.check_parentheses(&tokens)?;
        let end = tokens.last().map_or(Location::new(1, 1), |token| token.span.end);
        // A chain of operators does not nest, yet its tree is as deep as it is long.
        let levels = self.max_depth.min(tokens.len()) * PARSER_FRAME + tokens.len();
        with_stack(levels, || {
            let mut parser = Parser::new(&GenericDialect)
                .with_recursion_limit(self.max_depth.saturating_add(PARSER_EXTRA_DEPTH))
                .with_tokens_with_locations(tokens);
            let sql = parser.parse_expr().map_err(|error| self.syntax_error(error, end))?;
            parser.expect_token(&Token::EOF).map_err(|error| self.syntax_error(error, end))?;
            self.convert(&sql)
        })
    }

    /// Refuses deep nesting at once, where the parser would take long to find it.
    fn check_parentheses(&self, tokens: &[TokenWithSpan]) -> Result<(), QueryError> {
        let mut depth = 0usize;
        for token in tokens {
            match token.token {
                Token::LParen => depth += 1,
                Token::RParen => depth = depth.saturating_sub(1),
                _ => {}
            }
            if depth > self.max_depth {
                return Err(QueryError::TooDeep { limit: self.max_depth });
            }
        }
        Ok(())
    }

    fn place(&self, location: Location) -> Place {
        Place::new(&self.source, location.line, location.column)
    }

    fn syntax_error(&self, error: ParserError, end: Location) -> QueryError {
        let (ParserError::ParserError(message) | ParserError::TokenizerError(message)) = error else {
            return QueryError::TooDeep { limit: self.max_depth };
        };
        let (problem, position) = message.rsplit_once(" at Line: ").unwrap_or((&message, ""));
        let location = location_in(position).unwrap_or(end);
        let problem = problem.replace("Expected:", "expected").replace("found:", "found").replace("EOF", "the end");
        QueryError::Syntax { problem: problem.replace(char::is_control, " "), place: self.place(location) }
    }

    fn unsupported(&self, what: impl std::fmt::Display, place: Place) -> QueryError {
        let shown: String = what.to_string().chars().take(LONGEST_QUOTE).collect();
        QueryError::Invalid { problem: format!("{shown:?} is not supported"), place }
    }

    fn convert(&self, sql: &Sql) -> Result<Expr, QueryError> {
        let holds = |condition: Expr| condition.then_else(Expr::truth(true), Expr::truth(false));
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
            Sql::IsNull(inner) => self.convert(inner)?.null_test(),
            Sql::IsNotNull(inner) => !self.convert(inner)?.null_test(),
            Sql::IsTrue(inner) => holds(self.convert(inner)?),
            Sql::IsNotTrue(inner) => !holds(self.convert(inner)?),
            Sql::IsFalse(inner) => holds(!self.convert(inner)?),
            Sql::IsNotFalse(inner) => !holds(!self.convert(inner)?),
            Sql::Between { expr, negated, low, high } => negate_if(*negated, self.between(expr, low, high)?),
            Sql::In { expr, target: ast::InTarget::List(list), negated, .. } => {
                negate_if(*negated, self.is_in(expr, list)?)
            }
            Sql::Like { negated, any: false, expr, pattern, escape_char: None } => {
                negate_if(*negated, self.convert(expr)?.with(Op::Like, self.convert(pattern)?))
            }
            Sql::ILike { negated, any: false, expr, pattern, escape_char: None } => {
                let lower = |text: Expr| Expr::new(Op::OnRows(LOWER), [text]);
                negate_if(*negated, lower(self.convert(expr)?).with(Op::Like, lower(self.convert(pattern)?)))
            }
            // The parser knows this function by its name.
            Sql::Floor { expr, field: ast::CeilFloorKind::DateTimeField(ast::DateTimeField::NoDateTime) } => {
                self.apply("floor".to_owned(), vec![self.convert(expr)?], None, Place::default())?
            }
            Sql::Case { operand, conditions, else_result, .. } => {
                self.case(operand.as_deref(), conditions, else_result.as_deref())?
            }
            Sql::Function(call) => self.call(call)?,
            other => return Err(self.unsupported(other, self.place(ast::Spanned::span(other).start))),
        })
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
            BinaryOperator::Eq => a.equals(b),
            BinaryOperator::NotEq => !a.equals(b),
            BinaryOperator::And => a.and(b),
            BinaryOperator::Or => a.or(b),
            BinaryOperator::BitwiseXor => return Err(a.invalid("write a power as pow(x, y)")),
            other => return Err(self.unsupported(other, a.0.place.clone())),
        })
    }

    fn call(&self, call: &ast::Function) -> Result<Expr, QueryError> {
        let name = call.name.to_string().to_lowercase();
        let place = self.place(ast::Spanned::span(&call.name).start);
        let is_plain = call.over.is_none() && call.within_group.is_empty();
        let list = match &call.args {
            FunctionArguments::List(list) if list.duplicate_treatment == Some(ast::DuplicateTreatment::Distinct) => {
                let problem = "DISTINCT is not supported; approx_count_distinct(x) counts distinct values".to_owned();
                return Err(QueryError::Invalid { problem, place });
            }
            FunctionArguments::List(list) if is_plain && list.clauses.is_empty() => list,
            // The parser takes a few column names, such as `user`, for functions.
            FunctionArguments::None => return Ok(Expr::at(place, Op::Column(call.name.to_string()), [])),
            _ => return Err(self.unsupported(call, place)),
        };
        // If the name is unknown, that is the fault to report.
        let takes_star = table::find(&name).is_none_or(|function| {
            matches!(function.definition, Definition::Aggregate(Aggregate { takes_star: true, .. }))
        });
        let mut args = Vec::new();
        for arg in &list.args {
            args.push(match arg {
                FunctionArg::Unnamed(FunctionArgExpr::Expr(sql)) => self.convert(sql)?,
                FunctionArg::Unnamed(FunctionArgExpr::Wildcard) if takes_star => Expr::truth(true),
                other => return Err(self.unsupported(other, place)),
            });
        }
        self.apply(name, args, call.filter.as_deref(), place)
    }

    fn apply(&self, name: String, mut args: Vec<Expr>, filter: Option<&Sql>, place: Place) -> Result<Expr, QueryError> {
        let Some(function) = table::find(&name) else {
            return Err(QueryError::UnknownFunction { nearest: table::nearest(&name), name, place });
        };
        let invalid = |problem: String| QueryError::Invalid { problem, place: place.clone() };
        match &function.definition {
            Definition::Scalar(_) if filter.is_some() => {
                Err(invalid(format!("{name} is not an aggregate, so it takes no FILTER")))
            }
            Definition::Scalar(scalar) => {
                let applied = scalar.apply(function.name, &args);
                applied.ok_or_else(|| invalid(format!("{name} does not take {} arguments", args.len())))
            }
            Definition::Aggregate(aggregate) => {
                let arity = aggregate.readings.len();
                if args.len() != arity {
                    return Err(invalid(format!("{name} takes {arity} argument{}", if arity == 1 { "" } else { "s" })));
                }
                args.push(match filter {
                    Some(sql) => self.convert(sql)?,
                    None => Expr::truth(true),
                });
                Ok(Expr::at(place, Op::Aggregate(function.name), args))
            }
        }
    }
}

fn negate_if(negated: bool, condition: Expr) -> Expr {
    if negated { !condition } else { condition }
}

/// Reads the end of one of the parser's messages, such as `1, Column: 9`.
fn location_in(position: &str) -> Option<Location> {
    let (line, column) = position.split_once(", Column: ")?;
    Some(Location::new(line.parse().ok()?, column.parse().ok()?))
}
