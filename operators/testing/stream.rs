//! Synthetic streams that are built to trip a monitor, and their windows at every tick.

use std::collections::{BTreeSet, HashMap};

use rand::RngExt;

use super::Rng;
use super::formula::{Condition, Formula};
use super::reading::{GRAIN, Reading};
use crate::{Answer, Batch, Column, Kind, Monitor, MonitorBuilder, State, Texts, Tick, Tolerance, Window};

#[derive(Clone, Debug)]
pub(crate) struct Stream {
    pub(crate) rows: Vec<Reading>,
    pub(crate) window: Window,
    pub(crate) from: Option<Tick>,
    pub(crate) keyed: bool,
    /// One in so many ticks is checked.
    pub(crate) checked_every: usize,
}

impl Stream {
    /// A stream of a few sites.
    pub(crate) fn random(rng: &mut Rng, length: usize) -> Self {
        let sites = rng.random_range(1..7u64);
        Self::among(rng, sites, length)
    }

    /// Sites are uneven and join late, and may jump, drift apart, or pause for longer than the window.
    /// Values are multiples of a quarter, so nothing rounds.
    pub(crate) fn among(rng: &mut Rng, sites: u64, length: usize) -> Self {
        let keys = if rng.random_bool(0.25) { 3 } else { 1 };
        let [busy, opposed, jumpy, gappy, nulls] = [0.3; 5].map(|chance| rng.random_bool(chance));
        let (noise, size) = (rng.random_range(1..12), rng.random_range(1..length as u64 / 3));
        let window =
            [Window::All, Window::Rows(size.div_ceil(sites)), Window::Span(size), Window::Span(size.div_ceil(20))]
                [rng.random_range(0..4)];
        let (mut tick, mut level) = (rng.random_range(0..5), rng.random_range(-3..12));
        let rows = (0..length).map(|row| {
            tick += if gappy && rng.random_bool(0.004) {
                rng.random_range(1..6 * size + 2)
            } else {
                rng.random_range(0..3)
            };
            level += if jumpy && rng.random_bool(0.01) { rng.random_range(-30..30) } else { 0 };
            let joined = sites.min(1 + (row * 12.max(2 * sites as usize) / length) as u64);
            let site = if busy && rng.random_bool(0.85) { 0 } else { rng.random_range(0..joined) };
            let drift = if opposed { (row / 40) as i32 * if site % 2 == 0 { 1 } else { -1 } } else { 0 };
            let x = f64::from(level + drift + rng.random_range(-noise..=noise)) / 4.0;
            let y = (x * 2.0).round() / 4.0 + f64::from(rng.random_range(0..=noise));
            let p = rng.random_range(0..3 + (row * 3 / length) as u8);
            let q = if rng.random_bool(0.5) { p } else { rng.random_range(0..6) };
            Reading {
                tick,
                site,
                key: rng.random_range(0..keys),
                x,
                y: if nulls && rng.random_bool(0.2) { f64::NAN } else { y },
                p,
                q,
            }
        });
        let rows: Vec<_> = rows.collect();
        let from = rng.random_bool(0.4).then(|| rng.random_range(0..=rows[length / 3].tick));
        Self { rows, window, from, keyed: keys > 1, checked_every: 1 }
    }

    /// Gives the values some fifty significant bits, so that their sums and products round, and perhaps an offset that
    /// dwarfs their spread. Equal values stay equal.
    pub(crate) fn roughen(&mut self, rng: &mut Rng) {
        let scale = rng.random_range(0.1..1.0);
        let offset = if rng.random() { rng.random_range(-3_000.0..3_000.0) } else { 0.0 };
        for value in self.rows.iter_mut().flat_map(|row| [&mut row.x, &mut row.y]) {
            *value = ((*value * scale + offset) / GRAIN).round() * GRAIN;
        }
    }

    /// Its rows, with false values through a tick in the columns that a monitor does not read.
    pub(crate) fn blanked(&self, monitor: &Monitor, through: Option<Tick>) -> Vec<Reading> {
        let lacks = |name: &str| monitor.columns().iter().all(|(read, _)| read != name);
        let blank = |row: &Reading| Reading {
            x: if lacks("x") { f64::NAN } else { row.x },
            y: if lacks("y") { f64::NAN } else { row.y },
            p: if lacks("p") { u8::MAX } else { row.p },
            q: if lacks("q") { u8::MAX } else { row.q },
            ..*row
        };
        self.rows.iter().map(|row| if Some(row.tick) <= through { blank(row) } else { row.clone() }).collect()
    }

    /// Whether any site goes for more than two time windows without a row of some key.
    pub(crate) fn has_pauses(&self) -> bool {
        let Window::Span(span) = self.window else { return false };
        let mut last_ticks = HashMap::new();
        let mut previous = |row: &Reading| last_ticks.insert((row.site, row.key), row.tick);
        self.rows.iter().any(|row| previous(row).is_some_and(|last| row.tick > last + 2 * span))
    }

    pub(crate) fn builder(&self) -> MonitorBuilder {
        let builder = self.from.into_iter().fold(Monitor::builder().window(self.window), MonitorBuilder::starting_at);
        // As good as random, and the same for every job on the stream.
        let coordinators = 1 + self.rows.last().map_or(0, |row| row.tick % 3) as usize;
        if self.keyed { builder.keyed().coordinators(coordinators) } else { builder }
    }

