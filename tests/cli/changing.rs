//! `--allow-changes`: a job changes, and keeps its windows and alarms.

use std::fs;

use serde_json::Value;

use crate::harness::{Ended, Running, Scratch, changes, eventually, parse};
use crate::released::Released;

const SAVING: &str = "--checkpoint state --output out.jsonl";
const RULES: &str = "--name high --when 'avg(x) > 90' --name low --when 'avg(x) > 10'";

/// A row `t,x,y` for each time.
fn rows(times: std::ops::RangeInclusive<u64>, x: u64, y: u64) -> String {
    times.map(|t| format!("{t},{x},{y}\n")).collect()
}

fn file(rows: &str) -> String {
    format!("t,x,y\n{rows}")
}

/// Runs `watch` with a window of 10 seconds.
fn watch(scratch: &Scratch, rest: &str) -> Ended {
    scratch.run(&format!("watch --time t --window 10s {SAVING} {rest}"))
}

/// A job that has seen x = 50 and y = 1 until time 100.
fn half_done(rules: &str) -> Scratch {
    let scratch = Scratch::with("a.csv", &file(&rows(1..=100, 50, 1)));
    watch(&scratch, &format!("a.csv {rules}")).says(0, &[]);
    scratch
}

fn printed(scratch: &Scratch) -> Vec<String> {
    changes(&parse(&scratch.read("out.jsonl")))
}

/// The lines after the two with which a job of `RULES` starts.
fn printed_since(scratch: &Scratch) -> Vec<String> {
    let mut lines = printed(scratch);
    assert_eq!(lines.drain(..2).collect::<Vec<_>>(), ["1 high ok", "1 low firing"]);
    lines
}

#[test]
fn a_changed_threshold_keeps_the_window_and_an_unchanged_rule_its_alarm() {
    let scratch = half_done(RULES);
    scratch.append("a.csv", &rows(101..=120, 70, 1));
    let job = "a.csv --name low --when 'avg(x) > 10' --name high --when 'avg(x) > 61'";
    let checkpoints = scratch.checkpoints();
    watch(&scratch, job).says(2, &["another job", "--when", "> 90", "> 61", "--allow-changes"]);
    assert_eq!(scratch.checkpoints(), checkpoints);

    let said = watch(&scratch, &format!("{job} --allow-changes")).says(0, &["\"high\" was changed", "Read 120 rows"]);
    assert!(!said.stderr.contains("\"low\""), "{}", said.stderr);
    assert_eq!(printed_since(&scratch), ["106 high firing"]);
    // The checkpoint is now the changed job's own.
    watch(&scratch, job).says(0, &[]);
    assert_eq!(printed_since(&scratch), ["106 high firing"]);
}

#[test]
fn the_flag_is_harmless_with_no_checkpoint_or_no_change() {
    let scratch = Scratch::with("a.csv", &file(&rows(1..=100, 50, 1)));
    assert_eq!(scratch.changes("watch a.csv --when 'avg(x) > 10' --allow-changes"), ["1 firing"]);
    for _ in 0..2 {
        let said = watch(&scratch, &format!("a.csv {RULES} --allow-changes")).says(0, &[]);
        assert!(!said.stderr.contains("Changed"), "{}", said.stderr);
        assert_eq!(printed_since(&scratch), [""; 0]);
    }
}

#[test]
fn what_the_flag_cannot_allow_is_named() {
    let scratch = half_done(RULES);
    let job = format!("watch a.csv --time t --window 10s {SAVING} {RULES}");
    for flag in ["", "--allow-changes"] {
        for (changed, named) in [
            (job.replace("10s", "20s").replace("90", "80"), "--window"),
            (format!("{job} --where 'y > 0'"), "--where"),
            (format!("{job} --by y"), "--by"),
            (job.replace("watch", "track").replace(RULES, "--value 'avg(x)' --abs-error 1"), "the command"),
        ] {
            scratch.run(&format!("{changed} {flag}")).says(2, &[&format!("--allow-changes cannot change {named}")]);
        }
    }
    scratch.run(&job).says(0, &["Read 100 rows"]);
}

