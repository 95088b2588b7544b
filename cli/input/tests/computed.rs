//! Rows that can be read, but from which the job cannot compute.

use std::sync::Arc;

use geomon::Column;
use rand::RngExt;

use super::{Case, case, seeded, shown};

/// A job that cannot compute from a negative number in its first column.
fn checked(content: &str, flags: &str) -> Case {
    let mut case = case(content, "x any:k", flags);
    case.row_check = Some(Arc::new(|table| {
        let Column::Number(numbers) = &table[0] else { unreachable!() };
        (0..numbers.len()).filter(|&row| numbers[row] < 0.0).map(|row| (row, "it is negative".to_owned())).collect()
    }));
    case
}

#[test]
fn a_computed_fault_is_reported_with_its_line() {
    let rows = "x,k\n1,a\n\n-1,b\n2,c\n";
    checked(rows, "").is_refused(&["input0, line 4: it is negative", "--on-bad-row skip"]);
    let skipping = checked(rows, "--on-bad-row skip --rejects rejects");
    assert_eq!(skipping.rows(), ["1 1 'a'", "3 2 'c'"]);
    assert!(skipping.rejects().ends_with("\"line\":4,\"reason\":\"it is negative\",\"text\":\"-1,b\"}\n"));
}

#[test]
fn a_computed_fault_has_the_effect_of_an_unreadable_cell() {
    let flags = "--time t --lateness 3 --max-jump 50 --on-bad-row skip";
    for seed in 0..4 {
        let mut random = seeded(seed);
        let mut rows = String::from("t,x,k\n");
        for row in 0..if seed == 0 { 40_000 } else { 2000 } {
            let time = row + random.random_range(0..8) + if random.random_bool(0.01) { 40 } else { 0 };
            rows += &format!("{time},{},a\n", random.random_range(-1..4));
        }
        let twin = case(rows.replace("-1", "oops"), "x any:k", flags);
        let expected = twin.rows();
        let mut case = checked(&rows, flags);
        case.block_bytes = Some(64 << (3 * (4 - seed)));
        let (chunks, _) = case.chunks(None).unwrap();
        assert!(chunks.iter().flat_map(shown).eq(expected.iter().cloned()), "seed {seed}");
        let first = chunks.into_iter().next().unwrap();
        let (rest, _) = case.chunks(Some(first.position)).unwrap();
        assert!(rest.iter().flat_map(shown).eq(expected[first.ticks.len()..].iter().cloned()), "seed {seed}");
    }
}
