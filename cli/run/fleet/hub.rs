//! `geomon serve`: hands the hub's events to the sinks, and saves before each line.

use std::io::ErrorKind;
use std::net::TcpListener;
use std::sync::Arc;
use std::time::{Duration, Instant};

use geomon::fleet::{Hub, HubEvent, HubHandle, HubStatus};
use geomon::timely::worker::Worker as Timely;
use geomon::{Cost, Event, RuleCost, Snapshot, Tick};

use super::journal::Journal;
use super::notices::Notices;
use super::reload::{Successor, reload};
use super::setup::{Inbox, make_room_for_agents, on_one_worker, secret_for};
use super::vitals::wait_for_agents;
use crate::checkpoint::store::Store;
use crate::checkpoint::stored::{self, Checkpoint};
use crate::failure::Failure;
use crate::input::{Clock, Summary};
use crate::job::{Briefing, Engine, Hosting, Job, JobFile, clock_from_notes, needs_reference};
use crate::output::tell;
use crate::output::text::counted;
use crate::run::control::Control;
use crate::run::delivering::delivering;
use crate::run::opening::Opening;
use crate::run::resume::{self, Outset};
use crate::run::summary::{SINCE_THE_CHECKPOINT, tell_of_changes, tell_of_job};
use crate::run::worker::explain;
use crate::sink::{Courier, Metrics, Sinks, Stage, Stats, Surroundings, Wait};

/// How old the agents' metrics may be.
const STATUS_GAP: Duration = Duration::from_millis(250);

pub(crate) fn launch_hub(job: Job, file: Option<JobFile>) -> Result<(), Failure> {
    let survives_hangup = file.is_some() || job.destinations.output.file().is_some();
    on_one_worker(survives_hangup, move |control, timely| {
        delivering(&job, control, |courier| {
            let mut run = Run::start(&job, file.as_ref(), control, courier, timely)?;
            while !run.is_finished || timely.has_dataflows() {
                run.step(timely)?;
            }
            run.finish()
        })
    })
}

struct Run<'a> {
    /// The one in force.
    job: Job,
    file: Option<&'a JobFile>,
    control: &'a Control,
    handle: HubHandle,
    events: Inbox<HubEvent>,
    sinks: Sinks,
    /// Just if the job saves checkpoints.
    journal: Option<Journal>,
    metrics: Option<Metrics>,
    next_status: Instant,
    /// A hub that shows no more is stuck.
    statuses_shown: u64,
    notices: Notices,
    /// How ticks are spelled, once an agent has said. It never changes after that.
    clock: Option<Clock>,
    cost: Cost,
    rule_costs: Arc<[RuleCost]>,
    /// While there is one, a SIGHUP waits in `must_reload`.
    successor: Option<Successor>,
    must_reload: bool,
    is_halted: bool,
    is_finished: bool,
}

impl<'a> Run<'a> {
    fn start(
        job: &Job,
        file: Option<&'a JobFile>,
        control: &'a Control,
        courier: Option<&Courier>,
        timely: &mut Timely,
    ) -> Result<Self, Failure> {
        let hosting = job.hosting.as_ref().expect("only a hub's job comes here");
        let secret = secret_for("--listen", &hosting.listen)?;
        let most_agents = make_room_for_agents(hosting)?;
        let store = job.saving.as_ref().map(|saving| Store::open(&saving.folder, 0)).transpose()?;
        let job = with_reference(job, store.as_ref())?;
        let engine = Engine::compile(&job)?;
        let (outset, clock) = match &store {
            Some(store) => resume::hub_outset(&job, &engine, store)?,
            None => (Outset::blank(&engine), None),
        };
        let hub = build_hub(&job, hosting, &outset.engine, secret.as_deref(), most_agents)?;
        let listener = listen(&hosting.listen)?;
        let address = listener.local_addr().map_err(cannot_serve)?;
        let metrics = job.destinations.metrics.as_deref().map(Metrics::serve_fleet).transpose()?;
        let surroundings = Surroundings {
            saved: &outset.sinks,
            former_labels: &outset.former_labels,
            resumes: outset.tick > 0,
            percentiles: None,
            metrics: metrics.as_ref(),
            courier,
            bar: None,
        };
        let sinks = Sinks::open(&job, &outset.engine, &surroundings)?;
        let served = timely.dataflow::<Tick, _, _>(|scope| {
            hub.serve(scope, listener).map(|(events, handle)| (Inbox::of(events), handle))
        });
        let (events, handle) = served.map_err(cannot_serve)?;
        control.enlist_worker();

        tell_of_changes(&job, SINCE_THE_CHECKPOINT, &outset.changes);
        if !job.destinations.quiet {
            tell(&format!("Listening at {address} for up to {}.", counted(most_agents as u64, "agent")));
            if let Some(address) = metrics.as_ref().map(Metrics::address) {
                tell(&format!("Serving metrics at http://{address}/metrics, and a status page at http://{address}/"));
            }
        }
        Ok(Self {
            job,
            file,
            control,
            handle,
            events,
            sinks,
            journal: store.map(Journal::new).transpose()?,
            metrics,
            next_status: Instant::now(),
            statuses_shown: 0,
            notices: Notices::new(),
            clock,
            cost: Cost::default(),
            rule_costs: Arc::default(),
            successor: None,
            must_reload: false,
            is_halted: false,
            is_finished: false,
        })
    }

