//! Ships every row, so that the estimate is always the truth.

use minicbor::bytes::ByteVec;

use super::policy::{Case, Policy};
use crate::geometry::{NodeId, Span, Spans};
use crate::job::SnapshotError;
use crate::protocol::wire::Command;

/// It never grants a zone, so the sites that the hub keeps report every change, and any others ship their panes.
pub(super) struct Central;

impl Policy for Central {
    fn establish(&mut self, case: &mut Case, spans: &mut [Span]) -> Result<(), Command> {
        case.estimates.exactly(spans);
        Ok(())
    }

    fn spans_of(&self, case: &mut Case, part: usize, nodes: &[NodeId]) -> Option<Spans> {
        Some(case.estimates.of(part).spans_at_itself(nodes))
    }

    fn to_cache(&self) -> ByteVec {
        Vec::new().into()
    }

    fn restore(&mut self, _cache: &ByteVec) -> Result<(), SnapshotError> {
        Ok(())
    }
}
