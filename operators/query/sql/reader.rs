//! Parses SQL text, within limits and with its mistakes placed.

use std::sync::Arc;

use sqlparser::dialect::GenericDialect;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Location, Token, TokenWithSpan, Tokenizer};

use super::shorthand::respell;
use crate::query::error::{Place, QueryError, with_stack};
use crate::query::expr::{Expr, Source};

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
        let reader = Reader { source: sql.into(), max_depth };
        reader.parse(|parser| parser.parse_expr(), |sql| reader.convert_whole(sql, None))
    }

    /// Reads one or more SQL expressions with commas between them, as after `GROUP BY`.
    ///
    /// ```
    /// assert_eq!(geomon::Expr::parse_list("origin, substring(dest, 1, 1)")?.len(), 2);
    /// # Ok::<(), geomon::QueryError>(())
    /// ```
    pub fn parse_list(sql: &str) -> Result<Vec<Self>, QueryError> {
        Self::parse_list_with_max_depth(sql, Self::DEFAULT_MAX_DEPTH)
    }

    /// As [`Self::parse_list`], for expressions that may nest `max_depth` levels deep.
    pub fn parse_list_with_max_depth(sql: &str, max_depth: usize) -> Result<Vec<Self>, QueryError> {
        let reader = Reader { source: sql.into(), max_depth };
        reader.parse(
            |parser| parser.parse_comma_separated(Parser::parse_expr),
            |list| list.iter().enumerate().map(|(item, sql)| reader.convert_whole(sql, Some(item))).collect(),
        )
    }
}

pub(super) struct Reader {
    source: Arc<str>,
    max_depth: usize,
}

impl Reader {
    fn convert_whole(&self, sql: &sqlparser::ast::Expr, item: Option<usize>) -> Result<Expr, QueryError> {
        Ok(self.convert(sql)?.parsed_from(Source { sql: self.source.clone(), max_depth: self.max_depth, item }))
    }

    /// `read` must take the whole text.
    fn parse<Sql, Converted: Send>(
        &self,
        read: fn(&mut Parser) -> Result<Sql, ParserError>,
        convert: impl FnOnce(&Sql) -> Result<Converted, QueryError> + Send,
    ) -> Result<Converted, QueryError> {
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
                .with_tokens_with_locations(respell(tokens));
            let sql = read(&mut parser).map_err(|error| self.syntax_error(error, end))?;
            parser.expect_token(&Token::EOF).map_err(|error| self.syntax_error(error, end))?;
            convert(&sql)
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

    pub(super) fn place(&self, location: Location) -> Place {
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

    pub(super) fn unsupported(&self, what: impl std::fmt::Display, place: Place) -> QueryError {
        let shown: String = what.to_string().chars().take(LONGEST_QUOTE).collect();
        QueryError::Invalid { problem: format!("{shown:?} is not supported"), place }
    }
}

/// Reads the end of one of the parser's messages, such as `1, Column: 9`.
fn location_in(position: &str) -> Option<Location> {
    let (line, column) = position.split_once(", Column: ")?;
    Some(Location::new(line.parse().ok()?, column.parse().ok()?))
}
