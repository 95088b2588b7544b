use std::time::{Duration, Instant, SystemTime};

use serde_json::Value;

use super::form::{Form, identity};
use super::outbox::{Outbox, ROOM};
use super::pacing::Pacing;
use super::receiver::{Receiver, Setback, retry_after};
use crate::checkpoint::stored::{Content, Notice};
use crate::failure::Failure;
use crate::job::{Webhook, WebhookFormat};

fn notice(key: &str) -> Notice {
    Notice { name: "high".into(), key: Some(key.into()), ..Notice::default() }
}

fn body(format: WebhookFormat, notice: Notice) -> Value {
    serde_json::from_str(&Form { format, routing_key: None }.body(&Content::Notice(Box::new(notice)))).unwrap()
}

#[test]
fn a_full_outbox_keeps_the_post_on_its_way_and_the_latest_of_each_subject() {
    let mut outbox = Outbox::default();
    let mut push = |subject: &str, text: String| outbox.push(subject.into(), Content::Line(text));
    push("flapping", "first".into());
    push("steady", "only".into());
    let overflows = (2..=ROOM).filter(|number| push("flapping", number.to_string())).count();
    assert_eq!((overflows, outbox.tally().superseded), (1, ROOM as u64 - 2));
    for text in ["first", "only", &ROOM.to_string()] {
        assert_eq!(outbox.first().unwrap().content, Content::Line(text.into()));
        outbox.settle_first(true);
    }
    assert_eq!(outbox.first(), None);
}

#[test]
fn an_alert_is_renewed_only_between_its_start_and_its_end() {
    let mut outbox = Outbox::default();
    outbox.push("a".into(), Content::Notice(Box::new(notice("a"))));
    assert_eq!(outbox.standing(), []);
    outbox.settle_first(true);
    assert_eq!(outbox.standing(), [notice("a")]);
    outbox.push("a".into(), Content::Notice(Box::new(Notice { ended: Some(1), ..notice("a") })));
    outbox.settle_first(true);
    assert_eq!(outbox.standing(), []);
}

#[test]
fn attempts_are_at_most_30_seconds_apart_unless_the_server_asks_for_more() {
    let now = Instant::now();
    let limit = Duration::from_secs(30);
    let mut pacing = Pacing::default();
    for _ in 0..100 {
        pacing.note_failure(&Setback { is_timeout: true, ..Setback::default() }, now, now);
        assert!(pacing.timeout < limit && pacing.next_attempt(false).unwrap() < now + limit);
    }
    pacing.note_failure(&Setback { retry_after: Some(4 * limit), ..Setback::default() }, now, now);
    assert_eq!(pacing.next_attempt(true), Some(now + 4 * limit));
    pacing.note_answer(Duration::ZERO);
    assert_eq!(pacing.next_attempt(false), None);
}

#[test]
fn retry_after_is_seconds_or_a_date() {
    let now = SystemTime::UNIX_EPOCH + Duration::from_secs(60);
    let texts = ["7", "Thu, 01 Jan 1970 00:03:00 GMT", "Thu, 01 Jan 1970 00:00:01 GMT", "soon", "18446744073709551615"];
    let seconds = texts.map(|text| retry_after(text, now).map(|wait| wait.as_secs()));
    assert_eq!(seconds, [Some(7), Some(120), None, None, Some(86_400)]);
}

#[test]
fn long_keys_stay_apart_and_within_the_limits_of_pagerduty() {
    let long = |middle| Notice { name: "語".repeat(900), ..notice(&format!("{0}{middle}{0}", "é".repeat(300_000))) };
    assert_ne!(identity(&long("a")), identity(&long("b")));
    let event = body(WebhookFormat::PagerDuty, long("a"));
    assert!(event["payload"]["summary"].as_str().unwrap().len() <= 1024);
    assert!(event["dedup_key"].as_str().unwrap().len() <= 255 && event.to_string().len() < 512_000);
}

#[test]
fn slack_gets_a_key_as_text_on_one_line() {
    let message = body(WebhookFormat::Slack, notice("<!channel> & <@U1>\n[RESOLVED]"));
    let first_line = message["text"].as_str().unwrap().lines().next();
    assert_eq!(first_line, Some(r"[FIRING] high for &lt;!channel&gt; &amp; &lt;@U1&gt;\n[RESOLVED]"));
    assert_eq!(message["mrkdwn"], false);
}

#[test]
fn a_bad_url_or_header_is_refused_and_not_repeated() {
    let good = "http://127.0.0.1/";
    for (url, header) in [
        ("127.0.0.1:80/hush", "A: b"),
        ("ftp://127.0.0.1/hush", "A: b"),
        ("http://", "A: b"),
        (good, "hush"),
        (good, "hush hush: x"),
        (good, "A: hush\r\nB: c"),
        (good, "A:"),
        (good, "Content-Length: 1"),
    ] {
        let headers = vec![header.to_owned()];
        let webhook = Webhook { url: url.into(), format: WebhookFormat::Json, headers, routing_key: None };
        assert!(
            matches!(Receiver::new(&webhook), Err(Failure::Invalid(why)) if !why.contains("hush")),
            "{url} {header}"
        );
    }
}
