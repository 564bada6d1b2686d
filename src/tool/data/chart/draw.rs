//! Lays out each kind of chart. The data has been checked.

use super::scale::{Scale, figure};
use super::svg::{Anchor, CHARACTER_WIDTH, COLOURS, Svg, WIDTH, shortened};
use super::{Chart, Kind};

const MARGIN: f64 = 24.0;
/// Beneath the title and the legend.
const TOP: f64 = 84.0;
const GAP: f64 = 8.0;
const GRID: &str = "#e3e3e3";
const ZERO: &str = "#777777";
const LABEL_CHARACTERS: usize = 30;
/// Beyond so many points, dots would hide the line.
const MAX_DOTS: usize = 40;

pub(super) fn draw(chart: &Chart) -> String {
    let mut svg = Svg::default();
    let labels = Vec::from_iter(chart.labels.iter().map(|label| shortened(label, LABEL_CHARACTERS)));
    let bottom = match chart.kind {
        Kind::Bar => bars(&mut svg, chart, &labels),
        Kind::Line => lines(&mut svg, chart, &labels),
        Kind::Pie => pie(&mut svg, chart, &labels),
    };
    if chart.kind != Kind::Pie {
        legend(&mut svg, chart);
    }
    svg.finish(&chart.title, bottom + MARGIN)
}

/// Bars lie on their side, where long labels fit. Like the other kinds, it returns how far down it drew.
fn bars(svg: &mut Svg, chart: &Chart, labels: &[String]) -> f64 {
    let scale = Scale::over(chart.values());
    let figures = widest(chart.values().map(figure)) + GAP;
    let labels_end = MARGIN + widest(labels);
    let left = labels_end + GAP + if chart.values().any(|value| value < 0.0) { figures } else { 0.0 };
    let x = |value| scale.place(value, left, WIDTH - MARGIN - figures);
    let thickness = if chart.series.len() == 1 { 22.0 } else { 16.0 };
    let group = thickness * chart.series.len() as f64;
    let group_top = |row: usize| TOP + GAP + row as f64 * (group + GAP);
    let bottom = group_top(labels.len());

    for tick in scale.ticks() {
        svg.line(&[(x(tick), TOP), (x(tick), bottom)], if tick == 0.0 { ZERO } else { GRID }, 1.0);
        svg.text((x(tick), bottom + 2.0 * GAP), Anchor::Middle, &figure(tick));
    }
    for (row, label) in labels.iter().enumerate() {
        svg.text((labels_end, group_top(row) + group / 2.0), Anchor::End, label);
    }
    for (index, (series, colour)) in chart.series.iter().zip(COLOURS).enumerate() {
        for (row, &value) in series.values.iter().enumerate() {
            let (y, base, tip) = (group_top(row) + index as f64 * thickness, x(0.0), x(value));
            svg.rectangle((base.min(tip), y), ((tip - base).abs(), thickness - 1.0), colour);
            let (offset, anchor) = if value < 0.0 { (-4.0, Anchor::End) } else { (4.0, Anchor::Start) };
            svg.text((tip + offset, y + thickness / 2.0), anchor, &figure(value));
        }
    }
    bottom + 2.0 * GAP
}

fn lines(svg: &mut Svg, chart: &Chart, labels: &[String]) -> f64 {
    let scale = Scale::over(chart.values());
    let (left, right, bottom) =
        (MARGIN + widest(scale.ticks().map(figure)) + GAP, WIDTH - MARGIN, TOP + 320.0);
    let y = |value| scale.place(value, bottom, TOP);
    // The end labels are centred on their points, and need room on both sides.
    let label_width = widest(labels) + 2.0 * GAP;
    let stride = (right - left - label_width) / labels.len().saturating_sub(1).max(1) as f64;
    let x = |index: usize| left + label_width / 2.0 + index as f64 * stride;

    for tick in scale.ticks() {
        svg.line(&[(left, y(tick)), (right, y(tick))], if tick == 0.0 { ZERO } else { GRID }, 1.0);
        svg.text((left - GAP, y(tick)), Anchor::End, &figure(tick));
    }
    for (index, label) in labels.iter().enumerate().step_by(((label_width / stride).ceil() as usize).max(1)) {
        svg.line(&[(x(index), bottom), (x(index), bottom + 4.0)], ZERO, 1.0);
        svg.text((x(index), bottom + 2.0 * GAP), Anchor::Middle, label);
    }
    for (series, colour) in chart.series.iter().zip(COLOURS) {
        let points =
            Vec::from_iter(series.values.iter().enumerate().map(|(index, &value)| (x(index), y(value))));
        svg.line(&points, colour, 2.0);
        if points.len() <= MAX_DOTS {
            points.into_iter().for_each(|point| svg.dot(point, colour));
        }
    }
    bottom + 2.0 * GAP
}

