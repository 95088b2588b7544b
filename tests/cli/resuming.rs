//! Checkpoints: nothing is lost or repeated, and what does not belong is refused.

use std::fs;
use std::thread::sleep;
use std::time::Duration;

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use crate::harness::{Running, Scratch, assert_same_cost, changes, eventually, parse};
use crate::readings::{csv, readings, share};

const SAVING: &str = "--checkpoint state --output out.jsonl --stats stats.json";
const KILLS: usize = 12;

/// Kills a process of three again and again, each time with more of the input there, and then lets the job end.
///
/// The files are followed while they grow, so no run can end before it is killed, however fast the machine.
fn survives_kills(seed: u64, job: &str) {
    let (rows, mut random) = (readings(seed, 12_000), Xoshiro256PlusPlus::seed_from_u64(seed));
    let (scratch, job) = (Scratch::with("all.csv", &csv(&rows)), format!("{job} --site site --time time"));
    let unbroken = scratch.run(&format!("{job} all.csv --stats unbroken.json")).text();
    assert!(unbroken.lines().count() > 50);

    let files = [0, 1, 2].map(|process| share(&rows, process, 3));
    let mut written = [0; 3];
    let mut grow_to = |part: f64| {
        for (process, text) in files.iter().enumerate() {
            // A writer may be caught in the middle of a line.
            let end = (text.len() as f64 * part) as usize;
            scratch.append(&format!("{process}.csv"), &text[std::mem::replace(&mut written[process], end)..end]);
        }
    };
    (0..3).for_each(|process| scratch.write(&format!("{process}.csv"), ""));
    let start = |flags: String| -> [Running; 3] {
        let seats = scratch.cluster::<3>();
        [0, 1, 2]
            .map(|at| scratch.start(&format!("{job} {at}.csv {SAVING} --checkpoint-every 100 {flags} {}", seats[at])))
    };
    let complete = || {
        let names = scratch.checkpoints();
        let latest = |process| names.iter().filter_map(|name| name.strip_prefix(&format!("process-{process}-"))).max();
        (0..3)
            .map(latest)
            .min()
            .flatten()
            .map_or(0, |name| name.trim_end_matches(".checkpoint").parse::<u64>().unwrap())
    };
    let pause = |random: &mut Xoshiro256PlusPlus| sleep(Duration::from_micros(random.random_range(0..200_u64).pow(2)));
    for round in 0..KILLS {
        let part = |step: usize| (round * 4 + step) as f64 / (KILLS * 4 + 2) as f64;
        grow_to(part(1));
        if random.random_bool(0.3) {
            // All three die while they join or load.
            let _starting = start("--follow".to_owned());
            pause(&mut random);
        }
        let before = complete();
        let mut processes = start(format!("--follow --max-delay 1ms --workers {}", random.random_range(1..=3)));
        grow_to(part(3));
        eventually("a checkpoint after the one at the start", || {
            processes.iter_mut().for_each(|process| assert!(!process.has_ended(), "round {round}: {}", process.said()));
            (complete() > before + 1).then_some(())
        });
        grow_to(part(4));
        pause(&mut random);
        let victim = random.random_range(0..3);
        processes[victim].kill();
        for (process, running) in processes.into_iter().enumerate() {
            let ended = running.wait();
            assert_eq!(ended.status, (process != victim).then_some(1), "round {round}: {}", ended.stderr);
        }
    }
    assert!(!scratch.read("out.jsonl").is_empty());

    grow_to(1.0);
    // The second time, there is nothing left to do.
    for workers in [2, 1] {
        start(format!("--workers {workers}")).into_iter().for_each(|process| drop(process.finish().says(0, &[])));
        let resumed = scratch.read("out.jsonl");
        assert_eq!(resumed.lines().zip(unbroken.lines()).find(|(resumed, unbroken)| resumed != unbroken), None);
        assert_eq!(resumed.len(), unbroken.len());
        assert_same_cost(&scratch.json("stats.json"), &scratch.json("unbroken.json"));
    }
    assert!(scratch.checkpoints().len() <= 2 * 3, "old checkpoints are discarded");
}

#[test]
fn kills_lose_no_key_expiry_or_pending_alert() {
    let rules = "--when 'avg(load) > 60' --when 'var_pop(load) > 70' --for 20s --clear-when 'var_pop(load) < 30'";
    survives_kills(1, &format!("watch --window 40s --by service {rules}"));
}

#[test]
fn kills_lose_nothing_of_coordinators_in_other_processes() {
    survives_kills(7, "watch --window 40s --by service --when 'avg(load) > 60' --coordinators 5");
}

#[test]
fn kills_lose_no_category_or_synopsis() {
    let rules = "--when 'entropy(port) > 3' --when 'approx_count_distinct(port) > 12' \
                 --when 'approx_self_join(port) > 1500' --when 'approx_sum(port) > 500'";
    survives_kills(2, &format!("watch --window 60s --sketch-error 0.3 --sketch-confidence 0.8 {rules}"));
}

