//! The step before any protocol, which gives rows the keys that a job's expressions compute.

use std::borrow::Cow;
use std::sync::Arc;

use crate::job::{Batch, MonitorError, Settings};
use crate::query::{Expr, KeyProgram, KeySyntax, Kind, QueryError};

/// It has no program if the job has no keys, or if rows bring their own.
#[derive(Clone, Debug, Default)]
pub(crate) struct Keying(Option<Arc<KeyProgram>>);

impl Keying {
    /// `job_columns` are those that the rest of the job reads.
    pub(super) fn new(
        settings: &Settings,
        job_filter: Option<&Expr>,
        job_columns: &[(String, Kind)],
    ) -> Result<Self, QueryError> {
        if settings.key_parts.is_empty() {
            return Ok(Self(None));
        }
        let syntax = KeySyntax { parts: &settings.key_parts, job_filter, job_columns, drops_nulls: settings.grouped };
        Ok(Self(Some(Arc::new(KeyProgram::new(syntax, &settings.typing)?))))
    }

    pub(super) fn program(&self) -> Option<&KeyProgram> {
        self.0.as_deref()
    }

    /// The columns that callers give, where the protocol reads `job_columns`.
    pub(super) fn columns<'a>(&'a self, job_columns: &'a [(String, Kind)]) -> &'a [(String, Kind)] {
        self.program().map_or(job_columns, |program| &program.columns)
    }

    /// A caller's rows as a protocol takes them: with their keys, and with only the job's own columns.
    pub(crate) fn apply<'a>(&self, batch: &'a Batch) -> Result<Cow<'a, Batch>, MonitorError> {
        match self.program() {
            Some(program) if !batch.ticks().is_empty() => batch.with_keys_of(program).map(Cow::Owned),
            _ => Ok(Cow::Borrowed(batch)),
        }
    }

    /// The same for a batch that is shared.
    pub(super) fn apply_to_shared(&self, batch: Arc<Batch>) -> Result<Arc<Batch>, MonitorError> {
        Ok(match self.apply(&batch)? {
            Cow::Owned(keyed) => Arc::new(keyed),
            Cow::Borrowed(_) => batch,
        })
    }

    /// The same for many.
    pub(super) fn apply_to_all<'a>(&self, batches: &'a [Batch]) -> Result<Cow<'a, [Batch]>, MonitorError> {
        if self.program().is_none() {
            return Ok(Cow::Borrowed(batches));
        }
        batches.iter().map(|batch| self.apply(batch).map(Cow::into_owned)).collect()
    }
}
