use geomon::Kind;

use super::{Case, Lineup, Reader, case, gzip, options};
use crate::input::Embedded;

const CLEAN: &str = "time,site,load\n2024-03-15T10:00:00Z,Köln,1.5\n2024-03-15T11:00:00Z,Bonn,9.5\n";
const ANSWER: [&str; 2] = ["2024-03-15T10:00:00Z Köln 1.5", "2024-03-15T11:00:00Z Bonn 9.5"];

/// Also a few bytes at a time, as a live input might send it.
#[track_caller]
fn is_as_clean(content: impl AsRef<[u8]>, flags: &str) {
    let mut case = case(content, "text:site load", flags);
    for block_bytes in [None, Some(1), Some(7)] {
        case.block_bytes = block_bytes;
        assert_eq!(case.rows(), ANSWER, "in blocks of {block_bytes:?}");
    }
}

#[test]
fn delimiters_line_ends_and_padding() {
    for delimiter in [",", ";", "\t", "|", " , "] {
        for end in ["\n", "\r\n", "\r", "\r\r\n", "\n\n", "\n  \n"] {
            is_as_clean(CLEAN.replace(',', delimiter).replace('\n', end), "--time time");
        }
    }
    is_as_clean(CLEAN.trim_end(), "--time time");
    is_as_clean(CLEAN.replace('\n', ",,\n"), "--time time");
    is_as_clean(CLEAN.replace(',', "^"), "--time time --delimiter ^");
    is_as_clean(CLEAN.replace("Köln", " \"Köln\" ").replace("site", "\"site\""), "--time time");
}

#[test]
fn encodings_and_compression() {
    let utf_16 = |text: &str, bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect::<Vec<_>>();
    let marked = format!("\u{feff}{CLEAN}");
    for content in [
        marked.clone().into_bytes(),
        utf_16(&marked, u16::to_le_bytes),
        utf_16(&marked, u16::to_be_bytes),
        utf_16(CLEAN, u16::to_le_bytes),
        encoding_rs::WINDOWS_1252.encode(CLEAN).0.into(),
        CLEAN.replace('ö', "o\u{308}").into_bytes(),
        [gzip(&CLEAN[..30]), gzip(&CLEAN[30..])].concat(),
        gzip(utf_16(&marked, u16::to_le_bytes)),
        zstd::encode_all(CLEAN.as_bytes(), 1).unwrap(),
    ] {
        is_as_clean(content, "--time time");
    }
    let cyrillic = encoding_rs::WINDOWS_1251.encode("city\nКиїв\n").0;
    assert_eq!(case(&cyrillic, "text:city", "--encoding windows-1251").rows(), ["1 Київ"]);
    assert!(case(&cyrillic, "text:city", "").summary().notes[0].contains("Windows-1252"));
    case(&cyrillic, "text:city", "--encoding utf-8").is_refused(&["line 2", "--encoding"]);
}

#[test]
fn what_is_not_data_is_passed_over_and_noted() {
    let header = CLEAN.replace("time,site,load", "Time, Site, Load");
    let titled = format!("Load,,\nBy site; March\n,,\n{header},,\n# checked, \"twice\nTotal,,11\n\n");
    is_as_clean(&titled, "--time time");
    let notes = ["3 lines above the header", "2 blank rows", "1 comment line", "1 closing row of totals"];
    assert_eq!(case(&titled, "load", "").summary().notes, notes.map(|note| format!("passed over {note}")));
    for above in ["sep=,\n", "# Exported: 2020\n", "Where,,What\n", "\"Unclosed title\n", "# "] {
        is_as_clean(format!("{above}{CLEAN}"), "--time time");
    }
    assert_eq!(case(format!("Unit,A\nSerial,12\n{CLEAN}"), "text:site load", "--time time").rows(), ANSWER);
    is_as_clean(format!("```csv\n{CLEAN}```\n"), "--time time");
    is_as_clean(format!("{CLEAN}Summary\nflows,bytes,packets,avg_bps\n3,900,12,40\n"), "--time time");
    is_as_clean(CLEAN.replace("1.5\n", "1.5\ntime,site,load\n"), "--time time");
    is_as_clean(CLEAN.replace("load\n", "load\nUTC,,kW\n"), "--time time --skip-rows 1");
    is_as_clean(CLEAN.replace("time,site,load\n", ""), "--time time --header time,site,load");
    case(CLEAN.replace("load\n", "load\nUTC,,kW\n"), "load", "").is_refused(&["line 2", "kW", "--skip-rows"]);
}

