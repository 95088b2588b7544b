//! Several windows in one job, steps and a warm-up.

use std::collections::BTreeSet;

use crate::harness::{Scratch, changes};
use crate::readings::{crossings, csv, readings, variances};

const ROWS: &str = "in.csv --site site --time time";

/// A row a second from 100 to 139, whose `x` is its time.
fn steady() -> Scratch {
    let rows: String = (100..140).map(|time| format!("{time},{time}\n")).collect();
    Scratch::with("in.csv", &format!("t,x\n{rows}"))
}

#[test]
fn the_past_is_undefined_until_the_first_row_is_that_old() {
    let job = r#"watch in.csv --time t --window 5s --when "count(*) > 2 * ago('20s', count(*))""#;
    assert_eq!(steady().changes(job), ["100 undefined", "120 firing", "122 ok"]);
}

#[test]
fn steps_are_counted_from_1970() {
    let scratch = steady();
    assert_eq!(scratch.changes("watch in.csv --time t --step 7s --when 'max(x) > 120'"), ["105 ok", "126 firing"]);
    scratch.write("in.csv", "t,x\n1969-12-31T22:10:00Z,1\n1969-12-31T23:20:00Z,9\n1970-01-01T01:30:00Z,9\n");
    let expected = ["1969-12-31T23:00:00Z ok", "1970-01-01T00:00:00Z firing", "1970-01-01T01:00:00Z undefined"];
    assert_eq!(scratch.changes("watch in.csv --time t --step 1h --window 1h --when 'avg(x) > 5'"), expected);
}

#[test]
fn a_step_has_the_state_that_a_job_without_steps_has_then() {
    let rows = readings(1, 3_000);
    let values = variances(&rows, 40);
    let at_step = |step: u64| Some((step, values.iter().rfind(|(tick, _)| *tick <= step)?.1));
    let at_steps: Vec<_> = (10..=rows.last().unwrap().time).step_by(10).filter_map(at_step).collect();
    let job = format!("watch {ROWS} --window 40s --step 10s --when 'var_pop(load) > 70.001'");
    let found = Scratch::with("in.csv", &csv(&rows)).changes(&job);
    assert!(found.len() > 10);
    assert_eq!(found, crossings(&at_steps, 70.001));
}

#[test]
fn a_warm_up_counts_time_or_else_rows() {
    let scratch = steady();
    assert_eq!(scratch.changes("watch in.csv --time t --warm-up 15s --when 'avg(x) > 0'"), ["115 firing"]);
    assert_eq!(scratch.changes("watch in.csv --warm-up 15 --when 'avg(x) > 0'"), ["16 firing"]);
    let tracked = scratch.run("track in.csv --time t --warm-up 38s --value 'count(*)' --abs-error 0").text();
    assert_eq!(tracked, "{\"at\":138,\"value\":39.0}\n{\"at\":139,\"value\":40.0}\n");
}

#[test]
fn a_job_file_has_a_step_a_warm_up_and_a_window_for_each_rule() {
    let scratch = steady();
    let rule = |name: &str, window: &str| format!("[[rule]]\nname = '{name}'\nwhen = 'min(x) > 110'\n{window}\n");
    let rules = [rule("usual", ""), rule("short", "window = '2s'")].concat();
    scratch.write(
        "job.toml",
        format!("files = 'in.csv'\ntime = 't'\nwindow = '10s'\nstep = '2s'\nwarm-up = '3s'\n{rules}"),
    );
    let start = ["104 usual ok", "104 short ok", "112 short firing"];
    assert_eq!(scratch.changes("watch --job job.toml"), [&start[..], &["120 usual firing"]].concat());
    assert_eq!(scratch.changes("watch --job job.toml --window 20s"), [&start[..], &["130 usual firing"]].concat());

    scratch.write("job.toml", format!("files = 'in.csv'\n{}", rule("rows", "window = 3")));
    assert_eq!(scratch.changes("watch --job job.toml"), ["1 rows ok", "14 rows firing"]);
}

#[test]
fn what_makes_no_sense_is_refused_by_its_flags() {
    let scratch = steady();
    let count = "--when 'count(*) > 1'";
    let lagged = r#"--when "count(*) > ago('7s', count(*))""#;
    for (flags, phrases) in [
        (lagged.to_owned(), &["--time", "ago('7s'"][..]),
        (format!("{count} --step 5"), &["--step needs --time"]),
        (format!("{count} --time t --step 0s"), &["--step cannot be 0"]),
        (format!("{count} --time t --step soon"), &["--step \"soon\""]),
        (format!("{count} --warm-up 5m"), &["--warm-up \"5m\"", "--time"]),
        (format!("{count} --time t --step 2s --window 5s"), &["--window 5s is not a multiple of --step 2s"]),
        (format!("{count} --time t --step 2s --window 6"), &["--window 6 counts rows", "--step 2s"]),
        (format!("{count} --time t --step 2s --name n --rule-window 5s"), &["\"n\"", "window 5s is not", "--step 2s"]),
        (format!("{lagged} --time t --step 2s"), &["multiple", "ago('7s'", "--step 2s"]),
    ] {
        scratch.run(&format!("watch in.csv {flags}")).says(2, phrases);
    }
    for flag in ["--step", "--warm-up", "--reference"] {
        scratch.run(&format!("sketch in.csv --time t --value 'approx_count_distinct(x)' {flag} 5")).says(2, &[flag]);
    }
}

