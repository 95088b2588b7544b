//! Functions of text. Places and lengths count characters, from 1.

use super::values::count;
use crate::query::datum::Datum;
use crate::query::kernel::Parameter::Spelled;
use crate::query::kernel::{Computed, Operands, Parameter, RowFunction, Type, give};

const TEXT: Parameter = Parameter::Of(Type::Text);
const NUMBER: Parameter = Parameter::Of(Type::Number);
/// The most bytes that padding, repeating or replacing may make of a shorter text.
const LONGEST_BUILT: usize = 1 << 20;

pub(in crate::query) static FUNCTIONS: &[RowFunction] = &[
    RowFunction::total("lower", &[TEXT], Type::Text, |x| give(x.text(0).to_lowercase())),
    RowFunction::total("upper", &[TEXT], Type::Text, |x| give(upper(x.text(0)))),
    RowFunction::total("reverse", &[TEXT], Type::Text, |x| give(x.text(0).chars().rev().collect::<String>())),
    RowFunction::total("length", &[TEXT], Type::Number, |x| give(x.text(0).chars().count())),
    RowFunction::total("strlen", &[TEXT], Type::Number, |x| give(x.text(0).len())),
    RowFunction::total("contains", &[TEXT, TEXT], Type::Condition, |x| give(x.text(0).contains(x.text(1)))),
    RowFunction::total("starts_with", &[TEXT, TEXT], Type::Condition, |x| give(x.text(0).starts_with(x.text(1)))),
    RowFunction::total("ends_with", &[TEXT, TEXT], Type::Condition, |x| give(x.text(0).ends_with(x.text(1)))),
    RowFunction::total("strpos", &[TEXT, TEXT], Type::Number, position),
    RowFunction::total("trim", &[TEXT, TEXT], Type::Text, |x| give(x.text(0).trim_matches(trimmed(x)))).needing(1),
    RowFunction::total("ltrim", &[TEXT, TEXT], Type::Text, |x| give(x.text(0).trim_start_matches(trimmed(x))))
        .needing(1),
    RowFunction::total("rtrim", &[TEXT, TEXT], Type::Text, |x| give(x.text(0).trim_end_matches(trimmed(x)))).needing(1),
    RowFunction::new("substring", &[TEXT, NUMBER, NUMBER], Type::Text, substring).needing(2),
    RowFunction::new("left", &[TEXT, NUMBER], Type::Text, |x| give(between(x.text(0), 0, taken(x)?))),
    RowFunction::new("right", &[TEXT, NUMBER], Type::Text, right),
    RowFunction::new("split_part", &[TEXT, TEXT, NUMBER], Type::Text, split_part),
    RowFunction::new("replace", &[TEXT, TEXT, TEXT], Type::Text, replace),
    RowFunction::new("repeat", &[TEXT, NUMBER], Type::Text, repeat),
    RowFunction::new("lpad", &[TEXT, NUMBER, TEXT], Type::Text, |x| pad(x, |kept, filler| filler + kept)),
    RowFunction::new("rpad", &[TEXT, NUMBER, TEXT], Type::Text, |x| pad(x, |kept, filler| kept.to_owned() + &filler)),
    RowFunction::total("append", &[Spelled, Spelled], Type::Text, |x| give(known_texts(x.values).concat())),
    RowFunction::total("concat", &[Spelled], Type::Text, |x| give(known_texts(x.values).concat())).variadic(),
    RowFunction::total("concat_ws", &[Spelled, Spelled], Type::Text, |x| {
        give(x.optional_text(0).map(|separator| known_texts(&x.values[1..]).join(separator)))
    })
    .variadic(),
];

/// Each letter stays one letter, so the length does not change.
fn upper(text: &str) -> String {
    let capital = |letter: char| match letter.to_uppercase() {
        mut one if one.len() == 1 => one.next().unwrap_or(letter),
        _ if letter == 'ß' => 'ẞ',
        _ => letter,
    };
    text.chars().map(capital).collect()
}

