//! A workspace with its configuration and the skills that it can see.

mod allowed_models;
mod allowed_servers;
pub mod catalog;
mod commands;
pub mod context;
pub(crate) mod evidence;
pub(crate) mod make_products;
pub(crate) mod mcp_servers;
pub mod plugin;
pub(crate) mod restrictions;
pub(crate) mod secret_files;

pub(crate) use self::allowed_models::AllowedModels;
pub use self::commands::{MissingEntry, ProjectCommands};
use crate::{
    config::{
        Config, ConfigError, Host,
        settings::{Settings, SettingsError},
    },
    policy::{PolicyOptions, Rights, RuleError},
    project::catalog::{Catalog, CatalogError, CatalogOptions},
    system::process::Processes,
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
        Ok(Self::new(host, config, settings, catalog))
    }

    pub(crate) fn new(
        host: Host,
        mut config: Config,
        settings: Settings,
        catalog: Catalog,
    ) -> Self {
        settings.apply_sandbox(&host, &mut config.sandbox);
        Self {
            host,
            config,
            settings,
            catalog,
        }
    }

    /// What the settings alone allow, with no flag and no skill.
    pub fn rights(&self) -> Result<Rights, RuleError> {
        let options = PolicyOptions::default();
        Rights::new(&self.host, &self.settings, &self.config, &options)
    }

    /// For commands outside a run, from which no model key or declared secret is withheld.
    pub(crate) fn processes(&self) -> Processes {
        Processes::new(&self.host, &self.config.sandbox, &[])
    }
}
