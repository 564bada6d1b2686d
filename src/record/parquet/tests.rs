//! Forms of Parquet that ganger does not write itself.

use std::fs;

use parquet::data_type::Int32Type;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;
use serde_json::json;

use crate::error::ErrorKind;
use crate::record::testing::{Folder, read, read_all, read_with, refusal};
use crate::record::{Inputs, ReadOptions};

/// The rows `[1, 2]`, `[]` and `[3]`, under a schema with one repeated column.
fn lists(column: &str) -> Vec<u8> {
    let schema = parse_message_type(&format!("message m {{ {column} }}")).unwrap();
    let mut file = SerializedFileWriter::new(Vec::new(), schema.into(), Default::default()).unwrap();
    let mut group = file.next_row_group().unwrap();
    let mut column = group.next_column().unwrap().unwrap();
    column.typed::<Int32Type>().write_batch(&[1, 2, 3], Some(&[1, 1, 0, 1]), Some(&[0, 1, 0, 0])).unwrap();
    column.close().unwrap();
    group.close().unwrap();
    file.into_inner().unwrap()
}

#[test]
fn every_spelling_of_a_list_is_read() {
    for column in [
        "repeated int32 a;",
        "required group a (LIST) { repeated int32 array; }",
        "required group a (LIST) { repeated group bag { required int32 item; } }",
    ] {
        assert_eq!(read("a.parquet", lists(column)).fields(), json!([{"a": [1, 2]}, {"a": []}, {"a": [3]}]));
    }
    let structs = lists("required group a (LIST) { repeated group array { required int32 n; } }");
    assert_eq!(read("a.parquet", structs).fields()[2], json!({"a": [{"n": 3}]}));
}

#[test]
fn it_is_told_by_its_content_unless_its_name_says_otherwise() {
    let file = lists("repeated int32 a;");
    assert_eq!(read("a.parquet.gzip", &file).records.len(), 3);
    assert!(refusal("a.csv", &file).contains("end in .parquet"));
    assert!(refusal("a.parquet", "a,b\n1,2\n").contains("plain text"));
    assert!(refusal("a.parquet", &file[..file.len() - 9]).contains("damaged"));
}

#[test]
fn a_folder_of_parts_is_one_table() {
    let folder = Folder::new();
    for team in ["team=a%2Fb", "team=__HIVE_DEFAULT_PARTITION__"] {
        fs::create_dir(folder.path(team)).unwrap();
        folder.file(&format!("{team}/part-0.snappy.parquet"), lists("repeated int32 a;"));
        folder.file(&format!("{team}/part-0.snappy.parquet.crc"), "crc");
    }
    folder.file("_SUCCESS", "");
    let open = || Inputs::open(&[folder.path("")], ReadOptions::default());
    let rows = read_all(&open().unwrap()).unwrap().fields();
    assert_eq!(
        [&rows[0], &rows[5]],
        [&json!({"a": [1, 2], "team": null}), &json!({"a": [3], "team": "a/b"})]
    );

    fs::create_dir(folder.path("_delta_log")).unwrap();
    folder.file("_delta_log/0.json", "{}");
    assert!(open().unwrap_err().to_string().contains("Delta table"));
}

#[test]
fn no_damaged_byte_causes_a_panic() {
    let (whole, mut refused) = (lists("required group a (LIST) { repeated int32 array; }"), 0);
    for (at, flip) in (0..whole.len()).flat_map(|at| [(at, 1), (at, 0x10), (at, 0xff)]) {
        let mut file = whole.clone();
        file[at] ^= flip;
        if let Err(error) = read_with("a.parquet", file, ReadOptions::default()) {
            assert_eq!(error.kind(), ErrorKind::Usage, "{error}");
            refused += 1;
        }
    }
    assert!(refused > 0);
}

#[test]
fn an_iceberg_table_is_refused_at_its_top_and_in_its_data() {
    let folder = Folder::new();
    ["data", "metadata"].into_iter().for_each(|name| fs::create_dir(folder.path(name)).unwrap());
    folder.file("data/0.parquet", lists("repeated int32 a;"));
    let open = |name| Inputs::open(&[folder.path(name)], ReadOptions::default());
    assert!(open("data").is_ok());

    folder.file("metadata/v1.metadata.json", "{}");
    for name in ["", "data"] {
        assert!(open(name).unwrap_err().to_string().contains("Iceberg table"), "{name}");
    }
}
