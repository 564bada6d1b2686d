use serde_json::json;

use super::*;
use crate::agent::cli::CliInvocation;

/// The arguments, the variables and the text of the files, all in one.
fn invoked(name: &str, grants: Grants, schema: Option<&Value>) -> String {
    let task_scratch = tempfile::tempdir().unwrap();
    let turn = AgentTurn {
        team: None,
        prompt: "",
        model: Some("m"),
        reasoning_effort: None,
        folder: task_scratch.path(),
        paths: &[],
        grants,
        users_checkout: None,
        schema,
        args: &[],
        conversation: None,
        task_scratch: task_scratch.path(),
        lock: PathBuf::new(),
        variables: vec![("OPENCODE_CONFIG_CONTENT".into(), r#"{"share":"disabled"}"#.into())],
        timeout: Duration::ZERO,
        idle_timeout: Duration::ZERO,
    };
    let own = ["--own".to_owned()];
    let mut call = CliInvocation::new(&turn, Some("old"), &own);
    (cli(name).invoke)(&mut call).unwrap();
    let words = call.arguments().into_iter().chain(call.variables.into_iter().map(|(_, value)| value));
    let files = task_scratch
        .path()
        .read_dir()
        .unwrap()
        .map(|file| std::fs::read_to_string(file.unwrap().path()).unwrap());
    words.map(|word| word.into_string().unwrap()).chain(files).collect::<Vec<_>>().join(" ")
}

#[test]
fn writing_is_denied_unless_granted() {
    for (name, denial) in [
        ("codex", "--sandbox read-only"),
        ("gemini", "\"replace\"]\ndecision = \"deny\""),
        ("copilot", "--deny-tool=write"),
        ("claude", "--tools=Read,Glob,Grep "),
        ("opencode", r#""edit":"deny""#),
    ] {
        assert!(invoked(name, Grants::default(), None).contains(denial), "{name}");
        assert!(!invoked(name, Grants::default().with_write(), None).contains(denial), "{name}");
    }
}

#[test]
fn the_users_own_arguments_and_settings_are_kept() {
    assert!(invoked("codex", Grants::default(), None).ends_with("--own resume old -"));
    assert!(invoked("opencode", Grants::default(), None).contains(r#"{"share":"disabled","agent":"#));
}

#[test]
fn a_schema_that_a_cli_cannot_take_is_left_to_the_prompt() {
    let loose = json!({ "type": "object", "properties": { "ok": { "type": "boolean" } } });
    let mut strict = loose.clone();
    strict["required"] = json!(["ok"]);
    for (schema, takers) in
        [(strict, [true, true]), (loose, [false, true]), (json!({ "type": "string" }), [false, false])]
    {
        let takes = |name| invoked(name, Grants::default(), Some(&schema)).contains("-schema=");
        assert_eq!(["codex", "claude"].map(takes), takers, "{schema}");
    }
}

#[test]
fn names_are_looked_up_among_built_in_and_configured_agents() {
    let config = "empty = {}\nmine.command = ['cat']\ngemini.format = 'acp'\ncodex.command = ['/no/codex']";
    let configured = toml::from_str(config).unwrap();
    let named = |name| Agent::named(name, &configured);
    assert_eq!(named("cluade").unwrap_err().hint(), Some("did you mean `claude`?"));
    assert!(named("empty").unwrap_err().to_string().contains("no command"));
    assert_eq!(named("mine").unwrap().format, AgentFormat::Text);
    assert_eq!(
        ["gemini", "codex", "claude"].map(|name| named(name).unwrap().is_built_in),
        [false, true, true]
    );
    assert!(named("codex").unwrap().locate().unwrap_err().to_string().contains("/no/codex"));
    assert_eq!(named("opencode").unwrap().listed_name("openai/gpt-5"), "openai:gpt-5");
}
