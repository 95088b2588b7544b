//! Alerts when three sensors start to move as one, by the largest eigenvalue of their covariance.

use geomon::nalgebra::{Matrix3, Vector3};
use geomon::prelude::*;
use geomon::timely::dataflow::operators::{Capture, capture::Extract, vec::Map, vec::ToStream};
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

const SITES: u64 = 3;
const WINDOW: usize = 900;
const LEVEL: f64 = 1.0;
/// Until this tick the sensors are independent.
const CALM: usize = 3_000;

fn main() -> Result<(), geomon::BuildError> {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
    let mut noise = || rng.random_range(-1.0..1.0);
    let synthetic =
        |tick| Vector3::new(noise(), noise(), noise()).add_scalar(20.0 + if tick < CALM { 0.0 } else { 2.0 * noise() });
    let readings: Vec<Vector3<f64>> = (0..CALM + WINDOW).map(synthetic).collect();

    let names = ["x", "y", "z"];
    let rule = Rule::new(Expr::max_eigenvalue(Expr::columns(names)).above(LEVEL));
    let builder = Monitor::builder().columns(names).rule(rule).window(Window::Span(WINDOW as u64));
    let monitor = builder.starting_at(WINDOW as u64).build()?;

    let (_, messages) = watch(&monitor, &readings[..CALM]);
    println!("{messages} messages for {CALM} calm rows");
    assert!(messages < CALM as u64 / 50);

    let (alerts, _) = watch(&monitor, &readings);
    let first_above =
        (CALM..readings.len()).find(|&tick| largest_eigenvalue(&readings[tick + 1 - WINDOW..=tick]) > LEVEL);
    println!("an alert at {alerts:?}");
    assert_eq!(alerts[0] as usize, first_above.expect("the sensors come to move as one"));
    Ok(())
}

/// The ticks at which the alert starts, and the messages that it took.
fn watch(monitor: &Monitor, readings: &[Vector3<f64>]) -> (Vec<u64>, u64) {
    let monitor = monitor.clone();
    let rows: Vec<_> = (0..).zip(readings.iter().copied()).collect();
    let (alerts, costs) = geomon::timely::example(move |scope| {
        let events =
            rows.to_stream(scope).monitor_events(&monitor, |(tick, reading)| Row::new(tick % SITES, reading).at(tick));
        let alerts = events.clone().flat_map(|event| match event {
            Event::Answer(answer) if answer.state == State::Firing => Some(answer.tick),
            _ => None,
        });
        let costs =
            events.flat_map(|event| if let Event::Progress { cost, .. } = event { Some(cost.messages) } else { None });
        (alerts.capture(), costs.capture())
    });
    let [alerts, costs] =
        [alerts, costs].map(|captured| captured.extract().into_iter().flat_map(|(_, numbers)| numbers));
    (alerts.collect(), costs.max().unwrap_or(0))
}

fn largest_eigenvalue(rows: &[Vector3<f64>]) -> f64 {
    let mean = rows.iter().sum::<Vector3<f64>>() / rows.len() as f64;
    let scatter: Matrix3<f64> = rows.iter().map(|row| (row - mean) * (row - mean).transpose()).sum();
    scatter.symmetric_eigenvalues().max() / rows.len() as f64
}
