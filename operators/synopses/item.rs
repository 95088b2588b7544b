//! Hashing that is the same on every platform and in every release.

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

/// A value of a stream, hashed once to 64 bits: XXH3 of its bytes, little-endian for numbers.
///
/// Integers of any width are the same item when they are equal. Text, integers and floats are different items.
///
/// ```
/// use geomon::synopses::Item;
///
/// assert_eq!(Item::from(7_u32), Item::from(7_i64));
/// assert_ne!(Item::from("7"), Item::from(7_u64));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Item(#[serde(with = "postcard::fixint::le")] u64);

impl Item {
    /// The item with this hash, which must be as well mixed as XXH3's.
    #[inline]
    pub fn from_hash(hash: u64) -> Self {
        Self(hash)
    }

    /// The item's 64 bits.
    #[inline]
    pub fn to_hash(self) -> u64 {
        self.0
    }

    /// One item for this one followed by `next`, as for a key of several columns.
    #[inline]
    #[must_use]
    pub fn and(self, next: impl Into<Self>) -> Self {
        Self(xxh3_64(&(u128::from(next.into().0) << 64 | u128::from(self.0)).to_le_bytes()))
    }

    /// The item's hash under a seed. Different items never share one.
    #[inline]
    pub(super) fn seeded(self, seed: u64) -> u64 {
        mix(self.0 ^ seed.wrapping_mul(GOLDEN_RATIO))
    }
}

impl From<&[u8]> for Item {
    #[inline]
    fn from(bytes: &[u8]) -> Self {
        Self(xxh3_64(bytes))
    }
}

impl From<&str> for Item {
    #[inline]
    fn from(text: &str) -> Self {
        text.as_bytes().into()
    }
}

impl From<&String> for Item {
    #[inline]
    fn from(text: &String) -> Self {
        text.as_bytes().into()
    }
}

impl From<f64> for Item {
    #[inline]
    fn from(number: f64) -> Self {
        // Adding zero turns -0 into 0, and NaN's payload differs between platforms.
        if number.is_nan() { u64::MAX.into() } else { (number + 0.0).to_bits().into() }
    }
}

macro_rules! items_from_integers {
    ($($integer:ty),*) => {$(
        impl From<$integer> for Item {
            #[inline]
            fn from(number: $integer) -> Self {
                Self(xxh3_64(&(number as u64).to_le_bytes()))
            }
        }
    )*};
}
items_from_integers!(u16, u32, u64, usize, i32, i64);

const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;

/// SplitMix64's permutation of 64 bits.
#[inline]
pub(crate) fn mix(bits: u64) -> u64 {
    let bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ bits >> 31
}

/// One of `buckets`, chosen by the high half of `hash`.
#[inline]
pub(super) fn bucket(hash: u64, buckets: usize) -> usize {
    (((hash >> 32) * buckets as u64) >> 32) as usize
}

/// Level `j`, below 64, with probability `2^-(j + 1)`, chosen by the low bits of `hash`.
#[inline]
pub(super) fn level(hash: u64) -> usize {
    (hash | 1 << 63).trailing_zeros() as usize
}

/// SplitMix64. Its sequence is part of the encoding, so it cannot come from a crate that may change it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Random(u64);

impl Random {
    pub(crate) fn new(seed: u64) -> Self {
        Self(mix(seed))
    }

    #[inline]
    pub(crate) fn bits(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(GOLDEN_RATIO);
        mix(self.0)
    }

    /// Uniform in (0, 1].
    #[inline]
    pub(crate) fn unit(&mut self) -> f64 {
        ((self.bits() >> 11) + 1) as f64 / (1_u64 << 53) as f64
    }
}

#[cfg(feature = "abomonation")]
crate::synopses::plain_data::abomonate!(Item { 0: u64 });
