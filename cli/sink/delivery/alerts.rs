//! From answers to the starts and ends of alerts.

use std::collections::{BTreeMap, HashMap, HashSet};

use geomon::fleet::HubStatus;
use geomon::{Answer, Event, State, Tick};

use crate::checkpoint::stored::{Evidence, Notice};
use crate::input::Clock;
use crate::job::{Job, Labels};

const MISSING_AGENT: &str = "geomon-agent-missing";

/// What an alert is of.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Source {
    /// A rule's place, and a key.
    Rule(usize, Option<String>),
    Agent(String),
}

/// What all of a rule's alerts share.
struct Rule {
    name: String,
    condition: String,
    labels: Labels,
}

pub(super) struct Alerts {
    rules: Vec<Rule>,
    /// The job's own.
    labels: Labels,
    /// Each has the name and the labels that its source has now.
    firing: BTreeMap<Source, Notice>,
}

impl Alerts {
    /// Takes over the alerts that were `firing`. `former_labels` has what each rule was called then, if that is known.
    /// Also gives the notices that the change calls for: a receiver knows an alert by its name and labels, so one that
    /// gets others has to end and start anew.
    pub(super) fn new(job: &Job, firing: Vec<Notice>, former_labels: &[Option<String>]) -> (Self, Vec<Notice>) {
        let mut alerts =
            Self { rules: rules_of(job), labels: job.destinations.labels.clone(), firing: BTreeMap::new() };
        let places = alerts.places_by_former_name(former_labels);
        let mut notices = Vec::new();
        for old in firing {
            let source = match (&old.agent, places.get(&old.name)) {
                (Some(agent), _) => Source::Agent(agent.clone()),
                (None, Some(&rule)) => Source::Rule(rule, old.key.clone()),
                (None, None) => {
                    notices.push(ended(old, Evidence::default(), Some("its rule was removed")));
                    continue;
                }
            };
            let new = Notice { started: old.started, ..alerts.notice_of(&source, old.evidence.clone()) };
            if new.name != old.name || new.labels != old.labels {
                notices.push(ended(old, Evidence::default(), Some("it goes on under another name or other labels")));
                notices.push(new.clone());
            }
            alerts.firing.insert(source, new);
        }
        (alerts, notices)
    }

    /// A rule that waits for new sums has no former label, but keeps its alarm under its name.
    fn places_by_former_name(&self, former_labels: &[Option<String>]) -> HashMap<String, usize> {
        let label =
            |(place, rule): (usize, &Rule)| former_labels.get(place).cloned().flatten().unwrap_or(rule.name.clone());
        distinct(self.rules.iter().enumerate().map(label)).into_iter().zip(0..).collect()
    }

    pub(super) fn firing(&self) -> impl Iterator<Item = &Notice> {
        self.firing.values()
    }

    pub(super) fn take(&mut self, event: &Event, clock: Clock) -> Option<Notice> {
        let at = |tick: Tick| Evidence { at: Some(clock.text(tick)), ..Evidence::default() };
        match event {
            Event::Answer(answer) if answer.rule < self.rules.len() => {
                let source = Source::Rule(answer.rule, answer.key.as_deref().map(str::to_owned));
                match answer.state {
                    State::Firing => self.start(source, evidence_of(answer, clock)),
                    State::Ok => Some(ended(self.firing.remove(&source)?, evidence_of(answer, clock), None)),
                    // Missing data is no recovery.
                    State::Undefined => None,
                }
            }
            Event::Released { tick, rule, key, is_gone, .. } => {
                let started = self.firing.remove(&Source::Rule(*rule, Some(key.to_string())))?;
                Some(ended(started, at(*tick), is_gone.then_some("its key is gone")))
            }
            Event::Membership { tick, agent, is_member: false, .. } => {
                self.start(Source::Agent(agent.to_string()), at(*tick))
            }
            Event::Membership { tick, agent, is_member: true, .. } => {
                Some(ended(self.firing.remove(&Source::Agent(agent.to_string()))?, at(*tick), None))
            }
            _ => None,
        }
    }

    /// Ends the alerts of the agents that a hub has forgotten, of which it gives no event.
    pub(super) fn take_fleet(&mut self, status: &HubStatus) -> Vec<Notice> {
        let is_remembered = |name: &str| {
            let place = status.agents.binary_search_by(|agent| (*agent.name).cmp(name));
            place.is_ok_and(|place| status.agents[place].is_member || status.agents[place].is_missing)
        };
        let is_forgotten = |source: &Source, _: &mut Notice| matches!(source, Source::Agent(it) if !is_remembered(it));
        let forgotten = self.firing.extract_if(Source::Agent(String::new()).., is_forgotten);
        forgotten.map(|(_, started)| ended(started, Evidence::default(), Some("--forget-after has passed"))).collect()
    }

    /// `None` if it has started already, as when it fires again after being undefined.
    fn start(&mut self, source: Source, evidence: Evidence) -> Option<Notice> {
        if self.firing.contains_key(&source) {
            return None;
        }
        let notice = self.notice_of(&source, evidence);
        self.firing.insert(source, notice.clone());
        Some(notice)
    }

    fn notice_of(&self, source: &Source, evidence: Evidence) -> Notice {
        let blank = Notice { started: now(), evidence, ..Notice::default() };
        match source {
            Source::Rule(place, key) => {
                let Rule { name, condition, labels } = &self.rules[*place];
                Notice {
                    name: name.clone(),
                    key: key.clone(),
                    labels: labels.clone(),
                    description: condition.clone(),
                    ..blank
                }
            }
            Source::Agent(agent) => Notice {
                name: MISSING_AGENT.to_owned(),
                agent: Some(agent.clone()),
                labels: self.labels.clone(),
                description: "the rows of a missing agent count in no answer".to_owned(),
                ..blank
            },
        }
    }
}

fn rules_of(job: &Job) -> Vec<Rule> {
    let mut rules = Vec::new();
    for (alert, name) in job.ask.alerts().iter().zip(distinct(job.ask.labels())) {
        let mut labels = job.destinations.labels.clone();
        labels.extend(alert.labels.clone());
        rules.push(Rule { name, condition: alert.when.clone(), labels });
    }
    rules
}

/// Numbers the repeats. Two rules can have the same label, and the end of one must not resolve the other.
fn distinct(labels: impl IntoIterator<Item = String>) -> Vec<String> {
    let mut taken = HashSet::new();
    let mut names = Vec::new();
    for label in labels {
        let numbered = (2..).map(|number| format!("{label} ({number})"));
        names.extend(std::iter::once(label.clone()).chain(numbered).find(|name| taken.insert(name.clone())));
    }
    names
}

fn evidence_of(answer: &Answer, clock: Clock) -> Evidence {
    Evidence {
        at: Some(clock.text(answer.tick)),
        value: answer.value,
        range: answer.range,
        sites: answer.sites.iter().map(ToString::to_string).collect(),
        missing: answer.missing.iter().map(ToString::to_string).collect(),
    }
}

fn ended(started: Notice, evidence: Evidence, reason: Option<&str>) -> Notice {
    Notice { ended: Some(now().max(started.started)), reason: reason.map(str::to_owned), evidence, ..started }
}

fn now() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}
