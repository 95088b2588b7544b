use std::path::Path;
use std::{fs, io};

use serde_json::{Value, json};

use super::*;
use crate::failure::Failure;

const COLUMNS: &[&str] = &["at", "key", "state", "value"];

fn line(at: u64, key: &str, value: Value) -> Line {
    serde_json::from_value(json!({"at": at, "key": key, "state": "ok", "value": value})).unwrap()
}

fn open(path: &Path, format: Option<Format>, resume_at: Option<u64>) -> Result<Output, Failure> {
    Output::open(OutputOptions { format, path: Some(path.to_owned()) }, COLUMNS, resume_at)
}

fn written(format: Option<Format>, lines: &[Line]) -> String {
    let file = tempfile::NamedTempFile::new().unwrap();
    let mut output = open(file.path(), format, None).unwrap();
    lines.iter().for_each(|line| output.write(line).unwrap());
    output.flush().unwrap();
    fs::read_to_string(file.path()).unwrap()
}

#[test]
fn a_file_gets_json_lines_that_read_back_the_same() {
    let sent = line(1, "a\x1b\u{9b}\u{202e}é", json!(0.1 + 0.2));
    let text = written(None, std::slice::from_ref(&sent));
    assert!(text.starts_with(r#"{"at":1,"key":"a\u001b\u009b\u202eé","state""#), "{text}");
    assert_eq!(serde_json::from_str::<Line>(&text).unwrap(), sent);
}

#[test]
fn a_table_aligns_wide_characters_and_disarms_escapes() {
    let text =
        written(Some(Format::Table), &[line(60000, "北京", json!(131.20001)), line(60001, "\x1b[2J", json!(null))]);
    let expected = [
        "          at  key           state             value",
        "       60000  北京          ok                131.2",
        "       60001  \\u{1b}[2J     ok                    -",
    ];
    assert_eq!(text.lines().collect::<Vec<_>>(), expected);
}

#[test]
fn csv_disarms_formulas_and_keeps_negative_numbers() {
    let keys = ["=1+1", " @x", "-2+3", "-2.5", "a,\"b\"\n", "x;=1"];
    let text = written(Some(Format::Csv), &keys.map(|key| line(1, key, json!(-1.5))));
    assert!(text.starts_with("at,key,state,value\n1,'=1+1,ok,-1.5\n") && text.contains("\"x;=1\""), "{text}");
    let read: Vec<_> = csv::Reader::from_reader(text.as_bytes()).records().map(|r| r.unwrap()[1].to_owned()).collect();
    assert_eq!(read, ["'=1+1", "' @x", "'-2+3", "-2.5", "a,\"b\"\n", "x;=1"]);
}

#[test]
fn a_resumed_file_equals_an_unbroken_one() {
    let lines = [line(1, "a key wider than its column", json!(1)), line(2, "b", json!(2)), line(3, "c", json!(3))];
    for format in [Format::Table, Format::Jsonl, Format::Csv].map(Some) {
        for saved in 0..=lines.len() {
            let file = tempfile::NamedTempFile::new().unwrap();
            let mut output = open(file.path(), format, None).unwrap();
            lines[..saved].iter().for_each(|line| output.write(line).unwrap());
            let length = output.sync().unwrap();
            output.write(&line(9, "written after the checkpoint", json!(9))).unwrap();
            drop(output);

            let mut output = open(file.path(), format, Some(length)).unwrap();
            lines[saved..].iter().for_each(|line| output.write(line).unwrap());
            let unbroken = written(format, &lines);
            assert_eq!(output.sync().unwrap(), unbroken.len() as u64);
            assert_eq!(fs::read_to_string(file.path()).unwrap(), unbroken);
        }
    }
}

#[test]
fn a_shorter_file_is_refused_by_name_and_left_alone() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("alerts.jsonl");
    fs::write(&path, "{}\n").unwrap();
    assert!(
        matches!(open(&path, None, Some(4)), Err(Failure::Invalid(why)) if why.contains("alerts.jsonl has 3 bytes"))
    );
    assert_eq!(fs::read(&path).unwrap(), b"{}\n");
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_is_named_and_a_closed_pipe_is_quiet() {
    use std::os::fd::AsRawFd;

    let write_one = |mut output: Output| output.write(&line(1, "a", json!(1))).and_then(|()| output.sync());
    let full = write_one(open(Path::new("/dev/full"), None, None).unwrap());
    assert!(matches!(full, Err(Failure::Io(why)) if why.contains("/dev/full")));

    let (reader, writer) = io::pipe().unwrap();
    let output = open(Path::new(&format!("/dev/fd/{}", writer.as_raw_fd())), None, None).unwrap();
    drop(reader);
    assert!(matches!(write_one(output), Err(Failure::OutputClosed)));
}
