//! Runs a parser in a child process, so that a crash, a hang or stray output affects only one document.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::content::{Content, Unreadable};
use super::pictures::{self, PictureFile};
use super::{html, image, office, pdf};
use crate::error::{Error, Result};
use crate::picture::Picture;
use crate::record::source::{Converted, Source};
use crate::record::{Attach, MAX_RECORD_BYTES, MAX_RECORD_MIB, page_mark, page_marks};

/// The first argument of a process that calls [`extract_for_parent`].
pub(crate) const EXTRACT_COMMAND: &str = "__extract";
/// A child that has finished no page for this long is ended.
pub(crate) const EXTRACT_SECONDS: u64 = 120;
const REPORT: &str = "report.json";
const POLL: Duration = Duration::from_millis(2);

/// Only the ganger binary can be the child. A program that uses the library would run its own `main` again.
static IS_THE_COMMAND: AtomicBool = AtomicBool::new(false);

/// Declares that this program answers to [`EXTRACT_COMMAND`].
pub(crate) fn allow_extraction() {
    IS_THE_COMMAND.store(true, Ordering::Relaxed);
}

#[derive(Serialize, Deserialize)]
pub(super) enum Parser {
    Pdf(Attach),
    /// With the file's extension.
    Office(String),
    Html,
    Image,
}

type Extracted = Result<(Content, Vec<Picture>), Unreadable>;

pub(super) fn extract(parser: &Parser, source: &Source, input: File) -> Result<Converted> {
    if !IS_THE_COMMAND.load(Ordering::Relaxed) {
        return in_this_process(parser, source, input);
    }
    let folder = Arc::new(tempfile::tempdir().map_err(|cause| source.uncopied(&cause))?);
    let ended = spawn(parser, input, folder.path())
        .and_then(|child| ends_within(child, Duration::from_secs(EXTRACT_SECONDS), folder.path()))
        .map_err(|cause| {
            Error::system(format!("cannot start a process to read {}: {cause}", source.name()))
                .with_hint("try again, or save it as plain text")
        })?;
    let outcome = fs::read(folder.path().join(REPORT))
        .ok()
        .and_then(|json| serde_json::from_slice::<Extracted>(&json).ok());
    let problem = if ended {
        "crashed its parser".to_owned()
    } else {
        format!("took over {EXTRACT_SECONDS} seconds to read")
    };
    let (Content { text, notes }, pictures) = outcome
        .unwrap_or(Err(Unreadable::new(problem, "save it again with another program")))
        .map_err(|unreadable| unreadable.into_error(source.name()))?;
    let pictures = pictures.into_iter().map(|picture| PictureFile { picture, folder: Arc::clone(&folder) });
    Ok(Converted { text: source.keep(&text)?, notes, sheet: None, pictures: pictures.collect() })
}

/// The reader of Office files bounds its own depth, so a program that cannot start a child may use it.
fn in_this_process(parser: &Parser, source: &Source, mut input: File) -> Result<Converted> {
    let Parser::Office(extension) = parser else {
        return Err(Error::usage(format!("this program is not set up to read {}", source.name()))
            .with_hint("call `ganger::init()` first in `main`"));
    };
    let mut bytes = Vec::new();
    input.read_to_end(&mut bytes).map_err(|cause| source.unreadable(&cause))?;
    let Content { text, notes } =
        office::read(bytes, extension).map_err(|unreadable| unreadable.into_error(source.name()))?;
    Ok(Converted { text: source.keep(&text)?, notes, sheet: None, pictures: Vec::new() })
}

fn spawn(parser: &Parser, input: File, folder: &Path) -> io::Result<Child> {
    let mut command = Command::new(std::env::current_exe()?);
    command.args([EXTRACT_COMMAND, &serde_json::to_string(parser)?]).arg(folder);
    // Out of reach of Ctrl-C, which would otherwise be recorded as a fault of the document.
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(&mut command, 0);
    command.stdin(input).stdout(Stdio::null()).stderr(Stdio::null()).spawn()
}

/// Returns whether the child exits in time, and kills it otherwise. Each file that it adds to `folder` gives it more.
fn ends_within(mut child: Child, timeout: Duration, folder: &Path) -> io::Result<bool> {
    let (mut since, mut files) = (Instant::now(), 0);
    while child.try_wait()?.is_none() {
        if since.elapsed() > timeout {
            let earlier = std::mem::replace(&mut files, fs::read_dir(folder)?.count());
            if files > earlier {
                since = Instant::now();
                continue;
            }
            child.kill()?;
            return child.wait().map(|_| false);
        }
        std::thread::sleep(POLL);
    }
    Ok(true)
}

/// Runs in the child: parses stdin and writes the result to `folder`, since a parser may print to stdout.
pub(crate) fn extract_for_parent(parser: &str, folder: &Path) -> io::Result<()> {
    let mut bytes = Vec::new();
    io::stdin().read_to_end(&mut bytes)?;
    let mut saved = Vec::new();
    let mut keep = |caption, pixels| saved.push(pictures::save(pixels, caption, folder));
    let content = match serde_json::from_str(parser)? {
        Parser::Pdf(attach) => pdf::read(bytes, attach, &mut |page, pixels| keep(page_mark(page), pixels)),
        Parser::Office(extension) => office::read(bytes, &extension),
        Parser::Html => html::read(&String::from_utf8_lossy(&bytes)),
        Parser::Image => image::read(bytes, &mut keep),
    };
    let outcome: Extracted = content.and_then(|mut content| {
        let marks = page_marks(&content.text).count();
        if saved.is_empty() && content.text.lines().filter(|line| !line.trim().is_empty()).count() == marks {
            content.text.clear();
        }
        if content.text.len() > MAX_RECORD_BYTES {
            return Err(Unreadable::new(
                format!("has more than the limit of {MAX_RECORD_MIB} MiB of text"),
                "split it",
            ));
        }
        let pictures = saved.into_iter().collect::<Result<_, _>>().map_err(|cause| {
            Unreadable::new(
                format!("has a picture that cannot be kept: {cause}"),
                "set TMPDIR to a folder with room",
            )
        })?;
        Ok((content, pictures))
    });
    fs::write(folder.join(REPORT), serde_json::to_vec(&outcome)?)
}

#[cfg(test)]
#[cfg(unix)]
mod tests {
    use super::*;

    #[test]
    fn a_child_that_hangs_is_ended() {
        let waiting_for_input = Command::new("cat").stdin(Stdio::piped()).spawn().unwrap();
        assert!(
            !ends_within(waiting_for_input, Duration::ZERO, tempfile::tempdir().unwrap().path()).unwrap()
        );
    }
}
