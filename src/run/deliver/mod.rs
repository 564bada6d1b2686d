//! Handing over a run's rows: to the observer as they become ready, and to a file once the run has ended.

mod as_input;
mod destination;
mod explode;
mod own_output;
mod rows;
mod shape;

use std::path::Path;

#[cfg(feature = "cli")]
pub(crate) use self::as_input::RUN_PREFIX;
pub(super) use self::as_input::rows_as_input;
pub(super) use self::destination::{Destination, put_in_place};
pub(super) use self::explode::Explode;
pub(super) use self::own_output::OwnOutput;
pub(super) use self::rows::RowStream;
#[cfg(feature = "cli")]
pub(crate) use self::rows::send_rows;
pub(crate) use self::rows::{RowReader, row};
pub(super) use self::shape::Shape;
pub(crate) use self::shape::{Form, RowOptions};
use super::Observer;
use super::setup::Setup;
use crate::error::{Error, Result};
use crate::journal::Run;
use crate::pattern::Pattern;

/// Writes the rows that a run has so far to a file.
pub(crate) fn export(
    run: &Run,
    file: &Path,
    csv_exact: bool,
    options: &RowOptions,
    observer: &dyn Observer,
) -> Result<()> {
    let mut destination = Setup::of(&run.record()?)?.destination.writing(Some(file))?;
    (destination.is_exact, destination.rows) = (csv_exact, options.or(&destination.rows));
    destination.export(run, observer)
}

pub(super) fn are_rows_wanted(setup: &Setup, pattern: &Pattern, observer: &dyn Observer) -> bool {
    pattern.rows().is_some() && observer.wants_rows(are_rows_the_output(setup, pattern))
}

/// Whether the run has no other answer, and no file.
pub(super) fn are_rows_the_output(setup: &Setup, pattern: &Pattern) -> bool {
    pattern.is_rows() && !setup.destination.is_file()
}

pub(super) fn has_no_rows() -> Error {
    Error::usage("this run has one answer, not rows")
        .with_hint("the answer goes to stdout: keep it with > FILE")
}
