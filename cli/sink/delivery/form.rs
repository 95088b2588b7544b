//! A post in the form that its receiver takes.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};
use xxhash_rust::xxh3::xxh3_128;

use crate::checkpoint::stored::{Content, Evidence, Notice};
use crate::job::{Labels, WebhookFormat};
use crate::output::text::{number, shortened};

/// Alertmanager resolves an alert that it has not been sent for this long.
const LIFETIME: Duration = Duration::from_secs(300);
/// In characters, for each name, key, condition or list in a text for people.
const LONGEST_PART: usize = 400;
/// Slack splits or cuts a longer message.
const LONGEST_SLACK_TEXT: usize = 4000;
/// PagerDuty's limit.
const LONGEST_SUMMARY: usize = 1024;
const SEVERITIES: [&str; 4] = ["critical", "error", "warning", "info"];
const USUAL_SEVERITY: &str = "error";

pub(super) struct Form {
    pub format: WebhookFormat,
    pub routing_key: Option<String>,
}

impl Form {
    pub(super) fn body(&self, content: &Content) -> String {
        match (content, self.format) {
            (Content::Line(line), _) => line.clone(),
            (Content::Notice(notice), WebhookFormat::Slack) => for_slack(notice),
            (Content::Notice(notice), WebhookFormat::PagerDuty) => for_pagerduty(notice, self.routing_key.as_deref()),
            (Content::Notice(notice), _) => for_alertmanager(std::slice::from_ref(notice)),
        }
    }
}

/// The same for an alert's start and its end, in every run and release, and for no other alert.
pub(super) fn identity(notice: &Notice) -> String {
    format!("geomon-{:032x}", xxh3_128(json!(labels(notice)).to_string().as_bytes()))
}

/// For `POST /api/v2/alerts`. Alertmanager compares the times with its own clock, so they are never event times.
pub(super) fn for_alertmanager(notices: &[Notice]) -> String {
    let expires = Timestamp::now().as_millisecond() + LIFETIME.as_millis() as i64;
    let alert = |notice: &Notice| {
        let mut annotations = details(notice);
        annotations.insert("summary".into(), summary(notice));
        let ends = notice.ended.unwrap_or(expires);
        json!({
            "labels": labels(notice),
            "annotations": annotations,
            // The clock may have been set back, and an alert that ends before it starts is refused.
            "startsAt": date_time(notice.started.min(ends)),
            "endsAt": date_time(ends),
        })
    };
    notices.iter().map(alert).collect::<Value>().to_string()
}

/// For an incoming webhook. A key comes from the data, so it must not become a mention, a link or markup.
fn for_slack(notice: &Notice) -> String {
    let mut text = format!("[{}] {}", if notice.ended.is_some() { "RESOLVED" } else { "FIRING" }, summary(notice));
    let mut details = details(notice);
    details.retain(|name, _| matches!(name.as_str(), "description" | "sites" | "missing"));
    for (name, value) in details.iter().chain(&notice.labels) {
        text += &format!("\n{name}: {}", shortened(value, LONGEST_PART));
    }
    text.truncate(text.floor_char_boundary(LONGEST_SLACK_TEXT));
    let text = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    json!({"text": text, "mrkdwn": false, "unfurl_links": false, "unfurl_media": false}).to_string()
}

/// For the Events API v2.
fn for_pagerduty(notice: &Notice, routing_key: Option<&str>) -> String {
    let mut summary = summary(notice);
    summary.truncate(summary.floor_char_boundary(LONGEST_SUMMARY));
    let label = |name: &str| notice.labels.get(name).filter(|value| !value.is_empty());
    let severity = label("severity").map(|it| it.to_lowercase()).filter(|it| SEVERITIES.contains(&it.as_str()));
    let host = || rustix::system::uname().nodename().to_string_lossy().into_owned();
    let source = notice.agent.as_ref().or(label("source")).cloned().unwrap_or_else(host);
    let all_details = labels(notice).into_iter().chain(details(notice));
    let custom_details: Labels = all_details.map(|(name, value)| (name, shortened(&value, LONGEST_PART))).collect();
    let mut event = json!({
        "event_action": if notice.ended.is_some() { "resolve" } else { "trigger" },
        "dedup_key": identity(notice),
        "client": "geomon",
        "payload": {
            "summary": summary,
            "source": source,
            "severity": severity.as_deref().unwrap_or(USUAL_SEVERITY),
            "timestamp": date_time(notice.ended.unwrap_or(notice.started)),
            "custom_details": custom_details,
        },
    });
    if let Some(key) = routing_key {
        event["routing_key"] = key.into();
    }
    event.to_string()
}

/// All that tells an alert from others.
fn labels(notice: &Notice) -> Labels {
    let mut labels = notice.labels.clone();
    labels.insert("alertname".into(), notice.name.clone());
    labels.extend(notice.key.clone().map(|key| ("key".into(), key)));
    labels.extend(notice.agent.clone().map(|agent| ("agent".into(), agent)));
    labels
}

/// All that may differ between its start and its end.
fn details(notice: &Notice) -> Labels {
    let Evidence { at, value, range, sites, missing } = &notice.evidence;
    let listed = |names: &[String]| (!names.is_empty()).then(|| names.join(", "));
    let details = [
        ("description", Some(notice.description.clone())),
        ("at", at.clone()),
        ("value", value.map(|value| value.to_string())),
        ("low", range.map(|(low, _)| low.to_string())),
        ("high", range.map(|(_, high)| high.to_string())),
        ("sites", listed(sites)),
        ("missing", listed(missing)),
        ("reason", notice.reason.clone()),
    ];
    details.into_iter().filter_map(|(name, text)| Some((name.to_owned(), text?))).collect()
}

/// As in `high-load for db1, at 60000: about 9.5, proved from 5 to 14`.
fn summary(notice: &Notice) -> String {
    let Evidence { at, value, range, .. } = &notice.evidence;
    let mut text = shortened(&notice.name, LONGEST_PART);
    if let Some(subject) = notice.key.as_ref().or(notice.agent.as_ref()) {
        text += &format!(" for {}", shortened(subject, LONGEST_PART));
    }
    if let Some(at) = at {
        text += &format!(", at {at}");
    }
    match (value.map(number), range.map(|(low, high)| (number(low), number(high)))) {
        (Some(value), Some((low, high))) if low == high => text += &format!(": {value}"),
        (Some(value), Some((low, high))) => text += &format!(": about {value}, proved from {low} to {high}"),
        (Some(value), None) => text += &format!(": about {value}"),
        (None, _) => {}
    }
    if let Some(reason) = &notice.reason {
        text += &format!(": {reason}");
    }
    text
}

fn date_time(milliseconds: i64) -> String {
    Timestamp::from_millisecond(milliseconds).unwrap_or_default().to_string()
}
