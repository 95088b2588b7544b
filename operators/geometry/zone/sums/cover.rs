//! A region that holds a cylinder, in a frame in which its ellipsoid is a ball.

use nalgebra::DMatrix;

use super::cylinder::{Cylinder, Metric};
use crate::geometry::arithmetic::interval::ROUNDING;
use crate::geometry::arithmetic::vector::{LANES, norm};
use crate::geometry::proof::region::{Frame, Shape};
use crate::geometry::zone::limit::Limit;

/// A shape is widened by the residual, which covers the error of the frame only while that is small.
const GREATEST_RESIDUAL: f64 = 1e-3;

/// A cylinder as the coordinator uses it: for bounding the function.
#[derive(Clone, Debug, Default)]
pub(crate) struct Cover {
    pub(crate) frame: Frame,
    /// Of length 1 and padded with zeros, or empty if there is no slab.
    normal: Vec<f64>,
    normal_length: f64,
    /// How far the frame is from inverting `W`.
    residual: f64,
}

impl Cover {
    /// `None` if the metric is too close to singular to invert.
    pub(crate) fn new(cylinder: &Cylinder, width: usize) -> Option<Self> {
        let (frame, residual) = match cylinder.metric {
            Metric::Diagonal(_) => invert_diagonal(cylinder, width)?,
            Metric::Triangular(_) => invert_triangular(cylinder, width)?,
        };
        let slopes = cylinder.normal();
        let normal_length = norm(&slopes);
        let mut normal: Vec<f64> =
            if normal_length > 0.0 { slopes.iter().map(|slope| slope / normal_length).collect() } else { Vec::new() };
        normal.resize(normal.len().next_multiple_of(LANES), 0.0);
        (residual < GREATEST_RESIDUAL).then_some(Self { frame, normal, normal_length, residual })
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

/// The frame that inverts the metric, and its residual.
fn invert_diagonal(cylinder: &Cylinder, width: usize) -> Option<(Frame, f64)> {
    let inverse = |row: usize, column: usize| if row == column { 1.0 / cylinder.entry(row, row) } else { 0.0 };
    let is_usable = (0..cylinder.moving.len()).all(|row| inverse(row, row).is_normal());
    let mut frame = is_usable.then(|| Frame::new(width, &cylinder.moving, inverse))?;
    if cylinder.centring.is_none() {
        return Some((frame, ROUNDING));
    }
    cylinder.centring.undo(&mut frame);
    // What each row of `W` times the frame would be if nothing in it cancelled.
    let length = |coordinate: usize| frame.rows[coordinate].as_deref().map_or(0.0, norm);
    let uncancelled = |(row, &coordinate): (usize, &usize)| {
        let addends = cylinder.centring.addends(coordinate).iter().map(|&(from, factor)| factor.abs() * length(from));
        cylinder.entry(row, row) * (length(coordinate) + addends.sum::<f64>())
    };
    let sizes: Vec<f64> = cylinder.moving.iter().enumerate().map(uncancelled).collect();
    Some((frame, 2.0 * ROUNDING * norm(&sizes)))
}

fn invert_triangular(cylinder: &Cylinder, width: usize) -> Option<(Frame, f64)> {
    let rank = cylinder.moving.len();
    let map = DMatrix::from_fn(rank, rank, |row, column| cylinder.entry(row, column));
    let identity = DMatrix::identity(rank, rank);
    let inverse = map.solve_upper_triangular(&identity)?;
    let measured = (&map * &inverse - identity).norm();
    let rounding = ROUNDING * (map.abs() * inverse.abs()).norm();
    let frame = Frame::new(width, &cylinder.moving, |row, column| inverse[(row, column)]);
    // 1 / (1 - r) is at most 1 + 2 r.
    Some((frame, 2.0 * (measured + rounding)))
}
