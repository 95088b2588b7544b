//! Synopses of one's own in the sketch operator: a histogram that merges, and a set that fuses.

use std::collections::BTreeSet;

use geomon::prelude::*;
use geomon::synopses::{Fuse, Merge, SynopsisError};
use geomon::timely::dataflow::operators::{Capture, capture::Extract, vec::Map, vec::ToStream};
use serde::{Deserialize, Serialize};

/// How many requests took one, two and three or more digits of milliseconds.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Histogram([u64; 3]);

impl Merge for Histogram {
    fn merge(&mut self, other: &Self) -> Result<(), SynopsisError> {
        for (count, more) in self.0.iter_mut().zip(other.0) {
            *count = count.checked_add(more).ok_or(SynopsisError::Overflow)?;
        }
        Ok(())
    }
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Statuses(BTreeSet<u16>);

impl Fuse for Statuses {
    type Reading = u16;
    type Answer = usize;

    fn generate(&self, status: &u16) -> Self {
        Self([*status].into())
    }

    fn fuse(&mut self, other: &Self) -> Result<(), SynopsisError> {
        self.0.extend(&other.0);
        Ok(())
    }

    fn evaluate(&self) -> usize {
        self.0.len()
    }
}

fn main() -> Result<(), geomon::BuildError> {
    let count = |histogram: &mut Histogram, ms: &u32| {
        histogram.0[ms.checked_ilog10().unwrap_or(0).min(2) as usize] += 1;
        Ok(())
    };
    let latencies = OwnSynopsis::merging("latencies", Histogram::default(), count).every(2);
    let latencies = Monitor::builder().build_own_sketch(latencies)?;
    let statuses = Monitor::builder().build_own_sketch(OwnSynopsis::fusing("statuses", Statuses::default()))?;

    let requests = [(0, "east", 7, 200), (1, "west", 45, 200), (2, "east", 8, 404), (4, "west", 900, 500)];
    let (histograms, distinct) = geomon::timely::example(move |scope| {
        let requests = requests.to_stream(scope);
        let histograms = requests.clone().sketch_own(&latencies, |(tick, host, ms, _)| Row::reading(host, ms).at(tick));
        let seen = requests.sketch_own(&statuses, |(tick, host, _, status)| Row::reading(host, status).at(tick));
        let histograms = histograms.map(|merged| merged.expect("no count overflows").synopsis.0);
        (histograms.capture(), seen.map(|merged| merged.expect("sets always fuse").synopsis.evaluate()).capture())
    });

    let histograms = histograms.extract();
    println!("{histograms:?}");
    assert_eq!(histograms, [(0, vec![[1, 0, 0]]), (2, vec![[2, 1, 0]]), (4, vec![[2, 1, 1]])]);
    assert_eq!(distinct.extract()[0].1, [3]);
    Ok(())
}
