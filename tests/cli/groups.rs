//! `--having`: lines for just the keys that start or stop firing.

use std::collections::BTreeSet;
use std::fmt::Write;

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use crate::harness::{Scratch, changes, parse};
use crate::keys::{lines_of, sorted};

const SECONDS: u64 = 1_200;
const WINDOW: u64 = 60;
const SHARE: &str = "--site s --time t --window 60s --by k --having 'count(*) / overall(count(*)) > 0.1001'";

/// One row of the synthetic traffic.
struct Visit {
    time: u64,
    site: u32,
    /// Empty for NULL.
    key: String,
    size: u32,
}

/// Five rows a second, at four sites. Each of three keys in turn takes a quarter of them for a while.
fn visits() -> Vec<Visit> {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(12);
    let visit = |time: u64| {
        let key = match random.random_range(0..100) {
            0..25 if time % 200 >= 100 => format!("hot{}", time / 200 % 3),
            0..95 => format!("k{}", random.random_range(0..150)),
            _ => String::new(),
        };
        Visit { time, site: random.random_range(0..4), key, size: random.random_range(0..20) }
    };
    (0..5 * SECONDS).map(|row| row / 5).map(visit).collect()
}

fn csv<'a>(visits: impl IntoIterator<Item = &'a Visit>) -> String {
    let mut text = "t,s,k,x\n".to_owned();
    for Visit { time, site, key, size } in visits {
        writeln!(text, "{time},{site},{key},{size}").unwrap();
    }
    text
}

/// The lines of [`SHARE`], sorted, from a recount of every window.
fn heavy_keys(visits: &[Visit]) -> Vec<String> {
    let mut firing = BTreeSet::new();
    let mut lines = Vec::new();
    for now in 0..SECONDS {
        let window = &visits[5 * (now + 1).saturating_sub(WINDOW) as usize..5 * (now + 1) as usize];
        let mut keys: Vec<&str> = window.iter().map(|visit| visit.key.as_str()).filter(|key| !key.is_empty()).collect();
        keys.sort_unstable();
        let is_heavy = |rows: &&[&str]| rows.len() as f64 / window.len() as f64 > 0.1001;
        let heavy: BTreeSet<&str> = keys.chunk_by(|a, b| a == b).filter(is_heavy).map(|rows| rows[0]).collect();
        for key in heavy.symmetric_difference(&firing) {
            lines.push(format!("{now} {key} {}", if heavy.contains(key) { "firing" } else { "ok" }));
        }
        firing = heavy;
    }
    sorted(lines)
}

fn traffic() -> (Scratch, Vec<String>) {
    let visits = visits();
    let expected = heavy_keys(&visits);
    assert!(expected.iter().filter(|line| line.contains("hot")).count() > 8, "{expected:?}");
    (Scratch::with("v.csv", &csv(&visits)), expected)
}

#[test]
fn a_key_has_a_line_only_when_it_starts_or_stops() {
    let rows = "t,k,x\n1,a,9\n2,b,1\n3,,9\n30,b,9\n";
    let having = |condition: &str| lines_of(rows, &format!("--time t --window 10s --by k --having '{condition}'"));
    assert_eq!(having("avg(x) > 5"), ["1 a firing", "11 a undefined", "30 b firing"]);
    assert_eq!(having("count(*) < 5 AND overall(count(*)) = 3"), ["11 a ok", "11 b ok", "3 a firing", "3 b firing"]);
}

#[test]
fn all_keys_and_none_share_a_window_of_rows() {
    let rows = "a,b\nx,p\nx,\ny,p\nx,p\n";
    let lines = lines_of(rows, "--window 2 --by 'a, b' --having 'count(*) > 0'");
    assert_eq!(lines, ["1 x, p firing", "3 x, p ok", "3 y, p firing", "4 x, p firing"]);
}

#[test]
fn overall_takes_any_expression_of_aggregates() {
    let rows = "k,x\na,1\na,2\nb,9\n";
    for (condition, expected) in [
        ("overall(max(x)) > 5 AND max(x) < 5", "3 a firing"),
        ("overall(round(avg(x))) = 4 AND 4 < overall(quantile_disc(x, 0.9)) AND count(*) = 1", "3 b firing"),
        ("overall(entropy(x)) - entropy(x) > 1", "3 b firing"),
        ("approx_sum(x) > 2 * overall(approx_count(*))", "3 b firing"),
        ("overall(approx_count_distinct(x)) - approx_count_distinct(x) = 1", "3 a firing"),
        ("overall(bool_or(x > 5)) AND NOT bool_or(x > 5)", "3 a firing"),
    ] {
        assert_eq!(lines_of(rows, &format!("--by k --having '{condition}'")), [expected], "{condition}");
    }
}

#[test]
fn chi2_and_mutual_info_against_the_key_are_those_against_its_test() {
    let scratch = Scratch::with("rows.csv", "text,p\noil up,1\noil,1\noil down,0\nup,0\n,0\noil,\ngas,1\n");
    for function in ["chi2", "mutual_info"] {
        let by_word = format!("watch rows.csv --from 7 --by 'unnest(words(text))' --having '{function}(p) > -1'");
        let lines = scratch.run(&format!("{by_word} --strategy central")).lines();
        assert_eq!(lines.len(), 4);
        for line in lines {
            let test = format!("has_word(coalesce(text, ''), '{}')", line["key"].as_str().unwrap());
            let alone = format!("watch rows.csv --from 7 --strategy central --when \"{function}({test}, p = 1) > -1\"");
            let expected = scratch.run(&alone).lines()[0]["value"].as_f64().unwrap();
            assert!((line["value"].as_f64().unwrap() - expected).abs() < 1e-9, "{function}: {line} is not {expected}");
        }
    }
}

