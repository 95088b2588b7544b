//! Windows and steps, as they are typed.

use geomon::Window;

use crate::failure::Failure;
use crate::input::Timing;

/// Reads the value of `flag`.
pub(crate) fn parse_window(flag: &str, text: &str, timing: &Timing) -> Result<Window, Failure> {
    let window = match text.trim().parse() {
        Ok(rows) => Window::Rows(rows),
        Err(_) if text.ends_with(char::is_alphabetic) => Window::Span(timing.span(flag, text)?),
        Err(_) => {
            return Err(Failure::Invalid(format!("{flag} {text:?} is neither a number of rows nor a time such as 7d")));
        }
    };
    match window {
        Window::Rows(0) | Window::Span(0) => Err(Failure::Invalid(format!("{flag} cannot be 0"))),
        _ => Ok(window),
    }
}

/// `--step`, which is never 0.
#[derive(Clone)]
pub(crate) struct Step {
    pub ticks: u64,
    pub text: String,
}

impl Step {
    /// Refuses a window that is not made of whole steps. `flag` gave it as `text`.
    pub(crate) fn check_window(&self, flag: &str, text: &str, window: Window) -> Result<(), Failure> {
        let given = format!("{flag} {}", text.trim());
        let step = &self.text;
        match window {
            Window::Rows(_) => Err(Failure::Invalid(format!(
                "{given} counts rows, but a job with --step {step} keeps none; give a time that is a multiple of the step"
            ))),
            Window::Span(span) if !span.is_multiple_of(self.ticks) => {
                Err(Failure::Invalid(format!("{given} is not a multiple of --step {step}")))
            }
            _ => Ok(()),
        }
    }
}
