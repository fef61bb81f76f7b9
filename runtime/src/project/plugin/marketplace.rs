//! A marketplace: a folder or repository whose `marketplace.json` says where plugins are.

use std::{collections::BTreeMap, path::Path};

use serde::Deserialize;
use serde_json::Value as Json;

use super::{PluginError, check_name, manifest::read_json};
use crate::{
    config::{Base, Location, SourceError},
    project::catalog::Nearest,
};

pub const MARKETPLACE: &str = ".claude-plugin/marketplace.json";

/// The parts of an entry that change how its plugin loads, and so are kept in the lock file.
const LOADED_KEYS: [&str; 7] = [
    "skills",
    "commands",
    "agents",
    "hooks",
    "mcpServers",
    "userConfig",
    "strict",
];

#[derive(Debug, Deserialize)]
pub struct Marketplace {
    pub name: String,
    pub plugins: Vec<Entry>,
    #[serde(default)]
    metadata: Metadata,
    #[serde(default)]
    renames: BTreeMap<String, Option<String>>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    plugin_root: Option<String>,
}

#[derive(Debug, Clone, Deserialize)]
pub struct Entry {
    pub name: String,
    pub version: Option<String>,
    pub description: Option<String>,
    /// Read only when it is needed, so that one entry of an unknown kind doesn't spoil the others.
    source: Json,
    #[serde(flatten)]
    rest: serde_json::Map<String, Json>,
}

/// The object form of a source, for plugins and for `extraKnownMarketplaces`.
#[derive(Debug, Deserialize)]
struct Tagged {
    source: String,
    #[serde(alias = "repo")]
    url: Option<String>,
    #[serde(rename = "ref")]
    reference: Option<String>,
    sha: Option<String>,
    #[serde(default)]
    path: String,
}

impl Marketplace {
    pub fn read(dir: &Path) -> Result<Option<Self>, PluginError> {
        let marketplace: Option<Self> = read_json(&dir.join(MARKETPLACE))?;
        marketplace
            .map(|marketplace| check_name(&marketplace.name).map(|()| marketplace))
            .transpose()
    }

    pub(super) fn entry(&self, name: &str) -> Result<&Entry, PluginError> {
        let named = |name: &str| self.plugins.iter().find(|entry| entry.name == name);
        named(name)
            .or_else(|| named(self.renames.get(name)?.as_deref()?))
            .ok_or_else(|| PluginError::NotListed {
                plugin: name.to_owned(),
                marketplace: self.name.clone(),
                hint: Nearest::among(name, self.plugins.iter().map(|entry| entry.name.as_str())),
            })
    }

    /// Where an entry's plugin is, given where the marketplace is.
    pub(super) fn locate(&self, entry: &Entry, own: &Location) -> Result<Location, PluginError> {
        match (&entry.source, &self.metadata.plugin_root) {
            (Json::String(name), Some(root)) if !name.starts_with('.') => {
                Ok(own.join(root)?.join(name)?)
            }
            (Json::String(path), _) => Ok(own.join(path)?),
            (source, _) => Tagged::read(&entry.name, source)?.git(&entry.name),
        }
    }
}

impl Entry {
    pub(super) fn loaded_fields(&self) -> Option<Json> {
        let mut fields = self.rest.clone();
        fields.retain(|key, _| LOADED_KEYS.contains(&key.as_str()));
        (!fields.is_empty()).then_some(Json::Object(fields))
    }
}

impl Tagged {
    fn read(name: &str, source: &Json) -> Result<Self, PluginError> {
        Ok(Self::deserialize(source).map_err(|cause| SourceError::new(name, cause))?)
    }

    fn git(&self, name: &str) -> Result<Location, PluginError> {
        let refuse = |cause: String| Err(SourceError::new(name, cause).into());
        match (self.source.as_str(), &self.url) {
            ("github" | "url" | "git" | "git-subdir", Some(url)) => Ok(Location::git(
                url,
                self.sha.as_deref().or(self.reference.as_deref()),
                &self.path,
            )?),
            ("github" | "url" | "git" | "git-subdir", None) => {
                refuse("its source has no `url` or `repo`".into())
            }
            (kind, _) => refuse(format!(
                "its source is of the kind `{kind}`, and skillrun installs only from folders and git repositories. \
                 Put it in a folder yourself and add that"
            )),
        }
    }
}

/// Where a marketplace of the setting `extraKnownMarketplaces` is.
pub(super) fn known_location(name: &str, setting: &Json) -> Result<Location, PluginError> {
    let tagged = Tagged::read(name, &setting["source"])?;
    match tagged.source.as_str() {
        "directory" => Ok(Base::Folder(Path::new(".").join(tagged.path)).into()),
        _ => Tagged {
            path: String::new(),
            ..tagged
        }
        .git(name),
    }
}
