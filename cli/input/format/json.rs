//! JSON Lines. A line is checked whole, but only the wanted values are decoded.

use std::borrow::Cow;
use std::fmt;

use serde::Deserialize;
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;
use smallvec::SmallVec;

use super::columns::{Fields, Keyed};
use super::split::content;
use crate::input::intake::{Flow, Intake, Raw};
use crate::input::names::{alike, printable};
use crate::input::values::{Fault, Record, text};

/// How deep in an object fields are remembered in order to suggest a name.
const KNOWN_DEPTH: usize = 6;

pub(super) fn looks_like(line: &[u8]) -> bool {
    let after = |bracket: &[u8]| line.strip_prefix(bracket).map(|rest| rest.trim_ascii_start().first());
    matches!(after(b"{"), Some(None | Some(b'"' | b'}' | b'\''))) || matches!(after(b"["), Some(None | Some(b'{')))
}

/// Refuses JSON that is not JSON Lines, by its first line.
pub(super) fn check_layout(first: &[u8], intake: &Intake) -> Flow {
    match first {
        [b'[', ..] => {
            Err(intake.obstacle("this is one JSON array, not an object on each line; jq -c '.[]' converts it"))
        }
        [b'{'] => Err(intake.obstacle("this JSON spreads an object over several lines; jq -c . puts each on one")),
        _ => Ok(()),
    }
}

pub(in crate::input) fn read(fields: &mut Fields, raw: Raw, intake: &mut Intake) -> Flow {
    let line = match text::decode(content(raw), &intake.request, &mut intake.mark.habits) {
        Ok(line) => line,
        Err(fault) => return intake.reject(fault, raw),
    };
    let mended;
    let object = match Object::parse(line.trim_start_matches('\u{feff}')) {
        Ok(object) => object,
        Err(error) => {
            mended = quote_non_finite(&line);
            let Ok(object) = Object::parse(&mended) else { return intake.reject(not_an_object(&error), raw) };
            object
        }
    };
    let values = intake.request.names.iter().map(|name| object.find(name)).collect();
    fields.accept(&Line { object: &object, values }, raw, intake)
}

fn not_an_object(error: &serde_json::Error) -> Box<Fault> {
    let message = error.to_string();
    let cause: String = message.rsplit_once(" at line ").map_or(&*message, |parts| parts.0).chars().take(100).collect();
    Fault::new(format!("the line is not a JSON object: {} at byte {}", printable(&cause), error.column().max(1)))
}

/// Python writes NaN and Infinity bare, which JSON forbids. NaN becomes null, and the infinities strings.
fn quote_non_finite(line: &str) -> String {
    let mut mended = String::new();
    let mut rest = line;
    while !rest.is_empty() {
        let (bare, string) = rest.split_at(rest.find('"').unwrap_or(rest.len()));
        mended += &bare.replace("NaN", "null").replace("Infinity", "\"Infinity\"").replace("-\"", "\"-");
        let mut strings = serde_json::Deserializer::from_str(string).into_iter::<serde::de::IgnoredAny>();
        let length = if matches!(strings.next(), Some(Ok(_))) { strings.byte_offset() } else { string.len() };
        mended += &string[..length];
        rest = &string[length..];
    }
    mended
}

struct Line<'a, 'b> {
    object: &'b Object<'a>,
    /// For each name in the request.
    values: SmallVec<[Option<&'a RawValue>; 8]>,
}

impl Keyed for Line<'_, '_> {
    fn has(&self, wanted: usize) -> bool {
        self.values[wanted].is_some()
    }

    fn list(&self, fields: &mut Fields) {
        self.object.list("", 0, fields);
    }
}

impl Record for Line<'_, '_> {
    fn cell(&self, wanted: usize) -> Cow<'_, [u8]> {
        match self.values[wanted].map(text::of_json) {
            None => Cow::default(),
            Some(Cow::Borrowed(text)) => text.as_bytes().into(),
            Some(Cow::Owned(text)) => text.into_bytes().into(),
        }
    }

    fn is_string(&self, wanted: usize) -> bool {
        self.values[wanted].is_some_and(|value| value.get().starts_with('"'))
    }
}

#[derive(Deserialize)]
struct Key<'a>(#[serde(borrow)] Cow<'a, str>);

struct Object<'a>(SmallVec<[(Cow<'a, str>, &'a RawValue); 16]>);

impl<'a> Object<'a> {
    fn parse(json: &'a str) -> serde_json::Result<Self> {
        serde_json::from_str(json)
    }

    fn within(value: &'a RawValue) -> Option<Self> {
        value.get().starts_with('{').then(|| Self::parse(value.get()).ok()).flatten()
    }

    fn find(&self, path: &str) -> Option<&'a RawValue> {
        self.find_by(path, |a, b| a == b).or_else(|| self.find_by(path, alike))
    }

    /// A key may itself hold dots, so the path is tried whole and then cut at each. Of equal keys the last counts.
    fn find_by(&self, path: &str, same: impl Fn(&str, &str) -> bool + Copy) -> Option<&'a RawValue> {
        let get = |name: &str| self.0.iter().rev().find(|entry| same(&entry.0, name)).map(|entry| entry.1);
        get(path).or_else(|| {
            let inside = |(dot, _)| reach(get(&path[..dot])?, &path[dot + 1..], same);
            path.match_indices('.').find_map(inside)
        })
    }

    fn list(&self, prefix: &str, depth: usize, fields: &mut Fields) {
        for (key, value) in &self.0 {
            match Self::within(value) {
                _ if fields.is_full() => return,
                Some(inner) if depth < KNOWN_DEPTH => inner.list(&format!("{prefix}{key}."), depth + 1, fields),
                _ => _ = fields.names.insert(format!("{prefix}{key}")),
            }
        }
    }
}

/// Follows a path into an object, or into an array, whose items are numbered from 0.
fn reach<'a>(value: &'a RawValue, path: &str, same: impl Fn(&str, &str) -> bool + Copy) -> Option<&'a RawValue> {
    if !value.get().starts_with('[') {
        return Object::within(value)?.find_by(path, same);
    }
    let (step, rest) = path.split_once('.').map_or((path, None), |(step, rest)| (step, Some(rest)));
    let place: usize = step.parse().ok()?;
    let items: SmallVec<[&RawValue; 8]> = serde_json::from_str(value.get()).ok()?;
    let item = *items.get(place)?;
    rest.map_or(Some(item), |rest| reach(item, rest, same))
}

impl<'de> Deserialize<'de> for Object<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Object(SmallVec::new()))
    }
}

impl<'de> Visitor<'de> for Object<'de> {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some((Key(key), value)) = map.next_entry()? {
            self.0.push((key, value));
        }
        Ok(self)
    }
}
