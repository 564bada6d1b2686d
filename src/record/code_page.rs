//! Guessing the encoding of a file that does not state it.

use std::fs::File;
use std::io::{self, BufRead, BufReader};

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, WINDOWS_1252};

use super::decode::CHUNK_BYTES;

/// The detector is slow, and has made up its mind long before this much.
const DETECTOR_BYTES: usize = 1 << 20;

/// The code page of a file that has no byte-order mark and is not UTF-8.
pub(super) fn guess_code_page(file: File) -> io::Result<Option<&'static Encoding>> {
    let mut bytes = BufReader::with_capacity(CHUNK_BYTES, file);
    let start = bytes.fill_buf()?;
    if Encoding::for_bom(start).is_some() || start.contains(&0) {
        return Ok(None);
    }
    let mut evidence = Vec::new();
    let (mut valid, mut invalid) = (0, 0);
    let mut piece = Vec::new();
    // Pieces end at a line break where there is one, so as not to cut a character in two.
    while evidence.len() < DETECTOR_BYTES && read_piece(&mut bytes, &mut piece)? {
        if piece.is_ascii() || str::from_utf8(&piece).is_ok() {
            valid += piece.iter().filter(|byte| **byte >= 0xc0).count();
            continue;
        }
        for chunk in piece.utf8_chunks() {
            valid += chunk.valid().bytes().filter(|byte| *byte >= 0xc0).count();
            invalid += usize::from(!chunk.invalid().is_empty());
        }
        evidence.extend_from_slice(&piece);
    }
    // UTF-8 with a few bad bytes is damaged, not a code page: reading it as one would garble the rest.
    if invalid <= valid {
        return Ok(None);
    }
    // A few symbols such as `©` and `£` show no language, and the commonest code page is the best bet.
    if (0x80..=0xff).filter(|byte| evidence.contains(byte)).count() <= 3 {
        return Ok(Some(WINDOWS_1252));
    }
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(&evidence, false);
    Ok(Some(detector.guess(None, Utf8Detection::Deny)))
}

fn read_piece(bytes: &mut BufReader<File>, piece: &mut Vec<u8>) -> io::Result<bool> {
    piece.clear();
    piece.extend_from_slice(bytes.fill_buf()?);
    bytes.consume(piece.len());
    io::Read::take(bytes, CHUNK_BYTES as u64).read_until(b'\n', piece)?;
    Ok(!piece.is_empty())
}
