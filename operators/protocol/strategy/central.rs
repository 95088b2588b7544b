//! Ships every row, so that the estimate is always the truth.

use minicbor::bytes::ByteVec;

use super::policy::{Case, Conduct, Policy};
use crate::geometry::Span;
use crate::job::SnapshotError;
use crate::protocol::wire::Command;

/// It never grants a zone, so the sites that the hub keeps report every change.
pub(super) struct Central;

impl Policy for Central {
    fn conduct(&self) -> Conduct {
        Conduct { ships_rows: true, ..Conduct::default() }
    }

    fn establish(&mut self, case: &mut Case) -> Result<Span, Command> {
        Ok(case.estimate.exactly(case.goal))
    }

    fn to_cache(&self) -> ByteVec {
        Vec::new().into()
    }

    fn restore(&mut self, _cache: &ByteVec) -> Result<(), SnapshotError> {
        Ok(())
    }
}
