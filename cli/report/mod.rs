//! `--report`, and a hub's status: one HTML page of plots, which needs no other file and runs no script.

pub(crate) mod compare;
pub(crate) mod diffuse;
pub(crate) mod history;
mod keys;
mod overview;
mod page;
mod plot;
pub(crate) mod recorder;
mod run;
mod scale;
mod section;
pub(crate) mod status;
#[cfg(test)]
mod tests;
mod timeline;

use std::path::Path;

use crate::failure::Failure;

/// Pairs of a name and a value, shown at the top of a page.
pub(crate) type Facts = [(String, String)];

pub(crate) fn save(path: &Path, html: &str) -> Result<(), Failure> {
    std::fs::write(path, html).map_err(|error| crate::output::cannot_write(path, error))
}
