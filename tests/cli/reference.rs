//! `--reference`: how its file is read, shared with a cluster and kept in a checkpoint.

use std::fs;

use crate::harness::{Scratch, assert_same_cost, changes, parse};
use crate::readings::{csv, readings, share};

const ROWS: &str = "t,x\n1,1\n2,3\n3,6\n4,1\n";
/// Its value is the reference's mean, at every tick.
const MEAN: &str = "track in.csv --time t --value 'reference(avg(x)) + 0 * count(*)' --abs-error 0";
const ABOVE_USUAL: &str = "watch in.csv --time t --window 1 --when 'avg(x) > reference(avg(x))'";
const SAVING: &str = "--checkpoint state --output out.jsonl";

#[track_caller]
fn mean(scratch: &Scratch, flags: &str) -> f64 {
    scratch.run(&format!("{MEAN} {flags}")).lines()[0]["value"].as_f64().unwrap()
}

#[test]
fn it_is_read_however_it_was_saved() {
    let scratch = Scratch::with("in.csv", ROWS);
    let utf16 = "\u{feff}y\tx\r\na\t1.5\r\nb\t3.5\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [
        Vec::from("x\n1.5\nNA\n3.5\n"),
        Vec::from("\u{feff}Training data\r\n\r\nname;X\r\na;1,5\r\nb;\r\nc;3,5\r\n"),
        Vec::from("{\"x\": 1.5}\n{\"x\": null}\n{\"x\": 3.5}\n"),
        utf16,
    ] {
        scratch.write("trained", &bytes);
        assert_eq!(mean(&scratch, "--reference trained"), 2.5, "{}", String::from_utf8_lossy(&bytes));
    }
    scratch.start_script("gzip trained").finish().says(0, &[]);
    assert_eq!(mean(&scratch, "--reference trained.gz"), 2.5);
    let mut piped = scratch.start(&format!("{MEAN} --reference -"));
    piped.send("x\n4\n");
    assert_eq!(piped.finish().lines()[0]["value"], 4.0);
}

#[test]
fn the_flags_that_choose_and_order_rows_leave_it_alone() {
    let scratch = Scratch::with("in.csv", ROWS);
    scratch.write("trained.csv", "x\n1\n-999\n9\n");
    for flags in ["--where 'x < 5'", "--site t --by t", "--sort", "--lateness 2s --max-jump 1s"] {
        assert_eq!(mean(&scratch, &format!("--reference trained.csv --null -999 {flags}")), 5.0, "{flags}");
    }
}

#[test]
fn it_may_have_the_inputs_layout_or_one_of_its_own() {
    let scratch = Scratch::with("in.csv", "at 1 took 7 ms\n");
    let flags = r"--pattern 'at (?<t>\d+) took (?<x>\d+) ms' --reference trained";
    for (text, expected) in [("at 0 took 2 ms\nat 0 took 4 ms\n", 3.0), ("x\n5\n", 5.0)] {
        scratch.write("trained", text);
        assert_eq!(mean(&scratch, flags), expected);
    }
    scratch.write("trained", "y\n5\n");
    scratch.run(&format!("{MEAN} {flags}")).says(2, &["no column is named \"x\"", "with the input's flags"]);
}

#[test]
fn its_bad_rows_fail_or_are_skipped_as_the_inputs_are() {
    let scratch = Scratch::with("in.csv", ROWS);
    scratch.write("trained.csv", "x\n1\nbroken\n3\n");
    let job = format!("{MEAN} --reference trained.csv");
    scratch.run(&job).says(2, &["--reference: trained.csv, line 3", "--on-bad-row skip"]);
    let skipped = scratch.run(&format!("{job} --on-bad-row skip"));
    assert_eq!(skipped.says(0, &["Read 2 rows of the reference, and rejected 1."]).lines()[0]["value"], 2.0);
}

#[test]
fn one_that_is_missing_useless_or_in_danger_is_named() {
    let scratch = Scratch::with("in.csv", ROWS);
    scratch.write("other.csv", "y\n1\n");
    scratch.write("empty.csv", "x\n");
    for (flags, phrases) in [
        ("", &["--reference FILE"][..]),
        ("--reference other.csv", &["--reference: other.csv", "no column is named \"x\""]),
        ("--reference empty.csv", &["--reference: empty.csv has no readable row"]),
        ("--reference absent.csv", &["--reference", "absent.csv"]),
        ("--reference other.csv --output other.csv", &["--output would overwrite other.csv"]),
        ("- --reference -", &["both an input and the --reference"]),
    ] {
        scratch.run(&format!("{ABOVE_USUAL} {flags}")).says(2, phrases);
    }
    let unused = scratch.run("watch in.csv --when 'count(*) > 9' --reference absent.csv");
    assert_eq!(changes(&unused.says(0, &["warning", "--reference is not read"]).lines()), ["1 ok"]);
}

