//! How the sums tend to move, learned from the reports that the coordinator gets anyway.

use nalgebra::DMatrix;
use serde::{Deserialize, Serialize};

use crate::geometry::proof::region::Frame;

/// Up to this many sums, their covariance is kept; above it, only their variances.
pub(crate) const WIDEST_COVARIANCE: usize = 16;
/// Up to this many moving sums, a zone may lie askew to the axes, at the price of a larger message.
const WIDEST_SKEW: usize = 10;
/// The weight of the newest report, once there are many.
const FORGETTING: f64 = 1.0 / 128.0;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Traffic {
    /// Second moments of the change per row: a full matrix, or its diagonal.
    moments: Vec<f64>,
    /// The share of recent reports in which each sum moved.
    moved: Vec<f64>,
    reports: u64,
}

impl Traffic {
    pub(crate) fn new(width: usize) -> Self {
        let entries = if width <= WIDEST_COVARIANCE { width * width } else { width };
        Self { moments: vec![0.0; entries], moved: vec![0.0; width], reports: 0 }
    }

    fn is_full(&self) -> bool {
        self.moved.len() <= WIDEST_COVARIANCE
    }

    fn variance(&self, coordinate: usize) -> f64 {
        self.moments[if self.is_full() { coordinate * (self.moved.len() + 1) } else { coordinate }]
    }

    /// Learns from a change that took `rows` rows.
    pub(crate) fn observe(&mut self, change: &[f64], rows: f64) {
        self.reports += 1;
        let rate = FORGETTING.max(1.0 / self.reports as f64);
        // An outlier is scaled down, or it would shape the zones for thousands of reports.
        let surprises =
            change.iter().enumerate().filter(|&(j, _)| self.variance(j) > 0.0).map(|(j, x)| x * x / self.variance(j));
        let weight = rate / rows.max(surprises.fold(0.0, f64::max) / 1000.0);
        if !change.iter().map(|x| x * x * weight).sum::<f64>().is_finite() {
            return;
        }
        if self.is_full() {
            for (row, x) in self.moments.chunks_exact_mut(change.len().max(1)).zip(change) {
                row.iter_mut().zip(change).for_each(|(moment, y)| *moment += weight * x * y - rate * *moment);
            }
        } else {
            self.moments.iter_mut().zip(change).for_each(|(moment, x)| *moment += weight * x * x - rate * *moment);
        }
        self.moved.iter_mut().zip(change).for_each(|(share, &x)| *share += rate * (f64::from(x != 0.0) - *share));
    }

    /// The sums that move often enough to be worth room in a zone.
    pub(crate) fn moving(&self) -> Vec<usize> {
        (0..self.moved.len()).filter(|&j| self.moved[j] > 0.002 && self.variance(j).is_normal()).collect()
    }

    /// The sums in units in which the traffic spreads evenly.
    pub(crate) fn whitening(&self, moving: &[usize]) -> Whitening {
        let (width, rank) = (self.moved.len(), moving.len());
        let scales: Vec<f64> = moving.iter().map(|&j| self.variance(j).sqrt()).collect();
        // Directions not seen yet get more room while there have been too few reports to see them.
        let ridge = if self.reports < 3 * rank as u64 { 1e-2 } else { 1e-8 };
        let correlation = |r: usize, c: usize| {
            self.moments[moving[r] * width + moving[c]] / (scales[r] * scales[c]) + if r == c { ridge } else { 0.0 }
        };
        let factor = (self.is_full() && (2..=WIDEST_SKEW).contains(&rank))
            .then(|| DMatrix::from_fn(rank, rank, correlation).cholesky());
        let skew = factor.flatten().map(|factor| DMatrix::from_diagonal(&scales.clone().into()) * factor.l());
        let frame = Frame::new(width, moving, |row, column| match &skew {
            Some(skew) => skew[(row, column)],
            None => f64::from(row == column) * scales[row],
        });
        Whitening { frame, skew, scales }
    }
}

pub(crate) struct Whitening {
    pub(crate) frame: Frame,
    /// The frame's lower triangle, unless it is the diagonal `scales`.
    pub(crate) skew: Option<DMatrix<f64>>,
    pub(crate) scales: Vec<f64>,
}
