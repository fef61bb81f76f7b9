use std::{fmt, io};

use skillrun_grammar::Diagnostic;

use crate::project::plugin::PluginError;

/// Why a skill or an agent can't be found or loaded.
#[derive(Debug, thiserror::Error)]
pub enum CatalogError {
    #[error(transparent)]
    Read(#[from] io::Error),
    #[error(transparent)]
    Plugin(#[from] PluginError),
    #[error("{}", describe(.0))]
    Invalid(Box<Diagnostic>),
    #[error("there is no skill `{name}`.{hint} `skillrun list` shows the skills")]
    UnknownSkill { name: String, hint: Nearest },
    #[error("there is no agent `{name}`. The agents are: {}", known.join(", "))]
    UnknownAgent { name: String, known: Vec<String> },
    #[error("`{written}` could mean {}. Name one of them", candidates.join(" or "))]
    Ambiguous {
        written: String,
        candidates: Vec<String>,
    },
    #[error(
        "`{0}` is not from a plugin, so the managed setting `strictPluginOnlyCustomization` rules it out"
    )]
    NotFromPlugin(String),
    #[error("the skill `{0}` is turned off by `skillOverrides` in the settings")]
    Off(String),
    #[error(
        "the skill `{0}` has `user-invocable: false`, so only a model or another skill can start it"
    )]
    NotForUsers(String),
    #[error("the skill `{0}` can be started only by a person")]
    NotForModels(String),
}

impl From<Diagnostic> for CatalogError {
    fn from(diagnostic: Diagnostic) -> Self {
        Self::Invalid(Box::new(diagnostic))
    }
}

fn describe(diagnostic: &Diagnostic) -> String {
    let hint = diagnostic
        .hint
        .as_ref()
        .map(|hint| format!(" ({hint})"))
        .unwrap_or_default();
    format!(
        "{}:{}: {}{hint}",
        diagnostic.source_file.name(),
        diagnostic.line(),
        diagnostic.message
    )
}

/// A sentence that suggests a name, or nothing.
#[derive(Debug)]
pub struct Nearest(Option<String>);

impl Nearest {
    pub fn among<S: AsRef<str>>(written: &str, known: impl IntoIterator<Item = S>) -> Self {
        Self(skillrun_grammar::nearest(written, known).map(|name| name.as_ref().to_owned()))
    }
}

impl fmt::Display for Nearest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0
            .as_ref()
            .map_or(Ok(()), |name| write!(f, " Did you mean `{name}`?"))
    }
}
