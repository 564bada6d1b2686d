//! One file's text, and excerpts of it.

use std::fmt;
use std::io::{self, BufReader, Seek};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::exclusion;
use crate::record::{self, WholeDocument};
use crate::secret;
use crate::text::counted;
use crate::tool::files::lines::is_binary;
use crate::tool::files::scope::open_regular;
use crate::tool::files::walk::WalkEntry;
use crate::tool::files::{MAX_FILE_BYTES, MAX_FILE_MIB};

const TABLES: [&str; 11] =
    ["csv", "psv", "tsv", "tab", "jsonl", "ndjson", "xlsx", "xlsm", "xlsb", "xls", "ods"];
/// Documents that no reader here opens. Unlike other binary files, they hold text that the user will miss.
const UNSUPPORTED: [&str; 9] = ["doc", "odt", "ppt", "pptx", "odp", "pages", "numbers", "epub", "msg"];

pub(crate) struct Document {
    /// As the tools know it.
    pub name: String,
    /// What its reader guessed or left out.
    pub notes: Vec<String>,
    text: Result<String, SkipReason>,
    /// Its size and time on disk.
    stamp: Option<(u64, SystemTime)>,
}

/// Why a file has no text here.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum SkipReason {
    Empty,
    Binary,
    Generated,
    /// By its name.
    Secret,
    HoldsKey,
    /// Only the tools can read it.
    TooLarge,
    /// A scan, or an image that the user named. The same goes for these.
    Pictures,
    Failed(String),
}

/// Some consecutive text of one file.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Excerpt {
    pub file: String,
    /// Counted from 1, as `read_file` does.
    pub first_line: usize,
    /// How many bytes of that line come before it.
    pub column: usize,
    pub text: String,
    pub is_whole: bool,
}

impl Document {
    /// `earlier` is reused if the file has not changed. Text of more than `room` bytes is not kept.
    pub(super) fn read(
        found: &WalkEntry<'_>,
        name: &str,
        earlier: Option<&Arc<Self>>,
        room: usize,
    ) -> Arc<Self> {
        let metadata = found.folder.symlink_metadata(found.name).ok();
        let stamp =
            metadata.and_then(|metadata| Some((metadata.len(), metadata.modified().ok()?.into_std())));
        if let Some(earlier) = earlier.filter(|earlier| stamp.is_some() && earlier.stamp == stamp) {
            return Arc::clone(earlier);
        }
        let (text, notes) = match read_text(found, name, room) {
            Ok((text, notes)) => (Ok(text), notes),
            Err(unread) => (Err(unread), Vec::new()),
        };
        Arc::new(Self { name: name.to_owned(), notes, text, stamp })
    }

    /// Empty if it was not read.
    pub fn text(&self) -> &str {
        self.text.as_deref().unwrap_or_default()
    }

    pub fn unread(&self) -> Option<&SkipReason> {
        self.text.as_ref().err()
    }

    pub fn is_table(&self) -> bool {
        has_extension(&self.name, &TABLES)
    }

    /// The text in this range of bytes, less the blank lines around it.
    pub fn excerpt(&self, range: Range<usize>) -> Excerpt {
        let text = self.text();
        let part = text.get(range.clone()).unwrap_or_default();
        let trimmed = part.trim_start_matches('\n');
        let before = text.get(..range.start + part.len() - trimmed.len()).unwrap_or_default();
        Excerpt {
            file: self.name.clone(),
            first_line: 1 + before.matches('\n').count(),
            column: before.rsplit('\n').next().map_or(0, str::len),
            text: trimmed.trim_end().to_owned(),
            is_whole: part.len() == text.len(),
        }
    }
}

