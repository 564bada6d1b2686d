//! Images and scans, which go to the model as pictures.

use std::io::Cursor;

use base64::prelude::{BASE64_STANDARD, Engine};
use image::{GenericImageView, ImageFormat, Rgb, RgbImage};
use serde_json::json;

use crate::pdf;
use crate::process::Launch;
use crate::sandbox::Sandbox;
use crate::stand_in::{Answer, Call};

const MODELS: [(&str, &str); 5] =
    [("openai", "/v1"), ("openai-responses", "/v1"), ("anthropic", ""), ("gemini", ""), ("ollama", "")];

pub fn png(width: u32, height: u32) -> Vec<u8> {
    let (image, mut bytes) =
        (RgbImage::from_pixel(width, height, Rgb([200, 30, 30])), Cursor::new(Vec::new()));
    image.write_to(&mut bytes, ImageFormat::Png).unwrap();
    bytes.into_inner()
}

fn sizes(call: &Call) -> Vec<(u32, u32)> {
    let size = |data| image::load_from_memory(&BASE64_STANDARD.decode(data).unwrap()).unwrap().dimensions();
    call.pictures.iter().map(size).collect()
}

fn counting(call: &Call) -> Answer {
    Answer::text(format!("{} pictures", call.pictures.len()))
}

fn stored(sandbox: &Sandbox) -> u32 {
    sandbox.database().query_row("SELECT count(*) FROM pictures", [], |row| row.get(0)).unwrap()
}

#[test]
fn an_image_is_scaled_sent_in_every_format_and_stored_once() {
    let sandbox = Sandbox::new(counting);
    sandbox.write("a.png", png(1960, 100));
    sandbox.write("copy", png(1960, 100));
    for (api, path) in MODELS {
        let url = sandbox.provider.url() + path;
        sandbox.write_user_config(&format!("[providers.acme]\napi = '{api}'\nbase_url = '{url}'"));
        let mut command =
            sandbox.bare(&["map", "Read {{text}}", "a.png", "copy", "-m", &format!("acme:{api}")]);
        let outputs = command.finish().exits(0).column("output");
        assert_eq!(outputs, ["1 pictures"; 2], "{api}");
        assert_eq!(sizes(&sandbox.calls().pop().unwrap()), [(1568, 80)]);
    }
    assert_eq!(stored(&sandbox), 1);
    assert!(!sandbox.store_holds(&sandbox.calls()[0].pictures[0][..60]));
    for left in (0..MODELS.len()).rev() {
        sandbox.ganger(&["rm", "last"]).exits(0);
        assert_eq!(stored(&sandbox), u32::from(left > 0));
    }
}

#[test]
fn an_answer_is_reused_only_for_the_same_picture() {
    let sandbox = Sandbox::new(counting);
    for (height, calls) in [(10, 1), (10, 1), (11, 2)] {
        sandbox.write("a.png", png(10, height));
        sandbox.ganger(&["map", "Read {{text}}", "a.png"]).exits(0);
        assert_eq!(sandbox.calls().len(), calls);
    }
}

#[test]
fn attach_says_which_pages_of_a_pdf_are_pictures() {
    let sandbox = Sandbox::new(counting);
    let scan = format!("{} {}", pdf::SCAN, pdf::text("Scanned with a phone"));
    sandbox.write("a.pdf", pdf::with_pages(&[&pdf::text("Dear tenant"), &scan]));
    sandbox.write("scan.pdf", pdf::with_pages(&[&scan]));
    let rows = |prompt, attach| sandbox.ganger(&["map", prompt, "a.pdf", "scan.pdf", "--attach", attach]);
    assert_eq!(rows("{{text}}", "auto").exits(0).column("output"), ["1 pictures"; 2]);
    assert_eq!(rows("{{text}}", "always").exits(0).column("output"), ["2 pictures", "1 pictures"]);
    assert_eq!(rows("{{path}}", "auto").exits(0).column("output"), ["0 pictures"; 2]);

    let rows = rows("{{text}}", "never").exits(3).json_lines();
    assert!(rows[0]["output"] == "0 pictures" && rows[0]["notes"][0].as_str().unwrap().contains("page 2"));
    assert_eq!(rows[1]["status"], "failed");
    sandbox.ganger(&["result", "-o", "out.csv"]).exits(0);
    assert!(
        sandbox.read("out.csv").contains("ganger_error,ganger_notes\r\n")
            && sandbox.read("out.csv").contains("page 2")
    );
}

