//! The parts of Temporal's standalone activity API that the fleet uses.
//!
//! These are the client's own calls and not the SDK's worker, which does not say whether a result arrived.

use std::time::Duration;

use temporalio_common::protos::temporal::api::activity::v1::activity_execution_outcome::Value as OutcomeValue;
use temporalio_common::protos::temporal::api::common::v1::{ActivityType, Payload, Payloads, RetryPolicy};
use temporalio_common::protos::temporal::api::enums::v1::{
    ActivityIdConflictPolicy, ActivityIdReusePolicy, TaskQueueKind,
};
use temporalio_common::protos::temporal::api::failure::v1::failure::FailureInfo;
use temporalio_common::protos::temporal::api::failure::v1::{ApplicationFailureInfo, Failure};
use temporalio_common::protos::temporal::api::taskqueue::v1::TaskQueue;
use temporalio_common::protos::temporal::api::workflowservice::v1 as api;

use super::server::{LONG_POLL, Rejection, SHORT_CALL, TemporalClient};
use crate::error::Result;

const TYPE: &str = "ganger.attempt";
/// The server times an activity out after this long without a heartbeat.
const HEARTBEAT_TIMEOUT: Duration = Duration::from_secs(5);
pub(super) const HEARTBEAT: Duration = Duration::from_millis(1250);
/// The server requires a limit. The worker enforces the task's own timeout.
const LONGEST_ACTIVITY: Duration = Duration::from_secs(7 * 24 * 60 * 60);

/// How an activity ended.
pub(super) enum ActivityOutcome<Report> {
    Reported(Report),
    /// The worker could not read it, and so began nothing.
    Unreadable(String),
    /// The worker has a report that it could not send.
    Unsent(String),
    /// It timed out, or was cancelled before it began.
    Expired,
    /// It was never started, or the server has forgotten it.
    Missing,
}

impl<Report> ActivityOutcome<Report> {
    /// The same outcome with a part of the report. It is `Missing` if that part is.
    pub fn narrow<Part>(&self, part: impl FnOnce(&Report) -> Option<Part>) -> ActivityOutcome<Part> {
        match self {
            Self::Reported(report) => {
                part(report).map_or(ActivityOutcome::Missing, ActivityOutcome::Reported)
            }
            Self::Unreadable(words) => ActivityOutcome::Unreadable(words.clone()),
            Self::Unsent(words) => ActivityOutcome::Unsent(words.clone()),
            Self::Expired => ActivityOutcome::Expired,
            Self::Missing => ActivityOutcome::Missing,
        }
    }
}

#[derive(Default)]
pub(super) struct ActivityStatus {
    /// Who took it, if anyone has.
    pub worker: Option<String>,
    pub checkpoint: Option<Vec<u8>>,
}

/// An activity that a worker has taken.
pub(super) struct ActivityTask {
    token: Vec<u8>,
    pub input: Vec<u8>,
}

pub(super) enum HeartbeatReply {
    Accepted,
    AskedToStop,
    /// The server has timed the activity out.
    Expired,
}

/// The owner's calls.
impl TemporalClient {
    /// The activity expires if no worker takes it within `wait`. No id runs twice.
    pub async fn start(&self, id: &str, queue: String, input: Vec<u8>, wait: Duration) -> Result<()> {
        let request = api::StartActivityExecutionRequest {
            namespace: self.namespace.clone(),
            identity: self.identity.clone(),
            request_id: super::nonce(),
            activity_id: id.into(),
            activity_type: Some(ActivityType { name: TYPE.into() }),
            task_queue: Some(task_queue(queue)),
            schedule_to_start_timeout: wait.try_into().ok(),
            start_to_close_timeout: LONGEST_ACTIVITY.try_into().ok(),
            heartbeat_timeout: HEARTBEAT_TIMEOUT.try_into().ok(),
            // Every attempt needs its own reservation, so the engine does all retrying.
            retry_policy: Some(RetryPolicy { maximum_attempts: 1, ..Default::default() }),
            input: Some(payloads(input)),
            id_reuse_policy: ActivityIdReusePolicy::RejectDuplicate.into(),
            id_conflict_policy: ActivityIdConflictPolicy::UseExisting.into(),
            ..Default::default()
        };
        match self
            .call(request, SHORT_CALL, |service, request| service.start_activity_execution(request))
            .await?
        {
            Ok(_) | Err(Rejection::Exists) => Ok(()),
            Err(rejection) => Err(self.rejected(rejection)),
        }
    }

    pub async fn outcome(&self, id: &str) -> Result<ActivityOutcome<Vec<u8>>> {
        let request = api::PollActivityExecutionRequest {
            namespace: self.namespace.clone(),
            activity_id: id.into(),
            ..Default::default()
        };
        loop {
            let poll = self.call(request.clone(), LONG_POLL, |service, request| {
                service.poll_activity_execution(request)
            });
            let Ok(response) = poll.await? else { return Ok(ActivityOutcome::Missing) };
            return Ok(match response.outcome.and_then(|outcome| outcome.value) {
                None => continue,
                Some(OutcomeValue::Result(result)) => {
                    ActivityOutcome::Reported(data(Some(result)).unwrap_or_default())
                }
                Some(OutcomeValue::Failure(Failure {
                    message,
                    failure_info: Some(FailureInfo::ApplicationFailureInfo(info)),
                    ..
                })) => {
                    if info.non_retryable {
                        ActivityOutcome::Unreadable(message)
                    } else {
                        ActivityOutcome::Unsent(message)
                    }
                }
                Some(OutcomeValue::Failure(_)) => ActivityOutcome::Expired,
            });
        }
    }

