//! `skillrun.toml`: the user's file, with the project's laid over it.

use std::{collections::BTreeMap, io, path::Path, time::Duration};

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};

use crate::{base::file::read_optional, config::Host};

pub const FILE_NAME: &str = "skillrun.toml";

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// The project's commands by name, such as `test`, `lint`, `build` and `deploy`.
    pub commands: BTreeMap<String, String>,
    /// The project's globs by name, such as `tests`.
    pub paths: BTreeMap<String, Vec<String>>,
    pub tests: TestsConfig,

    /// Plugins by name, each with its source. `skillrun plugin add` writes these.
    #[schemars(with = "BTreeMap<String, String>")]
    pub plugins: BTreeMap<String, crate::config::Source>,
    /// Marketplaces by name, each with its source. `skillrun plugin marketplace add` writes these.
    #[schemars(with = "BTreeMap<String, String>")]
    pub marketplaces: BTreeMap<String, crate::config::Location>,

    pub guards: crate::config::GuardsConfig,

    pub limits: LimitsConfig,

    /// The default model: `PROVIDER/ID`, a tier, or an alias such as `sonnet`.
    pub model: Option<String>,
    /// The models to turn to, in order, when a service fails.
    pub fallback_models: Vec<String>,
    /// Your own names for models, such as `fast = "haiku"`. A tier may take an alias's name.
    pub tiers: BTreeMap<String, String>,
    pub providers: BTreeMap<String, crate::config::ProviderConfig>,
    pub requests: crate::config::RequestsConfig,
    /// Outside agents, for `--model acp/NAME`.
    pub acp: BTreeMap<String, crate::config::AgentConfig>,

    pub sandbox: crate::config::SandboxConfig,
}

/// How the results of the `test` command are read.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct TestsConfig {
    /// A glob of the JUnit XML files that it writes, for a runner that skillrun can't read by itself.
    pub report: Option<String>,
}

/// Limits for every run. A skill's `limit` lines can only tighten the budgets.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct LimitsConfig {
    /// Model replies in a run, for a skill that has no `limit turns` of its own.
    pub turns: u64,
    /// US dollars for a run.
    pub cost: Option<f64>,
    /// Tokens for a run.
    pub tokens: Option<u64>,
    /// How long one of the skill's own commands may take, such as "30m".
    #[serde(deserialize_with = "duration")]
    #[schemars(with = "String")]
    pub command_time: Duration,
    /// Past this many tokens, the next step starts a new conversation. If unset: past 40,000, or sooner if that is cheaper.
    pub context: Option<u64>,
    /// How many finished runs are kept for each workspace.
    pub kept_runs: usize,
}

impl Default for LimitsConfig {
    fn default() -> Self {
        Self {
            turns: 500,
            cost: None,
            tokens: None,
            command_time: Duration::from_secs(3600),
            context: None,
            kept_runs: 1000,
        }
    }
}

/// Reads a duration written as "90s" or "5m".
pub(crate) fn duration<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    humantime::parse_duration(&String::deserialize(deserializer)?).map_err(serde::de::Error::custom)
}

#[derive(Debug, thiserror::Error)]
pub enum ConfigError {
    #[error(transparent)]
    Read(#[from] io::Error),
    #[error("{path}: {cause}")]
    Invalid {
        path: String,
        cause: Box<toml::de::Error>,
    },
}

impl Config {
    pub fn load(host: &Host) -> Result<Self, ConfigError> {
        let mut table = read(&host.config_dir().join(FILE_NAME))?;
        let users = Self::from_table(table.clone())?;
        for dir in host.project_dirs().into_iter().rev() {
            let own = read(&dir.join(FILE_NAME))?;
            let applying = match host.workspace.strip_prefix(dir) {
                Ok(sub_folder) if dir != host.workspace => {
                    super::outer_file::inherited(own, sub_folder)
                }
                _ => own,
            };
            overlay(&mut table, applying);
        }
        let mut config = Self::from_table(table)?;
        config.sandbox.unenforced = users.sandbox.unenforced;
        for (name, provider) in &mut config.providers {
            provider.defer_to(users.providers.get(name));
        }
        for (name, agent) in &mut config.acp {
            agent.from_project = users.acp.get(name) != Some(agent);
        }
        Ok(config)
    }

    fn from_table(table: toml::Table) -> Result<Self, ConfigError> {
        table.try_into().map_err(|cause| ConfigError::Invalid {
            path: FILE_NAME.into(),
            cause: Box::new(cause),
        })
    }
}

/// Each file is checked alone first, so that an error has its file and line.
fn read(path: &Path) -> Result<toml::Table, ConfigError> {
    let text = read_optional(path)?.unwrap_or_default();
    toml::from_str::<Config>(&text)
        .and_then(|_| toml::from_str(&text))
        .map_err(|cause| ConfigError::Invalid {
            path: path.display().to_string(),
            cause: Box::new(cause),
        })
}

fn overlay(base: &mut toml::Table, top: toml::Table) {
    for (key, value) in top {
        match (base.get_mut(&key), value) {
            (Some(toml::Value::Table(base)), toml::Value::Table(top)) => overlay(base, top),
            // A nearer file adds to what is forbidden.
            (Some(toml::Value::Array(base)), toml::Value::Array(top)) if key == "forbid" => {
                base.extend(top)
            }
            (_, value) => drop(base.insert(key, value)),
        }
    }
}
