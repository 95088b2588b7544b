//! The two ends of a file: a header that may be in the file before it, and a last line that may be half written.

use super::view::View;
use super::{TextSource, text};
use crate::input::format::Format;
use crate::input::format::split::Text;
use crate::input::intake::{Flow, Intake, Raw};
use crate::input::mark::Mark;
use crate::output::warn;

/// The first guess at how much text below the header shows the format again.
const START_BYTES: usize = 256;

fn is_line_end(byte: &u8) -> bool {
    matches!(byte, b'\n' | b'\r')
}

impl TextSource {
    /// The text from which the format can be worked out again, once it is known.
    pub(in crate::input::source) fn start_text(&self) -> Option<&[u8]> {
        self.start.as_deref().filter(|_| self.format.is_some())
    }

    /// Takes the start of the file before this one, in case this has no header of its own.
    pub(in crate::input::source) fn inherit(&mut self, start: &[u8]) {
        if self.format.is_some() || self.start.as_deref() == Some(start) {
            return;
        }
        let mark = self.intake.mark;
        self.intake.begin(0);
        self.former = Format::sniff(Text { bytes: start, at_end: true }, &mut self.intake).ok().flatten();
        self.intake.mark = mark;
        self.start = Some(start.to_vec());
    }

    pub(super) fn sniff(&mut self, view: View) -> Flow {
        let before = self.intake.scout();
        let text = view.of(self.buffer.pending());
        let sniffed = match &self.former {
            Some(former) if !former.has_header() => Ok(None),
            _ => Format::sniff(text, &mut self.intake),
        };
        match (sniffed, &self.former) {
            (Ok(None) | Err(_), Some(former)) if !former.has_header() || self.starts_with_row(former, text) => {
                self.format = Some(former.clone());
                self.is_borrowing = true;
            }
            (sniffed, _) => {
                self.format = sniffed?;
                if let Some(format) = &self.format {
                    self.start = Some(shortest_start(text.bytes, format, self.intake.used(), &before).to_vec());
                    self.is_borrowing = false;
                }
            }
        }
        Ok(())
    }

    /// Whether a file that replaced another goes straight on with a row like the other's.
    fn starts_with_row(&self, former: &Format, text: Text) -> bool {
        let mut trial = self.intake.scout();
        trial.mark.latest = None;
        trial.frontier = 0;
        trial.begin(0);
        _ = former.clone().read(text, &mut trial);
        trial.harvest.rows.numbers.first() == Some(&(self.intake.mark.rows + 1))
    }

    /// What may be parsed now. In a file that may yet grow, the end is an end only once `close` has said so.
    pub(super) fn view(&self) -> View {
        match self.closes_at.filter(|&end| end > self.intake.mark.offset) {
            Some(end) => View { length: (end - self.intake.mark.offset) as usize, at_end: true },
            None => View { length: self.buffer.pending().len(), at_end: self.buffer.at_end && !self.may_grow() },
        }
    }

    /// Has the pending text read as if the file ended there, less a last line that is plainly unfinished.
    /// Says whether that gives anything new to read.
    pub(in crate::input::source) fn close(&mut self) -> bool {
        let pending = self.buffer.pending();
        if pending.is_empty() {
            return false;
        }
        let whole_lines = pending.iter().rposition(is_line_end).map_or(0, |end| end + 1);
        let length = if whole_lines < pending.len() && self.ends_badly() { whole_lines } else { pending.len() };
        let end = Some(self.intake.mark.offset + length as u64);
        let is_new = length > 0 && end != self.closes_at;
        self.closes_at = end;
        is_new
    }

    /// Whether the last pending line, as it stands, is unreadable.
    fn ends_badly(&self) -> bool {
        let text = Text { at_end: true, ..text(&self.buffer) };
        let mut trial = self.intake.scout();
        trial.mark.latest = None;
        trial.frontier = 0;
        trial.begin(0);
        let format = self.format.clone().or_else(|| Format::sniff(text, &mut trial).ok().flatten());
        let Some(mut format) = format.or_else(|| self.former.clone()) else { return false };
        _ = format.read(text, &mut trial);
        !self.is_replaying() && trial.harvest.rejects.last().is_some_and(|reject| reject.line == trial.mark.lines)
    }

    /// Whether there is text that waits for its line end.
    pub(in crate::input::source) fn has_loose_end(&self) -> bool {
        !self.buffer.pending().trim_ascii().is_empty()
    }

    /// If the last line was read before it had a line end, passes over what has been added to it, so that it counts
    /// once. Says whether the pending text starts with such a rest.
    pub(super) fn pass_rest_of_line(&mut self, view: View) -> bool {
        let text = view.of(self.buffer.pending());
        let Mark { lines, .. } = self.intake.mark;
        let is_in_line = lines > 0 && self.trail.last_bytes().last().is_some_and(|last| !is_line_end(last));
        if !is_in_line || self.is_replaying() || text.bytes.is_empty() {
            return false;
        }
        let line_end = text.bytes.iter().position(is_line_end);
        let past_end = line_end.map(|end| end + if text.bytes[end..].starts_with(b"\r\n") { 2 } else { 1 });
        if let Some(length) = past_end.or(text.at_end.then_some(text.bytes.len())) {
            let rest = &text.bytes[..length];
            if !rest.trim_ascii().is_empty() {
                let name = &self.intake.name;
                warn(&format!("{name}, line {lines}: it was counted when half written, and its rest is passed over"));
            }
            self.intake.advance(Raw { bytes: rest, lines: 0 });
        }
        true
    }
}

/// Few enough lines for a checkpoint to hold, which give the same format and a header of the same length.
fn shortest_start<'a>(bytes: &'a [u8], format: &Format, header_bytes: usize, before: &Intake) -> &'a [u8] {
    let mut length = header_bytes + START_BYTES;
    while let Some(rest) = bytes.get(length..).and_then(|rest| rest.iter().position(is_line_end)) {
        let start = &bytes[..=length + rest];
        let mut trial = before.clone();
        let again = Format::sniff(Text { bytes: start, at_end: true }, &mut trial).ok().flatten();
        let is_same = again.is_some_and(|again| std::mem::discriminant(&again) == std::mem::discriminant(format));
        if is_same && trial.used() == header_bytes {
            return start;
        }
        length = 2 * start.len();
    }
    bytes
}