#[test]
fn rows_that_only_look_like_something_else_are_kept() {
    let rows = case("k,x\n#ff0000,1\ntotal,2\nSummary,3\nx,4\ntotal,5\n", "text:k x", "").rows();
    assert_eq!(rows, ["1 #ff0000 1", "2 total 2", "3 Summary 3", "4 x 4", "5 total 5"]);
    assert_eq!(case("word\nword\ntotal\n", "text:word", "").rows(), ["1 word", "2 total"]);
}

#[test]
fn an_empty_line_in_one_column_is_null_except_at_the_end() {
    let mut case = case("x\n1\n\n \n\n4\n\"\"\n\n\n", "x", "");
    for block_bytes in [None, Some(1)] {
        case.block_bytes = block_bytes;
        assert_eq!(case.rows(), ["1 1", "2 NaN", "3 NaN", "4 4", "5 NaN"]);
        assert_eq!(case.summary().nulls["x"], 3);
    }
}

#[test]
fn with_no_names_to_go_by_the_shape_finds_the_header() {
    assert_eq!(case(format!("A title\n\n{CLEAN}").replace(',', ";"), "", "").rows(), ["1", "2"]);
    assert_eq!(case("x\n5\n6\n", "", "").rows(), ["1", "2"]);
    case("1,2\n3,4\n", "", "").is_refused(&["--header"]);
}

#[test]
fn column_mistakes_are_named() {
    case(format!("Title\n{CLEAN}"), "laod", "").is_refused(&["input0", "\"laod\"", "nearest is \"load\""]);
    case("metric,value\ncpu,1\nmem,2\n", "text:cpu", "").is_refused(&["\"cpu\"", "\"metric\""]);
    case("x,X,x\n1,2,3\n", "x", "").is_refused(&["1 and 3", "both named"]);
    assert_eq!(case("x,X\n1,2\n", "X x text:x", "").rows(), ["1 2 1 1"]);
    case("a,b\n1,2\nb,a\n3,4\n", "a", "--on-bad-row skip").is_refused(&["line 3", "other columns"]);
}

#[test]
fn damage_is_named_with_its_line() {
    case("a,b\n\"two\nlines\",1\n2\n", "b", "").is_refused(&["line 4", "1 cell", "has 2"]);
    case("a,b\n1,2\n1,2,3\n", "b", "").is_refused(&["line 3", "3 cells"]);
    case("a,b\n1,\"x\n2,y\n3,\"z\n", "a", "").is_refused(&["line 2", "--no-quotes"]);
    assert_eq!(case("a,b\n1,\"x\n2,y\n", "text:b", "--no-quotes").rows(), ["1 \"x", "2 y"]);
    case("x\n1\n\u{1b}[31moops\n", "x", "").is_refused(&["input0", "line 3", "column \"x\"", "oops"]);
    let packed = gzip((0..9000).fold("x\n".to_owned(), |text, row| text + &format!("{row}\n")));
    case(&packed[..packed.len() / 2], "x", "--on-bad-row skip").is_refused(&["input0", "cut short"]);
    case(b"PK\x03\x04\x14\x00", "x", "").is_refused(&["spreadsheet"]);
}

#[test]
fn a_line_beyond_the_limit_is_refused() {
    for length in [200, 5 << 20] {
        let content = format!("x,y\n1,2\n3,{}\n", "7".repeat(length));
        case(content, "x", "--max-line-bytes 100 --on-bad-row skip").is_refused(&[
            "line 3",
            "limit",
            "--max-line-bytes",
        ]);
    }
}

#[test]
fn a_header_beyond_the_limit_is_refused() {
    case(format!("x{}\n1\n", ",".repeat(100_000)), "x", "").is_refused(&["limit", "columns"]);
}

#[test]
fn zeek_logs() {
    let log = "#separator \\x09\n#set_separator\t,\n#unset_field\t-\n#fields\tts\tid.host\tbytes\tlocal\ttags\n\
               #types\ttime\tstring\tcount\tbool\tset[string]\n\
               1710496800.123456\t\"a\t1.250\tT\tx,y;z\n1710496801.000000\t-\t-\tF\t(empty)\n#close\t2024\n";
    let rows = case(log, "text:id.host bytes flag:local list:tags", "--time ts").rows();
    assert_eq!(rows, ["1710496800.123456 \"a 1.25 1 [x+y;z]", "1710496801  NaN 0 []"]);
    case(format!("{log}#fields\tts\tother\n"), "bytes", "").is_refused(&["line 9", "#fields"]);
}

#[test]
fn units_and_annotations_are_not_data_whatever_is_read() {
    for (below, rows) in [("UTC,,kW\n", 1), ("#date,#place,#value\n", 1), ("TS,,m3/s\n,,Avg\n", 2), ("20d,5s,14n\n", 1)]
    {
        let content = CLEAN.replace("load\n", &format!("load\n{below}"));
        let flag = format!("--skip-rows {rows}");
        for columns in ["", "text:site", "text:load"] {
            case(&content, columns, "").is_refused(&["line 2", &flag]);
            assert_eq!(case(&content, columns, "--on-bad-row skip").summary().rows, 2);
            assert_eq!(case(content.repeat(2), columns, &flag).summary().rows, 4);
            assert_eq!(case(&content, columns, "--skip-rows 0").summary().rows, 2 + rows);
        }
    }
}

