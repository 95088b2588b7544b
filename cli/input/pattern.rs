//! Names on the command line that stand for several files: folders, and patterns such as `logs/*.jsonl`.

use std::path::{Path, PathBuf};

use glob::MatchOptions;

/// As in a shell, which leaves hidden files out.
const MATCHING: MatchOptions =
    MatchOptions { case_sensitive: true, require_literal_separator: true, require_literal_leading_dot: true };

#[derive(Clone)]
pub(crate) struct FilePattern(glob::Pattern);

impl FilePattern {
    /// `None` for the name of one input. A file's own name is never a pattern, whatever characters it has.
    pub(crate) fn of(path: &Path) -> Option<Self> {
        let text = path.to_str().filter(|text| *text != "-" && !text.contains("://"))?;
        let pattern = if path.is_dir() || text.ends_with('/') {
            format!("{}/*", glob::Pattern::escape(text.trim_end_matches('/')))
        } else if !path.exists() && text.contains(['*', '?', '[']) {
            text.to_owned()
        } else {
            return None;
        };
        glob::Pattern::new(&pattern).ok().map(Self)
    }

    /// How many inputs a name stands for now.
    pub(crate) fn count(path: &Path) -> usize {
        Self::of(path).map_or(1, |pattern| pattern.files().len())
    }

    /// The files that it matches now, in order of name.
    pub(super) fn files(&self) -> Vec<PathBuf> {
        let matches = glob::glob_with(self.0.as_str(), MATCHING).into_iter().flatten().flatten();
        matches.filter(|path| path.is_file()).collect()
    }

    /// Whether it would match a file of this name.
    pub(crate) fn matches(&self, path: &Path) -> bool {
        let (Ok(folder), Ok(path)) = (std::path::absolute("."), std::path::absolute(path)) else { return false };
        let whole = Path::new(&glob::Pattern::escape(&folder.to_string_lossy())).join(self.0.as_str());
        let whole: PathBuf = whole.components().collect();
        glob::Pattern::new(&whole.to_string_lossy()).is_ok_and(|whole| whole.matches_path_with(&path, MATCHING))
    }
}
