//! Pieces of SQL-like text that can be read in only one way, and that stay short however they are combined.

use xxhash_rust::xxh3::xxh3_128;

use crate::geometry::{Relation, Unary};
use crate::query::lookback::{Length, Lookback};
use crate::query::operator::{Binding, operator_of, opposite_of};

/// A phrase of more bytes than this is replaced by its hash. It is part of the stored format.
const LONGEST: usize = 240;

/// Its text has at most [`LONGEST`] bytes and no control characters. Phrases sort by their texts.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Phrase {
    text: String,
    binding: Binding,
}

impl Phrase {
    fn new(text: String, binding: Binding) -> Self {
        if text.len() <= LONGEST {
            return Self { text, binding };
        }
        // Nothing else has a `#` outside quotes.
        Self { text: format!("#{:032x}", xxh3_128(text.as_bytes())), binding: Binding::Atom }
    }

    pub(super) fn into_text(self) -> String {
        self.text
    }

    pub(super) fn word(word: &str) -> Self {
        Self::new(word.to_owned(), Binding::Atom)
    }

    /// The shortest digits that give the number back. A negative one is in parentheses, unlike a negation.
    pub(super) fn number(number: f64) -> Self {
        if number.is_nan() {
            return Self::word("NULL");
        }
        let is_plain = number == 0.0 || (1e-6..1e16).contains(&number.abs());
        let digits = if is_plain { format!("{number}") } else { format!("{number:e}") };
        let text = if number.is_sign_negative() { format!("({digits})") } else { digits };
        Self::new(text, Binding::Atom)
    }

    pub(super) fn length(length: Length) -> Self {
        match length {
            Length::Of(window) => Self::word(&Lookback::of(window).to_string()),
            Length::Nanos(nanos) => Self::word(&format!("{nanos} ns")),
        }
    }

    pub(super) fn counts(counts: &[(u64, i64)]) -> Self {
        let listed: Vec<String> = counts.iter().map(|(item, count)| format!("{item}: {count}")).collect();
        Self::word(&format!("{{{}}}", listed.join(", ")))
    }

    pub(super) fn literal(text: &str) -> Self {
        Self::new(quoted(text, '\''), Binding::Atom)
    }

    pub(super) fn column(name: &str) -> Self {
        Self::new(quoted(name, '"'), Binding::Atom)
    }

    pub(super) fn read_as(&self, kind: &str) -> Self {
        Self::new(format!("{}::{kind}", self.text), Binding::Atom)
    }

    pub(super) fn call<'a>(function: &str, args: impl IntoIterator<Item = &'a Self>) -> Self {
        let args: Vec<&str> = args.into_iter().map(|arg| arg.text.as_str()).collect();
        Self::new(format!("{function}({})", args.join(", ")), Binding::Atom)
    }

    pub(super) fn unary(function: Unary, arg: &Self) -> Self {
        match function.name() {
            Ok(name) => Self::call(name, [arg]),
            // Not `pow`, which may round otherwise.
            Err(exponent) => Self::call("power", [arg, &Self::number(exponent)]),
        }
    }

    pub(super) fn logarithm(base: f64, arg: &Self) -> Self {
        Self::call(&format!("log{base}"), [arg])
    }

    /// A call of an aggregate with a `FILTER`.
    pub(super) fn filtered(&self, condition: &Self) -> Self {
        Self::new(format!("{} FILTER (WHERE {})", self.text, condition.text), Binding::Atom)
    }

    pub(super) fn case(condition: &Self, then: &Self, otherwise: &Self) -> Self {
        let text = format!("CASE WHEN {} THEN {} ELSE {} END", condition.text, then.text, otherwise.text);
        Self::new(text, Binding::Atom)
    }

    /// Operators group from the left, except for tests, which do not group at all.
    pub(super) fn infix(left: &Self, operator: &str, right: &Self, binding: Binding) -> Self {
        let groups = left.binding == binding && binding != Binding::Test;
        let left = if groups { left.text.clone() } else { left.inside(binding) };
        Self::new(format!("{left} {operator} {}", right.inside(binding)), binding)
    }

    pub(super) fn comparison(left: &Self, relation: Relation, right: &Self) -> Self {
        Self::infix(left, operator_of(relation), right, Binding::Test)
    }

    /// The same as `NOT` of [`Self::comparison`], in the words that a user would have written.
    pub(super) fn opposite_comparison(left: &Self, relation: Relation, right: &Self) -> Self {
        Self::infix(left, opposite_of(relation), right, Binding::Test)
    }

    /// `None` if there are no conditions.
    pub(super) fn all_of(conditions: &[Self]) -> Option<Self> {
        match conditions {
            [] => None,
            [only] => Some(only.clone()),
            _ => {
                let parts: Vec<String> = conditions.iter().map(|condition| condition.inside(Binding::And)).collect();
                Some(Self::new(parts.join(" AND "), Binding::And))
            }
        }
    }

    pub(super) fn negative(&self) -> Self {
        Self::new(format!("-{}", self.inside(Binding::Product)), Binding::Atom)
    }

    pub(super) fn denied(&self) -> Self {
        Self::new(format!("NOT {}", self.inside(Binding::Test)), Binding::Not)
    }

    pub(super) fn null_test(&self) -> Self {
        Self::new(format!("{} IS NULL", self.inside(Binding::Test)), Binding::Test)
    }

    pub(super) fn known_test(&self) -> Self {
        Self::new(format!("{} IS NOT NULL", self.inside(Binding::Test)), Binding::Test)
    }

    /// The text as an operand of an operator that binds this tightly.
    fn inside(&self, binding: Binding) -> String {
        if self.binding > binding { self.text.clone() } else { format!("({})", self.text) }
    }
}

/// Quotes as SQL does, and also escapes control characters, since names appear in messages.
fn quoted(text: &str, quote: char) -> String {
    let mut quoted = String::from(quote);
    for character in text.chars() {
        if character == quote || character == '\\' {
            quoted.extend([character, character]);
        } else if character.is_control() {
            quoted.push_str(&format!("\\x{:02x}", u32::from(character)));
        } else {
            quoted.push(character);
        }
    }
    quoted.push(quote);
    quoted
}
