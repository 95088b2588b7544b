//! What a job is asked to answer, in the user's words.

use geomon::Tolerance;

use super::settings::{Settings, setting};
use super::webhook::Labels;
use crate::checkpoint::stored;

#[derive(Clone)]
pub(crate) enum Ask {
    /// At least one.
    Watch(Vec<Alert>),
    Track(Tracked),
    Sketch(Synopsis),
}

/// A rule of `watch`.
#[derive(Clone)]
pub(crate) struct Alert {
    pub name: Option<String>,
    pub when: String,
    pub hold: Option<String>,
    pub clear_when: Option<String>,
    /// In place of the job's.
    pub window: Option<String>,
    /// Besides the job's. They change no answer, so a checkpoint is not compared with them.
    pub labels: Labels,
}

#[derive(Clone)]
pub(crate) struct Tracked {
    pub value: String,
    pub tolerance: Tolerance,
}

#[derive(Clone)]
pub(crate) struct Synopsis {
    pub value: String,
    pub every: Option<String>,
    pub decay: Option<String>,
    pub separate_streams: bool,
}

impl Ask {
    pub(super) fn command(&self) -> &'static str {
        match self {
            Self::Watch(_) => "watch",
            Self::Track(_) => "track",
            Self::Sketch(_) => "sketch",
        }
    }

    pub(crate) fn alerts(&self) -> &[Alert] {
        if let Self::Watch(alerts) = self { alerts } else { &[] }
    }

    /// What each rule is called in answers.
    pub(crate) fn labels(&self) -> Vec<String> {
        match self {
            Self::Watch(alerts) => alerts.iter().map(|alert| alert.label().to_owned()).collect(),
            Self::Track(Tracked { value, .. }) | Self::Sketch(Synopsis { value, .. }) => vec![value.clone()],
        }
    }

    /// Whether each line says which rule it is for.
    pub(crate) fn names_rules(&self) -> bool {
        self.alerts().len() > 1 || self.alerts().iter().any(|alert| alert.name.is_some())
    }

    /// All but the alerts.
    pub(super) fn settings(&self) -> Settings {
        let mut settings = Settings::new();
        match self {
            Self::Watch(_) => {}
            Self::Track(Tracked { value, tolerance }) => {
                settings.push(setting("--value", Some(value)));
                let absolute = if let Tolerance::Absolute(error) = tolerance { Some(error) } else { None };
                let relative = if let Tolerance::Relative(share) = tolerance { Some(share) } else { None };
                settings.extend([setting("--abs-error", absolute), setting("--rel-error", relative)]);
            }
            Self::Sketch(synopsis) => settings.extend([
                setting("--value", Some(&synopsis.value)),
                setting("--every", synopsis.every.as_ref()),
                setting("--decay", synopsis.decay.as_ref()),
                setting("--separate-streams", synopsis.separate_streams.then_some("set")),
            ]),
        }
        settings
    }
}

impl Alert {
    pub(crate) fn label(&self) -> &str {
        self.name.as_ref().unwrap_or(&self.when)
    }

    /// A setting for each of the rules' flags, with all its values.
    pub(crate) fn settings(alerts: &[Self], condition_flag: &'static str) -> Settings {
        let listed = |flag, part: fn(&Self) -> Option<&str>| {
            let values: Vec<&str> = alerts.iter().map(|alert| part(alert).unwrap_or_default()).collect();
            setting(flag, values.iter().any(|value| !value.is_empty()).then(|| values.join("; ")))
        };
        vec![
            listed(condition_flag, |alert| Some(&alert.when)),
            listed("--name", |alert| alert.name.as_deref()),
            listed("--for", |alert| alert.hold.as_deref()),
            listed("--clear-when", |alert| alert.clear_when.as_deref()),
            listed("--rule-window", |alert| alert.window.as_deref()),
        ]
    }
}

impl From<Alert> for stored::Alert {
    fn from(Alert { name, when, hold, clear_when, window, labels: _ }: Alert) -> Self {
        Self { name, when, hold, clear_when, window }
    }
}

impl From<stored::Alert> for Alert {
    fn from(stored::Alert { name, when, hold, clear_when, window }: stored::Alert) -> Self {
        Self { name, when, hold, clear_when, window, labels: Labels::new() }
    }
}
