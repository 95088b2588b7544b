//! What a reporter does on a command.

use std::sync::Arc;

use super::state::{Mode, Reporter};
use crate::Tick;
use crate::geometry::Zone;
use crate::protocol::site::constraint::Constraint;
use crate::protocol::site::context::{Context, Outbox};
use crate::protocol::site::vector::Leave;
use crate::protocol::wire::{Command, Presence, Report};
use crate::query::Part;

impl Reporter {
    /// Obeys a command at `tick`, all of whose changes it has applied.
    pub(in crate::protocol::site) fn obey(
        &mut self,
        at: &Context,
        command: &Command,
        share: f64,
        tick: Tick,
        outbox: &mut Outbox,
    ) {
        debug_assert!(self.frontier <= tick + 1, "it has run past the command");
        self.frontier = tick + 1;
        match command {
            Command::Grant(zones) => {
                self.take_zones(at, zones, share, tick);
                self.check(at, tick, outbox);
            }
            Command::Ship if matches!(self.mode, Mode::Shipping) => {}
            Command::Ship => self.hand_over(at, tick, Presence::Stays, outbox),
            Command::Poll => {
                self.mode = Mode::Reporting;
                let sections = self.vector.take_all(at, None);
                self.send(at, Report { tick, sections, ..Report::default() }, outbox);
            }
            Command::Synchronize(state) => {
                self.fall_silent(at, Leave::Constrained(Box::new(Constraint::new(state.clone()))));
            }
        }
    }

    fn take_zones(&mut self, at: &Context, granted: &[Option<Arc<Zone>>], share: f64, tick: Tick) {
        if matches!(self.mode, Mode::Shipping) {
            self.stop_shipping(at, tick);
        }
        let held = if let Mode::Silent(Leave::Zoned { zones, .. }) = &self.mode { &zones[..] } else { &[] };
        let zone_of = |(place, part): (usize, &Part)| {
            let known = granted[place].as_ref().or(held.get(place)).cloned();
            debug_assert!(known.is_some(), "a site with no share is sent every zone");
            known.unwrap_or_else(|| Zone::point(&part.plan.model).into())
        };
        let zones = at.parts.iter().enumerate().map(zone_of).collect();
        self.fall_silent(at, Leave::Zoned { zones, share });
    }

    fn fall_silent(&mut self, at: &Context, leave: Leave) {
        self.vector.measure(at, &leave);
        self.mode = Mode::Silent(leave);
    }
}
