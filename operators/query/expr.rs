//! Expressions as trees, whether they were written in SQL or in Rust.

use std::ops::{Add, Div, Mul, Neg, Not, Sub};
use std::sync::Arc;

use super::error::{Place, QueryError};
use super::kernel::{RowFunction, Type};
use super::lookback::Length;
use crate::geometry::{Relation, Unary, finite_or_null};
use crate::synopses::Window;

/// The rest of SQL is written in these: `a < b` is `NOT a >= b`, and `-x` is `x * -1`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Op {
    /// NaN is NULL.
    Number(f64),
    /// A whole number that a double might round.
    Integer(i128),
    Truth(bool),
    Text(String),
    Column(String),
    Add,
    Sub,
    Mul,
    Div,
    Pow,
    Unary(Unary),
    /// To base 2 or 10.
    Log(f64),
    Greatest,
    Compare(Relation),
    And,
    Not,
    IsNull,
    /// A condition, the value if it is true, and the value otherwise.
    If,
    OnRows(&'static RowFunction),
    /// A conversion that was written as `CAST`.
    Cast(&'static RowFunction),
    Like,
    /// A text and a separator, which give a list.
    Split,
    /// The list of a text's words.
    Words,
    /// Each item of a list, as a part of a key.
    Unnest,
    ListContains,
    ListLength,
    /// A list and a place in it.
    ListItem,
    HasWord,
    /// A name in the table of functions. Its last argument is its `FILTER`, or `TRUE` if it has none.
    Aggregate {
        name: &'static str,
        gives: Type,
    },
    /// An expression of aggregates, over the rows of all keys.
    Overall,
    /// An expression of aggregates, or an argument of a contrast: over another window, and as it stood earlier.
    Last(Length),
    Ago(Length),
    /// These two ask something of the reference rows, and no compiler sees them. The second has the number of tiles.
    Reference,
    Ntile(usize),
    /// What the reference gave: a constant that has its type whatever its value, and its argument's count of each item.
    Known(f64, Type),
    Spread(Arc<[(u64, i64)]>),
    /// `mahalanobis`, once the reference has given its means and then its covariances. The argument is an aggregate of
    /// the same columns and filter.
    Fitted(Arc<[f64]>),
    /// The mean of argument `index`, over the rows in which no argument is NULL.
    JointMean {
        index: usize,
    },
}

#[derive(Debug)]
pub(crate) struct Tree {
    pub(crate) op: Op,
    pub(crate) args: Vec<Expr>,
    pub(crate) place: Place,
    /// The number of nodes on the longest way down from this one.
    pub(crate) depth: usize,
    /// This node, or one below it, asks something of the reference rows.
    pub(crate) reads_reference: bool,
    /// If it is the whole of something that was parsed.
    pub(crate) source: Option<Source>,
}

/// The SQL from which an expression can be parsed again.
#[derive(Clone, Debug)]
pub(crate) struct Source {
    pub(crate) sql: Arc<str>,
    pub(crate) max_depth: usize,
    /// Its place, if the SQL is a list.
    pub(crate) item: Option<usize>,
}

// A long sum is a deep tree, which the default drop would walk by recursion.
impl Drop for Tree {
    fn drop(&mut self) {
        let mut pending = std::mem::take(&mut self.args);
        while let Some(Expr(tree)) = pending.pop() {
            if let Some(mut unshared) = Arc::into_inner(tree) {
                pending.append(&mut unshared.args);
            }
        }
    }
}

/// A number or condition computed from the rows in all sites' windows.
///
/// Write it in SQL, or in Rust with ordinary arithmetic. Either way it is written once: derivatives and bounds are
/// derived from it. Operators take values, references and `f64`s, and a clone is cheap.
///
/// ```
/// use geomon::{Expr, Rule};
///
/// let [ms, status] = Expr::columns(["ms", "status"]);
/// let slow = ms.avg().filter(status.below(500.0))?.above(250.0);
/// assert_eq!(slow.to_string(), "avg(ms) FILTER (WHERE status < 500) > 250");
///
/// let in_sql = Expr::parse("2 * pow(avg(x), 2) / (pow(avg(x), 2) + 1) - avg(y)")?;
/// let [x, y] = Expr::means(["x", "y"]);
/// let in_rust = 2.0 * x.pow(2.0) / (x.pow(2.0) + 1.0) - y;
/// let rules = [Rule::new(in_sql.above(0.0)), Rule::new(in_rust.above(0.0))];
/// # Ok::<(), geomon::QueryError>(())
/// ```
#[derive(Clone, Debug)]
pub struct Expr(pub(crate) Arc<Tree>);

/// A call of an aggregate.
#[derive(Clone, Copy)]
pub(crate) struct AggregateCall<'a> {
    pub(crate) name: &'static str,
    pub(crate) args: &'a [Expr],
    /// `TRUE` if the call has none.
    pub(crate) filter: &'a Expr,
}

