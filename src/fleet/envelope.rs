//! A message as a payload: with its version, and in shared storage if it is too large for Temporal.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::protocol::VERSION;
use super::storage::Storage;
use crate::error::{Error, Result};

/// Temporal refuses a payload of 2 MiB.
pub(super) const MOST_BYTES: usize = 1_900_000;

#[derive(Serialize, Deserialize)]
struct Envelope<T> {
    version: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    body: Option<T>,
    /// The key of the whole envelope.
    #[serde(skip_serializing_if = "Option::is_none")]
    stored: Option<String>,
}

pub(super) fn wrap(body: &impl Serialize) -> Result<Vec<u8>> {
    wrap_as(1, body)
}

pub(super) fn wrap_as(version: u64, body: &impl Serialize) -> Result<Vec<u8>> {
    Ok(serde_json::to_vec(&Envelope { version, body: Some(body), stored: None })?)
}

/// The payload for a wrapped message. A large one goes to storage, or is returned as it is if there is none.
pub(super) async fn post(wrapped: Vec<u8>, run: &str, storage: Option<&Storage>) -> Result<Vec<u8>> {
    let Some(storage) = storage.filter(|_| wrapped.len() > MOST_BYTES) else { return Ok(wrapped) };
    let key = format!("{run}/{:x}.json", Sha256::digest(&wrapped));
    storage.put(&key, wrapped).await?;
    Ok(json!({"version": 1, "stored": key}).to_string().into())
}

pub(super) async fn open<T: DeserializeOwned>(payload: &[u8], storage: Option<&Storage>) -> Result<T> {
    let mut envelope = read(payload)?;
    if let Some(key) = &envelope.stored {
        let storage = storage.ok_or_else(|| {
            Error::usage("a large message was left in shared storage, but no --storage is set")
                .with_hint("give the run and its workers the same --storage")
        })?;
        envelope = read(&storage.get(key).await?)?;
    }
    T::deserialize(envelope.body.unwrap_or_default()).map_err(unreadable)
}

pub(super) fn too_large(what: &str, bytes: usize) -> String {
    let [size, limit] = [bytes, MOST_BYTES].map(|bytes| bytes as f64 / 1e6);
    format!(
        "{what} takes {size:.1} MB, and the limit through Temporal is {limit} MB; \
         give the run and its workers --storage FOLDER or --storage s3://BUCKET"
    )
}

fn read(payload: &[u8]) -> Result<Envelope<Value>> {
    let envelope: Envelope<Value> = serde_json::from_slice(payload).map_err(unreadable)?;
    if envelope.version > VERSION {
        let (theirs, ours) = (envelope.version, env!("CARGO_PKG_VERSION"));
        return Err(Error::usage(format!(
            "a message has version {theirs}, and ganger {ours} reads up to {VERSION}"
        ))
        .with_hint("upgrade that ganger"));
    }
    Ok(envelope)
}

fn unreadable(cause: serde_json::Error) -> Error {
    Error::usage(format!("a message cannot be read: {cause}"))
        .with_hint("run the same version of ganger on all machines, with a task queue of its own")
}
