//! Aggregates that measure how far apart two spreads over categories are.

use crate::geometry::{BlockKind, Contrast, Grid, NodeId, Statistic};
use crate::query::builder::ModelBuilder;
use crate::query::expr::{Expr, Op};
use crate::query::feed::Feed;
use crate::query::kernel::Type;
use crate::query::lookback::Lookback;
use crate::query::rows::compiler::RowCompiler;
use crate::query::rows::slot::Coding;

/// Where one of the two spreads comes from.
#[derive(Clone, Copy, Debug)]
pub(in crate::query) enum Source<'a> {
    Rows {
        slot: usize,
        lookback: Lookback,
    },
    /// Each item's count in the reference.
    Fixed(&'a [(u64, i64)]),
}

/// What an argument is the spread of, wherever that is taken.
pub(in crate::query) fn value_of(arg: &Expr) -> &Expr {
    let inner = arg.innermost();
    if matches!(inner.0.op, Op::Reference | Op::Spread(_)) { &inner.0.args[0] } else { inner }
}

/// The type in which both arguments are read, and how their values become items.
pub(in crate::query) fn reading(contrast: Contrast, rows: &mut RowCompiler, args: &[Expr]) -> (Type, Coding) {
    if contrast == Contrast::Ks {
        return (Type::Number, Coding::Point(Grid::Exact));
    }
    let values: Vec<Expr> = args.iter().map(|arg| value_of(arg).clone()).collect();
    (rows.types.of_categories(&values), Coding::Category)
}

pub(in crate::query) fn between(model: &mut ModelBuilder, contrast: Contrast, sources: [Source; 2]) -> NodeId {
    let is_fixed = sources.map(|source| matches!(source, Source::Fixed(_)));
    let first_lane = model.next_lane();
    let blocks = model.add_blocks(BlockKind::Spreads { contrast, is_fixed }, 1);
    for (source, lane) in sources.into_iter().zip([first_lane, first_lane + 2]) {
        match source {
            Source::Rows { slot, lookback } => {
                model.add_feed(Feed::Categories { slots: vec![slot], lane, joint: false }, lookback);
            }
            Source::Fixed(counts) => {
                model.fix((lane, 0), counts.iter().map(|&(_, count)| count).sum());
                for &(item, count) in counts {
                    model.fix((lane + 1, item), count);
                }
            }
        }
    }
    model.add_statistic(Statistic::Median(blocks))
}