impl Expr {
    /// The means of some columns, over the rows in which none of them is NULL: the paper's global vector.
    pub fn means<const N: usize>(columns: [&str; N]) -> [Self; N] {
        let columns = columns.map(|name| Self::new(Op::Column(name.to_owned()), []));
        std::array::from_fn(|index| Self::new(Op::JointMean { index }, columns.clone()))
    }

    pub(crate) fn new(op: Op, args: impl Into<Vec<Self>>) -> Self {
        Self::at(Place::default(), op, args)
    }

    /// A node with no place of its own takes its first argument's.
    pub(crate) fn at(mut place: Place, op: Op, args: impl Into<Vec<Self>>) -> Self {
        let args: Vec<Self> = args.into();
        if let (None, Some(first)) = (place.line_and_column(), args.first()) {
            place = first.0.place.clone();
        }
        let depth = 1 + args.iter().map(|arg| arg.0.depth).max().unwrap_or(0);
        let asks_reference = matches!(op, Op::Reference | Op::Ntile(_) | Op::Aggregate { name: "mahalanobis", .. });
        let reads_reference = asks_reference || args.iter().any(|arg| arg.0.reads_reference);
        Self(Arc::new(Tree { op, args, place, depth, reads_reference, source: None }))
    }

    pub(super) fn parsed_from(&self, source: Source) -> Self {
        let Tree { op, args, place, depth, reads_reference, .. } = &*self.0;
        let (op, args, place) = (op.clone(), args.clone(), place.clone());
        Self(Arc::new(Tree { op, args, place, depth: *depth, reads_reference: *reads_reference, source: Some(source) }))
    }

    pub(crate) fn invalid(&self, problem: impl Into<String>) -> QueryError {
        QueryError::Invalid { problem: problem.into(), place: self.0.place.clone() }
    }

    pub(super) fn misplaced_unnest(&self) -> QueryError {
        self.invalid("unnest can only be a whole part of a key, as in --by \"unnest(words(text))\"")
    }

    pub(super) fn misplaced_reference(&self) -> QueryError {
        self.invalid("only watch and track have a reference")
    }

