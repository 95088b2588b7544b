//! What the operator reads from a record, and what it answers.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use crate::Tick;
use crate::synopses::{Estimate, HotItem, Item, SynopsisError};

/// One value of a row. Conversions turn `None`, NaN and empty text into NULL, and a condition into 1 or 0.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Datum<'a> {
    /// No value. The row counts only as a place in a window of rows.
    Null,
    /// A number.
    Number(f64),
    /// A string.
    Text(Cow<'a, str>),
    /// A value that is already hashed.
    Item(Item),
}

impl Datum<'_> {
    #[inline]
    pub(super) fn item(&self) -> Option<Item> {
        match self {
            Self::Null => None,
            Self::Number(number) => Some((*number).into()),
            Self::Text(text) => Some(text.as_ref().into()),
            Self::Item(item) => Some(*item),
        }
    }

    #[inline]
    pub(super) fn is_true(&self) -> bool {
        !matches!(self, Self::Null | Self::Number(0.0))
    }

    /// NULL adds nothing to a sum.
    #[inline]
    pub(super) fn addend(&self) -> Result<f64, SynopsisError> {
        match self {
            Self::Null => Ok(0.0),
            Self::Number(number) => Ok(*number),
            _ => SynopsisError::require(false, "a value in a sum", "a number", f64::NAN).map(|()| 0.0),
        }
    }

    pub(super) fn to_static(&self) -> Datum<'static> {
        match self {
            Self::Null => Datum::Null,
            Self::Number(number) => Datum::Number(*number),
            Self::Text(text) => Datum::Text(text.to_string().into()),
            Self::Item(item) => Datum::Item(*item),
        }
    }
}

impl From<f64> for Datum<'_> {
    #[inline]
    fn from(number: f64) -> Self {
        if number.is_nan() { Self::Null } else { Self::Number(number) }
    }
}

impl From<u32> for Datum<'_> {
    #[inline]
    fn from(number: u32) -> Self {
        Self::Number(number.into())
    }
}

impl From<bool> for Datum<'_> {
    #[inline]
    fn from(condition: bool) -> Self {
        Self::Number(condition.into())
    }
}

impl<'a> From<&'a str> for Datum<'a> {
    #[inline]
    fn from(text: &'a str) -> Self {
        if text.is_empty() { Self::Null } else { Self::Text(text.into()) }
    }
}

impl From<Item> for Datum<'_> {
    #[inline]
    fn from(item: Item) -> Self {
        Self::Item(item)
    }
}

impl<'a, T: Into<Datum<'a>>> From<Option<T>> for Datum<'a> {
    #[inline]
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

/// A row: its tick, its site, and the one or two values that the question reads.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[must_use]
pub struct SketchRow<'a> {
    pub(super) tick: Tick,
    pub(super) site: u64,
    pub(super) key: Option<Cow<'a, str>>,
    pub(super) values: [Datum<'a>; 2],
}

impl<'a> SketchRow<'a> {
    /// A row with one value. In a join or distance of two separate streams, it is a row of the left one.
    #[inline]
    pub fn new(tick: Tick, site: u64, value: impl Into<Datum<'a>>) -> Self {
        Self { tick, site, key: None, values: [value.into(), Datum::Null] }
    }

    /// A row of the right stream of a join or distance.
    #[inline]
    pub fn right(tick: Tick, site: u64, value: impl Into<Datum<'a>>) -> Self {
        Self { tick, site, key: None, values: [Datum::Null, value.into()] }
    }

    /// A row with two values. As in SQL, neither counts if either is NULL.
    #[inline]
    pub fn pair(tick: Tick, site: u64, first: impl Into<Datum<'a>>, second: impl Into<Datum<'a>>) -> Self {
        let values = [first.into(), second.into()];
        let values = if values.contains(&Datum::Null) { [Datum::Null, Datum::Null] } else { values };
        Self { tick, site, key: None, values }
    }

    /// Puts the row in a group that has windows and answers of its own, from its first row on.
    #[inline]
    pub fn keyed(self, key: &'a str) -> Self {
        Self { key: Some(key.into()), ..self }
    }

    pub(super) fn to_static(&self) -> SketchRow<'static> {
        let key = self.key.as_ref().map(|key| key.to_string().into());
        SketchRow { tick: self.tick, site: self.site, key, values: self.values.each_ref().map(Datum::to_static) }
    }
}

/// The answer for one tick and key.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SketchAnswer {
    /// The tick. Every row up to and including it is counted.
    pub at: Tick,
    /// The key of the rows, if they have one.
    pub key: Option<String>,
    /// The answer.
    pub value: SketchValue,
    /// The messages that it took: one from each site that has had a row, as if every site were remote.
    pub messages: u64,
    /// The encoded size of those messages.
    pub payload_bytes: u64,
}

/// What a question gives.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum SketchValue {
    /// A number with its bounds.
    Estimate(Estimate),
    /// The most frequent values, first to last.
    HotList(Vec<HotItem>),
    /// Sampled values, in random order.
    Sample(Vec<Datum<'static>>),
}

impl SketchValue {
    /// The number, unless this is a list.
    pub fn estimate(&self) -> Option<Estimate> {
        if let Self::Estimate(estimate) = self { Some(*estimate) } else { None }
    }
}
