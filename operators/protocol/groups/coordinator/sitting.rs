//! Proves one subject at one tick, and gives its answers.

use std::sync::Arc;

use smallvec::SmallVec;

use super::alarm::{Move, Verdict};
use super::board::Board;
use super::estimate::Estimate;
use super::examiner::{Ball, Case, Claim, Claims, Examiner, FEW_BOXES, Known, MANY_BOXES};
use super::followed::Followed;
use super::ladder::{GROUND, Subject, TOP};
use crate::Tick;
use crate::geometry::Reach;
use crate::job::{Answer, Event, State};
use crate::protocol::groups::job::GroupRun;
use crate::protocol::rounds::Ledger;

/// How many sites an answer names.
const NAMED: usize = 3;

/// An event about one rule and key. An epoch's are put in order at its end.
pub(super) struct Finding {
    pub(super) tick: Tick,
    pub(super) rule: usize,
    pub(super) key: Arc<str>,
    pub(super) event: Event,
}

/// One tick in hand, with all that proving it needs.
pub(super) struct Sitting<'a> {
    pub(super) run: &'a GroupRun,
    pub(super) tick: Tick,
    pub(super) board: &'a mut Board,
    /// For each rule, whether it is answered yet.
    pub(super) is_active: &'a [bool],
    pub(super) examiner: &'a mut Examiner,
    /// A key of which nothing has been told.
    pub(super) unheard: &'a Followed,
    pub(super) ledger: &'a Ledger,
    pub(super) findings: &'a mut Vec<Finding>,
}

/// What is to be proved of a subject, and where the sites' silence lets its vector be.
pub(super) struct Brief {
    pub(super) subject: Subject,
    pub(super) claims: Claims,
    pub(super) reach: Reach,
    pub(super) boxes: usize,
    /// How each active rule's alarm moves if the claims are true.
    moves: SmallVec<[(usize, Move); 2]>,
}

/// A proof that could not be made, and the rule that it failed on.
pub(super) struct Failure {
    pub(super) brief: Brief,
    pub(super) rule: usize,
}

fn key_of<'a>(board: &'a Board, unheard: &'a Followed, subject: Subject) -> &'a Followed {
    subject.and_then(|id| board.keys.get(&id)).unwrap_or(unheard)
}

fn case<'a>(own: &'a Estimate, own_reach: &'a Reach, board: &'a Board, overall_reach: &'a Reach) -> Case<'a> {
    let overall = Known { estimate: &board.overall.estimate, reach: overall_reach };
    Case { own: Known { estimate: own, reach: own_reach }, overall, age: board.age }
}

