//! Strings and lists of strings.

use std::borrow::Cow;

use geomon::Lists;
use serde_json::value::RawValue;
use unicode_normalization::{IsNormalized, UnicodeNormalization, is_nfc_quick};

use super::fault::{Fault, Parsed};
use super::habits::Habits;
use crate::input::request::Request;

/// Text that is not UTF-8 is taken as Windows-1252, unless `--encoding` was given.
#[inline]
pub(in crate::input) fn decode<'a>(bytes: &'a [u8], request: &Request, habits: &mut Habits) -> Parsed<Cow<'a, str>> {
    match str::from_utf8(bytes) {
        Ok(text) => Ok(text.into()),
        Err(_) if request.options.encoding.is_some() => {
            Err(Fault::about(bytes, "is not in the encoding that --encoding names"))
        }
        Err(_) => {
            habits.windows_1252 = true;
            Ok(encoding_rs::WINDOWS_1252.decode_without_bom_handling(bytes).0)
        }
    }
}

/// Accents stored apart from their letters are joined to them, so that texts which look equal are equal.
#[inline]
pub(in crate::input) fn composed(text: Cow<str>) -> Cow<str> {
    if text.is_ascii() || is_nfc_quick(text.chars()) == IsNormalized::Yes { text } else { text.nfc().collect() }
}

/// A JSON value as text: a string's contents, nothing for null, and anything else as it is written.
pub(in crate::input) fn of_json(value: &RawValue) -> Cow<'_, str> {
    let json = value.get();
    match json.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
        Some(inner) if inner.contains('\\') => serde_json::from_str::<String>(json).map_or(inner.into(), Cow::Owned),
        Some(inner) => inner.into(),
        None if json == "null" => "".into(),
        None => json.into(),
    }
}

/// Reads a JSON array, or items between commas, semicolons or pipes, perhaps in brackets and quotes.
pub(in crate::input) fn push_list(text: &str, lists: &mut Lists) -> Parsed<()> {
    if let Some(Ok(items)) = text.starts_with('[').then(|| serde_json::from_str::<Vec<&RawValue>>(text)) {
        lists.push(items.into_iter().map(of_json).filter(|item| !item.is_empty()).map(composed));
    } else {
        let inside = |open, close| text.strip_prefix(open)?.strip_suffix(close);
        let items = inside('[', ']').or_else(|| inside('{', '}'));
        if items.is_some_and(|items| items.contains(['[', '{']) || items.contains("\":")) {
            return Err(Fault::about(text.as_bytes(), "is not a list"));
        }
        let items = items.unwrap_or(text).split([',', ';', '|']).map(|item| item.trim().trim_matches(['\'', '"']));
        lists.push(items.filter(|item| !item.is_empty()).map(|item| composed(item.into())));
    }
    Ok(())
}
