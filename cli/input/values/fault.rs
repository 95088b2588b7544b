//! Why a row cannot be read.

use super::habits::Habits;
use super::shown::{ColumnKey, Shown};
use crate::input::names::quoted;

/// What is wrong with a row.
#[derive(Debug)]
pub(in crate::input) struct Fault {
    pub column: Option<String>,
    pub reason: String,
    pub advice: Option<&'static str>,
    pub doubt: Option<Doubt>,
}

/// An ambiguity that other rows of the input may settle.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::input) enum Doubt {
    Decimal,
    DateOrder,
    /// Whether times such as 2024 are seconds.
    Seconds,
    /// The order of day and month in a column other than that of `--time`.
    DateOrderOf(ColumnKey),
    /// Whether a column holds numbers, times or words. A sample always settles it, so it never ends a job.
    Type,
}

impl Doubt {
    /// Copies the answer, if `from` has one.
    pub(in crate::input) fn settle(self, from: &Habits, to: &mut Habits) -> bool {
        match self {
            Self::Decimal => from.decimal.map(|mark| to.decimal = Some(mark)).is_some(),
            Self::DateOrder => from.date_order.map(|order| to.date_order = Some(order)).is_some(),
            Self::Seconds => from.clock.map(|clock| to.clock = Some(clock)).is_some(),
            Self::DateOrderOf(key) => match from.columns.get(key) {
                Some(shown @ Shown::Times(Some(_))) => to.columns.set(key, shown),
                _ => false,
            },
            Self::Type => false,
        }
    }
}

pub(in crate::input) type Parsed<T> = Result<T, Box<Fault>>;

impl Fault {
    #[cold]
    pub(in crate::input) fn new(reason: String) -> Box<Self> {
        Box::new(Self { column: None, reason, advice: None, doubt: None })
    }

    #[cold]
    pub(super) fn about(cell: &[u8], problem: &str) -> Box<Self> {
        Self::new(format!("{} {problem}", quoted(cell)))
    }

    pub(in crate::input) fn advise(mut self: Box<Self>, advice: &'static str) -> Box<Self> {
        self.advice = Some(advice);
        self
    }

    pub(super) fn ask(mut self: Box<Self>, doubt: Doubt) -> Box<Self> {
        self.doubt = Some(doubt);
        self
    }
}
