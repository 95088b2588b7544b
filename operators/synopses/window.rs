use serde::{Deserialize, Serialize};

/// Which of a site's rows count at a tick.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Window {
    /// Every row so far.
    #[default]
    All,
    /// The last so many rows of each site.
    Rows(u64),
    /// At tick `t`, the rows with a tick in `(t - span, t]`.
    Span(u64),
}

impl Window {
    /// From the form in which windows are stored and sent: a number of rows, a span, or neither.
    pub(crate) fn of(rows: Option<u64>, span: Option<u64>) -> Self {
        rows.map(Self::Rows).or(span.map(Self::Span)).unwrap_or(Self::All)
    }

    pub(crate) fn rows_and_span(self) -> (Option<u64>, Option<u64>) {
        match self {
            Self::All => (None, None),
            Self::Rows(rows) => (Some(rows), None),
            Self::Span(span) => (None, Some(span)),
        }
    }
}
