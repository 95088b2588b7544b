//! How far delivery has got since a checkpoint was written, so that a resumed job does not post again what was taken.

use std::fs;
use std::path::{Path, PathBuf};

/// A file with the number of the first post that is not settled. Losing it costs only repeated posts, so it is not
/// synced, and no failure to read or write it stops a job.
pub(crate) struct Receipt(PathBuf);

impl Receipt {
    /// In the folder of a job's checkpoints.
    pub(crate) fn within(folder: &Path) -> Self {
        Self(folder.join("process-0.posted"))
    }

    pub(crate) fn read(&self) -> u64 {
        let number = fs::read_to_string(&self.0).ok().and_then(|text| text.trim().parse::<i64>().ok());
        number.and_then(|number| number.try_into().ok()).unwrap_or(0)
    }

    pub(crate) fn write(&self, first_unsettled: u64) {
        let draft = self.0.with_extension("posting");
        fs::write(&draft, format!("{first_unsettled}\n")).and_then(|()| fs::rename(&draft, &self.0)).ok();
    }
}
