//! What ticks stand for, and lengths of time.

use std::time::Duration;

use geomon::Tick;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::checkpoint::stored;

pub(super) const SECOND: u64 = 1_000_000_000;
/// The tick of the start of 1970.
pub(crate) const EPOCH: Tick = 1 << 63;

/// Row ticks are 1, 2, ...; times of either kind are nanoseconds since 1970, plus 2^63.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Clock {
    Rows,
    Number { unit_nanos: u64 },
    DateTime,
}

impl Clock {
    /// A tick as the input would write it: a number in its unit, or RFC 3339 in UTC.
    pub(crate) fn show(self, tick: Tick) -> Value {
        let nanos = tick.wrapping_sub(EPOCH) as i64;
        match self {
            Self::Rows => tick.into(),
            Self::Number { unit_nanos } => {
                let unit = i64::try_from(unit_nanos).unwrap_or(i64::MAX).max(1);
                match (nanos / unit, nanos % unit) {
                    (whole, 0) => whole.into(),
                    // Through decimal text, so that a time is rounded once and prints as it was written.
                    _ => {
                        let digits = i128::from(nanos) * 10i128.pow(18) / i128::from(unit);
                        format!("{digits}e-18").parse().map_or(Value::Null, |number: f64| number.into())
                    }
                }
            }
            Self::DateTime => {
                jiff::Timestamp::from_nanosecond(nanos.into()).map_or(Value::Null, |time| time.to_string().into())
            }
        }
    }

    pub(crate) fn text(self, tick: Tick) -> String {
        match self.show(tick) {
            Value::String(text) => text,
            number => number.to_string(),
        }
    }

    /// The seconds since 1970, if ticks are times.
    pub(crate) fn unix_seconds(self, tick: Tick) -> Option<f64> {
        (self != Self::Rows).then(|| tick.wrapping_sub(EPOCH) as i64 as f64 / SECOND as f64)
    }
}

impl From<Clock> for stored::Clock {
    fn from(clock: Clock) -> Self {
        match clock {
            Clock::Rows => Self::Rows,
            Clock::Number { unit_nanos } => Self::Number { unit_nanos },
            Clock::DateTime => Self::DateTime,
        }
    }
}

impl From<stored::Clock> for Clock {
    fn from(clock: stored::Clock) -> Self {
        match clock {
            stored::Clock::Rows => Self::Rows,
            stored::Clock::Number { unit_nanos } => Self::Number { unit_nanos },
            stored::Clock::DateTime => Self::DateTime,
        }
    }
}

/// The tick of a time, if it lies between the years 1678 and 2261.
#[inline]
pub(super) fn tick_of(nanos: i128) -> Option<Tick> {
    i64::try_from(nanos).ok().map(|nanos| (nanos as u64).wrapping_add(EPOCH))
}

/// The time of a tick, in nanoseconds since 1970.
#[inline]
pub(super) fn nanos_of(tick: Tick) -> i128 {
    i128::from(tick) - i128::from(EPOCH)
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum TimeUnit {
    Ns,
    Us,
    Ms,
    S,
    M,
    H,
    D,
    W,
}

impl TimeUnit {
    /// Each unit's name, and then its other spellings.
    pub(crate) const NAMES: [(Self, &[&str]); 8] = [
        (Self::Ns, &["ns"]),
        (Self::Us, &["us"]),
        (Self::Ms, &["ms"]),
        (Self::S, &["s"]),
        (Self::M, &["m", "min"]),
        (Self::H, &["h"]),
        (Self::D, &["d"]),
        (Self::W, &["w"]),
    ];

    pub(crate) fn name(self) -> &'static str {
        Self::NAMES.into_iter().find(|(unit, _)| *unit == self).map_or("", |(_, names)| names[0])
    }

    pub(crate) fn named(name: &str) -> Option<Self> {
        Self::NAMES.into_iter().find(|(_, names)| names.contains(&name)).map(|(unit, _)| unit)
    }

    pub(super) fn nanos(self) -> u64 {
        match self {
            Self::Ns => 1,
            Self::Us => 1_000,
            Self::Ms => 1_000_000,
            Self::S => SECOND,
            Self::M => 60 * SECOND,
            Self::H => 3_600 * SECOND,
            Self::D => 86_400 * SECOND,
            Self::W => 604_800 * SECOND,
        }
    }
}

/// A decimal number times `unit`, rounded. Floating point would lose the nanoseconds of an epoch time.
pub(super) fn scaled(text: &[u8], unit: u64) -> Option<i128> {
    let (sign, text) = match text {
        [b'-', rest @ ..] => (-1, rest),
        [b'+', rest @ ..] => (1, rest),
        _ => (1, text),
    };
    let mut mantissa = 0i128;
    let mut exponent = 0i64;
    let mut digits = false;
    let mut in_fraction = false;
    for (at, &byte) in text.iter().enumerate() {
        match byte {
            b'0'..=b'9' if mantissa < 10i128.pow(21) => {
                mantissa = mantissa * 10 + i128::from(byte - b'0');
                exponent -= i64::from(in_fraction);
                digits = true;
            }
            b'0'..=b'9' => exponent += i64::from(!in_fraction),
            b'.' if !in_fraction => in_fraction = true,
            b'e' | b'E' => {
                exponent += i64::from(str::from_utf8(&text[at + 1..]).ok()?.parse::<i32>().ok()?);
                break;
            }
            _ => return None,
        }
    }
    let product = mantissa * i128::from(unit);
    let power = 10i128.pow(exponent.unsigned_abs().min(38) as u32);
    digits.then(|| sign * if exponent < 0 { (product + power / 2) / power } else { product.saturating_mul(power) })
}

/// Reads a length of time such as `1.5h`. A bare number is seconds.
pub(crate) fn parse_duration(text: &str) -> Result<Duration, String> {
    let text = text.trim();
    let number = text.trim_end_matches(char::is_alphabetic);
    let unit = match &text[number.len()..] {
        "" => Some(TimeUnit::S),
        name => TimeUnit::named(name),
    };
    match unit.and_then(|unit| scaled(number.trim_end().as_bytes(), unit.nanos())) {
        None => Err("give a number and one of the units ms, s, m, h, d and w, as in 1.5h".into()),
        Some(..0) => Err("a length of time cannot be negative".into()),
        Some(nanos) => u64::try_from(nanos).map(Duration::from_nanos).map_err(|_| "the limit is 584 years".into()),
    }
}
