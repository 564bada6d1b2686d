//! Users' files, in and out: tables, workbooks, documents and folders.

use std::fs;

use calamine::{Data, DataType, Reader, Xlsx, open_workbook};
use rust_xlsxwriter::{ExcelDateTime, Format, Workbook};
use serde_json::json;

use crate::jobs::*;
use crate::latch::Latch;
use crate::pdf;
use crate::process::wait_until;
use crate::sandbox::Sandbox;
use crate::stand_in::Answer;

fn sheet(sandbox: &Sandbox, name: &str) -> Vec<Vec<Data>> {
    let mut book: Xlsx<_> = open_workbook(sandbox.path(name)).unwrap();
    assert!(book.worksheet_formula("Results").unwrap().is_empty());
    book.worksheet_range("Results").unwrap().rows().map(<[_]>::to_vec).collect()
}

fn statuses(sandbox: &Sandbox, name: &str) -> Vec<String> {
    sheet(sandbox, name)[1..].iter().map(|row| row[row.len() - 2].to_string()).collect()
}

#[test]
fn a_table_as_excel_saves_it_keeps_its_first_column_and_its_line_breaks() {
    let sandbox = Sandbox::new(diligent);
    sandbox.write("in.csv", "\u{feff}id,text\r\n1,\"item-0.\r\nmore\"\r\n2,item-1.\r\n");
    assert_eq!(
        sandbox.ganger(&["map", "{{id}} {{text}}", "in.csv"]).exits(0).column("input"),
        [json!({"id": "1", "text": "item-0.\r\nmore"}), json!({"id": "2", "text": "item-1."})]
    );
}

#[test]
fn an_unusable_input_is_refused_before_any_call() {
    let sandbox = Sandbox::new(diligent);
    for (name, content, words) in [
        ("empty.csv", "text,id\n,\n", "there are no records in empty.csv"),
        ("other.csv", "body,id\na,1\n", "body"),
        ("quote.csv", "text,id\na,1\n\"b,2\n", "quote.csv line 3"),
        ("cut.jsonl", "{\"text\": \"a\"}\n{\"text\":\n", "cut.jsonl line 2"),
        ("cut.xlsx", "PK\u{3}\u{4}", "cut.xlsx is damaged"),
    ] {
        sandbox.write(name, content);
        sandbox.ganger(&["map", "Label {{text}}", name]).exits(2).says(words);
    }
    sandbox.ganger(&["map", "Label {{text}}", "*.md"]).exits(2).says("no file matches *.md");
    assert!(sandbox.calls().is_empty());
}

#[test]
fn every_input_row_has_one_output_row_though_it_fails_or_shares_an_id() {
    let sandbox = Sandbox::new(refusing_once(&[1]));
    sandbox.write("rows.csv", "id,text\n7,item-0.\n7,item-1.\n7,item-2.\n");
    sandbox.map(&["-o", "out.xlsx"]).exits(3);
    assert_eq!(statuses(&sandbox, "out.xlsx"), ["succeeded", "failed", "succeeded"]);
    assert!(sheet(&sandbox, "out.xlsx")[2][4].to_string().contains("content filter"));
}

#[test]
fn a_folder_is_read_past_the_documents_that_cannot_be() {
    let sandbox = Sandbox::new(diligent);
    sandbox.write("docs/a.png", b"\x89PNG\0\0");
    sandbox.write("docs/b.pdf", pdf::with_pages(&[""]));
    sandbox.write("docs/c.pdf", pdf::with_pages(&["", &pdf::text("item-0.")]));
    sandbox.write("docs/d.html", "<style>p{}</style><script>go()</script><h1>item-1.</h1>");
    sandbox.write("docs/e.pdf", "%PDF-1.4 and no more");
    sandbox.write("docs/f.zip", "PK");
    let run = sandbox.ganger(&["map", "Label {{text}}", "docs"]).exits(3);
    assert_eq!(run.column("status"), ["failed", "skipped", "succeeded", "succeeded", "failed", "failed"]);
    let errors = run.column("error");
    for (row, words) in [(0, "not a readable image"), (4, "cut short"), (5, "compressed")] {
        assert!(errors[row].as_str().unwrap().contains(words), "{}", errors[row]);
    }
    assert_eq!(run.column("input")[3]["text"], "# item-1.");
    assert_eq!(sandbox.calls().len(), 2);
}

#[test]
fn a_worker_reads_a_pdf_as_its_text() {
    let sandbox = Sandbox::new(|call| match call.number {
        0 => Answer::tools(&[("read_file", json!({"path": "docs/a.pdf"}))]),
        _ => diligent(call),
    });
    sandbox.write("docs/a.pdf", pdf::with_pages(&[&pdf::text("The fee is forty")]));
    sandbox.ganger(&["run", REQUEST, "docs", "--single"]).exits(0);
    assert!(sandbox.calls()[1].prompt.contains("The fee is forty"));
}

