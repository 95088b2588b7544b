//! Tests drifts against a cylinder. This runs for every row.

use serde::{Deserialize, Serialize};

use super::cylinder::{Cylinder, Metric, WIDEST_COVARIANCE};
use crate::geometry::arithmetic::interval::ROUNDING;
use crate::geometry::arithmetic::vector::{SLACK, norm};
use crate::geometry::zone::limit::{Gauge, Limit};

/// How many drifts a ruler tests at once.
pub(crate) const ABREAST: usize = 8;
/// A gauge is rounded up by the slack, so the quicker tests allow only this part of a share, and never pass more.
const CAUTION: f64 = 1.0 - 2.0 * SLACK;

/// A drift under the cylinder's metric.
struct Extent {
    /// How far it can go along the slab's normal, with its errors.
    along: f64,
    squared_length: f64,
    /// How much longer its errors can make it.
    doubt: f64,
}

/// A cylinder as a site uses it: for measuring drifts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Ruler {
    /// The columns of `W`, padded to a square over all coordinates, or nothing when it is diagonal.
    columns: Vec<f64>,
    /// The rows of `W` as coordinates and their weights, if it has a centring.
    sparse_rows: Vec<Vec<(usize, f64)>>,
    /// For each coordinate: the length of its column of `W`, which is 0 just when it is frozen, and its slope.
    lengths: Vec<f64>,
    slopes: Vec<f64>,
    normal_length: f64,
    limit: Limit,
}

impl Ruler {
    pub(crate) fn new(cylinder: &Cylinder, width: usize) -> Self {
        let normal = cylinder.normal();
        let triangular = matches!(cylinder.metric, Metric::Triangular(_));
        let mut columns = vec![0.0; if triangular { width * width } else { 0 }];
        let mut lengths = vec![0.0; width];
        let mut slopes = vec![0.0; width];
        for (column, &coordinate) in cylinder.moving.iter().enumerate() {
            let first_row = if triangular { 0 } else { column };
            for row in first_row..=column {
                let entry = cylinder.entry(row, column);
                lengths[coordinate] = libm::hypot(lengths[coordinate], entry);
                slopes[coordinate] += normal[row] * entry;
                if triangular {
                    columns[coordinate * width + row] = entry;
                }
            }
        }

        let sparse_rows = if cylinder.centring.is_none() { Vec::new() } else { sparse_rows(cylinder) };
        for (row, slope) in sparse_rows.iter().zip(&normal) {
            for &(coordinate, entry) in &row[1..] {
                lengths[coordinate] = libm::hypot(lengths[coordinate], entry);
                slopes[coordinate] += slope * entry;
            }
        }

        Self { columns, sparse_rows, lengths, slopes, normal_length: norm(&normal), limit: cylinder.limit }
    }

    /// How much of the cylinder it takes to hold every drift within `error` of this one.
    #[inline(always)]
    pub(crate) fn gauge(&self, drift: &[f64], error: impl Fn(usize) -> f64) -> Gauge {
        match self.extent(drift, error) {
            Some(extent) => self.limit.gauge(extent.along, extent.squared_length.sqrt() + extent.doubt),
            None => Gauge::BEYOND,
        }
    }

    /// A quicker test, which passes only if the gauge is within `share`.
    #[inline(always)]
    pub(crate) fn holds(&self, drift: &[f64], errors: &[f64], share: f64) -> bool {
        let errors = &errors[..drift.len()];
        let Some(extent) = self.extent(drift, |j| errors[j]) else { return false };
        let share = share * CAUTION;
        let half_width = share * f64::from(self.limit.half_width);
        let room = share * f64::from(self.limit.radius) - extent.doubt;
        (extent.along <= half_width) & (room >= 0.0) & (extent.squared_length <= room * room)
    }

    /// As [`Self::holds`] for several drifts, given coordinate by coordinate, none of which exceeds `sizes`.
    /// Each may be off by `errors`, and by `margin` times itself.
    #[inline(always)]
    pub(crate) fn holds_each(
        &self,
        drifts: &[[f64; ABREAST]],
        errors: &[f64],
        sizes: &[f64],
        margin: f64,
        share: f64,
    ) -> [bool; ABREAST] {
        // Slices of one known length need no bounds checks in the loop.
        let width = drifts.len();
        let lengths = &self.lengths[..width];
        let slopes = &self.slopes[..width];
        let errors = &errors[..width];
        let sizes = &sizes[..width];

        let mut along = [0.0; ABREAST];
        let mut thawed = [0.0; ABREAST];
        let mut doubt = 0.0;
        for j in 0..width {
            doubt += lengths[j] * (errors[j] + (margin + 2.0 * ROUNDING) * (sizes[j] + errors[j]));
            add_multiple(&mut along, slopes[j], &drifts[j]);
            if lengths[j] == 0.0 {
                add_multiple(&mut thawed, 1.0, &drifts[j].map(|drift| drift.abs() + errors[j]));
            }
        }
        let squared = self.squared_lengths(drifts);

        let share = share * CAUTION;
        let half_width = share * f64::from(self.limit.half_width) - doubt * self.normal_length;
        let radius = share * f64::from(self.limit.radius) - doubt;
        // The square keeps the radius's sign, so that nothing is within a negative one.
        std::array::from_fn(|i| {
            (along[i].abs() <= half_width) & (squared[i] <= radius * radius.abs()) & (thawed[i] == 0.0)
        })
    }

