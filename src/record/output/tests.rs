//! What is written, and that it reads back the same.

use std::fs;

use serde_json::json;

use super::*;
use crate::record::testing::{Folder, read};

fn strings(names: &[&str]) -> Vec<String> {
    names.iter().map(|name| name.to_string()).collect()
}

pub(super) fn row<'a>(input: &'a Value, output: Option<&'a Value>) -> Row<'a> {
    let (status, error) = if output.is_some() { ("succeeded", None) } else { ("failed", Some("refused")) };
    Row {
        notes: &[],
        extras: Box::leak(Box::default()),
        index: 0,
        input: input.as_object().unwrap(),
        status,
        output,
        error,
    }
}

fn create(path: &Path, layout: &Layout, fields: Option<&[String]>) -> RowWriter {
    let extra = ExtraColumns { fields: fields.map(<[_]>::to_vec), ..ExtraColumns::default() };
    RowWriter::create(path, layout, &extra, FormulaEscaping::Sparing(Vec::new())).unwrap()
}

fn written(name: &str, columns: &[&str], fields: Option<&[String]>, rows: &[Row<'_>]) -> String {
    String::from_utf8(bytes(name, columns, fields, rows)).unwrap()
}

fn bytes(name: &str, columns: &[&str], fields: Option<&[String]>, rows: &[Row<'_>]) -> Vec<u8> {
    let folder = Folder::new();
    let layout = Layout { columns: strings(columns), ..Layout::default() };
    let mut writer = create(&folder.path(name), &layout, fields);
    rows.iter().for_each(|row| writer.write(row).unwrap());
    writer.finish().unwrap().0.put_in_place(false).unwrap();
    fs::read(folder.path(name)).unwrap()
}

#[test]
fn a_json_line_cannot_drive_a_terminal() {
    let (input, output) = (json!({"a": "é\u{1b}\u{7f}\u{9b}\u{2028}£…"}), json!([1]));
    assert_eq!(
        written("a.jsonl", &["a"], None, &[row(&input, Some(&output))]),
        "{\"index\":0,\"input\":{\"a\":\"é\\u001b\\u007f\\u009b\\u2028£…\"},\
         \"status\":\"succeeded\",\"output\":[1],\"error\":null}\n"
    );
}

#[test]
fn a_table_has_inputs_then_outputs_then_status() {
    let input = json!({"Stars": "007", "ganger_status": "old"});
    let output = json!({"topics": ["a", 2], "stars": 5, "parts": [{"b": 1}]});
    let fields = strings(&["stars", "topics", "parts"]);
    let rows = [row(&input, Some(&output)), row(&input, None)];
    assert_eq!(
        written("a.csv", &["Stars", "absent", "ganger_status"], Some(&fields), &rows),
        "\u{feff}Stars,absent,ganger_status_input,stars_output,topics,parts,ganger_status,ganger_error\r\n\
         007,,old,5,a; 2,\"[{\"\"b\"\":1}]\",succeeded,\r\n\
         007,,old,,,,failed,refused\r\n"
    );
}

#[test]
fn no_cell_becomes_a_formula() {
    let round_trip = |cell: &str| {
        let (input, output) = (json!({"=a": cell}), json!(cell));
        let text = written("a.csv", &["=a"], None, &[row(&input, Some(&output))]);
        let read = read("a.csv", &text);
        assert_eq!([&read.records[0].fields["=a"], &read.records[0].fields["output"]], [cell, cell]);
        ::csv::Reader::from_reader(text.as_bytes()).records().next().unwrap().unwrap()[1].to_owned()
    };
    for formula in ["=1+1", "+A1", "-2+3", "@SUM(A1)", " \t=1", "- item", "-inf"] {
        assert_eq!(round_trip(formula), format!("'{formula}"));
    }
    for harmless in ["-5", "+1.5", "-1e-3", "-1,200.50", "-5%", "-", "a=b"] {
        assert_eq!(round_trip(harmless), harmless);
    }
}

#[test]
fn any_table_that_is_written_reads_back_the_same() {
    const PIECES: [&str; 21] = [
        "a", "007", "é", "字", ",", ";", "|", "\t", "\"", "\n", "\r", "\r\n", " ", "\u{85}", "=", "-",
        "sep=", "<&", "_x0041_", "\u{1b}", "😀",
    ];
    for seed in 0..300 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let names = &["id", "a;b", "x, y", "say \"hi\"", "p|q"][rng.usize(..5)..];
        let count = rng.usize(1..6);
        let mut text = || (0..rng.usize(..5)).map(|_| PIECES[rng.usize(..PIECES.len())]).collect::<String>();
        let records: Vec<(Value, Value)> =
            (0..count).map(|_| (names.iter().map(|name| (*name, text())).collect(), text().into())).collect();
        let rows: Vec<_> = records.iter().map(|(input, output)| row(input, Some(output))).collect();

        let table = read("a.csv", written("a.csv", names, None, &rows));
        assert_eq!(table.records.len(), count, "seed {seed}");
        for (record, (input, output)) in table.records.iter().zip(&records) {
            for (name, value) in names.iter().map(|name| (*name, &input[name])).chain([("output", output)]) {
                assert_eq!(record.fields[name], *value, "seed {seed}");
            }
        }
        let sheet = read("a.xlsx", bytes("a.xlsx", names, None, &rows));
        assert_eq!(sheet.records.len(), count, "seed {seed}");
        for (record, (input, output)) in sheet.records.iter().zip(&records) {
            for (name, value) in names.iter().map(|name| (*name, &input[name])).chain([("output", output)]) {
                assert_eq!(record.fields[name], *value, "seed {seed}");
            }
        }
        assert_eq!(
            read("a.jsonl", written("a.jsonl", names, None, &rows)).fields(),
            json!(rows),
            "seed {seed}"
        );
    }
}

#[test]
fn the_old_file_stays_until_the_new_one_is_complete() {
    let folder = Folder::new();
    let path = folder.file("a.jsonl", "old");
    let mut writer = create(&path, &Layout::default(), None);
    writer.write(&row(&json!({}), None)).unwrap();
    drop(writer);
    assert_eq!(fs::read_to_string(&path).unwrap(), "old");
    assert_eq!(fs::read_dir(folder.path("")).unwrap().count(), 1);
}

#[cfg(unix)]
#[test]
fn permissions_and_links_are_kept() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let folder = Folder::new();
    let write = |name| {
        create(&folder.path(name), &Layout::default(), None).finish().unwrap().0.put_in_place(false).unwrap()
    };
    let mode = |name| fs::metadata(folder.path(name)).unwrap().permissions().mode() & 0o777;
    let old = folder.file("old.jsonl", "old");
    write("new.jsonl");
    assert_eq!(mode("new.jsonl"), mode("old.jsonl"));

    fs::set_permissions(&old, fs::Permissions::from_mode(0o640)).unwrap();
    symlink(&old, folder.path("link.jsonl")).unwrap();
    write("link.jsonl");
    assert_eq!((mode("old.jsonl"), fs::read(&old).unwrap()), (0o640, Vec::new()));
}

#[test]
fn a_path_that_cannot_be_written_is_refused_beforehand() {
    let folder = Folder::new();
    check_writable(&folder.path("a.csv")).unwrap();
    assert_eq!(fs::read_dir(folder.path("")).unwrap().count(), 0);
    assert!(check_writable(&folder.path("")).unwrap_err().to_string().contains("is a folder"));
    assert!(check_writable(&folder.path("no/a.csv")).unwrap_err().to_string().contains("does not exist"));
    assert!(OutputFormat::of(Path::new("a.xls")).unwrap_err().hint().unwrap().contains(".xlsx"));
}

#[test]
fn only_a_sheet_has_a_last_row() {
    OutputFormat::Xlsx.check_room(1_048_575).unwrap();
    OutputFormat::Csv.check_room(1_048_576).unwrap();
    assert!(OutputFormat::Xlsx.check_room(1_048_576).unwrap_err().hint().unwrap().contains(".csv"));
}
