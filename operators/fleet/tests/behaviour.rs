//! What an operator relies on, one thing at a time.

use std::time::Duration;

use rand::RngExt;

use super::world::{TIMEOUT, World};
use crate::fleet::message::{At, Packet, Up, VERSION, Word};
use crate::fleet::wire::Wire;
use crate::fleet::{AgentEvent, FleetError, HubBuilder, HubOutput, Link};
use crate::job::Name;
use crate::protocol::relay::{Letter, Line};
use crate::testing::{Reading, seeded};
use crate::{Monitor, Rule, State, Tick, Window};

const SECRET: Option<&str> = Some("shared");

fn job(rules: &[&str]) -> Monitor {
    let builder = Monitor::builder().window(Window::Span(60)).tick_length(Duration::from_secs(1));
    let rules = rules.iter().enumerate().map(|(place, rule)| Rule::parse(rule).unwrap().named(place.to_string()));
    rules.fold(builder, |builder, rule| builder.rule(rule)).build().unwrap()
}

/// Ten rows a tick, from tick 100 on, with `y` twice `x`.
fn rows(x: impl Fn(Tick) -> f64) -> Vec<Reading> {
    let row = |number: u64| {
        let (tick, x) = (number / 10, x(number / 10) + (number % 3) as f64 - 1.0);
        Reading { tick, site: 0, key: 0, x, y: 2.0 * x, p: 0, q: 0 }
    };
    (1_000..12_000).map(row).collect()
}

/// Three hosts at a level of 10, of which the first has `first`. They have run for 200 ticks.
fn fleet(monitor: Monitor, first: impl Fn(Tick) -> f64, configure: fn(HubBuilder) -> HubBuilder) -> World {
    let mut world = World::new(seeded(1).next().unwrap(), monitor, move |hub| configure(hub.secret("shared")));
    world.now = Duration::from_secs(100);
    world.add_host("a", rows(first), SECRET);
    world.add_host("b", rows(|_| 10.0), SECRET);
    world.add_host("c", rows(|_| 10.0), SECRET);
    world.run_for(200);
    assert_eq!(world.members_at(300), ["a", "b", "c"]);
    world
}

fn last_state(world: &World) -> (Tick, State) {
    world.answers().next_back().map(|answer| (answer.tick, answer.state)).unwrap()
}

#[test]
fn silence_costs_only_heartbeats_and_an_alert_waits_for_none() {
    let spike = |tick| if tick == 907 { 5_000.0 } else { 10.0 };
    let mut world =
        fleet(job(&["avg(x) > 50", "max(x) > 1000"]), spike, |hub| hub.peer_timeout(Duration::from_secs(30)));
    let before: usize = world.hosts.iter().map(|host| host.bytes).sum();
    world.run_for(600);
    let each_second = (world.hosts.iter().map(|host| host.bytes).sum::<usize>() - before) as f64 / 3.0 / 600.0;
    assert!(each_second < 4.0, "{each_second}");
    world.run_for(8);
    assert_eq!(last_state(&world), (907, State::Firing));
}

#[test]
fn a_report_that_changes_nothing_troubles_no_other_agent() {
    let mut world = fleet(job(&["avg(x) > 500"]), |tick| 10.0 + 300.0 * (tick % 120 / 60) as f64, |hub| hub);
    let before = (world.progress.1.messages, world.hosts[1].bytes);
    world.run_for(600);
    assert!(world.progress.1.messages > before.0 + 3);
    assert!(world.hosts[1].bytes - before.1 < 600 * 10, "{}", world.hosts[1].bytes - before.1);
}

#[test]
fn a_period_ends_on_time_with_no_report() {
    let rule = Rule::parse("max(x) > 1000").unwrap().hold_for(21);
    let monitor = Monitor::builder().rule(rule).window(Window::Span(60)).tick_length(Duration::from_secs(1));
    let mut world = fleet(monitor.build().unwrap(), |tick| if tick == 310 { 5_000.0 } else { 10.0 }, |hub| hub);
    world.run_for(32);
    assert_eq!(last_state(&world), (331, State::Firing));
}

#[test]
fn a_lost_agent_is_named_until_it_is_forgotten() {
    let mut world = fleet(job(&["avg(x) > 50"]), |_| 500.0, |hub| hub.forget_after(Duration::from_secs(100)));
    world.hosts[0].frozen_until = Duration::MAX;
    world.run_for(14);
    let answer = world.answers().next_back().unwrap();
    assert_eq!((answer.state, answer.partial, answer.missing.clone()), (State::Ok, true, vec!["a".into()]));
    world.run_for(110);
    world.add_host("d", rows(|_| 500.0), SECRET);
    world.run_for(15);
    let answer = world.answers().next_back().unwrap();
    assert_eq!((answer.state, answer.partial), (State::Firing, false));
}

