//! A key's text on the wire, in the smallest alphabet that has all of its letters.

use std::sync::Arc;

use crate::protocol::wire::{Reader, Writer};

/// Most keys are about 2 to this power of bytes long.
const LENGTH_SCALE: u32 = 3;
/// For numbers and addresses, for words, and for codes. Each has a power of two of letters.
const ALPHABETS: [&[u8]; 3] = [
    b"0123456789.,:-/ ",
    b"abcdefghijklmnopqrstuvwxyz.,-_/ ",
    b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789, ",
];
/// These say which alphabet. The code after the last one's stands for plain bytes.
const ALPHABET_BITS: u32 = 2;

/// For each byte, a bit for each alphabet that has it.
const SPELLED_BY: [u8; 256] = {
    let mut table = [0; 256];
    let mut code = 0;
    while code < ALPHABETS.len() {
        let mut place = 0;
        while place < ALPHABETS[code].len() {
            table[ALPHABETS[code][place] as usize] |= 1 << code;
            place += 1;
        }
        code += 1;
    }
    table
};

fn alphabet_code(text: &str) -> usize {
    let spelling = text.bytes().fold(u8::MAX, |spelling, byte| spelling & SPELLED_BY[usize::from(byte)]);
    (spelling.trailing_zeros() as usize).min(ALPHABETS.len())
}

fn letter_bits(alphabet: Option<&&[u8]>) -> u32 {
    alphabet.map_or(u8::BITS, |letters| letters.len().ilog2())
}

pub(super) fn write_text(out: &mut Writer, text: &str) {
    let code = alphabet_code(text);
    let alphabet = ALPHABETS.get(code);
    out.scaled(text.len() as u64, LENGTH_SCALE);
    out.bits(code as u64, ALPHABET_BITS);
    for byte in text.bytes() {
        let place = alphabet.and_then(|letters| letters.iter().position(|&letter| letter == byte));
        out.bits(place.map_or(byte.into(), |place| place as u64), letter_bits(alphabet));
    }
}

pub(super) fn read_text(from: &mut Reader) -> Option<Arc<str>> {
    let length = from.scaled(LENGTH_SCALE)?;
    let alphabet = ALPHABETS.get(from.bits(ALPHABET_BITS)? as usize);
    let mut bytes = Vec::new();
    for _ in 0..length {
        let code = from.bits(letter_bits(alphabet))? as u8;
        bytes.push(alphabet.map_or(code, |letters| letters[usize::from(code)]));
    }
    Some(String::from_utf8(bytes).ok()?.into())
}

/// The size of a key's text in any message.
pub(in crate::protocol::groups) fn text_bits(text: &str) -> u64 {
    let length = text.len() as u64;
    let length_bits = 2 * ((length >> LENGTH_SCALE) + 1).ilog2() + 1 + LENGTH_SCALE;
    let letter_bits = letter_bits(ALPHABETS.get(alphabet_code(text)));
    u64::from(length_bits + ALPHABET_BITS) + length * u64::from(letter_bits)
}
