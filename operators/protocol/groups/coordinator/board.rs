//! All that the coordinator knows, and how a site's report changes that.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::estimate::Estimate;
use super::followed::{Followed, Member, Members, Part};
use super::habits::Habits;
use super::ladder::{Ladder, Subject};
use crate::Tick;
use crate::geometry::{Fence, Point, Reach};
use crate::job::{Label, MonitorError, Resource};
use crate::protocol::groups::allowance::stretched;
use crate::protocol::groups::job::GroupRun;
use crate::protocol::groups::tally::Tally;
use crate::protocol::groups::wire::{Entry, KeyName, Report, sendable};

/// The allowance, and who has how much of it. The shares add up to 1 at most.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Allowance {
    pub(super) whole: Fence,
    /// A site that is dismissed keeps its share, for when it joins again.
    pub(super) shares: BTreeMap<u64, f64>,
    /// How many sites it was divided for. One that is still to come gets an even share.
    pub(super) capacity: usize,
    /// The rule that limits it.
    pub(super) blamed: usize,
}

/// The vector of all rows, and the fence that every site has for it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Overall {
    pub(super) estimate: Estimate,
    /// The estimate's point, but with all that its bags have ever gained and lost.
    pub(super) position: Point,
    /// The fence is so many times the ladder's unit, less rounding. It is whole, as a site can use no part of a row.
    pub(super) size: f64,
    pub(super) blamed: usize,
    /// The proof for whose sake it was last narrowed.
    pub(super) narrowed_for: Subject,
    /// The estimate, the fence or the members have changed since the ladder was last moved.
    pub(super) is_stirred: bool,
}

/// Reports that a broadcast might have saved, since each kind was last looked at.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Waste {
    pub(super) on_allowance: u64,
    pub(super) on_overall: u64,
    pub(super) on_wishes: u64,
}

/// Every followed key's last range covers the overall vectors that both this ball and the key's own proof do. No
/// decision reads it, so tracing changes no message.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct TracedBall {
    /// Empty until the first trace in the ladder's present unit.
    pub(super) centre: Point,
    pub(super) radius: f64,
}

/// Between ticks every key's answers are proved: those of a followed key by itself, and of all others at once. What is
/// `unsettled` is to be proved before the tick is answered.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Board {
    pub(super) members: Members,
    pub(super) keys: BTreeMap<u64, Followed>,
    pub(super) allowance: Allowance,
    pub(super) overall: Overall,
    pub(super) habits: Habits,
    pub(super) ladder: Ladder,
    pub(super) unsettled: BTreeSet<Subject>,
    /// Members that have joined, and have yet to be sent their fences.
    pub(super) newcomers: BTreeSet<u64>,
    /// Keys that could have a wider fence, or none, which is not worth a broadcast of its own.
    pub(super) wishes: BTreeSet<u64>,
    pub(super) waste: Waste,
    /// Keys with the ticks at which an alarm of theirs may fire unasked.
    pub(super) timers: BTreeSet<(Tick, u64)>,
    pub(super) traced: TracedBall,
    /// The job's, as far as the rules tell it apart. No proof outlasts a change of it.
    pub(super) age: u64,
}

impl Board {
    pub(super) fn new(run: &GroupRun) -> Self {
        let layout = &run.layout;
        let habits = Habits::of(layout, &[]);
        let overall = Overall {
            estimate: Estimate::zero(run, &layout.overall),
            position: Tally::zero(&layout.overall).point(),
            is_stirred: true,
            ..Overall::default()
        };
        Self {
            allowance: Allowance { whole: Fence::closed(&layout.own.axes), ..Allowance::default() },
            overall,
            ladder: Ladder::new(habits.overall_unit(&layout.overall)),
            habits,
            age: u64::MAX,
            ..Self::default()
        }
    }

    /// Every handle of a site is below this.
    pub(super) fn bound(&self, site: u64) -> usize {
        self.members.get(&site).map_or(0, |member| member.handles.bound())
    }

    pub(super) fn is_granted(&self, id: u64) -> bool {
        self.keys.get(&id).is_some_and(|key| key.grant.is_some())
    }

    pub(super) fn unsettle_all(&mut self) {
        self.unsettled.extend(self.keys.keys().copied().map(Some).chain([None]));
    }

    /// Each site's fence for the overall vector.
    pub(super) fn overall_fence(&self, run: &GroupRun) -> Fence {
        sendable(&run.layout.overall.axes, &self.ladder.unit.scaled(self.overall.size))
    }

    /// How far the true overall vector can be from its estimate, in the ladder's units.
    pub(super) fn slack(&self) -> f64 {
        self.overall.size * self.members.len() as f64
    }

