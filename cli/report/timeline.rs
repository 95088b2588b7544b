//! The figures over time: a key's estimate, and strips of states.

use std::ops::Range;

use geomon::Tick;
use plotters::prelude::*;

use super::history::{History, Reading, State};
use super::page::Svg;
use super::plot::{self, Chart, Drawn, Frame, INK, LEFT_MARGIN, PALETTE, RIGHT_MARGIN, WIDTH};
use super::recorder::Guide;
use super::scale::Scale;

pub(super) const ESTIMATE: RGBColor = PALETTE[0];
/// What the band looks like on white. It is a wash of the estimate's colour, so that the spans show through it.
pub(super) const BAND: RGBColor = RGBColor(199, 224, 238);
const BAND_OPACITY: f64 = 0.22;
/// With more steps than this, a thick line would be a blot.
const MOST_THICK_STEPS: usize = 300;

pub(super) fn appearance(state: State) -> (RGBColor, &'static str) {
    match state {
        State::Ok => (RGBColor(222, 241, 232), "ok"),
        State::Undefined => (RGBColor(208, 212, 218), "undefined"),
        State::Firing => (RGBColor(247, 178, 160), "firing"),
    }
}

/// The axis that all figures over time share.
pub(super) struct Timeline {
    pub(super) ticks: Range<Tick>,
    pub(super) scale: Scale,
}

/// A part of the axis, and what holds there.
#[derive(Clone, Copy)]
struct Stretch<T> {
    from: f64,
    to: f64,
    held: T,
}

impl Timeline {
    pub(super) fn x(&self, tick: Tick) -> f64 {
        tick.saturating_sub(self.ticks.start) as f64
    }

    /// A row of states for each key.
    pub(super) fn strips(&self, keys: &[(&str, Vec<(Tick, State)>)]) -> Svg {
        let y = plot::rows(keys.iter().map(|(key, _)| key));
        Frame::untitled(plot::height_of_rows(keys.len()), self.scale.clone(), y).draw(|chart| {
            for (row, (_, states)) in (0..).map(f64::from).zip(keys) {
                for state in [State::Ok, State::Undefined, State::Firing] {
                    let spans = self.runs(states, |held| (held == state).then_some(()));
                    self.shade(chart, &spans, state, &(-0.38 - row..0.38 - row))?;
                }
            }
            Ok(())
        })
    }

    /// The estimate, in its band, over the firing and undefined spans.
    pub(super) fn plot(&self, history: &History, guide: &Guide, height: u32) -> Svg {
        let y = value_axis(history, guide);
        let all_values = y.range.clone();
        let undefined = self.runs(&history.readings, |reading| (reading == Reading::Undefined).then_some(()));
        let firing = self.runs(&history.states, |state| (state == State::Firing).then_some(()));
        let thickness = if history.readings.len() > MOST_THICK_STEPS { 1 } else { 2 };
        Frame::untitled(height, self.scale.clone(), y).draw(|chart| {
            self.shade(chart, &undefined, State::Undefined, &all_values)?;
            self.shade(chart, &firing, State::Firing, &all_values)?;
            for run in self.runs(&history.readings, |reading| band(guide, reading)) {
                let mut outline = steps(&run, |(low, _)| low);
                outline.extend(steps(&run, |(_, high)| high).into_iter().rev());
                chart.draw_series([Polygon::new(outline, ESTIMATE.mix(BAND_OPACITY).filled())])?;
            }
            for run in self.runs(&history.readings, Reading::value) {
                chart.draw_series(LineSeries::new(steps(&run, |value| value), ESTIMATE.stroke_width(thickness)))?;
            }
            for &level in guide.thresholds().iter().filter(|level| level.is_finite()) {
                let ends = [(0.0, level), (self.scale.range.end, level)];
                chart.draw_series(DashedLineSeries::new(ends, 6, 4, INK.into()))?;
            }
            Ok(())
        })
    }

    /// The unbroken runs of points of which `pick` gives something.
    fn runs<T: Copy, U>(&self, points: &[(Tick, T)], pick: impl Fn(T) -> Option<U>) -> Vec<Vec<Stretch<U>>> {
        let ends = points.iter().skip(1).map(|next| self.x(next.0)).chain([self.scale.range.end]);
        let mut runs = Vec::new();
        let mut run = Vec::new();
        for (&(at, point), to) in points.iter().zip(ends) {
            match pick(point) {
                Some(held) => run.push(Stretch { from: self.x(at), to, held }),
                None => runs.push(std::mem::take(&mut run)),
            }
        }
        runs.push(run);
        runs.retain(|run| !run.is_empty());
        runs
    }

    /// Shades runs in a state's colour, widened where they would not show and merged where they then touch.
    fn shade(&self, chart: &mut Chart, runs: &[Vec<Stretch<()>>], state: State, y: &Range<f64>) -> Drawn {
        let end = self.scale.range.end;
        let least = 1.5 * end / f64::from(WIDTH - LEFT_MARGIN - RIGHT_MARGIN);
        let mut spans: Vec<Range<f64>> = Vec::new();
        for &Stretch { from, to, .. } in runs.iter().flatten() {
            let span = from.min(end - least)..to.max(from + least);
            match spans.last_mut() {
                Some(last) if span.start <= last.end => last.end = span.end,
                _ => spans.push(span),
            }
        }
        let style = appearance(state).0.filled();
        chart.draw_series(spans.iter().map(|x| Rectangle::new([(x.start, y.start), (x.end, y.end)], style))).map(drop)
    }
}

/// The corners of a staircase along a run.
fn steps<T: Copy>(run: &[Stretch<T>], height: impl Fn(T) -> f64) -> Vec<(f64, f64)> {
    let mut corners = Vec::new();
    for level in run.chunk_by(|a, b| height(a.held) == height(b.held)) {
        let y = height(level[0].held);
        corners.extend([(level[0].from, y), (level[level.len() - 1].to, y)]);
    }
    corners
}

/// Where the true value lies. A relative error is a share of the true value.
fn band(guide: &Guide, reading: Reading) -> Option<(f64, f64)> {
    let value = reading.value()?;
    match *guide {
        Guide::Thresholds(_) => reading.range(),
        Guide::AbsoluteError(error) => Some((value - error, value + error)),
        Guide::RelativeError(error) | Guide::Percentile { error, .. } => {
            (error < 1.0).then(|| (value / (1.0 + error), value / (1.0 - error)))
        }
    }
}

/// Covers the estimates, the thresholds and the band. A proved range can be of any width, and would flatten the rest,
/// so an end that is further out than they are apart runs off the plot.
fn value_axis(history: &History, guide: &Guide) -> Scale {
    let readings = history.readings.iter().map(|point| point.1);
    let values = readings.clone().filter_map(Reading::value).chain(guide.thresholds().iter().copied());
    let Range { start, end } = Scale::linear(values.clone()).range;
    let is_near = |edge: &f64| (start - (end - start)..end + (end - start)).contains(edge);
    let is_tracked = !matches!(guide, Guide::Thresholds(_));
    let edges = readings.filter_map(|reading| band(guide, reading)).flat_map(<[f64; 2]>::from);
    Scale::linear(values.chain(edges.filter(|edge| is_tracked || is_near(edge))))
}
