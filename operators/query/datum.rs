//! Cells that carry their own type.

use serde::{Deserialize, Serialize};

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
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Datums {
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

impl Datums {
    /// Appends a row.
    #[inline]
    pub fn push(&mut self, datum: Datum) {
        let packed = match datum {
            Datum::Number(number) if number.is_finite() => Packed::Number(number),
            Datum::Null | Datum::Number(_) => Packed::Null,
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
        match self.cells.get(row).copied().unwrap_or(Packed::Null) {
            Packed::Null => Datum::Null,
            Packed::Number(number) => Datum::Number(number),
            Packed::Integer(integer) => Datum::Integer(integer),
            Packed::Time(nanos) => Datum::Time(nanos),
            Packed::Text { start, end } => Datum::Text(self.joined.get(start..end).unwrap_or_default()),
        }
    }

    /// Every row's cell.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Datum<'_>> {
        (0..self.cells.len()).map(|row| self.get(row))
    }

    pub(super) fn truncate(&mut self, rows: usize) {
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
