//! The series that a monitor's rules need, and which of a snapshot's each one carries on.

use std::collections::{BTreeSet, HashMap};

use super::past::Past;
use super::stamp::describe_accuracy;
use super::stored::Series;
use crate::Tick;
use crate::job::Settings;
use crate::query::{Feed, Plan, RulePlan};
use crate::synopses::Window;

/// How a rule reads a series.
#[derive(Clone, Copy, Debug)]
pub(super) enum Need {
    /// One of its sums.
    Term {
        coordinate: usize,
    },
    /// In a window, an item from which it derives cells.
    Item {
        slot: usize,
    },
    /// With no window, the cells themselves.
    Cells {
        feed: usize,
    },
    Wave {
        feed: usize,
    },
}

#[derive(Debug)]
pub(crate) struct Catalog {
    /// Each once.
    pub(crate) series: Vec<Series>,
    /// For each series, the first rule that needs it. Hosts and the hub all save that rule's copy, so with no window
    /// their shares add up to the true total.
    pub(super) owners: Vec<(usize, Need)>,
    pub(crate) rules: Vec<RuleSeries>,
}

/// The series of one rule.
#[derive(Debug)]
pub(crate) struct RuleSeries {
    /// Each with its place among the snapshot's series, if it was kept.
    pub(super) needs: Vec<(Need, Option<usize>)>,
    /// One for each of those.
    series: Vec<Series>,
    /// The last tick whose rows are missing from any of them.
    pub(crate) lacks_through: Option<Tick>,
}

impl RuleSeries {
    /// Whether the snapshot has all of them.
    pub(crate) fn were_kept(&self) -> bool {
        self.needs.iter().all(|(_, source)| source.is_some())
    }

    /// The first tick that the rule can answer, as far as that is the same for all sites.
    pub(crate) fn first_tick(&self, settings: &Settings) -> Tick {
        let whole = self.lacks_through.map(|through| match settings.window {
            Window::Span(span) => through.saturating_add(span),
            // In a window of rows, each site then says for itself when its own is whole.
            Window::Rows(_) | Window::All => through.saturating_add(1),
        });
        whole.max(settings.from).unwrap_or(0)
    }

    pub(crate) fn of_term(&self, coordinate: usize) -> &Series {
        &self.series[coordinate]
    }

    /// That of a feed's cells, which in a window is not stored: they follow from items, and lack what those do.
    pub(crate) fn of_feed(&self, rule: &RulePlan, feed: usize) -> Series {
        let mut derived = Series { name: rule.feed_names[feed].clone(), lacks_through: None };
        for (&(need, _), series) in self.needs.iter().zip(&self.series) {
            match need {
                Need::Cells { feed: own } if own == feed => return series.clone(),
                Need::Item { slot } if rule.feeds[feed].slots().contains(&slot) => {
                    derived.lacks_through = derived.lacks_through.max(series.lacks_through);
                }
                _ => {}
            }
        }
        derived
    }
}

impl Catalog {
    /// For a run that starts from its first row, or from a snapshot.
    pub(crate) fn of_run(plan: &Plan, settings: &Settings, past: Option<&Past>) -> Self {
        match past {
            Some(past) => Self::new(plan, settings, &past.header.series, past.new_lack),
            None => Self::fresh(plan, settings),
        }
    }

    /// For a job that has kept everything from its first row on.
    pub(crate) fn fresh(plan: &Plan, settings: &Settings) -> Self {
        Self::new(plan, settings, &[], None)
    }

