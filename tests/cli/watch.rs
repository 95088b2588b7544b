//! What `watch` answers, flag by flag.

use serde_json::json;

use crate::harness::{Scratch, assert_same_cost, changes};
use crate::readings::{SITES, crossings, csv, readings, variances};

const LOADS: &str = "t,site,service,x\n1,a,web,1\n2,b,db,2\n3,a,web,30\n4,b,db,4\n5,a,web,1\n6,b,db,40\n";

#[test]
fn every_strategy_gives_the_central_answer_on_any_number_of_workers() {
    let rows = readings(1, 2_000);
    let (scratch, expected) = (Scratch::with("in.csv", &csv(&rows)), crossings(&variances(&rows, 40), 70.123));
    assert!(expected.len() > 10 && expected.iter().any(|change| change.ends_with("undefined")));
    for strategy in ["auto", "central", "sphere", "ellipsoid", "sphere-internal", "ellipsoid-internal"] {
        let job = format!("watch in.csv --site site --time time --window 40s --strategy {strategy} --stats stats.json");
        let [one, three] = ["--workers 1", "--workers 3 --verify"].map(|flags| {
            let lines = scratch.run(&format!("{job} {flags} --when 'var_pop(load) > 70.123'")).lines();
            (lines, scratch.json("stats.json"))
        });
        assert_eq!(changes(&one.0), expected, "{strategy}");
        assert_eq!(one.0, three.0, "{strategy}");
        assert_same_cost(&one.1, &three.1);
    }
}

#[test]
fn stats_count_rows_sites_nulls_and_messages() {
    let rows = readings(2, 1_000);
    let scratch = Scratch::with("in.csv", &(csv(&rows) + "9999,s0,web,1,oops\n"));
    let job = "watch in.csv --site site --when 'avg(load) > 90' --on-bad-row skip --stats stats.json";
    scratch
        .run(&format!("{job} --strategy central --rejects bad.jsonl"))
        .says(0, &["1,000 rows at 6 sites", "rejected 1"]);
    let (stats, nulls) = (scratch.json("stats.json"), rows.iter().filter(|row| row.load.is_none()).count() as u64);
    for (name, value) in
        [("rows", 1_000), ("rejected_rows", 1), ("sites", SITES), ("messages", 1_000), ("socket_bytes", 0)]
    {
        assert_eq!(stats[name], value, "{name}");
    }
    assert_eq!((&stats["null_values"]["load"], &scratch.json("bad.jsonl")["line"]), (&json!(nulls), &json!(1_002)));

    assert_eq!(scratch.run(&format!("{job} --quiet")).says(0, &[]).stderr, "");
    assert!(scratch.json("stats.json")["messages"].as_u64().unwrap() < 250);
}

#[test]
fn several_rules_come_in_order_of_tick_then_rule() {
    let scratch = Scratch::with("in.csv", LOADS);
    let job = "watch in.csv --site site --window 1 --when 'sum(x) > 33' --when 'max(x) > 20'";
    assert_eq!(scratch.changes(job)[..3], ["1 sum(x) > 33 ok", "1 max(x) > 20 ok", "3 max(x) > 20 firing"]);
    assert_eq!(
        scratch.changes(&format!("{job} --name total --name peak --from 3")),
        ["3 total ok", "3 peak firing", "4 total firing", "5 total ok", "5 peak ok", "6 total firing", "6 peak firing"]
    );
}

#[test]
fn keys_have_their_own_windows_and_where_keeps_row_numbers() {
    let (scratch, job) = (Scratch::with("in.csv", LOADS), "watch in.csv --window 1 --when 'avg(x) > 10' --verify");
    let by_service = scratch.changes(&format!("{job} --by service"));
    assert_eq!(by_service, ["1 web ok", "2 db ok", "3 web firing", "5 web ok", "6 db firing"]);
    assert_eq!(scratch.changes(&format!("{job} --from 2 --where \"service = 'db'\"")), ["2 ok", "6 firing"]);
}

#[test]
fn for_passes_over_a_spike_and_fires_between_rows() {
    let scratch = Scratch::with("in.csv", "t,x\n0,1\n10,9\n14,1\n20,9\n40,1\n");
    let job = "watch in.csv --time t --window 1 --when 'avg(x) > 5' --for 5s --verify";
    assert_eq!(scratch.changes(job), ["0 ok", "25 firing", "40 ok"]);
}

