//! The commands in the README and the guide run, and print what is shown.

use serde_json::Value;

use crate::harness::{Scratch, in_project};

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

/// The tick and the state, if any, of a line of JSON, CSV or a table. Values are estimates, so they are left out.
fn answer(line: &str) -> Option<(String, Option<String>)> {
    if let Ok(Value::Object(fields)) = serde_json::from_str(line) {
        let text = |name| Some(fields.get(name)?.to_string().replace('"', ""));
        return Some((text("at")?, text("state")));
    }
    let mut words = line.split([' ', ',']).filter(|word| !word.is_empty());
    let at = words.next().filter(|word| word.starts_with(|first: char| first.is_ascii_digit()))?;
    let state = words.find(|word| ["ok", "firing", "undefined"].contains(word));
    (state.is_some() || at.ends_with('Z')).then(|| (at.to_owned(), state.map(str::to_owned)))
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

/// Runs the commands that start with `geomon`, and those that write a file with `cat`.
fn follow(page: &str) {
    let (text, scratch, mut runs) = (std::fs::read_to_string(in_project(page)).unwrap(), Scratch::new(), 0);
    std::os::unix::fs::symlink(in_project("datasets"), scratch.path("datasets")).unwrap();
    let blocks = blocks(&text);
    for (index, (_, block)) in blocks.iter().enumerate().filter(|(_, (language, _))| *language == "sh") {
        let mut last = None;
        for command in commands(block) {
            if command.starts_with("cat > ") {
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
                let printed = last.text();
                assert!(is_shown(&printed, shown), "{page}:\n{block}\nshows\n{shown}\nbut prints\n{printed}");
            }
            (last, _) => drop(last.map(|last| last.says(0, &[]))),
        }
    }
    assert!(runs > 0, "{page} has no command");
}

#[test]
fn the_readme_is_true() {
    follow("README.md");
}

#[test]
fn the_guide_is_true() {
    follow("docs/guide.md");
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
