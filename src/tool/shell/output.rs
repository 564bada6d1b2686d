//! Keeps the start and the end of a command's output, where the first error and the summary are.

use std::collections::VecDeque;

use tokio::io::{AsyncRead, AsyncReadExt};

use crate::text::counted;

/// Of the start, and again of the end.
const KEPT_BYTES: usize = 20_000;

#[derive(Default)]
pub(super) struct Output {
    head: Vec<u8>,
    tail: VecDeque<u8>,
    left_out: u64,
}

impl Output {
    /// Reads to the end, so that the writer never blocks. What was read is kept if this is dropped.
    pub async fn drain(&mut self, pipe: Option<impl AsyncRead + Unpin>) {
        let Some(mut pipe) = pipe else { return };
        let mut buffer = vec![0; 1 << 16];
        while let Ok(length @ 1..) = pipe.read(&mut buffer).await {
            let (early, late) = buffer[..length].split_at(length.min(KEPT_BYTES - self.head.len()));
            self.head.extend(early);
            self.tail.extend(late);
            let excess = self.tail.len().saturating_sub(KEPT_BYTES);
            self.tail.drain(..excess);
            self.left_out += excess as u64;
        }
    }

    /// Empty, or whole lines.
    pub fn into_text(self) -> String {
        let mut bytes = self.head;
        if self.left_out > 0 {
            bytes.extend(format!("\n[{} left out]\n", counted(self.left_out, "byte")).bytes());
        }
        bytes.extend(self.tail);
        if bytes.last().is_some_and(|&last| last != b'\n') {
            bytes.push(b'\n');
        }
        String::from_utf8_lossy(&bytes).into_owned()
    }
}
