//! A checkpoint of format version 1 must go on resuming. This one is of a live job that a signal stopped, so it has
//! rows that were read and not answered, and metrics. Its folder never changes.

use std::fs;

use crate::harness::{Scratch, changes, in_project, parse};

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
