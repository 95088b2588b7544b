//! Where a site stands in its window, whether that is measured in rows or in ticks.

use serde::{Deserialize, Serialize};

use super::{SynopsisError, Window};
use crate::Tick;

/// Gives each row a position: its number for a window of rows, and otherwise its tick.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Clock {
    window: Window,
    tick: Tick,
    rows: u64,
}

impl Clock {
    pub(crate) fn new(window: Window) -> Result<Self, SynopsisError> {
        Self { window, tick: 0, rows: 0 }.checked()
    }

    /// A clock over the same window that has counted so many rows, the last of them at `tick`.
    pub(crate) fn after(self, rows: u64, tick: Tick) -> Self {
        Self { rows, tick, ..self }
    }

    pub(super) fn checked(self) -> Result<Self, SynopsisError> {
        SynopsisError::require(self.length() != Some(0), "a window's length", "at least 1", 0.0).map(|()| self)
    }

    pub(crate) fn window(&self) -> Window {
        self.window
    }

    #[inline]
    fn length(&self) -> Option<u64> {
        match self.window {
            Window::All => None,
            Window::Rows(length) | Window::Span(length) => Some(length),
        }
    }

    /// Counts a row, and returns its position.
    #[inline]
    pub(crate) fn count_row(&mut self, tick: Tick) -> Result<u64, SynopsisError> {
        if tick < self.tick {
            return Err(SynopsisError::OutOfOrder { tick, reached: self.tick });
        }
        let Some(rows) = self.rows.checked_add(1) else { return Err(SynopsisError::Overflow) };
        (self.tick, self.rows) = (tick, rows);
        Ok(self.position())
    }

    #[inline]
    pub(crate) fn advance(&mut self, tick: Tick) {
        self.tick = self.tick.max(tick);
    }

    #[inline]
    pub(super) fn position(&self) -> u64 {
        if let Window::Rows(_) = self.window { self.rows } else { self.tick }
    }

    #[inline]
    pub(super) fn age(&self, position: u64) -> u64 {
        self.position().saturating_sub(position)
    }

    #[inline]
    pub(crate) fn has_expired(&self, position: u64) -> bool {
        self.length().is_some_and(|length| self.age(position) >= length)
    }

    /// The tick at which time alone takes a position out of the window.
    pub(super) fn expiry(&self, position: u64) -> Option<Tick> {
        if let Window::Span(span) = self.window { position.checked_add(span) } else { None }
    }
}