#[test]
fn a_new_rule_on_kept_sums_is_exact_at_once_and_one_on_new_sums_waits() {
    let scratch = half_done(RULES);
    scratch.append("a.csv", &rows(101..=130, 70, 1));
    let new = "--name kept --when 'avg(x) > 53' --name few --when 'count(*) FILTER (WHERE x > 20) < 5'";
    watch(&scratch, &format!("a.csv --name low --when 'avg(x) > 10' {new} --allow-changes"))
        .says(0, &["\"high\" was removed", "\"kept\" was added", "\"few\" needs new sums"]);
    assert_eq!(printed_since(&scratch), ["100 kept ok", "102 kept firing", "110 few ok"]);
}

#[test]
fn with_no_window_new_sums_count_from_the_change() {
    let scratch = Scratch::with("a.csv", "x\n5\n5\n5\n");
    let job = format!("watch a.csv {SAVING} --name all --when 'sum(x) > 19'");
    scratch.run(&job).says(0, &[]);
    scratch.append("a.csv", "7\n7\n");
    scratch
        .run(&format!("{job} --name big --when 'sum(x) FILTER (WHERE x > 6) > 10' --allow-changes"))
        .says(0, &["\"big\" needs new sums, which count from now on"]);
    assert_eq!(printed(&scratch), ["1 all ok", "4 all firing", "4 big ok", "5 big firing"]);
}

#[test]
fn an_unanswered_row_that_lacks_a_new_column_is_not_taken_for_null() {
    let scratch = Scratch::with("a.csv", &file(&rows(1..=100, 1, 1)));
    let job = format!("watch a.csv --time t {SAVING} --name all --when 'sum(x) > 101'");
    scratch.run(&job).says(0, &[]);
    // The row at time 100 is in the checkpoint without its y, and stays there through a resume with no new rows.
    let job = format!("{job} --name gaps --when 'count(*) FILTER (WHERE y IS NULL) > 0'");
    scratch.run(&format!("{job} --allow-changes")).says(0, &["\"gaps\" needs new sums"]);
    scratch.append("a.csv", "101,1,1\n102,1,1\n103,1,\n");
    scratch.run(&job).says(0, &[]);
    assert_eq!(printed(&scratch), ["1 all ok", "101 gaps ok", "102 all firing", "103 gaps firing"]);
}

#[test]
fn an_unanswered_row_is_converted_when_its_column_is_read_as_another_kind() {
    let scratch = Scratch::with("a.csv", &file(&rows(1..=100, 1, 7)));
    let job = format!("watch a.csv --time t {SAVING} --allow-changes");
    scratch.run(&format!("{job} --name text --when \"count(*) FILTER (WHERE y LIKE '7%') > 0\"")).says(0, &[]);
    scratch.append("a.csv", &rows(101..=103, 1, 7));
    scratch.run(&format!("{job} --name number --when 'sum(y) > 10'")).says(0, &[]);
    assert_eq!(printed(&scratch), ["1 text firing", "100 number ok", "101 number firing"]);
}

#[test]
fn nulls_are_tallied_by_column_across_a_change() {
    let scratch = Scratch::with("a.csv", "t,x,y,z\n1,,,\n2,,1,\n3,1,1,1\n");
    watch(&scratch, "a.csv --when 'avg(x) > avg(y)'").says(0, &["2 in x, 1 in y"]);
    scratch.append("a.csv", "4,,,\n");
    watch(&scratch, "a.csv --when 'avg(z) > avg(y)' --allow-changes").says(0, &["NULL values: 2 in y, 1 in z."]);
}

#[test]
fn a_misspelt_change_leaves_the_checkpoint_to_the_old_job() {
    let scratch = half_done(RULES);
    watch(&scratch, "a.csv --when 'avg(typo) > 1' --allow-changes").says(2, &["\"typo\""]);
    watch(&scratch, &format!("a.csv {RULES}")).says(0, &["Read 100 rows"]);
}

#[test]
fn an_added_input_counts_from_the_checkpoint_on() {
    let scratch = half_done(RULES);
    scratch.write("b.csv", file("98,9000,1\n99,9000,1\n100,1000,1\n115,50,1\n"));
    let job = format!("b.csv a.csv {RULES}");
    watch(&scratch, &job).says(2, &["the input b.csv was added", "--allow-changes"]);
    let passed_over = "passed over 2 rows of added inputs";
    watch(&scratch, &format!("{job} --allow-changes"))
        .says(0, &["b.csv was added", passed_over, "102 rows at 2 sites"]);
    assert_eq!(
        printed_since(&scratch),
        ["100 high firing", "110 high undefined", "110 low undefined", "115 high ok", "115 low firing"]
    );
    watch(&scratch, &job).says(0, &[passed_over, "102 rows at 2 sites"]);
}

