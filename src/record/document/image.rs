//! An image file as a viewer shows it: upright, in proportion, on a plain ground, and with all its pages.

use std::io::Cursor;

use image::codecs::gif::GifDecoder;
use image::imageops::FilterType;
use image::{
    AnimationDecoder, DynamicImage, ImageDecoder, ImageFormat, ImageReader, ImageResult, Rgb, RgbImage,
};

use super::content::{Content, Unreadable};
use super::pictures::LONGEST_SIDE;
use crate::record::page_mark;

/// A picture that is taller than this many times its width would be illegible once it is scaled to fit.
const TALLEST: u32 = 3;
/// A cut from top to bottom parts every line of text, so it is put off for longer.
const WIDEST: u32 = 4;
const MOST_STRIPS: u32 = 50;
/// A ground on which both white and black ink show.
const GREY: u32 = 128;
const MAX_STRETCHED_PIXELS: f64 = 50e6;
const TIFF_ENTRY_BYTES: usize = 12;

/// The text is the captions, which a single picture does not need.
pub(super) fn read(
    mut bytes: Vec<u8>,
    keep: &mut dyn FnMut(String, RgbImage),
) -> Result<Content, Unreadable> {
    let damaged =
        |cause| Unreadable::new(format!("is not a readable image: {cause}"), "save it again as JPEG or PNG");
    let format = image::guess_format(&bytes).map_err(damaged)?;
    let mut captions = Vec::new();
    let mut keep = |caption: String, pixels| {
        captions.push(caption.clone());
        keep(caption, pixels);
    };
    let pages = if format == ImageFormat::Tiff { tiff_pages(&bytes) } else { Vec::new() };
    if pages.len() > 1 {
        for (number, pointer) in (1..).zip(pages) {
            // The decoder reads only the page that the header points to.
            bytes[4..8].copy_from_slice(&pointer);
            keep(page_mark(number), decode(&bytes, format).map_err(damaged)?);
        }
    } else {
        strips(decode(&bytes, format).map_err(damaged)?, &mut keep);
    }
    let has_second_frame =
        || GifDecoder::new(Cursor::new(&bytes)).is_ok_and(|gif| gif.into_frames().nth(1).is_some());
    let note =
        (format == ImageFormat::Gif && has_second_frame()).then(|| "only its first frame is shown".into());
    Ok(Content { text: captions.join("\n\n"), notes: Vec::from_iter(note) })
}

fn decode(bytes: &[u8], format: ImageFormat) -> ImageResult<RgbImage> {
    let mut decoder = ImageReader::with_format(Cursor::new(bytes), format).into_decoder()?;
    let orientation = decoder.orientation()?;
    let mut image = DynamicImage::from_decoder(decoder)?;
    if format == ImageFormat::Tiff
        && let Some(tallness) =
            tiff_pixel_tallness(bytes).filter(|it| (1.1..5.0).contains(&it.max(it.recip())))
    {
        let width = f64::from(image.width()) * tallness.recip().max(1.0);
        let height = f64::from(image.height()) * tallness.max(1.0);
        let scale = (MAX_STRETCHED_PIXELS / (width * height)).sqrt().min(1.0);
        image = image.resize_exact(
            (width * scale).ceil() as u32,
            (height * scale).ceil() as u32,
            FilterType::Triangle,
        );
    }
    image.apply_orientation(orientation);
    if !image.color().has_alpha() {
        return Ok(image.into_rgb8());
    }
    let image = image.into_rgba8();
    let ink = || image.pixels().filter(|pixel| pixel[3] > 0);
    let pale = ink().filter(|pixel| pixel.0[..3].iter().all(|level| *level > 215)).count();
    let ground = if pale * 10 > ink().count() { GREY } else { 255 };
    Ok(RgbImage::from_fn(image.width(), image.height(), |x, y| {
        let [red, green, blue, alpha] = image.get_pixel(x, y).0.map(u32::from);
        Rgb([red, green, blue].map(|level| ((level * alpha + ground * (255 - alpha)) / 255) as u8))
    }))
}

/// A long receipt or screenshot goes in strips, which overlap so that each line is whole in one of them.
fn strips(image: RgbImage, keep: &mut dyn FnMut(String, RgbImage)) {
    let (width, height) = image.dimensions();
    let is_wide = width > (2 * LONGEST_SIDE).max(WIDEST * height);
    if !is_wide && height <= LONGEST_SIDE.max(TALLEST * width) {
        return keep(String::new(), image);
    }
    let (long, short) = (width.max(height), width.min(height));
    let count = long.div_ceil(LONGEST_SIDE.max(short * 3 / 2)).min(MOST_STRIPS);
    let step = long.div_ceil(count);
    for (number, start) in (1..).zip((0..long).step_by(step as usize)) {
        let (strip, side) = if is_wide {
            (image::imageops::crop_imm(&image, start, 0, step + step / 8, height), "left")
        } else {
            (image::imageops::crop_imm(&image, 0, start, width, step + step / 30), "top")
        };
        keep(format!("[Strip {number} of {count}, from the {side}]"), strip.to_image());
    }
}

fn tiff_number(bytes: &[u8], at: usize, length: usize) -> Option<usize> {
    let digits = bytes.get(at..at + length)?.iter();
    let add = |sum: usize, digit: &u8| sum << 8 | usize::from(*digit);
    Some(if bytes.starts_with(b"MM") { digits.fold(0, add) } else { digits.rev().fold(0, add) })
}

