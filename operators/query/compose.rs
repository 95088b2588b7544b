//! Writing columns, aggregates and calls in Rust. Arithmetic and logic are in `expr`.

use std::iter::Sum;

use super::error::{Place, QueryError};
use super::expr::{Expr, Op};
use super::functions::table::{find_aggregate, find_on_rows};
use super::kernel::Type;
use super::sql;

/// Columns, literals and functions of rows.
impl Expr {
    /// A column of the rows, by its name. It can stand inside an aggregate, a filter or a key.
    pub fn column(name: impl Into<String>) -> Self {
        Self::new(Op::Column(name.into()), [])
    }

    /// Several [columns](Self::column).
    pub fn columns<const N: usize>(names: [&str; N]) -> [Self; N] {
        names.map(Self::column)
    }

    /// A literal text, which needs no quoting.
    ///
    /// ```
    /// use geomon::Expr;
    ///
    /// assert_eq!(Expr::column("name").equals(Expr::text("O'Hare")).to_string(), "name = 'O''Hare'");
    /// ```
    pub fn text(text: impl Into<String>) -> Self {
        Self::new(Op::Text(text.into()), [])
    }

    /// Any function of the language, by its name in SQL. It fails as [`Self::parse`] does if there is none, or if that
    /// takes other arguments.
    ///
    /// ```
    /// use geomon::Expr;
    ///
    /// let hour = Expr::call("hour", [Expr::column("t")])?;
    /// assert_eq!(hour.below(6.0).count_if().to_string(), "count_if(hour(t) < 6)");
    /// assert!(Expr::call("huor", [hour]).is_err());
    /// # Ok::<(), geomon::QueryError>(())
    /// ```
    pub fn call(function: &str, args: impl IntoIterator<Item = impl Into<Self>>) -> Result<Self, QueryError> {
        sql::apply(&function.to_lowercase(), all(args), None, Place::default())
    }

    /// This, or `other` where this is NULL.
    pub fn coalesce(&self, other: impl Into<Self>) -> Self {
        self.is_null().then_else(other, self)
    }

    /// The hyperbolic tangent.
    pub fn tanh(&self) -> Self {
        on_rows("tanh", [self.clone()])
    }

    /// The angle from 0 to pi that has this cosine, which is NULL beyond 1 in size.
    pub fn acos(&self) -> Self {
        on_rows("acos", [self.clone()])
    }

    /// The angle from -pi to pi of the point at `x` and this y.
    pub fn atan2(&self, x: impl Into<Self>) -> Self {
        on_rows("atan2", [self.clone(), x.into()])
    }

    /// The condition `self LIKE pattern`, on rows.
    pub fn like(&self, pattern: &str) -> Self {
        self.with(Op::Like, Self::text(pattern))
    }

    /// Whether this text has a word, in any case.
    pub fn has_word(&self, word: &str) -> Self {
        self.with(Op::HasWord, Self::text(word))
    }

    /// The list of this text's words, in lower case.
    pub fn words(&self) -> Self {
        Self::new(Op::Words, [self.clone()])
    }

    /// Whether this list has an item.
    pub fn list_contains(&self, item: impl Into<Self>) -> Self {
        self.with(Op::ListContains, item)
    }

    /// Each item of this list, as a [part of a key](crate::MonitorBuilder::keyed_by).
    ///
    /// ```
    /// use geomon::{Expr, Monitor, Rule};
    ///
    /// let [text, topics] = Expr::columns(["text", "topics"]);
    /// let telling = topics.list_contains(Expr::text("oil")).chi2_with_key().above(300.0);
    /// let every_word = Monitor::builder().rule(Rule::new(telling)).keyed_by([text.words().unnest()]).grouped().build()?;
    /// # Ok::<(), geomon::BuildError>(())
    /// ```
    pub fn unnest(&self) -> Self {
        Self::new(Op::Unnest, [self.clone()])
    }

    /// This over the [reference's](crate::Reference) rows: an expression of aggregates, or an argument of a contrast
    /// such as [`Self::psi`].
    pub fn reference(&self) -> Self {
        Self::new(Op::Reference, [self.clone()])
    }
}

macro_rules! aggregates {
    ($($name:ident($($other:ident)?) $meaning:literal;)*) => {$(
        #[doc = $meaning]
        pub fn $name(&self $(, $other: impl Into<Self>)?) -> Self {
            aggregate(stringify!($name), vec![self.clone() $(, $other.into())?])
        }
    )*};
}

