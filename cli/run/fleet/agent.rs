//! `geomon agent`: dials the hub, reads as its job has it, and feeds the rows to the library's agent.

use std::sync::Arc;
use std::time::Duration;

use geomon::fleet::{Agent, AgentEvent, AgentHandle, Rows};
use geomon::timely::dataflow::InputHandleVec;
use geomon::timely::worker::Worker as Timely;
use geomon::{Monitor, Tick};

use super::ledger::{Kept, Ledger};
use super::notices::from_peer;
use super::setup::{Inbox, on_one_worker, secret_for};
use super::supply::{Columns, Delivery, Order, Parcel, Supply};
use crate::failure::Failure;
use crate::input::{Clock, InputOptions, Lineup, Origins, Reader, SitedRows, Summary, Timing};
use crate::job::{Agency, Briefing, Engine, clock_to_notes};
use crate::output::text::{counted, plain_line};
use crate::output::{Reminder, tell, warn};
use crate::run::control::Control;
use crate::run::reading::{rejected, tell_of_reading};
use crate::run::resume::input_change;

/// How often an agent that has nothing to do looks whether a checkpoint is due.
const SAVING_CHECK: Duration = Duration::from_secs(1);

pub(crate) fn launch_agent(agency: Agency) -> Result<(), Failure> {
    let secret = secret_for("--connect", &agency.hub)?;
    // A missing file is refused now, and not once the hub is there.
    let input = agency.provisional_input()?;
    Lineup::open(&InputOptions { timing: Timing::default(), ..input.clone() }, &[], 0)?;
    on_one_worker(input.rejects.is_some(), move |control, timely| {
        let opened = agency.checkpoint.as_ref().map(|folder| Ledger::open(folder, &agency)).transpose()?;
        let (mut ledger, kept) = opened.unzip();
        let mut kept = kept.flatten();
        control.enlist_worker();
        loop {
            let run = Run::start(&agency, secret.as_deref(), kept.take(), ledger.as_mut(), control, timely)?;
            if run.carry_out(timely)? != End::StartOver {
                return Ok(());
            }
        }
    })
}

#[derive(Clone, Copy, PartialEq)]
enum End {
    /// The hub has ended the job.
    Finished,
    Halted,
    /// The window is of no use to the hub's job, and the inputs can be read again.
    StartOver,
}

/// What the agent reads for.
struct Assignment {
    briefing: Briefing,
    supply: Supply,
    /// The latest that the supply was given, which it may have failed to obey.
    order: Order,
}

/// One library agent, from its start to its end.
struct Run<'a> {
    agency: &'a Agency,
    control: &'a Arc<Control>,
    handle: AgentHandle,
    events: Inbox<AgentEvent>,
    /// `None` once the input has ended.
    input: Option<InputHandleVec<Tick, Rows>>,
    ledger: Option<&'a mut Ledger>,
    /// The checkpoint, until the first job has come and reading starts.
    kept: Option<Kept>,
    assignment: Option<Assignment>,
    /// These four are as of the last rows fed.
    clock: Option<Clock>,
    read: Summary,
    origins: Origins,
    fed_columns: Columns,
    disconnections: Reminder,
    bad_rows: Reminder,
    end: Option<End>,
}

/// Dropping the input after a failure must not tell the hub that there are no more rows.
impl Drop for Run<'_> {
    fn drop(&mut self) {
        self.handle.halt();
    }
}

impl<'a> Run<'a> {
    fn start(
        agency: &'a Agency,
        secret: Option<&str>,
        kept: Option<Kept>,
        ledger: Option<&'a mut Ledger>,
        control: &'a Arc<Control>,
        timely: &mut Timely,
    ) -> Result<Self, Failure> {
        let mut builder = Agent::builder(&agency.id);
        if let Some(secret) = secret {
            builder = builder.secret(secret);
        }
        if let Some(kept) = &kept {
            builder = builder.resume(kept.snapshot.clone());
        }
        let agent = builder.build()?;
        let mut input = InputHandleVec::new();
        let joined = timely.dataflow(|scope| {
            agent.join(input.to_stream(scope), agency.hub.clone()).map(|(events, handle)| (Inbox::of(events), handle))
        });
        let (events, handle) = joined.map_err(|error| Failure::Io(format!("cannot dial {}: {error}", agency.hub)))?;
        Ok(Self {
            agency,
            control,
            handle,
            events,
            input: Some(input),
            ledger,
            kept,
            assignment: None,
            clock: None,
            read: Summary::default(),
            origins: Origins::default(),
            fed_columns: Columns::default(),
            disconnections: Reminder::default(),
            bad_rows: Reminder::default(),
            end: None,
        })
    }

