//! What one scope has added: `[plugins]` and `[marketplaces]` in its `skillrun.toml`, and its `skillrun.lock`.

use std::{
    collections::BTreeMap,
    fmt, io,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use super::{Capabilities, ContentHash, PluginError};
use crate::{
    base::file::{CONFIG_MIB, create_parent, read_optional, read_text, replace, saved_like},
    config::{self, Base, Host, Location, Source},
};

pub const LOCK_FILE: &str = "skillrun.lock";
const LOCK_VERSION: u32 = 1;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Scope {
    Project,
    User,
}

impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// Exactly what was agreed to.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Pin {
    /// As in `skillrun.toml`.
    pub source: Source,
    pub version: Option<String>,
    /// Where the source led, without a reference.
    pub location: Location,
    pub commit: Option<String>,
    pub hash: ContentHash,
    /// What the marketplace added to the manifest, as JSON.
    pub entry: Option<String>,
    #[serde(default)]
    pub capabilities: Capabilities,
}

impl Pin {
    /// An edited lock file must not lead elsewhere than the source that people see and settings limit.
    fn is_from_source(&self) -> bool {
        match &self.source {
            Source::At(location) => self.is_at(location),
            Source::Listed { .. } => true,
        }
    }

    /// Whether it pins some version of what is at `location`.
    pub(super) fn is_at(&self, location: &Location) -> bool {
        let mut location = location.clone();
        if let Base::Git { reference, .. } = &mut location.base {
            *reference = None;
        }
        location == self.location
    }

    /// The location at the pinned commit.
    pub(super) fn exact_location(&self) -> Result<Location, PluginError> {
        match &self.location.base {
            Base::Git { url, .. } => Ok(Location::git(
                url,
                self.commit.as_deref(),
                &self.location.subfolder.to_string_lossy(),
            )?),
            Base::Folder(_) => Ok(self.location.clone()),
        }
    }

