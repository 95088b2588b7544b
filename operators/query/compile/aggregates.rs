//! Calls of aggregates. The table of functions says which form each has.

use super::rule::{RuleCompiler, resolve};
use crate::geometry::{Contrast, Node, NodeId, Rank};
use crate::query::builder::ModelBuilder;
use crate::query::error::QueryError;
use crate::query::expr::{AggregateCall, Expr, Op};
use crate::query::functions::contrast::{self, Source};
use crate::query::functions::definition::{Aggregate, Form, OfCells};
use crate::query::functions::quantile::as_ratio;
use crate::query::functions::{cells, moments};
use crate::query::kernel::Type;
use crate::query::rows::compiler::Inputs;
use crate::query::rows::slot::Coding;

impl RuleCompiler<'_> {
    pub(super) fn aggregate(&mut self, expr: &Expr) -> Result<NodeId, QueryError> {
        let (call, aggregate) = resolve(expr).ok_or_else(|| expr.invalid("this aggregate needs more arguments"))?;
        let name = call.name;
        let inputs = aggregate.inputs(self.model.rows, call.args, Some(call.filter));
        let is_bare = |arg: &Expr| contrast::value_of(arg).address() == arg.address();
        match aggregate.form {
            Form::Sums(compile) => compile(&mut self.model, &inputs),
            Form::Cells(Coding::Amount, _) if self.model.sketching.holds_rows => {
                moments::total(&mut self.model, &inputs)
            }
            Form::Cells(coding, compile) => self.of_cells(name, &inputs, coding, compile),
            // Between two columns of the same rows, it takes those in which neither is NULL.
            Form::Contrast(Contrast::Kl) if call.args.iter().all(is_bare) => {
                self.of_cells(name, &inputs, Coding::Category, cells::divergence)
            }
            Form::Contrast(contrast) => self.contrast(contrast, call),
            Form::Quantile(_) => {
                let (part, whole) = as_ratio(self.quantile_of(call, aggregate)?);
                let rank = Rank::new(part, whole);
                let grid = self.grid;
                let slot = self.model.rows.add_slots(&inputs, Coding::Point(grid))?[0];
                self.once(&format!("{rank:?} of {slot}"), |model| Ok(cells::quantile(model, slot, rank, grid)))
            }
            Form::Matrix(function) => self.of_matrix(function, call.args, &inputs),
            Form::SketchOnly(_) => {
                Err(expr.invalid(format!("{name} cannot be watched or tracked; a sketch job answers it")))
            }
        }
    }

    /// Which quantile a call is, from 0 to 1.
    pub(super) fn quantile_of(&mut self, call: AggregateCall, aggregate: Aggregate) -> Result<f64, QueryError> {
        if let Form::Quantile(Some(fixed)) = aggregate.form {
            return Ok(fixed);
        }
        let quantile = self.constant(&call.args[1], "the quantile must be a constant")?;
        if (0.0..=1.0).contains(&quantile) {
            Ok(quantile)
        } else {
            Err(call.args[1].invalid("the quantile must be from 0 to 1"))
        }
    }

    /// Adds a statistic of cells, unless the rule has one of this description over the same rows.
    fn once(
        &mut self,
        description: &str,
        add: impl FnOnce(&mut ModelBuilder) -> Result<NodeId, QueryError>,
    ) -> Result<NodeId, QueryError> {
        let identity = format!("{description} over {}, {}", self.model.lookback, self.model.is_overall);
        if let Some(&known) = self.statistics.get(&identity) {
            return Ok(known);
        }
        let node = add(&mut self.model)?;
        self.statistics.insert(identity, node);
        Ok(node)
    }

    fn of_cells(
        &mut self,
        name: &str,
        inputs: &Inputs,
        coding: Coding,
        compile: OfCells,
    ) -> Result<NodeId, QueryError> {
        let slots = self.model.rows.add_slots(inputs, coding)?;
        self.once(&format!("{name} of {slots:?}"), |model| compile(model, slots))
    }

    fn contrast(&mut self, contrast: Contrast, call: AggregateCall) -> Result<NodeId, QueryError> {
        let reading = contrast::reading(contrast, self.model.rows, call.args);
        let first = self.source(&call.args[0], call.filter, reading)?;
        let second = self.source(&call.args[1], call.filter, reading)?;
        if let (Source::Fixed(_), Source::Fixed(_)) = (first, second) {
            return Err(call.args[1].invalid("only one of the two spreads can be the reference's"));
        }
        let description = format!("{contrast:?} of {first:?} and {second:?}");
        self.once(&description, |model| Ok(contrast::between(model, contrast, [first, second])))
    }

    /// A spread from before the first row has no rows, which makes a contrast NULL with no test of the job's age.
    fn source<'e>(
        &mut self,
        mut arg: &'e Expr,
        filter: &Expr,
        (read_as, coding): (Type, Coding),
    ) -> Result<Source<'e>, QueryError> {
        let mut lookback = self.model.lookback;
        while let Op::Last(_) | Op::Ago(_) = arg.0.op {
            lookback = self.lookback_inside(arg, lookback)?;
            arg = &arg.0.args[0];
        }
        match &arg.0.op {
            Op::Spread(counts) => Ok(Source::Fixed(counts)),
            Op::Overall => Err(arg.invalid("overall stands around the whole call, as in overall(psi(x, y))")),
            _ => {
                let inputs = Inputs { args: vec![(arg, read_as)], filter: Some(filter) };
                Ok(Source::Rows { slot: self.model.rows.add_slots(&inputs, coding)?[0], lookback })
            }
        }
    }

    pub(super) fn joint_mean(&mut self, columns: &[Expr], index: usize) -> Result<NodeId, QueryError> {
        let inputs = Inputs { args: columns.iter().map(|column| (column, Type::Number)).collect(), filter: None };
        let (count, sums) = self.model.count_and_sums(&inputs)?;
        let sum = self.model.total(sums[index]);
        let rows = self.model.total(count);
        Ok(self.model.node(Node::Div(sum, rows)))
    }
}