#[test]
fn a_job_file_finds_it_in_its_own_folder() {
    let scratch = Scratch::with("in.csv", ROWS);
    fs::create_dir(scratch.path("jobs")).unwrap();
    scratch.write("jobs/trained.csv", "x\n8\n");
    scratch.write("jobs/job.toml", "reference = 'trained.csv'\n");
    assert_eq!(mean(&scratch, "--job jobs/job.toml"), 8.0);
}

#[test]
fn keys_can_be_its_tiles() {
    let scratch = Scratch::with("in.csv", ROWS);
    scratch.write("trained.csv", "x\n2\n4\n6\n");
    let job = "watch in.csv --by 'ntile_of(x, 2)' --having 'count(*) > 0' --reference trained.csv";
    assert_eq!(scratch.changes(job), ["1 0 firing", "3 1 firing"]);
}

#[test]
fn only_process_0_reads_it_and_compare_agrees() {
    let rows = readings(5, 2_000);
    let scratch = Scratch::with("all.csv", &csv(&rows));
    scratch.write("trained.csv", csv(&readings(6, 500)));
    let drift = "psi(ntile_of(load, 4), reference(ntile_of(load, 4)))";
    let query = "--site site --time time --window 40s";
    let job = format!("watch {query} --when '{drift} > 3' --stats stats.json");
    let alone = scratch.run(&format!("{job} all.csv --reference trained.csv")).text();
    let expected = scratch.json("stats.json");
    assert!(alone.lines().count() > 10);

    let seats = scratch.cluster::<3>();
    let flags = ["--reference trained.csv", "--reference absent.csv", ""];
    let processes = [0, 1, 2].map(|process| {
        scratch.write(&format!("{process}.csv"), share(&rows, process, 3));
        scratch.start(&format!("{job} {process}.csv --workers 2 {} {}", flags[process], seats[process]))
    });
    assert_eq!(processes.map(|process| process.finish().text()), [&alone, "", ""]);
    assert_same_cost(&scratch.json("stats.json"), &expected);

    let compare = format!("compare all.csv {query} --value '{drift}' --thresholds 3 --strategies auto");
    assert_eq!(scratch.run(&format!("{compare} --reference trained.csv")).lines()[0]["messages"], expected["messages"]);
}

#[test]
fn a_checkpoint_keeps_it_until_a_change_is_allowed() {
    let scratch = Scratch::with("in.csv", ROWS);
    scratch.write("trained.csv", "x\n2\n");
    let job = format!("{ABOVE_USUAL} {SAVING} --name up");
    let resume = |rows: &str, flags: &str, phrase: &str| {
        scratch.append("in.csv", rows);
        scratch.run(&format!("{job} {flags}")).says(0, &[phrase]).stderr
    };
    resume("", "--reference trained.csv", "Read 1 row of the reference");
    fs::rename(scratch.path("trained.csv"), scratch.path("moved.csv")).unwrap();
    assert!(!resume("", "--reference moved.csv", "Read 4 rows").contains("warning"));
    resume("5,3\n", "--reference trained.csv --allow-changes", "keeps the reference that its checkpoint has");
    scratch.write("trained.csv", "x\n5\n");
    resume("6,1\n7,3\n8,6\n", "--reference trained.csv", "has changed since the checkpoint");
    resume("9,3\n10,6\n", "--reference trained.csv --allow-changes", "the reference was read anew");
    resume("11,3\n", "", "Read 11 rows");

    let against_2 = ["1 ok", "2 firing", "4 ok", "5 firing", "6 ok", "7 firing"];
    let against_5 = ["9 ok", "10 firing", "11 ok"];
    let found: Vec<_> =
        changes(&parse(&scratch.read("out.jsonl"))).iter().map(|line| line.replace(" up", "")).collect();
    assert_eq!(found, [&against_2[..], &against_5].concat());
}

#[test]
fn process_0_alone_can_allow_a_new_one() {
    let scratch = Scratch::with("in.csv", ROWS);
    scratch.write("idle.csv", "t,x\n");
    for (mean, rows) in [(2, ""), (5, "5,3\n6,6\n")] {
        scratch.write("trained.csv", format!("x\n{mean}\n"));
        scratch.append("in.csv", rows);
        let [first, second] = scratch.cluster();
        let coordinator = ABOVE_USUAL.replace("in.csv", "idle.csv --reference trained.csv --allow-changes");
        let jobs = [format!("{coordinator} {SAVING} {first}"), format!("{ABOVE_USUAL} {SAVING} {second}")];
        for process in jobs.map(|job| scratch.start(&job)) {
            process.finish().says(0, &[]);
        }
    }
    assert_eq!(changes(&parse(&scratch.read("out.jsonl"))), ["1 ok", "2 firing", "4 ok", "6 firing"]);
}
