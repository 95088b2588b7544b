//! Vectors on the wire: a zero takes one bit, a small integer a few, and cells that did not change none.

use crate::geometry::{Change, Covariance, Exact, LEADING_TERMS, Model};
use crate::protocol::bits::{Reader, Writer, unzigzag, zigzag};

pub(super) fn write_exact(out: &mut Writer, sum: &Exact) {
    if sum.is_zero() {
        out.flag(false);
    } else if let Some(whole) = sum.to_integer() {
        out.bits(0b11 | u64::from(whole < 0) << 2, 3);
        out.wide(whole.unsigned_abs() - 1);
    } else {
        let parts = sum.parts();
        out.bits(0b01, 2);
        out.small(parts.len() as u64 - 1);
        parts.iter().for_each(|&part| out.trimmed(part));
    }
}

pub(super) fn read_exact(from: &mut Reader) -> Option<Exact> {
    let mut sum = Exact::default();
    if !from.flag()? {
        return Some(sum);
    } else if from.flag()? {
        let sign = if from.flag()? { -1.0 } else { 1.0 };
        return Some((sign * from.wide()?.checked_add(1)? as f64).into());
    }
    for _ in 0..=from.small().filter(|&more| more < Exact::MAX_PARTS as u64)? {
        sum.add(from.trimmed().filter(|part| part.abs() < 1e300)?);
    }
    Some(sum)
}

/// Names in rising order, as the gaps between them.
pub(super) fn write_names(out: &mut Writer, names: impl ExactSizeIterator<Item = u64> + Clone) {
    out.small(names.len() as u64);
    out.series(
        names.scan(u64::MAX, |last, name| Some(name.wrapping_sub(std::mem::replace(last, name)).wrapping_sub(1))),
    );
}

pub(super) fn read_names(from: &mut Reader) -> Option<Vec<u64>> {
    let count = from.length()?;
    let mut names = from.series(count)?;
    for index in 1..count {
        names[index] = names[index - 1].checked_add(names[index])?.checked_add(1)?;
    }
    Some(names)
}

pub(super) fn write_change(out: &mut Writer, model: &Model, change: &Change) {
    change.sums.iter().for_each(|sum| write_exact(out, sum));
    if model.lanes.is_empty() {
        return;
    }
    let lanes: Vec<_> = change.cells.chunk_by(|a, b| a.0.0 == b.0.0).collect();
    write_names(out, lanes.iter().map(|cells| cells[0].0.0 as u64));
    for cells in lanes {
        write_names(out, cells.iter().map(|&((_, name), _)| name));
        out.series(cells.iter().map(|&(_, step)| step.unsigned_abs() - 1));
        cells.iter().for_each(|&(_, step)| out.bits((step < 0).into(), 1));
    }
}

/// Fills an empty change.
pub(super) fn read_change(from: &mut Reader, model: &Model, change: &mut Change) -> Option<()> {
    for _ in &model.terms {
        change.sums.push(read_exact(from)?);
    }
    for lane in if model.lanes.is_empty() { Vec::new() } else { read_names(from)? } {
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
    covariance.terms.iter().flatten().for_each(|&entry| out.single(entry));
}

pub(super) fn read_covariance(from: &mut Reader, width: usize) -> Option<Covariance> {
    let mut deviation = || {
        Some(if !from.flag()? {
            0.0
        } else if from.flag()? {
            from.single()?
        } else {
            1.0
        })
    };
    let deviations = (0..width).map(|_| deviation()).collect::<Option<_>>()?;
    let count = from.small().filter(|&count| count <= LEADING_TERMS as u64)?;
    let terms = (0..count).map(|_| (0..width).map(|_| from.single()).collect()).collect::<Option<_>>()?;
    Some(Covariance { deviations, terms })
}
