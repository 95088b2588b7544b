//! The sites or keys of a batch's rows.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::label::{Label, Name};
use crate::query::{Lists, Texts};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Naming {
    Numbers(Vec<u64>),
    Texts(Texts),
    Coded {
        codes: Vec<u32>,
        names: Vec<Name>,
    },
    /// Computed keys, of which a row may have any number. No row has one twice.
    Sets(Lists),
}

/// A column of sites or keys: from a `Vec<u64>`, from [`Texts`], or as codes into a list of labels.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Labels(Naming);

impl From<Vec<u64>> for Labels {
    fn from(numbers: Vec<u64>) -> Self {
        Self(Naming::Numbers(numbers))
    }
}

impl From<Texts> for Labels {
    fn from(texts: Texts) -> Self {
        Self(Naming::Texts(texts))
    }
}

/// One row's site or key.
#[derive(Clone, Copy)]
pub(crate) enum RowLabel<'a> {
    Number(u64),
    Text(&'a str),
    Named(&'a Name),
}

impl Label for RowLabel<'_> {
    #[inline(always)]
    fn id(&self) -> u64 {
        match *self {
            Self::Number(number) => number,
            Self::Text(text) => text.id(),
            Self::Named(name) => name.id,
        }
    }
}

impl RowLabel<'_> {
    /// Whether it is the empty text.
    #[inline]
    pub(super) fn is_null(self) -> bool {
        match self {
            Self::Number(_) => false,
            Self::Text(text) => text.is_empty(),
            Self::Named(name) => name.text.is_empty(),
        }
    }
}

impl fmt::Display for RowLabel<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(f),
            Self::Text(text) => text.fmt(f),
            Self::Named(name) => name.fmt(f),
        }
    }
}

impl Labels {
    /// Each row has the label at its code.
    pub fn coded(codes: Vec<u32>, labels: &[impl Label]) -> Self {
        Self(Naming::Coded { codes, names: labels.iter().map(Name::of).collect() })
    }

    pub(super) fn sets(sets: Lists) -> Self {
        Self(Naming::Sets(sets))
    }

    /// Each row's labels, if a row can have other than one.
    pub(super) fn as_sets(&self) -> Option<&Lists> {
        if let Naming::Sets(sets) = &self.0 { Some(sets) } else { None }
    }

    /// Whether it labels just so many rows.
    pub(super) fn covers(&self, rows: usize) -> bool {
        match &self.0 {
            Naming::Numbers(numbers) => numbers.len() == rows,
            Naming::Texts(texts) => texts.iter().len() == rows,
            Naming::Sets(sets) => sets.rows() == rows,
            Naming::Coded { codes, names } => {
                codes.len() == rows && codes.iter().all(|&code| (code as usize) < names.len())
            }
        }
    }

    /// Of a set, it gives the first, or else the empty text.
    #[inline(always)]
    pub(crate) fn get(&self, row: usize) -> RowLabel<'_> {
        match &self.0 {
            Naming::Numbers(numbers) => RowLabel::Number(numbers[row]),
            Naming::Texts(texts) => RowLabel::Text(texts.get(row)),
            Naming::Coded { codes, names } => RowLabel::Named(&names[codes[row] as usize]),
            Naming::Sets(sets) => RowLabel::Text(sets.get(row).next().unwrap_or_default()),
        }
    }

    /// The labels themselves, if they are numbers.
    pub(crate) fn numbers(&self) -> Option<&[u64]> {
        if let Naming::Numbers(numbers) = &self.0 { Some(numbers) } else { None }
    }

    pub(super) fn pick(&self, rows: &[usize]) -> Self {
        Self(match &self.0 {
            Naming::Numbers(numbers) => Naming::Numbers(pick(numbers, rows)),
            Naming::Texts(texts) => Naming::Texts(rows.iter().map(|&row| texts.get(row)).collect()),
            Naming::Coded { codes, names } => Naming::Coded { codes: pick(codes, rows), names: names.clone() },
            Naming::Sets(sets) => Naming::Sets(sets.pick(rows)),
        })
    }
}

pub(super) fn pick<T: Copy>(values: &[T], rows: &[usize]) -> Vec<T> {
    rows.iter().map(|&row| values[row]).collect()
}
