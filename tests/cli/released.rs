//! The checkpoints that release 0.1.0 wrote, one of each kind of job, must resume for ever. Their rows are synthetic.
//!
//! Each folder holds the state and output of a job that stopped half way, its whole input, and in `job.json.gz` its
//! commands and the answers of a central computation.

use std::fs::{self, File};
use std::io::Read;
use std::path::Path;

use flate2::read::GzDecoder;
use serde_json::Value;

use crate::harness::{Scratch, changes, in_project, parse};

const FOLDER: &str = "tests/cli/fixtures/release-0.1.0";

/// A released job, laid out as it was when it stopped, but with the rest of its input.
pub struct Released {
    pub scratch: Scratch,
    /// The arguments of each process, as a shell reads them.
    pub commands: Vec<String>,
    pub answers: Vec<Value>,
}

fn unzipped(path: &Path) -> String {
    let mut text = String::new();
    GzDecoder::new(File::open(path).unwrap()).read_to_string(&mut text).unwrap();
    text
}

impl Released {
    pub fn unpack(name: &str) -> Self {
        let stored = in_project(FOLDER).join(name);
        let job: Value = serde_json::from_str(&unzipped(&stored.join("job.json.gz"))).unwrap();
        let quote = |word: &Value| format!("\"{}\"", word.as_str().unwrap());
        let join = |words: &Value| words.as_array().unwrap().iter().map(quote).collect::<Vec<_>>().join(" ");
        let commands: Vec<String> = job["commands"].as_array().unwrap().iter().map(join).collect();

        let scratch = Scratch::new();
        fs::create_dir(scratch.path("state")).unwrap();
        for process in 0..commands.len() {
            let checkpoint = format!("state/process-{process}-00000001.checkpoint");
            scratch.write(&checkpoint, fs::read(stored.join(&checkpoint)).unwrap());
            let input = format!("input-{process}.csv");
            scratch.write(&input, unzipped(&stored.join(format!("{input}.gz"))));
        }
        // A job that started afresh would write this line anew, and so lose the mark.
        let output = fs::read_to_string(stored.join("output.jsonl")).unwrap();
        scratch.write("output.jsonl", output.replacen("\"value\"", "\"VALUE\"", 1));
        scratch.cluster::<2>();
        fs::rename(scratch.path("hosts.txt"), scratch.path("hosts")).unwrap();
        Self { scratch, commands, answers: job["answers"].as_array().unwrap().clone() }
    }

    /// Runs every process to its end, and returns all the lines of the output.
    pub fn resume(&self) -> Vec<Value> {
        let processes: Vec<_> = self.commands.iter().map(|command| self.scratch.start(command)).collect();
        for process in processes {
            process.finish().says(0, &[]);
        }
        let output = self.scratch.read("output.jsonl");
        assert!(output.contains("\"VALUE\""), "the job started afresh");
        parse(&output.replacen("\"VALUE\"", "\"value\"", 1))
    }
}

#[test]
fn every_kind_of_alert_resumes_to_the_central_states() {
    let windows = ["no-window", "row-window", "keys", "term-order", "two-processes"];
    for name in windows.into_iter().chain(["central", "ellipsoid", "categories", "sketches"]) {
        let job = Released::unpack(name);
        assert_eq!(changes(&job.resume()), changes(&job.answers), "{name}");
    }
}

#[test]
fn a_tracked_value_and_a_sketch_resume_within_their_errors() {
    for (name, absolute, relative) in [("track", 0.05, 0.0), ("sketch", 0.0, 0.1)] {
        let job = Released::unpack(name);
        let lines = job.resume();
        for answer in &job.answers {
            let in_force = lines.iter().rfind(|line| line["at"].as_u64() <= answer["at"].as_u64()).unwrap();
            let is_close = match (in_force["value"].as_f64(), answer["value"].as_f64()) {
                (Some(found), Some(truth)) => (found - truth).abs() <= absolute + relative * truth.abs() + 1e-9,
                (found, truth) => found == truth,
            };
            assert!(is_close, "{name}: {in_force} stands for {answer}");
        }
    }
}

#[test]
fn a_job_keeps_its_released_types_and_says_so_at_each_start() {
    let job = Released::unpack("categories");
    let command = job.commands[0].replace("\"--quiet\"", "");
    for _ in 0..2 {
        job.scratch.run(&command).says(0, &["began under 0.1.0"]);
    }
}
