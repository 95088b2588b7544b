//! What a run of `watch` or `track` remembers for its page, in memory that does not grow with the run.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;

use geomon::Tick;

/// A history is thinned to a few points in each of this many slices of time, about two pixels each.
const SLICES: u64 = 400;
pub(super) const MAX_POINTS: usize = 2000;
pub(super) const MAX_SERIES: usize = 1000;
pub(super) const MAX_SITES: usize = 10_000;
pub(super) const MAX_TRAFFIC_BINS: usize = 8192;
/// The table lists this many of the first changes, and as many of the last.
pub(super) const LISTED_CHANGES: usize = 100;

/// In rising order of what must not be lost in thinning.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum State {
    Ok,
    Undefined,
    Firing,
}

/// What is drawn beside a rule's estimate.
#[derive(Clone, Debug)]
pub(crate) enum Guide {
    /// Any number of levels, or none.
    Thresholds(Vec<f64>),
    AbsoluteError(f64),
    RelativeError(f64),
}

pub(super) struct Rule {
    pub(super) name: String,
    pub(super) guide: Guide,
    /// By key, which is empty without `--by`.
    pub(super) series: BTreeMap<String, Series>,
}

#[derive(Default)]
pub(super) struct Series {
    /// Each holds until the next. NaN is undefined.
    pub(super) estimates: Vec<(Tick, f64)>,
    pub(super) states: Vec<(Tick, State)>,
    pub(super) firings: u64,
}

pub(super) struct Change {
    pub(super) at: Tick,
    pub(super) rule: usize,
    pub(super) key: Option<String>,
    pub(super) state: State,
    pub(super) value: Option<f64>,
}

#[derive(Default)]
pub(super) struct Traffic {
    /// By `tick >> shift`.
    pub(super) bins: BTreeMap<Tick, u64>,
    pub(super) shift: u32,
    pub(super) by_site: BTreeMap<String, u64>,
    pub(super) total: u64,
}

/// Estimates and changes must come in order of tick for each rule and key. Messages may come in any order.
pub(crate) struct Recorder {
    pub(super) is_date_time: bool,
    pub(super) label: Box<dyn Fn(Tick) -> String + Send>,
    pub(super) rules: Vec<Rule>,
    pub(super) has_more_keys: bool,
    pub(super) changes: VecDeque<Change>,
    pub(super) unlisted_changes: u64,
    pub(super) traffic: Traffic,
    /// The first and the last tick seen.
    pub(super) ticks: Option<Range<Tick>>,
}

impl Recorder {
    /// `label` writes a tick as the output does.
    pub(crate) fn new(is_date_time: bool, label: impl Fn(Tick) -> String + Send + 'static) -> Self {
        Self {
            is_date_time,
            label: Box::new(label),
            rules: Vec::new(),
            has_more_keys: false,
            changes: VecDeque::new(),
            unlisted_changes: 0,
            traffic: Traffic::default(),
            ticks: None,
        }
    }

    /// Rules are numbered from 0, in the order in which they are added.
    pub(crate) fn add_rule(&mut self, name: &str, guide: Guide) {
        self.rules.push(Rule { name: name.to_owned(), guide, series: BTreeMap::new() });
    }

    /// Extends the time axis, for example to the last row's tick.
    pub(crate) fn reach(&mut self, tick: Tick) {
        let ticks = self.ticks.get_or_insert(tick..tick);
        *ticks = ticks.start.min(tick)..ticks.end.max(tick);
    }

    pub(crate) fn estimate(&mut self, rule: usize, key: Option<&str>, at: Tick, value: Option<f64>) {
        self.reach(at);
        let Some(series) = self.series(rule, key) else { return };
        let value = value.filter(|value| value.is_finite()).unwrap_or(f64::NAN);
        push_thinning(&mut series.estimates, (at, value), |slice| {
            let defined = || (0..slice.len()).filter(|&i| !slice[i].1.is_nan());
            let by_value = |a: &usize, b: &usize| slice[*a].1.total_cmp(&slice[*b].1);
            [defined().min_by(by_value), defined().max_by(by_value)]
        });
    }

    /// Records a line of `watch`, with its estimate.
    pub(crate) fn change(&mut self, rule: usize, key: Option<&str>, at: Tick, state: State, value: Option<f64>) {
        self.estimate(rule, key, at, value);
        let mut is_first = false;
        if let Some(series) = self.series(rule, key) {
            is_first = series.states.is_empty();
            series.firings += u64::from(state == State::Firing);
            push_thinning(&mut series.states, (at, state), |slice| {
                [(0..slice.len()).max_by_key(|&i| slice[i].1), None]
            });
        }
        // With many keys, their first lines would crowd out the real changes.
        if !(is_first && key.is_some() && state == State::Ok) {
            self.changes.push_back(Change { at, rule, key: key.map(str::to_owned), state, value });
        }
        if self.changes.len() > 2 * LISTED_CHANGES {
            self.changes.remove(LISTED_CHANGES);
            self.unlisted_changes += 1;
        }
    }

    /// Counts messages to or from `site`.
    pub(crate) fn messages(&mut self, at: Tick, site: &str, count: u64) {
        self.reach(at);
        let traffic = &mut self.traffic;
        traffic.total += count;
        if let Some(total) = traffic.by_site.get_mut(site) {
            *total += count;
        } else if traffic.by_site.len() < MAX_SITES {
            traffic.by_site.insert(site.to_owned(), count);
        }
        *traffic.bins.entry(at >> traffic.shift).or_default() += count;
        while traffic.bins.len() > MAX_TRAFFIC_BINS {
            traffic.shift += 1;
            for (bin, count) in std::mem::take(&mut traffic.bins) {
                *traffic.bins.entry(bin >> 1).or_default() += count;
            }
        }
    }

    fn series(&mut self, rule: usize, key: Option<&str>) -> Option<&mut Series> {
        let all = &mut self.rules.get_mut(rule)?.series;
        let key = key.unwrap_or_default();
        if !all.contains_key(key) {
            if all.len() >= MAX_SERIES {
                self.has_more_keys = true;
                return None;
            }
            all.insert(key.to_owned(), Series::default());
        }
        all.get_mut(key)
    }
}

/// When the history is full, keeps of each slice of time its first and last points and those that `notable` picks.
fn push_thinning<T: Copy>(
    history: &mut Vec<(Tick, T)>,
    point: (Tick, T),
    notable: impl Fn(&[(Tick, T)]) -> [Option<usize>; 2],
) {
    let latest = history.last().map_or(0, |last| last.0);
    history.push((point.0.max(latest), point.1));
    if history.len() < MAX_POINTS {
        return;
    }
    let start = history[0].0;
    let width = (point.0.max(latest) - start) / SLICES + 1;
    let slices = history.chunk_by(|a, b| (a.0 - start) / width == (b.0 - start) / width);
    let kept = slices.flat_map(|slice| {
        let picks = notable(slice);
        let is_kept = move |i: &usize| *i == 0 || *i == slice.len() - 1 || picks.contains(&Some(*i));
        (0..slice.len()).filter(is_kept).map(|i| slice[i])
    });
    *history = kept.collect();
}
