//! Tables as people save them, and tables that must be refused.

use serde_json::json;

use crate::record::testing::{read, read_with, refusal};
use crate::record::{InputFormat, ReadOptions};

fn named(names: &[&str]) -> ReadOptions {
    ReadOptions {
        column_names: Some(names.iter().map(|name| name.to_string()).collect()),
        ..Default::default()
    }
}

fn in_format(format: InputFormat) -> ReadOptions {
    ReadOptions { format: Some(format), ..Default::default() }
}

#[test]
fn a_table_reads_the_same_however_it_was_saved() {
    for content in [
        "id,text\n007,\"good, cheap\"\n8,bad\n",
        "\u{feff}id,text\r\n007,\"good, cheap\"\r\n8,bad",
        "id,text\r007,\"good, cheap\"\r8,bad\r\u{1a}",
        "id,text\r\r\n007,\"good, cheap\"\r\r\n8,bad\r\r\n",
        "id;text\n007;good, cheap\n8;bad\n",
        "id\ttext\n007\tgood, cheap\n8\tbad\n",
        "\"id\"|\"text\"\n\"007\"|\"good, cheap\"\n\"8\"|\"bad\"\n",
        "sep=:\nid:text\n007:good, cheap\n8:bad\n",
        "\n,\n id ,text\u{a0}\n007,\"good, cheap\"\n,\n \n8,bad\n\n",
        "id, text\n007, \"good, cheap\"\n8, bad\n",
        "id,text,,\n007,\"good, cheap\",,\n8,bad,,\n",
        "id,text\n007,\"good, cheap\",\n8,bad,\n",
        "Spring reviews\nid,text\n007,\"good, cheap\"\n8,bad\n",
        "Reviews,\n,\nid,text\n007,\"good, cheap\"\n8,bad\n",
        "Reviews, spring\n\nid;text\n007;good, cheap\n8;bad\n",
        "id,text\n007,\"good, cheap\"\n\u{feff}id,text\n8,bad\n",
    ] {
        let read = read("a.csv", content);
        let expected = json!([{"id": "007", "text": "good, cheap"}, {"id": "8", "text": "bad"}]);
        assert_eq!(read.fields(), expected, "{content:?}");
        assert_eq!(read.layout.columns, ["id", "text"], "{content:?}");
    }
}

#[test]
fn a_clean_table_has_no_notes_and_its_rows_know_their_lines() {
    let read = read("a.csv", "\u{feff}a,b\r\n\"x\r\n\"\"y\"\"\",5\" nail\r\n1,2\r\n");
    assert_eq!(read.fields(), json!([{"a": "x\r\n\"y\"", "b": "5\" nail"}, {"a": "1", "b": "2"}]));
    assert!(read.records[1].origin.ends_with("a.csv line 4"));
    assert_eq!(read.layout.notes, [""; 0]);
}

#[test]
fn what_was_guessed_is_noted() {
    for (content, note) in [
        ("Spring reviews\n\na,b\n1,2\n", "line 3: is the header"),
        ("a,b\n1,2\n3\n4\n", "line 3: has too few cells, and the missing ones were left empty (2 such"),
        ("item,price\ntea,2\nTotal,2\n", "line 3: looks like a row of totals"),
        ("Who,,What,\nid,name,item,price\n1,Bo,tea,2\n", "--skip-rows"),
        ("good,1\nbad,0\n", "--column-names"),
        ("Spring reviews\n\ntext\ngood\n", "--skip-rows 1"),
    ] {
        assert!(read("a.csv", content).notes(note), "{content:?}");
    }
}

