//! Storing once what a run's requests have in common, such as a long prompt, a schema and the tools.
//!
//! A frame is the text before and after the part of a request that is its own. It is found by comparing requests as
//! text, so it needs to know nothing of their form. The view `step_inputs` puts them together again.

use rusqlite::params;

use super::RunTx;
use crate::error::Result;

const MOST_KEPT: usize = 8;
/// A shorter frame saves too little to be worth a row.
const SHORTEST: usize = 24;

/// What one owner of a run knows of its frames.
#[derive(Default)]
pub(crate) struct Frames {
    /// The one that was used last comes first.
    recent: Vec<Frame>,
    last_request: String,
}

struct Frame {
    id: i64,
    head: String,
    tail: String,
}

impl Frame {
    fn len(&self) -> usize {
        self.head.len() + self.tail.len()
    }

    fn inside<'a>(&self, request: &'a str) -> Option<&'a str> {
        request.strip_prefix(&self.head)?.strip_suffix(&self.tail)
    }
}

impl Frames {
    /// The id of a frame that the request fits, if there is one, and the rest of the request.
    pub(super) fn split<'a>(&mut self, tx: &RunTx<'_>, request: &'a str) -> Result<Option<(i64, &'a str)>> {
        let fitting = self.recent.iter().enumerate().filter(|(_, frame)| frame.inside(request).is_some());
        let best = fitting.map(|(place, frame)| (frame.len(), place)).max();
        let (head, tail) = common_ends(&self.last_request, request);
        // Neighbours may share more by chance. Asking for twice as much keeps that from making a frame for each.
        if head.len() + tail.len() >= SHORTEST.max(2 * best.map_or(0, |(len, _)| len)) {
            let id = tx.insert(
                "INSERT INTO frames (run, head, tail) VALUES (?, ?, ?)",
                params![tx.run, head, tail],
            )?;
            self.recent.truncate(MOST_KEPT - 1);
            self.recent.insert(0, Frame { id, head: head.into(), tail: tail.into() });
        } else if let Some((_, place)) = best {
            self.recent[..=place].rotate_right(1);
        }
        request.clone_into(&mut self.last_request);
        Ok(self.recent.first().and_then(|frame| Some((frame.id, frame.inside(request)?))))
    }
}

/// The start and the end of `text` that `other` has too. They do not overlap.
fn common_ends<'a>(other: &str, text: &'a str) -> (&'a str, &'a str) {
    let is_same = |(a, b): &(u8, u8)| a == b;
    let (head, rest) =
        text.split_at(text.floor_char_boundary(text.bytes().zip(other.bytes()).take_while(is_same).count()));
    let tail = rest.bytes().rev().zip(other[head.len()..].bytes().rev()).take_while(is_same).count();
    (head, &rest[rest.ceil_char_boundary(rest.len() - tail)..])
}

#[cfg(test)]
mod tests {
    use super::common_ends;

    #[test]
    fn ends_are_whole_characters_and_never_overlap() {
        assert_eq!(common_ends("a é z", "a è z"), ("a ", " z"));
        assert_eq!(common_ends("a ʩ z", "a é z"), ("a ", " z"));
        assert_eq!(common_ends("aa", "aaa"), ("aa", ""));
        assert_eq!(common_ends("aaa", "aa"), ("aa", ""));
    }
}
