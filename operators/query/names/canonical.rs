//! An expression's tree as text, which is a rule's fingerprint.

use std::collections::HashMap;

use super::phrase::Phrase;
use crate::query::expr::{Expr, Op};
use crate::query::operator::Binding;

impl Expr {
    /// A short text that is equal just for equal trees, however they were spaced or their keywords spelt.
    pub(crate) fn canonical(&self) -> String {
        let mut written = Written::default();
        // A tree may be far deeper than the stack, and may share nodes so heavily that each must be visited just once.
        let mut pending = vec![self];
        while let Some(expr) = pending.pop() {
            if written.has(expr) {
                continue;
            }
            if expr.0.args.iter().all(|arg| written.has(arg)) {
                written.add(expr);
            } else {
                pending.push(expr);
                pending.extend(&expr.0.args);
            }
        }
        written.of(self).clone().into_text()
    }
}

/// Phrases by their nodes' addresses. With a node, it has all the nodes below that one.
#[derive(Default)]
struct Written(HashMap<usize, Phrase>);

impl Written {
    fn has(&self, expr: &Expr) -> bool {
        self.0.contains_key(&expr.address())
    }

    fn of(&self, expr: &Expr) -> &Phrase {
        &self.0[&expr.address()]
    }

    fn add(&mut self, expr: &Expr) {
        self.0.insert(expr.address(), self.phrase(expr));
    }

    fn phrase(&self, expr: &Expr) -> Phrase {
        let args = &expr.0.args;
        let arg = |index: usize| self.of(&args[index]);
        let call = |function: &str| Phrase::call(function, args.iter().map(|arg| self.of(arg)));
        let infix = |operator: &str, binding: Binding| Phrase::infix(arg(0), operator, arg(1), binding);
        match &expr.0.op {
            Op::Number(number) => Phrase::number(*number),
            Op::Integer(integer) => Phrase::word(&integer.to_string()),
            Op::Truth(true) => Phrase::word("TRUE"),
            Op::Truth(false) => Phrase::word("FALSE"),
            Op::Text(text) => Phrase::literal(text),
            Op::Column(name) => Phrase::column(name),
            Op::Add => infix("+", Binding::Sum),
            Op::Sub => infix("-", Binding::Sum),
            Op::Mul if expr.is_negation() => arg(0).negative(),
            Op::Mul => infix("*", Binding::Product),
            Op::Div => infix("/", Binding::Product),
            Op::Pow => call("pow"),
            Op::Unary(function) => Phrase::unary(*function, arg(0)),
            Op::Log(base) => Phrase::logarithm(*base, arg(0)),
            Op::Greatest => call("greatest"),
            Op::Compare(relation) => Phrase::comparison(arg(0), *relation, arg(1)),
            Op::And => infix("AND", Binding::And),
            Op::Not => self.denial(&args[0]),
            Op::IsNull => arg(0).null_test(),
            Op::If if expr.is_coalesce() => Phrase::call("coalesce", [arg(2), arg(1)]),
            Op::If => Phrase::case(arg(0), arg(1), arg(2)),
            Op::OnRows(function) | Op::Cast(function) => call(function.name),
            Op::Like => infix("LIKE", Binding::Test),
            Op::Split => call("string_split"),
            Op::Words => call("words"),
            Op::Unnest => call("unnest"),
            Op::ListLength => call("array_length"),
            Op::ListItem => call("list_extract"),
            Op::ListContains => call("list_contains"),
            Op::HasWord => call("has_word"),
            Op::Aggregate { name, .. } => self.aggregate(name, args),
            Op::Overall => call("overall"),
            Op::Last(length) => Phrase::call("last", [&Phrase::length(*length), arg(0)]),
            Op::Ago(length) => Phrase::call("ago", [&Phrase::length(*length), arg(0)]),
            Op::Reference => call("reference"),
            Op::Ntile(tiles) => Phrase::call("ntile_of", [arg(0), &Phrase::word(&tiles.to_string())]),
            Op::Known(value, _) => Phrase::call("reference", [&Phrase::number(*value)]),
            Op::Spread(counts) => Phrase::call("reference", [arg(0), &Phrase::counts(counts)]),
            Op::Fitted(moments) => Phrase::call("mahalanobis", [arg(0), &Phrase::word(&format!("{moments:?}"))]),
            Op::JointMean { index } => call(&format!("joint_mean_{index}")),
        }
    }

    /// `NOT condition`. The tree has no `<`, `OR` or `IS NOT NULL` of their own, so they are recognised here.
    fn denial(&self, condition: &Expr) -> Phrase {
        match (&condition.0.op, condition.0.args.as_slice()) {
            (Op::Compare(relation), [a, b]) => Phrase::opposite_comparison(self.of(a), *relation, self.of(b)),
            (Op::IsNull, [tested]) => self.of(tested).known_test(),
            (Op::And, [a, b]) if a.0.op == Op::Not && b.0.op == Op::Not => {
                Phrase::infix(self.of(&a.0.args[0]), "OR", self.of(&b.0.args[0]), Binding::Or)
            }
            _ => self.of(condition).denied(),
        }
    }

    fn aggregate(&self, name: &str, args_and_filter: &[Expr]) -> Phrase {
        let (args, filter) = args_and_filter.split_at(args_and_filter.len() - 1);
        let call = match args {
            [only] if only.is_true() => Phrase::call(name, [&Phrase::word("*")]),
            _ => Phrase::call(name, args.iter().map(|arg| self.of(arg))),
        };
        if filter[0].is_true() { call } else { call.filtered(self.of(&filter[0])) }
    }
}
