//! Each end goes on from its checkpoint.

use std::time::SystemTime;

use super::{Fleet, LEVEL};
use crate::harness::{changes, eventually};

#[test]
fn a_killed_hub_answers_the_ticks_that_it_missed_and_repeats_no_line() {
    let fleet = Fleet::new();
    let job = format!("{LEVEL} --agents 2 --checkpoint state");
    let mut hub = fleet.hub(&job);
    let _agents = ["a", "b"].map(|name| fleet.agent(name, ""));
    fleet.bring_about("ok", &[("a", 10), ("b", 10)]);
    hub.kill();
    hub.wait();
    let last = fleet.time.get();
    for level in [500, 10, 10] {
        fleet.write(&[("a", level), ("b", 10)]);
    }
    let _hub = fleet.hub(&job);
    let answers = eventually("the alert", || Some(fleet.answers()).filter(|answers| answers.len() >= 3));
    assert_eq!(changes(&answers), ["1 ok".to_owned(), format!("{} firing", last + 1), format!("{} ok", last + 2)]);
    assert_eq!(fleet.comings_and_goings().len(), 2);
}

#[test]
fn a_hub_takes_changed_rules_only_when_it_is_allowed() {
    let fleet = Fleet::new();
    let job = |level| format!("--time t --window 1h --name load --when 'avg(x) > {level}' --checkpoint state");
    let hub = fleet.hub(&job(50));
    let _agent = fleet.agent("a", "");
    fleet.bring_about("ok", &[("a", 10)]);
    hub.signal("TERM");
    hub.wait().says(0, &["Saved a checkpoint", "the last ones are left out"]);

    let serve = format!("serve --listen {} --output out", fleet.address);
    fleet.scratch.run(&format!("{serve} {}", job(5))).says(2, &["--allow-changes"]);
    fleet.scratch.run(&format!("watch a --output out {}", job(50))).says(2, &["the command was serve"]);
    fleet.dial("a --id a --checkpoint state").wait().says(2, &["belongs to geomon serve"]);
    let mut hub = fleet.hub(&format!("{} --allow-changes", job(5)));
    hub.await_saying("the rule \"load\" was changed");
    fleet.bring_about("firing", &[("a", 10)]);
}

#[test]
fn an_agent_keeps_the_window_of_rows_that_it_cannot_read_again() {
    let fleet = Fleet::new();
    let _hub = fleet.hub("--time t --window 1h --when 'sum(x) = 7' --when 'sum(x) = 1' --agents 1");
    let flags = "- --id a --checkpoint kept";
    let mut agent = fleet.dial(flags);
    agent.send("t,x\n1,1\n2,2\n");
    eventually("an answer", || fleet.answers().pop());
    agent.signal("TERM");
    agent.wait().says(0, &["Saved a checkpoint"]);
    fleet.dial("- --id b --checkpoint kept").wait().says(2, &["--id a"]);

    let mut agent = fleet.dial(flags);
    agent.send("t,x\n3,4\n");
    fleet.time.set(3);
    eventually("the sum of all three rows", || {
        agent.send(&format!("{},0\n", fleet.next_time()));
        std::thread::sleep(std::time::Duration::from_millis(50));
        fleet.answers().into_iter().find(|answer| answer["rule"] == "sum(x) = 7" && answer["state"] == "firing")
    });
}

#[test]
fn an_agent_that_was_away_while_the_job_gained_a_column_counts_again() {
    let fleet = Fleet::new();
    fleet.time.set(SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs() - 86_400);
    let hub = fleet.hub("--time t --window 1w --when 'avg(x) > 50'");
    let mut agent = fleet.agent("a", "");
    fleet.bring_about("ok", &[("a", 10)]);
    drop(hub);
    let _hub = fleet.hub("--time t --window 1w --when 'avg(y) < 0'");
    agent.await_saying("reads its input from the start");
    fleet.bring_about("firing", &[("a", 10)]);
}
