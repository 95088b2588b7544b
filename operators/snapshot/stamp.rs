//! What identifies a job, in words: to its snapshots, and among its workers.

use minicbor::{Decode, Encode};
use xxhash_rust::xxh3::Xxh3;

use crate::Tick;
use crate::geometry::Tolerance;
use crate::job::Settings;
use crate::query::{Expr, Feed, Lookback, Rule, RulePlan};
use crate::synopses::Window;

const BUILD: &str = concat!(env!("CARGO_PKG_VERSION"), "+", env!("GEOMON_SOURCE_HASH"));
const NOT_SET: &str = "not set";
const TYPING: &str = "typing by cells";

/// A setting's name and its value. Both are stored, so their words can never change.
type Setting = (String, String);

#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub(crate) struct JobStamp {
    /// The settings that decide what is kept, which cannot change. Those that are not set are left out, so that a new
    /// one makes no difference to a snapshot from before it.
    #[n(0)]
    pub(crate) fixed: Vec<Setting>,
    #[n(1)]
    pub(crate) strategy: String,
    #[n(2)]
    pub(crate) from: Option<Tick>,
    #[n(3)]
    pub(crate) rules: Vec<RuleStamp>,
    #[n(4)]
    pub(crate) warm_up: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub(crate) struct RuleStamp {
    #[n(0)]
    pub(crate) name: Option<String>,
    /// Its condition or its tracked value, in canonical form, with its windows unless it has only the job's.
    #[n(1)]
    pub(crate) expression: String,
    /// All else that its answers depend on.
    #[n(2)]
    pub(crate) details: Vec<String>,
}

impl JobStamp {
    /// `kind` is a monitor or a sketch.
    pub(crate) fn new(kind: &str, settings: &Settings, filter: Option<&str>) -> Self {
        let window = (settings.window != Window::All).then_some(Lookback::of(settings.window));
        let strategy = settings.strategy.name().to_owned();
        let Settings { from, warm_up, .. } = *settings;
        let mut stamp = Self { fixed: Vec::new(), strategy, from, rules: Vec::new(), warm_up };
        stamp.fix("the kind of job", Some(kind));
        stamp.fix("the window", window);
        stamp.fix("the step", settings.steps.map(|steps| format!("{} ticks from {}", steps.length, steps.phase)));
        stamp.fix("keying", settings.keyed.then_some("set"));
        stamp.fix("grouping", settings.grouped.then_some("set"));
        let key_parts: Vec<String> = settings.key_parts.iter().map(Expr::canonical).collect();
        stamp.fix("the key", (!key_parts.is_empty()).then(|| key_parts.join(", ")));
        stamp.fix(TYPING, settings.typing.by_cells.then_some("set"));
        stamp.fix("the time zone", settings.typing.zone_name.as_ref());
        stamp.fix("the filter", filter);
        stamp
    }

    /// Adds a setting that cannot change.
    pub(crate) fn fix(&mut self, name: &str, value: Option<impl ToString>) {
        if let Some(value) = value {
            self.fixed.push((name.to_owned(), value.to_string()));
        }
    }

    pub(super) fn is_typed_by_cells(&self) -> bool {
        self.fixed.iter().any(|(name, _)| name == TYPING)
    }

    /// The strategy and the rules, less their names: what changes only if the caller allows it.
    pub(crate) fn changeable(&self) -> Vec<Setting> {
        let mut settings = vec![("the strategy".to_owned(), self.strategy.clone())];
        for (place, rule) in self.rules.iter().enumerate() {
            let parts: Vec<&str> = [&rule.expression].into_iter().chain(&rule.details).map(String::as_str).collect();
            settings.push((format!("rule {place}"), parts.join(", ")));
        }
        settings
    }

    /// All that the workers of one job must agree on.
    pub(crate) fn fingerprint(&self) -> Vec<Setting> {
        let mut settings = vec![("the build of geomon".to_owned(), BUILD.to_owned())];
        settings.extend(self.fixed.iter().cloned());
        settings.extend(self.from.map(|tick| ("the first tick".to_owned(), tick.to_string())));
        settings.extend(self.warm_up.map(|ticks| ("the warm-up".to_owned(), format!("{ticks} ticks"))));
        settings.extend(self.changeable());
        settings
    }

    /// Equal only for the same build and the same job, with each rule's name in the same place.
    pub(crate) fn cache_stamp(&self) -> u64 {
        let mut hasher = Xxh3::new();
        hasher.update(BUILD.as_bytes());
        hasher.update(&minicbor::to_vec(self).unwrap_or_default());
        hasher.digest()
    }
}

impl RuleStamp {
    pub(crate) fn new(rule: &Rule, plan: &RulePlan, settings: &Settings) -> Self {
        let mut details = Vec::new();
        match rule.tolerance {
            Some(Tolerance::Absolute(error)) => details.push(format!("within {error}")),
            Some(Tolerance::Relative(share)) => details.push(format!("within {share} of itself")),
            None => {}
        }
        if rule.hold > 0 {
            details.push(format!("for {} ticks", rule.hold));
        }
        if let Some(clear) = &rule.clear {
            details.push(format!("cleared when {}", clear.canonical()));
        }
        if plan.feeds.iter().any(Feed::is_approximate) {
            details.push(format!("with {}", describe_accuracy(settings)));
        }
        let mut expression = rule.expr.canonical();
        if plan.home != 0 || plan.used != [0] {
            // In the rule's own order, which does not depend on the job's other rules.
            let mut places = vec![plan.home];
            for &place in plan.term_lookbacks.iter().chain(&plan.feed_lookbacks) {
                if !places.contains(&place) {
                    places.push(place);
                }
            }
            let windows: Vec<String> = places.into_iter().map(|place| plan.lookbacks[place].to_string()).collect();
            expression = format!("{expression} over {}", windows.join(" and "));
        }
        Self { name: rule.name.clone(), expression, details }
    }

    /// Whether the two give the same answers.
    pub(crate) fn asks_as(&self, other: &Self) -> bool {
        self.expression == other.expression && self.details == other.details
    }
}

/// All that a job's synopses depend on, besides the rows and the window.
pub(crate) fn describe_accuracy(settings: &Settings) -> String {
    let accuracy = settings.accuracy;
    let shape = settings.shape.map(|(depth, width)| format!(", shape {depth}x{width}")).unwrap_or_default();
    format!("error {}, confidence {}, seed {}{shape}", accuracy.error(), accuracy.confidence(), accuracy.seed())
}

/// The first setting in which two lists differ, with its value in each.
pub(crate) fn first_difference(first: &[Setting], second: &[Setting]) -> Option<(String, [String; 2])> {
    if first == second {
        return None;
    }
    let value_in = |settings: &[Setting], name: &str| {
        settings.iter().find(|(known, _)| known == name).map_or(NOT_SET, |(_, value)| value).to_owned()
    };
    let values = |(name, _): &Setting| (name.clone(), [value_in(first, name), value_in(second, name)]);
    first.iter().chain(second).map(values).find(|(_, [a, b])| a != b)
}
