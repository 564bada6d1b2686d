//! A job taken step by step: watched, reassigned, stopped, resumed and pruned.

use std::time::Duration;

use ganger::{ErrorKind, Event, Gang, Job, Memory, MemoryEntry, MemoryQuery, Progress, Reassignment, Status};

use crate::jobs::{MERGED, REQUEST, marks, results};
use crate::library_model::*;

fn counts(progress: Progress) -> [u64; 4] {
    [progress.active_workers, progress.pending, progress.succeeded, progress.failed]
}

async fn workers(job: &Job) -> Vec<String> {
    let describe = |worker: ganger::WorkerReport| {
        let tasks: Vec<_> = worker.tasks.into_iter().map(|task| task.name).collect();
        format!("{}: {}", worker.name, tasks.join(" "))
    };
    job.workers().await.unwrap().into_iter().map(describe).collect()
}

#[tokio::test]
async fn each_step_does_its_own_part_and_can_be_watched() {
    let (lead, hand) = (Scripted::new("lead", diligent), Scripted::new("hand", diligent).held());
    let gang = Gang::builder().supervisor(lead.settings()).worker(hand.settings()).workers(2);
    let job = gang.build().await.unwrap().delegate(REQUEST, 3).await.unwrap();
    let progress = job.progress().await.unwrap();
    assert_eq!((progress.status, counts(progress), hand.items()), (Status::Idle, [0, 3, 0, 0], vec![]));

    let mut events = job.subscribe();
    let (progress, ()) = tokio::join!(job.execute(), async {
        hand.wait_for_calls(2).await;
        assert_eq!(counts(job.progress().await.unwrap()), [2, 1, 0, 0]);
        assert_eq!(workers(&job).await, ["worker-1: t0", "worker-2: t1"]);
        hand.release();
    });
    assert_eq!((counts(progress.unwrap()), lead.requests().len()), ([0, 0, 3, 0], 1));
    let events = std::iter::from_fn(|| events.try_recv().ok());
    assert_eq!(events.filter(|event| matches!(event, Event::WorkerEnded { failure: None, .. })).count(), 3);

    assert_eq!(job.aggregate().await.unwrap().text, MERGED);
    assert_eq!(job.progress().await.unwrap().status, Status::Succeeded);
}

#[tokio::test]
async fn failed_tasks_go_to_another_worker_model_or_role_and_are_merged_in() {
    let [lead, good] = ["lead", "good"].map(|name| Scripted::new(name, diligent));
    let bad = Scripted::new("bad", refusing);
    let gang = Gang::builder().model(lead.settings());
    let gang = gang.named_worker("first", good.settings()).named_worker("second", bad.settings());
    let job = gang.build().await.unwrap().delegate(REQUEST, 4).await.unwrap();
    job.round_robin().await.unwrap();
    assert_eq!(workers(&job).await, ["first: t0 t2", "second: t1 t3"]);

    let partial = job.aggregate().await.unwrap();
    assert_eq!(Vec::from_iter(partial.failures.iter().map(|failure| &failure.task)), ["t1", "t3"]);
    assert_eq!((good.items(), bad.items()), (vec![0, 2], vec![1, 3]));

    let to = Reassignment::new;
    for (task, to) in [
        ("t0", to()),
        ("t9", to()),
        ("t1", to().worker("third")),
        ("t1", to().model("other")),
        ("t1", to().role("poet")),
    ] {
        assert_eq!(job.reassign(task, to).await.unwrap_err().kind(), ErrorKind::Usage);
    }
    job.reassign("t1", to().worker("first").role("code_analysis")).await.unwrap();
    job.reassign("t3", to().model("lead")).await.unwrap();
    assert!(job.aggregate().await.unwrap().failures.is_empty());

    assert_eq!((good.items(), lead.items()), (vec![0, 1, 2], vec![3]));
    assert_ne!(good.requests()[2].system, good.requests()[0].system);
    assert_eq!(marks(prompt(lead.requests().last().unwrap()), "result"), [0, 1, 2, 3]);
}

#[tokio::test]
async fn a_job_that_comes_to_nothing_is_an_error_that_says_why() {
    let gang = Gang::builder().model(Scripted::new("own", refusing).settings()).build().await.unwrap();
    for error in [gang.run(REQUEST).await.unwrap_err(), gang.delegate(REQUEST, 2).await.unwrap_err()] {
        assert_eq!(error.kind(), ErrorKind::Failed);
        assert!(error.to_string().contains("not my kind of work"), "{error}");
    }
}

