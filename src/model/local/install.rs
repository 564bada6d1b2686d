//! Keeps one quantised file for each repository under the Hugging Face home, and makes it on first use.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::Value;

use super::background::{Progress, in_background};
use super::checkpoint::{Checkpoint, Config};
use super::convert::convert;
use super::hub::{Hub, size_of_file, unwritable};
use super::{LocalSettings, OTHER_MODEL, Report, unsupported};
use crate::error::{Error, Result};
use crate::model::Preparing;

/// The number goes up whenever conversion changes, so that neither old files nor their answers are reused.
pub(super) const QUANTISED: &str = "quantised-1.gguf";
const DOWNLOADS: &str = "download";
const WEIGHTS: &str = "model.safetensors";
const LOCK_POLL: Duration = Duration::from_millis(100);

/// The path of the repository's quantised file, which is made if it is not there.
pub(super) async fn install(repo: &str, settings: &LocalSettings, report: Report<'_>) -> Result<PathBuf> {
    let folder = folder(repo, settings);
    if !is_installed(repo, settings) {
        make(&folder, Origin { hub: Hub { settings, repo }, snapshot: snapshot(repo, settings) }, report)
            .await?;
    }
    // Tried on every use, in case a run was killed just before this point. Mostly there is nothing to remove.
    drop(fs::remove_dir_all(folder.join(DOWNLOADS)));
    Ok(folder.join(QUANTISED))
}

pub(super) fn is_installed(repo: &str, settings: &LocalSettings) -> bool {
    folder(repo, settings).join(QUANTISED).is_file()
}

fn folder(repo: &str, settings: &LocalSettings) -> PathBuf {
    settings.home.join("ganger").join(repo.replace('/', "--"))
}

async fn make(folder: &Path, origin: Origin<'_>, report: Report<'_>) -> Result<()> {
    let (repo, target) = (origin.hub.repo, folder.join(QUANTISED));
    // The small files come first, so that a model which cannot run costs no download and leaves no folder.
    let checkpoint = origin.checkpoint().await?;
    let lock = lock(folder, report).await?;
    if target.is_file() {
        return Ok(());
    }
    let weights = origin.weights(&folder.join(DOWNLOADS), report).await?;

    let notice = format!("Quantising {repo}, once, into {}.", target.display());
    report(Preparing::Stage { notice, bytes: size_of_file(&weights) });
    let conversion = move |progress: &Progress| {
        // If the future is dropped, the lock must last as long as this thread writes.
        let _lock = lock;
        convert(&checkpoint, &weights, &target, progress)
    };
    in_background(|bytes| report(Preparing::Done(bytes)), conversion).await.map_err(|cause| {
        Error::system(format!("cannot quantise {repo}: {cause}")).with_hint(format!(
            "make room if the disk is full, delete {} to start afresh, or {OTHER_MODEL}",
            folder.display()
        ))
    })
}

/// Polls, because a blocking wait could not be cancelled.
async fn lock(folder: &Path, report: Report<'_>) -> Result<File> {
    let lock = fs::create_dir_all(folder).and_then(|()| File::create(folder.join("lock")));
    let lock = lock.map_err(|cause| unwritable(folder, &cause))?;
    let mut notice = Some(format!("Waiting for another ganger to set up the model in {}.", folder.display()));
    loop {
        match lock.try_lock() {
            Ok(()) => return Ok(lock),
            Err(TryLockError::Error(cause)) => return Err(unwritable(folder, &cause)),
            Err(TryLockError::WouldBlock) => {}
        }
        if let Some(notice) = notice.take() {
            report(Preparing::Stage { notice, bytes: 0 });
        }
        tokio::time::sleep(LOCK_POLL).await;
    }
}

/// The folder in which Hugging Face's own tools keep the repository's main branch.
fn snapshot(repo: &str, settings: &LocalSettings) -> Option<PathBuf> {
    let folder = settings.hub_cache.join(format!("models--{}", repo.replace('/', "--")));
    let commit = fs::read_to_string(folder.join("refs").join("main")).ok()?;
    Some(folder.join("snapshots").join(commit.trim()))
}

/// Where a repository's files come from: Hugging Face's cache if it has them, else the hub.
struct Origin<'a> {
    hub: Hub<'a>,
    snapshot: Option<PathBuf>,
}

impl Origin<'_> {
    async fn checkpoint(&self) -> Result<Checkpoint> {
        let unsupported = |cause| unsupported(self.hub.repo, cause);
        let config = Config::parse(&self.read("config.json").await?).map_err(unsupported)?;
        let settings: Value =
            serde_json::from_slice(&self.read("tokenizer_config.json").await?).map_err(|cause| {
                unsupported(format!("its tokenizer_config.json is not JSON ({cause})").into())
            })?;
        let template = match settings["chat_template"].as_str() {
            Some(template) => template.to_owned(),
            None => String::from_utf8_lossy(&self.read("chat_template.jinja").await?).into_owned(),
        };
        Checkpoint::new(config, self.read("tokenizer.json").await?, &settings, template).map_err(unsupported)
    }

    async fn weights(&self, downloads: &Path, report: Report<'_>) -> Result<PathBuf> {
        if let Some(path) = self.cached(WEIGHTS) {
            return Ok(path);
        }
        let listing = self.hub.list(WEIGHTS).await?.ok_or_else(|| self.lacks(WEIGHTS))?;
        // Named for its contents, so that a download is never continued with a newer file's bytes.
        let path = downloads.join(listing.sha256.clone().unwrap_or_else(|| listing.size.to_string()));
        let size = match listing.size {
            bytes @ 1_000_000_000.. => format!("{:.1} GB", bytes as f64 / 1e9),
            bytes => format!("{} MB", bytes.div_ceil(1_000_000)),
        };
        let notice = format!("Downloading {} ({size}), once, to {}.", self.hub.repo, downloads.display());
        report(Preparing::Stage { notice, bytes: listing.size });
        fs::create_dir_all(downloads).map_err(|cause| unwritable(downloads, &cause))?;
        self.hub.download(WEIGHTS, &listing, &path, &|bytes| report(Preparing::Done(bytes))).await?;
        Ok(path)
    }

    async fn read(&self, name: &str) -> Result<Vec<u8>> {
        match self.cached(name) {
            Some(path) => fs::read(&path).map_err(|cause| Error::unreadable(&path, &cause)),
            None => self.hub.read(name).await?.ok_or_else(|| self.lacks(name)),
        }
    }

    fn cached(&self, name: &str) -> Option<PathBuf> {
        Some(self.snapshot.as_ref()?.join(name)).filter(|path| path.is_file())
    }

    fn lacks(&self, name: &str) -> Error {
        Error::usage(format!("the hub has no {name} for {}", self.hub.repo)).with_hint(format!(
            "name a repository that holds a chat model in one {WEIGHTS}, download a GGUF file and name its \
             path, or {OTHER_MODEL}"
        ))
    }
}