    fn step(&mut self, timely: &mut Timely) -> Result<(), Failure> {
        self.obey_signals()?;
        let until_status = self.show_status();
        timely.step_or_park(until_status);
        while let Some(event) = self.events.next() {
            self.handle(event)?;
        }
        self.sinks.flush()
    }

    fn obey_signals(&mut self) -> Result<(), Failure> {
        if self.control.must_reopen() {
            self.sinks.reopen()?;
            self.must_reload = true;
        }
        if !self.is_halted && !self.is_finished && (self.control.is_halting() || self.sinks.is_closed()) {
            self.is_halted = true;
            self.handle.halt();
        }
        let may_reload = self.successor.is_none() && !self.is_halted && !self.is_finished;
        if let Some(file) = self.file.filter(|_| self.must_reload && may_reload) {
            self.must_reload = false;
            self.successor = reload(file, &self.job, &self.sinks, &self.handle);
        }
        Ok(())
    }

    /// Gives the time until it is due again.
    fn show_status(&mut self) -> Option<Duration> {
        if self.metrics.is_none() && self.job.destinations.webhook.is_none() {
            return None;
        }
        let now = Instant::now();
        if now >= self.next_status {
            let status = self.handle.status();
            self.sinks.take_fleet(&status);
            self.show_in_metrics(status);
            self.next_status = now + STATUS_GAP;
        }
        Some(self.next_status - now)
    }

    fn show_in_metrics(&mut self, status: HubStatus) {
        let (Some(metrics), Some(hosting)) = (&self.metrics, &self.job.hosting) else { return };
        self.statuses_shown += 1;
        let cause = "the hub is stuck; its output may be blocked".into();
        metrics.set_wait(Stage::Answering, Some(Wait { progress: self.statuses_shown, usual: STATUS_GAP, cause }));
        metrics.set_wait(Stage::Agents, wait_for_agents(&status, hosting.peer_timeout));
        metrics.set_fleet(status, self.best_clock());
    }

    fn best_clock(&self) -> Clock {
        self.clock.unwrap_or_else(|| self.job.input.timing.presumed_clock())
    }

    fn handle(&mut self, event: HubEvent) -> Result<(), Failure> {
        match event {
            HubEvent::Job(Event::Snapshot(snapshot)) => self.save(&snapshot)?,
            HubEvent::Job(Event::Finished) => self.is_finished = true,
            HubEvent::Job(Event::Failed(error)) => {
                self.sinks.flush()?;
                return Err(explain(error, self.best_clock()));
            }
            HubEvent::Job(event) => self.publish(&event)?,
            HubEvent::Changed => self.take_successor(),
            HubEvent::Notes { notes, .. } => self.learn_clock(&notes),
            HubEvent::Notice { agent, problem, .. } => self.notices.tell(agent.as_deref(), &problem),
            _ => {}
        }
        Ok(())
    }

