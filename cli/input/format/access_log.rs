//! Web servers' access logs, in the combined format or the common one that lacks its last two fields.

use std::borrow::Cow;

use memchr::{memchr, memchr2};

use super::header::resolve;
use super::split::content;
use crate::input::intake::{Flow, Intake, Raw};
use crate::input::values::{Fault, Record};

const NAMES: [&str; 12] = [
    "client",
    "ident",
    "user",
    "time",
    "request",
    "method",
    "path",
    "protocol",
    "status",
    "bytes",
    "referer",
    "user_agent",
];

#[derive(Clone)]
pub(in crate::input) struct AccessLog {
    fields: Vec<usize>,
}

struct Entry<'a> {
    cells: [&'a [u8]; NAMES.len()],
    fields: &'a [usize],
}

impl Record for Entry<'_> {
    fn cell(&self, wanted: usize) -> Cow<'_, [u8]> {
        Some(self.cells[self.fields[wanted]]).filter(|cell| *cell != b"-").unwrap_or_default().into()
    }
}

pub(super) fn looks_like(line: &[u8]) -> bool {
    split(line).is_some()
}

impl AccessLog {
    pub(super) fn new(intake: &mut Intake) -> Flow<Self> {
        Ok(Self { fields: resolve(&NAMES.map(String::from), intake)? })
    }

    pub(super) fn read(&self, raw: Raw, intake: &mut Intake) -> Flow {
        match split(content(raw).trim_ascii()) {
            Some(cells) => intake.accept(&Entry { cells, fields: &self.fields }, raw),
            None => intake.reject(Fault::new("the line is not in the common or combined log format".into()), raw),
        }
    }
}

/// Fields that a server adds after the user agent are ignored.
fn split(mut line: &[u8]) -> Option<[&[u8]; NAMES.len()]> {
    let rest = &mut line;
    let client = word(rest);
    let ident = word(rest);
    let user = until(rest, b'[')?.trim_ascii();
    let time = until(rest, b']')?;
    let request = in_quotes(rest)?;
    let status = word(rest);
    let bytes = word(rest);
    let (referer, agent) = match rest.trim_ascii_start().first() {
        Some(b'"') => (in_quotes(rest)?, in_quotes(rest)?),
        _ => Default::default(),
    };
    let mut path = request;
    let method = word(&mut path);
    let (path, protocol) = match memchr::memrchr(b' ', path) {
        Some(space) if path[space + 1..].starts_with(b"HTTP/") => (&path[..space], &path[space + 1..]),
        _ => (path, &[][..]),
    };
    let is_count = |cell: &[u8]| cell == b"-" || (!cell.is_empty() && cell.iter().all(u8::is_ascii_digit));
    let cells =
        [client, ident, user, time, request, method, path.trim_ascii(), protocol, status, bytes, referer, agent];
    (is_count(status) && is_count(bytes)).then_some(cells)
}

fn until<'a>(rest: &mut &'a [u8], end: u8) -> Option<&'a [u8]> {
    let (before, after) = rest.split_at(memchr(end, rest)?);
    *rest = &after[1..];
    Some(before)
}

fn word<'a>(rest: &mut &'a [u8]) -> &'a [u8] {
    *rest = rest.trim_ascii_start();
    until(rest, b' ').unwrap_or_else(|| std::mem::take(rest))
}

/// The server's backslash escapes are left as they are.
fn in_quotes<'a>(rest: &mut &'a [u8]) -> Option<&'a [u8]> {
    let inner = rest.trim_ascii_start().strip_prefix(b"\"")?;
    let mut at = 0;
    loop {
        at += memchr2(b'"', b'\\', inner.get(at..)?)?;
        if inner[at] == b'"' {
            *rest = &inner[at + 1..];
            return Some(&inner[..at]);
        }
        at += 2;
    }
}
