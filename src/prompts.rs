//! The prompts that ganger writes, each a template in `prompts/`. Values are only ever data to a template.

mod overrides;

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::{Arc, LazyLock};

use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{Environment, Template, UndefinedBehavior};
use serde_json::Value;

use overrides::Overrides;

use crate::error::{Error, Result, closest};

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
    "grounding",
    "merge",
    "message",
    "part",
    "plan/clarify",
    "plan/context",
    "plan/contracts",
    "plan/explore",
    "plan/outline",
    "plan/review",
    "plan/revise",
    "plan/spec",
    "rebuild",
    "reduce",
    "review",
    "sources",
    "split",
    "subtask",
    "takeover",
    "roles/code_analysis",
    "roles/coder",
    "roles/data_processing",
    "roles/general",
    "roles/research",
];

/// Far more steps than any prompt takes, and few enough to end a runaway loop at once.
const FUEL: u64 = 5_000_000;

static BUILT_IN: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_syntax(SyntaxConfig::builder().trim_blocks(true).build().unwrap_or_default());
    environment.set_fuel(Some(FUEL));
    environment.set_loader(|name| Ok(built_in(name).ok().map(str::to_owned)));
    environment
});

pub(crate) fn names() -> impl Iterator<Item = &'static str> {
    TEMPLATES.iter().map(|(name, _)| *name)
}

pub(crate) fn built_in(name: &str) -> Result<&'static str> {
    TEMPLATES.iter().find(|(known, _)| *known == name).map(|(_, source)| *source).ok_or_else(|| {
        let misplaced = names().find(|known| known.rsplit('/').next() == name.rsplit('/').next());
        let guess =
            misplaced.or_else(|| closest(name, names())).map(|known| format!("did you mean `{known}`? "));
        Error::usage(format!("there is no prompt `{name}`"))
            .with_hint(format!("{}`ganger prompts` lists them", guess.unwrap_or_default()))
    })
}

/// The values that a prompt is given, which are those that its built-in template uses.
pub(crate) fn variables(name: &str) -> BTreeSet<String> {
    BUILT_IN.get_template(name).map(|template| variables_of(&template)).unwrap_or_default()
}

fn variables_of(template: &Template<'_, '_>) -> BTreeSet<String> {
    let used = template.undeclared_variables(false).into_iter();
    used.filter(|name| BUILT_IN.globals().all(|(global, _)| global != name)).collect()
}

/// The templates of one run: the built-in ones, less those that the user has replaced.
#[derive(Clone, Default)]
pub(crate) struct Prompts(Option<Arc<Overrides>>);

impl Prompts {
    /// Reads and checks the user's templates in `folder`.
    pub fn read(folder: &Path) -> Result<Self> {
        Overrides::read(folder).map(|overrides| Self(Some(Arc::new(overrides))))
    }

    pub fn render(&self, name: &str, values: &Value) -> Result<String> {
        self.0.as_ref().and_then(|overrides| overrides.render(name, values)).unwrap_or_else(|| {
            fill(&BUILT_IN, name, values)
                .map_err(|cause| Error::system(format!("cannot fill in the prompt `{name}`: {cause}")))
        })
    }

    /// The user's file that replaces this prompt, if there is one.
    #[cfg(feature = "cli")]
    pub fn file(&self, name: &str) -> Option<&Path> {
        Some(&self.0.as_ref()?.files.get(name)?.0)
    }

    /// The name and the text of each of the user's templates.
    pub fn overridden(&self) -> impl Iterator<Item = (&String, &String)> {
        self.0.iter().flat_map(|overrides| &overrides.files).map(|(name, (_, source))| (name, source))
    }
}

fn fill(environment: &Environment<'_>, name: &str, values: &Value) -> Result<String, minijinja::Error> {
    Ok(environment.get_template(name)?.render(Serde(values))?.trim().to_owned())
}
