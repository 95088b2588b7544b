//! A hub, some hosts and the links between them. A tick is a second, and each row comes at its own.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use rand::RngExt;
use xxhash_rust::xxh3::Xxh3;

use crate::fleet::{Agent, AgentEvent, AgentOutput, FleetError, Hub, HubBuilder, HubEvent, HubOutput, Link, Rows};
use crate::testing::{Reading, Rng, Stream};
use crate::{Answer, Batch, Cost, Event, Kind, Monitor, Resume, Snapshot, Tick};

pub(super) const TIMEOUT: Duration = Duration::from_secs(12);

/// Bytes on their way, each with the time at which it arrives. Nothing at all is the end of the connection.
type Pipe = VecDeque<(Duration, Vec<u8>)>;

pub(super) struct Cable {
    link: Link,
    pub(super) up: Pipe,
    pub(super) down: Pipe,
    /// It carries nothing more, and neither end is told.
    pub(super) is_cut: bool,
}

pub(super) struct Host {
    pub(super) name: String,
    pub(super) rows: Vec<Reading>,
    /// How many of those it has been fed.
    fed: usize,
    pub(super) agent: Agent,
    columns: Option<Arc<[(String, Kind)]>>,
    pub(super) cable: Option<Cable>,
    pub(super) frozen_until: Duration,
    /// How many ticks its clock, and so its rows, are ahead.
    pub(super) skew: i64,
    pub(super) secret: Option<&'static str>,
    pub(super) events: Vec<AgentEvent>,
    pub(super) bytes: usize,
}

/// What a hub's owner has stored.
pub(super) struct Disk {
    snapshot: Snapshot,
    job: usize,
    lines: usize,
}

pub(super) struct World {
    pub(super) rng: Rng,
    pub(super) now: Duration,
    is_keyed: bool,
    /// Every input ends once this tick has passed.
    pub(super) last_tick: Tick,
    pub(super) longest_delay: Duration,
    pub(super) most_held_rows: usize,
    /// Every job so far, the one in force, and each one's place with the tick from which it was stored.
    pub(super) jobs: Vec<Monitor>,
    job: usize,
    pub(super) reigns: Vec<(Tick, usize)>,
    configure: Box<dyn Fn(HubBuilder) -> HubBuilder>,
    pub(super) hub: Option<Hub>,
    disk: Option<Disk>,
    /// The hub is killed after so many more outputs.
    pub(super) hub_has_left: Option<usize>,
    pub(super) hosts: Vec<Host>,
    links: usize,
    /// The answers and the changes of members.
    pub(super) lines: Vec<Event>,
    pub(super) notices: Vec<String>,
    pub(super) progress: (Tick, Cost),
    pub(super) is_finished: bool,
    /// All that has been sent, in either direction.
    pub(super) transcript: Xxh3,
}

impl World {
    pub(super) fn new(rng: Rng, monitor: Monitor, configure: impl Fn(HubBuilder) -> HubBuilder + 'static) -> Self {
        let mut world = Self {
            rng,
            now: Duration::ZERO,
            is_keyed: monitor.job.settings.keyed,
            last_tick: Tick::MAX,
            longest_delay: Duration::ZERO,
            most_held_rows: 1 << 18,
            jobs: vec![monitor],
            job: 0,
            reigns: Vec::new(),
            configure: Box::new(configure),
            hub: None,
            disk: None,
            hub_has_left: None,
            hosts: Vec::new(),
            links: 0,
            lines: Vec::new(),
            notices: Vec::new(),
            progress: (0, Cost::default()),
            is_finished: false,
            transcript: Xxh3::new(),
        };
        world.start_hub();
        world
    }

    /// From what was stored, and with the output cut back to that.
    pub(super) fn start_hub(&mut self) {
        self.job = self.disk.as_ref().map_or(self.job, |disk| disk.job);
        self.lines.truncate(self.disk.as_ref().map_or(0, |disk| disk.lines));
        let snapshots = self.disk.iter().map(|disk| Snapshot::from_bytes(&disk.snapshot.to_bytes()).unwrap()).collect();
        let monitor = self.jobs[self.job].resume_with(Resume::new(snapshots, |_| 0)).unwrap();
        self.hub = Some((self.configure)(Hub::builder(&monitor).peer_timeout(TIMEOUT).saving()).build().unwrap());
    }

    pub(super) fn kill_hub(&mut self) {
        (self.hub, self.hub_has_left) = (None, None);
        for cable in self.hosts.iter_mut().filter_map(|host| host.cable.as_mut()) {
            cable.up.clear();
            cable.down.push_back((self.now, Vec::new()));
        }
    }

    pub(super) fn change(&mut self, monitor: Monitor) -> Result<(), FleetError> {
        let Some(hub) = &mut self.hub else { return Ok(()) };
        hub.change(&monitor, Vec::new())?;
        self.jobs.push(monitor);
        Ok(())
    }

