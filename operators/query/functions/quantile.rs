//! A comparison of a quantile with a constant, which is a question about how many rows are on each side of that.

use crate::geometry::{Node, NodeId, Relation};
use crate::query::builder::ModelBuilder;
use crate::query::error::QueryError;
use crate::query::kernel::Type;
use crate::query::rows::compiler::Inputs;
use crate::query::rows::step::Step;

/// A quantile of up to this many decimals is taken as a ratio of whole numbers. With more, their products with counts
/// would soon pass what a double holds exactly.
const MOST_DECIMALS: i32 = 9;

/// The rows on one side of the constant. Their share is the value that an alert shows.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::query) enum Side {
    High,
    Low,
}

pub(in crate::query) struct QuantileTest<'a> {
    pub(in crate::query) inputs: Inputs<'a>,
    /// From 0 to 1.
    pub(in crate::query) quantile: f64,
    /// The constant that it is compared with.
    pub(in crate::query) level: f64,
    /// The same, if it is a whole number that a double might round.
    pub(in crate::query) exact_level: Option<i128>,
}

impl QuantileTest<'_> {
    pub(in crate::query) fn equals(&self, model: &mut ModelBuilder) -> Result<NodeId, QueryError> {
        let reaches = self.exceeds(model, Relation::AtLeast, Side::High)?;
        let passes = self.exceeds(model, Relation::Above, Side::High)?;
        let stops = model.node(Node::Not(passes));
        Ok(model.node(Node::And(reaches, stops)))
    }

    /// Whether the quantile is above, or at least, the level. NULL over no rows.
    pub(in crate::query) fn exceeds(
        &self,
        model: &mut ModelBuilder,
        relation: Relation,
        shown: Side,
    ) -> Result<NodeId, QueryError> {
        let (high, low) = self.count_sides(model, relation)?;
        let rows = model.node(Node::Add(high, low));
        let (shown_rows, threshold) = match shown {
            Side::High => (high, 1.0 - self.quantile),
            Side::Low => (low, self.quantile),
        };
        let share = model.node(Node::Div(shown_rows, rows));
        model.subjects.push((share, Some(threshold)));

        let is_high = self.too_few_are_low(model, high, low);
        Ok(model.if_positive(rows, is_high, f64::NAN))
    }

    /// The numbers of rows that stand in the relation to the level, and that do not.
    fn count_sides(&self, model: &mut ModelBuilder, relation: Relation) -> Result<(NodeId, NodeId), QueryError> {
        let value = model.rows.values(&self.inputs)?[0];
        let gate = model.rows.gate(&self.inputs)?;
        let (argument, _) = self.inputs.args[0];
        let is_high = match self.exact_level.filter(|_| model.rows.types.is_wide(argument)) {
            Some(level) => {
                let value = model.rows.compile(argument, Type::Exact)?;
                let level = model.rows.step(Step::Integer(level));
                model.rows.step(Step::CompareDatums(relation, value, level))
            }
            None => {
                let level = model.rows.node(Node::Constant(self.level));
                model.rows.compare(relation, value, level)
            }
        };
        let is_low = model.rows.node(Node::Not(is_high));
        let mut count = |side| {
            let counted = model.rows.step(Step::Mask(gate, side));
            model.count(counted)
        };
        Ok((count(is_high), count(is_low)))
    }

    /// The quantile is the row at place `max(1, ceil(q n))`, so it is high just when fewer than that many rows are low:
    /// when `low < q (high + low)`, which is `high q > low (1 - q)`.
    fn too_few_are_low(&self, model: &mut ModelBuilder, high: NodeId, low: NodeId) -> NodeId {
        if self.quantile == 0.0 {
            let one = model.constant(1.0);
            return model.compare(Relation::Above, one, low);
        }
        let (part, whole) = as_ratio(self.quantile);
        let weight_of_high = model.constant(part);
        let weight_of_low = model.constant(whole - part);
        let weighted_high = model.node(Node::Mul(high, weight_of_high));
        let weighted_low = model.node(Node::Mul(low, weight_of_low));
        model.compare(Relation::Above, weighted_high, weighted_low)
    }
}

/// In whole numbers where that can be done, since 0.07 * 100 is not 7 in floating point.
pub(in crate::query) fn as_ratio(quantile: f64) -> (f64, f64) {
    for decimals in 0..=MOST_DECIMALS {
        let whole = 10f64.powi(decimals);
        let part = (quantile * whole).round();
        if part / whole == quantile {
            return (part, whole);
        }
    }
    (quantile, 1.0)
}
