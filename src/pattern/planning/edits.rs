//! Keeping the plan in the journal and the plan in the user's files alike, whichever of them changed.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{DRAFT, Kind, Planning, draft};
use crate::error::{Error, Result};
use crate::journal::{OwnedRun, RunTx};
use crate::plan::{Draft, Subtask};

/// The fact that holds the plan as its files last did. What differs from it there is an edit.
const ON_DISK: &str = "draft on disk";
/// The subtasks whose specs hold edits.
const EDITED: &str = "edited specs";

/// Starts a run from a finished plan, any of whose specs may hold edits.
pub(super) fn start_from(tx: &RunTx<'_>, draft: &Draft) -> Result<()> {
    tx.set_fact(EDITED, &Vec::from_iter(draft.specs.keys()))?;
    tx.set_fact(ON_DISK, draft)?;
    tx.set_fact(DRAFT, draft)
}

impl Planning {
    /// The plan with the edits that its files hold. Nothing is stored.
    #[cfg(feature = "cli")]
    pub fn as_edited(&self, tx: &RunTx<'_>) -> Result<Draft> {
        let Some(found) = self.in_files()? else { return draft(tx) };
        with_edits(tx, &tx.fact(ON_DISK)?.unwrap_or_default(), &found)
    }

    fn in_files(&self) -> Result<Option<Value>> {
        let file = self.folder.join("plan.json");
        Ok(file.exists().then(|| Draft::read(&file)).transpose()?.map(|found| json!(found)))
    }

    /// Takes in the user's edits, and writes out what the run has added. It can be repeated after a crash.
    pub(super) fn sync(&self, run: &OwnedRun) -> Result<()> {
        let found = self.in_files()?;
        let merged = run.write(|tx| {
            let Some(found) = &found else { return draft(tx) };
            let base: Value = tx.fact(ON_DISK)?.unwrap_or_default();
            let merged = with_edits(tx, &base, found)?;
            let mut edited: BTreeSet<String> = tx.fact(EDITED)?.unwrap_or_default();
            let specs = found["specs"].as_object().into_iter().flatten();
            edited.extend(specs.filter(|(id, text)| base["specs"][id] != **text).map(|(id, _)| id.clone()));
            tx.set_fact(EDITED, &edited)?;
            tx.set_fact(DRAFT, &merged)?;
            tx.set_fact(ON_DISK, found)?;
            Ok(merged)
        })?;
        self.keep_edited_specs(run, &merged)?;
        merged.write(&self.folder)?;
        run.write(|tx| tx.set_fact(ON_DISK, &merged))
    }

    /// Has a finished plan validated again if edits have left it unready.
    pub(super) fn reconsider(&self, tx: &RunTx<'_>) -> Result<()> {
        let is_ready = draft(tx)?.check(self.files.get()).is_ready();
        tx.reopen(Vec::from_iter(tx.task_named(Kind::Validation.into())?.filter(|_| !is_ready)))
    }

    /// Saves a file's text as `NAME.yours`, or with a number if that holds something else.
    pub(super) fn keep_copy(&self, name: &str, text: &str) -> Result<()> {
        let mut copy = self.folder.join(format!("{name}.yours"));
        for number in 2.. {
            if !copy.is_symlink()
                && (!copy.exists() || std::fs::read(&copy).is_ok_and(|old| old == text.as_bytes()))
            {
                break;
            }
            copy = self.folder.join(format!("{name}.yours.{number}"));
        }
        std::fs::write(&copy, text)
            .map_err(|cause| Error::system(format!("cannot write {}: {cause}", copy.display())))
    }

    /// Copies each spec that the user wrote in, and that is about to be replaced.
    fn keep_edited_specs(&self, run: &OwnedRun, next: &Draft) -> Result<()> {
        run.write(|tx| {
            let mut edited: BTreeSet<String> = tx.fact(EDITED)?.unwrap_or_default();
            let on_disk: Draft = tx.fact(ON_DISK)?.unwrap_or_default();
            for Subtask { id, spec, .. } in &on_disk.plan.subtasks {
                if let (Some(spec), Some(text)) = (spec, on_disk.specs.get(id))
                    && next.specs.get(id).is_some_and(|new| new != text)
                    && edited.remove(id)
                {
                    self.keep_copy(spec, text)?;
                }
            }
            tx.set_fact(EDITED, &edited)
        })
    }
}

fn with_edits(tx: &RunTx<'_>, base: &Value, found: &Value) -> Result<Draft> {
    Ok(Draft::deserialize(merge(base, found, &json!(draft(tx)?)))?)
}

/// A three-way merge, in which the user's edit wins a conflict.
fn merge(base: &Value, users: &Value, ours: &Value) -> Value {
    match (users, ours) {
        _ if users == base => ours.clone(),
        (Value::Object(theirs), Value::Object(own)) => {
            let keys = theirs.keys().chain(own.keys().filter(|key| !theirs.contains_key(*key)));
            let merged = keys.map(|key| (key.clone(), merge(&base[key], &users[key], &ours[key])));
            Value::Object(Map::from_iter(
                merged.filter(|(key, value)| !value.is_null() || theirs.contains_key(key)),
            ))
        }
        _ => users.clone(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_both_sides_changes_and_the_users_deletions() {
        let base = json!({"a": 1, "b": {"c": 1, "gone": 1}, "both": 1});
        let users = json!({"a": 2, "b": {"c": 1}, "both": 2});
        let ours = json!({"a": 1, "b": {"c": 3, "gone": 1}, "both": 3, "new": 3});
        assert_eq!(merge(&base, &users, &ours), json!({"a": 2, "b": {"c": 3}, "both": 2, "new": 3}));
    }
}
