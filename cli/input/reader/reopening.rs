//! Reading on for other columns, as an agent does when its job changes.

use geomon::Kind;

use super::{Chunk, Reader};
use crate::failure::Failure;
use crate::input::lineup::Lineup;
use crate::input::options::InputOptions;
use crate::input::order::rows::Rows;
use crate::input::request::Request;
use crate::input::stopper::Stopper;

impl Reader {
    /// Goes on after the last chunk with other columns, under the same stopper. The options must have
    /// `may_change_columns`. After a failure it has its place still, but must be reopened before it is read.
    pub(crate) fn reopen(&mut self, options: &InputOptions, columns: &[(String, Kind)]) -> Result<(), Failure> {
        debug_assert!(self.request.options.may_change_columns);
        let request = Request { is_resumable: self.request.is_resumable, ..Request::new(options, columns) };
        let mut lineup = Lineup::stopped_by(self.stopper(), request, self.process)?;
        lineup.resume(self.position(), self.frontier)?;
        for input in self.inputs.iter_mut().filter(|input| !input.source.can_reread()) {
            input.source.retarget(&lineup.request)?;
        }
        let mut other = Self::assemble(lineup)?;
        self.swap_pipes(&mut other);
        let started = other.start_inputs();
        match started {
            Ok(()) => std::mem::swap(self, &mut other),
            Err(_) => other.swap_pipes(self),
        }
        // Dropping the reader that is left over must not stop the other.
        other.stopper = Stopper::default();
        started
    }

    /// A pipe can be opened only once, so its source goes from one reader to the next.
    fn swap_pipes(&mut self, other: &mut Self) {
        for input in self.inputs.iter_mut().filter(|input| !input.source.can_reread()) {
            if let Some(namesake) = other.inputs.iter_mut().find(|namesake| namesake.path == input.path) {
                std::mem::swap(&mut input.source, &mut namesake.source);
            }
        }
    }

    /// A chunk with all the columns.
    pub(in crate::input) fn no_rows(&self) -> Chunk {
        let Rows { ticks, inputs, table, .. } = Rows::with_capacity(&self.request.kinds, 0);
        Chunk { ticks, inputs, table, rows_before: self.tally.rows, assumed: None }
    }
}
