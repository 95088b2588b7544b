//! `--by` with expressions.

use std::collections::BTreeMap;

use crate::harness::{Scratch, changes};

pub fn sorted(mut lines: Vec<String>) -> Vec<String> {
    lines.sort();
    lines
}

/// The sorted lines of a job on a small file.
#[track_caller]
pub fn lines_of(rows: &str, flags: &str) -> Vec<String> {
    sorted(Scratch::with("rows", rows).changes(&format!("watch rows --verify {flags}")))
}

#[test]
fn a_key_is_the_texts_of_its_expressions() {
    let rows = "a,b,n\nX,p,13\nx,,4\n";
    let keys = |by: &str| lines_of(rows, &format!("--when 'count(*) > 0' --by \"{by}\""));
    assert_eq!(keys("lower(a)"), ["1 x firing"]);
    assert_eq!(keys("A, b"), ["1 X, p firing", "2 x,  firing"]);
    assert_eq!(keys("n // 10, n > 5"), ["1 1, true firing", "2 0, false firing"]);
    assert_eq!(keys("upper(b)"), ["1 P firing", "2  firing"], "NULL is a key, as it is in a column");
}

#[test]
fn a_row_counts_once_for_each_distinct_item() {
    let rows = r#"{"text": "Oil, OIL and Œuvres", "tags": ["a", "b", "a", ""], "lang": "en"}
                  {"text": "oil", "tags": ["b"], "lang": "en"}
                  {"text": "?", "tags": [], "lang": "en"}"#;
    let twice = |by: &str| {
        let mut lines = lines_of(rows, &format!("--when 'count(*) >= 2' --by \"{by}\""));
        lines.retain(|line| line.ends_with("firing"));
        lines
    };
    assert_eq!(twice("unnest(words(text))"), ["2 oil firing"]);
    assert_eq!(twice("lang, unnest(tags), upper(lang)"), ["2 en, b, EN firing"]);
    assert_eq!(twice("unnest(string_split(text, 'i'))"), [""; 0]);
    let all = lines_of(rows, "--when 'count(*) > 0' --by 'unnest(words(text))'");
    assert_eq!(all, ["1 and firing", "1 oil firing", "1 œuvres firing"]);
}

#[test]
fn a_row_with_no_items_still_moves_time_on() {
    let lines =
        lines_of("t,text\n1,a\n30,\n", "--time t --window 10s --by 'unnest(words(text))' --when 'count(*) > 0'");
    assert_eq!(lines, ["1 a firing", "11 a ok"]);
}

#[test]
fn track_and_sketch_take_expressions_too() {
    let scratch = Scratch::with("rows.csv", "path,client\n/a/x,Ann\n/a/y,ann\n/b/x,Bob\n");
    let last_values = |command: &str| {
        let lines = scratch.run(command).lines();
        let value =
            |line: &serde_json::Value| (line["key"].as_str().unwrap().to_owned(), line["value"].as_f64().unwrap());
        Vec::from_iter(lines.iter().map(value).collect::<BTreeMap<_, _>>())
    };
    let by_client = last_values("sketch rows.csv --by 'lower(client)' --value 'approx_count_distinct(path)'");
    assert_eq!(by_client, [("ann".to_owned(), 2.0), ("bob".to_owned(), 1.0)]);
    let by_word = [("a", 2.0), ("b", 1.0), ("x", 2.0), ("y", 1.0)].map(|(key, count)| (key.to_owned(), count));
    assert_eq!(last_values("sketch rows.csv --by 'unnest(words(path))' --value 'approx_count(*)'"), by_word);
    assert_eq!(last_values("track rows.csv --by 'unnest(words(path))' --value 'count(*)' --abs-error 0"), by_word);
}

