//! Every tick has the right answer, and silence is the rule.

use rand::RngExt;
use rand::seq::IndexedRandom;

use super::relay::lock_step;
use crate::protocol::Simulator;
use crate::synopses::{Accuracy, Ams, Item, RandomizedWave, Wave};
use crate::testing::{Condition, Formula, PAPERS, Reading, Rng, Stream, seeded};
use crate::{
    Answer, Batch, Column, Cost, Expr, Monitor, MonitorError, Resource, Rule, State, Strategy, Tick, Tolerance, Window,
};

fn run(stream: &Stream, rule: Rule, strategy: Strategy, rng: &mut Rng) -> (Vec<Answer>, Cost) {
    let monitor = stream.builder().rule(rule).strategy(strategy).build().unwrap();
    speculate(stream, &monitor, rng)
}

/// Checks that speculation changes nothing, and returns the answers and cost.
pub(super) fn speculate(stream: &Stream, monitor: &Monitor, rng: &mut Rng) -> (Vec<Answer>, Cost) {
    let rows = stream.batches(monitor);
    let expected = lock_step(monitor, &rows);
    let mut found = monitor.simulate(&rows, rng.random()).unwrap();
    // A row after a pause has its whole tick only if it is its site's first in an epoch.
    if stream.has_pauses() {
        found.1.payload_bytes = expected.1.payload_bytes;
        found.1.shipping_bytes = expected.1.shipping_bytes;
    }
    assert_eq!(found, expected, "{} over {:?}", monitor.job.settings.strategy, stream.window);
    found
}

fn watch_randomly(cases: u64, length: usize, strategies: &[Strategy]) -> Cost {
    let (mut total, mut checked) = (Cost::default(), 0);
    for mut rng in seeded(cases) {
        let (stream, strategy) = (Stream::random(&mut rng, length), *strategies.choose(&mut rng).unwrap());
        let condition = Condition::random(&mut rng, &stream.typical_window(), true);
        let (answers, cost) = run(&stream, Rule::parse(&condition.sql()).unwrap(), strategy, &mut rng);
        checked += stream.expect_alerts(&condition, &answers) as u64;
        assert!(
            strategy != Strategy::Auto || cost.messages as f64 <= 1.1 * cost.rows as f64 + 10.0 * cost.sites as f64,
            "{cost:?}"
        );
        // These keys have too few rows to save up for many zones.
        if !stream.keyed {
            total.rows += cost.rows;
            total.messages += cost.messages;
        }
    }
    assert!(2 * checked > total.rows, "too many ticks were too close to call");
    total
}

#[test]
fn auto_is_right_at_every_tick_and_mostly_silent() {
    let cost = watch_randomly(150, 700, &[Strategy::Auto]);
    assert!(3 * cost.messages < 2 * cost.rows, "the zones were hardly used: {cost:?}");
}

#[test]
fn values_that_round_are_right_at_every_tick() {
    let mut checked = 0;
    for (case, mut rng) in seeded(90).enumerate() {
        let strategy = if case % 9 == 0 { *PAPERS.choose(&mut rng).unwrap() } else { Strategy::Auto };
        let mut stream = Stream::random(&mut rng, if strategy == Strategy::Auto { 500 } else { 120 });
        stream.roughen(&mut rng);
        if case % 2 == 0 {
            let condition = Condition::random(&mut rng, &stream.typical_window(), false);
            let (answers, _) = run(&stream, Rule::parse(&condition.sql()).unwrap(), strategy, &mut rng);
            checked += stream.expect_alerts(&condition, &answers);
        } else {
            let formula = Formula::random(&mut rng, 2, false);
            let tolerance = Tolerance::Relative(0.1);
            let (answers, _) =
                run(&stream, Rule::track(Expr::parse(&formula.sql()).unwrap(), tolerance), strategy, &mut rng);
            checked += stream.expect_readings(&formula, tolerance, &answers);
        }
    }
    assert!(checked > 20_000, "{checked}");
}

