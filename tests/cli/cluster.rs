//! Several processes on loopback.

use crate::harness::{Running, Scratch, assert_same_cost, changes};
use crate::readings::{csv, readings, share};

const ROWS: &str = "--site site --time time --window 40s --stats stats.json";
const LIVE: &str = "watch - --time t --window 1 --when 'avg(x) > 5' --max-delay 20ms";

#[test]
fn several_processes_give_the_output_and_the_messages_of_one() {
    let rows = readings(6, 3_000);
    let scratch = Scratch::with("all.csv", &csv(&rows));
    (0..3).for_each(|process| scratch.write(&format!("{process}.csv"), share(&rows, process, 3)));
    for (job, workers, secret) in [
        (
            "watch --when 'var_pop(load) > 70' --when 'entropy(port) > 3' --by service --for 5s",
            2,
            "a-long-shared-secret",
        ),
        // The third coordinator is in process 1.
        ("watch --when 'avg(load) > 60' --by service --coordinators 3", 2, ""),
        ("watch --when 'var_pop(load) > 70' --strategy ellipsoid-internal --verify", 1, ""),
        ("track --value 'approx_self_join(port)' --sketch-size 3x32 --rel-error 0.3", 1, ""),
    ] {
        let alone = scratch.run(&format!("{job} all.csv {ROWS}")).text();
        let expected = scratch.json("stats.json");
        let seats = scratch.cluster::<3>();
        let [two, one, zero] = [2, 1, 0].map(|process| {
            let flags = format!("{process}.csv {ROWS} --workers {workers} {}", seats[process]);
            scratch.start_script(&format!("export GEOMON_SECRET={secret}; exec geomon {job} {flags}"))
        });
        assert!(alone.lines().count() > 10);
        assert_eq!([zero, one, two].map(|process| process.finish().text()), [&alone, "", ""], "{job}");
        let stats = scratch.json("stats.json");
        assert_same_cost(&stats, &expected);
        assert!(stats["socket_bytes"].as_u64().unwrap() > 0);
    }
}

fn start_two(scratch: &Scratch, jobs: [&str; 2]) -> [Running; 2] {
    let seats = scratch.cluster::<2>();
    [0, 1].map(|process| scratch.start(&format!("{} {}", jobs[process], seats[process])))
}

fn start_on_files(scratch: &Scratch, files: [&str; 2], flags: &str) -> [Running; 2] {
    let jobs = [0, 1].map(|process| {
        scratch.write(&format!("{process}.csv"), format!("t,site,x\n{}", files[process]));
        format!("watch {process}.csv --site site --time t --when 'avg(x) > 5' {flags}")
    });
    start_two(scratch, [&jobs[0], &jobs[1]])
}

/// Two processes that have joined, and answered a tick.
fn start_live(scratch: &Scratch, flags: &str) -> [Running; 2] {
    let mut processes = start_two(scratch, [format!("{LIVE} {flags}").as_str(); 2]);
    processes.iter_mut().for_each(|process| process.send("t,x\n1,9\n2,9\n"));
    assert_eq!(changes(&processes[0].await_lines(1)), ["1 firing"]);
    processes
}

#[test]
fn process_0_needs_no_rows_of_its_own() {
    let scratch = Scratch::new();
    let [zero, one] = start_on_files(&scratch, ["", "2024-03-01,a,1\n2024-03-02,a,20\n"], "");
    assert_eq!(changes(&zero.finish().lines()), ["2024-03-01T00:00:00Z ok", "2024-03-02T00:00:00Z firing"]);
    one.finish().says(0, &["Read 2 rows"]);
}

#[test]
fn a_site_in_two_processes_is_an_error() {
    let scratch = Scratch::new();
    for process in start_on_files(&scratch, ["1,Oslo,1\n2,Bonn,1\n", "3,Bonn,1\n"], "") {
        process.finish().says(2, &["\"Bonn\"", "two places"]);
    }
}

#[test]
fn a_bad_cell_at_a_peer_ends_every_process() {
    let scratch = Scratch::new();
    for process in start_on_files(&scratch, ["1,a,1\n", "1,b,oops\n"], "") {
        process.finish().says(2, &["1.csv, line 2", "oops"]);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_ends_every_process() {
    let scratch = Scratch::new();
    let mut processes = start_two(&scratch, [format!("{LIVE} --output /dev/full").as_str(); 2]);
    processes.iter_mut().for_each(|process| process.send("t,x\n1,9\n2,9\n"));
    for process in processes {
        process.wait().says(1, &["/dev/full", "No space left"]);
    }
}

#[test]
fn different_jobs_are_refused_with_both_values() {
    let scratch = Scratch::new();
    for process in start_two(&scratch, ["watch - --when 'avg(x) > 900'", "watch - --when 'avg(x) > 901'"]) {
        process.wait().says(2, &["--when", "900", "901"]);
    }
}

#[test]
fn a_peer_that_never_comes_is_named() {
    let scratch = Scratch::new();
    let [seat, _] = scratch.cluster();
    let ended = scratch.start(&format!("{LIVE} {seat} --connect-timeout 300ms")).wait();
    ended.says(1, &["process 1", scratch.read("hosts.txt").lines().nth(1).unwrap()]);
}

#[test]
fn a_killed_or_frozen_peer_ends_the_job() {
    for signal in ["KILL", "STOP"] {
        let scratch = Scratch::new();
        let [zero, one] = start_live(&scratch, "--peer-timeout 4s");
        one.signal(signal);
        zero.wait().says(1, &["lost process 1"]);
    }
}

#[test]
fn a_signal_to_any_process_saves_and_ends_them_all() {
    for signalled in [0, 1] {
        let scratch = Scratch::new();
        let processes = start_live(&scratch, "--checkpoint state");
        processes[signalled].signal("TERM");
        let [zero, one] = processes;
        zero.wait().says(0, &["Read 4 rows at 2 sites", "Stopped", "Saved a checkpoint in state"]);
        one.wait().says(0, &["Read 2 rows"]);

        let mut processes = start_two(&scratch, [format!("{LIVE} --checkpoint state").as_str(); 2]);
        processes[0].send("t,x\n3,0\n");
        processes[1].send("t,x\n3,9\n");
        let [zero, one] = processes;
        let peer = std::thread::spawn(|| one.finish().text());
        assert_eq!(changes(&zero.finish().lines()), ["3 ok"]);
        assert_eq!(peer.join().unwrap(), "");
    }
}
