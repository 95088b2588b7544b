//! What a coordinator sends.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::bits::{Reader, Writer};
use super::vector::{
    read_covariance, read_exact, read_integers, read_names, read_steps, write_covariance, write_exact, write_integers,
    write_names, write_steps,
};
use crate::geometry::{
    Ball, CellZone, Centring, Covariance, Cuts, Cylinder, Exact, Interval, LaneZone, Limit, Measure, Metric, Model,
    Span, Zone,
};
use crate::query::Part;

/// What a site's share adds to a command.
pub(crate) const SHARE_BYTES: usize = size_of::<u16>();
/// Shares are powers of two, in so many steps to an octave.
const STEPS_IN_AN_OCTAVE: f64 = 1024.0;
/// In steps. It keeps rounding in the logarithm from making the shares add up to more than 1.
const SHARE_MARGIN: f64 = 0.01;

/// The end of one of the paper's synchronizations.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Synchronization {
    pub(crate) sites: u64,
    /// Whether the alert has fired, which decides the condition to watch.
    pub(crate) latched: bool,
    /// The ticks since the first row, for a function that reads them.
    pub(crate) age: Option<u64>,
    pub(crate) estimate: Vec<Exact>,
    pub(crate) covariance: Covariance,
    /// The reference vector, and the radius around it that is proven.
    pub(crate) reference: Ball,
    pub(crate) cells: CellZone,
    /// Each statistic's value, and what it can be while every site's cells stay in their share of `cells`.
    pub(crate) statistics: Vec<(f64, Option<Span>)>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Command {
    /// Stay silent while each part's drift is within your share of its zone. A part with none here keeps the one it has.
    Grant(Vec<Option<Arc<Zone>>>),
    /// Hand over your window, and then ship every row as it arrives.
    Ship,
    /// Report now.
    Poll,
    Synchronize(Arc<Synchronization>),
}

/// Rounds down.
pub(crate) fn encode_share(share: f64) -> u16 {
    (-STEPS_IN_AN_OCTAVE * share.log2() + SHARE_MARGIN).ceil() as u16
}

pub(crate) fn decode_share(code: u16) -> f64 {
    if code == u16::MAX { 0.0 } else { libm::exp2(-f64::from(code) / STEPS_IN_AN_OCTAVE) }
}

impl Command {
    pub(crate) fn encode(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.write(&mut Writer::new(&mut bytes));
        bytes
    }

    fn write(&self, out: &mut Writer) {
        match self {
            Self::Grant(zones) => {
                out.bits(0, 2);
                write_zones(out, zones);
            }
            Self::Ship => out.bits(1, 2),
            Self::Poll => out.bits(2, 2),
            Self::Synchronize(state) => {
                out.bits(3, 2);
                state.write(out);
            }
        }
    }

    pub(crate) fn decode(parts: &[Part], bytes: &[u8]) -> Option<Self> {
        let from = &mut Reader::new(bytes);
        Some(match from.bits(2)? {
            0 => Self::Grant(read_zones(from, parts)?),
            1 => Self::Ship,
            2 => Self::Poll,
            _ => Self::Synchronize(Synchronization::read(from, &parts[0].plan.model)?.into()),
        })
    }
}

impl Synchronization {
    fn write(&self, out: &mut Writer) {
        out.wide(self.sites);
        out.flag(self.latched);
        if let Some(age) = self.age {
            out.wide(age);
        }
        for sum in &self.estimate {
            write_exact(out, sum);
        }
        write_covariance(out, &self.covariance);
        if out.flag(self.reference.centre.iter().any(|&x| x != 0.0)) {
            for &x in &self.reference.centre {
                out.double(x);
            }
        }
        out.double(self.reference.radius);
        write_cells(out, &self.cells);
        for &(value, span) in &self.statistics {
            out.double(value);
            write_span(out, span);
        }
    }