#[tokio::test]
async fn dropping_a_step_stops_it_and_keeps_the_replies_in_flight() {
    let model = Scripted::new("own", diligent).held();
    let gang = Gang::builder().model(model.settings()).workers(2).build().await.unwrap();
    let job = gang.delegate_map::<String>("Label {{text}}", rows(6)).await.unwrap();
    tokio::select! {
        _ = job.execute() => panic!("the calls are held"),
        () = model.wait_for_calls(2) => model.release(),
    }
    soon(async { while job.progress().await.unwrap().status == Status::Running {} }).await;
    assert_eq!((counts(job.progress().await.unwrap()), model.items()), ([0, 4, 2, 0], vec![0, 1]));

    job.execute().await.unwrap();
    assert_eq!(model.items(), [0, 1, 2, 3, 4, 5]);
}

#[tokio::test]
async fn a_cancelled_job_starts_nothing_more() {
    let model = Scripted::new("own", diligent).held();
    let gang = Gang::builder().model(model.settings()).workers(1).build().await.unwrap();
    let job = gang.delegate_map::<String>("Label {{text}}", rows(3)).await.unwrap();
    let (executed, ()) = tokio::join!(job.execute(), async {
        model.wait_for_calls(1).await;
        let same = gang.resume(job.id()).await.unwrap();
        tokio::join!(biased; same.cancel(), async { model.release() }).0.unwrap();
    });
    assert_eq!(executed.unwrap_err().kind(), ErrorKind::Cancelled);
    assert_eq!(job.execute().await.unwrap_err().kind(), ErrorKind::Cancelled);
    assert_eq!((job.progress().await.unwrap().status, model.items()), (Status::Cancelled, vec![0]));
}

#[tokio::test]
async fn a_store_on_disk_lists_resumes_and_prunes_without_paying_twice() {
    let (store, model) = (tempfile::tempdir().unwrap(), Scripted::new("own", diligent));
    let builder = Gang::builder().model(model.settings().max_tokens(1000)).store(store.path());
    let poor = builder.clone().token_budget(2500).build().await.unwrap();
    let error = poor.map::<String>("Label {{text}}", rows(5)).await.unwrap_err();
    assert_eq!((error.kind(), model.items().len()), (ErrorKind::Paused, 2));
    drop(poor);
    let restarted = builder.clone().token_budget(2500).build().await.unwrap();
    let again = restarted.resume(error.job().unwrap()).await.unwrap().execute().await.unwrap_err();
    assert_eq!((again.kind(), model.items().len()), (ErrorKind::Paused, 2));
    drop(restarted);

    let gang = builder.build().await.unwrap();
    assert_eq!(gang.prune(Duration::ZERO).await.unwrap(), 0, "it is unfinished");
    let [listed] = &gang.jobs().await.unwrap()[..] else { panic!("there is one job") };
    assert_eq!((Some(listed.id.as_str()), listed.status), (error.job(), Status::Paused));
    let job = gang.resume(&listed.id).await.unwrap();
    job.execute().await.unwrap();
    assert_eq!(job.outputs::<String>().await.unwrap(), Vec::from_iter(results(5).into_iter().map(Ok)));
    assert_eq!(model.items(), [0, 1, 2, 3, 4]);

    assert_eq!(gang.prune(Duration::ZERO).await.unwrap(), 0, "it is held");
    drop(job);
    assert_eq!(gang.prune(Duration::from_secs(3600)).await.unwrap(), 0, "it is new");
    assert_eq!(gang.prune(Duration::ZERO).await.unwrap(), 1);
    assert!(gang.jobs().await.unwrap().is_empty());
}

#[tokio::test]
async fn jobs_share_memory_only_in_a_named_pool_and_it_can_be_cleared() {
    let results_in = async |memory: &Memory| {
        let mut query = MemoryQuery::default();
        query.any_tags = vec!["result".into(), "fact".into()];
        memory.query(query).await.unwrap().len()
    };
    let apart = Gang::builder().model(Scripted::new("own", diligent).settings());
    for (builder, expected) in [(apart.clone(), 1), (apart.pool("team"), 3)] {
        let gang = builder.build().await.unwrap();
        gang.memory("team").add(MemoryEntry::new("us", "It rains.").with_tags(["fact"])).await.unwrap();
        gang.map::<String>("Label {{text}}", rows(1)).await.unwrap();
        let job = gang.delegate("Do item-1.", 1).await.unwrap();
        job.execute().await.unwrap();

        let memory = job.memory().await.unwrap();
        assert_eq!(results_in(&memory).await, expected);
        memory.clear().await.unwrap();
        assert_eq!(results_in(&memory).await, 0);
    }
}
