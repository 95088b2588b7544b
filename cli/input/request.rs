//! What every source is asked for.

use geomon::Kind;

use super::options::InputOptions;
use super::pattern::FilePattern;

/// The most rows in a batch or a chunk.
pub(super) const MAX_ROWS: usize = 16_384;
/// The inputs' buffers share this much, so that a thousand files still fit in the processor's caches.
const ALL_BLOCKS_BYTES: usize = 4 << 20;
/// Smaller reads cost more in system calls, and larger ones leave the cache before they are parsed.
const MIN_BLOCK_BYTES: usize = 32 << 10;
const MAX_BLOCK_BYTES: usize = 512 << 10;
/// Bounds the memory of `--sort`.
const SORT_BYTES: usize = 32 << 20;

pub(super) struct Request {
    pub options: InputOptions,
    pub kinds: Vec<Kind>,
    /// The name for each of `kinds`, then the time columns. A cell is asked for by its place here.
    pub names: Vec<String>,
    /// How much of an input is read at once.
    pub block_bytes: usize,
    /// How much `--sort` gathers before it writes to disk.
    pub sort_bytes: usize,
    /// Whether a later run may go on from this one's position.
    pub is_resumable: bool,
}

impl Request {
    pub(super) fn new(options: &InputOptions, columns: &[(String, Kind)]) -> Self {
        let files: usize = options.files.iter().map(|path| FilePattern::count(path)).sum();
        Self {
            options: options.clone(),
            kinds: columns.iter().map(|(_, kind)| *kind).collect(),
            names: columns.iter().map(|(name, _)| name).chain(&options.timing.columns).cloned().collect(),
            block_bytes: (ALL_BLOCKS_BYTES / files.max(1)).clamp(MIN_BLOCK_BYTES, MAX_BLOCK_BYTES),
            sort_bytes: SORT_BYTES,
            is_resumable: false,
        }
    }

    /// The columns of the rows that sources give, which leave out the time.
    pub(super) fn columns(&self) -> impl Iterator<Item = (&str, Kind)> {
        self.names.iter().map(String::as_str).zip(self.kinds.iter().copied())
    }
}
