//! Merging, fusing and overflow.

use std::fmt::Debug;

use geomon::synopses::*;

use crate::streams::accuracy;

/// A user's type whose fusion is any function of two numbers.
#[derive(Clone)]
struct Folded(f64, fn(f64, f64) -> f64);

impl PartialEq for Folded {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl Fuse for Folded {
    type Reading = f64;
    type Answer = f64;

    fn generate(&self, reading: &f64) -> Self {
        Self(*reading, self.1)
    }

    fn fuse(&mut self, other: &Self) -> Result<(), SynopsisError> {
        self.0 = self.1(self.0, other.0);
        Ok(())
    }

    fn evaluate(&self) -> f64 {
        self.0
    }
}

#[test]
fn averaging_fails_associativity() {
    let average = |a, b| (a + b) / 2.0;
    assert_eq!((average(2.0, average(6.0, 30.0)), average(average(2.0, 6.0), 30.0)), (10.0, 17.0));
    let found = check_odi(&Folded(0.0, average), &[2.0, 6.0, 30.0], |a, b| a == b);
    assert!(matches!(found, Err(OdiViolation::NotAssociative(..))));
}

#[test]
fn the_checker_names_each_other_property() {
    let check = |fusion| check_odi(&Folded(0.0, fusion), &[2.0, -2.0], |a, b| a.abs() == b.abs());
    assert_eq!(check(|a, b| a + b), Err(OdiViolation::NotIdempotent(0)));
    assert_eq!(check(f64::max), Err(OdiViolation::DuplicatesDiffer(0, 1)));
    let first = Folded(0.0, |a, _| a);
    assert_eq!(check_odi(&first, &[2.0, 6.0], |a, b| a == b), Err(OdiViolation::NotCommutative(0, 1)));
}

#[test]
fn every_fusing_synopsis_has_the_four_properties() {
    let accuracy = accuracy(0.4, 1);
    let ids: Vec<Item> = (0..12).chain(0..2).map(Item::from).collect();
    let readings: Vec<(Item, u64)> = ids.iter().map(|&id| (id, 1 << (id.to_hash() % 30))).collect();
    assert_eq!(check_odi(&FlajoletMartin::new(accuracy).unwrap(), &ids, Item::eq), Ok(()));
    assert_eq!(check_odi(&HighestBit::new(accuracy).unwrap(), &ids, Item::eq), Ok(()));
    assert_eq!(check_odi(&DistinctSample::with_capacity(accuracy, 8).unwrap(), &ids, Item::eq), Ok(()));
    assert_eq!(check_odi(&DistinctSum::new(accuracy).unwrap(), &readings, |a, b| a == b), Ok(()));
    assert_eq!(check_odi(&UniformSample::with_capacity(accuracy, 2).unwrap(), &readings, |a, b| a == b), Ok(()));
}

#[test]
fn a_distinct_sums_shortcuts_set_the_same_bits_as_fusing_each_reading() {
    let mut updated = DistinctSum::new(accuracy(0.3, 2)).unwrap();
    let mut fused = updated.clone();
    for id in 0..400_u64 {
        let reading = fused.generate(&(id.into(), id * id % 5_000));
        updated.update(id, id * id % 5_000);
        fused.fuse(&reading).unwrap();
        assert!(updated == fused && fused.covers(&reading));
    }
    assert!(!fused.covers(&fused.generate(&("new".into(), 1 << 40))));
}

#[test]
fn ams_is_linear_in_merges_batches_and_deletions() {
    let empty = Ams::with_shape(Accuracy::default(), 4, 33).unwrap();
    let items: Vec<Item> = (0..300).map(|row| Item::from(row % 70)).collect();
    let (mut whole, mut first, mut second) = (empty.clone(), empty.clone(), empty.clone());
    items.iter().for_each(|&item| whole.update(item, 3).unwrap());
    first.update_batch(&items[..100], 3).unwrap();
    second.update_batch(&items[100..], 3).unwrap();
    first.merge(&second).unwrap();
    assert_eq!(first, whole);
    whole.update_batch(&items, -3).unwrap();
    assert_eq!(whole, empty);
}

#[test]
fn a_key_of_weight_four_billion_has_its_exact_self_join() {
    let mut sketch = Ams::new(Accuracy::default()).unwrap();
    sketch.update("key", 4_000_000_000).unwrap();
    assert_eq!(sketch.estimate().value, 1.6e19);
}

#[track_caller]
fn refusal<S: Synopsis>(synopsis: &mut S, call: impl FnOnce(&mut S) -> Result<(), SynopsisError>) -> SynopsisError {
    let before = synopsis.to_bytes();
    let error = call(synopsis).unwrap_err();
    assert_eq!(synopsis.to_bytes(), before, "a refused call changed the synopsis");
    error
}

#[test]
fn overflow_is_an_error_and_changes_nothing() {
    let mut sketch = Ams::new(Accuracy::default()).unwrap();
    sketch.update("x", i64::MAX).unwrap();
    let mut wave = Wave::new(Accuracy::default(), Window::All).unwrap();
    wave.update(0, u64::MAX).unwrap();
    let mut hot = CountingSample::new(Accuracy::default()).unwrap();
    hot.update("x", u64::MAX).unwrap();
    let mut decayed = ExponentialSum::new(1.0).unwrap();
    decayed.update(0, f64::MAX).unwrap();
    let errors = [
        refusal(&mut sketch, |sketch| sketch.update("x", 2)),
        refusal(&mut sketch, |sketch| sketch.update("y", i64::MIN)),
        refusal(&mut sketch, |sketch| sketch.update_batch(&["y".into(), "x".into()], 2)),
        refusal(&mut sketch, |sketch| sketch.merge(&sketch.clone())),
        refusal(&mut wave, |wave| wave.update(1, 1)),
        refusal(&mut hot, |hot| hot.update("y", 1)),
        refusal(&mut hot, |hot| hot.merge(&hot.clone())),
        refusal(&mut decayed, |decayed| decayed.merge(&decayed.clone())),
    ];
    assert!(errors.iter().all(|error| *error == SynopsisError::Overflow), "{errors:?}");
}

#[track_caller]
fn refuses_strangers<S: Synopsis + Debug>(
    new: fn(Accuracy) -> Result<S, SynopsisError>,
    combine: fn(&mut S, &S) -> Result<(), SynopsisError>,
) {
    let mut ours = new(accuracy(0.2, 1)).unwrap();
    let mut meet = |accuracy| refusal(&mut ours, |ours| combine(ours, &new(accuracy).unwrap()));
    assert_eq!(meet(accuracy(0.2, 2)), SynopsisError::SeedMismatch(1, 2));
    assert!(matches!(meet(accuracy(0.3, 1)), SynopsisError::ShapeMismatch(..)));
}

#[test]
fn different_seeds_or_shapes_do_not_combine() {
    refuses_strangers(FlajoletMartin::new, Fuse::fuse);
    refuses_strangers(HighestBit::new, Fuse::fuse);
    refuses_strangers(DistinctSample::new, Fuse::fuse);
    refuses_strangers(DistinctSum::new, Fuse::fuse);
    refuses_strangers(UniformSample::<u8>::new, Fuse::fuse);
    refuses_strangers(CountingSample::new, Merge::merge);
    refuses_strangers(Ams::new, Merge::merge);
    refuses_strangers(Ams::new, |ours, theirs| ours.join(theirs).map(drop));
    let slower = ExponentialSum::new(2.0).unwrap();
    let error = refusal(&mut ExponentialSum::new(1.0).unwrap(), |sum| sum.merge(&slower));
    assert!(matches!(error, SynopsisError::ShapeMismatch(..)));
}
