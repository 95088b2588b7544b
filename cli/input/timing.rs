//! Where rows get their ticks.

use super::clock::{Clock, TimeUnit, parse_duration, scaled};
use super::names::quoted;
use crate::failure::Failure;

#[derive(Clone, Debug, Default)]
pub(crate) struct Timing {
    /// The columns that make up a row's time. With none, its tick is its number.
    pub columns: Vec<String>,
    pub unit: Option<TimeUnit>,
    pub format: Option<String>,
    pub zone: Option<String>,
    /// That of the first time that names none.
    pub year: Option<i16>,
}

impl Timing {
    /// Whether ticks are times, as opposed to row numbers.
    #[inline]
    pub(crate) fn is_timed(&self) -> bool {
        !self.columns.is_empty()
    }

    pub(crate) fn unit_nanos(&self) -> u64 {
        self.unit.unwrap_or(TimeUnit::S).nanos()
    }

    /// How to spell ticks when no row has shown it.
    pub(crate) fn presumed_clock(&self) -> Clock {
        match self.unit {
            _ if !self.is_timed() => Clock::Rows,
            Some(unit) => Clock::Number { unit_nanos: unit.nanos() },
            None => Clock::DateTime,
        }
    }

    /// Reads the value of `flag` as a length in ticks. A bare number counts rows, or with `--time` its unit.
    pub(crate) fn span(&self, flag: &str, text: &str) -> Result<u64, Failure> {
        let text = text.trim();
        let span = match (self.is_timed(), scaled(text.as_bytes(), self.unit_nanos())) {
            (true, Some(nanos)) => u64::try_from(nanos).map_err(|_| "it is negative or beyond the limit".to_owned()),
            (true, None) => parse_duration(text).map(|span| span.as_nanos() as u64),
            (false, _) => text.parse().map_err(|_| match parse_duration(text) {
                Ok(_) if text.ends_with(char::is_alphabetic) => "a length of time needs --time".to_owned(),
                _ => "give a whole number of rows".to_owned(),
            }),
        };
        span.map_err(|reason| Failure::Invalid(format!("{flag} {}: {reason}", quoted(text))))
    }
}