#[test]
fn a_group_waits_for_its_period_and_for_its_clearing() {
    let rows = "t,k,x\n1,a,9\n1,b,9\n2,b,0\n8,a,\n12,a,3\n14,a,0\n20,c,0\n";
    let lines = lines_of(rows, "--time t --window 10s --by k --having 'avg(x) > 5' --for 2s --clear-when 'avg(x) < 2'");
    assert_eq!(lines, ["11 a undefined", "12 a firing", "14 a ok", "3 a firing"]);
}

#[test]
fn every_way_to_run_gives_the_recounted_lines_at_one_cost() {
    let (scratch, expected) = traffic();
    let run = |flags: &str| {
        let lines = scratch.changes(&format!("watch v.csv {SHARE} --stats stats.json {flags}"));
        assert_eq!(sorted(lines), expected, "{flags}");
        scratch.json("stats.json")["messages"].as_u64().unwrap()
    };
    let messages = run("");
    assert_eq!(run("--verify"), messages);
    assert_eq!(run("--workers 3 --verify"), messages);
    assert_eq!(run("--report report.html --metrics 127.0.0.1:0"), messages);
    assert!(scratch.read("report.html").contains("hot1"));
    assert!(messages < run("--strategy central --verify"));
}

#[test]
fn two_processes_give_the_lines_of_one() {
    let (scratch, expected) = traffic();
    let visits = visits();
    for process in 0..2 {
        scratch.write(&format!("{process}.csv"), csv(visits.iter().filter(|visit| visit.site % 2 == process)));
    }
    let [first, second] = scratch.cluster();
    let job = SHARE.replace("--by k", "--by 'lower(k)'");
    let other = scratch.start(&format!("watch 1.csv {job} --verify {second}"));
    assert_eq!(sorted(scratch.changes(&format!("watch 0.csv {job} --verify {first}"))), expected);
    other.finish().says(0, &[]);
}

#[test]
fn a_job_that_resumes_writes_the_same_lines() {
    let visits = visits();
    for job in [
        format!("{SHARE} --for 5s --clear-when 'count(*) < 10'"),
        "--site s --window 80 --from 400 --by 'unnest(words(k))' --having 'avg(x) > overall(avg(x)) AND count(*) > 20'"
            .into(),
        "--site s --time t --window 60s --by 'left(k, 3), x % 2' --when 'count(*) > 25'".into(),
    ] {
        let scratch = Scratch::with("all.csv", &csv(&visits));
        let expected = scratch.changes(&format!("watch all.csv {job}"));
        assert!(expected.len() > 8, "{job}");
        for (rows, workers) in [(700, 1), (2_905, 2), (visits.len(), 1)] {
            scratch.write("v.csv", csv(&visits[..rows]));
            let saving = "--checkpoint state --checkpoint-every 500 --output out.jsonl";
            scratch.run(&format!("watch v.csv {job} {saving} --workers {workers}")).says(0, &[]);
        }
        assert_eq!(changes(&parse(&scratch.read("out.jsonl"))), expected, "{job}");
    }
}

#[test]
fn a_resumed_job_may_change_its_threshold_but_not_its_keys_or_grouping() {
    let scratch = Scratch::with("rows.csv", "k\na\na\nb\nb\n");
    let run = |flags: &str| scratch.run(&format!("watch rows.csv --checkpoint state --output out.jsonl {flags}"));
    run("--by 'upper(k)' --having 'count(*) > 9'").says(0, &[]);
    scratch.append("rows.csv", "a\nc\n");
    run("--by 'upper(k)' --having 'count(*) > 2'").says(2, &["--having was count(*) > 9", "--allow-changes"]);
    run("--by 'lower(k)' --having 'count(*) > 9' --allow-changes").says(2, &["cannot change --by"]);
    run("--by 'upper(k)' --when 'count(*) > 9' --allow-changes").says(2, &["cannot change grouping"]);
    run("--by 'upper(k)' --having 'count(*) > 2' --allow-changes").says(0, &["was added"]);
    assert_eq!(changes(&parse(&scratch.read("out.jsonl"))), ["5 A firing"]);
}

#[test]
fn a_job_file_has_rules_of_one_kind() {
    let scratch = Scratch::with("rows.csv", "k\na\nb\na\n");
    let top = "files = ['rows.csv']\nby = 'upper(k)'\n";
    let rules = "[[rule]]\nname = 'twice'\nhaving = 'count(*) = 2'\n[[rule]]\nname = 'rare'\nhaving = 'count(*) < overall(count(*)) / 2'\n";
    scratch.write("job.toml", format!("{top}{rules}"));
    assert_eq!(scratch.changes("watch --job job.toml"), ["3 twice A firing", "3 rare B firing"]);
    assert_eq!(scratch.changes("watch --job job.toml --having 'count(*) > 1'"), ["3 A firing"]);
    scratch.write("job.toml", format!("{top}having = 'count(*) > 1'\n"));
    assert_eq!(scratch.changes("watch --job job.toml --when 'count(*) > 0'"), ["1 A firing", "2 B firing"]);
    scratch.write("job.toml", format!("{top}{}", rules.replacen("having", "when", 1)));
    scratch.run("watch --job job.toml").says(2, &["line 6", "cannot mix"]);
}
