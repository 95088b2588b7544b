//! Codes in which small numbers take few bits. Reading past the end, or an impossible code, gives `None`.

pub(in crate::protocol) struct Writer<'a> {
    bytes: &'a mut Vec<u8>,
    /// The low `count` bits, fewer than 64, have yet to be appended.
    pending: u128,
    count: u32,
}

impl<'a> Writer<'a> {
    /// Appends to `bytes`, and fills the last one with zeros when dropped.
    pub(in crate::protocol) fn new(bytes: &'a mut Vec<u8>) -> Self {
        Self { bytes, pending: 0, count: 0 }
    }

    /// The low `count` bits of a value, up to 64.
    #[inline]
    pub(in crate::protocol) fn bits(&mut self, value: u64, count: u32) {
        self.pending |= (u128::from(value) & ((1 << count) - 1)) << self.count;
        self.count += count;
        if self.count >= 64 {
            self.bytes.extend((self.pending as u64).to_le_bytes());
            self.pending >>= 64;
            self.count -= 64;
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
    #[inline]
    pub(in crate::protocol) fn small(&mut self, value: u64) {
        let shifted = u128::from(value) + 1;
        let length = shifted.ilog2();
        if length < 32 {
            return self.bits((2 * shifted as u64 + 1) << length, 2 * length + 1);
        }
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
    #[inline]
    pub(in crate::protocol) fn wide(&mut self, value: u64) {
        let length = 64 - value.leading_zeros();
        self.small(length.into());
        self.bits(value, length.saturating_sub(1));
    }

    /// For spans of time, which tend to be round in decimal.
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
    fn drop(&mut self) {
        self.bytes.extend(&self.pending.to_le_bytes()[..self.count.div_ceil(8) as usize]);
    }
}

pub(in crate::protocol) fn zigzag(value: i64) -> u64 {
    ((value << 1) ^ (value >> 63)) as u64
}

pub(in crate::protocol) fn unzigzag(code: u64) -> i64 {
    (code >> 1) as i64 ^ -((code & 1) as i64)
}

pub(in crate::protocol) struct Reader<'a> {
    bytes: &'a [u8],
    /// In bits, and never past the end.
    position: usize,
    /// The last 16 bytes, padded in front, for reads that start among them.
    tail: u128,
}

impl<'a> Reader<'a> {
    pub(in crate::protocol) fn new(bytes: &'a [u8]) -> Self {
        let last = &bytes[bytes.len().saturating_sub(16)..];
        Self { bytes, position: 0, tail: last.iter().fold(0, |tail, &byte| tail >> 8 | u128::from(byte) << 120) }
    }

    /// What follows the byte that the last bit read was in.
    pub(in crate::protocol) fn rest(&self) -> &'a [u8] {
        &self.bytes[self.position.div_ceil(8)..]
    }

    #[inline]
    fn peek(&self) -> u128 {
        let ahead = &self.bytes[self.position / 8..];
        let word = match ahead.first_chunk() {
            Some(&word) => u128::from_le_bytes(word),
            None => self.tail.checked_shr(128 - 8 * ahead.len() as u32).unwrap_or(0),
        };
        word >> (self.position % 8)
    }

    #[inline]
    fn skip(&mut self, count: u32) -> Option<()> {
        let end = self.position + count as usize;
        if end > 8 * self.bytes.len() {
            return None;
        }
        self.position = end;
        Some(())
    }

    #[inline]
    pub(in crate::protocol) fn bits(&mut self, count: u32) -> Option<u64> {
        let value = (self.peek() & ((1 << count) - 1)) as u64;
        self.skip(count).map(|()| value)
    }

    #[inline]
    pub(in crate::protocol) fn flag(&mut self) -> Option<bool> {
        self.bits(1).map(|bit| bit == 1)
    }

    #[inline]
    pub(in crate::protocol) fn small(&mut self) -> Option<u64> {
        let ahead = self.peek();
        let length = Some(ahead.trailing_zeros()).filter(|&length| length <= 64)?;
        if length < 32 {
            let value = (1 << length | (ahead as u64) >> (length + 1) & ((1 << length) - 1)) - 1;
            return self.skip(2 * length + 1).map(|()| value);
        }
        self.skip(length + 1)?;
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

    #[inline]
    pub(in crate::protocol) fn wide(&mut self) -> Option<u64> {
        match self.small()? {
            0 => Some(0),
            length @ 1..=64 => Some(1 << (length - 1) | self.bits(length as u32 - 1)?),
            _ => None,
        }
    }

    pub(in crate::protocol) fn round(&mut self) -> Option<u64> {
        1000u64.checked_pow(self.small()?.try_into().ok()?)?.checked_mul(self.wide()?)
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
