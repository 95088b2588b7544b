//! The part of a zone that limits the sums: an ellipsoid, cut down to a slab across the function's gradient.

use nalgebra::DMatrix;
use serde::{Deserialize, Serialize};

use super::traffic::WIDEST_COVARIANCE;
use crate::geometry::arithmetic::interval::ROUNDING;
use crate::geometry::proof::region::{Frame, SLACK, Shape, norm};
use crate::geometry::zone::cells::shape::{Gauge, Limit};

/// How many drifts a ruler tests at once.
pub(crate) const ABREAST: usize = 8;

/// The map `W` that turns the ellipsoid into a ball, as it is sent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Metric {
    /// Weights in quarters of an octave.
    Diagonal(Vec<i32>),
    /// An upper triangle, row by row.
    Triangular(Vec<f32>),
}

/// The drifts `d` with `|W d| <= radius` and `|slopes . W d| <= half_width` that are zero outside `moving`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Cylinder {
    pub(crate) moving: Vec<usize>,
    pub(crate) metric: Metric,
    pub(crate) slopes: Vec<i32>,
    pub(crate) limit: Limit,
}

impl Cylinder {
    /// The single point zero.
    pub(crate) fn point() -> Self {
        Self {
            moving: Vec::new(),
            metric: Metric::Diagonal(Vec::new()),
            slopes: Vec::new(),
            limit: Limit::new(0.0, 0.0),
        }
    }

    fn entry(&self, row: usize, column: usize) -> f64 {
        match &self.metric {
            Metric::Diagonal(grades) if row == column => libm::exp2(f64::from(grades[row]) / 4.0),
            Metric::Triangular(entries) if row <= column => {
                f64::from(entries[row * (2 * self.moving.len() + 1 - row) / 2 + column - row])
            }
            _ => 0.0,
        }
    }

    fn normal(&self) -> Vec<f64> {
        self.slopes.iter().map(|&slope| f64::from(slope)).collect()
    }
}

/// A cylinder as a site uses it: for measuring drifts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Ruler {
    /// The columns of `W`, padded to a square over all coordinates, or nothing when it is diagonal.
    columns: Vec<f64>,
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
        let (mut lengths, mut slopes) = (vec![0.0; width], vec![0.0; width]);
        for (column, &coordinate) in cylinder.moving.iter().enumerate() {
            for row in if triangular { 0 } else { column }..=column {
                let entry = cylinder.entry(row, column);
                lengths[coordinate] = libm::hypot(lengths[coordinate], entry);
                slopes[coordinate] += normal[row] * entry;
                if triangular {
                    columns[coordinate * width + row] = entry;
                }
            }
        }

        Self { columns, lengths, slopes, normal_length: norm(&normal), limit: cylinder.limit }
    }

    /// How much of the cylinder it takes to hold every drift within `error` of this one.
    #[inline(always)]
    pub(crate) fn gauge(&self, drift: &[f64], error: impl Fn(usize) -> f64) -> Gauge {
        match self.measure(drift, error) {
            Some((along, squared, doubt)) => self.limit.gauge(along, squared.sqrt() + doubt),
            None => Gauge::BEYOND,
        }
    }

    /// A quicker test, which passes only if the gauge is within `share`.
    #[inline(always)]
    pub(crate) fn holds(&self, drift: &[f64], errors: &[f64], share: f64) -> bool {
        let (share, errors) = (share * (1.0 - 2.0 * SLACK), &errors[..drift.len()]);
        self.measure(drift, |j| errors[j]).is_some_and(|(along, squared, doubt)| {
            let room = share * f64::from(self.limit.radius) - doubt;
            (along <= share * f64::from(self.limit.half_width)) & (room >= 0.0) & (squared <= room * room)
        })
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
        let width = drifts.len();
        let (lengths, slopes, errors, sizes) =
            (&self.lengths[..width], &self.slopes[..width], &errors[..width], &sizes[..width]);
        let [mut along, mut squared, mut thawed] = [[0.0; ABREAST]; 3];
        let add = |sums: &mut [f64; ABREAST], factor: f64, terms: &[f64; ABREAST]| {
            (0..ABREAST).for_each(|i| sums[i] += factor * terms[i])
        };
        let mut doubt = 0.0;
        for j in 0..width {
            doubt += lengths[j] * (errors[j] + (margin + 2.0 * ROUNDING) * (sizes[j] + errors[j]));
            add(&mut along, slopes[j], &drifts[j]);
            if lengths[j] == 0.0 {
                add(&mut thawed, 1.0, &drifts[j].map(|drift| drift.abs() + errors[j]));
            }
        }
        for row in 0..width {
            let mut image = [0.0; ABREAST];
            if self.columns.is_empty() {
                add(&mut image, lengths[row], &drifts[row]);
            } else {
                // The matrix is triangular, and frozen coordinates only move its entries to later columns.
                let columns = &self.columns[..width * width];
                (row..width).for_each(|j| add(&mut image, columns[j * width + row], &drifts[j]));
            }
            (0..ABREAST).for_each(|i| squared[i] += image[i] * image[i]);
        }
        let share = share * (1.0 - 2.0 * SLACK);
        let half_width = share * f64::from(self.limit.half_width) - doubt * self.normal_length;
        let radius = share * f64::from(self.limit.radius) - doubt;
        std::array::from_fn(|i| {
            (along[i].abs() <= half_width) & (squared[i] <= radius * radius.abs()) & (thawed[i] == 0.0)
        })
    }

    /// The reach along the normal, the squared length, and how much longer errors can make it.
    /// `None` if a frozen coordinate may have moved.
    #[inline(always)]
    fn measure(&self, drift: &[f64], error: impl Fn(usize) -> f64) -> Option<(f64, f64, f64)> {
        let width = drift.len();
        let (lengths, slopes) = (&self.lengths[..width], &self.slopes[..width]);
        let (mut along, mut along_doubt, mut doubt, mut size, mut thawed) = (0.0, 0.0, 0.0, 0.0, false);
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
        let squared: f64 = if self.columns.is_empty() {
            (0..width).map(|j| (lengths[j] * drift[j]).powi(2)).sum()
        } else {
            let (columns, mut image) = (&self.columns[..width * width], [0.0; WIDEST_COVARIANCE]);
            for j in 0..width {
                (0..width).for_each(|row| image[row] += columns[j * width + row] * drift[j]);
            }
            image[..width].iter().map(|x| x * x).sum()
        };
        let rounding = ROUNDING * size;
        Some((along.abs() + along_doubt + rounding * self.normal_length, squared, doubt + rounding))
    }
}

