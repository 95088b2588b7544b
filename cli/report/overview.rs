//! The table that opens a page of several rules.

use serde_json::Value;

use super::page::{Page, row};
use super::recorder::{Recorder, Rule, Spent};
use super::timeline::appearance;
use crate::output::Line;
use crate::output::text::counted;

impl Recorder {
    /// The rules that are firing come first. `costs` has each rule's part, and `shared` is the rest.
    pub(super) fn show_overview(&self, costs: &[Spent], shared: Spent, page: &mut Page) {
        let mut rules: Vec<_> = self.rules.iter().zip(costs).enumerate().collect();
        rules.sort_by_key(|(_, (rule, _))| firing_keys(rule) == 0);
        let mut lines = Vec::new();
        let mut targets = Vec::new();
        for (number, (rule, cost)) in rules {
            lines.push(line(&rule.outline.label, &self.last_state(rule), rule.keys.firings.into(), *cost));
            targets.push(number);
        }
        if shared.messages > 0 || shared.bytes > 0 {
            lines.push(line("On no one rule's account", "", "".into(), shared));
        }
        page.section("Rules");
        page.linked_table(&lines, &targets);
    }

    /// A run that resumes hears only of changes, so what it has not heard of may well be firing.
    fn last_state(&self, rule: &Rule) -> String {
        let resumes = self.setting.resumes;
        if self.setting.is_keyed {
            return match (firing_keys(rule), resumes) {
                (0, false) => "no key firing".to_owned(),
                (0, true) => "no new key firing".to_owned(),
                (keys, false) => format!("{} firing", counted(keys, "key")),
                (keys, true) => format!("{} firing", counted(keys, "new key")),
            };
        }
        let state = match rule.keys.tallies.values().find_map(|tally| tally.state) {
            Some(state) => appearance(state).1,
            None if resumes => "as before",
            None => "no answer",
        };
        state.to_owned()
    }
}

fn firing_keys(rule: &Rule) -> u64 {
    rule.keys.tallies.values().filter(|tally| tally.is_firing()).count() as u64
}

fn line(rule: &str, state: &str, firings: Value, cost: Spent) -> Line {
    row([
        ("rule", rule.into()),
        ("at_the_end", state.into()),
        ("firings", firings),
        ("messages", cost.messages.into()),
        ("bytes", cost.bytes.into()),
    ])
}
