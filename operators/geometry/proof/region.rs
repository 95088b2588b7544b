//! Convex sets of vectors around an anchor, over which a function can be bounded.

use crate::geometry::arithmetic::interval::{Interval, Span};

/// Covers the rounding of dot products and norms of up to a million terms.
pub(crate) const SLACK: f64 = 1e-9;

#[inline]
pub(crate) fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(x, y)| x * y).sum()
}

pub(crate) fn norm(vector: &[f64]) -> f64 {
    dot(vector, vector).sqrt()
}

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
}

impl Shape<'_> {
    pub(crate) fn ball(radius: f64) -> Self {
        Self::Slab { radius, normal: &[], half_width: 0.0 }
    }

    /// The range of `gradient . u` over the set, and a bound on its size that ignores the slab or the cut.
    #[inline]
    pub(crate) fn reach(&self, gradient: &[f64]) -> (Interval, f64) {
        match *self {
            Self::Slab { radius, normal, half_width } => {
                let (squared, along) = (dot(gradient, gradient), dot(gradient, normal).abs());
                // Squares of tiny slopes underflow, where their plain sum does not.
                let length = if squared < 1e-280 { gradient.iter().map(|g| g.abs()).sum() } else { squared.sqrt() };
                let whole = radius * length;
                let reach = if along * radius > half_width * length && squared >= 1e-280 {
                    let across = ((squared - along * along).max(0.0) + 1e-12 * squared).sqrt();
                    along * half_width + across * radius
                } else {
                    whole
                };
                (Interval::around(0.0, reach.min(whole) * (1.0 + SLACK)), whole)
            }
            Self::CutBox { half_widths, normal, cut } => {
                let along = dot(gradient, normal);
                let (mut whole, mut across) = (0.0, 0.0);
                for ((slope, half), n) in gradient.iter().zip(half_widths).zip(normal) {
                    whole += slope.abs() * half;
                    across += (slope - along * n).abs() * half;
                }
                let near = (along.abs() * cut + across).min(whole);
                let range = if along > 0.0 { Interval::new(-whole, near) } else { Interval::new(-near, whole) };
                (range.widened(SLACK * whole), whole)
            }
        }
    }

    /// The greatest squared length of a point of the set.
    pub(crate) fn squared_radius(&self) -> f64 {
        match *self {
            Self::Slab { radius, .. } => radius * radius,
            Self::CutBox { half_widths, .. } => dot(half_widths, half_widths),
        }
    }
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
