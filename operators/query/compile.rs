//! Compiles what is outside aggregates into a function of the sites' sums.

use std::collections::HashMap;

use super::error::QueryError;
use super::expr::{Expr, Op};
use super::feed::{Feed, Slot};
use super::plan::{Purpose, RulePlan, Sketching};
use super::program::Register;
use super::rows::{RowCompiler, Type};
use super::rule::Rule;
use crate::geometry::{Model, Node, NodeId, Relation, Tolerance, Unary};

pub(super) struct RuleCompiler<'a> {
    pub(super) rows: &'a mut RowCompiler,
    pub(super) slots: &'a mut Vec<Slot>,
    pub(super) sketching: &'a Sketching,
    pub(super) model: Model,
    /// What each of the model's terms sums.
    pub(super) registers: Vec<Register>,
    pub(super) feeds: Vec<Feed>,
    pub(super) statistics: HashMap<String, NodeId>,
    /// The values that comparisons test, in the order written, each with the constant that it is tested against.
    pub(super) subjects: Vec<(NodeId, Option<f64>)>,
    /// Whether an odd number of NOTs stand above the node being compiled.
    pub(super) negated: bool,
    known_nodes: HashMap<String, NodeId>,
    compiled: HashMap<usize, NodeId>,
}

impl<'a> RuleCompiler<'a> {
    pub(super) fn new(rows: &'a mut RowCompiler, slots: &'a mut Vec<Slot>, sketching: &'a Sketching) -> Self {
        Self {
            rows,
            slots,
            sketching,
            model: Model::default(),
            registers: Vec::new(),
            feeds: Vec::new(),
            statistics: HashMap::new(),
            subjects: Vec::new(),
            negated: false,
            known_nodes: HashMap::new(),
            compiled: HashMap::new(),
        }
    }

    /// The rule's plan, less its offset and names, and the registers that its terms sum.
    pub(super) fn compile(mut self, rule: &Rule) -> Result<(RulePlan, Vec<Register>), QueryError> {
        let question = match rule.tolerance {
            Some(_) if rule.hold > 0 || rule.clear.is_some() => {
                return Err(rule
                    .expr
                    .invalid("a tracked value has no period to hold for and no condition to clear on"));
            }
            Some(Tolerance::Absolute(error)) if !(0.0..f64::INFINITY).contains(&error) => {
                return Err(rule.expr.invalid(format!("an absolute error must be 0 or more, not {error}")));
            }
            Some(Tolerance::Relative(share)) if !(0.0..1.0).contains(&share) => {
                return Err(rule.expr.invalid(format!("a relative error must be from 0 to below 1, not {share}")));
            }
            Some(tolerance) => {
                let value = self.expression(&rule.expr)?;
                self.subjects = vec![(value, None)];
                Purpose::Track { value, tolerance }
            }
            None => {
                let condition = self.condition(&rule.expr)?;
                let latched = rule.clear.as_ref().map_or(Ok(condition), |clear| self.latched(condition, clear))?;
                Purpose::Watch { condition, latched, hold: rule.hold }
            }
        };
        if self.model.terms.is_empty() && self.model.blocks.is_empty() {
            return Err(rule.expr.invalid("the expression has no aggregate, so no row can change it"));
        }
        Ok((
            RulePlan {
                model: self.model,
                offset: 0,
                feeds: self.feeds,
                feed_names: Vec::new(),
                question,
                subjects: self.subjects,
            },
            self.registers,
        ))
    }

    /// Whether a firing alert goes on: NULL with its condition, and otherwise true unless it clears.
    fn latched(&mut self, condition: NodeId, clear: &Expr) -> Result<NodeId, QueryError> {
        let clear = self.condition(clear)?;
        let (one, null, unmet) = (self.constant(1.0), self.constant(f64::NAN), self.node(Node::Not(condition)));
        let (clear_unknown, undefined) = (self.node(Node::IsNull(clear)), self.node(Node::IsNull(condition)));
        let clear_known = self.node(Node::Not(clear_unknown));
        let clear = self.node(Node::And(clear, clear_known));
        let recovered = self.node(Node::And(clear, unmet));
        let (goes_on, defined) = (self.node(Node::Not(recovered)), self.select(undefined, null, one));
        Ok(self.node(Node::And(goes_on, defined)))
    }

    fn value_of(&self, id: NodeId) -> Option<f64> {
        if let Node::Constant(value) = self.model.function.nodes[id] { Some(value) } else { None }
    }

    /// Adds a node unless it is there already, folding constants.
    pub(super) fn node(&mut self, mut node: Node) -> NodeId {
        let operands = node.operands();
        if !operands.is_empty() && operands.iter().all(|&operand| self.value_of(operand).is_some()) {
            node = Node::Constant(node.apply(|operand| self.value_of(operand).unwrap_or(f64::NAN)));
        }
        *self.known_nodes.entry(format!("{node:?}")).or_insert_with(|| self.model.function.push(node))
    }

    pub(super) fn constant(&mut self, value: f64) -> NodeId {
        self.node(Node::Constant(value))
    }

    pub(super) fn select(&mut self, condition: NodeId, then: NodeId, otherwise: NodeId) -> NodeId {
        self.node(Node::Select { condition, then, otherwise })
    }

    pub(super) fn compare(&mut self, relation: Relation, a: NodeId, b: NodeId) -> NodeId {
        let gap = self.node(Node::Sub(a, b));
        self.node(Node::Compare { relation, a, b, gap })
    }

