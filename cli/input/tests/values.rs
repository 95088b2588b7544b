use std::time::Duration;

use rand::RngExt;

use super::{case, options, seeded};
use crate::input::clock::tick_of;
use crate::input::values::calendar;
use crate::input::values::number::short_integer;
use crate::input::values::time::TimeReader;
use crate::input::{Clock, parse_duration};

/// The cells as the second column of a file with the given delimiter.
pub(super) fn column(delimiter: char, cells: &[&str]) -> String {
    cells.iter().fold(format!("k{delimiter}x\n"), |text, cell| format!("{text}a{delimiter}\"{cell}\"\n"))
}

pub(super) fn read(delimiter: char, cells: &[&str], kind: &str, flags: &str) -> String {
    let rows = case(column(delimiter, cells), kind, flags).rows();
    rows.iter().map(|row| row.split_once(' ').map_or(&**row, |parts| parts.1)).collect::<Vec<_>>().join(" ")
}

#[test]
fn numbers_and_nulls() {
    let cells =
        ["+1", "-.5", "1e3", "1,234.5", "1 000", "1'000", "\u{2212}2", "TRUE", "", "na", "N/A", "NULL", "NaN", "-"];
    assert_eq!(read(',', &cells, "x", ""), "1 -0.5 1000 1234.5 1000 1000 -2 1 NaN NaN NaN NaN NaN NaN");
    assert_eq!(read(',', &["NA", "-"], "text:x", ""), "NA -");
    for word in ["1 2", "12,34.5", "1.2.3", "5 kW", "(5)", "0x10", "--1", "."] {
        case(column(',', &[word]), "x", "").is_refused(&[word, "not a number"]);
    }
    for huge in ["inf", "-1e141", "1e999"] {
        case(column(',', &[huge]), "x", "").is_refused(&[huge, "limit"]);
    }
}

#[test]
fn the_decimal_mark_is_shown_by_the_data_or_asked_for() {
    assert_eq!(read(';', &["1.234", "1,234", "1\u{a0}234,5"], "x", ""), "1234 1.234 1234.5");
    assert_eq!(read(';', &["1.234", "1,234", "0.125"], "x", ""), "1.234 1234 0.125");
    assert_eq!(read(',', &["1.234", "1,234"], "x", ""), "1.234 1234");
    assert_eq!(read(';', &["1.234"], "x", "--decimal comma"), "1234");
    assert_eq!(case("x\n1,5\n2\n", "x", "").rows(), ["1 1.5", "2 2"]);
    assert_eq!(case("x;y\n1.234;2,5\n", "x y", "").rows(), ["1 1234 2.5"]);
    case(column(';', &["1.234", "5"]), "x", "--on-bad-row skip").is_refused(&["line 2", "1.234", "--decimal"]);
    case(column(',', &["1,234"]), "x", "").is_refused(&["1,234", "--decimal"]);
    case(column('\t', &["1.234", "1,5"]), "x", "").is_refused(&["line 3", "--decimal"]);
}

