//! One sheet as `.xlsx`, `.xls`, `.xlsb` and `.ods`, and workbooks that would take too much memory.

use std::io::{Cursor, Write};

use rust_xlsxwriter::{Format, Workbook};
use serde_json::json;

use crate::record::testing::{read, read_with, refusal, zipped};

const ZIP_CODE: &str = r"00000\-0000";

/// Each kind of workbook below has a code, a percentage and a Thai date, with row 2 and column B hidden.
fn check(name: &str, bytes: Vec<u8>) {
    let read = read(name, bytes);
    assert_eq!(read.fields(), json!([{"zip": "00501-1234", "rate": "0.125", "day": "2025-01-01"}]));
    assert_eq!(Vec::from_iter(&read.layout.typed_columns), ["day", "rate"]);
    for note in ["1 hidden or filtered row (2)", "1 hidden column (B)", "in column B, percentages"] {
        assert!(read.notes(note), "{:?}", read.layout.notes);
    }
}

#[test]
fn xlsx() {
    let mut book = Workbook::new();
    let sheet = book.add_worksheet().write_row(0, 0, ["zip", "rate", "day"]).unwrap();
    sheet.write_with_format(1, 0, 5_011_234, &Format::new().set_num_format(ZIP_CODE)).unwrap();
    sheet.write_with_format(1, 1, 0.125, &Format::new().set_num_format("0%")).unwrap();
    sheet.write_with_format(1, 2, 45_658, &Format::new().set_num_format("ว/ด/ปปปป")).unwrap();
    sheet.set_row_hidden(1).unwrap().set_column_hidden(1).unwrap();
    sheet.set_row_hidden(5).unwrap().set_column_hidden(5).unwrap();
    check("a.xlsx", book.save_to_buffer().unwrap());
}

fn shorts(numbers: &[u16]) -> Vec<u8> {
    numbers.iter().flat_map(|number| number.to_le_bytes()).collect()
}

/// An `.xls` file of one sheet, whose styles 0 to 2 are a code, a percentage and a Thai date.
fn xls_of(strings: &[&str], cells: Vec<(u16, Vec<u8>)>) -> Vec<u8> {
    let record = |(kind, data): (u16, Vec<u8>)| [shorts(&[kind, data.len() as u16]), data].concat();
    let text = |text: &str| [&shorts(&[text.len() as u16]), &[0][..], text.as_bytes()].concat();
    let begin = |kind| (0x809, shorts(&[0x600, kind, 0, 0, 0, 0, 0, 0]));
    let count = strings.len() as u16;
    let table =
        shorts(&[count, 0, count, 0]).into_iter().chain(strings.iter().flat_map(|string| text(string)));
    let mut globals =
        vec![begin(5), (0x41e, [shorts(&[164]), text(ZIP_CODE)].concat()), (0xfc, table.collect())];
    globals.extend([164, 9, 71].map(|format| (0xe0, shorts(&[0, format, 0, 0, 0, 0, 0, 0, 0, 0]))));
    let mut stream = Vec::from_iter(globals.into_iter().flat_map(record));
    let sheet = (0x85, [shorts(&[stream.len() as u16 + 17, 0, 0, 1]), b"S".to_vec()].concat());
    stream.extend(
        [sheet, (0x0a, vec![]), begin(0x10)]
            .into_iter()
            .chain(cells)
            .chain([(0x0a, vec![])])
            .flat_map(record),
    );
    let mut file = cfb::CompoundFile::create(Cursor::new(Vec::new())).unwrap();
    file.create_stream("Workbook").unwrap().write_all(&stream).unwrap();
    file.into_inner().into_inner()
}

#[test]
fn xls() {
    let mut cells = vec![(0x7d, shorts(&[1, 1, 0, 0, 1, 0])), (0x208, shorts(&[1, 0, 3, 0, 0, 0, 0x20, 0]))];
    for (at, number) in (0..).zip([5_011_234.0_f64, 0.125, 45_658.0]) {
        cells.push((0xfd, shorts(&[0, at, 0, at, 0])));
        cells.push((0x203, [shorts(&[1, at, at]), number.to_le_bytes().into()].concat()));
    }
    check("a.xls", xls_of(&["zip", "rate", "day"], cells));
}

#[test]
fn an_xls_that_would_fill_the_memory_is_refused() {
    let cell = |row, column| (0xfd, shorts(&[row, column, 0, 0, 0]));
    let far = xls_of(&["a"], vec![cell(0, 0), cell(u16::MAX, 255)]);
    let repeated = xls_of(&[&"a".repeat(8000)], (0..50_000).map(|row| cell(row, 0)).collect());
    for bytes in [far, repeated] {
        assert!(refusal("a.xls", bytes).contains("would take more than 600 MiB"));
    }
}

