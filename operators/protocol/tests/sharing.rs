//! A job's rules share their messages and one budget, and each is still right at every tick.

use rand::RngExt;

use super::answering::{dealt, speculate};
use crate::protocol::Simulator;
use crate::testing::{Condition, Reading, Rng, Stream, seeded};
use crate::{Answer, Batch, Cost, Expr, Monitor, MonitorBuilder, Rule, State, Strategy, Tick, Tolerance, Window};

fn with_rules(builder: MonitorBuilder, conditions: &[String]) -> MonitorBuilder {
    conditions.iter().fold(builder, |builder, sql| builder.rule(Rule::parse(sql).unwrap()))
}

/// Runs a job by default and by shipping, checks that their states agree, and returns their costs in that order.
fn beside_central(builder: &MonitorBuilder, rows: impl Fn(&Monitor) -> Vec<Batch>, seed: u64) -> [Cost; 2] {
    let [(ours, cost), (shipped, shipping)] = [Strategy::Auto, Strategy::Central].map(|strategy| {
        let monitor = builder.clone().strategy(strategy).build().unwrap();
        monitor.simulate(&rows(&monitor), seed).unwrap()
    });
    let state = |answer: &Answer| (answer.tick, answer.rule, answer.key.clone(), answer.state);
    assert!(ours.iter().map(state).eq(shipped.iter().map(state)), "the strategies disagree");
    [cost, shipping]
}

/// Each site may have so many messages and bytes on top.
fn assert_within_budget([cost, shipping]: [Cost; 2], messages_each: u64, bytes_each: u64) {
    let most_messages = shipping.messages * 11 / 10 + messages_each * cost.sites;
    let most_bytes = shipping.payload_bytes * 11 / 10 + bytes_each * cost.sites;
    assert!(cost.messages <= most_messages && cost.payload_bytes <= most_bytes, "{cost:?} beside {shipping:?}");
}

/// Some that read different sums, and the opposite of the first, which reads the same.
fn random_conditions(stream: &Stream, rng: &mut Rng) -> Vec<Condition> {
    let sample = stream.typical_window();
    let mut conditions: Vec<_> = (0..rng.random_range(1..4)).map(|_| Condition::random(rng, &sample, true)).collect();
    conditions.push(Condition::Not(Box::new(conditions[0].clone())));
    conditions
}

#[test]
fn rules_that_share_messages_are_each_right_at_every_tick() {
    let mut checked = 0;
    let mut quiet_cases = 0;
    for mut rng in seeded(24) {
        let stream = Stream::random(&mut rng, 600);
        let conditions = random_conditions(&stream, &mut rng);
        let texts: Vec<String> = conditions.iter().map(Condition::sql).collect();
        let monitor = with_rules(stream.builder(), &texts).build().unwrap();
        let (answers, cost) = speculate(&stream, &monitor, &mut rng);
        for (rule, condition) in conditions.iter().enumerate() {
            let own: Vec<Answer> = answers.iter().filter(|answer| answer.rule == rule).cloned().collect();
            checked += stream.expect_alerts(condition, &own);
        }
        quiet_cases += u32::from(2 * cost.messages < cost.rows);
    }
    assert!(checked > 20_000 && quiet_cases >= 3, "{checked} ticks; zones were used in {quiet_cases} cases");
}

#[test]
fn the_range_beside_an_answer_holds_the_true_value() {
    let mut open_ranges = 0;
    for mut rng in seeded(12) {
        let stream = Stream::random(&mut rng, 1_000);
        let rule = Rule::track(Expr::parse("avg(x)").unwrap(), Tolerance::Absolute(0.2));
        let monitor = stream.builder().rule(rule).build().unwrap();
        for answer in monitor.simulate(&stream.batches(&monitor), 0).unwrap().0 {
            let Some((low, high)) = answer.range else { continue };
            let key = answer.key.map_or(0, |text| text.parse().unwrap());
            let window = stream.window_at(key, answer.tick);
            let truth = window.iter().map(|row| row.x).sum::<f64>() / window.len() as f64;
            assert!(low - 1e-9 <= truth && truth <= high + 1e-9, "{truth} is outside {low}..{high}");
            open_ranges += u32::from(high - low > 0.01);
        }
    }
    assert!(open_ranges > 20, "{open_ranges}");
}