    /// Where the sites' silence lets the overall vector be.
    pub(super) fn overall_reach(&self, run: &GroupRun) -> Reach {
        Reach::of(&run.layout.overall.axes, &self.overall_fence(run), self.members.len())
    }

    /// The overall drifts of up to so many of the ladder's units.
    pub(super) fn overall_ball(&self, run: &GroupRun, radius: f64) -> Reach {
        Reach::of(&run.layout.overall.axes, &self.ladder.unit.scaled(radius), 1)
    }

    /// Takes in a report. Returns the rule on whose account it is.
    pub(super) fn hear(&mut self, run: &GroupRun, site: u64, report: Report) -> Result<usize, MonitorError> {
        let Report { profile, overall, entries, cooled } = report;
        if let Some(profile) = profile {
            self.enrol(run, site).profile = profile;
        }
        let member = self.members.get_mut(&site).ok_or(MonitorError::Damaged)?;
        let mut blamed = self.overall.blamed;
        if let Some(change) = overall {
            member.overall.add(&change, 1);
            self.move_overall(run, &change, 1);
            self.waste.on_overall += u64::from(entries.is_empty());
            run.settings().within(Resource::VectorSize, self.overall.estimate.tally.size())?;
        }
        // The first entry is one that could not wait.
        for (place, entry) in entries.into_iter().enumerate() {
            let key = self.hear_entry(run, site, entry).ok_or(MonitorError::Damaged)?;
            run.settings().within(Resource::VectorSize, key.estimate.tally.size())?;
            if place == 0 {
                blamed = key.blamed;
            }
        }
        for handle in cooled {
            self.drop_part(run, site, handle).ok_or(MonitorError::Damaged)?;
        }
        run.settings().within(Resource::Keys, self.keys.len())?;
        Ok(blamed)
    }

    fn enrol(&mut self, run: &GroupRun, site: u64) -> &mut Member {
        self.members.entry(site).or_insert_with(|| {
            self.newcomers.insert(site);
            Member { overall: Tally::zero(&run.layout.overall), ..Member::default() }
        })
    }

    fn move_overall(&mut self, run: &GroupRun, change: &Tally, sign: i64) {
        let scope = &run.layout.overall;
        let Overall { estimate, position, .. } = &mut self.overall;
        estimate.add(run, scope, change, sign);
        position[..scope.width()].copy_from_slice(&estimate.tally.point()[..scope.width()]);
        let churn = change.point();
        for bag in 0..scope.bags.len() {
            let [gained, lost] = scope.churn_axes(bag);
            position[gained] += churn[if sign > 0 { gained } else { lost }];
            position[lost] += churn[if sign > 0 { lost } else { gained }];
        }
        self.overall.is_stirred = true;
    }

    /// `None` if the entry is impossible.
    fn hear_entry(&mut self, run: &GroupRun, site: u64, Entry { key, change }: Entry) -> Option<&Followed> {
        let scope = &run.layout.own;
        let member = self.members.get_mut(&site)?;
        let id = match key {
            KeyName::Handle(handle) => member.handles.get(handle)?,
            KeyName::Text(text) => {
                let id = text.id();
                let key = self.keys.entry(id).or_insert_with(|| Followed::new(run, text, self.allowance.blamed));
                key.parts.insert(site, Part::new(run, member.handles.assign(id))).is_none().then_some(id)?
            }
        };
        let key = self.keys.get_mut(&id)?;
        let part = key.parts.get_mut(&site)?;
        part.told.add(&change, 1);
        part.point = part.told.point();
        key.estimate.add(run, scope, &change, 1);
        if key.grant.is_some() {
            key.reports += 1;
            self.waste.on_wishes += u64::from(self.wishes.contains(&id));
        } else {
            part.stretched = Some(stretched(member.allowance.as_ref()?, scope, &part.point));
            self.waste.on_allowance += 1;
        }
        self.unsettled.insert(Some(id));
        Some(key)
    }

    /// Takes a key out of play at a site. `None` if it was not in play.
    pub(super) fn drop_part(&mut self, run: &GroupRun, site: u64, handle: usize) -> Option<()> {
        let handles = &mut self.members.get_mut(&site)?.handles;
        let id = handles.get(handle)?;
        handles.release(handle);
        let key = self.keys.get_mut(&id)?;
        key.estimate.add(run, &run.layout.own, &key.parts.remove(&site)?.told, -1);
        self.unsettled.insert(Some(id));
        Some(())
    }

    /// Forgets all that a site has told. It must join again at this tick, unless its window is empty.
    pub(super) fn dismiss(&mut self, run: &GroupRun, site: u64) {
        for handle in (0..self.bound(site)).rev() {
            self.drop_part(run, site, handle);
        }
        self.newcomers.remove(&site);
        if let Some(member) = self.members.remove(&site) {
            self.move_overall(run, &member.overall, -1);
        }
    }
}
