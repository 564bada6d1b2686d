//! A plan's folder, and the page in it.

use std::fs;

use serde_json::{Value, json};

use crate::plan::{Draft, markdown};

fn draft(plan: Value) -> Draft {
    Draft { plan: serde_json::from_value(plan).unwrap(), specs: [("a".into(), "Do it.\n".into())].into() }
}

fn with_spec(path: &str) -> Draft {
    draft(json!({"version": 1, "mine": [1], "subtasks": [{"id": "a", "title": "A", "spec": path, "x": 2}]}))
}

#[test]
fn what_is_written_reads_back_and_is_not_written_twice() {
    let folder = tempfile::tempdir().unwrap();
    let mut draft = with_spec("specs/a.md");
    draft.write(folder.path()).unwrap();
    assert_eq!(Draft::read(folder.path()).unwrap(), draft);
    let handles = || {
        ["specs/a.md", "plan.json"]
            .map(|name| same_file::Handle::from_path(folder.path().join(name)).unwrap())
    };
    let before = handles();
    draft.plan.title = Some("New".into());
    draft.write(folder.path()).unwrap();
    let after = handles();
    assert!(before[0] == after[0] && before[1] != after[1]);
    assert!(fs::read_to_string(folder.path().join("PLAN.md")).unwrap().starts_with("# New\n"));
}

#[cfg(unix)]
#[test]
fn nothing_is_written_if_a_spec_would_leave_the_folder() {
    let root = tempfile::tempdir().unwrap();
    let folder = root.path().join("plan");
    fs::create_dir(&folder).unwrap();
    std::os::unix::fs::symlink("..", folder.join("link")).unwrap();
    for path in ["../a.md", root.path().join("a.md").to_str().unwrap(), "link/new/a.md", "./plan.json"] {
        with_spec(path).write(&folder).unwrap_err();
        assert_eq!([root.path(), &folder].map(|each| fs::read_dir(each).unwrap().count()), [1, 1], "{path}");
    }
}

#[test]
fn the_page_shows_whatever_exists() {
    let early = markdown::page(&draft(
        json!({"version": 1, "subtasks": [], "request": "Add login", "clarification": 7,
        "discovery": {"findings": "Uses `Vec<u8>`.", "questions": [{"question": "Expiry?", "suggested_answer": "1h"}, [null, {}], [3]]}}),
    ));
    for part in [
        "## Request\n\nAdd login",
        "Uses `Vec<u8>`.",
        "- **Question:** Expiry?\n  - **Suggested answer:** 1h",
        "\n7\n",
    ] {
        assert!(early.contains(part), "{part} in {early}");
    }
    assert!(!early.contains("## Contracts") && !early.contains("Open issues"));

    let late = markdown::page(&draft(
        json!({"version": 1, "contracts": [{"id": "C", "signature": "f() -> A<B>"}],
        "criteria": [{"id": "AC", "text": "Works"}],
        "subtasks": [{"id": "a", "title": "x | y", "provides": ["C"], "spec": "a (1).md"}, {"id": "end", "title": "\"]\n%%", "needs": ["a"], "uses": ["C"]}]}),
    ));
    for part in [
        "```\nf() -> A<B>\n```",
        "| [a](a%20%281%29.md) | x \\| y |",
        "n1[\"end: #34;#93; #37;#37;\"]\n    n0 --> n1",
        "1. a\n2. end",
        "| C | a | end |",
        "- `uncovered_criterion`",
    ] {
        assert!(late.contains(part), "{part} in {late}");
    }
}

#[test]
fn the_plans_text_is_never_an_image_or_html() {
    let text = "![x](http://a.test/x) \\![x][y] <img src=x> ``<b>` a`<i>` `|<u>`\n[y]: http://a.test\n> ```\n<script>";
    let page = markdown::page(&draft(
        json!({"version": 1, "title": text, "request": text, "discovery": {text: [text, {text: text}]},
        "contracts": [{"id": text, "about": text}], "criteria": [{"id": text, "text": text}],
        "review": {"summary": text, "issues": [{"subtasks": [], "message": text}]},
        "subtasks": [{"id": text, "title": text, "needs": [text]}]}),
    ));
    assert!(page.contains("&lt;img") && !page.contains("![") && !page.contains("\n[y]"), "{page}");
    let unescaped = page.replace("\\\\", "").replace("\\`", "");
    for line in unescaped.lines() {
        assert!(line.split('`').step_by(2).all(|outside_code| !outside_code.contains('<')), "{line}");
    }
}