    fn read(from: &mut Reader, model: &Model) -> Option<Self> {
        let sites = from.wide()?;
        let latched = from.flag()?;
        let age = if model.function.ages().next().is_some() { Some(from.wide()?) } else { None };
        let estimate = model.terms.iter().map(|_| read_exact(from)).collect::<Option<_>>()?;
        let covariance = read_covariance(from, model.width())?;
        let is_internal = from.flag()?;
        let moving = covariance.deviations.iter().filter(|&&deviation| deviation > 0.0);
        let centre = moving.map(|_| if is_internal { from.double() } else { Some(0.0) }).collect::<Option<_>>()?;
        let reference = Ball { centre, radius: from.double()? };
        let cells = read_cells(from, model)?;
        let statistics = model.statistics.iter().map(|_| Some((from.double()?, read_span(from)?)));
        Some(Self {
            sites,
            latched,
            age,
            estimate,
            covariance,
            reference,
            cells,
            statistics: statistics.collect::<Option<_>>()?,
        })
    }
}

/// A lone part always gets a zone, so it needs no flag.
fn write_zones(out: &mut Writer, zones: &[Option<Arc<Zone>>]) {
    debug_assert!(zones.iter().any(Option::is_some));
    for zone in zones {
        if zones.len() > 1 {
            out.flag(zone.is_some());
        }
        if let Some(zone) = zone {
            write_cylinder(out, &zone.cylinder);
            write_cells(out, &zone.cells);
        }
    }
}

fn read_zones(from: &mut Reader, parts: &[Part]) -> Option<Vec<Option<Arc<Zone>>>> {
    let mut zones = vec![None; parts.len()];
    for (zone, part) in zones.iter_mut().zip(parts) {
        if parts.len() == 1 || from.flag()? {
            let model = &part.plan.model;
            let cylinder = read_cylinder(from, model)?;
            let cells = read_cells(from, model)?;
            *zone = Some(Zone::new(model, cylinder, cells).into());
        }
    }
    Some(zones)
}

fn write_span(out: &mut Writer, span: Option<Span>) {
    let Some(span) = out.optional(span) else { return };
    out.flag(span.may_be_null);
    if let Some(range) = out.optional(span.range) {
        out.double(range.low);
        out.double(range.high);
    }
}

fn read_span(from: &mut Reader) -> Option<Option<Span>> {
    if !from.flag()? {
        return Some(None);
    }
    let may_be_null = from.flag()?;
    let range = if from.flag()? { Some(Interval::new(from.double()?, from.double()?)) } else { None };
    Some(Some(Span { range, may_be_null }))
}

fn write_limit(out: &mut Writer, limit: Limit) {
    for size in [limit.half_width, limit.radius] {
        if out.flag(size != 0.0) && out.flag(size.is_finite()) {
            out.single(size);
        }
    }
}

fn read_limit(from: &mut Reader) -> Option<Limit> {
    Some(Limit { half_width: read_size(from)?, radius: read_size(from)? })
}

fn read_size(from: &mut Reader) -> Option<f32> {
    if !from.flag()? {
        return Some(0.0);
    }
    if from.flag()? { from.single().map(f32::abs) } else { Some(f32::INFINITY) }
}

fn write_cylinder(out: &mut Writer, cylinder: &Cylinder) {
    // Most often all the coordinates move, up to some last one. Otherwise each of those takes a bit.
    let end = cylinder.moving.last().map_or(0, |last| last + 1);
    out.small(end as u64);
    if out.flag(cylinder.moving.len() < end) {
        for coordinate in 0..end {
            out.flag(cylinder.moving.binary_search(&coordinate).is_ok());
        }
    }
    out.flag(matches!(cylinder.metric, Metric::Diagonal(_)));
    match &cylinder.metric {
        Metric::Diagonal(grades) => write_steps(out, grades.iter().copied()),
        Metric::Triangular(entries) => {
            for &entry in entries {
                out.single(entry);
            }
        }
    }
    for &mean in cylinder.centring.means().iter().filter(|_| end > 0) {
        out.single(mean);
    }
    write_integers(out, cylinder.slopes.iter().copied());
    write_limit(out, cylinder.limit);
}

