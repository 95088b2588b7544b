//! What the reader does when an input has nothing to give: it waits and says so, or goes on without it.

use std::time::{Duration, Instant};

use super::{Absence, Absences, Reader, Step};
use crate::input::order::idle::wall_tick;

/// A live job says that it is waiting once an input has been silent for this long.
const STALL: Duration = Duration::from_secs(5);

impl Reader {
    pub(super) fn wait_for(&mut self, input: usize, absences: &Absences) -> Step {
        if self.is_finished(input, absences) {
            return Step::Skip(input, Absence::Finished);
        }
        let silence = self.inputs[input].source.silent_since().zip(self.request.options.idle_timeout);
        let idle_since = silence.and_then(|(since, timeout)| since.checked_add(timeout));
        match idle_since {
            Some(since) if since <= Instant::now() => Step::Skip(input, Absence::Idle(since)),
            _ => {
                self.warn_of_silence(input);
                Step::Wait(idle_since.map(|since| since.saturating_duration_since(Instant::now())))
            }
        }
    }

    /// Whether an input that has nothing to give may be left behind without assuming anything.
    fn is_finished(&mut self, index: usize, absences: &Absences) -> bool {
        let is_timed = self.request.options.timing.is_timed();
        let input = &self.inputs[index];
        let is_superseded = input.is_rotated || self.inputs.iter().any(|later| input.is_succeeded_by(later, is_timed));
        // The files of a pattern share the row numbers, and so need not wait for each other.
        let shares_numbers = !is_timed && input.series().is_some();
        let is_finished = |other: usize| matches!(absences.get(other), Some(Some(Absence::Finished)));
        let is_last = self.slowest_of(|other| other != index && !is_finished(other)).is_none();
        if is_superseded {
            self.inputs[index].source.note_superseded();
        }
        shares_numbers || (is_superseded && !(is_timed && is_last))
    }

    fn warn_of_silence(&mut self, index: usize) {
        let options = &self.request.options;
        let holds_back = self.inputs.len() > 1 && self.merge.next_tick().is_some();
        let input = &mut self.inputs[index];
        let Some(silence) = input.source.silent_since().map(|since| since.elapsed()).filter(|&time| time >= STALL)
        else {
            return;
        };
        let reminder = if holds_back { &mut input.holds_back } else { &mut input.is_quiet };
        reminder.warn(|| {
            let state = match input.source.is_absent() {
                true => "does not exist".to_owned(),
                false => format!("has been silent for {} s", silence.as_secs()),
            };
            let effect = if holds_back { ", and holds back the other inputs" } else { "" };
            let remedy = match options.idle_timeout {
                Some(_) => "The job goes on without it after --idle-timeout.",
                None if options.timing.is_timed() => "--idle-timeout D goes on without an input that is silent for D.",
                None => "With --time, --idle-timeout D goes on without an input that is silent for D.",
            };
            format!("waiting for {}, which {state}{effect}. {remedy}", input.name)
        });
    }

    /// For when every open input is read to its end, and none has to be waited for before the others.
    pub(super) fn wait_for_newest(&mut self) -> Step {
        let newest = (0..self.inputs.len()).max_by_key(|&input| self.inputs[input].source.silent_since());
        if let Some(input) = newest {
            self.warn_of_silence(input);
        }
        Step::Wait(None)
    }

    /// For when no input is open: none has been found yet, or all are files of columns that have been read.
    pub(super) fn wait_for_inputs(&mut self) -> Step {
        let idle_since = self.request.options.idle_timeout.and_then(|timeout| self.heard.checked_add(timeout));
        if let Some(awaited) = self.roster.awaited().filter(|_| self.heard.elapsed() >= STALL) {
            self.unmatched.warn(|| format!("waiting for {awaited}. With --idle-timeout, time passes without one."));
        }
        self.follow_wall_clock(idle_since.filter(|&since| since <= Instant::now()))
    }

    /// For when every open input is idle. Before any row, time starts as if one had come on time as the silence began.
    pub(super) fn follow_wall_clock(&mut self, idle_since: Option<Instant>) -> Step {
        let Some(since) = idle_since else { return Step::Wait(None) };
        let options = &self.request.options;
        let silence = since.elapsed() + options.idle_timeout.unwrap_or_default();
        let by_wall_clock = wall_tick(silence).saturating_sub(options.lateness);
        let takes_wall_clock = self.frontier == 0 || options.idles_by_own_clock;
        let reached = if takes_wall_clock { by_wall_clock.max(self.frontier) } else { self.frontier };
        let (time, until_next) = self.idle_clock.read(since, reached, Instant::now());
        let from = self.idle_clock.base().max(self.frontier);
        if time <= from {
            return Step::Wait(Some(until_next));
        }
        self.clock.get_or_insert(options.timing.presumed_clock());
        Step::PassTime(from..time)
    }
}
