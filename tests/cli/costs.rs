//! What the summary, `--stats` and the report say that a job cost.

use serde_json::Value;

use crate::harness::Scratch;
use crate::readings::{csv, readings};

const ROWS: &str = "in.csv --site site --time time --window 40s --stats stats.json";
const QUIET: &str = "--when 'count(*) > 100000' --name quiet";
const BUSY: &str = "--when 'var_pop(load) > 70' --name busy";

fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or_else(|| panic!("{value} is not a count"))
}

/// The figure that follows a phrase, without its commas.
fn figure_after(text: &str, phrase: &str) -> u64 {
    let rest = text.split_once(phrase).unwrap_or_else(|| panic!("no {phrase:?} in: {text}")).1;
    rest.split(' ').next().unwrap().replace(',', "").parse().unwrap()
}

#[test]
fn a_strategy_that_costs_more_than_shipping_is_said_to_have_lost() {
    let scratch = Scratch::with("in.csv", &csv(&readings(1, 2_000)));
    let job = format!("watch {ROWS} {BUSY} --strategy sphere --report page.html");
    scratch.run(&job).says(0, &["Monitoring lost in"]);
    let stats = scratch.json("stats.json");
    assert!(count(&stats["payload_bytes"]) > count(&stats["shipping_bytes"]), "{stats}");
    assert!(scratch.read("page.html").contains("Monitoring lost in"));
    assert!(!scratch.run(&format!("watch {ROWS} {QUIET}")).says(0, &["times fewer"]).stderr.contains("lost"));
}

#[test]
fn the_dearest_rule_is_named_first_and_the_report_links_to_each_rule() {
    let scratch = Scratch::with("in.csv", &csv(&readings(2, 2_000)));
    let summary = scratch.run(&format!("watch {ROWS} {QUIET} {BUSY} --report page.html")).says(0, &[]).stderr;
    let dearest = summary.split_once("Of 2 rules, these cost most:\n").unwrap().1.lines().next().unwrap();
    assert!(dearest.ends_with(": busy"), "{summary}");

    let stats = scratch.json("stats.json");
    let [quiet, busy] = &stats["rules"].as_array().unwrap()[..] else { panic!("{stats}") };
    assert_eq!([&quiet["rule"], &busy["rule"]], ["quiet", "busy"]);
    assert_eq!(figure_after(dearest, "  "), busy["messages"]);
    for field in ["messages", "payload_bytes"] {
        assert!(count(&quiet[field]) + count(&busy[field]) <= count(&stats[field]), "{stats}");
    }

    let page = scratch.read("page.html");
    for expected in [r##"<a href="#section-1">busy</a>"##, r#"id="section-1">busy<"#, "<code>var_pop(load) &gt; 70<"] {
        assert!(page.contains(expected), "{expected}");
    }
}

#[test]
fn a_sketch_is_compared_with_nothing() {
    let scratch = Scratch::with("in.csv", &csv(&readings(4, 500)));
    let ended = scratch.run(&format!("sketch {ROWS} --value 'approx_count_distinct(port)'"));
    assert!(!ended.says(0, &["Sent synopses of 500 rows"]).stderr.contains("shipping"));
    assert_eq!(scratch.json("stats.json").get("shipping_bytes"), Some(&Value::Null));
}
