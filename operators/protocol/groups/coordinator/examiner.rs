//! Proves what the alarms need to know of one key, over all that the sites' silence allows.

use foldhash::HashMap;
use smallvec::SmallVec;

use super::alarm::Verdict;
use super::churn::Churn;
use super::estimate::Estimate;
use crate::geometry::{Anchor, Atlas, Exact, NodeId, Reach, Reading, Span, Surveyor, Territory};
use crate::protocol::groups::job::GroupRun;

/// How many boxes a proof may take. A key's own fences are small beside its vector. The allowance runs from one row to
/// many, and so do the fences that are stretched from it.
pub(super) const FEW_BOXES: usize = 24;
pub(super) const MANY_BOXES: usize = 600;
/// The overall vector seldom comes back to a ball from further off than so many others.
const ATLASES_FOR_A_RUNG: usize = 8;

/// A verdict on one rule.
#[derive(Clone, Copy, Debug)]
pub(super) struct Claim {
    pub(super) rule: usize,
    pub(super) verdict: Verdict,
}

pub(super) type Claims = SmallVec<[Claim; 4]>;

/// A vector as the coordinator knows it: the true one is the estimate plus a drift within the reach.
#[derive(Clone, Copy)]
pub(super) struct Known<'a> {
    pub(super) estimate: &'a Estimate,
    pub(super) reach: &'a Reach,
}

/// A key's own vector, and the overall one.
#[derive(Clone, Copy)]
pub(super) struct Case<'a> {
    pub(super) own: Known<'a>,
    pub(super) overall: Known<'a>,
    /// The ticks since the job's first row.
    pub(super) age: u64,
}

/// The overall vectors that a rung of the ladder covers.
#[derive(Clone, Copy)]
pub(super) struct Ball<'a> {
    pub(super) rung: usize,
    pub(super) centre: &'a [f64],
    pub(super) reach: &'a Reach,
}

#[derive(Default)]
pub(super) struct Examiner {
    surveyor: Surveyor,
    /// By rule and rung: where the rule is known not to hold, for the rung's last few balls, the latest first.
    atlases: HashMap<(usize, usize), Vec<Atlas>>,
    territory: Territory,
    /// The statistics of the rule in hand.
    values: Vec<f64>,
    spans: Vec<Option<Span>>,
}

impl Examiner {
    fn survey(&mut self, run: &GroupRun, Case { own, overall, .. }: Case) {
        self.territory.clear();
        self.territory.extend(&run.layout.own.axes, &own.estimate.tally.sums, own.reach);
        self.territory.extend(&run.layout.overall.axes, &overall.estimate.tally.sums, overall.reach);
    }

    /// The surveyor, with what it needs for one rule of the case that was last surveyed.
    fn read<'a>(
        &'a mut self,
        run: &'a GroupRun,
        case: Case,
        rule: usize,
    ) -> (&'a mut Surveyor, &'a Territory, Reading<'a>) {
        let layout = &run.layout.rules[rule];
        self.values.clear();
        self.spans.clear();
        for &(is_overall, statistic) in &layout.statistics {
            let Known { estimate, reach } = if is_overall { case.overall } else { case.own };
            let scope = run.layout.scope(is_overall);
            let churn_of = |bag: usize| {
                let [gained, lost] = scope.churn_axes(bag).map(|axis| reach.range(axis).high);
                Churn { gained, lost }
            };
            self.values.push(estimate.statistic(run, scope, statistic));
            self.spans.push(estimate.span(run, scope, statistic, churn_of));
        }
        let function = &run.plan().rules[rule].model.function;
        let reading = Reading {
            function,
            axes: &layout.axes,
            values: &self.values,
            spans: &self.spans,
            rows: layout.rows,
            age: case.age,
        };
        (&mut self.surveyor, &self.territory, reading)
    }

    /// A rule's nodes at the estimates.
    pub(super) fn evaluate<'a>(&'a mut self, run: &'a GroupRun, case: Case, rule: usize) -> &'a Anchor {
        self.survey(run, case);
        let (surveyor, territory, reading) = self.read(run, case, rule);
        surveyor.evaluate(territory, reading)
    }

    /// The least and the greatest that one of a rule's nodes can be, if that is known.
    pub(super) fn range(&mut self, run: &GroupRun, case: Case, rule: usize, node: NodeId) -> Option<(f64, f64)> {
        self.survey(run, case);
        let (surveyor, territory, reading) = self.read(run, case, rule);
        surveyor.span(territory, reading, node).range.map(|range| (range.low, range.high))
    }

    /// Whether some claims are proved for a key's own vector and any overall one in a ball. `None` if no atlas can tell.
    pub(super) fn look_up(
        &mut self,
        run: &GroupRun,
        own: Known,
        ball: Ball,
        age: u64,
        claims: &[Claim],
    ) -> Option<bool> {
        let (own_axes, overall_axes) = (&run.layout.own.axes, &run.layout.overall.axes);
        if !Atlas::can_chart(own_axes, overall_axes) || claims.iter().any(|claim| claim.verdict != Verdict::Fails) {
            return None;
        }
        let centre: Vec<Exact> = ball.centre.iter().map(|&count| count.into()).collect();
        for &Claim { rule, verdict } in claims {
            let layout = &run.layout.rules[rule];
            let plan = &run.plan().rules[rule];
            let reading = Reading {
                function: &plan.model.function,
                axes: &layout.axes,
                values: &[],
                spans: &[],
                rows: layout.rows,
                age,
            };
            let statement = verdict.statement(plan);
            let atlases = self.atlases.entry((rule, ball.rung)).or_default();
            self.territory.clear();
            self.territory.extend(own_axes, &[], &Atlas::everywhere(own_axes, layout.rows, statement.least_rows));
            self.territory.extend(overall_axes, &centre, ball.reach);
            let atlas = atlas_of(atlases, &self.territory, age);

            self.territory.clear();
            self.territory.extend(own_axes, &own.estimate.tally.sums, own.reach);
            if !atlas.proves(&mut self.surveyor, &self.territory, reading, statement.goal)? {
                return Some(false);
            }
        }
        Some(true)
    }

    /// Proves claims that are true of the estimates, or fails with the rule of one that it cannot.
    pub(super) fn prove(&mut self, run: &GroupRun, case: Case, claims: &[Claim], boxes: usize) -> Result<(), usize> {
        if case.own.reach.is_point() && case.overall.reach.is_point() {
            return Ok(());
        }
        self.survey(run, case);
        for claim in claims {
            let statement = claim.verdict.statement(&run.plan().rules[claim.rule]);
            let (surveyor, territory, reading) = self.read(run, case, claim.rule);
            let rows = territory.range(reading.rows);
            let has_its_rows = statement.rows.contains(rows.low) && statement.rows.contains(rows.high);
            if !has_its_rows || !surveyor.proves(territory, reading, statement.least_rows, statement.goal, boxes) {
                return Err(claim.rule);
            }
        }
        Ok(())
    }
}

/// Puts the atlas of a universe first among some, where it takes the place of the last if it is new.
fn atlas_of<'a>(atlases: &'a mut Vec<Atlas>, universe: &Territory, age: u64) -> &'a mut Atlas {
    match atlases.iter().position(|atlas| atlas.serves(universe, age)) {
        Some(place) => atlases[..=place].rotate_right(1),
        None => {
            atlases.truncate(ATLASES_FOR_A_RUNG - 1);
            atlases.insert(0, Atlas::new(universe, age));
        }
    }
    &mut atlases[0]
}
