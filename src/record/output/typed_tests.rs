//! Types, number formats and links, from an input to its export.

use std::io::{Cursor, Read};

use rust_xlsxwriter::{ExcelDateTime, Format, Workbook};
use serde_json::json;

use super::*;
use crate::record::ReadOptions;
use crate::record::testing::{Folder, ReadResult, read, read_with};
use crate::record::types::TimeUnit;

/// The file and its note. Each row has the same output, of the type `kind`. The first `skipped` are left out.
fn export(
    name: &str,
    input: &ReadResult,
    output: Value,
    kind: ColumnType,
    skipped: usize,
) -> (Vec<u8>, String) {
    let folder = Folder::new();
    let details = serde_json::from_value(json!(input.layout.details)).unwrap();
    let layout = Layout { details, ..input.layout.clone() };
    let extra = ExtraColumns { field_types: [("output".into(), kind)].into(), ..ExtraColumns::default() };
    let mut writer = RowWriter::create(&folder.path(name), &layout, &extra, FormulaEscaping::None).unwrap();
    for (index, record) in (0..).zip(&input.records).skip(skipped) {
        writer.write(&Row { index, ..tests::row(&json!(record.fields), Some(&output)) }).unwrap();
    }
    let (file, note) = writer.finish().unwrap();
    file.put_in_place(false).unwrap();
    (std::fs::read(folder.path(name)).unwrap(), note.unwrap_or_default())
}

/// The type and the values of the column `a`, and the note.
fn through_parquet(input: &ReadResult) -> (ColumnType, Value, String) {
    let (file, note) = export("a.parquet", input, Value::Null, ColumnType::Unknown, 0);
    let back = read("a.parquet", file);
    let values = back.records.iter().map(|record| record.fields["a"].clone()).collect();
    (back.layout.details.types["a"].clone(), values, note)
}

fn column(values: &Value) -> ReadResult {
    read("a.json", Value::from_iter(values.as_array().unwrap().iter().map(|a| json!({"a": a}))).to_string())
}

#[test]
fn json_values_get_their_types() {
    let list = |item: ColumnType| ColumnType::List(item.into());
    let members = vec![("b".into(), list(list(ColumnType::INT64))), ("c".into(), ColumnType::Bool)];
    for (values, kind) in [
        (json!([null, 1, i64::MIN]), ColumnType::INT64),
        (json!([1, u64::MAX]), ColumnType::Integer { bits: 64, is_signed: false }),
        (json!([0.5, "Infinity"]), ColumnType::Float64),
        (json!(["007", "", "2024-02-29"]), ColumnType::Text),
        (json!([{}, null]), ColumnType::Json),
        (
            json!([[{"b": [[1, null], [], null, [2]], "c": true}, null, {"b": null, "c": null}], [], null]),
            list(ColumnType::Struct(members)),
        ),
    ] {
        assert_eq!(through_parquet(&column(&values)), (kind, values, String::new()));
    }
}

#[test]
fn what_no_other_type_holds_becomes_text_aloud() {
    for (values, texts) in [
        (json!([1, "12"]), json!(["1", "12"])),
        (json!([9_007_199_254_740_993_u64, 0.5]), json!(["9007199254740993", "0.5"])),
        (json!([-1, u64::MAX]), json!(["-1", "18446744073709551615"])),
        (json!([{"b": 1, "c": 1}, {"b": 2, "c": [2]}]), json!([{"b": 1, "c": "1"}, {"b": 2, "c": "[2]"}])),
    ] {
        let (_, back, note) = through_parquet(&column(&values));
        assert_eq!(back, texts);
        assert!(note.starts_with("in a, values were written as text"), "{note}");
    }
    let long = json!("123456789012345678901234");
    let (file, note) = export("a.parquet", &column(&json!([1])), long.clone(), ColumnType::INT64, 0);
    assert!(read("a.parquet", file).records[0].fields["output"] == long && note.starts_with("in output,"));
}

