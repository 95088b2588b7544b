//! Seeded synthetic streams.

use std::collections::HashMap;

use geomon::synopses::Accuracy;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

pub fn rng(seed: u64) -> Xoshiro256PlusPlus {
    Xoshiro256PlusPlus::seed_from_u64(seed)
}

pub fn accuracy(error: f64, seed: u64) -> Accuracy {
    Accuracy::new(error, 0.99).unwrap().with_seed(seed)
}

/// `rows` values below `domain`, value `v` with probability proportional to `(v + 1)^-skew`.
pub fn zipf(rows: usize, domain: usize, skew: f64, seed: u64) -> Vec<u64> {
    let mut total = 0.0;
    let accumulate = |rank: usize| {
        total += (rank as f64).powf(-skew);
        total
    };
    let cumulative: Vec<f64> = (1..=domain).map(accumulate).collect();
    let mut rng = rng(seed);
    let points = (0..rows).map(|_| rng.random::<f64>() * total);
    points.map(|point| cumulative.partition_point(|&sum| sum < point) as u64).collect()
}

pub fn frequencies(values: &[u64]) -> HashMap<u64, f64> {
    let mut counts = HashMap::new();
    values.iter().for_each(|&value| *counts.entry(value).or_default() += 1.0);
    counts
}
