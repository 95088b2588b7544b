//! The commands in the README, the guide and the recipes run, and print what is shown.
//!
//! With `UPDATE_COSTS=1` in the environment, a cost that a page states wrongly is rewritten there.
#![allow(clippy::duplicate_mod, reason = "each generator is a program, with its own `emit`")]

#[allow(dead_code)]
#[path = "../../datasets/synthetic_flows.rs"]
mod synthetic_flows;
#[allow(dead_code)]
#[path = "../../datasets/synthetic_searches.rs"]
mod synthetic_searches;

use std::fmt::{Display, Write};
use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use serde_json::Value;

use crate::harness::{Ended, Scratch, changes, in_project};
use crate::synthetic_requests;

/// Starts each line of a summary that states a cost.
const COST: &str = "Sent ";

/// Each fenced block's language and text.
fn blocks(page: &str) -> Vec<(&str, &str)> {
    page.split("\n```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap_or((block, ""))).collect()
}

/// A block's commands, each with its continued lines or its here-document.
fn commands(block: &str) -> Vec<String> {
    let (mut lines, mut commands) = (block.lines(), Vec::new());
    while let Some(first) = lines.next() {
        let mut command = first.to_owned();
        while command.ends_with('\\') || (first.contains("<<'EOF'") && !command.ends_with("\nEOF")) {
            command = format!("{command}\n{}", lines.next().expect("a command ends within its block"));
        }
        commands.push(command);
    }
    commands
}

/// The words of a line of JSON, CSV or a table, up to its state: its tick, and any rule and key. Values are estimates,
/// so they are left out.
fn answer(line: &str) -> Option<Vec<String>> {
    let words = |text: &str| text.split([' ', ',']).filter(|word| !word.is_empty()).map(str::to_owned).collect();
    if let Ok(fields @ Value::Object(_)) = serde_json::from_str(line) {
        return fields.get("at").is_some().then(|| words(&changes(&[fields]).concat()));
    }
    let mut words: Vec<String> = words(line);
    let at = words.first().filter(|word| word.starts_with(|first: char| first.is_ascii_digit()))?;
    let state = words.iter().position(|word| ["ok", "firing", "undefined"].contains(&word.as_str()));
    let last = state.or(at.ends_with('Z').then_some(0))?;
    words.truncate(last + 1);
    Some(words)
}

/// A line `...` stands for any number of answers.
fn is_shown(printed: &str, shown: &str) -> bool {
    let printed: Vec<_> = printed.lines().filter_map(answer).collect();
    let lines: Vec<_> = shown.lines().collect();
    let stretches: Vec<Vec<_>> = lines
        .split(|line| line.trim() == "...")
        .map(|stretch| stretch.iter().copied().filter_map(answer).collect())
        .collect();
    let [first, middle @ .., last] = &stretches[..] else { return printed == stretches[0] };
    let rest = middle.iter().fold(printed.strip_prefix(&first[..]), |rest, stretch| {
        rest.and_then(|rest| (0..=rest.len()).find_map(|skipped| rest[skipped..].strip_prefix(&stretch[..])))
    });
    rest.is_some_and(|rest| rest.ends_with(last))
}

/// Messages are the same in every run. Bytes depend a little on timing, so their figures may be a twentieth off.
fn is_same_cost(shown: &str, told: &str) -> bool {
    let figure = |word: &str| word.replace(',', "").trim_end_matches('%').parse::<f64>().ok();
    let is_near = |(shown, told): (&str, &str)| match figure(shown).zip(figure(told)) {
        Some((shown, told)) => (shown - told).abs() <= told / 20.0,
        None => shown == told,
    };
    shown == told || (shown.contains(" bytes, ") && shown.split(' ').zip(told.split(' ')).all(is_near))
}

/// `shown`, with each cost that it states wrongly as the run told it.
fn with_true_costs(shown: &str, run: &Ended) -> String {
    let mut told = run.stderr.lines().filter(|line| line.starts_with(COST));
    let correct = |line| match str::starts_with(line, COST).then(|| told.next().unwrap_or_default()) {
        Some(told) if !is_same_cost(line, told) => told,
        _ => line,
    };
    shown.split('\n').map(correct).collect::<Vec<_>>().join("\n")
}

/// Runs the commands that start with `geomon`, and those that write a file with `cat` or `gzip`.
fn follow(page: &str, scratch: &Scratch) {
    let text = fs::read_to_string(in_project(page)).unwrap();
    let mut corrected = text.clone();
    let mut runs = 0;
    symlink(in_project("datasets"), scratch.path("datasets")).unwrap();
    let blocks = blocks(&text);
    for (index, (_, block)) in blocks.iter().enumerate().filter(|(_, (language, _))| *language == "sh") {
        let mut last = None;
        for command in commands(block) {
            if command.starts_with("cat > ") || command.starts_with("gzip ") {
                scratch.start_script(&command).finish().says(0, &[]);
            } else if command.starts_with("geomon ") {
                last.replace(scratch.start_script(&command).finish()).map(|earlier| earlier.says(0, &[]));
                runs += 1;
            }
        }
        match (last, blocks.get(index + 1)) {
            (Some(last), Some(("text", shown))) if shown.starts_with("error: ") => {
                last.says(2, &shown.lines().collect::<Vec<_>>());
            }
            (Some(last), Some(("text", shown))) => {
                let fenced = |block: &str| format!("```text\n{block}\n```");
                corrected = corrected.replacen(&fenced(shown), &fenced(&with_true_costs(shown, &last)), 1);
                let printed = last.text();
                assert!(is_shown(&printed, shown), "{page}:\n{block}\nshows\n{shown}\nbut prints\n{printed}");
            }
            (last, _) => drop(last.map(|last| last.says(0, &[]))),
        }
    }
    assert!(runs > 0, "{page} has no command");
    if corrected != text && std::env::var_os("UPDATE_COSTS").is_some() {
        return fs::write(in_project(page), corrected).unwrap();
    }
    let wrong: Vec<_> = text.lines().zip(corrected.lines()).filter(|(shown, told)| shown != told).collect();
    assert!(wrong.is_empty(), "{page} has other costs than its commands, which UPDATE_COSTS=1 corrects: {wrong:#?}");
}

/// Leaves the file in `target/tmp`, for readers who want to try the recipes.
fn provide(scratch: &Scratch, name: &str, header: &str, rows: impl Iterator<Item: Display>) {
    let mut text = format!("{header}\n");
    for row in rows {
        writeln!(text, "{row}").unwrap();
    }
    fs::write(Path::new(env!("CARGO_TARGET_TMPDIR")).join(name), &text).unwrap();
    scratch.write(name, text);
}

#[test]
fn the_readme_is_true() {
    follow("README.md", &Scratch::new());
}

#[test]
fn the_guide_is_true() {
    follow("docs/guide.md", &Scratch::new());
}

#[test]
fn the_recipes_are_true() {
    let scratch = Scratch::new();
    provide(&scratch, "requests.csv", synthetic_requests::HEADER, synthetic_requests::requests(0));
    provide(&scratch, "flows.csv", "time,router,host,bytes", synthetic_flows::flows(0));
    provide(&scratch, "searches.csv", "time,mirror,query", synthetic_searches::searches(0));
    follow("docs/recipes.md", &scratch);
}

#[test]
fn a_wrong_cost_or_key_is_noticed() {
    let bytes = |figure| format!("Sent {figure} bytes, 10 times fewer than the 10,000 of shipping every row.");
    assert!(is_same_cost(&bytes("1,020"), &bytes("1,000")));
    assert!(!is_same_cost(&bytes("1,200"), &bytes("1,000")));
    assert!(!is_same_cost("Sent 1,001 messages, as many", "Sent 1,000 messages, as many"));
    let printed = "{\"at\":1,\"key\":\"a\",\"state\":\"firing\"}\n";
    assert!(is_shown(printed, "1 a firing") && !is_shown(printed, "1 b firing"));
}

#[test]
fn a_wrong_or_missing_answer_is_noticed() {
    let printed = "{\"at\":1,\"state\":\"ok\"}\n{\"at\":5,\"state\":\"firing\"}\n{\"at\":9,\"state\":\"ok\"}\n";
    for shown in ["at state\n1 ok 0.5\n5 firing 7\n9 ok 1", "1 ok\n...", "...\n5 firing\n...", "1 ok\n...\n9 ok"] {
        assert!(is_shown(printed, shown), "{shown}");
    }
    for shown in ["1 ok\n5 firing", "1 firing\n...", "...\n6 firing\n...", "...\n5 firing", "1 ok\n9 ok\n..."] {
        assert!(!is_shown(printed, shown), "{shown}");
    }
}
