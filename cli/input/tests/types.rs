//! Columns whose cells carry their own type.

use rand::RngExt;

use super::values::{column, read};
use super::{case, seeded, shown};
use crate::input::values::number::{self, Points};

fn any(cells: &[&str]) -> String {
    read(',', cells, "any:x", "")
}

#[test]
fn a_column_holds_what_its_cells_show() {
    assert_eq!(any(&["NA", "1", "1.0", "", "12.5%", "None"]), "NULL 1 1 NULL 12.5 NULL");
    assert_eq!(any(&["NA", "DE", "", "Zu\u{308}rich", "\\N"]), "'NA' 'DE' NULL 'Z\u{fc}rich' NULL");
    assert_eq!(any(&["1610000000000000013", "-2"]), "1610000000000000013i -2");
    assert_eq!(any(&["1970-01-02", "-", "1970-01-01T00:00:01Z"]), "@86400 NULL @1");
    assert_eq!(any(&["02/01/1970", "13/01/1970"]), "@86400 @1036800");
    assert_eq!(read(';', &["1.234", "2,5 %"], "any:x", ""), "1234 2.5");
}

#[test]
fn names_that_look_like_values_are_words() {
    let long_id = "1".repeat(40);
    for cells in [
        &["12345", "01234"][..],
        &["1.10", "1.1", "1.2.3"],
        &["true", "false"],
        &["192.168.100.200"],
        &["1,234"],
        &["03/04/2024"],
        &["1", "inf"],
        &[&long_id],
    ] {
        let words: Vec<_> = cells.iter().map(|cell| format!("'{cell}'")).collect();
        assert_eq!(any(cells), words.join(" "));
    }
}

#[test]
fn a_stray_word_among_numbers_is_a_word_and_no_fault() {
    let cells = [vec!["timeout"], vec!["1.0"; 2000], vec!["007", "1,5", "NA"]].concat();
    let found = any(&cells);
    assert!(found.starts_with("'timeout' 1 1") && found.ends_with("1 '007' '1,5' NULL"), "{found}");
}

#[test]
fn a_sparse_column_is_sampled_where_its_values_start() {
    let rows = case(format!("k,x\n{}a,NA\na,DE\n", "a,\n".repeat(3000)), "any:x", "").rows();
    assert_eq!(rows[2999..], ["3000 NULL", "3001 'NA'", "3002 'DE'"]);
    assert_eq!(any(&["NA", "NA"]), "NULL NULL");
}

#[test]
fn a_column_of_unknown_type_does_not_change_how_another_is_read() {
    assert_eq!(case("x\ty\n1,5\t2.5\n", "any:x y", "").rows(), ["1 1.5 2.5"]);
    let rows = case("t,x\n13/01/1970,01/13/1970\n01/02/1970,01/02/1970\n", "time:x", "--time t").rows();
    assert_eq!(rows, ["1970-01-13T00:00:00Z @1036800", "1970-02-01T00:00:00Z @86400"]);
}

#[test]
fn types_survive_a_resume_with_the_columns_in_another_order() {
    let mut case = case(format!("x,y\n{}{}", "DE,1\n".repeat(40), "1.0,NA\n".repeat(40_000)), "any:x any:y", "");
    case.block_bytes = Some(64);
    let (chunks, _) = case.chunks(None).unwrap();
    let position = chunks.into_iter().find(|chunk| chunk.ticks.last() > Some(&40)).unwrap().position;
    case.columns.reverse();
    let rest: Vec<_> = case.chunks(Some(position)).unwrap().0.iter().flat_map(shown).collect();
    assert!(!rest.is_empty() && rest.iter().all(|row| row.ends_with(" NULL '1.0'")), "{rest:?}");
}

#[test]
fn too_many_columns_of_unknown_type_are_refused() {
    let table = |width: usize| {
        let names: Vec<_> = (0..width).map(|place| format!("c{place}")).collect();
        case(
            format!("{}\n{}\n", names.join(","), vec!["1"; width].join(",")),
            &format!("any:{}", names.join(" any:")),
            "",
        )
    };
    assert_eq!(table(256).rows(), [vec!["1"; 257].join(" ")]);
    table(257).is_refused(&["limit", "256"]);
}