#[test]
fn hundreds_of_sites_are_right_at_every_tick() {
    let mut checked = 0;
    let mut quiet_cases = 0;
    for mut rng in seeded(10) {
        let sites = rng.random_range(200..600);
        let mut stream = Stream::among(&mut rng, sites, 8_000);
        stream.roughen(&mut rng);
        let condition = Condition::random(&mut rng, &stream.typical_window(), true);
        let states = |strategy| {
            let monitor =
                stream.builder().rule(Rule::parse(&condition.sql()).unwrap()).strategy(strategy).build().unwrap();
            let (answers, cost) = monitor.simulate(&stream.batches(&monitor), sites).unwrap();
            let states: Vec<_> = answers.iter().map(|answer| (answer.tick, answer.key.clone(), answer.state)).collect();
            (states, answers, cost)
        };
        // Recomputing so many rows at every tick is too slow, so shipping them vouches for the ticks in between.
        let (found, answers, cost) = states(Strategy::Auto);
        assert_eq!(found, states(Strategy::Central).0, "{} over {:?}", condition.sql(), stream.window);
        stream.checked_every = 100;
        checked += stream.expect_alerts(&condition, &answers);
        assert!(cost.sites >= 100, "{cost:?}");
        quiet_cases += u32::from(4 * cost.messages < 3 * cost.rows);
    }
    assert!(checked > 400 && quiet_cases >= 3, "{checked} ticks; zones were used in {quiet_cases} cases");
}

#[test]
fn the_papers_constraints_are_right_at_every_tick() {
    watch_randomly(40, 150, &PAPERS);
}

#[test]
fn central_is_right_and_sends_one_message_a_row() {
    let cost = watch_randomly(20, 300, &[Strategy::Central]);
    assert_eq!(cost.messages, cost.rows);
}

#[test]
fn a_tracked_value_is_within_its_tolerance_at_every_tick() {
    let mut checked = 0;
    for (case, mut rng) in seeded(120).enumerate() {
        let (strategy, length) =
            if case % 6 == 0 { (*PAPERS.choose(&mut rng).unwrap(), 120) } else { (Strategy::Auto, 600) };
        let (stream, formula) = (Stream::random(&mut rng, length), Formula::random(&mut rng, 2, true));
        let (share, typical) =
            (*[0.0, 0.05, 0.2, 0.6].choose(&mut rng).unwrap(), formula.value(&stream.typical_window(), 0.0));
        let tolerance =
            if rng.random() { Tolerance::Relative(share) } else { Tolerance::Absolute(share * typical.abs().max(0.1)) };
        let (answers, _) =
            run(&stream, Rule::track(Expr::parse(&formula.sql()).unwrap(), tolerance), strategy, &mut rng);
        checked += stream.expect_readings(&formula, tolerance, &answers);
    }
    assert!(checked > 30_000, "{checked}");
}

/// What the synopses themselves give at a tick.
fn sketched(function: &str, stream: &Stream, key: u64, tick: Tick, accuracy: Accuracy) -> f64 {
    let category = |code: u8| Item::from(format!("c{code}").as_str());
    let rows = || stream.rows.iter().filter(|row| row.key == key && row.tick <= tick);
    let mut sketches = [(); 2].map(|()| Ams::with_shape(accuracy, 4, 8).unwrap());
    let mut distinct = RandomizedWave::new(accuracy, Window::All).unwrap();
    for row in stream.window_at(key, tick) {
        sketches[0].update(category(row.p), 1).unwrap();
        sketches[1].update(category(row.q), 1).unwrap();
        distinct.update(0, row.x * 7.0 + f64::from(row.p)).unwrap();
    }
    let wave = |site: u64| {
        let mut wave = Wave::new(accuracy, stream.window).unwrap();
        rows().filter(|row| row.site == site).for_each(|row| wave.update(row.tick, u64::from(row.x > 0.0)).unwrap());
        wave.advance(tick);
        wave.estimate().value
    };
    match function {
        "approx_self_join(p)" => sketches[0].estimate().value,
        "approx_join(p, q)" => sketches[0].join(&sketches[1]).unwrap().value,
        "approx_count(x > 0)" => (0..8).map(wave).sum(),
        _ => distinct.estimate().value,
    }
}

#[test]
fn a_tracked_synopsis_stands_for_the_merged_synopsis() {
    let distinct = "approx_count_distinct(x * 7 + CASE p WHEN 'c0' THEN 0 WHEN 'c1' THEN 1 WHEN 'c2' THEN 2 WHEN 'c3' THEN 3 ELSE 4 END)";
    let functions = ["approx_self_join(p)", "approx_join(p, q)", "approx_count(x > 0)", distinct];
    for (mut rng, function) in seeded(32).zip(functions.into_iter().cycle()) {
        // So coarse that the distinct count overflows its lowest levels.
        let (stream, accuracy) =
            (Stream::random(&mut rng, 400), Accuracy::new(0.4, 0.8).unwrap().with_seed(rng.random()));
        let rule = Rule::track(Expr::parse(function).unwrap(), Tolerance::Relative(0.3));
        let monitor = stream.builder().rule(rule).accuracy(accuracy).sketch_shape(4, 8).build().unwrap();
        let (answers, _) = speculate(&stream, &monitor, &mut rng);
        for &Reading { tick, key, .. } in
            stream.rows.iter().step_by(3).filter(|row| stream.from.is_none_or(|from| row.tick >= from))
        {
            let in_force = |answer: &&Answer| {
                answer.tick <= tick && answer.key.as_deref().is_none_or(|text| text == key.to_string())
            };
            let (reading, truth) = (
                answers.iter().rfind(in_force).unwrap().value.unwrap(),
                sketched(function, &stream, key, tick, accuracy),
            );
            assert!(
                (reading - truth).abs() <= 0.3 * truth.abs() + 1e-9,
                "{function} at {tick} is {truth}, not {reading}"
            );
        }
    }
}