    pub(super) fn add_host(&mut self, name: &str, rows: Vec<Reading>, secret: Option<&'static str>) -> &mut Host {
        let agent = self.new_agent(name, secret, None);
        self.hosts.push_mut(Host {
            name: name.to_owned(),
            rows,
            fed: 0,
            agent,
            columns: None,
            cable: None,
            frozen_until: Duration::ZERO,
            skew: 0,
            secret,
            events: Vec::new(),
            bytes: 0,
        })
    }

    fn new_agent(&mut self, name: &str, secret: Option<&str>, snapshot: Option<Snapshot>) -> Agent {
        let builder = Agent::builder(name).instance(self.rng.random()).most_held_rows(self.most_held_rows);
        let builder = secret.into_iter().fold(builder, |builder, secret| builder.secret(secret));
        snapshot.into_iter().fold(builder, |builder, snapshot| builder.resume(snapshot)).build().unwrap()
    }

    /// It goes on from its snapshot, or reads all its rows again.
    pub(super) fn restart_host(&mut self, place: usize, resumes: bool) {
        let host = &mut self.hosts[place];
        let snapshot =
            host.agent.snapshot().filter(|_| resumes).map(|it| Snapshot::from_bytes(&it.to_bytes()).unwrap());
        host.fed = snapshot.as_ref().map_or(0, |it| host.rows.partition_point(|row| row.tick < it.tick()));
        host.columns = None;
        let (name, secret) = (host.name.clone(), host.secret);
        self.hosts[place].agent = self.new_agent(&name, secret, snapshot);
        self.hang_up(place);
    }

    fn hang_up(&mut self, place: usize) {
        let Some((cable, hub)) = self.hosts[place].cable.take().filter(|it| !it.is_cut).zip(self.hub.as_mut()) else {
            return;
        };
        for (_, bytes) in cable.up {
            hub.receive(cable.link, &bytes, self.now);
        }
        hub.disconnect(cable.link, self.now);
    }

    pub(super) fn run_for(&mut self, seconds: u64) {
        for _ in 0..10 * seconds {
            self.step(Duration::from_millis(100));
        }
    }

    /// Lets some time pass, and then everything happen that is due.
    pub(super) fn step(&mut self, time: Duration) {
        self.now += time;
        for turn in 0.. {
            assert!(turn < 100_000, "they never fall silent");
            let mut is_busy = false;
            for place in 0..self.hosts.len() {
                is_busy |= self.now >= self.hosts[place].frozen_until && self.run_host(place);
            }
            if !(self.run_hub() || is_busy) {
                return;
            }
        }
    }

    fn post(pipe: &mut Pipe, bytes: Vec<u8>, now: Duration, longest_delay: Duration, rng: &mut Rng) {
        pipe.push_back((now + longest_delay.mul_f64(rng.random::<f64>().powi(3)), bytes));
    }

    fn feed(&mut self, place: usize) {
        let host = &mut self.hosts[place];
        let Some(columns) = host.columns.clone().filter(|_| host.agent.wants_rows()) else { return };
        let tick = self.now.as_secs();
        let due = host.rows.partition_point(|row| row.tick < tick).max(host.fed);
        let rows = &host.rows[host.fed..due.min(host.fed + 20)];
        host.fed += rows.len();
        let field = |field: &dyn Fn(&Reading) -> u64| rows.iter().map(field).collect::<Vec<_>>();
        let ticks = field(&|row| row.tick.saturating_add_signed(host.skew));
        let batch = Batch::new(ticks, field(&|row| row.site), Stream::table(&columns, rows));
        let batch = if self.is_keyed { batch.keyed(field(&|row| row.key)) } else { batch };
        host.agent.feed(Rows::new(columns, batch)).unwrap();

        let next = host.rows.get(host.fed).map_or(Tick::MAX, |row| row.tick);
        match tick.min(next) {
            frontier if frontier > self.last_tick => host.agent.end_input(),
            // A host says nothing of the time before its first row.
            _ if host.fed == 0 && !host.rows.is_empty() && host.agent.kept_until() == 0 => {}
            frontier => host.agent.advance_to(frontier.saturating_add_signed(host.skew)),
        }
    }

