//! Which checkpoint the processes start from.

use serde::{Deserialize, Serialize};

use crate::checkpoint::store::Store;
use crate::checkpoint::stored::{self, Checkpoint};
use crate::failure::Failure;

/// A process's file of a checkpoint.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(in crate::run) struct Held {
    pub(super) sequence: u64,
    pub(super) is_blank: bool,
}

pub(in crate::run) fn held(store: &Store) -> Result<Vec<Held>, Failure> {
    // A damaged file matters only if it is chosen, and is refused then.
    let is_blank = |sequence| {
        let payload = store.load(sequence).ok().filter(|payload| payload.version > 1);
        let checkpoint = payload.and_then(|payload| stored::decode::<Checkpoint>(&payload.bytes).ok());
        checkpoint.is_some_and(|checkpoint| checkpoint.is_blank())
    };
    Ok(store.sequences()?.into_iter().map(|sequence| Held { sequence, is_blank: is_blank(sequence) }).collect())
}

/// The latest checkpoint that every process has, which is blank if all its files are.
/// With none in common the job starts afresh, unless it had got further than its first.
pub(super) fn latest_common(store: &Store, held: &[Vec<Held>]) -> Result<Option<Held>, Failure> {
    let all_have = |sequence: &u64| held.iter().all(|own| own.iter().any(|file| file.sequence == *sequence));
    if let Some(sequence) = held.iter().flatten().map(|file| file.sequence).filter(all_have).max() {
        let is_blank = held.iter().flatten().filter(|file| file.sequence == sequence).all(|file| file.is_blank);
        return Ok(Some(Held { sequence, is_blank }));
    }
    // A process discards its first checkpoint only once all have a later one.
    let got_further =
        |own: &Vec<Held>| own.iter().any(|file| !file.is_blank) && own.iter().all(|file| file.sequence > 1);
    if held.iter().any(got_further) {
        let folder = store.folder().display();
        return Err(Failure::Invalid(format!(
            "the checkpoint in {folder} is partial: some process lacks its file of it"
        )));
    }
    Ok(None)
}
