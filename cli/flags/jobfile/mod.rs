//! `--job FILE.toml`: a command's flags, kept in a file. Every long flag is a key.

mod environment;
#[cfg(test)]
mod tests;
mod typed;

use std::ffi::{OsStr, OsString};
use std::ops::Range;
use std::path::{Path, PathBuf};

use clap::{Arg, ArgAction, Command, ValueHint};
use toml::Spanned;
use toml::de::{DeString, DeTable, DeValue};

use super::misplaced;
use crate::failure::Failure;
use crate::input::is_kafka;
use environment::{SECRET_KEYS, substitute};
use typed::Typed;

type Key<'a> = Spanned<DeString<'a>>;
type Value<'a> = Spanned<DeValue<'a>>;

/// Each key of a rule, and the flag that it stands for.
const RULE_KEYS: [(&str, &str); 7] = [
    ("when", "when"),
    ("having", "having"),
    ("name", "name"),
    ("for", "for"),
    ("clear-when", "clear-when"),
    ("window", "rule-window"),
    ("labels", "rule-labels"),
];
/// The flags that a table may stand for.
const TABLE_FLAGS: [&str; 2] = ["labels", "rule-labels"];
/// All of a job's rules give their conditions by the same one of these.
const CONDITION_KEYS: [&str; 2] = ["when", "having"];
const NOT_SETTINGS: [&str; 3] = ["help", "version", "job"];

/// Replaces `--job FILE` among a program's arguments by the flags that the file stands for.
/// What was typed wins over the file, and relative paths in the file start from its folder.
pub(crate) fn expand(args: Vec<OsString>, program: &Command) -> Result<Vec<OsString>, Failure> {
    let mut program = program.clone();
    program.build();
    let Some((at, command)) = subcommand(&args, &program) else { return Ok(args) };
    let typed = Typed::scan(&args[at + 1..], command)?;
    refuse_misplaced(&typed, &program, command)?;
    let Some(path) = &typed.job else { return Ok(args) };
    let bytes = std::fs::read(path)
        .map_err(|error| Failure::Invalid(format!("cannot read the job file {}: {error}", path.display())))?;
    let text = String::from_utf8(bytes)
        .map_err(|_| Failure::Invalid(format!("the job file {} is not UTF-8 text", path.display())))?;
    let (flags, files) = JobFile { path, text: &text, program: &program, command, typed: &typed }.arguments()?;

    let separator = (!files.is_empty() && !typed.has_double_dash).then(|| "--".into());
    Ok(args[..=at].iter().cloned().chain(flags).chain(typed.arguments).chain(separator).chain(files).collect())
}

/// The file that [`expand`] reads for these arguments.
pub(crate) fn path_in(args: &[OsString], program: &Command) -> Option<PathBuf> {
    let mut program = program.clone();
    program.build();
    let (at, command) = subcommand(args, &program)?;
    Typed::scan(&args[at + 1..], command).ok()?.job
}

/// With the place of its name among the arguments.
fn subcommand<'a>(args: &[OsString], program: &'a Command) -> Option<(usize, &'a Command)> {
    args.iter().enumerate().skip(1).find_map(|(at, name)| Some((at, program.find_subcommand(name)?)))
}

fn refuse_misplaced(typed: &Typed, program: &Command, command: &Command) -> Result<(), Failure> {
    for long in &typed.unknown {
        if let Some(advice) = misplaced::advice(program, command, long) {
            return Err(Failure::Invalid(format!("--{long} {advice}")));
        }
    }
    // The value of an unknown flag looks like a file.
    let names_files = typed.has_files && typed.unknown.is_empty();
    match misplaced::advice(program, command, "files").filter(|_| names_files) {
        Some(advice) => Err(Failure::Invalid(format!("an input file {advice}"))),
        None => Ok(()),
    }
}

struct JobFile<'a> {
    path: &'a Path,
    text: &'a str,
    program: &'a Command,
    command: &'a Command,
    typed: &'a Typed<'a>,
}