#[test]
fn a_removed_input_is_as_if_it_had_ended_and_can_come_back_without_counting_twice() {
    let scratch = Scratch::with("a.csv", &file(&rows(1..=100, 1, 1)));
    scratch.write("b.csv", file(&rows(91..=100, 1, 1)));
    let rule = "--when 'sum(x) BETWEEN 16 AND 20' --allow-changes";
    watch(&scratch, &format!("a.csv b.csv {rule}")).says(0, &[]);
    watch(&scratch, &format!("a.csv {rule}")).says(0, &["the input b.csv was removed", "stay in the windows"]);
    watch(&scratch, &format!("a.csv b.csv {rule}")).says(0, &["the input b.csv was added", "110 rows at 2 sites"]);
    scratch.append("a.csv", &rows(101..=120, 1, 1));
    watch(&scratch, &format!("a.csv {rule}")).says(0, &[]);
    assert_eq!(printed(&scratch), ["1 ok", "96 firing", "105 ok"]);
}

#[test]
fn reordered_and_renamed_inputs_stay_the_sites_that_they_were() {
    let scratch = Scratch::with("a.csv", "t,x\n1,1\n3,1\n");
    scratch.write("b.csv", "t,x\n2,20\n");
    let run = |inputs: &str| scratch.run(&format!("watch {inputs} --time t --window 1 --when 'sum(x) > 10' {SAVING}"));
    run("a.csv b.csv").says(0, &[]);

    scratch.append("b.csv", "4,2\n");
    run("b.csv a.csv").says(2, &["another order", "--allow-changes"]);
    run("b.csv a.csv --allow-changes").says(0, &["another order"]);

    // As many inputs under other names are the same job.
    scratch.append("a.csv", "5,30\n");
    fs::rename(scratch.path("a.csv"), scratch.path("c.csv")).unwrap();
    run("b.csv c.csv").says(0, &[]);

    // A new file may take the old name, and the renamed one is known by its content wherever it stands.
    scratch.append("c.csv", "6,3\n");
    fs::rename(scratch.path("c.csv"), scratch.path("d.csv")).unwrap();
    scratch.write("a.csv", "t,x\n7,6\n");
    run("d.csv a.csv b.csv --allow-changes").says(0, &["7 rows at 3 sites"]);
    assert_eq!(printed(&scratch), ["1 ok", "2 firing", "4 ok", "5 firing", "6 ok", "7 firing"]);
}

#[test]
fn a_replaced_input_is_refused_even_with_the_flag() {
    let scratch = half_done(RULES);
    scratch.write("a.csv", file(&rows(1..=200, 60, 1)));
    watch(&scratch, &format!("a.csv {RULES} --allow-changes")).says(2, &["a.csv is not the file"]);
}

#[test]
fn a_tracked_value_takes_another_error_and_a_sketch_only_other_inputs() {
    let scratch = Scratch::with("a.csv", &file(&rows(1..=100, 50, 1)));
    let track = format!("track a.csv --time t --window 10s --value 'avg(x)' {SAVING}");
    scratch.run(&format!("{track} --abs-error 30")).says(0, &[]);
    scratch.append("a.csv", &rows(101..=105, 70, 1));
    scratch.run(&format!("{track} --abs-error 0.1")).says(2, &["--abs-error was 30", "--allow-changes"]);
    scratch.run(&format!("{track} --abs-error 0.1 --allow-changes")).says(0, &["--abs-error was 30, and is now 0.1"]);
    let last = parse(&scratch.read("out.jsonl")).pop().unwrap();
    assert!((last["value"].as_f64().unwrap() - 60.0).abs() <= 0.1, "{last}");

    let sketch = "sketch a.csv --time t --checkpoint sketched --allow-changes --value";
    scratch.run(&format!("{sketch} 'approx_count_distinct(x)'")).says(0, &[]);
    scratch.run(&format!("{sketch} 'approx_count_distinct(y)'")).says(2, &["--allow-changes cannot change --value"]);
    scratch.write("b.csv", file("1,3,1\n106,4,1\n"));
    let lines = scratch.run(&format!("{sketch} 'approx_count_distinct(x)' b.csv")).lines();
    assert_eq!(lines[0]["value"].as_f64().unwrap().round(), 3.0);
}

