use geomon::Tick;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus as Rng;
use serde_json::json;

use super::diffuse::{Sensor, Trial};
use super::recorder::*;
use super::*;
use crate::output::Line;

const HOSTILE: &str = "<b>bold</b>\u{202e}";

fn by_rows(guide: Guide) -> Recorder {
    let mut recorder = Recorder::new(false, |tick| tick.to_string());
    recorder.add_rule("avg(x) > 5", guide);
    recorder
}

fn cost(threshold: f64, strategy: &str, messages: u64) -> Line {
    serde_json::from_value(json!({"threshold": threshold, "strategy": strategy, "messages": messages})).unwrap()
}

#[test]
fn users_text_stays_text_on_every_page() {
    let facts = [(HOSTILE.to_owned(), HOSTILE.to_owned())];
    let mut recorder = Recorder::new(false, |_| "<b>".to_owned());
    for rule in 0..2 {
        recorder.add_rule(HOSTILE, Guide::Thresholds(vec![2.0]));
        (0..9).for_each(|n| recorder.change(rule, Some(&format!("{HOSTILE}{n}")), n, State::Firing, Some(3.0)));
    }
    recorder.messages(2, HOSTILE, 1);
    let (lines, trials) = ([cost(1.0, HOSTILE, 5)], [Trial { scheme: HOSTILE.into(), loss: 0.1, error: 0.2 }]);
    for page in [
        recorder.page(HOSTILE, &facts),
        compare::page(HOSTILE, &facts, &lines),
        diffuse::page(HOSTILE, &facts, &[Sensor { x: 0.0, y: 0.0, ring: Some(0) }], &trials, &lines),
    ] {
        assert!(page.contains("&lt;b&gt;bold") && page.contains("<svg"));
        assert!(["<b>", "\u{202e}", "<script", "href=", "src=", "url("].iter().all(|bad| !page.contains(bad)));
    }
}

#[test]
fn thinning_bounds_memory_and_keeps_a_brief_alert() {
    let (mut recorder, mut rng) = (by_rows(Guide::Thresholds(vec![5.0])), Rng::seed_from_u64(1));
    for tick in 1..=200_000 {
        let state = [State::Ok, State::Undefined][tick as usize % 2];
        let (state, value) = if tick == 12_345 { (State::Firing, 99.0) } else { (state, rng.random()) };
        recorder.change(0, None, tick, state, Some(value).filter(|_| state != State::Undefined));
        recorder.messages(tick, &(tick % 20_000).to_string(), 2);
    }
    let (series, traffic) = (&recorder.rules[0].series[""], &recorder.traffic);
    assert!(series.estimates.len() < MAX_POINTS && series.estimates.contains(&(12_345, 99.0)));
    assert!(series.states.len() < MAX_POINTS && series.states.contains(&(12_345, State::Firing)));
    assert!(traffic.bins.len() <= MAX_TRAFFIC_BINS && traffic.by_site.len() == MAX_SITES);
    assert_eq!(traffic.bins.values().sum::<u64>(), 400_000);
    assert_eq!((recorder.changes.len(), recorder.unlisted_changes), (2 * LISTED_CHANGES, 199_800));
    assert!(recorder.page("", &[]).len() < 500_000);
}

#[test]
fn among_many_keys_those_that_fired_are_shown() {
    let mut recorder = by_rows(Guide::Thresholds(vec![5.0]));
    (0..3000).for_each(|n| recorder.change(0, Some(&format!("key-{n}")), n, State::Ok, Some(1.0)));
    recorder.change(0, Some("key-777"), 4000, State::Firing, Some(9.0));
    recorder.change(0, Some("key-2777"), 4001, State::Firing, Some(9.0));
    let page = recorder.page("", &[]);
    assert_eq!(recorder.rules[0].series.len(), MAX_SERIES);
    assert!(
        page.contains("Of the first 1,000 keys") && page.contains("<h3>key-777</h3>") && page.contains(">key-2777<")
    );
}

#[test]
fn extreme_and_missing_data_still_make_a_page() {
    let values = [0.0, 5e-324, 1e-300, 1.0, 1.0 + f64::EPSILON, -1e17, f64::MAX, f64::MIN, f64::INFINITY, f64::NAN];
    let (ticks, mut rng) = ([0, 1, 1 << 63, (1 << 63) + 5_000_000_000, Tick::MAX], Rng::seed_from_u64(2));
    for _ in 0..300 {
        let [a, b, c] = [(); 3].map(|()| values[rng.random_range(0..values.len())]);
        let guides = [Guide::Thresholds(vec![c]), Guide::AbsoluteError(c), Guide::RelativeError(c)];
        let mut recorder = Recorder::new(rng.random(), |tick| tick.to_string());
        recorder.add_rule("rule", guides[rng.random_range(0..3)].clone());
        for value in [a, b].into_iter().take(rng.random_range(0..=2)) {
            let at = ticks[rng.random_range(0..ticks.len())];
            recorder.change(0, None, at, State::Firing, Some(value));
            recorder.messages(at, "site", rng.random_range(0..2));
        }
        let (lines, trials) =
            ([cost(a, "a", 0), cost(b, "a", u64::MAX)], [Trial { scheme: "a".into(), loss: a, error: b }]);
        let field = [Sensor { x: a, y: b, ring: None }, Sensor { x: c, y: c, ring: Some(40) }];
        for page in
            [recorder.page("", &[]), compare::page("", &[], &lines), diffuse::page("", &[], &field, &trials, &[])]
        {
            assert!(page.ends_with("</html>\n") && page.len() < 100_000, "{a} {b} {c}");
        }
    }
}
