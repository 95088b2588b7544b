use std::path::PathBuf;

use clap::{ArgGroup, arg, value_parser};

use super::*;

fn command() -> Command {
    let watch = Command::new("watch")
        .args(RULE_KEYS.map(|(_, long)| Arg::new(long).long(long).action(ArgAction::Append)))
        .args([
            arg!([files] ...).value_parser(value_parser!(PathBuf)),
            arg!(--job <FILE>),
            arg!(--output <FILE>).value_parser(value_parser!(PathBuf)),
            arg!(--format <FORMAT>).value_parser(["table", "csv"]),
            arg!(-w --workers <N>).value_parser(value_parser!(u32)),
            arg!(--window <D>),
            arg!(--from <TICK>),
            arg!(--time <COL>).value_delimiter(','),
            arg!(--site <COL>),
            arg!(--sites <N>).conflicts_with("site"),
            arg!(--abs <E>),
            arg!(--rel <R>),
            arg!(--sort),
        ])
        .group(ArgGroup::new("error").args(["abs", "rel"]));
    Command::new("geomon").subcommand(watch)
}

/// The arguments after `geomon watch`, or the error, with the job's folder shown as DIR.
fn expanded(job: &str, typed: &[&str]) -> String {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("job.toml");
    std::fs::write(&path, job).unwrap();
    let args = ["geomon", "watch", "--job", path.to_str().unwrap()].into_iter().chain(typed.iter().copied());
    let text = match expand(args.map(OsString::from).collect(), &command()) {
        Ok(args) => {
            command().try_get_matches_from(&args).unwrap();
            args[2..].join(OsStr::new(" ")).into_string().unwrap()
        }
        Err(failure) => failure.to_string(),
    };
    text.replace(folder.path().to_str().unwrap(), "DIR")
}

const RULES: &str = "for = '1m'\n[[rule]]\nname = 'a'\nwhen = '-x > 1'\n\
                     [[rule]]\nname = 'b'\nwhen = 'y > 2'\nfor = '5m'\nclear-when = 'y < 1'\nwindow = '1h'\n\
                     labels = { tier = 1 }\n";

#[test]
fn arguments_without_a_job_are_untouched() {
    let args: Vec<_> = ["geomon", "watch", "--when", "--job", "--", "--job"].map(OsString::from).into();
    assert_eq!(expand(args.clone(), &command()).unwrap(), args);
}

#[test]
fn keys_become_flags_and_paths_start_at_the_job_file() {
    let job = "\u{feff}version = 1\nfiles = ['a.csv', '/b.csv', '-']\nfrom = 2013-03-01T00:00:00Z\n\
               output = 'out.csv'\nsort = true\ntime = ['Date', 'Time']\nwindow = 6_000\n";
    let flags = "--from=2013-03-01T00:00:00Z --output=DIR/out.csv --sort --time=Date,Time --window=6000";
    assert_eq!(expanded(job, &[]), format!("{flags} -- DIR/a.csv /b.csv -"));
    assert_eq!(expanded("sort = false", &[]), "");
}

#[test]
fn what_is_typed_wins() {
    let job = "abs = 1\nfiles = 'a.csv'\nsite = 's'\nwindow = '7d'\nworkers = 2\n";
    assert_eq!(expanded(job, &["-w4", "--sites", "3", "--rel=1", "b.csv"]), "--window=7d -w4 --sites 3 --rel=1 b.csv");
    assert_eq!(expanded(job, &["--window", "1d"]), "--abs=1 --site=s --workers=2 --window 1d -- DIR/a.csv");
}

#[test]
fn rules_pair_up_by_position() {
    let (a, b) = ("--when=-x > 1 --name=a", "--when=y > 2 --name=b");
    let own = r#"--rule-window=1h --rule-labels={"tier":"1"}"#;
    assert_eq!(
        expanded(RULES, &[]),
        format!("{a} --for=1m --clear-when= --rule-window= --rule-labels= {b} --for=5m --clear-when=y < 1 {own}")
    );
    assert_eq!(
        expanded(RULES, &["--for", "9s"]),
        format!("{a} --clear-when= --rule-window= --rule-labels= {b} --for=9s --clear-when=y < 1 {own} --for 9s")
    );
    assert_eq!(expanded(RULES, &["--when", "z > 3"]), "--for=1m --when z > 3");
}

#[test]
fn mistakes_are_named_with_their_line() {
    for (job, problem) in [
        ("sort = true\nwindw = 5", "2: unknown key \"windw\" for watch; the nearest valid key is \"window\""),
        (
            "[[rule]]\nclear_when = 'x'",
            "2: unknown key \"clear_when\" for watch; the nearest valid key is \"clear-when\"",
        ),
        ("[[rule]]\nsite = 5", "2: unknown key \"site\" for watch; it belongs above the first [[rule]]"),
        ("job = 'other.toml'", "1: unknown key \"job\""),
        ("novelty = 1\nversion = 2", "2: this geomon reads job files of version 1, not 2"),
        ("\nworkers = 'many'", "2: workers cannot be \"many\": invalid digit"),
        ("format = 'xml'", "1: format cannot be \"xml\": choose from table, csv"),
        ("sort = 'yes'", "1: sort takes true or false"),
        ("window = [1, 2]", "1: window takes one value"),
        ("[window]", "1: expected text or a number"),
        ("[rule]\nname = 'a'", "1: write each rule as a [[rule]] table"),
        ("\n[[rule]]\nname = 'a'", "2: a rule needs both name and when"),
        (&RULES.replace("'b'", "'a'"), "6: two rules are named \"a\""),
        (&format!("when = 'x'\n{RULES}"), "1: with [[rule]] tables, when belongs in each"),
        ("sort = true\nwindow = 7d", "2: "),
    ] {
        let message = expanded(job, &[]);
        assert!(message.starts_with(&format!("DIR/job.toml, line {problem}")), "{message}");
    }
}