#[test]
fn a_workbook_keeps_its_numbers_and_dates_and_text_stays_text() {
    let sandbox = Sandbox::new(|_| Answer::json(json!({"stars": 4, "ok": true, "why": "=1+1"})));
    let mut book = Workbook::new();
    let cells = book.add_worksheet().write_row(0, 0, ["text", "price", "day"]).unwrap();
    let day = ExcelDateTime::from_ymd(2024, 2, 29).unwrap();
    cells.write(1, 0, "12").unwrap().write(1, 1, 1.5).unwrap();
    cells.write_with_format(1, 2, &day, &Format::new().set_num_format("d/m/yy")).unwrap();
    book.save(sandbox.path("in.xlsx")).unwrap();

    let fields = "stars: int, ok: bool, why: str";
    sandbox.ganger(&["map", "{{day}} {{price}}", "in.xlsx", "--fields", fields, "-o", "out.xlsx"]).exits(0);
    assert!(sandbox.calls()[0].prompt.contains("2024-02-29 1.5"));
    let row = &sheet(&sandbox, "out.xlsx")[1];
    assert_eq!(row[..2], [Data::String("12".into()), Data::Float(1.5)]);
    assert_eq!(row[2].get_datetime().unwrap().as_f64(), day.to_excel());
    assert_eq!(row[3..6], [Data::Float(4.0), Data::Bool(true), Data::String("=1+1".into())]);
}

#[test]
fn a_cell_too_long_for_excel_is_cut_aloud() {
    let sandbox = Sandbox::new(|_| Answer::text("😀".repeat(20_000))).with_rows(1);
    sandbox.map(&["-o", "out.xlsx", "-q"]).exits(0).says("1 cell had to be cut");
    let cell = sheet(&sandbox, "out.xlsx")[1][1].to_string();
    assert!(cell.ends_with("too long for Excel]") && cell.encode_utf16().count() <= 32_767);
}

#[test]
fn a_key_that_the_schema_does_not_list_gets_a_column() {
    let sandbox = Sandbox::new(|_| Answer::json(json!({"stars": 4, "aside": "late"}))).with_rows(1);
    let schema =
        json!({"type": "object", "properties": {"stars": {"type": "integer"}}, "additionalProperties": true});
    sandbox.write("schema.json", schema.to_string());
    sandbox.map(&["--schema", "schema.json", "-o", "out.csv"]).exits(0);
    assert!(
        sandbox
            .read("out.csv")
            .ends_with("aside,ganger_status,ganger_error\r\nitem-0.,4,late,succeeded,\r\n")
    );
}

#[test]
fn an_input_that_was_found_is_never_overwritten() {
    let sandbox = Sandbox::new(diligent);
    sandbox.write("in/a.csv", "text\nitem-0.\n");
    for input in ["in", "*/*.csv"] {
        sandbox.ganger(&["map", "Label {{text}}", input, "-o", "in/a.csv"]).exits(2).says("is an input");
        sandbox.ganger(&["map", "Label {{text}}", input]).exits(0);
        sandbox.ganger(&["result", "last", "-o", "in/a.csv"]).exits(2).says("is an input");
    }
    assert_eq!(sandbox.read("in/a.csv"), "text\nitem-0.\n");
}

#[test]
fn a_running_run_can_be_exported_and_replaces_its_own_file_only_at_the_end() {
    let release = Latch::new(1);
    let held = held_until(&release);
    let sandbox = Sandbox::new(move |call| if item(call) == Some(1) { held(call) } else { diligent(call) });
    let sandbox = sandbox.with_rows(3);
    sandbox.write("out.xlsx", "old");
    let process = sandbox.start_map(&["-o", "out.xlsx"]);
    sandbox.provider.wait_for_calls(3);
    wait_until("two rows are done", || sandbox.status()["tasks"]["succeeded"] == 2);
    sandbox.ganger(&["result", "last", "-o", "early.xlsx"]);
    assert_eq!(statuses(&sandbox, "early.xlsx"), ["succeeded", "pending", "succeeded"]);
    assert_eq!(fs::read(sandbox.path("out.xlsx")).unwrap(), b"old");
    release.arrive();
    process.wait().exits(0);
    assert_eq!(statuses(&sandbox, "out.xlsx"), ["succeeded"; 3]);
}

#[test]
fn a_paused_run_can_be_exported() {
    let broke = || Answer::error(429, "You exceeded your current quota").code("insufficient_quota");
    let sandbox = Sandbox::new(move |call| if item(call) == Some(0) { diligent(call) } else { broke() });
    let sandbox = sandbox.with_rows(2);
    sandbox.map(&["-j", "1"]).exits(4);
    sandbox.ganger(&["result", "last", "-o", "out.xlsx"]);
    assert_eq!(statuses(&sandbox, "out.xlsx"), ["succeeded", "pending"]);
}
