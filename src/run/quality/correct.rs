//! Takes the edited cells of an export as corrections.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use serde::Serialize;
use serde_json::Map as Object;

use super::map_of;
use super::sheet::{Match, Sheet, Taken};
use crate::error::{Error, Result};
use crate::journal::{OwnedRun, Run, RunTx};
use crate::record::{Inputs, ReadOptions, Record};
use crate::run::deliver::RowOptions;
use crate::run::setup::Setup;
use crate::text::{abridged, counted};

const MOST_FAULTS: usize = 10;
const MOST_NAMESAKES: u32 = 5;

#[derive(Serialize)]
pub(crate) struct Corrected {
    run: String,
    rows: u64,
    cells: u64,
    /// The answers of `--reduce` are out of date until the run is resumed.
    needs_resume: bool,
    /// Later runs of this name get the corrections too.
    name: Option<String>,
    notes: Vec<String>,
}

/// Nothing is stored unless every edit is sound. `explode` is the field that the export was exploded by, and
/// `named_as` is what the user called the run.
pub(crate) fn correct(
    run: &OwnedRun,
    named_as: &str,
    file: &Path,
    explode: Option<&str>,
) -> Result<Corrected> {
    let (map, record) = (map_of(run)?, run.record()?);
    let inputs = Inputs::open(&[file.into()], ReadOptions::default())?;
    let columns = inputs.read(&mut |_| Ok(()))?.columns;
    let options = RowOptions { explode: explode.map(str::to_owned), ..RowOptions::default() };
    let options = options.or(&Setup::of(&record)?.destination.rows);
    let path = file.canonicalize().ok().map(|path| path.display().to_string());
    if !run.id.starts_with(named_as) {
        check_origin(run, &inputs, &columns, &options)?;
    }
    run.write(|tx| {
        let sheet = Sheet::new(&map, tx, &columns, &options, path.clone())
            .map_err(|error| error.at(file.display()))?;
        let (mut taken, edited) = edited_rows(tx, &sheet, &inputs)?;
        let (mut changes, mut faults, mut cells) = (BTreeMap::new(), Vec::new(), 0);
        for row in edited {
            let found = best(sheet.matches(tx, &row, &taken)?).and_then(|found| {
                taken.insert((found.item.position, found.member));
                cells += found.edits.len() as u64;
                let (_, fields) =
                    changes.entry(found.item.position).or_insert_with(|| (row.origin.clone(), Object::new()));
                sheet.read_edits(&row, &found, fields)
            });
            faults.extend(found.err().map(|fault| format!("{}: {fault}", row.origin)));
        }
        let rows = changes.len() as u64;
        for (position, (origin, fields)) in changes.into_iter().filter(|(_, (_, fields))| !fields.is_empty())
        {
            let item = tx.item(position)?;
            match map.check_correction(&item, fields) {
                Ok(fields) => map.correct(tx, &item, fields, path.clone())?,
                Err(fault) => faults.push(format!("{origin}: {fault}")),
            }
        }
        if !faults.is_empty() {
            let faults =
                abridged(&Vec::from_iter(faults.iter().map(|fault| format!("\n  {fault}"))), MOST_FAULTS);
            return Err(Error::usage(format!("nothing was corrected:{faults}"))
                .with_hint("mend those rows or delete them; leave the input's cells as they were exported"));
        }
        let needs_resume = rows > 0 && map.after_corrections(tx)?;
        Ok(Corrected {
            run: run.id.clone(),
            rows,
            cells,
            needs_resume,
            name: record.name,
            notes: sheet.notes(&columns),
        })
    })
}

/// The items and members of the rows that are as they were exported, and the other rows.
fn edited_rows(tx: &RunTx<'_>, sheet: &Sheet<'_>, inputs: &Inputs) -> Result<(Taken, Vec<Record>)> {
    let (mut taken, mut edited) = (Taken::new(), Vec::new());
    inputs.read(&mut |row| {
        match sheet.matches(tx, &row, &taken)?.into_iter().find(|found| found.edits.is_empty()) {
            Some(found) => _ = taken.insert((found.item.position, found.member)),
            None => edited.push(row),
        }
        Ok(())
    })?;
    Ok((taken, edited))
}

/// A name means its latest run. In a table from an earlier one, that model's answers would pass for corrections.
fn check_origin(run: &Run, inputs: &Inputs, columns: &[String], options: &RowOptions) -> Result<()> {
    let edits = |run: &Run| {
        let map = map_of(run)?;
        run.read(|tx| {
            Ok(edited_rows(tx, &Sheet::new(&map, tx, columns, options, None)?, inputs)?.1.len() as u64)
        })
    };
    let (namesakes, id) = (run.namesakes(MOST_NAMESAKES)?, &run.id);
    // A table that does not suit a run at all is not from that one.
    let fits = namesakes.iter().filter_map(|other| Some((edits(other).ok()?, &other.id)));
    let Some((fewer, other)) = fits.min_by_key(|(edits, _)| *edits) else { return Ok(()) };
    let Some(own) = edits(run).ok().filter(|own| fewer < *own) else { return Ok(()) };
    let [own, fewer] = [own, fewer].map(|rows| counted(rows, "row"));
    Err(Error::usage(format!(
        "the table differs from run {id} in {own}, and from the earlier run {other} in {fewer}"
    ))
    .with_hint("give the id of the run that it was exported from"))
}

/// The match with the fewest edits, unless another record fits as well.
fn best(mut matches: Vec<Match<'_>>) -> Result<Match<'_>, String> {
    matches.sort_by_key(|found| found.edits.len());
    let mut matches = matches.into_iter();
    let first =
        matches.next().ok_or("the run has no record with these input cells, or the row is there twice")?;
    let is_other =
        |next: &Match<'_>| next.item.input != first.item.input || next.item.position == first.item.position;
    match matches.any(|next| next.edits.len() == first.edits.len() && is_other(&next)) {
        true => Err("several records or members fit this row; export more of the input's columns".into()),
        false => Ok(first),
    }
}

impl fmt::Display for Corrected {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { run, .. } = self;
        write!(f, "corrected {} in {} of run {run}", counted(self.cells, "cell"), counted(self.rows, "row"))?;
        self.notes.iter().try_for_each(|note| write!(f, "\nnote: {note}"))?;
        match &self.name {
            _ if self.rows == 0 => {}
            Some(name) => write!(f, "\nlater runs named {name} get them too")?,
            None => write!(
                f,
                "\nhint: only a run with a name passes them on; `ganger resume {run} --name NAME` gives it one"
            )?,
        }
        if self.needs_resume {
            write!(f, "\nhint: `ganger resume {run}` merges the corrected rows again")?;
        }
        Ok(())
    }
}