    fn condition(&mut self, expr: &Expr) -> Result<NodeId, QueryError> {
        let node = self.expression(expr)?;
        match self.rows.infer(expr) {
            Some(Type::Condition) | None => Ok(node),
            _ => Err(expr.invalid("this is a number, where a condition is needed: compare it, as in avg(x) > 0")),
        }
    }

    /// The value of an argument that has to be a constant.
    pub(super) fn constant_argument(&mut self, expr: &Expr, problem: &str) -> Result<f64, QueryError> {
        let node = self.expression(expr).ok().and_then(|node| self.value_of(node));
        node.filter(|value| !value.is_nan()).ok_or_else(|| expr.invalid(problem))
    }

    fn expression(&mut self, expr: &Expr) -> Result<NodeId, QueryError> {
        if let Some(&node) = self.compiled.get(&expr.address()) {
            return Ok(node);
        }
        let node = self.translate(expr)?;
        self.compiled.insert(expr.address(), node);
        Ok(node)
    }

    fn translate(&mut self, expr: &Expr) -> Result<NodeId, QueryError> {
        let args = &expr.0.args;
        let mut arg = |index: usize| self.expression(&args[index]);
        let node = match &expr.0.op {
            Op::Number(value) => Node::Constant(*value),
            Op::Truth(value) => Node::Constant(f64::from(*value)),
            Op::Add => Node::Add(arg(0)?, arg(1)?),
            Op::Sub => Node::Sub(arg(0)?, arg(1)?),
            Op::Div => Node::Div(arg(0)?, arg(1)?),
            Op::Unary(function) => Node::Unary(*function, arg(0)?),
            Op::IsNull => Node::IsNull(arg(0)?),
            Op::Mul => {
                let (a, b) = (arg(0)?, arg(1)?);
                self.relative_entropy(a, b).or_else(|| self.relative_entropy(b, a)).unwrap_or(Node::Mul(a, b))
            }
            Op::Log(base) => {
                let x = arg(0)?;
                Node::Div(self.node(Node::Unary(Unary::Ln, x)), self.constant(base.ln()))
            }
            Op::Pow => {
                let (base, exponent) = (arg(0)?, arg(1)?);
                match (self.value_of(base), self.value_of(exponent)) {
                    (_, Some(exponent)) if !exponent.is_nan() => Node::Unary(Unary::Power(exponent), base),
                    _ => Node::Pow(base, exponent),
                }
            }
            Op::Greatest => {
                let (a, b) = (arg(0)?, arg(1)?);
                Node::Greatest { a, b, gap: self.node(Node::Sub(a, b)) }
            }
            Op::And => Node::And(self.condition(&args[0])?, self.condition(&args[1])?),
            Op::Not => {
                self.negated ^= true;
                let condition = self.condition(&args[0])?;
                self.negated ^= true;
                Node::Not(condition)
            }
            Op::If => Node::Select { then: arg(1)?, otherwise: arg(2)?, condition: self.condition(&args[0])? },
            Op::Compare(relation) => {
                if let Some(node) = self.quantile_test(*relation, &args[0], &args[1])? {
                    return Ok(node);
                }
                // Comparisons inside the operands come later in the list than this one.
                let place = self.subjects.len();
                let (a, b) = (self.expression(&args[0])?, self.expression(&args[1])?);
                let subject = if self.value_of(a).is_some() { (b, self.value_of(a)) } else { (a, self.value_of(b)) };
                self.subjects.insert(place, subject);
                return Ok(self.compare(*relation, a, b));
            }
            Op::Aggregate(name) => return self.aggregate(expr, name),
            Op::JointMean { index } => return self.joint_mean(args, *index),
            Op::Column(name) => {
                let name = name.escape_debug();
                return Err(expr.invalid(format!("the column {name} must be inside an aggregate, such as avg({name})")));
            }
            Op::Text(_) | Op::Floor | Op::Lower | Op::Like | Op::ListContains | Op::HasWord => {
                args.first()
                    .filter(|first| matches!(first.0.op, Op::Column(_)))
                    .map(|first| self.expression(first))
                    .transpose()?;
                return Err(
                    expr.invalid("text, floor and tests on text apply to rows, so they belong inside an aggregate")
                );
            }
        };
        Ok(self.node(node))
    }

    /// A node as another times a constant.
    fn scaled(&self, id: NodeId) -> (NodeId, f64) {
        let (inner, factor) = match self.model.function.nodes[id] {
            Node::Mul(a, b) if let Some(factor) = self.value_of(b) => (a, factor),
            Node::Mul(a, b) if let Some(factor) = self.value_of(a) => (b, factor),
            Node::Div(a, b) if let Some(divisor) = self.value_of(b) => (a, 1.0 / divisor),
            _ => return (id, 1.0),
        };
        let (innermost, more) = self.scaled(inner);
        (innermost, factor * more)
    }

    /// Recognises `p ln(p / q)` and `p ln p`, the terms of every divergence and entropy, under constant factors.
    fn relative_entropy(&mut self, a: NodeId, b: NodeId) -> Option<Node> {
        let ((weight, outer), (logarithm, base)) = (self.scaled(a), self.scaled(b));
        let Node::Unary(Unary::Ln, ratio) = self.model.function.nodes[logarithm] else { return None };
        let (p, q) = match self.model.function.nodes[ratio] {
            Node::Div(p, q) if self.scaled(p).0 == weight => (p, q),
            _ if self.scaled(ratio).0 == weight => (ratio, self.constant(1.0)),
            _ => return None,
        };
        let factor = outer * base / self.scaled(p).1;
        (factor.is_normal() && self.value_of(p).is_none())
            .then(|| Node::Mul(self.node(Node::RelativeEntropy(p, q)), self.constant(factor)))
    }
}