    fn carry_out(mut self, timely: &mut Timely) -> Result<End, Failure> {
        let end = loop {
            if let Some(end) = self.end.or(self.control.is_halting().then_some(End::Halted)) {
                break end;
            }
            self.step(timely)?;
        };
        let has_saved = end != End::StartOver && self.save()?;
        self.handle.halt();
        self.input = None;
        while timely.has_dataflows() {
            timely.step_or_park(None);
        }
        if let Some(assignment) = self.assignment.take() {
            assignment.supply.stop();
        }
        if let Some(ledger) = &mut self.ledger {
            ledger.finish_writing()?;
            ledger.clear();
        }
        if end != End::StartOver {
            self.sum_up(end, has_saved);
        }
        Ok(end)
    }

    fn step(&mut self, timely: &mut Timely) -> Result<(), Failure> {
        let has_fed = self.feed()?;
        timely.step_or_park(if has_fed { Some(Duration::ZERO) } else { self.ledger.as_ref().map(|_| SAVING_CHECK) });
        while let Some(event) = self.events.next().filter(|_| self.end.is_none()) {
            self.handle(event)?;
        }
        let Some(ledger) = self.ledger.as_mut().filter(|_| self.end.is_none()) else { return Ok(()) };
        ledger.release_before(self.handle.kept_until());
        if ledger.is_due() {
            self.save()?;
        }
        Ok(())
    }

    /// Takes one parcel at most, and says whether it did.
    fn feed(&mut self) -> Result<bool, Failure> {
        let assignment = self.assignment.as_ref().filter(|_| self.handle.wants_rows());
        let Some(parcel) = assignment.and_then(|assignment| assignment.supply.take()) else { return Ok(false) };
        match parcel {
            Parcel::Rows(delivery) => self.take_delivery(*delivery),
            Parcel::End => self.input = None,
            Parcel::Failed(failure) => return Err(failure),
        }
        Ok(true)
    }

    fn take_delivery(&mut self, Delivery { columns, rows, frontier, clock, position, read, origins }: Delivery) {
        if let Some(clock) = clock.filter(|_| self.clock.is_none()) {
            self.handle.set_notes(clock_to_notes(clock));
            self.clock = Some(clock);
        }
        self.handle.count_rejected(read.rejected_rows.saturating_sub(self.read.rejected_rows));
        self.read = read;
        self.origins = origins;
        if let Some(ledger) = &mut self.ledger {
            ledger.note(&columns, &rows, position);
        }
        self.send(columns, rows);
        if let Some(input) = self.input.as_mut().filter(|input| frontier > *input.time()) {
            input.advance_to(frontier);
        }
    }

    fn send(&mut self, columns: Columns, rows: SitedRows) {
        if let Some(input) = &mut self.input {
            input.send_batch(&mut vec![Rows::new(columns.clone(), rows.into_batch())]);
        }
        self.fed_columns = columns;
    }

    fn handle(&mut self, event: AgentEvent) -> Result<(), Failure> {
        let hub = &self.agency.hub;
        match event {
            AgentEvent::Job { monitor, notes, .. } => self.take_job(monitor, Briefing::from_notes(&notes)?)?,
            AgentEvent::Joined { tick, .. } => self.note_joined(tick),
            AgentEvent::Left => warn("the hub has stopped counting this agent's rows, until it has caught up"),
            AgentEvent::Disconnected { problem, .. } => {
                self.disconnections
                    .warn(|| format!("no link to the hub at {hub}: {}; dialling again", from_peer(&problem)));
            }
            AgentEvent::BadRow(error) => self.bad_rows.warn(|| format!("a row was left out: {error}")),
            AgentEvent::Forgot { until, .. } => self.note_forgotten(until),
            AgentEvent::Failed(error) => return Err(error.into()),
            AgentEvent::Finished => self.end = Some(End::Finished),
            _ => {}
        }
        Ok(())
    }

