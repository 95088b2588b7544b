//! Aggregates that are statistics of cells: counts of categories, and synopses.

use crate::geometry::{BlockKind, Grid, Node, NodeId, Rank, Statistic};
use crate::query::builder::ModelBuilder;
use crate::query::error::QueryError;
use crate::query::feed::Feed;
use crate::synopses::RandomizedWave;

pub(super) fn entropy(model: &mut ModelBuilder, slots: Vec<usize>) -> Result<NodeId, QueryError> {
    Ok(information(model, BlockKind::Entropy, slots))
}

pub(in crate::query) fn divergence(model: &mut ModelBuilder, slots: Vec<usize>) -> Result<NodeId, QueryError> {
    Ok(information(model, BlockKind::Divergence, slots))
}

pub(super) fn mutual_information(model: &mut ModelBuilder, slots: Vec<usize>) -> Result<NodeId, QueryError> {
    Ok(information(model, BlockKind::MutualInformation, slots))
}

/// In bits.
fn information(model: &mut ModelBuilder, kind: BlockKind, slots: Vec<usize>) -> NodeId {
    let feed = Feed::Categories { slots, lane: model.next_lane(), joint: kind == BlockKind::MutualInformation };
    let blocks = model.add_blocks(kind, 1);
    let nats = model.statistic(feed, Statistic::Median(blocks));
    let nats_per_bit = model.constant(std::f64::consts::LN_2);
    model.node(Node::Div(nats, nats_per_bit))
}

/// The slot's items are points of the grid.
pub(in crate::query) fn quantile(model: &mut ModelBuilder, slot: usize, rank: Rank, grid: Grid) -> NodeId {
    let feed = Feed::Ranks { slot, lane: model.next_lane() };
    let blocks = model.add_blocks(BlockKind::Quantile { rank, grid }, 1);
    model.statistic(feed, Statistic::Median(blocks))
}

/// The sum of the estimates of the sites' deterministic waves.
pub(super) fn wave(model: &mut ModelBuilder, slots: Vec<usize>) -> Result<NodeId, QueryError> {
    let feed = Feed::Wave { slot: slots[0], lane: model.next_lane() };
    let blocks = model.add_blocks(BlockKind::Wave, 1);
    Ok(model.statistic(feed, Statistic::Median(blocks)))
}

pub(super) fn distinct(model: &mut ModelBuilder, slots: Vec<usize>) -> Result<NodeId, QueryError> {
    let capacity = model.sketching.sampler()?.capacity() as f64;
    let feed = Feed::Distinct { slot: slots[0], lane: model.next_lane() };
    let levels = model.add_blocks(BlockKind::Union, RandomizedWave::LEVELS);
    model.add_blocks(BlockKind::Overflow, 1);
    Ok(model.statistic(feed, Statistic::Distinct { levels, capacity }))
}

pub(super) fn self_join(model: &mut ModelBuilder, slots: Vec<usize>) -> Result<NodeId, QueryError> {
    ams(model, BlockKind::Square, slots)
}

pub(super) fn join(model: &mut ModelBuilder, slots: Vec<usize>) -> Result<NodeId, QueryError> {
    ams(model, BlockKind::Dot, slots)
}

/// The median over the rows of an AMS sketch, each of which is a block.
fn ams(model: &mut ModelBuilder, kind: BlockKind, slots: Vec<usize>) -> Result<NodeId, QueryError> {
    let hasher = model.sketching.hasher()?;
    let lane = model.next_lane();
    let blocks = model.add_blocks(kind, hasher.depth());
    Ok(model.statistic(Feed::Sketch { slots, lane, hasher }, Statistic::Median(blocks)))
}
