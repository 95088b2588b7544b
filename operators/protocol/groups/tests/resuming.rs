//! A grouped job goes on from a snapshot: as it was, with another build, and with other rules.

use rand::RngExt;

use super::oracle::{Having, expect_firings, lines, many_keys, of_rule, window_at};
use crate::protocol::tests::relay::{Relay, lock_step};
use crate::testing::{Reading, Rng, Stream, seeded};
use crate::{Monitor, Rule, Strategy, Tick, Window};

fn end_of(stream: &Stream) -> Tick {
    stream.rows[stream.rows.len() - 1].tick + 1
}

fn random_monitor(stream: &Stream, rng: &mut Rng) -> Monitor {
    let held = Rule::parse(&Having::random(rng, stream).sql()).unwrap().hold_for(5);
    let scanner = Rule::parse("approx_count_distinct(x) > 0.3 * overall(approx_count_distinct(x)) + 2").unwrap();
    let strategy = if rng.random_bool(0.75) { Strategy::Auto } else { Strategy::Central };
    stream.builder().grouped().rule(held).rule(scanner).strategy(strategy).build().unwrap()
}

#[test]
fn the_same_build_and_job_go_on_with_the_messages_of_an_unbroken_run() {
    for mut rng in seeded(8) {
        let stream = many_keys(&mut rng, 400);
        let monitor = random_monitor(&stream, &mut rng);
        let legs = Relay::new(&stream).finish(&monitor, 0.0, &mut rng);
        assert_eq!((legs.answers, legs.cost), lock_step(&monitor, &stream.batches(&monitor)));
    }
}

#[test]
fn another_build_goes_on_with_the_states_of_an_unbroken_run() {
    for mut rng in seeded(8) {
        let stream = many_keys(&mut rng, 400);
        let monitor = random_monitor(&stream, &mut rng);
        let legs = Relay::new(&stream).finish(&monitor, 1.0, &mut rng);
        assert_eq!(lines(&legs.answers), lines(&lock_step(&monitor, &stream.batches(&monitor)).0));
    }
}

/// The first tick at which no site's window has a row from before `changed`.
fn whole_from(stream: &Stream, changed: Tick) -> Tick {
    let is_whole = |&tick: &Tick| window_at(stream, tick).iter().all(|row| row.tick >= changed);
    match stream.window {
        Window::Span(span) => changed + span,
        Window::Rows(_) => (changed..end_of(stream)).find(is_whole).unwrap_or(Tick::MAX),
        _ => changed,
    }
}

#[test]
fn a_new_threshold_is_exact_at_once_and_a_new_sum_once_it_is_whole() {
    let total =
        |rows: &[&Reading], from: Tick| rows.iter().filter(|row| row.tick >= from).map(|row| row.x).sum::<f64>();
    let mut confirmed = [0, 0];
    for mut rng in seeded(24) {
        let stream = Stream { from: None, ..many_keys(&mut rng, 400) };
        let busy = |level| Rule::parse(&format!("count(*) > {level}")).unwrap().named("busy");
        let builder = stream.builder().grouped();
        let before = builder.clone().rule(busy(12)).build().unwrap();
        let after = builder.rule(Rule::parse("sum(x) > 10.1").unwrap()).rule(busy(6)).build().unwrap();

        let changed = stream.rows[100].tick + 1;
        let mut legs = Relay::new(&stream);
        legs.run_on(&before, changed, &mut rng);
        for answer in &mut legs.answers {
            answer.rule = 1;
        }
        legs.run_on(&after, changed + 9, &mut rng);
        legs.chill();
        legs.run_on(&after, end_of(&stream), &mut rng);

        let whole = whole_from(&stream, changed);
        let sums = of_rule(&legs.answers, 0);
        assert!(sums.iter().all(|answer| answer.tick >= whole), "it answered over a window with a gap");
        let has_sum = |own: &[&Reading]| own.iter().any(|row| row.tick >= changed);
        confirmed[0] +=
            expect_firings(&stream, whole, &sums, |own, _| Some(has_sum(own).then(|| total(own, changed) > 10.1)));
        confirmed[1] +=
            expect_firings(&stream, changed, &of_rule(&legs.answers, 1), |own, _| Some(Some(own.len() > 6)));
    }
    assert!(confirmed.iter().all(|&states| states > 1_000), "{confirmed:?}");
}
