//! Picks the kind of source for each name on the command line.

use std::path::Path;
use std::sync::Arc;

use super::Source;
use super::text::{Shared, TextSource};
use crate::failure::Failure;
use crate::input::bytes::origin::{Origin, unreadable};
use crate::input::names::printable;
use crate::input::options::Embedded;
use crate::input::request::Request;
use crate::input::stopper::Stopper;

/// The name of the input `-`.
pub(in crate::input) const STANDARD_INPUT: &str = "standard input";

/// A source that has not started, and its printable name.
pub(in crate::input) type Named = (String, Box<dyn Source>);

/// The request's inputs, in order.
pub(in crate::input) fn all(request: &Arc<Request>, stopper: &Stopper) -> Result<Vec<Named>, Failure> {
    let shared = Shared { request: request.clone(), stopper: stopper.clone(), watch: Arc::default() };
    if let Some(Embedded { name, bytes }) = request.options.embedded {
        let source = TextSource::new(name, Origin::Embedded(bytes), Some(bytes.len() as u64), &shared);
        return Ok(vec![(name.to_owned(), Box::new(source))]);
    }
    if request.options.files.is_empty() {
        return Err(Failure::Invalid("there is no input: name a file, or - for standard input".into()));
    }
    request.options.files.iter().map(|path| one(path, &shared)).collect()
}

fn one(path: &Path, shared: &Shared) -> Result<Named, Failure> {
    let name = if path.as_os_str() == "-" { STANDARD_INPUT.into() } else { printable(&path.to_string_lossy()) };
    let (origin, stored_bytes) = Origin::of(path).map_err(|error| unreadable(&name, &error))?;
    let source = TextSource::new(&name, origin, stored_bytes, shared);
    Ok((name, Box::new(source)))
}