    fn take_job(&mut self, monitor: Monitor, briefing: Briefing) -> Result<(), Failure> {
        let columns = monitor.columns().into();
        let row_check = Engine::Monitor(monitor).row_check();
        let order =
            Order { options: InputOptions { row_check, ..(self.agency.reading)(&briefing.timing())? }, columns };
        let earlier = self.assignment.as_ref().map(|it| &it.briefing).or(self.kept.as_ref().map(|it| &it.briefing));
        if earlier.is_some_and(|earlier| !earlier.agrees_with(&briefing)) {
            let cause = "the hub's job has another --time, --site or --by than this agent has read for";
            if self.assignment.is_some() && !self.origins.are_files() {
                return Err(Failure::Io(format!("{cause}, and a pipe cannot be read again\nStart the agent anew.")));
            }
            self.start_over(cause);
            return Ok(());
        }
        let Some(assignment) = &mut self.assignment else { return self.start_reading(order, briefing) };
        let checks_rows = order.options.row_check.is_some() || assignment.order.options.row_check.is_some();
        if checks_rows || order.columns != assignment.order.columns || briefing != assignment.briefing {
            assignment.supply.order(order.clone());
        }
        assignment.order = order;
        assignment.briefing = briefing;
        Ok(())
    }

    fn start_reading(&mut self, order: Order, briefing: Briefing) -> Result<(), Failure> {
        let labelling = briefing.labelling(&self.agency.id);
        let saves = self.ledger.is_some();
        let open = if saves { Lineup::resumable } else { Lineup::open };
        let mut lineup = open(&order.options, &labelling.columns(&order.columns), 0)?;
        if let Some(Kept { snapshot, position, backlog, .. }) = self.kept.take() {
            self.read.rejected_rows = position.tally.rejected_rows;
            for change in lineup.resume(position, snapshot.tick())? {
                self.say(&format!("Since the checkpoint, {}.", input_change(&change)));
            }
            for (columns, rows) in backlog {
                if let Some(ledger) = &mut self.ledger {
                    ledger.note(&columns, &rows, None);
                }
                self.send(columns, rows);
            }
        }
        let reader = Reader::start(lineup)?;
        self.origins = reader.origins();
        let supply = Supply::spawn(reader, order.clone(), labelling, saves, self.control.clone());
        self.assignment = Some(Assignment { briefing, supply, order });
        Ok(())
    }

    fn note_joined(&mut self, tick: Tick) {
        self.disconnections = Reminder::default();
        let Agency { id, hub, .. } = self.agency;
        self.say(&format!("Joined the fleet at {hub} as {}, from {}.", plain_line(id), self.show(tick)));
    }

    fn note_forgotten(&mut self, until: Tick) {
        let cause = "the rows in this agent's window lack what the hub's job now needs";
        let can_do_better = |Assignment { order, .. }: &Assignment| {
            // Reading again is no use, and would end the agent, if the input lacks a column.
            let has_columns = self.input.is_none() || order.columns.iter().all(|it| self.fed_columns.contains(it));
            has_columns && self.origins.are_whole(&order.options)
        };
        if self.assignment.as_ref().is_some_and(can_do_better) {
            self.start_over(cause);
        } else {
            warn(&format!("{cause}, so it does not count until {}", self.show(until)));
        }
    }

    fn start_over(&mut self, cause: &str) {
        warn(&format!("{cause}, so it reads its input from the start"));
        self.end = Some(End::StartOver);
    }

    /// Says whether there was anything to save.
    fn save(&mut self) -> Result<bool, Failure> {
        match (&mut self.ledger, &self.assignment) {
            (Some(ledger), Some(assignment)) => ledger.save(self.handle.snapshot(), &assignment.briefing),
            _ => Ok(false),
        }
    }

    fn show(&self, tick: Tick) -> String {
        let presumed = self.assignment.as_ref().map(|assignment| assignment.order.options.timing.presumed_clock());
        self.clock.or(presumed).unwrap_or(Clock::Rows).text(tick)
    }

    fn say(&self, message: &str) {
        if !self.agency.quiet {
            tell(message);
        }
    }

    fn sum_up(&self, end: End, has_saved: bool) {
        if self.agency.quiet {
            return;
        }
        let rows = counted(self.read.rows, "row");
        let bytes = counted(self.handle.socket_bytes(), "byte");
        tell(&format!("Read {rows}{}; exchanged {bytes} with the hub.", rejected(self.read.rejected_rows)));
        tell_of_reading(&self.read);
        if let Some(folder) = self.agency.checkpoint.as_ref().filter(|_| end == End::Halted && has_saved) {
            tell(&format!("Saved a checkpoint in {}; the same command resumes from it.", folder.display()));
        }
    }
}
