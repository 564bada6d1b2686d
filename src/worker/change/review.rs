//! A second reader for a change. The reviewer is another model, so its reading is an attempt of its own: the worker
//! ends with a request for it, and the run's pattern brings the judgement back to the next.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::context::ChangeContext;
use super::merge::Unmerged;
use super::{Answerer, Problem, REVIEW};
use crate::git::Worktree;
use crate::graph::{Failure, Outcome};
use crate::text::one_line;
use crate::tool::Grants;
use crate::worker::{Ask, Assignment, Step, Work, WorkerEnv};

const REQUEST: &str = "ganger:unreviewed";
/// A reviewer reads the rest of a longer diff from the files.
const DIFF_BYTES: usize = 100_000;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Review {
    /// The change is merged only with a judgement on its diff that has no objection.
    Needed(Option<Judgement>),
    /// This attempt is the reviewer's.
    Read,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Judgement {
    /// The hash of the diff.
    pub diff: String,
    pub objections: Vec<String>,
}

impl Review {
    pub(super) fn request(diff: &str) -> Value {
        json!({ REQUEST: diff })
    }

    /// The hash of the diff that an attempt's result asks to have reviewed, if it is such a request.
    pub fn requested_in(result: &Value) -> Option<&str> {
        result.get(REQUEST)?.as_str()
    }
}

impl ChangeContext<'_> {
    pub async fn check_review(&self) -> Result<Result<(), Unmerged>, Failure> {
        let Some(Review::Needed(judgement)) = &self.change.review else { return Ok(Ok(())) };
        let diff = self.git(Worktree::diff).await?;
        // Line numbers and blob ids change when other work is merged in, although this change has not.
        let lines = diff.lines().filter(|line| !line.starts_with("@@") && !line.starts_with("index "));
        let hash = format!(
            "{:x}",
            lines.fold(Sha256::new(), |hash, line| hash.chain_update(line).chain_update("\n")).finalize()
        );
        Ok(match judgement.as_ref().filter(|judgement| judgement.diff == hash) {
            _ if diff.is_empty() => Ok(()),
            None => Err(Unmerged::Unreviewed(hash)),
            Some(Judgement { objections, .. }) if objections.is_empty() => Ok(()),
            Some(Judgement { objections, .. }) => Err(Unmerged::Faulty(Problem {
                summary: format!("its reviewer objects: {}", one_line(&objections.join("; "), 400)),
                details: format!(
                    "A reviewer has read the change, and objects:\n- {}",
                    objections.join("\n- ")
                ),
                is_fixable: true,
            })),
        })
    }

    /// The reviewer works in the worktree, and may only read.
    pub async fn read_as_reviewer(&self, answerer: &dyn Answerer) -> Outcome {
        self.prepare().await?;
        let diff = self.git(Worktree::diff).await?;
        self.record(REVIEW, format!("{} lines of diff", diff.lines().count())).await?;
        let (shown, rest) = diff.split_at(diff.floor_char_boundary(DIFF_BYTES));
        let unshown = rest.lines().filter(|line| line.starts_with("diff --git "));
        let cut = (!rest.is_empty()).then(|| {
            format!(
                "\nThe diff is cut off. Read the rest of that file, and these:\n{}",
                Vec::from_iter(unshown).join("\n")
            )
        });
        let Ask { prompt, .. } = &self.change.ask;
        let prompt = format!("{prompt}\n\n<diff>\n{shown}\n</diff>{}", cut.unwrap_or_default());
        let is_own = |step: &&Step| matches!(step, Step::Tool(result) if result.id.starts_with(super::OWN));
        let assignment = Assignment {
            work: Work::Ask(Ask { prompt, ..self.change.ask.clone() }).into(),
            history: self.assignment.history.iter().filter(|step| !is_own(step)).cloned().collect(),
            ..self.assignment.clone()
        };
        let env =
            WorkerEnv { grants: Grants::default(), ..self.env_for_worker(!answerer.has_own_tools()).await? };
        self.discarding_writes(false, answerer.answer(assignment, &env, self.host)).await.map_err(|failure| {
            Failure {
                message: format!(
                    "its reviewer failed: {failure}; its work is kept on the branch {}",
                    self.worktree.branch
                ),
                ..failure
            }
        })
    }
}
