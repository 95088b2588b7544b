//! An array that timely can send, since serde has no impls for arrays of a generic length.

use std::fmt;

use serde::de::{Error, SeqAccess, Visitor};
use serde::ser::SerializeTuple;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Vector<T, const D: usize>(pub [T; D]);

impl<T: Serialize, const D: usize> Serialize for Vector<T, D> {
    #[inline]
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut tuple = serializer.serialize_tuple(D)?;
        self.0.iter().try_for_each(|number| tuple.serialize_element(number))?;
        tuple.end()
    }
}

impl<'de, T: Deserialize<'de> + Copy + Default, const D: usize> Deserialize<'de> for Vector<T, D> {
    #[inline]
    fn deserialize<S: Deserializer<'de>>(deserializer: S) -> Result<Self, S::Error> {
        deserializer.deserialize_tuple(D, Self([T::default(); D]))
    }
}

impl<'de, T: Deserialize<'de>, const D: usize> Visitor<'de> for Vector<T, D> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{D} numbers")
    }

    #[inline]
    fn visit_seq<A: SeqAccess<'de>>(mut self, mut numbers: A) -> Result<Self, A::Error> {
        for number in &mut self.0 {
            *number = numbers.next_element()?.ok_or_else(|| A::Error::custom("too few numbers"))?;
        }
        Ok(self)
    }
}
