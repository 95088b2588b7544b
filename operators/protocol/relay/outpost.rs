//! What a kind of job supplies to run its sites ahead of a distant hub.

use super::letter::Letter;
use crate::Tick;
use crate::job::{Batch, MonitorError};
use crate::protocol::rounds::Census;
use crate::snapshot::StoredSite;

/// How a run's sites come to the hub.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Entry {
    /// They start when it does, and go through its epochs with it.
    InRounds,
    /// They run ahead of a hub whose run began at this tick, which may be before their own.
    Relayed { hub_began: Tick },
    /// They only fill their windows, and so keep the whole of each total.
    Never,
}

/// Sites that run ahead on the guess that no command will come, and go back for one that does.
pub(crate) trait Outpost {
    fn census(&mut self) -> &mut Census;

    /// Takes the rows that pass the job's filter. None may lie before a tick that has been admitted.
    fn enter(&mut self, batch: &Batch) -> Result<(), MonitorError>;

    /// Notes that every row before `until` has been entered.
    fn admit(&mut self, until: Tick) -> Result<(), MonitorError>;

    /// Runs the lines that are furthest behind until one speaks. `None` once all have passed the admitted ticks.
    fn next_letter(&mut self) -> Option<Letter>;

    /// Every letter of an earlier tick has been given.
    fn scanned(&self) -> Tick;

    /// Takes back what a line did after the command's tick, and gives its reply there.
    fn obey(&mut self, command: &Letter) -> Result<Option<Letter>, MonitorError>;

    /// Lets go of what it kept to go back before a tick. That must have been scanned, and be after every command.
    fn stand(&mut self, tick: Tick) -> Result<(), MonitorError>;

    /// Its sites, which must stand at the last tick that was admitted.
    fn save(&mut self) -> Vec<StoredSite>;
}
