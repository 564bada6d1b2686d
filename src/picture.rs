//! A picture for a model to look at.

use std::fmt;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use sha2::{Digest, Sha256};

use crate::text::hex;

/// A PNG or JPEG image, scaled to a size that every provider takes.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Picture {
    /// Of its bytes. The journal keeps those once, and knows them elsewhere by this.
    pub(crate) hash: String,
    media_type: String,
    pub(crate) width: u32,
    pub(crate) height: u32,
    pub(crate) size: usize,
    /// The line of its document's text at which it stands, such as the mark of its page. It may be empty.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub(crate) caption: String,
    /// Empty until they are needed.
    #[serde(default, skip_serializing_if = "<[u8]>::is_empty")]
    #[serde(serialize_with = "to_base64", deserialize_with = "from_base64")]
    bytes: Arc<[u8]>,
}

impl Picture {
    pub(crate) fn new(
        bytes: Vec<u8>,
        media_type: &str,
        (width, height): (u32, u32),
        caption: String,
    ) -> Self {
        let (hash, media_type) = (hex(&Sha256::digest(&bytes)[..16]), media_type.to_owned());
        Self { hash, media_type, width, height, size: bytes.len(), caption, bytes: bytes.into() }
    }

    /// `image/png` or `image/jpeg`.
    pub fn media_type(&self) -> &str {
        &self.media_type
    }

    /// The content of its file.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The words to put before it, such as `[Page 3]`, if there are any.
    pub fn caption(&self) -> Option<&str> {
        Some(self.caption.as_str()).filter(|caption| !caption.is_empty())
    }

    pub(crate) fn base64(&self) -> String {
        BASE64_STANDARD.encode(&self.bytes)
    }

    pub(crate) fn set_bytes(&mut self, bytes: Vec<u8>) {
        self.bytes = bytes.into();
    }

    pub(crate) fn drop_bytes(&mut self) {
        self.bytes = Arc::default();
    }

    /// How many squares with sides of this many pixels it takes to cover it.
    pub(crate) fn squares(&self, side: u32) -> u64 {
        u64::from(self.width.div_ceil(side)) * u64::from(self.height.div_ceil(side))
    }
}

impl fmt::Debug for Picture {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of {} by {} pixels, {}", self.media_type, self.width, self.height, self.hash)
    }
}

fn to_base64<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&BASE64_STANDARD.encode(bytes))
}

fn from_base64<'de, D: Deserializer<'de>>(text: D) -> Result<Arc<[u8]>, D::Error> {
    BASE64_STANDARD.decode(String::deserialize(text)?).map(Arc::from).map_err(serde::de::Error::custom)
}