#[test]
fn flags_and_lists() {
    assert_eq!(read(',', &["True", "no", "T", "f", "Y", "0", "2.5", ""], "flag:x", ""), "1 0 1 0 1 0 2.5 NaN");
    case(column(',', &["maybe"]), "flag:x", "").is_refused(&["maybe", "true"]);
    let lists = [r#"[""a,b"", 1]"#, "a; b", "a|b", "['a', 'b']", "{a,b}", "a b", ""];
    assert_eq!(read(',', &lists, "list:x", ""), "[a,b+1] [a+b] [a+b] [a+b] [a+b] [a b] []");
}

#[test]
fn the_short_integer_path_agrees_with_the_standard_library() {
    let mut random = seeded(1);
    for _ in 0..100_000 {
        let word: [u8; 8] = std::array::from_fn(|_| match random.random_range(0..12) {
            0 => b'-',
            1 => random.random(),
            _ => random.random_range(b'0'..=b'9'),
        });
        let cell = &word[..random.random_range(0..=8)];
        let is_integer = cell.strip_prefix(b"-").unwrap_or(cell).iter().all(u8::is_ascii_digit);
        let expected = str::from_utf8(cell).ok().filter(|_| is_integer).and_then(|text| text.parse::<f64>().ok());
        let found = short_integer(u64::from_le_bytes(word), cell.len());
        assert_eq!(found.map(f64::to_bits), expected.map(f64::to_bits), "{cell:?}");
    }
}

#[test]
fn spellings_of_one_instant() {
    for spelling in [
        "2024-03-15T14:05:00Z",
        "2024-03-15 14:05",
        "2024-03-15t14:05:00.000z",
        "2024-03-15T19:35:00+05:30",
        "2024-03-15 09:05:00 -0500",
        "2024-03-15 15:05:00+01",
        "2024-03-15 14:05:00 +0000 UTC",
        "2024-03-15T15:05:00+01:00[Europe/Berlin]",
        "2024/3/15 14:05:00 UTC",
        "20240315T140500Z",
        "15.03.2024 14.05.00",
        "3/15/2024 2:05 PM",
        "15-Mar-2024 14:05:00,000",
        "15/Mar/2024:14:05:00 +0000",
        "March 15th, 2024 at 2:05pm",
        "Fri, 15 Mar 2024 14:05:00 GMT",
        "Fri Mar 15 14:05:00 UTC 2024",
        "Fri Mar 15 2024 15:05:00 GMT+0100 (Central European Standard Time)",
    ] {
        assert_eq!(read(',', &[spelling], "", "--time x"), "2024-03-15T14:05:00Z", "{spelling}");
    }
    assert_eq!(
        read(',', &["15.3.24 15h05"], "", "--time x --time-format %d.%m.%y~%Hh%M --time-zone +01:00"),
        "2024-03-15T14:05:00Z"
    );
    assert_eq!(case("y,m,d,h\n2013,3,1,0\n", "", "--time y,m,d,h").rows(), ["2013-03-01T00:00:00Z"]);
    assert_eq!(read(';', &["45366,586805556"], "", "--time x --time-format excel"), "2024-03-15T14:05:00Z");
    let edges = ["2024-02", "2/29/2024 12:00 AM", "2024-02-29 23:59:60", "2024-02-29 24:00"];
    let expected = "2024-02-01T00:00:00Z 2024-02-29T00:00:00Z 2024-02-29T23:59:59Z 2024-03-01T00:00:00Z";
    assert_eq!(read(',', &edges, "", "--time x"), expected);
}

#[test]
fn doubtful_times_are_refused() {
    for (cell, naming) in [
        ("15/03/24", "--time-format"),
        ("10:00:00", "--time-format"),
        ("2024-03-15 10.5", "--time-format"),
        ("2024-03-15 10:00 CST", "--time-zone"),
        ("2023-02-29", "calendar"),
        ("20240315", "--time-unit s"),
        ("1710496800000", "--time-unit"),
        ("45366.586805556", "--time-format excel"),
        ("9999-01-01T00:00:00Z", "limit"),
        ("", "missing"),
    ] {
        case(column(',', &[cell]), "", "--time x").is_refused(&["line 2", cell, naming]);
    }
    case("Date\n45366\n", "", "--time date").is_refused(&["--time-format excel"]);
    assert_eq!(case("t\n45366.5\n", "", "--time t").rows(), ["45366.5"]);
    case(column(',', &["2024-03-15", "17"]), "", "--time x").is_refused(&["line 3", "17"]);
}

#[test]
fn named_zones_follow_their_rules() {
    let flags = "--time x --time-zone Europe/Berlin";
    let cells = ["2024-01-15 12:00:00", "2024-07-15 12:00:00", "2024-07-15 12:00 America/New_York"];
    assert_eq!(read(',', &cells, "", flags), "2024-01-15T11:00:00Z 2024-07-15T10:00:00Z 2024-07-15T16:00:00Z");
    case(column(',', &["2024-10-27 02:30"]), "", flags).is_refused(&["twice"]);
}

#[test]
fn the_order_of_day_and_month_comes_from_any_row_of_the_file() {
    for (settling, first) in [("13/04/2024", "2024-04-03T00:00:00Z"), ("04/13/2024", "2024-03-04T00:00:00Z")] {
        let mut case = case(format!("t\n{}{settling}\n", "03/04/2024\n".repeat(300)), "", "--time t");
        case.block_bytes = Some(64);
        assert_eq!((case.rows().len(), &*case.rows()[0]), (301, first));
    }
    case("t\n03/04/2024\n04/05/2024\n", "", "--time t --on-bad-row skip").is_refused(&["line 2", "--time-format"]);
    case("t\n13/04/2024\n04/14/2024\n", "", "--time t").is_refused(&["line 3", "order"]);
}

#[test]
fn the_rfc_3339_path_agrees_with_the_calendar() {
    let (mut random, mut reader, mut accepted) = (seeded(2), TimeReader::new(&options("").timing).unwrap(), 0);
    for _ in 0..20_000 {
        let instant = jiff::Timestamp::from_nanosecond(random.random::<i64>().into()).unwrap();
        let offset = jiff::tz::Offset::from_seconds(random.random_range(-48..48) * 900).unwrap();
        let mut text = format!("{:.*}", random.random_range(0..10), instant.display_with_offset(offset)).into_bytes();
        let at = random.random_range(0..2 * text.len());
        text.get_mut(at).into_iter().for_each(|byte| *byte = b"0369:-Z .x"[random.random_range(0..10)]);
        if let Some(tick) = reader.rfc_3339(&text) {
            let calendar::Local { civil, zone, .. } = calendar::read(&text, &mut None, &mut |_, _| None).unwrap();
            assert_eq!(Some(tick), tick_of(zone.unwrap().to_timestamp(civil).unwrap().as_nanosecond()));
            accepted += 1;
        }
    }
    assert!(accepted > 9000, "{accepted}");
}

#[test]
fn numeric_times_are_exact_and_show_in_their_unit() {
    assert_eq!(read(',', &["-1.5", "0.1", "1e3", "1710496800.25"], "", "--time x"), "-1.5 0.1 1000 1710496800.25");
    assert_eq!(read(',', &["1710496800123456789"], "", "--time x --time-unit ns"), "1710496800123456789");
    assert_eq!(read(';', &["0,5", "1"], "", "--time x --time-unit h"), "0.5 1");
    let tick = options("--time t").tick("--from", "1710496800.123456789").unwrap();
    assert_eq!(Clock::DateTime.show(tick), "2024-03-15T10:00:00.123456789Z");
}

#[test]
fn ticks_and_spans_on_the_command_line() {
    let (rows, timed) = (options(""), options("--time t --time-unit ms --time-format %d/%m/%Y"));
    assert_eq!((rows.tick("--from", "60").unwrap(), rows.timing.span("--for", "5").unwrap()), (60, 5));
    for text in ["1710460800000", "2024-03-15T00:00:00Z", "15/03/2024"] {
        assert_eq!(Clock::DateTime.show(timed.tick("--from", text).unwrap()), "2024-03-15T00:00:00Z");
    }
    assert_eq!(
        (timed.timing.span("--for", "5").unwrap(), timed.timing.span("--for", "1.5h").unwrap()),
        (5_000_000, 5400 * 10u64.pow(9))
    );
    assert!(rows.timing.span("--for", "7d").unwrap_err().to_string().contains("needs --time"));
    assert!(rows.tick("--from", "2024-03-15").unwrap_err().to_string().contains("--time"));
    assert_eq!(parse_duration("250ms"), Ok(Duration::from_millis(250)));
    for bad in ["-1s", "1y", "s", "1M", "1e30w", ""] {
        assert!(parse_duration(bad).is_err() && timed.timing.span("--for", bad).is_err(), "{bad}");
    }
}
