//! A reader that is asked for other columns, and the guards of an agent's reader.
#![cfg(unix)]

use std::io::{PipeReader, Write};
use std::os::fd::AsRawFd;
use std::time::Duration;

use geomon::Kind;

use super::live::{append, expect};
use super::{Case, InputOptions, Lineup, Reader, case, next, options, shown};

fn numbers(names: &[&str]) -> Vec<(String, Kind)> {
    names.iter().map(|&name| (name.to_owned(), Kind::Number)).collect()
}

fn options_of(case: &Case) -> InputOptions {
    InputOptions { files: case.files.clone(), may_change_columns: true, ..options(&case.flags) }
}

fn start(options: &InputOptions) -> Reader {
    Reader::start(Lineup::open(options, &numbers(&["x"]), 0).unwrap()).unwrap()
}

/// The reading end keeps the pipe's name valid.
fn pipe_of(text: String) -> PipeReader {
    let (reader, mut writer) = std::io::pipe().unwrap();
    std::thread::spawn(move || writer.write_all(text.as_bytes()));
    reader
}

#[test]
fn no_row_of_a_file_or_a_pipe_is_lost_or_repeated_however_often_the_columns_change() {
    const ROWS: u64 = 30_000;
    // Pairs of rows are out of order, so that some are always held back. `y` repeats `x`.
    let text = |parity: u64| {
        let rows = (0..ROWS).map(|row| 2 * (row ^ 1) + parity).map(|time| format!("{time},{time},{time}\n"));
        format!("t,x,y\n{}", rows.collect::<String>())
    };
    let pipe = pipe_of(text(1));
    let mut case = case(text(0), "x", "--time t --lateness 50");
    case.files.push(format!("/dev/fd/{}", pipe.as_raw_fd()).into());
    let options = options_of(&case);
    let mut reader = start(&options);
    let mut rows = Vec::new();
    let mut changes = 0;
    while let Some(chunk) = next(&mut reader).unwrap() {
        rows.extend(shown(&chunk));
        changes += 1;
        if changes % 3 == 0 {
            assert!(reader.reopen(&options, &numbers(&["z"])).is_err());
        }
        reader.reopen(&options, &numbers(&[["x", "y"][changes % 2]])).unwrap();
    }
    assert!(changes >= 3, "{changes}");
    assert!(rows.into_iter().eq((0..2 * ROWS).map(|time| format!("{time} {time}"))));
    assert_eq!(reader.summary().rows, 2 * ROWS);
}

#[test]
fn a_nudge_ends_a_wait() {
    let case = case("x\n1\n", "x", "--follow");
    let mut reader = start(&options_of(&case));
    expect(&mut reader, &["1 1"]);
    reader.stopper().nudge();
    assert!(next(&mut reader).unwrap().unwrap().ticks.is_empty());
}

#[test]
fn no_number_of_rows_from_the_future_moves_the_time() {
    let case = case("t,x\n1,1\n", "x", "--time t --follow --on-bad-row skip");
    let mut reader = start(&InputOptions { max_ahead: Some(Duration::from_secs(60)), ..options_of(&case) });
    expect(&mut reader, &["1 1"]);
    append(case.path(0), &format!("{}2,2\n", "9000000000,0\n".repeat(30)));
    expect(&mut reader, &["2 2"]);
    assert_eq!(reader.summary().rejected_rows, 30);
}

#[test]
fn a_file_cannot_be_read_again_from_its_start_once_it_is_rotated() {
    let case = case("t,x\n1,1\n", "x", "--time t --follow");
    let options = options_of(&case);
    let mut reader = start(&options);
    expect(&mut reader, &["1 1"]);
    assert!(reader.origins().are_whole(&options));
    std::fs::rename(case.path(0), case.path(0).with_extension("1")).unwrap();
    append(case.path(0), "t,x\n2,2\n");
    assert!(!reader.origins().are_whole(&options));
}
