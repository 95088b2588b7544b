//! The progress bar.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use super::text::grouped;

const REDRAWS_A_SECOND: u8 = 8;
/// A job that ends sooner shows no bar at all.
const QUIET_START: Duration = Duration::from_millis(200);

/// Drawn on standard error, and only if that is a terminal. It has no thread, so an idle job pays nothing.
#[derive(Clone)]
pub(crate) struct Bar(ProgressBar);

impl Bar {
    /// A bar over `total_bytes` of input or, if the size is unknown, a count of rows.
    pub(crate) fn new(total_bytes: Option<u64>) -> Self {
        Self::drawn_on(ProgressDrawTarget::stderr_with_hz(REDRAWS_A_SECOND), total_bytes)
    }

    fn drawn_on(target: ProgressDrawTarget, total_bytes: Option<u64>) -> Self {
        let template = match total_bytes {
            Some(_) => "{wide_bar} {bytes} of {total_bytes}, {msg} rows, {eta} left",
            None => "{spinner} {msg} rows in {elapsed}",
        };
        let style = ProgressStyle::with_template(template).expect("the templates are valid");
        Self(ProgressBar::with_draw_target(total_bytes, target).with_style(style))
    }

    /// Takes the totals so far. Call it for each batch, not for each row.
    pub(crate) fn set(&self, rows: u64, bytes: u64) {
        if !self.0.is_hidden() && !self.0.is_finished() && self.0.elapsed() >= QUIET_START {
            self.0.set_position(bytes);
            self.0.set_message(grouped(rows));
        }
    }

    /// Takes the bar off the terminal while `print` runs.
    pub(crate) fn suspend<R>(&self, print: impl FnOnce() -> R) -> R {
        if self.0.is_hidden() || self.0.message().is_empty() { print() } else { self.0.suspend(print) }
    }

    /// Erases the bar for good, before a summary or an error.
    pub(crate) fn finish(&self) {
        self.0.finish_and_clear();
    }
}

#[cfg(test)]
mod tests {
    use std::io;
    use std::sync::{Arc, Mutex};

    use super::*;

    /// A terminal of one line.
    #[derive(Clone, Debug, Default)]
    struct Screen(Arc<Mutex<String>>);

    impl indicatif::TermLike for Screen {
        fn width(&self) -> u16 {
            80
        }
        fn move_cursor_up(&self, _: usize) -> io::Result<()> {
            Ok(())
        }
        fn move_cursor_down(&self, _: usize) -> io::Result<()> {
            Ok(())
        }
        fn move_cursor_right(&self, _: usize) -> io::Result<()> {
            Ok(())
        }
        fn move_cursor_left(&self, _: usize) -> io::Result<()> {
            Ok(())
        }
        fn write_line(&self, text: &str) -> io::Result<()> {
            self.write_str(text)
        }
        fn write_str(&self, text: &str) -> io::Result<()> {
            self.0.lock().unwrap().push_str(text);
            Ok(())
        }
        fn clear_line(&self) -> io::Result<()> {
            self.0.lock().unwrap().clear();
            Ok(())
        }
        fn flush(&self) -> io::Result<()> {
            Ok(())
        }
    }

    #[test]
    fn the_bar_shows_its_totals_and_makes_way_for_output() {
        for (total, expected) in [(Some(4096), "1.00 KiB of 4.00 KiB, 12,345 rows"), (None, "12,345 rows in")] {
            let screen = Screen::default();
            let shown = || screen.0.lock().unwrap().trim().to_owned();
            let bar = Bar::drawn_on(ProgressDrawTarget::term_like(Box::new(screen.clone())), total).0;
            let progress = Bar(bar.with_elapsed(QUIET_START));
            progress.set(12_345, 1024);
            assert_eq!(progress.suspend(shown), "");
            assert!(shown().contains(expected), "{}", shown());
            progress.finish();
            assert_eq!(shown(), "");
        }
    }
}
