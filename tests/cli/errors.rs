//! Exit statuses, and messages that name the cause.

use crate::harness::Scratch;

const LOADS: &str = "t,site,load\n1,a,1\n2,b,2\n3,c,30\n";

#[test]
fn a_bad_expression_is_shown_with_the_nearest_name() {
    let scratch = Scratch::with("in.csv", LOADS);
    for (condition, phrases) in [
        ("avg(load) >", &["--when", "column 12", "^"][..]),
        ("1 < avgg(load)", &["\"avgg\"", "nearest is avg", "column 5"]),
        ("avg(laod) > 1", &["in.csv", "\"laod\"", "nearest is \"load\""]),
        ("load > 1", &["inside an aggregate"]),
        ("avg(load)", &["condition"]),
    ] {
        assert_eq!(scratch.run(&format!("watch in.csv --when '{condition}'")).says(2, phrases).stdout, "");
    }
}

#[test]
fn bad_flags_are_named() {
    let scratch = Scratch::with("in.csv", LOADS);
    for (flags, phrases) in [
        ("--site sight", &["\"sight\"", "\"site\""][..]),
        ("--window 7d", &["--window", "--time"]),
        ("--window 0", &["--window"]),
        ("--from noon", &["--from", "noon"]),
        ("--name a --name b", &["--name", "--when"]),
        ("--where 'avg(load) > 1'", &["aggregate"]),
        ("--strategy spheres", &["--strategy", "sphere"]),
        ("--processes 2", &["--hostfile"]),
        ("--verify --checkpoint state", &["--verify", "--checkpoint"]),
        ("absent.csv", &["absent.csv"]),
    ] {
        scratch.run(&format!("watch in.csv --when 'avg(load) > 1' {flags}")).says(2, phrases);
    }
    scratch.run("track in.csv --value 'avg(load)'").says(2, &["--abs-error"]);
    scratch.run("track in.csv --value 'avg(load)' --abs-error=-1").says(2, &["error"]);
    scratch.run("compare in.csv --value 'avg(load)' --thresholds 1,nan").says(2, &["--thresholds"]);
}

#[test]
fn a_bad_cell_or_a_late_row_is_placed_and_can_be_skipped() {
    for (row, phrases) in [("4,a,oops", ["in.csv, line 5", "\"oops\""]), ("2,a,1", ["in.csv, line 5", "--lateness"])] {
        let scratch = Scratch::with("in.csv", &format!("{LOADS}{row}\n5,a,0\n"));
        let job = "watch in.csv --time t --window 1 --when 'avg(load) > 5'";
        scratch.run(job).says(2, &phrases);
        assert_eq!(scratch.changes(&format!("{job} --on-bad-row skip")), ["1 ok", "3 firing", "5 ok"]);
    }
}

#[test]
fn each_limit_names_the_flag_that_raises_it() {
    let scratch = Scratch::with("in.csv", LOADS);
    for (job, flag, low) in [
        ("--site site --when 'avg(load) > 1'", "--max-sites", 2),
        ("--by site --when 'avg(load) > 1'", "--max-keys", 2),
        ("--when 'entropy(site) > 1'", "--max-vector", 2),
        ("--when '((((((avg(load))))))) > 1'", "--max-depth", 3),
        ("--when 'avg(load) > 1'", "--max-line-bytes", 5),
    ] {
        scratch.run(&format!("watch in.csv {job} {flag} {low}")).says(2, &["limit", flag]);
        assert!(
            scratch.changes(&format!("watch in.csv {job} {flag} 30")).last().unwrap().ends_with("firing"),
            "{flag}"
        );
    }
    let nested = format!("{}avg(load){} > 1", "(".repeat(20_000), ")".repeat(20_000));
    scratch.run(&format!("watch in.csv --when '{nested}'")).says(2, &["limit", "--max-depth"]);
}

#[test]
fn an_input_is_never_overwritten() {
    let scratch = Scratch::with("in.csv", LOADS);
    for flag in ["--output", "--stats", "--report", "--rejects"] {
        let job = format!("watch in.csv --when 'avg(load) > 1' --on-bad-row skip {flag} ./in.csv");
        scratch.run(&job).says(2, &[flag, "is an input"]);
    }
    scratch.run("compare in.csv --value 'avg(load)' --thresholds 1 --output in.csv").says(2, &["is an input"]);
    assert_eq!(scratch.read("in.csv"), LOADS);
}

#[test]
fn a_missing_folder_is_found_before_the_job_starts() {
    for flag in ["--output", "--stats", "--report"] {
        let scratch = Scratch::new();
        scratch.start(&format!("watch - --when 'avg(x) > 1' {flag} absent/file")).wait().says(1, &["absent/file"]);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_is_a_failure() {
    let scratch = Scratch::with("in.csv", LOADS);
    for sink in ["--output /dev/full", "--stats /dev/full", "--report /dev/full", "> /dev/full"] {
        scratch.run(&format!("watch in.csv --when 'avg(load) > 1' {sink}")).says(1, &["cannot write", "No space left"]);
    }
}

#[test]
fn the_rows_before_a_bad_one_are_answered() {
    let rows: String = (1..=200_000).map(|row| format!("{}\n", row / 50_001 % 2)).collect();
    let scratch = Scratch::with("in.csv", &format!("x\n{rows}many\n"));
    for workers in [1, 3] {
        let job = format!("watch in.csv --sites 3 --window 1 --when 'sum(x) > 0' --workers {workers}");
        let lines = scratch.run(&job).says(2, &["200002", "many"]).stdout;
        assert_eq!(lines.lines().count(), 4, "{lines}");
    }
}

#[cfg(not(feature = "kafka"))]
#[test]
fn a_build_without_kafka_says_how_to_get_it() {
    Scratch::new().run("watch kafka://127.0.0.1:1/loads --when 'count(*) > 0'").says(2, &["--features kafka"]);
}
