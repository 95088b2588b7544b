//! The fast way to split delimited text: bit masks over 64 bytes at a time. It vouches only for lines in which every
//! delimiter and line end means what it seems to, and leaves the others to [`Dialect::split`].

use wide::u8x16;

use super::split::Dialect;

/// Small enough for the text and its index to stay in the nearest caches.
pub(super) const WINDOW_BYTES: usize = 16 << 10;

#[derive(Clone, Copy)]
pub(in crate::input) struct Line {
    /// The place in `starts` of the next line's first cell.
    pub end: u32,
    pub is_plain: bool,
}

#[derive(Clone, Default)]
pub(in crate::input) struct Index {
    /// Zero, then the offset after each delimiter and line feed, then leftovers.
    pub starts: Vec<u32>,
    pub lines: Vec<Line>,
}

impl Index {
    pub(in crate::input) fn build(&mut self, window: &[u8], dialect: Dialect) {
        self.starts.resize(self.starts.len().max(window.len() + 128), 0);
        self.lines.clear();
        let is_simple = memchr::memchr2(b'"', b'\r', window).is_none();
        scan(window, dialect, is_simple, &mut self.starts, &mut self.lines);
    }
}

#[multiversion::multiversion(targets("x86_64+avx2+bmi1+popcnt"))]
fn scan(window: &[u8], dialect: Dialect, is_simple: bool, starts: &mut [u32], lines: &mut Vec<Line>) {
    let (blocks, rest) = window.as_chunks::<64>();
    // A quote is never a delimiter or a line end, so the padding adds no cells.
    let mut last = [b'"'; 64];
    last[..rest.len()].copy_from_slice(rest);
    let mut count = 1;
    let mut in_quotes = 0u64;
    let mut after_return = 0u64;
    let mut is_plain = true;
    for (number, block) in blocks.iter().chain([&last]).enumerate() {
        let mut line_feeds = mask(block, b'\n');
        let separators = mask(block, dialect.delimiter) | line_feeds;
        let mut doubts = 0;
        let mut quoted = 0;
        if !is_simple {
            let returns = mask(block, b'\r');
            if dialect.quotes {
                quoted = running_parity(mask(block, b'"')) ^ in_quotes;
                in_quotes = ((quoted as i64) >> 63) as u64;
            }
            doubts = (quoted & separators) | ((returns << 1 | after_return) & !line_feeds);
            after_return = returns >> 63;
        }
        while line_feeds != 0 {
            let through = line_feeds ^ (line_feeds - 1);
            let end = count as u32 + (separators & through).count_ones() - 1;
            lines.push(Line { end, is_plain: is_plain && doubts & through == 0 });
            is_plain = quoted & line_feeds & through == 0;
            doubts &= !through;
            line_feeds &= !through;
        }
        is_plain &= doubts == 0;
        let found = separators.count_ones() as usize;
        write_offsets(separators, found, number as u32 * 64 + 1, &mut starts[count..count + 64]);
        count += found;
    }
}

#[inline(always)]
fn mask(block: &[u8; 64], byte: u8) -> u64 {
    let mut bits = 0;
    for (place, rank) in block.as_chunks::<16>().0.iter().enumerate() {
        bits |= u64::from(u8x16::from_array(*rank).simd_eq(u8x16::splat(byte)).to_bitmask()) << (16 * place);
    }
    bits
}

/// Each bit says whether an odd number of bits is set up to and including it.
#[inline(always)]
fn running_parity(bits: u64) -> u64 {
    [1, 2, 4, 8, 16, 32].into_iter().fold(bits, |bits, shift| bits ^ (bits << shift))
}

/// Writes more than there are, in groups, because a loop that ends exactly is mispredicted in every block.
#[inline(always)]
fn write_offsets(mut bits: u64, found: usize, base: u32, slots: &mut [u32]) {
    for (group, slots) in slots.as_chunks_mut::<16>().0.iter_mut().enumerate() {
        for slot in slots {
            *slot = base + bits.trailing_zeros();
            bits &= bits.wrapping_sub(1);
        }
        if found <= 16 * (group + 1) {
            break;
        }
    }
}
