//! Snapshots, in the simulator: a job that goes on from one is as right as one that never stopped.

use std::collections::BTreeSet;

use rand::RngExt;
use rand::seq::IndexedRandom;

use super::relay::Relay;
use crate::testing::{Condition, Formula, PAPERS, Reading, Rng, Stream, seeded};
use crate::{
    Amendment, Answer, Expr, Kind, Monitor, MonitorBuilder, Resume, Rule, State, Strategy, Tick, Tolerance, Window,
};

const WAVES: &str = "approx_count(x > 0) + approx_count_distinct(x + y) + approx_self_join(q) / 50 > 20";

fn some_strategy(rng: &mut Rng) -> Strategy {
    *[Strategy::Auto, Strategy::Auto, Strategy::Auto, Strategy::Central].choose(rng).unwrap()
}

fn states(answers: &[Answer]) -> Vec<(Tick, usize, Option<&str>, State)> {
    answers.iter().map(|answer| (answer.tick, answer.rule, answer.key.as_deref(), answer.state)).collect()
}

/// A random condition that has to hold for a while, and one over synopses so coarse that they overflow.
fn with_two_rules(stream: &Stream, rng: &mut Rng) -> MonitorBuilder {
    let condition = Rule::parse(&Condition::random(rng, &stream.typical_window(), true).sql()).unwrap();
    let coarse = crate::synopses::Accuracy::new(0.4, 0.8).unwrap();
    stream.builder().rule(condition.hold_for(5)).rule(Rule::parse(WAVES).unwrap()).accuracy(coarse).sketch_shape(3, 8)
}

#[test]
fn the_same_build_and_job_go_on_with_the_messages_of_an_unbroken_run() {
    for mut rng in seeded(40) {
        let strategy = if rng.random_bool(0.7) { Strategy::Auto } else { *Strategy::ALL.choose(&mut rng).unwrap() };
        let stream = Stream::random(&mut rng, if PAPERS.contains(&strategy) { 120 } else { 500 });
        let monitor = with_two_rules(&stream, &mut rng).strategy(strategy).build().unwrap();
        let mut relay = Relay::new(&stream);
        while relay.now < relay.end() {
            relay.run(&monitor, relay.resume(), &stream.rows, relay.next_stop(&mut rng), &mut rng);
        }
        let (expected, cost) = monitor.simulate(&stream.batches(&monitor), 0).unwrap();
        assert_eq!((relay.answers, relay.cost.messages), (expected, cost.messages), "{strategy}");
    }
}

#[test]
fn another_build_or_strategy_goes_on_with_the_states_of_an_unbroken_run() {
    for (case, mut rng) in seeded(100).enumerate() {
        let is_short = case % 10 == 0;
        let mut stream = Stream::random(&mut rng, if is_short { 120 } else { 400 });
        if case % 2 == 1 {
            stream.roughen(&mut rng);
        }
        let builder = with_two_rules(&stream, &mut rng);
        let mut relay = Relay::new(&stream);
        while relay.now < relay.end() {
            let strategy = if is_short { *Strategy::ALL.choose(&mut rng).unwrap() } else { some_strategy(&mut rng) };
            let monitor = builder.clone().strategy(strategy).build().unwrap();
            relay.run(&monitor, relay.resume().allow_changes(), &stream.rows, relay.next_stop(&mut rng), &mut rng);
            relay.chill();
        }
        let monitor = builder.build().unwrap();
        let (expected, cost) = monitor.simulate(&stream.batches(&monitor), 0).unwrap();
        assert_eq!(states(&relay.answers), states(&expected), "case {case}, {:?}", stream.window);
        assert_eq!((relay.cost.rows, relay.cost.sites), (cost.rows, cost.sites));
    }
}

