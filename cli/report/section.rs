//! One rule's part of the page.

use super::history::{History, State};
use super::keys::{Keys, Ranking};
use super::page::{Page, row};
use super::plot::INK;
use super::recorder::{Guide, Percentile, Recorder, Rule};
use super::timeline::{BAND, ESTIMATE, Timeline, appearance};
use crate::output::Line;
use crate::output::text::{counted, grouped, number};

/// A rule with no more keys than this has a plot for each. With more, the keys that fired have this many.
const PLOTTED_KEYS: usize = 4;
/// The keys that did not fire have the plots that are left over, and at least this many.
const LEAST_QUIET_PLOTS: usize = 2;
const LISTED_FIRED_KEYS: usize = 30;
const LISTED_QUIET_KEYS: usize = 10;

pub(super) struct Section<'a> {
    recorder: &'a Recorder,
    rule: &'a Rule,
    /// These two are the percentile's, if the rule has one.
    guide: &'a Guide,
    keys: &'a Keys,
    timeline: &'a Timeline,
}

impl<'a> Section<'a> {
    pub(super) fn new(recorder: &'a Recorder, rule: &'a Rule, timeline: &'a Timeline) -> Self {
        let (guide, keys) = match &rule.percentile {
            Some(Percentile { guide, keys }) => (guide, keys),
            None => (&rule.outline.guide, &rule.keys),
        };
        Self { recorder, rule, guide, keys, timeline }
    }

    pub(super) fn show(&self, number: usize, page: &mut Page) {
        let outline = &self.rule.outline;
        let keys = self.keys;
        page.numbered_section(number, &outline.label);
        page.clauses(&outline.clauses);
        self.explain_values(page);
        if keys.tallies.is_empty() {
            page.note(if self.recorder.setting.is_keyed {
                "The coordinator followed no key."
            } else {
                "The coordinator heard nothing of this rule."
            });
        } else if keys.tallies.len() <= PLOTTED_KEYS {
            let mut all = self.fired_keys();
            all.extend(self.best(self.quiet_ranking(), PLOTTED_KEYS));
            self.show_plots(&all, page);
        } else {
            self.count_keys(page);
            let fired = self.fired_keys();
            self.show_fired(&fired, page);
            self.show_quiet(PLOTTED_KEYS.saturating_sub(fired.len()).max(LEAST_QUIET_PLOTS), page);
        }
    }

    fn explain_values(&self, page: &mut Page) {
        let Some(level) = self.rule.outline.tested_level else { return };
        let share = format!("the share of rows beyond {}", number(level));
        page.note(&match self.rule.percentile {
            Some(_) => format!("The percentile is plotted. The value in the alert's changes is {share}."),
            None => format!("The value is {share}, and not the percentile."),
        });
    }

    fn best(&self, ranking: Ranking, count: usize) -> Vec<&str> {
        self.keys.best(ranking, count, self.timeline.ticks.end)
    }

    /// Those that fired longest and those that fired most often, in turn.
    fn fired_keys(&self) -> Vec<&str> {
        let longest = self.best(Ranking::LongestFiring, LISTED_FIRED_KEYS);
        let most = self.best(Ranking::MostFirings, LISTED_FIRED_KEYS);
        let mut keys = Vec::new();
        for key in longest.into_iter().zip(most).flat_map(<[&str; 2]>::from) {
            if keys.len() < LISTED_FIRED_KEYS && !keys.contains(&key) {
                keys.push(key);
            }
        }
        keys
    }

    /// Nearness needs a threshold and a value, so with few keys it would leave out one that was never defined.
    fn quiet_ranking(&self) -> Ranking {
        let tallies = &self.keys.tallies;
        let has_approach = tallies.values().any(|tally| tally.firings == 0 && tally.nearest.is_some());
        if has_approach && tallies.len() > PLOTTED_KEYS { Ranking::NearestToThreshold } else { Ranking::MostEstimates }
    }

    fn count_keys(&self, page: &mut Page) {
        let keys = self.keys;
        let fired = keys.tallies.values().filter(|tally| tally.firings > 0).count();
        let followed = counted(keys.tallies.len() as u64, "key");
        let follower = if self.rule.percentile.is_some() { "The tracker of percentiles" } else { "The coordinator" };
        page.note(&if keys.is_incomplete {
            format!(
                "{follower} followed more keys than the {followed} that are still tallied. \
                 One that was dropped and came back counts from then."
            )
        } else if fired == 0 {
            format!("{follower} followed {followed}.")
        } else {
            format!("{follower} followed {followed}, of which {} fired.", grouped(fired))
        });
        if keys.has_lost_history {
            page.note("There were too many to keep every history, so a strip or a plot may start late.");
        }
    }

