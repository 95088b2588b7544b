//! The encoding is fixed, checked, and loses nothing.

use geomon::synopses::*;
use rand::RngExt;

use crate::streams::{accuracy, rng};

/// One line for each synopsis: its name, and its bytes in hex after 40 rows. A change needs a new version.
const FIXTURES: &str = include_str!("fixtures.txt");

fn check<S: Synopsis>(name: &str, new: Result<S, SynopsisError>, update: impl Fn(&mut S, u64)) {
    let mut original = new.unwrap();
    (0..40).for_each(|row| update(&mut original, row));
    let bytes = original.to_bytes();
    let line = format!("{name} {}", bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>());
    assert!(FIXTURES.lines().any(|fixture| fixture == line), "no such fixture: {line}");
    assert!(original.size() >= size_of::<S>());

    let mut decoded = S::from_bytes(&bytes).unwrap();
    for row in 40..600 {
        update(&mut original, row);
        update(&mut decoded, row);
        if row % 50 == 0 {
            decoded = serde_json::from_str(&serde_json::to_string(&decoded).unwrap()).unwrap();
        }
        assert_eq!(decoded.to_bytes(), original.to_bytes(), "{name} at row {row}");
    }

    for length in 0..bytes.len() {
        assert_eq!(S::from_bytes(&bytes[..length]).err(), Some(SynopsisError::Truncated), "{name} cut at {length}");
    }
    assert_eq!(S::from_bytes(&[&bytes[..], &[0; 3]].concat()).err(), Some(SynopsisError::Oversized(3)));
    assert_eq!(S::from_bytes(&[&[b'G', 2], &bytes[2..]].concat()).err(), Some(SynopsisError::UnknownVersion(2)));

    // Damage is caught by the checksum; behind a mended checksum it is refused or decodes to something whole.
    let mut rng = rng(1);
    for _ in 0..300 {
        let (mut damaged, body) = (bytes.clone(), bytes.len() - 4);
        damaged[rng.random_range(0..body)] ^= 1 << rng.random_range(0..8);
        assert!(S::from_bytes(&damaged).is_err());
        let checksum = crc32fast::hash(&damaged[..body]);
        damaged[body..].copy_from_slice(&checksum.to_le_bytes());
        if let Ok(accepted) = S::from_bytes(&damaged) {
            assert!(S::from_bytes(&accepted.to_bytes()).is_ok(), "{name}: {damaged:?}");
        }
    }
}

#[test]
fn every_synopsis_matches_its_fixture_resumes_and_refuses_bad_bytes() {
    let small = accuracy(0.6, 7);
    check("FlajoletMartin", FlajoletMartin::new(small), |s, row| s.update(row));
    check("HighestBit", HighestBit::new(small), |s, row| s.update(row));
    check("DistinctSum", DistinctSum::new(small), |s, row| s.update(row, row * row));
    check("DistinctSample", DistinctSample::with_capacity(small, 8), |s, row| s.update(row));
    check("UniformSample", UniformSample::with_capacity(small, 3), |s, row| s.update(row, row));
    check("Ams", Ams::with_shape(small, 3, 8), |s, row| s.update(row % 9, row as i64 - 5).unwrap());
    check("ExponentialSum", ExponentialSum::new(9.0), |s, row| s.update(row, 1.5).unwrap());
    check("CountingSample", CountingSample::with_capacity(small, 4), |s, row| {
        s.update_text(&(row * row % 23).to_string(), 1).unwrap();
    });
    // The jumps leave expired entries that the wave has yet to drop.
    check("Wave", Wave::new(small, Window::Span(30)), |s, row| s.update(row + row / 25 * 25, row % 5).unwrap());
    check("RandomizedWave", RandomizedWave::with_capacity(small, Window::Rows(12), 8), |s, row| {
        s.update(row, row % 17).unwrap();
    });
}

#[test]
fn one_kind_does_not_decode_as_another() {
    let count = FlajoletMartin::new(Accuracy::default()).unwrap().to_bytes();
    assert!(matches!(DistinctSum::from_bytes(&count), Err(SynopsisError::Malformed(_))));
}

#[test]
fn items_are_xxh3_of_little_endian_bytes() {
    assert_eq!(Item::from("").to_hash(), 0x2d06_8005_38d3_94c2);
    assert_eq!(Item::from(258_u64), Item::from(&[2_u8, 1, 0, 0, 0, 0, 0, 0][..]));
    assert_eq!(Item::from(-0.0), Item::from(0.0));
}