#[test]
fn a_tracked_value_stays_within_its_tolerance_across_cold_starts() {
    let mut checked = 0;
    for mut rng in seeded(30) {
        let stream = Stream::random(&mut rng, 300);
        let formula = Formula::random(&mut rng, 2, true);
        let tolerance = Tolerance::Relative(0.2);
        let monitor =
            stream.builder().rule(Rule::track(Expr::parse(&formula.sql()).unwrap(), tolerance)).build().unwrap();
        let mut relay = Relay::new(&stream);
        while relay.now < relay.end() {
            relay.run(&monitor, relay.resume(), &stream.rows, relay.next_stop(&mut rng), &mut rng);
            relay.chill();
        }
        checked += stream.expect_readings(&formula, tolerance, &relay.answers);
    }
    assert!(checked > 5_000, "{checked}");
}

/// The first tick at which a key's windows have no row from up to `through`, if that ever comes.
fn first_whole_tick(stream: &Stream, key: u64, through: Tick) -> Option<Tick> {
    let is_whole = |tick: &Tick| stream.window_at(key, *tick).iter().all(|row| row.tick > through);
    match stream.window {
        Window::Span(span) => Some(through + span),
        Window::Rows(_) => stream.rows.iter().map(|row| row.tick).filter(|&tick| tick > through).find(is_whole),
        Window::All => Some(through + 1),
    }
}

/// A column that is read as another kind has other values, so even a rule that is unchanged needs new sums of it.
fn reads_a_column_otherwise(before: &Monitor, after: &Monitor) -> bool {
    let differs = |(name, kind): &(String, Kind)| after.columns().iter().any(|now| now.0 == *name && now.1 != *kind);
    before.columns().iter().any(differs)
}

#[test]
fn a_changed_rule_is_exact_from_when_it_has_its_sums_and_silent_until_then() {
    let mut checked = [0; 2];
    for (case, mut rng) in seeded(200).enumerate() {
        let stream = Stream::random(&mut rng, 300);
        let [old, new, steady] = [(); 3].map(|()| Condition::random(&mut rng, &stream.typical_window(), true));
        // Negating a rule keeps its sums, as changing a threshold does.
        let new = if case % 3 == 0 { Condition::Not(Box::new(old.clone())) } else { new };
        let rule = |condition: &Condition, name| Rule::parse(&condition.sql()).unwrap().named(name);
        let before = stream.builder().rule(rule(&steady, "steady")).rule(rule(&old, "changed")).build().unwrap();
        let after = stream.builder().rule(rule(&new, "changed")).rule(rule(&steady, "steady"));
        if reads_a_column_otherwise(&before, &after.clone().build().unwrap()) {
            continue;
        }

        let mut relay = Relay::new(&stream);
        let change = rng.random_range(stream.rows[10].tick..stream.rows[200].tick) + 1;
        relay.run(&before, relay.resume(), &stream.rows, change, &mut rng);
        for answer in &mut relay.answers {
            answer.rule = 1 - answer.rule;
        }
        let answered_before = relay.answers.len();

        // Some rows after the snapshot come without the columns that the old job did not read.
        let lacking = rng.random_bool(0.5).then(|| change + rng.random_range(0..20));
        let rows = stream.blanked(&before, lacking);
        let resume =
            |relay: &Relay| lacking.into_iter().fold(relay.resume().allow_changes(), Resume::lacking_columns_through);
        let amended = after.clone().build().unwrap().resume_with(resume(&relay)).unwrap();
        let is_new = |amendment: &Amendment| {
            matches!(amendment, Amendment::Waits { rule: 0 } | Amendment::CountsAfresh { rule: 0 })
        };
        let needs_sums = amended.amendments().iter().any(is_new);
        assert!(!needs_sums || case % 3 != 0);
        let mut first = Some(resume(&relay));
        while relay.now < relay.end() {
            let monitor = after.clone().strategy(some_strategy(&mut rng)).build().unwrap();
            let resume = first.take().unwrap_or_else(|| relay.resume().allow_changes());
            relay.run(&monitor, resume, &rows, relay.next_stop(&mut rng), &mut rng);
            if rng.random() {
                relay.chill();
            }
        }

        let of_rule =
            |rule: usize| relay.answers.iter().filter(|answer| answer.rule == rule).cloned().collect::<Vec<_>>();
        stream.expect_alerts(&steady, &of_rule(1));
        let own_tick = u64::from(matches!(stream.window, Window::Span(_)));
        let through = needs_sums.then(|| lacking.unwrap_or(0).max(change - 1 + own_tick));
        let keys: BTreeSet<u64> = stream.rows.iter().map(|row| row.key).collect();
        for key in keys {
            let first = through.map_or(Some(change), |through| first_whole_tick(&stream, key, through));
            let first = first.unwrap_or(Tick::MAX).max(stream.from.unwrap_or(0));
            let is_own =
                |answer: &&Answer| answer.rule == 0 && answer.key.as_deref().is_none_or(|text| text == key.to_string());
            assert!(
                relay.answers[answered_before..].iter().filter(is_own).all(|answer| answer.tick >= first),
                "case {case}"
            );
            for tick in stream.rows.iter().filter(|row| row.key == key && row.tick >= first).map(|row| row.tick) {
                let mut window = stream.window_at(key, tick);
                window.retain(|row| stream.window != Window::All || Some(row.tick) > through);
                let Some(expected) = new.sure_state(&window) else { continue };
                let in_force = relay.answers.iter().filter(is_own).rfind(|answer| answer.tick <= tick);
                assert_eq!(
                    in_force.map(|answer| answer.state),
                    Some(expected),
                    "case {case} at {tick}, {:?}",
                    stream.window
                );
                checked[usize::from(needs_sums)] += 1;
            }
        }
    }
    assert!(checked[0] > 5_000 && checked[1] > 5_000, "{checked:?}");
}

