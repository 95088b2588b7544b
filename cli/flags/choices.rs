//! The words that flags take.

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use geomon::Strategy;

/// A parser for one of some values, each with its name and then its other spellings.
pub(super) fn one_of<T: Copy + Send + Sync + 'static>(
    choices: &'static [(T, &'static [&'static str])],
) -> impl TypedValueParser<Value = T> {
    let possible = choices.iter().map(|(_, names)| PossibleValue::new(names[0]).aliases(&names[1..]));
    PossibleValuesParser::new(possible).try_map(move |word| {
        let choice = choices.iter().find(|(_, names)| names.contains(&word.as_str()));
        choice.map(|(value, _)| *value).ok_or("there is no such choice")
    })
}

pub(crate) fn strategy(name: &str) -> Result<Strategy, String> {
    let found = Strategy::ALL.iter().copied().find(|strategy| strategy.name() == name);
    found.ok_or_else(|| format!("there is no strategy {name}"))
}

pub(crate) fn strategy_parser() -> impl TypedValueParser<Value = Strategy> {
    PossibleValuesParser::new(Strategy::ALL.iter().map(|strategy| strategy.name())).try_map(|name| strategy(&name))
}
