//! Synthetic queries at a search engine's mirrors, in which two terms come together for two days.

mod emit;

use std::fmt;
use std::ops::Range;

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

/// In seconds.
pub const DAY: u64 = 24 * 3600;
/// When people search for "solar eclipse".
pub const ECLIPSE: Range<u64> = 5 * DAY..7 * DAY;
const MIRRORS: u32 = 8;
const TERMS: [&str; 16] = [
    "solar", "eclipse", "panel", "weather", "recipe", "train", "news", "map", "cheap", "hotel", "score", "film",
    "bank", "job", "song", "garden",
];

/// One query.
#[derive(Clone)]
pub struct Search {
    /// Seconds from the start.
    pub time: u64,
    /// Who served it.
    pub mirror: u32,
    /// Two terms, with a space between.
    pub query: String,
}

/// A query every five seconds for twelve days.
pub fn searches(seed: u64) -> impl Iterator<Item = Search> {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
    (0..12 * DAY).step_by(5).map(move |time| {
        let [first, second] = match ECLIPSE.contains(&time) && random.random_bool(0.15) {
            true => ["solar", "eclipse"],
            false => [(); 2].map(|()| TERMS[random.random_range(0..TERMS.len())]),
        };
        Search { time, mirror: random.random_range(0..MIRRORS), query: format!("{first} {second}") }
    })
}

impl fmt::Display for Search {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{},{},{}", self.time, self.mirror, self.query)
    }
}

fn main() -> Result<(), String> {
    emit::csv("time,mirror,query", searches)
}
