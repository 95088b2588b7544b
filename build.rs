//! Stamps the build with a hash of the library's source.
//!
//! A snapshot caches the protocol's own structs, which may change from one commit to the next, and workers exchange
//! them. So only a build of the very same source takes that cache, or joins a job.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::{fs, io};

const SOURCE: &str = "operators";

fn hash_sources(path: &Path, hasher: &mut DefaultHasher) -> io::Result<()> {
    if path.is_dir() {
        let mut entries = fs::read_dir(path)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
        entries.sort();
        for entry in entries {
            hash_sources(&entry, hasher)?;
        }
    } else if path.extension().is_some_and(|extension| extension == "rs") {
        // Line by line, since a checkout may change how lines end.
        for line in fs::read_to_string(path)?.lines() {
            line.hash(hasher);
        }
    }
    Ok(())
}

fn main() -> io::Result<()> {
    let mut hasher = DefaultHasher::new();
    hash_sources(Path::new(SOURCE), &mut hasher)?;
    println!("cargo::rerun-if-changed={SOURCE}");
    println!("cargo::rustc-env=GEOMON_SOURCE_HASH={:016x}", hasher.finish());
    Ok(())
}
