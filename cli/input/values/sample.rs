//! Telling from a column's first cells whether it holds numbers, times or words.

use super::fault::Doubt;
use super::notation::{DateOrder, Decimal};
use super::nulls::is_null_among_values;
use super::number::{self, Points};
use super::shown::Shown;
use super::spelling::Spelling;

/// Enough rows to meet a leading zero or a day above 12, and few enough to read twice.
pub(in crate::input) const SAMPLE_ROWS: usize = 1000;
/// A column of numbers or times may have one word, such as "timeout", among this many cells.
const CELLS_FOR_A_STRAY: usize = 10;

/// Counts of a column's cells. It goes by no other column, so that no rule changes what another reads.
#[derive(Clone, Default)]
pub(super) struct Sample {
    decimal: Option<Decimal>,
    date_order: Option<DateOrder>,
    null_words: usize,
    numbers: usize,
    times: usize,
    words: usize,
    /// A word such as 01234, 1.10.2 or 12b shows that the cells which look like numbers are names too.
    has_code: bool,
    needs_decimal: bool,
    needs_date_order: bool,
}

impl Sample {
    pub(super) fn new(decimal: Option<Decimal>) -> Self {
        Self { decimal, ..Self::default() }
    }

    pub(super) fn add(&mut self, cell: &[u8], points: Points, spelling: &Spelling) {
        if is_null_among_values(cell) {
            self.null_words += 1;
            return;
        }
        if self.has_code {
            return;
        }
        match number::evident(cell, points, &mut self.decimal) {
            Ok(Some(_)) => self.numbers += 1,
            Err(fault) if fault.doubt == Some(Doubt::Decimal) => {
                self.numbers += 1;
                self.needs_decimal = true;
            }
            _ => self.add_time_or_word(cell, spelling),
        }
    }

    fn add_time_or_word(&mut self, cell: &[u8], spelling: &Spelling) {
        match spelling.evident(cell, &mut self.date_order, None) {
            Ok(_) => self.times += 1,
            Err(fault) if fault.doubt == Some(Doubt::DateOrder) => {
                self.times += 1;
                self.needs_date_order = true;
            }
            Err(_) => {
                self.words += 1;
                self.has_code |= cell.first().is_some_and(u8::is_ascii_digit);
            }
        }
    }

    /// `None` leaves it to later cells. Unless `is_full`, the sample ended early, with all the text there is so far.
    pub(super) fn verdict(&self, is_full: bool) -> Option<Shown> {
        let cells = self.numbers + self.times + self.words;
        let prevail = |count: usize| !self.has_code && (cells - count) * CELLS_FOR_A_STRAY <= cells;
        if cells == 0 {
            (is_full && self.null_words > 0).then_some(Shown::Numbers(self.decimal))
        } else if prevail(self.numbers) && (self.decimal.is_some() || !self.needs_decimal) {
            Some(Shown::Numbers(self.decimal))
        } else if prevail(self.times) && (self.date_order.is_some() || !self.needs_date_order) {
            Some(Shown::Times(self.date_order))
        } else {
            Some(Shown::Words)
        }
    }
}
