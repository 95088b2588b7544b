//! Worker 0's part in a grouped job's rounds: it carries messages between the sites and the coordinator, and counts them.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::line::Line;
use super::orders::Letter;
use super::settle::Coordinator;
use super::sitting::Finding;
use super::store::{restore, store};
use super::stride::Stride;
use crate::Tick;
use crate::job::MonitorError;
use crate::protocol::agenda::Agenda;
use crate::protocol::groups::job::GroupRun;
use crate::protocol::groups::site::{LARGEST_UNOFFERED, ROWS_FOR_AN_UNOFFERED_BYTE, Site};
use crate::protocol::groups::wire::{Command, Message, Reply, Shipment, Task, Transfer};
use crate::protocol::rounds::{Hub, HubPast, Ledger};
use crate::snapshot::{Retained, Series, StoredHub};

pub(crate) struct GroupHub {
    run: Arc<GroupRun>,
    coordinator: Coordinator,
    lines: BTreeMap<u64, Line>,
    /// Each line, by the next tick at which it has a message or its stand-in has work.
    agenda: Agenda<u64>,
    /// The end of the open epoch, and what has been found in it.
    until: Tick,
    findings: Vec<Finding>,
    /// The next round's. Until that ends, every site has scanned the ticks before its horizon.
    task: Task,
    stride: Stride,
}

impl GroupHub {
    pub(in crate::protocol::groups) fn new(
        run: Arc<GroupRun>,
        hosts: usize,
        past: Option<HubPast>,
    ) -> Result<Self, MonitorError> {
        let (coordinator, lines) = restore(&run, past)?;
        let mut hub = Self {
            run,
            coordinator,
            lines,
            agenda: Agenda::default(),
            until: 0,
            findings: Vec::new(),
            task: Task::default(),
            stride: Stride::new(hosts),
        };
        for site in hub.lines.keys().copied().collect::<Vec<_>>() {
            hub.schedule(site)?;
        }
        Ok(hub)
    }

    /// Notes that the sites have scanned less than the round's task asked.
    pub(in crate::protocol::groups) fn end_round_at(&mut self, reached: Tick) {
        self.task.horizon = self.task.horizon.min(reached);
    }

    fn line(&mut self, site: u64) -> &mut Line {
        self.lines.entry(site).or_insert_with(|| Line::new(&self.run))
    }

    fn schedule(&mut self, site: u64) -> Result<(), MonitorError> {
        let line = self.lines.get(&site).ok_or(MonitorError::Damaged)?;
        let message = line.next_message().ok_or(MonitorError::Damaged)?;
        self.agenda.set(site, message.min(line.next_of_stand_in(&self.run)));
        Ok(())
    }

    /// Counts one message to or from a site, on a rule's account or on that of all.
    fn charge(&self, ledger: &mut Ledger, tick: Tick, site: u64, bytes: usize, rule: Option<usize>) {
        match rule {
            Some(rule) => ledger.charge_rule(rule, 1, bytes),
            None => ledger.charge(1, bytes),
        }
        if self.run.settings().traced {
            ledger.trace(tick, site);
        }
    }

    /// Answers a tick, or returns the commands that the sites must obey before it is taken up again.
    fn settle(&mut self, ledger: &mut Ledger, tick: Tick) -> Result<Vec<Letter>, MonitorError> {
        let mut heard = Vec::new();
        let mut letters = Vec::new();
        while let Some(site) = self.agenda.pop_before(tick + 1) {
            letters.extend(self.take_messages(ledger, tick, site)?);
            self.run_stand_in(tick, site, None)?;
            heard.push(site);
        }
        // Stand-ins obey at once, so the coordinator goes on until it has to wait for a site.
        while letters.is_empty() {
            let issued = self.coordinator.settle(&self.run, tick, ledger, &mut self.findings);
            if issued.is_empty() {
                break;
            }
            for letter in issued {
                letters.extend(self.route(tick, letter)?);
            }
        }
        if letters.is_empty() {
            letters.extend(heard.into_iter().filter_map(|site| self.recall(site)));
        }
        Ok(letters)
    }

    /// Reads what a site has said at a tick. Returns a command that it has accepted, if any.
    fn take_messages(&mut self, ledger: &mut Ledger, tick: Tick, site: u64) -> Result<Option<Letter>, MonitorError> {
        ledger.speaker = Some(site);
        let mut accepted = None;
        let mut has_shipped = false;
        while self.line(site).next_message() == Some(tick) {
            if self.line(site).is_shipping {
                self.take_shipment(ledger, tick, site, has_shipped)?;
                has_shipped = true;
            } else {
                accepted = self.take_message(ledger, tick, site)?;
            }
        }
        Ok(accepted)
    }

