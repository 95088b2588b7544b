//! The series that a monitor's rules need, and which of a snapshot's each one carries on.

use std::collections::{BTreeSet, HashMap};

use super::needs::{Need, Needed, needs_of};
use super::past::Past;
use super::stored::{Retained, Series};
use crate::Tick;
use crate::job::Settings;
use crate::query::{Lookback, Plan, RulePlan};
use crate::synopses::Window;

#[derive(Debug)]
pub(crate) struct Catalog {
    /// Each once.
    pub(crate) series: Vec<Series>,
    /// For each series, the first rule that needs it. Hosts and the hub all save that rule's copy, so their shares of
    /// a total add up to the true one.
    pub(super) owners: Vec<(usize, Need)>,
    pub(crate) rules: Vec<RuleSeries>,
    /// Each lookback for which sites keep rows.
    pub(crate) retained: Vec<Retained>,
}

/// The series of one rule. A *lack* is the last tick whose rows are missing, if a change of rules has left any out.
#[derive(Debug, Default)]
pub(crate) struct RuleSeries {
    /// Each with its place among the snapshot's series, if it was kept.
    pub(super) needs: Vec<(Need, Option<usize>)>,
    /// One for each of those.
    series: Vec<Series>,
    /// The lack of its totals, which count from after that.
    pub(crate) skips_through: Option<Tick>,
    /// The lack of its windows of rows. Each site says for itself when those are whole.
    pub(crate) gap_through: Option<Tick>,
    /// The first tick that it can answer, as far as that is the same for all sites.
    pub(crate) first_tick: Tick,
    /// Some window of it has a lack.
    pub(super) waits: bool,
    /// One of its windows is new, and needs rows that the snapshot does not have.
    needs_lost_rows: bool,
    /// It has a new counter over a window of rows, where nobody can tell when the first reading has left.
    pub(crate) is_never_whole: bool,
}

impl RuleSeries {
    /// Whether the snapshot has all that it needs.
    pub(crate) fn were_kept(&self) -> bool {
        !self.needs_lost_rows && self.needs.iter().all(|(_, source)| source.is_some())
    }

    /// That of a coordinate: its total if it has one, and otherwise its rows.
    pub(crate) fn of_term(&self, wanted: usize) -> &Series {
        let is_its =
            |need| matches!(need, Need::Total { coordinate } | Need::Terms { coordinate } if coordinate == wanted);
        &self.series[self.needs.iter().position(|&(need, _)| is_its(need)).unwrap_or(0)]
    }

    /// That of a feed's cells, which for a window is not stored: they follow from items, and lack what those do.
    pub(crate) fn of_feed(&self, rule: &RulePlan, feed: usize) -> Series {
        let mut derived = Series { name: rule.feed_names[feed].clone(), lacks_through: None };
        for (&(need, _), series) in self.needs.iter().zip(&self.series) {
            match need {
                Need::Cells { feed: own } if own == feed => return series.clone(),
                Need::Items { slot } if rule.feeds[feed].slots().contains(&slot) => {
                    derived.lacks_through = derived.lacks_through.max(series.lacks_through);
                }
                _ => {}
            }
        }
        derived
    }

    /// Notes that what is read through a lookback has a lack.
    fn note_lack(&mut self, lookback: Lookback, through: Tick) {
        let wait = lookback.reach().unwrap_or(lookback.lag.saturating_add(1));
        self.first_tick = self.first_tick.max(through.saturating_add(wait));
        self.waits |= lookback != Lookback::TOTAL;
        match lookback.window {
            Window::All => self.skips_through = self.skips_through.max(Some(through)),
            Window::Rows(_) => self.gap_through = self.gap_through.max(Some(through)),
            Window::Span(_) => {}
        }
    }
}

impl Catalog {
    /// For a job that has kept everything from its first row on.
    pub(crate) fn fresh(plan: &Plan, settings: &Settings) -> Self {
        Self::new(plan, settings, None)
    }

    /// For a run that starts from its first row, or from a snapshot.
    pub(crate) fn new(plan: &Plan, settings: &Settings, past: Option<&Past>) -> Self {
        let saved = Saved::new(past.map_or(&[], |past| &past.header.series));
        let new_lack = past.and_then(|past| past.new_lack);
        let mut catalog = Self { series: Vec::new(), owners: Vec::new(), rules: Vec::new(), retained: Vec::new() };
        let mut listed = BTreeSet::new();
        for (rule, rule_plan) in plan.rules.iter().enumerate() {
            let needs = needs_of(plan, rule_plan, settings);
            // Totals that began at different ticks can never be used together.
            let totals: Vec<&str> = needs.iter().filter(|it| it.is_a_total()).map(|it| it.name.as_str()).collect();
            let lack_of_totals = saved.earliest_with(&totals).unwrap_or(new_lack);
            let mut own = RuleSeries { first_tick: settings.from.unwrap_or(0), ..RuleSeries::default() };
            for needed in needs {
                let lacks_through =
                    if needed.is_a_total() { lack_of_totals } else { saved.lack_of(&needed.name).unwrap_or(new_lack) };
                let source = saved.place(&needed.name, lacks_through);
                let Needed { need, name, lookback, patience } = needed;
                // A total skips the rows that it lacks, whatever is kept of those that are on their way to it.
                if let Some(through) = lacks_through.filter(|_| !(need.is_of_rows() && lookback.is_total())) {
                    own.note_lack(lookback, through.saturating_add(patience.flatten().unwrap_or(0)));
                    own.is_never_whole |= patience.is_some() && matches!(lookback.window, Window::Rows(_));
                }
                own.needs.push((need, source));
                own.series.push(Series { name: name.clone(), lacks_through });
                if listed.insert((name.clone(), lacks_through)) {
                    catalog.series.push(Series { name, lacks_through });
                    catalog.owners.push((rule, need));
                }
            }
            catalog.retain_rows(rule_plan, settings, past, &mut own);
            own.first_tick = settings.tick_from(own.first_tick);
            catalog.rules.push(own);
        }
        catalog
    }

    /// For each of its series, the place of the one that serves the same need in another catalog of the same plan.
    pub(crate) fn places_in(&self, other: &Self) -> Vec<usize> {
        let place_of = |(series, &(rule, _)): (&Series, &(usize, Need))| {
            let need = self.rules[rule].series.iter().position(|own| own == series)?;
            other.series.iter().position(|known| *known == other.rules[rule].series[need])
        };
        self.series.iter().zip(&self.owners).filter_map(place_of).collect()
    }

    /// Lists the windows for which a rule has sites keep rows, and notes those that lack some.
    fn retain_rows(&mut self, rule: &RulePlan, settings: &Settings, past: Option<&Past>, own: &mut RuleSeries) {
        let slid = rule.used.iter().filter(|&&place| settings.grouped || rule.slides(place));
        for lookback in slid.map(|&place| rule.lookbacks[place]).filter(|lookback| !lookback.is_total()) {
            let lack = past.and_then(|past| past.lack_of_rows(lookback, settings.window));
            let retained = Retained::new(lookback, lack);
            if let (Some(through), Some(past)) = (lack, past) {
                own.note_lack(lookback, through);
                own.needs_lost_rows |= !past.header.retained.iter().flatten().any(|known| *known == retained);
            }
            if !self.retained.contains(&retained) {
                self.retained.push(retained);
            }
        }
    }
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
    fn earliest_with(&self, names: &[&str]) -> Option<Option<Tick>> {
        let mut candidates = self.copies(names.first()?).iter().map(|&(lack, _)| lack);
        candidates.find(|&lack| names.iter().all(|name| self.place(name, lack).is_some()))
    }
}
