//! Walks a rule's tree, and builds its function.

use std::collections::HashMap;

use crate::geometry::{Grid, Node, NodeId, Tolerance, Unary};
use crate::query::builder::ModelBuilder;
use crate::query::error::QueryError;
use crate::query::expr::{AggregateCall, Expr, Op};
use crate::query::feed::Sketching;
use crate::query::functions::angles;
use crate::query::functions::definition::{Aggregate, Form, Gives};
use crate::query::functions::rounding::Rounding;
use crate::query::functions::table::find_aggregate;
use crate::query::kernel::Type;
use crate::query::lookback::{Framing, Length, Lookback};
use crate::query::rows::compiler::RowCompiler;
use crate::query::rows::step::Register;
use crate::query::rule::Rule;
use crate::query::rule_plan::{Purpose, RulePlan};

/// The part of its tolerance that a tracked quantile may lose by rounding the values, which saves most of its cells.
const ROUNDING_OF_A_QUANTILE: f64 = 0.25;

/// The rule's plan, less what depends on the job's other rules, and the registers that its terms sum.
pub(in crate::query) fn compile(
    rule: &Rule,
    rows: &mut RowCompiler,
    sketching: &Sketching,
    framing: &Framing,
) -> Result<(RulePlan, Vec<Register>), QueryError> {
    let window = framing.window_of(Length::Of(rule.window.unwrap_or(framing.window)));
    let window = window.map_err(|problem| rule.expr.invalid(problem))?;
    let mut compiler = RuleCompiler {
        model: ModelBuilder::new(rows, sketching, Lookback::of(window)),
        framing,
        negated: false,
        grid: Grid::Exact,
        tested_quantile: None,
        compiled: HashMap::new(),
        statistics: HashMap::new(),
    };
    let purpose = match rule.tolerance {
        Some(tolerance) => compiler.tracked(rule, tolerance)?,
        None => compiler.watched(rule)?,
    };
    if compiler.model.is_empty() {
        return Err(rule.expr.invalid("the expression has no aggregate, so no row can change it"));
    }
    if framing.is_grouped && framing.step.is_some() {
        compiler.count_rows_of_each_window();
    }
    if framing.is_grouped {
        compiler.store_rows_so_far();
    }
    let (plan, registers) = compiler.model.finish(purpose, framing.is_grouped);
    let is_shown = |&(share, _): &(NodeId, _)| plan.subjects.first().is_some_and(|&(first, _)| first == share);
    let tested_quantile = compiler.tested_quantile.filter(is_shown).map(|(_, tested)| tested);
    Ok((RulePlan { tested_quantile, ..plan }, registers))
}

/// The order in which it visits operands decides that of the columns and terms, which release 0.1.0 fixed.
pub(super) struct RuleCompiler<'a> {
    pub(super) model: ModelBuilder<'a>,
    pub(super) framing: &'a Framing,
    /// Whether an odd number of NOTs stand above the expression being compiled.
    pub(super) negated: bool,
    /// What the values of a quantile are rounded to.
    pub(super) grid: Grid,
    /// The first quantile to be compared with a level, and that level, after the node of the share that it shows.
    pub(super) tested_quantile: Option<(NodeId, (Expr, f64))>,
    /// By the expression's address, whether it stands inside `overall`, and the rows that it is over.
    compiled: HashMap<(usize, bool, Lookback), NodeId>,
    /// By a text that tells one statistic of cells from another.
    pub(super) statistics: HashMap<String, NodeId>,
}

