//! What cells and times mean, from the flags to the answer.

use crate::harness::{Scratch, parse};

#[test]
fn another_rule_does_not_change_what_is_null() {
    let scratch = Scratch::with("in.csv", "x\n1\nNA\n5\n");
    let rule = "count(*) FILTER (WHERE x IS NULL) > 0";
    for others in ["", "--when 'avg(x) > 100'"] {
        let lines = scratch.run(&format!("watch in.csv --when '{rule}' {others}")).lines();
        let firing: Vec<_> = lines.iter().filter(|line| line["state"] == "firing").map(|line| &line["at"]).collect();
        assert_eq!(firing, [2]);
    }
}

#[test]
fn a_json_string_keeps_its_spelling_until_it_meets_a_number() {
    let scratch = Scratch::with("in.jsonl", "{\"v\":\"1.10\",\"n\":1.1}\n{\"v\":\"1.1\",\"n\":2}\n");
    let changes = |test: &str| scratch.changes(&format!("watch in.jsonl --when \"count_if({test}) > 0\""));
    assert_eq!(changes("v = '1.1'"), ["1 ok", "2 firing"]);
    assert_eq!(changes("v = n"), ["1 firing"]);
}

#[test]
fn a_code_long_after_the_sample_is_still_no_number() {
    let scratch = Scratch::with("in.csv", &format!("x,padding\n{}007,........\n", "7,........\n".repeat(1_500)));
    assert_eq!(scratch.changes("watch in.csv --when 'entropy(x) > 0.001'"), ["1 ok", "1501 firing"]);
}

#[test]
fn a_computed_fault_is_a_bad_row() {
    let scratch = Scratch::with("in.csv", "x\n0\n400\n0\n");
    let job = "watch in.csv --when 'sum(exp(x)) > 1.5'";
    scratch.run(job).says(2, &["in.csv, line 3", "--on-bad-row skip"]);
    assert_eq!(scratch.changes(&format!("{job} --on-bad-row skip --rejects bad.jsonl")), ["1 ok", "3 firing"]);
    assert_eq!(parse(&scratch.read("bad.jsonl"))[0]["line"], 3);
}

#[test]
fn a_zone_needs_no_time_column() {
    let scratch = Scratch::with("in.csv", "seen\n2024-03-01T08:00:00Z\n2024-03-01T09:00:00Z\n");
    let job = "watch in.csv --time-zone Europe/Berlin --when 'count(*) FILTER (WHERE hour(seen) = 10) > 0'";
    assert_eq!(scratch.changes(job), ["1 ok", "2 firing"]);
}

#[test]
fn a_job_file_takes_the_flags_for_logs() {
    let log = "[Dec 31 23:59:58] 1\n[Dec 31 23:59:59] -999\n[Jan  1 00:00:00] n.a.\n[Jan  1 00:00:01] 9\n";
    let scratch = Scratch::with("app.log", log);
    for layout in [r"pattern = '^\[(?<t>.*)\] (?<ms>\S+)'", "log-format = '[$t] $ms'"] {
        let common = "files = ['app.log']\ntime = 't'\nyear = 2023\nnull = [-999, 'n.a.']\nwhen = 'avg(ms) > 2'";
        scratch.write("job.toml", format!("{common}\n{layout}\n"));
        assert_eq!(scratch.changes("watch --job job.toml"), ["2023-12-31T23:59:58Z ok", "2024-01-01T00:00:01Z firing"]);
    }
}
