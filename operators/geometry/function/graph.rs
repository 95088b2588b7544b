//! A function of the global vector, as a list of operations in which each reads only earlier ones.
//!
//! The one list serves values, derivatives and bounds. NULL is NaN, and a condition is 0 or 1.

use std::collections::HashMap;

use super::few::Few;
use super::matrix::MatrixFunction;
use crate::geometry::arithmetic::exact::Exact;
use crate::geometry::arithmetic::interval::{Interval, ROUNDING};

/// From this size on a double no longer holds every integer.
const TWO_TO_53: f64 = (1u64 << 53) as f64;

/// A place in a [`Function`]'s list.
pub(crate) type NodeId = usize;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Unary {
    Ln,
    Exp,
    Power(f64),
    Abs,
    Sin,
    Cos,
    Tanh,
    Acos,
}

impl Unary {
    /// Its name in SQL, which durable names hold, or else the exponent of a power that has none.
    pub(crate) fn name(self) -> Result<&'static str, f64> {
        Ok(match self {
            Self::Ln => "ln",
            Self::Exp => "exp",
            Self::Abs => "abs",
            Self::Sin => "sin",
            Self::Cos => "cos",
            Self::Tanh => "tanh",
            Self::Acos => "acos",
            Self::Power(0.5) => "sqrt",
            Self::Power(exponent) => return Err(exponent),
        })
    }

    #[inline]
    pub(crate) fn apply(self, x: f64) -> f64 {
        match self {
            Self::Ln => x.ln(),
            Self::Exp => x.exp(),
            Self::Power(2.0) => x * x,
            Self::Power(0.5) => x.sqrt(),
            Self::Power(exponent) => power(x, exponent),
            Self::Abs => x.abs(),
            Self::Sin => x.sin(),
            Self::Cos => x.cos(),
            Self::Tanh => libm::tanh(x),
            Self::Acos => libm::acos(x),
        }
    }
}

/// `powf`, except that NULL is contagious even in `pow(1, NULL)` and `pow(NULL, 0)`.
pub(crate) fn power(base: f64, exponent: f64) -> f64 {
    if base.is_nan() || exponent.is_nan() { f64::NAN } else { base.powf(exponent) }
}

/// The value of [`Node::Cleared`].
#[inline]
fn cleared(a: f64, b: f64, [p, q]: [f64; 2]) -> f64 {
    let sum = p * a + q * b;
    match sum {
        _ if sum.abs() <= ROUNDING * (q * b).abs() => 0.0,
        _ if b < 0.0 => -sum,
        _ => sum,
    }
}

/// Arithmetic with no answer gives NULL.
#[inline]
pub(crate) fn finite_or_null(value: f64) -> f64 {
    if value.is_finite() { value } else { f64::NAN }
}

