//! Tests drifts against a cylinder. This runs for every row.

use serde::{Deserialize, Serialize};

use super::cylinder::{Cylinder, Metric, WIDEST_COVARIANCE};
use crate::geometry::arithmetic::exact::Exact;
use crate::geometry::arithmetic::interval::ROUNDING;
use crate::geometry::arithmetic::vector::{SLACK, norm};
use crate::geometry::zone::limit::{Gauge, Limit};

/// How many drifts a ruler tests at once.
pub(crate) const ABREAST: usize = 8;
/// A gauge is rounded up by the slack, so the quicker tests allow only this part of a share, and never pass more.
const CAUTION: f64 = 1.0 - 2.0 * SLACK;
/// So far outside, a drift needs no second test.
pub(crate) const FAR: f64 = 1.001;
/// So many sums are rounded with no allocation.
const FEW_SUMS: usize = 20;

/// A drift under the cylinder's metric.
struct Extent {
    /// How far it can go along the slab's normal, with its errors.
    along: f64,
    squared_length: f64,
    /// How much longer its errors can make it.
    doubt: f64,
}

/// How far a drift may go along the slab's normal, and its greatest squared length. Nothing is within a NaN.
#[derive(Clone, Copy)]
pub(crate) struct Room {
    half_width: f64,
    squared_radius: f64,
}

/// The first of several drifts that some room does not hold.
#[derive(Clone, Copy)]
pub(crate) struct Exit {
    pub(crate) turn: usize,
    /// It is outside even [`FAR`] times that room.
    pub(crate) is_far: bool,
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
    pub(crate) fn gauge(&self, drift: &[f64], error: impl Fn(usize) -> f64) -> Gauge {
        // The last arm would do for all. The others give the common widths loops of a known length.
        match drift.len() {
            2 => self.gauge_inline(&drift[..2], error),
            3 => self.gauge_inline(&drift[..3], error),
            4 => self.gauge_inline(&drift[..4], error),
            6 => self.gauge_inline(&drift[..6], error),
            _ => self.gauge_inline(drift, error),
        }
    }

    /// The same for some sums, rounded.
    pub(crate) fn gauge_of_sums(&self, sums: &[Exact]) -> Gauge {
        let no_error = |_| 0.0;
        let mut room = [0.0; FEW_SUMS];
        let Some(rounded) = room.get_mut(..sums.len()) else {
            return self.gauge(&sums.iter().map(Exact::value).collect::<Vec<_>>(), no_error);
        };
        for (rounded, sum) in rounded.iter_mut().zip(sums) {
            *rounded = sum.value();
        }
        self.gauge(rounded, no_error)
    }