#[test]
fn xlsb() {
    let part = |records: Vec<(u16, Vec<u8>)>| {
        let record = |(kind, data): (u16, Vec<u8>)| {
            let kind =
                if kind < 0x80 { vec![kind as u8] } else { vec![kind as u8 | 0x80, (kind >> 7) as u8] };
            [kind, vec![data.len() as u8], data].concat()
        };
        Vec::from_iter(records.into_iter().flat_map(record))
    };
    let text =
        |text: &str| shorts(&Vec::from_iter([text.len() as u16, 0].into_iter().chain(text.encode_utf16())));
    let book =
        vec![(0x9c, [shorts(&[0, 0, 1, 0]), text("r1"), text("S")].concat()), (0x90, vec![]), (0x84, vec![])];
    let mut styles = vec![(0x267, shorts(&[1, 0])), (0x2c, [shorts(&[164]), text(ZIP_CODE)].concat())];
    styles.push((0x269, shorts(&[3, 0])));
    styles.extend([164, 9, 71].map(|format| (0x2f, shorts(&[0, format, 0, 0, 0, 0, 0, 0]))));
    let mut sheet = vec![(0x81, vec![]), (0x94, vec![0; 16]), (0x186, vec![])];
    sheet.extend([
        (0x3c, shorts(&[1, 0, 1, 0, 0, 0, 0, 0, 1])),
        (0x187, vec![]),
        (0x91, vec![]),
        (0, vec![0; 17]),
    ]);
    sheet.extend(
        (0..)
            .zip(["zip", "rate", "day"])
            .map(|(at, name)| (6, [shorts(&[at, 0, 0, 0]), text(name)].concat())),
    );
    sheet.push((0, shorts(&[1, 0, 0, 0, 0, 0x1000, 0, 0, 0])));
    for (at, number) in (0..).zip([5_011_234.0_f64, 0.125, 45_658.0]) {
        sheet.push((5, [shorts(&[at, 0, at, 0]), number.to_le_bytes().into()].concat()));
    }
    sheet.push((0x92, vec![]));
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in [
        ("xl/workbook.bin", part(book)),
        ("xl/_rels/workbook.bin.rels", links("worksheet", "worksheets/sheet1.bin").into()),
        ("xl/styles.bin", part(styles)),
        ("xl/worksheets/sheet1.bin", part(sheet)),
    ] {
        archive.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        archive.write_all(&content).unwrap();
    }
    check("a.xlsb", archive.finish().unwrap().into_inner());
}

