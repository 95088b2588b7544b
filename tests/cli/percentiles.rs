//! The report of an alert on a percentile.

use crate::harness::{Scratch, assert_same_cost, changes};
use crate::readings::{csv, readings, share};

const ROWS: &str = "--site site --time time --stats stats.json";
const SLOW: &str = "'quantile_disc(load, 0.9) > 70'";
const PLOTS_PERCENTILE: [&str; 2] = ["The percentile is plotted", "threshold 70 (dashed)"];
const PLOTS_SHARE: [&str; 2] = ["The value is the share of rows beyond 70", "threshold 0.1 (dashed)"];

#[track_caller]
fn page_with(scratch: &Scratch, phrases: [&str; 2]) -> String {
    let page = scratch.read("page.html");
    for phrase in phrases {
        assert!(page.contains(phrase), "no {phrase:?} in the page");
    }
    page
}

/// The messages that a page says its tracking took.
fn tracking_cost(page: &str) -> u64 {
    let rest = page.split_once("Tracking percentiles for this page took ").unwrap().1;
    rest.split(' ').next().unwrap().replace(',', "").parse().unwrap()
}

/// The corners of the lines that a page draws for estimates.
fn estimates(page: &str) -> Vec<&str> {
    let lines = page.lines().filter(|line| line.starts_with("<polyline") && line.contains("#0072B2"));
    lines.filter_map(|line| line.split_once("points=")).map(|(_, corners)| corners).collect()
}

#[test]
fn the_page_plots_what_track_gives_and_the_alert_is_as_without_it() {
    let scratch = Scratch::with("in.csv", &csv(&readings(1, 2_000)));
    for flags in ["", "--step 10s --where 'port > 1'"] {
        let query = format!("in.csv {ROWS} --window 40s {flags}");
        // The alert reads a column that the tracker does not.
        let job = format!("watch {query} --when {SLOW}' AND count(service) > 0'");
        let plain = scratch.run(&job).text();
        let cost = scratch.json("stats.json");
        assert_eq!(scratch.run(&format!("{job} --report page.html --workers 2")).text(), plain);
        assert_same_cost(&scratch.json("stats.json"), &cost);
        let page = page_with(&scratch, PLOTS_PERCENTILE);

        let track = format!("track {query} --value 'quantile_disc(load, 0.9)' --rel-error 0.05 --report page.html");
        scratch.run(&track).says(0, &[]);
        assert_eq!(tracking_cost(&page), scratch.json("stats.json")["messages"]);
        let tracked = scratch.read("page.html");
        assert!(!estimates(&tracked).is_empty() && estimates(&page).ends_with(&estimates(&tracked)), "{flags}");
    }
}

#[test]
fn only_process_0_need_ask_for_the_page() {
    let rows = readings(2, 2_000);
    let scratch = Scratch::with("all.csv", &csv(&rows));
    let job = format!("watch {ROWS} --window 40s --by service --having {SLOW}");
    let alone = scratch.run(&format!("{job} all.csv --report page.html")).text();
    let expected = tracking_cost(&page_with(&scratch, PLOTS_PERCENTILE));
    scratch.write("page.html", "");

    let seats = scratch.cluster::<2>();
    let processes = [(0, "--report page.html"), (1, "")].map(|(process, flags)| {
        scratch.write(&format!("{process}.csv"), share(&rows, process, 2));
        scratch.start(&format!("{job} {process}.csv {flags} {}", seats[process]))
    });
    assert_eq!(processes.map(|process| process.finish().text()), [&alone, ""]);
    assert_eq!(tracking_cost(&page_with(&scratch, PLOTS_PERCENTILE)), expected);
}

#[test]
fn a_signal_stops_the_tracker_too_and_a_resumed_job_plots_the_share() {
    let scratch = Scratch::new();
    let job = format!("watch - --time t --window 1s --when {SLOW} --checkpoint state --report page.html");
    let mut first = scratch.start(&job);
    first.send("t,load\n1,90\n2,10\n3,10\n");
    first.await_lines(2);
    first.signal("TERM");
    assert_eq!(changes(&first.wait().lines()), ["1 firing", "2 ok"]);
    page_with(&scratch, PLOTS_PERCENTILE);

    let mut second = scratch.start(&job);
    second.send("t,load\n4,90\n");
    assert_eq!(changes(&second.finish().lines()), ["4 firing"]);
    assert!(!page_with(&scratch, PLOTS_SHARE).contains("Tracking"));
}

#[test]
fn the_share_is_plotted_where_the_percentile_cannot_be_tracked() {
    let scratch = Scratch::with("in.csv", &csv(&readings(3, 2_000)));
    for (flags, remark) in [
        (format!("--window 30 --by service --having {SLOW}"), ""),
        (format!("--window 40s --rule-window 30 --by service --having {SLOW}"), ""),
        (format!("--window 40s --max-vector 8 --when {SLOW}"), "could not be tracked for this page"),
    ] {
        let job = format!("watch in.csv {ROWS} {flags}");
        assert_eq!(scratch.run(&format!("{job} --report page.html")).text(), scratch.run(&job).text());
        assert!(page_with(&scratch, PLOTS_SHARE).contains(remark), "{flags}");
    }
}