#[test]
fn rows_that_are_not_data_are_named_and_kept() {
    let totals = "looks like a row of totals";
    for (content, line, note) in [
        ("item,amount,weight\n,EUR,kg\nPens,10,4.5\nInk,20,3.1\n", 2, "looks like a row of units"),
        ("day,rain\ndate,(mm)\n2024-01-01,3\n2024-01-02,0\n", 2, "looks like a row of units"),
        ("site;flow\n;acre-feet\nA;1,5\nB;2,5\n", 2, "looks like a row of units"),
        ("item,amount\nPens,10\nInk,20\nSub-total:,30\nDesk,100\n", 4, totals),
        ("item,amount\nPens,10\nInk,20\nTotal,30\nSource: finance,\n", 4, totals),
        ("item;amount\nStifte;10,50 €\nTinte;20 €\nSumme;30,50 €\n", 4, totals),
        ("item,amount\nペン,10\n紙,20\n合計,30\n", 4, totals),
        ("item,amount\nИТОГО,30\nРучки,10\nЧернила,20\n", 2, totals),
        ("area,amount\nNorth,10\nNorth,20\nNorth Total,30\nSouth,5\n", 4, totals),
        ("id,item,amount\n1,Pens,10\n2,Ink,20\n,Total due,36\n", 4, totals),
        ("item,amount\nPens,10\nInk,20\nTotal,\n", 4, totals),
        ("item,amount\nPens,10\nInk,20\n,30\n", 4, totals),
        ("item,amount\nPens,10\nInk,20\nTotal,30\nSource: finance,\n", 5, "looks like a footnote"),
        ("item,amount\nPens*,10\n* estimated,\nInk,20\n", 3, "looks like a footnote"),
        ("item,amount\nPens,10\nInk,20\n\nPrinted today\n", 5, "looks like a footnote"),
        ("item,amount\nPens,10\nInk,20\nAll prices include tax,\n", 4, "looks like a footnote"),
    ] {
        let read = read("a.csv", content);
        assert!(read.notes(&format!("line {line}: {note}")), "{content:?}: {:?}", read.layout.notes);
        assert_eq!(read.records.len(), content.lines().filter(|line| !line.is_empty()).count() - 1);
    }
    assert!(
        read("a.csv", "a,n\nx,1\nSubtotal,1\ny,2\nSubtotal,2\nTotal,3\n").notes("also 5, 6: 3 such rows")
    );
}

#[test]
fn a_header_that_looks_like_a_record_is_named() {
    for (content, likeness) in [
        ("ann@example.com\nbob@example.com\n", "an e-mail address"),
        ("https://example.com/a\nhttps://example.com/b\n", "an e-mail address or a URL"),
        ("2024-01-31,rain\n2024-02-01,sun\n", "a date"),
        ("tea,$1.50\nrice,$2.00\n", "a number"),
        ("The lid came off at once.\nIt works well enough.\n", "a sentence"),
        ("Where is my new card?\nHow do I close it?\n", "a sentence"),
        ("AB-1204\nCD-77\nAB-9\n", "a code"),
        ("tea,good\nrice,bad\nsalt,good\noil,good\n", "a value that recurs"),
    ] {
        let note = format!("line 1: was taken as the header, though it holds {likeness}");
        assert!(read("a.csv", content).notes(&note), "{content:?}");
    }
}

#[test]
fn ordinary_tables_that_come_close_have_no_notes() {
    for content in [
        "film,year\nAlien,1979\nTotal Recall,1990\nThe Sum of All Fears,2002\n",
        "firm,country,staff\nShell,UK,90\nTotal,France,100\nEni,Italy,30\n",
        "text,label\nIt broke,0\nFine,0\nTotal waste of money,0\n",
        "text,label\nIt broke on the first day,0\nI would buy it again tomorrow,\n",
        "text,label\nNote: it is small,\n* good value,\n",
        "word\nsum\ntotal\n",
        "country,2021,2022\nChad,17,18\nPeru,33,34\n",
        "country,2024-01-01,2024-02-01\nChad,17,18\nPeru,33,34\n",
        "What did you like about it?\nThe staff were very kind.\nIt was close to home.\n",
        "item,size,stock\nShirt,m,n/a\nCoat,l,4\nHat,s,2\n",
        "item,unit,amount\nRice,kg,5\nMilk,l,2\n",
        "q1,q2\nyes,no\nno,no\n",
        "name,phone\nAnn Lee,555\nMary Ann Lee,\n",
    ] {
        assert_eq!(read("a.csv", content).layout.notes, [""; 0], "{content:?}");
    }
}

#[test]
fn two_cells_above_a_wide_header_are_a_title() {
    for title in ["Report,Spring\n", "Exported:,2024-05-01,\n", "Spring sales\nShop,,North\nYear,2024\n"] {
        let read = read("a.csv", format!("{title}id,item,price\n1,tea,2\n2,rice,3\n"));
        assert_eq!(read.layout.columns, ["id", "item", "price"], "{title:?}");
        assert!(read.records.len() == 2 && read.notes("title above it was skipped"));
    }
    assert_eq!(read("a.csv", "Report,Spring\na,b,c,d\nw,x,y,z\n").layout.columns, ["a", "b", "c", "d"]);
    assert_eq!(
        read("a.csv", "Spring sales,,\nitem,price,\ntea,2,\n\nrice,3,new\nsalt,1,\noil,4,\n").records.len(),
        4
    );
    assert_eq!(read("a.csv", "id,item,,\n1,tea,hot,green\n2,rice,cold,white\n").records.len(), 2);
}

