//! The plain, checked description of a job, which flags and job files become before anything runs.

mod agency;
mod ask;
mod briefing;
mod description;
mod engine;
mod percentiles;
mod placement;
mod query;
mod reference;
mod settings;
mod webhook;
mod window;

pub(crate) use agency::Agency;
pub(crate) use ask::{Alert, Ask, Synopsis, Tracked};
pub(crate) use briefing::{Briefing, clock_from_notes, clock_to_notes};
pub(crate) use description::{Destinations, Hosting, Job, JobFile, Pace, Saving};
pub(crate) use engine::Engine;
pub(crate) use percentiles::{PERCENTILE_ERROR, Percentiles};
pub(crate) use placement::{Placement, Seat, secret};
pub(crate) use query::{Query, parse_expr};
pub(crate) use reference::{needs_reference, summarize_reference};
pub(crate) use settings::{COMMAND, NOT_SET, Settings, setting};
pub(crate) use webhook::{Labels, Webhook, WebhookFormat};
pub(crate) use window::{Step, parse_window};
