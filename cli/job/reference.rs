//! From the file of `--reference` to the summary that a monitor takes.

use geomon::{MonitorBuilder, Reference};

use crate::failure::Failure;
use crate::input::{InputOptions, Summary, read_reference};
use crate::output::warn;

/// Whether the builder's expressions ask anything of a reference. It warns of a `--reference` of which they do not.
pub(crate) fn needs_reference(builder: &MonitorBuilder, input: &InputOptions) -> Result<bool, Failure> {
    let is_needed = !builder.reference_columns()?.is_empty();
    if !is_needed && input.reference.is_some() {
        // This refuses reference(count(*)), which asks something and yet needs no column.
        builder.summarize_reference(&[])?;
        warn("no expression has reference(...) or ntile_of, so --reference is not read");
    }
    Ok(is_needed)
}

/// With the account of its rows. `None` without `--reference`.
pub(crate) fn summarize_reference(
    builder: &MonitorBuilder,
    input: &InputOptions,
) -> Result<Option<(Reference, Summary)>, Failure> {
    let Some(path) = &input.reference else { return Ok(None) };
    let read = read_reference(path, input, &builder.reference_columns()?);
    let (table, summary) = read.map_err(|failure| failure.about("--reference"))?;
    Ok(Some((builder.summarize_reference(&table)?, summary)))
}
