//! A followed log under a writer and a rotator: every row counts once.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;

use rand::RngExt;

use super::live::{append, expect, watched};
use super::{Case, Reader, Reading, case, gzip, next, seeded, shown};

/// How far the timed logs' rows may be out of order, which keeps so many undelivered at every checkpoint.
const LATENESS: usize = 6;

/// A log whose row n is `n,n`, and a job that follows it.
struct Trial {
    case: Case,
    /// It keeps its place, and so leaves NULs after a truncation.
    writer: File,
    written: usize,
    /// How many of the latest rows the job holds back.
    held: usize,
    reader: Option<Reader>,
    delivered: Vec<String>,
    /// The last position saved, and how many rows had been delivered then.
    checkpoint: (Reading, usize),
}

impl Trial {
    fn new(is_timed: bool) -> Self {
        let flags = if is_timed { format!("--follow --time t --lateness {LATENESS}") } else { "--follow".into() };
        let case = case("", "x", &flags);
        let writer = File::create(case.path(0)).unwrap();
        let reader = watched(&case, None);
        let checkpoint = (reader.position(), 0);
        let held = if is_timed { LATENESS } else { 0 };
        Self { case, writer, written: 0, held, reader: Some(reader), delivered: Vec::new(), checkpoint }
    }

    fn rotated(&self, age: usize, suffix: &str) -> PathBuf {
        self.case.path(0).with_extension(format!("{age}{suffix}"))
    }

    fn next_row(&mut self) -> String {
        self.written += 1;
        format!("{0},{0}\n", self.written)
    }

    fn write(&mut self, text: &str) {
        self.writer.write_all(text.as_bytes()).unwrap();
    }

    fn write_rows(&mut self, count: usize) {
        let rows: String = (0..count).map(|_| self.next_row()).collect();
        self.write(&rows);
    }

    /// Makes room for a new first rotation, and packs the one that becomes the second.
    fn shift(&self) {
        let oldest = (2..).find(|&age| !self.rotated(age, ".gz").exists()).unwrap();
        for age in (2..oldest).rev() {
            fs::rename(self.rotated(age, ".gz"), self.rotated(age + 1, ".gz")).unwrap();
        }
        if let Ok(text) = fs::read(self.rotated(1, "")) {
            let hole = text.iter().take_while(|&&byte| byte == 0).count();
            let packed = File::create(self.rotated(2, ".gz")).unwrap();
            (&packed).write_all(&gzip(&text[hole..])).unwrap();
            packed.set_modified(self.rotated(1, "").metadata().unwrap().modified().unwrap()).unwrap();
            fs::remove_file(self.rotated(1, "")).unwrap();
        }
    }

    /// Gives the old file.
    fn rename(&mut self) -> File {
        self.shift();
        fs::rename(self.case.path(0), self.rotated(1, "")).unwrap();
        std::mem::replace(&mut self.writer, File::create(self.case.path(0)).unwrap())
    }

    fn copy_and_truncate(&mut self) {
        self.shift();
        fs::copy(self.case.path(0), self.rotated(1, "")).unwrap();
        self.writer.set_len(0).unwrap();
    }

    fn replace_by_a_copy(&mut self) {
        let copy = self.case.folder.path().join("copy");
        let text = fs::read(self.case.path(0)).unwrap();
        self.writer = File::create(&copy).unwrap();
        self.writer.write_all(&text).unwrap();
        fs::rename(copy, self.case.path(0)).unwrap();
    }

    /// Has the job, resumed if it is down, deliver all but so many of the rows that it can.
    fn read(&mut self, leaving: usize) {
        let reader = self.reader.get_or_insert_with(|| watched(&self.case, Some(self.checkpoint.0.clone())));
        while self.delivered.len() + self.held + leaving < self.written {
            self.delivered.extend(shown(&next(reader).unwrap().expect("rows are missing")));
        }
    }

    fn save(&mut self) {
        if let Some(reader) = &self.reader {
            self.checkpoint = (reader.position(), self.delivered.len());
        }
    }

    fn kill(&mut self) {
        self.reader = None;
        self.delivered.truncate(self.checkpoint.1);
    }
}

