//! `skillrun plugin marketplace`

use anyhow::{Context as _, bail, ensure};
use skillrun_runtime::{
    base::text::{count, one_line},
    config::Source,
    project::plugin::{Entry, source_from_argument},
};

use super::Plugins;
use crate::report::{
    output::{self, Ink},
    table::table,
};

#[derive(clap::Subcommand)]
pub enum Action {
    /// Add a marketplace under the name that it gives itself
    #[command(after_help = "Examples:\n  skillrun plugin marketplace add acme/marketplace")]
    Add {
        /// A folder, a git URL or OWNER/REPO
        source: String,
    },
    /// Remove a marketplace
    #[command(after_help = "Examples:\n  skillrun plugin marketplace remove acme")]
    Remove { name: String },
    /// Show the marketplaces, or the plugins of one
    #[command(after_help = "Examples:\n  skillrun plugin marketplace list")]
    List { name: Option<String> },
}

impl Plugins<'_> {
    pub fn marketplace(&self, action: Action) -> anyhow::Result<()> {
        match action {
            Action::Add { source } => self.add_marketplace(&source),
            Action::Remove { name } => self.remove_marketplace(&name),
            Action::List { name: Some(name) } => self.list_entries(&name),
            Action::List { name: None } => self.list_marketplaces(),
        }
    }

    fn add_marketplace(&self, source: &str) -> anyhow::Result<()> {
        let scope = self.scope_to_add_to();
        let Source::At(location) = source_from_argument(source, self.host, scope)? else {
            bail!("`{source}` names a plugin. A marketplace is a folder, a git URL or OWNER/REPO");
        };
        let marketplace = self.installer()?.add_marketplace(scope, &location)?;
        let name = &marketplace.name;
        let plugins = count(marketplace.plugins.len(), "plugin");
        output::tell(&format!(
            "Added the marketplace {name}, with {plugins}. Add one with `skillrun plugin add NAME@{name}`."
        ));
        Ok(())
    }

    fn remove_marketplace(&self, name: &str) -> anyhow::Result<()> {
        let registry = self
            .registries()?
            .into_iter()
            .find(|registry| registry.marketplaces().contains_key(name));
        let registry = registry.with_context(|| format!("no marketplace `{name}` was added"))?;
        let is_from_it = |source: &Source| matches!(source, Source::Listed { marketplace, .. } if marketplace == name);
        let users: Vec<_> = registry
            .plugins()
            .iter()
            .filter(|(_, source)| is_from_it(source))
            .map(|(name, _)| name.as_str())
            .collect();
        ensure!(
            users.is_empty(),
            "plugins from `{name}` are still added. Remove them first: {}",
            users.join(", ")
        );
        registry.remove_marketplace(name)?;
        output::tell(&format!("Removed the marketplace {name}."));
        Ok(())
    }

    fn list_entries(&self, name: &str) -> anyhow::Result<()> {
        let (marketplace, _) = self.installer()?.marketplace(name)?;
        let row = |entry: &Entry| {
            [
                format!("{}@{name}", one_line(&entry.name, 80)),
                one_line(entry.description.as_deref().unwrap_or_default(), 80),
            ]
        };
        Ok(output::print(&table(
            ["PLUGIN", "DESCRIPTION"],
            marketplace.plugins.iter().map(row),
            Ink::stdout(),
        ))?)
    }

    fn list_marketplaces(&self) -> anyhow::Result<()> {
        let mut rows = Vec::new();
        for registry in self.registries()? {
            let marketplaces = registry.marketplaces().iter();
            rows.extend(marketplaces.map(|(name, location)| {
                [
                    name.clone(),
                    registry.scope.to_string(),
                    location.to_string(),
                ]
                .map(|cell| one_line(&cell, 200))
            }));
        }
        if rows.is_empty() {
            output::tell("No marketplaces. Add one with `skillrun plugin marketplace add SOURCE`.");
            return Ok(());
        }
        Ok(output::print(&table(
            ["MARKETPLACE", "SCOPE", "SOURCE"],
            rows,
            Ink::stdout(),
        ))?)
    }
}
