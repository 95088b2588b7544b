//! logfmt: lines of `key=value` pairs, with quotes around a value that has spaces.

use std::borrow::Cow;

use smallvec::SmallVec;

use super::columns::{Fields, Keyed};
use super::escapes::{Escapes, in_quotes};
use super::split::{BYTE_ORDER_MARK, content};
use crate::input::intake::{Flow, Intake, Raw};
use crate::input::names::alike;
use crate::input::values::{Fault, Record};

#[derive(Clone, Copy)]
enum Value<'a> {
    /// A key that stands alone is true.
    Absent,
    Bare(&'a [u8]),
    Quoted(&'a [u8]),
}

/// Has at least one value that is not absent.
struct Pairs<'a>(SmallVec<[(&'a [u8], Value<'a>); 16]>);

impl<'a> Pairs<'a> {
    fn parse(line: &'a [u8]) -> Result<Self, &'static str> {
        const UNCLOSED: &str = "a quote opens a value and is not closed at the end of one";
        let mut pairs = Self(SmallVec::new());
        let mut rest = line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(line).trim_ascii();
        while !rest.is_empty() {
            let key = match rest {
                [b'"', ..] => in_quotes(&mut rest).ok_or(UNCLOSED)?,
                _ => take_until(&mut rest, |byte| byte == b'=' || byte.is_ascii_whitespace()),
            };
            let value = match rest {
                [b'=', b'"', ..] => {
                    rest = &rest[1..];
                    Value::Quoted(in_quotes(&mut rest).ok_or(UNCLOSED)?)
                }
                [b'=', ..] => Value::Bare(&take_until(&mut rest, |byte| byte.is_ascii_whitespace())[1..]),
                _ => Value::Absent,
            };
            if rest.first().is_some_and(|next| !next.is_ascii_whitespace()) {
                return Err(UNCLOSED);
            }
            pairs.0.push((key, value));
            rest = rest.trim_ascii_start();
        }
        if pairs.valued() > 0 { Ok(pairs) } else { Err("it has no key=value") }
    }

    fn valued(&self) -> usize {
        self.0.iter().filter(|(_, value)| !matches!(value, Value::Absent)).count()
    }

    /// Of equal keys the last counts.
    fn find(&self, name: &str) -> Option<Value<'a>> {
        let last_first = || self.0.iter().rev();
        let exact = last_first().find(|(key, _)| *key == name.as_bytes());
        let pair = exact.or_else(|| last_first().find(|(key, _)| alike(&String::from_utf8_lossy(key), name)));
        pair.map(|(_, value)| *value)
    }

    /// Reads a line that is unlikely to be anything else: it starts with a pair, and is mostly pairs.
    fn evident(line: &'a [u8]) -> Option<Self> {
        let pairs = Self::parse(line).ok()?;
        let (key, value) = pairs.0[0];
        let is_name =
            key.iter().all(|byte| byte.is_ascii_alphanumeric() || !byte.is_ascii() || b"_.-@/".contains(byte));
        let starts_with_pair = is_name && !key.is_empty() && !matches!(value, Value::Absent);
        (starts_with_pair && 2 * pairs.valued() > pairs.0.len()).then_some(pairs)
    }
}

fn take_until<'a>(rest: &mut &'a [u8], is_end: impl Fn(u8) -> bool) -> &'a [u8] {
    let (taken, after) = rest.split_at(rest.iter().position(|&byte| is_end(byte)).unwrap_or(rest.len()));
    *rest = after;
    taken
}

/// Whether an input that starts with these lines is logfmt, and not a table below some settings such as `sep=;`.
/// `None` if that takes more lines, which `is_all` rules out.
pub(super) fn looks_like(lines: &[&[u8]], wanted: &[String], is_all: bool) -> Option<bool> {
    let Some(first) = lines.first().and_then(|line| Pairs::evident(line)) else { return Some(false) };
    let others: Vec<_> = lines.iter().filter(|line| Pairs::evident(line).is_none()).collect();
    let is_wanted = |cell: &str| wanted.iter().any(|name| alike(name, cell.trim().trim_matches('"')));
    let is_header = |line: &&&[u8]| String::from_utf8_lossy(line).split([',', ';', '\t', '|']).any(is_wanted);
    let has_wanted_key = wanted.iter().any(|name| first.find(name).is_some());
    if others.iter().any(is_header) || (!has_wanted_key && !others.is_empty() && 2 * others.len() >= lines.len()) {
        return Some(false);
    }
    let is_rich = first.valued() > 1 && (lines.len() > 1 || wanted.is_empty());
    (has_wanted_key || is_rich || is_all).then_some(true)
}

struct Line<'a, 'b> {
    pairs: &'b Pairs<'a>,
    /// For each name in the request.
    values: SmallVec<[Option<Value<'a>>; 8]>,
}

impl Record for Line<'_, '_> {
    fn cell(&self, wanted: usize) -> Cow<'_, [u8]> {
        match self.values[wanted] {
            None => Cow::default(),
            Some(Value::Absent) => b"true".into(),
            Some(Value::Bare(value)) => value.into(),
            Some(Value::Quoted(value)) => Escapes::All.decode(value),
        }
    }
}

impl Keyed for Line<'_, '_> {
    fn has(&self, wanted: usize) -> bool {
        self.values[wanted].is_some()
    }

    fn list(&self, fields: &mut Fields) {
        for (key, _) in &self.pairs.0 {
            if !fields.is_full() {
                fields.names.insert(String::from_utf8_lossy(key).into_owned());
            }
        }
    }
}

pub(super) fn read(fields: &mut Fields, raw: Raw, intake: &mut Intake) -> Flow {
    let pairs = match Pairs::parse(content(raw)) {
        Ok(pairs) => pairs,
        Err(cause) => return intake.reject(Fault::new(format!("the line is not logfmt: {cause}")), raw),
    };
    let values = intake.request.names.iter().map(|name| pairs.find(name)).collect();
    fields.accept(&Line { pairs: &pairs, values }, raw, intake)
}
