//! Names of sites and keys.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::synopses::Item;

/// A site's or key's text, with the number that stands for it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Name {
    pub(crate) id: u64,
    pub(crate) text: Arc<str>,
}

/// What can name a site or a key: text, an integer or a network address. [`IntoLabel`] adds tuples.
///
/// Labels are told apart by [`Label::id`] alone, which for text is a 64-bit hash.
pub trait Label: fmt::Display {
    /// The number that stands for this label, the same in every process and release.
    fn id(&self) -> u64;
}

impl Label for str {
    #[inline]
    fn id(&self) -> u64 {
        Item::from(self).to_hash()
    }
}

impl<L: Label + ?Sized> Label for &L {
    #[inline]
    fn id(&self) -> u64 {
        (**self).id()
    }
}

macro_rules! labels {
    ($($kind:ty),* => |$label:ident| $id:expr) => {$(
        impl Label for $kind {
            #[inline]
            fn id(&self) -> u64 {
                let $label = self;
                $id
            }
        }
    )*};
}
labels!(String, Arc<str>, Box<str> => |text| str::id(text));
labels!(u64 => |number| *number);
labels!(u8, u16, u32 => |number| (*number).into());
labels!(usize, i8, i16, i32, i64 => |number| *number as u64);
labels!(Ipv4Addr => |address| Item::from(u64::from(address.to_bits())).to_hash());
labels!(Ipv6Addr => |address| joined((address.to_bits() >> 64) as u64, address.to_bits() as u64));
labels!(SocketAddr => |socket| joined(socket.ip().id(), socket.port().into()));
labels!(IpAddr => |address| match address {
    IpAddr::V4(address) => address.id(),
    IpAddr::V6(address) => address.id(),
});

fn joined(first: u64, second: u64) -> u64 {
    Item::from(first).and(second).to_hash()
}

/// A [`Label`], or a tuple of two to four. A tuple's text is its parts' joined by ", ", and it is told from others by
/// its parts, not by that text.
///
/// ```
/// use geomon::{IntoLabel, Label};
///
/// assert_eq!(("eu", 7).into_label().to_string(), "eu, 7");
/// assert_ne!(("a, b", "c").into_label().id(), ("a", "b, c").into_label().id());
/// ```
pub trait IntoLabel: sealed::Sealed {
    /// What it becomes.
    type Label: Label;

    /// A label is itself.
    fn into_label(self) -> Self::Label;
}

mod sealed {
    pub trait Sealed {}

    /// Two labels as one.
    pub struct Pair<A, B>(pub(super) A, pub(super) B);
}

use sealed::Pair;

impl<A: Label, B: Label> Label for Pair<A, B> {
    #[inline]
    fn id(&self) -> u64 {
        joined(self.0.id(), self.1.id())
    }
}

impl<A: Label, B: Label> fmt::Display for Pair<A, B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, {}", self.0, self.1)
    }
}

macro_rules! into_labels {
    ($([$($part:ident),*] $kind:ty => $label:ty, |$parts:pat_param| $made:expr;)*) => {$(
        impl<$($part: Label),*> sealed::Sealed for $kind {}
        impl<$($part: Label),*> IntoLabel for $kind {
            type Label = $label;

            #[inline(always)]
            fn into_label(self) -> $label {
                let $parts = self;
                $made
            }
        }
    )*};
}
into_labels! {
    [A] A => A, |label| label;
    [A, B] (A, B) => Pair<A, B>, |(a, b)| Pair(a, b);
    [A, B, C] (A, B, C) => Pair<Pair<A, B>, C>, |(a, b, c)| Pair(Pair(a, b), c);
    [A, B, C, D] (A, B, C, D) => Pair<Pair<Pair<A, B>, C>, D>, |(a, b, c, d)| Pair(Pair(Pair(a, b), c), d);
}

impl Name {
    pub(crate) fn of(label: &(impl Label + ?Sized)) -> Self {
        Self { id: label.id(), text: label.to_string().into() }
    }
}

impl Label for Name {
    #[inline]
    fn id(&self) -> u64 {
        self.id
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}
