//! Measures the drift of many sums and products from their columns' means.
//!
//! Where a column's mean is large beside its spread, the sums of its products move almost as one with its own sum, and
//! a zone along the axes is mostly empty. A triangular metric would mend that, but grows with the square of the width.
//! The means alone mend most of it.

use serde::{Deserialize, Serialize};
use smallvec::{SmallVec, smallvec};

use crate::geometry::arithmetic::exact::Exact;
use crate::geometry::function::model::{Model, Term};
use crate::geometry::proof::region::Frame;

/// Up to this many moving sums, a zone may lie askew to the axes instead, at the price of a larger message.
pub(in crate::geometry) const WIDEST_SKEW: usize = 10;

/// Earlier coordinates, each with a factor.
type Addends = SmallVec<[(usize, f64); 3]>;

/// A linear map of drifts, which adds to each coordinate some multiples of earlier ones. The default adds nothing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Centring {
    /// One for each of the model's centred sums, as they are sent. They are finite.
    means: Vec<f32>,
    /// Made from the means: for each coordinate, or else empty.
    addends: Vec<Addends>,
}

impl Centring {
    /// How many means a model's zones have. A narrow one has none, since its metric can be triangular.
    pub(crate) fn means_in(model: &Model) -> usize {
        if model.width() > WIDEST_SKEW { model.centred.len() } else { 0 }
    }

    /// On the means of some totals.
    pub(crate) fn at(model: &Model, sums: &[Exact]) -> Self {
        let mean = |&(count, sum): &(usize, usize)| (sums[sum].value() / sums[count].value()) as f32;
        Self::new(model, model.centred[..Self::means_in(model)].iter().map(mean).collect())
    }

    /// Any means give a sound zone, so one that is not finite is taken as 0.
    pub(crate) fn new(model: &Model, mut means: Vec<f32>) -> Self {
        if means.is_empty() {
            return Self::default();
        }
        let mut mean_of = vec![0.0; model.width()];
        let mut addends = vec![Addends::new(); model.width()];
        for (&(count, sum), mean) in model.centred.iter().zip(&mut means) {
            *mean = if mean.is_finite() { *mean } else { 0.0 };
            mean_of[sum] = f64::from(*mean);
            addends[sum] = smallvec![(count, -mean_of[sum])];
        }
        for (product, term) in model.terms.iter().enumerate() {
            if let Term::Product { count, a, b } = *term {
                addends[product] = smallvec![(a, -mean_of[b]), (b, -mean_of[a]), (count, mean_of[a] * mean_of[b])];
            }
        }
        Self { means, addends }
    }

    pub(crate) fn means(&self) -> &[f32] {
        &self.means
    }

    pub(in crate::geometry) fn is_none(&self) -> bool {
        self.means.is_empty()
    }

    /// What is added to a coordinate.
    pub(in crate::geometry) fn addends(&self, coordinate: usize) -> &[(usize, f64)] {
        self.addends.get(coordinate).map_or(&[], |addends| addends)
    }

    pub(in crate::geometry) fn apply(&self, drift: &[f64]) -> Vec<f64> {
        let added =
            |coordinate| self.addends(coordinate).iter().map(|&(from, factor)| factor * drift[from]).sum::<f64>();
        drift.iter().enumerate().map(|(coordinate, own)| own + added(coordinate)).collect()
    }

    /// Makes a frame of centred drifts one of plain drifts. A coordinate that cannot change still cannot.
    pub(in crate::geometry) fn undo(&self, frame: &mut Frame) {
        for (coordinate, addends) in self.addends.iter().enumerate() {
            let (earlier, own) = frame.rows.split_at_mut(coordinate);
            for &(from, factor) in addends {
                for (entry, added) in own[0].iter_mut().flatten().zip(earlier[from].iter().flatten()) {
                    *entry -= factor * added;
                }
            }
        }
    }
}