/// Rows of one column at ticks from 1, dealt to the sites in turn.
pub(super) fn dealt(values: impl IntoIterator<Item = f64>, sites: u64) -> [Batch; 1] {
    let values: Vec<f64> = values.into_iter().collect();
    let rows = 0..values.len() as u64;
    [Batch::new(
        rows.clone().map(|row| row + 1).collect(),
        rows.map(|row| row % sites).collect::<Vec<_>>(),
        vec![Column::Number(values)],
    )]
}

fn states(rule: Rule, window: Window, rows: &[Batch]) -> (Vec<(Tick, State)>, Cost) {
    let (answers, cost) = Monitor::builder().rule(rule).window(window).build().unwrap().simulate(rows, 1).unwrap();
    (answers.iter().map(|answer| (answer.tick, answer.state)).collect(), cost)
}

#[test]
fn a_value_that_hovers_costs_little_more_than_shipping_every_row() {
    for (mut rng, window) in seeded(6).zip([Window::Rows(3), Window::Span(61), Window::Span(1_001)].into_iter().cycle())
    {
        // Calm at first, so that there is a zone to give up. Each row then swings the sum across the threshold.
        let (sites, swing) =
            (rng.random_range(2..20) | 1, |row: i32| f64::from(row % 2 * 2 - 1) * f64::from(1_000 + row));
        let rows = dealt((0..2_000).map(|_| -1.0).chain((0..30_000).map(swing)), sites);
        let (changes, cost) = states(Rule::parse("sum(x) > 0.5").unwrap(), window, &rows);
        assert!(
            changes.len() > 10_000 && cost.messages <= 32_000 * 105 / 100 + 10 * sites,
            "{window:?}: {} changes, {cost:?}",
            changes.len()
        );
    }
}

#[test]
fn silence_returns_after_a_spell_on_the_threshold() {
    let hover = (0..3_000).map(|row| f64::from(row % 2 * 2 - 1) * f64::from(1 + row % 7));
    let rows = dealt(hover.chain((0..100_000).map(|row| f64::from(50 + row % 7))), 5);
    let (_, cost) = states(Rule::parse("sum(x) > 0.5").unwrap(), Window::Span(999), &rows);
    assert!(cost.messages < 4_500, "{cost:?}");
}

#[test]
fn a_count_that_rests_on_its_threshold_is_silent() {
    for window in [Window::All, Window::Rows(50), Window::Span(500)] {
        let rows = dealt((1..=20_000).map(|row| f64::from(row == 19_990)), 4);
        let (changes, cost) = states(Rule::parse("count(*) FILTER (WHERE x = 1) > 0").unwrap(), window, &rows);
        assert_eq!(changes, [(1, State::Ok), (19_990, State::Firing)]);
        assert!(cost.messages < 100, "{window:?}: {cost:?}");
    }
}

#[test]
fn large_offsets_and_outliers_lose_nothing() {
    let changes =
        |sql, window, values: &[f64]| states(Rule::parse(sql).unwrap(), window, &dealt(values.iter().copied(), 1)).0;
    assert_eq!(
        changes("var_pop(x) BETWEEN 0.66 AND 0.67", Window::All, &[1e9 + 1.0, 1e9 + 2.0, 1e9 + 3.0]),
        [(1, State::Ok), (3, State::Firing)]
    );
    assert_eq!(
        changes("var_pop(x) BETWEEN 2.24 AND 2.26", Window::Rows(2), &[7.1, 4.4e17, 2.9e17, 301.1, 304.1]),
        [(1, State::Ok), (5, State::Firing)]
    );
    assert_eq!(changes("1 / var_pop(x) > 0", Window::All, &[0.3; 500]), [(1, State::Undefined)]);
    assert_eq!(
        changes("sum(x) > 9007199254740992", Window::All, &[9007199254740992.0, 1.0]),
        [(1, State::Ok), (2, State::Firing)]
    );
}

