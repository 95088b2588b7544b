//! Codes in which small numbers take few bits. Reading past the end, or an impossible code, gives `None`.

/// One load gives at least so many bits, wherever in a byte they start.
const PEEKED_BITS: u32 = 57;

/// The low `count` bits of a value, up to 64.
#[inline(always)]
fn low_bits(value: u64, count: u32) -> u64 {
    value & !u64::MAX.checked_shl(count).unwrap_or(0)
}

/// The exponential Golomb code of a value below 2^32, in so many low bits.
#[inline(always)]
fn small_code(value: u64) -> (u64, u32) {
    let length = (value + 1).ilog2();
    ((2 * value + 3) << length, 2 * length + 1)
}

pub(in crate::protocol) struct Writer<'a> {
    bytes: &'a mut Vec<u8>,
    /// The low `count` bits, fewer than 64, have yet to be appended.
    pending: u64,
    count: u32,
}

impl<'a> Writer<'a> {
    /// Appends to `bytes`, and fills the last one with zeros when dropped.
    #[inline(always)]
    pub(in crate::protocol) fn new(bytes: &'a mut Vec<u8>) -> Self {
        Self { bytes, pending: 0, count: 0 }
    }

    /// The low `count` bits of a value, up to 64.
    #[inline(always)]
    pub(in crate::protocol) fn bits(&mut self, value: u64, count: u32) {
        let value = low_bits(value, count);
        self.pending |= value << self.count;
        self.count += count;
        if self.count >= 64 {
            self.bytes.extend_from_slice(&self.pending.to_le_bytes());
            self.count -= 64;
            self.pending = value.checked_shr(count - self.count).unwrap_or(0);
        }
    }

    /// How many bits it has had, with the bytes that were there before.
    pub(in crate::protocol) fn written(&self) -> u64 {
        8 * self.bytes.len() as u64 + u64::from(self.count)
    }

    /// Returns the flag, for branching on.
    #[inline]
    pub(in crate::protocol) fn flag(&mut self, flag: bool) -> bool {
        self.bits(flag.into(), 1);
        flag
    }

    /// A flag for whether there is a value, which is returned for the caller to write.
    pub(in crate::protocol) fn optional<T>(&mut self, value: Option<T>) -> Option<T> {
        self.flag(value.is_some());
        value
    }

    /// Exponential Golomb: one bit for 0, and two more each time the value doubles.
    #[inline(always)]
    pub(in crate::protocol) fn small(&mut self, value: u64) {
        if value >= u32::MAX.into() {
            return self.large(value);
        }
        let (code, count) = small_code(value);
        self.bits(code, count);
    }

    /// The same code, where it is too long for one word.
    #[cold]
    fn large(&mut self, value: u64) {
        let shifted = u128::from(value) + 1;
        let length = shifted.ilog2();
        self.bits(0, length);
        self.bits(1, 1);
        self.bits(shifted as u64, length);
    }

    /// For values of about `2^scale`.
    #[inline]
    pub(in crate::protocol) fn scaled(&mut self, value: u64, scale: u32) {
        self.small(value >> scale);
        self.bits(value, scale);
    }

    /// For values of any size: their length, then their bits.
    #[inline(always)]
    pub(in crate::protocol) fn wide(&mut self, value: u64) {
        let length = 64 - value.leading_zeros();
        let (head, head_bits) = small_code(length.into());
        let tail_bits = length.saturating_sub(1);
        if head_bits + tail_bits <= 64 {
            self.bits(low_bits(head, head_bits) | value << head_bits, head_bits + tail_bits);
        } else {
            self.bits(head, head_bits);
            self.bits(value, tail_bits);
        }
    }

    /// For spans of time, which tend to be round in decimal.
    #[inline(always)]
    pub(in crate::protocol) fn round(&mut self, mut value: u64) {
        let mut zeros = 0;
        while value > 0 && value.is_multiple_of(1000) {
            value /= 1000;
            zeros += 1;
        }
        self.small(zeros);
        self.wide(value);
    }

