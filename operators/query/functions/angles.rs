//! The functions of rows that also apply to aggregates, as nodes that a proof can bound.

use crate::geometry::{Node, NodeId, Unary};
use crate::query::builder::ModelBuilder;

/// It is given a node for each argument.
pub(in crate::query) type OfNodes = fn(&mut ModelBuilder, &[NodeId]) -> NodeId;

pub(in crate::query) fn on_aggregates(name: &str) -> Option<OfNodes> {
    Some(match name {
        "tanh" => |model, x| model.node(Node::Unary(Unary::Tanh, x[0])),
        "acos" => |model, x| model.node(Node::Unary(Unary::Acos, x[0])),
        "atan2" => |model, x| model.node(Node::Atan2(x[0], x[1])),
        "atan" => arc_tangent,
        "asin" => arc_sine,
        _ => return None,
    })
}

fn arc_tangent(model: &mut ModelBuilder, x: &[NodeId]) -> NodeId {
    let one = model.constant(1.0);
    model.node(Node::Atan2(x[0], one))
}

/// Taking the arc cosine from a right angle would lose the digits of a small result.
fn arc_sine(model: &mut ModelBuilder, x: &[NodeId]) -> NodeId {
    let one = model.constant(1.0);
    let below = model.node(Node::Sub(one, x[0]));
    let above = model.node(Node::Add(one, x[0]));
    let squared_cosine = model.node(Node::Mul(below, above));
    let cosine = model.sqrt(squared_cosine);
    model.node(Node::Atan2(x[0], cosine))
}