impl RuleCompiler<'_> {
    fn tracked(&mut self, rule: &Rule, tolerance: Tolerance) -> Result<Purpose, QueryError> {
        if rule.hold > 0 || rule.clear.is_some() {
            return Err(rule.expr.invalid("a tracked value has no period to hold for and no condition to clear on"));
        }
        tolerance.check().map_err(|problem| rule.expr.invalid(problem))?;
        let (grid, tolerance) =
            if is_quantile(rule.expr.innermost()) { split(tolerance) } else { (Grid::Exact, tolerance) };
        self.grid = grid;
        let value = self.expression(&rule.expr)?;
        self.model.subjects = vec![(value, None)];
        Ok(Purpose::Track { value, tolerance, grid })
    }

    fn watched(&mut self, rule: &Rule) -> Result<Purpose, QueryError> {
        let condition = self.condition(&rule.expr)?;
        let latched = match &rule.clear {
            Some(clear) => self.latched(condition, clear)?,
            None => condition,
        };
        let hold = rule.hold.checked_next_multiple_of(self.framing.step.unwrap_or(1)).unwrap_or(u64::MAX);
        Ok(Purpose::Watch { condition, latched, hold })
    }

    /// Whether a firing alert goes on: NULL with its condition, and otherwise true unless it clears.
    fn latched(&mut self, condition: NodeId, clear: &Expr) -> Result<NodeId, QueryError> {
        let clear = self.condition(clear)?;
        let model = &mut self.model;
        let one = model.constant(1.0);
        let null = model.constant(f64::NAN);
        let unmet = model.node(Node::Not(condition));
        let clear_is_null = model.node(Node::IsNull(clear));
        let undefined = model.node(Node::IsNull(condition));

        let clear_is_known = model.node(Node::Not(clear_is_null));
        let clear_is_true = model.node(Node::And(clear, clear_is_known));
        let recovered = model.node(Node::And(clear_is_true, unmet));
        let goes_on = model.node(Node::Not(recovered));
        let true_or_null = model.node(Node::Select { condition: undefined, then: null, otherwise: one });
        Ok(model.node(Node::And(goes_on, true_or_null)))
    }

    fn condition(&mut self, expr: &Expr) -> Result<NodeId, QueryError> {
        let node = self.expression(expr)?;
        match self.model.rows.types.infer(expr) {
            Some(Type::Condition) | None => Ok(node),
            _ => Err(expr.invalid("this is a number, where a condition is needed: compare it, as in avg(x) > 0")),
        }
    }

    /// The value of an expression that has to be a constant.
    pub(super) fn constant(&mut self, expr: &Expr, problem: &str) -> Result<f64, QueryError> {
        self.as_constant(expr).ok_or_else(|| expr.invalid(problem))
    }

    /// `None` if it is NULL, or no constant.
    pub(super) fn as_constant(&mut self, expr: &Expr) -> Option<f64> {
        let node = self.expression(expr).ok()?;
        self.model.as_constant(node).filter(|value| !value.is_nan())
    }

    pub(super) fn expression(&mut self, expr: &Expr) -> Result<NodeId, QueryError> {
        let identity = (expr.address(), self.model.is_overall, self.model.lookback);
        if let Some(&node) = self.compiled.get(&identity) {
            return Ok(node);
        }
        let node = self.translate(expr)?;
        self.compiled.insert(identity, node);
        Ok(node)
    }

    fn translate(&mut self, expr: &Expr) -> Result<NodeId, QueryError> {
        let args = &expr.0.args;
        match &expr.0.op {
            Op::Number(value) | Op::Known(value, _) => Ok(self.model.constant(*value)),
            Op::Integer(value) => Ok(self.model.constant(*value as f64)),
            Op::Cast(_) if self.is_plain_cast(expr) => self.expression(&args[0]),
            Op::Truth(value) => Ok(self.model.constant(f64::from(*value))),
            Op::Add => self.binary(args, |model, a, b| model.node(Node::Add(a, b))),
            Op::Sub => self.binary(args, |model, a, b| model.node(Node::Sub(a, b))),
            Op::Mul => self.binary(args, |model, a, b| model.product(a, b)),
            Op::Div => self.binary(args, |model, a, b| model.node(Node::Div(a, b))),
            Op::Pow => self.binary(args, power),
            Op::Greatest => self.binary(args, |model, a, b| model.greatest(a, b)),
            Op::Unary(function) => self.expression(&args[0]).map(|x| self.model.node(Node::Unary(*function, x))),
            Op::Log(base) => self.expression(&args[0]).map(|x| logarithm(&mut self.model, *base, x)),
            Op::IsNull => self.expression(&args[0]).map(|x| self.model.node(Node::IsNull(x))),
            Op::And => self.conjunction(&args[0], &args[1]),
            Op::Not => self.negation(&args[0]),
            Op::If => self.choice(&args[0], &args[1], &args[2]),
            Op::Compare(relation) => self.comparison(*relation, &args[0], &args[1]),
            Op::Aggregate { .. } => self.aggregate(expr),
            Op::Overall | Op::Last(_) | Op::Ago(_) => self.within(expr, |compiler| compiler.expression(&args[0])),
            Op::Reference | Op::Ntile(_) | Op::Spread(_) => Err(expr.misplaced_reference()),
            Op::JointMean { index } => self.joint_mean(args, *index),
            Op::Fitted(fitted) => self.distance_to_fit(&args[0], fitted),
            Op::OnRows(function) if let Some(build) = angles::on_aggregates(function.name) => {
                let nodes = args.iter().map(|arg| self.expression(arg)).collect::<Result<Vec<_>, _>>()?;
                Ok(build(&mut self.model, &nodes))
            }
            Op::Unnest => Err(expr.misplaced_unnest()),
            Op::Column(_)
            | Op::Text(_)
            | Op::OnRows(_)
            | Op::Cast(_)
            | Op::Like
            | Op::ListContains
            | Op::HasWord
            | Op::Split
            | Op::Words
            | Op::ListLength
            | Op::ListItem => Err(outside_aggregates(expr)),
        }
    }

    /// Whether it is a cast that changes no value.
    pub(super) fn is_plain_cast(&mut self, expr: &Expr) -> bool {
        let (Op::Cast(cast), [operand]) = (&expr.0.op, &expr.0.args[..]) else { return false };
        let is_condition = self.model.rows.types.infer(operand) == Some(Type::Condition);
        let is_count = resolve(operand.innermost()).is_some_and(|(_, aggregate)| aggregate.gives == Gives::Count);
        match cast.gives {
            Type::Number => true,
            Type::Exact => is_condition || is_count,
            Type::Condition => is_condition,
            Type::Text | Type::Time | Type::List | Type::Any => false,
        }
    }

    fn binary(
        &mut self,
        args: &[Expr],
        build: fn(&mut ModelBuilder, NodeId, NodeId) -> NodeId,
    ) -> Result<NodeId, QueryError> {
        let a = self.expression(&args[0])?;
        let b = self.expression(&args[1])?;
        Ok(build(&mut self.model, a, b))
    }

    fn conjunction(&mut self, a: &Expr, b: &Expr) -> Result<NodeId, QueryError> {
        let a = self.condition(a)?;
        let b = self.condition(b)?;
        Ok(self.model.node(Node::And(a, b)))
    }

    fn negation(&mut self, condition: &Expr) -> Result<NodeId, QueryError> {
        self.negated = !self.negated;
        let condition = self.condition(condition)?;
        self.negated = !self.negated;
        Ok(self.model.node(Node::Not(condition)))
    }

    fn choice(&mut self, condition: &Expr, then: &Expr, otherwise: &Expr) -> Result<NodeId, QueryError> {
        let then = self.expression(then)?;
        let otherwise = self.expression(otherwise)?;
        let condition = self.condition(condition)?;
        Ok(self.model.node(Node::Select { condition, then, otherwise }))
    }
}