/// Aggregates. Each has its name and meaning in SQL, with `self` as its first argument, and skips a row in which an
/// argument is NULL.
///
/// ```
/// use geomon::{Expr, Window};
///
/// let [load, latency] = Expr::columns(["load", "latency"]);
/// let link = load.corr(&latency);
/// let has_weakened = link.last(Window::Rows(100)).below(&link - 0.3);
/// assert_eq!(has_weakened.to_string(), "last(100, corr(load, latency)) < corr(load, latency) - 0.3");
/// ```
impl Expr {
    /// The number of rows: `count(*)`.
    pub fn count_rows() -> Self {
        Self::truth(true).count()
    }

    /// This aggregate over just the rows for which a condition is true: `FILTER (WHERE ...)`. It fails unless this is
    /// one call of an aggregate.
    pub fn filter(&self, condition: impl Into<Self>) -> Result<Self, QueryError> {
        let call = self.as_aggregate().ok_or_else(|| self.invalid("only a call of an aggregate takes a filter"))?;
        let condition = if call.filter.is_true() { condition.into() } else { call.filter.and(condition) };
        Ok(Self::new(self.0.op.clone(), [call.args, &[condition]].concat()))
    }

    aggregates! {
        count() "The number of rows in which this is not NULL.";
        count_if() "The number of rows of which this condition is true. It is NULL over no rows.";
        bool_or() "Whether this condition is true of some row.";
        bool_and() "Whether this condition is true of every row.";
        sum() "The sum.";
        increase() "The sum of this counter's rises at each site.";
        avg() "The mean.";
        var_pop() "The population's variance.";
        var_samp() "The sample's variance.";
        stddev_pop() "The population's standard deviation.";
        stddev_samp() "The sample's standard deviation.";
        sem() "The standard error of the mean.";
        covar_pop(other) "The population's covariance.";
        covar_samp(other) "The sample's covariance.";
        corr(other) "Pearson's correlation.";
        cosine(other) "The cosine of the angle between the two columns.";
        regr_slope(x) "The slope of the least-squares line that predicts this from `x`.";
        regr_intercept(x) "That line's value at 0.";
        regr_r2(x) "The share of this one's variance that the line explains.";
        regr_count(x) "The number of rows that have both.";
        regr_avgx(x) "The mean of `x` over the rows that have both.";
        regr_avgy(x) "The mean of this over the rows that have both.";
        regr_sxx(x) "The sum of the squared deviations of `x`, over the rows that have both.";
        regr_sxy(x) "The sum of the products of the two deviations.";
        regr_syy(x) "The sum of the squared deviations of this, over the rows that have both.";
        chi2(other) "Chi-square of the 2 by 2 table of two conditions.";
        entropy() "The entropy of these categories, in bits.";
        mutual_info(other) "The mutual information of two sets of categories, in bits.";
        kl(other) "The Kullback-Leibler divergence between two spreads over categories, in bits.";
        js(other) "The Jensen-Shannon divergence, in bits.";
        psi(other) "The population stability index.";
        ks(other) "The widest gap between the cumulative shares of two spreads of numbers.";
        quantile_disc(share) "A quantile, to be compared with a constant or tracked.";
        min() "The least value, to be compared with a constant or tracked.";
        max() "The greatest value, to be compared with a constant or tracked.";
        approx_count() "How many rows this condition is true of, from a wave.";
        approx_sum() "The sum of these whole numbers, from a wave.";
        approx_count_distinct() "The number of distinct values, from a sample of them.";
        approx_self_join() "The sum of the values' squared frequencies, from a sketch.";
        approx_join(other) "The size of the two columns' join, from sketches.";
        approx_count_distinct_fm() "In a sketch: the number of distinct values, by Flajolet and Martin's bitmaps.";
        approx_count_distinct_ams() "In a sketch: the number of distinct values, by their hashes' highest bits.";
        approx_count_union() "In a sketch: at how many positions this condition is true at some site.";
        approx_l2_distance(other) "In a sketch: the distance between the two columns' frequencies.";
        approx_count_once() "In a sketch: the number of rows, of which those with the same id count once.";
        approx_sum_once(amount) "In a sketch: the sum of `amount`, where rows with the same id count once.";
        approx_top_k(length) "In a sketch: the most frequent values.";
        sample(length) "In a sketch: a uniform sample of the values.";
    }

    /// In a [grouped](crate::MonitorBuilder::grouped) monitor: chi-square between this condition and having the key.
    pub fn chi2_with_key(&self) -> Self {
        aggregate("chi2", vec![self.clone()])
    }