/// A pixel's height over its width, on the page that the header points to. A fax often has about 2.
fn tiff_pixel_tallness(bytes: &[u8]) -> Option<f64> {
    const RESOLUTION_TAGS: [usize; 2] = [282, 283];
    let number = |at, length| tiff_number(bytes, at, length);
    let page = number(4, 4)?;
    let [across, down] = RESOLUTION_TAGS.map(|tag| {
        let mut entries = (0..number(page, 2)?).map(|index| page + 2 + TIFF_ENTRY_BYTES * index);
        let fraction = number(entries.find(|&at| number(at, 2) == Some(tag))? + 8, 4)?;
        Some(number(fraction, 4)? as f64 / number(fraction + 4, 4)? as f64)
    });
    Some(across? / down?)
}

/// The pointer to each page of a TIFF file, as its header would hold it.
fn tiff_pages(bytes: &[u8]) -> Vec<[u8; 4]> {
    let (mut pages, mut at) = (Vec::new(), 4);
    while let Some(&pointer) = bytes.get(at..).and_then(<[u8]>::first_chunk::<4>)
        && let Some(page @ 1..) = tiff_number(bytes, at, 4)
        && !pages.contains(&pointer)
        && let Some(entries) = tiff_number(bytes, page, 2)
    {
        pages.push(pointer);
        at = page + 2 + TIFF_ENTRY_BYTES * entries;
    }
    pages
}

#[cfg(test)]
mod tests {
    use image::{Rgba, RgbaImage};

    use super::*;

    fn pictures(bytes: Vec<u8>) -> Vec<(String, RgbImage)> {
        let mut kept = Vec::new();
        read(bytes, &mut |caption, pixels| kept.push((caption, pixels))).unwrap();
        kept
    }

    fn png(image: impl Into<DynamicImage>) -> Vec<u8> {
        let mut bytes = Cursor::new(Vec::new());
        image.into().write_to(&mut bytes, ImageFormat::Png).unwrap();
        bytes.into_inner()
    }

    #[test]
    fn black_ink_on_a_clear_ground_stays_visible() {
        let ink = RgbaImage::from_fn(2, 1, |x, _| Rgba([0, 0, 0, if x == 0 { 255 } else { 0 }]));
        assert_eq!(pictures(png(ink))[0].1.as_raw(), &[0, 0, 0, 255, 255, 255]);
    }

    #[test]
    fn white_ink_on_a_clear_ground_stays_visible() {
        let ink = RgbaImage::from_fn(2, 1, |x, _| Rgba([255, 255, 255, if x == 0 { 255 } else { 0 }]));
        assert_eq!(pictures(png(ink))[0].1.as_raw(), &[255, 255, 255, 128, 128, 128]);
    }

    #[test]
    fn a_very_wide_picture_is_cut() {
        let kept = pictures(png(RgbImage::new(4000, 10)));
        assert_eq!(kept[2].0, "[Strip 3 of 3, from the left]");
        assert!(kept.iter().map(|(_, strip)| strip.width()).sum::<u32>() > 4000);
    }

    #[test]
    fn a_fax_gets_its_true_height() {
        // The two resolutions are fractions at 8 and 16, and any byte does for the one pixel.
        let mut bytes =
            [*b"II*\0", [24, 0, 0, 0], [200, 0, 0, 0], [1, 0, 0, 0], [100, 0, 0, 0], [1, 0, 0, 0]].concat();
        bytes.extend([9, 0]);
        let tags =
            [(256_u16, 1), (257, 1), (258, 8), (262, 1), (273, 8), (278, 1), (279, 1), (282, 8), (283, 16)];
        for (tag, value) in tags {
            bytes.extend(tag.to_le_bytes());
            bytes.extend([if tag < 282 { 3 } else { 5 }, 0, 1, 0, 0, 0, value, 0, 0, 0]);
        }
        bytes.extend([0; 4]);
        assert_eq!(pictures(bytes)[0].1.dimensions(), (1, 2));
    }

    #[test]
    fn a_long_strip_of_paper_is_cut_and_nothing_is_lost() {
        let kept = pictures(png(RgbImage::new(10, 4000)));
        assert_eq!(kept[2].0, "[Strip 3 of 3, from the top]");
        assert!(kept.iter().map(|(_, strip)| strip.height()).sum::<u32>() > 4000);
    }

    #[test]
    fn every_page_of_a_tiff_file_is_shown() {
        // Two pages of one grey pixel each, which are the bytes at 8 and 9.
        let mut bytes = b"II*\0\x0a\0\0\0\x10\x20".to_vec();
        for (pixel, is_last) in [(8, false), (9, true)] {
            let tags = [(256_u16, 1_u32), (257, 1), (258, 8), (262, 1), (273, pixel), (278, 1), (279, 1)];
            bytes.extend(7_u16.to_le_bytes());
            for (tag, value) in tags {
                bytes.extend([&tag.to_le_bytes()[..], &[3, 0, 1, 0, 0, 0], &value.to_le_bytes()].concat());
            }
            bytes.extend(if is_last { 0 } else { bytes.len() as u32 + 4 }.to_le_bytes());
        }
        let pages =
            Vec::from_iter(pictures(bytes).into_iter().map(|(caption, page)| (caption, page.as_raw()[0])));
        assert_eq!(pages, [("[Page 1]".to_owned(), 0x10), ("[Page 2]".to_owned(), 0x20)]);
    }
}
