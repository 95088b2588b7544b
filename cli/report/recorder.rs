//! What a run of `watch` or `track` remembers for its page, in memory that does not grow with the run.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;

use geomon::Tick;

use super::history::{Reading, State};
use super::keys::Keys;

pub(super) const MAX_SITES: usize = 10_000;
pub(super) const MAX_TRAFFIC_BINS: usize = 8192;
/// The table lists this many of the first changes, and as many of the last.
pub(super) const LISTED_CHANGES: usize = 100;

/// What is drawn beside a rule's estimate.
#[derive(Clone, Debug)]
pub(crate) enum Guide {
    /// Any number of levels, or none.
    Thresholds(Vec<f64>),
    AbsoluteError(f64),
    RelativeError(f64),
    /// A percentile that is tracked to within a share of itself, and the level that an alert compares it with.
    Percentile {
        error: f64,
        level: f64,
    },
}

impl Guide {
    pub(super) fn thresholds(&self) -> &[f64] {
        match self {
            Self::Thresholds(levels) => levels,
            Self::Percentile { level, .. } => std::slice::from_ref(level),
            Self::AbsoluteError(_) | Self::RelativeError(_) => &[],
        }
    }
}

/// A rule, as the page presents it.
#[derive(Clone, Debug)]
pub(crate) struct Outline {
    /// Its name, else its text.
    pub(crate) label: String,
    /// What the label leaves unsaid: each flag with its value.
    pub(crate) clauses: Vec<(String, String)>,
    pub(crate) guide: Guide,
    /// For an alert on a percentile, whose estimates are shares of rows: what the percentile is compared with.
    pub(crate) tested_level: Option<f64>,
}

/// What kind of run it is.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Setting {
    pub(crate) is_date_time: bool,
    pub(crate) is_keyed: bool,
    /// An earlier run has answered some ticks.
    pub(crate) resumes: bool,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Spent {
    pub(crate) messages: u64,
    pub(crate) bytes: u64,
}

/// What the job cost, which is known at its end.
#[derive(Debug, Default)]
pub(crate) struct Bill {
    /// Sentences that put it beside shipping every row.
    pub(crate) verdict: Vec<String>,
    /// Each rule's part, in order.
    pub(crate) rules: Vec<Spent>,
    /// What is in no rule's part.
    pub(crate) shared: Spent,
}

pub(super) struct Rule {
    pub(super) outline: Outline,
    pub(super) keys: Keys,
    pub(super) percentile: Option<Percentile>,
}

/// What is plotted in place of a rule's own estimates. Its keys have the rule's states.
pub(super) struct Percentile {
    pub(super) guide: Guide,
    pub(super) keys: Keys,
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
    pub(super) setting: Setting,
    pub(super) label: Box<dyn Fn(Tick) -> String + Send>,
    pub(super) rules: Vec<Rule>,
    pub(super) changes: VecDeque<Change>,
    pub(super) unlisted_changes: u64,
    pub(super) traffic: Traffic,
    /// The first and the last tick seen.
    pub(super) ticks: Option<Range<Tick>>,
}

impl Recorder {
    /// `label` writes a tick as the output does.
    pub(crate) fn new(setting: Setting, label: impl Fn(Tick) -> String + Send + 'static) -> Self {
        Self {
            setting,
            label: Box::new(label),
            rules: Vec::new(),
            changes: VecDeque::new(),
            unlisted_changes: 0,
            traffic: Traffic::default(),
            ticks: None,
        }
    }

    /// Rules are numbered from 0, in the order in which they are added.
    pub(crate) fn add_rule(&mut self, outline: Outline) {
        self.rules.push(Rule { outline, keys: Keys::default(), percentile: None });
    }

    /// Goes on with other rules. Each keeps the history of the one whose place `predecessors` gives.
    pub(crate) fn revise(&mut self, outlines: Vec<Outline>, predecessors: &[Option<usize>]) {
        let mut before = std::mem::take(&mut self.rules);
        for (outline, was) in outlines.into_iter().zip(predecessors) {
            let keys = was.map(|was| std::mem::take(&mut before[was].keys)).unwrap_or_default();
            self.rules.push(Rule { outline, keys, percentile: None });
        }
        for change in std::mem::take(&mut self.changes) {
            let successor = predecessors.iter().position(|was| *was == Some(change.rule));
            self.changes.extend(successor.map(|rule| Change { rule, ..change }));
        }
    }

    /// Has a rule that tests a percentile plot that. It is tracked to within `error` of itself.
    pub(crate) fn expect_percentile(&mut self, rule: usize, error: f64) {
        let Rule { outline, percentile, .. } = &mut self.rules[rule];
        let guide = outline.tested_level.map(|level| Guide::Percentile { error, level });
        *percentile = guide.map(|guide| Percentile { guide, keys: Keys::default() });
    }

    pub(crate) fn percentile(&mut self, rule: usize, key: Option<&str>, at: Tick, reading: Reading) {
        if let Some(Percentile { guide, keys }) = &mut self.rules[rule].percentile {
            keys.read(key.unwrap_or_default(), at, reading, guide.thresholds());
        }
    }

    /// Has every rule plot its own estimates after all.
    pub(crate) fn drop_percentiles(&mut self) {
        for rule in &mut self.rules {
            rule.percentile = None;
        }
    }

    /// Extends the time axis, for example to the last row's tick.
    pub(crate) fn reach(&mut self, tick: Tick) {
        let ticks = self.ticks.get_or_insert(tick..tick);
        *ticks = ticks.start.min(tick)..ticks.end.max(tick);
    }

    pub(crate) fn estimate(&mut self, rule: usize, key: Option<&str>, at: Tick, reading: Reading) {
        // The coordinator may notice that it can let a key go only after the last tick.
        if reading != Reading::Unfollowed {
            self.reach(at);
        }
        let Rule { outline, keys, .. } = &mut self.rules[rule];
        keys.read(key.unwrap_or_default(), at, reading, outline.guide.thresholds());
    }

    /// Records a line of `watch`, with its estimate.
    pub(crate) fn change(&mut self, rule: usize, key: Option<&str>, at: Tick, state: State, reading: Reading) {
        self.estimate(rule, key, at, reading);
        if let Some(percentile) = &mut self.rules[rule].percentile {
            percentile.keys.change(key.unwrap_or_default(), at, state);
        }
        let is_first = self.rules[rule].keys.change(key.unwrap_or_default(), at, state).is_none();
        // With many keys, their first lines would crowd out the real changes. After a restart, a first line may be one.
        if !(is_first && key.is_some() && state == State::Ok) || self.setting.resumes {
            self.changes.push_back(Change { at, rule, key: key.map(str::to_owned), state, value: reading.value() });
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
}
