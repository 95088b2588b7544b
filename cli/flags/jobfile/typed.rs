//! What was typed on the command line, found without a full parse, which would miss what the job file supplies.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Arg, Command};

use crate::failure::Failure;

#[derive(Default)]
pub(super) struct Typed<'a> {
    pub(super) job: Option<PathBuf>,
    /// The arguments, without `--job`.
    pub(super) arguments: Vec<OsString>,
    /// Each flag that was given, with its value.
    flags: Vec<(&'a Arg, Option<OsString>)>,
    /// The long flags that the command lacks, without their hyphens.
    pub(super) unknown: Vec<String>,
    pub(super) has_files: bool,
    pub(super) has_double_dash: bool,
}

impl<'a> Typed<'a> {
    /// Reads the arguments that follow the name of `command`.
    pub(super) fn scan(arguments: &[OsString], command: &'a Command) -> Result<Self, Failure> {
        let mut typed = Self::default();
        let mut rest = arguments.iter();
        while let Some(argument) = rest.next() {
            let text = argument.to_string_lossy();
            let (name, attached) = split(&text);
            if name == "--job" && !typed.has_double_dash {
                let path = attached.map(OsString::from).or_else(|| rest.next().cloned());
                if path.is_none() || typed.job.is_some() {
                    return Err(Failure::Invalid("--job takes one file, and may be given once".to_owned()));
                }
                typed.job = path.map(PathBuf::from);
                continue;
            }
            typed.arguments.push(argument.clone());
            if typed.has_double_dash || !name.starts_with('-') || name == "-" {
                typed.has_files = true;
            } else if name == "--" {
                typed.has_double_dash = true;
            } else if let Some(flag) = command.get_arguments().find(|flag| is_spelled(flag, name)) {
                let follows = attached.is_none() && flag.get_action().takes_values() && !flag.is_require_equals_set();
                let following = if follows { rest.next().cloned() } else { None };
                typed.arguments.extend(following.clone());
                typed.flags.push((flag, attached.map(OsString::from).or(following)));
            } else {
                typed.unknown.extend(name.strip_prefix("--").map(str::to_owned));
            }
        }
        Ok(typed)
    }

    pub(super) fn values(&self, long: &str) -> Vec<&OsString> {
        self.flags.iter().filter(|(flag, _)| flag.get_long() == Some(long)).flat_map(|(_, value)| value).collect()
    }

    /// Whether `flag` was typed, or one that cannot go with it.
    pub(super) fn overrides(&self, flag: &Arg, command: &Command) -> bool {
        let conflict = |one: &Arg, other: &Arg| command.get_arg_conflicts_with(one).contains(&other);
        let are_alternatives = |other: &Arg| {
            let mut exclusive = command.get_groups().filter(|&group| !group.clone().is_multiple());
            exclusive.any(|group| [flag, other].iter().all(|member| group.get_args().any(|id| id == member.get_id())))
        };
        let mut typed = self.flags.iter().map(|(typed, _)| *typed);
        typed.any(|typed| typed == flag || conflict(typed, flag) || conflict(flag, typed) || are_alternatives(typed))
    }
}

/// Parts `--flag=value` or `-fvalue`.
fn split(argument: &str) -> (&str, Option<&str>) {
    if argument.starts_with("--") {
        return argument.split_once('=').map_or((argument, None), |(name, value)| (name, Some(value)));
    }
    match argument.split_at_checked(2) {
        Some((name, value)) if name.starts_with('-') && !value.is_empty() => {
            (name, Some(value.trim_start_matches('=')))
        }
        _ => (argument, None),
    }
}

fn is_spelled(flag: &Arg, name: &str) -> bool {
    match name.strip_prefix("--") {
        Some(long) => flag.get_long() == Some(long) || flag.get_all_aliases().is_some_and(|all| all.contains(&long)),
        None => flag.get_short().is_some_and(|short| name.ends_with(short)),
    }
}
