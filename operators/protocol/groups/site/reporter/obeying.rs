//! What a site does with a command.

use super::state::Site;
use crate::Tick;
use crate::geometry::{Fence, Leeway, Point};
use crate::job::Label;
use crate::protocol::groups::job::GroupRun;
use crate::protocol::groups::layout::Scope;
use crate::protocol::groups::site::keys::Link;
use crate::protocol::groups::site::tab::runs_tabs;
use crate::protocol::groups::wire::{Command, KeyName, Message, Orders};

impl Site {
    /// Obeys an encoded command at a tick, and appends any reply. `None` if the command is impossible.
    pub(in crate::protocol::groups) fn obey(
        &mut self,
        run: &GroupRun,
        tick: Tick,
        command: &[u8],
        outbox: &mut Vec<u8>,
    ) -> Option<()> {
        self.rewind(run, tick);
        self.standing.account.spend(command.len());
        match Command::decode(&run.layout, self.handles.bound(), command)? {
            Command::Offer(bytes) if self.covers(run, bytes) => _ = self.send(run, tick, &Message::Accept, outbox),
            Command::Obey(orders) if self.covers(run, 0) => {
                self.carry_out(run, orders)?;
                self.check(run, tick, outbox);
            }
            Command::Offer(_) | Command::Obey(_) => self.surrender(run, tick, outbox),
            Command::Resume => {
                self.leave(tick.max(run.start));
                self.check(run, tick, outbox);
            }
        }
        Some(())
    }

    fn carry_out(&mut self, run: &GroupRun, Orders { terms, grants, releases }: Orders) -> Option<()> {
        let scope = &run.layout.own;
        if let Some(fence) = terms.overall {
            self.overall_fence = fence;
        }
        if let Some(allowance) = terms.allowance {
            if runs_tabs(run) {
                self.window.keys.blank_tab.open(Leeway::of(&allowance, &scope.axes, &[], |_| 0.0));
            }
            self.allowance = Some(allowance);
            for slot in self.window.keys.slots().collect::<Vec<_>>() {
                self.window.touch(slot);
            }
        }
        for (key, fence) in grants {
            let slot = match key {
                KeyName::Handle(handle) => self.handles.get(handle)?,
                KeyName::Text(text) => self.window.keys.slot_of(scope, text.id(), &text),
            };
            self.grant(scope, slot, fence);
            self.window.touch(slot);
        }
        for handle in releases {
            let slot = self.unlink(handle)?;
            self.window.touch(slot);
        }
        Some(())
    }

    fn grant(&mut self, scope: &Scope, slot: u32, fence: Fence) {
        let key = &mut self.window.keys[slot];
        if let Some(link) = &mut key.link {
            link.fence = fence;
            link.is_granted = true;
        } else {
            let handle = self.handles.assign(slot);
            let drift = key.tally.shown(scope);
            key.link = Some(Box::new(Link { handle, told: Point::new(), drift, fence, is_granted: true }));
        }
    }
}
