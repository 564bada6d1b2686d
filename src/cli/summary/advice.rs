//! The command that takes a run on from where it stands.

use super::Report;
use crate::graph::{PauseReason, RunStatus};

impl Report<'_> {
    pub(super) fn next_step(&self) -> Option<String> {
        let resume = format!("ganger resume {}", self.id);
        let items = self.record.progress.items;
        Some(match (self.record.status, &self.record.pause) {
            _ if !self.run.is_shared() => return None,
            (RunStatus::Running, _) => {
                format!("answer with `ganger answer {} {} TEXT`", self.id, self.questions.first()?.id)
            }
            (RunStatus::Succeeded, _) => return None,
            // Only the merge failed, so stdout is empty although every row is paid for.
            (RunStatus::Partial, _)
                if items.succeeded > 0 && items.succeeded == items.total && self.record.result.is_none() =>
            {
                format!(
                    "`{resume}` tries the merge again, and `ganger result {} --rows` prints the rows",
                    self.id
                )
            }
            (RunStatus::Partial, _) if self.record.progress.tasks.failed == 0 && self.files.is_some() => {
                "the end of the answer says what it lacks, or what the files do not back".into()
            }
            (RunStatus::Partial | RunStatus::Failed, _) => {
                format!("`{resume}` tries the failed tasks again, and only those")
            }
            (RunStatus::Cancelled, _) => {
                format!(
                    "`ganger result {} --tasks` prints what finished, and `{resume}` does the rest",
                    self.id
                )
            }
            (_, None) if !self.record.has_fingerprint || self.record.settings["program"].is_object() => {
                format!("continue with `{resume}`")
            }
            (_, None) => format!("continue with `{resume}`, or with the same command"),
            (_, Some(pause)) => match pause.reason {
                PauseReason::Budget
                    if self.run.read(|tx| tx.caps_above()).is_ok_and(|above| !above.is_empty()) =>
                {
                    "the limit may be that of a run above this one".into()
                }
                PauseReason::Budget if pause.message.contains("--price") => {
                    format!("continue with `{resume} --price IN,OUT`")
                }
                PauseReason::Budget if pause.message.contains("--token-budget") => {
                    format!("continue with `{resume} --token-budget N`, giving a higher total")
                }
                PauseReason::Budget => {
                    format!("continue with `{resume} --budget USD`, giving a higher total")
                }
                PauseReason::Quota => {
                    format!(
                        "once there is quota again, or with another -m or --agent, continue with `{resume}`"
                    )
                }
                PauseReason::Question if !self.questions.is_empty() => format!(
                    "answer each with `ganger answer {} ID TEXT`, then `{resume}`; or take the suggestions with `{resume} --yes`",
                    self.id
                ),
                PauseReason::Question | PauseReason::Until => format!("continue with `{resume}`"),
                PauseReason::Auth => {
                    format!("set a key that works, or log in, then continue with `{resume}`")
                }
                PauseReason::Setup => format!(
                    "continue with `{resume}` and another --setup, --verify or --copy; a worktree has only what is committed"
                ),
                PauseReason::Fleet => format!("once that is mended, continue with `{resume}`"),
                PauseReason::Provider => {
                    format!(
                        "check the server or the agent CLI, -m and --base-url, then continue with `{resume}`"
                    )
                }
            },
        })
    }
}
