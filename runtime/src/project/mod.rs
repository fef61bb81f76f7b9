//! A workspace with its configuration and the skills that it can see.

pub mod catalog;
mod commands;
pub mod context;
pub(crate) mod mcp_servers;
pub mod plugin;

pub use self::commands::{MissingEntry, ProjectCommands};
use crate::{
    config::{
        Config, ConfigError, Host,
        settings::{Settings, SettingsError},
    },
    project::catalog::{Catalog, CatalogError, CatalogOptions},
};

pub struct Project {
    pub host: Host,
    pub config: Config,
    pub settings: Settings,
    pub catalog: Catalog,
}

#[derive(Debug, thiserror::Error)]
pub enum ProjectError {
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error(transparent)]
    Settings(#[from] SettingsError),
    #[error(transparent)]
    Catalog(#[from] CatalogError),
}

impl Project {
    pub fn load(host: Host, options: CatalogOptions) -> Result<Self, ProjectError> {
        let config = Config::load(&host)?;
        let settings = Settings::load(&host)?;
        let catalog = Catalog::new(&host, &settings, &config, options)?;
        Ok(Self {
            host,
            config,
            settings,
            catalog,
        })
    }
}
