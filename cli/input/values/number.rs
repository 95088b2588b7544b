//! Numbers and flags, with either decimal mark.

use geomon::Datum;
use smallvec::SmallVec;

use super::fault::{Doubt, Fault, Parsed};
use super::habits::{Decimal, Habits};
use super::nulls::is_null_among_values;

/// Squares of larger numbers, summed over a long stream, would overflow.
pub(in crate::input) const LARGEST: f64 = 1e140;
/// A double holds every whole number below this.
pub(super) const FIRST_ROUNDED: f64 = (1u64 << 53) as f64;
/// So many digits always make a number below `FIRST_ROUNDED`.
const UNROUNDED_DIGITS: usize = 15;

/// How far a format vouches that the point in `1.234` is a decimal one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::input) enum Points {
    Certain,
    /// Until the input shows otherwise.
    Assumed,
    /// Semicolon files come mostly from places where a point groups thousands.
    Doubtful,
}

impl Points {
    /// Whether the cell can be read as Rust would, without a look at its marks.
    #[inline]
    pub(super) fn trusts(self, cell: &[u8], decimal: Option<Decimal>) -> bool {
        self == Self::Certain || decimal == Some(Decimal::Point) || !cell.contains(&b'.')
    }
}

pub(super) type Digits = SmallVec<[u8; 32]>;

/// The integer in the first `length` bytes of `word`, which are in memory order. It does not branch on the digits.
#[inline(always)]
pub(in crate::input) fn short_integer(word: u64, length: usize) -> Option<f64> {
    const EACH: u64 = u64::MAX / 255;
    let negative = word as u8 == b'-';
    if length > 8 || length <= usize::from(negative) {
        return None;
    }
    let unsigned = (word ^ (EACH * 0x30)) & !(u64::from(negative) * 0xff);
    let digits = unsigned << (64 - 8 * length);
    if (digits | digits.wrapping_add(EACH * 0x76)) & (EACH * 0x80) != 0 {
        return None;
    }
    let pairs = (digits * 10 + (digits >> 8)) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs * 100 + (pairs >> 16)) & 0x0000_ffff_0000_ffff;
    let size = (fours.wrapping_mul(10_000) + (fours >> 32)) as u32;
    Some(f64::from_bits(f64::from(size).to_bits() | u64::from(negative) << 63))
}

fn is_any(cell: &[u8], words: &[&str]) -> bool {
    words.iter().any(|word| cell.eq_ignore_ascii_case(word.as_bytes()))
}

/// NaN stands for NULL.
pub(in crate::input) fn number(cell: &[u8], points: Points, habits: &mut Habits) -> Parsed<f64> {
    double(cell, points, &mut habits.decimal)
}

#[inline]
fn double(cell: &[u8], points: Points, decimal: &mut Option<Decimal>) -> Parsed<f64> {
    let plain = points.trusts(cell, *decimal).then(|| fast_float2::parse::<f64, _>(cell).ok()).flatten();
    let value = match (plain, cell.trim_ascii()) {
        (Some(value), _) => value,
        (_, word) if is_null_among_values(word) => f64::NAN,
        (_, word) if is_any(word, &["true"]) => 1.0,
        (_, word) if is_any(word, &["false"]) => 0.0,
        (_, word) => plain_digits(without_percent(word), points, decimal)?
            .and_then(|digits| fast_float2::parse(digits).ok())
            .ok_or_else(|| Fault::about(cell, "is not a number"))?,
    };
    match value.abs() > LARGEST {
        true => Err(Fault::about(cell, "is beyond the limit of 1e140 on the size of a number")),
        false => Ok(value),
    }
}

fn without_percent(cell: &[u8]) -> &[u8] {
    cell.strip_suffix(b"%").map_or(cell, <[u8]>::trim_ascii_end)
}

/// As `number`, but a whole number is not rounded if it fits 128 bits.
#[inline]
pub(super) fn exact(cell: &[u8], points: Points, decimal: &mut Option<Decimal>) -> Parsed<Datum<'static>> {
    let value = double(cell, points, decimal)?;
    if value.is_nan() {
        return Ok(Datum::Null);
    }
    if value.abs() < FIRST_ROUNDED {
        return Ok(Datum::Number(value));
    }
    let whole = match str::from_utf8(cell).ok().and_then(|text| text.parse().ok()) {
        Some(whole) => Some(whole),
        None => plain_digits(without_percent(cell.trim_ascii()), points, decimal)?.and_then(|digits| whole(&digits)),
    };
    Ok(whole.filter(|&whole| whole != value as i128 || whole == i128::MAX).map_or(Datum::Number(value), Datum::Integer))
}

/// The value of plain digits that have no fraction, or one of zeros.
fn whole(digits: &[u8]) -> Option<i128> {
    let text = str::from_utf8(digits).ok()?;
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    whole.parse().ok().filter(|_| fraction.bytes().all(|digit| digit == b'0'))
}

