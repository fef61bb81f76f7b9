//! Why a run could not start or go on. Nothing has run when one of these is returned.

use std::io;

use skillrun_grammar::Diagnostic;

use crate::{
    config::hooks::HookError,
    model::{ModelError, NoModel},
    policy::RuleError,
    project::{MissingEntry, ProjectError, catalog::CatalogError},
    record::{Failure, JournalError, StoreError, bundle::BundleError},
    system::workspace::WorkspaceError,
    worker::mcp::McpError,
};

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error("the skill `{name}` has errors, so nothing ran")]
    Invalid {
        name: String,
        diagnostics: Vec<Diagnostic>,
    },
    /// Says what is wrong with the request, and how to mend it.
    #[error("{0}")]
    Usage(String),
    /// While a model was choosing the skill.
    #[error("the model service failed: {0}")]
    Service(ModelError),
    #[error("stopped by signal {0} before the run went on")]
    Interrupted(i32),
    #[error(transparent)]
    Project(#[from] ProjectError),
    #[error(transparent)]
    Catalog(#[from] CatalogError),
    #[error(transparent)]
    Rule(#[from] RuleError),
    #[error(transparent)]
    Hook(#[from] HookError),
    #[error(transparent)]
    Mcp(#[from] McpError),
    #[error(transparent)]
    Model(#[from] NoModel),
    #[error(transparent)]
    Missing(#[from] MissingEntry),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Journal(#[from] JournalError),
    #[error(transparent)]
    Workspace(#[from] WorkspaceError),
    #[error(transparent)]
    Bundle(#[from] BundleError),
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl From<Failure> for StartError {
    fn from(failure: Failure) -> Self {
        Self::Usage(failure.full_text())
    }
}
