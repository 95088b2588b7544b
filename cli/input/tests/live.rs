//! These wait for events and assert no timing; a watchdog turns a hang into a failure.
#![cfg(unix)]

use std::fs;
use std::io::{PipeReader, PipeWriter, Write};
use std::os::fd::AsRawFd;
use std::time::Duration;

use super::{Case, Reader, Reading, Seen, case, next, options, shown};
use crate::input::Stopper;
use crate::input::bytes::buffer::{Buffer, Supply};
use crate::input::bytes::live::Feed;

struct Pipe(#[expect(dead_code, reason = "keeps the pipe's name valid")] PipeReader, PipeWriter);

impl Pipe {
    fn send(&mut self, text: &str) {
        self.1.write_all(text.as_bytes()).unwrap();
    }
}

fn piped<const N: usize>(flags: &str) -> (Case, [Pipe; N]) {
    let mut case = Case::new(&[""; 0], "x", flags);
    let pipes = std::array::from_fn(|_| {
        let (reader, writer) = std::io::pipe().unwrap();
        case.files.push(format!("/dev/fd/{}", reader.as_raw_fd()).into());
        Pipe(reader, writer)
    });
    (case, pipes)
}

pub(super) fn watched(case: &Case, resume: Option<Reading>) -> Reader {
    let reader = case.open(resume).unwrap();
    let stopper = reader.stopper();
    std::thread::spawn(move || {
        std::thread::sleep(Duration::from_secs(60));
        stopper.stop();
    });
    reader
}

/// Reads until these rows have come, and gives the last chunk.
#[track_caller]
pub(super) fn expect(reader: &mut Reader, rows: &[&str]) -> Seen {
    let mut found = Vec::new();
    loop {
        let chunk = next(reader).unwrap().expect("the reader ended");
        found.extend(shown(&chunk));
        if found.len() >= rows.len() {
            assert_eq!(found, rows);
            return chunk;
        }
    }
}

pub(super) fn append(path: impl AsRef<std::path::Path>, text: &str) {
    fs::File::options().append(true).create(true).open(path).unwrap().write_all(text.as_bytes()).unwrap();
}

#[test]
fn complete_lines_come_out_while_the_pipe_is_open() {
    let (case, [mut pipe]) = piped("");
    let mut reader = watched(&case, None);
    assert!(reader.is_live() && reader.total_bytes().is_none());
    pipe.send("t,x\n1,9\n2,1");
    assert_eq!(expect(&mut reader, &["1 9"]).frontier, 2);
    pipe.send("0\n3,7");
    expect(&mut reader, &["2 10"]);
    drop(pipe);
    expect(&mut reader, &["3 7"]);
    assert!(reader.next().unwrap().is_none());
}

#[test]
fn a_wrong_name_is_refused_while_the_pipe_is_open() {
    let (case, [mut pipe]) = piped("--time time");
    pipe.send("t,x\n1,9\n");
    assert!(watched(&case, None).next().is_err_and(|failure| failure.to_string().contains("\"time\"")));
}

#[test]
fn a_stop_ends_the_wait_for_a_silent_pipe() {
    let (case, [_pipe]) = piped("");
    let mut reader = case.open(None).unwrap();
    let stopper = reader.stopper();
    let waiting = std::thread::spawn(move || reader.next().unwrap().is_none());
    stopper.stop();
    assert!(waiting.join().unwrap());
}

#[test]
fn a_tick_waits_for_every_open_input() {
    let (case, [mut first, mut second]) = piped("--time t");
    let mut reader = watched(&case, None);
    second.send("t,x\n1,20\n5,21\n");
    first.send("t,x\n1,10\n");
    expect(&mut reader, &["1 10"]);
    first.send("1,11\n3,12\n");
    assert_eq!(expect(&mut reader, &["1 11", "1 20", "3 12"]).frontier, options("--time t").tick("", "3").unwrap());
}

#[test]
fn a_resumed_pipe_carries_on_the_row_numbers() {
    let (case, [mut pipe]) = piped("");
    pipe.send("x\n5\n6\n");
    let position = expect(&mut watched(&case, None), &["1 5", "2 6"]).position;
    let (case, [mut pipe]) = piped("");
    pipe.send("x\n7\n");
    expect(&mut watched(&case, Some(position)), &["3 7"]);
}

#[test]
fn idle_inputs_hold_nothing_back_and_time_passes() {
    let (case, [_silent, mut active]) = piped("--time t --idle-timeout 20ms --on-bad-row skip");
    let mut reader = watched(&case, None);
    active.send("t,x\n100,1\n");
    let first = expect(&mut reader, &["100 1"]);
    let later = next(&mut reader).unwrap().unwrap();
    assert!(first.is_assumed && later.is_assumed && later.ticks.is_empty() && later.frontier > first.frontier);
    active.send("100,2\n9000,3\n");
    expect(&mut reader, &["9000 3"]);
    assert_eq!(reader.summary().rejected_rows, 1);
}

#[test]
fn an_input_that_waits_for_the_reader_is_not_silent() {
    let feed = Feed::start(&Stopper::default(), || Ok(Box::new(std::io::repeat(b'\n')))).unwrap();
    let buffer = Buffer::new(Supply::Live(feed), 1);
    let is_held_up = || {
        std::thread::sleep(Duration::from_millis(5));
        buffer.silent_since().is_none()
    };
    assert!((0..5000).any(|_| is_held_up() && is_held_up()));
}

#[test]
fn following_survives_rotation_and_truncation() {
    let case = case("x,y\n1,0\n", "x", "--follow");
    let (path, rotated) = (case.path(0), case.path(0).with_extension("1"));
    let mut reader = watched(&case, None);
    expect(&mut reader, &["1 1"]);
    append(&path, "2,0\n");
    expect(&mut reader, &["2 2"]);

    fs::rename(&path, &rotated).unwrap();
    append(&path, "");
    append(&rotated, "3,0\n");
    append(&path, "y,x\n0,4\n");
    let position = expect(&mut reader, &["3 3", "4 4"]).position;
    append(&path, "0,5\n");
    expect(&mut reader, &["5 5"]);
    expect(&mut watched(&case, Some(position)), &["5 5"]);

    // Longer than before, and with no header.
    fs::write(&path, "0,600000\n0,700000\n").unwrap();
    expect(&mut reader, &["6 600000", "7 700000"]);
}
