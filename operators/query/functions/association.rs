//! Aggregates that measure how a condition goes with having the key, over all of a grouped job's rows.

use std::f64::consts::LN_2;

use crate::geometry::{Node, NodeId, Unary};
use crate::query::builder::ModelBuilder;
use crate::query::error::QueryError;
use crate::query::rows::compiler::Inputs;

/// Stands for an empty cell under a logarithm. It is far below any count or expected count that is not zero, and what
/// it adds is far below a rounding error.
const TINY: f64 = 1e-20;

/// Of the rows in which the condition is not NULL: how many there are, and in how many it is true.
#[derive(Clone, Copy)]
struct Counts {
    rows: NodeId,
    trues: NodeId,
}

impl Counts {
    /// In the scope that the model is in.
    fn new(model: &mut ModelBuilder, inputs: &Inputs) -> Result<Self, QueryError> {
        let (count, sums) = model.count_and_sums(inputs)?;
        Ok(Self { rows: model.total(count), trues: model.total(sums[0]) })
    }

    /// The key's, and everybody's.
    fn own_and_overall(model: &mut ModelBuilder, inputs: &Inputs) -> Result<(Self, Self), QueryError> {
        if model.is_overall {
            let (condition, _) = inputs.args[0];
            return Err(condition.invalid("this is measured against having the key, so it cannot stand inside overall"));
        }
        let own = Self::new(model, inputs)?;
        model.is_overall = true;
        let overall = Self::new(model, inputs)?;
        model.is_overall = false;
        Ok((own, overall))
    }

    fn falses(self, model: &mut ModelBuilder) -> NodeId {
        model.node(Node::Sub(self.rows, self.trues))
    }
}

/// Written around the key's surplus of true rows, which is small for a rare key, so that bounds on it stay tight.
/// NULL if a margin of the table is zero.
pub(super) fn chi_square(model: &mut ModelBuilder, inputs: &Inputs) -> Result<NodeId, QueryError> {
    let (own, all) = Counts::own_and_overall(model, inputs)?;
    let true_share = model.node(Node::Div(all.trues, all.rows));
    let expected = model.node(Node::Mul(own.rows, true_share));
    let surplus = model.node(Node::Sub(own.trues, expected));
    let squared_surplus = model.node(Node::Unary(Unary::Power(2.0), surplus));

    let one = model.constant(1.0);
    let own_share = model.node(Node::Div(own.rows, all.rows));
    let others_share = model.node(Node::Sub(one, own_share));
    let false_share = model.node(Node::Sub(one, true_share));
    let variance = [others_share, true_share, false_share]
        .into_iter()
        .fold(own.rows, |product, factor| model.node(Node::Mul(product, factor)));
    Ok(model.node(Node::Div(squared_surplus, variance)))
}

/// In bits. NULL over no rows.
pub(super) fn mutual_information(model: &mut ModelBuilder, inputs: &Inputs) -> Result<NodeId, QueryError> {
    let (own, all) = Counts::own_and_overall(model, inputs)?;
    let others =
        Counts { rows: model.node(Node::Sub(all.rows, own.rows)), trues: model.node(Node::Sub(all.trues, own.trues)) };
    let of_own = divergence_from_overall(model, own, all);
    let of_others = divergence_from_overall(model, others, all);
    let sum = model.node(Node::Add(of_own, of_others));

    let nats_per_bit = model.constant(LN_2);
    let scale = model.node(Node::Mul(all.rows, nats_per_bit));
    Ok(model.node(Node::Div(sum, scale)))
}

/// The sum of `c ln(c / expected)` over the two cells of some of the rows.
fn divergence_from_overall(model: &mut ModelBuilder, part: Counts, all: Counts) -> NodeId {
    let tiny = model.constant(TINY);
    let cells = [(part.trues, all.trues), (part.falses(model), all.falses(model))];
    let [of_trues, of_falses] = cells.map(|(cell, margin)| {
        let product = model.node(Node::Mul(part.rows, margin));
        let expected = model.node(Node::Div(product, all.rows));
        let cell = model.greatest(cell, tiny);
        let expected = model.greatest(expected, tiny);
        model.node(Node::RelativeEntropy(cell, expected))
    });
    model.node(Node::Add(of_trues, of_falses))
}
