//! The cells of a struct, by their names.

use serde::Serialize;
use serde_json::Value as Json;

use super::value::{Value, Values, sealed};
use crate::query::{Kind, places_of};

/// The cells of any struct or map that can be serialized, which [`Row::of`](crate::Row::of) gives.
///
/// A rule names a field as it would a key of JSON: `cpu.load` is inside `cpu`, and `"scores.0"` is an item. `None`, and
/// a float that is not finite, are NULL.
#[derive(Clone, Debug)]
pub struct Fields(pub(super) Result<Json, String>);

impl Values for Fields {}

impl sealed::Cells for Fields {
    const HAS_NAMES: bool = true;

    fn named(&self) -> Option<&Result<Json, String>> {
        Some(&self.0)
    }
}

impl Fields {
    pub(crate) fn of(record: &impl Serialize) -> Self {
        Self(match serde_json::to_value(record) {
            Ok(object @ Json::Object(_)) => Ok(object),
            Ok(_) => Err("the record is neither a struct nor a map".into()),
            Err(error) => Err(format!("the record cannot be serialized: {error}")),
        })
    }
}

/// `None` if there is no such field. Whatever is inside NULL, or beyond a list's end, is NULL.
pub(super) fn field<'a>(record: &'a Json, path: &str) -> Option<&'a Json> {
    let step = |name: &str| match record {
        Json::Null => Some(record),
        Json::Array(items) => Some(items.get(name.parse::<usize>().ok()?).unwrap_or(&Json::Null)),
        Json::Object(fields) => {
            fields.get(name).or_else(|| match places_of(name, fields.keys().map(String::as_str))[..] {
                [only] => fields.values().nth(only),
                _ => None,
            })
        }
        _ => None,
    };
    // A field's own name may hold dots, so the path is tried whole and then cut at each.
    step(path).or_else(|| path.match_indices('.').find_map(|(dot, _)| field(step(&path[..dot])?, &path[dot + 1..])))
}

/// `None` for a struct, or a list of more than single values.
pub(super) fn value_of(field: &Json, kind: Kind) -> Option<Value> {
    Some(match field {
        Json::Null => f64::NAN.into(),
        Json::Bool(truth) if kind == Kind::Text => truth.to_string().into(),
        Json::Bool(truth) => (*truth).into(),
        Json::Number(number) => number.as_i128().map_or_else(|| number.as_f64().into(), Value::Integer),
        Json::String(text) => text.into(),
        Json::Array(items) => {
            Value::List(items.iter().filter(|item| !item.is_null()).map(text_of).collect::<Option<_>>()?)
        }
        Json::Object(_) => return None,
    })
}

fn text_of(item: &Json) -> Option<String> {
    match item {
        Json::String(text) => Some(text.clone()),
        Json::Array(_) | Json::Object(_) => None,
        other => Some(other.to_string()),
    }
}
