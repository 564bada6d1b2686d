//! Looking into a job, and changing who does its tasks.

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Job, Progress, TaskFailure, TaskReport, WorkerReport, blocking};
use crate::engine::ModelRegistry;
use crate::error::{Error, Result};
use crate::graph::{Ending, Task, TaskState};
use crate::journal::{Item, RunTx};
use crate::long_number;
use crate::pattern::job::ModelOverride;
use crate::pattern::{Map, Pattern, Role};
use crate::run::{Action, Attachment, Form, RowOptions, RowReader, Steering, row};

/// What changes when a task is reassigned. With no change, the task is only tried again.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct Reassignment {
    assignee: Option<Assignee>,
    role: Option<String>,
}

#[derive(Debug, Clone)]
enum Assignee {
    Worker(String),
    Model(String),
    Agent(ModelOverride),
}

impl Reassignment {
    /// No change so far.
    pub fn new() -> Self {
        Self::default()
    }

    /// Gives the task to this named worker, and so to that worker's model.
    pub fn worker(self, name: &str) -> Self {
        Self { assignee: Some(Assignee::Worker(name.into())), ..self }
    }

    /// Gives the task to this model, which may be that of any member of the gang.
    pub fn model(self, name: &str) -> Self {
        Self { assignee: Some(Assignee::Model(name.into())), ..self }
    }

    /// Gives the task to a coding-agent CLI, as in `codex` or `claude:opus`. It needs [`init`](crate::init).
    pub fn agent(self, name: &str) -> Self {
        let (agent, model) =
            name.split_once(':').map_or((name, None), |(agent, model)| (agent, Some(model.into())));
        Self { assignee: Some(Assignee::Agent(ModelOverride { agent: Some(agent.into()), model })), ..self }
    }

    /// Gives the task to another specialist.
    pub fn role(self, name: &str) -> Self {
        Self { role: Some(name.into()), ..self }
    }
}

impl Job {
    /// The coordinator's view. Like the other readings, it may be taken while a step runs.
    pub async fn progress(&self) -> Result<Progress> {
        let job = self.clone();
        blocking(move || Progress::of(&job.0.run)).await
    }

    /// The workers' tasks, in the order that they were made.
    pub async fn tasks(&self) -> Result<Vec<TaskReport>> {
        self.read(|job, tx| {
            workers_tasks(tx)?.into_iter().map(|task| TaskReport::of(tx, job.registry(), task)).collect()
        })
        .await
    }

    /// The named workers, then any others that have had a task, each with its tasks.
    pub async fn workers(&self) -> Result<Vec<WorkerReport>> {
        let idle = |name: &str| WorkerReport { name: name.to_owned(), tasks: Vec::new() };
        let mut workers: Vec<_> = self.registry().names().map(idle).collect();
        for task in self.tasks().await? {
            let Some(worker) = task.worker.clone() else { continue };
            match workers.iter_mut().find(|report| report.name == worker) {
                Some(report) => report.tasks.push(task),
                None => workers.push(WorkerReport { name: worker, tasks: vec![task] }),
            }
        }
        Ok(workers)
    }

    /// The tasks that have failed, the supervisor's included.
    pub async fn failures(&self) -> Result<Vec<TaskFailure>> {
        self.read(|_, tx| TaskFailure::all(tx)).await
    }

    /// What has become of each item of a map so far, in order.
    pub async fn outputs<T: DeserializeOwned>(&self) -> Result<Vec<Result<T, TaskFailure>>> {
        if self.0.pattern.rows().is_none() {
            return Err(
                Error::usage("only a map has outputs").with_hint("`Job::tasks` has each task's result")
            );
        }
        let outputs = self.read(|_, tx| {
            let mut outputs = Vec::new();
            tx.each_item(|Item { position, state, output, error, .. }| {
                let output = output.filter(|_| state == TaskState::Succeeded);
                outputs
                    .push((position, output.ok_or_else(|| error.unwrap_or_else(|| "it is not done".into()))));
                Ok(())
            })?;
            Ok(outputs)
        });
        let typed = outputs.await?.into_iter().map(|(position, output)| {
            let output = output.and_then(|mut value| {
                T::deserialize(&value).or_else(|_| {
                    long_number::round_all(&mut value);
                    T::deserialize(&value).map_err(|cause| cause.to_string())
                })
            });
            output.map_err(|error| TaskFailure { task: Map::task_name(position), error })
        });
        Ok(typed.collect())
    }

    /// A map's rows as they stand, each as the command prints it. With `group-by`, there is one for each group.
    pub async fn rows(&self) -> Result<Vec<Value>> {
        let run = std::sync::Arc::clone(&self.0.run);
        super::blocking(move || {
            let (mut reader, mut rows) =
                (RowReader::new(&run, &RowOptions::default(), Form::Nested)?, Vec::new());
            while let Some(page) = reader.next_page(false)? {
                rows.extend(page.iter().map(|item| serde_json::json!(row(item))));
            }
            Ok(rows)
        })
        .await
    }

