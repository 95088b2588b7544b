//! Members and partial answers in each format, the webhook, the metrics and the status page.

use std::net::TcpListener;

use super::{Fleet, LEVEL};
use crate::serving::{await_metrics, get, serve_one};

/// The output of a hub that loses the agent `b`, which ends an alert.
fn output_of_a_loss(format: &str) -> String {
    let fleet = Fleet::new();
    let _hub = fleet.hub(&format!("{LEVEL} --agents 2 --peer-timeout 2s --format {format}"));
    let _a = fleet.agent("a", "");
    let b = fleet.agent("b", "");
    let await_word = |word| {
        fleet.write_until(&[("a", 10), ("b", 200)], word, || Some(fleet.output()).filter(|it| it.contains(word)))
    };
    await_word("firing");
    drop(b);
    await_word("ok")
}

#[test]
fn csv_has_columns_for_members_and_the_missing() {
    let output = output_of_a_loss("csv");
    assert!(output.starts_with("at,agent,member,state,value,sites,partial,missing\n"), "{output}");
    assert!(output.contains(",b,false,,,,,\n") && output.ends_with(",true,\"[\"\"b\"\"]\"\n"), "{output}");
}

#[test]
fn a_table_has_them_too() {
    let output = output_of_a_loss("table");
    let rows: Vec<Vec<&str>> = output.lines().map(|line| line.split_whitespace().collect()).collect();
    assert_eq!(rows[0], ["at", "agent", "member", "state", "value", "sites", "partial", "missing"]);
    assert!(
        rows.iter().any(|row| row[1..] == ["b", "no"]) && rows[rows.len() - 1].ends_with(&["yes", "b"]),
        "{output}"
    );
}

#[test]
fn the_webhook_gets_members_as_well_as_answers() {
    let fleet = Fleet::new();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let _hub = fleet.hub(&format!("{LEVEL} --webhook http://{}/alerts", listener.local_addr().unwrap()));
    let _agent = fleet.agent("a", "");
    fleet.bring_about("firing", &[("a", 90)]);
    let posted = [(); 2].map(|()| serve_one(&listener, "200 OK"));
    assert_eq!(posted[..], fleet.lines()[..2]);
    assert_eq!(posted[0]["agent"], "a");
}

#[test]
fn metrics_and_the_page_show_rules_and_members_and_keep_names_as_text() {
    let fleet = Fleet::new();
    let hub = fleet.hub(&format!("{LEVEL} --name load --agents 2 --peer-timeout 2s --metrics 127.0.0.1:0"));
    assert!(get(&hub, "/").contains("<h1>geomon serve</h1>"));
    fleet.provide("b");
    let _a = fleet.agent("a", "");
    let b = fleet.dial("b --follow --id '<script>\"b'");
    let levels = [("a", 10), ("b", 200)];
    fleet.bring_about("firing", &levels);
    let series = r#"geomon_agent_member{agent="<script>\"b"}"#;
    let metrics = await_metrics(
        &hub,
        &[&format!("{series} 1"), "geomon_members 2", r#"geomon_state{rule="load",state="firing"} 1"#],
    );
    for name in [r#"agent_lag_seconds{agent="a"} "#, r#"agent_bytes_total{agent="a"} "#, "last_answered_tick "] {
        assert!(metrics.contains(&format!("\ngeomon_{name}")), "{name} is not in {metrics}");
    }
    assert!(get(&hub, "/").contains("Firing: load."));

    drop(b);
    fleet.bring_about("ok", &levels);
    await_metrics(&hub, &[&format!("{series} 0"), "geomon_members 1"]);
    let page = get(&hub, "/");
    assert!(page.contains("Content-Type: text/html") && page.contains("<svg"), "{page}");
    assert!(page.contains("leave out the rows of &lt;script&gt;&quot;b") && !page.contains("<script"), "{page}");
}
