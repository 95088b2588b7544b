//! How a key whose rows were only forwarded comes to have reporters in a table.

use super::context::Outbox;
use super::forwarding::Forwarding;
use super::table::SiteTable;
use crate::Tick;
use crate::job::MonitorError;
use crate::protocol::wire::{Directive, Scan};
use crate::snapshot::StoredSite;

impl SiteTable {
    /// Before a new epoch: gives reporters to the keys that cannot be forwarded in it, with their waiting rows.
    pub(super) fn promote_leaving(&mut self) -> Result<(), MonitorError> {
        let Some(mut forwarding) = self.forwarding.take() else { return Ok(()) };
        let run = self.run.clone();
        forwarding.forget(&run, self.until);
        for slot in forwarding.sort(&run, &mut self.census) {
            self.promote(&mut forwarding, slot, self.until, self.until)?;
        }
        forwarding.hand_on(&run, |[site, key], waiting, row| {
            let place = self.place(Some(key), site)?;
            self.log_for_row(place).push_from(waiting, row, waiting.tick(row));
            Ok(())
        })?;
        self.forwarding = Some(forwarding);
        Ok(())
    }

    /// Gives reporters to the keys that the hub has directives for, in the epoch that began at `start`.
    pub(super) fn promote_directed(&mut self, directives: &[Directive], start: Tick) -> Result<(), MonitorError> {
        let Some(mut forwarding) = self.forwarding.take() else { return Ok(()) };
        for directive in directives {
            if let Some(slot) = forwarding.slot(directive.topic.key) {
                self.promote(&mut forwarding, slot, start, directive.commit)?;
            }
        }
        self.forwarding = Some(forwarding);
        Ok(())
    }

    /// The reporters begin at `start`, and say again in silence what was forwarded before `commit`.
    fn promote(
        &mut self,
        forwarding: &mut Forwarding,
        slot: u32,
        start: Tick,
        commit: Tick,
    ) -> Result<(), MonitorError> {
        let mut states = Vec::new();
        forwarding.mark_leaving(slot);
        forwarding.take_forwarders(slot, |(names, forwarder)| {
            states.push(forwarder.to_state(&self.run, names, self.blanks.clone(), start));
        });
        for mut state in states {
            state.scan(&self.run, 0, commit, &mut Outbox::default());
            self.insert(state)?;
        }
        Ok(())
    }

    /// Adds the scans of the keys that are forwarded, in the epoch that has just been opened.
    pub(super) fn forward(&mut self, scans: &mut Vec<Scan>) {
        if let Some(forwarding) = &mut self.forwarding {
            forwarding.forward(&self.run, &mut self.census, self.until, scans);
        }
    }

    /// Its forwarders as the last epoch left them, stored as any site is.
    pub(super) fn store_forwarders(&mut self) -> Vec<StoredSite> {
        let Some(forwarding) = &mut self.forwarding else { return Vec::new() };
        forwarding.forget(&self.run, self.until);
        let states =
            forwarding.forwarders().map(|(names, it)| it.to_state(&self.run, names, self.blanks.clone(), self.until));
        states.filter_map(|mut state| state.store(&self.run)).collect()
    }
}
