//! The zone of a quantile: at each of some levels around it, the rows below may outgrow their share by only so much.
//!
//! The quantile then stays between any two of those levels whose counts are further than that from its rank. The levels
//! reach well beyond what one proof needs, so the zone outlasts many moves of the quantile.

use serde::{Deserialize, Serialize};

use crate::geometry::arithmetic::interval::{Interval, Span};
use crate::geometry::function::ranking::{Rank, Ranking};

/// How many levels lie on each side of the origin.
const LEVELS_EACH_WAY: usize = 24;
const CUTS: usize = 2 * (LEVELS_EACH_WAY + 1);

/// The cuts lie just below the origin and each lower level, and just above it and each higher one.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Cuts {
    pub(crate) origin: f64,
    /// Finite, and not negative.
    pub(crate) spacing: f32,
}

impl Cuts {
    /// The greatest number that is below a cut.
    fn edge(self, cut: usize) -> f64 {
        let spacing = f64::from(self.spacing);
        match cut.checked_sub(LEVELS_EACH_WAY + 1) {
            Some(levels) => self.origin + levels as f64 * spacing,
            None => (self.origin - (LEVELS_EACH_WAY - cut) as f64 * spacing).next_down(),
        }
    }

    /// How many cuts a number is above.
    pub(super) fn class_of(self, number: f64) -> usize {
        let mut cuts = 0..CUTS;
        while !cuts.is_empty() {
            let middle = cuts.start.midpoint(cuts.end);
            cuts = if self.edge(middle) < number { middle + 1..cuts.end } else { cuts.start..middle };
        }
        cuts.start
    }
}

/// A drift, as the change in the rows of each class. It is empty, or has one more class than there are cuts.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Classes(Vec<i64>);

impl Classes {
    pub(super) fn add(&mut self, class: usize, step: i64) {
        self.0.resize(CUTS + 1, 0);
        self.0[class] = self.0[class].wrapping_add(step);
    }

    /// The most that it moves the surplus at any cut.
    pub(super) fn greatest_excess(&self, rank: Rank) -> f64 {
        let rows = self.0.iter().fold(0i64, |rows, &step| rows.wrapping_add(step));
        let mut through = 0i64;
        let mut greatest = 0;
        for &step in self.0.iter().take(CUTS) {
            through = through.wrapping_add(step);
            greatest = rank.excess(through, rows).unsigned_abs().max(greatest);
        }
        greatest as f64
    }
}

/// The estimate's surplus at each cut.
pub(super) struct CutSurvey {
    cuts: Cuts,
    surpluses: Vec<i128>,
}

impl CutSurvey {
    pub(super) fn new(ranking: &Ranking, rank: Rank, cuts: Cuts) -> Self {
        Self { cuts, surpluses: ranking.surpluses(rank, (0..CUTS).map(|cut| cuts.edge(cut))) }
    }

    /// Where the quantile is while no surplus moves by more than `shift`. With a cut on each side, there are rows.
    pub(super) fn span(&self, shift: f64) -> Span {
        let below = self.surpluses.iter().rposition(|&surplus| surplus as f64 + shift < 0.0);
        let above = self.surpluses.iter().position(|&surplus| surplus as f64 - shift >= 0.0);
        match below.zip(above).filter(|(below, above)| below < above) {
            Some((below, above)) => {
                Span::defined(Interval::new(self.cuts.edge(below).next_up(), self.cuts.edge(above)))
            }
            None => Span::ANY,
        }
    }
}
