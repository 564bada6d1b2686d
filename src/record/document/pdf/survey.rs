//! What is painted on a page: each glyph with its place, and how much of the page is pictures.

use hayro::hayro_interpret::font::{self, GlyphRun};
use hayro::hayro_interpret::hayro_cmap::WritingMode;
use hayro::hayro_interpret::pattern::Pattern;
use hayro::hayro_interpret::{
    BlendMode, ClipPath, Device, DrawMode, DrawProps, Image, ImageDrawProps, Paint, SoftMask,
};
use hayro::hayro_syntax::object::{self, Dict};
use hayro::kurbo::{Affine, BezPath, PathEl, Point, Rect, Shape, Vec2};

use super::characters;
use super::marks::{self, Drawn};

/// Glyph outlines and widths come in thousandths of the font's size.
const EM: f64 = 1000.0;
const GRID: usize = 64;
/// The least side and area of a picture that could hold a few words, in points.
const LEGIBLE: (f64, f64) = (12.0, 1500.0);
/// The part of a page's height that is below the letterhead and above the footer.
const BODY: std::ops::Range<f64> = 0.2..0.88;

/// Places are in points from the top left of the page as it is shown.
#[derive(Clone)]
pub(super) struct Glyph {
    pub text: String,
    pub origin: Point,
    /// The unit vector along which the line is written.
    pub direction: Vec2,
    pub width: f64,
    pub size: f64,
    pub invisible: bool,
    pub struck: bool,
}

impl Glyph {
    pub(super) fn is_space(&self) -> bool {
        self.text.trim().is_empty()
    }

    pub(super) fn middle(&self) -> Point {
        self.origin + self.direction * (self.width / 2.0) - self.direction.turn_90() * (self.size * 0.3)
    }
}

/// The cells of a grid over the page that something touches, so that overlapping things count once.
pub(super) struct Cover([u64; GRID]);

impl Cover {
    fn add(&mut self, area: Rect, page: Rect) {
        let cell = |at: f64, side: f64| ((at / side * GRID as f64) as usize).min(GRID - 1);
        let (left, right) = (cell(area.x0, page.width()), cell(area.x1, page.width()));
        for row in cell(area.y0, page.height())..=cell(area.y1, page.height()) {
            self.0[row] |= (u64::MAX << left) & (u64::MAX >> (GRID - 1 - right));
        }
    }

    pub(super) fn share(&self) -> f64 {
        f64::from(self.0.iter().map(|row| row.count_ones()).sum::<u32>()) / (GRID * GRID) as f64
    }
}

pub(super) struct Survey {
    pub glyphs: Vec<Glyph>,
    /// Areas whose text is known from elsewhere.
    pub skipped: Vec<Rect>,
    pub out_of_sight: bool,
    pub images: Cover,
    pub has_picture_in_body: bool,
    pub shapes: Vec<Drawn>,
    pub largest_image: u64,
    /// Pixels to a point in the finest image.
    pub resolution: f64,
    /// Where there are curves. Straight lines are mostly the rules of tables.
    pub drawings: Cover,
    pub curves: usize,
    pub strokes: usize,
    page: Rect,
    clips: Vec<Rect>,
    /// For each open stretch of marked content, its first glyph and the text that it is said to stand for.
    marked: Vec<(usize, Option<String>)>,
}

impl Survey {
    pub(super) fn new(page: Rect) -> Self {
        Self {
            glyphs: Vec::new(),
            skipped: Vec::new(),
            out_of_sight: false,
            images: Cover([0; GRID]),
            has_picture_in_body: false,
            shapes: Vec::new(),
            largest_image: 0,
            resolution: 0.0,
            drawings: Cover([0; GRID]),
            curves: 0,
            strokes: 0,
            page,
            clips: Vec::new(),
            marked: Vec::new(),
        }
    }

    fn clip(&self) -> Rect {
        self.clips.last().copied().unwrap_or(self.page)
    }
}

impl<'a> Device<'a> for Survey {
    fn draw_glyph_run(&mut self, run: &GlyphRun<'_, 'a>, props: DrawProps<'a>, mode: &DrawMode) {
        let stretched = is_stretched(run);
        let vertical = run.writing_mode() == WritingMode::Vertical;
        let mut glyphs = Vec::with_capacity(run.glyphs().len());
        for glyph in run.glyphs() {
            let transform = props.transform * glyph.transform();
            let [a, b, c, d, x, y] = transform.as_coeffs();
            let (across, up) = (Vec2::new(a, b) * EM, Vec2::new(c, d) * EM);
            let mut size = across.cross(up).abs() / across.length();
            let scale = if stretched { size } else { across.length() } / EM;
            let width = match &**glyph {
                font::Glyph::Outline(outline) => outline.advance_width(),
                font::Glyph::Type3(drawn) => drawn.advance_width(),
            };
            let mut width = f64::from(width.unwrap_or(500.0)).abs() * scale;
            if matches!(**glyph, font::Glyph::Type3(_))
                && !(size > width / 2.0 && size < width * 8.0)
                && width > 0.0
            {
                // Such a font has units of its own, so only its widths tell how large it is.
                size = width * 2.0;
            }
            let (mut origin, mut direction) = (Point::new(x, y), across.normalize());
            if vertical {
                (origin, direction, width) = (origin + up * 0.88, -up.normalize(), size);
            }
            if size > 0.0 && size.is_finite() && origin.is_finite() && width.is_finite() {
                let invisible = matches!(mode, DrawMode::Invisible);
                glyphs.push(Glyph {
                    text: characters::of(glyph),
                    origin,
                    direction,
                    width,
                    size,
                    invisible,
                    struck: false,
                });
            }
        }
        glyphs.retain(|glyph| !self.skipped.iter().any(|area| area.contains(glyph.middle())));
        // A run that is partly in sight is kept whole: half a number would be another number.
        let clip = self.clip();
        if glyphs
            .iter()
            .any(|glyph| clip.inflate(glyph.size / 2.0, glyph.size / 2.0).contains(glyph.middle()))
        {
            self.glyphs.append(&mut glyphs);
        } else {
            self.out_of_sight |= self.skipped.is_empty() && glyphs.iter().any(|glyph| !glyph.is_space());
        }
    }

