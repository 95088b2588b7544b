//! A hub's alerts, and its health.

use super::{Fleet, LEVEL};
use crate::delivery::Hook;
use crate::harness::eventually;
use crate::serving::{await_metrics, get};

#[test]
fn a_missing_agent_is_an_alert_until_it_returns_or_is_forgotten() {
    let fleet = Fleet::new();
    let hook = Hook::new("200 OK");
    let _hub = fleet.hub(&format!("{LEVEL} --peer-timeout 2s --forget-after 6s {}", hook.flags("slack")));
    let _a = fleet.agent("a", "");
    let others = [fleet.agent("b", ""), fleet.agent("c", "")];
    let levels = [("a", 1), ("b", 1), ("c", 1)];
    let await_posts = |count| fleet.write_until(&levels, "posts", || (hook.headlines().len() >= count).then_some(()));
    fleet.write_until(&levels, "three members", || (fleet.comings_and_goings().len() == 3).then_some(()));
    drop(others);
    await_posts(2);
    let _b = fleet.agent("b", "");
    await_posts(4);
    let mut headlines = hook.headlines();
    headlines.sort();
    let expected =
        ["FIRING", "RESOLVED"].map(|state| ["b", "c"].map(|it| format!("[{state}] geomon-agent-missing for {it}")));
    assert_eq!(headlines, expected.concat());
}

#[test]
fn waiting_posts_outlast_a_kill_and_a_removed_rule_ends_its_alert() {
    let fleet = Fleet::new();
    let rule = |name: &str, level| format!("[[rule]]\nname = '{name}'\nwhen = 'avg(x) > {level}'\n");
    fleet.scratch.write("job.toml", rule("low", 50) + &rule("high", 500));
    let start = |hook: &Hook| {
        fleet.hub(&format!("--job job.toml --time t --window 1s --checkpoint state {}", hook.flags("slack")))
    };
    let mut hub = start(&Hook::new("503 Service Unavailable"));
    let _agent = fleet.agent("a", "");
    fleet.write_until(&[("a", 90)], "answers", || (fleet.answers().len() == 2).then_some(()));
    hub.kill();
    hub.wait();

    let hook = Hook::new("200 OK");
    let hub = start(&hook);
    eventually("the alert", || (hook.headlines() == ["[FIRING] low"]).then_some(()));
    fleet.scratch.write("job.toml", rule("high", 500));
    hub.signal("HUP");
    fleet.write_until(&[("a", 90)], "its end", || {
        (hook.headlines() == ["[FIRING] low", "[RESOLVED] low"]).then_some(())
    });
}

#[test]
fn a_hub_is_unhealthy_while_it_cannot_answer() {
    let fleet = Fleet::new();
    let hub = fleet.hub(&format!("{LEVEL} --agents 2 --peer-timeout 3s --metrics 127.0.0.1:0"));
    assert!(get(&hub, "/healthz").starts_with("HTTP/1.1 200"));
    let _a = fleet.agent("a", "");
    await_metrics(&hub, &["geomon_stalled 1"]);
    assert!(get(&hub, "/healthz").starts_with("HTTP/1.1 503"));
    let _b = fleet.agent("b", "");
    fleet.bring_about("ok", &[("a", 1), ("b", 1)]);
    await_metrics(&hub, &["geomon_stalled 0"]);
}