    fn publish(&mut self, event: &Event) -> Result<(), Failure> {
        if let Event::Progress { cost, rules, .. } = event {
            self.cost = *cost;
            self.rule_costs = rules.clone();
        }
        // An agent that has read no row can join, and its line cannot wait for another agent's rows.
        let clock = if Sinks::needs_clock(event) { Some(self.best_clock()) } else { self.clock };
        self.sinks.take(event, clock)
    }

    /// An agent says only whether times are numbers. Their unit is the job's, whatever that agent's own is.
    fn learn_clock(&mut self, notes: &[u8]) {
        let timing = &self.job.input.timing;
        let shown = match clock_from_notes(notes) {
            _ if !timing.is_timed() => Some(Clock::Rows),
            Some(Clock::Number { .. }) => Some(Clock::Number { unit_nanos: timing.unit_nanos() }),
            Some(Clock::DateTime) => Some(Clock::DateTime),
            Some(Clock::Rows) | None => None,
        };
        self.clock = self.clock.or(shown);
    }

    fn take_successor(&mut self) {
        if let Some(Successor { job, monitor, predecessors }) = self.successor.take() {
            self.sinks.revise(&job, &monitor, &predecessors);
            self.job = job;
        }
    }

    /// The lines that the snapshot covers come after it, and come again after a resume from it.
    fn save(&mut self, snapshot: &Snapshot) -> Result<(), Failure> {
        if let Some(journal) = &mut self.journal {
            journal.save(&Checkpoint {
                identity: self.job.identity(),
                tick: snapshot.tick(),
                snapshots: vec![snapshot.to_bytes().into()],
                reading: stored::Reading { clock: self.clock.map(Into::into), ..stored::Reading::default() },
                backlog: Vec::new(),
                sinks: self.sinks.save()?,
                reference: self.job.query.reference.as_ref().map(|reference| reference.to_bytes().into()),
                briefing: None,
            })?;
        }
        self.handle.confirm_saved();
        Ok(())
    }

    fn finish(mut self) -> Result<(), Failure> {
        self.notices.end_period();
        let status = self.handle.status();
        let stats = Stats {
            rows: status.rows,
            rejected_rows: status.rejected_rows,
            socket_bytes: status.socket_bytes,
            interrupted: self.is_halted,
            lacks_last_rows: self.is_halted,
            ..Stats::of_cost(&self.job, &self.cost, &self.rule_costs)
        };
        let is_closed = self.sinks.is_closed();
        self.sinks.finish(&stats)?;
        if !is_closed {
            tell_of_job(&self.job, &Summary::default(), &stats);
        }
        Ok(())
    }
}

fn with_reference(job: &Job, store: Option<&Store>) -> Result<Job, Failure> {
    let is_needed = needs_reference(&Engine::builder(job)?, &job.input)?;
    let held = Vec::from_iter(store.map(resume::held).transpose()?);
    Ok(job.with_reference(Opening::settle(job, is_needed, store, &held)?.reference()?))
}

fn build_hub(
    job: &Job,
    hosting: &Hosting,
    engine: &Engine,
    secret: Option<&str>,
    most_agents: usize,
) -> Result<Hub, Failure> {
    let Engine::Monitor(monitor) = engine else { unreachable!("a hub is asked for no sketch") };
    let mut builder = Hub::builder(monitor)
        .peer_timeout(hosting.peer_timeout)
        .forget_after(hosting.forget_after)
        .max_agents(most_agents)
        .notes(Briefing::of(job).to_notes());
    if let Some(secret) = secret {
        builder = builder.secret(secret);
    }
    if let Some(count) = hosting.agents {
        builder = builder.agents(count);
    }
    if job.saving.is_some() {
        builder = builder.saving();
    }
    Ok(builder.build()?)
}

fn listen(address: &str) -> Result<TcpListener, Failure> {
    TcpListener::bind(address).map_err(|error| match error.kind() {
        ErrorKind::AddrNotAvailable => Failure::Invalid(format!("--listen {address} is no address of this host")),
        _ => Failure::Io(format!("cannot --listen on {address}: {error}")),
    })
}

fn cannot_serve(error: std::io::Error) -> Failure {
    Failure::Io(format!("cannot serve agents: {error}"))
}
