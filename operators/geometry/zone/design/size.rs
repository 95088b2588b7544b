//! Grows or shrinks a draft to what can be proved: as a whole, and then its slabs against its ellipsoids.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::geometry::function::totals::Change;
use crate::geometry::proof::prover::Prover;
use crate::geometry::zone::cells::bounds::Survey;
use crate::geometry::zone::limit::{Gauge, Limit};
use crate::geometry::zone::scene::{Scene, Zone};
use crate::geometry::zone::sums::cover::Cover;

/// After so many halvings of the draft, the zone is too small to be worth more proofs.
const MOST_HALVINGS: i32 = 12;
/// Each bisection takes a proof. The whole needs few, since the slabs are then sized again, to one of so many widths.
const WHOLE_BISECTIONS: usize = 2;
const SLAB_WIDTHS: u32 = 16;
/// The slabs are first tried up to this multiple of the whole, or of the draft if that is larger: when curvature has
/// shrunk the whole, they may still be as wide as drafted.
const FIRST_SLAB_RANGE: f64 = 1.6;
/// After a step of the ellipsoids, the slabs are tried up to this multiple of where they start again.
const SLAB_RANGE: f64 = 1.8;
/// The steps of the walk. Wider ellipsoids take margin from the slabs, which start so much narrower that their range
/// ends near where they were.
const STEPS: [Scale; 2] = [Scale { along: 0.55, across: 1.25 }, Scale { along: 1.0, across: 0.8 }];
/// A step takes one proof if it does not pay, and a few if it does.
const MOST_STEPS: usize = 4;
/// The walk goes on only while a step leaves less than this part of the reports.
const WORTH_A_STEP: f64 = 0.98;
/// From an earlier scale, the slabs are tried in up to so many steps of this factor.
const ADJUSTMENT: f64 = 1.1;
const MOST_ADJUSTMENTS: i32 = 3;
/// How much more the ellipsoids count than the slabs, in the estimated rate of reports.
const ACROSS_WEIGHT: f64 = 1.4;
/// However small the zone, a sample is taken to cost at most this many reports for each of its steps.
const MOST_REPORTS_PER_STEP: f64 = 2.0;

/// The parts of the largest provable zone to use. The rest is room for the estimate to move in.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Fill {
    pub(crate) along: f64,
    pub(crate) across: f64,
}

/// A recent report, with the share that its site will have.
pub(crate) struct Sample<'a> {
    pub(crate) change: &'a Change,
    pub(crate) share: f64,
    /// The most reports that it could have taken.
    pub(crate) steps: f64,
}

/// Multiples of the draft's slabs, and of its ellipsoids.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Scale {
    along: f64,
    across: f64,
}

impl Scale {
    fn uniform(scale: f64) -> Self {
        Self { along: scale, across: scale }
    }

    fn filled(self, fill: Fill) -> Self {
        Self { along: self.along * fill.along, across: self.across * fill.across }
    }
}

/// The slabs that are tried with one size of the ellipsoids: from the narrowest up to `range` times that, on a log scale.
#[derive(Clone, Copy)]
struct Slabs {
    narrowest: Scale,
    range: f64,
}

impl Slabs {
    fn at(self, width: u32) -> Scale {
        let along = self.narrowest.along * self.range.powf(f64::from(width) / f64::from(SLAB_WIDTHS));
        Scale { along, ..self.narrowest }
    }
}

/// A scale that is proved, and the reports that the samples would cause at it.
#[derive(Clone, Copy)]
struct Candidate {
    scale: Scale,
    reports: f64,
}

/// The zone, and the scale of which it fills a part. `None` if no size is proved. The search is from `start`, if that is
/// near enough.
pub(super) fn size(
    scene: Scene,
    draft: Zone,
    fill: Fill,
    samples: &[Sample],
    start: Option<Scale>,
    prover: &mut Prover,
) -> Option<(Zone, Scale)> {
    let mut sizer = Sizer {
        scene,
        prover,
        fill,
        samples: Vec::new(),
        cover: Cover::new(&draft.cylinder, scene.model.width())?,
        survey: scene.survey(&draft.cells),
        drafted_sums: draft.cylinder.limit,
        drafted_cells: draft.cells.limits.clone(),
        zone: draft,
    };
    if let Some(best) = start.and_then(|start| sizer.adjust(start)) {
        sizer.resize(best.filled(fill));
        return Some((Zone::new(scene.model, sizer.zone.cylinder, sizer.zone.cells), best));
    }
    let best = sizer.search(samples)?;
    // Bounds over a smaller zone can be looser. This proof leaves the zone at the size that it proved.
    let is_proved = sizer.proves(best.filled(fill));
    is_proved.then(|| (Zone::new(scene.model, sizer.zone.cylinder, sizer.zone.cells), best))
}

struct Sizer<'a> {
    scene: Scene<'a>,
    prover: &'a mut Prover,
    fill: Fill,
    /// Each with how much of the draft it takes.
    samples: Vec<(&'a Sample<'a>, Gauge)>,
    cover: Cover,
    survey: Survey<'a>,
    drafted_sums: Limit,
    drafted_cells: Vec<Limit>,
    /// The draft, with the limits that were last tried. Its ruler is not kept up to date.
    zone: Zone,
}