    fn take_message(&mut self, ledger: &mut Ledger, tick: Tick, site: u64) -> Result<Option<Letter>, MonitorError> {
        let line = self.lines.get_mut(&site).ok_or(MonitorError::Damaged)?;
        let board = &mut self.coordinator.board;
        let mut rest = line.waiting();
        let message = Message::decode(&self.run.layout, board.bound(site), &mut rest).ok_or(MonitorError::Damaged)?;
        let bytes = line.waiting().len() - rest.len();
        line.take(tick, bytes);

        let mut accepted = None;
        let rule = match message {
            Message::Report(report) => Some(board.hear(&self.run, site, report)?),
            Message::Accept => {
                let (body, blamed) = line.withheld.take().ok_or(MonitorError::Damaged)?;
                accepted = Some(Letter { site, body, blamed });
                Some(blamed)
            }
            Message::Surrender(transfer) => {
                self.take_over(tick, site, transfer)?;
                None
            }
        };
        self.charge(ledger, tick, site, bytes, rule);
        Ok(accepted)
    }

    /// What a site ships at one tick is one message, except for rows under the strategy that is the measure of all.
    fn take_shipment(&mut self, ledger: &mut Ledger, tick: Tick, site: u64, follows: bool) -> Result<(), MonitorError> {
        let run = self.run.clone();
        let line = self.line(site);
        let mut rest = line.waiting();
        let shipment = Shipment::decode(&run.layout, &mut rest).ok_or(MonitorError::Damaged)?;
        let bytes = line.waiting().len() - rest.len();
        line.take(tick, bytes);
        line.shipped.add((!follows).into(), bytes);
        match shipment {
            Shipment::Row(row) => {
                let stand_in = line.stand_in.get_or_insert_with(|| Site::stand_in(&run));
                stand_in.receive(&run, tick, &row).ok_or(MonitorError::Damaged)?;
            }
            Shipment::Transfer(transfer) => self.take_over(tick, site, transfer)?,
        }
        if follows && (run.plan().is_summed || !run.ships_rows()) {
            ledger.charge(0, bytes);
        } else {
            self.charge(ledger, tick, site, bytes, None);
        }
        Ok(())
    }

    /// Has a stand-in take a site's place.
    fn take_over(&mut self, tick: Tick, site: u64, transfer: Transfer) -> Result<(), MonitorError> {
        let run = self.run.clone();
        self.coordinator.board.dismiss(&run, site);
        let line = self.line(site);
        line.note_surrender();
        let stand_in = line.stand_in.get_or_insert_with(|| Site::stand_in(&run));
        stand_in.take_over(&run, tick, transfer).ok_or(MonitorError::Damaged)
    }

    /// If a site ships its rows: has its stand-in apply a tick or obey a command there, and hears what that says.
    fn run_stand_in(&mut self, tick: Tick, site: u64, command: Option<&[u8]>) -> Result<(), MonitorError> {
        let run = &*self.run;
        let line = self.lines.get_mut(&site).ok_or(MonitorError::Damaged)?;
        if let Some(stand_in) = line.stand_in.as_mut().filter(|_| line.is_shipping) {
            let mut said = Vec::new();
            match command {
                Some(command) => {
                    line.spared.add(1, command.len());
                    stand_in.obey(run, tick, command, &mut said).ok_or(MonitorError::Damaged)?;
                }
                None => stand_in.advance(run, tick + 1, &mut said),
            }
            stand_in.commit(run);
            let board = &mut self.coordinator.board;
            let mut rest = &said[..];
            while !rest.is_empty() {
                let Some(Message::Report(report)) = Message::decode(&run.layout, board.bound(site), &mut rest) else {
                    return Err(MonitorError::Damaged);
                };
                board.hear(run, site, report)?;
            }
            line.spared.add((!said.is_empty()).into(), said.len());
        }
        self.schedule(site)
    }

