use geomon::Tick;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus as Rng;
use serde_json::json;

use super::diffuse::{Sensor, Trial};
use super::history::{MAX_POINTS, Reading, State};
use super::keys::{MAX_HISTORIES, MAX_TALLIES};
use super::recorder::*;
use super::*;
use crate::output::Line;

const HOSTILE: &str = "<b>bold</b>\u{202e}";

const KEYED: Setting = Setting { is_date_time: false, is_keyed: true, resumes: false };

fn outline(label: &str, guide: Guide) -> Outline {
    Outline { label: label.to_owned(), clauses: Vec::new(), guide, tested_level: None }
}

/// Of rules that each have the threshold 5.
fn by_rows(setting: Setting, labels: &[&str]) -> Recorder {
    let mut recorder = Recorder::new(setting, |tick| tick.to_string());
    for label in labels {
        recorder.add_rule(outline(label, Guide::Thresholds(vec![5.0])));
    }
    recorder
}

fn about(value: f64) -> Reading {
    Reading::new(Some(value), None)
}

fn page_of(recorder: &Recorder) -> String {
    let rules = (1..=recorder.rules.len() as u64).map(|rule| Spent { messages: rule, bytes: 1000 * rule }).collect();
    recorder.page("", &[], &Bill { verdict: Vec::new(), rules, shared: Spent { messages: 9, bytes: 90 } })
}

