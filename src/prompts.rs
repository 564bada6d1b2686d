//! The prompts that ganger writes, each a template in `prompts/`. Values are only ever data to a template.

use std::sync::LazyLock;

use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{Environment, UndefinedBehavior};
use serde_json::Value;

use crate::error::{Error, Result};

macro_rules! templates {
    ($($name:literal),* $(,)?) => {
        &[$(($name, include_str!(concat!("../prompts/", $name, ".md")))),*]
    };
}

const TEMPLATES: &[(&str, &str)] = templates![
    "batch",
    "build",
    "combine",
    "conflict",
    "correction",
    "delegation",
    "fix",
    "merge",
    "part",
    "reduce",
    "split",
    "subtask",
    "roles/code_analysis",
    "roles/coder",
    "roles/data_processing",
    "roles/general",
    "roles/research",
];

static ENVIRONMENT: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_syntax(SyntaxConfig::builder().trim_blocks(true).build().unwrap_or_default());
    environment.set_loader(|name| {
        Ok(TEMPLATES.iter().find(|(known, _)| *known == name).map(|(_, source)| (*source).to_owned()))
    });
    environment
});

pub(crate) fn render(name: &str, values: &Value) -> Result<String> {
    let rendered = ENVIRONMENT.get_template(name).and_then(|template| template.render(Serde(values)));
    let text =
        rendered.map_err(|cause| Error::system(format!("cannot fill in the prompt `{name}`: {cause}")))?;
    Ok(text.trim().to_owned())
}
