//! Reading a plugin's folder. The manifest is optional; components are found by convention.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value as Json;

use super::{Plugin, PluginError, PluginOption};
use crate::{
    base::{file::read_optional, path::relative},
    config::Host,
};

pub const MANIFEST: &str = ".claude-plugin/plugin.json";
const HOOKS: &str = "hooks/hooks.json";
const SERVERS: &str = ".mcp.json";

/// `plugin.json`, or the same fields in a marketplace's entry.
#[derive(Debug, Default, Deserialize)]
#[serde(
    default,
    rename_all = "camelCase",
    expecting = "an object with a `name`"
)]
struct Manifest {
    name: Option<String>,
    version: Option<String>,
    description: Option<String>,
    skills: Option<Paths>,
    commands: Option<Paths>,
    agents: Option<Paths>,
    hooks: Option<Json>,
    mcp_servers: Option<Json>,
    user_config: BTreeMap<String, OptionSpec>,
    strict: Option<bool>,
}

#[derive(Debug, Deserialize)]
#[serde(
    untagged,
    expecting = "`skills`, `commands` and `agents` each take a path or a list of paths"
)]
enum Paths {
    One(String),
    Many(Vec<String>),
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct OptionSpec {
    default: Option<Json>,
    sensitive: bool,
}

/// What is known of a plugin from outside its folder.
#[derive(Debug, Clone, Copy, Default)]
pub struct Listing<'a> {
    /// The name that it was installed under.
    pub name: Option<&'a str>,
    /// The name for a plugin without a manifest. By default, its folder's.
    pub fallback_name: Option<&'a str>,
    /// Its entry in a marketplace.
    pub entry: Option<&'a Json>,
}

impl<'a> Listing<'a> {
    pub(super) fn named(name: &'a str, entry: Option<&'a Json>) -> Self {
        Self {
            name: Some(name),
            fallback_name: None,
            entry,
        }
    }
}

/// Whether the folder has a manifest or anything that a plugin can bring.
pub(super) fn has_components(dir: &Path) -> bool {
    [
        MANIFEST, "skills", "commands", "agents", "SKILL.md", HOOKS, SERVERS,
    ]
    .iter()
    .any(|part| dir.join(part).exists())
}

/// Whether the folder says that it is a plugin or a marketplace.
pub fn is_plugin(dir: &Path) -> bool {
    dir.join(".claude-plugin").is_dir()
}

pub fn check_name(name: &str) -> Result<(), PluginError> {
    crate::config::is_plugin_name(name)
        .then_some(())
        .ok_or_else(|| PluginError::Name(name.to_owned()))
}

impl Plugin {
    pub fn load(host: &Host, dir: &Path, listing: Listing<'_>) -> Result<Self, PluginError> {
        let root = fs_err::canonicalize(dir)?;
        let manifest_path = root.join(MANIFEST);
        let manifest: Manifest = read_json(&manifest_path)?.unwrap_or_default();
        let entry = listing.entry.map(Manifest::deserialize).transpose();
        let entry = entry
            .map_err(|cause| PluginError::invalid("the marketplace's entry", cause))?
            .unwrap_or_default();
        if entry.strict == Some(false) && manifest.declares_components() {
            let cause = "it declares components, but its marketplace entry has `strict: false` and so must declare them all";
            return Err(PluginError::invalid(&manifest_path, cause));
        }

        let folder_name = root.file_name().and_then(|name| name.to_str());
        let name = listing
            .name
            .or(manifest.name.as_deref())
            .or(listing.fallback_name)
            .or(folder_name);
        let name = name.unwrap_or_default().to_owned();
        check_name(&name)?;

        let both = [&manifest, &entry];
        let folder = Folder { root: &root, both };
        let mut skills = folder.declared(|it| &it.skills)?;
        // Several entries of a marketplace may share one folder and each pick some of its skills.
        if entry.strict != Some(false) || skills.is_empty() {
            skills.extend(folder.present("skills"));
        }
        if skills.is_empty() && root.join("SKILL.md").is_file() {
            skills.push(root.clone());
        }
        Ok(Self {
            data: host.data_dir().join("plugins").join(&name),
            name,
            version: both.iter().find_map(|manifest| manifest.version.clone()),
            description: both
                .iter()
                .find_map(|manifest| manifest.description.clone()),
            workspace: host.workspace.clone(),
            hooks: folder.configs(HOOKS, "hooks", |it| &it.hooks)?,
            mcp_servers: folder.configs(SERVERS, "mcpServers", |it| &it.mcp_servers)?,
            skills,
            commands: folder.declared_or("commands", |it| &it.commands)?,
            agents: folder.declared_or("agents", |it| &it.agents)?,
            options: both
                .iter()
                .flat_map(|manifest| &manifest.user_config)
                .map(option)
                .collect(),
            seal: None,
            root,
        })
    }
}