#[test]
fn an_alert_holds_clears_and_outlasts_a_gap_in_the_data() {
    let rows = dealt([49.0, 52.0, 47.0, 53.0, 55.0, 54.0, f64::NAN, 45.0, 30.0], 1);
    let changes = |rule: Rule| states(rule, Window::Rows(1), &rows).0;
    let (rule, clear) = (Rule::parse("avg(x) > 50").unwrap(), Expr::parse("avg(x) < 40").unwrap());
    assert_eq!(
        changes(rule.clone().hold_for(2)),
        [(1, State::Ok), (6, State::Firing), (7, State::Undefined), (8, State::Ok)]
    );
    assert_eq!(
        changes(rule.clear_when(clear)),
        [(1, State::Ok), (2, State::Firing), (7, State::Undefined), (8, State::Firing), (9, State::Ok)]
    );
}

#[test]
fn an_alert_names_the_site_that_moved_the_value() {
    let rows = dealt((0..6_000).map(|row| if row > 4_000 && row % 5 == 3 { 40.0 } else { f64::from(row % 3) }), 5);
    let monitor =
        Monitor::builder().rule(Rule::parse("avg(x) > 4").unwrap()).window(Window::Rows(100)).build().unwrap();
    let (answers, _) = monitor.simulate(&rows, 0).unwrap();
    assert_eq!((answers[1].state, &*answers[1].sites[0]), (State::Firing, "3"));
}

#[test]
fn keys_that_have_left_every_window_are_forgotten() {
    let monitor = Monitor::builder().rule(Rule::parse("count(*) > 100").unwrap()).window(Window::Span(10)).keyed();
    let monitor = monitor.limit(Resource::Keys, 60).build().unwrap();
    // Each key has 30 rows, and the first comes back at the end.
    let keys: Vec<u64> = (0..30_000).map(|row| row / 30 % 999).collect();
    let batch = |start: usize| {
        Batch::new((start as u64..).take(100).collect(), vec![1; 100], Vec::new()).keyed(keys[start..][..100].to_vec())
    };
    let rows: Vec<_> = (0..30_000).step_by(100).map(batch).collect();
    let (answers, _) = Simulator::new(&monitor.job, None, 1).unwrap().run(&rows, || 100).unwrap();
    assert_eq!(answers.len(), 999);
    let at_once = Simulator::new(&monitor.job, None, 1).unwrap().run(&rows, || 30_000);
    assert_eq!(at_once.unwrap().0, answers);
}

#[test]
fn the_limit_on_keys_is_on_those_held_at_one_tick_however_the_rows_are_batched() {
    // A key is held for four windows after its row, so there are nine at a time.
    let rows = [Batch::new((0..500).collect(), vec![1; 500], vec![Column::Number(vec![100.0; 500])])
        .keyed((0..500).collect::<Vec<u64>>())];
    for epoch_rows in [1, 7, 500] {
        let run = |limit: usize| {
            let monitor = Monitor::builder().rule(Rule::parse("avg(x) > 70").unwrap()).window(Window::Span(2)).keyed();
            let job = monitor.limit(Resource::Keys, limit).build().unwrap().job;
            Simulator::new(&job, None, 2).unwrap().run(&rows, || epoch_rows).map(|(answers, _)| answers.len())
        };
        assert_eq!(run(9), Ok(998), "each key fires, and ends as undefined");
        assert_eq!(run(8), Err(MonitorError::Limit { resource: Resource::Keys, limit: 8 }));
    }
}

#[test]
fn a_forgotten_key_that_had_not_recovered_is_still_firing_when_it_returns() {
    let rule = Rule::parse("avg(x) > 70").unwrap().clear_when(Expr::parse("avg(x) < 10").unwrap());
    let monitor =
        Monitor::builder().rule(rule).window(Window::Span(2)).keyed().limit(Resource::Keys, 1).build().unwrap();
    let rows =
        Batch::new(vec![1, 50, 100], vec![1; 3], vec![Column::Number(vec![100.0, 0.0, 50.0])]).keyed(vec![7, 8, 7]);
    let (answers, _) = monitor.simulate(&[rows], 0).unwrap();
    let of_first: Vec<_> = answers.iter().filter(|answer| answer.key_id == 7).map(|it| (it.tick, it.state)).collect();
    assert_eq!(of_first, [(1, State::Firing), (3, State::Undefined), (100, State::Firing)]);
}

