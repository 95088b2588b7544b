//! Which rows a snapshot's sites still have, and so how soon a window that a changed job adds is whole.

use super::past::Past;
use super::stored::Retained;
use crate::Tick;
use crate::query::Lookback;
use crate::synopses::Window;

impl Retained {
    pub(super) fn new(Lookback { window, lag }: Lookback, lacks_through: Option<Tick>) -> Self {
        let (rows, span) = window.rows_and_span();
        Self { rows, span, lag, lacks_through }
    }

    fn is_for(self, lookback: Lookback) -> bool {
        self == Self::new(lookback, self.lacks_through)
    }

    /// If it is of any use to another window: the last tick of the rows which that needs and this may not have.
    fn leaves_lacking(self, wanted: Self, past: &Past) -> Option<Option<Tick>> {
        if let (Some(own), Some(rows)) = (self.rows, wanted.rows) {
            return (own >= rows && self.lag == wanted.lag).then_some(self.lacks_through);
        }
        let reach = |it: Self| Some(it.span?.saturating_add(it.lag));
        let (own, needed) = reach(self).zip(reach(wanted))?;
        let gone_through = past.header.tick.checked_sub(own.saturating_add(1)).filter(|_| needed > own);
        let had_rows_then = |&through: &Tick| past.header.origin.is_none_or(|origin| origin <= through);
        Some(gone_through.filter(had_rows_then).max(self.lacks_through))
    }
}

impl Past {
    /// The last tick whose rows a lookback lacks, whatever is kept of them. `window` is the job's.
    pub(super) fn lack_of_rows(&self, lookback: Lookback, window: Window) -> Option<Tick> {
        let own = [Retained::new(Lookback::of(window), None)];
        let retained = self.header.retained.as_deref().unwrap_or(&own);
        if let Some(same) = retained.iter().find(|known| known.is_for(lookback)) {
            return same.lacks_through;
        }
        // Only by waiting out its lag is it sure to have a past, if the first row's tick is unknown.
        if !self.header.has_rows || (lookback.lag > 0 && self.header.origin.is_none()) {
            return self.new_lack;
        }
        let wanted = Retained::new(lookback, None);
        retained.iter().filter_map(|known| known.leaves_lacking(wanted, self)).min().unwrap_or(self.new_lack)
    }
}
