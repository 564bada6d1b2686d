//! Two runs side by side: what changed, what was fixed and broken, and whether that could be chance.

use std::collections::{HashMap, VecDeque};
use std::fmt;
use std::path::Path;

use serde::Serialize;
use serde_json::{Map as Object, Value};

use super::{GoldOptions, map_of};
use crate::error::{Error, Result};
use crate::graph::{Money, TaskState};
use crate::journal::{Item, Run};
use crate::pattern::{Gold, Map};
use crate::quality::{Field, mcnemar};
use crate::record::{ExtraColumns, FormulaEscaping, Row, RowWriter, content_key};
use crate::run::deliver::{put_in_place, row};
use crate::run::setup::Setup;
use crate::text::{counted, grouped};

const SIGNIFICANT: f64 = 0.05;

#[derive(Default, Serialize)]
pub(crate) struct Diff {
    /// The records that both runs have finished.
    rows: u64,
    changed: u64,
    /// These three are null without right answers.
    fixed: Option<u64>,
    broken: Option<u64>,
    p_value: Option<f64>,
    /// How many of the rows have right answers.
    scored: u64,
    a: Side,
    b: Side,
    notes: Vec<String>,
}

#[derive(Default, Serialize)]
struct Side {
    run: String,
    name: Option<String>,
    correct: u64,
    /// The rows that only this run has finished.
    unpaired: u64,
    cost_usd: Option<f64>,
    reused: u64,
}

/// Compares the models' own answers, on the fields that both runs have.
struct Comparison<'a> {
    fields: Vec<Field>,
    /// Those that count as a change.
    exact: Vec<Field>,
    golds: [&'a Gold; 2],
    has_met_correction: bool,
}

/// A record on which the two runs differ.
pub(crate) struct Changed {
    /// As the second run has it, with its gold among its input.
    pub item: Item,
    /// Each shared field, with the first run's value and the second's.
    pub values: Vec<(Field, [Value; 2])>,
    /// `fixed`, `broken` or `changed`.
    pub change: &'static str,
}

impl Diff {
    /// With a `file`, the changed rows are written to it.
    pub fn of([a, b]: [&Run; 2], options: &GoldOptions, file: Option<&Path>) -> Result<Self> {
        let mut writer = file.map(|file| writer(file, [a, b])).transpose()?;
        let mut diff = Self::visiting([a, b], options, |Changed { item, values, change }| {
            let Some(writer) = &mut writer else { return Ok(()) };
            let names = columns(values.iter().map(|(field, _)| field));
            let cells = values.into_iter().flat_map(|(_, pair)| pair).chain([change.into()]);
            let output = names.into_iter().zip(cells).collect();
            writer.write(&Row { output: Some(&output), notes: &[], extras: &Object::new(), ..row(&item) })
        })?;
        if let Some(writer) = writer {
            let (draft, note) = writer.finish()?;
            diff.notes.extend(note.into_iter().chain(put_in_place(b, draft)?));
        }
        Ok(diff)
    }

    pub fn visiting(
        [a, b]: [&Run; 2],
        options: &GoldOptions,
        mut visit: impl FnMut(Changed) -> Result<()>,
    ) -> Result<Self> {
        let maps = [map_of(a)?, map_of(b)?];
        let golds = [maps[0].gold.clone(), options.for_map(&maps[1])?];
        let mut comparison = Comparison::new([&maps[0], &maps[1]], [&golds[0], &golds[1]])?;
        let is_shared = |column: &&String| {
            maps[0].layout.columns.contains(column) && !golds.iter().any(|gold| gold.holds(column))
        };
        let columns = Vec::from_iter(maps[1].layout.columns.iter().filter(is_shared).cloned());
        let mut diff = Self { a: Side::of(a)?, b: Side::of(b)?, ..Self::default() };

        let mut unpaired = HashMap::<_, VecDeque<u64>>::new();
        each_finished(a, |item| {
            unpaired.entry(content_key(&columns, &item.input)).or_default().push_back(item.position);
            Ok(())
        })?;
        each_finished(b, |new| {
            let twin = unpaired.get_mut(&content_key(&columns, &new.input)).filter(|_| !columns.is_empty());
            let Some(position) = twin.and_then(VecDeque::pop_front) else {
                diff.b.unpaired += 1;
                return Ok(());
            };
            let old = a.read(|tx| tx.item(position))?;
            let (has_changed, verdicts) = (comparison.differ(&old, &new), comparison.verdicts(&old, &new));
            diff.count(has_changed, verdicts);
            if has_changed { visit(comparison.changed(&old, new, verdicts)) } else { Ok(()) }
        })?;
        if diff.rows == 0 {
            return Err(Error::usage(format!(
                "runs {} and {} have no finished record in common",
                a.id, b.id
            ))
            .with_hint("compare two maps of the same input"));
        }
        diff.a.unpaired = unpaired.values().map(|positions| positions.len() as u64).sum();
        diff.p_value = diff.fixed.zip(diff.broken).map(|(fixed, broken)| mcnemar(fixed, broken));
        diff.notes = comparison.notes();
        Ok(diff)
    }