#[test]
fn a_new_wave_waits_for_a_whole_window_while_a_kept_one_does_not() {
    let row = |tick| Reading { tick, site: tick % 2, key: 0, x: 1.0, y: 1.0, p: 0, q: 0 };
    for (window, first_answer) in [(Window::Span(10), 60), (Window::Rows(10), 69)] {
        let stream = Stream { rows: (0..100).map(row).collect(), window, from: None, keyed: false, checked_every: 1 };
        let monitor = |rules: &[&str]| {
            rules.iter().fold(stream.builder(), |builder, sql| builder.rule(Rule::parse(sql).unwrap())).build().unwrap()
        };
        let mut rng = seeded(1).next().unwrap();
        let mut relay = Relay::new(&stream);
        relay.run(&monitor(&["approx_sum(x) > 500"]), relay.resume(), &stream.rows, 50, &mut rng);
        relay.answers.clear();
        let changed = monitor(&["approx_sum(x) > 5", "approx_sum(y) > 5", "sum(x) > 5"]);
        for until in [55, 100] {
            relay.run(&changed, relay.resume().allow_changes(), &stream.rows, until, &mut rng);
            relay.chill();
        }
        let firing = |tick, rule| (tick, rule, None, State::Firing);
        assert_eq!(states(&relay.answers), [firing(50, 0), firing(first_answer, 1), firing(first_answer, 2)]);
    }
}

#[test]
fn a_period_carries_over_just_if_its_condition_does() {
    let row = |tick| Reading { tick, site: 0, key: 0, x: 50.0, y: 0.0, p: 0, q: 0 };
    let stream = Stream {
        rows: (0..100).map(row).collect(),
        window: Window::Rows(3),
        from: None,
        keyed: false,
        checked_every: 1,
    };
    let monitor =
        |sql, hold| stream.builder().rule(Rule::parse(sql).unwrap().hold_for(hold).named("high")).build().unwrap();
    for (sql, hold, fires_at) in [("avg(x) > 10", 40, 40), ("avg(x) > 10", 5, 20), ("avg(x) > 11", 30, 50)] {
        let mut rng = seeded(1).next().unwrap();
        let mut relay = Relay::new(&stream);
        relay.run(&monitor("avg(x) > 10", 30), relay.resume(), &stream.rows, 20, &mut rng);
        relay.run(&monitor(sql, hold), relay.resume().allow_changes(), &stream.rows, 100, &mut rng);
        assert_eq!(states(&relay.answers), [(0, 0, None, State::Ok), (fires_at, 0, None, State::Firing)]);
    }
}
