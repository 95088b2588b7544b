//! Round trips through abomonation.

use abomonation::Abomonation;
use geomon::synopses::*;
use geomon::{Batch, Column, Monitor, Rule};

use crate::streams::accuracy;

/// Takes only the crate's own types, and vectors of them.
fn round_trip<T: Abomonation + Clone>(original: T) -> T {
    let (length, mut buffer) = (abomonation::measure(&original), Vec::new());
    buffer.resize(length + 8, 0);
    let start = buffer.as_ptr().align_offset(8);
    let bytes = &mut buffer[start..start + length];
    let mut unwritten = &mut *bytes;
    // SAFETY: these types have no padding.
    unsafe { abomonation::encode(&original, &mut unwritten) }.unwrap();
    assert!(unwritten.is_empty() && length.is_multiple_of(8));
    // The result must not lean on the original's memory.
    drop(original);
    // SAFETY: the bytes are aligned, and were just encoded from a `T`.
    let (decoded, rest) = unsafe { abomonation::decode::<T>(bytes) }.unwrap();
    assert!(rest.is_empty());
    decoded.clone()
}

/// Two in a row, since the second is aligned only if the first ends well.
fn goes_on_as_before<S: Synopsis + Abomonation>(mut synopsis: S, update: impl Fn(&mut S, u64)) {
    (0..500).for_each(|row| update(&mut synopsis, row));
    let copies = round_trip(vec![synopsis.clone(); 2]);
    (500..900).for_each(|row| update(&mut synopsis, row));
    for mut copy in copies {
        (500..900).for_each(|row| update(&mut copy, row));
        assert_eq!(copy.to_bytes(), synopsis.to_bytes());
    }
}

#[test]
fn a_synopsis_goes_on_after_a_round_trip() {
    let accuracy = accuracy(0.1, 5);
    goes_on_as_before(FlajoletMartin::new(accuracy).unwrap(), |seen, row| seen.update(row));
    goes_on_as_before(DistinctSum::new(accuracy).unwrap(), |sum, row| sum.update(row, row % 40));
    goes_on_as_before(ExponentialSum::new(70.0).unwrap(), |sum, row| sum.update(row, 1.5).unwrap());
    for depth in [3, 4] {
        let sketch = Ams::with_shape(accuracy, depth, 33).unwrap();
        goes_on_as_before(sketch, |sketch, row| sketch.update(row % 50, 2).unwrap());
    }
}

#[test]
fn answers_and_costs_survive_a_round_trip() {
    let mut sample = CountingSample::new(accuracy(0.1, 5)).unwrap();
    ["odd", "lengths", "odd"].into_iter().for_each(|text| sample.update_text(text, 1).unwrap());
    let top = sample.top(2);
    assert_eq!(round_trip(top.clone()), top);
    assert_eq!((round_trip(top[0].item), round_trip(top[0].count)), ("odd".into(), Estimate::exact(2.0)));

    let monitor = Monitor::builder().rule(Rule::parse("sum(x) > 1").unwrap()).build().unwrap();
    let rows = Batch::new(vec![1, 2], vec![7, 8], vec![Column::Number(vec![1.0, 2.0])]);
    let (_, cost) = monitor.simulate(&[rows], 0).unwrap();
    assert_eq!((round_trip(cost), cost.rows), (cost, 2));
}
