//! Contains the panics of parsers, which a damaged file can make index out of bounds.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use super::source::Source;
use crate::error::Result;

thread_local! {
    static IS_PARSING: Cell<bool> = const { Cell::new(false) };
}

/// A panic in `parse` becomes an error about the file, and prints nothing. Other panics print as before.
pub(super) fn contained<T>(source: &Source, parse: impl FnOnce() -> Result<T>) -> Result<T> {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let earlier = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            if !IS_PARSING.get() {
                earlier(panic);
            }
        }));
    });
    let was_parsing = IS_PARSING.replace(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(parse));
    IS_PARSING.set(was_parsing);
    outcome.unwrap_or_else(|_| Err(source.damaged("its structure is broken")))
}
