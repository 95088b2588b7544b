//! An answer as a line of fields.

use geomon::dataflow::sketch::{Sampled, SketchAnswer, SketchValue};
use geomon::{Answer, Event};
use serde_json::{Value, json};

use crate::input::Clock;
use crate::job::{Ask, Engine, Job};
use crate::output::Line;

/// Which fields a job's lines have.
pub(super) struct Layout {
    labels: Vec<String>,
    pub names_rules: bool,
    is_keyed: bool,
    watches: bool,
    has_bounds: bool,
    may_be_partial: bool,
    has_agents: bool,
}

impl Layout {
    /// Lines that have named their rules go on doing so, even if only one is left, so that they can be told apart.
    pub(super) fn new(job: &Job, engine: &Engine, named_rules_before: bool) -> Self {
        Self {
            labels: job.ask.labels(),
            names_rules: named_rules_before || job.ask.names_rules(),
            is_keyed: job.query.is_keyed(),
            watches: matches!(job.ask, Ask::Watch(_)),
            has_bounds: matches!(engine, Engine::Sketch(sketch) if !sketch.gives_lists()),
            may_be_partial: job.input.idle_timeout.is_some() || job.hosting.is_some(),
            has_agents: job.hosting.is_some(),
        }
    }

    /// For a table or CSV.
    pub(super) fn columns(&self) -> Vec<&'static str> {
        let all = [
            ("at", true),
            ("agent", self.has_agents),
            ("member", self.has_agents),
            ("rule", self.names_rules),
            ("key", self.is_keyed),
            ("state", self.watches),
            ("value", true),
            ("low", self.has_bounds),
            ("high", self.has_bounds),
            ("sites", self.watches),
            ("partial", self.may_be_partial),
            ("missing", self.has_agents),
        ];
        all.into_iter().filter_map(|(name, is_shown)| is_shown.then_some(name)).collect()
    }

    /// `None` for an event that is neither an answer nor a change of members.
    pub(super) fn line(&self, event: &Event, clock: Clock) -> Option<Line> {
        match event {
            Event::Answer(answer) => Some(self.of_monitor(answer, clock)),
            Event::Sketch(answer) => Some(of_sketch(answer, clock)),
            Event::Membership { tick, agent, is_member, .. } => Some(present([
                ("at", Some(clock.show(*tick))),
                ("agent", Some(json!(agent))),
                ("member", Some(json!(is_member))),
            ])),
            _ => None,
        }
    }

    fn of_monitor(&self, answer: &Answer, clock: Clock) -> Line {
        present([
            ("at", Some(clock.show(answer.tick))),
            ("rule", self.names_rules.then(|| json!(self.labels[answer.rule]))),
            ("key", answer.key.as_deref().map(|key| json!(key))),
            ("state", self.watches.then(|| json!(answer.state.to_string()))),
            ("value", Some(json!(answer.value))),
            ("sites", self.watches.then(|| json!(answer.sites))),
            ("partial", answer.partial.then_some(json!(true))),
            ("missing", (!answer.missing.is_empty()).then(|| json!(answer.missing))),
        ])
    }
}

fn of_sketch(answer: &SketchAnswer, clock: Clock) -> Line {
    let estimate = answer.value.estimate();
    let sampled = |value: &Sampled| match value {
        Sampled::Number(number) => json!(number),
        other => json!(other.to_string()),
    };
    let value = match &answer.value {
        SketchValue::HotList(top) => {
            top.iter().map(|hot| json!({"item": hot.text, "count": hot.count.value})).collect()
        }
        SketchValue::Sample(values) => values.iter().map(sampled).collect(),
        _ => json!(estimate.map(|estimate| estimate.value)),
    };
    // An infinite bound becomes null.
    present([
        ("at", Some(clock.show(answer.tick))),
        ("key", answer.key.as_deref().map(|key| json!(key))),
        ("value", Some(value)),
        ("low", estimate.map(|estimate| json!(estimate.low))),
        ("high", estimate.map(|estimate| json!(estimate.high))),
        ("partial", answer.partial.then_some(json!(true))),
    ])
}

fn present<const N: usize>(fields: [(&str, Option<Value>); N]) -> Line {
    fields.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))).collect()
}
