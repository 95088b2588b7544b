//! What the library's own tests share: random rows and expressions, and a slow, obvious way to answer them.

mod form;
mod formula;
mod reading;
mod scenario;
mod stream;

use rand::SeedableRng;

pub(crate) use self::form::Form;
pub(crate) use self::formula::{Condition, Formula};
pub(crate) use self::reading::Reading;
pub(crate) use self::scenario::{Asks, Question, Scenario, View};
pub(crate) use self::stream::Stream;
use crate::Strategy;

/// Their proofs are slow, so tests give them fewer rows.
pub(crate) const PAPERS: [Strategy; 4] =
    [Strategy::Sphere, Strategy::Ellipsoid, Strategy::SphereInternal, Strategy::EllipsoidInternal];

pub(crate) type Rng = rand_xoshiro::Xoshiro256PlusPlus;

/// One generator for each seed, so that a failure can be run again. `GEOMON_TEST_SCALE` multiplies their number.
pub(crate) fn seeded(count: u64) -> impl Iterator<Item = Rng> {
    let scale = std::env::var("GEOMON_TEST_SCALE").ok().and_then(|scale| scale.parse().ok()).unwrap_or(1);
    (0..count * scale).map(Rng::seed_from_u64)
}