fn links(kind: &str, target: &str) -> String {
    let kind = format!("http://schemas.openxmlformats.org/officeDocument/2006/relationships/{kind}");
    format!(r#"<Relationships><Relationship Id="r1" Type="{kind}" Target="{target}"/></Relationships>"#)
}

/// An `.xlsx` file with a header, and then `rows`. Its styles have these built-in formats.
fn xlsx_of(formats: &[u32], rows: &str) -> Vec<u8> {
    let styles = String::from_iter(formats.iter().map(|id| format!(r#"<xf numFmtId="{id}"/>"#)));
    let header = r#"<row><c t="inlineStr"><is><t>a</t></is></c></row>"#;
    zipped(&[
        ("_rels/.rels", &links("officeDocument", "xl/workbook.xml")),
        ("xl/_rels/workbook.xml.rels", &links("worksheet", "worksheets/s.xml")),
        ("xl/workbook.xml", r#"<workbook><sheets><sheet name="S" r:id="r1"/></sheets></workbook>"#),
        ("xl/styles.xml", &format!("<styleSheet><cellXfs>{styles}</cellXfs></styleSheet>")),
        ("xl/worksheets/s.xml", &format!("<worksheet><sheetData>{header}{rows}</sheetData></worksheet>")),
    ])
}

#[test]
fn every_built_in_date_format_is_a_date() {
    let formats =
        Vec::from_iter((14..=22).chain(27..=36).chain(50..=58).chain(71..=78).chain([45, 47, 80, 81]));
    let rows = (0..formats.len()).map(|style| format!(r#"<row><c s="{style}"><v>45658</v></c></row>"#));
    let dates = read("a.xlsx", xlsx_of(&formats, &String::from_iter(rows)));
    assert_eq!(dates.fields(), json!(vec![json!({"a": "2025-01-01"}); formats.len()]));
    let elapsed = read("a.xlsx", xlsx_of(&[79], "<row><c><v>1.25</v></c></row>"));
    assert_eq!(elapsed.fields(), json!([{"a": "30:00:00"}]));
}

#[test]
fn a_formula_with_no_result_is_counted_and_one_that_gives_no_text_is_not() {
    let cells = [
        "<c><f>1</f><v/></c>",
        "<c><f>1</f></c>",
        r#"<c t="str"><f>""</f><v/></c>"#,
        "<c><f>1</f><v>1</v></c>",
    ];
    let rows = String::from_iter(cells.map(|cell| format!("<row>{cell}</row>")));
    assert!(read("a.xlsx", xlsx_of(&[0], &rows)).notes("has 2 formulas with no saved result"));
}

#[test]
fn a_zip_whose_headers_disagree_with_its_directory_opens() {
    let mut bytes = xlsx_of(&[0], "<row><c><v>7</v></c></row>");
    // The first part's flags, time and checksum.
    for at in [6, 10, 14] {
        bytes[at] ^= 2;
    }
    assert_eq!(read("a.xlsx", bytes).fields(), json!([{"a": "7"}]));
}

#[test]
fn an_xlsx_whose_styles_would_fill_the_memory_is_refused() {
    let styles = format!("<styleSheet>{}</styleSheet>", "<xf/>".repeat(700_000));
    assert!(refusal("a.xlsx", zipped(&[("xl/styles.xml", &styles)])).contains("more than 600 MiB"));
}

fn ods_of(styles: &str, rows: &str) -> Vec<u8> {
    let content = format!(r#"<document>{styles}<table:table table:name="S">{rows}</table:table></document>"#);
    zipped(&[("content.xml", &content)])
}

#[test]
fn ods() {
    let styles = r#"
        <number-style name="N1"><number min-integer-digits="9"><embedded-text position="4">-</embedded-text></number></number-style>
        <percentage-style name="N2"><number min-integer-digits="1"/><text>%</text></percentage-style>
        <style name="zip" family="table-cell" data-style-name="N1"/>
        <style name="bold zip" family="table-cell" parent-style-name="zip"/>
        <style name="rate" family="table-cell" data-style-name="N2"/>"#;
    let rows = r#"
        <table-column default-cell-style-name="bold zip"/><table-column visibility="collapse"/>
        <table-row><table-cell><p>zip</p></table-cell><table-cell><p>rate</p></table-cell>
            <table-cell><annotation><p>a comment</p></annotation><p>d<span>ay</span></p></table-cell></table-row>
        <table-row visibility="filter"><table-cell value-type="float" value="5011234"/>
            <table-cell style-name="rate" value-type="percentage" value="0.125"><p>13%</p></table-cell>
            <table-cell value-type="date" date-value="2025-01-01T00:00:00"/></table-row>
        <table-row number-rows-repeated="1048574"><table-cell number-columns-repeated="16384"/></table-row>"#;
    check("a.ods", ods_of(styles, rows));
}

#[test]
fn an_ods_repeats_and_merges_cells_within_limits() {
    let rows = r#"
        <table-row><table-cell><p>a</p></table-cell><table-cell><p>b</p></table-cell></table-row>
        <table-row><table-cell number-rows-spanned="3"><p>x<s c="2"/>&amp;</p><p>y</p></table-cell>
            <table-cell value-type="time" time-value="PT13H05M00S"/></table-row>
        <table-row number-rows-repeated="2"><covered-table-cell/><table-cell value-type="boolean" boolean-value="true"/></table-row>
        <table-row><table-cell><p>z</p></table-cell><table-cell formula="of:=FALSE()" value-type="float" value="0"/></table-row>"#;
    let mut expected = Vec::from(["13:05:00", "TRUE", "TRUE"].map(|b| json!({"a": "x  &\ny", "b": b})));
    expected.push(json!({"a": "z", "b": "FALSE"}));
    assert_eq!(read("a.ods", ods_of("", rows)).fields(), json!(expected));
    let wide = r#"<table-row><table-cell number-columns-repeated="16000"><p>a<s c="9000"/></p></table-cell></table-row>"#;
    assert!(refusal("a.ods", ods_of("", wide)).contains("longer than 64 MiB"));
}

#[test]
fn fuzz_ods() {
    const SHEETS: [&[u8]; 1] = [br#"<d><number-style name="N"><text>#</text><number min-integer-digits="4">
        <embedded-text position="2">-</embedded-text></number><map condition="value()&lt;9" apply-style-name="N"/></number-style>
        <style name="s" family="table-cell" data-style-name="N"/><table name="S">
        <table-column visibility="collapse" number-columns-repeated="2" default-cell-style-name="s"/>
        <table-row><table-cell><p>a<s c="2"/>b</p></table-cell></table-row><table-row number-rows-repeated="2">
        <table-cell value-type="float" value="12" number-rows-spanned="2"/>
        <table-cell value-type="date" date-value="2024-02-29T13:05:00.5"/></table-row></table></d>"#];
    crate::seeded::fuzz(&SHEETS, |bytes| {
        let book = zipped(&[("content.xml", &String::from_utf8_lossy(bytes))]);
        if let Err(error) = read_with("a.ods", book, Default::default()) {
            // That is what a panic is turned into.
            assert!(!error.to_string().contains("its structure is broken"), "{error}");
        }
    });
}
