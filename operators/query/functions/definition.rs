//! The forms that an entry of the table of functions can take.

use crate::geometry::NodeId;
use crate::query::builder::ModelBuilder;
use crate::query::error::QueryError;
use crate::query::expr::{Expr, Op};
use crate::query::kernel::{Kernel, RowFunction};
use crate::query::rows::compiler::{Inputs, RowCompiler, Type};
use crate::query::rows::slot::Coding;

pub(in crate::query) struct Function {
    /// In lower case. Durable names hold it, so it must keep its meaning.
    pub(in crate::query) name: &'static str,
    pub(in crate::query) definition: Definition,
}

pub(in crate::query) enum Definition {
    Scalar(Scalar),
    Aggregate(Aggregate),
}

/// How a call is written in the operations that a tree has. The variant gives the number of arguments.
pub(in crate::query) enum Scalar {
    Unary(fn(&Expr) -> Expr),
    Binary(fn(&Expr, &Expr) -> Expr),
    /// One or more arguments, combined from the left.
    Fold(fn(&Expr, &Expr) -> Expr),
    /// One argument, in rows only.
    OnRows(Kernel),
}

impl Scalar {
    /// `None` if the number of arguments is wrong.
    pub(in crate::query) fn apply(&self, name: &'static str, args: &[Expr]) -> Option<Expr> {
        match (self, args) {
            (Self::Unary(build), [x]) => Some(build(x)),
            (Self::Binary(build), [x, y]) => Some(build(x, y)),
            (Self::Fold(combine), _) => args.iter().cloned().reduce(|so_far, next| combine(&so_far, &next)),
            (&Self::OnRows(kernel), [_]) => Some(Expr::new(Op::OnRows(RowFunction { name, kernel }), args)),
            (Self::Unary(_) | Self::Binary(_) | Self::OnRows(_), _) => None,
        }
    }
}

pub(in crate::query) struct Aggregate {
    /// One for each argument.
    pub(in crate::query) readings: &'static [Reading],
    /// Whether `*` may stand for the argument, meaning every row.
    pub(in crate::query) takes_star: bool,
    pub(in crate::query) form: Form,
}

/// The type that an aggregate reads an argument as.
#[derive(Clone, Copy)]
pub(in crate::query) enum Reading {
    As(Type),
    /// Its own. A bare column is text.
    Own,
    /// The one that it shares with the other arguments, with which it is compared. Bare columns are text.
    Shared,
    /// Its own. A bare column is text, unless the job also reads it as a number.
    Natural,
    /// It is not read from rows.
    Constant,
}

/// Adds the terms that an aggregate sums, and gives its value.
pub(in crate::query) type OfSums = fn(&mut ModelBuilder, &Inputs) -> Result<NodeId, QueryError>;
/// Adds the cells that some slots feed, and gives the aggregate's value.
pub(in crate::query) type OfCells = fn(&mut ModelBuilder, Vec<usize>) -> Result<NodeId, QueryError>;

/// What a site keeps for an aggregate.
#[derive(Clone, Copy)]
pub(in crate::query) enum Form {
    Sums(OfSums),
    Cells(Coding, OfCells),
    /// Two counts, for a comparison with a constant. The quantile is this one, or else the second argument.
    Quantile(Option<f64>),
    /// A synopsis that only a sketch answers.
    SketchOnly(Coding),
}

impl Aggregate {
    /// The arguments of a call that are read from rows, each with its type.
    pub(in crate::query) fn inputs<'a>(
        &self,
        rows: &mut RowCompiler,
        args: &'a [Expr],
        filter: Option<&'a Expr>,
    ) -> Inputs<'a> {
        let mut typed = Vec::new();
        for (arg, reading) in args.iter().zip(self.readings) {
            let read_as = match *reading {
                Reading::As(read_as) => read_as,
                Reading::Own => rows.infer(arg).unwrap_or(Type::Text),
                Reading::Shared => rows.common(args).unwrap_or(Type::Text),
                Reading::Natural => rows.natural(std::slice::from_ref(arg)),
                Reading::Constant => continue,
            };
            typed.push((arg, read_as));
        }
        Inputs { args: typed, filter }
    }

    /// How its arguments become items, if they do.
    pub(in crate::query) fn coding(&self) -> Option<Coding> {
        match self.form {
            Form::Cells(coding, _) | Form::SketchOnly(coding) => Some(coding),
            Form::Sums(_) | Form::Quantile(_) => None,
        }
    }
}
