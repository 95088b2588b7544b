//! From what the coordinator has decided to the command that each site gets.

use std::collections::BTreeSet;

use super::board::Board;
use super::followed::Part;
use crate::geometry::Fence;
use crate::protocol::groups::job::GroupRun;
use crate::protocol::groups::wire::{Command, KeyName, Orders, sendable};

/// What has changed on the board that every member has to hear of.
#[derive(Default)]
pub(super) struct Decree {
    pub(super) has_allowance: bool,
    pub(super) has_overall: bool,
    /// Keys, by id. None is in both.
    pub(super) grants: BTreeSet<u64>,
    pub(super) releases: BTreeSet<u64>,
    /// The rule on whose account it is.
    pub(super) blamed: usize,
}

impl Decree {
    pub(super) fn is_empty(&self) -> bool {
        !self.has_allowance && !self.has_overall && self.grants.is_empty() && self.releases.is_empty()
    }
}

/// An encoded command for a site.
pub(super) struct Letter {
    pub(super) site: u64,
    pub(super) body: Vec<u8>,
    pub(super) blamed: usize,
}

impl Board {
    /// The commands that tell the members of a decree, and the newcomers of all that stands. A site for which it
    /// changes nothing gets none. The board is then as it will be once they have obeyed, and before they reply.
    pub(super) fn issue(&mut self, run: &GroupRun, decree: &Decree) -> Vec<Letter> {
        let newcomers = std::mem::take(&mut self.newcomers);
        let addressed: Vec<u64> = if decree.is_empty() {
            newcomers.iter().copied().collect()
        } else {
            self.members.keys().copied().collect()
        };
        let mut standing = Decree::default();
        if !newcomers.is_empty() {
            let granted = self.keys.iter().filter(|(id, key)| key.grant.is_some() && !decree.releases.contains(id));
            let grants = granted.map(|(&id, _)| id).collect();
            standing = Decree { has_allowance: true, has_overall: true, grants, ..standing };
        }

        let mut letters = Vec::new();
        for site in addressed {
            let bound = self.bound(site);
            let orders = self.orders_for(run, site, if newcomers.contains(&site) { &standing } else { decree });
            if orders != Orders::default() {
                let body = Command::Obey(orders).encode(&run.layout, bound);
                letters.push(Letter { site, body, blamed: decree.blamed });
            }
        }
        for id in &decree.releases {
            self.keys.entry(*id).and_modify(|key| key.grant = None);
        }
        if decree.has_allowance || !newcomers.is_empty() {
            self.unsettle_all();
        }
        self.overall.is_stirred |= decree.has_overall || !newcomers.is_empty();
        self.unsettled.extend(decree.grants.iter().chain(&decree.releases).copied().map(Some));
        letters
    }

    fn orders_for(&mut self, run: &GroupRun, site: u64, decree: &Decree) -> Orders {
        let mut orders = Orders::default();
        if decree.has_overall && !run.layout.overall.is_unused() {
            orders.terms.overall = Some(self.overall_fence(run));
        }
        let Some(member) = self.members.get_mut(&site) else { return orders };
        if decree.has_allowance {
            let share = self.allowance.shares.get(&site).copied().unwrap_or(0.0);
            member.allowance = Some(sendable(&run.layout.own.axes, &self.allowance.whole.scaled(share)));
            orders.terms.allowance.clone_from(&member.allowance);
        }
        for id in &decree.grants {
            let Some(key) = self.keys.get_mut(id) else { continue };
            let Some(grant) = &key.grant else { continue };
            let fence = grant.fence_at(site).map_or_else(|| Fence::closed(&run.layout.own.axes), Fence::clone);
            let name =
                key.parts.get(&site).map_or(KeyName::Text(key.text.clone()), |part| KeyName::Handle(part.handle));
            let part = key.parts.entry(site).or_insert_with(|| Part::new(run, member.handles.assign(*id)));
            part.stretched = None;
            if part.granted.as_ref() != Some(&fence) {
                part.granted = Some(fence.clone());
                orders.grants.push((name, fence));
            }
        }
        let handles = decree.releases.iter().filter_map(|id| Some(self.keys.get(id)?.parts.get(&site)?.handle));
        orders.releases = handles.collect();
        for &handle in &orders.releases {
            self.drop_part(run, site, handle);
        }
        orders
    }
}