#[test]
fn a_cluster_changes_its_strategy_and_one_process_its_inputs() {
    let scratch = Scratch::with("0.csv", &file(&rows(1..=100, 50, 1)));
    scratch.write("1.csv", file(&rows(1..=140, 50, 1)));
    let run = |flags: [&str; 2]| {
        let seats = scratch.cluster::<2>();
        let job =
            |at: usize| format!("watch {at}.csv --time t --window 10s {SAVING} {RULES} {} {}", flags[at], seats[at]);
        [0, 1].map(|at| scratch.start(&job(at))).map(Running::finish)
    };
    for ended in run(["--strategy sphere"; 2]) {
        ended.says(0, &[]);
    }
    scratch.append("1.csv", &rows(141..=170, 100, 1));
    for ended in run(["--strategy central"; 2]) {
        ended.says(2, &["--strategy was sphere, and is now central", "--allow-changes"]);
    }
    scratch.write("more.csv", file("120,0,1\n160,0,1\n"));
    let [first, second] = run(["--workers 2 --allow-changes", "--workers 2 --allow-changes more.csv"]);
    first.says(0, &["--strategy was sphere, and is now auto"]);
    second.says(0, &["more.csv was added", "passed over 1 row"]);
    assert_eq!(printed_since(&scratch), ["149 high firing"]);
}

#[test]
fn a_job_file_can_allow_its_own_changes() {
    let scratch = Scratch::with("a.csv", &file(&rows(1..=100, 50, 1)));
    let job = "files = 'a.csv'\ntime = 't'\nwindow = '10s'\ncheckpoint = 'state'\ncheckpoint-every = '30s'\n\
               output = 'out.jsonl'\nallow-changes = true\n[[rule]]\nname = 'high'\nwhen = 'avg(x) > 90'\n";
    for text in [job.to_owned(), job.replace("90", "40")] {
        scratch.write("job.toml", text);
        scratch.run("watch --job job.toml").says(0, &[]);
    }
    assert_eq!(printed(&scratch), ["1 high ok", "100 high firing"]);
}

#[test]
fn a_csv_file_keeps_its_columns_or_gives_way_to_a_new_one() {
    let scratch = Scratch::with("a.csv", "x\n5\n");
    let run = |rest: &str| {
        scratch.run(&format!("watch a.csv --window 1 --checkpoint state --format csv --allow-changes {rest}"))
    };
    let (one, two) = ("--when 'sum(x) > 1'", "--when 'sum(x) > 1' --when 'sum(x) > 7'");
    run(&format!("{one} --output first.csv")).says(0, &[]);
    let first = scratch.read("first.csv");
    scratch.append("a.csv", "9\n");
    run(&format!("{two} --output first.csv")).says(2, &["first.csv", "column \"rule\"", "--output"]);
    run(&format!("{two} --output second.csv")).says(0, &[]);
    run(&format!("{two} --output first.csv")).says(2, &["new or empty"]);
    assert_eq!(scratch.read("first.csv"), first);

    scratch.append("a.csv", "0\n");
    run(&format!("{one} --output second.csv")).says(0, &[]);
    let second = scratch.read("second.csv");
    let starts: Vec<String> =
        second.lines().map(|line| line.split(',').take(3).collect::<Vec<_>>().join(" ")).collect();
    assert_eq!(starts, ["at rule state", "2 sum(x) > 7 firing", "3 sum(x) > 1 ok"]);
}

