//! What a snapshot has to hold for one rule, and under which names. Those are stored, so their words can never change.

use super::stamp::describe_accuracy;
use crate::job::Settings;
use crate::query::{Lookback, Plan, RulePlan};
use crate::synopses::Window;

/// How a rule reads a series.
#[derive(Clone, Copy, Debug)]
pub(super) enum Need {
    /// Of each row that has yet to enter or leave a window: a term, and an item from which cells follow.
    Terms {
        coordinate: usize,
    },
    Items {
        slot: usize,
    },
    /// Of the rows that count for ever: a sum, and a feed's cells.
    Total {
        coordinate: usize,
    },
    Cells {
        feed: usize,
    },
    Wave {
        feed: usize,
    },
}

impl Need {
    pub(super) fn is_of_rows(self) -> bool {
        matches!(self, Self::Terms { .. } | Self::Items { .. })
    }
}

pub(super) struct Needed {
    pub(super) need: Need,
    pub(super) name: String,
    pub(super) lookback: Lookback,
    /// For a counter's rises: after how many ticks a reading is forgotten, if it ever is.
    pub(super) patience: Option<Option<u64>>,
}

impl Needed {
    pub(super) fn is_a_total(&self) -> bool {
        self.lookback.is_total() && !self.need.is_of_rows()
    }
}

/// The name under which each row's term or item is stored. The plain one is for what the job's own window keeps.
pub(crate) fn name_of_rows(name: &str, settings: &Settings) -> String {
    if settings.window == Window::All { format!("rows({name})") } else { name.to_owned() }
}

/// A total comes before the rows that are on their way to it.
pub(super) fn needs_of(plan: &Plan, rule: &RulePlan, settings: &Settings) -> Vec<Needed> {
    let over = |name: String, lookback: Lookback| {
        if lookback == Lookback::of(settings.window) { name } else { format!("{name} over {lookback}") }
    };
    // What is kept over all keys cannot be had from what is kept for each.
    let scoped = |name: &str, is_overall: bool| if is_overall { format!("overall({name})") } else { name.to_owned() };
    let mut needs = Vec::new();
    for (coordinate, name) in plan.term_names()[rule.terms()].iter().enumerate() {
        let lookback = rule.lookback_of_term(coordinate);
        let patience = plan.counters.iter().find(|counter| counter.name == *name).map(|counter| counter.patience);
        let mut add = |need, name| needs.push(Needed { need, name, lookback, patience });
        if lookback.is_total() {
            add(Need::Total { coordinate }, over(scoped(name, rule.overall_terms[coordinate]), lookback));
        }
        if lookback != Lookback::TOTAL {
            add(Need::Terms { coordinate }, name_of_rows(name, settings));
        }
    }
    for (feed, (kind, name)) in rule.feeds.iter().zip(&rule.feed_names).enumerate() {
        let lookback = rule.lookback_of_feed(feed);
        let mut add = |need, name| needs.push(Needed { need, name, lookback, patience: None });
        // A grouped job keeps the items themselves, whatever it makes of them.
        let name = if kind.is_approximate() && !settings.grouped {
            format!("{name} with {}", describe_accuracy(settings))
        } else {
            scoped(name, rule.overall_feeds[feed])
        };
        if !kind.is_linear() && !settings.grouped {
            add(Need::Wave { feed }, over(name, lookback));
            continue;
        }
        if lookback.is_total() {
            add(Need::Cells { feed }, over(name, lookback));
        }
        for &slot in kind.slots().iter().filter(|_| lookback != Lookback::TOTAL) {
            add(Need::Items { slot }, name_of_rows(&plan.item_names()[slot], settings));
        }
    }
    needs
}