fn read_cylinder(from: &mut Reader, model: &Model) -> Option<Cylinder> {
    let end = usize::try_from(from.small()?).ok().filter(|&end| end <= model.width())?;
    let has_gaps = from.flag()?;
    let mut moving = Vec::new();
    for coordinate in 0..end {
        if !has_gaps || from.flag()? {
            moving.push(coordinate);
        }
    }
    let rank = moving.len();
    let metric = if from.flag()? {
        Metric::Diagonal(read_steps(from, rank)?)
    } else {
        Metric::Triangular((0..rank * (rank + 1) / 2).map(|_| from.single()).collect::<Option<_>>()?)
    };
    let means = if end > 0 { Centring::means_in(model) } else { 0 };
    if means > 0 && matches!(metric, Metric::Triangular(_)) {
        return None;
    }
    let centring = Centring::new(model, (0..means).map(|_| from.single()).collect::<Option<_>>()?);
    Some(Cylinder { moving, metric, centring, slopes: read_integers(from, rank)?, limit: read_limit(from)? })
}

/// A lane that is like the one before it, as the rows of a sketch often are, takes one bit.
fn write_cells(out: &mut Writer, zone: &CellZone) {
    let mut previous = None;
    for lane in &zone.lanes {
        if out.flag(previous != Some(lane)) {
            write_lane(out, lane);
        }
        previous = Some(lane);
    }
    for &limit in &zone.limits {
        write_limit(out, limit);
    }
}

fn read_cells(from: &mut Reader, model: &Model) -> Option<CellZone> {
    let mut lanes: Vec<LaneZone> = Vec::new();
    for _ in &model.lanes {
        let lane = if from.flag()? { read_lane(from)? } else { lanes.last()?.clone() };
        lanes.push(lane);
    }
    Some(CellZone { lanes, limits: model.blocks.iter().map(|_| read_limit(from)).collect::<Option<_>>()? })
}

/// Its cuts, or else the listed cells' names and then the slopes and grades of the unlisted cells and of each listed one.
fn write_lane(out: &mut Writer, lane: &LaneZone) {
    if let Some(cuts) = out.optional(lane.cuts) {
        write_exact(out, &cuts.origin.into());
        return out.single(cuts.spacing);
    }
    let mut listed: Vec<_> = lane.listed.iter().map(|(&name, &measure)| (name, measure)).collect();
    listed.sort_unstable_by_key(|&(name, _)| name);
    write_names(out, listed.iter().map(|&(name, _)| name));
    let measures = || std::iter::once(lane.unlisted).chain(listed.iter().map(|&(_, measure)| measure));
    write_integers(out, measures().map(|measure| measure.slope));
    if out.flag(measures().all(|measure| measure.grade == lane.unlisted.grade)) {
        out.wide(lane.unlisted.grade.into());
    } else {
        write_steps(out, measures().map(|measure| measure.grade.into()));
    }
}

fn read_lane(from: &mut Reader) -> Option<LaneZone> {
    if from.flag()? {
        let origin = read_exact(from)?.value();
        let spacing = from.single().filter(|spacing| (0.0..f32::INFINITY).contains(spacing))?;
        return Some(LaneZone { cuts: Some(Cuts { origin, spacing }), ..LaneZone::uniform(Measure::FROZEN) });
    }
    let names = read_names(from)?;
    let count = names.len() + 1;
    let slopes = read_integers(from, count)?;
    let grades = if from.flag()? { vec![from.wide()?.try_into().ok()?; count] } else { read_steps(from, count)? };
    let measure = |index: usize| Some(Measure { slope: slopes[index], grade: grades[index].try_into().ok()? });
    let listed = names.iter().enumerate().map(|(index, &name)| Some((name, measure(index + 1)?)));
    Some(LaneZone { listed: listed.collect::<Option<_>>()?, unlisted: measure(0)?, cuts: None })
}
