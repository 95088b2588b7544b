//! Vectors on the wire: a zero takes one bit, a small integer a few, and cells that did not change none.

use super::bits::{Reader, Writer, unzigzag, zigzag};
use crate::geometry::{Cell, Change, Covariance, Exact, LEADING_TERMS, Model, Term};

/// A part of a sum that is any larger is damaged, and could overflow.
const LARGEST_PART: f64 = 1e300;

/// Zero is `0`, a whole number `11`, its sign and size, and any other `10` and its parts.
pub(in crate::protocol) fn write_exact(out: &mut Writer, sum: &Exact) {
    if sum.is_zero() {
        out.flag(false);
    } else if let Some(whole) = sum.to_integer() {
        write_whole(out, whole);
    } else {
        let parts = sum.parts();
        out.bits(0b01, 2);
        out.small(parts.len() as u64 - 1);
        for part in parts {
            out.trimmed(part);
        }
    }
}

/// The same for one double.
#[inline(always)]
pub(super) fn write_double(out: &mut Writer, value: f64) {
    match value as i64 {
        whole if whole != 0 && whole as f64 == value && value.abs() < Exact::LARGEST_INTEGER => write_whole(out, whole),
        _ => write_exact(out, &value.into()),
    }
}

/// It is not zero.
#[inline(always)]
fn write_whole(out: &mut Writer, whole: i64) {
    out.bits(0b11 | u64::from(whole < 0) << 2, 3);
    out.wide(whole.unsigned_abs() - 1);
}

#[inline]
pub(in crate::protocol) fn read_exact(from: &mut Reader) -> Option<Exact> {
    read_short_whole(from).map(Exact::from).or_else(|| read_long_exact(from))
}

/// The same, rounded.
#[inline(always)]
pub(super) fn read_double(from: &mut Reader) -> Option<f64> {
    read_short_whole(from).or_else(|| read_long_exact(from).map(|sum| sum.value()))
}

/// The short cut for the commonest numbers. It reads nothing of any other.
#[inline(always)]
fn read_short_whole(from: &mut Reader) -> Option<f64> {
    from.at_once(|word| {
        let head = word.bits(3);
        let size = (word.wide() as i64).wrapping_add(1);
        (head & 0b11 == 0b11).then_some(if head & 0b100 == 0 { size } else { size.wrapping_neg() } as f64)
    })
}

fn read_long_exact(from: &mut Reader) -> Option<Exact> {
    if !from.flag()? {
        return Some(Exact::default());
    }
    if from.flag()? { read_whole(from).map(Exact::from) } else { read_parts(from) }
}

fn read_parts(from: &mut Reader) -> Option<Exact> {
    let mut sum = Exact::default();
    for _ in 0..=from.small().filter(|&more| more < Exact::MAX_PARTS as u64)? {
        sum.add(from.trimmed().filter(|part| part.abs() < LARGEST_PART)?);
    }
    Some(sum)
}

/// As [`write_exact`], less the bit that says that it is whole.
#[inline(always)]
fn write_count(out: &mut Writer, count: &Exact) {
    let whole = count.value() as i64;
    if out.flag(whole != 0) {
        out.flag(whole < 0);
        out.wide(whole.unsigned_abs() - 1);
    }
}

#[inline(always)]
fn read_count(from: &mut Reader) -> Option<f64> {
    if from.flag()? { read_whole(from) } else { Some(0.0) }
}

#[inline(always)]
fn read_whole(from: &mut Reader) -> Option<f64> {
    let sign = if from.flag()? { -1.0 } else { 1.0 };
    Some(sign * from.wide()?.checked_add(1)? as f64)
}

/// How many bytes a change takes.
pub(crate) fn change_bytes(model: &Model, change: &Change) -> usize {
    let mut bytes = Vec::new();
    write_change(&mut Writer::new(&mut bytes), model, change);
    bytes.len()
}

/// Names in rising order, as the gaps between them.
pub(super) fn write_names(out: &mut Writer, names: impl ExactSizeIterator<Item = u64> + Clone) {
    out.small(names.len() as u64);
    // The first gap is counted from just before 0.
    let gaps = names.scan(u64::MAX, |last, name| {
        let gap = name.wrapping_sub(*last).wrapping_sub(1);
        *last = name;
        Some(gap)
    });
    out.series(gaps);
}

pub(super) fn read_names(from: &mut Reader) -> Option<Vec<u64>> {
    let count = from.length()?;
    let mut names = from.series(count)?;
    for index in 1..count {
        names[index] = names[index - 1].checked_add(names[index])?.checked_add(1)?;
    }
    Some(names)
}