    pub(crate) fn as_aggregate(&self) -> Option<AggregateCall<'_>> {
        let Op::Aggregate { name, .. } = self.0.op else { return None };
        let (filter, args) = self.0.args.split_last()?;
        Some(AggregateCall { name, args, filter })
    }

    /// The value of a literal number, which is NaN for NULL.
    pub(crate) fn as_number(&self) -> Option<f64> {
        match self.0.op {
            Op::Number(number) => Some(number),
            Op::Integer(integer) => Some(integer as f64),
            _ => None,
        }
    }

    /// If it only says which rows its argument is over, as `overall`, `last` and `ago` do: that argument.
    pub(super) fn rescoped(&self) -> Option<&Self> {
        matches!(self.0.op, Op::Overall | Op::Last(_) | Op::Ago(_)).then(|| &self.0.args[0])
    }

    /// What stands inside all such calls around it.
    pub(super) fn innermost(&self) -> &Self {
        std::iter::successors(Some(self), |outer| outer.rescoped()).last().unwrap_or(self)
    }

    pub(crate) fn is_unnest(&self) -> bool {
        self.0.op == Op::Unnest
    }

    /// Whether it computes a list.
    pub(super) fn gives_list(&self) -> bool {
        matches!(self.0.op, Op::Split | Op::Words)
    }

    /// Whether it is `-x`.
    pub(super) fn is_negation(&self) -> bool {
        self.0.op == Op::Mul && self.0.args[1].as_number() == Some(-1.0)
    }

    /// The content of a literal in quotes.
    pub(super) fn as_text(&self) -> Option<&str> {
        if let Op::Text(text) = &self.0.op { Some(text) } else { None }
    }

    /// Whether it is the literal `TRUE`, which also stands for `*` and for a missing `FILTER`.
    pub(super) fn is_true(&self) -> bool {
        self.0.op == Op::Truth(true)
    }

    /// Whether it is `coalesce(x, y)`: a choice of `y` if `x` is NULL, and otherwise of the very same `x`.
    pub(super) fn is_coalesce(&self) -> bool {
        let (Op::If, [test, _, otherwise]) = (&self.0.op, self.0.args.as_slice()) else { return false };
        test.0.op == Op::IsNull && test.0.args[0].address() == otherwise.address()
    }

    /// What tells this node from others while its tree is alive, so that a shared one is compiled once.
    pub(crate) fn address(&self) -> usize {
        Arc::as_ptr(&self.0) as usize
    }

    pub(super) fn depth(&self) -> usize {
        self.0.depth
    }

    pub(super) fn truth(value: bool) -> Self {
        Self::new(Op::Truth(value), [])
    }

    pub(super) fn with(&self, op: Op, other: impl Into<Self>) -> Self {
        Self::new(op, [self.clone(), other.into()])
    }

    fn unary(&self, function: Unary) -> Self {
        Self::new(Op::Unary(function), [self.clone()])
    }

    /// This over all the window's rows, whatever their keys. It needs a [grouped](crate::MonitorBuilder::grouped) monitor.
    ///
    /// ```
    /// use geomon::{Expr, Monitor, Rule};
    ///
    /// let rows = Expr::parse("count(*)")?;
    /// let hog = Monitor::builder().rule(Rule::new((&rows / rows.overall()).above(0.1)));
    /// assert!(hog.clone().grouped().build().is_ok());
    /// assert!(hog.build().is_err());
    /// # Ok::<(), geomon::QueryError>(())
    /// ```
    pub fn overall(&self) -> Self {
        Self::new(Op::Overall, [self.clone()])
    }

    /// This over another window, in place of the one that it would have. In SQL it is `last('5m', ...)`.
    ///
    /// ```
    /// use geomon::{Batch, Column, Expr, Monitor, Rule, State, Window};
    ///
    /// let mean = Expr::parse("avg(x)")?;
    /// let spike = Rule::new(mean.last(Window::Span(1)).above(2.0 * &mean));
    /// let monitor = Monitor::builder().rule(spike).window(Window::Span(60)).build()?;
    /// let rows = Batch::new(vec![1, 2, 3], vec![0; 3], vec![Column::Number(vec![1.0, 1.0, 9.0])]);
    /// let (answers, _) = monitor.simulate(&[rows], 0)?;
    /// assert_eq!(answers.iter().map(|a| (a.tick, a.state)).collect::<Vec<_>>(), [(1, State::Ok), (3, State::Firing)]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn last(&self, window: Window) -> Self {
        Self::new(Op::Last(Length::Of(window)), [self.clone()])
    }

    /// This as it stood so many ticks before, which is NULL while that is before the job's first row. In SQL it is
    /// `ago('1d', ...)`.
    ///
    /// ```
    /// use geomon::{Batch, Expr, Monitor, Rule, State, Window};
    ///
    /// let rows = Expr::parse("count(*)")?;
    /// let monitor = Monitor::builder().rule(Rule::new(rows.above(rows.ago(10)))).window(Window::Span(1)).build()?;
    /// let (answers, _) = monitor.simulate(&[Batch::new(vec![0, 10, 10], vec![0; 3], vec![])], 0)?;
    /// let changes: Vec<_> = answers.iter().map(|answer| (answer.tick, answer.state)).collect();
    /// assert_eq!(changes, [(0, State::Undefined), (10, State::Firing)]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn ago(&self, ticks: u64) -> Self {
        Self::new(Op::Ago(Length::Of(Window::Span(ticks))), [self.clone()])
    }

    /// This to the power of `exponent`.
    pub fn pow(&self, exponent: impl Into<Self>) -> Self {
        self.with(Op::Pow, exponent)
    }

    /// The square root, which is NULL below zero.
    pub fn sqrt(&self) -> Self {
        self.unary(Unary::Power(0.5))
    }

    /// The natural logarithm, which is NULL at zero and below.
    pub fn ln(&self) -> Self {
        self.unary(Unary::Ln)
    }

    /// `e` to this power.
    pub fn exp(&self) -> Self {
        self.unary(Unary::Exp)
    }

    /// The absolute value.
    pub fn abs(&self) -> Self {
        self.unary(Unary::Abs)
    }

    /// The sine, of radians.
    pub fn sin(&self) -> Self {
        self.unary(Unary::Sin)
    }

    /// The cosine, of radians.
    pub fn cos(&self) -> Self {
        self.unary(Unary::Cos)
    }

    /// The greater of the two, passing over a NULL.
    pub fn greatest(&self, other: impl Into<Self>) -> Self {
        self.with(Op::Greatest, other)
    }

    /// The lesser of the two, passing over a NULL.
    pub fn least(&self, other: impl Into<Self>) -> Self {
        -(-self).greatest(-other.into())
    }

    /// The condition `self > other`.
    pub fn above(&self, other: impl Into<Self>) -> Self {
        self.with(Op::Compare(Relation::Above), other)
    }

    /// The condition `self >= other`.
    pub fn at_least(&self, other: impl Into<Self>) -> Self {
        self.with(Op::Compare(Relation::AtLeast), other)
    }

    /// The condition `self < other`.
    pub fn below(&self, other: impl Into<Self>) -> Self {
        !self.at_least(other)
    }

    /// The condition `self <= other`.
    pub fn at_most(&self, other: impl Into<Self>) -> Self {
        !self.above(other)
    }

    /// The condition `self = other`.
    pub fn equals(&self, other: impl Into<Self>) -> Self {
        self.with(Op::Compare(Relation::Equal), other)
    }

    /// The condition `self IS NULL`.
    pub fn is_null(&self) -> Self {
        Self::new(Op::IsNull, [self.clone()])
    }

    /// SQL's `AND`.
    pub fn and(&self, other: impl Into<Self>) -> Self {
        self.with(Op::And, other)
    }

    /// SQL's `OR`.
    pub fn or(&self, other: impl Into<Self>) -> Self {
        !(!self).and(!other.into())
    }

    /// SQL's `CASE WHEN self THEN then ELSE otherwise END`.
    pub fn then_else(&self, then: impl Into<Self>, otherwise: impl Into<Self>) -> Self {
        Self::new(Op::If, [self.clone(), then.into(), otherwise.into()])
    }
}

