//! Compiles what is outside aggregates into a function of the sites' sums.

use std::collections::HashMap;

use super::builder::ModelBuilder;
use super::error::QueryError;
use super::expr::{AggregateCall, Expr, Op};
use super::feed::Sketching;
use super::functions::definition::{Aggregate, Form, Gives};
use super::functions::moments;
use super::functions::quantile::{QuantileTest, Side};
use super::functions::rounding::Rounding;
use super::functions::table::find_aggregate;
use super::kernel::Type;
use super::rows::compiler::{Inputs, RowCompiler};
use super::rows::slot::Coding;
use super::rows::step::Register;
use super::rule::Rule;
use super::rule_plan::{Purpose, RulePlan};
use crate::geometry::{Node, NodeId, Relation, Tolerance, Unary};

/// The rule's plan, less its offset and names, and the registers that its terms sum.
pub(super) fn compile(
    rule: &Rule,
    rows: &mut RowCompiler,
    sketching: &Sketching,
) -> Result<(RulePlan, Vec<Register>), QueryError> {
    let model = ModelBuilder::new(rows, sketching);
    let mut compiler = RuleCompiler { model, negated: false, compiled: HashMap::new(), statistics: HashMap::new() };
    let purpose = match rule.tolerance {
        Some(tolerance) => compiler.tracked(rule, tolerance)?,
        None => compiler.watched(rule)?,
    };
    if compiler.model.is_empty() {
        return Err(rule.expr.invalid("the expression has no aggregate, so no row can change it"));
    }
    Ok(compiler.model.finish(purpose))
}

/// The order in which it visits operands decides that of the columns and terms, which release 0.1.0 fixed.
struct RuleCompiler<'a> {
    model: ModelBuilder<'a>,
    /// Whether an odd number of NOTs stand above the expression being compiled.
    negated: bool,
    /// By the expression's address, and whether it stands inside `overall`.
    compiled: HashMap<(usize, bool), NodeId>,
    statistics: HashMap<StatisticId, NodeId>,
}

/// What tells one statistic of cells from another.
#[derive(PartialEq, Eq, Hash)]
struct StatisticId {
    function: &'static str,
    slots: Vec<usize>,
    is_overall: bool,
}

