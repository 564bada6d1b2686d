//! Keeps the start and the end of a command's output, where the first error and the summary are.

use std::collections::VecDeque;

use tokio::io::{AsyncRead, AsyncReadExt};

use crate::text::counted;

pub(crate) struct Output {
    kept_bytes: usize,
    head: Vec<u8>,
    tail: VecDeque<u8>,
    left_out: u64,
}

impl Output {
    /// Keeps `kept_bytes` of the start, and again of the end.
    pub fn new(kept_bytes: usize) -> Self {
        Self { kept_bytes, head: Vec::new(), tail: VecDeque::new(), left_out: 0 }
    }

    /// Reads to the end, so that the writer never blocks. What was read is kept if this is dropped.
    pub async fn drain(&mut self, pipe: Option<impl AsyncRead + Unpin>) {
        let Some(mut pipe) = pipe else { return };
        let mut buffer = vec![0; 1 << 16];
        while let Ok(length @ 1..) = pipe.read(&mut buffer).await {
            self.push(&buffer[..length]);
        }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        let (early, late) = bytes.split_at(bytes.len().min(self.kept_bytes - self.head.len()));
        self.head.extend(early);
        self.tail.extend(late);
        let excess = self.tail.len().saturating_sub(self.kept_bytes);
        self.tail.drain(..excess);
        self.left_out += excess as u64;
    }

    /// Whether anything was left out.
    pub fn is_cut(&self) -> bool {
        self.left_out > 0
    }

    /// Empty, or whole lines.
    pub fn into_text(self) -> String {
        let is_cut = self.is_cut();
        let mut bytes = self.head;
        if is_cut {
            bytes.extend(format!("\n[{} left out]\n", counted(self.left_out, "byte")).bytes());
        }
        bytes.extend(self.tail);
        if bytes.last().is_some_and(|&last| last != b'\n') {
            bytes.push(b'\n');
        }
        String::from_utf8_lossy(&bytes).into_owned()
    }
}
