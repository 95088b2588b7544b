//! Logs and outputs that are rotated, inputs that are missing, and what a live job says of its troubles.

use std::fs;

use crate::harness::{Running, Scratch, changes, eventually, parse};

const SUM: &str = "--value 'sum(x)' --abs-error 0 --output sums.jsonl";

#[track_caller]
fn await_sum(scratch: &Scratch, job: &mut Running, sum: f64) {
    eventually(&format!("a sum of {sum}"), || {
        assert!(!job.has_ended(), "{}", job.said());
        let lines = parse(&fs::read_to_string(scratch.path("sums.jsonl")).ok()?);
        (lines.last()?["value"].as_f64() == Some(sum)).then_some(())
    });
}

#[track_caller]
fn await_saying(job: &Running, phrases: &[&str]) {
    eventually(&format!("{phrases:?}"), || phrases.iter().all(|phrase| job.said().contains(phrase)).then_some(()));
}

fn rename(scratch: &Scratch, from: &str, to: &str) {
    fs::rename(scratch.path(from), scratch.path(to)).unwrap();
}

#[test]
fn a_killed_job_finds_its_rotated_input_and_output() {
    let scratch = Scratch::with("app.csv", "x\n1\n");
    let command = format!("track app.csv --follow {SUM} --checkpoint state");
    let mut job = scratch.start(&command);
    await_sum(&scratch, &mut job, 1.0);
    job.signal("TERM");
    job.wait().says(0, &[]);

    let mut job = scratch.start(&command);
    scratch.append("app.csv", "10\n");
    await_sum(&scratch, &mut job, 11.0);
    rename(&scratch, "app.csv", "app.csv.1");
    scratch.write("app.csv", "100\n");
    job.kill();
    job.wait();
    rename(&scratch, "sums.jsonl", "sums.jsonl.1");
    let mut job = scratch.start(&command);
    await_sum(&scratch, &mut job, 111.0);
    job.signal("TERM");
    job.wait().says(0, &["sums.jsonl has been rotated", "Read 3 rows"]);

    scratch.write("app.csv", "1000\n");
    let mut job = scratch.start(&command);
    await_sum(&scratch, &mut job, 1111.0);
    await_saying(&job, &["app.csv: the file that the checkpoint was made from is gone"]);
}

#[test]
fn a_half_written_last_line_counts_once() {
    let scratch = Scratch::with("in.jsonl", "{\"x\": 1}\n{\"x\": 2");
    let command = format!("track in.jsonl {SUM} --checkpoint state");
    scratch.run(&command).says(0, &["Read 1 row", "unfinished line"]);
    scratch.append("in.jsonl", "0}\n");
    scratch.run(&command).says(0, &["Read 2 rows"]);
    assert_eq!(parse(&scratch.read("sums.jsonl")).last().unwrap()["value"], 21.0);

    let scratch = Scratch::with("in.csv", "x\n1\n2");
    let command = format!("track in.csv {SUM} --checkpoint state");
    scratch.run(&command).says(0, &["Read 2 rows"]);
    scratch.append("in.csv", "0\n5\n");
    scratch.run(&command).says(0, &["Read 3 rows", "line 3: it was counted when half written"]);
}

#[test]
fn a_folder_or_a_pattern_stands_for_its_files() {
    let scratch = Scratch::new();
    fs::create_dir(scratch.path("logs")).unwrap();
    scratch.write("logs/a.csv", "x\n1\n");
    scratch.write("logs/b.csv", "x\n2\n");
    scratch.write("logs/.hidden.csv", "x\n4\n");
    for name in ["logs", "'logs/*.csv'"] {
        scratch.run(&format!("track {name} {SUM}")).says(0, &["2 rows at 2 sites"]);
    }
    scratch.run(&format!("track 'logs/*.tsv' {SUM}")).says(2, &["no such file"]);
    scratch.run(&format!("track . --follow {SUM}")).says(2, &["would be read as one of the inputs"]);
}

#[test]
fn outputs_survive_their_rotation() {
    let scratch = Scratch::new();
    let mut job = scratch.start(&format!("track late.csv --follow {SUM} --on-bad-row skip --rejects bad.jsonl"));
    eventually("the start", || scratch.path("sums.jsonl").exists().then_some(()));
    scratch.write("late.csv", "x,y\n1,0\n");
    await_sum(&scratch, &mut job, 1.0);
    scratch.write("sums.jsonl", "");
    scratch.append("late.csv", "10,0\n");
    await_sum(&scratch, &mut job, 11.0);

    rename(&scratch, "sums.jsonl", "sums.jsonl.1");
    rename(&scratch, "bad.jsonl", "bad.jsonl.1");
    job.signal("HUP");
    eventually("new files", || {
        (scratch.path("sums.jsonl").exists() && scratch.path("bad.jsonl").exists()).then_some(())
    });
    scratch.append("late.csv", "oops,0\n100,0\n");
    await_sum(&scratch, &mut job, 111.0);
    assert!(scratch.read("bad.jsonl").contains("oops"));
    await_saying(&job, &["late.csv: rejected 1 row so far", "line 4"]);
}

#[test]
fn an_input_that_holds_the_job_back_is_named_once() {
    let scratch = Scratch::with("busy.csv", "t,x\n1,1\n2,9\n");
    let job = scratch.start("watch busy.csv missing.csv --follow --time t --when 'avg(x) > 2'");
    await_saying(&job, &["waiting for missing.csv, which does not exist", "--idle-timeout"]);
    job.signal("TERM");
    assert_eq!(job.wait().stderr.matches("waiting for").count(), 1);
}

#[test]
fn a_feed_that_is_dead_from_the_start_raises_an_alert() {
    let scratch = Scratch::with("dead.csv", "t,x\n");
    for input in ["dead.csv", "'none-*.csv'"] {
        let mut job = scratch
            .start(&format!("watch {input} --follow --time t --window 1s --idle-timeout 50ms --when 'count(*) < 1'"));
        let lines = job.await_lines(1);
        assert!(changes(&lines)[0].ends_with("Z firing") && lines[0]["partial"] == true, "{lines:?}");
    }
}