impl JobFile<'_> {
    /// The flags and the positional files that the command line leaves open.
    fn arguments(&self) -> Result<(Vec<OsString>, Vec<OsString>), Failure> {
        let table = DeTable::parse(self.text).map_err(|e| self.error(e.span().unwrap_or(0..0), e.message()))?;
        let table = table.get_ref();
        // The version comes first, since it would explain any unknown key.
        if let Some(version) = table.get("version").filter(|version| &self.text[version.span()] != "1") {
            let problem = format!("this geomon reads job files of version 1, not {}", &self.text[version.span()]);
            return Err(self.error(version.span(), problem));
        }
        self.refuse_unknown(table, &self.keys())?;

        let mut flags = Vec::new();
        let mut files = Vec::new();
        let rules_are_typed = CONDITION_KEYS.iter().any(|key| !self.typed.values(key).is_empty());
        for (key, value) in table {
            let name: &str = key.get_ref();
            match name {
                "version" => {}
                "files" if self.typed.has_files => {}
                "files" => files = self.list(value)?.iter().map(|file| self.resolve(file)).collect(),
                "rule" => {
                    flags.extend(Some(self.rules(value, table)?).filter(|_| !rules_are_typed).unwrap_or_default())
                }
                "when" | "having" | "name" if table.contains_key("rule") => {
                    return Err(self.error(key.span(), format!("with [[rule]] tables, {name} belongs in each of them")));
                }
                "name" if rules_are_typed => {}
                "for" | "clear-when" | "rule-window" | "rule-labels"
                    if table.contains_key("rule") && !rules_are_typed => {}
                _ => flags.extend(self.setting(key, value)?),
            }
        }
        Ok((flags, files))
    }

    fn keys(&self) -> Vec<&str> {
        let longs = self.command.get_arguments().filter_map(Arg::get_long).filter(|long| !NOT_SETTINGS.contains(long));
        let files = self.command.get_positionals().next().map(|_| "files");
        let rule = self.flag("when").map(|_| "rule");
        longs.chain(files).chain(rule).chain(["version"]).collect()
    }

    fn flag(&self, long: &str) -> Option<&Arg> {
        self.command.get_arguments().find(|flag| flag.get_long() == Some(long))
    }

    fn refuse_unknown(&self, table: &DeTable, known: &[&str]) -> Result<(), Failure> {
        let unknown = table.keys().filter(|key| !known.contains(&key.get_ref().as_ref()));
        let Some(key) = unknown.min_by_key(|key| key.span().start) else { return Ok(()) };
        let name: &str = key.get_ref();
        let advice = if self.keys().contains(&name) {
            "it belongs above the first [[rule]]".to_owned()
        } else if let Some(advice) = misplaced::advice(self.program, self.command, name) {
            format!("it {advice}")
        } else {
            let likeness = |candidate: &str| strsim::jaro_winkler(name, candidate);
            let nearest = known.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
            format!("the nearest valid key is {:?}", nearest.unwrap_or(&"version"))
        };
        Err(self.error(key.span(), format!("unknown key {name:?} for {}; {advice}", self.command.get_name())))
    }

    fn setting(&self, key: &Key, value: &Value) -> Result<Vec<OsString>, Failure> {
        let name: &str = key.get_ref();
        let Some(flag) = self.flag(name).filter(|flag| !self.typed.overrides(flag, self.command)) else {
            return Ok(Vec::new());
        };
        if !flag.get_action().takes_values() {
            let is_on = value.get_ref().as_bool();
            let is_on = is_on.ok_or_else(|| self.error(value.span(), format!("{name} takes true or false")))?;
            return Ok(is_on.then(|| format!("--{name}").into()).into_iter().collect());
        }
        let mut values = match value.get_ref() {
            DeValue::Table(_) => vec![self.text_for(name, value)?],
            _ => self.list(value)?,
        };
        for text in values.iter_mut().filter(|_| SECRET_KEYS.contains(&name)) {
            let replaced = substitute(text, |variable| std::env::var(variable).ok());
            *text = replaced.map_err(|problem| self.error(value.span(), format!("{name} {problem}")))?;
        }
        if let Some(delimiter) = flag.get_value_delimiter().filter(|_| !values.is_empty()) {
            values = vec![values.join(&delimiter.to_string())];
        } else if values.len() != 1 && !matches!(flag.get_action(), ArgAction::Append) {
            return Err(self.error(value.span(), format!("{name} takes one value, not a list")));
        }
        values.iter().map(|text| self.checked(flag, text, value.span())).collect()
    }

    /// Every rule gives every flag, empty if need be, so that they pair up by position.
    fn rules(&self, rules: &Value, top: &DeTable) -> Result<Vec<OsString>, Failure> {
        let misshapen = |span| self.error(span, "write each rule as a [[rule]] table");
        let mut flags = Vec::new();
        let mut names = Vec::new();
        let mut first_condition_key = None;
        for (index, rule) in rules.get_ref().as_array().ok_or_else(|| misshapen(rules.span()))?.iter().enumerate() {
            let table = rule.get_ref().as_table().ok_or_else(|| misshapen(rule.span()))?;
            self.refuse_unknown(table, &RULE_KEYS.map(|(key, _)| key))?;
            let mut condition_keys = CONDITION_KEYS.into_iter().filter(|&key| table.contains_key(key));
            let (Some(name), Some(condition_key)) = (table.get("name"), condition_keys.next()) else {
                return Err(self.error(rule.span(), "a rule needs both name and when, or name and having"));
            };
            if condition_keys.next().is_some() || *first_condition_key.get_or_insert(condition_key) != condition_key {
                return Err(self.error(rule.span(), "a job's rules have either when or having, and cannot mix them"));
            }
            let text = self.scalar(name)?;
            if names.contains(&text) {
                return Err(self.error(name.span(), format!("two rules are named {text:?}")));
            }
            names.push(text);
            for (key, long) in RULE_KEYS {
                let Some(flag) = self.flag(long) else { continue };
                match (&self.typed.values(long)[..], table.get(key).or_else(|| top.get(long))) {
                    ([], Some(value)) => flags.push(self.checked(flag, &self.text_for(long, value)?, value.span())?),
                    ([], None) if CONDITION_KEYS.contains(&key) => {}
                    ([], None) => flags.push(with_value(long, "")),
                    // One typed value stands for every rule, and is itself the last rule's.
                    ([typed], _) if index > 0 && key != "name" => flags.push(with_value(long, typed)),
                    _ => {}
                }
            }
        }
        Ok(flags)
    }

    /// Tries the value on its flag now, while its line is known.
    fn checked(&self, flag: &Arg, text: &str, span: Range<usize>) -> Result<OsString, Failure> {
        let name = flag.get_long().unwrap_or_default();
        let is_path = matches!(flag.get_value_hint(), ValueHint::AnyPath | ValueHint::FilePath | ValueHint::DirPath);
        let value = if is_path { self.resolve(text) } else { text.into() };
        let alone = Arg::new("value")
            .value_parser(flag.get_value_parser().clone())
            .value_delimiter(flag.get_value_delimiter())
            .ignore_case(flag.is_ignore_case_set())
            .action(ArgAction::Append);
        let Err(error) = Command::new("job").arg(alone).try_get_matches_from(["job".as_ref(), "--".as_ref(), &*value])
        else {
            return Ok(with_value(name, value));
        };
        let choices: Vec<_> = flag.get_possible_values().iter().map(|choice| choice.get_name().to_owned()).collect();
        let why = match std::error::Error::source(&error) {
            Some(cause) => format!(": {cause}"),
            None if choices.is_empty() => String::new(),
            None => format!(": choose from {}", choices.join(", ")),
        };
        Err(self.error(span, format!("{name} cannot be {text:?}{why}")))
    }

    fn list(&self, value: &Value) -> Result<Vec<String>, Failure> {
        match value.get_ref() {
            DeValue::Array(items) => items.iter().map(|item| self.scalar(item)).collect(),
            _ => Ok(vec![self.scalar(value)?]),
        }
    }

    /// One value of a flag. A table becomes a JSON object.
    fn text_for(&self, long: &str, value: &Value) -> Result<String, Failure> {
        let Some(table) = value.get_ref().as_table().filter(|_| TABLE_FLAGS.contains(&long)) else {
            return self.scalar(value);
        };
        let mut object = serde_json::Map::new();
        for (key, item) in table {
            object.insert(key.get_ref().to_string(), self.scalar(item)?.into());
        }
        Ok(serde_json::Value::Object(object).to_string())
    }

    fn scalar(&self, value: &Value) -> Result<String, Failure> {
        match value.get_ref() {
            DeValue::String(text) => Ok(text.to_string()),
            DeValue::Integer(n) => {
                Ok(i128::from_str_radix(n.as_str(), n.radix()).map_or_else(|_| n.to_string(), |n| n.to_string()))
            }
            DeValue::Float(n) => Ok(n.as_str().to_owned()),
            DeValue::Boolean(truth) => Ok(truth.to_string()),
            DeValue::Datetime(time) => Ok(time.to_string()),
            other => Err(self.error(value.span(), format!("expected text or a number, not this {}", other.type_str()))),
        }
    }

    fn resolve(&self, path: &str) -> OsString {
        let folder = self.path.parent().filter(|_| !matches!(path, "-" | "") && !is_kafka(Path::new(path)));
        folder.map_or_else(|| path.into(), |folder| folder.join(path).into())
    }

    fn error(&self, span: Range<usize>, problem: impl std::fmt::Display) -> Failure {
        let line = 1 + self.text.bytes().take(span.start).filter(|&byte| byte == b'\n').count();
        Failure::Invalid(format!("{}, line {line}: {problem}", self.path.display()))
    }
}

/// Joined by `=`, so that the value may start with a hyphen.
fn with_value(name: &str, value: impl AsRef<OsStr>) -> OsString {
    let mut flag = OsString::from(format!("--{name}="));
    flag.push(value);
    flag
}
