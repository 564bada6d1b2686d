//! The library's set-up, and the calls that do a whole job.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use ganger::{
    ErrorKind, Failure, FailureKind, Gang, Grants, Message, ModelSettings, Role, Task, TaskStatus, ToolCall,
    tool,
};
use serde::Deserialize;
use serde_json::json;

use crate::jobs::{MERGED, REQUEST, marks};
use crate::library_model::*;
use crate::sandbox::Sandbox;

#[tokio::test]
async fn one_call_splits_works_and_merges_with_each_seat_on_its_own_settings() {
    let (lead, hand) = (Scripted::new("lead", diligent), Scripted::new("hand", diligent));
    let gang =
        Gang::builder().model(lead.settings().max_tokens(300)).worker(hand.settings().temperature(0.5));
    let answer = gang.build().await.unwrap().run(REQUEST).await.unwrap();

    assert_eq!((answer.to_string().as_str(), answer.spent.calls, answer.spent.cost_usd), (MERGED, 5, None));
    assert_eq!(hand.items(), [0, 1, 2]);
    assert!(hand.requests().iter().all(|call| (call.temperature, call.max_tokens) == (Some(0.5), Some(300))));
    let [split, merge] = &lead.requests()[..] else { panic!("the supervisor makes two calls") };
    assert_eq!(split.temperature, None);
    assert_eq!(marks(prompt(merge), "result"), [0, 1, 2]);
}

#[tokio::test]
async fn an_invalid_set_up_is_an_error_at_build_time() {
    let own = || Scripted::new("own", diligent).settings();
    let sound = || Gang::builder().model(own());
    for (builder, fault) in [
        (sound().workers(0), "`workers` cannot be `0`"),
        (sound().budget_usd(f64::NAN), "`budget` cannot be"),
        (sound().budget_usd(1.0), "needs a price"),
        (sound().supervisor(ModelSettings::default().temperature(9.0)), "`supervisor.temperature`"),
        (sound().named_worker("a", ModelSettings::default().max_tokens(0)), "a.max_tokens"),
        (sound().named_worker("a", "own").named_worker("a", "own"), "cannot be called `a`"),
        (sound().fallback(ModelSettings::default()), "no model"),
        (sound().worker(own()), "two models are called `own`"),
        (sound().model("nobody:nothing"), "nobody"),
        (sound().role(Role::new("critic", "", "").tools(["raed_file"])), "raed_file"),
        (sound().path("no/such/folder"), "no/such/folder"),
    ] {
        let error = builder.build().await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Usage);
        assert!(error.to_string().contains(fault), "{error}");
    }
}

#[derive(Debug, PartialEq, Deserialize, schemars::JsonSchema)]
struct Label {
    stars: usize,
}

