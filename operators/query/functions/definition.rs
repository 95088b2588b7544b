//! The forms that an entry of the table of functions can take.

use super::matrices::OfMatrix;
use crate::geometry::{Contrast, NodeId};
use crate::query::builder::ModelBuilder;
use crate::query::error::QueryError;
use crate::query::expr::{Expr, Op};
use crate::query::kernel::RowFunction;
use crate::query::kernel::Type;
use crate::query::rows::compiler::{Inputs, RowCompiler};
use crate::query::rows::slot::Coding;

#[derive(Clone, Copy)]
pub(in crate::query) enum Definition {
    Scalar(Scalar),
    Aggregate(Aggregate),
}

/// How a call is written in the operations that a tree has.
#[derive(Clone, Copy)]
pub(in crate::query) enum Scalar {
    Unary(fn(&Expr) -> Expr),
    Binary(fn(&Expr, &Expr) -> Expr),
    /// One or more arguments, combined from the left.
    Fold(fn(&Expr, &Expr) -> Expr),
    /// It looks at the arguments itself.
    Varying(fn(&[Expr]) -> Applied),
    /// In rows only.
    OnRows(&'static RowFunction),
}

/// `None` if the number of arguments is wrong.
pub(in crate::query) type Applied = Option<Result<Expr, QueryError>>;

impl Scalar {
    pub(in crate::query) fn apply(self, args: &[Expr]) -> Applied {
        let applied = match (self, args) {
            (Self::Unary(build), [x]) => build(x),
            (Self::Binary(build), [x, y]) => build(x, y),
            (Self::Fold(combine), _) => args.iter().cloned().reduce(|so_far, next| combine(&so_far, &next))?,
            (Self::Varying(build), _) => return build(args),
            (Self::OnRows(function), _) if (function.fewest..=function.most).contains(&args.len()) => {
                Expr::new(Op::OnRows(function), args)
            }
            (Self::Unary(_) | Self::Binary(_) | Self::OnRows(_), _) => return None,
        };
        Some(Ok(applied))
    }
}

#[derive(Clone, Copy)]
pub(in crate::query) struct Aggregate {
    /// One for each argument.
    pub(in crate::query) readings: &'static [Reading],
    /// So many of the last readings may be repeated, for more arguments.
    pub(in crate::query) repeats: usize,
    /// Whether `*` may stand for the argument, meaning every row.
    pub(in crate::query) takes_star: bool,
    pub(in crate::query) form: Form,
    pub(in crate::query) gives: Gives,
}

/// What an aggregate's value is.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::query) enum Gives {
    Number,
    /// A whole number, which no cast to an integer changes.
    Count,
    Condition,
}

impl From<Gives> for Type {
    fn from(gives: Gives) -> Self {
        match gives {
            Gives::Number | Gives::Count => Self::Number,
            Gives::Condition => Self::Condition,
        }
    }
}

/// The type that an aggregate reads an argument as.
#[derive(Clone, Copy)]
pub(in crate::query) enum Reading {
    As(Type),
    /// Its own, as a category.
    Own,
    /// The one that it shares with the other arguments, with whose categories its own are compared.
    Shared,
    /// Its own, to be shown in an answer. A bare column is as it was written.
    Shown,
    /// Its own, to be tested for NULL.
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
    /// The counts of each argument's categories, each over its own rows.
    Contrast(Contrast),
    /// Two counts for a comparison with a constant, and otherwise a count of each value. The quantile is this one, or
    /// else the second argument.
    Quantile(Option<f64>),
    Matrix(OfMatrix),
    /// A synopsis that only a sketch answers.
    SketchOnly(Coding),
}

impl Aggregate {
    pub(in crate::query) fn takes(&self, arguments: usize) -> bool {
        arguments.checked_sub(self.readings.len()).is_some_and(|more| more.is_multiple_of(self.repeats))
    }

    /// The numbers of arguments that it takes, for a message.
    pub(in crate::query) fn arity(&self) -> String {
        let fewest = self.readings.len();
        match self.repeats {
            0 => fewest.to_string(),
            1 => format!("{fewest} or more"),
            step => format!("{fewest}, {}, {} or more", fewest + step, fewest + 2 * step),
        }
    }

    fn each_reading(&self) -> impl Iterator<Item = &'static Reading> {
        self.readings.iter().chain(self.readings[self.readings.len() - self.repeats..].iter().cycle())
    }

    /// The arguments of a call that are read from rows, each with its type.
    pub(in crate::query) fn inputs<'a>(
        &self,
        rows: &mut RowCompiler,
        args: &'a [Expr],
        filter: Option<&'a Expr>,
    ) -> Inputs<'a> {
        let mut typed = Vec::new();
        for (arg, reading) in args.iter().zip(self.each_reading()) {
            let read_as = match *reading {
                Reading::As(read_as) => read_as,
                Reading::Own => rows.types.of_categories(std::slice::from_ref(arg)),
                Reading::Shown => rows.types.infer(arg).filter(|own| own.is_double()).unwrap_or(Type::Text),
                Reading::Shared => rows.types.of_categories(args),
                Reading::Natural => rows.types.natural(std::slice::from_ref(arg)),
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
            Form::Sums(_) | Form::Contrast(_) | Form::Quantile(_) | Form::Matrix(_) => None,
        }
    }
}