#[test]
fn a_workbooks_cells_keep_their_types_in_parquet() {
    let stamp = ColumnType::Timestamp { unit: TimeUnit::Micros, is_utc: false };
    for (cells, kind, values) in [
        (json!(["1", "", "2.5"]), ColumnType::Float64, json!([1.0, null, 2.5])),
        (json!(["TRUE"]), ColumnType::Bool, json!([true])),
        (json!(["", "2024-02-29"]), ColumnType::Date, json!([null, "2024-02-29"])),
        (
            json!(["2024-02-29", "2024-03-01T10:00:00"]),
            stamp,
            json!(["2024-02-29T00:00:00", "2024-03-01T10:00:00"]),
        ),
        (json!(["TRUE", "#N/A"]), ColumnType::Text, json!(["TRUE", "#N/A"])),
    ] {
        let mut input = column(&cells);
        input.layout.typed_columns.insert("a".into());
        let (found, back, note) = through_parquet(&input);
        assert_eq!(note.is_empty(), kind != ColumnType::Text);
        assert_eq!((found, back), (kind, values));
    }
}

#[test]
fn a_workbook_keeps_each_cells_format_and_link() {
    let (dollars, euros) = ("\"$\"#,##0.00", "0.00 [$€-407]");
    let mut book = Workbook::new();
    let sheet = book.add_worksheet();
    sheet.write_row(0, 0, ["site", "price", "day"]).unwrap();
    for (row, code) in [(1, dollars), (3, euros), (4, dollars)] {
        sheet.write_url_with_text(row, 0, &*format!("https://example.com/{row}#top"), "here").unwrap();
        sheet.write_with_format(row, 1, 2.5, &Format::new().set_num_format(code)).unwrap();
        let day = ExcelDateTime::from_ymd(2024, 2, 29).unwrap();
        sheet.write_with_format(row, 2, day, &Format::new().set_num_format_index(14)).unwrap();
    }
    let input = read("a.xlsx", book.save_to_buffer().unwrap());
    let (file, _) = export("a.xlsx", &input, json!("https://example.com/model"), ColumnType::Text, 1);
    let back = read("a.xlsx", &file);
    assert_eq!(back.records[0].fields["site"], "here");
    let details = back.layout.details;
    let format = |column: &str, row| json!(details.formats[column].at(row));
    assert_eq!(
        [format("price", 0), format("price", 1), format("day", 1)],
        [json!(euros), json!(dollars), json!(14)]
    );
    assert_eq!(Vec::from_iter(details.links.keys()), ["site"]);
    assert_eq!(
        json!(details.links["site"].by_position()),
        json!({"0": "https://example.com/3#top", "1": "https://example.com/4#top"})
    );
    let mut xml = String::new();
    let mut archive = zip::ZipArchive::new(Cursor::new(file)).unwrap();
    archive.by_name("xl/worksheets/sheet1.xml").unwrap().read_to_string(&mut xml).unwrap();
    assert!(xml.contains(r#"<autoFilter ref="A1:F3"/>"#));
}

#[test]
fn an_output_is_a_real_date_or_number_only_if_it_stays_the_same() {
    let cents = ColumnType::Decimal { precision: 38, scale: 2 };
    for (text, kind, is_real) in [
        ("2024-02-29", ColumnType::Date, true),
        ("2024-02-29", ColumnType::Text, false),
        ("2023-02-29", ColumnType::Date, false),
        ("1850-01-01", ColumnType::Date, false),
        ("10.25", cents.clone(), true),
        ("12345678901234567.25", cents, false),
    ] {
        let back = read("a.xlsx", export("a.xlsx", &column(&json!(["x"])), text.into(), kind, 0).0);
        assert_eq!(back.records[0].fields["output"], text);
        assert_eq!(back.layout.typed_columns.contains("output"), is_real, "{text}");
    }
}

#[test]
fn what_is_new_stays_out_of_a_runs_fingerprint() {
    let mut layout = read_with("a.csv", "a\n1\n", ReadOptions::default()).unwrap().layout;
    layout.details.types.insert("a".into(), ColumnType::Date);
    assert_eq!(json!(layout).to_string(), r#"{"columns":["a"],"notes":[],"typed_columns":[],"records":1}"#);
    assert!(json!(ReadOptions::default()).get("query").is_none());
}