    fn show_fired(&self, keys: &[&str], page: &mut Page) {
        if keys.is_empty() {
            return;
        }
        page.caption("The keys that fired longest or most often");
        page.legend([State::Firing, State::Ok, State::Undefined].map(appearance));
        let strips: Vec<_> = keys.iter().map(|&key| (shown(key), self.keys.states(key))).collect();
        page.figure(self.timeline.strips(&strips));
        let lines: Vec<Line> = keys.iter().map(|key| self.firing_line(key)).collect();
        page.folded_table("The same keys in figures", &lines);
        self.show_plots(&self.plottable(keys, PLOTTED_KEYS), page);
    }

    fn firing_line(&self, key: &str) -> Line {
        let tally = &self.keys.tallies[key];
        let ticks = &self.timeline.ticks;
        let share = tally.firing_time(ticks.end) as f64 / (ticks.end - ticks.start).max(1) as f64;
        row([
            ("key", shown(key).into()),
            ("at_the_end", tally.state.map(|state| appearance(state).1).into()),
            ("firings", tally.firings.into()),
            ("%_of_the_run_firing", ((share * 10_000.0).round() / 100.0).into()),
        ])
    }

    fn show_quiet(&self, plots: usize, page: &mut Page) {
        let ranking = self.quiet_ranking();
        let keys = self.best(ranking, LISTED_QUIET_KEYS);
        if keys.is_empty() {
            return;
        }
        if matches!(ranking, Ranking::NearestToThreshold) {
            page.caption("The keys whose estimates came nearest to the threshold without firing");
            page.table(&keys.iter().filter_map(|key| self.approach_line(key)).collect::<Vec<_>>());
        } else if self.keys.firings > 0 {
            page.caption("Of the other keys, those that the coordinator estimated most often");
        } else {
            page.caption("The keys that the coordinator estimated most often");
        }
        self.show_plots(&self.plottable(&keys, plots), page);
    }

    fn approach_line(&self, key: &str) -> Option<Line> {
        let nearest = self.keys.tallies[key].nearest?;
        let at = (self.recorder.label)(nearest.at);
        Some(row([("key", shown(key).into()), ("nearest_estimate", nearest.value.into()), ("at", at.into())]))
    }

    /// The first few of the keys that still have a history.
    fn plottable<'k>(&self, keys: &[&'k str], count: usize) -> Vec<&'k str> {
        keys.iter().copied().filter(|&key| self.keys.histories.contains_key(key)).take(count).collect()
    }

    fn show_plots(&self, keys: &[&str], page: &mut Page) {
        let histories: Vec<&History> = keys.iter().map(|&key| &self.keys.histories[key]).collect();
        if histories.is_empty() {
            return;
        }
        self.show_legend(&histories, page);
        let is_alone = self.keys.tallies.len() == 1 && self.recorder.rules.len() == 1;
        for (key, history) in keys.iter().zip(histories) {
            if self.recorder.setting.is_keyed {
                page.subcaption(shown(key));
            }
            page.figure(self.timeline.plot(history, self.guide, if is_alone { 300 } else { 190 }));
        }
    }

    fn show_legend(&self, histories: &[&History], page: &mut Page) {
        let followed = if self.recorder.setting.is_keyed { ", while it follows the key" } else { "" };
        let mut entries = vec![(ESTIMATE, format!("the coordinator's estimate{followed}"))];
        match self.guide {
            Guide::Thresholds(_) => {
                if histories.iter().flat_map(|history| &history.readings).any(|point| point.1.range().is_some()) {
                    entries.push((BAND, "the range that is proved to hold the true value".to_owned()));
                }
            }
            Guide::AbsoluteError(error) => entries.push((BAND, format!("the true value, within {}", number(*error)))),
            Guide::RelativeError(error) | Guide::Percentile { error, .. } => {
                entries.push((BAND, format!("the true value, within {}%", number(100.0 * error))));
            }
        }
        let levels: Vec<String> = self.guide.thresholds().iter().map(|&level| number(level)).collect();
        if !levels.is_empty() {
            entries.push((INK, format!("threshold {} (dashed)", levels.join(" and "))));
        }
        if matches!(self.guide, Guide::Thresholds(_) | Guide::Percentile { .. }) {
            let (colour, name) = appearance(State::Firing);
            entries.push((colour, name.to_owned()));
        }
        let (colour, name) = appearance(State::Undefined);
        entries.push((colour, name.to_owned()));
        page.legend(entries);
    }
}

pub(super) fn shown(key: &str) -> &str {
    if key.is_empty() { "(no key)" } else { key }
}
