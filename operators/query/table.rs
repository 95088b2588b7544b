//! Rows in columns: the form in which expressions read them.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::datum::{Datum, Datums};

/// How an expression needs a column to be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Kind {
    /// A [`Column::Number`].
    Number,
    /// A [`Column::Number`] that stands for a condition: 0 is false, and any other number true.
    Flag,
    /// A [`Column::Text`].
    Text,
    /// A [`Column::List`].
    List,
    /// A [`Column::Datums`] of whatever the cells show themselves to be: numbers, times or words.
    Any,
    /// A [`Column::Datums`] of numbers, in which a whole one that a double would round is a [`Datum::Integer`].
    Exact,
    /// A [`Column::Datums`] of times.
    Time,
}

impl Kind {
    /// What its cells are called in a message.
    pub(crate) fn plural(self) -> &'static str {
        match self {
            Self::Number | Self::Exact => "numbers",
            Self::Flag => "truth values or numbers",
            Self::Text => "texts",
            Self::List => "lists",
            Self::Any => "numbers, times or texts",
            Self::Time => "times",
        }
    }
}

/// A column of strings in one allocation. The empty string is NULL.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Texts {
    joined: String,
    ends: Vec<usize>,
}

impl Texts {
    /// Appends the texts at some places of another.
    pub(crate) fn extend_from(&mut self, other: &Self, places: Range<usize>) {
        let Some(&end) = other.ends[places.clone()].last() else { return };
        let start = span(&other.ends, places.start).start;
        let offset = self.joined.len();
        self.joined.push_str(&other.joined[start..end]);
        self.ends.extend(other.ends[places].iter().map(|end| end - start + offset));
    }

    pub(crate) fn count(&self) -> usize {
        self.ends.len()
    }

    /// Empties it, and keeps its room.
    pub(crate) fn clear(&mut self) {
        self.truncate(0);
    }

    /// Appends a row.
    #[inline]
    pub fn push(&mut self, text: &str) {
        self.joined.push_str(text);
        self.ends.push(self.joined.len());
    }

    /// The text of a row, or the empty string past the last.
    #[inline]
    pub fn get(&self, row: usize) -> &str {
        self.joined.get(span(&self.ends, row)).unwrap_or_default()
    }

    /// Every row's text.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &str> {
        (0..self.ends.len()).map(|row| self.get(row))
    }

    fn truncate(&mut self, rows: usize) {
        self.ends.truncate(rows);
        self.joined.truncate(self.ends.last().copied().unwrap_or(0));
    }
}

impl<S: AsRef<str>> FromIterator<S> for Texts {
    fn from_iter<I: IntoIterator<Item = S>>(rows: I) -> Self {
        let mut texts = Self::default();
        for text in rows {
            texts.push(text.as_ref());
        }
        texts
    }
}

/// A column whose rows are lists of strings. A missing list is an empty one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Lists {
    items: Texts,
    ends: Vec<usize>,
}

impl Lists {
    /// Appends a row.
    pub fn push<S: AsRef<str>>(&mut self, items: impl IntoIterator<Item = S>) {
        for item in items {
            self.push_item(item.as_ref());
        }
        self.end_row();
    }

    /// Appends an item to the row that [`Self::end_row`] will complete.
    #[inline]
    pub(super) fn push_item(&mut self, item: &str) {
        self.items.push(item);
    }

    #[inline]
    pub(super) fn end_row(&mut self) {
        self.ends.push(self.items.ends.len());
    }

    pub(crate) fn rows(&self) -> usize {
        self.ends.len()
    }

    pub(super) fn truncate(&mut self, rows: usize) {
        self.ends.truncate(rows);
        self.items.truncate(self.ends.last().copied().unwrap_or(0));
    }

    /// Some of its rows.
    pub(crate) fn pick(&self, rows: &[usize]) -> Self {
        let mut picked = Self::default();
        for &row in rows {
            self.copy_row(row, &mut picked.items);
            picked.end_row();
        }
        picked
    }

    /// Appends the items of a row to some texts, all at once.
    pub(crate) fn copy_row(&self, row: usize, texts: &mut Texts) {
        texts.extend_from(&self.items, span(&self.ends, row));
    }

    /// The items of a row, or none past the last.
    pub fn get(&self, row: usize) -> impl Iterator<Item = &str> {
        span(&self.ends, row).map(|item| self.items.get(item))
    }
}

#[inline]
fn span(ends: &[usize], row: usize) -> std::ops::Range<usize> {
    match ends.get(row) {
        Some(&end) => row.checked_sub(1).map_or(0, |before| ends[before])..end,
        None => 0..0,
    }
}

/// One column of a [`Table`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Column {
    /// Numbers, with NaN for NULL.
    Number(Vec<f64>),
    /// Strings.
    Text(Texts),
    /// Lists of strings.
    List(Lists),
    /// Cells that carry their own type.
    Datums(Datums),
}

impl Column {
    /// An empty column that holds `kind`.
    pub fn new(kind: Kind) -> Self {
        match kind {
            Kind::Number | Kind::Flag => Self::Number(Vec::new()),
            Kind::Text => Self::Text(Texts::default()),
            Kind::List => Self::List(Lists::default()),
            Kind::Any | Kind::Exact | Kind::Time => Self::Datums(Datums::default()),
        }
    }

    pub(crate) fn holds(&self, kind: Kind) -> bool {
        std::mem::discriminant(self) == std::mem::discriminant(&Self::new(kind))
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        match self {
            Self::Number(numbers) => numbers.len(),
            Self::Text(texts) => texts.ends.len(),
            Self::List(lists) => lists.rows(),
            Self::Datums(datums) => datums.iter().len(),
        }
    }

    /// Keeps the first `rows` rows.
    pub fn truncate(&mut self, rows: usize) {
        match self {
            Self::Number(numbers) => numbers.truncate(rows),
            Self::Text(texts) => texts.truncate(rows),
            Self::Datums(datums) => datums.truncate(rows),
            Self::List(lists) => lists.truncate(rows),
        }
    }

    /// Some of its rows, which must exist.
    pub(crate) fn pick(&self, rows: &[usize]) -> Self {
        match self {
            Self::Number(numbers) => Self::Number(rows.iter().map(|&row| numbers[row]).collect()),
            Self::Text(texts) => Self::Text(rows.iter().map(|&row| texts.get(row)).collect()),
            Self::Datums(datums) => Self::Datums(rows.iter().map(|&row| datums.get(row)).collect()),
            Self::List(lists) => Self::List(lists.pick(rows)),
        }
    }

    /// Appends a row of `other`: NULL if it has no such row or is of another kind.
    #[inline]
    pub fn push_from(&mut self, other: &Self, row: usize) {
        match (self, other) {
            (Self::Number(to), Self::Number(from)) => to.push(from.get(row).copied().unwrap_or(f64::NAN)),
            (Self::Text(to), Self::Text(from)) => to.push(from.get(row)),
            (Self::List(to), Self::List(from)) => to.push(from.get(row)),
            (Self::Datums(to), Self::Datums(from)) => to.push(from.get(row)),
            (Self::Datums(to), _) => to.push(Datum::Null),
            (Self::Number(to), _) => to.push(f64::NAN),
            (Self::Text(to), _) => to.push(""),
            (Self::List(to), _) => to.push([""; 0]),
        }
    }
}

/// A batch of rows, as columns of equal length.
pub type Table = Vec<Column>;
