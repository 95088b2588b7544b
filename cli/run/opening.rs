//! What process 0 settles for all processes, before any of them builds its dataflow.

use geomon::Reference;
use serde::{Deserialize, Serialize};

use super::reading::tell_of_reference;
use super::resume::{self, Held};
use crate::checkpoint::store::Store;
use crate::failure::Failure;
use crate::input::Summary;
use crate::job::{Engine, Job, summarize_reference};
use crate::output::warn;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Opening {
    /// As [`Reference::to_bytes`] gives it.
    reference: Option<Vec<u8>>,
    /// Only process 0 need be given `--report`, but all must track the percentiles that it plots.
    pub(super) has_report: bool,
}

impl Opening {
    /// For process 0, once it knows which checkpoints every process holds.
    pub(super) fn settle(
        job: &Job,
        needs_reference: bool,
        store: Option<&Store>,
        held: &[Vec<Held>],
    ) -> Result<Self, Failure> {
        let mut reference = None;
        if needs_reference {
            let kept = store.map(|store| resume::kept_reference(job, store, held)).transpose()?.flatten();
            reference = choose_reference(job, kept, job.allows_changes())?;
        }
        Ok(Self { reference: reference.map(|it| it.to_bytes()), has_report: job.destinations.report.is_some() })
    }

    pub(super) fn reference(&self) -> Result<Option<Reference>, Failure> {
        let reference = self.reference.as_deref().map(Reference::from_bytes).transpose();
        reference.map_err(|_| Failure::Io("the reference that process 0 sent is damaged".into()))
    }
}

/// The one that the job has `kept`, unless there is none, or the job may change and can read its file.
pub(super) fn choose_reference(
    job: &Job,
    kept: Option<Reference>,
    may_change: bool,
) -> Result<Option<Reference>, Failure> {
    let from_file = summarize_reference(&Engine::builder(job)?, &job.input);
    let adopt = |(reference, read): (Reference, Summary)| {
        if !job.destinations.quiet {
            tell_of_reference(&read);
        }
        reference
    };
    let Some(kept) = kept else { return Ok(from_file?.map(adopt)) };
    let keeper = if job.saving.is_some() { "its checkpoint has" } else { "it has" };
    match from_file {
        Ok(Some(found)) if may_change => return Ok(Some(adopt(found))),
        Ok(Some((reference, _))) if reference != kept => warn(
            "the file of --reference has changed since the checkpoint, and the job keeps the earlier reference\n\
             --allow-changes takes the new one.",
        ),
        Ok(_) => {}
        Err(failure) => warn(&format!("{failure}\nThe job keeps the reference that {keeper}.")),
    }
    Ok(Some(kept))
}