fn read_text(found: &WalkEntry<'_>, name: &str, room: usize) -> Result<(String, Vec<String>), SkipReason> {
    let is_named = found.path == found.start;
    if let Some(reason) = exclusion::by_name(found).filter(|_| !is_named) {
        return Err(reason);
    }
    let failed = |cause: io::Error| SkipReason::Failed(cause.to_string());
    let mut file = open_regular(found.folder, found.name).map_err(failed)?;
    let size = file.metadata().map_err(failed)?.len();
    if record::is_image(Path::new(name)) {
        return Err(if is_named { SkipReason::Pictures } else { SkipReason::Binary });
    }
    if has_extension(name, &UNSUPPORTED) && !record::needs_extraction(Path::new(name)) {
        return Err(SkipReason::Failed(
            "ganger does not read this format; save it as PDF, .docx or text".into(),
        ));
    }
    let needs_extraction = record::needs_extraction(Path::new(name));
    let looks_binary = !needs_extraction && is_binary(&mut BufReader::new(&file)).map_err(failed)?;
    if !needs_extraction && size > MAX_FILE_BYTES.min(room as u64) {
        return Err(if looks_binary { SkipReason::Binary } else { SkipReason::TooLarge });
    }
    file.rewind().map_err(failed)?;
    match record::whole_document(file, name) {
        Ok(document) if document.is_all_pictures() => Err(SkipReason::Pictures),
        Ok(WholeDocument { text, .. }) if text.is_empty() => Err(SkipReason::Empty),
        Ok(WholeDocument { text, .. }) if text.len() > room => Err(SkipReason::TooLarge),
        Ok(WholeDocument { text, .. }) if !is_named && exclusion::holds_key(&text) => {
            Err(SkipReason::HoldsKey)
        }
        Ok(WholeDocument { text, mut notes, pictures, .. }) => {
            let pages = counted(pictures.len() as u64, "page");
            notes.extend(
                pictures.first().map(|_| format!("{name}: only read_file shows {pages} with no text")),
            );
            Ok((secret::mask(&text).into_owned(), notes))
        }
        Err(_) if looks_binary => Err(SkipReason::Binary),
        Err(problem) => Err(SkipReason::Failed(problem.in_words())),
    }
}

fn has_extension(name: &str, extensions: &[&str]) -> bool {
    Path::new(name)
        .extension()
        .is_some_and(|own| extensions.iter().any(|known| own.eq_ignore_ascii_case(known)))
}

impl SkipReason {
    /// Whether skipping the file leaves a request about all the files incomplete.
    pub fn is_loss(&self) -> bool {
        matches!(self, Self::HoldsKey | Self::TooLarge | Self::Pictures | Self::Failed(_))
    }

    /// Whether a worker's tools may still get at its text.
    pub fn is_for_tools(&self) -> bool {
        matches!(self, Self::TooLarge | Self::Pictures | Self::Generated)
    }
}

impl fmt::Display for SkipReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Empty => f.write_str("it is empty"),
            Self::Binary => f.write_str("it is binary, not text"),
            Self::Generated => f.write_str("it is generated; name it to have it read"),
            Self::Secret => f.write_str("it may hold a secret; name it to have it read"),
            Self::HoldsKey => f.write_str("it seems to hold a key; name it to have it read"),
            Self::TooLarge => {
                write!(
                    f,
                    "it is over {MAX_FILE_MIB} MiB, or past the {} MiB of text that a run holds",
                    super::MAX_TEXT_BYTES >> 20
                )
            }
            Self::Pictures => f.write_str(
                "it has no text, so only a worker that can see pictures and calls read_file reads it",
            ),
            Self::Failed(cause) => f.write_str(cause),
        }
    }
}

impl Excerpt {
    /// Text that begins at the start of a line.
    pub fn at(file: &str, first_line: usize, text: &str) -> Self {
        Self { file: file.into(), first_line, column: 0, text: text.into(), is_whole: false }
    }

    pub fn last_line(&self) -> usize {
        self.first_line + self.text.matches('\n').count()
    }

    /// `7`, or `7-9`.
    pub fn lines(&self) -> String {
        match (self.first_line, self.last_line()) {
            (first, last) if first == last => first.to_string(),
            (first, last) => format!("{first}-{last}"),
        }
    }

    /// Each line after its number and a tab, as `read_file` shows it.
    pub fn numbered(&self) -> String {
        let lines = (self.first_line..).zip(self.text.split('\n'));
        Vec::from_iter(lines.map(|(number, line)| format!("{number}\t{line}"))).join("\n")
    }
}