/// A cylinder as the coordinator uses it: for bounding the function.
#[derive(Clone, Debug, Default)]
pub(crate) struct Cover {
    pub(crate) frame: Frame,
    normal: Vec<f64>,
    normal_length: f64,
    /// How far the frame is from inverting `W`.
    residual: f64,
}

impl Cover {
    /// `None` if the metric is too close to singular to invert.
    pub(crate) fn new(cylinder: &Cylinder, width: usize) -> Option<Self> {
        let rank = cylinder.moving.len();
        let (frame, residual) = if matches!(cylinder.metric, Metric::Diagonal(_)) {
            let inverse = |row: usize, column: usize| if row == column { 1.0 / cylinder.entry(row, row) } else { 0.0 };
            let usable = (0..rank).all(|row| inverse(row, row).is_normal());
            (Frame::new(width, &cylinder.moving, inverse), if usable { ROUNDING } else { f64::INFINITY })
        } else {
            let (map, identity) =
                (DMatrix::from_fn(rank, rank, |r, c| cylinder.entry(r, c)), DMatrix::identity(rank, rank));
            let inverse = map.solve_upper_triangular(&identity)?;
            let residual = (&map * &inverse - identity).norm() + ROUNDING * (map.abs() * inverse.abs()).norm();
            (Frame::new(width, &cylinder.moving, |row, column| inverse[(row, column)]), 2.0 * residual)
        };
        let mut cover = Self { frame, residual, ..Self::default() };
        cover.set_normal(cylinder);
        (residual < 1e-3).then_some(cover)
    }

    pub(crate) fn set_normal(&mut self, cylinder: &Cylinder) {
        self.normal = cylinder.normal();
        self.normal_length = norm(&self.normal);
        self.normal.retain(|_| self.normal_length > 0.0);
        self.normal.iter_mut().for_each(|slope| *slope /= self.normal_length);
    }

    /// A shape in the frame that covers `scale` times the cylinder with this limit.
    pub(crate) fn shape(&self, limit: Limit, scale: f64) -> Shape<'_> {
        let radius = f64::from(limit.radius) * scale * (1.0 + self.residual);
        let half_width = f64::from(limit.half_width) * scale / self.normal_length + self.residual * radius;
        if self.normal.is_empty() {
            Shape::ball(radius)
        } else {
            Shape::Slab { radius, normal: &self.normal, half_width }
        }
    }
}
