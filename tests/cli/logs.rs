//! Logs, and text that arrives a piece at a time.

use crate::harness::{Scratch, eventually, parse};

/// Waits until the job's output ends with this value.
#[track_caller]
fn reaches(scratch: &Scratch, value: f64) {
    eventually("the value", || {
        let lines = parse(&std::fs::read_to_string(scratch.path("out.jsonl")).ok()?);
        (lines.last()?["value"].as_f64() == Some(value)).then_some(())
    });
}

#[test]
fn a_log_format_reaches_the_request_time() {
    let line = |second, took| format!("::1 [01/Mar/2024:10:00:0{second} +0000] \"GET / HTTP/1.1\" {took}\n");
    let scratch = Scratch::with("access.log", &(line(0, "0.250") + &line(1, "0.950")));
    let job = "watch access.log --log-format '$remote_addr [$time_local] \"$request\" $request_time' \
               --time time_local --when 'avg(request_time) > 0.5'";
    assert_eq!(scratch.changes(job), ["2024-03-01T10:00:00Z ok", "2024-03-01T10:00:01Z firing"]);
}

#[test]
fn a_bad_pattern_is_refused_while_a_live_input_is_silent() {
    let scratch = Scratch::with("app.log", "");
    let job = "watch app.log --follow --pattern '(?<ms>[0-9]+' --when 'avg(ms) > 1'";
    scratch.run(job).says(2, &["--pattern", "unclosed group"]);
}

#[test]
fn a_stray_quote_does_not_stall_a_followed_file() {
    for above in ["", "ok,0\n"] {
        let scratch = Scratch::with("in.csv", &format!("note,x\n{above}\"cut short,1\n{}", "ok,1\n".repeat(12)));
        let _job =
            scratch.start("track in.csv --follow --on-bad-row skip --value 'sum(x)' --abs-error 0 --output out.jsonl");
        reaches(&scratch, 12.0);
    }
}

#[test]
fn a_quoted_cell_of_many_lines_is_awaited() {
    let prose = "Dear all, hello\n".repeat(50);
    let scratch = Scratch::with("in.csv", &format!("note,x\nok,1\n\"{prose}apples,3\npears,4\n"));
    let _job = scratch.start("track in.csv --follow --value 'sum(x)' --abs-error 0 --output out.jsonl");
    reaches(&scratch, 1.0);
    scratch.append("in.csv", "the end\",10\n");
    reaches(&scratch, 11.0);
}
