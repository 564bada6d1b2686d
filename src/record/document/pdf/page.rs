//! One page: its text, whether that text is the whole of it, and its picture.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use hayro::hayro_interpret::{
    Context, InterpreterCache, InterpreterSettings, InterpreterWarning, RenderContent, TransformExt,
    interpret_page,
};
use hayro::hayro_syntax::Filter;
use hayro::hayro_syntax::object::{Object, Stream};
use hayro::hayro_syntax::page::Page;
use hayro::kurbo::Rect;
use hayro::vello_cpu::color::palette::css::WHITE;
use hayro::{PixmapSettings, RenderCache, RenderSettings};
use image::RgbImage;

use super::annotations::Annotations;
use super::characters::UNKNOWN;
use super::survey::Survey;
use super::{columns, lines, marks, spans};

const LONG_SIDE: f64 = 1568.0;
const MIN_LONG_SIDE: f64 = 256.0;
/// An image is decoded whole before it is scaled. A4 at 1,200 dots an inch is within this.
const MAX_IMAGE_PIXELS: u64 = 150_000_000;
/// The share of a page up to which a picture is taken for a logo.
const LOGO: f64 = 0.05;
/// The share of a page from which a picture beside real text is worth a note.
const LARGE_PICTURE: f64 = 0.1;
/// About ten letters drawn as outlines.
const CURVES_OF_A_FEW_WORDS: usize = 100;

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Kind {
    Text,
    /// What the page says is not in its text.
    Picture,
    Blank,
    #[default]
    Broken,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Remark {
    Broken,
    Damaged,
    NotDrawn,
    TooLarge,
    NoText,
    Unmapped,
    Ocr,
    Invisible,
    OutOfSight,
    LargePicture,
    StruckOut,
    AttachedFile,
}

impl Remark {
    pub(super) fn note(self, pages: &str) -> String {
        match self {
            Self::Broken => format!("{pages} could not be read, and nothing from there is in the text"),
            Self::Damaged => format!("the file is damaged on {pages}, so text there may be missing or wrong"),
            Self::NotDrawn => format!("no picture could be made of {pages}"),
            Self::TooLarge => {
                format!(
                    "an image of over {} megapixels keeps {pages} from being drawn",
                    MAX_IMAGE_PIXELS / 1_000_000
                )
            }
            Self::NoText => format!("there is no real text on {pages}, and what is shown there is left out"),
            Self::Unmapped => {
                format!("some characters on {pages} are not named by their font, and read as {UNKNOWN}")
            }
            Self::Ocr => format!("the text of {pages} is OCR text from a scan, and may have mistakes"),
            Self::Invisible => format!("some of the text read from {pages} is invisible there"),
            Self::OutOfSight => format!("text outside the visible part of {pages} is left out"),
            Self::LargePicture => format!("pictures on {pages} are left out"),
            Self::StruckOut => format!("text that a comment strikes out on {pages} is read like the rest"),
            Self::AttachedFile => format!("files attached to {pages} are left out"),
        }
    }
}

#[derive(Default)]
pub(super) struct Reading {
    pub kind: Kind,
    pub text: String,
    pub remarks: Vec<Remark>,
    /// Pixels to a point, if the page is a scan.
    resolution: Option<f64>,
    largest_image: u64,
}

impl Reading {
    pub(super) fn is_too_large(&self) -> bool {
        self.largest_image > MAX_IMAGE_PIXELS
    }
}

pub(super) fn read<'a>(
    page: &Page<'a>,
    cache: &InterpreterCache<'a>,
    tables: &mut Vec<lines::Columns>,
) -> Reading {
    let (width, height) = page.render_dimensions();
    let bounds = Rect::new(0.0, 0.0, width.into(), height.into());
    let transform = page.initial_transform(true).to_kurbo();
    let (mut settings, font_failed) =
        watching(|warning| matches!(warning, InterpreterWarning::UnsupportedFont));
    let mut run = |content, survey: &mut Survey| {
        settings.render_content = content;
        interpret_page(
            page,
            &mut Context::new(transform, bounds, cache, page.xref(), settings.clone()),
            survey,
        );
    };
    let annotations = Annotations::of(page, transform);
    let mut survey = Survey::new(bounds);
    run(RenderContent::PAGE, &mut survey);
    survey.skipped = annotations.fields.iter().map(|field| field.area).collect();
    run(RenderContent::ANNOTATIONS, &mut survey);

    marks::strike(&mut survey.glyphs, &survey.shapes);
    marks::add_boxes(&mut survey.glyphs, &survey.shapes, &survey.skipped);
    let blocks = spans::by_direction(&survey.glyphs, &annotations.fields);
    let mut parts: Vec<_> =
        blocks.into_iter().map(|spans| lines::text(&columns::in_order(spans), tables)).collect();
    parts.push(annotations.comments.join("\n"));
    parts.retain(|part| !part.is_empty());
    let text = parts.join("\n\n");

    let count = Count::of(&survey, bounds);
    let damaged = font_failed.load(Ordering::Relaxed) || has_lost_content(page);
    let kind = match kind(&survey, &count, &text) {
        Kind::Blank if !text.is_empty() => Kind::Text,
        Kind::Blank if damaged => Kind::Broken,
        kind => kind,
    };
    let (is_text, has_image) = (kind == Kind::Text, survey.images.share() > LOGO);
    let is_ocr = is_text && has_image && count.is_ocr();
    let pictured = survey.images.share() + survey.drawings.share();
    let remarks = [
        (damaged && kind != Kind::Broken, Remark::Damaged),
        (count.unmapped > 0, Remark::Unmapped),
        (is_ocr, Remark::Ocr),
        (is_text && !is_ocr && count.invisible > 0, Remark::Invisible),
        (survey.out_of_sight, Remark::OutOfSight),
        (
            is_text && !is_ocr && (pictured > LARGE_PICTURE || survey.has_picture_in_body),
            Remark::LargePicture,
        ),
        (annotations.strikes_out, Remark::StruckOut),
        (annotations.attaches_file, Remark::AttachedFile),
    ];
    let is_scan =
        has_image && (is_ocr || !is_text) && count.unmapped == 0 && survey.curves < CURVES_OF_A_FEW_WORDS;
    Reading {
        kind,
        text,
        remarks: remarks.into_iter().filter_map(|(holds, remark)| holds.then_some(remark)).collect(),
        resolution: is_scan.then_some(survey.resolution),
        largest_image: survey.largest_image,
    }
}

