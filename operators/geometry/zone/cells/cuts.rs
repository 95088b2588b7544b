//! The zone of a quantile: at each of some levels around it, the rows below may outgrow their share by only so much.
//!
//! The quantile then stays between any two of those levels whose counts are further than that from its rank. The levels
//! reach well beyond what one proof needs, so the zone outlasts many moves of the quantile.

use serde::{Deserialize, Serialize};

use crate::geometry::arithmetic::interval::{Interval, Span};
use crate::geometry::function::grid::Grid;
use crate::geometry::function::ranking::{Rank, Ranking};

/// How many levels lie on each side of the origin.
const LEVELS_EACH_WAY: usize = 24;
const CUTS: usize = 2 * (LEVELS_EACH_WAY + 1);
/// Around an extreme quantile, how much more room a cut has for each level that it is nearer to the median.
const TILT: f64 = 0.023;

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

/// How far a cut's surplus may move, as a multiple of the zone's limit. More rows pass the cuts towards the median.
fn leeway(cut: usize, rank: Rank) -> f64 {
    let levels_down = (CUTS - 1) as f64 / 2.0 - cut as f64;
    1.0 + TILT * levels_down * (2.0 * rank.share() - 1.0)
}

/// A drift, as the change in the rows of each class. It is empty, or has one more class than there are cuts.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Classes(Vec<i64>);

impl Classes {
    pub(super) fn add(&mut self, class: usize, step: i64) {
        self.0.resize(CUTS + 1, 0);
        self.0[class] = self.0[class].wrapping_add(step);
    }

    /// The most that it moves the surplus at any cut, for that cut's leeway.
    pub(super) fn greatest_excess(&self, rank: Rank) -> f64 {
        let rows = self.0.iter().fold(0i64, |rows, &step| rows.wrapping_add(step));
        let mut through = 0i64;
        let mut greatest = 0.0f64;
        for (cut, &step) in self.0.iter().take(CUTS).enumerate() {
            through = through.wrapping_add(step);
            greatest = greatest.max(rank.excess(through, rows).unsigned_abs() as f64 / leeway(cut, rank));
        }
        greatest
    }
}

/// The estimate's surplus at each cut.
pub(super) struct CutSurvey {
    cuts: Cuts,
    rank: Rank,
    grid: Grid,
    surpluses: Vec<i128>,
}

impl CutSurvey {
    pub(super) fn new(ranking: &Ranking, rank: Rank, grid: Grid, cuts: Cuts) -> Self {
        Self { cuts, rank, grid, surpluses: ranking.surpluses(rank, (0..CUTS).map(|cut| cuts.edge(cut))) }
    }

    /// Where the quantile is while no surplus moves by more than its leeway times `limit`. With a cut on each side,
    /// there are rows.
    pub(super) fn span(&self, limit: f64) -> Span {
        // A surplus is whole.
        let shift = |cut: usize| (limit * leeway(cut, self.rank)).floor();
        let below = (0..CUTS).rfind(|&cut| self.surpluses[cut] as f64 + shift(cut) < 0.0);
        let above = (0..CUTS).find(|&cut| self.surpluses[cut] as f64 - shift(cut) >= 0.0);
        let Some((below, above)) = below.zip(above).filter(|(below, above)| below < above) else { return Span::ANY };
        Span::defined(self.grid.tighten(Interval::new(self.cuts.edge(below).next_up(), self.cuts.edge(above))))
    }
}
