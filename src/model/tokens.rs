//! Every conversion between bytes and tokens, and the guess at an unknown window.
//!
//! ganger has no provider's tokenizer, so it measures text in bytes. The ratios differ on purpose: the more harm
//! that too low a count of tokens would do, the fewer bytes a token is taken to hold.

use serde::Deserialize;

use crate::picture::Picture;

/// The window of a model that nothing is known about. `--context-tokens` overrides it.
///
/// This and [`PROMPT_BYTES_PER_TOKEN`] decide how input is cut into tasks. Changing either changes those tasks'
/// prompts, so stored answers would no longer match and would be paid for again.
pub(crate) const UNKNOWN_WINDOW: u64 = 32_000;

/// For sizing a prompt. Fewer than in English prose, to leave room for code, numbers and other languages.
pub(crate) const PROMPT_BYTES_PER_TOKEN: f64 = 3.0;

/// For reserving budget, where the count must never be too low. No token is shorter than a byte.
pub(crate) fn upper_bound(bytes: usize) -> u64 {
    bytes as u64
}

/// The bytes that a conversation with tools may grow to. About a third of the window is left for the reply.
pub(crate) fn conversation_bytes(window: Option<u64>) -> usize {
    window.unwrap_or(UNKNOWN_WINDOW).saturating_mul(2) as usize
}

/// The typical count for English prose, for cost estimates and rate limits. Never for a budget.
pub(crate) fn estimate(bytes: usize) -> u64 {
    bytes.div_ceil(4) as u64
}

/// The room that a picture takes in a prompt, as bytes of text. A large file takes more, so that no request passes
/// the 20 MB that Gemini accepts.
pub(crate) fn picture_bytes(picture: &Picture) -> usize {
    const PIXELS_A_SIDE: u32 = 28;
    const FILE_BYTES_PER_BYTE: usize = 45;
    ((picture.squares(PIXELS_A_SIDE) as f64 * PROMPT_BYTES_PER_TOKEN) as usize)
        .max(picture.size / FILE_BYTES_PER_BYTE)
}

/// A provider's rule for the tokens of a picture.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct PictureCost {
    /// The side of a square in pixels, and the tokens for each. Without it, every picture counts as `most`.
    per_square: Option<(u32, f64)>,
    #[serde(default)]
    base: u64,
    most: u64,
}

impl PictureCost {
    pub fn flat(tokens: u64) -> Self {
        Self { per_square: None, base: 0, most: tokens }
    }

    pub fn tokens(self, picture: &Picture) -> u64 {
        let by_size =
            |(side, each): (u32, f64)| self.base + (picture.squares(side) as f64 * each).ceil() as u64;
        self.per_square.map_or(self.most, by_size).min(self.most) + upper_bound(picture.caption.len())
    }
}

impl Default for PictureCost {
    /// The most that any large provider's current models charge.
    fn default() -> Self {
        Self::flat(4784)
    }
}