impl From<f64> for Expr {
    fn from(number: f64) -> Self {
        Self::new(Op::Number(finite_or_null(number)), [])
    }
}

impl From<&Expr> for Expr {
    fn from(expr: &Expr) -> Self {
        expr.clone()
    }
}

macro_rules! arithmetic {
    ($($name:ident $method:ident),*) => {$(
        impl<T: Into<Expr>> $name<T> for Expr {
            type Output = Expr;
            fn $method(self, other: T) -> Expr {
                self.with(Op::$name, other)
            }
        }
        impl<T: Into<Expr>> $name<T> for &Expr {
            type Output = Expr;
            fn $method(self, other: T) -> Expr {
                self.with(Op::$name, other)
            }
        }
        impl $name<Expr> for f64 {
            type Output = Expr;
            fn $method(self, other: Expr) -> Expr {
                Expr::from(self).with(Op::$name, other)
            }
        }
        impl $name<&Expr> for f64 {
            type Output = Expr;
            fn $method(self, other: &Expr) -> Expr {
                Expr::from(self).with(Op::$name, other)
            }
        }
    )*};
}
arithmetic!(Add add, Sub sub, Mul mul, Div div);

macro_rules! negations {
    ($($operand:ty),*) => {$(
        impl Neg for $operand {
            type Output = Expr;
            fn neg(self) -> Expr {
                self.with(Op::Mul, -1.0)
            }
        }
        impl Not for $operand {
            type Output = Expr;
            fn not(self) -> Expr {
                Expr::new(Op::Not, [Expr::from(self)])
            }
        }
    )*};
}
negations!(Expr, &Expr);
