//! Judges a row by the rows below it: whether it is a header, a record, or a row of units.

use regex::regex;

use super::kind::{Kind, is_currency, word_count};
use super::rows::Cells;

/// How many of the rows below are compared.
pub(super) const ROWS_COMPARED: usize = 20;
/// Enough to judge a row by, however wide it is.
const COLUMNS_COMPARED: usize = 200;
const SENTENCE_WORDS: usize = 4;

/// A cell, and the filled cells below it.
struct Column<'a> {
    top: &'a str,
    below: Vec<&'a str>,
    kind_below: Option<Kind>,
}

fn columns<'a>(row: &'a Cells, below: &'a [Cells]) -> Vec<Column<'a>> {
    let mut rows = Vec::from_iter(below.iter().take(ROWS_COMPARED).map(Cells::iter));
    let column = |top: &'a str| {
        let cells = rows.iter_mut().filter_map(Iterator::next).map(str::trim);
        let below = Vec::from_iter(cells.filter(|cell| !cell.is_empty()));
        Column { top: top.trim(), kind_below: Kind::of_most(below.iter().copied()), below }
    };
    row.iter().take(COLUMNS_COMPARED).map(column).collect()
}

impl Column<'_> {
    /// As `price` above figures is.
    fn is_named(&self) -> bool {
        let top = Kind::of(self.top);
        top != Kind::Missing && self.kind_below.is_some_and(|below| below.is_value() && below != top)
    }

    fn share(&self, fits: impl Fn(&str) -> bool) -> f64 {
        self.below.iter().filter(|cell| fits(cell)).count() as f64 / self.below.len().max(1) as f64
    }

    /// What makes the top cell look like one more of those below.
    fn likeness(&self) -> Option<&'static str> {
        let top = self.top;
        match Kind::of(top) {
            Kind::Missing => None,
            Kind::Figure => Some("a number"),
            Kind::Date => Some("a date"),
            Kind::Address => Some("an e-mail address or a URL"),
            Kind::Words if self.is_sentence_among_sentences() => Some("a sentence like those below"),
            Kind::Words if self.below.iter().filter(|cell| **cell == top).count() > 1 => {
                Some("a value that recurs below")
            }
            Kind::Words => {
                let model = shape(top);
                (model.contains('0') && self.share(|cell| shape(cell) == model) >= 0.8)
                    .then_some("a code of the same shape as those below")
            }
        }
    }

    fn is_sentence_among_sentences(&self) -> bool {
        let is_sentence = |cell: &str| {
            let has_stop = cell.ends_with(['.', '!']) && word_count(cell) > 2;
            has_stop
                || (word_count(cell) >= SENTENCE_WORDS && cell.contains(char::is_alphabetic))
                || cell.ends_with(['。', '！', '？'])
        };
        // A form's export has its questions for a header, and they are not answered with questions.
        let is_question = |cell: &str| cell.ends_with(['?', '？', ':']);
        is_sentence(self.top)
            && self.share(is_sentence) >= 0.5
            && (!is_question(self.top) || self.share(is_question) >= 0.2)
    }
}

/// `AB-1204` is `A-0`.
fn shape(cell: &str) -> String {
    let class = |c: char| match c {
        '0'..='9' => '0',
        _ if c.is_uppercase() => 'A',
        _ if c.is_alphabetic() => 'a',
        _ => c,
    };
    let mut classes = Vec::from_iter(cell.chars().map(class));
    classes.dedup();
    classes.into_iter().collect()
}

/// Years in steps, as above the columns of a time series.
fn has_run_of_years(row: &Cells) -> bool {
    let figures = row.filled().filter(|cell| Kind::of(cell) == Kind::Figure);
    let years = figures.map(|cell| cell.trim().parse().ok().filter(|year| (1900..2100).contains(year)));
    years.collect::<Option<Vec<i32>>>().is_some_and(|years| {
        years.len() > 1 && years.windows(2).all(|pair| (1..=10).contains(&pair[0].abs_diff(pair[1])))
    })
}

/// What the row holds that makes it look like a record, unless some other cell is plainly a name.
pub(super) fn likeness_to_record(row: &Cells, below: &[Cells]) -> Option<&'static str> {
    let columns = columns(row, below);
    let is_year = |cell: &str| cell.len() == 4 && (cell.starts_with("19") || cell.starts_with("20"));
    let heads_figures = |column: &Column<'_>| is_year(column.top) && column.share(is_year) < 0.5;
    if columns.iter().any(Column::is_named) || (has_run_of_years(row) && columns.iter().any(heads_figures)) {
        return None;
    }
    columns.iter().find_map(Column::likeness)
}

/// Whether a row of two cells, such as `Exported,2024-05-01`, is a title above `header`.
pub(super) fn is_two_cell_title(row: &Cells, header: &Cells, body: &[Cells]) -> bool {
    let fits = 2 * body.iter().filter(|row| row.len() == header.len()).count() > body.len();
    let is_caption = |cell: &str| cell.trim_end().ends_with(':') || Kind::of(cell).is_value();
    // With one cell more, it may as well be a header that lacks a name.
    let is_wide = header.filled().count() > 3
        || row.filled().any(is_caption)
        || columns(header, body).iter().any(Column::is_named);
    fits && header.filled().count() > 2 && is_wide && likeness_to_record(header, body).is_none()
}

/// Whether the row has units, such as `EUR` or `(kg)`, where the rows below have figures.
pub(super) fn is_units(row: &Cells, below: &[Cells]) -> bool {
    let columns = columns(row, below);
    if columns.iter().any(|column| Kind::of(column.top).is_value() && !is_unit(column.top)) {
        return false;
    }
    let above_figures =
        columns.iter().filter(|column| column.kind_below == Some(Kind::Figure) && column.is_named());
    let tops = Vec::from_iter(above_figures.map(|column| column.top));
    // No list has every unit, but a row with no label and words in place of its figures is not a record.
    let is_unlabelled = columns.first().is_some_and(|column| column.top.is_empty());
    tops.iter().any(|top| is_unit(top)) || (is_unlabelled && !tops.is_empty())
}

fn is_unit(cell: &str) -> bool {
    let measure = regex!(
        r"(?x)^(?:in\ )?(?:
            [kMGcdmµμn]?(?:m|g|l|L|s|W|Wh|V|A|Hz|Pa|J|N|B|mol|bar|cal)[23²³]? (?:/.{1,6})? | °.? | [%‰] | K | t | h
            | USD|EUR|GBP|JPY|CHF|CNY|INR|CAD|AUD|SEK|NOK|DKK|PLN|BRL|MXN|KRW|RUB|TEUR|kr
            | (?i-u:kg|lbs?|oz|ft|in|mi|mph|ha|ppm|rpm|psi|min|sec|hrs?|hours|minutes|seconds|days|months|years
                |pcs|pieces|units?|count|percent|tonnes|tons|euros?|dollars|thousands?|millions?|billions?|mio|stk)\.?
            | Stück|шт\.?|руб\.?|кг|[千万]?[円元]|人|個|个|원
        )$"
    );
    let is_bracketed =
        cell.starts_with(['(', '[']) && cell.ends_with([')', ']']) && Kind::of(cell) == Kind::Words;
    is_bracketed || measure.is_match(cell) || (cell.contains(is_currency) && Kind::of(cell) == Kind::Words)
}
