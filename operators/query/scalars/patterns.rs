//! Tests of text against patterns: `LIKE`, words and regular expressions.

use regex::{Captures, Regex, RegexBuilder};

use super::texts::check_growth;
use super::values::count;
use crate::query::kernel::Parameter::{RegexOptions, WholeRegex};
use crate::query::kernel::{Computed, Operands, Parameter, RowFunction, Type, give};

const TEXT: Parameter = Parameter::Of(Type::Text);
const NUMBER: Parameter = Parameter::Of(Type::Number);
const REGEX: Parameter = Parameter::Regex;

pub(in crate::query) static FUNCTIONS: &[RowFunction] = &[
    RowFunction::new("like_escape", &[TEXT, TEXT, TEXT], Type::Condition, like_with_escape),
    RowFunction::total("regexp_matches", &[TEXT, REGEX, RegexOptions], Type::Condition, is_match).needing(2),
    RowFunction::total("regexp_full_match", &[TEXT, WholeRegex, RegexOptions], Type::Condition, is_match).needing(2),
    RowFunction::new("regexp_extract", &[TEXT, REGEX, NUMBER, RegexOptions], Type::Text, extract).needing(2),
    RowFunction::new("regexp_replace", &[TEXT, REGEX, TEXT, RegexOptions], Type::Text, replace).needing(3),
];

/// SQL's `LIKE`: `%` is any run of characters and `_` any one. After `escape`, a character stands for itself.
pub(in crate::query) fn like(text: &str, pattern: &str, escape: Option<char>) -> bool {
    let mut text = text.chars();
    let mut pattern = pattern.chars();
    // Only the latest `%` ever needs to take more.
    let mut retry = None;
    loop {
        let mut wanted = pattern.next();
        let is_escaped = wanted.is_some() && wanted == escape;
        if is_escaped {
            wanted = pattern.next().or(escape);
        } else if wanted == Some('%') {
            retry = Some((text.clone(), pattern.clone()));
            continue;
        }
        match (wanted, text.next(), &mut retry) {
            (None, None, _) => return true,
            (Some(wanted), Some(found), _) if (wanted == '_' && !is_escaped) || wanted == found => {}
            (_, Some(_), Some((rest, after))) => {
                rest.next();
                text = rest.clone();
                pattern = after.clone();
            }
            _ => return false,
        }
    }
}

fn like_with_escape<'a>(x: &Operands<'a>) -> Computed<'a> {
    let mut characters = x.text(2).chars();
    let escape = characters.next();
    if characters.next().is_some() {
        return Err("ESCAPE takes one character".to_owned());
    }
    give(like(x.text(0), x.text(1), escape))
}

/// The runs of letters and digits.
fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty())
}

/// Visits each word in lower case. `lowered` is working space.
#[inline]
pub(in crate::query) fn for_each_lowered_word(text: &str, lowered: &mut String, mut visit: impl FnMut(&str)) {
    if !text.is_ascii() {
        for word in words(text) {
            lower_into(word, lowered);
            visit(lowered);
        }
        return;
    }
    // Such a text is lowered all at once, and split without being decoded.
    lower_into(text, lowered);
    let mut start = 0;
    for word in lowered.as_bytes().split(|byte| !matches!(byte, b'a'..=b'z' | b'0'..=b'9')) {
        if !word.is_empty() {
            visit(&lowered[start..start + word.len()]);
        }
        start += word.len() + 1;
    }
}

/// Makes `lowered` what `word.to_lowercase()` would give, nearly always without allocating.
fn lower_into(word: &str, lowered: &mut String) {
    lowered.clear();
    if word.is_ascii() {
        lowered.push_str(word);
        lowered.make_ascii_lowercase();
    } else if word.contains('Σ') {
        // The one letter whose lower case depends on its place in the word.
        lowered.push_str(&word.to_lowercase());
    } else {
        lowered.extend(word.chars().flat_map(char::to_lowercase));
    }
}

/// `word` is in lower case.
pub(in crate::query) fn has_word(text: &str, word: &str) -> bool {
    let same =
        |found: &str| if found.is_ascii() { found.eq_ignore_ascii_case(word) } else { found.to_lowercase() == word };
    words(text).any(same)
}

