//! The part of a buffer that a format is shown.

use crate::input::format::split::Text;

/// How much of the pending text may be parsed.
#[derive(Clone, Copy)]
pub(super) struct View {
    pub length: usize,
    pub at_end: bool,
}

impl View {
    pub(super) fn of(self, pending: &[u8]) -> Text<'_> {
        Text { bytes: &pending[..self.length], at_end: self.at_end }
    }
}