    pub(crate) fn table(columns: &[(String, Kind)], rows: &[Reading]) -> Vec<Column> {
        let column = |(name, kind): &(String, Kind)| {
            let number = |row: &Reading| if name == "x" { row.x } else { row.y };
            let text = |row: &Reading| match name.as_str() {
                "p" | "q" => format!("c{}", if name == "p" { row.p } else { row.q }),
                _ => Some(number(row))
                    .filter(|number| !number.is_nan())
                    .map(|number| number.to_string())
                    .unwrap_or_default(),
            };
            if *kind == Kind::Text {
                Column::Text(rows.iter().map(text).collect::<Texts>())
            } else {
                Column::Number(rows.iter().map(number).collect())
            }
        };
        columns.iter().map(column).collect()
    }

    pub(crate) fn batch(&self, monitor: &Monitor, rows: &[Reading]) -> Batch {
        let field = |field: fn(&Reading) -> u64| rows.iter().map(field).collect::<Vec<_>>();
        let batch = Batch::new(field(|row| row.tick), field(|row| row.site), Self::table(monitor.columns(), rows));
        if self.keyed { batch.keyed(field(|row| row.key)) } else { batch }
    }

    pub(crate) fn batches(&self, monitor: &Monitor) -> Vec<Batch> {
        self.rows.chunks(97).map(|rows| self.batch(monitor, rows)).collect()
    }

    /// The rows of a key that count at a tick.
    pub(crate) fn window_at(&self, key: u64, tick: Tick) -> Vec<&Reading> {
        let mut seen = HashMap::<u64, u64>::new();
        let newest_first = self.rows.iter().rev().filter(|row| row.key == key && row.tick <= tick);
        let counts = |row: &&Reading| match self.window {
            Window::Rows(size) => *seen.entry(row.site).and_modify(|rows| *rows += 1).or_insert(1) <= size,
            Window::Span(span) => row.tick + span > tick,
            _ => true,
        };
        newest_first.filter(counts).collect()
    }

    pub(crate) fn typical_window(&self) -> Vec<&Reading> {
        self.window_at(0, self.rows[self.rows.len() * 2 / 3].tick)
    }

    /// Visits each key's ticks, with the window and the answer in force.
    fn replay(&self, answers: &[Answer], mut visit: impl FnMut(&[&Reading], &Answer, Tick)) {
        assert!(answers.is_sorted_by(|a, b| (a.tick, &a.key) < (b.tick, &b.key)), "answers are out of order");
        let last = self.rows[self.rows.len() - 1].tick;
        for key in self.rows.iter().map(|row| row.key).collect::<BTreeSet<_>>() {
            let arrivals = self.rows.iter().filter(|row| row.key == key).map(|row| row.tick);
            let span = if let Window::Span(span) = self.window { span } else { 0 };
            let first = match (self.from, arrivals.clone().min().unwrap()) {
                (Some(from), first) if !self.keyed || from > first => from,
                (_, first) => first,
            };
            let ticks: BTreeSet<_> = arrivals
                .flat_map(|tick| [tick, tick + span])
                .chain([first])
                .filter(|tick| (first..=last).contains(tick))
                .collect();
            let own: Vec<_> = answers
                .iter()
                .filter(|answer| answer.key.as_deref().is_none_or(|text| text == key.to_string()))
                .collect();
            assert_eq!(own[0].tick, first);
            assert!(
                own.iter().all(|answer| ticks.contains(&answer.tick)
                    && answer.value.is_none() == (answer.state == State::Undefined))
            );
            for tick in ticks.into_iter().step_by(self.checked_every) {
                visit(&self.window_at(key, tick), own[own.partition_point(|answer| answer.tick <= tick) - 1], tick);
            }
        }
    }

    /// Returns how many ticks could be checked.
    pub(crate) fn expect_alerts(&self, condition: &Condition, answers: &[Answer]) -> usize {
        let mut checked = 0;
        self.replay(answers, |window, answer, tick| {
            if let Some(state) = condition.sure_state(window) {
                assert_eq!(answer.state, state, "at {tick}, {} over {:?}", condition.sql(), self.window);
                checked += 1;
            }
        });
        let previous = |index: usize| answers[..index].iter().rfind(|earlier| earlier.key == answers[index].key);
        assert!(
            (0..answers.len()).all(|index| previous(index).is_none_or(|earlier| earlier.state != answers[index].state)),
            "a state repeats"
        );
        checked
    }

    pub(crate) fn expect_readings(&self, formula: &Formula, tolerance: Tolerance, answers: &[Answer]) -> usize {
        let mut checked = 0;
        self.replay(answers, |window, answer, tick| {
            if let Some(truth) = formula.sure_value(window) {
                let close = |reading: f64| (reading - truth).abs() <= tolerance.at(truth) + 1e-8 * (1.0 + truth.abs());
                assert!(
                    answer.value.map_or(truth.is_nan(), close),
                    "at {tick}, {} is {truth}, not {:?}",
                    formula.sql(),
                    answer.value
                );
                checked += 1;
            }
        });
        checked
    }
}
