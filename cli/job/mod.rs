//! The plain, checked description of a job, which flags and job files become before anything runs.

mod ask;
mod description;
mod engine;
mod percentiles;
mod placement;
mod query;
mod reference;
mod settings;
mod window;

pub(crate) use ask::{Alert, Ask, Synopsis, Tracked};
pub(crate) use description::{Destinations, Job, Pace, Saving};
pub(crate) use engine::Engine;
pub(crate) use percentiles::{PERCENTILE_ERROR, Percentiles};
pub(crate) use placement::{Placement, Seat};
pub(crate) use query::{Query, parse_expr};
pub(crate) use reference::{needs_reference, summarize_reference};
pub(crate) use settings::{NOT_SET, Settings, setting};
pub(crate) use window::{Step, parse_window};
