//! Names of sites and keys.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::synopses::Item;

/// A site's or key's text, with the number that stands for it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Name {
    pub(crate) id: u64,
    pub(crate) text: Arc<str>,
}

/// What can name a site or a key: text or an integer.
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
labels!(String, Arc<str> => |text| str::id(text));
labels!(u64 => |number| *number);
labels!(u8, u16, u32 => |number| (*number).into());
labels!(usize, i32, i64 => |number| *number as u64);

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