/// The cells of each row of a page's first table.
fn first_table(page: &str) -> Vec<String> {
    let table = page.split_once("<table>").unwrap().1.split_once("</table>").unwrap().0;
    let cells = |row: &str| row.replace(r#"<td class="text">"#, "|").replace(r#"<td class="number">"#, "|");
    table.split("\n<tr>").skip(2).map(|row| cells(row.trim_end())).collect()
}

/// The corners of each shape of a kind, in pixels.
fn shapes(page: &str, start: &str) -> Vec<Vec<(i32, i32)>> {
    let corner = |pair: &str| pair.split_once(',').map(|(x, y)| (x.parse().unwrap(), y.parse().unwrap())).unwrap();
    let corners = |shape: &str| {
        let points = shape.split_once("points=\"").unwrap().1.split_once('"').unwrap().0;
        points.split_whitespace().map(corner).collect()
    };
    page.split(start).skip(1).map(corners).collect()
}

fn cost(threshold: f64, strategy: &str, messages: u64) -> Line {
    serde_json::from_value(
        json!({"threshold": threshold, "strategy": strategy, "messages": messages, "payload_bytes": messages}),
    )
    .unwrap()
}

#[test]
fn users_text_stays_text_on_every_page() {
    let facts = [(HOSTILE.to_owned(), HOSTILE.to_owned())];
    let mut recorder = Recorder::new(KEYED, |_| "<b>".to_owned());
    for rule in 0..2 {
        recorder.add_rule(Outline { clauses: facts.to_vec(), ..outline(HOSTILE, Guide::Thresholds(vec![2.0])) });
        for n in 0..12 {
            let state = if n < 9 { State::Firing } else { State::Ok };
            recorder.change(rule, Some(&format!("{HOSTILE}{n}")), n, state, about(3.0));
        }
    }
    let bill = Bill { verdict: vec![HOSTILE.to_owned()], rules: vec![Spent::default(); 2], ..Bill::default() };
    recorder.messages(2, HOSTILE, 1);
    let (lines, trials) = ([cost(1.0, HOSTILE, 5)], [Trial { scheme: HOSTILE.into(), loss: 0.1, error: 0.2 }]);
    for page in [
        recorder.page(HOSTILE, &facts, &bill),
        compare::page(HOSTILE, &facts, Some(HOSTILE), &lines),
        diffuse::page(HOSTILE, &facts, &[Sensor { x: 0.0, y: 0.0, ring: Some(0) }], &trials, &lines),
    ] {
        assert!(page.contains("&lt;b&gt;bold") && page.contains("<svg"));
        let page = page.replace("href=\"#section-", "");
        assert!(["<b>", "\u{202e}", "<script", "href=", "src=", "url("].iter().all(|bad| !page.contains(bad)));
    }
}

#[test]
fn thinning_bounds_memory_and_keeps_a_brief_alert() {
    let (mut recorder, mut rng) = (by_rows(Setting::default(), &["rule"]), Rng::seed_from_u64(1));
    for tick in 1..=200_000 {
        let state = [State::Ok, State::Undefined][tick as usize % 2];
        let (state, value) = if tick == 12_345 { (State::Firing, 99.0) } else { (state, rng.random()) };
        recorder.change(
            0,
            None,
            tick,
            state,
            if state == State::Undefined { Reading::Undefined } else { about(value) },
        );
        recorder.messages(tick, &(tick % 20_000).to_string(), 2);
    }
    let (series, traffic) = (&recorder.rules[0].keys.histories[""], &recorder.traffic);
    assert!(series.readings.len() < MAX_POINTS && series.readings.contains(&(12_345, about(99.0))));
    assert!(series.states.len() < MAX_POINTS && series.states.contains(&(12_345, State::Firing)));
    assert!(traffic.bins.len() <= MAX_TRAFFIC_BINS && traffic.by_site.len() == MAX_SITES);
    assert_eq!(traffic.bins.values().sum::<u64>(), 400_000);
    assert_eq!((recorder.changes.len(), recorder.unlisted_changes), (2 * LISTED_CHANGES, 199_800));
    assert!(page_of(&recorder).len() < 500_000);
}

#[test]
fn a_thinned_band_still_holds_every_range() {
    let mut recorder = by_rows(Setting::default(), &["rule"]);
    let mut rng = Rng::seed_from_u64(3);
    let mut ranges = Vec::new();
    for tick in 0..30_000 {
        let value: f64 = rng.random();
        let range = (value - rng.random::<f64>(), value + rng.random::<f64>());
        let range = rng.random_bool(0.999).then_some(range);
        recorder.estimate(0, None, tick, Reading::new(Some(value), range));
        ranges.push((tick, range));
    }
    let kept = &recorder.rules[0].keys.histories[""].readings;
    assert!(kept.iter().filter(|point| point.1.range().is_some()).count() > kept.len() / 2);
    for (tick, range) in ranges {
        if let Some((low, high)) = kept[kept.partition_point(|point| point.0 <= tick) - 1].1.range() {
            assert!(range.is_some_and(|range| low <= range.0 && range.1 <= high), "at {tick}");
        }
    }
}

#[test]
fn the_band_lies_around_the_estimate_and_both_stop_where_nothing_is_known() {
    let mut recorder = by_rows(KEYED, &["rule"]);
    recorder.estimate(0, Some("a"), 0, Reading::new(Some(3.0), Some((f64::NEG_INFINITY, 4.0))));
    recorder.estimate(0, Some("a"), 10, about(2.0));
    recorder.estimate(0, Some("a"), 20, Reading::Unfollowed);
    recorder.reach(40);
    let page = page_of(&recorder);
    let bands = shapes(&page, "<polygon");
    let lines = shapes(&page, r##"<polyline fill="none" opacity="1" stroke="#0072B2""##);
    let ([band], [line]) = (&bands[..], &lines[..]) else { panic!("{bands:?} {lines:?}") };
    let [low_start, low_end, _, high_start] = band[..] else { panic!("{band:?}") };
    let [start, step, _, end] = line[..] else { panic!("{line:?}") };
    // Pixels count from the top, and the axis of 40 ticks is 800 of them wide.
    assert!(high_start.1 < start.1 && start.1 < end.1 && end.1 < low_start.1);
    assert_eq!((low_start.0, low_end.0), (start.0, step.0));
    assert!((end.0 - start.0).abs_diff(400) <= 1);
    assert!(page.contains("proved to hold the true value"));
}

#[test]
fn several_rules_open_with_an_overview_that_has_the_firing_ones_first() {
    let mut recorder = by_rows(Setting::default(), &["calm", "loud", "mute"]);
    for (rule, at, state) in
        [(0, 1, State::Firing), (1, 1, State::Firing), (0, 2, State::Ok), (1, 2, State::Ok), (1, 3, State::Firing)]
    {
        recorder.change(rule, None, at, state, about(5.0));
    }
    let page = page_of(&recorder);
    let expected = [
        r##"|<a href="#section-1">loud</a>|firing|2|2|2,000"##,
        r##"|<a href="#section-0">calm</a>|ok|1|1|1,000"##,
        r##"|<a href="#section-2">mute</a>|no answer|0|3|3,000"##,
        "|On no one rule's account|||9|90",
    ];
    assert_eq!(first_table(&page), expected);
    assert!(page.find("<table>") < page.find("<svg") && page.contains(r#"<h2 id="section-1">loud</h2>"#));

    recorder.setting.resumes = true;
    assert!(first_table(&page_of(&recorder))[2].contains("|as before|"));
}

#[test]
fn among_very_many_keys_those_that_fired_most_or_longest_or_came_nearest_are_shown() {
    let mut recorder = by_rows(KEYED, &["rule"]);
    for n in 0..60_000 {
        let at = 10 * n;
        let key = format!("key-{n}");
        // Every other key fires briefly, and the rest stay far off.
        if n % 2 == 0 {
            recorder.change(0, Some(&key), at, State::Firing, about(6.0));
            recorder.change(0, Some(&key), at + 5, State::Ok, about(4.0));
        } else {
            recorder.estimate(0, Some(&key), at, about(1.0));
        }
        recorder.estimate(0, Some(&key), at + 6, Reading::Unfollowed);
        match n {
            // It is never heard of again.
            30_001 => recorder.change(0, Some("lasting"), at, State::Firing, about(6.0)),
            40_001 => recorder.estimate(0, Some("near"), at, about(4.9)),
            30_000.. if n % 1500 == 0 => {
                recorder.change(0, Some("recurring"), at, State::Firing, about(6.0));
                recorder.change(0, Some("recurring"), at + 1, State::Ok, about(4.0));
            }
            _ => {}
        }
        let keys = &recorder.rules[0].keys;
        assert!(keys.tallies.len() <= MAX_TALLIES && keys.histories.len() <= MAX_HISTORIES);
    }
    let page = page_of(&recorder);
    let fired = first_table(&page);
    assert_eq!(fired[0], "|lasting|firing|1|50");
    assert!(fired[1].starts_with("|recurring|ok|"), "{fired:?}");
    assert_eq!(first_table(page.split_once("came nearest").unwrap().1)[0], "|near|4.9|400010");
    assert!(["lasting", "recurring", "near"].iter().all(|key| page.contains(&format!("<h4>{key}</h4>"))));
    assert!(page.contains("more keys than") && page.len() < 200_000);
    assert_eq!(recorder.rules[0].keys.firings, 30_000 + 1 + 20);
}

#[test]
fn extreme_and_missing_data_still_make_a_page() {
    let values = [0.0, 5e-324, 1e-300, 1.0, 1.0 + f64::EPSILON, -1e17, f64::MAX, f64::MIN, f64::INFINITY, f64::NAN];
    let (ticks, mut rng) = ([0, 1, 1 << 63, (1 << 63) + 5_000_000_000, Tick::MAX], Rng::seed_from_u64(2));
    for _ in 0..300 {
        let [a, b, c] = [(); 3].map(|()| values[rng.random_range(0..values.len())]);
        let guides = [Guide::Thresholds(vec![c]), Guide::AbsoluteError(c), Guide::RelativeError(c)];
        let mut recorder =
            Recorder::new(Setting { is_date_time: rng.random(), ..Setting::default() }, |tick| tick.to_string());
        recorder.add_rule(outline("rule", guides[rng.random_range(0..3)].clone()));
        for value in [a, b].into_iter().take(rng.random_range(0..=2)) {
            let at = ticks[rng.random_range(0..ticks.len())];
            recorder.change(0, None, at, State::Firing, Reading::new(Some(value), Some((-b.abs(), c))));
            recorder.messages(at, "site", rng.random_range(0..2));
        }
        let (lines, trials) =
            ([cost(a, "a", 0), cost(b, "a", u64::MAX)], [Trial { scheme: "a".into(), loss: a, error: b }]);
        let field = [Sensor { x: a, y: b, ring: None }, Sensor { x: c, y: c, ring: Some(40) }];
        for page in
            [page_of(&recorder), compare::page("", &[], None, &lines), diffuse::page("", &[], &field, &trials, &[])]
        {
            assert!(page.ends_with("</html>\n") && page.len() < 100_000, "{a} {b} {c}");
        }
    }
}
