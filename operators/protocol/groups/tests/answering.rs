//! Every key has the right state at every tick.

use std::collections::BTreeSet;

use rand::RngExt;

use super::oracle::{Having, expect_firings, lines, many_keys, of_rule, reading, run, stream_of, window_at};
use crate::synopses::{Accuracy, Ams, RandomizedWave};
use crate::testing::{Reading, Rng, Stream, seeded};
use crate::{Answer, Cost, Expr, Rule, State, Strategy, Window};

fn watch(stream: &Stream, rule: Rule, rng: &mut Rng) -> (Vec<Answer>, Cost) {
    run(stream, &stream.builder().grouped().rule(rule).build().unwrap(), rng)
}

fn watch_randomly(cases: u64, length: usize, strategy: Strategy, is_rough: bool) -> Cost {
    let mut total = Cost::default();
    let mut confirmed = 0;
    for mut rng in seeded(cases) {
        let mut stream = many_keys(&mut rng, length);
        if is_rough {
            stream.roughen(&mut rng);
        }
        let rules: Vec<Having> =
            (0..[1, 1, 1, 3][rng.random_range(0..4)]).map(|_| Having::random(&mut rng, &stream)).collect();
        let mut builder = stream.builder().grouped().strategy(strategy);
        for having in &rules {
            builder = builder.rule(Rule::parse(&having.sql()).unwrap());
        }
        let (answers, cost) = run(&stream, &builder.build().unwrap(), &mut rng);
        assert!(answers.is_sorted_by_key(|answer| (answer.tick, answer.rule, answer.key.clone())));
        for (rule, having) in rules.iter().enumerate() {
            let from = stream.from.unwrap_or(0);
            confirmed += expect_firings(&stream, from, &of_rule(&answers, rule), |own, all| having.truth(own, all));
        }
        assert!(cost.messages as f64 <= 1.1 * cost.rows as f64 + 30.0 * cost.sites as f64, "{cost:?}");
        assert!(cost.payload_bytes as f64 <= 1.1 * cost.shipping_bytes as f64 + 400.0 * cost.sites as f64, "{cost:?}");
        total.rows += cost.rows;
        total.messages += cost.messages;
    }
    assert!(confirmed as u64 > total.rows / 2, "hardly any key fired");
    total
}

#[test]
fn random_conditions_are_right_for_every_key_at_every_tick() {
    let cost = watch_randomly(24, 500, Strategy::Auto, false);
    assert!(cost.messages < cost.rows, "the fences were hardly used: {cost:?}");
}

#[test]
fn values_that_round_are_right_for_every_key_at_every_tick() {
    watch_randomly(12, 400, Strategy::Auto, true);
}

#[test]
fn shipping_gives_the_same_states_at_a_message_a_row() {
    let cost = watch_randomly(12, 400, Strategy::Central, false);
    assert_eq!(cost.messages, cost.rows);
}

#[test]
fn a_key_that_rises_thinly_at_all_sites_fires_at_its_very_row() {
    for mut rng in seeded(6) {
        let sites = rng.random_range(5..30);
        // Every fifth row has the key 0, at each site in turn, and no other key has two rows.
        let rows = (0..6_000).map(|row| reading(row, row / 5 % sites, if row % 5 == 0 { 0 } else { row }));
        let stream = stream_of(rows.collect(), Window::Span(100_000), Some(500));
        let (answers, cost) = watch(&stream, Rule::parse("count(*) > 1000").unwrap(), &mut rng);
        assert_eq!(lines(&answers), [(5_000, "0", State::Firing)]);
        assert!(3 * cost.messages < cost.rows, "{cost:?}");
    }
}

#[test]
fn a_key_fires_when_only_the_total_falls() {
    for mut rng in seeded(4) {
        let sites = rng.random_range(2..8);
        let crowd = (0..4_000).map(|row| reading(row, row % sites, 100 + row));
        let late = (0..30).map(|row| reading(4_000 + row, row % sites, 0));
        let stream =
            stream_of(crowd.chain(late).chain([reading(8_999, 0, 1)]).collect(), Window::Span(5_000), Some(3_000));
        let rule = Rule::parse("count(*) / overall(count(*)) > 0.1").unwrap();
        // Its 30 rows are over a tenth once fewer than 270 of the others are left.
        assert_eq!(lines(&watch(&stream, rule, &mut rng).0), [(8_730, "0", State::Firing)]);
    }
}

#[test]
fn a_site_that_joins_late_counts_from_its_first_row() {
    for mut rng in seeded(4) {
        let early = (0..3_000).map(|row| reading(row, row % 3, if row % 100 == 0 { 0 } else { row }));
        let late = (3_000..3_020).map(|row| reading(row, row - 2_990, 0));
        let stream = stream_of(early.chain(late).collect(), Window::All, None);
        let (answers, _) = watch(&stream, Rule::parse("count(*) > 40").unwrap(), &mut rng);
        assert_eq!(lines(&answers), [(3_010, "0", State::Firing)]);
    }
}

