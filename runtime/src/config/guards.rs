//! The `[guards]` table of `skillrun.toml`.

use schemars::JsonSchema;
use serde::Deserialize;

/// Standard guards on what the model runs, reads and writes.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct GuardsConfig {
    /// Refuse commands such as a recursive removal of the workspace, or a force push to the default branch.
    pub dangerous_commands: bool,
    /// Refuse to read or write `.env` and key files. Samples such as `.env.example` stay open.
    pub secret_files: bool,
    /// A command to run after each edit. If it fails, the model gets its output.
    pub verify_after_edit: Option<String>,
    /// Text that the model may not write.
    pub forbid: Vec<Forbidden>,
    /// Refuse an edit of a `.sql` file that names a table or column which the migrations don't make.
    pub sql: Option<SqlConfig>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Forbidden {
    /// A regular expression.
    pub pattern: String,
    /// What the model is told: why not, and what to write instead.
    pub reason: String,
    /// The files that it applies to, as in a `.gitignore`. By default, all.
    #[serde(default)]
    pub paths: Vec<String>,
}

/// Where a project's PostgreSQL schema comes from.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SqlConfig {
    /// A glob of the migration files.
    pub migrations: String,
    /// Tables that something else makes, each as `name` or `schema.name`.
    #[serde(default)]
    pub external: Vec<String>,
}

impl Default for GuardsConfig {
    fn default() -> Self {
        Self {
            dangerous_commands: true,
            secret_files: true,
            verify_after_edit: None,
            forbid: Vec::new(),
            sql: None,
        }
    }
}
