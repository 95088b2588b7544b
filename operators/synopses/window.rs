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