fn pie(svg: &mut Svg, chart: &Chart, labels: &[String]) -> f64 {
    const RADIUS: f64 = 150.0;
    const ROW: f64 = 28.0;
    let (centre, total) = ((2.0 * MARGIN + RADIUS, TOP + RADIUS), chart.values().sum::<f64>());
    let (mut turn, mut y) = (0.0, centre.1 - ROW * (labels.len() as f64 - 1.0) / 2.0);
    for ((label, value), colour) in labels.iter().zip(chart.values()).zip(COLOURS) {
        let share = value / total;
        svg.slice(centre, RADIUS, turn, turn + share, colour);
        let text = format!("{label}: {} ({:.1}%)", figure(value), share * 100.0);
        key(svg, centre.0 + RADIUS + 2.0 * MARGIN, y, colour, &text);
        (turn, y) = (turn + share, y + ROW);
    }
    centre.1 + RADIUS
}

fn legend(svg: &mut Svg, chart: &Chart) {
    let room = (WIDTH - 2.0 * MARGIN) / chart.series.len() as f64 - 4.0 * GAP;
    let mut x = MARGIN;
    for (series, colour) in chart.series.iter().zip(COLOURS).filter(|(series, _)| !series.name.is_empty()) {
        let name = shortened(&series.name, (room / CHARACTER_WIDTH) as usize);
        key(svg, x, TOP - MARGIN, colour, &name);
        x += widest([name]) + 4.0 * GAP;
    }
}

/// A patch of colour, and what it stands for.
fn key(svg: &mut Svg, x: f64, y: f64, colour: &str, text: &str) {
    svg.rectangle((x, y - 6.0), (12.0, 12.0), colour);
    svg.text((x + 18.0, y), Anchor::Start, text);
}

fn widest(texts: impl IntoIterator<Item = impl AsRef<str>>) -> f64 {
    texts.into_iter().map(|text| text.as_ref().chars().count()).max().unwrap_or(0) as f64 * CHARACTER_WIDTH
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tool::data::chart::Series;

    fn drawn(kind: Kind, values: &[f64]) -> String {
        let series = vec![Series { name: String::new(), values: values.into() }];
        draw(&Chart { kind, title: "T".into(), labels: vec!["a".into(); values.len()], series })
    }

    #[test]
    fn a_bars_length_is_in_proportion_to_its_value() {
        let svg = drawn(Kind::Bar, &[10.0, -5.0]);
        let bars = svg.lines().filter(|line| line.contains(COLOURS[0]));
        let widths = Vec::from_iter(bars.map(|bar| bar.split('"').nth(5).unwrap().parse::<f64>().unwrap()));
        assert!((widths[0] / widths[1] - 2.0).abs() < 0.01, "{widths:?}");
    }

    #[test]
    fn a_quarter_of_a_pie_ends_at_three_o_clock() {
        assert!(drawn(Kind::Pie, &[1.0, 3.0]).contains("348.00 234.00 Z"));
    }

    #[test]
    fn flat_or_extreme_values_give_real_coordinates() {
        for values in [&[0.0][..], &[5e-324, 0.0], &[-1e100, 1e100], &[-3.0; 1_000]] {
            for svg in [drawn(Kind::Bar, values), drawn(Kind::Line, values)] {
                assert!(!svg.contains("NaN") && !svg.contains("inf"), "{svg}");
            }
        }
    }
}
