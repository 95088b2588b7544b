//! The two ways in which synopses combine, and a checker for the second.

use super::SynopsisError;

/// Combines by adding: a row that both synopses saw counts twice.
pub trait Merge {
    /// Becomes the synopsis of both streams, one after the other.
    fn merge(&mut self, other: &Self) -> Result<(), SynopsisError>;
}

/// Combines regardless of order and duplicates (ODI), so a reading may arrive by many paths and count once.
///
/// Test an implementation with [`check_odi`].
pub trait Fuse: Clone + PartialEq {
    /// What one node observes.
    type Reading;
    /// What the synopsis tells.
    type Answer;

    /// The synopsis of `reading` alone, with the shape and seed of `self` and none of its contents.
    #[must_use]
    fn generate(&self, reading: &Self::Reading) -> Self;

    /// Becomes the synopsis of the union of both sets of readings.
    fn fuse(&mut self, other: &Self) -> Result<(), SynopsisError>;

    /// The answer for the readings fused so far.
    fn evaluate(&self) -> Self::Answer;

    /// Whether fusing `other` would change nothing. Overhearing such a synopsis acknowledges `other`.
    fn covers(&self, other: &Self) -> bool {
        let mut both = self.clone();
        both.fuse(other).is_ok() && both == *self
    }
}

/// Which of the four ODI properties fails, with the indexes of readings that show it.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum OdiViolation {
    /// `fuse(a, b)` differs from `fuse(b, a)`.
    #[error("fusion is not commutative on readings {0} and {1}")]
    NotCommutative(usize, usize),
    /// `fuse(a, fuse(b, c))` differs from `fuse(fuse(a, b), c)`.
    #[error("fusion is not associative on readings {0}, {1} and {2}")]
    NotAssociative(usize, usize, usize),
    /// `fuse(s, s)` differs from `s`, the fusion of the readings up to this one or of this one alone.
    #[error("fusion is not idempotent at reading {0}")]
    NotIdempotent(usize),
    /// Two readings are duplicates but generate different synopses.
    #[error("readings {0} and {1} are duplicates but generate different synopses")]
    DuplicatesDiffer(usize, usize),
    /// Fusion returned an error.
    #[error(transparent)]
    Refused(#[from] SynopsisError),
}

/// Looks for a counterexample to the four properties that make a synopsis order- and duplicate-insensitive.
///
/// It tries every pair and triple of `readings`, so give it tens of them. Passing is evidence, not proof.
///
/// ```
/// use geomon::synopses::{Fuse, SynopsisError, check_odi};
///
/// #[derive(Clone, PartialEq)]
/// struct Hottest(i32);
///
/// impl Fuse for Hottest {
///     type Reading = i32;
///     type Answer = i32;
///     fn generate(&self, degrees: &i32) -> Self { Self(*degrees) }
///     fn fuse(&mut self, other: &Self) -> Result<(), SynopsisError> { Ok(self.0 = self.0.max(other.0)) }
///     fn evaluate(&self) -> i32 { self.0 }
/// }
///
/// assert_eq!(check_odi(&Hottest(i32::MIN), &[2, 6, 30, 6], |a, b| a == b), Ok(()));
/// ```
pub fn check_odi<S: Fuse>(
    template: &S,
    readings: &[S::Reading],
    are_duplicates: impl Fn(&S::Reading, &S::Reading) -> bool,
) -> Result<(), OdiViolation> {
    let fused = |a: &S, b: &S| {
        let mut both = a.clone();
        both.fuse(b).map(|()| both)
    };
    let synopses: Vec<S> = readings.iter().map(|reading| template.generate(reading)).collect();
    let mut so_far: Option<S> = None;
    for (i, a) in synopses.iter().enumerate() {
        let prefix = so_far.map_or_else(|| Ok(a.clone()), |earlier| fused(&earlier, a))?;
        if fused(a, a)? != *a || fused(&prefix, &prefix)? != prefix {
            return Err(OdiViolation::NotIdempotent(i));
        }
        so_far = Some(prefix);
        for (j, b) in synopses.iter().enumerate() {
            // Generating afresh catches a synopsis that draws new random numbers for the same reading.
            if (i == j || are_duplicates(&readings[i], &readings[j])) && template.generate(&readings[j]) != *a {
                return Err(OdiViolation::DuplicatesDiffer(i, j));
            }
            let pair = fused(a, b)?;
            if pair != fused(b, a)? {
                return Err(OdiViolation::NotCommutative(i, j));
            }
            for (k, c) in synopses.iter().enumerate() {
                if fused(&pair, c)? != fused(a, &fused(b, c)?)? {
                    return Err(OdiViolation::NotAssociative(i, j, k));
                }
            }
        }
    }
    Ok(())
}
