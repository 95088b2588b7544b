//! What a job keeps of its reference rows.

use super::error::SnapshotError;
use super::snapshot::{strip_checksum, with_checksum};
use crate::query::Facts;

/// What [`Reference::to_bytes`] starts with.
const MAGIC: &[u8] = b"geomonRF";

/// All that some rules ask of a fixed set of rows, such as a model's training data, through `reference(...)` and
/// `ntile_of`. It holds counts, edges and values, and no rows.
///
/// Summarize the rows once, and give every worker the result. Keep it beside a snapshot: a job with another reference
/// has other rules.
///
/// ```
/// use geomon::{Batch, Column, Monitor, Reference, Rule, State, Window};
///
/// let drift = Rule::parse("psi(ntile_of(x, 2), reference(ntile_of(x, 2))) > 0.25")?;
/// let builder = Monitor::builder().rule(drift).window(Window::Rows(2)).starting_at(2);
/// assert_eq!(builder.reference_columns()?[0].0, "x");
/// let trained = builder.summarize_reference(&[Column::Number(vec![1.0, 2.0, 3.0])])?;
///
/// let monitor = builder.reference(Reference::from_bytes(&trained.to_bytes())?).build()?;
/// let rows = Batch::new(vec![1, 2, 3], vec![0; 3], vec![Column::Number(vec![1.0, 3.0, 9.0])]);
/// let (answers, _) = monitor.simulate(&[rows], 0)?;
/// assert_eq!(answers.iter().map(|a| (a.tick, a.state)).collect::<Vec<_>>(), [(2, State::Ok), (3, State::Firing)]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Reference(pub(crate) Facts);

impl Reference {
    /// Encodes it with a checksum, the same on every platform. Every later release opens that.
    pub fn to_bytes(&self) -> Vec<u8> {
        // Plain data in a growing vector cannot fail to encode.
        with_checksum([MAGIC, &minicbor::to_vec(&self.0).unwrap_or_default()].concat())
    }

    /// Decodes what [`Self::to_bytes`] gave. Any damage is an error.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, SnapshotError> {
        let encoded = strip_checksum(bytes)?.strip_prefix(MAGIC).ok_or(SnapshotError::Damaged)?;
        minicbor::decode(encoded).map(Self).map_err(|_| SnapshotError::Damaged)
    }
}
