//! Alon, Matias and Szegedy's tug-of-war sketch, in its Fast-AGMS form.

use super::accuracy::tolerable_miss;
use super::encoding::{Tag, decode, encode, serde_through_bytes, well_formed};
use super::{Accuracy, AmsHasher, Estimate, Item, Merge, Synopsis, SynopsisError, median};

/// Estimates the self-join size of a stream, and the join size of and distance between two.
///
/// An update adds its weight, with a four-wise independent sign, to one counter in each row. A negative weight
/// deletes. Each row gives an unbiased estimate, and the answer is their median.
///
/// ```
/// use geomon::synopses::{Accuracy, Ams};
///
/// let mut sketch = Ams::new(Accuracy::default())?;
/// for (item, frequency) in [("a", 3), ("b", 11), ("c", 2), ("d", 5), ("e", 7)] {
///     sketch.update(item, frequency)?;
/// }
/// assert!(sketch.estimate().contains(208.0));
/// # Ok::<(), geomon::synopses::SynopsisError>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Ams {
    accuracy: Accuracy,
    hasher: AmsHasher,
    counters: Vec<i64>,
}

impl Ams {
    /// An empty sketch.
    pub fn new(accuracy: Accuracy) -> Result<Self, SynopsisError> {
        Ok(Self::over(accuracy, AmsHasher::new(accuracy)?))
    }

    /// An empty sketch of `depth` rows and `width` columns, whose error follows from those and the confidence.
    pub fn with_shape(accuracy: Accuracy, depth: usize, width: usize) -> Result<Self, SynopsisError> {
        Ok(Self::over(accuracy, AmsHasher::with_shape(depth, width, accuracy.seed())?))
    }

    fn over(accuracy: Accuracy, hasher: AmsHasher) -> Self {
        Self { accuracy, counters: vec![0; hasher.depth() * hasher.width()], hasher }
    }

    /// The numbers of rows and of columns.
    pub fn shape(&self) -> (usize, usize) {
        (self.hasher.depth(), self.hasher.width())
    }

    /// Adds `weight` to an item's frequency.
    #[inline]
    pub fn update(&mut self, item: impl Into<Item>, weight: i64) -> Result<(), SynopsisError> {
        let item = item.into();
        let mut adder = Adder::new(&mut self.counters, weight)?;
        self.hasher.for_each_cell_of(item, |cell, sign| adder.add(cell, sign));
        if adder.overflowed { self.undo(&[item], weight) } else { Ok(()) }
    }

    /// Adds `weight` to the frequency of each item. It is faster than adding them one by one.
    pub fn update_batch(&mut self, items: &[Item], weight: i64) -> Result<(), SynopsisError> {
        let mut adder = Adder::new(&mut self.counters, weight)?;
        self.hasher.for_each_cell(items, |cell, sign| adder.add(cell, sign));
        if adder.overflowed { self.undo(items, weight) } else { Ok(()) }
    }

    /// Wrapping additions can be undone exactly, so the common case needs no pass to look for overflow.
    #[cold]
    fn undo(&mut self, items: &[Item], weight: i64) -> Result<(), SynopsisError> {
        let mut adder = Adder::new(&mut self.counters, -weight)?;
        items.iter().flat_map(|&item| self.hasher.cells(item)).for_each(|(cell, sign)| adder.add(cell, sign));
        Err(SynopsisError::Overflow)
    }

    /// The self-join size: the sum of squared frequencies. The error is relative to it.
    pub fn estimate(&self) -> Estimate {
        Estimate::relative(self.median_of_rows(self, product), self.error())
    }

    /// The join size: the sum of the products of the two streams' frequencies.
    ///
    /// The error is relative to the product of the streams' L2 norms, for which the bounds take upper bounds.
    pub fn join(&self, other: &Self) -> Result<Estimate, SynopsisError> {
        self.agree(other)?;
        let value = self.median_of_rows(other, product);
        let error = self.error();
        let margin =
            if error < 1.0 { error * (self.estimate().high * other.estimate().high).sqrt() } else { f64::INFINITY };
        Ok(Estimate { value, low: value - margin, high: value + margin })
    }

    /// The L2 distance between the two streams' frequencies. The error is relative to its square.
    pub fn distance(&self, other: &Self) -> Result<Estimate, SynopsisError> {
        self.agree(other)?;
        let squared = self.median_of_rows(other, |a, b| {
            let gap = a.abs_diff(b) as f64;
            gap * gap
        });
        let Estimate { value, low, high } = Estimate::relative(squared, self.error());
        Ok(Estimate { value: value.sqrt(), low: low.sqrt(), high: high.sqrt() })
    }

