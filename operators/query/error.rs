//! What can be wrong with an expression, and where.

use std::fmt;
use std::sync::Arc;

use super::advice::on_unknown;

/// Of a long line, a message shows this many characters, with at most so many before the mark.
const SHOWN: usize = 100;
const SHOWN_BEFORE: usize = 60;
/// The stack that a compiler takes for each level of a tree, and what it takes besides.
const STACK_FOR_A_LEVEL: usize = 4 << 10;
const STACK_BESIDES: usize = 4 << 20;

/// A position in an expression's text. It displays as that line with a mark under the position.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Place {
    source: Option<Arc<str>>,
    line: usize,
    column: usize,
}

impl Place {
    pub(super) fn new(source: &Arc<str>, line: u64, column: u64) -> Self {
        Self { source: (line > 0).then(|| source.clone()), line: line as usize, column: column as usize }
    }

    /// The line and column, from 1, if the expression came from text.
    pub fn line_and_column(&self) -> Option<(usize, usize)> {
        self.source.as_ref().map(|_| (self.line, self.column))
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(line) = self.source.as_ref().and_then(|source| source.lines().nth(self.line - 1)) else {
            return Ok(());
        };
        let skipped = self.column.saturating_sub(SHOWN_BEFORE);
        let shown: String =
            line.chars().skip(skipped).take(SHOWN).map(|c| if c.is_control() { ' ' } else { c }).collect();
        let indent = (self.column - skipped).saturating_sub(1);
        write!(f, ", at line {}, column {}:\n  {shown}\n  {:indent$}^", self.line, self.column, "")
    }
}

/// Why an expression cannot be monitored.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum QueryError {
    /// The text is not a SQL expression.
    #[error("{problem}{place}")]
    Syntax { problem: String, place: Place },
    /// No function has this name. `nearest` is empty if no name is near it.
    #[error("there is no function {name:?}{}{place}", on_unknown(.name, .nearest))]
    UnknownFunction { name: String, nearest: &'static str, place: Place },
    /// It is SQL, but has no meaning here: a column outside an aggregate, say, or text where a number belongs.
    #[error("{problem}{place}")]
    Invalid { problem: String, place: Place },
    /// It nests more deeply than allowed.
    #[error("the expression nests deeper than the limit of {limit}")]
    TooDeep { limit: usize },
    /// A synopsis cannot be built as asked.
    #[error(transparent)]
    Synopsis(#[from] crate::synopses::SynopsisError),
}

/// Runs a recursion on a stack of its own, so that no expression can overflow the caller's.
pub(super) fn with_stack<T: Send>(
    levels: usize,
    work: impl FnOnce() -> Result<T, QueryError> + Send,
) -> Result<T, QueryError> {
    let size = levels.saturating_mul(STACK_FOR_A_LEVEL).saturating_add(STACK_BESIDES);
    std::thread::scope(|scope| match std::thread::Builder::new().stack_size(size).spawn_scoped(scope, work) {
        Ok(thread) => thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
        Err(_) => Err(QueryError::TooDeep { limit: levels }),
    })
}