/// How many glyphs of each sort a page has, spaces apart.
#[derive(Default)]
struct Count {
    all: usize,
    in_margins: usize,
    invisible: usize,
    unmapped: usize,
}

impl Count {
    fn of(survey: &Survey, bounds: Rect) -> Self {
        let body = bounds.inflate(-0.06 * bounds.width(), -0.1 * bounds.height());
        let mut count = Self::default();
        for glyph in survey.glyphs.iter().filter(|glyph| !glyph.is_space()) {
            count.all += 1;
            count.in_margins += usize::from(!body.contains(glyph.origin));
            count.invisible += usize::from(glyph.invisible);
            count.unmapped += usize::from(glyph.text.starts_with(UNKNOWN));
        }
        count
    }

    fn is_ocr(&self) -> bool {
        self.invisible >= 10 && self.invisible * 4 > self.all
    }
}

/// The share of the text that is left when each line or cell counts once, as those of a watermark should.
fn unrepeated(text: &str) -> f64 {
    let pieces = || text.split(['\n', '\t']);
    let once: usize = pieces().collect::<HashSet<_>>().into_iter().map(str::len).sum();
    once as f64 / pieces().map(str::len).sum::<usize>().max(1) as f64
}

fn kind(survey: &Survey, count: &Count, text: &str) -> Kind {
    let pictured = (survey.images.share() + survey.drawings.share()).min(1.0);
    if count.all == 0 {
        // A rule or a frame is no content.
        let is_blank = survey.largest_image == 0 && survey.curves == 0 && survey.strokes < 16;
        return if is_blank { Kind::Blank } else { Kind::Picture };
    }
    // Stamps, headers and page numbers stand in the margins, and say little about the rest of the page.
    let in_body = count.all - count.in_margins;
    let weight = (in_body + count.in_margins / 4) as f64 * unrepeated(text);
    let is_outweighed = pictured > LOGO && weight < 30.0 + 150.0 * pictured;
    let is_outlines = in_body == 0 && count.all < 30 && survey.curves > CURVES_OF_A_FEW_WORDS;
    let is_garbled = count.unmapped * 4 > count.all;
    if is_garbled || (!count.is_ocr() && (is_outweighed || is_outlines)) { Kind::Picture } else { Kind::Text }
}