    #[inline(always)]
    fn squared_lengths(&self, drifts: &[[f64; ABREAST]]) -> [f64; ABREAST] {
        if !self.sparse_rows.is_empty() {
            return std::array::from_fn(|i| self.sparse_squared_length(&|coordinate| drifts[coordinate][i]));
        }
        let width = drifts.len();
        let lengths = &self.lengths[..width];
        let mut squared = [0.0; ABREAST];
        for row in 0..width {
            let mut image = [0.0; ABREAST];
            if self.columns.is_empty() {
                add_multiple(&mut image, lengths[row], &drifts[row]);
            } else {
                // The matrix is triangular, and frozen coordinates only move its entries to later columns.
                let columns = &self.columns[..width * width];
                for j in row..width {
                    add_multiple(&mut image, columns[j * width + row], &drifts[j]);
                }
            }
            for i in 0..ABREAST {
                squared[i] += image[i] * image[i];
            }
        }
        squared
    }

    /// `None` if a frozen coordinate may have moved.
    #[inline(always)]
    fn extent(&self, drift: &[f64], error: impl Fn(usize) -> f64) -> Option<Extent> {
        let width = drift.len();
        let lengths = &self.lengths[..width];
        let slopes = &self.slopes[..width];
        let mut along = 0.0;
        let mut along_doubt = 0.0;
        let mut doubt = 0.0;
        // The length that it would have if nothing cancelled, which bounds the rounding.
        let mut size = 0.0;
        let mut thawed = false;
        for j in 0..width {
            let error = error(j);
            along += slopes[j] * drift[j];
            along_doubt += slopes[j].abs() * error;
            doubt += lengths[j] * error;
            size += lengths[j] * (drift[j].abs() + error);
            thawed |= (lengths[j] == 0.0) & (drift[j].abs() + error != 0.0);
        }
        if thawed || (!self.columns.is_empty() && width > WIDEST_COVARIANCE) {
            return None;
        }
        let rounding = ROUNDING * size;
        Some(Extent {
            along: along.abs() + along_doubt + rounding * self.normal_length,
            squared_length: self.squared_length(drift),
            doubt: doubt + rounding,
        })
    }

    #[inline(always)]
    fn squared_length(&self, drift: &[f64]) -> f64 {
        let width = drift.len();
        if !self.sparse_rows.is_empty() {
            return self.sparse_squared_length(&|coordinate| drift[coordinate]);
        }
        if self.columns.is_empty() {
            let lengths = &self.lengths[..width];
            return (0..width).map(|j| (lengths[j] * drift[j]).powi(2)).sum();
        }
        let columns = &self.columns[..width * width];
        let mut image = [0.0; WIDEST_COVARIANCE];
        for j in 0..width {
            for row in 0..width {
                image[row] += columns[j * width + row] * drift[j];
            }
        }
        image[..width].iter().map(|x| x * x).sum()
    }

    #[cold]
    fn sparse_squared_length(&self, drift: &impl Fn(usize) -> f64) -> f64 {
        let image =
            |row: &Vec<(usize, f64)>| row.iter().map(|&(coordinate, entry)| entry * drift(coordinate)).sum::<f64>();
        self.sparse_rows.iter().map(|row| image(row).powi(2)).sum()
    }
}

/// Each row starts with its own coordinate, has none twice, and leaves out those that are frozen.
fn sparse_rows(cylinder: &Cylinder) -> Vec<Vec<(usize, f64)>> {
    let mut rows = Vec::new();
    for (place, &coordinate) in cylinder.moving.iter().enumerate() {
        let weight = cylinder.entry(place, place);
        let mut row = vec![(coordinate, weight)];
        let moves = |&&(from, _): &&(usize, f64)| cylinder.moving.binary_search(&from).is_ok();
        for &(from, factor) in cylinder.centring.addends(coordinate).iter().filter(moves) {
            match row.iter_mut().find(|(known, _)| *known == from) {
                Some((_, entry)) => *entry += weight * factor,
                None => row.push((from, weight * factor)),
            }
        }
        rows.push(row);
    }
    rows
}

#[inline(always)]
fn add_multiple(sums: &mut [f64; ABREAST], factor: f64, terms: &[f64; ABREAST]) {
    for i in 0..ABREAST {
        sums[i] += factor * terms[i];
    }
}
