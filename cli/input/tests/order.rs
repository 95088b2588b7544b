use std::io::Write;

use rand::RngExt;

use super::{Case, Reading, case, gzip, next, seeded, shown};
use crate::checkpoint::stored;
use crate::checkpoint::version_1::{Columns, reading_of};
use crate::failure::Failure;

const LATE: &str = "t,x\n10,1\n20,2\n5,3\n21,4\n";

#[test]
fn late_rows_fail_wait_or_are_rejected() {
    case(LATE, "x", "--time t").is_refused(&["input0", "line 4", "--lateness", "--sort"]);
    case(LATE, "x", "--time t --lateness 14.9s").is_refused(&["line 4"]);
    assert_eq!(case(LATE, "x", "--time t --lateness 15s").rows(), ["5 3", "10 1", "20 2", "21 4"]);
    let skipping = case(LATE, "x", "--time t --on-bad-row skip --rejects rejects");
    assert_eq!(skipping.rows(), ["10 1", "20 2", "21 4"]);
    let reject: serde_json::Value = serde_json::from_str(&skipping.rejects()).unwrap();
    assert_eq!((&reject["line"], &reject["text"]), (&4.into(), &"5,3".into()));
    assert_eq!((skipping.summary().rows, skipping.summary().rejected_rows), (3, 1));
}

#[test]
fn a_jump_costs_one_row_and_not_all_after_it() {
    let rows = "t\n1\n2\n99999\n3\n";
    assert_eq!(case(rows, "", "--time t --on-bad-row skip --max-jump 1h").rows(), ["1", "2", "3"]);
    case(rows, "", "--time t --max-jump 1h").is_refused(&["line 4", "--max-jump"]);
}

#[test]
fn rows_keep_their_numbers_and_inputs_interleave() {
    let case = Case::new(&["x\n1\nbad\n3\n", "x\n4\n5\n"], "x", "--on-bad-row skip");
    assert_eq!(case.rows(), ["1 1", "1 4", "2 5", "3 3"]);
    let (chunks, _) = case.chunks(None).unwrap();
    assert_eq!(chunks.iter().flat_map(|chunk| chunk.inputs.clone()).collect::<Vec<_>>(), [0, 1, 1, 0]);
    assert_eq!(chunks.last().unwrap().frontier, 4);
}

#[test]
fn rows_before_a_bad_one_come_out_first() {
    let mut reader = case("x\n1\n2\nbad\n", "x", "").open(None).unwrap();
    assert_eq!(shown(&next(&mut reader).unwrap().unwrap()), ["1 1", "2 2"]);
    assert!(reader.next().is_err());
}

#[test]
fn flags_that_cannot_work_are_refused() {
    case(LATE, "x", "--sort").is_refused(&["--sort needs --time"]);
    case(LATE, "x", "--time t --sort --follow").is_refused(&["--sort", "--follow"]);
    case(LATE, "x", "--rejects r").is_refused(&["--on-bad-row skip"]);
}

/// Inputs in several formats with ties, disorder and bad rows, and what a stable sort makes of the rows to be kept.
fn disorderly(seed: u64, inputs: usize, rows: u64) -> (Case, Vec<String>) {
    let mut random = seeded(seed);
    let (flags, lateness) = [("", 0), ("--lateness 30", 30), ("--sort", u64::MAX)][seed as usize % 3];
    let (mut files, mut kept) = (Vec::new(), Vec::new());
    for input in 0..inputs {
        let form = random.random_range(0..4);
        let (mut text, mut latest) = (String::from(if form == 0 { "" } else { "A title\nt,x,s\n" }), 0u64);
        for row in 0..random.random_range(rows / 2..rows) {
            let (time, is_bad) = (row / 2 + random.random_range(0..[2, 40, 900][seed as usize % 3]), row % 97 == 5);
            let (x, s) = (if is_bad { "bad".into() } else { row.to_string() }, format!("in{input}|é"));
            text += &match form {
                0 => format!("{{\"t\": {time}, \"x\": \"{x}\", \"s\": \"{s}\"}}\n"),
                _ => format!("{time},{x},{s}\n{}", if row % 50 == 0 { ",,\n" } else { "" }),
            };
            if !is_bad && time >= latest.saturating_sub(lateness) {
                latest = latest.max(time);
                kept.push((time, format!("{time} {x} {s} [in{input}+é]")));
            }
        }
        files.push(match form {
            1 => gzip(text),
            2 => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            _ => text.into_bytes(),
        });
    }
    kept.sort_by_key(|row| row.0);
    let mut case =
        Case::new(&files, "x text:s list:s", &format!("--time t --on-bad-row skip --rejects rejects {flags}"));
    case.block_bytes = Some(random.random_range(200..6000));
    (case, kept.into_iter().map(|row| row.1).collect())
}

