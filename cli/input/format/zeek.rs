//! How a Zeek log describes itself, and how it writes its fields.

use std::borrow::Cow;

use geomon::Kind;

use super::escapes::Escapes;
use super::split::{Text, content};

/// What the `#` lines at the top say.
#[derive(Clone)]
pub(super) struct Preamble {
    pub delimiter: u8,
    pub names: Vec<String>,
    types: Vec<String>,
    unset: Vec<u8>,
    empty: Vec<u8>,
    set_separator: u8,
}

impl Preamble {
    pub(super) fn read(text: Text) -> Self {
        let mut preamble = Self {
            delimiter: b'\t',
            names: Vec::new(),
            types: Vec::new(),
            unset: b"-".into(),
            empty: b"(empty)".into(),
            set_separator: b',',
        };
        for line in text.lines().map(content).take_while(|line| line.starts_with(b"#") || line.is_empty()) {
            preamble.note(&String::from_utf8_lossy(line));
        }
        preamble
    }

    fn note(&mut self, line: &str) {
        let one_byte = |written: &str| Escapes::Bytes.decode(written.as_bytes()).first().copied().filter(u8::is_ascii);
        if let Some(written) = line.strip_prefix("#separator ") {
            self.delimiter = one_byte(written).unwrap_or(self.delimiter);
        }
        let delimiter = char::from(self.delimiter);
        match line.split_once(delimiter) {
            Some(("#fields", all)) => self.names = all.split(delimiter).map(String::from).collect(),
            Some(("#types", all)) => self.types = all.split(delimiter).map(String::from).collect(),
            Some(("#unset_field", mark)) => self.unset = mark.into(),
            Some(("#empty_field", mark)) => self.empty = mark.into(),
            Some(("#set_separator", mark)) => self.set_separator = one_byte(mark).unwrap_or(self.set_separator),
            _ => {}
        }
    }
}

#[derive(Clone, Copy)]
enum Reading {
    Plain,
    /// `T` or `F`, needed as a number.
    Truth,
    Set,
}

/// Turns the fields that a job asks for into cells.
#[derive(Clone)]
pub(super) struct Zeek {
    preamble: Preamble,
    /// For each name in the request.
    readings: Vec<Reading>,
}

impl Zeek {
    /// `fields` has the place of each name in the request, and `kinds` the kinds of those that are not the time.
    pub(super) fn new(preamble: Preamble, fields: &[usize], kinds: &[Kind]) -> Self {
        let is_bool = |field: usize| preamble.types.get(field).is_some_and(|name| name.trim() == "bool");
        let reading = |(wanted, &field): (usize, &usize)| match kinds.get(wanted) {
            Some(Kind::List) => Reading::Set,
            Some(Kind::Number | Kind::Exact) if is_bool(field) => Reading::Truth,
            _ => Reading::Plain,
        };
        let readings = fields.iter().enumerate().map(reading).collect();
        Self { preamble, readings }
    }

    pub(super) fn cell<'a>(&self, written: &'a [u8], wanted: usize) -> Cow<'a, [u8]> {
        match (self.readings[wanted], written) {
            _ if self.has_no_value(written) => Cow::default(),
            (Reading::Truth, b"T") => b"1".into(),
            (Reading::Truth, b"F") => b"0".into(),
            (Reading::Set, _) => self.json_array(written).into(),
            _ => Escapes::Bytes.decode(written),
        }
    }

    /// A value that only looks like one of these marks is written with an escape.
    fn has_no_value(&self, written: &[u8]) -> bool {
        written == self.preamble.unset || written == self.preamble.empty
    }

    /// A set is split before it is decoded, since an item may hold an escaped separator.
    fn json_array(&self, written: &[u8]) -> Vec<u8> {
        let items = written.split(|&byte| byte == self.preamble.set_separator);
        let decoded = |item| String::from_utf8_lossy(&Escapes::Bytes.decode(item)).into_owned();
        let items: serde_json::Value = items.filter(|item| !self.has_no_value(item)).map(decoded).collect();
        items.to_string().into_bytes()
    }
}