    pub(in crate::protocol) fn single(&mut self, value: f32) {
        self.bits(value.to_bits().into(), 32);
    }

    pub(in crate::protocol) fn double(&mut self, value: f64) {
        self.bits(value.to_bits(), 64);
    }

    /// A double without the zeros that end it, of which a remainder or a round number has many.
    pub(in crate::protocol) fn trimmed(&mut self, value: f64) {
        let zeros = value.to_bits().trailing_zeros().min(52) / 4;
        self.bits(zeros.into(), 4);
        self.bits(value.to_bits() >> (4 * zeros), 64 - 4 * zeros);
    }

    /// Values of one kind, in the scale that suits their mean.
    pub(in crate::protocol) fn series(&mut self, values: impl Iterator<Item = u64> + Clone) {
        let mut count = 0;
        let mut bits = 0;
        for value in values.clone() {
            count += 1;
            bits += u64::from(64 - value.leading_zeros());
        }
        let Some(twice_mean_bits) = (2 * bits).checked_div(count) else { return };
        let scale = (twice_mean_bits.saturating_sub(1) / 2).min(63);
        self.small(scale);
        for value in values {
            self.scaled(value, scale as u32);
        }
    }
}

impl Drop for Writer<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        // A copy of a fixed length takes no call.
        let end = self.bytes.len() + self.count.div_ceil(8) as usize;
        self.bytes.extend_from_slice(&self.pending.to_le_bytes());
        self.bytes.truncate(end);
    }
}

pub(in crate::protocol) fn zigzag(value: i64) -> u64 {
    ((value << 1) ^ (value >> 63)) as u64
}

pub(in crate::protocol) fn unzigzag(code: u64) -> i64 {
    (code >> 1) as i64 ^ -((code & 1) as i64)
}

/// The bits of one load, read with no checks. What it gives means nothing once more than [`PEEKED_BITS`] are used.
pub(super) struct Word {
    bits: u64,
    used: u32,
}

impl Word {
    #[inline(always)]
    pub(super) fn bits(&mut self, count: u32) -> u64 {
        let value = self.bits & 1u64.wrapping_shl(count).wrapping_sub(1);
        self.bits = self.bits.wrapping_shr(count);
        self.used += count;
        value
    }

    /// As [`Reader::wide`].
    #[inline(always)]
    pub(super) fn wide(&mut self) -> u64 {
        let zeros = self.bits.trailing_zeros();
        let length_and_one = 1u64.wrapping_shl(zeros) | self.bits(2 * zeros + 1).wrapping_shr(zeros + 1);
        match (length_and_one.min(u8::MAX.into()) as u32).checked_sub(2) {
            Some(tail) => 1u64.wrapping_shl(tail) | self.bits(tail),
            None => 0,
        }
    }
}

pub(in crate::protocol) struct Reader<'a> {
    bytes: &'a [u8],
    /// In bits, and never past the end.
    position: usize,
}

