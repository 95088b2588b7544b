//! What either end refuses before it starts.

use super::{Fleet, LEVEL};

#[test]
fn a_flag_in_the_wrong_place_is_told_where_it_belongs() {
    let fleet = Fleet::new();
    fleet.provide("a");
    fleet.scratch.write("job.toml", "files = ['a']\n");
    let serve = format!("serve --listen {} {LEVEL}", fleet.address);
    let agent = format!("agent a --connect {}", fleet.address);
    for (command, flags, advice) in [
        (&serve, "a", "an input file is for geomon agent"),
        (&serve, "--follow", "--follow is for geomon agent"),
        (&serve, "--job job.toml", "it is for geomon agent"),
        (&serve, "--strategy central", "always auto"),
        (&serve, "--workers 2", "--workers is for a cluster"),
        (&serve, "--value 'avg(x)' --abs-error 1", "cannot be used with"),
        (&serve, "--agents 3 --max-agents 2", "more than --max-agents"),
        (&agent, "--window 5m", "--window is for geomon serve"),
        (&agent, "--output=out", "--output is for geomon serve"),
        (&agent, "--sort --follow", "cannot go with --follow"),
        (&agent, "nowhere.csv", "nowhere.csv"),
    ] {
        fleet.scratch.run(&format!("{command} {flags}")).says(2, &[advice]);
    }
}

#[test]
fn an_address_needs_a_port_and_beyond_loopback_a_secret() {
    let fleet = Fleet::new();
    fleet.provide("a");
    fleet.scratch.run("agent a --connect 127.0.0.1").says(2, &["a host and a port"]);
    fleet.scratch.run(&format!("serve --listen 0.0.0.0:0 {LEVEL}")).says(2, &["GEOMON_SECRET"]);
}

#[test]
fn a_hub_raises_its_limit_on_open_files_or_says_that_it_is_too_low() {
    let fleet = Fleet::new();
    let serve = format!("exec geomon serve --listen {} {LEVEL} --max-agents 150", fleet.address);
    fleet.scratch.start_script(&format!("ulimit -n 100; {serve}")).wait().says(1, &["214 open files", "ulimit -n"]);
    fleet.scratch.start_script(&format!("ulimit -S -n 100; {serve}")).await_saying("for up to 150 agents");
}

#[test]
fn a_taken_address_leaves_the_output_alone() {
    let fleet = Fleet::new();
    let _hub = fleet.hub(LEVEL);
    fleet.scratch.write("other", "kept");
    fleet.scratch.run(&format!("serve --listen {} {LEVEL} --output other", fleet.address)).says(1, &[&fleet.address]);
    assert_eq!(fleet.scratch.read("other"), "kept");
}