/// As `exact`, in a column that need not hold numbers. `None` is a cell that is more likely a name.
pub(in crate::input) fn evident(
    cell: &[u8],
    points: Points,
    decimal: &mut Option<Decimal>,
) -> Parsed<Option<Datum<'static>>> {
    let unsigned = cell.strip_prefix(b"-").or(cell.strip_prefix(b"+")).unwrap_or(cell);
    let is_code = matches!(unsigned, [b'0', b'0'..=b'9', ..]);
    let is_word = unsigned.first().is_some_and(u8::is_ascii_alphabetic);
    // Its points could group thousands.
    let is_address = || str::from_utf8(cell).is_ok_and(|text| text.parse::<std::net::Ipv4Addr>().is_ok());
    let is_long_id =
        || cell.len() > UNROUNDED_DIGITS && unsigned.iter().all(u8::is_ascii_digit) && whole(cell).is_none();
    if is_code || is_word || is_long_id() || (cell.len() >= "1.000.000.000".len() && is_address()) {
        return Ok(None);
    }
    exact(cell, points, decimal).map(Some)
}

/// A short cut for `evident`, which reads whatever this declines.
#[inline]
pub(in crate::input) fn evident_integer(cell: &[u8]) -> Option<f64> {
    let digits = cell.strip_prefix(b"-").unwrap_or(cell);
    if digits.len() > UNROUNDED_DIGITS || matches!(digits, [] | [b'0', _, ..]) {
        return None;
    }
    let mut size = 0i64;
    for digit in digits {
        size = size * 10 + i64::from(digit.is_ascii_digit().then(|| digit - b'0')?);
    }
    Some(if digits.len() < cell.len() { -(size as f64) } else { size as f64 })
}

pub(in crate::input) fn flag(cell: &[u8], points: Points, habits: &mut Habits) -> Parsed<f64> {
    match cell.trim_ascii() {
        word if is_any(word, &["true", "t", "yes", "y"]) => Ok(1.0),
        word if is_any(word, &["false", "f", "no", "n"]) => Ok(0.0),
        word if word.iter().any(u8::is_ascii_digit) => number(word, points, habits),
        word => number(word, points, habits).map_err(|_| Fault::about(cell, "is not true, false, yes, no or a number")),
    }
}

/// The number with a decimal point and no grouping, or `None` if it is no number. The first to show a mark sets it.
pub(super) fn plain_digits(cell: &[u8], points: Points, decimal: &mut Option<Decimal>) -> Parsed<Option<Digits>> {
    let ascii;
    let text = if cell.is_ascii() {
        cell
    } else {
        let text = str::from_utf8(cell).map_or_else(|_| encoding_rs::WINDOWS_1252.decode(cell).0, Into::into);
        ascii = text.replace('\u{2212}', "-").replace(['\u{a0}', '\u{202f}', '\u{2009}', '\u{2019}'], " ");
        ascii.trim().as_bytes()
    };
    let with_point = rewrite(text, b'.', b',');
    let with_comma = || rewrite(text, b',', b'.');
    let (mark, digits) = match (*decimal, with_point, with_comma()) {
        (_, None, None) => return Ok(None),
        (_, Some(point), Some(comma)) if point == comma => return Ok(Some(point)),
        (None, Some(point), Some(_)) if points != Points::Doubtful && !text.contains(&b',') => (Decimal::Point, point),
        (None, Some(_), Some(_)) => {
            return Err(Fault::about(cell, "is ambiguous: its mark may be a decimal one, or may group thousands")
                .advise("Say which is the decimal mark, with --decimal point or --decimal comma.")
                .ask(Doubt::Decimal));
        }
        (None | Some(Decimal::Point), Some(point), _) => (Decimal::Point, point),
        (None | Some(Decimal::Comma), _, Some(comma)) => (Decimal::Comma, comma),
        (Some(mark), ..) => {
            let name = if mark == Decimal::Point { "point" } else { "comma" };
            return Err(Fault::about(cell, &format!("is not a number with a decimal {name}"))
                .advise("The decimal mark is that of the input's earlier numbers, unless --decimal sets it."));
        }
    };
    *decimal = Some(mark);
    Ok(Some(digits))
}

/// Reads the text with the given decimal mark. Thousands may be grouped by `grouping`, a space or an apostrophe.
fn rewrite(text: &[u8], mark: u8, grouping: u8) -> Option<Digits> {
    let (sign, unsigned) = text.split_at(usize::from(matches!(text.first()?, b'-' | b'+')));
    let whole_length = unsigned.iter().position(|&byte| byte == mark || byte | 0x20 == b'e');
    let (whole, rest) = unsigned.split_at(whole_length.unwrap_or(unsigned.len()));
    let mut digits = Digits::from_slice(sign);
    for (index, group) in whole.split(|&byte| byte == grouping || byte == b' ' || byte == b'\'').enumerate() {
        let fits = match index {
            0 => group.len() == whole.len() || matches!(group, [b'1'..=b'9', more @ ..] if more.len() < 3),
            _ => group.len() == 3,
        };
        if !fits || !group.iter().all(u8::is_ascii_digit) {
            return None;
        }
        digits.extend_from_slice(group);
    }
    digits.extend(rest.iter().map(|&byte| if byte == mark { b'.' } else { byte }));
    fast_float2::parse::<f64, _>(&digits).is_ok().then_some(digits)
}

/// Whether it is a number as programs write them.
pub(super) fn is_plain(cell: &[u8]) -> bool {
    fast_float2::parse::<f64, _>(cell).is_ok_and(f64::is_finite)
}
