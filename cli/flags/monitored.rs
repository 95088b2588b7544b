//! The flags of a query that only a monitor can have, and a sketch cannot.

use std::path::PathBuf;

use super::input::{InputArgs, InputFlags};
use super::query::{QueryArgs, SITES};
use crate::failure::Failure;
use crate::input::{InputOptions, Timing};
use crate::job::{Query, Step, setting};

#[derive(clap::Args, Clone, Debug)]
pub(crate) struct MonitoredArgs<I: InputFlags = InputArgs> {
    #[command(flatten)]
    query: QueryArgs<I>,
    /// Answer only at multiples of this time, and keep sums for each step in place of rows; windows must be multiples too
    #[arg(long, value_name = "D", help_heading = SITES)]
    step: Option<String>,
    /// Give no answer until this long after the first row: a time, or without --time a number of rows
    #[arg(long, value_name = "D", help_heading = SITES)]
    warm_up: Option<String>,
    /// The rows that reference(...) and ntile_of stand for, such as a model's training data; only process 0 reads them
    #[arg(long, value_name = "FILE", help_heading = SITES)]
    reference: Option<PathBuf>,
}

impl<I: InputFlags> MonitoredArgs<I> {
    pub(crate) fn check(&self) -> Result<(Query, InputOptions), Failure> {
        let (mut query, mut input) = self.query.check()?;
        if let Some(text) = &self.step {
            let step = parse_step(text, &input.timing)?;
            if let Some(window) = &self.query.window {
                step.check_window("--window", window, query.window)?;
            }
            query.step = Some(step);
        }
        query.warm_up = self.warm_up.as_deref().map(|text| input.timing.span("--warm-up", text)).transpose()?;
        query.settings.push(setting("--step", self.step.as_ref()));
        query.settings.push(setting("--warm-up", self.warm_up.as_ref()));

        let is_standard_input = |path: &PathBuf| path.as_os_str() == "-";
        if self.reference.as_ref().is_some_and(is_standard_input) && input.files.iter().any(is_standard_input) {
            return Err(Failure::Invalid("standard input (-) cannot be both an input and the --reference".into()));
        }
        input.reference = self.reference.clone();
        Ok((query, input))
    }
}

fn parse_step(text: &str, timing: &Timing) -> Result<Step, Failure> {
    if !timing.is_timed() {
        return Err(Failure::Invalid("--step needs --time, to name the column that holds the time".into()));
    }
    match timing.span("--step", text)? {
        0 => Err(Failure::Invalid("--step cannot be 0".into())),
        ticks => Ok(Step { ticks, text: text.trim().to_owned() }),
    }
}
