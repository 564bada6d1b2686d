//! The ways to start work: each makes a job, and some also see it through.

use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{Answer, Estimate, Gang, Job, Spec, Task, TaskFailure, hold, respelt};
use crate::error::{Error, Result};
use crate::model::Schema;
use crate::pattern::{Role, Stage};
use crate::run::{self, Kind, Launched, RequestSpec, TasksSpec, ValuesSpec};
use crate::tool::schema_of;

impl Gang {
    /// The whole job in one call: the supervisor splits the request as it sees fit, workers do the parts, and
    /// the supervisor merges them.
    pub async fn run(&self, request: &str) -> Result<Answer> {
        self.request(request, None).await?.aggregate().await
    }

    /// Has the supervisor split the request into this many tasks, and starts none of them.
    pub async fn delegate(&self, request: &str, tasks: usize) -> Result<Job> {
        let job = self.request(request, Some(tasks)).await?;
        job.advance(Stage::Split).await?;
        if job.failures().await?.is_empty() { Ok(job) } else { Err(job.failed().await?) }
    }

    /// Checks the spec and its input, and makes a job with none of its tasks started.
    pub async fn start(&self, spec: Spec) -> Result<Job> {
        self.launch(spec.for_gang(&self.0).map_err(respelt)?).await
    }

    /// What the spec's job is likely to take. Nothing is sent or stored.
    pub async fn estimate(&self, spec: Spec) -> Result<Estimate> {
        let spec = run::Spec { is_dry_run: true, ..spec.for_gang(&self.0).map_err(respelt)? };
        match self.runner().0.launch(spec).await.map_err(respelt)? {
            Launched::DryRun(dry_run) => Ok(Estimate::of(&dry_run)),
            Launched::Ready(_) => {
                Err(Error::system("a dry run was stored").with_hint("this is a bug in ganger"))
            }
        }
    }

    /// Puts the prompt to a worker for each item, and returns a `T` or a failure for each, in order.
    ///
    /// `{{name}}` in the prompt is an item's field; an item with no fields is `{{text}}`. Replies are held to
    /// the schema of `T`, and a `String` is the reply as it is. These workers have no tools.
    pub async fn map<T: DeserializeOwned + JsonSchema>(
        &self,
        prompt: &str,
        items: impl IntoIterator<Item = impl Serialize>,
    ) -> Result<Vec<Result<T, TaskFailure>>> {
        let job = self.delegate_map::<T>(prompt, items).await?;
        job.execute().await?;
        job.outputs().await
    }

    /// The job behind [`map`](Self::map), with none of its tasks started.
    pub async fn delegate_map<T: JsonSchema>(
        &self,
        prompt: &str,
        items: impl IntoIterator<Item = impl Serialize>,
    ) -> Result<Job> {
        let values = items.into_iter().map(serde_json::to_value).collect::<Result<Vec<_>, _>>();
        let values = values.map_err(|cause| Error::usage(format!("an item is not JSON: {cause}")))?;
        let schema = answer_schema(schema_of::<T>())?;
        self.unattended(Kind::Values(ValuesSpec { prompt: prompt.into(), schema, values })).await
    }

    /// A job of tasks that you wrote, with none of them started. It needs no supervisor: its answer is its
    /// tasks' results, one after another.
    pub async fn submit(&self, tasks: impl IntoIterator<Item = Task>) -> Result<Job> {
        let tasks = tasks.into_iter().map(|task| task.0).collect();
        self.unattended(Kind::Tasks(TasksSpec { tasks, paths: self.0.paths.clone() })).await
    }

    async fn request(&self, request: &str, tasks: Option<usize>) -> Result<Job> {
        let (paths, role) = (self.0.paths.clone(), (tasks == Some(1)).then(|| Role::GENERAL.into()));
        self.unattended(Kind::Request(RequestSpec {
            request: request.into(),
            paths,
            tasks,
            role,
            ..RequestSpec::default()
        }))
        .await
    }

    /// A job with the gang's own settings, whose workers ask no questions.
    async fn unattended(&self, work: Kind) -> Result<Job> {
        self.launch(run::Spec {
            is_unattended: true,
            ..run::Spec::new(work, self.0.program.settings.clone())
        })
        .await
    }

    async fn launch(&self, spec: run::Spec) -> Result<Job> {
        let (runner, subscribers) = self.runner();
        let job = Job::new(runner.launch(spec).await.map_err(respelt)?.ready()?, subscribers);
        Ok(hold(&mut *self.0.held.lock().await, job))
    }
}

/// Nothing for plain text, which a model writes better than it does a JSON string.
fn answer_schema(schema: Value) -> Result<Option<Schema>> {
    let unusable = |fault| Error::usage(format!("the schema of the answer's type is unusable: {fault}"));
    (schema != json!({"type": "string"})).then(|| Schema::try_from(schema).map_err(unusable)).transpose()
}