#[test]
fn missing_data_is_undefined_and_never_a_recovery() {
    let scratch = Scratch::with("in.csv", "t,x\n0,9\n1,4\n2,NA\n3,4\n10,4\n11,1\n12,4\n");
    let job = "watch in.csv --time t --window 1s --when 'avg(x) > 5' --clear-when 'avg(x) < 2' --verify";
    let lines = scratch.run(job).lines();
    assert_eq!(changes(&lines), ["0 firing", "2 undefined", "3 firing", "4 undefined", "10 firing", "11 ok"]);
    assert!(lines.iter().all(|line| line["value"].is_null() == (line["state"] == "undefined")));
}

#[test]
fn an_alert_names_the_site_that_moved_it() {
    let row = |t: u32| format!("s{},{}\n", t % 5, if t > 500 && t % 5 == 3 { 500 } else { 10 + t % 3 });
    let scratch = Scratch::with("in.csv", &format!("site,x\n{}", (1..1_000).map(row).collect::<String>()));
    let lines = scratch.run("watch in.csv --site site --window 20 --when 'avg(x) > 50'").lines();
    assert_eq!((lines.len(), &lines[1]["state"], &lines[1]["sites"][0]), (2, &json!("firing"), &json!("s3")));
}

#[test]
fn files_are_sites_and_are_merged_by_time() {
    let scratch = Scratch::with("a.csv", "t;x\n2024-03-01 10:00;1,5\n2024-03-01 12:00;1,5\n");
    scratch.write("b.jsonl", "{\"t\": \"2024-03-01T12:00:00+01:00\", \"x\": 20}\n");
    let lines = scratch.run("watch a.csv b.jsonl --time t --window 30m --when 'sum(x) > 5'").lines();
    let expected = ["10:00:00Z ok", "10:30:00Z undefined", "11:00:00Z firing", "11:30:00Z undefined", "12:00:00Z ok"];
    assert_eq!(changes(&lines), expected.map(|change| format!("2024-03-01T{change}")));
    assert_eq!(lines[2]["sites"][0], "b.jsonl");
}

#[test]
fn each_format_holds_the_same_answers() {
    let scratch = Scratch::with("in.csv", "site,x\na,1\na,21\n");
    let job = "watch in.csv --site site --when 'avg(x) > 5' --strategy central --format";
    let expected = json!({"at": 2, "state": "firing", "value": 11.0, "sites": ["a"]});
    assert_eq!(scratch.run(&format!("{job} jsonl")).lines()[1], expected);

    let table = scratch.run(&format!("{job} table")).text();
    assert_eq!(table.split_whitespace().collect::<Vec<_>>().join(" "), "at state value sites 1 ok 1 a 2 firing 11 a");

    assert_eq!(scratch.run(&format!("{job} csv --output out.csv")).text(), "");
    let written = scratch.read("out.csv");
    let cells: Vec<_> = written.lines().map(|line| line.split(',').take(3).collect::<Vec<_>>()).collect();
    assert_eq!(cells, [["at", "state", "value"], ["1", "ok", "1.0"], ["2", "firing", "11.0"]]);
}

#[test]
fn a_job_file_stands_for_flags_and_yields_to_them() {
    let scratch = Scratch::new();
    std::fs::create_dir(scratch.path("jobs")).unwrap();
    scratch.write("jobs/in.csv", LOADS);
    let rules = "[[rule]]\nname = 'high'\nwhen = 'avg(x) > 10'\nclear-when = 'avg(x) < 2'\n\
                 [[rule]]\nname = 'long'\nwhen = 'avg(x) > 3'\nfor = '1'\n";
    scratch.write("jobs/job.toml", format!("files = ['in.csv']\nwindow = 1\n{rules}"));
    let expected =
        ["1 high ok", "1 long ok", "3 high firing", "4 long firing", "5 high ok", "5 long ok", "6 high firing"];
    assert_eq!(scratch.changes("watch --job jobs/job.toml"), expected);
    assert_eq!(scratch.changes("watch --job jobs/job.toml --window 6 --when 'sum(x) > 35'"), ["1 ok", "4 firing"]);

    scratch.write("jobs/job.toml", format!("files = ['in.csv']\nwindwo = 1\n{rules}"));
    scratch.run("watch --job jobs/job.toml").says(2, &["job.toml", "line 2", "windwo", "window"]);
}
