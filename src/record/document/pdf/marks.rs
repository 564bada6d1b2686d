//! Drawn lines that change what the text says: a rule through words, and a tick box beside them.

use hayro::hayro_interpret::DrawMode;
use hayro::kurbo::{Affine, BezPath, PathEl, Point, Rect, Shape};

use super::characters::UNKNOWN;
use super::survey::Glyph;

/// In points.
const THICKEST_RULE: f64 = 2.0;
const BOX_SIDES: std::ops::Range<f64> = 6.0..20.0;
/// A page with more squares is a chart or a grid, and comparing them all would be slow.
const MAX_SQUARES: usize = 1000;

/// One connected piece of a path, or an image.
pub(super) struct Drawn {
    pub area: Rect,
    /// Whether it has the size and form of a tick box.
    is_square: bool,
    is_filled: bool,
    is_pale: bool,
}

impl Drawn {
    pub(super) fn image(area: Rect) -> Self {
        Self { area, is_square: false, is_filled: true, is_pale: false }
    }
}

pub(super) fn shapes(path: &BezPath, transform: Affine, color: [u8; 4], mode: &DrawMode) -> Vec<Drawn> {
    let is_filled = !matches!(mode, DrawMode::Stroke(_));
    let is_pale = color[..3].iter().all(|level| *level > 215);
    let pieces = path.elements().chunk_by(|_, next| !matches!(next, PathEl::MoveTo(_)));
    let shape = |piece: &[PathEl]| {
        let area = transform.transform_rect_bbox(piece.bounding_box());
        // The corners may be a little rounded.
        let is_square = BOX_SIDES.contains(&area.width())
            && (area.width() / area.height() - 1.0).abs() < 0.15
            && ([piece, &[PathEl::ClosePath]].concat().as_slice().area() * transform.determinant()).abs()
                > 0.9 * area.area();
        Drawn { area, is_square, is_filled, is_pale }
    };
    pieces.filter(|piece| color[3] > 0 && matches!(piece, [PathEl::MoveTo(_), _, ..])).map(shape).collect()
}

/// The upright glyphs that can be seen, by the height of their middles.
struct Rows(Vec<(Point, usize)>);

impl Rows {
    fn of(glyphs: &[Glyph]) -> Self {
        let seen = glyphs
            .iter()
            .zip(0..)
            .filter(|(it, _)| !it.invisible && !it.is_space() && it.direction.x > 0.999);
        let mut rows: Vec<_> = seen.map(|(glyph, at)| (glyph.middle(), at)).collect();
        rows.sort_by(|a, b| a.0.y.total_cmp(&b.0.y));
        Self(rows)
    }

    fn within(&self, area: Rect) -> impl Iterator<Item = usize> {
        let below = &self.0[self.0.partition_point(|it| it.0.y < area.y0)..];
        below
            .iter()
            .take_while(move |it| it.0.y < area.y1)
            .filter(move |it| area.contains(it.0))
            .map(|it| it.1)
    }
}

pub(super) fn strike(glyphs: &mut [Glyph], shapes: &[Drawn]) {
    let rows = Rows::of(glyphs);
    for rule in shapes.iter().filter(|it| !it.is_pale && it.area.height() < THICKEST_RULE).map(|it| it.area) {
        let is_crossed = |glyph: &Glyph| (glyph.middle().y - rule.center().y).abs() < 0.13 * glyph.size;
        let crossed: Vec<_> =
            rows.within(rule.inflate(0.0, 6.0)).filter(|&at| is_crossed(&glyphs[at])).collect();
        // A line of a table or a chart may cross words too, but is much longer than they are.
        let covered: f64 = crossed.iter().map(|&at| glyphs[at].width).sum();
        if covered > 0.6 * rule.width() && covered < 1.3 * rule.width() {
            crossed.into_iter().for_each(|at| glyphs[at].struck = true);
        }
    }
}

/// Writes `☒` or `☐` for each square that has words beside it. The boxes in `fields` have their own values.
pub(super) fn add_boxes(glyphs: &mut Vec<Glyph>, shapes: &[Drawn], fields: &[Rect]) {
    let squares: Vec<_> = shapes.iter().filter(|it| it.is_square).collect();
    if squares.is_empty() || squares.len() > MAX_SQUARES {
        return;
    }
    let (rows, mut taken, mut boxes) = (Rows::of(glyphs), fields.to_vec(), Vec::new());
    for square in &squares {
        let (area, side) = (square.area, square.area.width());
        let is_same = |other: &Drawn| other.area.center().distance(area.center()) < 0.25 * side;
        let is_in_grid = squares.iter().any(|it| !is_same(it) && it.area.overlaps(area.inflate(1.0, 1.0)));
        if is_in_grid || taken.iter().any(|it| it.overlaps(area)) {
            continue;
        }
        let inside: Vec<_> = rows.within(area).collect();
        let is_tick = |sign| "xX×✓✔✕✖✗✘√●•■".contains(sign) || sign == UNKNOWN;
        let distance = |at: &usize| (glyphs[*at].middle().x - area.center().x).abs();
        let beside = rows.within(area.inflate(30.0, 0.0)).filter(|at| !inside.contains(at));
        let Some(label) = beside.min_by(|a, b| distance(a).total_cmp(&distance(b))) else { continue };
        let is_frame = |it: &Drawn| it.is_square && is_same(it) && it.area.width() > 0.85 * side;
        let is_dark = squares.iter().any(|it| is_frame(it) && it.is_filled && !it.is_pale);
        let is_mark = |it: &Drawn| {
            area.inflate(-0.1 * side, -0.1 * side).contains(it.area.center())
                && it.is_pale == is_dark
                && !is_frame(it)
                && (0.2 * side..2.0 * side).contains(&it.area.size().max_side())
        };
        let is_ticked = !inside.is_empty() || shapes.iter().any(is_mark);
        // A square of plain colour is a bullet, or the key to a chart.
        let is_plain = (square.is_filled || is_dark) && !(is_dark && is_ticked);
        if is_plain || !inside.iter().all(|&at| glyphs[at].text.starts_with(is_tick)) {
            continue;
        }
        inside.into_iter().for_each(|at| glyphs[at].text.clear());
        let (text, origin) =
            (if is_ticked { "☒" } else { "☐" }.into(), Point::new(area.x0, glyphs[label].origin.y));
        let sign = Glyph { text, origin, width: side, struck: false, ..glyphs[label].clone() };
        boxes.push((label + usize::from(glyphs[label].origin.x < area.x0), sign));
        taken.push(area);
    }
    // Reading order is partly told from the order of painting, so each box goes beside its label.
    boxes.sort_by_key(|(at, _)| *at);
    boxes.into_iter().rev().for_each(|(at, sign)| glyphs.insert(at, sign));
}