impl Manifest {
    fn declares_components(&self) -> bool {
        [&self.skills, &self.commands, &self.agents]
            .iter()
            .any(|paths| paths.is_some())
            || self.hooks.is_some()
            || self.mcp_servers.is_some()
    }
}

fn option((key, spec): (&String, &OptionSpec)) -> (String, PluginOption) {
    let value = spec.default.as_ref().map(option_text);
    let sensitive = spec.sensitive;
    (key.clone(), PluginOption { value, sensitive })
}

pub(super) fn option_text(value: &Json) -> String {
    value
        .as_str()
        .map_or_else(|| value.to_string(), str::to_owned)
}

pub(super) fn one_or_many(value: &Json) -> &[Json] {
    value
        .as_array()
        .map_or(std::slice::from_ref(value), Vec::as_slice)
}

struct Folder<'a> {
    root: &'a Path,
    /// Its manifest, and its entry in a marketplace.
    both: [&'a Manifest; 2],
}

/// One field of a manifest.
type Field<T> = fn(&Manifest) -> &Option<T>;

impl Folder<'_> {
    fn present(&self, name: &str) -> Option<PathBuf> {
        Some(self.root.join(name)).filter(|path| path.exists())
    }

    fn inside(&self, written: &str) -> Result<PathBuf, PluginError> {
        let cause = format!("`{written}` is not a path inside the plugin");
        let outside = || PluginError::invalid(self.root.join(MANIFEST), cause);
        Ok(self.root.join(relative(written).ok_or_else(outside)?))
    }

    fn declared(&self, field: Field<Paths>) -> Result<Vec<PathBuf>, PluginError> {
        let lists = self.both.into_iter().flat_map(field);
        let written = lists.flat_map(|paths| match paths {
            Paths::One(path) => std::slice::from_ref(path),
            Paths::Many(paths) => paths,
        });
        written.map(|path| self.inside(path)).collect()
    }

    fn declared_or(&self, default: &str, field: Field<Paths>) -> Result<Vec<PathBuf>, PluginError> {
        if self.both.iter().all(|manifest| field(manifest).is_none()) {
            return Ok(self.present(default).into_iter().collect());
        }
        self.declared(field)
    }

    /// The default file, and each file or inline object that is declared, without the `wrapper` key.
    fn configs(
        &self,
        default: &str,
        wrapper: &str,
        field: Field<Json>,
    ) -> Result<Vec<Json>, PluginError> {
        let mut files = Vec::from_iter(self.present(default));
        let mut inline = Vec::new();
        for item in self.both.into_iter().flat_map(field).flat_map(one_or_many) {
            match item {
                Json::String(written) => {
                    let file = self.inside(written)?;
                    if !files.contains(&file) {
                        files.push(file);
                    }
                }
                other => inline.push(other),
            }
        }
        let unwrap = |file: &Path, value: &Json| match value.get(wrapper).unwrap_or(value) {
            map @ Json::Object(_) => Ok(map.clone()),
            _ => Err(PluginError::invalid(
                file,
                format!("`{wrapper}` must be an object"),
            )),
        };
        let missing = format!("the manifest's `{wrapper}` names this file, but it is missing");
        let read = files.iter().map(|file| match read_json(file)? {
            Some(value) => unwrap(file, &value),
            None => Err(PluginError::invalid(file, &missing)),
        });
        let manifest = self.root.join(MANIFEST);
        read.chain(inline.into_iter().map(|it| unwrap(&manifest, it)))
            .collect()
    }
}

pub(super) fn read_json<T: DeserializeOwned>(path: &Path) -> Result<Option<T>, PluginError> {
    let text = read_optional(path)?;
    let parsed = text.map(|text| serde_json::from_str(&text)).transpose();
    parsed.map_err(|cause| PluginError::invalid(path, cause))
}
