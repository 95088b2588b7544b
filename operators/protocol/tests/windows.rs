//! Several windows, steps, contrasts, quantiles and counters: right at every tick, in any batches, and across snapshots.

use std::collections::BTreeSet;

use rand::RngExt;
use rand::seq::IndexedRandom;
use timely::dataflow::operators::capture::Extract;
use timely::dataflow::operators::vec::Map;
use timely::dataflow::operators::{Capture, ToStream};

use super::relay::{Relay, lock_step};
use crate::synopses::Accuracy;
use crate::testing::{Asks, Form, PAPERS, Question, Reading, Rng, Scenario, View, seeded};
use crate::{
    Amendment, Answer, Batch, Cost, Event, Monitor, MonitorBuilder, MonitorStream, Rule, State, Strategy, Tick,
    Tolerance, Window,
};

fn builder(scenario: &Scenario, questions: &[Question]) -> MonitorBuilder {
    scenario.builder(questions.iter().map(Question::rule))
}

fn answers_of(answers: &[Answer], rule: usize, key: u64) -> Vec<&Answer> {
    let has_key = |answer: &&Answer| answer.key.as_deref().is_none_or(|text| text == key.to_string());
    answers.iter().filter(|answer| answer.rule == rule).filter(has_key).collect()
}

/// Returns how many ticks could be checked.
fn expect_all(scenario: &Scenario, questions: &[Question], answers: &[Answer]) -> usize {
    let mut checked = 0;
    for (rule, question) in questions.iter().enumerate() {
        for (key, first) in scenario.first_ticks() {
            let own = answers_of(answers, rule, key);
            assert!(own.iter().all(|answer| answer.tick >= first), "{:?} is before {first}", own[0]);
            checked += scenario.expect(question, (key, first), &own);
        }
    }
    checked
}

/// How many messages shipping takes: one for each row, or for each step in which a site has any.
fn shipped_messages(scenario: &Scenario) -> u64 {
    let step_of = |tick: Tick| (tick..).find(|&later| scenario.is_a_tick(later));
    let panes: BTreeSet<_> = scenario.stream.rows.iter().map(|row| (row.site, step_of(row.tick))).collect();
    if scenario.step.is_some() { panes.len() as u64 } else { scenario.stream.rows.len() as u64 }
}

/// Checks the answers, and that neither guessing ahead nor the number of workers changes anything.
fn watch(scenario: &Scenario, questions: &[Question], strategy: Strategy, rng: &mut Rng) -> (usize, Cost) {
    let monitor = builder(scenario, questions).strategy(strategy).build().unwrap();
    let rows = scenario.stream.batches(&monitor);
    let (answers, cost) = monitor.simulate(&rows, rng.random()).unwrap();
    let checked = expect_all(scenario, questions, &answers);
    let (expected, expected_cost) = lock_step(&monitor, &rows);
    assert_eq!((answers, cost.messages), (expected, expected_cost.messages), "{strategy}: {questions:?}");
    let loan = if scenario.is_grouped { 30 } else { 10 };
    let most = shipped_messages(scenario) * 11 / 10 + loan * cost.sites;
    assert!(PAPERS.contains(&strategy) || cost.messages <= most, "{strategy}: {cost:?}, {questions:?}");
    (checked, cost)
}

fn watch_randomly(cases: u64, length: usize, is_grouped: bool, strategies: &[Strategy]) -> Cost {
    let mut total = Cost::default();
    let mut checked = 0;
    for mut rng in seeded(cases) {
        let scenario = Scenario::random(&mut rng, length, is_grouped);
        let questions = scenario.random_questions(&mut rng);
        let (ticks, cost) = watch(&scenario, &questions, *strategies.choose(&mut rng).unwrap(), &mut rng);
        checked += ticks as u64;
        total.rows += cost.rows;
        total.messages += cost.messages;
    }
    assert!(2 * checked > total.rows, "too many ticks were too close to call");
    total
}

#[test]
fn auto_is_right_at_every_tick() {
    let cost = watch_randomly(120, 400, false, &[Strategy::Auto]);
    assert!(4 * cost.messages < 3 * cost.rows, "the zones were hardly used: {cost:?}");
}

#[test]
fn the_other_strategies_are_right_at_every_tick() {
    watch_randomly(30, 200, false, &[Strategy::Central]);
    watch_randomly(30, 100, false, &PAPERS);
}

#[test]
fn groups_are_right_for_every_key_at_every_tick() {
    watch_randomly(40, 250, true, &[Strategy::Auto, Strategy::Auto, Strategy::Central]);
}

#[test]
fn contrasts_and_quantiles_are_right_under_zones_that_last() {
    let mut quiet_cases = 0;
    for (case, mut rng) in seeded(24).enumerate() {
        let mut scenario = Scenario { step: None, ..Scenario::random(&mut rng, 1_200, false) };
        scenario.stream.window = Window::Span(400);
        let form = if case % 3 == 0 {
            Form::Quantile(rng.random_range(0..=20))
        } else {
            Form::random_contrast(&mut rng, &scenario)
        };
        let question = Question { window: None, ..scenario.question(&mut rng, form) };
        let (_, cost) = watch(&scenario, &[question], Strategy::Auto, &mut rng);
        quiet_cases += u32::from(3 * cost.messages < 2 * cost.rows);
    }
    assert!(quiet_cases >= 6, "zones were used in {quiet_cases} cases");
}

