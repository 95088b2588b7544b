//! Picks the kind of source for each name on the command line.

use std::io;
use std::path::{Path, PathBuf};

use super::Source;
use super::columnar::{ColumnarFile, Content, content_of};
use super::log::Log;
use super::records::RecordSource;
use super::shared::Shared;
use super::text::TextSource;
use crate::failure::Failure;
use crate::input::bytes::origin::{Origin, unreadable};
use crate::input::bytes::rotated::is_rotation;
use crate::input::names::printable;
use crate::input::options::Embedded;

/// The name of the input `-`.
pub(in crate::input) const STANDARD_INPUT: &str = "standard input";

pub(in crate::input) fn name_of(path: &Path) -> String {
    if path.as_os_str() == "-" { STANDARD_INPUT.into() } else { printable(&path.to_string_lossy()) }
}

pub(in crate::input) fn embedded(Embedded { name, bytes }: Embedded, shared: &Shared) -> Box<dyn Source> {
    Box::new(TextSource::new(name, Origin::Embedded(bytes), Some(bytes.len() as u64), shared))
}

/// Whether `path` is a name that rotation gives to one of `others`.
pub(in crate::input) fn is_rotation_of_any<'a>(path: &Path, others: impl IntoIterator<Item = &'a PathBuf>) -> bool {
    others.into_iter().any(|other| is_rotation(path, other))
}

/// What a file's content has shown.
pub(in crate::input) enum Sniffed {
    /// With a source that has not started.
    Columns(Box<dyn Source>),
    Text,
    /// Nothing so far.
    Unknown,
}

pub(in crate::input) fn sniff(path: &Path, shared: &Shared) -> Sniffed {
    match content_of(path) {
        _ if path.as_os_str() == "-" => Sniffed::Text,
        Content::Text => Sniffed::Text,
        Content::Unknown => Sniffed::Unknown,
        Content::Columns(container) => {
            let name = name_of(path);
            let file = ColumnarFile::new(&name, path, container, shared);
            Sniffed::Columns(Box::new(RecordSource::new(&name, file, shared)))
        }
    }
}

/// A source of text that has not started. `is_rotation` says that rotation gives its name to another input's files.
pub(in crate::input) fn text(path: &Path, is_rotation: bool, shared: &Shared) -> Result<Box<dyn Source>, Failure> {
    let name = name_of(path);
    let request = &shared.request;
    let log = || Box::new(Log::new(&name, path, is_rotation, shared));
    match Origin::of(path) {
        Ok((Origin::File(_), _)) if request.options.follow || request.is_resumable => Ok(log()),
        Ok((origin, stored_bytes)) => Ok(Box::new(TextSource::new(&name, origin, stored_bytes, shared))),
        Err(error) if error.kind() == io::ErrorKind::NotFound && request.options.follow => Ok(log()),
        Err(error) => Err(unreadable(&name, &error)),
    }
}
