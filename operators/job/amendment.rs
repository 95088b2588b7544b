//! How a resumed job differs from the one that was saved.

/// One difference between a monitor and the job whose snapshot it resumed with
/// [`allow_changes`](crate::Resume::allow_changes), which has an example. A rule is its place among the monitor's.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Amendment {
    /// No saved rule has this one's name or condition, so it starts with a first answer.
    #[non_exhaustive]
    Added { rule: usize },
    /// The rule keeps the alarm of a saved one that differs, and answers when its state does.
    #[non_exhaustive]
    Changed { rule: usize },
    /// A saved rule is gone. This is its name, or else its condition.
    #[non_exhaustive]
    Removed { rule: String },
    /// The saved job had the strategy of this [name](crate::Strategy::name).
    #[non_exhaustive]
    Strategy { from: String },
    /// The rule needs sums that were not kept, so it gives no answer until a whole window has passed.
    #[non_exhaustive]
    Waits { rule: usize },
    /// The rule needs sums that were not kept, and there is no window, so it counts only the rows from now on.
    #[non_exhaustive]
    CountsAfresh { rule: usize },
}
