//! Plugins: folders in Claude Code's layout that bring skills, agents, hooks, MCP servers and libraries.

mod allowed;
mod argument;
mod capabilities;
mod content;
mod enabled;
mod error;
mod fetch;
mod installer;
mod manifest;
mod marketplace;
mod registry;
mod validate;

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use serde_json::Value as Json;

pub use self::{
    argument::source_from_argument,
    capabilities::{Capabilities, CapabilityKind},
    content::ContentHash,
    enabled::{Status, enabled},
    error::PluginError,
    installer::{Installed, Installer, Proposal},
    manifest::{Listing, MANIFEST, check_name, is_plugin},
    marketplace::{Entry, MARKETPLACE, Marketplace},
    registry::{LOCK_FILE, Pin, Registry, Scope},
    validate::{Finding, Validation, validate},
};
use crate::base::path::{entries, has_extension};

/// A plugin whose folder has been read. All its paths are absolute and inside `root`.
#[derive(Debug, Clone, Default)]
pub struct Plugin {
    pub name: String,
    pub version: Option<String>,
    pub description: Option<String>,
    pub root: PathBuf,
    /// Where the plugin may keep files from one version to the next. It may not exist yet.
    pub data: PathBuf,
    pub workspace: PathBuf,
    /// Each maps event names to matcher groups, like `hooks` in the settings. Not yet expanded.
    pub hooks: Vec<Json>,
    /// Each maps server names to servers, like `mcpServers` in `.mcp.json`. Not yet expanded.
    pub mcp_servers: Vec<Json>,
    /// Folders that hold skills, or are one.
    pub skills: Vec<PathBuf>,
    /// Command files, or folders of them.
    pub commands: Vec<PathBuf>,
    /// Agent files, or folders of them.
    pub agents: Vec<PathBuf>,
    /// The manifest's `userConfig`, with the user's values.
    pub options: BTreeMap<String, PluginOption>,
    /// None for a plugin that is used in place.
    pub(crate) seal: Option<Arc<enabled::Seal>>,
}

#[derive(Debug, Clone, Default)]
pub struct PluginOption {
    pub value: Option<String>,
    /// Never shown to a model.
    pub sensitive: bool,
}

impl Plugin {
    /// The variables that the plugin's hooks and servers get.
    pub fn variables(&self) -> Vec<(String, String)> {
        let folders = self
            .folders()
            .map(|(name, dir)| (name.to_owned(), dir.display().to_string()));
        let options = self.options.iter().filter_map(|(key, option)| {
            let name = format!("CLAUDE_PLUGIN_OPTION_{}", key.to_uppercase());
            Some((name, option.value.clone()?))
        });
        folders.into_iter().chain(options).collect()
    }

    /// The value of `${CLAUDE_PLUGIN_ROOT}`, `${CLAUDE_PLUGIN_DATA}`, `${CLAUDE_PROJECT_DIR}` or
    /// `${user_config.KEY}`. It is not quoted, so give a shell [`Self::variables`] instead.
    pub(crate) fn value(&self, name: &str) -> Option<String> {
        self.value_if(name, |_| true)
    }

    /// The same, in text that a model will read.
    pub fn public_value(&self, name: &str) -> Option<String> {
        self.value_if(name, |option| !option.sensitive)
    }

    /// Each of its MCP servers by name, as it is written.
    pub(crate) fn servers(&self) -> impl Iterator<Item = (&String, &Json)> {
        self.mcp_servers
            .iter()
            .filter_map(Json::as_object)
            .flatten()
    }

    /// The folder that the plugin adds to `PATH`.
    pub fn bin(&self) -> Option<PathBuf> {
        Some(self.root.join("bin")).filter(|dir| dir.is_dir())
    }

    /// The name that skills call its library by.
    pub fn namespace(&self) -> String {
        self.name.replace(['-', '.'], "_")
    }

    pub(crate) fn library_files(&self) -> Vec<PathBuf> {
        let files = entries(&self.root.join("lib")).map(|entry| entry.path());
        let mut files: Vec<_> = files.filter(|path| has_extension(path, "skill")).collect();
        files.sort();
        files
    }

    pub(crate) fn folders(&self) -> [(&'static str, &Path); 3] {
        [
            ("CLAUDE_PLUGIN_ROOT", &self.root),
            ("CLAUDE_PLUGIN_DATA", &self.data),
            ("CLAUDE_PROJECT_DIR", &self.workspace),
        ]
    }

    fn value_if(&self, name: &str, may_show: fn(&&PluginOption) -> bool) -> Option<String> {
        if let Some(key) = name.strip_prefix("user_config.") {
            return self.options.get(key).filter(may_show)?.value.clone();
        }
        let mut folders = self.folders().into_iter();
        let (_, dir) = folders.find(|(known, _)| *known == name)?;
        Some(dir.display().to_string())
    }
}

/// Replaces each `${NAME}` that has a value, in one pass.
pub(crate) fn replace_placeholders(text: &str, value: impl Fn(&str) -> Option<String>) -> String {
    let mut parts = text.split("${");
    let mut result = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        match part
            .split_once('}')
            .and_then(|(name, rest)| Some((value(name)?, rest)))
        {
            Some((value, rest)) => result.extend([&value, rest]),
            None => result.extend(["${", part]),
        }
    }
    result
}