/// SQL's three-valued AND.
#[inline]
pub(crate) fn and(a: f64, b: f64) -> f64 {
    if a == 0.0 || b == 0.0 { 0.0 } else { a * b }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Relation {
    Above,
    AtLeast,
    Equal,
}

impl Relation {
    #[inline]
    pub(crate) fn apply(self, a: f64, b: f64) -> f64 {
        let holds = match self {
            Self::Above => a > b,
            Self::AtLeast => a >= b,
            Self::Equal => a == b,
        };
        if a.is_nan() || b.is_nan() { f64::NAN } else { f64::from(holds) }
    }

    /// Whether it holds, if that is the same wherever `a - b` is in a range.
    #[inline]
    pub(in crate::geometry) fn over(self, Interval { low, high }: Interval) -> Option<bool> {
        let (always, never) = match self {
            Self::Above => (low > 0.0, high <= 0.0),
            Self::AtLeast => (low >= 0.0, high < 0.0),
            Self::Equal => (low == 0.0 && high == 0.0, low > 0.0 || high < 0.0),
        };
        (always != never).then_some(always)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Node {
    Constant(f64),
    /// A coordinate that sums values.
    Sum(usize),
    /// A coordinate that counts rows.
    Count(usize),
    /// The sum of `x - mean(x)`, for the mean at the anchor. Moments about that mean do not cancel.
    Deviation {
        n: usize,
        x: usize,
    },
    /// The sum of `(x - mean(x)) (y - mean(y))`, for the means at the anchor.
    CoDeviation {
        n: usize,
        x: usize,
        y: usize,
        xy: usize,
    },
    /// One of the model's statistics over cells.
    Statistic(usize),
    /// Whether the first row came at least so many ticks ago. No drift changes that.
    Aged(u64),
    Add(NodeId, NodeId),
    Sub(NodeId, NodeId),
    Mul(NodeId, NodeId),
    Div(NodeId, NodeId),
    Pow(NodeId, NodeId),
    /// `p ln(p / q)`, whose factors cancel too closely to be bounded apart.
    RelativeEntropy(NodeId, NodeId),
    /// `sqrt(a) sqrt(b)`. It bends only with the square of their `imbalance`, and not at all as both grow alike.
    GeometricMean {
        a: NodeId,
        b: NodeId,
        imbalance: NodeId,
    },
    /// How much more the first has grown than the second, each as a part of itself, since the point that a bound is
    /// measured from. So its value is 0.
    Imbalance(NodeId, NodeId),
    /// `weights[0] a + weights[1] b`, negated where `b` is negative. It has the sign of `weights[0] a / b + weights[1]`
    /// but is linear, and so serves as the gap of a comparison. What may be only rounding counts as 0, and a bound on it
    /// allows for that much.
    Cleared {
        a: NodeId,
        b: NodeId,
        weights: [f64; 2],
    },
    Unary(Unary, NodeId),
    /// The angle of the point whose y is the first operand, and whose x is the second.
    Atan2(NodeId, NodeId),
    /// A list's first item, and the rest of it: another link, or the last item. It is 0, or NULL if an item is.
    Link(NodeId, NodeId),
    /// Of the items of a list.
    Matrix(MatrixFunction, NodeId),
    /// A value that real data cannot take out of the interval.
    Bounded(NodeId, Interval),
    /// The greater of two, passing over a NULL. `gap` is `a - b`.
    Greatest {
        a: NodeId,
        b: NodeId,
        gap: NodeId,
    },
    /// `then` if the condition is true, else `otherwise`.
    Select {
        condition: NodeId,
        then: NodeId,
        otherwise: NodeId,
    },
    /// `gap` is `a - b`, or is [`Self::Cleared`] and has the sign of that wherever both are defined.
    Compare {
        relation: Relation,
        a: NodeId,
        b: NodeId,
        gap: NodeId,
    },
    And(NodeId, NodeId),
    Not(NodeId),
    IsNull(NodeId),
}

impl Node {
    #[inline(always)]
    pub(crate) fn operands(&self) -> Few<NodeId> {
        use Node::*;
        match *self {
            Constant(_) | Sum(_) | Count(_) | Deviation { .. } | CoDeviation { .. } | Statistic(_) | Aged(_) => {
                Few::of([])
            }
            Unary(_, a) | Bounded(a, _) | Not(a) | IsNull(a) | Matrix(_, a) => Few::of([a]),
            Add(a, b) | Sub(a, b) | Mul(a, b) | Div(a, b) | Pow(a, b) => Few::of([a, b]),
            RelativeEntropy(a, b) | Atan2(a, b) | And(a, b) | Link(a, b) => Few::of([a, b]),
            Imbalance(a, b) | Cleared { a, b, .. } => Few::of([a, b]),
            GeometricMean { a, b, imbalance } => Few::of([a, imbalance, b]),
            Greatest { a, b, gap } | Compare { a, b, gap, .. } => Few::of([a, b, gap]),
            Select { condition, then, otherwise } => Few::of([condition, then, otherwise]),
        }
    }

    /// The same operation, in a function that has the earlier nodes at these places.
    pub(crate) fn renumbered(mut self, places: &[NodeId]) -> Self {
        use Node::*;
        let operands = match &mut self {
            Constant(_) | Sum(_) | Count(_) | Deviation { .. } | CoDeviation { .. } | Statistic(_) | Aged(_) => vec![],
            Unary(_, a) | Bounded(a, _) | Not(a) | IsNull(a) | Matrix(_, a) => vec![a],
            Add(a, b) | Sub(a, b) | Mul(a, b) | Div(a, b) | Pow(a, b) => vec![a, b],
            RelativeEntropy(a, b) | Atan2(a, b) | And(a, b) | Link(a, b) => vec![a, b],
            Imbalance(a, b) | Cleared { a, b, .. } => vec![a, b],
            GeometricMean { a, b, imbalance } => vec![a, imbalance, b],
            Greatest { a, b, gap } | Compare { a, b, gap, .. } => vec![a, b, gap],
            Select { condition, then, otherwise } => vec![condition, then, otherwise],
        };
        for operand in operands {
            *operand = places[*operand];
        }
        self
    }

    /// The value of a node that reads only its own operands.
    #[inline(always)]
    pub(crate) fn apply(&self, value: impl Fn(NodeId) -> f64) -> f64 {
        finite_or_null(match *self {
            Self::Constant(constant) => constant,
            Self::Add(a, b) => value(a) + value(b),
            Self::Sub(a, b) => value(a) - value(b),
            Self::Mul(a, b) => value(a) * value(b),
            Self::Div(a, b) => value(a) / value(b),
            Self::Pow(a, b) => power(value(a), value(b)),
            Self::RelativeEntropy(p, q) => value(p) * (value(p) / value(q)).ln(),
            Self::GeometricMean { a, b, .. } => value(a).sqrt() * value(b).sqrt(),
            Self::Cleared { a, b, weights } => cleared(value(a), value(b), weights),
            Self::Unary(function, a) => function.apply(value(a)),
            // Adding zero makes -0 the same as 0, as it is to a proof.
            Self::Atan2(y, x) => libm::atan2(value(y) + 0.0, value(x) + 0.0),
            Self::Link(a, b) | Self::Imbalance(a, b) => 0.0 * value(a) + 0.0 * value(b),
            Self::Bounded(a, range) => value(a).clamp(range.low, range.high),
            Self::Greatest { a, b, .. } => value(a).max(value(b)),
            Self::Select { condition, then, otherwise } => {
                value(if value(condition) == 1.0 { then } else { otherwise })
            }
            Self::Compare { relation, a, b, .. } => relation.apply(value(a), value(b)),
            Self::And(a, b) => and(value(a), value(b)),
            Self::Not(a) => 1.0 - value(a),
            Self::IsNull(a) => f64::from(value(a).is_nan()),
            Self::Sum(_) | Self::Count(_) | Self::Deviation { .. } | Self::CoDeviation { .. } | Self::Statistic(_) => {
                f64::NAN
            }
            Self::Aged(_) | Self::Matrix(..) => f64::NAN,
        })
    }
}

/// Every node's value at one exact vector, which bounds and nearby values are then measured from.
#[derive(Clone, Debug, Default)]
pub(crate) struct Anchor {
    sums: Vec<f64>,
    pub(crate) values: Vec<f64>,
}

impl Anchor {
    /// How a node that is linear in the coordinates changes with each. Empty for any other node.
    #[inline(always)]
    pub(crate) fn slopes(&self, node: &Node) -> Few<(usize, f64)> {
        let mean = |n: usize, x: usize| if self.sums[n] == 0.0 { 0.0 } else { self.sums[x] / self.sums[n] };
        match *node {
            Node::Sum(x) | Node::Count(x) => Few::of([(x, 1.0)]),
            Node::Deviation { n, x } => Few::of([(x, 1.0), (n, -mean(n, x))]),
            Node::CoDeviation { n, x, y, xy } => {
                Few::of([(xy, 1.0), (y, -mean(n, x)), (x, -mean(n, y)), (n, mean(n, x) * mean(n, y))])
            }
            _ => Few::of([]),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Function {
    pub(crate) nodes: Vec<Node>,
    /// For each node, whether real data always makes it an integer.
    pub(crate) integral: Vec<bool>,
}

impl Function {
    pub(crate) fn push(&mut self, node: Node) -> NodeId {
        debug_assert!(node.operands().iter().all(|&operand| operand < self.nodes.len()));
        let integral = |id: NodeId| self.integral[id];
        self.integral.push(match node {
            Node::Constant(value) => value.is_nan() || value.fract() == 0.0,
            Node::Count(_) => true,
            Node::Add(a, b) | Node::Sub(a, b) | Node::Mul(a, b) | Node::Greatest { a, b, .. } => {
                integral(a) && integral(b)
            }
            Node::Select { then, otherwise, .. } => integral(then) && integral(otherwise),
            Node::Unary(Unary::Abs, a) => integral(a),
            _ => false,
        });
        self.nodes.push(node);
        self.nodes.len() - 1
    }

    /// The items of a list, in order.
    pub(crate) fn items(&self, mut list: NodeId) -> Vec<NodeId> {
        let mut items = Vec::new();
        while let Node::Link(first, rest) = self.nodes[list] {
            items.push(first);
            list = rest;
        }
        items.push(list);
        items
    }

    #[cold]
    fn of_matrix(&self, function: MatrixFunction, list: NodeId, values: &[f64]) -> f64 {
        function.apply(&self.items(list).into_iter().map(|item| values[item]).collect::<Vec<_>>())
    }

    /// Each age at which its value can change though the vector does not.
    pub(crate) fn ages(&self) -> impl Iterator<Item = u64> {
        self.nodes.iter().filter_map(|node| if let Node::Aged(ticks) = *node { Some(ticks) } else { None })
    }

    /// Evaluates at an exact vector. Whether a variance is zero, and so what is NULL, is decided without rounding.
    /// `age` is the ticks since the first row.
    pub(crate) fn evaluate(&self, sums: &[Exact], statistic: impl Fn(usize) -> f64, age: u64, anchor: &mut Anchor) {
        anchor.sums.clear();
        anchor.sums.extend(sums.iter().map(Exact::value));
        let rounded = &anchor.sums[..];
        let is_large = |value: f64| value.abs() >= TWO_TO_53;
        anchor.values.resize(self.nodes.len(), 0.0);
        let values = &mut anchor.values[..];
        for (id, node) in self.nodes.iter().enumerate() {
            let value = match *node {
                Node::Constant(constant) => constant,
                Node::Sum(x) | Node::Count(x) => rounded[x],
                Node::Sub(a, b) => values[a] - values[b],
                Node::Deviation { .. } => 0.0,
                Node::CoDeviation { n, .. } if rounded[n] == 0.0 => 0.0,
                Node::CoDeviation { n, x, y, xy } => {
                    Exact::determinant(&sums[n], &sums[xy], &sums[x], &sums[y]) / rounded[n]
                }
                Node::Statistic(index) => statistic(index),
                Node::Aged(ticks) => f64::from(age >= ticks),
                Node::Matrix(function, list) => self.of_matrix(function, list, values),
                Node::Div(a, b) if let Node::Sum(x) = self.nodes[a] => sums[x].divided_by(values[b]),
                Node::Compare { relation, a, b, .. } if is_large(values[a]) && is_large(values[b]) => {
                    let mut gap = self.unrounded(a, sums, values);
                    gap.add_signed(&self.unrounded(b, sums, values), -1.0);
                    relation.apply(gap.value(), 0.0)
                }
                _ => node.apply(|id| values[id]),
            };
            values[id] = finite_or_null(value);
        }
    }

    /// A plain sum with the digits that a double drops, so that large integers compare exactly.
    fn unrounded(&self, mut id: NodeId, sums: &[Exact], values: &[f64]) -> Exact {
        while let Node::Select { condition, then, otherwise } = self.nodes[id] {
            id = if values[condition] == 1.0 { then } else { otherwise };
        }
        match self.nodes[id] {
            Node::Sum(x) => sums[x].clone(),
            _ => values[id].into(),
        }
    }

    /// Evaluates at the anchor plus `shift`, which lists the coordinates and then any statistics.
    /// Everything is NULL at a vector with a negative count.
    pub(crate) fn evaluate_near(&self, anchor: &Anchor, shift: &[f64], values: &mut Vec<f64>) {
        values.clear();
        for (node, &anchored) in self.nodes.iter().zip(&anchor.values) {
            let value = match *node {
                Node::Statistic(index) => anchored + shift.get(anchor.sums.len() + index).unwrap_or(&0.0),
                Node::Aged(_) => anchored,
                Node::Matrix(function, list) => self.of_matrix(function, list, values),
                Node::Count(x) if anchored + shift[x] < 0.0 => {
                    values.clear();
                    return values.resize(self.nodes.len(), f64::NAN);
                }
                Node::Sum(_) | Node::Count(_) | Node::Deviation { .. } | Node::CoDeviation { .. } => {
                    anchored + anchor.slopes(node).iter().map(|&(x, slope)| slope * shift[x]).sum::<f64>()
                }
                _ => node.apply(|id| values[id]),
            };
            values.push(value);
        }
    }
}

/// Adds nodes to one function, and none twice.
#[derive(Default)]
pub(crate) struct Interner {
    /// By their `Debug` text, since a node holds doubles and so has no hash.
    known: HashMap<String, NodeId>,
}

impl Interner {
    pub(crate) fn place(&mut self, function: &mut Function, node: Node) -> NodeId {
        *self.known.entry(format!("{node:?}")).or_insert_with(|| function.push(node))
    }
}
