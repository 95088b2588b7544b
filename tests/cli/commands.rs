//! `demo`, `track`, `compare`, the reports and the help.

use serde_json::Value;

use crate::harness::{Scratch, changes};
use crate::readings::{csv, readings, variances};

const ROWS: &str = "in.csv --site site --time time --window 40s";

#[test]
fn the_demo_needs_no_file_and_is_right_and_cheap() {
    let scratch = Scratch::new();
    let ended = scratch.run("demo --stats stats.json").says(0, &["336,776 rows at 3 sites", "times fewer"]);
    let (shown, stats) = (changes(&ended.lines()), scratch.json("stats.json"));
    assert!(shown.iter().any(|change| change.ends_with("firing")) && shown.last().unwrap().ends_with("ok"));
    assert!(stats["messages"].as_u64().unwrap() < 336_776 / 10, "{stats}");
    assert_eq!(scratch.changes("demo --verify --workers 2"), shown);
}

#[test]
fn a_tracked_value_is_within_its_error_at_every_tick() {
    let rows = readings(3, 2_000);
    let (scratch, exact) = (Scratch::with("in.csv", &csv(&rows)), variances(&rows, 40));
    for (flag, absolute, relative) in [("--abs-error 15", 15.0, 0.0), ("--rel-error 0.2", 0.0, 0.2)] {
        let lines = scratch.run(&format!("track {ROWS} --value 'var_pop(load)' {flag} --verify")).lines();
        assert!(lines.len() < exact.len() / 2, "{flag}: {} lines", lines.len());
        for &(tick, exact) in &exact {
            let shown = lines.iter().rfind(|line| line["at"].as_u64().unwrap() <= tick).unwrap()["value"].as_f64();
            let is_close = |(shown, exact): (f64, f64)| (shown - exact).abs() <= absolute + relative * exact + 1e-6;
            assert!(shown.zip(exact).map_or(shown == exact, is_close), "{flag}, at {tick}: {shown:?} for {exact:?}");
        }
    }
}

#[test]
fn compare_gives_the_cost_that_watch_has() {
    let scratch = Scratch::with("in.csv", &csv(&readings(4, 600)));
    let job = format!("compare {ROWS} --value 'avg(load)' --thresholds 60,75.5");
    let lines = scratch.run(&job).lines();
    assert_eq!(lines.len(), 2 * 8);
    let is_real = |line: &&Value| line["strategy"] != "hull" && line["strategy"] != "periodic";
    for line in lines.iter().filter(is_real) {
        let flags = format!("--when 'avg(load) > {}' --strategy {}", line["threshold"], line["strategy"]);
        scratch.run(&format!("watch {ROWS} {flags} --stats stats.json")).says(0, &[]);
        assert_eq!(line["messages"], scratch.json("stats.json")["messages"], "{line}");
    }
    let chosen: Vec<_> = lines.iter().filter(|line| line["strategy"] == "hull").cloned().collect();
    assert_eq!(scratch.run(&format!("{job} --strategies hull")).lines(), chosen);
}

#[test]
fn a_report_is_one_page_in_which_the_users_text_stays_text() {
    let scratch = Scratch::with("in.csv", &csv(&readings(5, 600)).replace("s0", "<b>s0</b>"));
    for (job, shows) in [
        ("watch --when 'avg(load) > 60' --name overload", ["overload", "firing", "&lt;b&gt;s0"]),
        ("track --value 'avg(load)' --abs-error 3", ["avg(load)", "600", "&lt;b&gt;s0"]),
        ("compare --value 'avg(load)' --thresholds 55,60", ["avg(load)", "600", "ellipsoid-internal"]),
    ] {
        scratch.run(&format!("{job} {ROWS} --report page.html")).says(0, &[]);
        let page = scratch.read("page.html");
        assert!(shows.iter().chain(&["<svg", "<polyline"]).all(|text| page.contains(text)), "{job}");
        assert!(!["<b>s0", "<script", "<link", "src="].iter().any(|text| page.contains(text)), "{job}");
    }
}

#[test]
fn help_has_examples_and_completions_know_the_flags() {
    let scratch = Scratch::new();
    for command in ["watch", "track", "compare", "diffuse"] {
        assert!(
            scratch.run(&format!("{command} --help")).text().contains(&format!("\n  geomon {command} ")),
            "{command}"
        );
    }
    for shell in ["bash", "zsh", "fish"] {
        let script = scratch.run(&format!("completions {shell}")).text();
        assert!(["watch", "clear-when", "sphere-internal"].iter().all(|word| script.contains(word)), "{shell}");
    }
}
