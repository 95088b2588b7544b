//! The flags that say where alerts are posted, and how they are labelled.

use serde_json::Value;

use super::choices::one_of;
use crate::failure::Failure;
use crate::job::{Ask, Labels, Webhook, WebhookFormat};

pub(super) const DELIVERY: &str = "Delivery";
const ROUTING_KEY_VARIABLE: &str = "GEOMON_ROUTING_KEY";
const FORMATS: &[(WebhookFormat, &[&str])] = &[
    (WebhookFormat::Json, &[WebhookFormat::Json.name()]),
    (WebhookFormat::Alertmanager, &[WebhookFormat::Alertmanager.name()]),
    (WebhookFormat::Slack, &[WebhookFormat::Slack.name()]),
    (WebhookFormat::PagerDuty, &[WebhookFormat::PagerDuty.name()]),
];
/// These tell one alert from another.
const OWN_LABELS: [&str; 2] = ["alertname", "key"];

/// No secret has a parser here, since clap would repeat a value that it refused.
#[derive(clap::Args, Clone, Debug)]
pub(super) struct WebhookArgs {
    /// Post the answers here, and try again until they are taken
    #[arg(long, value_name = "URL", help_heading = DELIVERY)]
    webhook: Option<String>,
    /// json posts each line; the others post the starts and ends of alerts [default: json]
    #[arg(long, value_name = "FORMAT", requires = "webhook", value_parser = one_of(FORMATS), help_heading = DELIVERY)]
    webhook_format: Option<WebhookFormat>,
    /// A header for each post; in a job file, ${NAME} stands for a variable of the environment
    #[arg(long, value_name = "NAME: VALUE", requires = "webhook", help_heading = DELIVERY)]
    webhook_header: Vec<String>,
    /// PagerDuty's integration key [default: GEOMON_ROUTING_KEY, in the environment]
    #[arg(long, value_name = "KEY", requires = "webhook", help_heading = DELIVERY)]
    webhook_routing_key: Option<String>,
    /// A label for every alert, or a JSON object of several
    #[arg(long, value_name = "NAME=VALUE", value_parser = parse_labels, help_heading = DELIVERY)]
    labels: Vec<Labels>,
}

impl WebhookArgs {
    pub(super) fn labels(&self) -> Labels {
        self.labels.iter().flat_map(Labels::clone).collect()
    }

    /// `has_agents` says that the job is a hub, whose missing agents are alerts.
    pub(super) fn check(self, ask: &Ask, has_agents: bool) -> Result<Option<Webhook>, Failure> {
        let Some(url) = self.webhook else { return Ok(None) };
        let format = self.webhook_format.unwrap_or(WebhookFormat::Json);
        if format != WebhookFormat::Json && ask.alerts().is_empty() && !has_agents {
            let name = format.name();
            return Err(Failure::Invalid(format!(
                "--webhook-format {name} posts alerts, which only watch and serve have; json posts values"
            )));
        }
        if format != WebhookFormat::PagerDuty && self.webhook_routing_key.is_some() {
            return Err(Failure::Invalid("--webhook-routing-key is for --webhook-format pagerduty".into()));
        }
        let routing_key = self.webhook_routing_key.or_else(|| std::env::var(ROUTING_KEY_VARIABLE).ok());
        let routing_key = routing_key.map(|key| key.trim().to_owned()).filter(|key| !key.is_empty());
        Ok(Some(Webhook { url, format, headers: self.webhook_header, routing_key }))
    }
}

/// Reads `NAME=VALUE`, a JSON object, or nothing.
pub(super) fn parse_labels(text: &str) -> Result<Labels, String> {
    let labels = match text.split_once('=') {
        _ if text.is_empty() => Labels::new(),
        _ if text.starts_with('{') => labels_of_object(text)?,
        Some((name, value)) => Labels::from([(name.to_owned(), value.to_owned())]),
        None => return Err("give a name and a value, as in team=storage".into()),
    };
    for name in labels.keys() {
        check_label_name(name)?;
    }
    Ok(labels)
}

fn labels_of_object(text: &str) -> Result<Labels, String> {
    let object: serde_json::Map<String, Value> = serde_json::from_str(text).map_err(|error| error.to_string())?;
    let label = |(name, value)| match value {
        Value::String(text) => Ok((name, text)),
        Value::Number(_) | Value::Bool(_) => Ok((name, value.to_string())),
        _ => Err(format!("the label {name:?} takes text or a number")),
    };
    object.into_iter().map(label).collect()
}

fn check_label_name(name: &str) -> Result<(), String> {
    let starts_well = name.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_');
    if !starts_well || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
        return Err(format!("a label's name has letters, digits and _, and starts with no digit, unlike {name:?}"));
    }
    if OWN_LABELS.contains(&name) || name.starts_with("__") {
        return Err(format!("the label {name:?} is reserved"));
    }
    Ok(())
}
