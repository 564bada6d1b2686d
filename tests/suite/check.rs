//! `ganger check`, and the schema of job files.

use std::fs::File;

use serde_json::{Value, json};

use crate::process::Launch;
use crate::sandbox::Sandbox;

const SOUND: &str = r#"title = "Audit"
paths = ["{{target}}"]

[vars]
target = "."
kinds = ["style", "safety"]

[[task]]
id = "structure"
type = "layout"
command = "docker inspect --format '{{.Id}}' \"$GANGER_VAR_TARGET\""
timeout = 30
retries = 1
schema = { type = "object" }

[[task]]
id = "rows"
needs = ["structure"]
for_each = "{{target}}/rows.csv"
prompt = 'Label {{item.text}} as {{"label": 1}}'

[[task]]
id = "review"
needs = ["rows"]
role = "code_analysis"
model = "openai:other"
for_each = "results.structure.modules"
prompt = "Review {{item}} ({{index}}) for {{vars.kinds}}."
timeout = "5m"
fields = "risk: low|high"

[merge]
needs = ["review"]
prompt = "Report on {{results.structure}}."
"#;

fn sandbox() -> Sandbox {
    Sandbox::new(|_| panic!("a check asked a model")).with_rows(2)
}

/// Each fault as `LINE:COLUMN message (hint)`.
#[track_caller]
fn faults(sandbox: &Sandbox, job: &str) -> Vec<String> {
    sandbox.write("job.toml", job);
    let report = sandbox.bare(&["check", "job.toml", "--json"]).finish().exits(1).json();
    assert_eq!(report["ok"], false);
    let show = |fault: &Value| {
        let [message, hint] = ["message", "hint"].map(|key| fault[key].as_str().unwrap());
        format!("{}:{} {message} ({hint})", fault["line"], fault["column"])
    };
    report["faults"].as_array().unwrap().iter().map(show).collect()
}

#[test]
fn a_sound_job_is_described_with_no_model_and_no_store() {
    let sandbox = sandbox();
    sandbox.write("job.toml", format!("\u{feff}{}", SOUND.replace('\n', "\r\n")));
    let checked = sandbox.bare(&["check", "job.toml"]).finish().exits(0);
    assert_eq!(checked.stdout, "job.toml is sound: 3 tasks (1 command, 2 prompts) and a merge\n");
    let piped =
        sandbox.bare(&["check", "-", "--json"]).stdin(File::open(sandbox.path("job.toml")).unwrap()).finish();
    assert_eq!(piped.exits(0).json(), json!({"ok": true, "faults": []}));
    assert!(!sandbox.store().exists());
    sandbox.ganger(&["check", "absent.toml"]).exits(2).says("there is no file absent.toml");
}

