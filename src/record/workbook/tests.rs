//! Workbooks as people make them.

use rust_xlsxwriter::{ExcelDateTime, Format, Formula, Workbook, Worksheet};
use serde_json::json;

use crate::record::ReadOptions;
use crate::record::testing::{read, read_with, refusal, zipped};

fn book(sheets: impl IntoIterator<Item = Worksheet>) -> Vec<u8> {
    let mut book = Workbook::new();
    sheets.into_iter().for_each(|sheet| book.push_worksheet(sheet));
    book.save_to_buffer().unwrap()
}

fn sheet(name: &str, rows: &[&[&str]]) -> Worksheet {
    let mut sheet = Worksheet::new();
    sheet.set_name(name).unwrap().write_row_matrix(0, 0, rows.iter().map(|row| row.iter().copied())).unwrap();
    sheet
}

#[test]
fn cells_read_as_they_are_meant() {
    let format = |code| Format::new().set_num_format(code);
    let moment = |text| ExcelDateTime::parse_from_str(text).unwrap();
    let mut cells = sheet("a", &[&["id", "zip", "sum", "day", "at", "ok", "formula", "error"], &["007"]]);
    cells.write_with_format(1, 1, 501, &format("00000")).unwrap().write(1, 2, 0.1 + 0.2).unwrap();
    cells.write_with_format(1, 3, moment("2024-02-29"), &format("d/m/yy")).unwrap();
    cells.write_with_format(1, 4, moment("2024-02-29T13:05:00"), &format("d/m/yy h:mm")).unwrap();
    cells.write(1, 5, true).unwrap().write(1, 6, Formula::new("1+1").set_result("2")).unwrap();
    cells.write(1, 7, Formula::new("1/0").set_result("#DIV/0!")).unwrap();
    assert_eq!(
        read("a.xlsx", book([cells])).fields(),
        json!([{"id": "007", "zip": "00501", "sum": "0.3", "day": "2024-02-29", "at": "2024-02-29T13:05:00",
                "ok": "TRUE", "formula": "2", "error": "#DIV/0!"}])
    );
}

#[test]
fn amounts_keep_their_value_and_mixed_currencies_are_noted() {
    let amounts = |codes: [&str; 2]| {
        let mut cells = sheet("a", &[&["price"]]);
        for (row, code) in (1..).zip(codes) {
            cells.write_with_format(row, 0, 1234.567, &Format::new().set_num_format(code)).unwrap();
        }
        read("a.xlsx", book([cells]))
    };
    let (same, mixed) = (amounts(["$#,##0", "$0.00"]), amounts(["$#,##0", "0.00 [$€-407]"]));
    assert_eq!(same.fields(), json!([{"price": "1234.567"}, {"price": "1234.567"}]));
    assert_eq!(same.layout.notes, [""; 0]);
    assert!(mixed.notes("in column A ($ and €), numbers are shown with different units"));
}

#[test]
fn titles_blank_rows_and_merged_cells_are_understood() {
    let mut cells = sheet(
        "a",
        &[&["Spring survey"], &[], &[" Team ", "text"], &["", "a\nb"], &["", "c"], &[], &["", "d"]],
    );
    cells.merge_range(3, 0, 4, 0, "red", &Format::new()).unwrap();
    let read = read("a.xlsx", book([cells]));
    assert_eq!(
        read.fields(),
        json!([{"Team": "red", "text": "a\nb"}, {"Team": "red", "text": "c"}, {"Team": "", "text": "d"}])
    );
    assert!(read.records[2].origin.ends_with("a.xlsx row 7"));
    assert!(read.notes("title above it was skipped") && read.notes("merged"));
}

#[test]
fn a_sheet_is_chosen_aloud_or_by_the_user() {
    let (cover, data) = (|| sheet("Cover", &[&["Hello"]]), || sheet("Data", &[&["n"], &["one"]]));
    assert!(read("a.xlsx", book([sheet("Empty", &[]), data(), cover()])).notes("only \"Data\" was read"));
    let ambiguous = book([cover(), data()]);
    assert!(refusal("a.xlsx", &ambiguous).contains("--sheet \"Data\""));
    let pick = |sheet: &str| {
        read_with("a.xlsx", &ambiguous, ReadOptions { sheet: Some(sheet.into()), ..Default::default() })
    };
    for wanted in ["data", "2"] {
        assert_eq!(pick(wanted).unwrap().fields(), json!([{"n": "one"}]));
    }
    assert!(pick("3").unwrap_err().hint().unwrap().contains("Cover"));
}

#[test]
fn a_damaged_or_swollen_workbook_is_refused() {
    let whole = book([sheet("a", &[&["n"], &["one"]])]);
    assert!(refusal("a.xlsx", &whole[..whole.len() / 2]).contains("a.xlsx is damaged"));
    assert!(refusal("a.xls", "a,b\n1,2\n").contains("it is plain text"));
    let bomb = zipped(&[("xl/sharedStrings.xml", &" ".repeat(65 << 20))]);
    assert!(refusal("a.xlsx", bomb).contains("unpacks to more than 64 MiB"));
}

#[test]
fn all_sheets_are_read_unless_one_has_that_name() {
    let all = |sheets: Vec<Worksheet>| {
        read_with("a.xlsx", book(sheets), ReadOptions { sheet: Some("all".into()), ..Default::default() })
            .unwrap()
    };
    let first = || sheet("Q1", &[&["text"], &["a"]]);
    let mut hidden = sheet("Old", &[&["text"], &["c"]]);
    hidden.set_hidden(true);
    let read =
        all(vec![first(), sheet("Empty", &[]), sheet("Q2", &[&["Sheet", "Text"], &["linen", "b"]]), hidden]);
    assert_eq!(
        read.fields(),
        json!([{"sheet": "Q1", "text": "a"}, {"sheet": "Q2", "Sheet_2": "linen", "text": "b"}])
    );
    assert!(read.records[1].origin.ends_with("a.xlsx sheet \"Q2\" row 2"));
    assert!(read.notes("is called Sheet_2") && read.notes("[\"Old\"]"));

    let named = all(vec![first(), sheet("All", &[&["text"], &["z"]])]);
    assert!(named.fields() == json!([{"text": "z"}]) && named.notes("only that one"));
}
