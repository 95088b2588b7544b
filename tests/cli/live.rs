//! Input that has not ended: pipes, growing files, silence and signals.

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};

use crate::harness::{BINARY, Scratch, changes, eventually, parse};

const RULE: &str = "--time t --window 1 --when 'avg(x) > 5'";

#[test]
fn standard_input_is_answered_while_it_is_open() {
    let scratch = Scratch::new();
    // A lone process has no check-ins to delay.
    let mut job = scratch.start(&format!("watch - {RULE} --workers 3 --max-delay 1h"));
    job.send("t,x\n1,9\n2,1\n");
    assert_eq!(changes(&job.await_lines(1)), ["1 firing"]);
    job.send("3,9\n");
    assert_eq!(changes(&job.await_lines(2)), ["1 firing", "2 ok"]);
    assert_eq!(changes(&job.finish().lines()), ["1 firing", "2 ok", "3 firing"]);
}

#[test]
fn a_file_is_followed_across_rotation_and_truncation() {
    let scratch = Scratch::with("app.log", "x\n9\n");
    let mut job = scratch.start("watch app.log --follow --window 1 --when 'avg(x) > 5'");
    job.await_lines(1);
    scratch.append("app.log", "1\n");
    job.await_lines(2);
    std::fs::rename(scratch.path("app.log"), scratch.path("app.log.1")).unwrap();
    scratch.append("app.log.1", "9\n");
    scratch.write("app.log", "x\n1.000000\n");
    job.await_lines(4);
    scratch.write("app.log", "9\n");
    job.await_lines(5);
    job.signal("TERM");
    let lines = job.wait().says(0, &["Read 5 rows"]).lines();
    assert_eq!(changes(&lines), ["1 firing", "2 ok", "3 firing", "4 ok", "5 firing"]);
}

#[test]
fn a_dead_feed_raises_an_alert_that_is_marked_partial() {
    let scratch = Scratch::new();
    let mut job = scratch.start("watch - --time t --window 1s --when 'count(*) < 1' --idle-timeout 200ms");
    job.send("t\n100\n100.5\n");
    let lines = job.await_lines(2);
    assert_eq!(changes(&lines), ["100 ok", "101.5 firing"]);
    assert_eq!((lines[0].get("partial"), &lines[1]["partial"]), (None, &true.into()));
}

#[test]
fn a_signal_flushes_saves_and_sums_up_and_the_rerun_completes_the_output() {
    for signal in ["INT", "TERM"] {
        let scratch = Scratch::with("in.csv", "t,x\n1,9\n2,1\n3,9\n");
        let job = format!("watch in.csv {RULE} --checkpoint state --output out.jsonl --stats stats.json");
        scratch.write("out.jsonl", "");
        let following = scratch.start(&format!("{job} --follow"));
        eventually("two answers", || (parse(&scratch.read("out.jsonl")).len() == 2).then_some(()));
        following.signal(signal);
        following.wait().says(0, &["Read 3 rows", "Saved a checkpoint in state"]);
        assert_eq!(changes(&parse(&scratch.read("out.jsonl"))), ["1 firing", "2 ok"], "more rows may come at 3");

        scratch.append("in.csv", "3,1\n4,9\n");
        scratch.run(&job).says(0, &["Read 5 rows"]);
        assert_eq!(scratch.read("out.jsonl"), scratch.run(&format!("watch in.csv {RULE}")).text());
        assert_eq!(changes(&parse(&scratch.read("out.jsonl"))), ["1 firing", "2 ok", "4 firing"]);
    }
}

#[test]
fn standard_input_resumes_with_whatever_comes_next() {
    let scratch = Scratch::new();
    let job = "watch - --window 3 --when 'sum(x) > 10' --checkpoint state";
    let mut first = scratch.start(job);
    first.send("x\n4\n8\n");
    first.await_lines(2);
    first.signal("INT");
    assert_eq!(changes(&first.wait().lines()), ["1 ok", "2 firing"]);

    let mut second = scratch.start(job);
    second.send("x\n0\n3\n0\n");
    assert_eq!(changes(&second.finish().lines()), ["5 ok"]);
}

#[test]
fn a_closed_pipe_ends_the_job_quietly() {
    let scratch = Scratch::new();
    for flags in [&[][..], &["--checkpoint", "state"]] {
        let mut job = Command::new(BINARY)
            .args(["watch", "-", "--window", "1", "--when", "avg(x) > 5"])
            .args(flags)
            .current_dir(scratch.path(""))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let mut input = job.stdin.take().unwrap();
        input.write_all(b"x\n9\n").unwrap();
        let first = BufReader::new(job.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        assert!(first.contains("firing"), "{first}");
        eventually("the job to notice", || input.write_all(b"1\n9\n").err());
        let ended = job.wait_with_output().unwrap();
        assert_eq!((ended.status.code(), String::from_utf8_lossy(&ended.stderr)), (Some(0), "".into()));
    }
}
