//! Spots the rows of a table that are not data: units, totals and footnotes.
//!
//! They stay records, since a firm may be called Total and a lost record is worse than a spare one.

use regex::regex;

use super::header::{self, ROWS_COMPARED};
use super::kind::{Kind, figure, word_count};
use super::rows::Cells;
use crate::record::decode::{TextFile, is_blank};
use crate::record::sink::Sink;
use crate::text::grouped;

const MOST_NAMED: usize = 5;
/// The label of a total is no longer than this.
const LABEL_BYTES: usize = 60;
const LABEL_WORDS: usize = 5;

const TOTALS: &[&str] = &[
    "total",
    "totals",
    "sum",
    "overall",
    "summe",
    "gesamt",
    "insgesamt",
    "totaal",
    "totale",
    "totali",
    "totaux",
    "totales",
    "totais",
    "somme",
    "suma",
    "soma",
    "summa",
    "totalt",
    "i alt",
    "yhteensä",
    "razem",
    "ogółem",
    "celkem",
    "spolu",
    "összesen",
    "toplam",
    "jumlah",
    "σύνολο",
    "итого",
    "итог",
    "всего",
    "разом",
    "усього",
    "المجموع",
    "الإجمالي",
    "סה\"כ",
    "कुल",
    "รวม",
    "tổng",
    "tổng cộng",
    "計",
    "계",
];
/// These mean a total wherever they stand in a label.
const SURE_TOTALS: &[&str] = &[
    "subtotal",
    "sub total",
    "grand total",
    "zwischensumme",
    "gesamtsumme",
    "gesamtergebnis",
    "teilergebnis",
    "sous total",
    "total général",
    "total general",
    "total geral",
    "subtotaal",
    "eindtotaal",
    "totale complessivo",
    "delsumma",
    "ara toplam",
    "genel toplam",
    "общий итог",
    "合計",
    "合计",
    "小計",
    "小计",
    "総計",
    "总计",
    "總計",
    "합계",
    "소계",
    "총계",
];

/// Rows of one kind.
#[derive(Default)]
struct Lines {
    first: Vec<usize>,
    count: usize,
}

impl Lines {
    fn add(&mut self, line: usize) {
        self.count += 1;
        if self.first.len() <= MOST_NAMED {
            self.first.push(line);
        }
    }

    fn note(&self, file: &TextFile<'_>, what: &str, sink: &mut Sink<'_>) {
        let Some((first, others)) = self.first.split_first() else { return };
        let mut note = format!("looks like {what}, and was read as a record all the same");
        if !others.is_empty() {
            let mut named = Vec::from_iter(others.iter().map(usize::to_string)).join(", ");
            if self.count > self.first.len() {
                named += " and others";
            }
            note += &format!(" (also {named}: {} such rows in all)", grouped(self.count as u64));
        }
        sink.note(file.place(*first), note);
    }
}

/// What the ordinary rows so far have had in one column.
#[derive(Clone, Default)]
struct Column {
    sum: f64,
    /// Since the last total.
    part_sum: f64,
    filled: usize,
}

/// Watches the rows of one table go by.
#[derive(Default)]
pub(super) struct Asides {
    top_rows: Vec<Cells>,
    columns: Vec<Column>,
    ordinary_rows: usize,
    /// Those with nothing but their first cell.
    lone_rows: usize,
    most_label_words: usize,
    totals: Lines,
    footnotes: Lines,
    /// These are footnotes if no ordinary row follows.
    closing: Lines,
    is_after_total: bool,
}

impl Asides {
    /// `is_after_gap` says that a blank row came just before.
    pub(super) fn watch(&mut self, row: &Cells, is_after_gap: bool) {
        if self.top_rows.len() <= ROWS_COMPARED {
            self.top_rows.push(row.abridged());
        }
        if self.columns.len() < row.len() {
            self.columns.resize(row.len(), Column::default());
        }
        if self.is_total(row) {
            self.totals.add(row.line);
            self.columns.iter_mut().for_each(|column| column.part_sum = 0.0);
            self.is_after_total = true;
            return;
        }
        let label = row.filled().next().unwrap_or_default().trim();
        let filled = row.filled().count();
        // A lone cell stands out only where rows are fuller as a rule.
        if filled <= 2 && 2 * self.lone_rows < self.ordinary_rows {
            let is_marked = has_footnote_mark(label) && (filled == 1 || label.ends_with([':', '：']));
            let is_remark = || {
                let is_set_off = is_after_gap || self.is_after_total || self.closing.count > 0;
                let words = word_count(label);
                (is_set_off && words > 1) || words > 2 * self.most_label_words.max(1)
            };
            if is_marked && self.most_label_words <= LABEL_WORDS {
                return self.footnotes.add(row.line);
            } else if is_marked || (filled == 1 && self.starts_in_first_column(row) && is_remark()) {
                return self.closing.add(row.line);
            }
        }
        (self.closing, self.is_after_total) = (Lines::default(), false);
        self.ordinary_rows += 1;
        self.lone_rows += usize::from(filled == 1);
        if self.most_label_words < 100 {
            self.most_label_words = self.most_label_words.max(word_count(label));
        }
        for (column, cell) in self.columns.iter_mut().zip(row.iter()).filter(|(_, cell)| !is_blank(cell)) {
            let value = figure(cell).unwrap_or(0.0);
            (column.sum, column.part_sum) = (column.sum + value, column.part_sum + value);
            column.filled += 1;
        }
    }

