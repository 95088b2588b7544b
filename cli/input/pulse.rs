//! What the metrics show of an input.

use std::path::Path;
use std::time::Instant;

use geomon::Tick;

use super::roster::Input;

/// How one input stands.
pub(crate) struct Pulse<'a> {
    pub name: &'a str,
    pub latest: Option<Tick>,
    /// When a live input last had something to give.
    pub heard_at: Option<Instant>,
    /// That of a live input. A file can grow unread while another input holds it back.
    pub path: Option<&'a Path>,
}

pub(super) fn pulse_of(input: &Input) -> Pulse<'_> {
    let status = input.source.status();
    let is_open = status.is_live && !input.has_ended;
    Pulse {
        name: &input.name,
        latest: status.latest,
        heard_at: is_open.then(|| input.source.silent_since().unwrap_or_else(Instant::now)),
        path: is_open.then_some(&input.path),
    }
}