impl Sitting<'_> {
    pub(super) fn key(&self, subject: Subject) -> &Followed {
        key_of(self.board, self.unheard, subject)
    }

    /// That no rule holds of a key of which nothing has been told, with a reach of nothing.
    pub(super) fn unheard_brief(&self) -> Brief {
        let rules = (0..self.is_active.len()).filter(|&rule| self.is_active[rule]);
        let claims = rules.map(|rule| Claim { rule, verdict: Verdict::Fails }).collect();
        let reach = Reach::like(&self.board.allowance.whole);
        Brief { subject: None, claims, reach, boxes: MANY_BOXES, moves: SmallVec::new() }
    }

    pub(super) fn brief(&mut self, subject: Subject) -> Brief {
        let run = self.run;
        let key = key_of(self.board, self.unheard, subject);
        let reach = key.reach(&run.layout.own, &self.board.members, &self.board.allowance.whole);
        if subject.is_none() {
            return Brief { reach, ..self.unheard_brief() };
        }
        let boxes = if key.grant.is_some() { FEW_BOXES } else { MANY_BOXES };
        let mut brief = Brief { subject, claims: Claims::new(), reach, boxes, moves: SmallVec::new() };
        let still = Reach::like(&self.board.ladder.unit);
        for rule in (0..self.is_active.len()).filter(|&rule| self.is_active[rule]) {
            let anchor = self.examiner.evaluate(run, case(&key.estimate, &brief.reach, self.board, &still), rule);
            let has_row = key.estimate.tally.sums[run.layout.rules[rule].rows].value() >= 1.0;
            let moved = key.alarms[rule].move_at(&run.plan().rules[rule], anchor, has_row, self.tick);
            brief.claims.extend(moved.verdicts.iter().map(|&verdict| Claim { rule, verdict }));
            brief.moves.push((rule, moved));
        }
        brief
    }

    /// Proves a brief's claims for any reaches of its own vector and of the overall one.
    pub(super) fn prove(&mut self, brief: &Brief, own: &Reach, overall: &Reach, boxes: usize) -> Result<(), usize> {
        let key = key_of(self.board, self.unheard, brief.subject);
        self.examiner.prove(self.run, case(&key.estimate, own, self.board, overall), &brief.claims, boxes)
    }

    /// Whether a brief is proved while the overall vector is within a distance of its estimate.
    pub(super) fn holds_within(&mut self, brief: &Brief, distance: f64) -> bool {
        let ball = self.board.overall_ball(self.run, distance);
        self.prove(brief, &brief.reach, &ball, brief.boxes).is_ok()
    }

    /// Proves a subject and gives its answers. `is_shaken` says that the overall vector has left its rung.
    pub(super) fn settle(&mut self, subject: Subject, is_shaken: bool) -> Result<(), Box<Failure>> {
        let is_gone = |key: &Followed| key.parts.is_empty() && key.is_idle();
        if let Some(id) = subject.filter(|_| is_gone(self.key(subject))) {
            self.forget(id);
            return Ok(());
        }
        let brief = self.brief(subject);
        match self.rung_for(&brief, is_shaken) {
            Ok(rung) => self.board.ladder.file(subject, rung),
            Err(rule) => return Err(Box::new(Failure { brief, rule })),
        }
        if let Some(id) = subject {
            self.answer(id, &brief);
        }
        Ok(())
    }

    /// The rung for which a brief is proved, or else the rule that cannot be proved even on the ground.
    fn rung_for(&mut self, brief: &Brief, is_shaken: bool) -> Result<usize, usize> {
        let ladder = &self.board.ladder;
        let lowest = if self.run.layout.overall.is_unused() { TOP + 1 } else { ladder.lowest() };
        let last = ladder.rung_of(brief.subject);
        // A key that has just outgrown the allowance is much like those that have not.
        let first = last.or(ladder.rung_of(None)).unwrap_or(GROUND).max(lowest);
        let holds_on = |this: &mut Self, rung: usize| {
            this.look_up(brief, rung).unwrap_or_else(|| this.holds_within(brief, this.board.ladder.needed(rung)))
        };
        if first <= TOP && holds_on(self, first) {
            let may_climb = is_shaken || brief.subject.is_none() || last.is_some_and(|last| last < lowest);
            let higher = (first + 1..=TOP).take_while(|&rung| may_climb && holds_on(self, rung));
            return Ok(higher.last().unwrap_or(first));
        }
        if let Some(lower) = (lowest..first.min(TOP + 1)).rev().find(|&rung| holds_on(self, rung)) {
            return Ok(lower);
        }
        let overall = self.board.overall_reach(self.run);
        self.prove(brief, &brief.reach, &overall, brief.boxes).map(|()| GROUND)
    }

    /// Whether a brief is proved for a rung, if an atlas can tell. Keys with no grant have large territories, which are
    /// all much alike.
    fn look_up(&mut self, brief: &Brief, rung: usize) -> Option<bool> {
        let key = key_of(self.board, self.unheard, brief.subject);
        let (centre, radius) = self.board.ladder.ball(rung, self.board.slack()).filter(|_| key.grant.is_none())?;
        let ball = Ball { rung, centre, reach: &self.board.overall_ball(self.run, radius) };
        let own = Known { estimate: &key.estimate, reach: &brief.reach };
        self.examiner.look_up(self.run, own, ball, self.board.age, &brief.claims)
    }

    /// Moves a key's alarms on, now that its brief is proved.
    fn answer(&mut self, id: u64, brief: &Brief) {
        for (rule, moved) in &brief.moves {
            if let Some(state) = moved.answer {
                self.tell(id, brief, *rule, state, moved.after.is_firing);
            }
            if let Some(is_gone) = moved.release() {
                let key = self.key(brief.subject).text.clone();
                let event = Event::Released { tick: self.tick, rule: *rule, key: key.clone(), is_gone };
                self.findings.push(Finding { tick: self.tick, rule: *rule, key, event });
            }
            let timer = moved.after.timer(&self.run.plan().rules[*rule]);
            if timer < Tick::MAX {
                self.board.timers.insert((timer, id));
            }
            self.board.keys.entry(id).and_modify(|key| key.alarms[*rule] = moved.after);
        }
        if self.run.settings().traced {
            self.trace(brief);
        }
    }

    /// The estimate of the value that a rule shows, and its range for a reach of the overall vector.
    pub(super) fn reading(&mut self, brief: &Brief, rule: usize, overall: &Reach) -> (Option<f64>, Option<(f64, f64)>) {
        let followed = key_of(self.board, self.unheard, brief.subject);
        let case = case(&followed.estimate, &brief.reach, self.board, overall);
        let anchor = self.examiner.evaluate(self.run, case, rule);
        let shown = self.run.plan().rules[rule].subject(anchor);
        let value = shown.map(|node| anchor.values[node]);
        (value, shown.and_then(|node| self.examiner.range(self.run, case, rule, node)))
    }

    fn tell(&mut self, id: u64, brief: &Brief, rule: usize, state: State, is_firing: bool) {
        let tick = self.tick;
        let (value, range) = self.reading(brief, rule, &self.board.overall_reach(self.run));
        let followed = self.key(brief.subject);
        let key = followed.text.clone();
        let is_defined = state != State::Undefined;
        let answer = Answer {
            tick,
            rule,
            key: Some(key.clone()),
            key_id: id,
            state,
            value: is_defined.then(|| value.unwrap_or(is_firing.into())),
            range: range.filter(|_| is_defined),
            sites: followed
                .foremost_sites(&self.run.layout.own)
                .filter_map(|site| self.ledger.name(site).cloned())
                .take(NAMED)
                .collect(),
            partial: self.ledger.is_partial(tick),
            missing: Vec::new(),
        };
        self.findings.push(Finding { tick, rule, key, event: Event::Answer(answer) });
    }

    /// Stops following a key, which the allowance covers from now on.
    fn forget(&mut self, id: u64) {
        self.board.ladder.remove(Some(id));
        self.board.wishes.remove(&id);
        let Some(Followed { text: key, .. }) = self.board.keys.remove(&id) else { return };
        for rule in (0..self.run.plan().rules.len()).filter(|_| self.run.settings().traced) {
            let event = Event::Forgotten { tick: self.tick, rule, key: key.clone() };
            self.findings.push(Finding { tick: self.tick, rule, key: key.clone(), event });
        }
    }
}
