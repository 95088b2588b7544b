//! With `--agents`, a fleet gives what one process gives on the same rows.

use serde_json::Value;

use super::Fleet;
use crate::harness::changes;

const NAMES: [&str; 3] = ["a", "b", "c"];
const ROWS: u64 = 600;

/// Gives the hub's answers, after checking that all ended well.
fn replay(fleet: &Fleet, job: &str) -> Vec<Value> {
    for (place, name) in (0..).zip(NAMES) {
        let row = |row: u64| {
            let level = (row * 7 + place * 13) % 23 + row / 100 % 2 * 30;
            format!("{},{level},k{},{name}{}\n", 2 * row + place % 2, (row * row + place) % 5, row % 2)
        };
        fleet.scratch.write(name, format!("t,x,k,rack\n{}", (1..=ROWS).map(row).collect::<String>()));
    }
    let hub = fleet.hub(&format!("{job} --agents 3 --stats stats.json"));
    let agents = NAMES.map(|name| fleet.dial(&format!("{name} --id {name}")));
    hub.wait().says(0, &["Read 1,800 rows"]);
    for agent in agents {
        agent.wait().says(0, &["Read 600 rows"]);
    }
    fleet.answers()
}

#[test]
fn the_states_are_those_of_watch() {
    for job in [
        "--time t --window 60s --when 'avg(x) > 25.01' --when 'max(x) > 40' --for 4s",
        "--window 20 --when 'avg(x) > 25.01'",
        "--window 20 --site rack --when 'sum(x) > 3000'",
        "--time t --window 60s --by k --where 'x > 2' --when 'avg(x) > 25.01'",
        "--time t --window 60s --by \"k || '!'\" --having 'sum(x) > 700'",
        "--time t --window 60s --step 10s --when \"avg(x) > ago('60s', avg(x)) + 5.01\"",
        "--time t --window 60s --reference a --when 'avg(x) > reference(avg(x)) + 0.01'",
    ] {
        let fleet = Fleet::new();
        let answers = changes(&replay(&fleet, job));
        assert!(answers.len() > 2, "{job}: {answers:?}");
        assert_eq!(answers, fleet.scratch.changes(&format!("watch a b c {job}")), "{job}");
    }
}

#[test]
fn a_tracked_value_is_within_its_error() {
    let fleet = Fleet::new();
    let answers = replay(&fleet, "--time t --value 'count(*)' --abs-error 50");
    let last = answers.last().unwrap();
    assert!((last["value"].as_f64().unwrap() - 1800.0).abs() <= 50.0 && last.get("state").is_none(), "{last}");
}

#[test]
fn the_stats_and_the_report_cover_all_agents() {
    let fleet = Fleet::new();
    replay(&fleet, "--time t --window 60s --when 'avg(x) > 25.01' --report report.html");
    let stats = fleet.scratch.json("stats.json");
    assert_eq!((&stats["rows"], &stats["sites"], &stats["interrupted"]), (&1800.into(), &3.into(), &false.into()));
    assert!(stats["socket_bytes"].as_u64() > stats["payload_bytes"].as_u64() && stats["messages"] != 0, "{stats}");
    let report = fleet.scratch.read("report.html");
    assert!(report.contains("<h1>geomon serve</h1>") && report.contains("<svg"));
    let mut joined = fleet.comings_and_goings();
    joined.sort();
    assert_eq!(joined, ["a joins", "b joins", "c joins"]);
}

#[test]
fn an_agent_may_spell_its_times_in_its_own_way() {
    let fleet = Fleet::new();
    fleet.scratch.write("a", "time,x\n2024-03-01 10:00,1\n2024-03-01 10:02,1\n");
    fleet.scratch.write("b", "zeit,x\n01.03.2024 11:01,9\n");
    let hub = fleet.hub("--time time --when 'avg(x) > 4' --agents 2");
    let own = "--time zeit --time-format '%d.%m.%Y %H:%M' --time-zone +01:00";
    let _agents = [fleet.dial("a --id a"), fleet.dial(&format!("b --id b {own}"))];
    hub.wait().says(0, &[]);
    let expected = ["2024-03-01T10:00:00Z ok", "2024-03-01T10:01:00Z firing", "2024-03-01T10:02:00Z ok"];
    assert_eq!(changes(&fleet.answers()), expected);
}