#[test]
fn every_row_counts_once_through_random_rotations_and_kills() {
    for seed in 0..60 {
        let mut random = seeded(seed);
        let mut trial = Trial::new(seed % 2 == 0);
        trial.case.block_bytes = Some(random.random_range(16..400));
        trial.write("t,x\n");
        trial.write_rows(1);
        for _ in 0..40 {
            let header = if random.random_bool(0.5) { "t,x\n" } else { "" };
            match random.random_range(0..10) {
                0 => {
                    trial.rename();
                    trial.write(header);
                }
                1 => {
                    trial.copy_and_truncate();
                    trial.write(header);
                }
                2 => {
                    let mut old = trial.rename();
                    trial.write_rows(LATENESS + 1);
                    trial.read(0);
                    trial.save();
                    old.write_all(trial.next_row().as_bytes()).unwrap();
                    trial.write_rows(1);
                    trial.read(0);
                    trial.save();
                }
                3 => {
                    trial.read(0);
                    trial.replace_by_a_copy();
                    trial.write_rows(1);
                    trial.read(0);
                }
                4 => {
                    let row = trial.next_row();
                    let (begun, rest) = row.split_at(random.random_range(1..row.len()));
                    trial.write(begun);
                    trial.read(1);
                    trial.save();
                    trial.write(rest);
                }
                5 | 6 => trial.kill(),
                7 => trial.save(),
                _ => trial.read(random.random_range(0..20)),
            }
            let most = if random.random_bool(0.1) { 300 } else { 9 };
            trial.write_rows(random.random_range(1..most));
        }
        trial.read(0);
        let expected: Vec<String> = (1..=trial.written - trial.held).map(|row| format!("{row} {row}")).collect();
        assert!(
            trial.delivered == expected,
            "seed {seed}: {:?}",
            trial.delivered.iter().zip(&expected).find(|(a, b)| a != b)
        );
    }
}

#[test]
fn rotations_from_before_the_job_are_not_read() {
    let case = case("x\n1\n", "x", "--follow");
    let rotated = |age: &str| case.path(0).with_extension(age);
    fs::write(rotated("1"), "x\n7\n").unwrap();
    let mut reader = watched(&case, None);
    expect(&mut reader, &["1 1"]);
    fs::write(rotated("2.gz"), gzip("x\n7\n")).unwrap();
    fs::rename(case.path(0), rotated("1")).unwrap();
    append(case.path(0), "x\n2\n");
    expect(&mut reader, &["2 2"]);
}

#[test]
fn a_rotated_file_that_is_named_too_holds_nothing_back_and_counts_once() {
    let mut case = case("t,x\n3,3\n4,4\n", "x", "--follow --time t");
    let rotated = case.path(0).with_extension("1");
    fs::write(&rotated, "t,x\n1,1\n2,2\n").unwrap();
    case.files.insert(0, rotated.clone());
    let mut reader = watched(&case, None);
    assert!(!expect(&mut reader, &["1 1", "2 2", "3 3", "4 4"]).is_assumed);
    fs::rename(case.path(0), &rotated).unwrap();
    append(case.path(0), "5,5\n");
    let position = expect(&mut reader, &["5 5"]).position;
    append(case.path(0), "6,6\n");
    expect(&mut watched(&case, Some(position)), &["6 6"]);
}

#[test]
fn a_pattern_merges_hosts_and_moves_on_from_day_to_day() {
    let mut case = Case::new(&[""; 0], "x", "--follow --time t");
    let file = |name: &str| case.folder.path().join(name);
    case.files = vec![file("*.csv")];
    append(file("east-1.csv"), "t,x\n1,1\n3,3\n");
    append(file("west-1.csv"), "t,x\n2,2\n6,6\n");
    let mut reader = watched(&case, None);
    expect(&mut reader, &["1 1", "2 2", "3 3"]);
    append(file("east-2.csv"), "t,x\n4,4\n7,7\n");
    let position = expect(&mut reader, &["4 4", "6 6"]).position;
    fs::remove_file(file("east-1.csv")).unwrap();
    append(file("west-2.csv"), "t,x\n8,8\n");
    expect(&mut watched(&case, Some(position)), &["7 7"]);
}

#[test]
fn padded_gzip_and_zstd_with_a_long_window_are_read() {
    let padded = [gzip("x\n1\n"), vec![0; 700], gzip("2\n"), vec![0; 40_000]].concat();
    assert_eq!(case(padded, "x", "").rows(), ["1 1", "2 2"]);
    // A frame that declares a window of 1 GiB, and holds one raw block.
    let long = [&[0x28, 0xb5, 0x2f, 0xfd, 0, 20 << 3, 4 << 3 | 1, 0, 0][..], b"x\n1\n"].concat();
    assert_eq!(case(long, "x", "").rows(), ["1 1"]);
}
