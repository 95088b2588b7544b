//! What type an expression on rows has. A bare column has none of its own: it takes the one that its context asks for.

use std::collections::HashMap;

use crate::geometry::Relation;
use crate::query::expr::{Expr, Op};
use crate::query::kernel::Type;
use crate::query::scalars::calendar::looks_like_time;
use crate::query::scalars::values::numeral;

/// What a column is read as where its context asks for nothing, as in `count(x)` and `x = y`.
#[derive(Clone, Debug)]
pub(super) enum OpenColumns {
    /// Whatever its cells show.
    ByCells,
    /// As release 0.1.0 gave them to callers: text, except for these, which some rule reads as numbers.
    TextExcept(Vec<String>),
}

pub(in crate::query) struct Types {
    open: OpenColumns,
    /// These two are by the expression's address.
    inferred: HashMap<usize, Option<Type>>,
    wide: HashMap<usize, bool>,
}

impl Types {
    pub(super) fn new(open: OpenColumns) -> Self {
        Self { open, inferred: HashMap::new(), wide: HashMap::new() }
    }

    pub(super) fn are_by_cells(&self) -> bool {
        matches!(self.open, OpenColumns::ByCells)
    }

    /// A number, a condition, a text, a time or a list. `None` if it takes the type that its context asks for.
    pub(in crate::query) fn infer(&mut self, expr: &Expr) -> Option<Type> {
        if let Some(&known) = self.inferred.get(&expr.address()) {
            return known;
        }
        let inferred = match &expr.0.op {
            Op::Column(_) | Op::Unnest => None,
            Op::Number(number) if number.is_nan() => None,
            Op::If => self.common(&expr.0.args[1..]),
            Op::Overall | Op::Last(_) | Op::Ago(_) | Op::Reference | Op::Spread(_) => self.infer(&expr.0.args[0]),
            Op::Known(_, own) => Some(*own),
            Op::Text(_) | Op::ListItem => Some(Type::Text),
            Op::Split | Op::Words => Some(Type::List),
            Op::ListLength | Op::Ntile(_) => Some(Type::Number),
            Op::OnRows(function) if function.inverse.is_some() => {
                self.infer(&expr.0.args[0]).map(|from| if from == Type::Number { Type::Time } else { Type::Number })
            }
            Op::OnRows(function) | Op::Cast(function) if function.gives == Type::Exact => Some(Type::Number),
            Op::OnRows(function) | Op::Cast(function) => Some(function.gives),
            Op::Truth(_) | Op::Compare(_) | Op::And | Op::Not | Op::IsNull => Some(Type::Condition),
            Op::Like | Op::ListContains | Op::HasWord => Some(Type::Condition),
            Op::Aggregate { gives, .. } => Some(*gives),
            Op::Number(_) | Op::Integer(_) | Op::Add | Op::Sub | Op::Mul | Op::Div | Op::Pow => Some(Type::Number),
            Op::Unary(_) | Op::Log(_) | Op::Greatest | Op::JointMean { .. } | Op::Fitted(_) => Some(Type::Number),
        };
        self.inferred.insert(expr.address(), inferred);
        inferred
    }

    /// The type that several expressions share. A condition counts as a number when it meets one, and a literal in
    /// quotes takes the others' type.
    pub(in crate::query) fn common(&mut self, exprs: &[Expr]) -> Option<Type> {
        let computed = exprs.iter().filter(|expr| expr.as_text().is_none());
        let types: Vec<_> = computed.filter_map(|expr| self.infer(expr)).collect();
        let shared = [Type::Time, Type::Text, Type::Number, Type::Condition].into_iter().find(|t| types.contains(t));
        let is_open = |literal: &str| self.are_by_cells() && (numeral(literal).is_some() || looks_like_time(literal));
        let are_all_literals = exprs.iter().all(|expr| expr.as_text().is_some() || expr.as_number().is_some());
        let says_text = exprs.iter().filter_map(Expr::as_text).any(|literal| are_all_literals || !is_open(literal));
        shared.or(says_text.then_some(Type::Text))
    }

    /// The type in which some expressions are told apart as categories.
    pub(in crate::query) fn of_categories(&mut self, exprs: &[Expr]) -> Type {
        match self.common(exprs) {
            None if self.are_by_cells() => Type::Any,
            None | Some(Type::Time) => Type::Text,
            Some(shared) => shared,
        }
    }

    /// The type in which some expressions are tested for NULL or for equality.
    pub(in crate::query) fn natural(&mut self, exprs: &[Expr]) -> Type {
        self.common(exprs).unwrap_or(match &self.open {
            OpenColumns::ByCells => Type::Any,
            OpenColumns::TextExcept(numbers) => {
                let is_number = |expr: &Expr| matches!(&expr.0.op, Op::Column(name) if numbers.contains(name));
                if exprs.iter().any(is_number) { Type::Number } else { Type::Text }
            }
        })
    }

    pub(super) fn of_comparison(&mut self, relation: Relation, operands: &[Expr]) -> Type {
        let has_time = operands.iter().filter_map(Expr::as_text).any(looks_like_time);
        let shared = match self.common(operands) {
            Some(shared) => shared,
            None if relation == Relation::Equal => self.natural(operands),
            None if !self.are_by_cells() => Type::Number,
            None if has_time => Type::Time,
            None => Type::Any,
        };
        // Rounding keeps a number on its side of any that a double holds, so both must be wide for it to matter.
        if shared == Type::Number && self.are_all_wide(operands) { Type::Exact } else { shared }
    }

    pub(super) fn are_all_wide(&mut self, exprs: &[Expr]) -> bool {
        exprs.iter().all(|expr| self.is_wide(expr))
    }

    /// Whether it may be a whole number that a double would round.
    pub(in crate::query) fn is_wide(&mut self, expr: &Expr) -> bool {
        if let Some(&known) = self.wide.get(&expr.address()) {
            return known;
        }
        let args = &expr.0.args;
        let is_fraction = |arg: &Expr| arg.as_number().is_some_and(|number| number.fract() != 0.0);
        let is_wide = match &expr.0.op {
            Op::Column(_) => self.are_by_cells(),
            Op::Integer(_) => true,
            Op::Text(literal) => numeral(literal).is_some(),
            Op::OnRows(function) | Op::Cast(function) => function.gives == Type::Exact,
            Op::Add | Op::Sub | Op::Mul => !args.iter().any(is_fraction) && args.iter().any(|arg| self.widens(arg)),
            Op::Greatest => args.iter().any(|arg| self.widens(arg)),
            Op::If => args[1..].iter().any(|arg| self.widens(arg)),
            _ => false,
        };
        self.wide.insert(expr.address(), is_wide);
        is_wide
    }

    /// Whether an operand makes its result wide. A literal may not change how release 0.1.0 read the columns beside it.
    fn widens(&mut self, operand: &Expr) -> bool {
        self.is_wide(operand) && (self.are_by_cells() || operand.as_number().is_none())
    }
}
