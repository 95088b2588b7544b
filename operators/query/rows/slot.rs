//! The items that a row carries beside its terms: 64-bit numbers that name a cell or enter a synopsis.

use super::program::{Register, Registers};
use crate::synopses::{Item, SynopsisError, whole_number};

/// Set in the categories that are hashes, and so in none that stands for itself.
const HASHED: u64 = 1 << 63;
/// So many bytes fit below that bit, after a leading 1 that tells their number.
const LONGEST_PLAIN_TEXT: usize = 7;

/// How a value becomes an item.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::query) enum Coding {
    /// Small values stand for themselves, which is exact and short on the wire.
    Category,
    Hash,
    /// A whole number from 0.
    Amount,
}

/// The item that `register` gives in the rows where `gate` is 1. There it is not NULL.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::query) struct Slot {
    pub(in crate::query) register: Register,
    pub(in crate::query) is_text: bool,
    pub(in crate::query) gate: Register,
    pub(in crate::query) coding: Coding,
}

impl Slot {
    #[inline]
    pub(in crate::query) fn item(&self, registers: &Registers, row: usize) -> Result<u64, SynopsisError> {
        let text = || registers.text(self.register, row);
        let number = || registers.numbers(self.register)[row];
        Ok(match (self.coding, self.is_text) {
            (Coding::Category, true) => category_of_text(text()),
            (Coding::Category, false) => category_of_number(number()),
            (Coding::Hash, true) => Item::from(text()).to_hash(),
            (Coding::Hash, false) => Item::from(number()).to_hash(),
            (Coding::Amount, _) => whole_number(number())?,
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
