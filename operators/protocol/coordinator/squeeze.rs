//! Leaves out the zero bytes, which are most of a young coordinator's. A compressor would take longer to start.

/// Each eight bytes become one with a bit for each that is not zero, and then those.
pub(super) fn squeeze(bytes: &[u8]) -> Box<[u8]> {
    let mut squeezed = Vec::with_capacity(bytes.len() + bytes.len().div_ceil(8));
    for chunk in bytes.chunks(8) {
        squeezed.push(chunk.iter().rev().fold(0, |bits, &byte| bits << 1 | u8::from(byte != 0)));
        squeezed.extend(chunk.iter().filter(|&&byte| byte != 0));
    }
    squeezed.as_slice().into()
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
