//! The user's own templates in place of the built-in prompts.

use crate::jobs::*;
use crate::process::Launch;
use crate::sandbox::Sandbox;
use crate::stand_in::Answer;

const SINGLE: [&str; 3] = ["run", REQUEST, "--single"];

fn last_request(sandbox: &Sandbox) -> String {
    sandbox.calls().last().unwrap().body.to_string()
}

#[test]
fn the_flag_the_variable_a_config_and_the_users_own_folder_each_replace_a_prompt() {
    let sandbox = Sandbox::new(|_| Answer::text("done"));
    for folder in ["flag", "variable", "conf/keyed", "../home/.config/ganger/prompts"] {
        sandbox.write(&format!("{folder}/subtask.md"), format!("\u{feff}From {folder}: {{{{ brief }}}}\r\n"));
    }
    sandbox.write("flag/roles/general.md", "You are terse.");
    sandbox.write("flag/.DS_Store", [0xff]);
    sandbox.write("conf/my.toml", "prompts = 'keyed'");
    let asks = |options: &[&str], variable, folder| {
        sandbox.command(&[&SINGLE, options].concat()).env("GANGER_PROMPTS", variable).finish().exits(0);
        assert!(
            last_request(&sandbox).contains(&format!("{folder}: {REQUEST}")),
            "{}",
            last_request(&sandbox)
        );
    };
    asks(&[], "", "prompts");
    asks(&["--config", "conf/my.toml"], "", "keyed");
    asks(&["--config", "conf/my.toml"], "variable", "variable");
    asks(&["--prompts", "flag"], "variable", "flag");
    assert!(last_request(&sandbox).contains("You are terse."));

    sandbox.write("ganger.toml", "prompts = 'flag'");
    sandbox.ganger(&SINGLE).exits(2).says("may not set `prompts`");
}

#[test]
fn a_faulty_folder_is_refused_before_anything_is_asked() {
    for (file, text, fault, hint) in [
        (
            "merge.md",
            "Merge.\n\n{% if is_final %}\n{{ request }",
            "merge.md:4: syntax error",
            "ganger prompts merge",
        ),
        (
            "merge.md",
            "No reqest here.\n{{ reqest }}",
            "merge.md:2: the prompt `merge` has no variable",
            "`request`",
        ),
        ("roles/coder.md", "{{ task }}", "coder.md:1:", "no variables"),
        ("marge.md", "Merge.", "marge.md: there is no prompt", "did you mean `merge`"),
        ("coder.md", "Code.", "there is no prompt", "did you mean `roles/coder`"),
        ("merge.txt", "Merge.", "not a .md file", "merge.md"),
        ("merge.md", "\n", "is empty", "ganger prompts merge"),
    ] {
        let sandbox = Sandbox::new(diligent);
        sandbox.write(&format!("mine/{file}"), text);
        sandbox.ganger(&["run", REQUEST, "--prompts", "mine"]).exits(2).says(fault).says(hint);
        assert!(sandbox.calls().is_empty() && sandbox.runs().is_empty());
    }
    Sandbox::new(diligent).ganger(&["run", REQUEST, "--prompts", "absent"]).exits(2).says("no folder");
}

#[test]
fn a_runaway_template_is_stopped() {
    let sandbox = Sandbox::new(diligent);
    let loops = "{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}";
    sandbox.write("mine/subtask.md", loops);
    let run = sandbox.command(&SINGLE).args(["--prompts", "mine"]).finish();
    run.exits(2).says("subtask.md").says("too many steps");
    assert!(sandbox.calls().is_empty());
}

#[test]
fn resume_finds_the_folder_from_anywhere() {
    let sandbox = Sandbox::new(|_| refusal());
    sandbox.write("mine/subtask.md", "First: {{ brief }}");
    sandbox.write("elsewhere/other/subtask.md", "Other: {{ brief }}");
    sandbox.command(&SINGLE).env("GANGER_PROMPTS", "mine").finish().exits(1);
    sandbox.write("mine/subtask.md", "Edited: {{ brief }}");
    for (options, start) in [(&[][..], "Edited: "), (&["--prompts", "other"], "Other: ")] {
        sandbox
            .command(&["resume", "last"])
            .args(options)
            .current_dir(sandbox.path("elsewhere"))
            .finish()
            .exits(1);
        assert!(last_request(&sandbox).contains(start), "{}", last_request(&sandbox));
    }
}

#[test]
fn a_command_with_changed_templates_is_another_run() {
    let sandbox = Sandbox::new(|_| Answer::hang());
    for (number, (template, runs)) in
        [("A {{ brief }}", 1), ("A {{ brief }}", 1), ("B {{ brief }}", 2)].iter().enumerate()
    {
        sandbox.write("mine/subtask.md", template);
        let run = sandbox.command(&SINGLE).args(["--prompts", "mine"]).start();
        sandbox.provider.wait_for_calls(number + 1);
        run.kill();
        assert_eq!(sandbox.runs().len(), *runs);
    }
}

#[test]
fn every_built_in_prompt_is_listed_and_can_be_started_from() {
    let sandbox = Sandbox::new(diligent);
    let listed = sandbox.ganger(&["prompts"]).exits(0).prints("excerpts, is_final").stdout;
    assert!(!listed.contains("overridden"));
    for name in listed.lines().skip(1).map(|line| line.split(' ').next().unwrap()) {
        sandbox.write(&format!("mine/{name}.md"), sandbox.ganger(&["prompts", name]).exits(0).stdout);
    }
    assert_eq!(sandbox.read("mine/merge.md"), include_str!("../../prompts/merge.md"));
    let relisted = sandbox.ganger(&["prompts", "--prompts", "mine"]).exits(0).stdout;
    assert_eq!(relisted.matches("overridden by").count(), listed.lines().count() - 1);
    sandbox.ganger(&["prompts", "splitt"]).exits(2).says("did you mean `split`");
}
