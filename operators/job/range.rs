//! How a range is serialized. JSON has no infinity, so an end that is infinite is written as none.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

#[derive(Serialize, Deserialize)]
struct Ends {
    low: Option<f64>,
    high: Option<f64>,
}

pub(super) fn serialize<S: Serializer>(range: &Option<(f64, f64)>, serializer: S) -> Result<S::Ok, S::Error> {
    let ends = range.map(|(low, high)| Ends {
        low: (low != f64::NEG_INFINITY).then_some(low),
        high: (high != f64::INFINITY).then_some(high),
    });
    ends.serialize(serializer)
}

pub(super) fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<(f64, f64)>, D::Error> {
    let ends = Option::<Ends>::deserialize(deserializer)?;
    Ok(ends.map(|Ends { low, high }| (low.unwrap_or(f64::NEG_INFINITY), high.unwrap_or(f64::INFINITY))))
}
