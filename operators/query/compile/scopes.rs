//! `overall`, `last` and `ago`, which say what rows the aggregates inside them are over.

use super::rule::RuleCompiler;
use crate::geometry::{Node, NodeId};
use crate::query::error::QueryError;
use crate::query::expr::{Expr, Op};
use crate::query::lookback::Lookback;

/// A site takes a step in each of them at every tick.
const MOST_LOOKBACKS: usize = 256;

impl RuleCompiler<'_> {
    /// Compiles something as if it stood inside one of those calls.
    pub(super) fn within(
        &mut self,
        call: &Expr,
        compile: impl FnOnce(&mut Self) -> Result<NodeId, QueryError>,
    ) -> Result<NodeId, QueryError> {
        let was_overall = self.model.is_overall;
        let outer = self.model.lookback;
        let inner = self.lookback_inside(call, outer)?;
        self.model.is_overall |= call.0.op == Op::Overall;
        self.model.lookback = inner;
        let compiled = compile(self);
        self.model.is_overall = was_overall;
        self.model.lookback = outer;
        if inner.lag == outer.lag {
            return compiled;
        }
        let condition = self.model.node(Node::Aged(inner.lag));
        let null = self.model.constant(f64::NAN);
        Ok(self.model.node(Node::Select { condition, then: compiled?, otherwise: null }))
    }

    /// That of the argument of a call, which is itself over `outer`.
    pub(super) fn lookback_inside(&self, call: &Expr, outer: Lookback) -> Result<Lookback, QueryError> {
        let (Op::Last(length) | Op::Ago(length)) = call.0.op else { return Ok(outer) };
        if self.model.rows.lookbacks.len() >= MOST_LOOKBACKS {
            return Err(call.invalid(format!("the job has more than the limit of {MOST_LOOKBACKS} windows")));
        }
        let window = self.framing.window_of(length).map_err(|problem| call.invalid(problem))?;
        if let Op::Last(_) = call.0.op {
            return Ok(Lookback { window, ..outer });
        }
        let lag = Lookback { window, ..outer }.reach().filter(|&lag| lag < u64::MAX);
        Ok(Lookback { lag: lag.ok_or_else(|| call.invalid("this reaches back before any tick"))?, ..outer })
    }

    /// A grouped job counts the rows of every window, which in a pane only a term can do.
    pub(super) fn count_rows_of_each_window(&mut self) {
        let home = self.model.lookback;
        let every_row = self.model.rows.node(Node::Constant(1.0));
        for place in self.model.used_lookbacks(true) {
            self.model.lookback = self.model.rows.lookbacks[place];
            self.model.count(every_row);
        }
        self.model.lookback = home;
    }

    /// A rule over all rows is about every key that has had one. Only a total makes a snapshot say from when it knows.
    pub(super) fn store_rows_so_far(&mut self) {
        let used = self.model.used_lookbacks(false);
        let has_a_total = used.into_iter().any(|place| self.model.rows.lookbacks[place].is_total());
        if self.model.lookback.is_total() && !has_a_total {
            let every_row = self.model.rows.node(Node::Constant(1.0));
            self.model.count(every_row);
        }
    }
}