#[test]
fn a_column_of_that_exact_name_comes_before_an_expression() {
    let csv = "a,b,\"a, b\",a-b,log(a),Long Name\n7,2,p,q,r,s\n";
    let json = r#"{"a": 7, "b": 2, "a, b": "p", "a-b": "q", "log(a)": "r", "Long Name": "s"}"#;
    let key = |rows: &str, by: &str| lines_of(rows, &format!("--when 'count(*) > 0' --by '{by}'")).remove(0);
    for rows in [csv, json] {
        for (by, expected) in [("A, B", "p"), ("a-b", "q"), ("log(a)", "r"), ("long name", "s"), ("b-a", "-5")] {
            assert_eq!(key(rows, by), format!("1 {expected} firing"), "{by}");
        }
    }
}

#[test]
fn in_a_pipe_the_shape_of_the_text_decides() {
    let scratch = Scratch::with("rows.csv", "a,b,c-ip,\"x, y\"\n7,2,q,r\n");
    let piped =
        |by: &str| scratch.start_script(&format!("cat rows.csv | geomon watch - --when 'count(*) > 0' --by '{by}'"));
    for (by, expected) in [("c-ip", "q"), ("a, b", "7, 2"), ("a - b", "5"), ("(a-b)", "5"), ("\"x, y\"", "r")] {
        assert_eq!(changes(&piped(by).finish().lines()), [format!("1 {expected} firing")], "{by}");
    }
    piped("a-b").finish().says(2, &["no column is named \"a-b\"", "write \"(a-b)\""]);
    piped("x, y").finish().says(2, &["no column is named \"x\"", "double quotes"]);
}

#[test]
fn a_row_whose_key_cannot_be_computed_is_bad() {
    let scratch = Scratch::with("rows.csv", "code,use\nx1,1\nxy,0\nx1,1\n");
    for rule in ["--when", "--having"] {
        let job = format!("watch rows.csv --by 'substring(code, 2)::INTEGER' {rule} 'count(*) = 2'");
        scratch.run(&job).says(2, &["line 3", "--on-bad-row skip"]);
        for excuse in ["--on-bad-row skip", "--where 'use = 1'"] {
            assert_eq!(scratch.changes(&format!("{job} {excuse}")).last().unwrap(), "3 1 firing");
        }
    }
}

#[test]
fn a_mistake_about_keys_or_groups_is_explained() {
    let scratch = Scratch::with("rows.csv", "k,x\na b,1\n");
    for (arguments, phrase) in [
        ("watch --having 'count(*) > 1'", "--by"),
        ("watch --by k --having 'count(*) > 1' --when 'count(*) > 1'", "cannot be used with"),
        ("watch --by k --having 'count(*) >'", "--having: "),
        ("watch --by k --having 'count(*) > 1' --strategy sphere", "auto or central"),
        ("watch --by k --having 'overall(chi2(x > 0)) > 1'", "cannot stand inside overall"),
        ("watch --by k --having 'overall(x) > 1'", "must be inside an aggregate"),
        ("watch --by k --having 'count(*) > 1' --name a --name b", "for 1 of --having"),
        ("watch --by k --when 'count(*) > overall(count(*)) / 2'", "--having"),
        ("watch --when 'mutual_info(x > 0) > 1'", "--having"),
        ("track --by k --value 'chi2(x > 0)' --abs-error 1", "--having"),
        ("watch --when 'count(unnest(words(k))) > 1'", "a whole part of a key"),
        ("watch --when 'count(*) > 1' --by 'lowr(k)'", "the nearest is lower"),
        ("watch --when 'count(*) > 1' --by 'lower(kk)'", "no column is named \"kk\""),
        ("watch --when 'count(*) > 1' --by 'words(k)'", "unnest(...) around it"),
        ("watch --when 'count(*) > 1' --by 'upper(unnest(words(k)))'", "a whole part of a key"),
        ("watch --when 'count(*) > 1' --by 'unnest(words(k)), unnest(words(x))'", "only one unnest"),
        ("watch --when 'count(*) > 1' --by 'max(x)'", "an aggregate cannot stand"),
        ("watch --when 'count(*) > 1' --by \"'k'\"", "reads no column"),
        ("compare --by k --value 'count(*)' --thresholds 1 --having 'count(*) > 1'", "takes no --having"),
    ] {
        scratch.run(&format!("{arguments} rows.csv")).says(2, &[phrase]);
    }
}
