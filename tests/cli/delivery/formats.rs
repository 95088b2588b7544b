//! Which starts and ends are posted, and in what form.

use serde_json::json;

use super::{Hook, OK, RULE};
use crate::harness::Scratch;

fn headlines(rows: &str, flags: &str) -> Vec<String> {
    let hook = Hook::new(OK);
    Scratch::with("in.csv", rows).run(&format!("watch in.csv {flags} {}", hook.flags("slack"))).says(0, &[]);
    hook.headlines()
}

#[test]
fn a_gap_in_the_data_neither_ends_an_alert_nor_starts_it_again() {
    assert_eq!(headlines("x\n1\n9\nNA\n9\nNA\n", RULE), ["[FIRING] high"]);
    assert_eq!(headlines("x\n9\nNA\n1\nNA\n1\n", RULE), ["[FIRING] high", "[RESOLVED] high"]);
}

#[test]
fn an_undefined_alert_ends_just_when_its_key_is_gone() {
    let later: String = (2..200).map(|time| format!("{time},stays,NA\n")).collect();
    let rows = format!("t,k,x\n1,goes,9\n1,stays,9\n{later}");
    for condition in ["--when", "--having"] {
        for strategy in ["auto", "central"] {
            let flags =
                format!("--time t --window 5s --by k --name high {condition} 'avg(x) > 5' --strategy {strategy}");
            let expected = ["[FIRING] high for goes", "[FIRING] high for stays", "[RESOLVED] high for goes"];
            assert_eq!(headlines(&rows, &flags), expected, "{flags}");
        }
    }
}

#[test]
fn a_group_that_is_undefined_ends_when_it_recovers_or_goes() {
    let flags = "--window 1 --by k --name high --having 'avg(x) > 5'";
    for last in ["a,1", "b,1"] {
        let rows = format!("k,x\na,9\na,NA\n{last}\n");
        assert_eq!(headlines(&rows, flags), ["[FIRING] high for a", "[RESOLVED] high for a"], "{last}");
    }
}

#[test]
fn two_rules_of_one_text_are_two_alerts() {
    let flags = "--window 1 --when 'avg(x) > 5' --when 'avg(x) > 5' --for 0 --for 1";
    assert_eq!(headlines("x\n9\n9\n", flags), ["[FIRING] avg(x) &gt; 5", "[FIRING] avg(x) &gt; 5 (2)"]);
}

#[test]
fn pagerduty_gets_labels_and_secrets_from_a_job_file_and_nothing_else_does() {
    let hook = Hook::new(OK);
    let scratch = Scratch::with("in.csv", "k,x\na,9\nb,9\na,1\n");
    scratch.write(
        "job.toml",
        "webhook = 'http://${HOOK}'\nwebhook-format = 'pagerduty'\nwebhook-header = ['Authorization: Bearer ${TOKEN}']\n\
         labels = { team = 'storage', severity = 'info' }\nby = 'k'\nwindow = 1\n\
         [[rule]]\nname = 'high'\nwhen = 'avg(x) > 5'\nlabels = { severity = 'critical' }\n",
    );
    let job = "geomon watch in.csv --job job.toml --checkpoint state --stats stats.json --report page.html";
    let job = format!("HOOK={}/hush GEOMON_ROUTING_KEY=hush-key {job}", hook.address);
    scratch.start_script(&job).finish().says(2, &["line 3: webhook-header needs TOKEN"]);
    let said = scratch.start_script(&format!("TOKEN=hush-token {job}")).finish().says(0, &[]).stderr;

    let events = hook.taken();
    let actions: Vec<_> = events.iter().map(|event| event["event_action"].as_str().unwrap()).collect();
    assert_eq!(actions, ["trigger", "trigger", "resolve"]);
    assert!(events[0]["dedup_key"] == events[2]["dedup_key"] && events[0]["dedup_key"] != events[1]["dedup_key"]);
    assert!(events.iter().all(|event| event["routing_key"] == "hush-key"));
    let payload = &events[0]["payload"];
    assert_eq!(payload["severity"], "critical");
    let details = ["alertname", "key", "value", "team"].map(|name| &payload["custom_details"][name]);
    assert_eq!(details, ["high", "a", "9", "storage"]);
    assert!(hook.requests()[0].head.contains("authorization: bearer hush-token"));

    assert!(!said.contains("hush"), "{said}");
    assert_eq!(scratch.start_script("grep -r hush state stats.json page.html").finish().status, Some(1));
}

#[test]
fn a_resumed_job_renews_its_alerts_and_ends_those_of_rules_that_are_gone() {
    let hook = Hook::new(OK);
    let scratch = Scratch::with("in.csv", "x\n9\n9\n");
    let job = format!("watch in.csv {RULE} --checkpoint state --allow-changes {}", hook.flags("alertmanager"));
    let others = "--name removed --when 'avg(x) > 1' --name before --when 'avg(x) > 2'";
    scratch.run(&format!("{job} {others}")).says(0, &[]);
    let first = hook.taken();
    scratch.run(&format!("{job} --name after --when 'avg(x) > 2'")).says(0, &[]);

    let alerts = hook.taken().split_off(first.len()).into_iter().flat_map(|body| body.as_array().unwrap().clone());
    let states = alerts.map(|alert| {
        let ends: jiff::Timestamp = alert["endsAt"].as_str().unwrap().parse().unwrap();
        (alert["labels"]["alertname"].as_str().unwrap().to_owned(), json!(ends > jiff::Timestamp::now()))
    });
    let is_firing = serde_json::Value::Object(states.collect());
    assert_eq!(is_firing, json!({"high": true, "removed": false, "before": false, "after": true}));
}

#[test]
fn a_webhook_that_is_added_hears_of_what_is_firing() {
    let hook = Hook::new(OK);
    let scratch = Scratch::with("in.csv", "x\n9\n9\n");
    let job = format!("watch in.csv {RULE} --checkpoint state");
    scratch.run(&job).says(0, &[]);
    scratch.run(&format!("{job} {}", hook.flags("slack"))).says(0, &[]);
    assert_eq!(hook.headlines(), ["[FIRING] high"]);
}

#[test]
fn what_no_receiver_could_take_is_refused_at_the_start() {
    let hook = Hook::new(OK);
    let scratch = Scratch::with("in.csv", "x\n9\n");
    let slack = hook.flags("slack");
    scratch.run(&format!("track in.csv --value 'avg(x)' --abs-error 1 {slack}")).says(2, &["only watch and serve"]);
    scratch.run(&format!("watch in.csv {RULE} {slack} --labels my-team=a")).says(2, &["letters, digits and _"]);
    scratch.run(&format!("watch in.csv {RULE} {slack} --labels alertname=a")).says(2, &["is reserved"]);
    assert!(hook.requests().is_empty());
}
