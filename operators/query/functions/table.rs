//! Every function of the language: its name, its arguments and how it compiles. `scalars` lists those of single rows.

use std::f64::consts::PI;

use super::definition::Form::{Cells, Contrast, Matrix, Quantile, SketchOnly, Sums};
use super::definition::Reading::{Constant, Natural, Own, Shared, Shown};
use super::definition::Scalar::{Binary, Fold, OnRows, Unary, Varying};
use super::definition::{Aggregate, Definition, Form, Gives, Reading, Scalar};
use super::matrices::OfMatrix;
use super::{association, cells, lengths, moments, rewrites};
use crate::geometry::Contrast::{Js, Kl, Ks, Psi};
use crate::query::expr::{Expr, Op};
use crate::query::kernel::{RowFunction, Type};
use crate::query::rows::slot::Coding::{Amount, Category, Hash};
use crate::query::scalars::{numbers, patterns, texts, times};

const NUMBER: Reading = Reading::As(Type::Number);
const CONDITION: Reading = Reading::As(Type::Condition);
/// A name is near another if at most one in so many of its letters has to change.
const LETTERS_FOR_A_SLIP: usize = 3;

/// The name is in lower case. Durable names hold it, so it must keep its meaning.
type Function = (&'static str, Definition);

static FUNCTIONS: &[Function] = &[
    scalar("pow", Binary(|x, y| x.pow(y))),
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
    scalar("coalesce", Fold(|a, b| a.coalesce(b))),
    scalar("nullif", Binary(|x, y| x.equals(y).then_else(f64::NAN, x))),
    scalar("if", Varying(rewrites::choice)),
    scalar("log", Varying(rewrites::logarithm)),
    scalar("pi", Varying(|args| args.is_empty().then(|| Ok(PI.into())))),
    scalar("tan", Unary(|x| x.sin() / x.cos())),
    scalar("degrees", Unary(|x| x * (180.0 / PI))),
    scalar("radians", Unary(|x| x * (PI / 180.0))),
    scalar("sign", Unary(rewrites::sign)),
    scalar("epoch", Unary(rewrites::epoch)),
    scalar("date", Unary(rewrites::date)),
    scalar("date_part", Varying(rewrites::date_part)),
    scalar("list_contains", Binary(|list, item| list.list_contains(item))),
    scalar("list_extract", Binary(|list, place| list.with(Op::ListItem, place))),
    scalar("array_length", Unary(|list| Expr::new(Op::ListLength, [list.clone()]))),
    scalar("string_split", Binary(|text, separator| text.with(Op::Split, separator))),
    scalar("has_word", Binary(|text, word| text.with(Op::HasWord, word))),
    scalar("words", Unary(Expr::words)),
    scalar("unnest", Unary(Expr::unnest)),
    scalar("overall", Unary(Expr::overall)),
    scalar("last", Varying(lengths::last)),
    scalar("ago", Varying(lengths::ago)),
    scalar("reference", Unary(Expr::reference)),
    scalar("ntile_of", Varying(lengths::ntile_of)),
    scalar("bucket", OnRows(&numbers::BUCKET)),
    giving(Gives::Count, counter("count", &[Natural], Sums(moments::count))),
    aggregate("sum", &[NUMBER], Sums(moments::sum)),
    aggregate("increase", &[NUMBER], Sums(moments::increase)),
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
    aggregate("regr_intercept", &[NUMBER, NUMBER], Sums(moments::intercept)),
    aggregate("regr_count", &[NUMBER, NUMBER], Sums(moments::count)),
    aggregate("regr_avgy", &[NUMBER, NUMBER], Sums(moments::mean)),
    aggregate("regr_avgx", &[NUMBER, NUMBER], Sums(moments::mean_of_second)),
    aggregate("regr_syy", &[NUMBER, NUMBER], Sums(moments::comoment::<0, 0>)),
    aggregate("regr_sxy", &[NUMBER, NUMBER], Sums(moments::comoment::<0, 1>)),
    aggregate("regr_sxx", &[NUMBER, NUMBER], Sums(moments::comoment::<1, 1>)),
    aggregate("sem", &[NUMBER], Sums(moments::standard_error)),
    giving(Gives::Count, aggregate("count_if", &[CONDITION], Sums(moments::sum))),
    giving(Gives::Condition, aggregate("bool_or", &[CONDITION], Sums(moments::any))),
    giving(Gives::Condition, aggregate("bool_and", &[CONDITION], Sums(moments::all))),
    aggregate("cosine", &[NUMBER, NUMBER], Sums(moments::cosine)),
    of_matrix("max_eigenvalue", &[NUMBER], 1, OfMatrix::LargestEigenvalue),
    of_matrix("max_eigenvalue_share", &[NUMBER], 1, OfMatrix::ShareOfTrace),
    of_matrix("regr_coefficient", &[Constant, NUMBER, NUMBER], 1, OfMatrix::Coefficient),
    of_matrix("mahalanobis", &[NUMBER], 1, OfMatrix::FromReference),
    of_matrix("mahalanobis_from", &[NUMBER, Constant], 2, OfMatrix::FromPoint),
    aggregate("chi2", &[CONDITION, CONDITION], Sums(moments::chi_square)),
    aggregate("entropy", &[Shared], Cells(Category, cells::entropy)),
    aggregate("kl", &[Shared, Shared], Contrast(Kl)),
    aggregate("psi", &[Shared, Shared], Contrast(Psi)),
    aggregate("js", &[Shared, Shared], Contrast(Js)),
    aggregate("ks", &[NUMBER, NUMBER], Contrast(Ks)),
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
    aggregate("approx_top_k", &[Shown, Constant], SketchOnly(Hash)),
    aggregate("sample", &[Shown, Constant], SketchOnly(Hash)),
];

/// Aggregates of two arguments that may leave one out, which is then whether a row has the key.
static AGAINST_THE_KEY: &[Function] = &[
    aggregate("chi2", &[CONDITION], Sums(association::chi_square)),
    aggregate("mutual_info", &[CONDITION], Sums(association::mutual_information)),
];

/// Each function that has other names, and those.
static ALIASES: &[(&str, &[&str])] = &[
    ("avg", &["mean", "favg"]),
    ("sum", &["fsum", "kahan_sum", "sumkahan"]),
    ("stddev_samp", &["stddev"]),
    ("var_samp", &["variance"]),
    ("count_if", &["countif"]),
    ("quantile_disc", &["quantile"]),
    ("pow", &["power"]),
    ("ceil", &["ceiling"]),
    ("coalesce", &["ifnull"]),
    ("lower", &["lcase"]),
    ("upper", &["ucase"]),
    ("length", &["len", "char_length", "character_length"]),
    ("substring", &["substr"]),
    ("strpos", &["instr", "position"]),
    ("starts_with", &["prefix"]),
    ("ends_with", &["suffix"]),
    ("list_contains", &["list_has", "array_contains", "array_has"]),
    ("string_split", &["str_split", "string_to_array", "split"]),
    ("list_extract", &["list_element", "array_extract"]),
    ("date_part", &["datepart"]),
    ("date_diff", &["datediff"]),
    ("date_trunc", &["datetrunc"]),
    ("day", &["dayofmonth"]),
    ("dayofweek", &["weekday"]),
    ("week", &["weekofyear"]),
];

const fn scalar(name: &'static str, scalar: Scalar) -> Function {
    (name, Definition::Scalar(scalar))
}

const fn aggregate(name: &'static str, readings: &'static [Reading], form: Form) -> Function {
    (name, Definition::Aggregate(Aggregate { readings, repeats: 0, takes_star: false, form, gives: Gives::Number }))
}

/// An aggregate that also takes `*`.
const fn counter(name: &'static str, readings: &'static [Reading], form: Form) -> Function {
    (name, Definition::Aggregate(Aggregate { readings, repeats: 0, takes_star: true, form, gives: Gives::Number }))
}

const fn of_matrix(name: &'static str, readings: &'static [Reading], repeats: usize, function: OfMatrix) -> Function {
    let form = Matrix(function);
    (name, Definition::Aggregate(Aggregate { readings, repeats, takes_star: false, form, gives: Gives::Number }))
}

/// An aggregate whose value is not just any number.
const fn giving(gives: Gives, (name, definition): Function) -> Function {
    match definition {
        Definition::Aggregate(aggregate) => (name, Definition::Aggregate(Aggregate { gives, ..aggregate })),
        Definition::Scalar(_) => panic!("only an aggregate has its type in this table"),
    }
}

fn all() -> impl Iterator<Item = Function> {
    let on_rows = [numbers::FUNCTIONS, texts::FUNCTIONS, patterns::FUNCTIONS, times::FUNCTIONS].into_iter().flatten();
    FUNCTIONS.iter().copied().chain(on_rows.map(|function| scalar(function.name, OnRows(function))))
}

/// By any of its names.
pub(in crate::query) fn find(name: &str) -> Option<Function> {
    let own_name = ALIASES.iter().find(|(_, aliases)| aliases.contains(&name)).map_or(name, |(own, _)| own);
    all().find(|(known, _)| *known == own_name)
}

/// A function of rows that a tree may hold, by its own name.
pub(in crate::query) fn find_on_rows(name: &str) -> Option<&'static RowFunction> {
    match find(name) {
        Some((_, Definition::Scalar(OnRows(function)))) => Some(function),
        _ => [&times::EPOCH, &times::SECONDS_AFTER, &times::DATE].into_iter().find(|function| function.name == name),
    }
}

