//! The machine as the runtime sees it, and everything that people configure.

mod agents;
mod guards;
pub mod hooks;
pub mod host;
pub(crate) mod host_agent;
pub(crate) mod mcp;
mod mode;
mod models;
mod outer_file;
mod project_file;
mod sandbox;
pub mod settings;
mod source;
mod variables;

pub use self::{
    agents::AgentConfig,
    guards::{Forbidden, GuardsConfig, SqlConfig},
    host::Host,
    host_agent::HostAgent,
    mode::{Mode, UnknownMode},
    models::{Api, LongPrompts, ModelConfig, Price, ProviderConfig, RequestsConfig},
    project_file::{Config, ConfigError, FILE_NAME, LimitsConfig},
    sandbox::SandboxConfig,
    source::{Base, Location, Source, SourceError},
};
pub(crate) use self::{
    project_file::duration,
    source::is_plugin_name,
    variables::{KeyHelper, Variables},
};
