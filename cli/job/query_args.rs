//! The flags that say which rows an expression is over.

use std::path::PathBuf;

use geomon::synopses::Accuracy;
use geomon::{Expr, Monitor, MonitorBuilder, Resource, Tick, Window};

use crate::failure::Failure;
use crate::input::InputArgs;

const SITES: &str = "Sites and windows";
const SYNOPSES: &str = "Synopses";
const LIMITS: &str = "Limits";

#[derive(clap::Args, Clone, Debug)]
pub(crate) struct QueryArgs {
    /// Take settings from a TOML file; flags given here win
    #[arg(long, value_name = "FILE")]
    job: Option<PathBuf>,
    /// The column that names each row's site [default: each input is a site]
    #[arg(long, value_name = "COL", help_heading = SITES)]
    pub(crate) site: Option<String>,
    /// Deal this process's rows to N sites in turn
    #[arg(long, value_name = "N", conflicts_with = "site", value_parser = clap::value_parser!(u32).range(1..), help_heading = SITES)]
    pub(crate) sites: Option<u32>,
    /// The last N rows of each site, or a time such as 90s, 12h or 7d [default: every row so far]
    #[arg(long, value_name = "N|TIME", help_heading = SITES)]
    window: Option<String>,
    /// The first tick that is evaluated; earlier rows only fill the windows
    #[arg(long, value_name = "TICK", allow_hyphen_values = true, help_heading = SITES)]
    from: Option<String>,
    /// Give an independent answer for each value of this column
    #[arg(long, value_name = "COL", help_heading = SITES)]
    pub(crate) by: Option<String>,
    /// Drop other rows before they reach a window
    #[arg(long = "where", value_name = "CONDITION", allow_hyphen_values = true, help_heading = SITES)]
    filter: Option<String>,
    #[command(flatten)]
    pub(crate) input: InputArgs,
    /// A synopsis's relative error
    #[arg(long, value_name = "E", default_value_t = Accuracy::default().error(), help_heading = SYNOPSES)]
    sketch_error: f64,
    /// The probability that a synopsis keeps its error
    #[arg(long, value_name = "P", default_value_t = Accuracy::default().confidence(), help_heading = SYNOPSES)]
    sketch_confidence: f64,
    /// An AMS sketch's rows and columns, such as 7x500, in place of its error
    #[arg(long, value_name = "ROWSxCOLUMNS", value_parser = parse_shape, help_heading = SYNOPSES)]
    pub(crate) sketch_size: Option<(usize, usize)>,
    /// Chooses the synopses' hash functions
    #[arg(long, value_name = "N", default_value_t = 0, help_heading = SYNOPSES)]
    seed: u64,
    /// How deeply an expression may nest
    #[arg(long, value_name = "N", default_value_t = Expr::DEFAULT_MAX_DEPTH, help_heading = LIMITS)]
    max_depth: usize,
    /// How many sites a job may have
    #[arg(long, value_name = "N", default_value_t = Resource::Sites.default_limit(), help_heading = LIMITS)]
    pub(crate) max_sites: usize,
    /// How many keys a job may hold at one time
    #[arg(long, value_name = "N", default_value_t = Resource::Keys.default_limit(), help_heading = LIMITS)]
    pub(crate) max_keys: usize,
    /// How many sums, categories and sketch counters an expression may need
    #[arg(long, value_name = "N", default_value_t = Resource::VectorSize.default_limit(), help_heading = LIMITS)]
    pub(crate) max_vector: usize,
}

fn parse_shape(text: &str) -> Result<(usize, usize), String> {
    let numbers = text.split_once(['x', 'X']).and_then(|(rows, columns)| rows.parse().ok().zip(columns.parse().ok()));
    numbers.ok_or_else(|| "give rows and columns, as in 7x500".into())
}

/// Named values that the processes of a cluster, and a job and its checkpoint, must share.
pub(crate) type Settings = Vec<(String, String)>;

pub(crate) fn setting(name: &str, value: Option<impl ToString>) -> (String, String) {
    (name.to_owned(), value.map_or_else(|| "not set".into(), |value| value.to_string()))
}

impl QueryArgs {
    pub(crate) fn expr(&self, flag: &str, sql: &str) -> Result<Expr, Failure> {
        Expr::parse_with_max_depth(sql, self.max_depth)
            .map_err(|error| Failure::Invalid(format!("{flag}: {}", Failure::from(error))))
    }

    pub(crate) fn window(&self) -> Result<Window, Failure> {
        let window = match self.window.as_deref().map(|text| (text, text.trim().parse::<u64>())) {
            None => Window::All,
            Some((_, Ok(rows))) => Window::Rows(rows),
            Some((text, Err(_))) if text.ends_with(char::is_alphabetic) => {
                Window::Span(self.input.span("--window", text)?)
            }
            Some((text, Err(_))) => {
                return Err(Failure::Invalid(format!(
                    "--window {text:?} is neither a number of rows nor a time such as 7d"
                )));
            }
        };
        if matches!(window, Window::Rows(0) | Window::Span(0)) {
            Err(Failure::Invalid("--window cannot be 0".into()))
        } else {
            Ok(window)
        }
    }

    pub(crate) fn first_tick(&self) -> Result<Option<Tick>, Failure> {
        self.from.as_deref().map(|text| self.input.tick("--from", text)).transpose()
    }

    pub(crate) fn filter(&self) -> Result<Option<Expr>, Failure> {
        self.filter.as_deref().map(|sql| self.expr("--where", sql)).transpose()
    }

    pub(crate) fn accuracy(&self) -> Result<Accuracy, Failure> {
        Ok(Accuracy::new(self.sketch_error, self.sketch_confidence)?.with_seed(self.seed))
    }

    /// A monitor with all of these settings, and no rule yet.
    pub(crate) fn builder(&self) -> Result<MonitorBuilder, Failure> {
        let limits = [
            (Resource::Sites, self.max_sites),
            (Resource::Keys, self.max_keys),
            (Resource::VectorSize, self.max_vector),
        ];
        let mut builder = Monitor::builder().window(self.window()?).accuracy(self.accuracy()?);
        builder = limits.into_iter().fold(builder, |builder, (resource, limit)| builder.limit(resource, limit));
        builder = self.first_tick()?.into_iter().fold(builder, MonitorBuilder::starting_at);
        builder = self.filter()?.into_iter().fold(builder, MonitorBuilder::filter);
        builder =
            self.sketch_size.into_iter().fold(builder, |builder, (depth, width)| builder.sketch_shape(depth, width));
        Ok(if self.by.is_some() { builder.keyed() } else { builder })
    }

    /// How a file is spelled may differ between processes, so only what the answers mean is listed.
    pub(crate) fn settings(&self) -> Settings {
        let unit = self.input.is_timed().then(|| self.input.span("--time-unit", "1").unwrap_or_default());
        vec![
            setting("--site", self.site.as_ref()),
            setting("--sites", self.sites),
            setting("--time", self.input.is_timed().then(|| self.input.time.join(","))),
            setting("--time-unit", unit.map(|nanoseconds| format!("{nanoseconds} ns"))),
            setting("--window", self.window.as_ref()),
            setting("--from", self.from.as_ref()),
            setting("--by", self.by.as_ref()),
            setting("--where", self.filter.as_ref()),
            setting("--sketch-error", Some(self.sketch_error)),
            setting("--sketch-confidence", Some(self.sketch_confidence)),
            setting("--sketch-size", self.sketch_size.map(|(rows, columns)| format!("{rows}x{columns}"))),
            setting("--seed", Some(self.seed)),
        ]
    }
}
