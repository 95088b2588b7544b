//! A sketch's part, all of which is kept.

use super::layout::{self, read};
use super::part::assemble;
use crate::Tick;
use crate::job::{Settings, Snapshot, SnapshotError};
use crate::snapshot::encoding::require;
use crate::snapshot::stamp::JobStamp;
use crate::snapshot::stored::{Content, Part, StoredHub, StoredSite};
use crate::synopses::{Decay, Window};

/// How many time windows after its last row a site fell dormant.
const DORMANT_AFTER: u64 = 4;

/// What version 1 recorded of a sketch's question, which is all but its arguments.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct SketchRecipe {
    pub(crate) function: &'static str,
    /// The length of its list.
    pub(crate) length: Option<usize>,
    pub(crate) decay: Option<Decay>,
    pub(crate) step: Option<u64>,
}

/// Reads a version 1 snapshot as the work of the sketch given.
pub(crate) fn read_sketch(
    snapshot: &Snapshot,
    recipe: SketchRecipe,
    settings: &Settings,
    job: &JobStamp,
) -> Result<Part, SnapshotError> {
    let mut sites = Vec::new();
    for (id, bytes) in &snapshot.sites {
        let saved: layout::SketchSite = read(bytes)?;
        require(saved.name.id == *id)?;
        sites.push(site(saved, settings)?);
    }
    let hub = snapshot.body.as_deref().map(|bytes| hub(read(bytes)?, snapshot.tick, recipe, settings)).transpose()?;
    assemble(snapshot.tick, job, Vec::new(), sites, hub)
}

fn site(saved: layout::SketchSite, settings: &Settings) -> Result<StoredSite, SnapshotError> {
    use layout::Kept::*;
    let contents = match saved.kept {
        Ams { left, right, .. } => {
            let sides = [left].into_iter().chain(right).map(ams_side);
            sides.collect::<Result<Vec<_>, _>>()?.concat()
        }
        Wave(bytes)
        | Exponential(bytes)
        | Randomized(bytes)
        | FlajoletMartin(bytes)
        | HighestBit(bytes)
        | DistinctSum(bytes)
        | HotList(bytes)
        | Sample(bytes) => vec![Content::Synopsis(bytes.into())],
    };
    // The tick of the last row matters only to a site that can fall dormant.
    let last_row = match settings.span() {
        Some(span) if saved.dormant_from < Tick::MAX => {
            saved.dormant_from.saturating_sub(span.saturating_mul(DORMANT_AFTER))
        }
        _ => 0,
    };
    Ok(StoredSite {
        site: saved.name.into(),
        key: saved.key.into(),
        rows: saved.rows,
        last_row,
        contents,
        ..Default::default()
    })
}

/// The sketch, its window, and the items that it has yet to count.
fn ams_side(side: layout::AmsSide) -> Result<[Content; 3], SnapshotError> {
    // Expired items were gathered only for the moment of deleting them.
    require(side.expired.is_empty())?;
    let window = side.window.into_iter().map(|(position, item)| (position, u64::from_le_bytes(item))).collect();
    let uncounted = side.arrived.into_iter().map(u64::from_le_bytes).collect();
    Ok([Content::Synopsis(side.sketch.into()), Content::Positioned(window), Content::Items(uncounted)])
}

fn hub(
    saved: layout::SketchHub,
    tick: Tick,
    recipe: SketchRecipe,
    settings: &Settings,
) -> Result<StoredHub, SnapshotError> {
    require(saved.now == tick)?;
    if !is_same_question(&saved.recipe, recipe, settings) {
        let saved = format!("{} with its own settings", named(saved.recipe.function).0);
        return Err(SnapshotError::OtherJob { setting: "the question".into(), saved, now: recipe.function.into() });
    }
    let extent = saved.extent.zip(saved.latest).map(|((first, _), last)| (first, last));
    // Only in a time window are sites ever forgotten.
    let ledger = saved.cost.ledger(saved.sites, saved.assumed, |_| settings.span().is_none());
    Ok(StoredHub { ledger, extent, ..StoredHub::default() })
}

fn is_same_question(saved: &layout::Recipe, recipe: SketchRecipe, settings: &Settings) -> bool {
    let (function, length) = named(saved.function);
    let decay = saved.decay.map(|decay| match decay {
        layout::Decay::Exponential { half_life } => Decay::Exponential { half_life },
        layout::Decay::Polynomial { exponent, scale } => Decay::Polynomial { exponent, scale },
    });
    let window = match saved.window {
        layout::Window::All => Window::All,
        layout::Window::Rows(rows) => Window::Rows(rows),
        layout::Window::Span(span) => Window::Span(span),
    };
    let accuracy = settings.accuracy;
    SketchRecipe { function, length, decay, step: saved.step } == recipe
        && saved.accuracy == (accuracy.error(), accuracy.confidence(), accuracy.seed())
        && saved.shape == settings.shape
        && window == settings.window
}

/// A function's name, and the length of its list.
fn named(function: layout::Function) -> (&'static str, Option<usize>) {
    use layout::Function::*;
    match function {
        Count => ("approx_count", None),
        Sum => ("approx_sum", None),
        CountDistinct => ("approx_count_distinct", None),
        FlajoletMartin => ("approx_count_distinct_fm", None),
        HighestBit => ("approx_count_distinct_ams", None),
        CountUnion => ("approx_count_union", None),
        SelfJoin => ("approx_self_join", None),
        Join => ("approx_join", None),
        Distance => ("approx_l2_distance", None),
        CountOnce => ("approx_count_once", None),
        SumOnce => ("approx_sum_once", None),
        TopK(length) => ("approx_top_k", Some(length)),
        Sample(length) => ("sample", Some(length)),
    }
}
