//! Runs a grouped job's sites ahead of a distant hub.

use super::host::{GroupHost, Hosted};
use crate::Tick;
use crate::job::{Batch, MonitorError, Resource};
use crate::protocol::relay::{Letter, Line, Outpost};
use crate::protocol::rounds::{Census, Host};
use crate::snapshot::StoredSite;

impl Outpost for GroupHost {
    fn census(&mut self) -> &mut Census {
        &mut self.census
    }

    fn enter(&mut self, batch: &Batch) -> Result<(), MonitorError> {
        Self::enter(self, batch, 0)
    }

    fn admit(&mut self, until: Tick) -> Result<(), MonitorError> {
        Self::admit(self, until);
        Ok(())
    }

    fn next_letter(&mut self) -> Option<Letter> {
        let (run, until) = (self.run.clone(), self.until);
        while let Some(place) = self.agenda.pop_before(until) {
            let mut said = Vec::new();
            let last = self.activate(place).advance_until_it_speaks(&run, until, &mut said);
            self.schedule(place);
            let hosted = &mut self.sites[place];
            hosted.guessed_through = hosted.guessed_through.max(last);
            if let Some(letter) = last.and_then(|tick| Letter::new(Line::of_grouped(hosted.name.id), tick, said)) {
                return Some(letter);
            }
        }
        None
    }

    fn scanned(&self) -> Tick {
        self.agenda.next_tick().min(self.until)
    }

    fn obey(&mut self, command: &Letter) -> Result<Option<Letter>, MonitorError> {
        let run = self.run.clone();
        let &place = self.places.get(&command.line.site).ok_or(MonitorError::Damaged)?;
        let mut reply = Vec::new();
        self.activate(place).obey(&run, command.tick, &command.body, &mut reply).ok_or(MonitorError::Damaged)?;
        self.sites[place].guessed_through = None;
        self.schedule(place);
        Ok(Letter::new(command.line, command.tick, reply))
    }

    fn stand(&mut self, tick: Tick) -> Result<(), MonitorError> {
        let Some(last) = tick.checked_sub(1) else { return Ok(()) };
        for place in std::mem::take(&mut self.active) {
            let Hosted { site, guessed_through, is_active, .. } = &mut self.sites[place];
            site.rewind(&self.run, last);
            site.commit(&self.run);
            self.run.settings().within(Resource::Keys, site.key_count())?;
            *is_active = *guessed_through >= Some(tick);
            if let Some(through) = guessed_through.filter(|_| *is_active) {
                // It says just what it has said already.
                site.advance(&self.run, through + 1, &mut Vec::new());
                self.active.push(place);
            }
        }
        Ok(())
    }

    fn save(&mut self) -> Vec<StoredSite> {
        Host::save(self)
    }
}
