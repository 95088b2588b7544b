//! What the summary, `--stats` and the report say that a job cost.

use serde_json::Value;

use crate::harness::Scratch;
use crate::readings::{csv, readings};
use crate::released::Released;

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
fn the_summary_puts_the_bytes_beside_those_that_central_really_sends() {
    let scratch = Scratch::with("in.csv", &csv(&readings(1, 2_000)));
    let shipped = scratch.run(&format!("watch {ROWS} {BUSY} --strategy central")).says(0, &[]);
    assert!(!shipped.stderr.contains("lost"), "{}", shipped.stderr);
    let central = count(&scratch.json("stats.json")["payload_bytes"]);

    let summary = scratch.run(&format!("watch {ROWS} {BUSY}")).says(0, &["the 2,000 of shipping every row"]).stderr;
    let stats = scratch.json("stats.json");
    assert!(count(&stats["shipping_bytes"]).abs_diff(central) <= central / 50, "{stats} beside {central}");
    let of_bytes = summary.lines().find(|line| line.contains(" bytes, ")).unwrap();
    assert_eq!(figure_after(of_bytes, "Sent "), stats["payload_bytes"]);
    assert_eq!(figure_after(of_bytes, " the "), stats["shipping_bytes"]);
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
fn a_rule_keeps_its_part_of_the_cost_when_the_rules_change() {
    let rows = readings(3, 2_000);
    let scratch = Scratch::with("in.csv", &csv(&rows[..1_990]));
    scratch.run(&format!("watch {ROWS} --checkpoint state {QUIET} {BUSY}")).says(0, &[]);
    let before = scratch.json("stats.json");

    scratch.write("in.csv", csv(&rows));
    let new = "--when 'count(*) > 200000' --name new";
    scratch.run(&format!("watch {ROWS} --checkpoint state --allow-changes {BUSY} {QUIET} {new}")).says(0, &[]);
    let after = scratch.json("stats.json");
    let busy = count(&before["rules"][1]["messages"]);
    assert!(busy > 100 && count(&after["rules"][0]["messages"]) >= busy, "{before} {after}");
    assert!(count(&after["rules"][2]["messages"]) < busy / 2, "{after}");
    assert!(count(&after["shipping_bytes"]) > count(&before["shipping_bytes"]) && after["uncompared_bytes"] == 0);
}

#[test]
fn after_an_upgrade_only_the_bytes_since_then_are_compared() {
    let job = Released::unpack("row-window");
    let command = job.commands[0].replace("\"--quiet\"", "") + " --stats stats.json";
    // The second start is from a checkpoint of this build, which has to remember it.
    for _ in 0..2 {
        let summary = job.scratch.run(&command).says(0, &[]).stderr;
        let stats = job.scratch.json("stats.json");
        let since = count(&stats["payload_bytes"]) - count(&stats["uncompared_bytes"]);
        assert!(count(&stats["uncompared_bytes"]) > 0, "{stats}");
        assert_eq!(figure_after(&summary, "Since the upgrade from 0.1.0: "), since);
    }
}

#[test]
fn a_sketch_is_compared_with_nothing() {
    let scratch = Scratch::with("in.csv", &csv(&readings(4, 500)));
    let ended = scratch.run(&format!("sketch {ROWS} --value 'approx_count_distinct(port)'"));
    assert!(!ended.says(0, &["Sent synopses of 500 rows"]).stderr.contains("shipping"));
    assert_eq!(scratch.json("stats.json").get("shipping_bytes"), Some(&Value::Null));
}
