//! The tools that read, find and change the files that a run was given.

pub(crate) mod corpus;
mod find;
mod lines;
mod passages;
pub(super) mod paths;
mod read;
mod scope;
#[cfg(test)]
mod tests;
mod walk;
mod write;

use std::sync::Arc;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use self::corpus::Corpus;
use self::scope::Scope;
use super::{Caller, FunctionTool, Tool, Workspace, run_blocking, tool};

/// The most text that one call returns.
const MAX_OUTPUT_BYTES: usize = 100_000;
/// The largest file that is searched or edited.
const MAX_FILE_BYTES: u64 = MAX_FILE_MIB << 20;
const MAX_FILE_MIB: u64 = 16;

pub(crate) const READ_FILE: &str = "read_file";
pub(crate) const LIST_FILES: &str = "list_files";
pub(crate) const SEARCH_FILES: &str = "search_files";
pub(crate) const SEARCH_PASSAGES: &str = "search_passages";
pub(crate) const READING_TOOLS: [&str; 4] = [READ_FILE, LIST_FILES, SEARCH_FILES, SEARCH_PASSAGES];

/// The file tools that the workspace's paths and grants make usable, and the text that they search.
pub(crate) fn tools(workspace: &Arc<Workspace>) -> (Vec<Arc<dyn Tool>>, Option<Corpus>) {
    if workspace.paths.is_empty() {
        return (Vec::new(), None);
    }
    let scope = Arc::new(Scope::new(Arc::clone(workspace)));
    let corpus = Corpus::new(Arc::clone(&scope), workspace.grants.write);
    let mut tools = vec![
        blocking(&scope, LIST_FILES, find::ABOUT_LIST, |scope, list, _| find::list(scope, list))
            .reading_only(),
        blocking(&scope, SEARCH_FILES, find::ABOUT_SEARCH, |scope, search, _| find::search(scope, search))
            .reading_only(),
        blocking(&Arc::new(corpus.clone()), SEARCH_PASSAGES, passages::ABOUT, |corpus, search, _| {
            passages::search(corpus, search)
        })
        .reading_only(),
    ];
    if workspace.grants.write {
        tools.push(blocking(&scope, "write_file", write::ABOUT_WRITE, write::write));
        tools.push(blocking(&scope, "edit_file", write::ABOUT_EDIT, write::edit));
    }
    let read_file: Arc<dyn Tool> = Arc::new(read::ReadFile(scope));
    ([read_file].into_iter().chain(tools.into_iter().map(FunctionTool::shared)).collect(), Some(corpus))
}

/// A tool that does its work off the async threads.
fn blocking<S: Send + Sync + 'static, A: DeserializeOwned + JsonSchema + Send + 'static>(
    scope: &Arc<S>,
    name: &str,
    description: &str,
    work: fn(&S, A, &Caller) -> Result<String, String>,
) -> FunctionTool {
    let scope = Arc::clone(scope);
    tool(name, description, move |arguments, caller| {
        let scope = Arc::clone(&scope);
        run_blocking(move || work(&scope, arguments, &caller))
    })
}