#[test]
fn a_checkpoint_and_a_peer_must_have_the_same_step_warm_up_and_windows() {
    let scratch = steady();
    let job = "watch in.csv --time t --window 10s --when 'avg(x) > 120' --name high";
    scratch.run(&format!("{job} --checkpoint state")).says(0, &[]);
    for flag in ["--step", "--warm-up", "--rule-window"] {
        let difference = format!("{flag} was not set, and is now 5s");
        scratch.run(&format!("{job} --checkpoint state {flag} 5s")).says(2, &[&difference]);
        let [first, second] = scratch.cluster();
        for process in [format!("{job} {first} {flag} 5s"), format!("{job} {second}")].map(|it| scratch.start(&it)) {
            process.finish().says(2, &[&format!("{flag} differs"), "5s"]);
        }
    }
    scratch.run(&format!("{job} --checkpoint state --allow-changes --step 5s")).says(2, &["cannot change --step"]);
    scratch.run(&format!("{job} --checkpoint state --allow-changes --rule-window 5s")).says(0, &["was changed"]);
}

#[test]
fn every_form_is_verified() {
    let scratch = Scratch::with("in.csv", &csv(&readings(2, 1_500)));
    scratch.write("trained.csv", csv(&readings(3, 500)));
    for job in [
        r#"watch --when "avg(load) > 55 AND last('10s', avg(load)) > 60""#,
        r#"watch --when "sum(load) > 1.2 * ago('30s', sum(load))" --warm-up 1m"#,
        r#"watch --when "js(port, ago('1m', port)) > 0.3""#,
        r#"watch --when "ks(bucket(load, 30, 50, 70), last('10s', bucket(load, 30, 50, 70))) > 0.2""#,
        r#"watch --by service --having "count(*) > 1.3 * ago('40s', count(*))""#,
        "watch --when 'psi(ntile_of(load, 4), reference(ntile_of(load, 4))) > 3' --reference trained.csv",
        "watch --when 'avg(load) > reference(avg(load))' --reference trained.csv --rule-window 20s",
        "watch --when 'increase(port) > 400'",
        "track --value 'quantile_disc(load, 0.9)' --rel-error 0.1",
        "track --value 'min(load - 50)' --abs-error 3",
    ] {
        for step in ["", "--step 5s"] {
            let lines = scratch.run(&format!("{job} {ROWS} --window 40s {step} --verify")).lines();
            assert!(lines.len() > 4, "{job} {step}");
        }
    }
}

#[test]
fn a_step_of_live_input_is_answered_once_time_has_passed_it() {
    let scratch = Scratch::new();
    let mut job = scratch.start("watch - --time t --window 10s --step 10s --when 'avg(x) > 5'");
    job.send("t,x\n3,1\n10,20\n11,1\n");
    assert_eq!(changes(&job.await_lines(1)), ["10 firing"]);
    job.send("45,1\n");
    assert_eq!(changes(&job.await_lines(3)), ["10 firing", "20 ok", "30 undefined"]);

    let mut job =
        scratch.start("watch - --time t --window 500ms --step 500ms --when 'count(*) < 1' --idle-timeout 200ms");
    job.send("t\n100.1\n");
    let lines = job.await_lines(2);
    assert_eq!(changes(&lines), ["100.5 ok", "101 firing"]);
    assert_eq!(lines[1]["partial"], true);
}

#[test]
fn with_a_step_the_baselines_send_sums_and_are_called_so() {
    let rows = readings(4, 2_000);
    let scratch = Scratch::with("in.csv", &csv(&rows));
    let panes: BTreeSet<_> = rows.iter().map(|row| (row.site, row.time.div_ceil(10))).collect();
    let last_step = rows.last().unwrap().time / 10;
    let sites: BTreeSet<_> = rows.iter().map(|row| row.site).collect();
    let first_step = |site| panes.iter().find(|pane| pane.0 == site).unwrap().1;
    let every_step: u64 = sites.into_iter().map(|site| last_step + 1 - first_step(site)).sum();

    let job = format!("{ROWS} --window 40s --step 10s");
    let lines = scratch.run(&format!("compare {job} --value 'avg(load)' --thresholds 60 --report page.html")).lines();
    let messages = |name: &str| lines.iter().find(|line| line["strategy"] == name).unwrap()["messages"].clone();
    assert_eq!(messages("stepwise"), every_step);
    assert_eq!(messages("central"), panes.iter().filter(|pane| pane.1 <= last_step).count());
    assert!(scratch.read("page.html").contains("</i>stepwise</li>"));

    let watch = format!("watch {job} --when 'avg(load) > 60' --stats stats.json --report page.html");
    let summary = scratch.run(&watch).says(0, &["the 2,000 of shipping every row", "for each site and step"]).stderr;
    let of_bytes = summary.lines().find(|line| line.contains(" bytes, ")).unwrap();
    assert!(of_bytes.ends_with("shipping each step's sums.") && scratch.read("page.html").contains(of_bytes));
    assert_eq!(scratch.json("stats.json")["messages"], messages("auto"));

    let stepless = format!("compare {ROWS} --value 'avg(load)' --thresholds 60");
    assert!(!scratch.run(&stepless).text().contains("stepwise"));
    scratch.run(&format!("{stepless} --strategies stepwise")).says(2, &["stepwise needs --step"]);
}
