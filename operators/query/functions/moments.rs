//! Aggregates that are functions of a few sums.
//!
//! Version 1 of the snapshot knows a term only by its place, so each must go on adding its terms in the same order.

use crate::geometry::{Interval, Node, NodeId, Relation, Term};
use crate::query::builder::ModelBuilder;
use crate::query::error::QueryError;
use crate::query::rows::compiler::Inputs;
use crate::query::rows::step::Step;
use crate::synopses::Window;

/// A counter's reading is forgotten after so many windows of time, so that its site and key can be.
const COUNTER_PATIENCE: u64 = 3;

pub(super) fn count(model: &mut ModelBuilder, inputs: &Inputs) -> Result<NodeId, QueryError> {
    let gate = model.rows.gate(inputs)?;
    Ok(model.count(gate))
}

/// Unlike a count, it is NULL over no rows.
pub(super) fn sum(model: &mut ModelBuilder, inputs: &Inputs) -> Result<NodeId, QueryError> {
    let moments = Moments::new(model, inputs)?;
    let sum = model.total(moments.values[0]);
    Ok(model.if_positive(moments.rows, sum, f64::NAN))
}

/// What a wave estimates: the sum, and 0 over no rows.
pub(in crate::query) fn total(model: &mut ModelBuilder, inputs: &Inputs) -> Result<NodeId, QueryError> {
    let (_, sums) = model.count_and_sums(inputs)?;
    Ok(model.total(sums[0]))
}

/// The sum of a counter's rises. NULL over no readings.
pub(super) fn increase(model: &mut ModelBuilder, inputs: &Inputs) -> Result<NodeId, QueryError> {
    let reading = model.rows.values(inputs)?[0];
    let gate = model.rows.gate(inputs)?;
    let patience = if let Window::Span(span) = model.lookback.window { Some(span) } else { None };
    let patience = patience.map(|span| span.saturating_mul(COUNTER_PATIENCE));
    let rise = model.rows.step(Step::Counter { reading, patience });
    let masked = model.rows.step(Step::Mask(gate, rise));
    let count = model.term(gate, Term::Count);
    let rises = model.based_term(masked, Term::Value, count);
    let readings = model.total(count);
    let sum = model.total(rises);
    Ok(model.if_positive(readings, sum, f64::NAN))
}

pub(super) fn mean(model: &mut ModelBuilder, inputs: &Inputs) -> Result<NodeId, QueryError> {
    let moments = Moments::new(model, inputs)?;
    let sum = model.total(moments.values[0]);
    Ok(model.node(Node::Div(sum, moments.rows)))
}

pub(super) fn mean_of_second(model: &mut ModelBuilder, inputs: &Inputs) -> Result<NodeId, QueryError> {
    let moments = Moments::new(model, inputs)?;
    let sum = model.total(moments.values[1]);
    Ok(model.node(Node::Div(sum, moments.rows)))
}

/// Whether a condition is true of some row. NULL over no rows.
pub(super) fn any(model: &mut ModelBuilder, inputs: &Inputs) -> Result<NodeId, QueryError> {
    let trues = sum(model, inputs)?;
    let half = model.constant(0.5);
    Ok(model.compare(Relation::Above, trues, half))
}

pub(super) fn all(model: &mut ModelBuilder, inputs: &Inputs) -> Result<NodeId, QueryError> {
    let trues = sum(model, inputs)?;
    let rows = count(model, inputs)?;
    let falses = model.node(Node::Sub(rows, trues));
    let half = model.constant(0.5);
    Ok(model.compare(Relation::Above, half, falses))
}

/// The sum of the products of two arguments' distances from their means.
pub(super) fn comoment<const FIRST: usize, const SECOND: usize>(
    model: &mut ModelBuilder,
    inputs: &Inputs,
) -> Result<NodeId, QueryError> {
    Ok(Moments::new(model, inputs)?.comoment(model, FIRST, SECOND))
}

/// With one argument, its variance.
pub(super) fn population_covariance(model: &mut ModelBuilder, inputs: &Inputs) -> Result<NodeId, QueryError> {
    let moments = Moments::new(model, inputs)?;
    let comoment = moments.comoment(model, 0, inputs.args.len() - 1);
    Ok(model.node(Node::Div(comoment, moments.rows)))
}

/// With one argument, its variance.
pub(super) fn sample_covariance(model: &mut ModelBuilder, inputs: &Inputs) -> Result<NodeId, QueryError> {
    let moments = Moments::new(model, inputs)?;
    let comoment = moments.comoment(model, 0, inputs.args.len() - 1);
    let one = model.constant(1.0);
    let freedom = model.node(Node::Sub(moments.rows, one));
    Ok(model.node(Node::Div(comoment, freedom)))
}

pub(super) fn population_deviation(model: &mut ModelBuilder, inputs: &Inputs) -> Result<NodeId, QueryError> {
    let variance = population_covariance(model, inputs)?;
    Ok(model.sqrt(variance))
}

pub(super) fn sample_deviation(model: &mut ModelBuilder, inputs: &Inputs) -> Result<NodeId, QueryError> {
    let variance = sample_covariance(model, inputs)?;
    Ok(model.sqrt(variance))
}

/// As DuckDB has it, from the population's deviation.
pub(super) fn standard_error(model: &mut ModelBuilder, inputs: &Inputs) -> Result<NodeId, QueryError> {
    let variance = population_covariance(model, inputs)?;
    let rows = count(model, inputs)?;
    let of_the_mean = model.node(Node::Div(variance, rows));
    Ok(model.sqrt(of_the_mean))
}