#[test]
fn repeated_and_empty_names_become_names_of_their_own() {
    assert_eq!(read("a.csv", ",a,A,a_2,\n1,2,3,4,\n").layout.columns, ["column_1", "a", "A_3", "a_2"]);
    assert_eq!(read("a.csv", "text,\ngood,1\nbad,0\n").layout.columns, ["text", "column_2"]);
}

#[test]
fn one_column_keeps_its_commas() {
    for cells in [["good, cheap", "bad", "so, so, so"], ["a, b", "c, d", "e, f"], ["1,5", "2,5", "3,5"]] {
        let read = read("a.csv", format!("text\n{}\n", cells.join("\n")));
        assert_eq!(read.fields(), json!(cells.map(|cell| json!({"text": cell}))));
    }
}

#[test]
fn a_blank_row_in_one_column_makes_no_title_of_the_rows_above() {
    assert_eq!(read("a.csv", "text\nfine\n\ngood, cheap\nbad, dear\nso, so\n").records.len(), 4);
}

#[test]
fn stray_quotes_between_tabs_are_text() {
    let content = "\" It began.\t1\nA \"fine\" end\u{85}really, truly\t0\n\"Go!\t1\n";
    let read = read_with("a.txt", content, named(&["text", "label"])).unwrap();
    let texts: Vec<_> = read.records.iter().map(|record| &record.fields["text"]).collect();
    assert_eq!(texts, ["\" It began.", "A \"fine\" end\u{85}really, truly", "\"Go!"]);
    assert!(read.notes("plain text"));
}

#[test]
fn a_spreadsheets_quotes_between_tabs_are_quotes() {
    let content = "text\tlabel\n\"say \"\"hi\"\"\"\t1\n\"two\nlines\"\t0\n";
    for options in [ReadOptions::default(), in_format(InputFormat::Tsv)] {
        assert_eq!(
            read_with("a.tsv", content, options).unwrap().fields(),
            json!([{"text": "say \"hi\"", "label": "1"}, {"text": "two\nlines", "label": "0"}])
        );
    }
}

#[test]
fn an_ambiguous_table_is_settled_by_the_option_that_its_error_names() {
    let count = |name, content, options| read_with(name, content, options).unwrap().records.len();

    let quotes = "text\tlabel\n\"one\t1\ntwo\"\t0\n";
    assert!(refusal("a.tsv", quotes).contains("--input-format tsv"));
    assert_eq!(count("a.tsv", quotes, in_format(InputFormat::Tsv)), 2);
    assert_eq!(count("a.tsv", quotes, in_format(InputFormat::Csv)), 1);

    let title = "tags\nred,blue\nold,new\n";
    assert!(refusal("a.csv", title).contains("--skip-rows 1 --column-names tags"));
    assert_eq!(count("a.csv", title, ReadOptions { skip_rows: Some(1), ..Default::default() }), 1);
    assert_eq!(count("a.csv", title, ReadOptions { skip_rows: Some(1), ..named(&["tags"]) }), 2);

    let separators = "a,b;c\n1,2;3\n";
    assert!(refusal("a.csv", separators).contains("--delimiter ';'"));
    assert_eq!(
        count("a.csv", separators, ReadOptions { delimiter: Some(";".into()), ..Default::default() }),
        1
    );
}

#[test]
fn a_malformed_table_is_refused_at_its_line() {
    for (name, content, expected) in [
        ("a.csv", "a,b\n1,2\n\"3,4\n5,6\n", "a.csv line 3: a quote opens a cell and is never closed"),
        ("a.csv", "a,b\n\"1,2\n\"3\",4\n", "a.csv line 2: a quote opens a cell and is not closed"),
        ("a.csv", "a,b\n1,2\n3,4,5\n", "a.csv line 3: this row has 3 cells, but the header has 2"),
        ("a.csv", "a,b\nx,y,z\nu,v,w\n", "a.csv line 2: this row has 3 cells"),
        ("a.tsv", "a\tb\n\"1\t2\n3\t4\n5\t6\t7\n", "a.tsv line 4: this row has 3 cells"),
    ] {
        let refusal = refusal(name, content);
        assert!(refusal.contains(expected), "{refusal}");
    }
    let error = read_with("a.txt", "1:2\n3:4\n", named(&["a", "b"])).unwrap_err();
    assert!(error.to_string().contains("no row has the 2 cells"), "{error}");
}