#[inline(always)]
pub(super) fn write_sums(out: &mut Writer, model: &Model, sums: &[Exact]) {
    debug_assert_eq!(sums.len(), model.width(), "the reader takes one sum for each term");
    for (sum, term) in sums.iter().zip(&model.terms) {
        if *term == Term::Count {
            write_count(out, sum);
        } else if sum.fits_a_double() {
            write_double(out, sum.value());
        } else {
            write_exact(out, sum);
        }
    }
}

/// Fills sums that are zero. An [`Exact`] is slow to move just after it is made, so each is made where it stays.
#[inline(always)]
pub(super) fn read_sums(from: &mut Reader, model: &Model, sums: &mut [Exact]) -> Option<()> {
    for (sum, term) in sums.iter_mut().zip(&model.terms) {
        if *term == Term::Count {
            sum.set(read_count(from)?);
        } else if let Some(whole) = read_short_whole(from) {
            sum.set(whole);
        } else {
            *sum = read_long_exact(from)?;
        }
    }
    Some(())
}

pub(super) fn write_change(out: &mut Writer, model: &Model, change: &Change) {
    write_sums(out, model, &change.sums);
    if model.lanes.is_empty() {
        return;
    }
    let lane_of = |&((lane, _), _): &(Cell, i64)| lane;
    let lanes: Vec<_> = change.cells.chunk_by(|a, b| lane_of(a) == lane_of(b)).collect();
    write_names(out, lanes.iter().map(|cells| lane_of(&cells[0]) as u64));
    for cells in lanes {
        write_names(out, cells.iter().map(|&((_, name), _)| name));
        out.series(cells.iter().map(|&(_, step)| step.unsigned_abs() - 1));
        for &(_, step) in cells {
            out.flag(step < 0);
        }
    }
}

/// Fills an empty change.
pub(super) fn read_change(from: &mut Reader, model: &Model, change: &mut Change) -> Option<()> {
    change.sums.resize_with(model.width(), Exact::default);
    read_sums(from, model, &mut change.sums)?;
    if model.lanes.is_empty() {
        return Some(());
    }
    for lane in read_names(from)? {
        let lane = usize::try_from(lane).ok().filter(|&lane| lane < model.lanes.len())?;
        let names = read_names(from)?;
        for (&name, size) in names.iter().zip(from.series(names.len())?) {
            let size = (size as i64).wrapping_add(1);
            change.cells.push(((lane, name), if from.flag()? { size.wrapping_neg() } else { size }));
        }
    }
    Some(())
}

pub(super) fn write_integers(out: &mut Writer, values: impl Iterator<Item = i32> + Clone) {
    out.series(values.map(|value| zigzag(value.into())));
}

pub(super) fn read_integers(from: &mut Reader, count: usize) -> Option<Vec<i32>> {
    from.series(count)?.into_iter().map(|code| unzigzag(code).try_into().ok()).collect()
}

/// Integers that tend to be near the one before.
pub(super) fn write_steps(out: &mut Writer, values: impl Iterator<Item = i32> + Clone) {
    write_integers(out, values.scan(0, |last, value| Some(value - std::mem::replace(last, value))));
}

pub(super) fn read_steps(from: &mut Reader, count: usize) -> Option<Vec<i32>> {
    let mut values = read_integers(from, count)?;
    for index in 1..count {
        values[index] = values[index].checked_add(values[index - 1])?;
    }
    Some(values)
}

pub(super) fn write_covariance(out: &mut Writer, covariance: &Covariance) {
    for &deviation in &covariance.deviations {
        if out.flag(deviation > 0.0) && out.flag(deviation != 1.0) {
            out.single(deviation);
        }
    }
    out.small(covariance.terms.len() as u64);
    for &entry in covariance.terms.iter().flatten() {
        out.single(entry);
    }
}

fn read_deviation(from: &mut Reader) -> Option<f32> {
    if !from.flag()? {
        return Some(0.0);
    }
    if from.flag()? { from.single() } else { Some(1.0) }
}

pub(super) fn read_covariance(from: &mut Reader, width: usize) -> Option<Covariance> {
    let deviations = (0..width).map(|_| read_deviation(from)).collect::<Option<_>>()?;
    let count = from.small().filter(|&count| count <= LEADING_TERMS as u64)?;
    let terms = (0..count).map(|_| (0..width).map(|_| from.single()).collect()).collect::<Option<_>>()?;
    Some(Covariance { deviations, terms })
}
