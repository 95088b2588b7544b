//! The words that stand for no value.

use geomon::Column;

/// NULL among numbers and times, in any case. Among words they are words.
const AMONG_VALUES: [&str; 9] = ["", "NA", "N/A", "#N/A", "NULL", "None", "NaN", "-", "\\N"];

pub(super) fn is_null_among_values(cell: &[u8]) -> bool {
    let cell = cell.trim_ascii();
    AMONG_VALUES.iter().any(|word| cell.eq_ignore_ascii_case(word.as_bytes()))
}

/// What is NULL in every column: an empty cell, the `\N` of databases, and the words of `--null`.
#[derive(Clone, Default)]
pub(super) struct Nulls {
    words: Vec<String>,
    /// The words that are numbers, so that -200 covers -200.0 where numbers are read.
    numbers: Vec<f64>,
}

impl Nulls {
    pub(super) fn new(words: &[String]) -> Self {
        let numbers = words.iter().filter_map(|word| word.parse().ok()).collect();
        Self { words: words.to_vec(), numbers }
    }

    #[inline]
    pub(super) fn has_cell(&self, cell: &[u8]) -> bool {
        matches!(cell, b"" | b"\\N") || self.words.iter().any(|word| word.as_bytes() == cell)
    }

    #[inline]
    pub(super) fn has_number(&self, number: f64) -> bool {
        self.numbers.contains(&number)
    }

    /// Applies to the last row of the columns of doubles, whose short cut does not look at words.
    #[inline]
    pub(super) fn blank_last_numbers(&self, table: &mut [Column]) {
        if self.numbers.is_empty() {
            return;
        }
        for column in table {
            if let Column::Number(numbers) = column
                && let Some(last) = numbers.last_mut().filter(|last| self.has_number(**last))
            {
                *last = f64::NAN;
            }
        }
    }
}