#[test]
fn a_wrong_clock_keeps_out_only_its_own_agent() {
    for skew in [-90, 1_000_000] {
        let mut world = fleet(job(&["max(x) > 1000"]), |tick| if tick == 500 { 5_000.0 } else { 10.0 }, |hub| hub);
        world.restart_host(2, false);
        world.hosts[2].skew = skew;
        world.run_for(201);
        assert_eq!(last_state(&world), (500, State::Firing));
        assert!(world.memberships().all(|(_, agent, is_member)| is_member || agent == "c"));
        assert!(world.memberships().count() <= 4, "it flaps");
    }
}

#[test]
fn a_host_with_no_rows_stays_a_member_by_its_clock() {
    let mut world = fleet(job(&["avg(x) > 50"]), |_| 10.0, |hub| hub);
    world.add_host("quiet", Vec::new(), SECRET);
    world.run_for(100);
    assert_eq!((world.members_at(400).len(), world.memberships().count()), (4, 4));
}

#[test]
fn a_rule_on_a_new_column_waits_for_a_whole_window_and_the_others_go_on() {
    let mut world = fleet(job(&["avg(x) > 50"]), |_| 10.0, |hub| hub);
    world.change(job(&["avg(x) > 5", "avg(y) > 19.5 AND sum(y) > 35000"])).unwrap();
    world.run_for(80);
    let of_rule =
        |rule| world.answers().filter(move |it| it.rule == rule && it.tick > 200).map(|it| (it.tick, it.state));
    assert!(matches!(of_rule(0).collect::<Vec<_>>()[..], [(290..=300, State::Firing)]));
    assert!(matches!(of_rule(1).collect::<Vec<_>>()[..], [(355..=362, State::Firing)]));
    assert_eq!(world.memberships().count(), 3);
}

#[test]
fn an_agent_that_read_on_without_a_new_column_stays_out_until_it_is_whole() {
    let mut world = fleet(job(&["avg(x) > 50"]), |_| 10.0, |hub| hub);
    world.hosts[2].cable.as_mut().unwrap().is_cut = true;
    world.change(job(&["avg(y) < 19.5 OR count(y) < count(*)"])).unwrap();
    world.run_for(150);
    assert!(world.hosts[2].events.iter().any(|event| matches!(event, AgentEvent::Forgot { .. })));
    assert_eq!(world.members_at(450).len(), 3);
    assert!(world.answers().all(|answer| answer.state == State::Ok));
}

#[test]
fn a_new_hub_does_not_start_from_where_a_forgetful_agent_would_be_whole() {
    let mut old = fleet(job(&["avg(x) > 50"]), |_| 10.0, |hub| hub);
    let longer = Monitor::builder().rule(Rule::parse("avg(x) > 5").unwrap()).window(Window::Span(1_000_000));
    let mut world = World::new(seeded(1).next().unwrap(), longer.build().unwrap(), |hub| hub.secret("shared"));
    old.restart_host(0, true);
    world.now = old.now;
    world.hosts.push(old.hosts.remove(0));
    world.last_tick = 2_000;
    world.run_for(1);
    assert!(world.hosts[0].events.iter().any(|event| matches!(event, AgentEvent::Forgot { .. })));
    assert!(world.lines.is_empty());
    world.restart_host(0, false);
    world.run_for(5);
    assert_eq!(last_state(&world), (100, State::Firing));
}

#[test]
fn a_replay_sends_few_letters_that_do_not_stand() {
    let rule = Rule::parse("count(*) / overall(count(*)) > 0.3").unwrap();
    let monitor = Monitor::builder().rule(rule).window(Window::Span(400)).starting_at(500).grouped();
    let mut world = World::new(seeded(1).next().unwrap(), monitor.build().unwrap(), |hub| hub.agents(4));
    (world.last_tick, world.now) = (1_200, Duration::from_secs(1_201));
    for (name, mut rng) in ["a", "b", "c", "d"].into_iter().zip(seeded(4)) {
        let keyed = |row| Reading { key: 300f64.powf(rng.random::<f64>().powf(1.7)) as u64, ..row };
        world.add_host(name, rows(|_| 0.0).into_iter().map(keyed).collect(), None);
    }
    world.run_for(20);
    let (cost, bytes) = (world.progress.1, world.hosts.iter().map(|host| host.bytes as u64).sum::<u64>());
    assert!(world.is_finished && bytes < 5_000 + 60 * cost.messages, "{bytes} bytes for {cost:?}");
}

#[test]
fn a_change_of_window_is_refused_and_changes_nothing() {
    let mut world = fleet(job(&["avg(x) > 50"]), |_| 10.0, |hub| hub);
    let other = Monitor::builder().rule(Rule::parse("avg(x) > 5").unwrap()).build().unwrap();
    assert!(world.change(other).unwrap_err().to_string().contains("the window"));
    world.run_for(20);
    assert_eq!(world.answers().count(), 1);
}

