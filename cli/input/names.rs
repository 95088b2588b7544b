//! Matching column names, and showing users' text in messages.

use unicode_normalization::UnicodeNormalization;

const QUOTED_CHARS: usize = 60;
const LISTED_NAMES: usize = 20;

/// The text with everything escaped that could steer a terminal.
pub(super) fn printable(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for c in text.chars() {
        match c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}') {
            true => safe.extend(c.escape_default()),
            false => safe.push(c),
        }
    }
    safe
}

/// The start of the text, printable and in quotes.
pub(crate) fn quoted(text: impl AsRef<[u8]>) -> String {
    let bytes = text.as_ref();
    let text = String::from_utf8_lossy(&bytes[..bytes.len().min(4 * QUOTED_CHARS + 4)]);
    match text.char_indices().nth(QUOTED_CHARS) {
        Some((cut, _)) => format!("\"{}...\"", printable(&text[..cut])),
        None => format!("\"{}\"", printable(&text)),
    }
}

fn folded(name: &str) -> String {
    name.trim().nfc().flat_map(char::to_lowercase).collect()
}

/// Whether two names are the same but for case and outer spaces.
pub(super) fn alike(a: &str, b: &str) -> bool {
    if a.is_ascii() && b.is_ascii() { a.trim().eq_ignore_ascii_case(b.trim()) } else { folded(a) == folded(b) }
}

/// The places of `name`: where it stands exactly, or failing that, where it does but for case and outer spaces.
pub(super) fn places(name: &str, among: &[String]) -> Vec<usize> {
    let all = |same: fn(&str, &str) -> bool| (0..among.len()).filter(|&at| same(name, &among[at])).collect::<Vec<_>>();
    Some(all(|a, b| a == b)).filter(|exact| !exact.is_empty()).unwrap_or_else(|| all(alike))
}

/// Says that there is no such column, and which there are.
pub(super) fn unknown<'a>(name: &str, known: impl IntoIterator<Item = &'a String>) -> String {
    let known: Vec<_> = known.into_iter().filter(|known| !known.is_empty()).collect();
    let comparable = |name: &str| folded(name).chars().take(QUOTED_CHARS).collect::<String>();
    let likeness = |other: &str| strsim::normalized_damerau_levenshtein(&comparable(name), &comparable(other));
    let mut message = format!("no column is named {}", quoted(name));
    if let Some(nearest) = known.iter().rev().max_by(|a, b| likeness(a).total_cmp(&likeness(b))) {
        let listed: Vec<_> = known.iter().take(LISTED_NAMES).map(quoted).collect();
        let more = if known.len() > LISTED_NAMES { ", ..." } else { "" };
        message += &format!("; the nearest is {}\nThe columns are {}{more}", quoted(nearest), listed.join(", "));
    }
    message
}
