//! A key that is far from firing costs nothing, and no job costs much more than shipping its rows.

use rand::RngExt;

use super::oracle::{lines, reading, run, stream_of};
use crate::protocol::{GroupJob, Simulator};
use crate::snapshot::Part;
use crate::testing::{Reading, Rng, Stream, seeded};
use crate::{Cost, Monitor, Rule, Strategy, Window};

/// Rows of thousands of keys, of which key k has about 1 / k, at five sites. All keys have the same kind of values.
fn crowd(rng: &mut Rng, length: u64, window: Window, from: Option<u64>) -> Stream {
    let row = |tick| Reading {
        x: f64::from(rng.random_range(0..100)),
        p: rng.random_range(0..8),
        ..reading(tick, rng.random_range(0..5), 5_000f64.powf(rng.random()) as u64)
    };
    stream_of((0..length).map(row).collect(), window, from)
}

fn monitor(stream: &Stream, conditions: &[&str], strategy: Strategy) -> Monitor {
    let builder = stream.builder().grouped().strategy(strategy);
    conditions.iter().fold(builder, |builder, sql| builder.rule(Rule::parse(sql).unwrap())).build().unwrap()
}

fn cost(stream: &Stream, conditions: &[&str]) -> Cost {
    let monitor = monitor(stream, conditions, Strategy::Auto);
    monitor.simulate(&stream.batches(&monitor), 0).unwrap().1
}

#[test]
fn keys_that_are_far_from_firing_cost_next_to_nothing_whatever_the_condition() {
    let stream = crowd(&mut seeded(1).next().unwrap(), 20_000, Window::Span(5_000), Some(5_000));
    for condition in [
        "count(*) > 2000",
        "count(*) / overall(count(*)) > 0.4",
        "sum(x) > 100000",
        "avg(x) > 150",
        "count(*) > 100 AND avg(x) > overall(avg(x)) + 40",
        "count(*) >= 200 AND count(*) FILTER (WHERE p = 'c0') / count(*) > 0.6",
        "chi2(p = 'c0') > 400",
        "mutual_info(p = 'c0') > 0.05",
        "approx_count_distinct(x) > 500",
        "count(*) > 1500 AND entropy(p) < 1",
    ] {
        let cost = cost(&stream, &[condition]);
        assert!(
            30 * cost.messages < cost.rows && 20 * cost.payload_bytes < cost.shipping_bytes,
            "{condition}: {cost:?}"
        );
    }
}

#[test]
fn quiet_rules_beside_the_nearest_are_free() {
    let stream = crowd(&mut seeded(1).next().unwrap(), 20_000, Window::Span(5_000), Some(5_000));
    let conditions: Vec<String> = (0..10).map(|step| format!("count(*) > {}", 500 + 200 * step)).collect();
    let conditions: Vec<&str> = conditions.iter().map(String::as_str).collect();
    assert_eq!(cost(&stream, &conditions).messages, cost(&stream, &conditions[..1]).messages);
}

#[test]
fn a_job_on_which_every_key_hovers_costs_little_more_than_shipping() {
    for (mut rng, window) in seeded(3).zip([Window::Span(300), Window::Rows(60), Window::All]) {
        let stream = crowd(&mut rng, 8_000, window, None);
        for conditions in [&["avg(x) > 49.6"][..], &["count(*) > 1", "approx_count_distinct(x) > 2"]] {
            let [ours, shipping] = [Strategy::Auto, Strategy::Central].map(|strategy| {
                let monitor = monitor(&stream, conditions, strategy);
                monitor.simulate(&stream.batches(&monitor), 1).unwrap()
            });
            assert_eq!(lines(&ours.0), lines(&shipping.0));
            let [ours, shipping] = [ours.1, shipping.1];
            assert_eq!([ours.shipping_bytes, shipping.shipping_bytes], [shipping.payload_bytes; 2]);
            assert!(10 * ours.messages <= 11 * shipping.messages, "{conditions:?} over {window:?}: {ours:?}");
            assert!(10 * ours.payload_bytes <= 11 * shipping.payload_bytes, "{conditions:?} over {window:?}: {ours:?}");
        }
    }
}

#[test]
fn sites_that_had_to_ship_fall_silent_again_once_that_pays() {
    for (mut rng, window) in seeded(3).zip([Window::Span(4_000), Window::Rows(800), Window::All]) {
        // At first every key has a large share of the few rows that there are.
        let stream = crowd(&mut rng, 30_000, window, None);
        let monitor = monitor(&stream, &["count(*) / overall(count(*)) > 0.06"], Strategy::Auto);
        let (_, cost) = run(&stream, &monitor, &mut rng);
        assert!(3 * cost.messages < cost.rows, "over {window:?}: {cost:?}");
    }
}

#[test]
fn the_coordinator_lets_go_of_keys_that_have_cooled() {
    let hub_bytes = |bursts: u64| {
        // Each key has a burst of rows over all sites, fires, and is never seen again.
        let rows =
            (0..bursts * 400).map(|row| reading(row, row % 3, if row % 4 == 0 { row / 400 } else { row + 1_000 }));
        let stream = stream_of(rows.collect(), Window::Span(600), None);
        let monitor = monitor(&stream, &["count(*) > 80"], Strategy::Auto);
        let mut simulator = Simulator::new(&GroupJob::of(&monitor.job).unwrap(), None, 1).unwrap();
        for rows in stream.rows.chunks(400) {
            simulator.feed(&stream.batch(&monitor, rows));
            simulator.advance(rows[0].tick + 400).unwrap();
        }
        assert!(simulator.answers.len() as u64 > bursts);
        let part = Part::unseal(&simulator.save().unwrap()[0]).unwrap();
        [part.hub.unwrap().cache.unwrap().len(), part.sites[0].cache.as_ref().unwrap().len()]
    };
    let [few, many] = [10, 100].map(hub_bytes);
    assert!(many[0] < 2 * few[0] && many[1] < 2 * few[1], "{few:?} grew to {many:?}");
}
