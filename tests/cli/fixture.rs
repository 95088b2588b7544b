//! A stored checkpoint of each format version must go on resuming.
//!
//! `cargo test --test cli -- --ignored write_the_fixture` writes the current version's. Once a version is released its
//! folder never changes: a new layout takes a new number and a new folder.

use std::fs;

use crate::harness::{Scratch, changes, eventually, in_project, parse};
use crate::readings::{csv, readings};

const FOLDER: &str = "tests/cli/fixtures/checkpoint-v1";
const JOB: &str = "watch input.csv --site site --time time --window 40s --by service --for 10s \
    --sketch-error 0.4 --sketch-confidence 0.6 --sketch-size 1x8 \
    --name load --when 'avg(load) > 60' --name variety --when 'entropy(port) > 3' \
    --name spread --when 'stddev_pop(load) > 20' \
    --name ports --when 'approx_count_distinct(port) > 8' --name skew --when 'approx_self_join(port) > 150'";
const SAVING: &str = "--checkpoint state --output output.jsonl";

#[test]
fn version_1_resumes_to_the_answers_of_an_unbroken_run() {
    let scratch = Scratch::new();
    fs::create_dir(scratch.path("state")).unwrap();
    for entry in fs::read_dir(in_project(FOLDER)).unwrap() {
        let name = entry.unwrap().file_name().into_string().unwrap();
        let copy = if name.ends_with(".checkpoint") { format!("state/{name}") } else { name.clone() };
        fs::copy(in_project(FOLDER).join(name), scratch.path(&copy)).unwrap();
    }
    // A job that started afresh would write this line anew.
    let stored = scratch.read("output.jsonl").replacen("\"sites\"", "\"SITES\"", 1);
    scratch.write("output.jsonl", &stored);

    scratch.run(&format!("{JOB} {SAVING} --workers 2")).says(0, &[]);
    let (resumed, unbroken) = (scratch.read("output.jsonl"), scratch.changes(JOB));
    assert!(stored.contains("SITES") && resumed.starts_with(&stored) && resumed.len() > stored.len());
    assert_eq!(changes(&parse(&resumed)), unbroken);
}

#[test]
#[ignore = "rewrites the fixture"]
fn write_the_fixture() {
    let rows = readings(7, 600);
    let scratch = Scratch::with("input.csv", &csv(&rows[..300]));
    // Stopping a live job leaves rows that were read and not answered, which the fixture should have.
    let job = scratch.start(&format!("{JOB} {SAVING} --follow --metrics 127.0.0.1:0"));
    eventually("answers", || fs::metadata(scratch.path("output.jsonl")).ok().filter(|file| file.len() > 0));
    job.signal("TERM");
    job.wait().says(0, &["Read 300 rows", "Saved a checkpoint"]);
    scratch.write("input.csv", csv(&rows));

    let (folder, checkpoint) = (in_project(FOLDER), scratch.checkpoints().pop().unwrap());
    fs::remove_dir_all(&folder).ok();
    fs::create_dir_all(&folder).unwrap();
    for name in ["input.csv", "output.jsonl", &format!("state/{checkpoint}")] {
        fs::copy(scratch.path(name), folder.join(name.trim_start_matches("state/"))).unwrap();
    }
}
