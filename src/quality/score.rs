//! Accuracy, precision and recall of one field, against answers that are known to be right.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::field::{Field, Tolerance};
use super::statistics::{auroc, wilson};
use crate::text::{counted, grouped};
#[cfg(feature = "cli")]
use crate::text::{one_line, table};

const MOST_CONFUSIONS: usize = 1000;
#[cfg(feature = "cli")]
const CONFUSIONS_SHOWN: usize = 5;
#[cfg(feature = "cli")]
const NO_ANSWER: &str = "(no answer)";

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Score {
    pub field: String,
    pub rows: u64,
    correct: u64,
    accuracy: f64,
    /// The 95% interval.
    low: f64,
    high: f64,
    labels: Vec<LabelScore>,
    /// The commonest first.
    confusions: Vec<Confusion>,
    /// How many of the right answers are corrections.
    corrected: u64,
    /// How well the rows' confidence tells right from wrong.
    auroc: Option<f64>,
    note: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct LabelScore {
    label: String,
    precision: f64,
    recall: f64,
    f1: f64,
    support: u64,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Confusion {
    gold: String,
    /// Null for a row that failed.
    got: Option<String>,
    rows: u64,
}

pub(crate) struct Scorer {
    pub field: Field,
    tolerance: Tolerance,
    rows: u64,
    correct: u64,
    corrected: u64,
    labels: BTreeMap<String, LabelCounts>,
    confusions: BTreeMap<(String, Option<String>), u64>,
    rated: Vec<(f32, bool)>,
}

#[derive(Default)]
struct LabelCounts {
    gold: u64,
    given: u64,
    both: u64,
}

impl Scorer {
    pub fn new(field: Field, tolerance: Tolerance) -> Self {
        let (rows, correct, corrected, labels, confusions, rated) = Default::default();
        Self { field, tolerance, rows, correct, corrected, labels, confusions, rated }
    }

    /// A row with no output counts as wrong.
    pub fn add(
        &mut self,
        gold: &Value,
        is_correction: bool,
        output: Option<&Value>,
        confidence: Option<f64>,
    ) {
        let is_right = output.is_some_and(|output| self.field.has(output, gold, self.tolerance));
        self.rows += 1;
        self.correct += u64::from(is_right);
        self.corrected += u64::from(is_correction);
        self.rated.extend(confidence.map(|confidence| (confidence as f32, is_right)));

        let got = output.map(|output| self.field.of(output));
        let given = got.and_then(|got| self.field.labels(got)).unwrap_or_default();
        given.iter().for_each(|label| self.labels.entry(label.clone()).or_default().given += 1);
        for label in self.field.labels(gold).into_iter().flatten() {
            let is_given = given.contains(&label);
            let counts = self.labels.entry(label).or_default();
            (counts.gold, counts.both) = (counts.gold + 1, counts.both + u64::from(is_given));
        }
        if !is_right {
            let shown = |value| self.field.in_short(value);
            *self.confusions.entry((shown(gold), got.map(shown))).or_default() += 1;
        }
    }

    pub fn finish(mut self) -> Score {
        let share = |part: u64, whole: u64| if whole == 0 { 0.0 } else { part as f64 / whole as f64 };
        let labels = self.labels.into_iter().map(|(label, LabelCounts { gold, given, both })| LabelScore {
            label,
            precision: share(both, given),
            recall: share(both, gold),
            f1: share(2 * both, given + gold),
            support: gold,
        });
        let mut confusions =
            Vec::from_iter(self.confusions.into_iter().map(|((gold, got), rows)| Confusion {
                gold,
                got,
                rows,
            }));
        confusions.sort_by_key(|confusion| std::cmp::Reverse(confusion.rows));
        confusions.truncate(MOST_CONFUSIONS);
        let (field, rows, correct, corrected) = (self.field.name, self.rows, self.correct, self.corrected);
        let note = (corrected > 0).then(|| {
            format!("a person picked {} to correct, so this is no random sample", counted(corrected, "row"))
        });
        let ((low, high), auroc) = (wilson(correct, rows), auroc(&mut self.rated));
        let (accuracy, labels) = (share(correct, rows), labels.collect());
        Score { field, rows, correct, accuracy, low, high, labels, confusions, corrected, auroc, note }
    }
}

impl Score {
    /// With a table of its labels, and its commonest confusions.
    #[cfg(feature = "cli")]
    pub fn in_full(&self) -> String {
        let mut sections = vec![self.to_string()];
        let row = |LabelScore { label, precision, recall, f1, support }: &LabelScore| {
            [format!("  {label}"), percent(*precision), percent(*recall), percent(*f1), grouped(*support)]
        };
        let heading = ["  LABEL", "PRECISION", "RECALL", "F1", "ROWS"].map(String::from);
        sections.extend(
            self.labels
                .first()
                .map(|_| table(&Vec::from_iter([heading].into_iter().chain(self.labels.iter().map(row))))),
        );
        let row = |Confusion { gold, got, rows }: &Confusion| {
            [
                format!("  {}", one_line(gold, 50)),
                one_line(got.as_deref().unwrap_or(NO_ANSWER), 50),
                grouped(*rows),
            ]
        };
        let (heading, commonest) =
            (["  GOLD", "GOT", "ROWS"].map(String::from), self.confusions.iter().take(CONFUSIONS_SHOWN));
        sections.extend(
            self.confusions
                .first()
                .map(|_| table(&Vec::from_iter([heading].into_iter().chain(commonest.map(row))))),
        );
        sections.join("\n\n")
    }
}

impl fmt::Display for Score {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { field, accuracy, low, high, .. } = self;
        let [accuracy, low, high] = [*accuracy, *low, *high].map(percent);
        let (correct, rows) = (grouped(self.correct), grouped(self.rows));
        write!(f, "{field}: {accuracy} right ({correct} of {rows}; 95% interval {low} to {high})")?;
        self.auroc.iter().try_for_each(|auroc| write!(f, ", confidence AUROC {auroc:.2}"))?;
        self.note.iter().try_for_each(|note| write!(f, "; {note}"))
    }
}

fn percent(share: f64) -> String {
    format!("{:.1}%", 100.0 * share)
}