#[test]
fn one_mistake_is_one_fault() {
    let sandbox = sandbox();
    let mut wrong = Vec::new();
    for (sound, mistaken, place, words) in [
        ("[[task]]", "[[tasks]]", "8:3", "did you mean `[[task]]`?"),
        ("[vars]", "[var]", "4:2", "did you mean `vars`?"),
        ("[merge]", "[[merge]]", "32:1", "under the heading [merge]"),
        ("needs = [\"rows\"]", "depends_on = [\"rows\"]", "24:1", "did you mean `needs`?"),
        ("needs = [\"rows\"]", "needs = \"rows\"", "24:9", "needs = [\"rows\"]"),
        ("[\"rows\"]", "[\"rosw\"]", "24:10", "did you mean `rows`?"),
        ("[\"rows\"]", "[\"rows\", \"rows\"]", "24:18", "twice"),
        ("[\"rows\"]", "[]", "27:12", "add \"structure\" to its `needs`"),
        ("retries = 1", "needs = [\"review\"]", "13:9", "`structure`, `rows`, `review`"),
        ("retries = 1", "retries = -1", "13:11", "a whole number"),
        ("retries = 1", "role = \"coder\"", "13:8", "only for a task with a `prompt`"),
        ("retries = 1", "prompt = \"Hi\"", "13:10", "both"),
        ("retries = 1", "agent = \"codex\"", "13:9", "only for a task with a `prompt`"),
        ("retries = 1", "fields = \"a\"", "14:10", "`fields` and `schema`"),
        ("id = \"rows\"", "di = \"rows\"", "17:1", "did you mean `id`?"),
        ("prompt = 'Label", "promt = 'Label", "20:1", "did you mean `prompt`?"),
        ("for_each = \"results", "foreach = \"results", "27:1", "did you mean `for_each`?"),
        ("for_each = \"{{target}}/rows.csv\"", "", "20:17", "without `for_each`"),
        ("{{target}}/rows.csv", "later.csv", "19:12", "print its list instead"),
        ("{{target}}/rows.csv", "-", "19:12", "cannot read stdin"),
        ("{{target}}/rows.csv", "knids", "19:12", "did you mean `kinds`?"),
        ("{{target}}/rows.csv", "target", "19:12", "is not a list"),
        ("[\"{{target}}\"]", "[\"{{target}}/gone\"]", "2:10", "there is no file ./gone"),
        ("{{vars.kinds}}", "\\t{{kind}}", "28:45", "did you mean `kinds`?"),
        ("{{results.structure}}", "{{results.structur}}", "34:21", "did you mean `structure`?"),
        ("{{.Id}}", "{{target}}", "11:37", "\"$GANGER_VAR_TARGET\""),
        ("{{.Id}}", "{{item.x}}", "11:37", "\"$GANGER_ITEM\""),
        (
            "{{.Id}}",
            "{{results.a-b}}",
            "11:37",
            "\"$GANGER_RESULT_A_B\", or the file \"$GANGER_RESULTS/a-b\"",
        ),
        ("{{.Id}}", "\\u0000", "11:11", "NUL"),
        ("code_analysis", "code-analysis", "25:8", "did you mean `code_analysis`?"),
        ("\"5m\"", "\"soon\"", "29:11", "such as 90s"),
        ("low|high", "itn", "30:10", "`fields`: `risk` has the unknown type"),
        ("\"object\"", "\"thing\"", "14:10", "not a usable JSON Schema"),
        ("\"Report on {{results.structure}}.\"", "\" \"", "34:10", "`prompt` is empty"),
        ("target = \".\"", "target = { a = 1 }", "5:10", "cannot be a table"),
        ("target = \".\"", "target = \".\"\nTARGET = 1", "6:1", "GANGER_VAR_TARGET"),
        ("target = \".\"", "target = \".\"\nitem = 1", "6:1", "cannot be called `item`"),
        ("[merge]", "[[task]]\ncommand = 'ls'\n[merge]", "32:1", "has no `id`"),
        ("[merge]", "[[task]]\nid = 'x'\n[merge]", "32:1", "nothing to do"),
        ("[merge]", "[[task]]\nid = 'rows'\ncommand = 'ls'\n[merge]", "33:6", "an earlier task"),
        ("[merge]", "[[task]]\nid = 'Rows'\ncommand = 'ls'\n[merge]", "33:6", "GANGER_RESULT_ROWS"),
        ("[merge]", "[[task]]\nid = 'a b'\ncommand = 'ls'\n[merge]", "33:6", "cannot be `a b`"),
        ("[merge]", "[[task]]\nid = 'merge'\ncommand = 'ls'\n[merge]", "33:6", "taken by [merge]"),
        ("id = \"structure\"", "id = \"structure", "9:", "not TOML"),
        ("target = \".\"", "target = here", "5:", "not TOML"),
        ("[\"rows\"]", "[\"rows\"", "24:", "clos"),
        ("prompt = 'Label", "prompt = '''Label", "20:", "never closed"),
        ("[[task]]\nid = \"rows\"", "[[task]\nid = \"rows\"", "16:", "not TOML"),
        ("{{.Id}}", "\\d", "11:", "backslash"),
        ("retries = 1", "timeout = 1", "13:1", "each key once"),
        (SOUND, "", "1:1", "has no task"),
        (SOUND, "[task]\nid = 'a'\ncommand = 'ls'", "1:1", "double brackets"),
    ] {
        let found = faults(&sandbox, &SOUND.replace(sound, mistaken));
        if !matches!(&found[..], [only] if only.starts_with(place) && only.contains(words)) {
            wrong.push((mistaken, found));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn every_fault_is_shown_at_its_line_even_past_broken_syntax() {
    let sandbox = sandbox();
    let job = SOUND.replace("\"layout\"", "layout").replace("timeout = \"5m\"", "timout = \"5m\"");
    sandbox.write("job.toml", job.replace("[\"structure\"]", "[\"é\", \"strcture\"]"));
    let checked = sandbox.ganger(&["check", "job.toml", "--var", "targte=src"]).exits(1);
    let places = Vec::from_iter(checked.stderr.lines().filter_map(|line| line.trim().strip_prefix("--> ")));
    assert_eq!(places, ["job.toml:10:8", "job.toml:18:10", "job.toml:18:15", "job.toml:29:1"]);
    checked.says("29 | timout = \"5m\"").says("help: did you mean `target`?").says("job.toml has 5 faults");
}

#[test]
fn the_text_of_the_file_stays_inert() {
    let sandbox = sandbox();
    sandbox.write("job.toml", "\"\\u001b[2J\\u009b\" = 1\n[[task]]\nid = '\u{1b}[31m\u{9b}'\n");
    let checked = sandbox.ganger(&["check", "job.toml"]).exits(1).says("␛[2J").says("␛[31m");
    assert!(!checked.stderr.contains(['\u{1b}', '\u{9b}']));
}

#[test]
fn roles_and_schemas_come_from_the_users_files() {
    let sandbox = sandbox();
    sandbox.write("jobs/a.toml", "[[task]]\nid = 'a'\nprompt = 'Hi'\nrole = 'poet'\nschema = 'form.json'");
    sandbox.write("form.json", "{}");
    sandbox.ganger(&["check", "jobs/a.toml"]).exits(1).says("no role `poet`").says("no file jobs/form.json");
    sandbox.write("jobs/form.json", "{}");
    sandbox.write("poet.md", "---\nname: poet\ndescription: Writes verse\n---\nRhyme.\n");
    sandbox.ganger(&["check", "jobs/a.toml", "--role-files", "poet.md"]).exits(0);
}

#[test]
fn a_chain_of_thousands_of_tasks_is_checked() {
    let sandbox = sandbox();
    let task = |n: usize| {
        format!("[[task]]\nid = 't{n}'\nneeds = ['t{}']\nprompt = '{{{{results.t{}}}}}'\n", n - 1, n / 2)
    };
    let job = format!("[[task]]\nid = 't0'\ncommand = 'ls'\n{}", String::from_iter((1..5000).map(task)));
    sandbox.write("job.toml", &job);
    sandbox.ganger(&["check", "job.toml"]).exits(0).prints("5,000 tasks");
    assert_eq!(faults(&sandbox, &job.replace("needs = ['t", "needs = ['x")).len(), 4999);
}

#[test]
fn the_schema_accepts_a_sound_job_and_rejects_a_misspelt_key() {
    let schema = sandbox().ganger(&["check", "--schema"]).exits(0).json();
    let is_valid = |job: &str| jsonschema::is_valid(&schema, &toml::from_str(job).unwrap());
    assert!(is_valid(SOUND));
    for (sound, mistaken) in
        [("title", "titel"), ("retries", "retrys"), ("needs = [\"review", "need = [\"review")]
    {
        assert!(!is_valid(&SOUND.replace(sound, mistaken)), "{mistaken}");
    }
}
