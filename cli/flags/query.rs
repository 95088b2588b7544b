//! The flags that say which rows an expression is over.

use std::path::PathBuf;

use geomon::synopses::Accuracy;
use geomon::{Expr, Resource, Window};

use super::by::By;
use super::input::{InputArgs, InputFlags};
use crate::failure::Failure;
use crate::input::{InputOptions, Labelling, Siting, Timing};
use crate::job::{Query, Settings, parse_expr, parse_window, setting};

pub(super) const SITES: &str = "Sites and windows";
const SYNOPSES: &str = "Synopses";
const LIMITS: &str = "Limits";

#[derive(clap::Args, Clone, Debug)]
pub(crate) struct QueryArgs<I: InputFlags = InputArgs> {
    /// Take settings from a TOML file; flags given here win
    #[arg(long, value_name = "FILE")]
    job: Option<PathBuf>,
    /// The column that names each row's site [default: each input is a site]
    #[arg(long, value_name = "COL", help_heading = SITES)]
    site: Option<String>,
    /// Deal this process's rows to N sites in turn
    #[arg(long, value_name = "N", conflicts_with = "site", value_parser = clap::value_parser!(u32).range(1..), help_heading = SITES)]
    sites: Option<u32>,
    /// The last N rows of each site, or a time such as 90s, 12h or 7d [default: every row so far]
    #[arg(long, value_name = "N|TIME", help_heading = SITES)]
    pub(super) window: Option<String>,
    /// The first tick that is evaluated; earlier rows only fill the windows
    #[arg(long, value_name = "TICK", allow_hyphen_values = true, help_heading = SITES)]
    from: Option<String>,
    /// Answer for each key: a column, or SQL expressions such as "origin, dest" or "unnest(words(text))"
    #[arg(long, value_name = "COL|EXPRESSIONS", help_heading = SITES)]
    by: Option<String>,
    /// Drop other rows before they reach a window
    #[arg(long = "where", value_name = "CONDITION", allow_hyphen_values = true, help_heading = SITES)]
    filter: Option<String>,
    #[command(flatten)]
    input: I,
    /// A synopsis's relative error
    #[arg(long, value_name = "E", default_value_t = Accuracy::default().error(), help_heading = SYNOPSES)]
    sketch_error: f64,
    /// The probability that a synopsis keeps its error
    #[arg(long, value_name = "P", default_value_t = Accuracy::default().confidence(), help_heading = SYNOPSES)]
    sketch_confidence: f64,
    /// An AMS sketch's rows and columns, such as 7x500, in place of its error
    #[arg(long, value_name = "ROWSxCOLUMNS", value_parser = parse_shape, help_heading = SYNOPSES)]
    sketch_size: Option<(usize, usize)>,
    /// Chooses the synopses' hash functions
    #[arg(long, value_name = "N", default_value_t = 0, help_heading = SYNOPSES)]
    seed: u64,
    /// How deeply an expression may nest
    #[arg(long, value_name = "N", default_value_t = Expr::DEFAULT_MAX_DEPTH, help_heading = LIMITS)]
    max_depth: usize,
    /// How many sites a job may have
    #[arg(long, value_name = "N", default_value_t = Resource::Sites.default_limit(), help_heading = LIMITS)]
    max_sites: usize,
    /// How many keys a job may hold at one time
    #[arg(long, value_name = "N", default_value_t = Resource::Keys.default_limit(), help_heading = LIMITS)]
    max_keys: usize,
    /// How many sums, categories and sketch counters an expression may need
    #[arg(long, value_name = "N", default_value_t = Resource::VectorSize.default_limit(), help_heading = LIMITS)]
    max_vector: usize,
}

fn parse_shape(text: &str) -> Result<(usize, usize), String> {
    let numbers = text.split_once(['x', 'X']).and_then(|(rows, columns)| rows.parse().ok().zip(columns.parse().ok()));
    numbers.ok_or_else(|| "give rows and columns, as in 7x500".into())
}

impl<I: InputFlags> QueryArgs<I> {
    pub(crate) fn check(&self) -> Result<(Query, InputOptions), Failure> {
        let mut input = self.input.clone().check()?;
        let siting = match (&self.site, self.sites) {
            (Some(column), _) => Siting::Column(column.clone()),
            (None, Some(sites)) => Siting::InTurn(sites.into()),
            (None, None) => Siting::Inputs,
        };
        let mut query = Query {
            labelling: Labelling { siting, by: None },
            key_parts: Vec::new(),
            is_grouped: false,
            window: self
                .window
                .as_deref()
                .map_or(Ok(Window::All), |text| parse_window("--window", text, &input.timing))?,
            is_timed: input.timing.is_timed(),
            step: None,
            warm_up: None,
            reference: None,
            first_tick: self.from.as_deref().map(|text| input.tick("--from", text)).transpose()?,
            filter: self.filter.as_deref().map(|sql| parse_expr("--where", sql, self.max_depth)).transpose()?,
            accuracy: Accuracy::new(self.sketch_error, self.sketch_confidence)?.with_seed(self.seed),
            sketch_shape: self.sketch_size,
            limits: [
                (Resource::Sites, self.max_sites),
                (Resource::Keys, self.max_keys),
                (Resource::VectorSize, self.max_vector),
            ],
            max_depth: self.max_depth,
            is_typed_by_cells: true,
            time_zone: input.timing.zone.clone(),
            settings: self.settings(&input.timing),
        };
        if let Some(text) = &self.by {
            let (by, hint) = By::read(text, &input, self.max_depth);
            input.hint = hint;
            match by {
                By::Column(name) => query.labelling.by = Some(name),
                By::Expressions(parts) => query.key_parts = parts,
            }
        }
        Ok((query, input))
    }

    fn settings(&self, timing: &Timing) -> Settings {
        vec![
            setting("--site", self.site.as_ref()),
            setting("--sites", self.sites),
            setting("--time", timing.is_timed().then(|| timing.columns.join(","))),
            setting("--time-unit", timing.is_timed().then(|| format!("{} ns", timing.unit_nanos()))),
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
