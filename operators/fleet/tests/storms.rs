//! Random jobs while links are cut and delayed, and agents and hub are frozen and restarted.

use std::collections::BTreeSet;
use std::time::Duration;

use rand::RngExt;

use super::world::{TIMEOUT, World};
use crate::fleet::AgentEvent;
use crate::testing::{Asks, Question, Rng, Scenario, seeded};
use crate::{Answer, Event, Monitor, Tick};

const SECRET: Option<&str> = Some("shared");

struct Storm {
    scenario: Scenario,
    /// Those of each of the world's jobs.
    questions: Vec<Vec<Question>>,
    world: World,
    faults: usize,
}

fn monitor(scenario: &Scenario, questions: &[Question]) -> Monitor {
    let rules = questions.iter().enumerate().map(|(place, question)| question.rule().named(place.to_string()));
    scenario.builder(rules).build().unwrap()
}

impl Storm {
    fn new(mut rng: Rng, is_grouped: bool) -> Self {
        let scenario = Scenario::random(&mut rng, 300, is_grouped);
        let questions = scenario.random_questions(&mut rng);
        let hosts = rng.random_range(1..5);
        let mut world = World::new(rng, monitor(&scenario, &questions), move |hub| hub.agents(hosts).secret("shared"));
        world.last_tick = scenario.stream.rows[scenario.stream.rows.len() - 1].tick;
        world.longest_delay = Duration::from_millis([0, 50, 600][world.rng.random_range(0..3)]);
        world.most_held_rows = [8, 60, 1 << 18][world.rng.random_range(0..3)];
        for host in 0..hosts {
            let rows = scenario.stream.rows.iter().filter(|row| row.site as usize % hosts == host);
            world.add_host(&host.to_string(), rows.cloned().collect(), SECRET);
        }
        Self { scenario, questions: vec![questions], world, faults: 0 }
    }

    /// Runs to the end, with so many faults a second from the first members until the last row.
    fn run(&mut self, faults_a_second: f64) {
        let deadline = Duration::from_secs(self.world.last_tick) + 400 * TIMEOUT;
        while !self.world.is_finished {
            let world = &mut self.world;
            assert!(
                world.now < deadline,
                "no end: {:?}, {:?}",
                world.notices,
                world.hub.as_ref().map(|it| it.status())
            );
            let time = Duration::from_millis(world.rng.random_range(1..400));
            world.step(time);
            if world.hub.is_none() && world.rng.random_bool(0.03) {
                world.start_hub();
            }
            let is_stormy = !world.lines.is_empty() && world.now.as_secs() < world.last_tick;
            if !is_stormy {
                world.hub_has_left = None;
            } else if world.rng.random_bool(faults_a_second * time.as_secs_f64()) {
                self.strike();
            }
        }
    }

    fn strike(&mut self) {
        self.faults += 1;
        let world = &mut self.world;
        let place = world.rng.random_range(0..world.hosts.len());
        let (rng, host) = (&mut world.rng, &mut world.hosts[place]);
        match (rng.random_range(0..8), &mut host.cable) {
            (0, Some(cable)) => cable.is_cut = true,
            (1, Some(cable)) => {
                let pipe = if rng.random() { &mut cable.up } else { &mut cable.down };
                pipe.push_back((world.now, (0..40).map(|_| rng.random_range(17..39)).collect()));
            }
            (0..=2, _) => host.frozen_until = world.now + TIMEOUT.mul_f64(rng.random_range(0.0..3.0)),
            (kind @ (3 | 4), _) => world.restart_host(place, kind == 3),
            (5, _) => world.hub_has_left = Some(rng.random_range(1..8)),
            (6, _) => {
                world.restart_host(place, true);
                world.hosts[place].frozen_until = world.now + 2 * TIMEOUT;
            }
            _ => self.move_a_threshold(),
        }
    }

    fn move_a_threshold(&mut self) {
        let mut questions = self.questions[0].clone();
        if let Asks::Above(level) | Asks::Below(level) = &mut questions[0].asks {
            *level *= self.world.rng.random_range(0.5..1.5);
        }
        let changed = monitor(&self.scenario, &questions);
        // A quantile's threshold is part of what sites count, so its rule would have to wait.
        let has_same_sums = changed.job.plan.term_names() == self.world.jobs[0].job.plan.term_names();
        if has_same_sums && self.world.change(changed).is_ok() && self.world.jobs.len() > self.questions.len() {
            self.questions.push(questions);
        }
    }

