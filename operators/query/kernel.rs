//! The form of a function that applies to rows, and not to aggregates.

use std::fmt;

use jiff::tz::TimeZone;
use regex::Regex;

use super::datum::Datum;

/// The type of an expression on rows, or the one that its context asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Type {
    /// A double.
    Number,
    /// A number that is not rounded if it is whole.
    Exact,
    /// 0, 1 or NULL.
    Condition,
    Text,
    Time,
    /// Of texts.
    List,
    /// Each cell has a type of its own.
    Any,
}

impl Type {
    /// Whether its values are held as doubles, and not as [`Datum`]s.
    pub(super) fn is_double(self) -> bool {
        matches!(self, Self::Number | Self::Condition)
    }
}

/// What a function takes in one place.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Parameter {
    Of(Type),
    /// A value of any type, as text.
    Spelled,
    /// A literal that names a unit of time.
    Unit,
    /// A literal regular expression.
    Regex,
    /// The same, which has to match the whole text.
    WholeRegex,
    /// A literal with the letters of that expression's options.
    RegexOptions,
}

/// No two have the same name. Durable names hold it, so it must keep its meaning.
pub(crate) struct RowFunction {
    pub(super) name: &'static str,
    pub(super) takes: &'static [Parameter],
    /// How many arguments it needs at least, and takes at most. The last parameter stands for any beyond the list.
    pub(super) fewest: usize,
    pub(super) most: usize,
    pub(super) gives: Type,
    pub(super) kernel: Kernel,
    /// Whether some row may be bad for it. A job in which none can be need not look for such rows.
    pub(super) can_fault: bool,
    /// Whether it rounds its first argument, and so never falls as that rises.
    pub(super) is_rounding: bool,
    /// For a function from times to numbers: the one back, which its name stands for where a time is wanted.
    pub(super) inverse: Option<&'static Self>,
}

#[derive(Clone, Copy)]
pub(crate) enum Kernel {
    /// Must give NaN for NaN. A result that is not finite is NULL.
    Double(fn(f64) -> f64),
    /// It is not called where an argument is NULL, since the result then is.
    Strict(Compute),
    SeesNulls(Compute),
    /// A strict one of two numbers. On doubles the second does the same, while its result is too small to be rounded.
    Arithmetic(Compute, fn(f64, f64) -> f64),
}

pub(crate) type Compute = for<'a> fn(&Operands<'a>) -> Computed<'a>;
/// A value, or what is wrong with the row.
pub(crate) type Computed<'a> = Result<Output<'a>, String>;

impl RowFunction {
    pub(super) const fn new(name: &'static str, takes: &'static [Parameter], gives: Type, compute: Compute) -> Self {
        Self {
            name,
            takes,
            fewest: takes.len(),
            most: takes.len(),
            gives,
            kernel: Kernel::Strict(compute),
            can_fault: true,
            is_rounding: false,
            inverse: None,
        }
    }

    /// One that has a value for any arguments of its types.
    pub(super) const fn total(name: &'static str, takes: &'static [Parameter], gives: Type, compute: Compute) -> Self {
        Self { can_fault: false, ..Self::new(name, takes, gives, compute) }
    }

    pub(super) const fn arithmetic(name: &'static str, compute: Compute, on_doubles: fn(f64, f64) -> f64) -> Self {
        let takes = &[Parameter::Of(Type::Exact), Parameter::Of(Type::Exact)];
        Self { kernel: Kernel::Arithmetic(compute, on_doubles), ..Self::new(name, takes, Type::Exact, compute) }
    }

    pub(super) const fn of_double(name: &'static str, compute: fn(f64) -> f64) -> Self {
        let takes = &[Parameter::Of(Type::Number)];
        Self {
            name,
            takes,
            fewest: 1,
            most: 1,
            gives: Type::Number,
            kernel: Kernel::Double(compute),
            can_fault: false,
            is_rounding: false,
            inverse: None,
        }
    }

    /// Lets all but so many arguments be left out.
    pub(super) const fn needing(self, fewest: usize) -> Self {
        Self { fewest, ..self }
    }

    pub(super) const fn rounding(self) -> Self {
        Self { is_rounding: true, ..self }
    }

    pub(super) const fn with_inverse(self, inverse: &'static Self) -> Self {
        Self { inverse: Some(inverse), ..self }
    }

    /// Lets the last argument be repeated, and any be NULL.
    pub(super) const fn variadic(self) -> Self {
        let Kernel::Strict(compute) = self.kernel else { return self };
        Self { most: usize::MAX, kernel: Kernel::SeesNulls(compute), ..self }
    }

    pub(super) fn parameter(&self, place: usize) -> Parameter {
        self.takes[place.min(self.takes.len() - 1)]
    }
}

impl PartialEq for RowFunction {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl fmt::Debug for RowFunction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

/// One row's arguments. One that was left out is NULL.
pub(crate) struct Operands<'a> {
    pub(super) values: &'a [Datum<'a>],
    /// Just if the function takes one.
    pub(super) regex: Option<&'a Regex>,
    pub(super) zone: &'a TimeZone,
}

impl<'a> Operands<'a> {
    #[inline]
    pub(super) fn get(&self, place: usize) -> Datum<'a> {
        self.values.get(place).copied().unwrap_or(Datum::Null)
    }

    /// `None` if it was left out.
    #[inline]
    pub(super) fn optional_text(&self, place: usize) -> Option<&'a str> {
        if let Datum::Text(text) = self.get(place) { Some(text) } else { None }
    }

    #[inline]
    pub(super) fn text(&self, place: usize) -> &'a str {
        self.optional_text(place).unwrap_or_default()
    }
}

pub(crate) enum Output<'a> {
    Datum(Datum<'a>),
    Built(String),
}

macro_rules! outputs {
    ($($kind:ty => |$value:ident| $made:expr;)*) => {$(
        impl<'a> From<$kind> for Output<'a> {
            #[inline]
            fn from($value: $kind) -> Self {
                $made
            }
        }
    )*};
}
outputs! {
    Datum<'a> => |datum| Self::Datum(datum);
    f64 => |number| Self::Datum(Datum::Number(number));
    bool => |truth| Self::Datum(Datum::Number(truth.into()));
    i128 => |integer| Self::Datum(Datum::Integer(integer));
    usize => |count| Self::Datum(Datum::Number(count as f64));
    &'a str => |text| Self::Datum(Datum::Text(text));
    String => |text| Self::Built(text);
}

impl<'a, T: Into<Output<'a>>> From<Option<T>> for Output<'a> {
    #[inline]
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Datum(Datum::Null), Into::into)
    }
}

/// What a kernel returns for a value.
#[inline]
pub(super) fn give<'a>(value: impl Into<Output<'a>>) -> Computed<'a> {
    Ok(value.into())
}
