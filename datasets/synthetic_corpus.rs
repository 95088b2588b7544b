//! Synthetic news stories, shaped like the paper's feature selection experiment on RCV1-v2.

mod emit;

use std::fmt;

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

/// As many as RCV1-v2 has.
pub const DOCUMENTS: usize = 804_414;
/// About the share of RCV1-v2 that is labelled CCAT.
const CATEGORY_SHARE: f64 = 0.47;

/// A story's label, and which words it has.
#[derive(Clone, Copy)]
pub struct Document {
    /// Whether it is in the category.
    pub category: bool,
    /// Whether it has the declining, the steady and the peaking feature.
    pub features: [bool; 3],
}

/// Each feature's frequency inside and outside the category, at a point from 0 to 1 in the stream.
fn frequencies(progress: f64) -> [(f64, f64); 3] {
    let fading = 0.0185 - 0.0112 * progress;
    // A window lags the stream, so the season comes a little before the score's peak.
    let season = libm::exp(-((progress - 0.465) / 0.05).powi(2));
    [(0.02 * fading, fading), (0.0103, 0.0008), (0.022 + 0.128 * season, 0.02 + 0.065 * season)]
}

/// The stories, in order of arrival.
pub fn documents(seed: u64) -> impl Iterator<Item = Document> {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
    (0..DOCUMENTS).map(move |number| {
        let category = random.random_bool(CATEGORY_SHARE);
        let features = frequencies(number as f64 / DOCUMENTS as f64)
            .map(|(inside, outside)| random.random_bool(if category { inside } else { outside }));
        Document { category, features }
    })
}

impl fmt::Display for Document {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [declining, steady, peaking] = self.features.map(u8::from);
        write!(f, "{},{declining},{steady},{peaking}", u8::from(self.category))
    }
}

fn main() -> Result<(), String> {
    emit::csv("category,declining,steady,peaking", documents)
}

#[test]
fn the_scores_decline_stay_steady_and_peak() {
    const WINDOW: usize = 10 * 6_000;
    let all: Vec<_> = documents(0).collect();
    let chi_square = |window: &[Document], feature: usize| {
        let mut table = [[0.0_f64; 2]; 2];
        window.iter().for_each(|story| table[usize::from(story.category)][usize::from(story.features[feature])] += 1.0);
        let [[a, b], [c, d]] = table;
        WINDOW as f64 * (a * d - b * c).powi(2) / ((a + b) * (c + d) * (a + c) * (b + d))
    };
    let [declining, steady, peaking] = [0, 1, 2].map(|feature| {
        all.windows(WINDOW).step_by(5_000).map(|window| chi_square(window, feature)).collect::<Vec<_>>()
    });

    assert!(declining[0] > 2.0 * declining[declining.len() - 1], "{declining:.0?}");
    assert!(declining.iter().all(|&score| score > 140.0), "{declining:.0?}");
    assert!(steady.iter().all(|score| (180.0..320.0).contains(score)), "{steady:.0?}");
    let ending_halfway = (DOCUMENTS / 2 - WINDOW) / 5_000;
    assert!(peaking[ending_halfway] > 300.0, "{peaking:.0?}");
    let mut off_season = peaking[..ending_halfway - 25].iter().chain(&peaking[ending_halfway + 25..]);
    assert!(off_season.all(|&score| score < 30.0), "{peaking:.0?}");
}