    fn draw_image(&mut self, image: Image<'a, '_>, props: ImageDrawProps<'a>) {
        let pixels = Rect::new(0.0, 0.0, image.width().into(), image.height().into());
        let shown = props.transform.transform_rect_bbox(pixels).intersect(self.clip());
        self.largest_image = self.largest_image.max(u64::from(image.width()) * u64::from(image.height()));
        if shown.area() > 0.0 {
            self.images.add(shown, self.page);
            self.shapes.push(Drawn::image(shown));
            self.has_picture_in_body |= shown.size().min_side().min(pixels.size().min_side()) >= LEGIBLE.0
                && shown.area() >= LEGIBLE.1
                && BODY.contains(&(shown.center().y / self.page.height()));
            self.resolution = self.resolution.max(props.transform.determinant().abs().sqrt().recip());
        }
    }

    fn draw_path(&mut self, path: &BezPath, props: DrawProps<'a>, mode: &DrawMode) {
        if let Paint::Color(color) = &props.paint {
            let clip = self.clip();
            let shapes = marks::shapes(path, props.transform, color.to_rgba().to_rgba8(), mode);
            self.shapes.extend(shapes.into_iter().filter(|shape| clip.contains(shape.area.center())));
        }
        let is_white = match &props.paint {
            Paint::Color(color) => {
                matches!(color.to_rgba().to_rgba8(), [250..=255, 250..=255, 250..=255, _] | [.., 0])
            }
            Paint::Pattern(pattern) => {
                // Some programs paint an image as the one tile of a pattern.
                if matches!(**pattern, Pattern::Tiling(_)) {
                    let area = props.transform.transform_rect_bbox(path.bounding_box());
                    self.drawings.add(area.intersect(self.clip()), self.page);
                    self.curves += 1;
                }
                false
            }
        };
        // White shapes show only on top of something else.
        if is_white && self.strokes == 0 && self.largest_image == 0 {
            return;
        }
        self.strokes += path.elements().len();
        for element in path.elements() {
            if let PathEl::CurveTo(_, _, end) | PathEl::QuadTo(_, end) = element {
                let end = props.transform * *end;
                if self.clip().contains(end) {
                    self.curves += 1;
                    self.drawings.add(Rect::from_points(end, end), self.page);
                }
            }
        }
    }

    fn push_clip_path(&mut self, clip: &ClipPath) {
        self.clips.push(clip.path.bounding_box().intersect(self.clip()));
    }

    fn pop_clip(&mut self) {
        self.clips.pop();
    }

    fn begin_marked_content(&mut self, _: &[u8], properties: Option<&Dict<'_>>) {
        let text = properties.and_then(|it| it.get::<object::String>("ActualText"));
        self.marked.push((self.glyphs.len(), text.map(|text| characters::decode(text.as_bytes()))));
    }

    /// Ligatures, and the clusters of scripts that reorder their letters, are spelled out this way.
    fn end_marked_content(&mut self) {
        let Some((start, Some(text))) = self.marked.pop() else { return };
        let Some([first, rest @ ..]) = self.glyphs.get_mut(start..) else { return };
        let offset = |glyph: &Glyph| (glyph.origin - first.origin).dot(first.direction);
        let from = rest.iter().map(offset).fold(0.0, f64::min);
        let to = rest.iter().map(|glyph| offset(glyph) + glyph.width).fold(first.width, f64::max);
        first.origin += first.direction * from;
        first.width = to - from;
        first.text = characters::plain(&text);
        self.glyphs.truncate(start + 1);
    }

    fn push_transparency_group(&mut self, _: f32, _: Option<SoftMask<'a>>, _: BlendMode, _: bool, _: bool) {}

    fn pop_transparency_group(&mut self) {}
}

/// Whether the glyphs come from a stand-in font, and each is stretched to the width of the missing one. That
/// width is then in the transform too, and must not be counted twice.
fn is_stretched(run: &GlyphRun) -> bool {
    let [first, rest @ ..] = run.glyphs() else { return false };
    let scale = |transform: Affine| Vec2::new(transform.as_coeffs()[0], transform.as_coeffs()[1]).length();
    if rest.iter().all(|glyph| glyph.char_code() == first.char_code()) {
        return matches!(&**first, font::Glyph::Outline(outline) if outline.font_data().is_none());
    }
    rest.iter().any(|glyph| (scale(glyph.transform()) / scale(first.transform()) - 1.0).abs() > 0.01)
}
