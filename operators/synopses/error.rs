//! The one error of every synopsis.

use crate::Tick;

/// Why a synopsis refused a call. The synopsis is as it was before the call.
#[derive(Clone, Debug, PartialEq, thiserror::Error, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub enum SynopsisError {
    /// A parameter or a value is outside its range.
    #[error("{name} must be {expected}, but is {found}")]
    OutOfRange {
        /// What was given.
        name: String,
        /// The values that it may take.
        expected: String,
        /// Its value.
        found: f64,
    },
    /// The accuracy or shape needs more memory than one synopsis may take.
    #[error("the synopsis needs {cells} cells, over the limit of {limit}: allow a larger error or a smaller size")]
    TooLarge {
        /// The counters or entries needed.
        cells: u64,
        /// The most allowed.
        limit: u64,
    },
    /// Two synopses hash differently, so they cannot be combined.
    #[error("cannot combine synopses with different seeds, {0} and {1}")]
    SeedMismatch(u64, u64),
    /// Two synopses differ in size, accuracy or decay, so they cannot be combined.
    #[error("cannot combine synopses of different shapes: {0} and {1}")]
    ShapeMismatch(String, String),
    /// A counter would leave its range.
    #[error("a counter of the synopsis would overflow")]
    Overflow,
    /// A row is older than a tick that the synopsis has already reached.
    #[error("a row at tick {tick} came after tick {reached}")]
    OutOfOrder {
        /// The row's tick.
        tick: Tick,
        /// The tick already reached.
        reached: Tick,
    },
    /// The bytes end before the synopsis does.
    #[error("the encoded synopsis is truncated")]
    Truncated,
    /// The bytes go on after the synopsis ends, by this many.
    #[error("{0} bytes follow the encoded synopsis")]
    Oversized(usize),
    /// The bytes are in a version of the encoding that this release does not read.
    #[error("the synopsis is encoded in version {0}, which this release does not read")]
    UnknownVersion(u8),
    /// The bytes are damaged, or hold something else.
    #[error("not a valid encoding of this synopsis: {0}")]
    Malformed(String),
    /// A synopsis cannot serve a window or a decay.
    #[error("{function} cannot serve {setting}; {alternatives}")]
    Unsupported {
        /// The function that was asked for.
        function: String,
        /// What it cannot serve.
        setting: String,
        /// What can.
        alternatives: String,
    },
}

impl SynopsisError {
    /// Fails with [`Self::OutOfRange`] unless `holds`.
    #[inline]
    pub(crate) fn require(holds: bool, name: &str, expected: &str, found: f64) -> Result<(), Self> {
        if holds { Ok(()) } else { Err(Self::OutOfRange { name: name.into(), expected: expected.into(), found }) }
    }
}