pub(super) fn resolve(expr: &Expr) -> Option<(AggregateCall<'_>, Aggregate)> {
    let call = expr.as_aggregate()?;
    Some((call, find_aggregate(call.name, call.args.len())?))
}

pub(super) fn is_quantile(expr: &Expr) -> bool {
    resolve(expr).is_some_and(|(_, aggregate)| matches!(aggregate.form, Form::Quantile(_)))
}

/// A grid for a tracked quantile's values, and the tolerance that is left for the quantile of those.
fn split(tolerance: Tolerance) -> (Grid, Tolerance) {
    match tolerance {
        Tolerance::Absolute(error) => {
            let grid = Grid::within(ROUNDING_OF_A_QUANTILE * error);
            (grid, Tolerance::Absolute(error - grid.error_at(0.0)))
        }
        Tolerance::Relative(share) => {
            let grid = Grid::within_share(ROUNDING_OF_A_QUANTILE * share);
            let lost = grid.error_at(1.0);
            (grid, Tolerance::Relative((share - lost) / (1.0 + lost)))
        }
    }
}

/// A constant exponent gives much tighter bounds.
fn power(model: &mut ModelBuilder, base: NodeId, exponent: NodeId) -> NodeId {
    match model.as_constant(exponent) {
        Some(exponent) if !exponent.is_nan() => model.node(Node::Unary(Unary::Power(exponent), base)),
        _ => model.node(Node::Pow(base, exponent)),
    }
}

fn logarithm(model: &mut ModelBuilder, base: f64, x: NodeId) -> NodeId {
    let natural = model.node(Node::Unary(Unary::Ln, x));
    let scale = model.constant(base.ln());
    model.node(Node::Div(natural, scale))
}

/// Why something that reads rows cannot stand here. Naming its column is the more helpful, where there is one.
fn outside_aggregates(expr: &Expr) -> QueryError {
    let first_operand = expr.0.args.first().unwrap_or(expr);
    if let Op::Column(name) = &first_operand.0.op {
        let name = name.escape_debug();
        return first_operand.invalid(format!("the column {name} must be inside an aggregate, such as avg({name})"));
    }
    if Rounding::of(expr).is_some() {
        return expr
            .invalid("a rounded aggregate can only be compared with a constant; to track it, leave it unrounded");
    }
    expr.invalid("this applies to rows, so it belongs inside an aggregate")
}
