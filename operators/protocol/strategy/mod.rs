//! When sites may be silent, and what they are told: one [`Policy`] for each [`Strategy`].
//!
//! The rest of the protocol never asks which it has.

mod auto;
mod central;
mod estimate;
mod member;
mod paper;
mod policy;

pub(crate) use estimate::{Estimate, Scratch};
pub(crate) use member::{Member, Members};
pub(crate) use policy::{Case, Conduct, Heard, Policy, Spread};

use self::auto::Auto;
use self::central::Central;
use self::paper::{Paper, Reference};
use crate::geometry::Model;
use crate::job::Strategy;

/// The policy of a new coordinator.
pub(crate) fn policy(strategy: Strategy, model: &Model) -> Box<dyn Policy> {
    match strategy {
        Strategy::Auto => Box::new(Auto::new(model)),
        Strategy::Central => Box::new(Central),
        Strategy::Sphere => Box::new(Paper::new(Spread::Variances, Reference::Estimate)),
        Strategy::Ellipsoid => Box::new(Paper::new(Spread::Covariance, Reference::Estimate)),
        Strategy::SphereInternal => Box::new(Paper::new(Spread::Variances, Reference::Internal)),
        Strategy::EllipsoidInternal => Box::new(Paper::new(Spread::Covariance, Reference::Internal)),
    }
}