/// `options` are DuckDB's letters.
pub(in crate::query) fn build_regex(pattern: &str, options: &str, is_whole: bool) -> Result<Regex, String> {
    let mut source = if options.contains('l') { regex::escape(pattern) } else { with_ascii_classes(pattern) };
    let build = |source: &str| {
        let mut builder = RegexBuilder::new(source);
        for option in options.chars() {
            match option {
                'i' | 'c' => _ = builder.case_insensitive(option == 'i'),
                's' | 'm' | 'n' | 'p' => _ = builder.dot_matches_new_line(option == 's'),
                'g' | 'l' => {}
                _ => return Err(format!("{option:?} is not one of the options c, i, l, m, n, p, s and g")),
            }
        }
        // The last line of the message is the cause. Those before it repeat the pattern.
        builder.build().map_err(|error| {
            let cause = error.to_string().lines().last().unwrap_or_default().replace("error: ", "");
            format!("this is not a regular expression: {cause}")
        })
    };
    // On its own first, since `a)(b` would pass inside parentheses.
    let regex = build(&source)?;
    if !is_whole {
        return Ok(regex);
    }
    source = format!("^(?:{source})$");
    build(&source)
}

/// In DuckDB `\w` and its like take only ASCII, where this crate's would take all of Unicode.
fn with_ascii_classes(pattern: &str) -> String {
    let mut translated = String::new();
    let mut characters = pattern.chars();
    while let Some(character) = characters.next() {
        if character != '\\' {
            translated.push(character);
            continue;
        }
        match characters.next() {
            Some('d') => translated.push_str("[[:digit:]]"),
            Some('D') => translated.push_str("[[:^digit:]]"),
            Some('s') => translated.push_str("[[:space:]]"),
            Some('S') => translated.push_str("[[:^space:]]"),
            Some('w') => translated.push_str("[[:word:]]"),
            Some('W') => translated.push_str("[[:^word:]]"),
            Some('b') => translated.push_str(r"(?-u:\b)"),
            // To this crate these two would be the edges of a word.
            Some(sign @ ('<' | '>')) => translated.push(sign),
            other => translated.extend(['\\'].into_iter().chain(other)),
        }
    }
    translated
}

fn is_match<'a>(x: &Operands<'a>) -> Computed<'a> {
    give(x.regex.map(|regex| regex.is_match(x.text(0))))
}

/// The empty text where there is no match.
fn extract<'a>(x: &Operands<'a>) -> Computed<'a> {
    let group = if x.values.len() > 2 { count(x.get(2))? } else { 0 };
    let found = match usize::try_from(group) {
        Ok(0) => x.regex.and_then(|regex| regex.find(x.text(0))),
        Ok(group) => x.regex.and_then(|regex| regex.captures(x.text(0))?.get(group)),
        Err(_) => return Err(format!("a regular expression has no group {group}")),
    };
    give(found.map_or("", |found| found.as_str()))
}

/// Replaces the first match, or with the option `g` each.
fn replace<'a>(x: &Operands<'a>) -> Computed<'a> {
    let text = x.text(0);
    let most = if x.text(3).contains('g') { usize::MAX } else { 1 };
    let mut replaced = String::new();
    let mut copied = 0;
    for groups in x.regex.into_iter().flat_map(|regex| regex.captures_iter(text)).take(most) {
        let found = groups.get_match();
        replaced.push_str(&text[copied..found.start()]);
        expand(x.text(2), &groups, &mut replaced);
        copied = found.end();
        check_growth(replaced.len().saturating_sub(text.len()))?;
    }
    give(replaced + &text[copied..])
}

/// In a replacement, `\1` is the first group and `\\` a backslash.
fn expand(replacement: &str, groups: &Captures, into: &mut String) {
    let mut characters = replacement.chars();
    while let Some(character) = characters.next() {
        let escaped = if character == '\\' { characters.next() } else { None };
        match escaped.and_then(|digit| digit.to_digit(10)) {
            Some(group) => into.push_str(groups.get(group as usize).map_or("", |found| found.as_str())),
            None => into.push(escaped.unwrap_or(character)),
        }
    }
}
