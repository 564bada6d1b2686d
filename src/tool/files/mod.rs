//! The tools that read, find and change the files that a run was given.

mod find;
mod lines;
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

use self::scope::Scope;
use super::{FunctionTool, Tool, Workspace, tool, unblocked};

/// The most text that one call returns.
const MAX_OUTPUT_BYTES: usize = 100_000;
/// The largest file that is searched or edited.
const MAX_FILE_BYTES: u64 = MAX_FILE_MIB << 20;
const MAX_FILE_MIB: u64 = 16;

/// The file tools that the workspace's paths and grants make usable.
pub(crate) fn tools(workspace: &Arc<Workspace>) -> Vec<Arc<dyn Tool>> {
    if workspace.paths.is_empty() {
        return Vec::new();
    }
    let scope = Arc::new(Scope::new(Arc::clone(workspace)));
    let mut tools = vec![
        blocking(&scope, "read_file", read::ABOUT, read::read).reading_only(),
        blocking(&scope, "list_files", find::ABOUT_LIST, find::list).reading_only(),
        blocking(&scope, "search_files", find::ABOUT_SEARCH, find::search).reading_only(),
    ];
    if workspace.grants.write {
        tools.push(blocking(&scope, "write_file", write::ABOUT_WRITE, write::write));
        tools.push(blocking(&scope, "edit_file", write::ABOUT_EDIT, write::edit));
    }
    tools.into_iter().map(FunctionTool::shared).collect()
}

/// A tool that does its work off the async threads.
fn blocking<A: DeserializeOwned + JsonSchema + Send + 'static>(
    scope: &Arc<Scope>,
    name: &str,
    description: &str,
    work: fn(&Scope, A) -> Result<String, String>,
) -> FunctionTool {
    let scope = Arc::clone(scope);
    tool(name, description, move |arguments, _| {
        let scope = Arc::clone(&scope);
        unblocked(move || work(&scope, arguments))
    })
}
