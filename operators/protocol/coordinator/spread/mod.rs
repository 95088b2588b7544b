//! A keyed monitor whose coordinators are spread over several workers.
//!
//! Each of the first few workers has a *deputy*, which keeps the coordinators of some keys. A round of scanning is then
//! followed by one of replaying. Hosts send their scans straight to the deputies, and the *moderator*, which takes the hub's
//! place on worker 0, only passes on the directives and puts the answers in order. A coordinator hears just what it would
//! at the hub, so no answer or message differs.

mod deputy;
mod host;
mod job;
mod message;
mod moderator;

pub(crate) use job::SpreadJob;
