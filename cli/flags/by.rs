//! What `--by` means: a column of that exact name, or else one or more expressions.

use geomon::{Expr, Monitor, Rule};

use crate::failure::Failure;
use crate::input::{Hint, InputOptions, Search, has_column, quoted};

/// Where each row's key comes from.
pub(super) enum By {
    Column(String),
    /// At least one.
    Expressions(Vec<Expr>),
}

impl By {
    /// With what to say if a column that this reading needs turns out to be missing.
    pub(super) fn read(text: &str, input: &InputOptions, max_depth: usize) -> (Self, Option<Hint>) {
        let column = Self::Column(text.to_owned());
        if is_made_of(text, "_.") {
            return (column, None);
        }
        let about_column = |advice| Some(Hint { names: vec![text.to_owned()], advice });
        let (parts, names) = match key_expressions(text, max_depth) {
            Ok(found) => found,
            Err(failure) => return (column, about_column(format!("Nor can --by take it as an expression: {failure}"))),
        };

        // Such as c-ip or km/h, which are far more often columns than arithmetic.
        let looks_like_a_name = is_made_of(text, "_.-/");
        let search = if looks_like_a_name { Search::AllRows } else { Search::FirstRows };
        if has_column(input, text, search).unwrap_or(looks_like_a_name) {
            let advice = format!("For --by to take it as an expression, write {}.", quoted(format!("({text})")));
            return (column, about_column(advice));
        }
        let advice = format!(
            "--by took {} as SQL. There a column with such a name needs double quotes, as in --by '\"a, b\"'.",
            quoted(text)
        );
        (Self::Expressions(parts), Some(Hint { names, advice }))
    }
}

/// Whether it has only letters, digits and these signs.
fn is_made_of(text: &str, signs: &str) -> bool {
    text.chars().all(|c| c.is_alphanumeric() || signs.contains(c))
}

/// The parts of a key, if they make one, and the columns that they read.
fn key_expressions(text: &str, max_depth: usize) -> Result<(Vec<Expr>, Vec<String>), Failure> {
    let parts = Expr::parse_list_with_max_depth(text, max_depth)?;
    let reads_nothing = Rule::parse("count(*) > 0")?;
    let trial = Monitor::builder().rule(reads_nothing).typed_by_cells().keyed_by(parts.clone());
    // A key with ntile_of cannot be compiled until the reference has been read.
    let mut columns = trial.reference_columns()?;
    if columns.is_empty() {
        columns = trial.build()?.columns().to_vec();
    }
    Ok((parts, columns.into_iter().map(|(name, _)| name).collect()))
}