    #[inline(always)]
    fn gauge_inline(&self, drift: &[f64], error: impl Fn(usize) -> f64) -> Gauge {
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

    /// How much of the cylinder it takes to allow for the errors of drifts, none of which exceeds `sizes`. Each may be off
    /// by `errors`, and by `margin` times itself.
    #[inline(always)]
    pub(crate) fn doubt(&self, errors: &[f64], sizes: &[f64], margin: f64) -> Gauge {
        let length = self.length_of_doubt(errors, sizes, margin);
        length.map_or(Gauge::BEYOND, |length| self.limit.gauge(length * self.normal_length, length))
    }

    /// Whether that is plainly no more than a share.
    #[inline(always)]
    pub(crate) fn is_doubt_within(&self, errors: &[f64], sizes: &[f64], margin: f64, share: f64) -> bool {
        let Some(length) = self.length_of_doubt(errors, sizes, margin) else { return false };
        let share = share * CAUTION;
        (length * self.normal_length <= share * f64::from(self.limit.half_width))
            & (length <= share * f64::from(self.limit.radius))
    }

    /// `None` if a frozen coordinate may have moved.
    #[inline(always)]
    fn length_of_doubt(&self, errors: &[f64], sizes: &[f64], margin: f64) -> Option<f64> {
        let mut doubt = 0.0;
        let mut thawed = false;
        for ((&error, &size), &length) in errors.iter().zip(sizes).zip(&self.lengths[..errors.len()]) {
            doubt += length * (error + (margin + 2.0 * ROUNDING) * (size + error));
            thawed |= (length == 0.0) & (error != 0.0);
        }
        (!thawed).then_some(doubt)
    }

    /// What is left of a share for drifts themselves, once some [doubt](Self::doubt) has been allowed for.
    #[inline(always)]
    pub(crate) fn room(&self, share: f64, doubt: Gauge) -> Room {
        let left = |doubt: f64, limit: f32| match share * CAUTION - doubt {
            part @ 0.0.. => part * f64::from(limit),
            _ => f64::NAN,
        };
        let radius = left(doubt.across, self.limit.radius);
        Room { half_width: left(doubt.along, self.limit.half_width), squared_radius: radius * radius }
    }

    /// The first of several drifts that some room does not hold. They are given coordinate by coordinate.
    #[inline(always)]
    pub(crate) fn first_outside(&self, drifts: &[[f64; ABREAST]], room: Room) -> Option<Exit> {
        // Slices of one known length need no bounds checks in the loop.
        let width = drifts.len();
        let lengths = &self.lengths[..width];
        let slopes = &self.slopes[..width];

        let mut along = [0.0; ABREAST];
        let mut squared = self.squared_lengths(drifts);
        for j in 0..width {
            add_multiple(&mut along, slopes[j], &drifts[j]);
        }
        for j in (0..width).filter(|&j| lengths[j] == 0.0) {
            squared = std::array::from_fn(|i| if drifts[j][i] == 0.0 { squared[i] } else { f64::NAN });
        }
        let holds = |i: usize| (along[i].abs() <= room.half_width) & (squared[i] <= room.squared_radius);
        let outside = (0..ABREAST).fold(0u32, |bits, i| bits | u32::from(!holds(i)) << i);
        let turn = Some(outside.trailing_zeros() as usize).filter(|&turn| turn < ABREAST)?;
        let is_far = (along[turn].abs() > FAR * room.half_width) | (squared[turn] > FAR * FAR * room.squared_radius);
        Some(Exit { turn, is_far })
    }

    #[inline(always)]
    fn squared_lengths(&self, drifts: &[[f64; ABREAST]]) -> [f64; ABREAST] {
        if !self.sparse_rows.is_empty() {
            return std::array::from_fn(|i| self.sparse_squared_length(&|coordinate| drifts[coordinate][i]));
        }
        let width = drifts.len();
        let mut squared = [0.0; ABREAST];
        if self.columns.is_empty() {
            for (length, drift) in self.lengths[..width].iter().zip(drifts) {
                let mut image = [0.0; ABREAST];
                add_multiple(&mut image, *length, drift);
                add_squares(&mut squared, &image);
            }
            return squared;
        }
        // The matrix is triangular, and frozen coordinates only move its entries to later columns.
        let columns = &self.columns[..width * width];
        for_each_unrolled(
            width,
            #[inline(always)]
            |row| {
                let mut image = [0.0; ABREAST];
                for j in row..width {
                    add_multiple(&mut image, columns[j * width + row], &drifts[j]);
                }
                add_squares(&mut squared, &image);
            },
        );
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

#[inline(always)]
fn add_squares(sums: &mut [f64; ABREAST], terms: &[f64; ABREAST]) {
    for i in 0..ABREAST {
        sums[i] += terms[i] * terms[i];
    }
}

/// A loop whose first turns are spelled out, so that loops inside them have known lengths. The compiler will not do that
/// for so much code.
#[inline(always)]
fn for_each_unrolled(count: usize, mut visit: impl FnMut(usize)) {
    macro_rules! spell_out {
        ($($turn:literal)*) => { $(if $turn < count { visit($turn); })* };
    }
    spell_out!(0 1 2 3 4 5);
    (6..count).for_each(visit);
}
