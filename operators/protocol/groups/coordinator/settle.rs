//! How a tick is answered: every proof that no longer stands is made anew, or else the sites are given fences under
//! which it can be, and the tick is settled again with their replies.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::board::Board;
use super::examiner::Examiner;
use super::followed::Followed;
use super::ladder::Subject;
use super::orders::{Decree, Letter};
use super::sitting::{Finding, Sitting};
use crate::Tick;
use crate::protocol::groups::job::GroupRun;
use crate::protocol::rounds::Ledger;

/// How many reports for each site make it worth looking for a wider overall fence.
const OVERALL_PATIENCE: f64 = 2.0;
/// The same for a better allowance. That takes long, so the number grows by this factor each time that none is found.
const ALLOWANCE_PATIENCE: f64 = 8.0;
const PATIENCE_GROWTH: f64 = 3.0;
/// Wishes get a broadcast of their own after so many reports of their keys for each site.
const WISH_PATIENCE: f64 = 1.0;

/// Its decisions depend on reports that stand, and on nothing else.
#[derive(Serialize, Deserialize)]
pub(super) struct Coordinator {
    pub(super) board: Board,
    unheard: Followed,
    /// For each rule, whether it is answered yet.
    is_active: Vec<bool>,
    /// The last tick that it began to settle.
    now: Option<Tick>,
    /// At that tick: how often each proof has failed, and whether any command has gone out.
    failures: BTreeMap<Subject, u8>,
    has_spoken: bool,
    allowance_patience: f64,
    #[serde(skip)]
    examiner: Examiner,
}

impl Coordinator {
    pub(super) fn new(run: &GroupRun) -> Self {
        Self {
            board: Board::new(run),
            unheard: Followed::new(run, "".into(), 0),
            is_active: vec![false; run.plan().rules.len()],
            now: None,
            failures: BTreeMap::new(),
            has_spoken: false,
            allowance_patience: ALLOWANCE_PATIENCE,
            examiner: Examiner::default(),
        }
    }

    /// The next tick to settle even if no site reports: the end of a period to hold for, a milestone, or a rule's first.
    pub(super) fn timer(&self, run: &GroupRun, ledger: &Ledger) -> Tick {
        let waiting = (0..self.is_active.len()).filter(|&rule| !self.is_active[rule]);
        let starts = waiting.map(|rule| run.starts[rule]).filter(|&start| Some(start) > self.now);
        let milestone = self.now.map(|now| run.milestones.after(ledger.origin(), now));
        starts.chain(milestone).chain(self.board.timers.first().map(|&(tick, _)| tick)).min().unwrap_or(Tick::MAX)
    }

    /// Answers a tick, all of whose reports it has had, or returns the commands that must be obeyed first.
    pub(super) fn settle(
        &mut self,
        run: &GroupRun,
        tick: Tick,
        ledger: &Ledger,
        findings: &mut Vec<Finding>,
    ) -> Vec<Letter> {
        self.begin(run, tick, ledger.origin());
        while let Some(decree) = self.deliberate(run, tick, ledger, findings) {
            self.has_spoken = true;
            let letters = self.board.issue(run, &decree);
            if !letters.is_empty() {
                return letters;
            }
        }
        debug_assert!(self.board.unsettled.is_empty(), "an answer would rest on no proof");
        Vec::new()
    }

    /// Proves what it can. Returns what the sites have to be told, or `None` once the tick is answered.
    fn deliberate(
        &mut self,
        run: &GroupRun,
        tick: Tick,
        ledger: &Ledger,
        findings: &mut Vec<Finding>,
    ) -> Option<Decree> {
        let Self { board, unheard, is_active, examiner, .. } = self;
        let mut sitting = Sitting { run, tick, board, is_active, examiner, unheard, ledger, findings };
        let mut decree = Decree::default();
        if !sitting.board.newcomers.is_empty() {
            sitting.admit(&mut decree);
        } else {
            prove_unsettled(&mut sitting, &mut self.failures, &mut decree);
            if decree.is_empty() && !self.has_spoken {
                review(&mut sitting, &mut self.allowance_patience, &mut decree);
            }
            // Under a new allowance, what is known of each key is about to change.
            if !decree.is_empty() && !decree.has_allowance {
                sitting.grant_wishes(&mut decree);
            }
        }
        if !decree.is_empty() || !sitting.board.newcomers.is_empty() {
            return Some(decree);
        }
        if run.settings().traced {
            sitting.renew_traces();
        }
        None
    }

