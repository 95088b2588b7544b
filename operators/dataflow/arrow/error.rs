//! Why a column of a record batch cannot be read.

use arrow_schema::{ArrowError, DataType};

use crate::query::Kind;

/// Why a column of a record batch cannot be read.
///
/// ```
/// use geomon::Kind;
/// use geomon::dataflow::arrow::{ColumnError, arrow_array::StringArray, column};
///
/// let words = StringArray::from(vec!["high", "low"]);
/// assert!(matches!(column(&words, Kind::Number), Err(ColumnError::WrongType { .. })));
/// ```
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum ColumnError {
    /// No column has the name.
    #[error("there is no such column")]
    Missing,
    /// Several have.
    #[error("several columns have that name")]
    Repeated,
    /// Its cells are not of the kind that is needed.
    #[error("it holds {found}, where {} are needed", needed.plural())]
    #[non_exhaustive]
    WrongType { found: DataType, needed: Kind },
    /// Its parts contradict each other.
    #[error("it is damaged: {problem}")]
    #[non_exhaustive]
    Damaged { problem: String },
}

impl ColumnError {
    pub(super) fn damaged(error: ArrowError) -> Self {
        Self::Damaged { problem: error.to_string() }
    }
}
