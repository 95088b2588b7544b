//! SIGHUP at the hub.

use super::Fleet;
use crate::harness::{Running, eventually};

fn write_rules(fleet: &Fleet, window: &str, rules: &[(&str, &str)]) {
    let tables: String =
        rules.iter().map(|(name, when)| format!("[[rule]]\nname = '{name}'\nwhen = '{when}'\n")).collect();
    fleet.scratch.write("job.toml", format!("time = 't'\nwindow = '{window}'\n{tables}"));
}

fn change(fleet: &Fleet, hub: &mut Running, window: &str, rules: &[(&str, &str)], outcome: &str) {
    write_rules(fleet, window, rules);
    hub.signal("HUP");
    hub.await_saying(outcome);
}

#[test]
fn a_new_threshold_keeps_the_window_and_a_bad_file_changes_nothing() {
    let fleet = Fleet::new();
    write_rules(&fleet, "1w", &[("load", "sum(x) > 5000")]);
    let mut hub = fleet.hub("--job job.toml --agents 1");
    let _agent = fleet.agent("a", "");
    fleet.write(&[("a", 1000)]);
    fleet.bring_about("ok", &[("a", 0)]);

    change(&fleet, &mut hub, "1w", &[("load", "sum(x) > 5000")], "The rules in job.toml are unchanged");
    change(&fleet, &mut hub, "1w", &[("load", "sum(x) >")], "job.toml is not taken up");
    change(&fleet, &mut hub, "2w", &[("load", "sum(x) > 1")], "--window was 1w, and is now 2w");
    change(&fleet, &mut hub, "1w", &[], "required arguments");
    change(&fleet, &mut hub, "1w", &[("load", "sum(x) > 999")], "the rule \"load\" was changed");
    assert_eq!(fleet.bring_about("firing", &[("a", 0)])["rule"], "load");
    assert_eq!(fleet.answers().len(), 2);
}

#[test]
fn a_rule_on_a_new_column_is_answered_from_files_and_pipes_alike() {
    let fleet = Fleet::new();
    // Each second has a row of both agents, so a row that is lost or doubled would show.
    let whole = ("whole", "count(*) <> 2 * count(*) FILTER (WHERE x = 1)");
    write_rules(&fleet, "3s", &[whole]);
    let mut hub = fleet.hub("--job job.toml --agents 2");
    let _file = fleet.agent("a", "--lateness 2s");
    let mut pipe = fleet.dial("- --id b --lateness 2s");
    pipe.send("t,x,y\n");
    let mut await_answer = |rule: &str| {
        fleet.write_until(&[("a", 1)], rule, || {
            pipe.send(&format!("{},2,-2\n", fleet.time.get()));
            fleet.answers().into_iter().find(|answer| answer["rule"] == rule)
        })
    };
    await_answer("whole");
    change(&fleet, &mut hub, "3s", &[("new", "sum(y) = -9"), whole], "the rule \"new\" was added");
    assert_eq!(await_answer("new")["state"], "firing");
    assert_eq!(fleet.answers().len(), 2, "{}", fleet.output());
    assert_eq!(fleet.comings_and_goings().len(), 2, "{}", fleet.output());
}

#[test]
fn a_misspelled_column_ends_no_agent() {
    let fleet = Fleet::new();
    write_rules(&fleet, "1s", &[("load", "avg(x) > 50")]);
    let mut hub = fleet.hub("--job job.toml --peer-timeout 2s");
    let mut agent = fleet.agent("a", "");
    fleet.bring_about("ok", &[("a", 10)]);
    change(&fleet, &mut hub, "1s", &[("load", "avg(xx) > 5")], "was changed");
    agent.await_saying("no column is named \"xx\"");
    write_rules(&fleet, "1s", &[("load", "avg(x) > 5")]);
    hub.signal("HUP");
    fleet.bring_about("firing", &[("a", 10)]);
}

#[test]
fn a_rotated_output_is_reopened() {
    let fleet = Fleet::new();
    let hub = fleet.hub(super::LEVEL);
    let _agent = fleet.agent("a", "");
    fleet.bring_about("ok", &[("a", 10)]);
    std::fs::rename(fleet.scratch.path("out"), fleet.scratch.path("out.1")).unwrap();
    hub.signal("HUP");
    eventually("a new file", || fleet.scratch.path("out").exists().then_some(()));
    fleet.bring_about("firing", &[("a", 90)]);
    assert_eq!(fleet.lines().len(), 1);
}