#[test]
fn a_released_checkpoint_takes_changed_and_added_rules_and_another_strategy() {
    let mut job = Released::unpack("central");
    let rules = "--when 'avg(x) > 53' --when 'avg(x) <= 53' --when 'count(y) > 0'";
    let changed = format!("watch input-0.csv --site site --time t --window 600s {rules}");
    let changed = format!("{changed} --checkpoint state --output output.jsonl");
    job.scratch.run(&changed).says(2, &["--when", "--allow-changes"]);
    job.commands = vec![format!("{changed} --allow-changes")];
    let lines = job.resume();
    let firing_of = |lines: &[Value], rule: &str| -> Vec<(u64, bool)> {
        let own = lines.iter().filter(|line| line["rule"].as_str().unwrap_or("avg(x) > 53") == rule);
        own.map(|line| (line["at"].as_u64().unwrap(), line["state"] == "firing")).collect()
    };
    let truth = firing_of(&job.answers, "avg(x) > 53");
    assert_eq!(firing_of(&lines, "avg(x) > 53"), truth);

    // The opposite rule needs the same sums, so it is exact from the change on.
    let opposite = firing_of(&lines, "avg(x) <= 53");
    let changed_at = opposite[0].0;
    let in_force = truth.iter().rposition(|&(at, _)| at <= changed_at).unwrap();
    let expected: Vec<_> = truth[in_force..].iter().map(|&(at, is_firing)| (at.max(changed_at), !is_firing)).collect();
    assert!(expected.len() > 1);
    assert_eq!(opposite, expected);
    assert_eq!(firing_of(&lines, "count(y) > 0"), [(changed_at + 600, true)]);
}

#[test]
fn a_released_checkpoint_takes_an_added_input() {
    let mut job = Released::unpack("keys");
    let header = job.scratch.read("input-0.csv").lines().next().unwrap().to_owned();
    job.scratch.write("more.csv", header + "\n");
    job.commands[0] = job.commands[0].replace("\"input-0.csv\"", "more.csv input-0.csv");
    job.scratch.run(&job.commands[0]).says(2, &["more.csv was added", "--allow-changes"]);
    job.commands[0] += " --allow-changes";
    assert_eq!(changes(&job.resume()), changes(&job.answers));
}

#[test]
fn a_job_saves_at_its_start_and_then_by_the_clock() {
    let scratch = Scratch::new();
    let command = format!("watch - --window 2 --when 'sum(x) > 10' {SAVING} --checkpoint-every 50ms");
    let mut job = scratch.start(&command);
    let first = eventually("a checkpoint before any row", || scratch.checkpoints().pop());
    job.send("x\n4\n8\n");
    eventually("the answers", || (printed(&scratch).len() == 2).then_some(()));
    eventually("a checkpoint of the rows", || scratch.checkpoints().pop().filter(|latest| *latest > first));
    job.kill();
    job.wait();

    // The window has outlasted the kill, though standard input cannot be read again.
    let mut job = scratch.start(&command);
    job.send("x\n3\n1\n");
    job.finish().says(0, &["Read 4 rows"]);
    assert_eq!(printed(&scratch), ["1 ok", "2 firing", "4 ok"]);
}

#[test]
fn a_job_that_fails_on_its_first_rows_leaves_nothing_in_the_way() {
    let scratch = Scratch::with("a.csv", "x,y\n1,1\nbad,20\n");
    let saving = "--checkpoint state --format csv --output out.csv";
    let mut live = scratch.start(&format!("watch - --when 'avg(typo) > 1' {saving}"));
    eventually("a checkpoint", || scratch.checkpoints().pop());
    live.send("x,y\n1,1\n");
    live.finish().says(2, &["\"typo\""]);
    scratch.run(&format!("watch a.csv --window 5 --from 2 --when 'avg(x) > 1' {saving}")).says(2, &["\"bad\""]);
    scratch.run(&format!("watch a.csv --when 'avg(y) > 1' {saving}")).says(0, &["Read 2 rows"]);
    assert_eq!(scratch.read("out.csv").lines().count(), 3);
}

#[test]
fn a_cluster_that_fails_on_one_header_leaves_nothing_in_the_way() {
    let scratch = Scratch::new();
    let start = |column: &str| {
        scratch.cluster::<2>().map(|seat| scratch.start(&format!("watch - --when 'sum({column}) > 2' {SAVING} {seat}")))
    };
    let [mut first, mut second] = start("x");
    eventually("both files of a checkpoint", || (scratch.checkpoints().len() == 2).then_some(()));
    first.send("x,y\n1,1\n");
    second.send("y\n2\n");
    for process in [first, second] {
        process.wait().says(2, &["\"x\""]);
    }
    let mut processes = start("y");
    for process in &mut processes {
        process.send("y\n2\n");
    }
    std::thread::scope(|scope| {
        for process in processes {
            scope.spawn(|| process.finish().says(0, &[]));
        }
    });
    assert_eq!(printed(&scratch), ["1 firing"]);
}
