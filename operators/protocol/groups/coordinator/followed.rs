//! What the coordinator knows of each site, and of each key that it follows.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::alarm::Alarm;
use super::estimate::Estimate;
use super::grant::{Grant, Whereabouts};
use crate::geometry::{Fence, Point, Reach};
use crate::protocol::groups::allowance::cool_part;
use crate::protocol::groups::handles::Handles;
use crate::protocol::groups::job::GroupRun;
use crate::protocol::groups::layout::Scope;
use crate::protocol::groups::tally::Tally;
use crate::protocol::groups::wire::Profile;

/// By site. Each has joined, and has not been dismissed since.
pub(super) type Members = BTreeMap<u64, Member>;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Member {
    pub(super) profile: Profile,
    /// As it was sent. `None` until it has been, and nothing can be proved before then.
    pub(super) allowance: Option<Fence>,
    /// The total of the overall changes that it has told.
    pub(super) overall: Tally,
    /// The ids of the keys in play.
    pub(super) handles: Handles<u64>,
}

/// What one site has told of a key that is in play there.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Part {
    pub(super) handle: usize,
    pub(super) told: Tally,
    /// The point of that.
    pub(super) point: Point,
    /// The site's fence, unless the key has a grant.
    pub(super) stretched: Option<Fence>,
    /// If it has: the fence that the site was last sent.
    pub(super) granted: Option<Fence>,
}

/// Its estimate is the total of its parts. If it has a grant, every member that has an allowance has a part.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Followed {
    pub(super) text: Arc<str>,
    pub(super) estimate: Estimate,
    /// A map makes room for a dozen of whatever it holds, and most keys have one part.
    pub(super) parts: BTreeMap<u64, Box<Part>>,
    pub(super) grant: Option<Grant>,
    /// One for each rule.
    pub(super) alarms: Vec<Alarm>,
    /// The rule on whose account its messages are.
    pub(super) blamed: usize,
    /// Its reports since its fence was last looked at, and how many it takes for another look.
    pub(super) reports: u32,
    pub(super) patience: u32,
}

impl Followed {
    pub(super) fn new(run: &GroupRun, text: Arc<str>, blamed: usize) -> Self {
        Self {
            text,
            estimate: Estimate::zero(run, &run.layout.own),
            parts: BTreeMap::new(),
            grant: None,
            alarms: vec![Alarm::default(); run.plan().rules.len()],
            blamed,
            reports: 0,
            patience: 0,
        }
    }

    pub(super) fn is_idle(&self) -> bool {
        self.alarms.iter().all(Alarm::is_idle)
    }

    /// Whether the allowance would do for it again, as far as the sites have told.
    pub(super) fn has_cooled(&self, scope: &Scope, members: &Members) -> bool {
        let is_cool_at = |site: &u64, part: &Part| {
            members[site]
                .allowance
                .as_ref()
                .map(cool_part)
                .is_some_and(|cool| cool.holds(&scope.axes, &[], &part.point))
        };
        self.is_idle() && self.parts.iter().all(|(site, part)| is_cool_at(site, part))
    }

    /// Where the sites' silence lets it be. `allowance` is the whole of which each has a share.
    pub(super) fn reach(&self, scope: &Scope, members: &Members, allowance: &Fence) -> Reach {
        if let Some(grant) = &self.grant {
            return self.reach_under(scope, members, grant);
        }
        let mut reach = Reach::like(allowance);
        for (site, member) in members {
            let part = self.parts.get(site);
            let fence = part.map_or(&member.allowance, |part| &part.stretched);
            debug_assert!(fence.is_some(), "a site's silence would mean nothing");
            if let Some(fence) = fence {
                reach.add(&scope.axes, fence, part.map_or(&[], |part| &part.point));
            }
        }
        reach
    }

    /// Where it could be under a grant.
    pub(super) fn reach_under(&self, scope: &Scope, members: &Members, grant: &Grant) -> Reach {
        let mut reach = Reach::like(&grant.pattern);
        for (site, fence) in grant.fences() {
            match self.parts.get(&site) {
                Some(part) => reach.add(&scope.axes, fence, &part.point),
                None if members.contains_key(&site) => reach.add(&scope.axes, fence, &[]),
                None => {}
            }
        }
        reach
    }

    pub(super) fn whereabouts(&self, scope: &Scope, members: &Members) -> Whereabouts {
        members.keys().map(|site| (*site, self.parts.get(site).map(|part| part.told.rows(scope)))).collect()
    }

    /// The sites that have told of most rows, foremost first.
    pub(super) fn foremost_sites(&self, scope: &Scope) -> impl Iterator<Item = u64> + use<> {
        let mut sites: Vec<(u64, f64)> = self.parts.iter().map(|(&site, part)| (site, part.told.rows(scope))).collect();
        sites.retain(|&(_, rows)| rows > 0.0);
        sites.sort_by(|(_, a), (_, b)| b.total_cmp(a));
        sites.into_iter().map(|(site, _)| site)
    }
}

impl Part {
    /// That of a site which has told nothing yet.
    pub(super) fn new(run: &GroupRun, handle: usize) -> Box<Self> {
        let told = Tally::zero(&run.layout.own);
        Box::new(Self { handle, point: told.point(), told, stretched: None, granted: None })
    }
}
