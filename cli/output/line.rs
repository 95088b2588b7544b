//! What is written.

use serde_json::Value;

/// One answer, with its fields in order.
pub(crate) type Line = serde_json::Map<String, Value>;

/// A struct's fields as a line.
pub(crate) fn line_of(fields: &impl serde::Serialize) -> Line {
    if let Ok(Value::Object(line)) = serde_json::to_value(fields) { line } else { Line::new() }
}
