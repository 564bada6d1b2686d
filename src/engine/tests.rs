//! Cases that need a custom model. The rest of the engine is tested through the binary.

use async_trait::async_trait;

use super::*;
use crate::graph::{Failure, RunStatus, TaskState, Usage};
use crate::journal::{Claim, Journal, NewRun};
use crate::model::{Message, Model, Profile, Reply, Request};
use crate::pattern::{MapInput, MapJob, Selection};
use crate::record::{Inputs, ReadOptions};
use crate::worker::Sampling;

/// Echoes its prompt, and panics at one word.
struct PanickingModel(Profile);

#[async_trait]
impl Model for PanickingModel {
    fn profile(&self) -> &Profile {
        &self.0
    }

    async fn complete(&self, request: &Request) -> Result<Reply, Failure> {
        let Message::User(prompt) = &request.messages[0] else { unreachable!() };
        assert_ne!(prompt, "boo", "startled");
        Ok(Reply::new(prompt, Usage::new(1, 1)))
    }
}

#[tokio::test]
async fn a_panicking_worker_costs_its_own_task_only() {
    let home = tempfile::tempdir().unwrap();
    let file = home.path().join("in.csv");
    std::fs::write(&file, "text\nfirst\nboo\nlast\n").unwrap();
    let inputs = Inputs::open(&[file], ReadOptions::default()).unwrap();
    let job =
        MapJob { prompt: "{{text}}".into(), selection: Selection::All, batch_size: 1, ..MapJob::default() };
    let input = MapInput::check(job, inputs).unwrap();
    let new = NewRun { title: "", folder: "", fingerprint: None, pattern: ().into(), settings: ().into() };
    let Claim::New(run) = Journal::open(home.path()).unwrap().claim(&new).unwrap() else { unreachable!() };
    input.import(&run).unwrap();

    // The gate allows one call, so that a permit leaked by the panic would hang the last row.
    let gate = Arc::new(Gate::new(1, Pace::default()));
    let model = Arc::new(PanickingModel(Profile::default()));
    let member =
        Arc::new(Member { backend: Backend::Model(model), sampling: Sampling::default(), price: None, gate });
    let registry = ModelRegistry::new(Arc::clone(&member), member, &[], Vec::new());
    let limits = Limits {
        workers: 1,
        retry_policy: RetryPolicy { retries: Some(1), timeout: Some(GRACE) },
        max_steps: 1,
        max_tasks: None,
        max_depth: 1,
        budget: Budget::default(),
    };
    let run = Arc::new(run);
    let engine = Engine::local(registry, limits);
    let ending = engine
        .run(Arc::clone(&run), input.map, WorkerEnv::default(), &CancellationToken::new(), &mut drop)
        .await
        .unwrap();

    assert!(matches!(ending, Ending::Finished { status: RunStatus::Partial, .. }));
    let tasks = run.read(|tx| tx.tasks_after(None)).unwrap();
    let states: Vec<_> = tasks.iter().map(|task| task.state).collect();
    assert_eq!(states, [TaskState::Succeeded, TaskState::Failed, TaskState::Succeeded]);
    assert_eq!(tasks[1].attempts, 2);
    assert!(tasks[1].error.as_ref().unwrap().contains("startled"));
}
