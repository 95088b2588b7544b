//! A list of steps that compute from a table's columns.

use jiff::tz::TimeZone;
use regex::Regex;
use smallvec::{SmallVec, smallvec};

use crate::geometry::{Node, Relation, finite_or_null};
use crate::query::datum::Datum;
use crate::query::kernel::{RowFunction, Type};

/// The place of a step in a [`Program`], and of its result.
pub(crate) type Register = usize;

/// A step gives doubles, with NaN for NULL, or else datums. Any register can be read as datums.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Step {
    /// A column of the table.
    Input(usize),
    /// Literals, as datums.
    Text(String),
    Integer(i128),
    Time(i128),
    Null,
    /// Arithmetic or logic on doubles.
    Number(Node),
    /// The second register where the first is 1, and 0 elsewhere.
    Mask(Register, Register),
    /// A counter's reading. In a term, a site puts the rise since its last in its place, if that came fewer than
    /// `patience` ticks before.
    Counter {
        reading: Register,
        patience: Option<u64>,
    },
    /// Whether neither of two doubles is NULL.
    BothKnown(Register, Register),
    /// To base 2 or 10.
    Log(f64, Register),
    /// It is sure to give doubles only if its kernel is one of doubles. `regex` is a place among the program's.
    Apply {
        function: &'static RowFunction,
        args: Vec<Register>,
        regex: Option<usize>,
    },
    /// A datum as the nearest double.
    Round(Register),
    /// Between datums.
    Choose {
        condition: Register,
        then: Register,
        otherwise: Register,
    },
    IsNull(Register),
    CompareTexts(Relation, Register, Register),
    CompareDatums(Relation, Register, Register),
    Like(Register, Register),
    HasWord(Register, Register),
    /// These two give lists, which like a column of lists are read only by keys and by the three steps below.
    Split(Register, Register),
    Words(Register),
    ListContains {
        list: Register,
        item: Register,
    },
    ListLength(Register),
    /// `place` counts from 1, or back from the end if it is negative.
    ListItem {
        list: Register,
        place: Register,
    },
}

impl Step {
    /// The step that always gives this.
    pub(super) fn literal(datum: Datum) -> Self {
        match datum {
            Datum::Null => Self::Null,
            Datum::Number(number) => Self::Number(Node::Constant(finite_or_null(number))),
            Datum::Integer(integer) => Self::Integer(integer),
            Datum::Time(nanos) => Self::Time(nanos),
            Datum::Text(text) => Self::Text(text.to_owned()),
        }
    }

    /// What it gives, if it is a literal other than NULL.
    pub(super) fn as_literal(&self) -> Option<Datum<'_>> {
        match *self {
            Self::Number(Node::Constant(number)) if !number.is_nan() => Some(Datum::Number(number)),
            Self::Integer(integer) => Some(Datum::Integer(integer)),
            Self::Time(nanos) => Some(Datum::Time(nanos)),
            Self::Text(ref text) => Some(Datum::Text(text)),
            _ => None,
        }
    }

    pub(super) fn operands(&self) -> SmallVec<[Register; 4]> {
        match *self {
            Self::Input(_) | Self::Text(_) | Self::Integer(_) | Self::Time(_) | Self::Null => smallvec![],
            Self::Number(node) => node.operands()[..].into(),
            Self::Counter { reading, .. } => smallvec![reading],
            Self::Apply { ref args, .. } => SmallVec::from_slice(args),
            Self::Log(_, a) | Self::Round(a) | Self::IsNull(a) | Self::Words(a) | Self::ListLength(a) => smallvec![a],
            Self::Split(a, b) | Self::ListContains { list: a, item: b } | Self::ListItem { list: a, place: b } => {
                smallvec![a, b]
            }
            Self::Mask(a, b) | Self::BothKnown(a, b) | Self::Like(a, b) | Self::HasWord(a, b) => smallvec![a, b],
            Self::CompareTexts(_, a, b) | Self::CompareDatums(_, a, b) => smallvec![a, b],
            Self::Choose { condition, then, otherwise } => smallvec![condition, then, otherwise],
        }
    }
}

/// Each step reads only earlier ones.
#[derive(Clone, Debug)]
pub(crate) struct Program {
    pub(crate) steps: Vec<Step>,
    pub(super) regexes: Vec<Regex>,
    pub(super) zone: TimeZone,
}

impl Program {
    /// Whether a register holds a column of the table, or the outcome of a test.
    pub(in crate::query) fn is_cell_or_test(&self, register: Register) -> bool {
        match self.steps[register] {
            Step::Input(_) | Step::IsNull(_) | Step::CompareTexts(..) | Step::CompareDatums(..) => true,
            Step::Like(..) | Step::HasWord(..) | Step::ListContains { .. } => true,
            Step::Number(Node::Compare { .. } | Node::Not(_) | Node::And(..) | Node::IsNull(_)) => true,
            Step::Round(called) => {
                matches!(self.steps[called], Step::Apply { function, .. } if function.gives == Type::Condition)
            }
            _ => false,
        }
    }

    /// Whether a register's value rests on some column of the table.
    pub(in crate::query) fn reads_a_column(&self, register: Register) -> bool {
        let mut reads = Vec::new();
        for step in &self.steps[..=register] {
            reads.push(matches!(step, Step::Input(_)) || step.operands().iter().any(|&operand| reads[operand]));
        }
        reads[register]
    }

    /// Whether some step may find a row that it cannot compute from.
    pub(in crate::query) fn can_fault(&self) -> bool {
        self.steps.iter().any(|step| match step {
            Step::Apply { function, .. } => function.can_fault,
            Step::CompareDatums(relation, ..) => *relation != Relation::Equal,
            _ => false,
        })
    }
}
