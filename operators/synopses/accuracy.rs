//! The error, confidence and seed that size a synopsis, and the statistics that turn them into a size.

use serde::{Deserialize, Serialize};

use super::SynopsisError;

/// The most counters, bitmaps or entries of a level in one synopsis. It also bounds what decoding allocates.
const MAX_CELLS: u64 = 1 << 24;

/// How close an answer must be, how surely, and which hash functions to use.
///
/// The default is an error of 0.05 at a confidence of 0.99, with seed 0. Only synopses of equal accuracy combine.
///
/// ```
/// use geomon::synopses::Accuracy;
///
/// assert_eq!(Accuracy::new(0.01, 0.999)?.with_seed(42).seed(), 42);
/// assert!(Accuracy::new(0.0, 0.99).is_err());
/// # Ok::<(), geomon::synopses::SynopsisError>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "(f64, f64, u64)", into = "(f64, f64, u64)")]
pub struct Accuracy {
    error: f64,
    confidence: f64,
    seed: u64,
}

impl Default for Accuracy {
    fn default() -> Self {
        Self { error: 0.05, confidence: 0.99, seed: 0 }
    }
}

impl Accuracy {
    /// An answer within `error` with probability `confidence`. Both lie strictly between 0 and 1.
    pub fn new(error: f64, confidence: f64) -> Result<Self, SynopsisError> {
        for (name, value) in [("the error", error), ("the confidence", confidence)] {
            SynopsisError::require(value > 0.0 && value < 1.0, name, "above 0 and below 1", value)?;
        }
        Ok(Self { error, confidence, seed: 0 })
    }

    /// Chooses the hash functions. Different seeds give independent errors.
    #[must_use]
    pub fn with_seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// The error allowed. Each synopsis says what it is relative to.
    pub fn error(&self) -> f64 {
        self.error
    }

    /// The probability that an answer's bounds hold the exact answer.
    pub fn confidence(&self) -> f64 {
        self.confidence
    }

    /// The seed of the hash functions.
    pub fn seed(&self) -> u64 {
        self.seed
    }

    /// The probability of a miss that is allowed.
    pub(super) fn risk(&self) -> f64 {
        1.0 - self.confidence
    }

    /// Checks that two synopses, each with this many cells, may be combined.
    pub(super) fn agree(&self, cells: usize, other: &Self, other_cells: usize) -> Result<(), SynopsisError> {
        if self.seed != other.seed {
            return Err(SynopsisError::SeedMismatch(self.seed, other.seed));
        }
        if self != other || cells != other_cells {
            let describe = |a: &Self, cells| format!("{cells} cells (error {}, confidence {})", a.error, a.confidence);
            return Err(SynopsisError::ShapeMismatch(describe(self, cells), describe(other, other_cells)));
        }
        Ok(())
    }
}

impl TryFrom<(f64, f64, u64)> for Accuracy {
    type Error = SynopsisError;

    /// From an error, a confidence and a seed.
    fn try_from((error, confidence, seed): (f64, f64, u64)) -> Result<Self, SynopsisError> {
        Ok(Self::new(error, confidence)?.with_seed(seed))
    }
}

impl From<Accuracy> for (f64, f64, u64) {
    fn from(accuracy: Accuracy) -> Self {
        (accuracy.error, accuracy.confidence, accuracy.seed)
    }
}

/// Rounds a number of cells up, and refuses none or too many.
pub(super) fn cells(needed: f64) -> Result<usize, SynopsisError> {
    SynopsisError::require(needed > 0.0, "the size of a synopsis", "at least 1", needed)?;
    match needed.ceil() as u64 {
        cells @ ..=MAX_CELLS => Ok(cells as usize),
        cells => Err(SynopsisError::TooLarge { cells, limit: MAX_CELLS }),
    }
}

/// How many standard deviations a normal variable strays, either way, with probability `risk`.
pub(super) fn deviations(risk: f64) -> f64 {
    bisect(0.0, 10.0, |z| libm::erfc(z / std::f64::consts::SQRT_2) > risk)
}

/// The fewest estimators, each missing with probability `miss`, whose median misses with at most `risk`.
pub(super) fn median_depth(miss: f64, risk: f64) -> usize {
    let mut depth = 1;
    while median_risk(depth, miss) > risk {
        depth += 2;
    }
    depth
}

/// How often each of `depth` estimators may miss, if their median may miss with probability `risk`.
pub(super) fn tolerable_miss(depth: usize, risk: f64) -> f64 {
    bisect(0.0, 1.0, |miss| median_risk(depth, miss) <= risk)
}

/// The probability that half or more of `depth` independent estimators miss.
fn median_risk(depth: usize, miss: f64) -> f64 {
    let ln_factorial = |n: usize| libm::lgamma(n as f64 + 1.0);
    let exactly = |misses: usize| {
        let hits = depth - misses;
        let ln_ways = ln_factorial(depth) - ln_factorial(misses) - ln_factorial(hits);
        libm::exp(ln_ways + misses as f64 * libm::log(miss) + hits as f64 * libm::log1p(-miss))
    };
    (depth.div_ceil(2)..=depth).map(exactly).sum()
}

/// Where `below` turns false between `low` and `high`.
pub(super) fn bisect(mut low: f64, mut high: f64, below: impl Fn(f64) -> bool) -> f64 {
    for _ in 0..60 {
        let middle = (low + high) / 2.0;
        if below(middle) { low = middle } else { high = middle }
    }
    (low + high) / 2.0
}

#[cfg(feature = "abomonation")]
crate::synopses::plain_data::abomonate!(Accuracy { error: f64, confidence: f64, seed: u64 });

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantiles_match_the_tables() {
        assert!((deviations(0.05) - 1.959964).abs() < 1e-6);
        assert!((median_risk(3, 0.1) - 0.028).abs() < 1e-12);
        assert!((tolerable_miss(3, 0.028) - 0.1).abs() < 1e-9);
        assert_eq!(median_depth(0.1, 0.03), 3);
    }
}
