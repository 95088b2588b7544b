//! Taking a job up from its checkpoint: `choice` picks one, `load` reads it in either version, `differences` says
//! whether the job may have it, and `outset` turns it into what the run starts from.

mod choice;
mod differences;
mod load;
mod outset;

pub(super) use choice::{Held, held};
pub(super) use differences::{NEW_REFERENCE, describe, former_labels, input_change, objection_while_running};
pub(super) use outset::{Outset, hub_outset, kept_reference, outset};
