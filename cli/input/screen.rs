//! Makes bad rows of those that can be read but from which the job cannot compute.

use super::format::Format;
use super::format::split::Text;
use super::intake::{Flow, Intake};

/// Gives `intake` the complete records of `text`, up to a batch of them.
pub(super) fn read(format: &mut Format, text: Text, intake: &mut Intake) -> Flow {
    format.read(text, intake)
}
