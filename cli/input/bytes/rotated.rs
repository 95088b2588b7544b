//! The files that rotation leaves beside a log.

use std::cmp::Reverse;
use std::os::unix::fs::DirEntryExt;
use std::path::{Path, PathBuf};

use super::held::{FileId, id_of, modified};

const PACKED: [&str; 2] = [".gz", ".zst"];
/// With fewer digits, `web-2.log` is more likely another host's log than a dated `web.log`.
const DATE_DIGITS: usize = 6;

pub(in crate::input) struct Sibling {
    pub path: PathBuf,
    pub id: FileId,
    /// In nanoseconds since 1970.
    pub modified: i64,
    pub is_rotation: bool,
}

/// Whether `path` is a name that rotation gives to `live`: for `app.log`, such as `app.log.1`, `app.log-20240101.gz`,
/// `app.log.old`, `app.1.log` or `app-2024-01-01.log`.
pub(in crate::input) fn is_rotation(path: &Path, live: &Path) -> bool {
    let (Some(name), Some(live_name)) = (path.file_name(), live.file_name()) else { return false };
    if name == live_name || path.parent() != live.parent() {
        return false;
    }
    let name = name.to_string_lossy();
    let name = unpacked(&name);
    let live_name = live_name.to_string_lossy();
    if let Some(suffix) = name.strip_prefix(&*live_name) {
        return matches!(suffix, "" | ".old") || is_stamp(suffix);
    }
    let (stem, extension) = live_name.split_at(live_name.rfind('.').unwrap_or(0));
    let infix = name.strip_prefix(stem).and_then(|rest| rest.strip_suffix(extension));
    infix.is_some_and(|infix| is_stamp(infix) && (infix.starts_with('.') || digits(infix).len() >= DATE_DIGITS))
}

fn is_stamp(text: &str) -> bool {
    let is_plain = text.chars().all(|c| c.is_ascii_digit() || ".-_:TZ".contains(c));
    is_plain && text.starts_with(['.', '-', '_']) && !digits(text).is_empty()
}

fn digits(text: &str) -> String {
    text.chars().filter(char::is_ascii_digit).collect()
}

fn unpacked(name: &str) -> &str {
    PACKED.iter().find_map(|suffix| name.strip_suffix(suffix)).unwrap_or(name)
}

pub(in crate::input) fn is_packed(path: &Path) -> bool {
    let name = path.to_string_lossy();
    unpacked(&name) != name
}

/// Whether two names differ only in their numbers, and `later` has the greater: `day-9.csv` and `day-10.csv`.
pub(in crate::input) fn comes_after(later: &str, earlier: &str) -> bool {
    let letters = |name| unpacked(name).chars().filter(|c| !c.is_ascii_digit());
    let rank = |name| (unpacked(name).len(), unpacked(name));
    rank(later) > rank(earlier) && letters(later).eq(letters(earlier))
}

/// The rotations of `live`, and the files beside it that have one of the `ids`, oldest first.
pub(in crate::input) fn siblings(live: &Path, ids: &[FileId]) -> Vec<Sibling> {
    let entries = live.parent().and_then(|folder| folder.read_dir().ok());
    let mut siblings = Vec::new();
    for entry in entries.into_iter().flatten().flatten() {
        let path = entry.path();
        let is_rotation = is_rotation(&path, live);
        let is_wanted = is_rotation || ids.iter().any(|id| id.1 == entry.ino());
        // While the plain file is there, the compressor may not have finished.
        if !is_wanted || path == live || (is_packed(&path) && path.with_extension("").exists()) {
            continue;
        }
        if let Some(file) = path.metadata().ok().filter(|file| file.is_file()) {
            siblings.push(Sibling { path, id: id_of(&file), modified: modified(&file), is_rotation });
        }
    }
    siblings.sort_by_cached_key(|sibling| (sibling.modified, age(&sibling.path, live)));
    siblings
}

/// Orders files of the same time. Of counts, the greater is the older; of dates, the lesser.
fn age(path: &Path, live: &Path) -> (Reverse<u64>, PathBuf) {
    let name = path.to_string_lossy();
    let live = live.to_string_lossy();
    let count = name.strip_prefix(&*live).map(digits).filter(|count| count.len() < DATE_DIGITS);
    (Reverse(count.and_then(|count| count.parse().ok()).unwrap_or(0)), path.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rotation_is_told_from_another_log() {
        let is_of_app = |name| is_rotation(Path::new(name), Path::new("app.log"));
        for name in ["app.log.1", "app.log.2.gz", "app.log-20240101", "app.log.gz", "app.1.log", "app-2024-01-01.log"] {
            assert!(is_of_app(name), "{name}");
        }
        for name in ["app.log", "app-2.log", "app.log.lock", "app.error.log", "app2.log", "old/app.log.1"] {
            assert!(!is_of_app(name), "{name}");
        }
    }
}