impl<'a> Reader<'a> {
    #[inline(always)]
    pub(in crate::protocol) fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, position: 0 }
    }

    /// What follows the byte that the last bit read was in.
    #[inline(always)]
    pub(in crate::protocol) fn rest(&self) -> &'a [u8] {
        &self.bytes[self.position.div_ceil(8)..]
    }

    /// Reads some codes from one load. `None`, with nothing read, if `read` declines or they are not all in that.
    #[inline(always)]
    pub(super) fn at_once<T>(&mut self, read: impl FnOnce(&mut Word) -> Option<T>) -> Option<T> {
        let mut word = Word { bits: self.peek(), used: 0 };
        let value = read(&mut word).filter(|_| word.used <= PEEKED_BITS)?;
        self.skip(word.used).map(|()| value)
    }

    /// The next [`PEEKED_BITS`] at least, with zeros for those past the end.
    #[inline(always)]
    fn peek(&self) -> u64 {
        let ahead = &self.bytes[self.position / 8..];
        let word = match (ahead.first_chunk(), self.bytes.last_chunk()) {
            (Some(&word), _) => u64::from_le_bytes(word),
            (None, Some(&last)) => u64::from_le_bytes(last).checked_shr(64 - 8 * ahead.len() as u32).unwrap_or(0),
            (None, None) => ahead.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)),
        };
        word >> (self.position % 8)
    }

    #[inline(always)]
    fn skip(&mut self, count: u32) -> Option<()> {
        let end = self.position + count as usize;
        if end > 8 * self.bytes.len() {
            return None;
        }
        self.position = end;
        Some(())
    }

    #[inline(always)]
    pub(in crate::protocol) fn bits(&mut self, count: u32) -> Option<u64> {
        if count > PEEKED_BITS {
            return self.many_bits(count);
        }
        let value = low_bits(self.peek(), count);
        self.skip(count).map(|()| value)
    }

    fn many_bits(&mut self, count: u32) -> Option<u64> {
        Some(self.bits(32)? | self.bits(count - 32)? << 32)
    }

    #[inline(always)]
    pub(in crate::protocol) fn flag(&mut self) -> Option<bool> {
        let bit = self.bytes.get(self.position / 8)? >> (self.position % 8) & 1;
        self.position += 1;
        Some(bit == 1)
    }

    #[inline(always)]
    pub(in crate::protocol) fn small(&mut self) -> Option<u64> {
        let ahead = self.peek();
        let length = ahead.trailing_zeros();
        if 2 * length >= PEEKED_BITS {
            return self.large();
        }
        self.skip(2 * length + 1)?;
        Some((1 << length | low_bits(ahead >> (length + 1), length)) - 1)
    }

    /// The same code, where it is too long to peek at.
    #[cold]
    fn large(&mut self) -> Option<u64> {
        let mut length = 0;
        while !self.flag()? {
            length = Some(length + 1).filter(|&length| length <= 64)?;
        }
        ((1u128 << length | u128::from(self.bits(length)?)) - 1).try_into().ok()
    }

    /// A number of things that each take a bit or more, so that a damaged one cannot cause a large allocation.
    pub(in crate::protocol) fn length(&mut self) -> Option<usize> {
        usize::try_from(self.small()?).ok().filter(|&length| length <= 8 * self.bytes.len() - self.position)
    }

    #[inline]
    pub(in crate::protocol) fn scaled(&mut self, scale: u32) -> Option<u64> {
        Some(self.small()? << scale | self.bits(scale)?)
    }

    #[inline(always)]
    pub(in crate::protocol) fn wide(&mut self) -> Option<u64> {
        match self.small()? {
            0 => Some(0),
            length @ 1..=64 => Some(1 << (length - 1) | self.bits(length as u32 - 1)?),
            _ => None,
        }
    }

    #[inline(always)]
    pub(in crate::protocol) fn round(&mut self) -> Option<u64> {
        if let Some(value) = self.at_once(|word| (word.bits(1) == 1).then(|| word.wide())) {
            return Some(value);
        }
        let zeros = self.small()?;
        (0..zeros.min(u64::BITS.into())).try_fold(self.wide()?, |value, _| value.checked_mul(1000))
    }

    pub(in crate::protocol) fn single(&mut self) -> Option<f32> {
        self.bits(32).map(|bits| f32::from_bits(bits as u32)).filter(|value| !value.is_nan())
    }

    pub(in crate::protocol) fn double(&mut self) -> Option<f64> {
        self.bits(64).map(f64::from_bits)
    }

    pub(in crate::protocol) fn trimmed(&mut self) -> Option<f64> {
        let zeros = 4 * self.bits(4)? as u32;
        self.bits(64 - zeros).map(|bits| f64::from_bits(bits << zeros))
    }

    pub(in crate::protocol) fn series(&mut self, count: usize) -> Option<Vec<u64>> {
        let scale = if count == 0 { 0 } else { self.small().filter(|&scale| scale < 64)? as u32 };
        (0..count).map(|_| self.scaled(scale)).collect()
    }
}