#[test]
fn a_first_row_that_lacks_numbers_may_be_data() {
    for first in ["b,NA", "b,", "b,<0.5", "b,1e3", "a,unknown"] {
        assert_eq!(case(format!("site,x\n{first}\na,1\na,2\n"), "text:x", "").rows().len(), 3, "{first}");
    }
}

#[test]
fn a_file_is_searched_for_a_closing_quote_up_to_the_limit() {
    let rows = "ok,1\n".repeat(300);
    let mut quoted = case(format!("note,x\nok,1\n\"{rows}\",2\n"), "x", "");
    quoted.block_bytes = Some(16);
    assert_eq!(quoted.rows(), ["1 1", "2 2"]);
    let rows = rows.repeat(1000);
    let stray = case(format!("note,x\nok,1\n\"cut,2\n{rows}"), "x", "--max-line-bytes 100 --on-bad-row skip").summary();
    assert_eq!((stray.rows, stray.rejected_rows), (300_001, 1));
}

#[test]
fn a_number_in_a_path_reaches_into_an_array() {
    let lines = r#"{"value": [15.5, "3.5"], "m": [[1, 2], {"a": [7]}], "o": {"0": 4}}
        {"value": [16], "m": 5}"#;
    assert_eq!(
        case(lines, "value.0 value.1 m.0.1 m.1.A.0 o.0", "").rows(),
        ["1 15.5 3.5 2 7 4", "2 16 NaN NaN NaN NaN"]
    );
    case(lines, "value.2", "").is_refused(&["\"value.2\""]);
}

#[test]
fn json_lines() {
    let lines = r#"// exported
        {"t": 1500, "cpu": {"load": 1.234, "id": 7}, "a.b": true, "tags": ["x", 2, null], "s": "K\u00f6ln NaN"}

        {"T": 2000, "CPU": {"Load": "2"}, "a": {"b": false}, "tags": null, "s": "NaN", "rare": NaN}
        {"t": 3000, "cpu": 5, "rare": 3}"#;
    let columns = "cpu.load text:cpu.id flag:a.b text:a.b list:tags text:s rare";
    let rows = ["1500 1.234 7 1 true [x+2] Köln NaN NaN", "2000 2  0 false [] NaN NaN", "3000 NaN  NaN  []  3"];
    assert_eq!(case(lines, columns, "--time t --time-unit ms").rows(), rows);
    case(lines, "cpu.idd", "").is_refused(&["cpu.idd", "nearest is \"cpu.id\""]);
    case(lines, "", "--time ts").is_refused(&["\"ts\""]);
    case("{\"x\": 1}\n{\"x\": 2,}\n", "x", "").is_refused(&["line 2", "JSON"]);
    case("{\"x\": -Infinity}\n", "x", "").is_refused(&["line 1", "limit"]);
    case("[{\"x\": 1}]", "x", "").is_refused(&["array", "jq"]);
}

#[test]
fn a_json_field_need_occur_only_once_in_any_input() {
    let common = "{\"x\": 1}\n".repeat(500);
    let mut case = Case::new(&[common.clone(), common + "{\"rare\": 2}\n"], "rare", "");
    case.block_bytes = Some(64);
    assert_eq!(case.rows().last().unwrap(), "501 2");
    case.columns[0].0 = "never".into();
    assert!(case.open(None).is_err(), "refused before any row is given out");
}

#[test]
fn empty_inputs_have_no_rows() {
    let case = Case::new(&["", "x\n", "x\n1\n"], "x", "");
    assert_eq!(case.rows(), ["1 1"]);
    assert!(case.summary().notes[0].ends_with("input0 is empty"));
}

#[test]
fn the_flights_are_read_whole() {
    let flights = include_bytes!("../../../datasets/flights.csv.gz");
    let columns = [("dep_delay".to_owned(), Kind::Number)];
    let mut options = options("--time time");
    options.embedded = Some(Embedded { name: "flights", bytes: flights });
    let mut reader = Reader::start(Lineup::open(&options, &columns, 0).unwrap()).unwrap();
    while reader.next().unwrap().is_some() {}
    assert_eq!(Some(reader.bytes_read()), reader.total_bytes());
    assert_eq!(reader.clock().unwrap().show(reader.frontier()), "2014-01-01T04:59:00Z");
    assert_eq!((reader.summary().rows, reader.summary().nulls["dep_delay"]), (336_776, 8255));
}