    pub async fn status(&self, id: &str) -> Result<ActivityStatus> {
        let request = api::DescribeActivityExecutionRequest {
            namespace: self.namespace.clone(),
            activity_id: id.into(),
            include_heartbeat_details: true,
            ..Default::default()
        };
        let response =
            self.call(request, SHORT_CALL, |service, request| service.describe_activity_execution(request));
        Ok(response.await?.ok().and_then(|response| response.info).map_or_else(
            ActivityStatus::default,
            |info| ActivityStatus {
                worker: Some(info.last_worker_identity).filter(|worker| !worker.is_empty()),
                checkpoint: data(info.heartbeat_details),
            },
        ))
    }

    /// An activity that no worker has taken expires. A worker learns of this from its next heartbeat.
    pub async fn cancel(&self, id: &str) -> Result<()> {
        let request = api::RequestCancelActivityExecutionRequest {
            namespace: self.namespace.clone(),
            activity_id: id.into(),
            identity: self.identity.clone(),
            request_id: "stop".into(),
            ..Default::default()
        };
        self.call(request, SHORT_CALL, |service, request| service.request_cancel_activity_execution(request))
            .await
            .map(drop)
    }
}

/// A worker's calls.
impl TemporalClient {
    pub async fn take(&self, queue: &str) -> Result<ActivityTask> {
        let request = api::PollActivityTaskQueueRequest {
            namespace: self.namespace.clone(),
            task_queue: Some(task_queue(queue.into())),
            identity: self.identity.clone(),
            ..Default::default()
        };
        loop {
            let poll = self.call(request.clone(), LONG_POLL, |service, request| {
                service.poll_activity_task_queue(request)
            });
            let task = poll.await?.map_err(|rejection| self.rejected(rejection))?;
            if !task.task_token.is_empty() {
                return Ok(ActivityTask {
                    token: task.task_token,
                    input: data(task.input).unwrap_or_default(),
                });
            }
        }
    }

    pub async fn heartbeat(
        &self,
        activity: &ActivityTask,
        checkpoint: Option<Vec<u8>>,
    ) -> Result<HeartbeatReply> {
        let request = api::RecordActivityTaskHeartbeatRequest {
            task_token: activity.token.clone(),
            details: checkpoint.map(payloads),
            identity: self.identity.clone(),
            namespace: self.namespace.clone(),
            ..Default::default()
        };
        let response = self
            .call(request, SHORT_CALL, |service, request| service.record_activity_task_heartbeat(request));
        Ok(match response.await? {
            Ok(response) if response.cancel_requested => HeartbeatReply::AskedToStop,
            Ok(_) => HeartbeatReply::Accepted,
            Err(_) => HeartbeatReply::Expired,
        })
    }

    /// Returns whether the server accepted the result, which it does not once the activity has expired.
    pub async fn complete(&self, activity: &ActivityTask, result: Vec<u8>) -> Result<bool> {
        let request = api::RespondActivityTaskCompletedRequest {
            task_token: activity.token.clone(),
            result: Some(payloads(result)),
            identity: self.identity.clone(),
            namespace: self.namespace.clone(),
            ..Default::default()
        };
        let response = self
            .call(request, SHORT_CALL, |service, request| service.respond_activity_task_completed(request));
        Ok(response.await?.is_ok())
    }

    pub async fn fail(&self, activity: &ActivityTask, message: String, was_read: bool) -> Result<()> {
        let info = ApplicationFailureInfo { non_retryable: !was_read, ..Default::default() };
        let request = api::RespondActivityTaskFailedRequest {
            task_token: activity.token.clone(),
            failure: Some(Failure {
                message,
                failure_info: Some(FailureInfo::ApplicationFailureInfo(info)),
                ..Default::default()
            }),
            identity: self.identity.clone(),
            namespace: self.namespace.clone(),
            ..Default::default()
        };
        self.call(request, SHORT_CALL, |service, request| service.respond_activity_task_failed(request))
            .await
            .map(drop)
    }
}

fn task_queue(name: String) -> TaskQueue {
    TaskQueue { name, kind: TaskQueueKind::Normal.into(), ..Default::default() }
}

/// Marked as JSON, so that Temporal's own tools can show it.
fn payloads(json: Vec<u8>) -> Payloads {
    let metadata = [("encoding".into(), b"json/plain".into())].into();
    Payloads { payloads: vec![Payload { metadata, data: json, ..Default::default() }] }
}

fn data(payloads: Option<Payloads>) -> Option<Vec<u8>> {
    Some(payloads?.payloads.into_iter().next()?.data)
}