#[test]
fn a_long_scan_is_read_a_few_pages_at_a_time() {
    let sandbox = Sandbox::new(|call| Answer::json(json!({"seen": vec![1; call.pictures.len()]})));
    sandbox.write("scan.pdf", pdf::with_pages(&[pdf::SCAN; 12]));
    let command = ["map", "{{text}}", "scan.pdf", "--fields", "seen: [int]", "--context-tokens", "400"];
    let row = sandbox.ganger(&command).exits(0).json();
    assert_eq!(row["output"]["seen"], json!(vec![1; 12]));
    assert!(sandbox.calls().len() > 1 && row["notes"].to_string().contains("split into"), "{row}");
}

#[test]
fn a_model_that_cannot_see_fails_that_row_alone() {
    for (status, complaint) in [
        (500, "image input is not supported - hint: you may need to provide the mmproj"),
        (404, "No endpoints found that support image input"),
        (400, "unknown variant `image_url`, expected `text`"),
    ] {
        let sandbox = Sandbox::new(move |call| match call.pictures.is_empty() {
            true => counting(call),
            false => Answer::error(status, complaint),
        });
        sandbox.write("a.png", png(10, 10));
        sandbox.write("b.txt", "words");
        let run =
            sandbox.ganger(&["map", "Read {{text}}", "a.png", "b.txt"]).exits(3).says("cannot see pictures");
        assert_eq!(run.column("status"), ["failed", "succeeded"]);
        assert_eq!(sandbox.calls().len(), 2);
    }
    // Ollama would drop the picture, and answer.
    let sandbox = Sandbox::new(counting);
    sandbox.write("a.png", png(10, 10));
    let url = sandbox.provider.url();
    sandbox
        .ganger(&["map", "Read.", "a.png", "-m", "ollama:blind", "--base-url", &url])
        .exits(1)
        .says("cannot see");
    assert!(sandbox.calls().is_empty());
}

#[test]
fn a_picture_is_reserved_by_its_providers_rule() {
    let sandbox = Sandbox::new(counting);
    sandbox.write("a.png", png(280, 280));
    let url = sandbox.provider.url();
    let within = |model, url: &str| {
        let limits = ["--token-budget", "1000", "--max-tokens", "50"];
        sandbox.ganger(&[&["map", "Read.", "a.png", "-m", model, "--base-url", url], &limits[..]].concat())
    };
    within("anthropic:claude-haiku-4-5", &url).exits(0);
    within("gemini:gemini-4-neon", &url).exits(4).says("could take 1,2");
}

#[test]
fn a_worker_looks_at_an_image_with_read_file() {
    let sandbox = Sandbox::new(|call| match call.pictures.is_empty() {
        true => Answer::tools(&[("read_file", json!({"path": "sign.png"}))]),
        false => Answer::text("The sign says Exit 47."),
    });
    sandbox.write("sign.png", png(30, 20));
    sandbox.ganger(&["run", "What does the sign say?", "sign.png", "--single"]).exits(0).prints("Exit 47");
    assert_eq!((sizes(&sandbox.calls()[1]), stored(&sandbox)), (vec![(30, 20)], 1));
}

#[test]
fn a_job_file_sends_its_items_pictures() {
    let job = "[[task]]\nid = 'look'\nfor_each = 'images'\nprompt = 'Read {{item.text}}'";
    let sandbox = Sandbox::new(counting).with_job(job);
    sandbox.write("images/a.png", png(10, 10));
    sandbox.job(&[]).exits(0).prints("1 pictures");
}
