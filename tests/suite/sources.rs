//! `ganger run` over files: what workers start with, and that every file is accounted for.

use serde_json::{Value, json};

use crate::jobs::{MERGED, is_split, marks, splitting, with_window};
use crate::pdf;
use crate::sandbox::Sandbox;
use crate::stand_in::{Answer, Call};

/// Leaves a worker about 4,000 bytes for files.
pub const SMALL_WINDOW: [&str; 2] = ["--context-tokens", "4400"];
const TOPICS: [&str; 6] = ["lighthouse", "orchard", "tramway", "glacier", "bakery", "observatory"];

/// Six files of about 2,000 bytes in `docs`. Line 5 of each says when its topic opened, and has the mark `fact-N.`
pub fn with_docs(sandbox: Sandbox) -> Sandbox {
    for (n, topic) in TOPICS.iter().enumerate() {
        let filler = "Nothing much happens here on most days. ".repeat(15);
        let fact = format!(
            "The {topic} opened in 19{n}1, as the town's records show: fact-{n}. {}",
            "So it goes. ".repeat(12)
        );
        sandbox.write(
            &format!("docs/{n}.txt"),
            [&filler, &filler, &fact, &filler].map(|text| text.trim()).join("\n\n"),
        );
    }
    sandbox
}

/// Repeats the marks that it is shown.
fn echo(call: &Call) -> Answer {
    let facts = marks(&call.prompt, "fact").into_iter().map(|n| format!("fact-{n}."));
    Answer::text(format!("Seen: {}", Vec::from_iter(facts).join(" ")))
}

fn run(sandbox: &Sandbox, request: &str, options: &[&str]) -> crate::process::Finished {
    sandbox.ganger(&[&["run", request, "docs"], options].concat())
}

fn facts_shown(sandbox: &Sandbox) -> Vec<Vec<usize>> {
    let calls = sandbox.calls();
    let workers = calls.iter().filter(|call| call.prompt.contains("<file name="));
    let mut shown = Vec::from_iter(workers.map(|call| marks(&call.prompt, "fact")));
    shown.sort();
    shown
}

#[test]
fn a_question_about_files_that_fit_takes_one_call_with_their_text_and_no_tools() {
    let sandbox = with_docs(Sandbox::new(|_| Answer::text("The orchard opened in 1911.")));
    let answered = run(&sandbox, "When did the orchard open?", &[]).exits(0).says("workers saw 6 of 6 files");
    assert_eq!(answered.stdout, "The orchard opened in 1911.\n\nSource: docs/1.txt:5\n");
    let [call] = &sandbox.calls()[..] else { panic!("{:?}", sandbox.calls()) };
    assert_eq!((marks(&call.prompt, "fact"), call.tools.len()), (vec![0, 1, 2, 3, 4, 5], 0));
}

#[test]
fn each_question_gets_its_own_passages_and_the_answers_are_joined_without_a_model() {
    let sandbox = with_docs(Sandbox::new(echo));
    let request = "Be brief.\n1. When was the tramway built?\n2. Who runs the bakery?";
    let answered = run(&sandbox, request, &SMALL_WINDOW)
        .exits(0)
        .says("saw 2 of 6 files, 2 only in part; none saw docs/0.txt");
    assert!(
        answered.stdout.starts_with("## When was the tramway built?\n\nSeen: fact-2."),
        "{}",
        answered.stdout
    );
    assert_eq!((facts_shown(&sandbox), sandbox.calls().len()), (vec![vec![2], vec![4]], 2));
    for call in sandbox.calls() {
        assert!(call.prompt.contains("Be brief.") && call.prompt.contains(".txt\" lines=\"5\">\n5\tThe "));
        assert_eq!(call.tools, ["list_files", "read_file", "search_files", "search_passages"]);
    }
    assert_eq!(sandbox.status()["files"]["seen_in_part"], json!(["docs/2.txt", "docs/4.txt"]));
}