    /// Checks every tick against the rows of its members. Returns how many could be checked.
    fn audit(&mut self) -> usize {
        let world = &self.world;
        let is_unexpected = |event: &&AgentEvent| matches!(event, AgentEvent::Failed(_) | AgentEvent::Forgot { .. });
        assert!(world.hosts.iter().flat_map(|host| &host.events).find(is_unexpected).is_none());
        assert!(!world.notices.iter().any(|notice| notice.contains("dropped")), "{:?}", world.notices);
        let tick_of = |line: &Event| match line {
            Event::Answer(answer) => answer.tick,
            Event::Membership { tick, .. } => *tick,
            _ => unreachable!(),
        };
        assert!(world.lines.is_sorted_by_key(tick_of));
        for answer in world.answers() {
            let members = world.members_at(answer.tick);
            let known = world.memberships().filter(|&(tick, ..)| tick <= answer.tick).map(|(_, agent, _)| agent);
            let lost: BTreeSet<&str> = known.filter(|agent| !members.contains(agent)).collect();
            assert!(
                answer.missing.iter().map(|agent| &**agent).eq(lost) && answer.partial != answer.missing.is_empty()
            );
        }

        let changes = world.memberships().map(|(tick, ..)| tick).chain(world.reigns.iter().map(|&(tick, _)| tick));
        let bounds: Vec<Tick> = changes.chain([world.progress.0]).collect::<BTreeSet<_>>().into_iter().collect();
        let mut checked = 0;
        for &[start, end] in
            bounds.array_windows().filter(|[start, _]| Some(*start) >= world.lines.first().map(tick_of))
        {
            let members = world.members_at(start);
            let absent = world.hosts.iter().filter(|host| !members.contains(&host.name.as_str()));
            self.scenario.absent = absent.flat_map(|host| &host.rows).map(|row| row.site).collect();
            let (_, job) = world.reigns.iter().rfind(|&&(tick, _)| tick <= start).unwrap();
            for (rule, question) in self.questions[*job].iter().enumerate() {
                checked += self.audit_rule(rule, question, start, end);
            }
        }
        checked
    }

    fn audit_rule(&self, rule: usize, question: &Question, start: Tick, end: Tick) -> usize {
        let mut checked = 0;
        for (key, first) in self.scenario.first_ticks() {
            let is_own = |answer: &&Answer| {
                answer.rule == rule && answer.key.as_deref().is_none_or(|text| text == key.to_string())
            };
            let own: Vec<&Answer> = self.world.answers().filter(is_own).collect();
            // A key's first rows may have been at an agent that was no member then.
            let has_had_all = self.scenario.is_grouped
                || self.world.memberships().all(|(tick, _, is_member)| is_member && tick <= first);
            let first = if has_had_all { first } else { own.first().map_or(Tick::MAX, |answer| answer.tick) };
            checked += self.scenario.expect_over(question, key, start.max(first)..end, &own);
        }
        checked
    }
}

#[test]
fn without_faults_every_tick_is_answered_as_by_one_process() {
    for (case, rng) in seeded(20).enumerate() {
        let mut storm = Storm::new(rng, case % 3 == 0);
        for host in &mut storm.world.hosts {
            host.frozen_until = Duration::from_secs(storm.world.last_tick + 1);
        }
        storm.world.longest_delay = Duration::ZERO;
        storm.run(0.0);
        storm.audit();
        let world = &storm.world;
        assert_eq!((world.progress.0, world.memberships().count()), (world.last_tick + 1, world.hosts.len()));
        assert_eq!(world.hub.as_ref().unwrap().status().rows, storm.scenario.stream.rows.len() as u64);
    }
}

#[test]
fn through_thousands_of_faults_every_tick_is_that_of_its_members() {
    let (mut faults, mut checked, mut losses) = (0, 0, 0);
    for (case, rng) in seeded(54).enumerate() {
        let mut storm = Storm::new(rng, case % 7 == 1);
        storm.run([0.03, 0.12, 0.3][case % 3]);
        checked += storm.audit();
        faults += storm.faults;
        losses += storm.world.memberships().filter(|&(.., is_member)| !is_member).count();
    }
    assert!(faults > 2_000 && losses > 100 && checked > 10_000, "{faults} faults, {losses} losses, {checked} ticks");
}
