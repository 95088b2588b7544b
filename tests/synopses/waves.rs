//! Waves and decay, against twins that keep every row.

use std::collections::HashSet;

use geomon::synopses::*;
use rand::RngExt;

use crate::streams::{accuracy, rng};

/// The age, in the window's unit, and the value of each row in the window.
fn in_window(rows: &[(u64, u64)], window: Window, now: u64) -> Vec<(u64, u64)> {
    let by_tick = rows.iter().map(|&(tick, value)| (now - tick, value));
    match window {
        Window::Rows(length) => (0..length).zip(rows.iter().rev().map(|row| row.1)).collect(),
        Window::Span(span) => by_tick.filter(|&(age, _)| age < span).collect(),
        _ => by_tick.collect(),
    }
}

#[track_caller]
fn assert_within(estimate: Estimate, exact: f64, error: f64) {
    let rounding = 1e-12 * exact;
    assert!(estimate.low - rounding <= exact && exact <= estimate.high + rounding, "{estimate:?} misses {exact}");
    assert!((estimate.value - exact).abs() <= error * exact + rounding, "{estimate:?} is far from {exact}");
}

#[test]
fn a_deterministic_wave_never_exceeds_its_error_in_any_window_or_under_any_decay() {
    for seed in 0..27 {
        let mut rng = rng(seed);
        let window = [Window::All, Window::Rows(300), Window::Span(400)][seed as usize % 3];
        let largest = [1, 100, 1 << 40][seed as usize / 3 % 3];
        let error = [0.5, 0.2, 0.05][seed as usize / 9];
        let mut wave = Wave::new(accuracy(error, 0), window).unwrap();
        let (mut rows, mut now) = (Vec::new(), 0);
        for _ in 0..1_000 {
            now += if rng.random_bool(0.005) { rng.random_range(0..600) } else { rng.random_range(0..3) };
            if rng.random_bool(0.1) {
                wave.advance(now);
            } else {
                rows.push((
                    now,
                    rng.random_range(0..=largest) >> if largest > 100 { rng.random_range(0..40) } else { 0 },
                ));
                wave.update(now, rows[rows.len() - 1].1).unwrap();
            }
            let kept = in_window(&rows, window, now);
            let sum = |weight: &dyn Fn(u64) -> f64| kept.iter().map(|&(age, value)| weight(age) * value as f64).sum();
            let length = rng.random_range(0..=300);
            let polynomial = |age| Decay::Polynomial { exponent: 1.5, scale: 1.0 }.weight(age);
            assert_within(wave.estimate(), sum(&|_| 1.0), error);
            assert_within(wave.estimate_last(length).unwrap(), sum(&|age| f64::from(age < length)), error);
            if length < 30 {
                assert_within(wave.estimate_decayed(polynomial).unwrap(), sum(&polynomial), error);
            }
        }
    }
}

#[test]
fn a_window_ten_thousand_times_as_long_takes_under_three_times_the_entries() {
    let entries = |length: u64| {
        let mut wave = Wave::new(accuracy(0.05, 0), Window::Rows(length)).unwrap();
        (0..length + 1_000).for_each(|row| wave.update(row, 1).unwrap());
        assert_within(wave.estimate(), length as f64, 0.05);
        wave.entries()
    };
    assert!(entries(100_000_000) < 3 * entries(10_000));
}

#[test]
fn the_lectures_weights_are_a_cascade_of_four_windows() {
    let weight = |age: u64| [8.0, 5.0, 3.0, 2.0].get(age as usize).copied().unwrap_or(0.0);
    let mut wave = Wave::new(Accuracy::default(), Window::All).unwrap();
    (0..).zip([1, 1, 1, 0, 1, 1]).for_each(|(tick, bit)| wave.update(tick, bit).unwrap());
    let last = |length| wave.estimate_last(length).unwrap().value;
    let cascade = (8.0 - 5.0) * last(1) + (5.0 - 3.0) * last(2) + (3.0 - 2.0) * last(3) + 2.0 * last(4);
    assert_eq!(cascade, 8.0 + 5.0 + 2.0);
    assert_eq!(wave.estimate_decayed(weight), Ok(Estimate::exact(cascade)));
}

#[test]
fn decay_depends_on_elapsed_time_and_not_on_reading() {
    let fresh = (ExponentialSum::new(50.0).unwrap(), Wave::new(Accuracy::default(), Window::Span(900)).unwrap());
    let read = |(sum, wave): &mut (ExponentialSum, Wave), tick| {
        sum.advance(tick);
        wave.advance(tick);
        (sum.estimate(), wave.estimate_decayed(|age| 1.0 / (1 + age) as f64).unwrap())
    };
    let (mut often, mut once, mut exact) = (fresh.clone(), fresh, 0.0);
    for tick in 0..2_000 {
        if tick % 7 == 0 {
            exact += 3.0 * 0.5_f64.powf((2_000 - tick) as f64 / 50.0);
            for (sum, wave) in [&mut often, &mut once] {
                sum.update(tick, 3.0).unwrap();
                wave.update(tick, 3).unwrap();
            }
        }
        read(&mut often, tick);
    }
    assert_eq!(read(&mut often, 2_000), read(&mut once, 2_000));
    assert_within(once.0.estimate(), exact, 0.0);
}

#[test]
fn fused_waves_equal_one_sample_of_the_union_of_their_windows() {
    for (seed, window) in (0..9).zip([Window::All, Window::Rows(80), Window::Span(200)].into_iter().cycle()) {
        let mut rng = rng(seed);
        let empty = DistinctSample::with_capacity(accuracy(0.1, seed), 20).unwrap();
        let wave = RandomizedWave::with_capacity(accuracy(0.1, seed), window, 20).unwrap();
        let mut sites = vec![(wave, Vec::new()); 3];
        for now in 0..700 {
            let ((wave, rows), value) = (&mut sites[rng.random_range(0..3)], rng.random_range(0..300));
            wave.update(now, value).unwrap();
            rows.push((now, value));
            let (mut fused, mut direct, mut union) = (empty.clone(), empty.clone(), HashSet::new());
            for (wave, rows) in &mut sites {
                wave.advance(now);
                fused.fuse(&wave.sample()).unwrap();
                union.extend(in_window(rows, window, now).into_iter().map(|(_, value)| value));
            }
            union.iter().for_each(|&value| direct.update(value));
            assert_eq!(fused, direct);
            assert!(union.len() > 20 || fused.estimate() == Estimate::exact(union.len() as f64));
        }
    }
}

#[test]
fn waves_refuse_what_they_cannot_answer() {
    let mut wave = Wave::new(Accuracy::default(), Window::Span(10)).unwrap();
    (4..=5).for_each(|tick| wave.update(tick, 1).unwrap());
    assert_eq!(wave.update(4, 1), Err(SynopsisError::OutOfOrder { tick: 4, reached: 5 }));
    assert!(matches!(wave.estimate_last(11), Err(SynopsisError::OutOfRange { .. })));
    assert!(matches!(wave.estimate_decayed(|age| age as f64), Err(SynopsisError::OutOfRange { .. })));
    assert!(Wave::new(Accuracy::default(), Window::Rows(0)).is_err());
    assert!(matches!(Ams::new(accuracy(1e-9, 0)), Err(SynopsisError::TooLarge { .. })));
}