#[test]
fn rules_further_from_their_thresholds_cost_nothing() {
    let mut rng = seeded(1).next().unwrap();
    let rows = dealt((0..20_000).map(|_| f64::from(rng.random_range(0..100))), 6);
    let messages = |conditions: &[String]| {
        let monitor = with_rules(Monitor::builder().window(Window::Rows(300)), conditions).starting_at(2_000);
        let (answers, cost) = monitor.build().unwrap().simulate(&rows, 0).unwrap();
        assert!(answers.iter().all(|answer| answer.state == State::Ok));
        cost.messages
    };
    let mut conditions: Vec<String> = (54..70).map(|level| format!("avg(x) > {level}")).collect();
    let nearest = messages(&conditions[..1]);
    assert_eq!(messages(&conditions), nearest);
    conditions.extend(["stddev_pop(x) > 90", "avg(abs(x - 50)) < 1"].map(String::from));
    let with_other_sums = messages(&conditions);
    assert!(nearest < 2_000 && with_other_sums <= nearest * 5 / 4, "{with_other_sums} beside {nearest}");
}

#[test]
fn hovering_rules_categories_and_waves_cost_little_more_than_shipping() {
    let many: Vec<String> =
        ["avg(x) > 499.5", "avg(x) > 505", "stddev_pop(x) > 288", "avg(abs(x - 500)) > 250"].map(String::from).into();
    let jobs = [many, vec!["entropy(x + 0) > 5.84".into()], vec!["approx_count(x > 500) > 30.2".into()]];
    let windows = [Window::Span(61), Window::Rows(12)];
    let cases = jobs.iter().flat_map(|conditions| windows.map(|window| (conditions, window)));
    for (mut rng, (conditions, window)) in seeded(6).zip(cases) {
        let rows = dealt((0..5_000).map(|_| f64::from(rng.random_range(0..1_000))), 5);
        let builder = with_rules(Monitor::builder().window(window), conditions);
        let costs = beside_central(&builder, |_| rows.to_vec(), 0);
        assert_within_budget(costs, 10, 400);
        let [cost, shipping] = costs;
        assert!(cost.shipping_bytes.abs_diff(shipping.payload_bytes) <= shipping.payload_bytes / 50, "{costs:?}");
    }
}

#[test]
fn keys_bring_no_loan_however_many_they_are() {
    for (mut rng, keys) in seeded(6).zip([3, 40, 600].into_iter().cycle()) {
        let mut stream = Stream::among(&mut rng, 4, 3_000);
        stream.keyed = true;
        for row in &mut stream.rows {
            // Some keys are busy, and most are rare.
            row.key = rng.random_range(0..keys) * rng.random_range(0..keys) / keys;
        }
        let conditions = ["avg(x) > 1", "count(*) > 20", "sum(y) > 60"].map(String::from);
        let builder = with_rules(stream.builder(), &conditions);
        assert_within_budget(beside_central(&builder, |monitor| stream.batches(monitor), 0), 0, 0);
    }
}

#[test]
fn a_row_after_a_pause_is_counted_from_the_one_before_it() {
    const FAR: Tick = 1_700_000_001;
    let row = |step: u64| Reading { tick: FAR + 100 * step, site: 0, key: 0, x: 1.0, y: 0.0, p: 0, q: 0 };
    let rows: Vec<Reading> = (0..500).map(row).collect();
    let stream = Stream { rows, window: Window::Span(2), from: None, keyed: false, checked_every: 1 };
    for strategy in [Strategy::Auto, Strategy::Central] {
        let monitor = stream.builder().rule(Rule::parse("count(*) > 0").unwrap()).strategy(strategy).build().unwrap();
        let simulator = Simulator::new(&monitor.job, None, 1).unwrap();
        let (answers, cost) = simulator.run(&stream.batches(&monitor), || 500).unwrap();
        assert_eq!(answers.len(), 999);
        // A whole tick alone would take five bytes.
        assert!(cost.payload_bytes < 3 * 500 && cost.payload_bytes == cost.shipping_bytes, "{strategy}: {cost:?}");
    }
}