    /// For a job that takes over the `saved` series. Any other lacks the rows through the tick given.
    pub(crate) fn new(plan: &Plan, settings: &Settings, saved: &[Series], new_lack: Option<Tick>) -> Self {
        let saved = Saved::new(saved);
        let mut catalog = Self { series: Vec::new(), owners: Vec::new(), rules: Vec::new() };
        let mut listed = BTreeSet::new();
        for (rule, rule_plan) in plan.rules.iter().enumerate() {
            let named = named_needs(plan, rule_plan, settings);
            // With no window, sums that began at different ticks can never be used together.
            let shared_lack = (settings.window == Window::All).then(|| saved.earliest_with(&named).unwrap_or(new_lack));
            let mut own = RuleSeries { needs: Vec::new(), series: Vec::new(), lacks_through: None };
            for (need, name) in named {
                let lacks_through = shared_lack.or_else(|| saved.lack_of(&name)).unwrap_or(new_lack);
                own.needs.push((need, saved.place(&name, lacks_through)));
                own.series.push(Series { name: name.clone(), lacks_through });
                own.lacks_through = own.lacks_through.max(lacks_through);
                if listed.insert((name.clone(), lacks_through)) {
                    catalog.series.push(Series { name, lacks_through });
                    catalog.owners.push((rule, need));
                }
            }
            catalog.rules.push(own);
        }
        catalog
    }
}

/// The names are stored, so their words can never change.
fn named_needs(plan: &Plan, rule: &RulePlan, settings: &Settings) -> Vec<(Need, String)> {
    // With no window, what is kept over all keys cannot be had from what is kept for each.
    let scoped = |name: &String, is_overall: bool| {
        if is_overall && settings.window == Window::All { format!("overall({name})") } else { name.clone() }
    };
    let mut needs = Vec::new();
    for (coordinate, name) in plan.term_names()[rule.terms()].iter().enumerate() {
        needs.push((Need::Term { coordinate }, scoped(name, rule.overall_terms[coordinate])));
    }
    for (feed, (kind, name)) in rule.feeds.iter().zip(&rule.feed_names).enumerate() {
        let with_accuracy = || format!("{name} with {}", describe_accuracy(settings));
        match kind {
            // A grouped job keeps the items themselves, whatever it makes of them.
            _ if settings.grouped && settings.window == Window::All => {
                needs.push((Need::Cells { feed }, scoped(name, rule.overall_feeds[feed])));
            }
            Feed::Wave { .. } | Feed::Distinct { .. } if !settings.grouped => {
                needs.push((Need::Wave { feed }, with_accuracy()))
            }
            _ if settings.window != Window::All => {
                needs.extend(kind.slots().iter().map(|&slot| (Need::Item { slot }, plan.item_names()[slot].clone())));
            }
            Feed::Categories { .. } => needs.push((Need::Cells { feed }, name.clone())),
            _ => needs.push((Need::Cells { feed }, with_accuracy())),
        }
    }
    needs
}

/// A snapshot's series by name: for each, what it lacks and its place, earliest first.
struct Saved<'a>(HashMap<&'a str, Vec<(Option<Tick>, usize)>>);

impl<'a> Saved<'a> {
    fn new(series: &'a [Series]) -> Self {
        let mut by_name: HashMap<&str, Vec<_>> = HashMap::new();
        for (place, Series { name, lacks_through }) in series.iter().enumerate() {
            by_name.entry(name).or_default().push((*lacks_through, place));
        }
        for copies in by_name.values_mut() {
            copies.sort_unstable();
        }
        Self(by_name)
    }

    fn copies(&self, name: &str) -> &[(Option<Tick>, usize)] {
        self.0.get(name).map_or(&[], Vec::as_slice)
    }

    fn place(&self, name: &str, lacks_through: Option<Tick>) -> Option<usize> {
        self.copies(name).iter().find(|&&(lack, _)| lack == lacks_through).map(|&(_, place)| place)
    }

    /// What the series of this name lacks, if there is one.
    fn lack_of(&self, name: &str) -> Option<Option<Tick>> {
        self.copies(name).first().map(|&(lack, _)| lack)
    }

    /// The least that series of all these names lack in common, if there are such.
    fn earliest_with(&self, named: &[(Need, String)]) -> Option<Option<Tick>> {
        let mut candidates = self.copies(&named.first()?.1).iter().map(|&(lack, _)| lack);
        candidates.find(|&lack| named.iter().all(|(_, name)| self.place(name, lack).is_some()))
    }
}
