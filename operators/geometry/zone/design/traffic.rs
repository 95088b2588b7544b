//! How the sums tend to move, learned from the reports that the coordinator gets anyway.

use nalgebra::DMatrix;
use serde::{Deserialize, Serialize};

use crate::geometry::arithmetic::exact::Exact;
use crate::geometry::function::model::Model;
use crate::geometry::proof::region::Frame;
use crate::geometry::zone::sums::centring::{Centring, WIDEST_SKEW};
use crate::geometry::zone::sums::cylinder::WIDEST_COVARIANCE;

/// The weight of the newest report, once there are many.
const FORGETTING: f64 = 1.0 / 128.0;
/// A change is scaled down to at most this many variances, or it would shape the zones for thousands of reports.
const GREATEST_SURPRISE: f64 = 1000.0;
/// A sum that moves in a smaller part of the reports is frozen. Its rare reports cost less than its room would.
const SELDOM: f64 = 0.002;
/// Until there are this many reports for each moving sum, some directions have not been seen.
const REPORTS_PER_SUM: u64 = 3;
/// What is added to the correlations' diagonal: until then to give those directions room, and later to keep the matrix
/// invertible when sums move as one.
const EARLY_RIDGE: f64 = 1e-2;
const LATE_RIDGE: f64 = 1e-8;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Traffic {
    /// Second moments of the change per row: a full matrix, or its diagonal.
    moments: Vec<f64>,
    /// The part of recent reports in which each sum moved.
    moved: Vec<f64>,
    reports: u64,
    /// The moments are of changes under this. It is `None` until a model that needs one has had any totals.
    centring: Option<Centring>,
}

impl Traffic {
    pub(crate) fn new(model: &Model) -> Self {
        let width = model.width();
        let entries = if width <= WIDEST_COVARIANCE { width * width } else { width };
        let centring = (Centring::means_in(model) == 0).then(Centring::default);
        Self { moments: vec![0.0; entries], moved: vec![0.0; width], reports: 0, centring }
    }

    /// Has later changes measured from the means of these totals, if the model's are.
    #[inline]
    pub(crate) fn recentre(&mut self, model: &Model, sums: &[Exact]) {
        if Centring::means_in(model) > 0 {
            self.centring = Some(Centring::at(model, sums));
        }
    }

    fn is_full(&self) -> bool {
        self.moved.len() <= WIDEST_COVARIANCE
    }

    fn variance(&self, coordinate: usize) -> f64 {
        self.moments[if self.is_full() { coordinate * (self.moved.len() + 1) } else { coordinate }]
    }

    /// Learns from a change that took `rows` rows.
    pub(crate) fn observe(&mut self, plain: &[f64], rows: f64) {
        let Some(centring) = &self.centring else { return };
        let centred = (!centring.is_none()).then(|| centring.apply(plain));
        let change = centred.as_deref().unwrap_or(plain);
        self.reports += 1;
        let rate = FORGETTING.max(1.0 / self.reports as f64);
        let weight = rate / rows.max(self.surprise(change) / GREATEST_SURPRISE);
        if !change.iter().map(|x| x * x * weight).sum::<f64>().is_finite() {
            return;
        }
        if self.is_full() {
            for (row, x) in self.moments.chunks_exact_mut(change.len().max(1)).zip(change) {
                for (moment, y) in row.iter_mut().zip(change) {
                    *moment += weight * x * y - rate * *moment;
                }
            }
        } else {
            for (moment, x) in self.moments.iter_mut().zip(change) {
                *moment += weight * x * x - rate * *moment;
            }
        }
        for (moved, &x) in self.moved.iter_mut().zip(plain) {
            *moved += rate * (f64::from(x != 0.0) - *moved);
        }
    }

    /// The largest square of a sum's change, in variances of one row.
    fn surprise(&self, change: &[f64]) -> f64 {
        let varying = change.iter().enumerate().filter(|&(j, _)| self.variance(j) > 0.0);
        varying.map(|(j, x)| x * x / self.variance(j)).fold(0.0, f64::max)
    }

    /// The sums that move often enough to be worth room in a zone.
    pub(crate) fn moving(&self) -> Vec<usize> {
        (0..self.moved.len()).filter(|&j| self.moved[j] > SELDOM && self.variance(j).is_normal()).collect()
    }

    /// The sums in units in which the traffic spreads evenly.
    pub(crate) fn whitening(&self, moving: &[usize]) -> Whitening {
        let scales: Vec<f64> = moving.iter().map(|&j| self.variance(j).sqrt()).collect();
        let centring = self.centring.clone().unwrap_or_default();
        let skew = centring.is_none().then(|| self.skew(moving, &scales)).flatten();
        let mut frame = Frame::new(self.moved.len(), moving, |row, column| match &skew {
            Some(skew) => skew[(row, column)],
            None => f64::from(row == column) * scales[row],
        });
        centring.undo(&mut frame);
        Whitening { frame, skew, scales, centring }
    }

    /// The Cholesky factor of the moving sums' covariance, if that is known and worth its bytes.
    fn skew(&self, moving: &[usize], scales: &[f64]) -> Option<DMatrix<f64>> {
        let rank = moving.len();
        if !self.is_full() || !(2..=WIDEST_SKEW).contains(&rank) {
            return None;
        }
        let ridge = if self.reports < REPORTS_PER_SUM * rank as u64 { EARLY_RIDGE } else { LATE_RIDGE };
        let correlation = DMatrix::from_fn(rank, rank, |row, column| {
            let moment = self.moments[moving[row] * self.moved.len() + moving[column]];
            moment / (scales[row] * scales[column]) + if row == column { ridge } else { 0.0 }
        });
        let factor = correlation.cholesky()?.l();
        Some(DMatrix::from_diagonal(&scales.to_vec().into()) * factor)
    }
}

pub(crate) struct Whitening {
    pub(crate) frame: Frame,
    /// The frame's lower triangle, unless it is the diagonal `scales`.
    pub(crate) skew: Option<DMatrix<f64>>,
    pub(crate) scales: Vec<f64>,
    /// The scales are those of drifts under this.
    pub(crate) centring: Centring,
}
