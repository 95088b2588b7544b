//! The plain, checked description of a job, which flags and job files become before anything runs.

mod ask;
mod description;
mod engine;
mod placement;
mod query;
mod settings;

pub(crate) use ask::{Alert, Ask, Synopsis, Tracked};
pub(crate) use description::{Destinations, Job, Pace, Saving};
pub(crate) use engine::Engine;
pub(crate) use placement::{Placement, Seat};
pub(crate) use query::{Query, parse_expr};
pub(crate) use settings::{NOT_SET, Settings, setting};