#[test]
fn kills_lose_nothing_of_the_papers_protocol() {
    survives_kills(3, "watch --window 10 --strategy ellipsoid-internal --when 'var_pop(load) > 70'");
}

#[test]
fn kills_lose_no_tracked_value() {
    survives_kills(4, "track --window 40s --value 'corr(load, port)' --abs-error 0.1");
}

const OF_SEVERAL_WINDOWS: &str = r#"--window 40s --warm-up 1m --reference all.csv \
    --when "sum(load) > 1.2 * ago('30s', sum(load))" --when "last('10s', increase(port)) > 100" \
    --when "psi(ntile_of(load, 4), reference(ntile_of(load, 4))) > 3""#;

#[test]
fn kills_lose_no_past_window_counter_or_reference() {
    survives_kills(5, &format!("watch {OF_SEVERAL_WINDOWS}"));
}

#[test]
fn kills_lose_no_step() {
    survives_kills(6, &format!("watch --step 2s {OF_SEVERAL_WINDOWS}"));
}

const JOB: &str = "watch in.csv --window 2 --when 'sum(x) > 10' --checkpoint state --output out.jsonl";

/// A job that has ended, and its one checkpoint.
fn saved() -> (Scratch, String) {
    let scratch = Scratch::with("in.csv", "x\n4\n8\n");
    scratch.run(JOB).says(0, &[]);
    let checkpoint = format!("state/{}", scratch.checkpoints().pop().unwrap());
    (scratch, checkpoint)
}

#[test]
fn a_job_that_ended_carries_on_when_its_file_has_grown() {
    let (scratch, _) = saved();
    scratch.append("in.csv", "3\n1\n");
    scratch.append("out.jsonl", "{\"a line that the checkpoint does not cover");
    scratch.run(JOB).says(0, &["Read 4 rows"]);
    assert_eq!(changes(&parse(&scratch.read("out.jsonl"))), ["1 ok", "2 firing", "4 ok"]);
}

#[test]
fn the_last_time_of_a_job_that_ended_is_answered_anew_if_it_has_more_rows() {
    let (scratch, job) = (Scratch::with("in.csv", "t,x\n1,4\n2,8\n"), format!("{JOB} --time t"));
    scratch.run(&job).says(0, &[]);
    assert_eq!(changes(&parse(&scratch.read("out.jsonl"))), ["1 ok", "2 firing"]);
    scratch.append("in.csv", "2,0\n3,20\n");
    scratch.run(&job).says(0, &[]);
    assert_eq!(changes(&parse(&scratch.read("out.jsonl"))), ["1 ok", "3 firing"]);
}

#[test]
fn a_checkpoint_of_another_job_is_refused_and_kept() {
    let (scratch, checkpoint) = saved();
    let output = scratch.read("out.jsonl");
    for (old, new, flag) in [("> 10", "> 11", "--when"), ("w 2", "w 3", "--window"), ("out.jsonl", "other", "--output")]
    {
        scratch.run(&JOB.replace(old, new)).says(2, &[&checkpoint, "another job", flag]);
    }
    scratch.run(JOB).says(0, &[]);
    assert_eq!(scratch.read("out.jsonl"), output);
}

#[test]
fn a_damaged_or_partial_checkpoint_is_refused() {
    let (scratch, checkpoint) = saved();
    let mut bytes = fs::read(scratch.path(&checkpoint)).unwrap();
    scratch.write(&checkpoint, &bytes[..bytes.len() - 1]);
    scratch.run(JOB).says(2, &[&checkpoint, "partial"]);
    *bytes.last_mut().unwrap() ^= 1;
    scratch.write(&checkpoint, &bytes);
    scratch.run(JOB).says(2, &[&checkpoint, "damaged"]);
}

#[test]
fn a_checkpoint_that_one_process_lacks_is_refused() {
    let scratch = Scratch::with("in.csv", "x\n4\n8\n");
    let run = || scratch.cluster::<2>().map(|seat| scratch.start(&format!("{JOB} {seat}"))).map(Running::finish);
    for _ in 0..2 {
        assert_eq!(run().map(|ended| ended.status), [Some(0); 2]);
        scratch.append("in.csv", "1\n");
    }
    for name in scratch.checkpoints().iter().filter(|name| name.starts_with("process-1")) {
        fs::remove_file(scratch.path("state").join(name)).unwrap();
    }
    for ended in run() {
        ended.says(2, &["state", "partial"]);
    }
}

#[test]
fn a_replaced_input_or_a_shortened_output_is_refused() {
    let (scratch, _) = saved();
    for replacement in ["x\n5\n8\n9\n", "x\n4\n"] {
        scratch.write("in.csv", replacement);
        scratch.run(JOB).says(2, &["in.csv", "checkpoint"]);
    }
    scratch.write("in.csv", "x\n4\n8\n");
    scratch.write("out.jsonl", "");
    scratch.run(JOB).says(2, &["out.jsonl", "checkpoint"]);
}