    /// Deals the pending tasks out to the named workers in turn. Otherwise each goes to the next free worker.
    pub async fn round_robin(&self) -> Result<()> {
        if self.registry().names().next().is_none() {
            return Err(Error::usage("the gang has no named workers").with_hint(NAMING_HINT));
        }
        self.steer(|job, tx| {
            let pending = workers_tasks(tx)?.into_iter().filter(|task| task.state == TaskState::Pending);
            pending
                .zip(job.registry().names().cycle())
                .try_for_each(|(task, worker)| tx.assign(task.id, worker))
        })
        .await
    }

    /// Changes who does a pending or failed task. A failed one becomes pending, as does all that was skipped
    /// for it or merged without it, and the next step does them. This waits for a step that is under way.
    pub async fn reassign(&self, task: &str, to: Reassignment) -> Result<()> {
        let name = task.to_owned();
        self.steer(move |job, tx| {
            let missing =
                || Error::usage(format!("there is no task `{name}`")).with_hint("`Job::tasks` lists them");
            let task = tx.task(tx.task_named(&name)?.ok_or_else(missing)?)?;
            if !matches!(task.state, TaskState::Pending | TaskState::Failed) {
                return Err(Error::usage(format!("task `{name}` is neither pending nor failed"))
                    .with_hint("for a skipped task, reassign the failed one that it needs"));
            }
            to.assignee.iter().try_for_each(|assignee| assignee.take(job, tx, &task))?;
            if let Some(role) = &to.role {
                Role::find(job.roles(), role)?;
                if !Pattern::heeds_role(&task) {
                    return Err(Error::usage(format!("task `{name}` is not one that a specialist does"))
                        .with_hint("reassign it to a worker or a model"));
                }
                tx.set_role(task.id, role)?;
            }
            tx.reopen(vec![task.id])?;
            tx.end(&Ending::Interrupted)
        })
        .await
    }

    /// Gives a task a message. If a step is at work on it, its worker hears it now. A task that has ended becomes
    /// pending, with all that needs it, and goes on from its conversation.
    pub async fn tell(&self, task: &str, message: &str) -> Result<()> {
        self.steer_now(Steering { task: task.into(), action: Action::Tell(message.into()) }).await
    }

    /// Stops one task, and returns once it has ended. It counts as failed, and its work is kept.
    pub async fn cancel_task(&self, task: &str) -> Result<()> {
        self.steer_now(Steering { task: task.into(), action: Action::Cancel }).await
    }

    /// The shell command that opens an agent CLI's own conversation about a task.
    pub async fn attach_command(&self, task: &str) -> Result<String> {
        let (job, task) = (self.clone(), task.to_owned());
        blocking(move || Ok(Attachment::find(&job.0.run, job.settings(), &task)?.shell_line())).await
    }

    async fn steer_now(&self, steering: Steering) -> Result<()> {
        let job = self.clone();
        blocking(move || steering.by_owner(&job.0.run, job.settings(), &job.0.pattern)).await
    }
}

impl Assignee {
    fn take(&self, job: &Job, tx: &RunTx<'_>, task: &Task) -> Result<()> {
        let registry = job.registry();
        match self {
            Self::Worker(name) => check_worker(registry, name).and_then(|()| tx.assign(task.id, name)),
            Self::Model(name) if registry.members().any(|member| member.name() == name) => {
                tx.assign(task.id, name)
            }
            Self::Model(name) => Err(Error::usage(format!("no member of the gang has the model `{name}`"))
                .with_hint("give it to a named worker or the fallback when you build the gang")),
            Self::Agent(agent) => {
                let steering = Steering { task: task.name.clone(), action: Action::Reassign(agent.clone()) };
                steering.check(job.settings(), &job.0.pattern, false)?;
                steering.apply(tx, &job.0.pattern, false)
            }
        }
    }
}

const NAMING_HINT: &str = "name workers with `GangBuilder::named_worker`";

fn check_worker(registry: &ModelRegistry, name: &str) -> Result<()> {
    let missing = || Error::usage(format!("there is no worker `{name}`")).with_hint(NAMING_HINT);
    registry.names().any(|known| known == name).then_some(()).ok_or_else(missing)
}

fn workers_tasks(tx: &RunTx<'_>) -> Result<Vec<Task>> {
    let mut tasks: Vec<Task> = Vec::new();
    loop {
        let page = tx.tasks_after(tasks.last().map(|task| task.id))?;
        if page.is_empty() {
            tasks.retain(|task| task.role != Role::SUPERVISOR);
            return Ok(tasks);
        }
        tasks.extend(page);
    }
}
