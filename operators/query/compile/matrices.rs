//! Calls of the functions of a covariance matrix.

use super::rule::{RuleCompiler, resolve};
use crate::geometry::{NodeId, is_invertible, triangle};
use crate::query::error::QueryError;
use crate::query::expr::Expr;
use crate::query::functions::matrices::{Columns, MOST_COLUMNS, OfMatrix};
use crate::query::rows::compiler::Inputs;

const SINGULAR_REFERENCE: &str = "the reference's covariance has no inverse: it has too few rows, or a column is constant or follows from the others";

impl RuleCompiler<'_> {
    /// `args` are all of the call's, and `inputs` those that are read from rows.
    pub(super) fn of_matrix(
        &mut self,
        function: OfMatrix,
        args: &[Expr],
        inputs: &Inputs,
    ) -> Result<NodeId, QueryError> {
        let columns = self.columns(inputs)?;
        Ok(match function {
            OfMatrix::LargestEigenvalue => columns.largest_eigenvalue(&mut self.model),
            OfMatrix::ShareOfTrace => columns.share_of_trace(&mut self.model),
            OfMatrix::Coefficient => {
                let last = inputs.args.len() - 1;
                let place = self
                    .as_constant(&args[0])
                    .filter(|place| place.fract() == 0.0 && (0.0..=last as f64).contains(place));
                let problem =
                    || args[0].invalid(format!("say which coefficient first: 0 for the intercept, or 1 to {last}"));
                columns.coefficient(&mut self.model, place.ok_or_else(problem)? as usize)
            }
            OfMatrix::FromPoint => {
                let point = args.iter().skip(1).step_by(2).map(|coordinate| self.expression(coordinate));
                let point = point.collect::<Result<Vec<_>, _>>()?;
                columns.distance_to_point(&mut self.model, &point)
            }
            OfMatrix::FromReference => return Err(args[0].misplaced_reference()),
        })
    }

    /// `mahalanobis`, of the columns of the aggregate `call`.
    pub(super) fn distance_to_fit(&mut self, call: &Expr, fitted: &[f64]) -> Result<NodeId, QueryError> {
        let (parts, aggregate) = resolve(call).ok_or_else(|| call.invalid("this is not an aggregate"))?;
        let inputs = aggregate.inputs(self.model.rows, parts.args, Some(parts.filter));
        let columns = self.columns(&inputs)?;
        let size = inputs.args.len();
        if fitted.len() != size + triangle(size).count() || !is_invertible(size, &fitted[size..]) {
            return Err(call.invalid(SINGULAR_REFERENCE));
        }
        Ok(columns.distance_to_fit(&mut self.model, fitted))
    }

    fn columns(&mut self, inputs: &Inputs) -> Result<Columns, QueryError> {
        match inputs.args.get(MOST_COLUMNS) {
            Some((extra, _)) => {
                Err(extra.invalid(format!("this is beyond the limit of {MOST_COLUMNS} columns in a matrix")))
            }
            None => Columns::new(&mut self.model, inputs),
        }
    }
}
