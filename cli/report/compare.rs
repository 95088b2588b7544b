//! The page of `compare`: what each strategy costs at each threshold.

use super::Facts;
use super::page::Page;
use super::plot::Frame;
use super::scale::Scale;
use crate::output::Line;

/// Plots the `threshold`, `strategy` and `messages` of the command's lines, and lists all their fields.
pub(crate) fn page(title: &str, facts: &Facts, lines: &[Line]) -> String {
    // Periodic reports are given as many messages as `auto`, whose line they would hide.
    let points: Vec<_> = lines.iter().filter_map(point).filter(|point| point.0 != "periodic").collect();
    let mut page = Page::new(title, facts);
    page.section("Messages by threshold");
    let zeros =
        if points.iter().any(|point| point.2 == 0.0) { " No messages at all is drawn at its foot." } else { "" };
    page.note(&format!("Lower is better. The axis of messages is logarithmic.{zeros}"));
    let x = Scale::settings(points.iter().map(|p| p.1).collect());
    let y = Scale::log(points.iter().map(|p| p.2));
    Frame { height: 440, x, y, x_title: "threshold", y_title: "messages" }.draw_lines(&points, &mut page);
    page.section("All runs");
    page.table(lines);
    page.finish()
}

fn point(line: &Line) -> Option<(&str, f64, f64)> {
    Some((line.get("strategy")?.as_str()?, line.get("threshold")?.as_f64()?, line.get("messages")?.as_f64()?))
}