pub(super) fn correlation(model: &mut ModelBuilder, inputs: &Inputs) -> Result<NodeId, QueryError> {
    let moments = Moments::new(model, inputs)?;
    let shared = moments.comoment(model, 0, 1);
    let first = moments.comoment(model, 0, 0);
    let second = moments.comoment(model, 1, 1);
    Ok(normalised(model, shared, first, second))
}

/// Of the line that predicts the first argument from the second.
pub(super) fn slope(model: &mut ModelBuilder, inputs: &Inputs) -> Result<NodeId, QueryError> {
    let moments = Moments::new(model, inputs)?;
    let shared = moments.comoment(model, 0, 1);
    let spread_of_x = moments.comoment(model, 1, 1);
    Ok(model.node(Node::Div(shared, spread_of_x)))
}

/// Where that line has the second argument at zero.
pub(super) fn intercept(model: &mut ModelBuilder, inputs: &Inputs) -> Result<NodeId, QueryError> {
    let slope = slope(model, inputs)?;
    let mean_y = mean(model, inputs)?;
    let mean_x = mean_of_second(model, inputs)?;
    let rise = model.node(Node::Mul(slope, mean_x));
    Ok(model.node(Node::Sub(mean_y, rise)))
}

/// The share of the first argument's variance that that line explains.
pub(super) fn fit(model: &mut ModelBuilder, inputs: &Inputs) -> Result<NodeId, QueryError> {
    let moments = Moments::new(model, inputs)?;
    let fit = moments.squared_correlation(model);
    let spread_of_y = moments.comoment(model, 0, 0);
    let spread_of_x = moments.comoment(model, 1, 1);
    // As in standard SQL, a constant y is fitted perfectly.
    let fit = model.if_positive(spread_of_y, fit, 1.0);
    Ok(model.if_positive(spread_of_x, fit, f64::NAN))
}

/// For a 2 x 2 table it is the number of rows times the squared correlation of the two conditions.
pub(super) fn chi_square(model: &mut ModelBuilder, inputs: &Inputs) -> Result<NodeId, QueryError> {
    let moments = Moments::new(model, inputs)?;
    let squared_correlation = moments.squared_correlation(model);
    Ok(model.node(Node::Mul(moments.rows, squared_correlation)))
}

/// It subtracts no means, so nothing cancels and rounded products will do.
pub(super) fn cosine(model: &mut ModelBuilder, inputs: &Inputs) -> Result<NodeId, QueryError> {
    let values = model.rows.values(inputs)?;
    let gate = model.rows.gate(inputs)?;
    let x = model.rows.step(Step::Mask(gate, values[0]));
    let y = model.rows.step(Step::Mask(gate, values[1]));
    let mut sum_of_products = |a, b| {
        let product = model.rows.node(Node::Mul(a, b));
        let coordinate = model.term(product, Term::Value);
        model.total(coordinate)
    };
    let xy = sum_of_products(x, y);
    let xx = sum_of_products(x, x);
    let yy = sum_of_products(y, y);
    Ok(normalised(model, xy, xx, yy))
}

/// `shared / sqrt(a b)`, which lies between -1 and 1.
fn normalised(model: &mut ModelBuilder, shared: NodeId, a: NodeId, b: NodeId) -> NodeId {
    let scale = model.geometric_mean(a, b);
    let ratio = model.node(Node::Div(shared, scale));
    model.node(Node::Bounded(ratio, Interval::new(-1.0, 1.0)))
}

/// The sums of some values, over the rows in which none is NULL.
pub(super) struct Moments {
    /// The coordinate that counts those rows, and the node that reads it.
    pub(super) count: usize,
    pub(super) rows: NodeId,
    /// A coordinate for each value.
    pub(super) values: Vec<usize>,
}

impl Moments {
    pub(super) fn new(model: &mut ModelBuilder, inputs: &Inputs) -> Result<Self, QueryError> {
        let (count, values) = model.count_and_sums(inputs)?;
        Ok(Self { count, rows: model.total(count), values })
    }

    /// The covariance of two of the values, times the number of rows. In a ratio of these that number need not appear,
    /// so a proof does not have to allow for its changing.
    pub(super) fn comoment(&self, model: &mut ModelBuilder, first: usize, second: usize) -> NodeId {
        let n = self.count;
        let x = self.values[first].min(self.values[second]);
        let y = self.values[first].max(self.values[second]);
        let joint = self.codeviation(model, first, second);
        let deviation_x = model.node(Node::Deviation { n, x });
        let deviation_y = model.node(Node::Deviation { n, x: y });
        let product = model.node(Node::Mul(deviation_x, deviation_y));
        let correction = model.node(Node::Div(product, self.rows));
        let comoment = model.node(Node::Sub(joint, correction));
        if x == y { model.node(Node::Bounded(comoment, Interval::NOT_NEGATIVE)) } else { comoment }
    }

    /// The sum of the products of two of the values, each less its mean at the anchor.
    pub(super) fn codeviation(&self, model: &mut ModelBuilder, first: usize, second: usize) -> NodeId {
        let n = self.count;
        let x = self.values[first].min(self.values[second]);
        let y = self.values[first].max(self.values[second]);
        let xy = model.product_term(n, x, y);
        model.node(Node::CoDeviation { n, x, y, xy })
    }

    /// As the product of the two regressions' slopes.
    fn squared_correlation(&self, model: &mut ModelBuilder) -> NodeId {
        let shared = self.comoment(model, 0, 1);
        let first = self.comoment(model, 0, 0);
        let second = self.comoment(model, 1, 1);
        let slope_on_first = model.node(Node::Div(shared, first));
        let slope_on_second = model.node(Node::Div(shared, second));
        let product = model.node(Node::Mul(slope_on_first, slope_on_second));
        model.node(Node::Bounded(product, Interval::new(0.0, 1.0)))
    }
}
