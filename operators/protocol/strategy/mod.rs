//! When sites may be silent, and what they are told: one [`Policy`] for each [`Strategy`].
//!
//! The rest of the protocol never asks which it has.

mod auto;
mod central;
mod estimate;
mod member;
mod paper;
mod policy;

pub(crate) use auto::{BYTES_PERCENT, ROWS_WORTH_A_VECTOR};
pub(crate) use estimate::{Estimates, Scratch};
pub(crate) use member::{Member, Members};
pub(crate) use policy::{Case, Conduct, Heard, Policy, Receipt, Spread};

use self::auto::Auto;
use self::central::Central;
use self::paper::{Paper, Reference};
use crate::job::{Settings, Strategy};
use crate::query::Bundle;

/// The policy of a new coordinator.
pub(crate) fn policy(settings: &Settings, bundle: &Bundle) -> Box<dyn Policy> {
    match settings.strategy {
        _ if only_ships_panes(settings) => Box::new(Central),
        Strategy::Auto => Box::new(Auto::new(settings, bundle)),
        Strategy::Central => Box::new(Central),
        Strategy::Sphere => Box::new(Paper::new(Spread::Variances, Reference::Estimate)),
        Strategy::Ellipsoid => Box::new(Paper::new(Spread::Covariance, Reference::Estimate)),
        Strategy::SphereInternal => Box::new(Paper::new(Spread::Variances, Reference::Internal)),
        Strategy::EllipsoidInternal => Box::new(Paper::new(Spread::Covariance, Reference::Internal)),
    }
}

pub(crate) fn conduct(settings: &Settings) -> Conduct {
    let papers =
        |spread| Conduct { awaits_reply: true, keeps_topics_apart: true, spread: Some(spread), ..Conduct::default() };
    match settings.strategy {
        _ if only_ships_panes(settings) => Conduct { falls_back: true, ..Conduct::default() },
        Strategy::Auto => Conduct { falls_back: true, ..Conduct::default() },
        Strategy::Central => Conduct { ships_rows: true, ..Conduct::default() },
        Strategy::Sphere | Strategy::SphereInternal => papers(Spread::Variances),
        Strategy::Ellipsoid | Strategy::EllipsoidInternal => papers(Spread::Covariance),
    }
}

/// Whether sites keep their panes, and ship each. All of a site's keys then take one message a step between them, which
/// zones for each key could not promise.
fn only_ships_panes(settings: &Settings) -> bool {
    let strategy = settings.strategy;
    settings.steps.is_some() && (strategy == Strategy::Central || (strategy == Strategy::Auto && settings.keyed))
}
