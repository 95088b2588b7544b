//! Telling other programs: a Prometheus endpoint and a webhook.

mod http;
pub(crate) mod metrics;
pub(crate) mod webhook;
