//! A comparison of a rounded aggregate with a constant, which is a comparison of the aggregate itself with another.

use jiff::tz::TimeZone;

use crate::geometry::Relation;
use crate::query::datum::Datum;
use crate::query::expr::{Expr, Op};
use crate::query::kernel::{Kernel, Operands, Output, RowFunction};
use crate::query::scalars::values::rounded;

/// Each function that rounds has a finite value up to here, which is beyond any total.
const FURTHEST: f64 = 1e35;

/// A call of a function that rounds.
pub(in crate::query) struct Rounding<'a> {
    function: &'static RowFunction,
    pub(in crate::query) operand: &'a Expr,
    pub(in crate::query) decimals: Option<&'a Expr>,
}

impl<'a> Rounding<'a> {
    pub(in crate::query) fn of(expr: &'a Expr) -> Option<Self> {
        let (Op::OnRows(function) | Op::Cast(function)) = expr.0.op else { return None };
        let args = &expr.0.args;
        function.is_rounding.then(|| Self { function, operand: &args[0], decimals: args.get(1) })
    }

    /// The least operand whose rounded value is above, or at least, `level`. `None` if that is out of reach.
    pub(in crate::query) fn edge(&self, relation: Relation, level: f64, decimals: Option<f64>) -> Option<f64> {
        let passes = |operand: f64| relation.apply(self.apply(operand, decimals), level) == 1.0;
        if passes(-FURTHEST) || !passes(FURTHEST) {
            return None;
        }
        let mut failing = -FURTHEST;
        let mut passing = FURTHEST;
        while failing.next_up() < passing {
            let middle = failing.midpoint(passing);
            if passes(middle) {
                passing = middle;
            } else {
                failing = middle;
            }
        }
        Some(passing)
    }

    fn apply(&self, operand: f64, decimals: Option<f64>) -> f64 {
        let compute = match self.function.kernel {
            Kernel::Double(compute) => return compute(operand),
            Kernel::Strict(compute) | Kernel::SeesNulls(compute) | Kernel::Arithmetic(compute, _) => compute,
        };
        let values: Vec<Datum> = [operand].into_iter().chain(decimals).map(Datum::Number).collect();
        match compute(&Operands { values: &values, regex: None, zone: &TimeZone::UTC }) {
            Ok(Output::Datum(datum)) => rounded(datum),
            _ => f64::NAN,
        }
    }
}