/// The lines for `count(*) > 9`, held for 7 ticks and cleared below 5 rows, by stepping through every tick.
fn with_hold_and_clear(stream: &Stream) -> Vec<(u64, String, State)> {
    let mut expected = Vec::new();
    for key in stream.rows.iter().map(|row| row.key).collect::<BTreeSet<_>>() {
        let mut since = None;
        let mut is_firing = false;
        for tick in stream.from.unwrap_or(0)..=stream.rows[stream.rows.len() - 1].tick {
            let rows = window_at(stream, tick).iter().filter(|row| row.key == key).count();
            since = (rows > 9).then(|| since.unwrap_or(tick));
            let fires = if is_firing { rows >= 5 } else { since.is_some_and(|since| tick - since >= 7) };
            if fires != std::mem::replace(&mut is_firing, fires) {
                expected.push((tick, key.to_string(), if fires { State::Firing } else { State::Ok }));
            }
        }
    }
    expected.sort();
    expected
}

#[test]
fn a_key_holds_for_its_period_and_goes_on_until_it_clears() {
    let mut checked = 0;
    for mut rng in seeded(12) {
        let stream = many_keys(&mut rng, 300);
        let rule = Rule::parse("count(*) > 9").unwrap().hold_for(7).clear_when(Expr::parse("count(*) < 5").unwrap());
        let (answers, _) = watch(&stream, rule, &mut rng);
        let found: Vec<_> =
            lines(&answers).into_iter().map(|(tick, key, state)| (tick, key.to_owned(), state)).collect();
        assert_eq!(found, with_hold_and_clear(&stream));
        checked += found.len();
    }
    assert!(checked > 30, "only {checked} lines");
}

#[test]
fn a_condition_that_is_true_of_no_rows_stops_when_the_key_has_gone() {
    let rows = vec![reading(1, 0, 7), reading(30, 1, 8)];
    let stream = stream_of(rows, Window::Span(10), None);
    let (answers, _) = watch(&stream, Rule::parse("count(*) < 5").unwrap(), &mut seeded(1).next().unwrap());
    assert_eq!(lines(&answers), [(1, "7", State::Firing), (11, "7", State::Ok), (30, "8", State::Firing)]);
}

#[test]
fn a_synopsis_of_a_key_is_what_a_sketch_of_its_rows_gives() {
    let coarse = Accuracy::new(0.5, 0.6).unwrap();
    let distinct = |rows: &[&Reading]| {
        let mut wave = RandomizedWave::new(coarse, Window::All).unwrap();
        for row in rows {
            wave.update(0, row.x.to_string().as_str()).unwrap();
        }
        wave.estimate().value
    };
    let self_join = |rows: &[&Reading]| {
        let mut sketch = Ams::new(coarse).unwrap();
        for row in rows {
            sketch.update(format!("c{}", row.p).as_str(), 1).unwrap();
        }
        sketch.estimate().value
    };
    let mut confirmed = 0;
    for mut rng in seeded(16) {
        let mut stream = many_keys(&mut rng, 400);
        for row in &mut stream.rows {
            row.x = f64::from(rng.random_range(0..200));
        }
        let levels = [f64::from(rng.random_range(3..60)) + 0.5, f64::from(rng.random_range(10..300)) + 0.25];
        let builder = stream.builder().grouped().accuracy(coarse);
        let builder = builder.rule(Rule::parse(&format!("approx_count_distinct(x) > {}", levels[0])).unwrap());
        let builder = builder.rule(Rule::parse(&format!("approx_self_join(p) > {}", levels[1])).unwrap());
        let (answers, _) = run(&stream, &builder.build().unwrap(), &mut rng);
        let from = stream.from.unwrap_or(0);
        confirmed +=
            expect_firings(&stream, from, &of_rule(&answers, 0), |own, _| Some(Some(distinct(own) > levels[0])));
        confirmed +=
            expect_firings(&stream, from, &of_rule(&answers, 1), |own, _| Some(Some(self_join(own) > levels[1])));
    }
    assert!(confirmed > 1_000, "only {confirmed} states were firing");
}

#[test]
fn an_answers_range_holds_the_true_value() {
    let mut checked = 0;
    for mut rng in seeded(10) {
        let stream = many_keys(&mut rng, 400);
        for answer in watch(&stream, Rule::parse("count(*) / overall(count(*)) > 0.11").unwrap(), &mut rng).0 {
            let Some((low, high)) = answer.range else { continue };
            let all = window_at(&stream, answer.tick);
            let own = all.iter().filter(|row| Some(row.key.to_string().as_str()) == answer.key.as_deref()).count();
            assert!((low..=high).contains(&(own as f64 / all.len() as f64)), "{answer:?}");
            checked += 1;
        }
    }
    assert!(checked > 100, "only {checked} answers had a range");
}
