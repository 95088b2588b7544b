//! Which rows an aggregate reads at a tick.

use std::fmt;

use crate::Tick;
use crate::synopses::Window;

/// A window as it stood `lag` ticks before.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Lookback {
    pub(crate) window: Window,
    pub(crate) lag: u64,
}

impl Lookback {
    /// Every row up to now.
    pub(crate) const TOTAL: Self = Self::of(Window::All);

    pub(crate) const fn of(window: Window) -> Self {
        Self { window, lag: 0 }
    }

    /// Whether no row ever leaves it.
    #[inline]
    pub(crate) fn is_total(self) -> bool {
        self.window == Window::All
    }

    /// For a window of time: how long after its tick a row leaves.
    #[inline]
    pub(crate) fn reach(self) -> Option<u64> {
        if let Window::Span(span) = self.window { Some(self.lag.saturating_add(span)) } else { None }
    }
}

/// Durable names hold these words, so they can never change.
impl fmt::Display for Lookback {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.window {
            Window::All => write!(f, "all rows"),
            Window::Rows(rows) => write!(f, "{rows} rows"),
            Window::Span(ticks) => write!(f, "{ticks} ticks"),
        }?;
        if self.lag > 0 { write!(f, " as of {} ticks ago", self.lag) } else { Ok(()) }
    }
}

/// What all of a job's lookbacks together ask of a site.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Horizon {
    /// If all are windows of time: how long after its tick a row leaves the last.
    pub(crate) span: Option<u64>,
    /// A row's tick matters even once it is past.
    pub(crate) is_timed: bool,
    /// Some rows count for ever.
    pub(crate) has_totals: bool,
    /// A row has yet to enter or leave some window once its tick is past.
    pub(crate) keeps_rows: bool,
    /// At how many ticks of its own a row enters or leaves a window.
    pub(crate) moves_per_row: usize,
}

impl Horizon {
    pub(crate) fn of(lookbacks: &[Lookback]) -> Self {
        let has_totals = lookbacks.iter().any(|lookback| lookback.is_total());
        let keeps_rows = lookbacks.iter().any(|&lookback| lookback != Lookback::TOTAL);
        let mut moves: Vec<u64> = lookbacks.iter().flat_map(|it| [Some(it.lag), it.reach()]).flatten().collect();
        moves.sort_unstable();
        moves.dedup();
        let last_move = moves.last().copied().unwrap_or(0);
        Self {
            span: lookbacks.iter().all(|lookback| lookback.reach().is_some()).then_some(last_move),
            // A total that a change of rules added tells its rows from the earlier ones by their ticks.
            is_timed: last_move > 0 || (has_totals && keeps_rows),
            has_totals,
            keeps_rows,
            moves_per_row: moves.len(),
        }
    }
}

/// The only ticks of a job that has a step: those that leave `phase` when divided by `length`, which is not zero.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Steps {
    pub(crate) length: u64,
    pub(crate) phase: u64,
}

impl Steps {
    /// The first of them that is not before a tick, or the last tick of all.
    #[inline]
    pub(crate) fn at_or_after(self, tick: Tick) -> Tick {
        let past = tick % self.length;
        let wait = if past <= self.phase { self.phase - past } else { self.length - (past - self.phase) };
        tick.saturating_add(wait)
    }
}

/// The length that `last` or `ago` was given.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Length {
    /// In Rust. A lag is the span of a window.
    Of(Window),
    /// In SQL.
    Nanos(u64),
}

/// The settings that decide what a job's lookbacks are.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Framing {
    /// That of a rule which has none of its own.
    pub(crate) window: Window,
    /// How long a tick is, if ticks are times.
    pub(crate) tick_nanos: Option<u64>,
    pub(crate) step: Option<u64>,
    pub(crate) is_grouped: bool,
}

impl Framing {
    /// The window of some length, or why the job cannot have it.
    pub(crate) fn window_of(&self, length: Length) -> Result<Window, &'static str> {
        let window = match (length, self.tick_nanos) {
            (Length::Of(window), _) => window,
            (Length::Nanos(nanos), Some(tick)) if nanos.is_multiple_of(tick) => Window::Span(nanos / tick),
            (Length::Nanos(_), Some(_)) => return Err("this length of time is no whole number of ticks"),
            (Length::Nanos(_), None) => {
                return Err("a length of time needs rows that have times: --time, or tick_length() in the library");
            }
        };
        match (window, self.step) {
            (Window::Rows(0) | Window::Span(0), _) => Err("a window cannot be empty, nor a lag zero"),
            (Window::Rows(_), Some(_)) => Err("a job with a step keeps no rows, so it can have no window of rows"),
            (Window::Span(span), Some(step)) if !span.is_multiple_of(step) => {
                Err("with a step, every window and every lag must be a multiple of the step")
            }
            _ => Ok(window),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_next_step_is_the_first_tick_that_is_one() {
        for (length, phase) in [(1, 0), (5, 0), (5, 3), (7, 6)] {
            for tick in 0..30 {
                let expected = (tick..).find(|later| later % length == phase);
                assert_eq!(Some(Steps { length, phase }.at_or_after(tick)), expected);
            }
        }
        assert_eq!(Steps { length: 1 << 40, phase: 0 }.at_or_after(Tick::MAX - 5), Tick::MAX);
    }
}
