//! Every function of the language: its name, its arguments and how it compiles.

use super::definition::Form::{Cells, Quantile, SketchOnly, Sums};
use super::definition::Reading::{Constant, Natural, Own, Shared};
use super::definition::Scalar::{Binary, Fold, OnRows, Unary};
use super::definition::{Aggregate, Definition, Form, Function, Reading, Scalar};
use super::{cells, moments};
use crate::query::expr::{Expr, Op};
use crate::query::kernel::{Kernel, RowFunction};
use crate::query::rows::compiler::Type;
use crate::query::rows::slot::Coding::{Amount, Category, Hash};

const NUMBER: Reading = Reading::As(Type::Number);
const CONDITION: Reading = Reading::As(Type::Condition);

/// `ILIKE` is written with it.
pub(in crate::query) const LOWER: RowFunction = RowFunction { name: "lower", kernel: Kernel::Text(str::to_lowercase) };

static FUNCTIONS: &[Function] = &[
    scalar("pow", Binary(|x, y| x.pow(y))),
    scalar("power", Binary(|x, y| x.pow(y))),
    scalar("sqrt", Unary(Expr::sqrt)),
    scalar("ln", Unary(Expr::ln)),
    scalar("log2", Unary(|x| Expr::new(Op::Log(2.0), [x.clone()]))),
    scalar("log10", Unary(|x| Expr::new(Op::Log(10.0), [x.clone()]))),
    scalar("exp", Unary(Expr::exp)),
    scalar("abs", Unary(Expr::abs)),
    scalar("sin", Unary(Expr::sin)),
    scalar("cos", Unary(Expr::cos)),
    scalar("least", Fold(|a, b| a.least(b))),
    scalar("greatest", Fold(|a, b| a.greatest(b))),
    scalar("coalesce", Fold(|a, b| a.null_test().then_else(b, a))),
    scalar("nullif", Binary(|x, y| x.equals(y).then_else(f64::NAN, x))),
    scalar("floor", OnRows(Kernel::Number(f64::floor))),
    scalar(LOWER.name, OnRows(LOWER.kernel)),
    scalar("list_contains", Binary(|list, item| list.with(Op::ListContains, item))),
    scalar("has_word", Binary(|text, word| text.with(Op::HasWord, word))),
    counter("count", &[Natural], Sums(moments::count)),
    aggregate("sum", &[NUMBER], Sums(moments::sum)),
    aggregate("avg", &[NUMBER], Sums(moments::mean)),
    aggregate("var_pop", &[NUMBER], Sums(moments::population_covariance)),
    aggregate("var_samp", &[NUMBER], Sums(moments::sample_covariance)),
    aggregate("stddev_pop", &[NUMBER], Sums(moments::population_deviation)),
    aggregate("stddev_samp", &[NUMBER], Sums(moments::sample_deviation)),
    aggregate("covar_pop", &[NUMBER, NUMBER], Sums(moments::population_covariance)),
    aggregate("covar_samp", &[NUMBER, NUMBER], Sums(moments::sample_covariance)),
    aggregate("corr", &[NUMBER, NUMBER], Sums(moments::correlation)),
    aggregate("regr_slope", &[NUMBER, NUMBER], Sums(moments::slope)),
    aggregate("regr_r2", &[NUMBER, NUMBER], Sums(moments::fit)),
    aggregate("cosine", &[NUMBER, NUMBER], Sums(moments::cosine)),
    aggregate("chi2", &[CONDITION, CONDITION], Sums(moments::chi_square)),
    aggregate("entropy", &[Shared], Cells(Category, cells::entropy)),
    aggregate("kl", &[Shared, Shared], Cells(Category, cells::divergence)),
    aggregate("mutual_info", &[Own, Own], Cells(Category, cells::mutual_information)),
    aggregate("quantile_disc", &[NUMBER, Constant], Quantile(None)),
    aggregate("min", &[NUMBER], Quantile(Some(0.0))),
    aggregate("max", &[NUMBER], Quantile(Some(1.0))),
    counter("approx_count", &[CONDITION], Cells(Amount, cells::wave)),
    aggregate("approx_sum", &[NUMBER], Cells(Amount, cells::wave)),
    aggregate("approx_count_distinct", &[Own], Cells(Hash, cells::distinct)),
    aggregate("approx_self_join", &[Own], Cells(Hash, cells::self_join)),
    aggregate("approx_join", &[Shared, Shared], Cells(Hash, cells::join)),
    aggregate("approx_count_distinct_fm", &[Own], SketchOnly(Hash)),
    aggregate("approx_count_distinct_ams", &[Own], SketchOnly(Hash)),
    aggregate("approx_count_union", &[CONDITION], SketchOnly(Amount)),
    aggregate("approx_l2_distance", &[Shared, Shared], SketchOnly(Hash)),
    aggregate("approx_count_once", &[Own], SketchOnly(Hash)),
    aggregate("approx_sum_once", &[Own, NUMBER], SketchOnly(Hash)),
    aggregate("approx_top_k", &[Own, Constant], SketchOnly(Hash)),
    aggregate("sample", &[Own, Constant], SketchOnly(Hash)),
];

const fn scalar(name: &'static str, scalar: Scalar) -> Function {
    Function { name, definition: Definition::Scalar(scalar) }
}

const fn aggregate(name: &'static str, readings: &'static [Reading], form: Form) -> Function {
    Function { name, definition: Definition::Aggregate(Aggregate { readings, takes_star: false, form }) }
}

/// An aggregate that also takes `*`.
const fn counter(name: &'static str, readings: &'static [Reading], form: Form) -> Function {
    Function { name, definition: Definition::Aggregate(Aggregate { readings, takes_star: true, form }) }
}

pub(in crate::query) fn find(name: &str) -> Option<&'static Function> {
    FUNCTIONS.iter().find(|function| function.name == name)
}

pub(in crate::query) fn find_aggregate(name: &str) -> Option<&'static Aggregate> {
    match &find(name)?.definition {
        Definition::Aggregate(aggregate) => Some(aggregate),
        Definition::Scalar(_) => None,
    }
}

/// The name that is most like an unknown one.
pub(in crate::query) fn nearest(unknown: &str) -> &'static str {
    let likeness = |name: &str| strsim::jaro_winkler(name, unknown);
    let names = FUNCTIONS.iter().map(|function| function.name);
    names.max_by(|a, b| likeness(a).total_cmp(&likeness(b))).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_function_is_found_by_its_name() {
        for function in FUNCTIONS {
            let found = find(&function.name.to_lowercase());
            assert!(found.is_some_and(|found| std::ptr::eq(found, function)), "{}", function.name);
        }
    }
}
