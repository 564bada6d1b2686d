//! Questions for the user. Each belongs to one task, which waits for its answer and is never told another's.

use rusqlite::{Row, params};

use super::sql::scalar;
use super::{Command, Run, RunTx};
use crate::error::{Error, Result};
use crate::graph::{Question, TaskId};

/// The answer that is assumed when nothing was suggested.
const NO_PREFERENCE: &str = "There is no preference: choose what is simplest.";

#[derive(Debug, Clone)]
pub(crate) struct Asked {
    /// `q1`, `q2` and so on, within the run.
    pub id: String,
    pub task: String,
    pub question: Question,
    pub answer: Option<String>,
    /// The answer is the suggestion, and nobody was asked.
    pub is_assumed: bool,
}

impl RunTx<'_> {
    pub fn answer_to(&self, task: TaskId, question: &Question) -> Result<Option<String>> {
        let sql = "SELECT answer FROM questions WHERE task = ? AND question = ?";
        Ok(self.first(sql, params![task, question.question], scalar)?.flatten())
    }

    /// Records the question, unless the task has asked it before.
    pub fn ask(
        &self,
        task: TaskId,
        Question { question, context, suggested_answer }: &Question,
    ) -> Result<()> {
        let sql = "INSERT INTO questions (run, number, task, question, context, suggestion, asked_at)
            VALUES (?1, (SELECT count(*) + 1 FROM questions WHERE run = ?1), ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING";
        self.execute(sql, params![self.run, task, question, context, suggested_answer, self.now]).map(drop)
    }

    /// Holds a pending task back for as long as it has an open question.
    pub fn wait_if_asking(&self, task: TaskId) -> Result<()> {
        let sql = "UPDATE tasks SET state = 'waiting' WHERE id = ?1 AND state = 'pending'
            AND EXISTS (SELECT 1 FROM questions WHERE task = ?1 AND answer IS NULL)";
        self.execute(sql, [task]).map(drop)
    }

    /// Answers every open question with its suggestion.
    pub fn assume_answers(&self) -> Result<()> {
        let sql = "UPDATE questions SET answer = iif(suggestion = '', ?, suggestion), is_assumed = 1, answered_at = ?
            WHERE run = ? AND answer IS NULL";
        self.execute(sql, params![NO_PREFERENCE, self.now, self.run])?;
        self.wake_answered()
    }

    pub fn wake_answered(&self) -> Result<()> {
        let sql = "UPDATE tasks SET state = 'pending' WHERE run = ? AND state = 'waiting'
            AND NOT EXISTS (SELECT 1 FROM questions WHERE task = tasks.id AND answer IS NULL)";
        self.execute(sql, [self.run]).map(drop)
    }

    /// In the order that they were asked.
    pub fn questions(&self) -> Result<Vec<Asked>> {
        self.select_questions(false)
    }

    /// Those of a task that has failed, as one that was cancelled has, are open again when it is tried again.
    pub fn open_questions(&self) -> Result<Vec<Asked>> {
        self.select_questions(true)
    }

    fn select_questions(&self, only_open: bool) -> Result<Vec<Asked>> {
        let sql = "SELECT 'q' || number, name, question, context, suggestion, answer, is_assumed
            FROM questions JOIN tasks ON tasks.id = task WHERE questions.run = ?
                AND (NOT ? OR answer IS NULL AND state NOT IN ('succeeded', 'failed')) ORDER BY number";
        self.all(sql, params![self.run, only_open], |row: &Row<'_>| {
            let question =
                Question { question: row.get(2)?, context: row.get(3)?, suggested_answer: row.get(4)? };
            Ok(Asked {
                id: row.get(0)?,
                task: row.get(1)?,
                question,
                answer: row.get(5)?,
                is_assumed: row.get(6)?,
            })
        })
    }
}

impl Run {
    /// Records the answer, whether or not the run has an owner. With no text, the suggestion is the answer.
    pub fn answer(&self, id: &str, text: &str) -> Result<()> {
        self.write_unowned(|tx| {
            let questions = tx.questions()?;
            let asked = questions.iter().find(|asked| asked.id == id || asked.id[1..] == *id);
            let open = Vec::from_iter(
                questions.iter().filter(|asked| asked.answer.is_none()).map(|asked| &*asked.id),
            );
            let hint = if open.is_empty() {
                "no question is open".into()
            } else {
                format!("the open ones are {}", open.join(", "))
            };
            let asked = match asked {
                None => Err(format!("run {} has no question `{id}`", self.id)),
                Some(Asked { answer: Some(answer), .. }) => Err(format!("{id} has been answered: {answer}")),
                Some(asked) => Ok(asked),
            };
            let asked = asked.map_err(|message| Error::usage(message).with_hint(hint))?;
            let answer = [text.trim(), &asked.question.suggested_answer, NO_PREFERENCE]
                .into_iter()
                .find(|text| !text.is_empty());
            let sql = "UPDATE questions SET answer = ?, answered_at = ? WHERE run = ? AND 'q' || number = ?";
            tx.execute(sql, params![answer, tx.now, tx.run, asked.id])?;
            tx.note_change()?;
            tx.wake_answered()?;
            tx.send(&Command::Wake)
        })
    }
}
