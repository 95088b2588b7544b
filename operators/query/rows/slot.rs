//! The items that a row carries beside its terms: 64-bit numbers that name a cell or enter a synopsis.

use jiff::tz::TimeZone;

use super::registers::Registers;
use super::step::Register;
use crate::geometry::Grid;
use crate::query::scalars::values::with_text;
use crate::synopses::{Item, SynopsisError, whole_number};

/// Set in the categories that are hashes, and so in none that stands for itself.
const HASHED: u64 = 1 << 63;
/// So many bytes fit below that bit, after a leading 1 that tells their number.
const LONGEST_PLAIN_TEXT: usize = 7;

/// In it no two times are spelled alike.
static UTC: TimeZone = TimeZone::UTC;

/// How a value becomes an item.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::query) enum Coding {
    /// Small values stand for themselves, which is exact and short on the wire.
    Category,
    Hash,
    /// A whole number from 0.
    Amount,
    /// A number, rounded to a grid.
    Point(Grid),
}

/// The item that `register` gives in the rows where `gate` is 1. There it is not NULL.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::query) struct Slot {
    pub(in crate::query) register: Register,
    /// Such a value is known by its spelling, and a double by itself.
    pub(in crate::query) is_datum: bool,
    pub(in crate::query) gate: Register,
    pub(in crate::query) coding: Coding,
}

impl Slot {
    #[inline]
    pub(in crate::query) fn item(&self, registers: &Registers, row: usize) -> Result<u64, SynopsisError> {
        let datum = || registers.datum(self.register, row);
        let number = || registers.numbers(self.register)[row];
        Ok(match (self.coding, self.is_datum) {
            (Coding::Category, true) => with_text(datum(), &UTC, category_of_text),
            (Coding::Category, false) => category_of_number(number()),
            (Coding::Hash, true) => with_text(datum(), &UTC, |text| Item::from(text).to_hash()),
            (Coding::Hash, false) => Item::from(number()).to_hash(),
            (Coding::Amount, _) => whole_number(number())?,
            (Coding::Point(grid), _) => grid.name(number()),
        })
    }
}

fn category_of_text(text: &str) -> u64 {
    if text.len() <= LONGEST_PLAIN_TEXT {
        text.bytes().fold(1, |code, byte| code << 8 | u64::from(byte))
    } else {
        Item::from(text).to_hash() | HASHED
    }
}

fn category_of_number(number: f64) -> u64 {
    let whole = number as u32;
    if f64::from(whole) == number { u64::from(whole) } else { Item::from(number).to_hash() | HASHED }
}
