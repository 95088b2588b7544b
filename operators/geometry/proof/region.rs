//! Convex sets of vectors around an anchor, over which a function can be bounded.

use crate::geometry::arithmetic::interval::{Interval, Span};
use crate::geometry::arithmetic::vector::{SLACK, dot, taxicab};

/// Below this, a sum of squares may have lost its terms to underflow.
const LEAST_SQUARE: f64 = 1e-280;
/// Covers the cancellation in a difference of two squared lengths, as a part of the larger.
const CANCELLATION: f64 = 1e-12;

/// A linear map from a few free dimensions to changes of the coordinates.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Frame {
    pub(crate) dimensions: usize,
    /// A row for each coordinate, or `None` for one that cannot change.
    pub(crate) rows: Vec<Option<Vec<f64>>>,
}

impl Frame {
    /// Maps dimension `column` to the coordinates in `moving` by `entry(row, column)`.
    pub(crate) fn new(width: usize, moving: &[usize], entry: impl Fn(usize, usize) -> f64) -> Self {
        let mut rows = vec![None; width];
        for (row, &coordinate) in moving.iter().enumerate() {
            rows[coordinate] = Some((0..moving.len()).map(|column| entry(row, column)).collect());
        }
        Self { dimensions: moving.len(), rows }
    }
}

/// A set in a frame's dimensions, measured from the region's centre.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Shape<'a> {
    /// The part of a ball within `half_width` of the plane with this unit `normal`. An empty normal means all of it.
    Slab { radius: f64, normal: &'a [f64], half_width: f64 },
    /// The part of a box where `normal . u <= cut`.
    CutBox { half_widths: &'a [f64], normal: &'a [f64], cut: f64 },
    /// Each of so many dimensions runs from -1 to 1.
    Cube { dimensions: usize },
}

impl Shape<'_> {
    pub(crate) fn ball(radius: f64) -> Self {
        Self::Slab { radius, normal: &[], half_width: 0.0 }
    }

    /// The range of `gradient . u` over the set, and a bound on its size that ignores the slab or the cut. The gradient
    /// and the normal may be padded with zeros.
    #[inline(always)]
    pub(crate) fn reach(&self, gradient: &[f64]) -> (Interval, f64) {
        match *self {
            Self::Slab { radius, normal, half_width } => reach_in_slab(gradient, radius, normal, half_width),
            Self::CutBox { half_widths, normal, cut } => reach_in_cut_box(gradient, half_widths, normal, cut),
            Self::Cube { .. } => {
                let whole = taxicab(gradient);
                (Interval::around(0.0, whole).widened(SLACK * whole), whole)
            }
        }
    }

    /// The greatest squared length of a point of the set.
    pub(crate) fn squared_radius(&self) -> f64 {
        match *self {
            Self::Slab { radius, .. } => radius * radius,
            Self::CutBox { half_widths, .. } => dot(half_widths, half_widths),
            Self::Cube { dimensions } => dimensions as f64,
        }
    }
}

#[inline(always)]
fn reach_in_slab(gradient: &[f64], radius: f64, normal: &[f64], half_width: f64) -> (Interval, f64) {
    let squared = dot(gradient, gradient);
    let along = dot(gradient, normal).abs();
    // Squares of tiny slopes underflow, where their plain sum does not.
    let length = if squared < LEAST_SQUARE { taxicab(gradient) } else { squared.sqrt() };
    let whole = radius * length;
    let slab_cuts_off_the_worst = along * radius > half_width * length && squared >= LEAST_SQUARE;
    let worst = if slab_cuts_off_the_worst {
        let across = ((squared - along * along).max(0.0) + CANCELLATION * squared).sqrt();
        along * half_width + across * radius
    } else {
        whole
    };
    (Interval::around(0.0, worst.min(whole) * (1.0 + SLACK)), whole)
}

#[inline]
fn reach_in_cut_box(gradient: &[f64], half_widths: &[f64], normal: &[f64], cut: f64) -> (Interval, f64) {
    let along = dot(gradient, normal);
    let mut whole = 0.0;
    let mut across = 0.0;
    for ((slope, half_width), direction) in gradient.iter().zip(half_widths).zip(normal) {
        whole += slope.abs() * half_width;
        across += (slope - along * direction).abs() * half_width;
    }
    let towards_cut = (along.abs() * cut + across).min(whole);
    let range = if along > 0.0 { Interval::new(-whole, towards_cut) } else { Interval::new(-towards_cut, whole) };
    (range.widened(SLACK * whole), whole)
}

/// The vectors `anchor + frame (centre + u)` for `u` in the shape, with each statistic anywhere in its span.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Region<'a> {
    pub(crate) frame: &'a Frame,
    /// Empty for the anchor itself.
    pub(crate) centre: &'a [f64],
    pub(crate) shape: Shape<'a>,
    /// `None`, or absent, for a statistic that cannot change.
    pub(crate) statistics: &'a [Option<Span>],
}
