//! The page of `diffuse`: the field of sensors, and each scheme's error as more messages are lost.

use plotters::prelude::*;

use super::Facts;
use super::page::Page;
use super::plot::{Frame, INK, LEFT_MARGIN, PALETTE, RIGHT_MARGIN, WIDTH};
use super::scale::Scale;
use crate::output::Line;

const UNREACHED: RGBColor = RGBColor(190, 195, 202);
/// Neighbouring rings must differ, so the colours repeat instead of shading into each other.
const RING_COLOURS: usize = 6;
const FIELD_HEIGHT: u32 = 520;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Sensor {
    pub(crate) x: f64,
    pub(crate) y: f64,
    /// Hops from the querying node, which is ring 0. `None` is out of reach.
    pub(crate) ring: Option<usize>,
}

/// One scheme's result at one rate of loss. Both numbers are fractions.
#[derive(Clone, Debug)]
pub(crate) struct Trial {
    pub(crate) scheme: String,
    pub(crate) loss: f64,
    pub(crate) error: f64,
}

/// `lines` are the command's output, for the table.
pub(crate) fn page(title: &str, facts: &Facts, sensors: &[Sensor], trials: &[Trial], lines: &[Line]) -> String {
    let mut page = Page::new(title, facts);
    page.section("Error against loss");
    let points: Vec<_> = trials.iter().map(|t| (t.scheme.as_str(), 100.0 * t.loss, 100.0 * t.error)).collect();
    let x = Scale::linear(points.iter().map(|p| p.1));
    let y = Scale::linear(points.iter().map(|p| p.2).chain([0.0]));
    Frame { height: 380, x, y, x_title: "messages lost (%)", y_title: "relative error (%)" }
        .draw_lines(&points, &mut page);
    field(sensors, &mut page);
    if !lines.is_empty() {
        page.section("All runs");
        page.table(lines);
    }
    page.finish()
}

fn field(sensors: &[Sensor], page: &mut Page) {
    page.section("The field");
    page.note("A sensor's ring is its number of hops from the querying node.");
    let outermost = sensors.iter().filter_map(|sensor| sensor.ring).max().unwrap_or(0);
    let rings = (1..=outermost.min(RING_COLOURS)).map(|ring| {
        let repeats =
            if ring + RING_COLOURS <= outermost { format!(", {}, …", ring + RING_COLOURS) } else { String::new() };
        (colour(Some(ring)), format!("ring {ring}{repeats}"))
    });
    let unreached = sensors.iter().any(|sensor| sensor.ring.is_none()).then(|| (UNREACHED, "out of reach".to_owned()));
    page.legend([(INK, "querying node".to_owned())].into_iter().chain(rings).chain(unreached));

    let mut x = Scale::linear(sensors.iter().map(|s| s.x));
    let mut y = Scale::linear(sensors.iter().map(|s| s.y));
    // Both axes get the same scale, so that rings look round.
    let pixels = [WIDTH - LEFT_MARGIN - RIGHT_MARGIN, FIELD_HEIGHT - 38].map(f64::from);
    let per_pixel = ((x.range.end - x.range.start) / pixels[0]).max((y.range.end - y.range.start) / pixels[1]);
    for (scale, pixels) in [&mut x, &mut y].into_iter().zip(pixels) {
        let middle = scale.range.start.midpoint(scale.range.end);
        let half = per_pixel * pixels * 0.51;
        scale.range = middle - half..middle + half;
    }
    let radius = if sensors.len() > 2000 { 2 } else { 4 };
    page.figure(Frame::untitled(FIELD_HEIGHT, x, y).draw(|chart| {
        let dot =
            |s: &Sensor| Circle::new((s.x, s.y), if s.ring == Some(0) { 8 } else { radius }, colour(s.ring).filled());
        let (root, others): (Vec<_>, Vec<_>) = sensors.iter().partition(|sensor| sensor.ring == Some(0));
        chart.draw_series(others.into_iter().chain(root).map(dot)).map(drop)
    }));
}

fn colour(ring: Option<usize>) -> RGBColor {
    match ring {
        None => UNREACHED,
        Some(0) => INK,
        Some(ring) => PALETTE[(ring - 1) % RING_COLOURS],
    }
}
