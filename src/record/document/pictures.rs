//! Makes pixels into pictures that every provider takes. They wait on disk, since a scan may have thousands.

use std::path::Path;
use std::sync::Arc;
use std::{fs, io};

use image::codecs::jpeg::JpegEncoder;
use image::codecs::png::PngEncoder;
use image::imageops::FilterType;
use image::{DynamicImage, ImageResult, RgbImage};
use tempfile::TempDir;

use crate::picture::Picture;

/// Providers scale a larger picture down, or charge more for it than it helps.
pub(super) const LONGEST_SIDE: u32 = 1568;
const JPEG_QUALITY: u8 = 85;
/// PNG keeps text and lines exact, so it is used unless it is this many times the size of a JPEG.
const PNG_ALLOWANCE: usize = 2;

/// A picture whose bytes are in a temporary file.
#[derive(Clone, Debug)]
pub(crate) struct PictureFile {
    pub(crate) picture: Picture,
    pub(in crate::record) folder: Arc<TempDir>,
}

impl PictureFile {
    pub(crate) fn load(&self) -> io::Result<Picture> {
        let mut picture = self.picture.clone();
        picture.set_bytes(fs::read(self.folder.path().join(&picture.hash))?);
        Ok(picture)
    }
}

/// Only the pixels are kept, so a photograph's place and time are never sent.
pub(super) fn save(pixels: RgbImage, caption: String, folder: &Path) -> ImageResult<Picture> {
    let is_grey = pixels.pixels().all(|pixel| pixel[0] == pixel[1] && pixel[1] == pixel[2]);
    let mut image = DynamicImage::from(pixels);
    if is_grey {
        image = image.into_luma8().into();
    }
    if image.width().max(image.height()) > LONGEST_SIDE {
        image = image.resize(LONGEST_SIDE, LONGEST_SIDE, FilterType::CatmullRom);
    }
    let (mut png, mut jpeg) = (Vec::new(), Vec::new());
    image.write_with_encoder(PngEncoder::new(&mut png))?;
    image.write_with_encoder(JpegEncoder::new_with_quality(&mut jpeg, JPEG_QUALITY))?;
    let (bytes, media_type) =
        if png.len() <= PNG_ALLOWANCE * jpeg.len() { (png, "image/png") } else { (jpeg, "image/jpeg") };
    let mut picture = Picture::new(bytes, media_type, (image.width(), image.height()), caption);
    fs::write(folder.join(&picture.hash), picture.bytes())?;
    picture.drop_bytes();
    Ok(picture)
}