#[test]
fn a_question_that_refers_back_gets_the_earlier_answer_and_its_passages() {
    let sandbox = with_docs(Sandbox::new(echo));
    run(&sandbox, "When was the tramway built? Who runs it?", &SMALL_WINDOW).exits(0);
    let prompt = sandbox.calls().remove(1).prompt;
    assert!(
        prompt.contains("The tramway opened") && prompt.contains("<result of=\"question-1\">"),
        "{prompt}"
    );
}

#[test]
fn a_single_worker_gets_the_passages_for_every_question_and_can_search_on() {
    let sandbox = with_docs(Sandbox::new(|call| match call.number {
        0 => Answer::tools(&[("search_passages", json!({"query": "glaciers \"OR\" NEAR(", "limit": 1}))]),
        _ => echo(call),
    }));
    let options = [&SMALL_WINDOW[..], &["--single"]].concat();
    run(&sandbox, "When was the tramway built? Who runs the bakery?", &options)
        .exits(0)
        .prints("fact-2. fact-4. fact-3.");
    assert!(sandbox.calls()[1].prompt.contains("docs/3.txt\n5\tThe glacier opened"));
}

#[test]
fn the_supervisor_is_told_sizes_and_its_file_names_are_checked() {
    let split = |name: &str| json!({"tasks": [{"id": "a", "prompt": "Describe it", "files": [name]}, {"id": "b", "prompt": "Describe it", "files": ["3.txt"]}]});
    let sandbox = with_docs(Sandbox::new(move |call| match call.number {
        0 => Answer::json(split("docs/1.text")),
        1 => Answer::json(split("./docs/1.txt")),
        _ => echo(call),
    }));
    run(&sandbox, "Contrast two places", &SMALL_WINDOW).exits(0);
    let calls = sandbox.calls();
    let size = sandbox.read("docs/1.txt").len();
    assert!(calls[0].prompt.contains(&format!("docs/1.txt ({size} bytes)")), "{}", calls[0].prompt);
    assert!(calls[1].prompt.contains(r#"unknown file "docs/1.text" (did you mean "docs/1.txt"?)"#));
    assert_eq!(facts_shown(&sandbox), [[1], [3]]);
}

#[test]
fn a_wrong_choice_of_file_and_a_forgotten_question_are_made_up_for() {
    let tasks = [("a", "When did the orchard open?"), ("b", "When did the glacier open?")];
    let split =
        json!({"tasks": tasks.map(|(id, prompt)| json!({"id": id, "prompt": prompt, "files": ["0.txt"]}))});
    let sandbox = with_docs(Sandbox::new(splitting(split, echo)));
    let request = "Put in a table:\nWhen did the orchard open?\nWhen did the glacier open?\nWhich town records show a bakery?";
    run(&sandbox, request, &SMALL_WINDOW).exits(0);
    let shown = facts_shown(&sandbox);
    assert!(
        shown.contains(&vec![0, 1]) && shown.contains(&vec![0, 3]) && shown.iter().any(|facts| facts[0] == 4),
        "{shown:?}"
    );
}

#[test]
fn summarise_each_gives_every_file_a_section_and_merges_the_pieces_of_a_long_one() {
    let sandbox = with_docs(Sandbox::new(echo));
    sandbox.write(
        "docs/long.txt",
        (10..20).map(|n| format!("fact-{n}. {}", "On it goes. ".repeat(90))).collect::<String>(),
    );
    let answered = run(&sandbox, "Summarise each", &SMALL_WINDOW).exits(0).says("workers saw 7 of 7 files\n");
    let sections = Vec::from_iter(answered.stdout.split("## docs/").skip(1).map(|text| marks(text, "fact")));
    assert_eq!(sections, Vec::from_iter((0..6).map(|n| vec![n]).chain([Vec::from_iter(10..20)])));
    assert!(!sandbox.calls().iter().any(is_split));
    sandbox.ganger(&["audit", "last"]).exits(0);
}

#[test]
fn files_that_the_supervisor_leaves_out_of_a_review_still_reach_a_worker() {
    let some =
        json!([{"id": "a", "prompt": "Look at it", "files": ["0.txt"]}, {"id": "b", "prompt": "Look too"}]);
    let splits = [
        ("Review these", json!({"tasks": some})),
        ("Review these", json!({"tasks": [{"id": "a", "prompt": "Review these"}]})),
        ("Relis tout", json!({"reading": "all", "tasks": some})),
    ];
    for (request, split) in splits {
        let sandbox = with_docs(Sandbox::new(splitting(split, echo)));
        let answered = run(&sandbox, request, &SMALL_WINDOW).exits(0).says("workers saw 6 of 6 files\n");
        assert!((0..6).all(|n| marks(&answered.stdout, "fact").contains(&n)), "{}", answered.stdout);
    }
}

#[test]
fn a_file_that_the_request_names_is_its_subject_or_goes_with_every_piece() {
    let sandbox = with_docs(Sandbox::new(echo));
    run(&sandbox, "Summarise each of these files: 1.txt, 2.txt", &SMALL_WINDOW).exits(0);
    assert_eq!(facts_shown(&sandbox), [[1], [2]]);

    let sandbox = Sandbox::new(echo);
    sandbox.write("docs/policy.txt", "The rule is fact-9. ".to_owned() + &"Be fair. ".repeat(150));
    sandbox.write(
        "docs/a.txt",
        (0..4).map(|n| format!("fact-{n}. {}", "On it goes. ".repeat(90))).collect::<String>(),
    );
    run(&sandbox, "Check each file against policy.txt", &SMALL_WINDOW).exits(0).says("saw 2 of 2 files\n");
    let shown = facts_shown(&sandbox);
    assert!(shown.len() > 1 && shown.iter().all(|facts| facts.len() > 1 && facts.contains(&9)), "{shown:?}");
}

#[test]
fn an_answer_that_is_for_a_program_has_nothing_added() {
    let sandbox = with_docs(Sandbox::new(|_| Answer::text("orchard,opened\norchard,1911")));
    let answered = run(&sandbox, "Output only CSV for the orchard", &["--single"]).exits(0);
    assert_eq!(answered.stdout, "orchard,opened\norchard,1911\n");
}

#[test]
fn pieces_are_cut_again_when_the_window_is_smaller_than_was_thought() {
    let split = json!({"tasks": [{"id": "a", "prompt": "Review these"}]});
    let sandbox = with_docs(Sandbox::new(with_window(2000, true, splitting(split, echo))));
    let answered = run(&sandbox, "Review these", &[]).exits(0).says("workers saw 6 of 6 files\n");
    assert_eq!(marks(&answered.stdout, "fact"), [0, 1, 2, 3, 4, 5]);
}

#[test]
fn a_single_worker_that_cannot_see_everything_does_not_pass_for_a_whole_review() {
    let sandbox = with_docs(Sandbox::new(echo));
    let options = [&SMALL_WINDOW[..], &["--single"]].concat();
    run(&sandbox, "Review these", &options)
        .exits(3)
        .prints("This answer lacks:\n- docs/")
        .says("none saw docs/");
    assert!(sandbox.calls()[0].prompt.contains("docs/4.txt, docs/5.txt"));
}

#[test]
fn more_to_read_than_max_tasks_allows_is_refused_before_any_call() {
    let sandbox = with_docs(Sandbox::new(echo));
    run(&sandbox, "Review these", &[&SMALL_WINDOW[..], &["--max-tasks", "2"]].concat())
        .exits(1)
        .says("raise --max-tasks");
    assert_eq!(sandbox.calls().len(), 0);
}

#[test]
fn a_document_that_cannot_be_read_is_named_and_is_never_answered_for() {
    let sandbox = with_docs(Sandbox::new(echo));
    sandbox.write("docs/scan.pdf", "%PDF-1.4 and no more");
    sandbox.write("docs/logo.png", b"\x89PNG\0\0\0");
    let answered = run(&sandbox, "Summarise each", &[]).exits(3).prints("lacks:\n- docs/scan.pdf: ");
    assert!(!answered.stdout.contains("logo.png"));
    assert_eq!(sandbox.status()["files"]["unseen"], json!(["docs/logo.png", "docs/scan.pdf"]));

    let earlier = sandbox.calls().len();
    sandbox.ganger(&["run", "What is the total?", "docs/scan.pdf"]).exits(1).says("cut short");
    assert_eq!(sandbox.calls().len(), earlier);
}

#[test]
fn a_scan_that_no_worker_looked_at_is_missed() {
    let sandbox = with_docs(Sandbox::new(echo));
    sandbox.write("docs/scan.pdf", pdf::with_pages(&[pdf::SCAN]));
    run(&sandbox, "Summarise each", &[]).exits(3).prints("scan.pdf");
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let text = "Café hours\n\nThe café closes at déjeuner time, à côté de l'été.\n";
    let saved: [Vec<u8>; 4] = [
        format!("\u{feff}{}", text.replace('\n', "\r\n")).into(),
        text.replace('\n', "\r").into(),
        "\u{feff}".encode_utf16().chain(text.encode_utf16()).flat_map(u16::to_le_bytes).collect(),
        text.chars().map(|letter| letter as u8).collect(),
    ];
    for bytes in saved {
        let sandbox = Sandbox::new(|_| Answer::text(MERGED));
        sandbox.write("docs/a.txt", bytes);
        run(&sandbox, "When does it close?", &[]).exits(0);
        assert!(sandbox.calls()[0].prompt.contains("1\tCafé hours\n2\t\n3\tThe café closes at déjeuner"));
    }
}

#[test]
fn secrets_and_hidden_files_are_not_shown_unless_they_are_named() {
    let sandbox = Sandbox::new(echo);
    let key = format!("-----BEGIN PRIVATE KEY-----\n{}\nfact-4.", "A".repeat(64));
    let token = format!("fact-7.\naws_secret_access_key: {}", "b".repeat(40));
    let files = [
        ("notes.txt", "fact-0."),
        (".env", "fact-1."),
        ("prod.env", "fact-2."),
        ("credentials.json", "fact-3."),
        ("backup", &key),
        ("secrets/db", "fact-5."),
        ("API_KEY.txt", "fact-6."),
        ("config.yaml", &token),
    ];
    files.iter().for_each(|(name, text)| sandbox.write(&format!("docs/{name}"), text));
    run(&sandbox, "What is the fact?", &[]).exits(0);
    sandbox.ganger(&["run", "What is the fact?", "docs/prod.env"]).exits(0);
    assert_eq!(facts_shown(&sandbox), [[0], [2]]);
}

#[test]
fn the_memory_and_the_user_are_offered_only_where_they_are_of_use() {
    let offered = |options: &[&str]| {
        let sandbox = with_docs(Sandbox::new(echo));
        run(&sandbox, "Tidy up", &[&["--single"], options].concat()).exits(0);
        let tools = sandbox.calls().remove(0).tools;
        Value::from_iter(
            tools.into_iter().filter(|tool| !tool.contains("file") && !tool.contains("passages")),
        )
    };
    assert_eq!(offered(&[]), json!([]));
    assert_eq!(offered(&["--pool", "ours"]), json!(["recall", "remember"]));
    assert_eq!(offered(&["--allow", "write"]), json!(["ask_user"]));
}

#[test]
fn a_later_task_and_the_search_see_what_an_earlier_one_wrote() {
    let tasks = json!([
        {"id": "a", "role": "coder", "prompt": "Write it down", "files": ["docs/new.txt"]},
        {"id": "b", "prompt": "Find the windmill", "needs": ["a"]},
    ]);
    let sandbox = with_docs(Sandbox::new(splitting(json!({"tasks": tasks}), |call| match call.number {
        1 => Answer::tools(&[(
            "write_file",
            json!({"path": "docs/new.txt", "content": "The windmill: fact-9."}),
        )]),
        2 => Answer::text("Done."),
        _ => echo(call),
    })));
    run(&sandbox, "Note it and find it", &["--allow", "write"]).exits(0).prints("fact-9.");
}
