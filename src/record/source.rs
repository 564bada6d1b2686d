//! One input as bytes that can be read any number of times.

use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use tempfile::TempPath;

use super::workbook::Sheet;
use super::{PictureFile, gzip};
use crate::error::{Error, Result};
use crate::folder::WorkDir;

/// A file, or a copy of what came through a pipe.
#[derive(Debug)]
pub(super) struct Source {
    /// As the user wrote it.
    argument: PathBuf,
    /// What is opened.
    location: PathBuf,
    name: String,
    spool: Option<TempPath>,
    /// `None` inside if it is not gzip.
    unpacked: OnceLock<Result<Option<TempPath>>>,
    converted: OnceLock<Result<Converted>>,
}

/// The content of a file that is not text itself. It waits on disk, and holds no descriptor.
#[derive(Debug)]
pub(super) struct Converted {
    /// In UTF-8.
    pub(super) text: TempPath,
    pub(super) notes: Vec<String>,
    pub(super) sheet: Option<Sheet>,
    pub(super) pictures: Vec<PictureFile>,
}

impl Source {
    /// A regular file, which is not opened yet.
    pub(super) fn file(path: PathBuf) -> Self {
        Self::file_in(&WorkDir::default(), path)
    }

    pub(super) fn file_in(folder: &WorkDir, path: PathBuf) -> Self {
        let (name, location) = (path.display().to_string(), folder.join(&path));
        Self {
            name,
            location,
            argument: path,
            spool: None,
            unpacked: OnceLock::new(),
            converted: OnceLock::new(),
        }
    }

    pub(super) fn open(folder: &WorkDir, argument: &Path) -> Result<Self> {
        if is_stdin(argument) {
            return Self::spool(argument, "stdin".into(), io::stdin().lock());
        }
        let (name, location) = (argument.display().to_string(), folder.join(argument));
        let metadata = fs::metadata(&location).map_err(|cause| Error::unreadable(argument, &cause))?;
        let file = File::open(&location).map_err(|cause| Error::unreadable(argument, &cause))?;
        // On some systems, opening `/dev/stdin` again does not go back to its start.
        if !metadata.is_file() || argument == Path::new("/dev/stdin") {
            return Self::spool(argument, name, file);
        }
        Ok(Self::file_in(folder, argument.into()))
    }

    pub(super) fn spool(argument: &Path, name: String, stream: impl Read) -> Result<Self> {
        let source = Self { name, ..Self::file(argument.into()) };
        let copy = temporary_copy(stream).map_err(|cause| source.uncopied(&cause))?;
        Ok(Self { spool: Some(copy), ..source })
    }

    pub(super) fn temporary(argument: &Path, name: String, file: TempPath) -> Self {
        Self { name, spool: Some(file), ..Self::file(argument.into()) }
    }

    /// Calls `convert` only the first time, since inputs are read twice and conversion is slow.
    pub(super) fn converted(&self, convert: impl FnOnce() -> Result<Converted>) -> Result<&Converted> {
        self.converted.get_or_init(convert).as_ref().map_err(Error::clone)
    }

    /// Puts text that was made from this input in a temporary file.
    pub(super) fn keep(&self, text: &str) -> Result<TempPath> {
        temporary_copy(text.as_bytes()).map_err(|cause| self.uncopied(&cause))
    }

    /// `None` for a pipe.
    pub(super) fn path(&self) -> Option<&Path> {
        self.spool.is_none().then_some(&self.argument)
    }

    pub(super) fn starts_with(&self, signature: &[u8]) -> bool {
        self.head().starts_with(signature)
    }

    /// Its first bytes, or none if it cannot be read.
    pub(super) fn head(&self) -> Vec<u8> {
        const BYTES: u64 = 1024;
        let mut head = Vec::new();
        _ = self.bytes().map(|file| file.take(BYTES).read_to_end(&mut head));
        head
    }

    pub(super) fn name(&self) -> &str {
        &self.name
    }

    /// In lower case, and empty if there is none. That of `a.csv.gz` is `csv`.
    pub(super) fn extension(&self) -> String {
        let name = if self.is_named_gzip() { &self.argument.with_extension("") } else { &self.argument };
        name.extension().unwrap_or_default().to_string_lossy().to_lowercase()
    }

    fn is_named_gzip(&self) -> bool {
        self.argument.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("gz"))
    }

    /// Whether only its content can tell its format, as with a pipe or `data.gz`.
    pub(super) fn is_nameless(&self) -> bool {
        self.spool.is_some() || self.is_named_gzip() && self.extension().is_empty()
    }

    pub(super) fn bytes(&self) -> Result<File> {
        File::open(self.content_path()?).map_err(|cause| self.unreadable(&cause))
    }

    /// Where its content is. The first call unpacks gzip.
    pub(super) fn content_path(&self) -> Result<&Path> {
        let stored = self.spool.as_deref().unwrap_or(&self.location);
        if self.spool.is_none() && !self.is_named_gzip() || self.extension() == "tar" {
            return Ok(stored);
        }
        let open = || File::open(stored).map_err(|cause| self.unreadable(&cause));
        let unpack = || gzip::is_packed(open()?).then(|| gzip::unpack(self, open()?)).transpose();
        Ok(self.unpacked.get_or_init(unpack).as_ref().map_err(Error::clone)?.as_deref().unwrap_or(stored))
    }

    pub(super) fn unreadable(&self, cause: &io::Error) -> Error {
        Error::unreadable(Path::new(&self.name), cause)
    }

    pub(super) fn damaged(&self, cause: impl Display) -> Error {
        Error::usage(format!("{} is damaged, encrypted or misnamed: {cause}", self.name))
            .with_hint("open it in the program that made it, and save a copy with no password")
    }

    pub(super) fn uncopied(&self, cause: &io::Error) -> Error {
        Error::system(format!("cannot copy {} to a temporary file: {cause}", self.name))
            .with_hint("set TMPDIR to a folder with room for it")
    }

    /// Whether this was read from `file`, by whatever name or redirection.
    pub(super) fn is(&self, file: &same_file::Handle) -> bool {
        if is_stdin(&self.argument) {
            return same_file::Handle::stdin().is_ok_and(|stdin| stdin == *file);
        }
        handle(&self.location).is_some_and(|own| own == *file)
    }
}

/// The identity of a regular file. Opening a named pipe to ask would wait for its writer.
pub(super) fn handle(path: &Path) -> Option<same_file::Handle> {
    path.is_file().then(|| same_file::Handle::from_path(path).ok())?
}

pub(super) fn is_stdin(argument: &Path) -> bool {
    argument.as_os_str() == "-"
}

fn temporary_copy(mut stream: impl Read) -> io::Result<TempPath> {
    let mut file = tempfile::NamedTempFile::new()?;
    io::copy(&mut stream, &mut file)?;
    Ok(file.into_temp_path())
}
