//! Tools made of a function, whose argument type gives their schema.

use std::sync::Arc;

use async_trait::async_trait;
use futures_util::future::BoxFuture;
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Caller, Tool};
use crate::model::ToolSpec;

type Handler = Box<dyn Fn(Value, Caller) -> BoxFuture<'static, Result<String, String>> + Send + Sync>;

/// A tool made by [`tool`].
pub struct FunctionTool {
    spec: ToolSpec,
    only_reads: bool,
    run: Handler,
}

/// Makes a tool of an async function. The doc comments on the fields of `A` describe them to the model.
pub fn tool<A, F, R>(name: &str, description: &str, run: F) -> FunctionTool
where
    A: DeserializeOwned + JsonSchema,
    F: Fn(A, Caller) -> R + Send + Sync + 'static,
    R: Future<Output = Result<String, String>> + Send + 'static,
{
    let run: Handler = Box::new(move |arguments, caller| match parse_arguments(arguments) {
        Ok(arguments) => Box::pin(run(arguments, caller)),
        Err(fault) => Box::pin(std::future::ready(Err(fault))),
    });
    FunctionTool { spec: ToolSpec::new(name, description, schema_of::<A>()), only_reads: false, run }
}

pub(super) fn parse_arguments<A: DeserializeOwned>(arguments: Value) -> Result<A, String> {
    serde_json::from_value(arguments).map_err(|cause| format!("the arguments are wrong: {cause}"))
}

/// The schema of a type, without the references and titles that some providers reject.
pub(crate) fn schema_of<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::default().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    let mut schema = settings.into_generator().into_root_schema_for::<T>();
    schema.remove("title");
    schema.to_value()
}

impl FunctionTool {
    /// Declares that it changes nothing; see [`Tool::only_reads`].
    #[must_use]
    pub fn reading_only(self) -> Self {
        Self { only_reads: true, ..self }
    }

    pub(crate) fn shared(self) -> Arc<dyn Tool> {
        Arc::new(self)
    }
}

#[async_trait]
impl Tool for FunctionTool {
    fn spec(&self) -> ToolSpec {
        self.spec.clone()
    }

    fn only_reads(&self) -> bool {
        self.only_reads
    }

    async fn call(&self, arguments: Value, caller: &Caller) -> Result<String, String> {
        (self.run)(arguments, caller.clone()).await
    }
}
