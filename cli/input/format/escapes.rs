//! The backslash escapes with which logs keep a value within its field.

use std::borrow::Cow;

use memchr::memchr;

/// The length of `\xHH`.
const BYTE_ESCAPE: usize = 4;
/// The length of `\uHHHH`.
const UNIT_ESCAPE: usize = 6;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Escapes {
    /// `\xHH` and `\\`, as Zeek writes them.
    Bytes,
    /// Also those of C and JSON, which covers nginx, Apache and logfmt.
    All,
}

impl Escapes {
    /// The value that was logged. A backslash that starts no escape, and bytes that are not text, stay as written.
    #[inline]
    pub(super) fn decode(self, written: &[u8]) -> Cow<'_, [u8]> {
        if memchr(b'\\', written).is_none() { written.into() } else { self.rewrite(written).into() }
    }

    fn rewrite(self, mut rest: &[u8]) -> Vec<u8> {
        let mut value = Vec::with_capacity(rest.len());
        while let Some(backslash) = memchr(b'\\', rest) {
            value.extend_from_slice(&rest[..backslash]);
            rest = &rest[backslash..];
            let used = match rest.get(1) {
                Some(b'x') => push_bytes(rest, &mut value),
                Some(b'u') if self == Self::All => push_units(rest, &mut value),
                Some(&letter) if self == Self::All || letter == b'\\' => push_letter(letter, &mut value),
                _ => 0,
            };
            if used == 0 {
                value.push(b'\\');
            }
            rest = &rest[used.max(1)..];
        }
        value.extend_from_slice(rest);
        value
    }
}

/// The numbers of the escapes, each of `length` bytes, that `text` starts with.
fn codes(text: &[u8], prefix: &'static [u8], length: usize) -> impl Iterator<Item = u32> {
    let add_digit = |code: u32, digit: &u8| Some(code * 16 + char::from(*digit).to_digit(16)?);
    text.chunks_exact(length).map_while(move |escape| escape.strip_prefix(prefix)?.iter().try_fold(0, add_digit))
}

/// Decodes a run of `\xHH`, which may spell UTF-8, and gives its length.
fn push_bytes(text: &[u8], value: &mut Vec<u8>) -> usize {
    let bytes: Vec<_> = codes(text, b"\\x", BYTE_ESCAPE).map(|code| code as u8).collect();
    let mut used = 0;
    for chunk in bytes.utf8_chunks() {
        value.extend_from_slice(chunk.valid().as_bytes());
        let invalid = used + BYTE_ESCAPE * chunk.valid().len();
        used = invalid + BYTE_ESCAPE * chunk.invalid().len();
        value.extend_from_slice(&text[invalid..used]);
    }
    used
}

/// Decodes a run of `\uHHHH`, which spells UTF-16, and gives its length.
fn push_units(text: &[u8], value: &mut Vec<u8>) -> usize {
    let units: Vec<_> = codes(text, b"\\u", UNIT_ESCAPE).map(|code| code as u16).collect();
    value.extend_from_slice(String::from_utf16_lossy(&units).as_bytes());
    UNIT_ESCAPE * units.len()
}

/// Decodes an escape such as `\n`, and gives its length.
fn push_letter(letter: u8, value: &mut Vec<u8>) -> usize {
    value.push(match letter {
        b'\\' | b'"' => letter,
        b'b' => 0x08,
        b't' => b'\t',
        b'n' => b'\n',
        b'v' => 0x0b,
        b'f' => 0x0c,
        b'r' => b'\r',
        _ => return 0,
    });
    2
}

/// Takes a string in double quotes off the front of `rest`, and gives what is between them, still escaped.
#[inline]
pub(super) fn in_quotes<'a>(rest: &mut &'a [u8]) -> Option<&'a [u8]> {
    let inner = rest.trim_ascii_start().strip_prefix(b"\"")?;
    let mut at = 0;
    loop {
        at += memchr::memchr2(b'"', b'\\', inner.get(at..)?)?;
        if inner[at] == b'"' {
            *rest = &inner[at + 1..];
            return Some(&inner[..at]);
        }
        at += 2;
    }
}

/// A field of a web server's log, in which a dash stands for no value.
#[inline]
pub(super) fn server_field(written: &[u8]) -> Cow<'_, [u8]> {
    if written == b"-" { Cow::default() } else { Escapes::All.decode(written) }
}
