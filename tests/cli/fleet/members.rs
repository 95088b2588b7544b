//! Agents come and go, fall silent and read bad rows, and the answers go on.

use std::time::SystemTime;

use serde_json::json;

use super::{Fleet, LEVEL};
use crate::harness::{changes, eventually};
use crate::serving::await_metrics;

#[test]
fn a_lost_agent_stops_counting_and_counts_again_when_it_returns() {
    let fleet = Fleet::new();
    let _hub = fleet.hub(&format!("{LEVEL} --agents 2 --peer-timeout 2s"));
    let _a = fleet.agent("a", "");
    let mut b = fleet.agent("b", "");
    let levels = [("a", 10), ("b", 200)];
    assert!(fleet.bring_about("firing", &levels).get("partial").is_none());

    b.kill();
    let answer = fleet.bring_about("ok", &levels);
    assert_eq!((&answer["partial"], &answer["missing"]), (&json!(true), &json!(["b"])));

    let _b = fleet.agent("b", "");
    assert!(fleet.bring_about("firing", &levels).get("missing").is_none());
    assert!(fleet.comings_and_goings().ends_with(&["b leaves".into(), "b joins".into()]));
}

#[test]
fn an_agent_waits_for_a_hub_that_is_not_there_yet() {
    let fleet = Fleet::new();
    let mut agent = fleet.agent("a", "");
    agent.await_saying("no link to the hub");
    let _hub = fleet.hub(LEVEL);
    fleet.bring_about("firing", &[("a", 90)]);
    agent.await_saying("Joined the fleet");
}

#[test]
fn bad_rows_and_a_time_far_ahead_are_skipped() {
    let fleet = Fleet::new();
    let hub = fleet.hub(&format!("{LEVEL} --peer-timeout 2s --metrics 127.0.0.1:0"));
    let mut agent = fleet.agent("a", "--rejects bad.jsonl");
    fleet.bring_about("ok", &[("a", 10)]);
    let year_2200 = 7_258_118_400u64;
    fleet.scratch.append("a", &format!("{year_2200},10,0\nsoon,10,0\n"));
    fleet.bring_about("firing", &[("a", 90)]);
    agent.await_saying("rejected");
    assert!(fleet.scratch.read("bad.jsonl").contains("--max-ahead"));
    await_metrics(&hub, &["geomon_rejected_rows_total 2"]);
}

#[test]
fn a_quiet_agent_vouches_for_time_by_its_own_clock() {
    let fleet = Fleet::new();
    let now = || SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs();
    let began = now();
    fleet.scratch.write("a", format!("t,x,y\n{},1,0\n", began - 86_400));
    let _hub = fleet.hub("--time t --window 1h --when 'count(*) < 1' --agents 1");
    let _agent = fleet.agent("a", "--idle-timeout 200ms");
    let answers = eventually("the window to empty", || Some(fleet.answers()).filter(|answers| answers.len() == 2));
    assert_eq!(changes(&answers), [format!("{} ok", began - 86_400), format!("{} firing", began - 82_800)]);
    assert!(answers[1].get("partial").is_none());
}

#[test]
fn a_stranger_and_a_twin_are_turned_away() {
    let fleet = Fleet::new();
    let _hub = fleet.hub(LEVEL);
    let _agent = fleet.agent("a", "");
    fleet.bring_about("ok", &[("a", 10)]);
    let stranger = format!("GEOMON_SECRET=other exec geomon agent a --id b --connect {}", fleet.address);
    fleet.scratch.start_script(&stranger).wait().says(1, &["secret"]);
    fleet.agent("a", "").wait().says(2, &["--id"]);
    fleet.bring_about("firing", &[("a", 90)]);
    assert_eq!(fleet.comings_and_goings(), ["a joins"]);
}
