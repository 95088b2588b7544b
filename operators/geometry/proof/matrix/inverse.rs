//! `a' A^-1 b`, and the norm that is its root when `a` is `b`.
//!
//! For any `p` and `q`, it is `a . q + p . b - p' A q + (a - A p)' A^-1 (b - A q)`. With the solutions at the centre
//! for `p` and `q`, the first three terms are the tangent. Let `W` whiten `A` at the centre. While the *strain*, which
//! is the norm of `W A W' - I`, is below 1, `A` has an inverse, and the last term is at most the product of the two
//! whitened residuals' lengths over one less the strain.

use nalgebra::DMatrix;

use super::expansion::{Enclosure, Expansion};
use super::shift::{Shift, ShiftMatrix, longest, mapped};
use crate::geometry::arithmetic::interval::{Interval, ROUNDING};
use crate::geometry::arithmetic::vector::dot;
use crate::geometry::function::matrix::{MatrixFunction, MatrixKind, SINGULAR, Solution, triangle};
use crate::geometry::proof::region::Region;

/// Up to this size the strain is bounded through `W` itself. Beyond it that map is too dense to bound well, and the
/// change is only scaled, and divided by the least eigenvalue.
const LARGEST_WHITENED: usize = 5;
/// A matrix is proved invertible only if it stays this many times clear of the limit, so that no rounding decides.
const CLEARANCE: f64 = 10.0;
/// The strain that a zone aims for. Bounds grow loose as it nears 1.
const USUAL_STRAIN: f64 = 0.6;

pub(super) struct Inverse {
    solution: Solution,
    is_norm: bool,
    /// The shifts of the two whitened residuals, and of a matrix whose norm bounds the strain.
    residuals: [Vec<Shift>; 2],
    strain: Vec<Shift>,
    /// What rounding has left of the same three at the centre.
    residuals_at_centre: [f64; 2],
    strain_at_centre: f64,
}

impl Inverse {
    pub(super) fn new(function: MatrixFunction, centres: &[f64], shifts: &[Shift]) -> Option<Self> {
        let solution = Solution::of(function, centres)?;
        let Solution { matrix, whitener, vectors, solved, .. } = &solution;
        let size = function.size;
        let (entries, after_matrix) = shifts.split_at(triangle(size).count());
        let moving = ShiftMatrix { size, entries };
        let moving_vectors = [&after_matrix[..size], &after_matrix[after_matrix.len() - size..]];

        let residuals = [0, 1].map(|side| {
            let pulled = moving.times(&solved[side]);
            let less = |(own, pulled)| Shift::sum([(1.0, own), (-1.0, pulled)]);
            mapped(&whitener.map, &moving_vectors[side].iter().zip(&pulled).map(less).collect::<Vec<_>>())
        });
        let residuals_at_centre = [0, 1].map(|side| {
            let measured = (&whitener.map * (&vectors[side] - matrix * &solved[side])).norm();
            measured + ROUNDING * (whitener.map.abs() * (matrix.abs() * solved[side].abs())).norm()
        });
        let strain = match size <= LARGEST_WHITENED {
            true => moving.seen_through(&whitener.map),
            false => moving.seen_through(&DMatrix::from_diagonal(&(&whitener.scales / whitener.floor.sqrt()))),
        };
        let whitened = &whitener.map * matrix * whitener.map.transpose();
        let strain_at_centre =
            (whitened - DMatrix::identity(size, size)).norm() + ROUNDING * size as f64 / whitener.floor;
        let is_norm = function.kind == MatrixKind::InverseNorm;
        Some(Self { is_norm, residuals, strain, residuals_at_centre, strain_at_centre, solution })
    }

    /// How the root changes with the product. At 0 it has no tangent, and any slope will do.
    fn root_slope(&self) -> f64 {
        Some(0.5 / self.centre()).filter(|slope| slope.is_finite()).unwrap_or(0.0)
    }

    /// What the product adds to its centre and its tangent.
    fn rest_of_product(&self, region: &Region) -> Option<Interval> {
        let Solution { matrix, whitener, solved: [p, q], .. } = &self.solution;
        let strain = longest(&self.strain, region) * (1.0 + self.strain_at_centre) + self.strain_at_centre;
        let least_floor = whitener.floor * (1.0 - strain) / (1.0 + strain);
        let [first, second] =
            [0, 1].map(|side| longest(&self.residuals[side], region) + self.residuals_at_centre[side]);
        let most = first * second / (1.0 - strain);
        let rounding = ROUNDING * matrix.nrows() as f64 * p.abs().dot(&(matrix.abs() * q.abs()));
        let rest = Interval::new(if self.is_norm { 0.0 } else { -most }, most).widened(rounding);
        (least_floor >= CLEARANCE * SINGULAR && rest.is_finite()).then_some(rest)
    }
}

impl Expansion for Inverse {
    fn centre(&self) -> f64 {
        if self.is_norm { self.solution.value.max(0.0).sqrt() } else { self.solution.value }
    }

    fn slopes(&self) -> Vec<f64> {
        let [p, q] = &self.solution.solved;
        let of_entry = |(i, j): (usize, usize)| if i == j { -p[i] * q[i] } else { -p[i] * q[j] - p[j] * q[i] };
        let of_matrix = triangle(p.len()).map(of_entry);
        if self.is_norm {
            let of_vector = p.iter().map(|solved| 2.0 * solved);
            return of_matrix.chain(of_vector).map(|slope| slope * self.root_slope()).collect();
        }
        of_matrix.chain(q.iter().chain(p).copied()).collect()
    }

    fn enclose(&self, tangent: Interval, region: &Region) -> Option<Enclosure> {
        let rest = self.rest_of_product(region)?;
        if !self.is_norm {
            return Some(Enclosure { rest, natural: Interval::ALL });
        }
        let root = self.centre();
        let square = (tangent * (2.0 * root) + rest + self.solution.value).outward();
        let natural = Interval::new(square.low.max(0.0).sqrt(), square.high.max(0.0).sqrt());
        // A root lies below its own tangent.
        let most = if root > 0.0 { rest.high * self.root_slope() } else { f64::INFINITY };
        let rest = (natural + -root - tangent).widened(ROUNDING * natural.high);
        Some(Enclosure { rest: Interval::new(rest.low, rest.high.min(most)), natural })
    }

    fn demands(&self, allowed: f64) -> Vec<(f64, &Shift)> {
        let allowed = if self.is_norm { allowed * (2.0 * self.centre() + allowed) } else { allowed };
        let allowed = allowed * (1.0 - USUAL_STRAIN / 2.0);
        // |x y| <= (t x^2 + y^2 / t) / 2, which is tightest when the two squares are balanced.
        let spread =
            |shifts: &Vec<Shift>| shifts.iter().map(|shift| dot(&shift.gradient, &shift.gradient)).sum::<f64>();
        let balance = (spread(&self.residuals[1]) / spread(&self.residuals[0])).sqrt();
        let mut demands: Vec<_> = self.strain.iter().map(|shift| (USUAL_STRAIN.powi(-2), shift)).collect();
        for (shifts, weight) in self.residuals.iter().zip([balance, 1.0 / balance]) {
            demands.extend(shifts.iter().map(|shift| (weight / (2.0 * allowed), shift)));
        }
        demands
    }
}
