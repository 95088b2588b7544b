//! Where a job posts, in what form, and what its alerts are labelled with.

use std::collections::BTreeMap;

/// By name. Each name is one that Alertmanager takes, and none is one that geomon sets itself.
pub(crate) type Labels = BTreeMap<String, String>;

/// All but the format may be secret, so this has no `Debug`, and no message or file repeats any of it.
#[derive(Clone, PartialEq)]
pub(crate) struct Webhook {
    pub url: String,
    pub format: WebhookFormat,
    /// Each as `Name: value`.
    pub headers: Vec<String>,
    /// For PagerDuty.
    pub routing_key: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum WebhookFormat {
    /// Every line, as it is printed. The others have only the starts and ends of alerts.
    Json,
    Alertmanager,
    Slack,
    PagerDuty,
}

impl WebhookFormat {
    pub(crate) const fn name(self) -> &'static str {
        match self {
            Self::Json => "json",
            Self::Alertmanager => "alertmanager",
            Self::Slack => "slack",
            Self::PagerDuty => "pagerduty",
        }
    }
}
