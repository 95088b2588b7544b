//! What to say when one end of a fleet is given a flag that it lacks and another command has.

use clap::Command;

/// `None` unless `command` is an end of a fleet, and the flag `long` is known to belong elsewhere.
/// The words follow the flag's name. `files` stands for the positional inputs.
pub(super) fn advice(program: &Command, command: &Command, long: &str) -> Option<&'static str> {
    let is_hub = command.get_name() == "serve";
    if (!is_hub && command.get_name() != "agent") || has(command, long) {
        return None;
    }
    let belongs_to = |name| program.find_subcommand(name).is_some_and(|other| has(other, long));
    Some(match long {
        "checkpoint-every" => "is not for a hub, which saves before each line",
        "allow-changes" => "is not for an agent, which takes whatever job the hub has",
        "strategy" => "is not for a fleet, whose strategy is always auto",
        "verify" => "needs all rows in one place, so it is not for a fleet",
        _ if belongs_to("agent") => "is for geomon agent, since a hub reads no input",
        _ if belongs_to("serve") => "is for geomon serve, since the hub has the job and its answers",
        _ if belongs_to("watch") => "is for a cluster, and not for a fleet",
        _ => return None,
    })
}

fn has(command: &Command, long: &str) -> bool {
    match long {
        "files" => command.get_positionals().next().is_some(),
        "rule" => has(command, "when"),
        _ => command.get_arguments().any(|flag| flag.get_long() == Some(long)),
    }
}
