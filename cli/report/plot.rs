//! What all figures share: their frame, their colours, and a figure of several named lines.

use plotters::prelude::*;

use super::page::{Page, Svg};
use super::scale::Scale;
use crate::output::text::shortened;

pub(super) const WIDTH: u32 = 960;
pub(super) const LEFT_MARGIN: u32 = 110;
pub(super) const RIGHT_MARGIN: u32 = 50;
pub(super) const INK: RGBColor = RGBColor(28, 36, 48);
const GRID: RGBColor = RGBColor(232, 235, 239);
const LABEL: RGBColor = RGBColor(87, 97, 110);
/// Okabe and Ito's colours, which stay distinct under colour blindness.
pub(super) const PALETTE: [RGBColor; 8] = [
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(0, 158, 115),
    RGBColor(230, 159, 0),
    RGBColor(204, 121, 167),
    RGBColor(86, 180, 233),
    RGBColor(0, 0, 0),
    RGBColor(140, 140, 140),
];
const LONGEST_LABEL: usize = 32;

pub(super) type Chart<'a, 'b> = ChartContext<'a, SVGBackend<'b>, Cartesian2d<Scale, Scale>>;
pub(super) type Drawn = Result<(), DrawingAreaErrorKind<std::io::Error>>;

pub(super) struct Frame<'a> {
    pub(super) height: u32,
    pub(super) x: Scale,
    pub(super) y: Scale,
    pub(super) x_title: &'a str,
    pub(super) y_title: &'a str,
}

impl Frame<'_> {
    pub(super) fn untitled(height: u32, x: Scale, y: Scale) -> Self {
        Self { height, x, y, x_title: "", y_title: "" }
    }

    pub(super) fn draw(self, content: impl FnOnce(&mut Chart) -> Drawn) -> Svg {
        let mut svg = String::new();
        self.draw_into(&mut svg, content).expect("drawing into a string does no I/O");
        Svg(svg)
    }

    fn draw_into(self, svg: &mut String, content: impl FnOnce(&mut Chart) -> Drawn) -> Drawn {
        let area = SVGBackend::with_string(svg, (WIDTH, self.height)).into_drawing_area();
        let longest_label = self.y.marks.iter().map(|mark| unicode_width::UnicodeWidthStr::width(&*mark.1)).max();
        let mut chart = ChartBuilder::on(&area)
            .margin_top(10)
            .margin_right(RIGHT_MARGIN)
            .x_label_area_size(if self.x_title.is_empty() { 28 } else { 48 })
            .y_label_area_size(LEFT_MARGIN.max(16 + 8 * longest_label.unwrap_or(0) as u32))
            .build_cartesian_2d(self.x, self.y)?;
        let font = ("sans-serif", 16).into_font().color(&LABEL);
        let mut mesh = chart.configure_mesh();
        mesh.bold_line_style(GRID).axis_style(LABEL.mix(0.5)).label_style(font.clone()).axis_desc_style(font);
        mesh.x_desc(self.x_title).y_desc(self.y_title).draw()?;
        content(&mut chart)?;
        area.present()
    }

    /// Adds a legend and a figure with one line for each name among `points`.
    pub(super) fn draw_lines(self, points: &[(&str, f64, f64)], page: &mut Page) {
        let mut names = Vec::new();
        for &(name, ..) in points {
            if !names.contains(&name) {
                names.push(name);
            }
        }
        let lines = PALETTE.into_iter().cycle().zip(names);
        page.legend(lines.clone());
        page.figure(self.draw(|chart| {
            for (colour, name) in lines {
                let own = points.iter().filter(|point| point.0 == name && point.1.is_finite() && point.2.is_finite());
                let mut line: Vec<_> = own.map(|&(_, x, y)| (x, y)).collect();
                line.sort_by(|a, b| a.0.total_cmp(&b.0));
                chart.draw_series(LineSeries::new(line, colour.stroke_width(2).filled()).point_size(4))?;
            }
            Ok(())
        }));
    }
}

/// The height of a figure with so many [`rows`].
pub(super) fn height_of_rows(rows: usize) -> u32 {
    42 + 20 * rows as u32
}

/// An axis of named rows, from the top down. Row `i` lies at `-i`.
pub(super) fn rows(names: impl Iterator<Item = impl AsRef<str>>) -> Scale {
    let marks: Vec<_> =
        names.enumerate().map(|(row, name)| (-(row as f64), shortened(name.as_ref(), LONGEST_LABEL))).collect();
    Scale::new(0.4 - marks.len() as f64..0.6, marks)
}
