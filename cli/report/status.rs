//! The status page of a fleet's hub.

use std::time::Duration;

use super::Facts;
use super::page::{Page, row};
use super::recorder::{Outline, Recorder};
use crate::output::Line;
use crate::output::text::{counted, grouped, shortened};

const REFRESH_SECONDS: u32 = 10;
const LISTED_AGENTS: usize = 500;
/// How many names a sentence lists, and by how many characters each.
const NAMED: usize = 10;
const NAME_CHARACTERS: usize = 60;

#[derive(Default)]
pub(crate) struct Status {
    pub(crate) figures: Vec<(String, String)>,
    /// In the job's order.
    pub(crate) rules: Vec<RuleRow>,
    pub(crate) agents: Vec<AgentRow>,
}

pub(crate) struct RuleRow {
    pub(crate) label: String,
    pub(crate) state: String,
    pub(crate) is_firing: bool,
    pub(crate) estimate: Option<f64>,
}

pub(crate) struct AgentRow {
    pub(crate) name: String,
    pub(crate) is_member: bool,
    pub(crate) is_connected: bool,
    /// Its frontier, as the output would write it.
    pub(crate) reached: Option<String>,
    pub(crate) lag: Option<String>,
    pub(crate) silent_for: Duration,
    pub(crate) bytes: u64,
}

impl Status {
    /// `recorder` has the plots, once there is anything to plot.
    pub(crate) fn page(&self, settings: &Facts, outlines: &[Outline], recorder: Option<&Recorder>) -> String {
        let mut page = Page::refreshing(REFRESH_SECONDS, "geomon serve", &[&self.figures, settings].concat());
        self.show_alarms(&mut page);
        self.show_rules(&mut page);
        self.show_agents(&mut page);
        if let Some((recorder, ticks)) = recorder.and_then(|recorder| Some((recorder, recorder.ticks.clone()?))) {
            recorder.show_rules(ticks, &mut page);
            if !recorder.changes.is_empty() {
                recorder.show_changes(&mut page);
            }
        } else {
            for (number, outline) in outlines.iter().enumerate() {
                page.numbered_section(number, &outline.label);
                page.clauses(&outline.clauses);
                page.note("There is nothing to plot yet.");
            }
        }
        page.finish()
    }

    fn show_alarms(&self, page: &mut Page) {
        let firing = self.rules.iter().filter(|rule| rule.is_firing);
        if let Some(rules) = listed(firing.map(|rule| &rule.label)) {
            page.alarm(&format!("Firing: {rules}."));
        }
        let absent = self.agents.iter().filter(|agent| !agent.is_member);
        if let Some(agents) = listed(absent.map(|agent| &agent.name)) {
            page.alarm(&format!("The answers leave out the rows of {agents}."));
        }
    }

    fn show_rules(&self, page: &mut Page) {
        let mut places: Vec<usize> = (0..self.rules.len()).collect();
        places.sort_by_key(|&place| !self.rules[place].is_firing);
        let line = |&place: &usize| {
            let RuleRow { label, state, estimate, .. } = &self.rules[place];
            row([("rule", label.as_str().into()), ("state", state.as_str().into()), ("estimate", (*estimate).into())])
        };
        page.section("Rules");
        page.linked_table(&places.iter().map(line).collect::<Vec<_>>(), &places);
    }

    fn show_agents(&self, page: &mut Page) {
        page.section("Agents");
        if self.agents.is_empty() {
            return page.note("No agent has dialled yet.");
        }
        let mut agents: Vec<&AgentRow> = self.agents.iter().collect();
        agents.sort_by_key(|agent| (agent.is_member, agent.is_connected, &agent.name));
        if agents.len() > LISTED_AGENTS {
            let all = counted(agents.len() as u64, "agent");
            page.note(&format!("{LISTED_AGENTS} of {all}, with those that do not count first. /metrics has all."));
        }
        page.table(&agents.into_iter().take(LISTED_AGENTS).map(AgentRow::line).collect::<Vec<_>>());
    }
}

impl AgentRow {
    fn line(&self) -> Line {
        row([
            ("agent", self.name.as_str().into()),
            ("member", self.is_member.into()),
            ("connected", self.is_connected.into()),
            ("reached", self.reached.as_deref().unwrap_or("-").into()),
            ("lag", self.lag.as_deref().unwrap_or("-").into()),
            ("last_heard", format!("{} s ago", grouped(self.silent_for.as_secs())).into()),
            ("bytes", self.bytes.into()),
        ])
    }
}

/// The first few, and how many more there are. `None` if there is none.
fn listed<'a>(mut names: impl Iterator<Item = &'a String>) -> Option<String> {
    let first: Vec<String> = names.by_ref().take(NAMED).map(|name| shortened(name, NAME_CHARACTERS)).collect();
    match names.count() {
        _ if first.is_empty() => None,
        0 => Some(first.join(", ")),
        more => Some(format!("{} and {} more", first.join(", "), grouped(more))),
    }
}
