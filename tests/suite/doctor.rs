//! `ganger doctor`.

use serde_json::json;

use crate::process::Launch;
use crate::sandbox::Sandbox;
use crate::stand_in::Answer;

const KEY: &str = "sk-dummy-0123456789";

#[test]
fn says_where_each_setting_came_from_and_which_keys_are_set_but_not_what_they_are() {
    let sandbox = Sandbox::new(|_| Answer::text("OK"));
    sandbox.write_user_config("temperature = 1\nworkers = 3\n");
    let doctor = |form: &[&str]| {
        let mut command = sandbox.command(&[&["doctor", "-j", "7"], form].concat());
        command.env("OPENAI_API_KEY", KEY).finish().exits(0)
    };

    let report = doctor(&["--json"]).json();
    let setting =
        |key| report["settings"].as_array().unwrap().iter().find(|setting| setting["key"] == key).unwrap();
    assert_eq!(*setting("workers"), json!({"key": "workers", "value": "7", "source": "--workers"}));
    assert_eq!(setting("model")["source"], "GANGER_MODEL");
    assert!(setting("temperature")["source"].as_str().unwrap().ends_with("config.toml"));
    assert_eq!(setting("retries")["source"], "default");
    assert_eq!([&report["keys"]["OPENAI_API_KEY"], &report["keys"]["ANTHROPIC_API_KEY"]], [true, false]);
    assert_eq!(sandbox.calls().len(), 1);

    let text = doctor(&[]).stdout;
    assert!(
        text.contains("keys set: OPENAI_API_KEY\n") && text.contains("openai:stand-in: answered"),
        "{text}"
    );
    assert!(!text.contains(KEY) && !report.to_string().contains(KEY));
}

#[test]
fn reports_a_wrong_key_and_a_broken_store_together() {
    let sandbox = Sandbox::new(|_| Answer::error(401, "Incorrect API key provided"));
    std::fs::create_dir(sandbox.store()).unwrap();
    std::fs::write(
        sandbox.store().join("ganger.db"),
        "not a database, though long enough to be taken for one",
    )
    .unwrap();
    let text = sandbox.ganger(&["doctor"]).exits(1).stdout;
    assert!(text.contains("FAILED  store") && text.contains("Incorrect API key"), "{text}");
}

#[cfg(feature = "local")]
#[test]
fn never_downloads_the_embedded_model() {
    let sandbox = Sandbox::new(|_| Answer::text("OK"));
    assert!(sandbox.bare(&["doctor"]).finish().exits(0).stdout.contains("not downloaded yet"));
}

#[test]
fn never_prints_a_password_in_an_address() {
    let sandbox = Sandbox::new(|_| Answer::text("OK"));
    let address = sandbox.base_url().replace("//", "//me:hunter2@");
    let text = sandbox.ganger(&["doctor", "--base-url", &address]).exits(1).stdout;
    assert!(text.contains("base_url") && !text.contains("hunter2"), "{text}");
}
