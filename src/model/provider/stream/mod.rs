//! Cuts a stream's bytes into events: server-sent ones, or Ollama's lines of JSON.

mod assembly;
mod chat;

use std::mem::take;

use serde_json::Value;

use self::assembly::Assembly;
use super::catalog::Api;
use super::failure::Fault;

/// A stream that is being read.
pub(super) struct Stream {
    api: Api,
    line: Vec<u8>,
    /// The data of the event that has begun.
    data: Vec<u8>,
    /// Lines that belong to no event. A server that does not stream sends its whole answer as such.
    other: Vec<u8>,
    assembly: Assembly,
}

impl Stream {
    pub fn new(api: Api) -> Self {
        Self { api, line: Vec::new(), data: Vec::new(), other: Vec::new(), assembly: Assembly::new(api) }
    }

    /// Takes the next bytes, and says whether the last event has come.
    pub fn feed(&mut self, bytes: &[u8]) -> Result<bool, Fault> {
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            self.line.extend_from_slice(piece);
            if piece.ends_with(b"\n") && !self.assembly.is_over {
                self.end_line()?;
            }
        }
        Ok(self.assembly.is_over)
    }

    /// The answer as it would have come unstreamed, if it is whole.
    pub fn finish(mut self) -> Result<Value, Fault> {
        // The last event may lack the line breaks that should end it.
        self.feed(b"\n\n")?;
        if !self.assembly.has_begun {
            return serde_json::from_slice(&self.other).or(Err(Fault::Junk));
        }
        self.assembly.finish()
    }

    fn end_line(&mut self) -> Result<(), Fault> {
        let line = take(&mut self.line);
        match line.trim_ascii() {
            line if self.api == Api::Ollama => self.event(line),
            [] => {
                let data = take(&mut self.data);
                self.event(data.trim_ascii())
            }
            line => {
                match line.strip_prefix(b"data:") {
                    Some(data) => self.data.extend(data.iter().chain(b"\n")),
                    None if self.assembly.has_begun || line.starts_with(b":") => {}
                    None => self.other.extend_from_slice(line),
                }
                Ok(())
            }
        }
    }

    fn event(&mut self, data: &[u8]) -> Result<(), Fault> {
        match data {
            [] => {}
            b"[DONE]" => self.assembly.is_over = true,
            // Skipping an event that cannot be read would leave a hole in the reply.
            _ => self.assembly.add(&serde_json::from_slice(data).or(Err(Fault::Unfinished))?)?,
        }
        Ok(())
    }
}
