//! An expression as plain data, for another process to build again: SQL where it was parsed, and steps where it was
//! written in Rust.
//!
//! Hubs send these to agents of the release before, so a number keeps its meaning.

use std::collections::HashMap;

use minicbor::{Decode, Encode};

use super::error::QueryError;
use super::expr::{Expr, Op, Source};
use super::lookback::Length;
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
}

/// All else that `Expr`'s methods build, each with its number of operands. New ones go at the end.
const OPERATIONS: [(Op, usize); 18] = [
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
        _ => Step::Apply(OPERATIONS.iter().position(|(op, _)| *op == expr.0.op)?, operands),
    })
}

fn build(step: &Step, earlier: &[Expr]) -> Option<Expr> {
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
            Expr::new(op, operands.iter().map(|&place| earlier.get(place).cloned()).collect::<Option<Vec<_>>>()?)
        }
        Step::Last(operand, rows, span) => earlier.get(operand)?.last(Window::of(rows, span)),
        Step::Ago(operand, lag) => earlier.get(operand)?.ago(lag),
    })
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
