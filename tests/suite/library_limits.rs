//! The worker limit, the budget and the pacing that all of a gang's jobs share.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use ganger::{Answer, ErrorKind, Failure, FailureKind, Gang, GangBuilder, Result, Status, Task};
use tokio::sync::{Semaphore, mpsc};

use crate::jobs::{MERGED, REQUEST};
use crate::library_model::*;

const WORKERS: usize = 7;
/// A split, three tasks and a merge.
const CALLS_A_REQUEST: usize = 5;
/// In millionths of a dollar, for a token in and out.
const RATES: [u64; 2] = [1, 100];

/// Each request is spawned, so this also shows that the futures are `Send`.
async fn a_hundred_requests(model: &Scripted, builder: GangBuilder) -> Vec<Result<Answer>> {
    let settings = model.settings().max_tokens(100).price(RATES[0] as f64, RATES[1] as f64);
    let gang = builder.model(settings).workers(WORKERS).reuse_answers(false).build().await.unwrap();
    let spawn = |gang: Gang| tokio::spawn(async move { gang.run(REQUEST).await });
    let requests: Vec<_> = std::iter::repeat_n(gang, 100).map(spawn).collect();
    model.wait_for_calls(WORKERS).await;
    model.release();
    let mut answers = Vec::new();
    for request in requests {
        answers.push(soon(request).await.unwrap());
    }
    answers
}

#[tokio::test(flavor = "multi_thread")]
async fn a_hundred_concurrent_requests_are_all_answered_within_the_worker_limit() {
    let model = Scripted::new("own", diligent).held();
    let answers = a_hundred_requests(&model, Gang::builder()).await;
    assert!(answers.into_iter().all(|answer| answer.unwrap().text == MERGED));
    assert_eq!((model.peak_in_flight(), model.requests().len()), (WORKERS, 100 * CALLS_A_REQUEST));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_hundred_concurrent_requests_keep_to_one_budget() {
    // A call costs a little over a cent, so each request fits alone and together they need over $5.
    let model = Scripted::new("own", diligent).held();
    let answers = a_hundred_requests(&model, Gang::builder().budget_usd(2.0)).await;
    let bill = model.bill(RATES);
    assert!((1_950_000..=2_000_000).contains(&bill), "{bill}");
    assert_eq!(model.peak_in_flight(), WORKERS);
    let stopped: Vec<_> = answers.into_iter().filter_map(Result::err).collect();
    assert!(stopped.len() >= 60);
    assert!(stopped.iter().all(|error| error.kind() == ErrorKind::Paused && error.job().is_some()));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_hundred_concurrent_requests_keep_to_one_token_budget() {
    let model = Scripted::new("own", diligent).held();
    a_hundred_requests(&model, Gang::builder().token_budget(40_000)).await;
    let tokens = model.bill([1, 1]);
    assert!((35_000..=40_000).contains(&tokens), "{tokens}");
}

/// A model's own gate would hold its calls to the limit too. Functions pass no gate, so only the shared
/// limit holds these.
#[tokio::test(flavor = "multi_thread")]
async fn a_hundred_jobs_have_no_more_workers_between_them_than_the_limit() {
    let (arrive, mut arrivals) = mpsc::unbounded_channel();
    let leave = Arc::new(Semaphore::new(0));
    let door = Arc::clone(&leave);
    let gang = Gang::builder().model(Scripted::new("own", diligent).settings()).workers(WORKERS);
    let gang = gang.function("wait", move |(): ()| {
        arrive.send(()).unwrap();
        let door = Arc::clone(&door);
        async move {
            door.acquire().await.unwrap().forget();
            Ok(())
        }
    });
    let gang = gang.build().await.unwrap();
    let (mut jobs, mut steps) = (Vec::new(), Vec::new());
    for _ in 0..100 {
        let job = gang.submit([Task::function("only", "wait", ())]).await.unwrap();
        jobs.push(job.clone());
        steps.push(tokio::spawn(async move { job.execute().await }));
    }

    // A job shows as running once its first turn has started all that it could.
    let mut active = 0;
    for job in &jobs {
        soon(async { while job.progress().await.unwrap().status != Status::Running {} }).await;
    }
    for job in &jobs {
        active += job.progress().await.unwrap().active_workers;
    }
    assert_eq!(active, WORKERS as u64);

    for _ in 0..100 {
        soon(arrivals.recv()).await.unwrap();
        leave.add_permits(1);
    }
    for step in steps {
        assert_eq!(soon(step).await.unwrap().unwrap().succeeded, 1);
    }
}

#[tokio::test]
async fn a_gang_outlives_a_spent_quota() {
    let is_spent = Arc::new(AtomicBool::new(true));
    let quota = Arc::clone(&is_spent);
    let model = Scripted::new("own", move |request| match quota.load(SeqCst) {
        true => Err(Failure::new(FailureKind::Quota, "no credit")),
        false => diligent(request),
    });
    let gang = Gang::builder().model(model.settings()).build().await.unwrap();
    let error = gang.run(REQUEST).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Paused);

    is_spent.store(false, SeqCst);
    let job = gang.resume(error.job().unwrap()).await.unwrap();
    assert_eq!(job.aggregate().await.unwrap().text, MERGED);
}

#[tokio::test]
async fn the_fallback_takes_over_from_a_named_worker_whose_quota_is_spent() {
    let spent = Scripted::new("spent", |_| Err(Failure::new(FailureKind::Quota, "no credit")));
    let spare = Scripted::new("spare", diligent);
    let gang = Gang::builder().model(Scripted::new("own", refusing).settings()).fallback(spare.settings());
    let gang = gang.named_worker("poor", spent.settings()).build().await.unwrap();
    let job = gang.submit([Task::prompt("a", "Do item-0.").worker("poor")]).await.unwrap();
    assert_eq!(soon(job.execute()).await.unwrap().succeeded, 1);
    assert_eq!((spent.items(), spare.items()), (vec![0], vec![0]));
}
