//! The estimates of a traced job. Each has a range that holds until the key's next, though the overall vector moves.

use super::board::TracedBall;
use super::ladder::{GROUND, distance};
use super::sitting::{Brief, Finding, Sitting};
use crate::job::Event;

/// All keys are traced again once the overall vector has moved by this part of its rows, or by so many times its slack.
const PART_OF_THE_ROWS: f64 = 0.01;
const SLACKS: f64 = 2.0;

impl Sitting<'_> {
    /// Traces a key that has just been proved.
    pub(super) fn trace(&mut self, brief: &Brief) {
        let rung = self.board.ladder.rung_of(brief.subject).filter(|&rung| rung != GROUND);
        let overall = match rung.zip(self.distance_from_traced()) {
            Some((rung, moved)) => {
                let traced = self.board.traced.radius + moved;
                self.board.overall_ball(self.run, traced.min(self.board.ladder.needed(rung)).max(self.board.slack()))
            }
            None => self.board.overall_reach(self.run),
        };
        let Self { tick, is_active, .. } = *self;
        let key = self.key(brief.subject).text.clone();
        for rule in (0..is_active.len()).filter(|&rule| is_active[rule]) {
            let (value, range) = self.reading(brief, rule, &overall);
            let event = Event::Estimate { tick, rule, key: Some(key.clone()), value, range };
            self.findings.push(Finding { tick, rule, key: key.clone(), event });
        }
    }

    /// Once a tick is answered: traces every followed key, if the overall vector may have left the ball.
    pub(super) fn renew_traces(&mut self) {
        let slack = self.board.slack();
        let is_inside = |moved| moved + slack <= self.board.traced.radius;
        if self.run.layout.overall.is_unused() || self.distance_from_traced().is_some_and(is_inside) {
            return;
        }
        let overall = &self.board.overall;
        let radius = (PART_OF_THE_ROWS * overall.estimate.tally.rows(&self.run.layout.overall)).max(SLACKS * slack);
        self.board.traced = TracedBall { centre: overall.position.clone(), radius };
        for id in self.board.keys.keys().copied().collect::<Vec<_>>() {
            let brief = self.brief(Some(id));
            self.trace(&brief);
        }
    }

    fn distance_from_traced(&self) -> Option<f64> {
        let board = &*self.board;
        let centre = Some(&board.traced.centre).filter(|centre| !centre.is_empty())?;
        Some(distance(&board.ladder.unit, &self.run.layout.overall.axes, centre, &board.overall.position))
    }
}
