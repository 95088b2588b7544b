//! Streams of many keys, random grouped conditions, and a recomputation of every tick.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use rand::RngExt;

use crate::protocol::tests::relay::lock_step;
use crate::testing::{Formula, Reading, Rng, Stream};
use crate::{Answer, Cost, Monitor, State, Tick, Window};

/// Checks that neither guessing ahead nor the number of workers changes anything.
pub(super) fn run(stream: &Stream, monitor: &Monitor, rng: &mut Rng) -> (Vec<Answer>, Cost) {
    let rows = stream.batches(monitor);
    let found = monitor.simulate(&rows, rng.random()).unwrap();
    assert_eq!(found, lock_step(monitor, &rows), "over {:?}", stream.window);
    found
}

/// Sites are uneven and join late. A few keys are common and many are rare, and one at a time is hot for a while at
/// all sites, so that keys rise thinly, cool and return.
pub(super) fn many_keys(rng: &mut Rng, length: usize) -> Stream {
    let mut stream = Stream::random(rng, length);
    let keys = f64::from(rng.random_range(2..40));
    let heat = rng.random_range(0.0..0.4);
    for (index, row) in stream.rows.iter_mut().enumerate() {
        let hot = (index * 6 / length % 3) as u64 + 5;
        row.key = if rng.random_bool(heat) { hot } else { keys.powf(rng.random()) as u64 };
        row.x += (row.key % 3) as f64;
    }
    Stream { keyed: true, ..stream }
}

pub(super) fn reading(tick: Tick, site: u64, key: u64) -> Reading {
    Reading { tick, site, key, x: 1.0, y: 1.0, p: 0, q: 0 }
}

pub(super) fn stream_of(rows: Vec<Reading>, window: Window, from: Option<Tick>) -> Stream {
    Stream { rows, window, from, keyed: true, checked_every: 1 }
}

/// Every row that counts at a tick, whatever its key.
pub(super) fn window_at(stream: &Stream, tick: Tick) -> Vec<&Reading> {
    let mut seen = HashMap::<u64, u64>::new();
    let counts = |row: &&Reading| match stream.window {
        Window::Rows(size) => *seen.entry(row.site).and_modify(|rows| *rows += 1).or_insert(1) <= size,
        Window::Span(span) => row.tick + span > tick,
        _ => true,
    };
    stream.rows.iter().rev().filter(|row| row.tick <= tick).filter(counts).collect()
}

/// A formula of a key's rows, perhaps against one of all rows, that is to pass a level in enough rows.
#[derive(Clone, Debug)]
pub(super) struct Having {
    own: Formula,
    against: Option<(&'static str, Formula)>,
    level: f64,
    is_above: bool,
    least_rows: usize,
}

impl Having {
    /// Its level lies near what the commonest key comes to, so that it is crossed.
    pub(super) fn random(rng: &mut Rng, stream: &Stream) -> Self {
        let depth = rng.random_range(0..2);
        let own = Formula::random(rng, depth, true);
        let other = if rng.random() { own.clone() } else { Formula::random(rng, 0, true) };
        let against = rng.random_bool(0.5).then(|| (["-", "/"][rng.random_range(0..2)], other));
        let least_rows = [0, 0, 3, 12][rng.random_range(0..4)];
        let mut having = Self { own, against, level: 0.0, is_above: rng.random_bool(0.8), least_rows };
        let all = window_at(stream, stream.rows[stream.rows.len() * 2 / 3].tick);
        let own: Vec<&Reading> = all.iter().copied().filter(|row| row.key == 1).collect();
        let typical = having.value(&own, &all).filter(|value| !value.is_nan()).unwrap_or(1.0);
        having.level = typical * rng.random_range(0.6..1.6) + 0.001;
        having
    }

    pub(super) fn sql(&self) -> String {
        let against = self.against.as_ref().map(|(operator, other)| format!(" {operator} overall({})", other.sql()));
        let relation = if self.is_above { ">" } else { "<" };
        let test = format!("{}{} {relation} {:e}", self.own.sql(), against.unwrap_or_default(), self.level);
        if self.least_rows == 0 { test } else { format!("count(*) >= {} AND {test}", self.least_rows) }
    }