/// Its rules are random ones, and one of synopses so coarse that they overflow.
fn with_synopses(scenario: &Scenario, questions: &[Question], rng: &mut Rng) -> MonitorBuilder {
    let [span, lag] = [(); 2].map(|()| scenario.random_length(rng));
    let synopses = format!(
        "approx_count_distinct(x + y) + last('{span}s', approx_count(x > 0)) \
         > ago('{lag}s', approx_count_distinct(x * 7 + y) + approx_sum(3) + approx_self_join(q) / 50) / 2"
    );
    let rules = questions.iter().map(Question::rule).chain([Rule::parse(&synopses).unwrap().hold_for(3)]);
    scenario.builder(rules).accuracy(Accuracy::new(0.5, 0.6).unwrap()).sketch_shape(3, 8)
}

/// The answers of a job that runs as a dataflow, and is verified there.
fn verified(builder: MonitorBuilder, scenario: &Scenario) -> usize {
    let monitor = builder.verified().build().unwrap();
    let rows: Vec<Batch> = scenario.stream.batches(&monitor);
    let answers = timely::example(move |scope| {
        let count = |event| match event {
            Event::Failed(error) => panic!("{error}"),
            event => matches!(event, Event::Answer(_)).then_some(()),
        };
        rows.to_stream(scope).container::<Vec<_>>().monitor_batches(&monitor).flat_map(count).capture()
    });
    answers.extract().into_iter().map(|(_, answers)| answers.len()).sum()
}

#[test]
fn verification_confirms_every_form() {
    let mut answers = 0;
    for (case, mut rng) in seeded(48).enumerate() {
        let scenario = Scenario::random(&mut rng, 200, case % 3 == 0);
        let questions = scenario.random_questions(&mut rng);
        let builder =
            if case % 2 == 0 { with_synopses(&scenario, &questions, &mut rng) } else { builder(&scenario, &questions) };
        answers += verified(builder, &scenario);
    }
    assert!(answers > 500, "{answers}");
}

#[test]
fn the_same_build_and_job_go_on_with_the_messages_of_an_unbroken_run() {
    for (case, mut rng) in seeded(48).enumerate() {
        let scenario = Scenario::random(&mut rng, 250, case % 4 == 0);
        let questions = scenario.random_questions(&mut rng);
        let builder =
            if case % 3 == 0 { with_synopses(&scenario, &questions, &mut rng) } else { builder(&scenario, &questions) };
        let monitor =
            builder.strategy(if rng.random_bool(0.8) { Strategy::Auto } else { Strategy::Central }).build().unwrap();
        let relay = Relay::new(&scenario.stream).finish(&monitor, 0.0, &mut rng);
        let (expected, cost) = lock_step(&monitor, &scenario.stream.batches(&monitor));
        assert_eq!((relay.answers, relay.cost.messages), (expected, cost.messages), "case {case}");
    }
}

#[test]
fn another_build_or_strategy_goes_on_with_the_answers_of_an_unbroken_run() {
    let last_rules_states = |answers: &[Answer], rule: usize| -> Vec<(Tick, u64, State)> {
        answers.iter().filter(|it| it.rule == rule).map(|it| (it.tick, it.key_id, it.state)).collect()
    };
    let mut checked = 0;
    for (case, mut rng) in seeded(72).enumerate() {
        let scenario = Scenario::random(&mut rng, 250, case % 4 == 0);
        let questions = scenario.random_questions(&mut rng);
        let builder =
            if case % 3 == 0 { with_synopses(&scenario, &questions, &mut rng) } else { builder(&scenario, &questions) };
        let monitors =
            [Strategy::Auto, Strategy::Central].map(|strategy| builder.clone().strategy(strategy).build().unwrap());
        let mut relay = Relay::new(&scenario.stream);
        while relay.now < relay.end() {
            relay.run_on(&monitors[usize::from(rng.random_bool(0.25))], relay.next_stop(&mut rng), &mut rng);
            relay.chill();
        }
        checked += expect_all(&scenario, &questions, &relay.answers);
        let (unbroken, _) = lock_step(&monitors[1], &scenario.stream.batches(&monitors[1]));
        let synopses = questions.len();
        assert_eq!(last_rules_states(&relay.answers, synopses), last_rules_states(&unbroken, synopses), "case {case}");
    }
    assert!(checked > 10_000, "{checked}");
}

/// Whether a job has a window of rows, which cannot have the rows of sites that an earlier job has forgotten.
fn has_window_of_rows(monitor: &Monitor) -> bool {
    monitor.job.plan.lookbacks.iter().any(|lookback| matches!(lookback.window, Window::Rows(_)))
}

