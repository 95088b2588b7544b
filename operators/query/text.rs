//! Tests on text, and the numbers that stand for categories.

use crate::synopses::Item;

/// SQL's `LIKE`: `%` is any run of characters and `_` any one.
pub(super) fn like(text: &str, pattern: &str) -> bool {
    let (mut text, mut pattern) = (text.chars(), pattern.chars());
    // Only the latest `%` ever needs to take more.
    let mut retry = None;
    loop {
        let wanted = pattern.next();
        if wanted == Some('%') {
            retry = Some((text.clone(), pattern.clone()));
            continue;
        }
        match (wanted, text.next(), &mut retry) {
            (None, None, _) => return true,
            (Some(wanted), Some(found), _) if wanted == '_' || wanted == found => {}
            (_, Some(_), Some((rest, after))) => {
                rest.next();
                (text, pattern) = (rest.clone(), after.clone());
            }
            _ => return false,
        }
    }
}

/// Words are runs of letters and digits. `word` is in lower case.
pub(super) fn has_word(text: &str, word: &str) -> bool {
    let same =
        |found: &str| if found.is_ascii() { found.eq_ignore_ascii_case(word) } else { found.to_lowercase() == word };
    !word.is_empty() && text.split(|c: char| !c.is_alphanumeric()).any(same)
}

/// Short texts stand for themselves, which is exact and small on the wire. Longer ones are hashed to 63 bits.
pub(super) fn category_of_text(text: &str) -> u64 {
    if text.len() < 8 {
        text.bytes().fold(1, |code, byte| code << 8 | u64::from(byte))
    } else {
        Item::from(text).to_hash() | 1 << 63
    }
}

pub(super) fn category_of_number(number: f64) -> u64 {
    if f64::from(number as u32) == number { u64::from(number as u32) } else { Item::from(number).to_hash() | 1 << 63 }
}