    /// NaN for NULL, and `None` if rounding could change it much.
    fn value(&self, own: &[&Reading], all: &[&Reading]) -> Option<f64> {
        let own = self.own.sure_value(own)?;
        let Some((operator, other)) = &self.against else { return Some(own) };
        let other = other.sure_value(all)?;
        if *operator == "-" {
            return Some(own - other);
        }
        if other != 0.0 && other.abs() < 1e-4 { None } else { Some(if other == 0.0 { f64::NAN } else { own / other }) }
    }

    /// Whether it is true, false or NULL, unless rounding could change which.
    pub(super) fn truth(&self, own: &[&Reading], all: &[&Reading]) -> Option<Option<bool>> {
        if own.len() < self.least_rows {
            return Some(Some(false));
        }
        match self.value(own, all)? {
            value if (value - self.level).abs() <= 1e-4 * (1.0 + self.level.abs()) => None,
            value => Some((!value.is_nan()).then_some((value > self.level) == self.is_above)),
        }
    }
}

/// The ticks from `from` on at which a window changes, and `from` itself.
fn ticks(stream: &Stream, from: Tick) -> BTreeSet<Tick> {
    let last = stream.rows[stream.rows.len() - 1].tick;
    let span = if let Window::Span(span) = stream.window { span } else { 0 };
    let changes = stream.rows.iter().flat_map(|row| [row.tick, row.tick + span]);
    changes.chain([from]).filter(|tick| (from..=last).contains(tick)).collect()
}

/// Checks one rule's answers for every key at every tick from `from` on. Returns how many firing states it confirmed.
pub(super) fn expect_firings(
    stream: &Stream,
    from: Tick,
    answers: &[&Answer],
    truth: impl Fn(&[&Reading], &[&Reading]) -> Option<Option<bool>>,
) -> usize {
    let keys: BTreeSet<u64> = stream.rows.iter().map(|row| row.key).collect();
    let mut in_force = BTreeMap::<u64, &Answer>::new();
    let mut waiting = answers.iter().peekable();
    let mut confirmed = 0;
    for tick in ticks(stream, from) {
        while let Some(answer) = waiting.next_if(|answer| answer.tick <= tick) {
            assert!(answer.tick == tick || answer.tick < from, "an answer is at no tick: {answer:?}");
            let before = in_force.insert(answer.key.as_deref().unwrap().parse().unwrap(), answer);
            let was_firing = before.is_some_and(|before| before.state == State::Firing);
            assert_ne!(was_firing, answer.state == State::Firing, "a line is neither a start nor a stop: {answer:?}");
            assert_eq!(answer.value.is_none(), answer.state == State::Undefined);
        }
        let all = window_at(stream, tick);
        for &key in &keys {
            let own: Vec<&Reading> = all.iter().copied().filter(|row| row.key == key).collect();
            // An idle key with no row has nothing to be wrong about, and most are such.
            if own.is_empty() && in_force.get(&key).is_none_or(|last| last.state != State::Firing && last.tick < tick) {
                continue;
            }
            let Some(truth) = truth(&own, &all) else { continue };
            let fires = !own.is_empty() && truth == Some(true);
            let answer = in_force.get(&key);
            assert_eq!(answer.is_some_and(|answer| answer.state == State::Firing), fires, "key {key} at {tick}");
            if let Some(stop) = answer.filter(|answer| answer.tick == tick && !fires) {
                assert_eq!(stop.state == State::Undefined, truth.is_none(), "{stop:?}");
            }
            confirmed += usize::from(fires);
        }
    }
    assert!(waiting.next().is_none(), "an answer is after the last tick");
    confirmed
}

pub(super) fn of_rule(answers: &[Answer], rule: usize) -> Vec<&Answer> {
    answers.iter().filter(|answer| answer.rule == rule).collect()
}

/// Each answer's tick, key and state.
pub(super) fn lines(answers: &[Answer]) -> Vec<(Tick, &str, State)> {
    answers.iter().map(|answer| (answer.tick, answer.key.as_deref().unwrap(), answer.state)).collect()
}
