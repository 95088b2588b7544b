//! The page of `compare`: what each strategy costs at each threshold.

use super::Facts;
use super::page::Page;
use super::plot::Frame;
use super::scale::Scale;
use crate::output::Line;

/// Plots the `messages` and the `payload_bytes` of the command's lines, and lists all their fields.
pub(crate) fn page(title: &str, facts: &Facts, remark: Option<&str>, lines: &[Line]) -> String {
    let mut page = Page::new(title, facts);
    if let Some(remark) = remark {
        page.note(remark);
    }
    page.section("Messages by threshold");
    plot(lines, "messages", "messages", &mut page);
    page.section("Bytes by threshold");
    plot(lines, "payload_bytes", "bytes", &mut page);
    page.section("All runs");
    page.table(lines);
    page.finish()
}

fn plot(lines: &[Line], field: &str, unit: &str, page: &mut Page) {
    // Periodic reports are given as many messages as `auto`, whose line they would hide.
    let points: Vec<_> =
        lines.iter().filter_map(|line| point(line, field)).filter(|point| point.0 != "periodic").collect();
    let zeros = if points.iter().any(|point| point.2 == 0.0) { " None at all is drawn at its foot." } else { "" };
    page.note(&format!("Lower is better. The axis of {unit} is logarithmic.{zeros}"));
    let x = Scale::settings(points.iter().map(|p| p.1).collect());
    let y = Scale::log(points.iter().map(|p| p.2));
    Frame { height: 440, x, y, x_title: "threshold", y_title: unit }.draw_lines(&points, page);
}

fn point<'a>(line: &'a Line, field: &str) -> Option<(&'a str, f64, f64)> {
    Some((line.get("strategy")?.as_str()?, line.get("threshold")?.as_f64()?, line.get(field)?.as_f64()?))
}