    fn median_of_rows(&self, other: &Self, term: impl Fn(i64, i64) -> f64) -> f64 {
        let rows = self.counters.chunks(self.hasher.width()).zip(other.counters.chunks(self.hasher.width()));
        let sums = rows.map(|(ours, theirs)| ours.iter().zip(theirs).fold(0.0, |sum, (&a, &b)| sum + term(a, b)));
        median(&mut sums.collect::<Vec<_>>())
    }

    /// What Chebyshev's bound gives for this shape at this confidence.
    fn error(&self) -> f64 {
        (2.0 / (self.hasher.width() as f64 * tolerable_miss(self.hasher.depth(), self.accuracy.risk()))).sqrt()
    }

    fn agree(&self, other: &Self) -> Result<(), SynopsisError> {
        if self.shape() != other.shape() {
            let describe = |(depth, width)| format!("{depth}x{width}");
            return Err(SynopsisError::ShapeMismatch(describe(self.shape()), describe(other.shape())));
        }
        self.accuracy.agree(self.counters.len(), &other.accuracy, other.counters.len())
    }
}

fn product(a: i64, b: i64) -> f64 {
    a as f64 * b as f64
}

struct Adder<'a> {
    counters: &'a mut [i64],
    weight: i64,
    overflowed: bool,
}

impl<'a> Adder<'a> {
    /// The least weight has no opposite.
    #[inline]
    fn new(counters: &'a mut [i64], weight: i64) -> Result<Self, SynopsisError> {
        if weight == i64::MIN { Err(SynopsisError::Overflow) } else { Ok(Self { counters, weight, overflowed: false }) }
    }

    #[inline]
    fn add(&mut self, cell: usize, sign: i64) {
        let (sum, overflowed) = self.counters[cell].overflowing_add(sign * self.weight);
        self.counters[cell] = sum;
        self.overflowed |= overflowed;
    }
}

impl Merge for Ams {
    fn merge(&mut self, other: &Self) -> Result<(), SynopsisError> {
        self.agree(other)?;
        if self.counters.iter().zip(&other.counters).any(|(ours, &theirs)| ours.checked_add(theirs).is_none()) {
            return Err(SynopsisError::Overflow);
        }
        self.counters.iter_mut().zip(&other.counters).for_each(|(ours, theirs)| *ours += theirs);
        Ok(())
    }
}

impl Synopsis for Ams {
    fn size(&self) -> usize {
        size_of::<Self>() + size_of_val(&self.counters[..])
    }

    /// Lists each counter that is not zero, after the number of zeros before it.
    fn to_bytes(&self) -> Vec<u8> {
        let runs = self.counters.split_inclusive(|&counter| counter != 0);
        let sparse: Vec<(usize, i64)> =
            runs.map(|run| (run.len() - 1, run[run.len() - 1])).filter(|&(_, counter)| counter != 0).collect();
        encode(Tag::Ams, &(self.accuracy, self.shape(), sparse))
    }

    fn from_bytes(bytes: &[u8]) -> Result<Self, SynopsisError> {
        let (accuracy, (depth, width), sparse): (_, _, Vec<(usize, i64)>) = decode(Tag::Ams, bytes)?;
        let mut sketch = Self::with_shape(accuracy, depth, width)?;
        let mut next = 0;
        for (zeros, counter) in sparse {
            well_formed(zeros < sketch.counters.len() - next, "a counter lies outside its shape")?;
            sketch.counters[next + zeros] = counter;
            next += zeros + 1;
        }
        Ok(sketch)
    }
}
serde_through_bytes!(Ams);

#[cfg(feature = "abomonation")]
crate::synopses::plain_data::abomonate!(Ams { accuracy: Accuracy, hasher: AmsHasher, counters: Vec<i64> });

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lectures_two_tugs_of_war_estimate_208_as_212() {
        let frequencies = [3, 11, 2, 5, 7];
        let mut sketch = Ams::with_shape(Accuracy::default(), 2, 1).unwrap();
        // Items to which the two rows give the lecture's signs.
        for (frequency, signs) in frequencies.into_iter().zip([[1, -1], [1, 1], [-1, -1], [1, 1], [-1, 1]]) {
            let has_signs = |&item: &Item| sketch.hasher.cells(item).map(|(_, sign)| sign).eq(signs);
            let item = (100 * frequency..).map(Item::from).find(has_signs).unwrap();
            sketch.update(item, frequency).unwrap();
        }
        assert_eq!(frequencies.iter().map(|f| f * f).sum::<i64>(), 208);
        assert_eq!(sketch.counters, [10, 18]);
        assert_eq!(sketch.estimate().value, 212.0);
    }
}