    /// Which is better, if there are right answers to tell by.
    pub fn verdict(&self) -> Option<String> {
        let (fixed, broken, p) = (self.fixed?, self.broken?, self.p_value?);
        let verdict = match (p < SIGNIFICANT, fixed > broken) {
            (true, true) => "B is better, by more than chance would explain",
            (true, false) => "B is worse, by more than chance would explain",
            (false, _) => "A difference of this size could be chance",
        };
        let p = if p < 0.001 { "< 0.001".into() } else { format!("= {p:.3}") };
        Some(format!("B fixed {} and broke {}. {verdict} (p {p}).", grouped(fixed), grouped(broken)))
    }

    fn count(&mut self, has_changed: bool, verdicts: Option<[bool; 2]>) {
        self.rows += 1;
        self.changed += u64::from(has_changed);
        let Some([was_right, is_right]) = verdicts else { return };
        self.scored += 1;
        self.a.correct += u64::from(was_right);
        self.b.correct += u64::from(is_right);
        *self.fixed.get_or_insert(0) += u64::from(is_right && !was_right);
        *self.broken.get_or_insert(0) += u64::from(was_right && !is_right);
    }
}

fn shared_fields(a: &Map, b: &Map) -> Vec<Field> {
    let earlier = Field::all(a.schema.as_ref());
    let mut fields = Field::all(b.schema.as_ref());
    fields.retain(|field| earlier.iter().any(|other| other.name == field.name));
    fields
}

fn columns<'a>(fields: impl Iterator<Item = &'a Field>) -> Vec<String> {
    let sides = fields.flat_map(|field| ["a", "b"].map(|side| format!("{}_{side}", field.name)));
    sides.chain(["change".into()]).collect()
}

fn writer(file: &Path, runs: [&Run; 2]) -> Result<RowWriter> {
    // Neither run's input may be replaced.
    runs.iter().try_for_each(|run| Setup::of(&run.record()?)?.destination.writing(Some(file)).map(drop))?;
    let (a, b) = (map_of(runs[0])?, map_of(runs[1])?);
    let fields = Some(columns(shared_fields(&a, &b).iter()));
    let columns = ExtraColumns { fields, ..ExtraColumns::default() };
    RowWriter::create(file, &b.layout, &columns, FormulaEscaping::Sparing(Vec::new()))
}

fn each_finished(run: &Run, mut visit: impl FnMut(Item) -> Result<()>) -> Result<()> {
    let mut from = 0;
    loop {
        let page = run.read(|tx| tx.items_from(from, false))?;
        let Some(last) = page.last() else { return Ok(()) };
        from = last.position + 1;
        let mut finished =
            page.into_iter().filter(|item| matches!(item.state, TaskState::Succeeded | TaskState::Failed));
        finished.try_for_each(&mut visit)?;
    }
}