impl RuleCompiler<'_> {
    fn tracked(&mut self, rule: &Rule, tolerance: Tolerance) -> Result<Purpose, QueryError> {
        if rule.hold > 0 || rule.clear.is_some() {
            return Err(rule.expr.invalid("a tracked value has no period to hold for and no condition to clear on"));
        }
        tolerance.check().map_err(|problem| rule.expr.invalid(problem))?;
        let value = self.expression(&rule.expr)?;
        self.model.subjects = vec![(value, None)];
        Ok(Purpose::Track { value, tolerance })
    }

    fn watched(&mut self, rule: &Rule) -> Result<Purpose, QueryError> {
        let condition = self.condition(&rule.expr)?;
        let latched = match &rule.clear {
            Some(clear) => self.latched(condition, clear)?,
            None => condition,
        };
        Ok(Purpose::Watch { condition, latched, hold: rule.hold })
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
    fn constant(&mut self, expr: &Expr, problem: &str) -> Result<f64, QueryError> {
        let value = self.expression(expr).ok().and_then(|node| self.model.as_constant(node));
        value.filter(|value| !value.is_nan()).ok_or_else(|| expr.invalid(problem))
    }

    fn expression(&mut self, expr: &Expr) -> Result<NodeId, QueryError> {
        let identity = (expr.address(), self.model.is_overall);
        if let Some(&node) = self.compiled.get(&identity) {
            return Ok(node);
        }
        let node = self.translate(expr)?;
        self.compiled.insert(identity, node);
        Ok(node)
    }

    /// Compiles something over the rows of all keys.
    fn overall(&mut self, compile: impl FnOnce(&mut Self) -> Result<NodeId, QueryError>) -> Result<NodeId, QueryError> {
        let was_overall = std::mem::replace(&mut self.model.is_overall, true);
        let compiled = compile(self);
        self.model.is_overall = was_overall;
        compiled
    }

    fn translate(&mut self, expr: &Expr) -> Result<NodeId, QueryError> {
        let args = &expr.0.args;
        match &expr.0.op {
            Op::Number(value) => Ok(self.model.constant(*value)),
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
            Op::Overall => self.overall(|compiler| compiler.expression(&args[0])),
            Op::JointMean { index } => self.joint_mean(args, *index),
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
    fn is_plain_cast(&mut self, expr: &Expr) -> bool {
        let (Op::Cast(cast), [operand]) = (&expr.0.op, &expr.0.args[..]) else { return false };
        let is_condition = self.model.rows.types.infer(operand) == Some(Type::Condition);
        let is_count = resolve(operand.inside_overall()).is_some_and(|(_, aggregate)| aggregate.gives == Gives::Count);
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

    /// Whether it is `overall` of a quantile or of a rounded value, which have no node but in a comparison with a constant.
    fn is_overall_test(&mut self, expr: &Expr) -> bool {
        let inner = expr.inside_overall();
        let is_quantile = resolve(inner).is_some_and(|(_, aggregate)| matches!(aggregate.form, Form::Quantile(_)));
        expr.0.op == Op::Overall && (is_quantile || (Rounding::of(inner).is_some() && !self.is_plain_cast(inner)))
    }

    fn comparison(&mut self, relation: Relation, a: &Expr, b: &Expr) -> Result<NodeId, QueryError> {
        // A constant is the same in every scope, so the whole comparison can move inside.
        if self.is_overall_test(a) || self.is_overall_test(b) {
            return self.overall(|compiler| compiler.comparison(relation, a.inside_overall(), b.inside_overall()));
        }
        if let Some(test) = self.quantile_test(a, b)? {
            return self.quantile_on_left(&test, relation);
        }
        if let Some(test) = self.quantile_test(b, a)? {
            return self.quantile_on_right(&test, relation);
        }
        if let Some(rounding) = Rounding::of(a).filter(|_| !self.is_plain_cast(a)) {
            return self.rounded_comparison(&rounding, relation, b);
        }
        if let Some(rounding) = Rounding::of(b).filter(|_| !self.is_plain_cast(b)) {
            let Some(opposite) = opposite(relation) else { return self.rounded_comparison(&rounding, relation, a) };
            let exceeds = self.rounded_comparison(&rounding, opposite, a)?;
            return Ok(self.model.node(Node::Not(exceeds)));
        }
        // Comparisons inside the operands come later in the list than this one.
        let place = self.model.subjects.len();
        let a = self.expression(a)?;
        let b = self.expression(b)?;
        let subject = match self.model.as_constant(a) {
            Some(threshold) => (b, Some(threshold)),
            None => (a, self.model.as_constant(b)),
        };
        self.model.subjects.insert(place, subject);
        Ok(self.model.compare(relation, a, b))
    }

    fn rounded_comparison(
        &mut self,
        rounding: &Rounding,
        relation: Relation,
        other: &Expr,
    ) -> Result<NodeId, QueryError> {
        if relation == Relation::Equal {
            let reaches = self.rounded_comparison(rounding, Relation::AtLeast, other)?;
            let passes = self.rounded_comparison(rounding, Relation::Above, other)?;
            let stops = self.model.node(Node::Not(passes));
            return Ok(self.model.node(Node::And(reaches, stops)));
        }
        let level = self.constant(other, "a rounded aggregate can only be compared with a constant")?;
        let decimals = rounding.decimals.map(|decimals| self.constant(decimals, "the decimals must be a constant"));
        let edge = rounding.edge(relation, level, decimals.transpose()?);
        let edge = edge.ok_or_else(|| other.invalid("no rounded value is on each side of this"))?;
        let operand = self.expression(rounding.operand)?;
        self.model.subjects.push((operand, Some(edge)));
        // Where the edge is just past a round number, a value that is exactly that number must be seen not to pass.
        let (relation, edge) = if edge.next_down().fract() == 0.0 {
            (Relation::Above, edge.next_down())
        } else {
            (Relation::AtLeast, edge)
        };
        let edge = self.model.constant(edge);
        Ok(self.model.compare(relation, operand, edge))
    }

    /// `None` unless `expr` is a quantile.
    fn quantile_test<'e>(&mut self, expr: &'e Expr, other: &Expr) -> Result<Option<QuantileTest<'e>>, QueryError> {
        let Some((call, aggregate)) = resolve(expr) else { return Ok(None) };
        let Form::Quantile(fixed) = aggregate.form else { return Ok(None) };
        let level = self.constant(other, "a quantile, min or max can only be compared with a constant")?;
        let quantile = match fixed {
            Some(quantile) => quantile,
            None => self.constant(&call.args[1], "the quantile must be a constant")?,
        };
        if !(0.0..=1.0).contains(&quantile) {
            return Err(expr.invalid("the quantile must be from 0 to 1"));
        }
        Ok(Some(QuantileTest {
            inputs: aggregate.inputs(self.model.rows, call.args, Some(call.filter)),
            quantile,
            level,
            exact_level: if let Op::Integer(integer) = other.0.op { Some(integer) } else { None },
        }))
    }

    fn quantile_on_left(&mut self, test: &QuantileTest, relation: Relation) -> Result<NodeId, QueryError> {
        if relation == Relation::Equal {
            return test.equals(&mut self.model);
        }
        // `x < c` arrives as `NOT x >= c`, so the negation tells which side the user asked about.
        let shown = if self.negated { Side::Low } else { Side::High };
        test.exceeds(&mut self.model, relation, shown)
    }

    fn quantile_on_right(&mut self, test: &QuantileTest, relation: Relation) -> Result<NodeId, QueryError> {
        let Some(opposite) = opposite(relation) else { return test.equals(&mut self.model) };
        let shown = if self.negated { Side::High } else { Side::Low };
        let exceeds = test.exceeds(&mut self.model, opposite, shown)?;
        Ok(self.model.node(Node::Not(exceeds)))
    }

    fn aggregate(&mut self, expr: &Expr) -> Result<NodeId, QueryError> {
        let (call, aggregate) = resolve(expr).ok_or_else(|| expr.invalid("this is not an aggregate"))?;
        let name = call.name;
        let inputs = aggregate.inputs(self.model.rows, call.args, Some(call.filter));
        match aggregate.form {
            Form::Sums(compile) => compile(&mut self.model, &inputs),
            Form::Cells(Coding::Amount, _) if self.model.sketching.holds_rows => {
                moments::total(&mut self.model, &inputs)
            }
            Form::Cells(coding, compile) => {
                let slots = self.model.rows.add_slots(&inputs, coding)?;
                let identity = StatisticId { function: name, slots: slots.clone(), is_overall: self.model.is_overall };
                if let Some(&known) = self.statistics.get(&identity) {
                    return Ok(known);
                }
                let node = compile(&mut self.model, slots)?;
                self.statistics.insert(identity, node);
                Ok(node)
            }
            Form::Quantile(_) => {
                let problem = format!("{name} can only be compared with a constant, which is a question about counts");
                Err(expr.invalid(problem))
            }
            Form::SketchOnly(_) => {
                Err(expr.invalid(format!("{name} cannot be watched or tracked; a sketch job answers it")))
            }
        }
    }

    fn joint_mean(&mut self, columns: &[Expr], index: usize) -> Result<NodeId, QueryError> {
        let inputs = Inputs { args: columns.iter().map(|column| (column, Type::Number)).collect(), filter: None };
        let (count, sums) = self.model.count_and_sums(&inputs)?;
        let sum = self.model.total(sums[index]);
        let rows = self.model.total(count);
        Ok(self.model.node(Node::Div(sum, rows)))
    }
}

/// `c > x` is `NOT x >= c`, and `c >= x` is `NOT x > c`. Equality needs no turning round.
fn opposite(relation: Relation) -> Option<Relation> {
    match relation {
        Relation::Equal => None,
        Relation::Above => Some(Relation::AtLeast),
        Relation::AtLeast => Some(Relation::Above),
    }
}

fn resolve(expr: &Expr) -> Option<(AggregateCall<'_>, Aggregate)> {
    let call = expr.as_aggregate()?;
    Some((call, find_aggregate(call.name, call.args.len())?))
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