impl<'a> Sizer<'a> {
    /// Widens or narrows the slabs of a scale to the most that is proved. `None` if that is not within a few steps.
    fn adjust(&mut self, start: Scale) -> Option<Scale> {
        let at = |steps: i32| Scale { along: start.along * ADJUSTMENT.powi(steps), ..start };
        if self.proves(start) {
            (1..=MOST_ADJUSTMENTS).find(|&steps| !self.proves(at(steps))).map(|steps| at(steps - 1))
        } else {
            (1..=MOST_ADJUSTMENTS).map(|steps| at(-steps)).find(|&scale| self.proves(scale))
        }
    }

    /// The scale at which the samples would cause the fewest reports, from scratch.
    fn search(&mut self, samples: &'a [Sample<'a>]) -> Option<Scale> {
        self.resize(Scale::uniform(1.0));
        self.samples =
            samples.iter().map(|sample| (sample, self.zone.gauge(self.scene.model, sample.change))).collect();
        let whole = self.largest_whole()?;
        let range = (FIRST_SLAB_RANGE / whole).max(FIRST_SLAB_RANGE);
        let start = self.widest_slabs(Slabs { narrowest: Scale::uniform(whole), range }, 0);
        Some(self.trade(start).scale)
    }

    fn resize(&mut self, Scale { along, across }: Scale) {
        self.zone.cylinder.limit = self.drafted_sums.scaled(along, across);
        for (limit, drafted) in self.zone.cells.limits.iter_mut().zip(&self.drafted_cells) {
            *limit = drafted.scaled(along, across);
        }
    }

    fn proves(&mut self, scale: Scale) -> bool {
        self.resize(scale);
        self.scene.prove(self.prover, &self.zone, &self.cover, &self.survey, 1.0).is_ok()
    }

    fn largest_whole(&mut self) -> Option<f64> {
        let mut scales = (0..=MOST_HALVINGS).map(|halvings| 0.5f64.powi(halvings));
        let mut proved = scales.find(|&scale| self.proves(Scale::uniform(scale)))?;
        if proved == 1.0 && self.proves(Scale::uniform(2.0)) {
            proved = 2.0;
        }
        Some(largest(proved, 2.0, WHOLE_BISECTIONS, |scale| self.proves(Scale::uniform(scale))))
    }

    /// The widest of some slabs that is proved, given a width that is.
    fn widest_slabs(&mut self, slabs: Slabs, proved: u32) -> Candidate {
        let unproved = first_where(proved + 1..SLAB_WIDTHS, |width| !self.proves(slabs.at(width)));
        self.candidate(slabs.at(unproved - 1))
    }

    fn candidate(&self, scale: Scale) -> Candidate {
        Candidate { scale, reports: self.reports(scale.filled(self.fill)) }
    }

    /// Slabs and ellipsoids draw on one margin. Tries wider ellipsoids, and if they do not pay then narrower ones.
    fn trade(&mut self, start: Candidate) -> Candidate {
        STEPS.into_iter().find_map(|step| self.walk(start, step)).unwrap_or(start)
    }

    /// Repeats a step while the reports fall. `None` if the first does not pay.
    fn walk(&mut self, start: Candidate, step: Scale) -> Option<Candidate> {
        let mut best = None;
        for _ in 0..MOST_STEPS {
            let Candidate { scale, reports } = best.unwrap_or(start);
            let stepped = Scale { along: scale.along * step.along, across: scale.across * step.across };
            let slabs = Slabs { narrowest: stepped, range: SLAB_RANGE };
            let paying =
                first_where(0..SLAB_WIDTHS, |width| self.candidate(slabs.at(width)).reports < WORTH_A_STEP * reports);
            if paying == SLAB_WIDTHS || !self.proves(slabs.at(paying)) {
                break;
            }
            best = Some(self.widest_slabs(slabs, paying));
        }
        best
    }

    /// A random walk leaves a slab or a ball at a rate that goes with its variance over the squared width, but not
    /// much more often than it steps.
    fn reports(&self, scale: Scale) -> f64 {
        let reports_of = |&(sample, gauge): &(&Sample, Gauge)| {
            let along = (gauge.along / scale.along).powi(2);
            let across = (gauge.across / scale.across).powi(2);
            let rate = (along + ACROSS_WEIGHT * across) / sample.share.powi(2);
            1.0 / (1.0 / rate + 1.0 / (MOST_REPORTS_PER_STEP * sample.steps))
        };
        self.samples.iter().map(reports_of).sum()
    }
}

/// Bisects on a log scale for the largest value that holds, from one that does up to `range` times it.
fn largest(mut value: f64, mut range: f64, bisections: usize, mut holds: impl FnMut(f64) -> bool) -> f64 {
    for _ in 0..bisections {
        range = range.sqrt();
        if holds(value * range) {
            value *= range;
        }
    }
    value
}

/// Bisects for the first number that passes a test, as all later ones are taken to. It is the range's end if none does.
fn first_where(mut range: Range<u32>, mut passes: impl FnMut(u32) -> bool) -> u32 {
    while !range.is_empty() {
        let middle = range.start.midpoint(range.end);
        if passes(middle) {
            range.end = middle;
        } else {
            range.start = middle + 1;
        }
    }
    range.start
}
