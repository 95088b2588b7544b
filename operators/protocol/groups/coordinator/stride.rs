//! How far the sites of a grouped job are to guess ahead. What they scan beyond the next command has to be undone, and a
//! round that stops short of it takes another. No message that stands depends on this.

/// Within one worker a round is so cheap that it goes only one part in so many of the usual way to a command.
const LOCAL_CAUTION: u64 = 8;

pub(super) struct Stride {
    ticks: u64,
    /// There is more than one host, so a round costs more than a call.
    is_spread: bool,
}

impl Stride {
    pub(super) fn new(hosts: usize) -> Self {
        Self { ticks: 1, is_spread: hosts > 1 }
    }

    pub(super) fn ticks(&self) -> u64 {
        self.ticks
    }

    /// Notes a command that came so many ticks after the last.
    pub(super) fn note_command(&mut self, gap: u64) {
        let ticks = if self.is_spread { self.ticks.min(gap).midpoint(self.ticks / 2) } else { gap / LOCAL_CAUTION };
        self.ticks = ticks.max(1);
    }

    /// Notes a round that has ended with no command, so many ticks after the last.
    pub(super) fn note_calm(&mut self, gap: u64) {
        self.ticks = if self.is_spread { self.ticks.saturating_mul(2) } else { self.ticks.max(gap / LOCAL_CAUTION) };
    }
}
