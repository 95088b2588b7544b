//! A row's cells.

use std::borrow::Cow;
use std::net::IpAddr;
use std::sync::Arc;

use nalgebra::{Dim, IsContiguous, RawStorage, Vector};

/// One cell of a row. NaN, the empty text and `None` are NULL.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Value {
    /// For a column that is read as a number or a condition. Where text is wanted, it is its decimal form.
    Number(f64),
    /// For a column that is read as text.
    Text(Cow<'static, str>),
    /// For the first argument of `list_contains`.
    List(Vec<String>),
    /// A whole number, which is not rounded in a column that is read as [`Kind::Exact`](crate::Kind::Exact) or
    /// [`Kind::Any`](crate::Kind::Any).
    Integer(i128),
    /// Nanoseconds since the start of 1970 in UTC, for a column that is read as [`Kind::Time`](crate::Kind::Time) or
    /// [`Kind::Any`](crate::Kind::Any).
    Time(i128),
}

macro_rules! values {
    ($($kind:ty => |$value:ident| $made:expr),*) => {$(
        impl From<$kind> for Value {
            fn from($value: $kind) -> Self {
                $made
            }
        }
    )*};
}
values!(
    f64 => |number| Self::Number(number),
    f32 => |number| Self::Number(number.into()),
    i8 => |number| Self::Number(number.into()),
    u8 => |number| Self::Number(number.into()),
    i16 => |number| Self::Number(number.into()),
    u16 => |number| Self::Number(number.into()),
    i32 => |number| Self::Number(number.into()),
    u32 => |number| Self::Number(number.into()),
    i64 => |integer| Self::Integer(integer.into()),
    u64 => |integer| Self::Integer(integer.into()),
    usize => |integer| Self::Integer(integer as i128),
    bool => |truth| Self::Number(truth.into()),
    &'static str => |text| Self::Text(text.into()),
    String => |text| Self::Text(text.into()),
    &String => |text| text.clone().into(),
    Arc<str> => |text| text.to_string().into(),
    &Arc<str> => |text| text.to_string().into(),
    IpAddr => |address| address.to_string().into(),
    Vec<String> => |items| Self::List(items)
);

/// A list of texts.
impl<S: AsRef<str>> From<&[S]> for Value {
    fn from(items: &[S]) -> Self {
        Self::List(items.iter().map(|item| item.as_ref().to_owned()).collect())
    }
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Number(f64::NAN), Into::into)
    }
}

pub(super) mod sealed {
    /// A row has cells of just one of these three sorts.
    pub trait Cells {
        const HAS_NAMES: bool = false;

        #[inline(always)]
        fn numbers(&self) -> &[f64] {
            &[]
        }

        #[inline(always)]
        fn mixed(&self) -> &[super::Value] {
            &[]
        }

        /// A struct as JSON, or why it could not be made that.
        #[inline(always)]
        fn named(&self) -> Option<&Result<serde_json::Value, String>> {
            None
        }
    }
}

/// A row's cells: an array, a `Vec` or a slice, of `f64` or of [`Value`]; a nalgebra vector; or a struct's
/// [`Fields`](crate::Fields).
///
/// All but the last go by position: in the order of the [declared](crate::MonitorBuilder::columns) columns, or if none
/// are declared, of the monitor's [own](crate::Monitor::columns).
pub trait Values: sealed::Cells {}

macro_rules! cells {
    ($($sort:ident $cell:ty: $([$($generics:tt)*] $kind:ty),*;)*) => {$($(
        impl<$($generics)*> Values for $kind {}
        impl<$($generics)*> sealed::Cells for $kind {
            #[inline(always)]
            fn $sort(&self) -> &[$cell] {
                self
            }
        }
    )*)*};
}
cells! {
    numbers f64: [const N: usize] [f64; N], [] Vec<f64>, [] &[f64], [] Box<[f64]>, [] Arc<[f64]>;
    mixed Value: [const N: usize] [Value; N], [] Vec<Value>, [] &[Value];
}

impl<D: Dim, S: RawStorage<f64, D> + IsContiguous> Values for Vector<f64, D, S> {}

impl<D: Dim, S: RawStorage<f64, D> + IsContiguous> sealed::Cells for Vector<f64, D, S> {
    #[inline(always)]
    fn numbers(&self) -> &[f64] {
        self.as_slice()
    }
}