impl<'a> Comparison<'a> {
    fn new([a, b]: [&Map; 2], golds: [&'a Gold; 2]) -> Result<Self> {
        let fields = shared_fields(a, b);
        if fields.is_empty() {
            return Err(Error::usage("the two runs have no field in common")
                .with_hint("compare runs with the same --fields"));
        }
        let counts = |field: &&Field| {
            !field.is_free_text() || golds.iter().any(|gold| gold.columns.contains_key(&field.name))
        };
        let exact =
            Some(Vec::from_iter(fields.iter().filter(counts).cloned())).filter(|exact| !exact.is_empty());
        Ok(Self { exact: exact.unwrap_or(fields.clone()), fields, golds, has_met_correction: false })
    }

    fn differ(&self, old: &Item, new: &Item) -> bool {
        match (old.models_output(), new.models_output()) {
            (Some(old), Some(new)) => {
                self.exact.iter().any(|field| !field.has(new, field.of(old), Default::default()))
            }
            (old, new) => old.is_some() != new.is_some(),
        }
    }

    /// Whether each is right in every field that has a right answer, if any has.
    fn verdicts(&mut self, old: &Item, new: &Item) -> Option<[bool; 2]> {
        let mut verdicts = None;
        for field in &self.fields {
            let known = [self.golds[0].of(old, field), self.golds[1].of(new, field)].into_iter().flatten();
            let Some((right, is_correction)) = known.max_by_key(|(_, is_correction)| *is_correction) else {
                continue;
            };
            self.has_met_correction |= is_correction;
            for (verdict, item) in verdicts.get_or_insert([true; 2]).iter_mut().zip([old, new]) {
                *verdict &= item
                    .models_output()
                    .is_some_and(|output| field.has(output, &right, self.golds[1].tolerance));
            }
        }
        verdicts
    }

    fn changed(&self, old: &Item, mut new: Item, verdicts: Option<[bool; 2]>) -> Changed {
        let pair = |field: &Field| {
            [old, &new].map(|item| item.models_output().map(|all| field.of(all).clone()).unwrap_or_default())
        };
        let values = self.fields.iter().map(|field| (field.clone(), pair(field))).collect();
        let change = match verdicts {
            Some([false, true]) => "fixed",
            Some([true, false]) => "broken",
            _ => "changed",
        };
        new.input.append(&mut new.gold);
        Changed { item: new, values, change }
    }

    fn notes(&self) -> Vec<String> {
        let ignored =
            self.fields.iter().filter(|field| self.exact.iter().all(|exact| exact.name != field.name));
        let ignored = ignored
            .map(|field| format!("`{}` is free text, so a change in it alone is not counted", field.name));
        let picked = "some right answers are corrections, and rows that a person picked are no random sample";
        ignored.chain(self.has_met_correction.then(|| picked.into())).collect()
    }
}

impl Side {
    fn of(run: &Run) -> Result<Self> {
        let record = run.record()?;
        let (cost_usd, reused) =
            (record.progress.spending.cost().map(Money::dollars), record.progress.spending.reused);
        Ok(Self { run: run.id.clone(), name: record.name, cost_usd, reused, ..Self::default() })
    }
}

impl fmt::Display for Diff {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut lines = vec![format!("{} of {} changed", grouped(self.changed), counted(self.rows, "row"))];
        for (letter, side) in [("A", &self.a), ("B", &self.b)] {
            let share = 100.0 * side.correct as f64 / self.scored as f64;
            let facts = [
                (self.scored > 0).then(|| {
                    format!("{share:.1}% right ({} of {})", grouped(side.correct), grouped(self.scored))
                }),
                Some(format!(
                    "cost {}",
                    side.cost_usd.map_or("unknown".into(), |cost| Money::from_dollars(cost).to_string())
                )),
                (side.reused > 0).then(|| format!("{} reused at no cost", counted(side.reused, "answer"))),
                (side.unpaired > 0)
                    .then(|| format!("{} that the other lacks", counted(side.unpaired, "row"))),
            ];
            let facts = Vec::from_iter(facts.into_iter().flatten()).join(", ");
            lines.push(format!("{letter}, {}: {facts}", side.name.as_ref().unwrap_or(&side.run)));
        }
        let advice = "To see which is better, name a column of right answers with --gold FIELD=COLUMN.";
        lines.push(self.verdict().unwrap_or(advice.into()));
        lines.extend(self.notes.iter().map(|note| format!("note: {note}")));
        f.write_str(&lines.join("\n"))
    }
}
