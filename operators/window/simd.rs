//! One number for each of a rule's sums, for loops that are to compile to vector instructions.

use crate::geometry::ABREAST;

/// The bytes that one prefetch brings in.
const CACHE_LINE: usize = 64;
/// After this many bytes the processor has seen the pattern, and fetches the rest by itself.
const MOST_PREFETCHED: usize = 2048;
/// How far beyond its end a growing vector is fetched: enough rows ahead for the memory to arrive.
const GROWTH_LEAD: usize = 3 * CACHE_LINE;

/// An array, which stays in registers, or a `Vec` for any other width.
pub(crate) trait SumArray: AsRef<[f64]> + AsMut<[f64]> + Clone {
    type Trail: AsMut<[[f64; ABREAST]]>;

    /// Room for each sum's values at several ticks.
    fn trail(&self) -> Self::Trail;

    /// Sets each sum from itself and the same place in `other`.
    #[inline(always)]
    fn update(&mut self, other: &[f64], combine: impl Fn(f64, f64) -> f64) {
        let own = self.as_mut();
        let other = &other[..own.len()];
        for (own, &other) in own.iter_mut().zip(other) {
            *own = combine(*own, other);
        }
    }

    /// An array of the same width that holds these values.
    #[inline(always)]
    fn load(&self, values: &[f64]) -> Self {
        let mut array = self.clone();
        array.as_mut().copy_from_slice(values);
        array
    }
}

impl<const WIDTH: usize> SumArray for [f64; WIDTH] {
    type Trail = [[f64; ABREAST]; WIDTH];

    #[inline(always)]
    fn trail(&self) -> Self::Trail {
        [[0.0; ABREAST]; WIDTH]
    }
}

impl SumArray for Vec<f64> {
    type Trail = Vec<[f64; ABREAST]>;

    fn trail(&self) -> Self::Trail {
        vec![[0.0; ABREAST]; self.len()]
    }
}

/// Calls a function with a zeroed [`SumArray`] of a width, and then its other arguments.
macro_rules! with_sum_array {
    ($width:expr, $function:ident($($argument:expr),*)) => {
        match $width {
            1 => $function([0.0; 1], $($argument),*),
            2 => $function([0.0; 2], $($argument),*),
            3 => $function([0.0; 3], $($argument),*),
            4 => $function([0.0; 4], $($argument),*),
            5 => $function([0.0; 5], $($argument),*),
            6 => $function([0.0; 6], $($argument),*),
            7 => $function([0.0; 7], $($argument),*),
            8 => $function([0.0; 8], $($argument),*),
            9 => $function([0.0; 9], $($argument),*),
            width => $function(vec![0.0; width], $($argument),*),
        }
    };
}
pub(crate) use with_sum_array;

/// Calls `function::<N>(first, ...)` for groups of 8, 4, 2 and 1 columns that make up a width. Only a loop over such a
/// group compiles to whole vectors with no shuffling.
macro_rules! in_groups {
    ($width:expr, $function:ident($($argument:expr),*)) => {{
        let width: usize = $width;
        for group in 0..width / 8 {
            $function::<8>(8 * group, $($argument),*);
        }
        if width & 4 != 0 {
            $function::<4>(width & !7, $($argument),*);
        }
        if width & 2 != 0 {
            $function::<2>(width & !3, $($argument),*);
        }
        if width & 1 != 0 {
            $function::<1>(width & !1, $($argument),*);
        }
    }};
}
pub(crate) use in_groups;

/// Rows that lie `pitch` numbers apart, with a rule's terms from `offset` on.
#[derive(Clone, Copy)]
pub(crate) struct Rows<'a> {
    pub(super) numbers: &'a [f64],
    pub(super) pitch: usize,
    pub(super) offset: usize,
}

impl<'a> Rows<'a> {
    /// Some columns of each row.
    #[inline(always)]
    pub(crate) fn columns(self, first: usize, count: usize) -> impl Iterator<Item = &'a [f64]> + Clone {
        let mut rest = self.numbers;
        let first = self.offset + first;
        // Unlike `chunks_exact`, this needs no division, which would be most of the cost of a few rows.
        std::iter::from_fn(move || {
            let (row, later) = rest.split_at_checked(self.pitch)?;
            rest = later;
            Some(&row[first..][..count])
        })
    }
}

/// Asks for the start of some memory to be brought into cache.
#[inline(always)]
pub(crate) fn prefetch<T>(values: &[T]) {
    for offset in (0..size_of_val(values).min(MOST_PREFETCHED)).step_by(CACHE_LINE) {
        prefetch_at(values, offset);
    }
}

/// The same for the whole of one small value.
#[inline(always)]
pub(crate) fn prefetch_one<T>(value: &T) {
    let values = std::slice::from_ref(value);
    prefetch(values);
    prefetch_at(values, size_of::<T>().saturating_sub(1));
}

/// Asks for the memory that a vector will soon grow into. The processor cannot foresee that for many at once.
#[inline(always)]
pub(super) fn prefetch_room<T>(room: &[T]) {
    prefetch_at(room, GROWTH_LEAD);
}

/// The same for the memory at so many bytes from its start.
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), allow(unused_variables))]
pub(super) fn prefetch_at<T>(values: &[T], bytes: usize) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has the instruction, and it neither reads nor writes, so any address will do.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(values.as_ptr().cast::<i8>().wrapping_add(bytes));
    }
}
