//! Looking into a file before its job starts.

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::options;
use crate::input::estimate_sites;

fn estimate(text: &str, column: &str) -> Option<usize> {
    let file = tempfile::NamedTempFile::with_suffix(".csv").unwrap();
    std::fs::write(&file, text).unwrap();
    estimate_sites(&options(file.path().to_str().unwrap()), column)
}

#[test]
fn the_first_rows_show_about_how_many_sites_there_are() {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
    for sites in [3, 100, 50_000] {
        let rows: String = (0..10_000).map(|_| format!("h{},1\n", random.random_range(0..sites))).collect();
        let found = estimate(&format!("host,x\n{rows}"), "host").unwrap();
        assert!((sites / 2..=2 * sites).contains(&found), "{found} for {sites}");
    }
}

#[test]
fn a_pipe_or_a_missing_column_gives_no_estimate() {
    assert_eq!(estimate("host,x\na,1\n", "site"), None);
    assert_eq!(estimate_sites(&options("-"), "host"), None);
}