    /// In a grouped monitor: the mutual information of this condition and having the key, in bits.
    pub fn mutual_info_with_key(&self) -> Self {
        aggregate("mutual_info", vec![self.clone()])
    }
}

/// Aggregates of the covariance matrix of up to 40 columns, over the rows in which none is NULL. The covariance is the
/// population's. Those that invert it are NULL when it is singular.
///
/// ```
/// use geomon::{Batch, Column, Expr, Monitor, Rule, Tolerance};
///
/// let [y, a, b] = Expr::columns(["y", "a", "b"]);
/// let weight_of_b = Rule::track(y.regr_coefficient(2, [a, b]), Tolerance::Absolute(0.0));
/// let monitor = Monitor::builder().rule(weight_of_b).build()?;
///
/// // y = 1 + 2a + 3b
/// let cells = [("a", [0.0, 1.0, 0.0]), ("b", [0.0, 0.0, 1.0]), ("y", [1.0, 3.0, 4.0])];
/// let table = monitor.table(cells.map(|(name, cells)| (name, Column::Number(cells.into()))))?;
/// let (answers, _) = monitor.simulate(&[Batch::new(vec![0; 3], vec![0; 3], table)], 0)?;
/// assert!((answers[0].value.unwrap() - 3.0).abs() < 1e-12);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
impl Expr {
    /// The largest eigenvalue, which is the variance along the first principal component.
    pub fn max_eigenvalue(columns: impl IntoIterator<Item = impl Into<Self>>) -> Self {
        aggregate("max_eigenvalue", all(columns))
    }

    /// That eigenvalue's share of the trace, which is the sum of the columns' variances.
    pub fn max_eigenvalue_share(columns: impl IntoIterator<Item = impl Into<Self>>) -> Self {
        aggregate("max_eigenvalue_share", all(columns))
    }

    /// The Mahalanobis distance between the window's mean and the [reference's](crate::Reference), by the reference's
    /// covariance. Sites keep only the columns' sums.
    pub fn mahalanobis(columns: impl IntoIterator<Item = impl Into<Self>>) -> Self {
        aggregate("mahalanobis", all(columns))
    }

    /// The Mahalanobis distance between the window's mean and a point, by the window's own covariance. Each column
    /// comes with the point's coordinate, which is a constant or an expression of aggregates.
    pub fn mahalanobis_from(pairs: impl IntoIterator<Item = (impl Into<Self>, impl Into<Self>)>) -> Self {
        let args = pairs.into_iter().flat_map(|(column, coordinate)| [column.into(), coordinate.into()]);
        aggregate("mahalanobis_from", args.collect())
    }

    /// A coefficient of the least-squares fit of this by some predictors: for 0 the intercept, and from 1 on each
    /// predictor's weight.
    pub fn regr_coefficient(&self, which: usize, predictors: impl IntoIterator<Item = impl Into<Self>>) -> Self {
        aggregate("regr_coefficient", [vec![Self::from(which as f64), self.clone()], all(predictors)].concat())
    }
}

fn all(exprs: impl IntoIterator<Item = impl Into<Expr>>) -> Vec<Expr> {
    exprs.into_iter().map(Into::into).collect()
}

/// With too few arguments, it is refused when it is compiled.
fn aggregate(name: &'static str, mut args: Vec<Expr>) -> Expr {
    let gives = find_aggregate(name, args.len()).map_or(Type::Number, |aggregate| aggregate.gives.into());
    args.push(Expr::truth(true));
    Expr::new(Op::Aggregate { name, gives }, args)
}

fn on_rows<const N: usize>(name: &str, args: [Expr; N]) -> Expr {
    let function = find_on_rows(name).expect("the name is in the table of functions");
    Expr::new(Op::OnRows(function), args)
}

/// Adds from the left, as SQL does. The sum of nothing is 0.
///
/// ```
/// use geomon::Expr;
///
/// let trace: Expr = Expr::columns(["x", "y"]).iter().map(Expr::var_pop).sum();
/// assert_eq!(trace.to_string(), "var_pop(x) + var_pop(y)");
/// ```
impl<T: Into<Expr>> Sum<T> for Expr {
    fn sum<I: Iterator<Item = T>>(terms: I) -> Self {
        terms.map(Into::into).reduce(|sum: Self, term| sum + term).unwrap_or_else(|| 0.0.into())
    }
}