#[test]
fn an_added_rule_is_exact_from_its_first_answer_on() {
    let mut checked = [0; 2];
    for (case, mut rng) in seeded(160).enumerate() {
        let mut scenario = Scenario { warm_up: None, ..Scenario::random(&mut rng, 300, case % 4 == 0) };
        let mut questions = scenario.random_questions(&mut rng);
        let before = builder(&scenario, &questions).build().unwrap();
        // Half of them need only sums that were kept, though perhaps over other windows.
        let form = if rng.random() { questions[0].form.clone() } else { Form::random(&mut rng, &scenario) };
        let added = questions.push_mut(scenario.question(&mut rng, form)).clone();
        let after = builder(&scenario, &questions).build().unwrap();
        let change = rng.random_range(scenario.stream.rows[10].tick..scenario.stream.rows[100].tick) + 1;
        let mut relay = Relay::new(&scenario.stream);
        relay.run_on(&before, change, &mut rng);

        let rule = questions.len() - 1;
        let Ok(resumed) = after.resume_with(relay.resume().allow_changes()) else {
            assert!(added.form.sql().contains("increase") && has_window_of_rows(&after));
            continue;
        };
        let is_amended =
            |is_it: fn(&Amendment) -> Option<usize>| resumed.amendments().iter().filter_map(is_it).collect::<Vec<_>>();
        let afresh = is_amended(|it| if let Amendment::CountsAfresh { rule } = it { Some(*rule) } else { None });
        let waiting = is_amended(|it| if let Amendment::Waits { rule } = it { Some(*rule) } else { None });
        let reads_a_column_otherwise = afresh.iter().chain(&waiting).any(|&other| other != rule);
        let has_lost_sites = before.job.settings.span().is_some() && has_window_of_rows(&after);
        let has_fresh_history = !afresh.is_empty() && (scenario.is_grouped || added.form.sql().contains("increase"));
        if reads_a_column_otherwise || has_lost_sites || has_fresh_history {
            continue;
        }
        let answers = relay.finish(&after, 0.5, &mut rng).answers;
        expect_all(&scenario, &questions[..rule], &answers);

        let own_tick = u64::from(matches!(scenario.stream.window, Window::Span(_)));
        scenario.skips_through =
            (change - 1 + own_tick..).find(|&tick| scenario.is_a_tick(tick)).filter(|_| !afresh.is_empty());
        let first_of_all = answers.iter().find(|answer| answer.rule == rule).map(|answer| answer.tick);
        for (key, first) in scenario.first_ticks() {
            let own = answers_of(&answers, rule, key);
            let is_kept = afresh.is_empty() && waiting.is_empty() && (scenario.is_grouped || !scenario.stream.keyed);
            let own_first = if scenario.is_grouped { first_of_all } else { own.first().map(|answer| answer.tick) };
            let Some(first) = (if is_kept { Some(first.max(change)) } else { own_first }) else { continue };
            checked[usize::from(is_kept)] += scenario.expect(&added, (key, first), &own);
        }
    }
    assert!(checked.iter().all(|&ticks| ticks > 3_000), "{checked:?}");
}

#[test]
fn a_snapshot_with_a_step_does_not_grow_with_the_rows() {
    let size_with = |rows_a_tick: u64, builder: MonitorBuilder| {
        let mut scenario = Scenario::random(&mut seeded(1).next().unwrap(), 100, false);
        let model = scenario.stream.rows[0].clone();
        let row = |number: u64| Reading {
            tick: number / rows_a_tick,
            x: number as f64 / 7.0,
            y: (number % 9) as f64,
            ..model.clone()
        };
        scenario.stream.rows = (0..95 * rows_a_tick).map(row).collect();
        let monitor = builder.window(Window::Span(50)).step(10).build().unwrap();
        scenario.stream.keyed = monitor.job.settings.keyed;
        let mut relay = Relay::new(&scenario.stream);
        relay.run_on(&monitor, 95, &mut seeded(1).next().unwrap());
        relay.parts.iter().map(|part| part.to_bytes().len()).sum::<usize>()
    };
    let rule = Rule::parse("corr(x, y) + entropy(y + 1) + approx_sum(y) > 1").unwrap();
    for builder in [Monitor::builder().rule(rule.clone()), Monitor::builder().rule(rule).grouped()] {
        assert!(size_with(300, builder.clone()) < 2 * size_with(3, builder));
    }
}

#[test]
fn a_tracked_quantile_has_its_true_value_in_its_range() {
    let mut checked = 0;
    for mut rng in seeded(12) {
        let scenario = Scenario::random(&mut rng, 300, false);
        let form = Form::Quantile(rng.random_range(0..=20));
        let question = Question { form, window: None, asks: Asks::Within(Tolerance::Relative(0.4)) };
        let monitor = builder(&scenario, std::slice::from_ref(&question)).build().unwrap();
        for answer in monitor.simulate(&scenario.stream.batches(&monitor), 0).unwrap().0 {
            let key = Some(answer.key.as_deref().map_or(0, |text| text.parse().unwrap()));
            let view = View { key, window: scenario.stream.window, tick: answer.tick };
            let Some((low, high)) = answer.range else { continue };
            assert!((low..=high).contains(&question.form.value(&scenario, view).unwrap()), "{answer:?}");
            checked += 1;
        }
    }
    assert!(checked > 100, "{checked}");
}