#[test]
fn merging_lateness_and_sorting_equal_a_stable_sort() {
    for seed in 0..18 {
        let (case, expected) = disorderly(seed, 1 + seed as usize % 4, 1500);
        assert_eq!(case.rows(), expected, "seed {seed}");
    }
    let (case, expected) = disorderly(1, 300, 20);
    assert_eq!(case.rows(), expected);
}

fn stored(position: &Reading) -> Option<Reading> {
    Some(stored::decode(&stored::encode(position)).unwrap())
}

#[test]
fn resuming_after_any_chunk_equals_an_unbroken_read() {
    for seed in 0..6 {
        let (case, expected) =
            disorderly(seed, 1 + seed as usize / 3 * 2, [9000, 9000, 40_000][seed as usize % 3] / (1 + seed / 3));
        let (chunks, summary) = case.chunks(None).unwrap();
        let sorted_rejects = || case.rejects().lines().map(String::from).collect::<std::collections::BTreeSet<_>>();
        let (rejects, mut done) = (sorted_rejects(), 0);
        assert!(chunks.len() > 1, "seed {seed}");
        for chunk in &chunks {
            done += chunk.ticks.len();
            // The second break comes at once, while inputs are still being replayed.
            let next = next(&mut case.open(stored(&chunk.position)).unwrap()).unwrap();
            let (rest, resumed) = case.chunks(stored(&next.as_ref().unwrap_or(chunk).position)).unwrap();
            assert!(next.iter().chain(&rest).flat_map(shown).eq(expected[done..].iter().cloned()), "seed {seed}");
            assert_eq!(resumed, summary);
            assert_eq!(case.rejects().lines().count() as u64, summary.rejected_rows);
            assert_eq!(sorted_rejects(), rejects);
        }
    }
}

fn last_position(case: &Case) -> Option<Reading> {
    case.chunks(None).unwrap().0.pop().map(|chunk| chunk.position)
}

#[test]
fn a_plain_file_resumes_by_seeking_and_may_grow() {
    let rows = "1,5\n".repeat(2000);
    let case = case(format!("x\n{rows}7\n{rows}"), "x", "");
    let position = last_position(&case);
    std::fs::write(case.path(0), format!("x\n{rows}?\n{rows}1.234\n")).unwrap();
    let (chunks, summary) = case.chunks(position).unwrap();
    assert_eq!((shown(&chunks[0]), summary.rows), (vec!["4002 1234".to_owned()], 4002));
}

#[test]
fn a_replaced_file_is_refused_by_name() {
    let rows = "1\n".repeat(2000);
    let case = case(format!("x\n{rows}"), "x", "");
    let position = last_position(&case);
    for other in [format!("x\n2{}", &rows[1..]), format!("x\n{}2\n", &rows[2..]), "x\n1\n".into()] {
        std::fs::File::create(case.path(0)).unwrap().write_all(other.as_bytes()).unwrap();
        let Err(Failure::Invalid(message)) = case.open(position.clone()) else { panic!("the file was accepted") };
        assert!(message.contains("input0") && message.contains("replaced"), "{message}");
    }
}

#[test]
fn a_position_of_version_1_stays_readable() {
    const SAVED: &[u8] = &[
        1, 25, 3, 1, 1, 128, 128, 184, 193, 215, 187, 235, 226, 151, 1, 1, 2, 1, 1, 1, 0, 0, 0, 0, 25, 3, 1, 1, 128,
        128, 184, 193, 215, 187, 235, 226, 151, 1, 1, 2, 1, 1, 1, 0, 0, 0, 0, 214, 235, 216, 253, 143, 160, 220, 150,
        221, 1, 1, 128, 128, 184, 193, 215, 187, 235, 226, 151, 1, 0, 1, 128, 128, 184, 193, 215, 187, 235, 226, 151,
        1, 1, 2, 1, 0, 0, 1, 0, 2, 1, 1, 1, 0, 1,
    ];
    let case = case("Title\nt;x\n13/04/2024;1,5\n", "x", "--time t");
    let saved = reading_of(SAVED, &Columns { read: &case.columns, time: &["t".to_owned()] });
    let today = last_position(&case).unwrap();
    assert_eq!((&saved.inputs[0].position, &saved.tally), (&today.inputs[0].position, &today.tally));
    std::fs::write(case.path(0), "Title\nt;x\n13/04/2024;1,5\n01/05/2024;1.234\n").unwrap();
    let (chunks, _) = case.chunks(Some(saved)).unwrap();
    assert_eq!(shown(&chunks[0]), ["2024-05-01T00:00:00Z 1234"]);
}
