//! An expression as plain data, for another process to build again: SQL where it was parsed, and steps where it was
//! written in Rust.
//!
//! Hubs send these to agents of the release before, so a number keeps its meaning.

use std::collections::HashMap;

use minicbor::{Decode, Encode};

use super::error::{Place, QueryError};
use super::expr::{Expr, Op, Source};
use super::functions::table::find_on_rows;
use super::lookback::Length;
use super::sql;
use crate::geometry::{Relation, Unary};
use crate::synopses::Window;

/// Each step reads only earlier ones, and the last is the whole.
#[derive(Clone, Debug, Encode, Decode)]
#[cbor(transparent)]
pub(crate) struct Formula(Vec<Step>);

#[derive(Clone, Debug, Encode, Decode)]
enum Step {
    /// With its greatest depth, and its place if the SQL is a list.
    #[n(0)]
    Sql(#[n(0)] String, #[n(1)] usize, #[n(2)] Option<usize>),
    #[n(1)]
    Number(#[n(0)] f64),
    /// The mean of one of some columns, over the rows that have them all.
    #[n(2)]
    Mean(#[n(0)] Vec<String>, #[n(1)] usize),
    /// One of the `OPERATIONS`, by its place.
    #[n(3)]
    Apply(#[n(0)] usize, #[n(1)] Vec<usize>),
    /// Over so many rows, so many ticks, or with neither over all.
    #[n(4)]
    Last(#[n(0)] usize, #[n(1)] Option<u64>, #[n(2)] Option<u64>),
    #[n(5)]
    Ago(#[n(0)] usize, #[n(1)] u64),
    #[n(6)]
    Column(#[n(0)] String),
    #[n(7)]
    Text(#[n(0)] String),
    /// An aggregate, whose last operand is its filter, or a function of rows.
    #[n(8)]
    Call(#[n(0)] String, #[n(1)] Vec<usize>),
    /// Over so many nanoseconds; so many before; in so many tiles.
    #[n(9)]
    LastFor(#[n(0)] usize, #[n(1)] u64),
    #[n(10)]
    AgoBy(#[n(0)] usize, #[n(1)] u64),
    #[n(11)]
    Ntile(#[n(0)] usize, #[n(1)] usize),
}

/// All else that `Expr`'s methods build, each with its number of operands. New ones go at the end.
const OPERATIONS: [(Op, usize); 32] = [
    (Op::Add, 2),
    (Op::Sub, 2),
    (Op::Mul, 2),
    (Op::Div, 2),
    (Op::Pow, 2),
    (Op::Greatest, 2),
    (Op::Compare(Relation::Above), 2),
    (Op::Compare(Relation::AtLeast), 2),
    (Op::And, 2),
    (Op::Not, 1),
    (Op::If, 3),
    (Op::Overall, 1),
    (Op::Unary(Unary::Power(0.5)), 1),
    (Op::Unary(Unary::Ln), 1),
    (Op::Unary(Unary::Exp), 1),
    (Op::Unary(Unary::Abs), 1),
    (Op::Unary(Unary::Sin), 1),
    (Op::Unary(Unary::Cos), 1),
    (Op::Truth(true), 0),
    (Op::Compare(Relation::Equal), 2),
    (Op::IsNull, 1),
    (Op::Log(2.0), 1),
    (Op::Log(10.0), 1),
    (Op::Like, 2),
    (Op::Split, 2),
    (Op::Words, 1),
    (Op::Unnest, 1),
    (Op::ListContains, 2),
    (Op::ListLength, 1),
    (Op::ListItem, 2),
    (Op::HasWord, 2),
    (Op::Reference, 1),
];

impl Formula {
    /// Fails for a part that was taken out of parsed SQL.
    pub(crate) fn of(whole: &Expr) -> Result<Self, QueryError> {
        let mut steps = Vec::new();
        let mut places: HashMap<usize, usize> = HashMap::new();
        // A long sum is a deep tree, so there is no recursion.
        let mut pending = vec![whole];
        while let Some(&expr) = pending.last() {
            let is_leaf = expr.0.source.is_some() || matches!(expr.0.op, Op::JointMean { .. });
            let operands = if is_leaf { &[][..] } else { &expr.0.args };
            if let Some(unplaced) = operands.iter().find(|operand| !places.contains_key(&operand.address())) {
                pending.push(unplaced);
                continue;
            }
            let operands = operands.iter().map(|operand| places[&operand.address()]).collect();
            let step =
                step_of(expr, operands).ok_or_else(|| expr.invalid("a part of parsed SQL cannot be sent alone"))?;
            places.insert(expr.address(), steps.len());
            steps.push(step);
            pending.pop();
        }
        Ok(Self(steps))
    }

    /// `None` if it is impossible, or has SQL that this release cannot parse.
    pub(crate) fn to_expr(&self) -> Option<Expr> {
        let mut built: Vec<Expr> = Vec::new();
        for step in &self.0 {
            built.push(build(step, &built)?);
        }
        built.pop()
    }
}

fn step_of(expr: &Expr, operands: Vec<usize>) -> Option<Step> {
    if let Some(Source { sql, max_depth, item }) = &expr.0.source {
        return Some(Step::Sql(sql.to_string(), *max_depth, *item));
    }
    let name_of = |column: &Expr| if let Op::Column(name) = &column.0.op { Some(name.clone()) } else { None };
    Some(match expr.0.op {
        Op::Number(number) => Step::Number(number),
        Op::JointMean { index } => Step::Mean(expr.0.args.iter().map(name_of).collect::<Option<_>>()?, index),
        Op::Last(Length::Of(window)) => {
            let (rows, span) = window.rows_and_span();
            Step::Last(operands[0], rows, span)
        }
        Op::Ago(Length::Of(Window::Span(lag))) => Step::Ago(operands[0], lag),
        Op::Last(Length::Nanos(nanos)) => Step::LastFor(operands[0], nanos),
        Op::Ago(Length::Nanos(nanos)) => Step::AgoBy(operands[0], nanos),
        Op::Ntile(tiles) => Step::Ntile(operands[0], tiles),
        Op::Column(ref name) => Step::Column(name.clone()),
        Op::Text(ref text) => Step::Text(text.clone()),
        Op::Aggregate { name, .. } => Step::Call(name.into(), operands),
        Op::OnRows(function) => Step::Call(function.name.into(), operands),
        _ => Step::Apply(OPERATIONS.iter().position(|(op, _)| *op == expr.0.op)?, operands),
    })
}

fn build(step: &Step, earlier: &[Expr]) -> Option<Expr> {
    let all =
        |operands: &[usize]| operands.iter().map(|&place| earlier.get(place).cloned()).collect::<Option<Vec<_>>>();
    Some(match *step {
        Step::Sql(ref sql, max_depth, None) => Expr::parse_with_max_depth(sql, max_depth).ok()?,
        Step::Sql(ref sql, max_depth, Some(item)) => {
            Expr::parse_list_with_max_depth(sql, max_depth).ok()?.get(item)?.clone()
        }
        Step::Number(number) => number.into(),
        Step::Mean(ref names, index) => {
            let columns: Vec<Expr> = names.iter().map(|name| Expr::new(Op::Column(name.clone()), [])).collect();
            (index < columns.len()).then(|| Expr::new(Op::JointMean { index }, columns))?
        }
        Step::Apply(operation, ref operands) => {
            let (op, _) = OPERATIONS.into_iter().nth(operation).filter(|&(_, count)| count == operands.len())?;
            Expr::new(op, all(operands)?)
        }
        Step::Last(operand, rows, span) => earlier.get(operand)?.last(Window::of(rows, span)),
        Step::Ago(operand, lag) => earlier.get(operand)?.ago(lag),
        Step::LastFor(operand, nanos) => Expr::new(Op::Last(Length::Nanos(nanos)), all(&[operand])?),
        Step::AgoBy(operand, nanos) => Expr::new(Op::Ago(Length::Nanos(nanos)), all(&[operand])?),
        Step::Ntile(operand, tiles) => {
            Expr::call("ntile_of", [earlier.get(operand)?, &Expr::from(tiles as f64)]).ok()?
        }
        Step::Column(ref name) => Expr::column(name),
        Step::Text(ref text) => Expr::text(text),
        Step::Call(ref name, ref operands) => call(name, all(operands)?)?,
    })
}

fn call(name: &str, mut args: Vec<Expr>) -> Option<Expr> {
    if let Some(function) = find_on_rows(name) {
        return (function.fewest..=function.most).contains(&args.len()).then(|| Expr::new(Op::OnRows(function), args));
    }
    let filter = args.pop()?;
    sql::apply(name, args, Some(filter), Place::default()).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_way_to_build_an_expression_is_built_again() {
        let [x, y] = Expr::means(["x", "y"]);
        let sql = Expr::parse("last('5m', count_if(lower(s) LIKE 'a%'))").unwrap();
        let item = Expr::parse_list("avg(a), avg(b)").unwrap().remove(1);
        let smooth = ((&x + &y).sqrt().ln().exp().abs().sin().cos() - 2.0 * &sql / item).pow(&y).least(&x);
        let scoped = x.overall().last(Window::Rows(3)).last(Window::Span(4)).last(Window::All).ago(5);
        let [a, tags] = Expr::columns(["a", "tags"]);
        let called = |name: &str, args: &[&Expr]| Expr::call(name, args.iter().copied()).unwrap();
        let hour = Expr::text("1h");
        let tests = a.like("a%").and(a.has_word("b")).and(tags.list_contains(&a)).and(a.equals(&hour));
        let on_rows = [
            called("epoch", &[&(&a - &tags)]),
            called("log2", &[&called("log", &[&called("date", &[&a])])]),
            called("list_extract", &[&called("string_split", &[&a, &hour]), &called("array_length", &[&a.words()])]),
            called("ntile_of", &[&a.unnest(), &4.0.into()]),
            a.coalesce(1.0).tanh().acos().atan2(2.0),
        ];
        let counted = Expr::max_eigenvalue(on_rows).reference() + Expr::count_rows().filter(tests).unwrap();
        let smooth = smooth + called("last", &[&hour, &called("ago", &[&hour, &counted])]);
        let whole = smooth.above(1.0).or(scoped.below(&y)).then_else(&x, -&y);

        let formula: Formula = minicbor::decode(&minicbor::to_vec(Formula::of(&whole).unwrap()).unwrap()).unwrap();
        assert_eq!(formula.to_expr().unwrap().canonical(), whole.canonical());
    }

    #[test]
    fn impossible_steps_build_nothing() {
        for step in
            [Step::Apply(0, vec![0]), Step::Apply(9, vec![1]), Step::Apply(99, vec![0]), Step::Mean(Vec::new(), 0)]
        {
            assert!(Formula(vec![Step::Number(1.0), step]).to_expr().is_none());
        }
    }
}
