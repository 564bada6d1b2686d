//! Unpacks gzip to a temporary file, unless it would grow too much.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::Path;

use flate2::read::MultiGzDecoder;
use tempfile::TempPath;

use super::archive::{HARMLESS_BYTES, MAX_GROWTH};
use super::source::Source;
use crate::error::{Error, Result};
use crate::secret;

pub(super) fn is_packed(mut file: File) -> bool {
    let mut start = [0; 3];
    file.read_exact(&mut start).is_ok() && start == [0x1f, 0x8b, 8]
}

/// Whether a `.gz` file would be a secret one if it were unpacked, by its name or by its content.
pub(super) fn holds_secret(path: &Path) -> bool {
    /// More than any file of keys has.
    const BYTES: u64 = 1 << 20;
    let judge = || {
        let folder = tempfile::tempdir().ok()?;
        let copy = folder.path().join(path.file_stem()?);
        // A damaged file is judged by its name and by what came out of it.
        _ = io::copy(
            &mut MultiGzDecoder::new(File::open(path).ok()?).take(BYTES),
            &mut File::create(&copy).ok()?,
        );
        Some(secret::is_secret(&copy))
    };
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("gz")) && judge() == Some(true)
}

pub(super) fn unpack(source: &Source, file: File) -> Result<TempPath> {
    let name = source.name();
    let packed = file.metadata().map_err(|cause| source.unreadable(&cause))?.len();
    let limit = packed.saturating_mul(MAX_GROWTH).max(HARMLESS_BYTES);
    let mut copy = tempfile::NamedTempFile::new().map_err(|cause| source.uncopied(&cause))?;
    match io::copy(&mut MultiGzDecoder::new(file).take(limit.saturating_add(1)), &mut copy) {
        Ok(size) if size <= limit => Ok(copy.into_temp_path()),
        Ok(_) => Err(Error::usage(format!(
            "{name} unpacks to more than {} MiB, the limit for a file of its size",
            limit >> 20
        ))
        .with_hint("if you trust it, unpack it with gunzip")),
        Err(cause)
            if matches!(
                cause.kind(),
                ErrorKind::InvalidInput | ErrorKind::InvalidData | ErrorKind::UnexpectedEof
            ) =>
        {
            Err(Error::usage(format!("{name} is damaged or cut short: {cause}"))
                .with_hint("download or pack it again"))
        }
        Err(cause) => Err(source.uncopied(&cause)),
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use serde_json::json;

    use super::*;
    use crate::record::input::Input;
    use crate::record::testing::{read, read_all, refusal};
    use crate::record::{Inputs, ReadOptions};

    fn packed(content: &str) -> Vec<u8> {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
        encoder.write_all(content.as_bytes()).unwrap();
        encoder.finish().unwrap()
    }

    #[test]
    fn a_packed_file_reads_as_its_content() {
        let members = [packed("a,b\n1,2\n"), packed("3,4\n")].concat();
        let expected = json!([{"a": "1", "b": "2"}, {"a": "3", "b": "4"}]);
        for name in ["x.csv.gz", "X.CSV.GZ", "x.gz"] {
            assert_eq!(read(name, &members).fields(), expected, "{name}");
        }
        assert_eq!(read("unpacked.csv.gz", "a,b\n1,2\n3,4\n").fields(), expected);
        assert_eq!(read("x.jsonl.gz", packed("{\"a\": 1}")).fields(), json!([{"a": 1}]));
        assert_eq!(read("x.txt.gz", packed("Hello")).records[0].fields["text"], "Hello");

        let source = Source::spool(Path::new("-"), "stdin".into(), &members[..]).unwrap();
        let input = Input::named(source, &ReadOptions::default()).unwrap();
        let inputs = Inputs::of(vec![input], Vec::new(), ReadOptions::default()).unwrap();
        assert_eq!(read_all(&inputs).unwrap().fields(), expected);
    }

    #[test]
    fn a_cut_swollen_or_misnamed_one_is_refused() {
        let whole = packed("a,b\n1,2\n");
        assert!(refusal("x.csv.gz", &whole[..whole.len() - 3]).contains("cut short"));
        assert!(refusal("x.csv", &whole).contains("end in .gz"));
        assert!(refusal("x.tar.gz", &whole).contains("an archive"));
        assert!(refusal("x.csv.gz", packed(&"a".repeat(1 << 20)).repeat(65)).contains("more than 64 MiB"));
    }
}
