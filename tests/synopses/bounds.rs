//! The randomized synopses keep their stated error, at their stated confidence.

use geomon::synopses::*;

use crate::streams::{accuracy, frequencies, zipf};

const ERROR: f64 = 0.1;

#[track_caller]
fn rarely_misses(holds: impl Fn(Accuracy) -> bool) {
    let misses = (0..200).filter(|&seed| !holds(accuracy(ERROR, seed))).count();
    assert!(misses <= 7, "{misses} misses in 200 seeds");
}

fn is_close(estimate: Estimate, exact: f64) -> bool {
    estimate.contains(exact) && estimate.high - estimate.low <= 2.1 * ERROR * estimate.value + 2.0
}

fn sketch_of(accuracy: Accuracy, values: &[u64]) -> Ams {
    let mut sketch = Ams::new(accuracy).unwrap();
    values.iter().for_each(|&value| sketch.update(value, 1).unwrap());
    sketch
}

#[test]
fn distinct_counts_hold_from_small_sets_to_large() {
    for items in [9_u64, 40, 700, 12_000] {
        rarely_misses(|accuracy| {
            let mut seen = FlajoletMartin::new(accuracy).unwrap();
            (0..items).for_each(|item| seen.update(item));
            is_close(seen.estimate(), items as f64)
        });
        rarely_misses(|accuracy| {
            let mut seen = HighestBit::new(accuracy).unwrap();
            (0..items).for_each(|item| seen.update(item));
            is_close(seen.estimate(), items as f64)
        });
        rarely_misses(|accuracy| {
            let mut seen = DistinctSample::new(accuracy).unwrap();
            (0..items).for_each(|item| seen.update(item));
            is_close(seen.estimate(), items as f64)
        });
    }
}

#[test]
fn no_items_give_zero_and_one_gives_one() {
    for seed in 0..50 {
        let mut bitmaps = FlajoletMartin::new(accuracy(0.3, seed)).unwrap();
        let mut highest = HighestBit::new(accuracy(0.3, seed)).unwrap();
        assert_eq!([bitmaps.estimate(), highest.estimate()], [Estimate::exact(0.0); 2]);
        for _ in 0..3 {
            bitmaps.update("x");
            highest.update("x");
        }
        assert_eq!([bitmaps.estimate().value, highest.estimate().value], [1.0; 2]);
    }
}

#[test]
fn the_lowest_zero_agrees_on_large_sets() {
    let mut seen = FlajoletMartin::new(Accuracy::default()).unwrap();
    (0..200_000).for_each(|item| seen.update(item));
    assert!((seen.lowest_zero_estimate() / 2e5 - 1.0).abs() < 0.06);
}

#[test]
fn distinct_sums_hold_for_small_and_huge_values() {
    for (readings, scale) in [(3_u64, 1), (400, 1), (5, 1_000_000_000_000)] {
        rarely_misses(|accuracy| {
            let mut sum = DistinctSum::new(accuracy).unwrap();
            (0..readings).chain(0..2).for_each(|id| sum.update(id, id * scale));
            is_close(sum.estimate(), ((0..readings).sum::<u64>() * scale) as f64)
        });
    }
}

#[test]
fn self_join_join_and_distance_hold() {
    let (left, right) = (zipf(2_000, 3_000, 0.6, 1), zipf(2_000, 3_000, 0.9, 2));
    let (f, g) = (frequencies(&left), frequencies(&right));
    let dot = |f: &std::collections::HashMap<u64, f64>, g: &std::collections::HashMap<u64, f64>| -> f64 {
        f.iter().map(|(value, count)| count * g.get(value).unwrap_or(&0.0)).sum()
    };
    let (ff, fg, gg) = (dot(&f, &f), dot(&f, &g), dot(&g, &g));
    rarely_misses(|accuracy| {
        let (left, right) = (sketch_of(accuracy, &left), sketch_of(accuracy, &right));
        let join = left.join(&right).unwrap();
        is_close(left.estimate(), ff)
            && join.contains(fg)
            && (join.value - fg).abs() <= ERROR * (ff * gg).sqrt()
            && is_close(left.distance(&right).unwrap(), (ff - 2.0 * fg + gg).sqrt())
    });
}

