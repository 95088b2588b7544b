//! Comparisons. One of a quantile or of a rounded value with a constant becomes a simpler question.

use super::rule::{RuleCompiler, is_quantile, resolve};
use crate::geometry::{Node, NodeId, Relation};
use crate::query::error::QueryError;
use crate::query::expr::{Expr, Op};
use crate::query::functions::quantile::{QuantileTest, Side};
use crate::query::functions::rounding::Rounding;
use crate::query::lookback::Lookback;

impl RuleCompiler<'_> {
    /// What stands in `overall`, `last` or `ago`, if that comes down to a quantile or a rounded value, and `other` is a
    /// constant.
    fn rescoped_test<'e>(&mut self, expr: &'e Expr, other: &Expr) -> Option<&'e Expr> {
        let inner = expr.rescoped()?;
        let tested = inner.innermost();
        let is_rounded = Rounding::of(tested).is_some() && !self.is_plain_cast(tested);
        (is_rounded || (is_quantile(tested) && self.as_constant(other).is_some())).then_some(inner)
    }

    pub(super) fn comparison(&mut self, relation: Relation, a: &Expr, b: &Expr) -> Result<NodeId, QueryError> {
        // A constant is the same over any rows, so the whole comparison can move inside.
        if let Some(inner) = self.rescoped_test(a, b) {
            return self.within(a, |compiler| compiler.comparison(relation, inner, b));
        }
        if let Some(inner) = self.rescoped_test(b, a) {
            return self.within(b, |compiler| compiler.comparison(relation, a, inner));
        }
        if let Some(test) = self.quantile_test(a, b)? {
            return self.quantile_on_left(&test, relation).inspect(|_| self.note_tested(a, &test));
        }
        if let Some(test) = self.quantile_test(b, a)? {
            return self.quantile_on_right(&test, relation).inspect(|_| self.note_tested(b, &test));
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

    /// `None` unless `expr` is a quantile, and `other` a constant.
    fn quantile_test<'e>(&mut self, expr: &'e Expr, other: &Expr) -> Result<Option<QuantileTest<'e>>, QueryError> {
        let Some((call, aggregate)) = resolve(expr).filter(|_| is_quantile(expr)) else { return Ok(None) };
        let Some(level) = self.as_constant(other) else { return Ok(None) };
        let quantile = self.quantile_of(call, aggregate)?;
        Ok(Some(QuantileTest {
            inputs: aggregate.inputs(self.model.rows, call.args, Some(call.filter)),
            quantile,
            level,
            exact_level: if let Op::Integer(integer) = other.0.op { Some(integer) } else { None },
        }))
    }

    /// Remembers a quantile whose test has just been compiled, if it is the first.
    fn note_tested(&mut self, quantile: &Expr, test: &QuantileTest) {
        let Lookback { window, lag } = self.model.lookback;
        let Some(&(share, _)) = self.model.subjects.last().filter(|_| !self.model.is_overall) else { return };
        let in_window = quantile.last(window);
        let quantile = if lag > 0 { in_window.ago(lag) } else { in_window };
        self.tested_quantile.get_or_insert((share, (quantile, test.level)));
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
}

/// `c > x` is `NOT x >= c`, and `c >= x` is `NOT x > c`. Equality needs no turning round.
fn opposite(relation: Relation) -> Option<Relation> {
    match relation {
        Relation::Equal => None,
        Relation::Above => Some(Relation::AtLeast),
        Relation::AtLeast => Some(Relation::Above),
    }
}