#[test]
fn strangers_and_twins_are_turned_away() {
    let mut world = fleet(job(&["avg(x) > 50"]), |_| 10.0, |hub| hub);
    world.add_host("d", rows(|_| 9_000.0), Some("another"));
    world.add_host("a", rows(|_| 9_000.0), SECRET);
    world.run_for(20);
    assert!(matches!(world.hosts[3].events[..], [AgentEvent::Failed(FleetError::Secret { .. })]));
    assert!(matches!(world.hosts[4].events[..], [AgentEvent::Failed(FleetError::NameInUse { .. })]));
    assert_eq!(world.lines.len(), 4);
}

/// If this fails for a change in the format, an agent of the last release would misread this hub: take a new version,
/// and keep the old one served. If only the hub's choice of zones has changed, take the new digest.
#[test]
fn a_conversation_has_the_bytes_of_its_version() {
    let plain = job(&["avg(x) > 50", "entropy(p) + corr(x, y) < 0"]);
    let grouped = Monitor::builder().rule(Rule::parse("sum(x) > 2 * overall(count(*))").unwrap()).grouped();
    let digests = [plain, grouped.window(Window::Span(60)).build().unwrap()].map(|monitor| {
        let mut world = World::new(seeded(1).next().unwrap(), monitor, |hub| hub.agents(2));
        world.last_tick = 1_199;
        world.add_host("a", rows(|tick| if tick < 300 { 1.0 } else { 500.0 }), None);
        world.add_host("b", rows(|_| 1.0), None);
        world.run_for(1_201);
        assert!(world.is_finished && last_state(&world).1 == State::Firing);
        world.transcript.digest() as u32
    });
    assert_eq!((VERSION, digests), (1, [2_305_397_783, 3_692_013_004]));
}

/// An agent's end of a link, which says whatever a test has it say.
struct Puppet(Wire);

impl Puppet {
    const LINK: usize = 1_000_000;

    fn connect(world: &mut World, version: u16) -> Self {
        let mut wire = Wire::new(SECRET, true).unwrap();
        let (hub, link) = (world.hub.as_mut().unwrap(), Link::new(Self::LINK));
        hub.connect(link, world.now);
        hub.receive(link, &wire.flush(), world.now);
        while let Some(output) = hub.poll(world.now) {
            let HubOutput::Send(_, bytes) = output else { continue };
            wire.receive::<crate::fleet::message::Down>(&bytes, 1 << 20).unwrap();
        }
        let mut puppet = Self(wire);
        puppet.say(world, [Up::Hello { version, name: "puppet".to_owned(), instance: 0 }]);
        puppet
    }

    fn say(&mut self, world: &mut World, messages: impl IntoIterator<Item = Up>) {
        for message in messages {
            self.0.say(message);
        }
        world.hub.as_mut().unwrap().receive(Link::new(Self::LINK), &self.0.flush(), world.now);
        world.step(Duration::ZERO);
    }
}

#[test]
fn an_agent_of_a_later_version_is_turned_away() {
    let mut world = fleet(job(&["avg(x) > 50"]), |_| 10.0, |hub| hub);
    Puppet::connect(&mut world, VERSION + 1);
    assert_eq!(world.notices, ["puppet was turned away, as it speaks another version of the protocol"]);
}

#[test]
fn a_member_that_sends_nonsense_or_too_much_is_dropped_and_the_rest_go_on() {
    for (body, problem) in [(vec![0x04], "damaged"), (vec![0; 9_990], "limit of 10000 bytes")] {
        let spike = |tick| if tick == 340 { 5_000.0 } else { 10.0 };
        let mut world = fleet(job(&["max(x) > 1000"]), spike, |hub| hub.max_bytes_of_an_agent(10_000));
        let mut puppet = Puppet::connect(&mut world, VERSION);
        puppet.say(&mut world, [Up::Ready { job: 0, floor: 0 }, Up::Beat(At::new(300))]);
        assert_eq!(world.members_at(300).len(), 4);

        let mut packets = Vec::new();
        Packet::add(
            &mut packets,
            0,
            Letter { line: Line { key: 0, bundle: 0, site: 0 }, tick: 301, key_text: None, body },
        );
        let word = Word { has_obeyed: false, packets, stopped_at: None, frontier: At::new(305), is_full: false };
        let seated = (1..10).map(Up::Seated);
        puppet.say(&mut world, seated.chain([Up::Sites(vec![Name::of("site")])]));
        puppet.say(&mut world, [Up::Word(word)]);
        world.run_for(TIMEOUT.as_secs() / 2);
        assert!(world.notices.iter().any(|notice| notice.contains(problem)), "{:?}", world.notices);
        world.run_for(35);
        assert_eq!((last_state(&world), world.members_at(340).len()), ((340, State::Firing), 3));
    }
}