/// The interpreter passes over a stream that is missing or cannot be decoded, and does not say so.
fn has_lost_content(page: &Page) -> bool {
    let is_whole =
        |stream: &Stream, data: Option<&[u8]>| data.is_some_and(|data| checksum_holds(stream, data));
    match page.raw().get::<Object>("Contents") {
        Some(Object::Stream(stream)) => !is_whole(&stream, page.page_stream()),
        Some(Object::Array(parts)) => {
            let whole =
                parts.filter_iter::<Stream>().filter(|it| is_whole(it, it.decoded_data().ok().as_deref()));
            whole.count() < parts.raw_iter().count()
        }
        _ => page.raw().get_ref("Contents").is_some(),
    }
}

/// Damaged data is inflated as far as it goes, with no error, so only its checksum tells.
fn checksum_holds(stream: &Stream, data: &[u8]) -> bool {
    if stream.filters()[..] != [Filter::FlateDecode] || stream.dict().contains_key("DecodeParms") {
        return true;
    }
    let (raw, sum) = (stream.raw_data(), adler2::adler32_slice(data).to_be_bytes());
    // A line break may have been counted into the stream.
    raw.len() < sum.len() || raw.windows(sum.len()).rev().take(8).any(|window| window == sum)
}

pub(super) fn draw<'a>(page: &'a Page<'a>, reading: &Reading, cache: &RenderCache<'a>) -> Option<RgbImage> {
    if reading.kind == Kind::Broken {
        return None;
    }
    let (width, height) = page.render_dimensions();
    let points = f64::from(width.max(height));
    let pixels =
        reading.resolution.map_or(LONG_SIDE, |it| (it * points).round().clamp(MIN_LONG_SIDE, LONG_SIDE));
    // The size is rounded down, and must come to a pixel at least.
    let scale = |side: f32| (((pixels + 0.01) / points) as f32).max(1.01 / side);
    let size = PixmapSettings { x_scale: scale(width), y_scale: scale(height), bg_color: WHITE };
    let (settings, image_failed) =
        watching(|warning| matches!(warning, InterpreterWarning::ImageDecodeFailure));
    let pixmap = hayro::render(page, cache, &settings, &RenderSettings::default(), &size);
    if image_failed.load(Ordering::Relaxed) {
        return None;
    }
    let rgb = pixmap.data().iter().flat_map(|pixel| [pixel.r, pixel.g, pixel.b]).collect();
    RgbImage::from_raw(pixmap.width().into(), pixmap.height().into(), rgb)
}

/// Settings for the interpreter, and a flag that is raised when it gives a warning that `matters`.
fn watching(matters: fn(InterpreterWarning) -> bool) -> (InterpreterSettings, Arc<AtomicBool>) {
    let flag = Arc::new(AtomicBool::new(false));
    let raised = Arc::clone(&flag);
    let warning_sink = Arc::new(move |warning| {
        raised.fetch_or(matters(warning), Ordering::Relaxed);
    });
    (InterpreterSettings { warning_sink, ..InterpreterSettings::default() }, flag)
}