#[test]
fn randomized_waves_hold_over_the_windows_of_several_sites() {
    rarely_misses(|accuracy| {
        let mut sites = vec![RandomizedWave::new(accuracy, Window::Span(3_200)).unwrap(); 2];
        // Each item comes at two ticks in a row, once at each site.
        (0..5_000_u64).for_each(|tick| sites[tick as usize % 2].update(tick, tick / 2).unwrap());
        sites[0].advance(4_999);
        let mut union = sites[0].sample();
        union.fuse(&sites[1].sample()).unwrap();
        is_close(union.estimate(), 1_600.0)
    });
}

#[test]
fn ones_in_a_positionwise_union_hold() {
    rarely_misses(|accuracy| {
        let mut union = DistinctSample::new(accuracy).unwrap();
        for period in [2, 3] {
            let mut wave = RandomizedWave::new(accuracy, Window::Rows(3_000)).unwrap();
            (0..4_000).for_each(|row| wave.update_bit(0, row % period == 0).unwrap());
            union.fuse(&wave.sample()).unwrap();
        }
        is_close(union.estimate(), 2_000.0)
    });
}

#[test]
fn ten_thousand_stored_values_count_a_million_within_two_percent_at_every_skew() {
    for skew in 0..=4 {
        let mut values = zipf(1_000_000, 1_000_000, f64::from(skew), 9);
        let estimate = |seed| {
            let mut wave = RandomizedWave::with_capacity(accuracy(ERROR, seed), Window::All, 10_000).unwrap();
            values.iter().for_each(|&value| wave.update(0, value).unwrap());
            assert!(wave.entries() <= 10_000);
            wave.estimate().value
        };
        let estimates = [0, 1, 2, 3, 4].map(estimate);
        values.sort_unstable();
        values.dedup();
        let mut errors = estimates.map(|estimate| (estimate / values.len() as f64 - 1.0).abs());
        errors.sort_by(f64::total_cmp);
        assert!(errors[2] <= 0.02, "skew {skew}: {errors:?}");
    }
}

#[test]
fn a_merged_hot_list_holds_its_counts_in_bounded_memory() {
    let values = zipf(9_000, 5_000, 1.0, 3);
    let exact = frequencies(&values);
    rarely_misses(|accuracy| {
        let mut all = CountingSample::new(accuracy).unwrap();
        for part in values.chunks(3_000) {
            let mut site = CountingSample::new(accuracy).unwrap();
            part.iter().for_each(|&value| site.update(value, 1).unwrap());
            assert!(site.threshold() > 1.0 && site.top(usize::MAX).len() <= site.capacity());
            all.merge(&site).unwrap();
        }
        let holds = |value| {
            let count = all.estimate(value);
            count.contains(exact[&value]) && count.high - count.low <= ERROR * 9_000.0
        };
        all.top(1)[0].item == Item::from(0) && (0..5_u64).all(holds)
    });
}

#[test]
fn a_hot_list_is_exact_until_it_overflows_and_then_adds_the_correction() {
    let mut sample = CountingSample::with_capacity(Accuracy::default(), 10).unwrap();
    sample.update_text("hot", 1_000).unwrap();
    assert_eq!(sample.estimate("hot"), Estimate::exact(1_000.0));
    (0..500).for_each(|item| sample.update(item, 1).unwrap());
    let count = sample.estimate("hot");
    assert!(sample.threshold() > 10.0);
    assert_eq!(count.value, count.low + 0.418 * sample.threshold());
}

#[test]
fn a_sample_is_uniform_whatever_is_repeated() {
    rarely_misses(|accuracy| {
        let mut sample = UniformSample::new(accuracy).unwrap();
        (0..3_000).chain(0..900).chain(0..900).for_each(|id| sample.update(id, id));
        let share = sample.estimate(|&id| id < 900);
        share.contains(0.3) && share.high - share.value <= ERROR + 1e-9
    });
}