    /// Hands a command to a stand-in, or returns what is to be sent for it: itself, or an offer if it is large.
    fn route(&mut self, tick: Tick, letter: Letter) -> Result<Option<Letter>, MonitorError> {
        let Letter { site, body, blamed } = letter;
        if self.line(site).is_shipping {
            self.run_stand_in(tick, site, Some(&body))?;
            return Ok(None);
        }
        let rows = self.coordinator.board.members.get(&site).map_or(0, |member| member.profile.rows);
        if body.len() as u64 <= LARGEST_UNOFFERED + rows / ROWS_FOR_AN_UNOFFERED_BYTE {
            return Ok(Some(Letter { site, body, blamed }));
        }
        let offer = Command::Offer(body.len() as u64).encode(&self.run.layout, 0);
        self.line(site).withheld = Some((body, blamed));
        Ok(Some(Letter { site, body: offer, blamed }))
    }

    /// The command for a site to stop shipping its rows, if that has come to pay.
    fn recall(&mut self, site: u64) -> Option<Letter> {
        let line = self.lines.get_mut(&site).filter(|line| line.is_shipping)?;
        if !line.should_resume(&self.run) {
            return None;
        }
        line.is_shipping = false;
        let board = &mut self.coordinator.board;
        board.dismiss(&self.run, site);
        Some(Letter { site, body: Command::Resume.encode(&self.run.layout, 0), blamed: board.allowance.blamed })
    }

    /// Makes the next round one that carries commands.
    fn send(&mut self, ledger: &mut Ledger, tick: Tick, letters: Vec<Letter>) -> Result<(), MonitorError> {
        let mut commands = Vec::new();
        for Letter { site, body, blamed } in letters {
            self.charge(ledger, tick, site, body.len(), Some(blamed));
            self.line(site).discard();
            self.schedule(site)?;
            commands.push((site, body.into()));
        }
        if tick > self.task.commanded_at {
            self.stride.note_command(tick - self.task.commanded_at);
        }
        let horizon = (tick + 1).saturating_add(self.stride.ticks()).min(self.until);
        self.task = Task { opens_until: None, commands, commanded_at: tick, horizon };
        Ok(())
    }

    /// Gives what was found to the ledger, in order of tick, rule and key.
    fn end_epoch(&mut self, ledger: &mut Ledger) {
        self.findings.sort_by(|a, b| (a.tick, a.rule, &a.key).cmp(&(b.tick, b.rule, &b.key)));
        ledger.events.extend(self.findings.drain(..).map(|finding| finding.event));
    }
}

impl Hub<Task, Reply> for GroupHub {
    fn open(&mut self, ledger: &Ledger, until: Tick) {
        self.until = until;
        let horizon = ledger.now().saturating_add(self.stride.ticks()).min(until);
        self.task = Task { opens_until: Some(until), commands: Vec::new(), horizon, ..self.task };
    }

    fn task(&self, ledger: &Ledger, host: usize) -> Task {
        let own = self.task.commands.iter().filter(|(site, _)| ledger.may_host(host, *site));
        Task { commands: own.cloned().collect(), ..self.task }
    }

    fn hear(&mut self, ledger: &mut Ledger, _host: usize, reply: Reply) -> Result<(), MonitorError> {
        for (site, messages) in reply {
            ledger.speaker = Some(site);
            self.line(site).enqueue(&messages);
            if self.line(site).next_message() < Some(ledger.now()) {
                return Err(MonitorError::Damaged);
            }
            self.schedule(site)?;
        }
        Ok(())
    }

    fn conclude(&mut self, ledger: &mut Ledger) -> Result<Option<Tick>, MonitorError> {
        let Task { horizon, commanded_at, .. } = self.task;
        let mut unfinished = (!self.task.commands.is_empty()).then_some(commanded_at);
        loop {
            let next = || self.agenda.next_tick().min(self.coordinator.timer(&self.run, ledger));
            let tick = unfinished.take().unwrap_or_else(next);
            if tick >= horizon {
                break;
            }
            let letters = self.settle(ledger, tick)?;
            if !letters.is_empty() {
                self.send(ledger, tick, letters)?;
                return Ok(None);
            }
        }
        if horizon == self.until {
            self.end_epoch(ledger);
            return Ok(Some(horizon));
        }
        self.stride.note_calm(horizon.saturating_sub(commanded_at));
        let horizon = horizon.saturating_add(self.stride.ticks()).min(self.until);
        self.task = Task { opens_until: None, commands: Vec::new(), commanded_at, horizon };
        Ok(None)
    }

    fn series(&self) -> &[Series] {
        self.run.series()
    }

    fn retained(&self) -> Option<Vec<Retained>> {
        Some(self.run.catalog.retained.clone())
    }

    fn save(&mut self) -> StoredHub {
        store(&self.coordinator, &self.lines)
    }
}
