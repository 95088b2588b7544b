//! What the library's own tests share.

use rand::SeedableRng;

pub(crate) type Rng = rand_xoshiro::Xoshiro256PlusPlus;

/// One generator for each seed, so that a failure can be run again.
pub(crate) fn seeded(count: u64) -> impl Iterator<Item = Rng> {
    (0..count).map(Rng::seed_from_u64)
}