/// The forms of an aggregate, by its own name. Each takes another number of arguments.
pub(in crate::query) fn aggregate_forms(name: &str) -> impl Iterator<Item = Aggregate> {
    let named = AGAINST_THE_KEY.iter().chain(FUNCTIONS).filter(move |(known, _)| *known == name);
    named.filter_map(|&(_, definition)| match definition {
        Definition::Aggregate(aggregate) => Some(aggregate),
        Definition::Scalar(_) => None,
    })
}

/// The form of an aggregate that takes so many arguments.
pub(in crate::query) fn find_aggregate(name: &str, arity: usize) -> Option<Aggregate> {
    aggregate_forms(name).find(|aggregate| aggregate.takes(arity))
}

/// The name of which an unknown one may be a slip, or else the empty text.
pub(in crate::query) fn nearest(unknown: &str) -> &'static str {
    let aliases = ALIASES.iter().flat_map(|(_, aliases)| aliases.iter().copied());
    let names = all().map(|(name, _)| name).chain(aliases);
    let slips = names.map(|name| (strsim::osa_distance(name, unknown), name));
    let near = slips.filter(|(slips, name)| slips * LETTERS_FOR_A_SLIP <= name.len().min(unknown.len()));
    near.min_by_key(|&(slips, _)| slips).map_or("", |(_, name)| name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_aggregate_has_a_method_of_its_name() {
        let source = include_str!("../compose.rs");
        for (name, _) in all().filter(|(_, definition)| matches!(definition, Definition::Aggregate(_))) {
            assert!(source.contains(&format!(" {name}(")), "{name}");
        }
    }

    #[test]
    fn each_name_is_one_functions() {
        let aliases = ALIASES.iter().flat_map(|(_, aliases)| aliases.iter().copied());
        let mut names: Vec<&str> = all().map(|(name, _)| name).chain(aliases).collect();
        assert!(names.iter().all(|name| find(&name.to_lowercase()).is_some()));
        names.sort_unstable();
        assert_eq!(names.windows(2).find(|pair| pair[0] == pair[1]), None);
    }
}