    pub(super) fn note(mut self, file: &TextFile<'_>, header: Option<&Cells>, sink: &mut Sink<'_>) {
        let mut body = &self.top_rows[..];
        if let [first, below @ ..] = body
            && header::is_units(first, below)
        {
            sink.note(
                file.place(first.line),
                "looks like a row of units, and was read as a record all the same",
            );
            body = below;
        }
        if let Some(header) = header
            && let Some(likeness) = header::likeness_to_record(&header.abridged(), body)
        {
            sink.note(
                file.place(header.line),
                format!("was taken as the header, though it holds {likeness}; pass --column-names if it is a record"),
            );
        }
        self.totals.note(file, "a row of totals", sink);
        self.closing.first.iter().for_each(|&line| self.footnotes.add(line));
        self.footnotes.count += self.closing.count - self.closing.first.len();
        self.footnotes.first.sort_unstable();
        self.footnotes.note(file, "a footnote", sink);
    }

    /// Or in the first column that the table uses.
    fn starts_in_first_column(&self, row: &Cells) -> bool {
        row.iter().position(|cell| !is_blank(cell))
            <= self.columns.iter().position(|column| column.filled > 0)
    }

    fn is_total(&self, row: &Cells) -> bool {
        let mut labels = row.filled().filter(|cell| figure(cell).is_none());
        let label = labels.next();
        let has_gap = || {
            let cells = row.iter().chain(std::iter::repeat(""));
            let is_always_filled =
                |column: &Column| column.filled > 0 && column.filled + 1 >= self.ordinary_rows;
            self.columns.iter().zip(cells).any(|(column, cell)| is_always_filled(column) && is_blank(cell))
        };
        let adds_up = || {
            let is_sum = |(column, cell): (&Column, &str)| {
                let equals =
                    |value: f64| [column.sum, column.part_sum].iter().any(|sum| (sum - value).abs() < 0.011);
                column.filled > 1 && figure(cell).is_some_and(|value| value.abs() > 1.0 && equals(value))
            };
            self.columns.iter().zip(row.iter()).any(is_sum)
        };
        let Some(label) = label else {
            let lacks_label = || row.iter().next().is_some_and(is_blank) && has_gap();
            return lacks_label() && adds_up();
        };
        if label.len() > LABEL_BYTES || self.columns.len() < 2 {
            return false;
        }
        let label = label.to_lowercase();
        let words = label.split(|c: char| c.is_whitespace() || "-:：*.()=_".contains(c));
        let words = Vec::from_iter(words.filter(|word| !word.is_empty()));
        let (Some(first), Some(last), ..=LABEL_WORDS) = (words.first(), words.last(), words.len()) else {
            return false;
        };
        let label = words.join(" ");
        let mut stands_alone = || labels.all(|cell| Kind::of(cell) == Kind::Missing);
        let has_figure = || row.filled().any(|cell| figure(cell).is_some());
        if TOTALS.contains(&&*label) || SURE_TOTALS.iter().any(|word| label.contains(word)) {
            // Its figures may be formulas that were saved without their results.
            return if has_figure() {
                stands_alone() || has_gap() || adds_up()
            } else {
                stands_alone() && has_gap()
            };
        }
        // `North Total` is one and `Total Recall` is not, which only the rest of the row can show.
        (TOTALS.contains(first) || TOTALS.contains(last))
            && (adds_up() || (has_figure() && stands_alone() && has_gap()))
    }
}

fn has_footnote_mark(cell: &str) -> bool {
    regex!(
        r"(?xi)^(?: [*†‡※©¹²³⁴⁵⁶⁷⁸⁹] | (?:\([0-9a-z]\)|\[[0-9a-z]\]|[0-9][)/])\ 
            | (?:data\ )?(?:sources?|notes?|footnotes?|n\.?b\.?|quellen?|hinweis|anmerkung(?:en)?|remarques?|fuentes?|notas?
                |fonte|bron|källa|źródło|kaynak|источник|примечание|注|备注|備考|出典|资料来源|来源|출처|자료)\ ?[0-9]?[:：] )"
    )
    .is_match(cell)
}
