//! Updates of each synopsis, hashing included, beside the nearest sketch of the `datasketches` crate.

use std::hint::black_box;
use std::time::Duration;

use criterion::measurement::WallTime;
use criterion::{BenchmarkGroup, Criterion, Throughput};
use datasketches::countmin::CountMinSketch;
use datasketches::frequencies::FrequentItemsSketch;
use datasketches::hll::{HllSketch, HllType};
use geomon::synopses::*;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

const ROWS: usize = 1 << 18;

/// Synthetic keys below a million, each with a probability near `1 / key`.
fn keys() -> Vec<u64> {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
    (0..ROWS).map(|_| 1e6_f64.powf(rng.random()) as u64).collect()
}

/// Times filling a new synopsis with every key.
fn fill<S>(
    group: &mut BenchmarkGroup<WallTime>,
    name: &str,
    new: impl Fn() -> S,
    update: impl Fn(&mut S, u64, u64),
) -> S {
    let keys = keys();
    let filled = || {
        let mut synopsis = new();
        (0..).zip(black_box(&keys)).for_each(|(tick, &key)| update(&mut synopsis, tick, key));
        synopsis
    };
    group.throughput(Throughput::Elements(ROWS as u64)).bench_function(name, |bencher| bencher.iter(filled));
    filled()
}

fn distinct(criterion: &mut Criterion) {
    let group = &mut criterion.benchmark_group("distinct");
    // The standard error of 2^12 HLL registers is 1.6%, or 4.2% at this confidence.
    let accuracy = Accuracy::new(0.042, 0.99).unwrap();
    let ours = fill(group, "flajolet_martin", || FlajoletMartin::new(accuracy).unwrap(), |s, _, key| s.update(key));
    let hll = || HllSketch::new(12, HllType::Hll8).unwrap();
    let theirs = fill(group, "datasketches_hll", hll, |s, _, key| s.update(key));
    assert!((ours.estimate().value / theirs.estimate() - 1.0).abs() < 0.1);
    fill(group, "highest_bit", || HighestBit::new(accuracy).unwrap(), |s, _, key| s.update(key));
    fill(group, "distinct_sample", || DistinctSample::new(accuracy).unwrap(), |s, _, key| s.update(key));
    let wave = || RandomizedWave::new(accuracy, Window::Span(100_000)).unwrap();
    fill(group, "randomized_wave", wave, |s, tick, key| s.update(tick, key).unwrap());
}

fn ams(criterion: &mut Criterion) {
    let group = &mut criterion.benchmark_group("ams");
    for width in [500, 6_400] {
        let sketch = || Ams::with_shape(Accuracy::default(), 7, width).unwrap();
        let single = fill(group, &format!("single/7x{width}"), sketch, |s, _, key| s.update(key, 1).unwrap());
        let gather = |(sketch, items): &mut (Ams, Vec<Item>), _, key: u64| {
            items.push(key.into());
            if items.len() == 1_024 {
                sketch.update_batch(items, 1).unwrap();
                items.clear();
            }
        };
        let (batched, _) = fill(group, &format!("batch/7x{width}"), || (sketch(), Vec::new()), gather);
        assert_eq!(single, batched);
        let count_min = || CountMinSketch::<i64>::new(7, width as u32).unwrap();
        fill(group, &format!("datasketches_count_min/7x{width}"), count_min, |s, _, key| s.update(key));
    }
}

fn hot_list(criterion: &mut Criterion) {
    let group = &mut criterion.benchmark_group("hot_list");
    let frequent = || FrequentItemsSketch::<u64>::new(1_024).unwrap();
    let theirs = fill(group, "datasketches_frequent_items", frequent, |s, _, key| s.update(key));
    let sample = || CountingSample::with_capacity(Accuracy::default(), theirs.maximum_map_capacity()).unwrap();
    let ours = fill(group, "counting_sample", sample, |s, _, key| s.update(key, 1).unwrap());
    assert!((ours.estimate(1).value / theirs.estimate(&1) as f64 - 1.0).abs() < 0.1);
}

fn sums_and_samples(criterion: &mut Criterion) {
    let group = &mut criterion.benchmark_group("sums_and_samples");
    let accuracy = Accuracy::default();
    let wave = || Wave::new(accuracy, Window::Rows(100_000)).unwrap();
    fill(group, "count_wave", wave, |s, tick, key| s.update(tick, key & 1).unwrap());
    fill(group, "sum_wave", wave, |s, tick, key| s.update(tick, key).unwrap());
    let decayed = || ExponentialSum::new(1_000.0).unwrap();
    fill(group, "exponential_sum", decayed, |s, tick, key| s.update(tick, key as f64).unwrap());
    fill(group, "distinct_sum", || DistinctSum::new(accuracy).unwrap(), |s, id, key| s.update(id, key));
    fill(group, "uniform_sample", || UniformSample::new(accuracy).unwrap(), |s, id, key| s.update(id, key));
}

fn main() {
    let brief = Criterion::default().warm_up_time(Duration::from_millis(300)).sample_size(20);
    let mut criterion = brief.measurement_time(Duration::from_secs(1)).configure_from_args();
    for benchmarks in [distinct, ams, hot_list, sums_and_samples] {
        benchmarks(&mut criterion);
    }
    criterion.final_summary();
}