    fn run_host(&mut self, place: usize) -> bool {
        let now = self.now;
        let fed = self.hosts[place].fed;
        self.feed(place);
        let host = &mut self.hosts[place];
        let mut is_busy = host.fed > fed;
        while let Some((_, bytes)) =
            host.cable.as_mut().and_then(|it| it.down.pop_front_if(|(at, _)| *at <= now && !it.is_cut))
        {
            if bytes.is_empty() {
                host.agent.disconnect("closed", now);
                host.cable = None;
            }
            host.bytes += bytes.len();
            host.agent.receive(&bytes, now);
        }
        while let Some(output) = self.hosts[place].agent.poll(now) {
            is_busy = true;
            let host = &mut self.hosts[place];
            match (output, &mut self.hub) {
                (AgentOutput::Dial, None) => host.agent.disconnect("refused", now),
                (AgentOutput::Dial, Some(hub)) => {
                    self.links += 1;
                    let link = Link::new(self.links);
                    host.cable = Some(Cable { link, up: Pipe::new(), down: Pipe::new(), is_cut: false });
                    hub.connect(link, now);
                    host.agent.connect(now);
                }
                (AgentOutput::Send(bytes), _) => {
                    self.transcript.update(&bytes);
                    host.bytes += bytes.len();
                    if let Some(cable) = &mut host.cable {
                        Self::post(&mut cable.up, bytes, now, self.longest_delay, &mut self.rng);
                    }
                }
                (AgentOutput::Close, _) => self.hang_up(place),
                (AgentOutput::Event(event), _) => {
                    if let AgentEvent::Job { monitor, .. } = &event {
                        host.columns = Some(monitor.columns().into());
                    }
                    host.events.push(event);
                }
            }
        }
        is_busy
    }

    fn run_hub(&mut self) -> bool {
        let now = self.now;
        let Some(hub) = &mut self.hub else { return false };
        hub.set_present(now.as_secs());
        for cable in self.hosts.iter_mut().filter_map(|host| host.cable.as_mut()).filter(|cable| !cable.is_cut) {
            while let Some((_, bytes)) = cable.up.pop_front_if(|(at, _)| *at <= now) {
                hub.receive(cable.link, &bytes, now);
            }
        }
        let mut is_busy = false;
        while let Some(output) = self.hub.as_mut().and_then(|hub| hub.poll(now)) {
            is_busy = true;
            self.hub_has_left = self.hub_has_left.map(|outputs| outputs.saturating_sub(1));
            match output {
                _ if self.hub_has_left == Some(0) => self.kill_hub(),
                HubOutput::Send(link, bytes) => self.send_down(link, bytes),
                HubOutput::Close(link) => self.send_down(link, Vec::new()),
                HubOutput::Event(event) => self.take(event),
            }
        }
        is_busy
    }

    fn send_down(&mut self, link: Link, bytes: Vec<u8>) {
        self.transcript.update(&bytes);
        if let Some(cable) = self.hosts.iter_mut().filter_map(|host| host.cable.as_mut()).find(|it| it.link == link) {
            Self::post(&mut cable.down, bytes, self.now, self.longest_delay, &mut self.rng);
        }
    }

    fn take(&mut self, event: HubEvent) {
        match event {
            HubEvent::Job(Event::Snapshot(snapshot)) => {
                if self.reigns.last().is_none_or(|&(_, job)| job != self.job) {
                    self.reigns.push((snapshot.tick(), self.job));
                }
                self.disk = Some(Disk { snapshot, job: self.job, lines: self.lines.len() });
            }
            HubEvent::Job(line @ (Event::Answer(_) | Event::Membership { .. })) => self.lines.push(line),
            HubEvent::Job(Event::Progress { until, cost, .. }) => self.progress = (until, cost),
            HubEvent::Job(Event::Finished) => self.is_finished = true,
            HubEvent::Job(Event::Released { .. }) => {}
            HubEvent::Job(other) => panic!("{other:?}"),
            HubEvent::Changed => self.job = self.jobs.len() - 1,
            HubEvent::Notice { agent, problem } => {
                self.notices.push(format!("{} {problem}", agent.unwrap_or_default()))
            }
            HubEvent::Notes { .. } => {}
        }
    }

    pub(super) fn answers(&self) -> impl DoubleEndedIterator<Item = &Answer> {
        self.lines.iter().filter_map(|line| if let Event::Answer(answer) = line { Some(answer) } else { None })
    }

    /// Each change of members, with its tick.
    pub(super) fn memberships(&self) -> impl Iterator<Item = (Tick, &str, bool)> {
        self.lines.iter().filter_map(|line| match line {
            Event::Membership { tick, agent, is_member } => Some((*tick, &**agent, *is_member)),
            _ => None,
        })
    }

    /// The agents whose rows count at a tick, in order.
    pub(super) fn members_at(&self, tick: Tick) -> Vec<&str> {
        let changes = self.memberships().filter(|&(at, ..)| at <= tick);
        let standings: std::collections::BTreeMap<&str, bool> =
            changes.map(|(_, agent, is_member)| (agent, is_member)).collect();
        standings.into_iter().filter(|&(_, is_member)| is_member).map(|(agent, _)| agent).collect()
    }
}