fn position<'a>(x: &Operands<'a>) -> Computed<'a> {
    let text = x.text(0);
    give(text.find(x.text(1)).map_or(0, |start| text[..start].chars().count() + 1))
}

/// The characters given, or else spaces, which a tab is not.
fn trimmed<'a>(x: &Operands<'a>) -> impl Fn(char) -> bool + 'a {
    let given = x.optional_text(1);
    move |found| given.map_or(found.is_whitespace() && !found.is_control(), |given| given.contains(found))
}

fn length(text: &str) -> i64 {
    text.chars().count() as i64
}

/// The characters from place `start` up to `end`, counted from 0, as far as the text has them.
fn between(text: &str, start: i64, end: i64) -> &str {
    let offset = |place: i64| text.char_indices().nth(place.max(0) as usize).map_or(text.len(), |(offset, _)| offset);
    &text[offset(start)..offset(end.max(start))]
}

/// A negative start counts from the end, and a negative length takes what comes before the start.
fn substring<'a>(x: &Operands<'a>) -> Computed<'a> {
    let text = x.text(0);
    let first = count(x.get(1))?;
    let start = if first < 0 { length(text) + first } else { first - 1 };
    let end = if x.values.len() > 2 { start + count(x.get(2))? } else { i64::MAX };
    give(between(text, start.min(end), start.max(end)))
}

/// How many characters `left` and `right` take. A negative number says how many to leave.
fn taken(x: &Operands) -> Result<i64, String> {
    let wanted = count(x.get(1))?;
    Ok(if wanted < 0 { (length(x.text(0)) + wanted).max(0) } else { wanted })
}

fn right<'a>(x: &Operands<'a>) -> Computed<'a> {
    give(between(x.text(0), length(x.text(0)) - taken(x)?, i64::MAX))
}

fn split_part<'a>(x: &Operands<'a>) -> Computed<'a> {
    give(item_at(split(x.text(0), x.text(1)), count(x.get(2))?).unwrap_or_default())
}

/// With no separator, each character is a part.
pub(in crate::query) fn split<'a>(text: &'a str, separator: &'a str) -> impl Iterator<Item = &'a str> {
    text.split(separator).filter(|part| !(separator.is_empty() && part.is_empty()))
}

/// A negative place counts from the end.
pub(in crate::query) fn item_at<'a>(mut items: impl Iterator<Item = &'a str>, place: i64) -> Option<&'a str> {
    let skipped = usize::try_from(place.unsigned_abs()).ok()?.checked_sub(1)?;
    if place > 0 { items.nth(skipped) } else { Vec::from_iter(items).into_iter().nth_back(skipped) }
}

fn replace<'a>(x: &Operands<'a>) -> Computed<'a> {
    let [text, old, new] = [0, 1, 2].map(|place| x.text(place));
    if old.is_empty() {
        return give(text);
    }
    if new.len() > old.len() {
        check_growth(text.matches(old).count().saturating_mul(new.len() - old.len()))?;
    }
    give(text.replace(old, new))
}

fn repeat<'a>(x: &Operands<'a>) -> Computed<'a> {
    let times = count(x.get(1))?.max(0) as usize;
    check_growth(x.text(0).len().saturating_mul(times))?;
    give(x.text(0).repeat(times))
}

fn pad<'a>(x: &Operands<'a>, join: fn(&str, String) -> String) -> Computed<'a> {
    let wanted = count(x.get(1))?.max(0);
    let kept = between(x.text(0), 0, wanted);
    let missing = (wanted - length(kept)) as usize;
    check_growth(missing)?;
    give(join(kept, x.text(2).chars().cycle().take(missing).collect()))
}

pub(super) fn check_growth(bytes: usize) -> Result<(), String> {
    if bytes <= LONGEST_BUILT { Ok(()) } else { Err(format!("a text grows past the limit of {LONGEST_BUILT} bytes")) }
}

fn known_texts<'a>(values: &[Datum<'a>]) -> Vec<&'a str> {
    values.iter().filter_map(|value| if let Datum::Text(text) = *value { Some(text) } else { None }).collect()
}
