//! The checkpoints of one end of a fleet, of which only the latest is ever needed.

use crate::checkpoint::store::Store;
use crate::checkpoint::stored::{self, Checkpoint};
use crate::failure::Failure;

pub(super) struct Journal {
    store: Store,
    /// No file in the store has a greater number.
    latest: u64,
}

impl Journal {
    pub(super) fn new(store: Store) -> Result<Self, Failure> {
        Ok(Self { latest: store.sequences()?.pop().unwrap_or(0), store })
    }

    /// Once this returns, the checkpoint survives a power cut.
    pub(super) fn save(&mut self, checkpoint: &Checkpoint) -> Result<(), Failure> {
        self.store.save(self.latest + 1, &stored::encode(checkpoint))?;
        self.latest += 1;
        self.store.discard_except(|sequence| sequence == self.latest)
    }
}