    fn begin(&mut self, run: &GroupRun, tick: Tick, origin: Option<Tick>) {
        if self.now.replace(tick) != Some(tick) {
            self.failures.clear();
            self.has_spoken = false;
        }
        while let Some(&(due, id)) = self.board.timers.first()
            && due <= tick
        {
            self.board.timers.pop_first();
            self.board.unsettled.insert(Some(id));
        }
        let age = run.milestones.age_at(origin, tick);
        if std::mem::replace(&mut self.board.age, age) != age {
            self.board.unsettle_all();
        }
        if (self.is_active.contains(&false) || !run.lacks.is_empty()) && run.milestones.is_warm(origin, tick) {
            self.activate_rules(run, tick);
        }
    }

    /// A rule is answered from its first tick, once every site's window has its sums.
    fn activate_rules(&mut self, run: &GroupRun, tick: Tick) {
        let lacked = self.board.members.values().filter_map(|member| member.profile.lacks_through).min();
        for (rule, is_active) in self.is_active.iter_mut().enumerate() {
            let is_whole = lacked.is_none() || run.catalog.rules[rule].gap_through < lacked;
            let is_due = is_whole && tick >= run.starts[rule];
            if std::mem::replace(is_active, is_due) != is_due {
                self.board.unsettle_all();
            }
        }
    }
}

/// Leaves unsettled only what the decree is to put right.
fn prove_unsettled(sitting: &mut Sitting, failures: &mut BTreeMap<Subject, u8>, decree: &mut Decree) {
    let board = &mut *sitting.board;
    let mut shaken = BTreeSet::new();
    if std::mem::take(&mut board.overall.is_stirred) && !sitting.run.layout.overall.is_unused() {
        let slack = board.slack();
        board.ladder.move_to(&sitting.run.layout.overall.axes, &board.overall.position, slack, |subject| {
            shaken.insert(subject);
        });
    }
    board.unsettled.extend(&shaken);

    for subject in board.unsettled.clone() {
        match sitting.settle(subject, shaken.contains(&subject)) {
            Ok(()) => {
                sitting.board.unsettled.remove(&subject);
                if let Some(id) = subject {
                    sitting.review_key(id);
                }
            }
            Err(failure) => {
                let count = failures.entry(subject).or_insert(0);
                *count = count.saturating_add(1);
                sitting.remedy(&failure, *count, decree);
            }
        }
        // Proofs under fences that no site has yet would prove nothing.
        if decree.has_overall || decree.has_allowance {
            return;
        }
    }
}

/// Looks for a broadcast that the tick's answers do not need, but that should save messages later.
fn review(sitting: &mut Sitting, for_allowance: &mut f64, decree: &mut Decree) {
    let sites = sitting.board.members.len().max(1) as f64;
    let waste = &mut sitting.board.waste;
    if waste.on_allowance as f64 >= *for_allowance * sites {
        waste.on_allowance = 0;
        let is_better = sitting.review_allowance(decree);
        *for_allowance = if is_better { ALLOWANCE_PATIENCE } else { *for_allowance * PATIENCE_GROWTH };
    } else if waste.on_overall as f64 >= OVERALL_PATIENCE * sites {
        waste.on_overall = 0;
        sitting.review_overall(decree);
    } else if waste.on_wishes as f64 >= WISH_PATIENCE * sites {
        let is_overall_reported = waste.on_overall > 0;
        sitting.grant_wishes(decree);
        if is_overall_reported && !decree.is_empty() {
            sitting.review_overall(decree);
        }
    }
}
