//! Asks the supervisor for a split, and makes up for what its tasks leave out.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::plan::{self, SplitPlan};
use super::{PlannedTask, Splitter, parts};
use crate::engine::{ModelRegistry, Verdict};
use crate::error::Result;
use crate::graph::Task;
use crate::pattern::supervise::request::{FileScope, Questions};
use crate::pattern::supervise::subtask::{FileRange, ReadStrategy, Subtask};
use crate::pattern::supervise::{MOST_FILES_LISTED, REPOSITORY, Splitting, listing};
use crate::pattern::{Role, window};
use crate::tool::files::corpus::keywords;
use crate::worker::{Ask, ModelId};

impl Splitter<'_> {
    pub(super) fn ask(&self, registry: &ModelRegistry) -> Result<Ask> {
        let count = self.run.splitting.count();
        let offered = Vec::from_iter(
            self.roles.iter().map(|role| json!({"name": role.name, "description": role.description})),
        );
        let mut room =
            window::request_bytes(self.tx, &registry.supervisor)?.saturating_sub(self.run.request.len()) / 2;
        let lines =
            self.files.documents.iter().take(MOST_FILES_LISTED).map(|document| match document.unread() {
                None => format!("{} ({} bytes)", document.name, document.text().len()),
                Some(reason) => format!("{} (not shown to workers: {reason})", document.name),
            });
        let lines = Vec::from_iter(
            lines.take_while(|line| room.checked_sub(line.len()).inspect(|left| room = *left).is_some()),
        );
        let listing = json!({
            "paths": listing(self.tx)?.paths,
            "is_cut": lines.len() < self.files.documents.len(),
            "files": lines,
            "bytes": self.files.readable().map(|document| document.text().len()).sum::<usize>(),
            "room": self.room,
        });
        let judges_reach = !window::is_embedded(&registry.supervisor);
        let values = json!({
            "request": self.run.request, "count": count, "most": self.run.splitting.most(), "roles": offered,
            "listing": listing, "judges_reach": judges_reach, "repository": self.tx.fact::<Value>(REPOSITORY)?,
        });
        let has_files = !self.files.documents.is_empty();
        let schema = plan::schema(count, &self.roles, has_files, has_files && judges_reach)?;
        Ok(Ask {
            schema: Some(schema),
            ..Ask::new(ModelId::Supervisor, registry.prompts.render("split", &values)?)
        })
    }

    /// Checks the supervisor's reply, and adds its tasks with whatever they leave out.
    pub fn adopt(mut self, task: &Task, reply: &Value) -> Result<Verdict> {
        let plan = match SplitPlan::read(reply, &self.run.splitting) {
            Ok(plan) => plan,
            Err(faults) => return Ok(Verdict::Revise(faults.join("; "))),
        };
        // After one correction a wrong name is dropped, and the search finds the task its text.
        let unknown = plan.unknown_files(self.files);
        if !unknown.is_empty() && !self.tx.was_corrected(task.id)? {
            return Ok(Verdict::Revise(unknown.join("; ")));
        }
        self.reach = self.reach.max(plan.reading.filter(|_| !self.subjects.is_empty()).unwrap_or_default());
        if let Some(reason) = self.excess() {
            return Ok(Verdict::Rejected(reason));
        }
        let may_add = matches!(self.run.splitting, Splitting::AtMost(_));
        let reading = match (self.reach, may_add) {
            (FileScope::Relevant, _) if plan.tasks.len() == 1 => ReadStrategy::MatchesInAll,
            (FileScope::Relevant, _) => ReadStrategy::Matches,
            (_, true) => ReadStrategy::InPieces,
            (_, false) => ReadStrategy::InOrder,
        };
        let draft = |(task, needs): (&plan::SplitTask, Vec<usize>)| {
            let files = parts(&task.documents(self.files));
            // It gets its figures from queries, and need not read the rows.
            let is_reader = task.role != Role::DATA_PROCESSING && !files.is_empty();
            let reading =
                if is_reader || self.reach == FileScope::Relevant { reading } else { ReadStrategy::Matches };
            PlannedTask {
                name: task.id.clone(),
                role: task.role.clone(),
                spec: Subtask { files, reading, ..Subtask::new(&task.prompt) },
                needs,
            }
        };
        let mut drafts = Vec::from_iter(plan.tasks.iter().zip(plan.needs()).map(draft));
        let first_role = drafts.first().map_or(Role::GENERAL.to_owned(), |first| first.role.clone());
        if self.reach == FileScope::Each && may_add && drafts.iter().all(|draft| draft.needs.is_empty()) {
            let (drafts, headings) = self.for_each_file(&first_role);
            return self.add(drafts, Some(headings)).map(|()| Verdict::Accept);
        }
        if let [only] = drafts.as_mut_slice() {
            // The worker gets the original request too, since the supervisor's wording may lose details.
            only.spec.brief = match self.run.request.contains(only.spec.brief.trim()) {
                true => self.run.request.clone(),
                false => format!("{}\n\n{}", self.run.request, only.spec.brief),
            };
        } else {
            self.cover_questions(&mut drafts, may_add);
        }
        self.cover_files(&mut drafts, &first_role, reading);
        self.add(drafts, None).map(|()| Verdict::Accept)
    }

    /// Gives the files that no task has to a new one, or to the lightest if the user chose the number of tasks.
    fn cover_files(&self, drafts: &mut Vec<PlannedTask>, role: &str, reading: ReadStrategy) {
        if self.reach == FileScope::Relevant {
            return;
        }
        for draft in drafts.iter_mut() {
            draft.spec.references = self.references.iter().map(|document| document.name.clone()).collect();
        }
        let assigned: HashSet<_> =
            drafts.iter().flat_map(|draft| &draft.spec.files).map(|part| part.file.clone()).collect();
        let left = self
            .subjects
            .iter()
            .copied()
            .filter(|document| self.is_readable(document) && !assigned.contains(&document.name));
        let is_alone = drafts.len() == 1 && drafts[0].role != Role::DATA_PROCESSING;
        let (tables, texts): (Vec<_>, Vec<_>) =
            left.partition(|document| reading == ReadStrategy::InPieces && self.is_for_queries(document));
        if reading == ReadStrategy::InOrder || is_alone {
            for document in &texts {
                if let Some(lightest) =
                    drafts.iter_mut().min_by_key(|draft| (!draft.needs.is_empty(), draft.spec.files.len()))
                {
                    lightest.spec.files.push(FileRange::whole(document));
                    lightest.spec.reading = reading;
                }
            }
        } else if !texts.is_empty() {
            let role = if role == Role::DATA_PROCESSING { Role::GENERAL } else { role };
            drafts.push(self.reader("(other files)".into(), role, &texts, reading));
        }
        if !tables.is_empty() {
            drafts.push(self.reader(
                "(other tables)".into(),
                Role::DATA_PROCESSING,
                &tables,
                ReadStrategy::Matches,
            ));
        }
    }

    /// Sees that each of the request's questions about the files is in some task's brief.
    fn cover_questions(&self, drafts: &mut Vec<PlannedTask>, may_add: bool) {
        let asked = Questions::read(&self.run.request).filter(|_| !self.files.documents.is_empty());
        for (number, question) in
            (1..).zip(asked.map(|asked| asked.each).filter(|each| each.len() > 1).unwrap_or_default())
        {
            let wanted = keywords(&question);
            let has_it = |draft: &PlannedTask| {
                2 * keywords(&draft.spec.brief).iter().filter(|word| wanted.contains(word)).count()
                    >= wanted.len()
            };
            if drafts.iter().any(has_it) {
                continue;
            }
            if may_add && drafts.len() < self.run.splitting.most() {
                drafts.push(PlannedTask::new(format!("(question {number})"), Subtask::new(question)));
            } else if let Some(shortest) = drafts.iter_mut().min_by_key(|draft| draft.spec.brief.len()) {
                shortest.spec.brief.extend(["\n", &question]);
            }
        }
    }
}
