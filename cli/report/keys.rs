//! What is remembered of one rule's keys, of which there may be any number, and which of them are worth showing.
//!
//! Many keys have a tally, which is small, and few a history. When either runs out of room, the keys that stand highest
//! in some [`Ranking`] keep theirs.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use geomon::Tick;

use super::history::{History, Reading, State};

/// A few megabytes.
pub(super) const MAX_TALLIES: usize = 20_000;
/// At most 100 kB each, and far less for most.
pub(super) const MAX_HISTORIES: usize = 1000;
/// Each ranking keeps this part of the room. All of them leave a fifth free, so that making room is rare.
const RANKINGS_PART: usize = 5;

#[derive(Clone, Copy)]
pub(super) enum Ranking {
    /// Of the keys that fired.
    LongestFiring,
    MostFirings,
    /// Of those that did not.
    NearestToThreshold,
    MostEstimates,
}

const RANKINGS: [Ranking; 4] =
    [Ranking::LongestFiring, Ranking::MostFirings, Ranking::NearestToThreshold, Ranking::MostEstimates];

#[derive(Default)]
pub(super) struct Tally {
    /// That of its last answer.
    pub(super) state: Option<State>,
    pub(super) firings: u64,
    /// Just while it is firing.
    firing_since: Option<Tick>,
    /// The ticks of the firings that have ended.
    fired_for: Tick,
    estimates: u64,
    pub(super) nearest: Option<Approach>,
}

/// The estimate that came nearest to a threshold.
#[derive(Clone, Copy)]
pub(super) struct Approach {
    pub(super) at: Tick,
    pub(super) value: f64,
    distance: f64,
}

impl Tally {
    pub(super) fn is_firing(&self) -> bool {
        self.firing_since.is_some()
    }

    /// For how many ticks it has fired by `now`.
    pub(super) fn firing_time(&self, now: Tick) -> Tick {
        self.fired_for + self.firing_since.map_or(0, |since| now.saturating_sub(since))
    }

    /// Higher is better. `None` if it has no place in the ranking.
    fn score(&self, ranking: Ranking, now: Tick) -> Option<(u64, u64)> {
        match (ranking, self.firings) {
            (Ranking::LongestFiring, 1..) => Some((self.firing_time(now), self.firings)),
            (Ranking::MostFirings, 1..) => Some((self.firings, self.firing_time(now))),
            // Doubles that are not negative are in the order of their bits.
            (Ranking::NearestToThreshold, 0) => Some((u64::MAX - self.nearest?.distance.to_bits(), self.estimates)),
            (Ranking::MostEstimates, 0) => Some((self.estimates, 0)),
            _ => None,
        }
    }
}

/// By key, which is empty without `--by`. Every key that has a history has a tally, and so has every key that is firing.
#[derive(Default)]
pub(super) struct Keys {
    pub(super) tallies: BTreeMap<String, Tally>,
    pub(super) histories: BTreeMap<String, History>,
    /// How many tallies were left when room was last made.
    kept_tallies: usize,
    /// Some tallies were dropped, so a key that came back since counts from then.
    pub(super) is_incomplete: bool,
    /// Some histories were dropped, so that of a key that came back starts late.
    pub(super) has_lost_history: bool,
    /// Of all keys, even those that were dropped.
    pub(super) firings: u64,
}

impl Keys {
    pub(super) fn read(&mut self, key: &str, at: Tick, reading: Reading, thresholds: &[f64]) {
        if reading == Reading::Unfollowed {
            if let Some(history) = self.histories.get_mut(key) {
                history.read(at, reading);
            }
            return;
        }
        let (tally, history) = self.enter(key, at);
        history.read(at, reading);
        tally.estimates += 1;
        let Some(value) = reading.value() else { return };
        for threshold in thresholds {
            let distance = (value - threshold).abs();
            if distance < tally.nearest.map_or(f64::INFINITY, |nearest| nearest.distance) {
                tally.nearest = Some(Approach { at, value, distance });
            }
        }
    }

    /// Returns the key's state until now.
    pub(super) fn change(&mut self, key: &str, at: Tick, state: State) -> Option<State> {
        self.firings += u64::from(state == State::Firing);
        let (tally, history) = self.enter(key, at);
        history.change(at, state);
        tally.fired_for = tally.firing_time(at);
        tally.firing_since = (state == State::Firing).then_some(at);
        tally.firings += u64::from(state == State::Firing);
        tally.state.replace(state)
    }

    /// The best keys, from the first down. Keys that tie are in the order of their texts.
    pub(super) fn best(&self, ranking: Ranking, count: usize, now: Tick) -> Vec<&str> {
        self.best_among(self.tallies.keys(), ranking, count, now)
    }

    fn best_among<'a>(
        &self,
        keys: impl Iterator<Item = &'a String>,
        ranking: Ranking,
        count: usize,
        now: Tick,
    ) -> Vec<&'a str> {
        let scored = |key: &'a String| Some((Reverse(self.tallies[key].score(ranking, now)?), key.as_str()));
        let mut ranked: Vec<_> = keys.filter_map(scored).collect();
        ranked.sort_unstable();
        ranked.into_iter().take(count).map(|(_, key)| key).collect()
    }

    /// A key's states, as far as they are still known.
    pub(super) fn states(&self, key: &str) -> Vec<(Tick, State)> {
        self.histories.get(key).map_or_else(|| restarted(&self.tallies[key]).states, |history| history.states.clone())
    }

    fn enter(&mut self, key: &str, now: Tick) -> (&mut Tally, &mut History) {
        if !self.histories.contains_key(key) {
            self.make_room(now);
            let tally = self.tallies.entry(key.to_owned()).or_default();
            self.histories.insert(key.to_owned(), restarted(tally));
        }
        self.tallies.get_mut(key).zip(self.histories.get_mut(key)).expect("a key with a history has a tally")
    }

    fn make_room(&mut self, now: Tick) {
        // Firing keys stay however many they are, as they do at the coordinator. It may never speak of them again.
        if self.tallies.len() >= MAX_TALLIES.max(self.kept_tallies + MAX_TALLIES / RANKINGS_PART) {
            let notable = self.notable(&self.tallies, MAX_TALLIES / RANKINGS_PART, now);
            self.tallies.retain(|key, tally| tally.is_firing() || notable.contains(key));
            self.histories.retain(|key, _| self.tallies.contains_key(key));
            self.kept_tallies = self.tallies.len();
            self.is_incomplete = true;
        }
        if self.histories.len() >= MAX_HISTORIES {
            let notable = self.notable(&self.histories, MAX_HISTORIES / RANKINGS_PART, now);
            self.histories.retain(|key, _| notable.contains(key));
            self.has_lost_history = true;
        }
    }

    /// Those of a map's keys that are among the best `count` of them in any ranking.
    fn notable<T>(&self, among: &BTreeMap<String, T>, count: usize, now: Tick) -> BTreeSet<String> {
        let best = |ranking| self.best_among(among.keys(), ranking, count, now);
        RANKINGS.into_iter().flat_map(best).map(str::to_owned).collect()
    }
}

/// The history of a key of which only the tally is known.
fn restarted(tally: &Tally) -> History {
    History { readings: Vec::new(), states: Vec::from_iter(tally.firing_since.map(|since| (since, State::Firing))) }
}
