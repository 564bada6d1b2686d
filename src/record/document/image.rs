//! An image file as a viewer shows it: upright, on white, and with all its pages.

use std::io::Cursor;

use image::codecs::gif::GifDecoder;
use image::{
    AnimationDecoder, DynamicImage, ImageDecoder, ImageFormat, ImageReader, ImageResult, Rgb, RgbImage,
};

use super::content::{Content, Unreadable};
use super::pictures::LONGEST_SIDE;
use crate::record::page_mark;

/// A picture that is taller than this many times its width would be illegible once it is scaled to fit.
const TALLEST: u32 = 3;
const MOST_STRIPS: u32 = 50;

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
    image.apply_orientation(orientation);
    if !image.color().has_alpha() {
        return Ok(image.into_rgb8());
    }
    let image = image.into_rgba8();
    Ok(RgbImage::from_fn(image.width(), image.height(), |x, y| {
        let [red, green, blue, alpha] = image.get_pixel(x, y).0.map(u32::from);
        Rgb([red, green, blue].map(|level| (255 - (255 - level) * alpha / 255) as u8))
    }))
}

/// A long receipt or screenshot goes in strips, which overlap so that each line is whole in one of them.
fn strips(image: RgbImage, keep: &mut dyn FnMut(String, RgbImage)) {
    let (width, height) = image.dimensions();
    if height <= LONGEST_SIDE.max(TALLEST * width) {
        return keep(String::new(), image);
    }
    let count = height.div_ceil(LONGEST_SIDE.max(width * 3 / 2)).min(MOST_STRIPS);
    let step = height.div_ceil(count);
    for (number, top) in (1..).zip((0..height).step_by(step as usize)) {
        let strip = image::imageops::crop_imm(&image, 0, top, width, step + step / 30);
        keep(format!("[Strip {number} of {count}, from the top]"), strip.to_image());
    }
}

/// The pointer to each page of a TIFF file, as its header would hold it.
fn tiff_pages(bytes: &[u8]) -> Vec<[u8; 4]> {
    const ENTRY_BYTES: usize = 12;
    let number = |digits: &[u8]| {
        let add = |sum: usize, digit: &u8| sum << 8 | usize::from(*digit);
        if bytes.starts_with(b"MM") { digits.iter().fold(0, add) } else { digits.iter().rev().fold(0, add) }
    };
    let (mut pages, mut at) = (Vec::new(), 4);
    while let Some(&pointer) = bytes.get(at..).and_then(<[u8]>::first_chunk::<4>)
        && number(&pointer) > 0
        && !pages.contains(&pointer)
        && let Some(entries) = bytes.get(number(&pointer)..number(&pointer) + 2)
    {
        pages.push(pointer);
        at = number(&pointer) + 2 + ENTRY_BYTES * number(entries);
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