    pub(super) fn entry(&self) -> Result<Option<Json>, PluginError> {
        self.entry
            .as_deref()
            .map(serde_json::from_str)
            .transpose()
            .map_err(|cause| PluginError::invalid(LOCK_FILE, cause))
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
struct Lock<P> {
    version: u32,
    #[serde(default = "BTreeMap::new")]
    plugins: BTreeMap<String, P>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Declared {
    plugins: BTreeMap<String, Source>,
    marketplaces: BTreeMap<String, Location>,
}

#[derive(Debug)]
pub struct Registry {
    pub scope: Scope,
    dir: PathBuf,
    declared: Declared,
    pins: BTreeMap<String, Pin>,
}

impl Registry {
    pub fn read(host: &Host, scope: Scope) -> Result<Self, PluginError> {
        let dir = match scope {
            Scope::Project => host.workspace.clone(),
            Scope::User => host.config_dir(),
        };
        let config = dir.join(config::FILE_NAME);
        let declared = toml::from_str(&read_optional(&config)?.unwrap_or_default());
        let declared = declared.map_err(|cause| PluginError::invalid(config, cause))?;
        Ok(Self {
            scope,
            pins: read_lock(&dir.join(LOCK_FILE))?,
            dir,
            declared,
        })
    }

    /// Each scope that applies, strongest first.
    pub fn all(host: &Host) -> Result<Vec<Self>, PluginError> {
        let project = host.project_config.then_some(Scope::Project);
        let scopes = project.into_iter().chain([Scope::User]);
        scopes.map(|scope| Self::read(host, scope)).collect()
    }

    /// As [`Self::all`], with those of the folders above the workspace. Their plugins are used here, but managed there.
    pub(super) fn in_force(host: &Host) -> Result<Vec<Self>, PluginError> {
        let project = host
            .project_dirs()
            .into_iter()
            .map(|dir| Self::read(&host.at(dir)?, Scope::Project));
        project.chain([Self::read(host, Scope::User)]).collect()
    }

    /// Says where to mend a fault, if that is not in the workspace.
    pub(super) fn locate(&self, error: PluginError, host: &Host) -> PluginError {
        if self.scope == Scope::Project && self.dir != host.workspace {
            PluginError::invalid(&self.dir, format!("{error}, in that folder"))
        } else {
            error
        }
    }

    pub fn plugins(&self) -> &BTreeMap<String, Source> {
        &self.declared.plugins
    }

    pub fn marketplaces(&self) -> &BTreeMap<String, Location> {
        &self.declared.marketplaces
    }

    /// A pin holds only while `skillrun.toml` names the source that it was made from.
    pub fn pin(&self, name: &str) -> Result<&Pin, PluginError> {
        let pin = self
            .pins
            .get(name)
            .filter(|pin| self.plugins().get(name) == Some(&pin.source) && pin.is_from_source());
        pin.ok_or_else(|| PluginError::NotLocked(name.to_owned()))
    }

    /// The lock file is written first, since a pin that nothing names is ignored.
    pub(super) fn add_plugin(&mut self, name: &str, pin: Pin) -> Result<(), PluginError> {
        let source = pin.source.clone();
        self.pins.insert(name.to_owned(), pin);
        self.write_lock()?;
        if self.plugins().get(name) != Some(&source) {
            self.edit("plugins", name, Some(source.to_string()))?;
            self.declared.plugins.insert(name.to_owned(), source);
        }
        Ok(())
    }

    pub fn remove_plugin(mut self, name: &str) -> Result<(), PluginError> {
        self.edit("plugins", name, None)?;
        self.pins.remove(name);
        self.write_lock()
    }

    pub(super) fn add_marketplace(
        self,
        name: &str,
        location: &Location,
    ) -> Result<(), PluginError> {
        self.edit("marketplaces", name, Some(location.to_string()))
    }

    pub fn remove_marketplace(self, name: &str) -> Result<(), PluginError> {
        self.edit("marketplaces", name, None)
    }

    /// Changes one line and keeps the rest of the file as its owner wrote it.
    fn edit(&self, table: &str, key: &str, value: Option<String>) -> Result<(), PluginError> {
        let path = self.dir.join(config::FILE_NAME);
        let document = read_optional(&path)?
            .unwrap_or_default()
            .parse::<toml_edit::DocumentMut>();
        let mut document = document.map_err(|cause| PluginError::invalid(&path, cause))?;
        let entries = document
            .entry(table)
            .or_insert_with(toml_edit::table)
            .as_table_like_mut();
        let entries = entries
            .ok_or_else(|| PluginError::invalid(&path, format!("`{table}` must be a table")))?;
        match value {
            Some(value) => entries.insert(key, toml_edit::value(value)),
            None => entries.remove(key),
        };
        Ok(replace_file(&path, &document.to_string())?)
    }

    fn write_lock(&self) -> Result<(), PluginError> {
        let path = self.dir.join(LOCK_FILE);
        let lock = Lock {
            version: LOCK_VERSION,
            plugins: self.pins.clone(),
        };
        let text =
            toml::to_string_pretty(&lock).map_err(|cause| PluginError::invalid(&path, cause))?;
        let text = format!("# Written by `skillrun plugin`. Don't edit it.\n{text}");
        Ok(replace_file(&path, &text)?)
    }
}

fn read_lock(path: &Path) -> Result<BTreeMap<String, Pin>, PluginError> {
    let Some(text) = read_optional(path)? else {
        return Ok(BTreeMap::new());
    };
    let invalid = |cause| PluginError::invalid(path, cause);
    let version = toml::from_str::<Lock<serde::de::IgnoredAny>>(&text)
        .map_err(invalid)?
        .version;
    if version != LOCK_VERSION {
        let cause = format!(
            "it has version {version}, and this skillrun reads version {LOCK_VERSION}. Update skillrun"
        );
        return Err(PluginError::invalid(path, cause));
    }
    Ok(toml::from_str::<Lock<Pin>>(&text).map_err(invalid)?.plugins)
}

/// In one step, keeping the file's mode and line ends, and its link if it is one.
fn replace_file(path: &Path, text: &str) -> io::Result<()> {
    let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    create_parent(&path)?;
    let original = read_text(&path, CONFIG_MIB).unwrap_or_default();
    replace(&path, saved_like(&original, text).as_bytes())
}