/// A job that is traced has a reporter for every site and key, and settles every tick in full.
fn expect_as_if_traced(stream: &Stream, rng: &mut Rng) -> Cost {
    let rule = Rule::parse(&Condition::random(rng, &stream.typical_window(), true).sql()).unwrap();
    let quick = stream.builder().rule(rule.clone()).build().unwrap();
    let plain = stream.builder().rule(rule).traced().build().unwrap();
    let rows = stream.batches(&quick);
    let outcome = quick.simulate(&rows, 1);
    assert_eq!(outcome, plain.simulate(&rows, 1));
    outcome.unwrap().1
}

#[test]
fn keys_that_forward_many_windows_of_rows_say_what_reporters_would() {
    for mut rng in seeded(12) {
        let mut stream = Stream::random(&mut rng, 4_000);
        stream.roughen(&mut rng);
        // One key is busy, and the others are slow to save the price of a zone.
        for row in &mut stream.rows {
            row.key = if rng.random_bool(0.3) { 0 } else { rng.random_range(1..12) };
        }
        stream.keyed = true;
        stream.from = None;
        stream.window = if rng.random() { Window::Span(rng.random_range(20..200)) } else { Window::Rows(4) };
        expect_as_if_traced(&stream, &mut rng);
    }
}

#[test]
fn passing_over_shipped_rows_changes_nothing() {
    for mut rng in seeded(60) {
        let stream = Stream::random(&mut rng, 500);
        expect_as_if_traced(&stream, &mut rng);
    }
}

#[test]
fn the_short_cuts_for_routine_reports_change_nothing() {
    let mut zoned = 0;
    for mut rng in seeded(30) {
        let mut stream = Stream::random(&mut rng, 3_000);
        stream.keyed = false;
        let cost = expect_as_if_traced(&stream, &mut rng);
        zoned += usize::from(2 * cost.messages < cost.rows);
    }
    assert!(zoned >= 5, "only {zoned} jobs were long in zones");
}

#[test]
fn the_baselines_count_what_they_say() {
    let rows = dealt((0..4_000).map(|row| (f64::from(row) / 150.0).sin() * 10.0 + f64::from(row % 7)), 4);
    let builder = Monitor::builder().rule(Rule::parse("avg(x) > 3").unwrap()).window(Window::Rows(20)).starting_at(80);
    let monitor = builder.clone().build().unwrap();
    let hull = monitor.hull_optimum(&rows).unwrap().messages;
    let (_, paper) = builder.strategy(Strategy::EllipsoidInternal).build().unwrap().simulate(&rows, 0).unwrap();
    // After the first, each synchronization of four sites is 11 messages.
    assert_eq!(((hull - 8) % 11, (paper.messages - 8) % 11), (0, 0));
    assert!(hull > 100 && 2 * paper.messages <= 3 * hull, "{hull}, {paper:?}");
    let (rare, often) =
        (monitor.periodic_reporting(&rows, 100).unwrap(), monitor.periodic_reporting(&rows, 16_000).unwrap());
    assert_eq!((rare.0.messages, often.0.messages, often.1), (100, 16_000, 0));
    assert!(rare.1 > 100);
}

#[test]
fn an_alert_on_rows_that_do_not_come_starts_with_the_input() {
    use State::{Firing, Ok};
    let rows = |ticks: Vec<u64>, x: Vec<f64>| Batch::new(ticks, vec![0; x.len()], vec![Column::Number(x)]);
    let dropped_first = [rows(vec![10, 11, 20, 21], vec![0.0, 0.0, 1.0, 0.0])];
    let silent_first = [rows(vec![], vec![]).assuming(10..20), rows(vec![20, 21], vec![1.0, 0.0])];
    for strategy in [Strategy::Auto, Strategy::Central, Strategy::Sphere] {
        let quiet = || Rule::parse("count(*) < 1").unwrap();
        let rules = [quiet(), quiet().hold_for(3), Rule::parse("avg(x) > 0").unwrap()];
        let builder =
            Monitor::builder().window(Window::Span(5)).strategy(strategy).filter(Expr::parse("x > 0").unwrap());
        let monitor = rules.into_iter().fold(builder, crate::MonitorBuilder::rule).build().unwrap();
        for (seed, batches) in (0..8).flat_map(|seed| [(seed, &dropped_first[..]), (seed, &silent_first)]) {
            let (answers, _) = monitor.simulate(batches, seed).unwrap();
            let found: Vec<_> = answers.iter().map(|answer| (answer.tick, answer.rule, answer.state)).collect();
            assert_eq!(
                found,
                [(10, 0, Firing), (10, 1, Ok), (13, 1, Firing), (20, 0, Ok), (20, 1, Ok), (20, 2, Firing)]
            );
        }
    }
}
