//! Cells that carry their own type.

use serde::{Deserialize, Serialize};

use crate::geometry::finite_or_null;

/// One cell of a column that is read as [`Any`](crate::Kind::Any), [`Exact`](crate::Kind::Exact) or
/// [`Time`](crate::Kind::Time).
///
/// ```
/// use geomon::{Datum, Datums};
///
/// let mut ids: Datums = [Datum::Integer(1_610_000_000_000_000_012), Datum::Text("guest")].into_iter().collect();
/// ids.push(Datum::Number(f64::NAN));
/// assert_eq!((ids.get(1), ids.get(2)), (Datum::Text("guest"), Datum::Null));
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Datum<'a> {
    /// No value.
    Null,
    /// One that is not finite is taken as NULL.
    Number(f64),
    /// A whole number, which is compared and subtracted without rounding. It equals the `Number` of the same value.
    Integer(i128),
    /// Nanoseconds since the start of 1970 in UTC, without leap seconds.
    Time(i128),
    /// Here the empty text is a value, and not NULL.
    Text(&'a str),
}

/// A column of [`Datum`]s.
// At most one of `numbers` and `cells` has any rows.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Datums {
    /// The rows while all are doubles or NULL, which is NaN. Most columns stay so, and are computed on in bulk.
    numbers: Vec<f64>,
    cells: Vec<Packed>,
    /// The cells' texts, in their order.
    joined: String,
}

/// A number is finite.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
enum Packed {
    Null,
    Number(f64),
    Integer(i128),
    Time(i128),
    Text { start: usize, end: usize },
}

impl Packed {
    #[inline]
    fn of_number(number: f64) -> Self {
        if number.is_finite() { Self::Number(number) } else { Self::Null }
    }
}

impl PartialEq for Datums {
    fn eq(&self, other: &Self) -> bool {
        self.iter().eq(other.iter())
    }
}

impl Datums {
    /// Appends a row.
    #[inline]
    pub fn push(&mut self, datum: Datum) {
        match datum {
            Datum::Number(number) if self.cells.is_empty() => self.numbers.push(finite_or_null(number)),
            Datum::Null if self.cells.is_empty() => self.numbers.push(f64::NAN),
            _ => self.push_packed(datum),
        }
    }

    #[inline]
    fn push_packed(&mut self, datum: Datum) {
        if !self.numbers.is_empty() {
            self.cells.extend(self.numbers.drain(..).map(Packed::of_number));
        }
        let packed = match datum {
            Datum::Null => Packed::Null,
            Datum::Number(number) => Packed::of_number(number),
            Datum::Integer(integer) => Packed::Integer(integer),
            Datum::Time(nanos) => Packed::Time(nanos),
            Datum::Text(text) => {
                let start = self.joined.len();
                self.joined.push_str(text);
                Packed::Text { start, end: self.joined.len() }
            }
        };
        self.cells.push(packed);
    }

    /// The cell of a row, or NULL past the last.
    #[inline]
    pub fn get(&self, row: usize) -> Datum<'_> {
        let number = || self.numbers.get(row).copied().map(Packed::of_number);
        match self.cells.get(row).copied().or_else(number).unwrap_or(Packed::Null) {
            Packed::Null => Datum::Null,
            Packed::Number(number) => Datum::Number(number),
            Packed::Integer(integer) => Datum::Integer(integer),
            Packed::Time(nanos) => Datum::Time(nanos),
            Packed::Text { start, end } => Datum::Text(self.joined.get(start..end).unwrap_or_default()),
        }
    }

    /// Every row's cell.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Datum<'_>> {
        (0..self.cells.len().max(self.numbers.len())).map(|row| self.get(row))
    }

    /// With NaN for NULL, unless some row is of another type.
    #[inline]
    pub(super) fn as_numbers(&self) -> Option<&[f64]> {
        self.cells.is_empty().then_some(&self.numbers)
    }

    pub(super) fn truncate(&mut self, rows: usize) {
        self.numbers.truncate(rows);
        let start_of_text = |cell: &Packed| if let Packed::Text { start, .. } = *cell { Some(start) } else { None };
        let first_dropped = self.cells.iter().skip(rows).find_map(start_of_text);
        if let Some(start) = first_dropped.filter(|&start| self.joined.is_char_boundary(start)) {
            self.joined.truncate(start);
        }
        self.cells.truncate(rows);
    }
}

impl<'a> FromIterator<Datum<'a>> for Datums {
    fn from_iter<I: IntoIterator<Item = Datum<'a>>>(rows: I) -> Self {
        let mut datums = Self::default();
        for datum in rows {
            datums.push(datum);
        }
        datums
    }
}