#[tokio::test]
async fn map_gives_a_typed_result_or_a_failure_for_each_item_in_order() {
    let model = Scripted::new("own", |request| match item(request) {
        Some(1) => say(request, r#"{"stars": "many"}"#),
        n => say(request, json!({"stars": n}).to_string()),
    });
    let gang = Gang::builder().model(model.settings()).build().await.unwrap();
    let reviews = rows(3).into_iter().map(|body| json!({"body": body}));
    let labels = gang.map::<Label>("Rate {{body}}", reviews).await.unwrap();

    assert_eq!((&labels[0], &labels[2]), (&Ok(Label { stars: 0 }), &Ok(Label { stars: 2 })));
    assert_eq!(labels[1].as_ref().unwrap_err().task, "row-1");
    assert_eq!(model.requests()[0].schema.as_ref().unwrap()["required"], json!(["stars"]));

    let calls = model.requests().len();
    assert!(gang.map::<Label>("Rate {{text}}", rows(0)).await.unwrap().is_empty());
    assert_eq!(gang.map::<Label>("Rate {{bdy}}", rows(1)).await.unwrap_err().kind(), ErrorKind::Usage);
    assert_eq!(model.requests().len(), calls);
}

#[tokio::test]
async fn functions_are_retried_gathered_and_never_reused() {
    let tries = Arc::new(AtomicUsize::new(0));
    let counted = Arc::clone(&tries);
    let model = Scripted::new("own", diligent);
    let gang = Gang::builder()
        .model(model.settings())
        .function("double", move |n: u32| {
            let is_first = counted.fetch_add(1, SeqCst) == 0;
            async move { if is_first { Err(Failure::new(FailureKind::Passing, "busy")) } else { Ok(2 * n) } }
        })
        .function("sum", |numbers: Vec<u32>| async move { Ok(numbers.iter().sum::<u32>()) });
    let gang = gang.build().await.unwrap();
    let tasks = [
        Task::function("a", "double", 100),
        Task::function("b", "double", 11),
        Task::gather("total", "sum").needs(["a", "b"]),
        Task::prompt("tell", "Do item-7.").needs(["total"]),
        Task::function("misfit", "double", "text"),
    ];

    let job = gang.submit(tasks.clone()).await.unwrap();
    let answer = job.aggregate().await.unwrap();
    assert_eq!(job.tasks().await.unwrap()[2].output, Some(json!(222)));
    assert!(prompt(&model.requests()[0]).contains("222") && answer.text.contains("result-7."));
    assert!(answer.failures[0].to_string().starts_with("misfit: its input does not fit"));
    assert_eq!(tries.load(SeqCst), 3);

    gang.submit(tasks).await.unwrap().execute().await.unwrap();
    assert_eq!(tries.load(SeqCst), 5);
}

#[tokio::test]
async fn unsound_tasks_are_refused_before_any_runs() {
    let gang = Gang::builder().model(Scripted::new("own", diligent).settings()).build().await.unwrap();
    let task = |name: &str| Task::prompt(name, "Work.");
    for (tasks, fault) in [
        (vec![], "needs a task"),
        (vec![task("a"), task("a")], "two tasks"),
        (vec![task("a").needs(["b"])], "unknown task"),
        (vec![task("a").needs(["b"]), task("b").needs(["a"])], "cycle"),
        (vec![task("a").role("poet")], "no role"),
        (vec![task("a").worker("nobody")], "no worker"),
        (vec![Task::gather("a", "missing")], "no function"),
    ] {
        let error = gang.submit(tasks).await.unwrap_err();
        assert!(error.to_string().contains(fault), "{error}");
    }
    assert!(gang.jobs().await.unwrap().is_empty());
}

#[derive(Deserialize, schemars::JsonSchema)]
struct Lookup {
    word: String,
}

#[tokio::test]
async fn a_worker_in_a_role_of_our_own_calls_a_tool_of_our_own() {
    let model = Scripted::new("own", |request| match request.messages.last() {
        Some(Message::ToolResult(result)) => say(request, &result.text),
        _ => Ok(say(request, "")?.with_tool_calls([ToolCall::new("1", "shout", json!({"word": "hello"}))])),
    });
    let shout = tool("shout", "Shouts.", |Lookup { word }, caller| async move {
        Ok(format!("{} from {}", word.to_uppercase(), caller.task))
    });
    let gang =
        Gang::builder().model(model.settings()).tool(shout).role(Role::new("crier", "cries", "Be loud."));
    let gang = gang.build().await.unwrap();
    let job = gang.submit([Task::prompt("greet", "Greet.").role("crier")]).await.unwrap();
    job.execute().await.unwrap();

    let task = &job.tasks().await.unwrap()[0];
    assert_eq!((task.status, &task.output), (TaskStatus::Succeeded, &Some(json!("HELLO from greet"))));
    assert_eq!(model.requests()[0].system.as_deref(), Some("Be loud."));
}

#[tokio::test]
async fn workers_read_their_paths_but_never_start_a_copy_of_the_program() {
    let folder = tempfile::tempdir().unwrap();
    let [notes, paper] = ["notes.txt", "paper.pdf"].map(|name| folder.path().join(name));
    std::fs::write(&notes, "It rains.").unwrap();
    std::fs::write(&paper, "%PDF-1.4\n").unwrap();
    let calls =
        [("1", notes), ("2", paper)].map(|(id, path)| ToolCall::new(id, "read_file", json!({"path": path})));
    let model = Scripted::new("own", move |request| match request.messages.len() {
        1 => Ok(say(request, "")?.with_tool_calls(calls.clone())),
        _ => say(request, "Done."),
    });
    let gang = Gang::builder().model(model.settings()).path(folder.path()).build().await.unwrap();
    gang.delegate("Read them.", 1).await.unwrap().execute().await.unwrap();

    let seen = Vec::from_iter(model.requests()[1].messages.iter().map(Message::text)).join("\n");
    assert!(seen.contains("It rains.") && seen.contains("not set up to read"), "{seen}");
}

#[tokio::test]
async fn the_command_shows_a_programs_jobs() {
    let sandbox = Sandbox::new(crate::jobs::diligent);
    let gang = Gang::builder().model(Scripted::new("own", diligent).settings()).store(sandbox.store());
    let gang = gang.build().await.unwrap();
    let answer = gang.run(REQUEST).await.unwrap();
    assert_eq!(sandbox.status()["run"], answer.job);
    sandbox.ganger(&["result", "last"]).exits(0).prints(MERGED);

    gang.map::<String>("Label {{text}}", [json!({"text": "item-1."})]).await.unwrap();
    sandbox.ganger(&["result", "last", "-o", "out.csv"]).exits(0);
    assert!(sandbox.read("out.csv").contains("result-1"));
    sandbox.ganger(&["resume", "last"]).exits(2).says("Gang::resume");
}

#[tokio::test]
async fn a_function_that_says_it_was_interrupted_uses_up_its_retries() {
    let fail =
        async |(): ()| Err::<(), _>(ganger::Failure::new(ganger::FailureKind::Interrupted, "a signal came"));
    let gang =
        Gang::builder().model(Scripted::new("own", diligent).settings()).function("fail", fail).retries(1);
    let job = gang.build().await.unwrap().submit([Task::function("a", "fail", ())]).await.unwrap();
    assert_eq!(soon(job.execute()).await.unwrap().failed, 1);
    assert_eq!(job.tasks().await.unwrap()[0].attempts, 2);
}

#[tokio::test]
async fn a_worker_writes_only_with_the_grant() {
    for grants in [Grants::default(), Grants::default().with_write()] {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("new.txt");
        let write = ToolCall::new("1", "write_file", json!({"path": file, "content": "made"}));
        let model = Scripted::new("own", move |request| match request.messages.last() {
            Some(Message::ToolResult(result)) => say(request, &result.text),
            _ => Ok(say(request, "")?.with_tool_calls([write.clone()])),
        });
        let gang =
            Gang::builder().model(model.settings()).path(folder.path()).grants(grants).build().await.unwrap();
        gang.submit([Task::prompt("make", "Make it.").role("coder")]).await.unwrap().execute().await.unwrap();
        assert_eq!(file.exists(), grants.write);
    }
}
