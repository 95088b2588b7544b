//! Leaves out the zero bytes, which are most of a young coordinator's. A compressor would take longer to start.

/// Each eight bytes become one with a bit for each that is not zero, and then those.
pub(super) fn squeeze(bytes: &[u8]) -> Box<[u8]> {
    let mut squeezed = vec![0; 9 * bytes.len().div_ceil(8)];
    let mut end = 0;
    for chunk in bytes.chunks(8) {
        let head = end;
        end += 1;
        // Every byte is written and only some are counted, so there is no branch to mispredict.
        for (bit, &byte) in chunk.iter().enumerate() {
            squeezed[head] |= u8::from(byte != 0) << bit;
            squeezed[end] = byte;
            end += usize::from(byte != 0);
        }
    }
    squeezed[..end].into()
}

/// The bytes that were squeezed, and then zeros up to a multiple of eight.
pub(super) fn unsqueeze(squeezed: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(4 * squeezed.len());
    let mut rest = squeezed.iter().copied();
    while let Some(bits) = rest.next() {
        bytes.extend((0..8).map(|bit| if bits >> bit & 1 == 1 { rest.next().unwrap_or(0) } else { 0 }));
    }
    bytes
}
