//! Text and numbers as people should see them.

use std::io::{self, Write};

use serde_json::Value;

/// Prints to standard error, which may be closed.
pub(crate) fn tell(message: &str) {
    let _ = writeln!(io::stderr(), "{}", plain(message));
}

/// Whether a character could move a terminal's cursor, or reorder the text around it.
pub(super) fn is_unsafe(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// A message that is safe on a terminal. Its line breaks stay.
pub(crate) fn plain(text: &str) -> String {
    text.split('\n').map(plain_line).collect::<Vec<_>>().join("\n")
}

/// Text that is safe on a terminal, on one line.
pub(crate) fn plain_line(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for c in text.chars() {
        if is_unsafe(c) { safe.extend(c.escape_default()) } else { safe.push(c) }
    }
    safe
}

/// [Plain](plain_line) text of at most so many characters. It cuts the middle, since names often differ at the end.
pub(crate) fn shortened(text: &str, longest: usize) -> String {
    let mut chars: Vec<_> = plain_line(text).chars().collect();
    if chars.len() > longest {
        chars.splice(longest / 2 - 1..chars.len() - longest / 2, ['…']);
    }
    chars.into_iter().collect()
}

/// Six significant digits, or all the digits of the whole part, in groups of three.
pub(crate) fn number(value: f64) -> String {
    let size = value.abs();
    if size == 0.0 || !size.is_finite() {
        return (value + 0.0).to_string();
    }
    if !(1e-4..1e15).contains(&size) {
        let scientific = format!("{value:.5e}");
        let (digits, exponent) = scientific.split_once('e').unwrap_or_default();
        return format!("{}e{exponent}", without_trailing_zeros(digits));
    }
    let decimals = (5.0 - size.log10().floor()).max(0.0) as usize;
    grouped(without_trailing_zeros(&format!("{value:.decimals$}")))
}

/// An integer or a plain decimal, with commas in its whole part.
pub(crate) fn grouped(number: impl ToString) -> String {
    let mut text = number.to_string();
    let first_digit = usize::from(text.starts_with('-'));
    let mut at = text.find('.').unwrap_or(text.len());
    while at > first_digit + 3 {
        at -= 3;
        text.insert(at, ',');
    }
    text
}

/// A number and its noun, as in "1,200 rows".
pub(crate) fn counted(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", grouped(number), if number == 1 { "" } else { "s" })
}

fn without_trailing_zeros(digits: &str) -> &str {
    if digits.contains('.') { digits.trim_end_matches('0').trim_end_matches('.') } else { digits }
}

/// A value of an output line, for a table.
pub(crate) fn cell(value: &Value) -> String {
    match value {
        Value::Null => "-".to_owned(),
        Value::Bool(yes) => if *yes { "yes" } else { "no" }.to_owned(),
        Value::Number(n) => n.as_f64().filter(|_| n.is_f64()).map_or_else(|| grouped(n), number),
        Value::String(text) => plain_line(text),
        Value::Array(items) => items.iter().map(cell).collect::<Vec<_>>().join(", "),
        Value::Object(fields) => {
            let mut values = fields.values().map(cell);
            let first = values.next().unwrap_or_default();
            let rest = values.collect::<Vec<_>>();
            if rest.is_empty() { first } else { format!("{first} ({})", rest.join(", ")) }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_and_direction_characters_are_spelled_out() {
        assert_eq!(plain("Köln\x1b[2J\r\n\u{202e}x\u{9b}"), "Köln\\u{1b}[2J\\r\n\\u{202e}x\\u{9b}");
        assert_eq!(plain_line("a\nb"), "a\\nb");
    }

    #[test]
    fn numbers_are_short_and_grouped() {
        let values = [-0.0, 100.0, 131.2000004, 0.04123456789, -123456.7, 1234.5678, 999999.9, 1.5e-9, -2e20];
        let expected = ["0", "100", "131.2", "0.0412346", "-123,457", "1,234.57", "1,000,000", "1.5e-9", "-2e20"];
        assert_eq!(values.map(number), expected);
        assert_eq!(cell(&u64::MAX.into()), "18,446,744,073,709,551,615");
    }

    #[test]
    fn a_hot_list_reads_as_items_with_their_counts() {
        let list = serde_json::json!([{"item": "ORD", "count": 17283}, {"item": "ATL", "count": 9}]);
        assert_eq!(cell(&list), "ORD (17,283), ATL (9)");
    }
}
