//! A line of output as a table's row, as JSON or as CSV.

use std::fmt::Write;

use serde_json::Value;
use unicode_width::UnicodeWidthStr;

use super::line::Line;
use super::text::{cell, is_unsafe, plain_line};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Format {
    Table,
    Jsonl,
    Csv,
}

impl Format {
    pub(crate) const fn name(self) -> &'static str {
        match self {
            Self::Table => "table",
            Self::Jsonl => "jsonl",
            Self::Csv => "csv",
        }
    }
}

/// Escapes more than JSON demands, so that the line is also safe on a terminal.
pub(super) fn json(line: &Line, out: &mut String) {
    let text = serde_json::to_string(line).expect("a map with text keys is valid JSON");
    if text.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
        return out.extend([&text, "\n"]);
    }
    for c in text.chars() {
        if is_unsafe(c) {
            write!(out, "\\u{:04x}", u32::from(c)).ok();
        } else {
            out.push(c);
        }
    }
    out.push('\n');
}

pub(super) fn csv<'a>(values: impl Iterator<Item = Option<&'a Value>>, on_terminal: bool, out: &mut String) {
    for (index, value) in values.enumerate() {
        let mut field = match value {
            None | Some(Value::Null) => String::new(),
            Some(Value::String(text)) if is_formula(text) => format!("'{text}"),
            Some(Value::String(text)) => text.clone(),
            Some(other) => other.to_string(),
        };
        if on_terminal {
            field = plain_line(&field);
        }
        // In some locales a spreadsheet splits at semicolons or tabs, and the rest could then be a formula.
        if field.contains([',', ';', '\t', '"', '\n', '\r']) {
            field = format!("\"{}\"", field.replace('"', "\"\""));
        }
        out.extend([if index > 0 { "," } else { "" }, &field]);
    }
    out.push('\n');
}

/// Whether a spreadsheet might evaluate the text.
fn is_formula(text: &str) -> bool {
    let starts_one = text.trim_start().starts_with(['=', '+', '-', '@']) || text.starts_with(['\t', '\r']);
    starts_one && !text.parse::<f64>().is_ok_and(f64::is_finite)
}

/// Rows are printed as they come, so widths are guessed from the columns' names.
pub(super) struct Table {
    /// The widest cell so far in each column. A file does without, since a resumed job must write the same bytes.
    widest: Option<Vec<usize>>,
}

impl Table {
    pub(super) fn new(columns: usize, adapts: bool) -> Self {
        Self { widest: adapts.then(|| vec![0; columns]) }
    }

    pub(super) fn row(&mut self, columns: &[String], line: &Line, with_header: bool, out: &mut String) {
        let mut header = String::new();
        let mut row = String::new();
        for (index, name) in columns.iter().enumerate() {
            let value = line.get(name);
            let text = match value {
                // A tick is an identity, to be shown in full.
                Some(Value::Number(tick)) if name == "at" => tick.to_string(),
                _ => value.map(cell).unwrap_or_default(),
            };
            let is_numeric = matches!(value, Some(Value::Number(_) | Value::Null));
            let mut width = usual_width(name, is_numeric).max(name.width());
            if let Some(widest) = &mut self.widest {
                widest[index] = widest[index].max(text.width());
                width = width.max(widest[index]);
            }
            pad(name, width, is_numeric, &mut header);
            pad(&text, width, is_numeric, &mut row);
        }
        if with_header {
            out.extend([header.trim_end(), "\n"]);
        }
        out.extend([row.trim_end(), "\n"]);
    }
}

fn usual_width(column: &str, is_numeric: bool) -> usize {
    match column {
        _ if is_numeric => 12,
        "at" => "2013-01-01T00:00:00Z".len(),
        "rule" => 24,
        "state" => "undefined".len(),
        "strategy" => "ellipsoid-internal".len(),
        "member" | "partial" => 0,
        _ => 12,
    }
}

fn pad(text: &str, width: usize, to_the_right: bool, out: &mut String) {
    let padding = " ".repeat(width.saturating_sub(text.width()));
    out.extend(if to_the_right { [&padding, text, "  "] } else { [text, &padding, "  "] });
}