#[test]
fn exact_numbers_are_not_rounded() {
    let cells =
        ["9007199254740993", "9007199254740992", "-9,007,199,254,740,993.0", "007", "1.5", "true", "NA", "1e20"];
    let expected = "9007199254740993i 9007199254740992 -9007199254740993i 7 1.5 1 NULL 100000000000000000000";
    assert_eq!(read(',', &cells, "exact:x", ""), expected);
    case(column(',', &["oops"]), "exact:x", "").is_refused(&["line 2", "not a number"]);
}

#[test]
fn any_column_may_be_read_as_times() {
    let cells = ["1970-01-01 01:00", "9999-12-31T00:00:00Z", "NA", "1.5"];
    assert_eq!(read(',', &cells, "time:x", "--time-zone +01:00"), "@0 @253402214400 NULL @1.5");
    assert_eq!(read(',', &["02/01/1970", "13/01/1970"], "time:x", ""), "@86400 @1036800");
    case(column(',', &["02/01/1970"]), "time:x", "--on-bad-row skip").is_refused(&["line 2", "strptime"]);
    case(column(',', &["20240315"]), "time:x", "").is_refused(&["line 2", "strptime"]);
    let rows = case(
        "t,a,b,c\n2.1.70,3.1.70,1970-01-04,500\n",
        "time:a time:b time:c",
        "--time t --time-format %d.%m.%y --time-unit ms",
    );
    assert_eq!(rows.rows(), ["1970-01-02T00:00:00Z @172800 @259200 @0.5"]);
    let rows = case("t,x\n13/01/1970,02/01/1970\n", "time:x time:t", "--time t").rows();
    assert_eq!(rows, ["1970-01-13T00:00:00Z @86400 @1036800"]);
}

#[test]
fn given_null_words_hold_in_every_kind() {
    let kinds = "x flag:x text:x list:x any:x exact:x time:x";
    for word in ["\\N", "-200", "n.a."] {
        assert_eq!(read(',', &[word], kinds, "--null -200 --null n.a."), "NaN NaN  [] NULL NULL NULL");
    }
    let rows = case("x;y\n-200,0;a\n-200;bbbbbbbb\n-20;c\n", "x any:x text:x", "--null -200").rows();
    assert_eq!(rows, ["1 NaN NULL -200,0", "2 NaN NULL ", "3 -20 -20 -20"]);
    assert_eq!(read(',', &["#N/A", "None", "12.5%"], "x text:x", ""), "NaN #N/A NaN None 12.5 12.5%");
}

#[test]
fn exact_numbers_read_alike_with_the_short_cut_and_without() {
    let mut random = seeded(4);
    let mut cell = || (random.random::<i64>() >> random.random_range(0..64)).to_string();
    let cells: Vec<_> = (0..5000).map(|_| cell()).collect();
    let spelled = |cell: &String| match cell.parse::<i128>().unwrap() {
        -1 => "NULL".to_owned(),
        whole if whole as f64 as i128 == whole => (whole as f64).to_string(),
        whole => format!("{whole}i"),
    };
    let expected: Vec<_> = cells.iter().zip(1..).map(|(cell, row)| format!("{row} {}", spelled(cell))).collect();
    for quote in ["", "\""] {
        let rows: String = cells.iter().map(|cell| format!("{quote}{cell}{quote},a\n")).collect();
        assert!(case(format!("x,k\n{rows}"), "exact:x", "--null -1").rows() == expected);
    }
}

#[test]
fn the_short_cut_for_evident_integers_agrees_with_the_general_way() {
    let mut random = seeded(3);
    let mut taken = 0;
    for _ in 0..50_000 {
        let length = random.random_range(0..18);
        let mut byte = || {
            if random.random_bool(0.95) {
                random.random_range(b'0'..=b'9')
            } else {
                b"--+. e/:"[random.random_range(0..8)]
            }
        };
        let cell: Vec<u8> = (0..length).map(|_| byte()).collect();
        if let Some(integer) = number::evident_integer(&cell) {
            let general = number::evident(&cell, Points::Doubtful, &mut None).unwrap();
            assert_eq!(general, Some(geomon::Datum::Number(integer)), "{cell:?}");
            taken += 1;
        }
    }
    assert!(taken > 20_000, "{taken}");
}
