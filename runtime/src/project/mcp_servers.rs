//! Finds the configured servers, where Claude Code keeps them.

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
    sync::Arc,
};

use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Map, Value as Json};

use crate::{
    config::{
        Host,
        host_agent::is_attached_server,
        mcp::{Entry, Transport},
        settings::{Customization, Settings},
    },
    project::{
        allowed_servers::AllowedServers,
        plugin::{Plugin, replace_placeholders},
    },
    system::process::Processes,
};

type Entries = Map<String, Json>;

const PROJECT_FILE: &str = ".mcp.json";
/// Where an administrator has put one, its servers are the only ones.
const MANAGED_FILE: &str = "managed-mcp.json";

#[derive(Clone, Copy)]
enum Origin<'a> {
    Managed,
    User,
    Project(&'a Path),
    Plugin(&'a Plugin),
}

#[derive(Debug, Clone, thiserror::Error)]
#[error("{}: {cause}", path.display())]
pub struct ServerFileError {
    path: PathBuf,
    cause: String,
}

/// A server as it was written. It is checked only when it is needed, so that a bad entry stops only the
/// skills that use it.
pub(crate) struct Configured {
    pub name: String,
    /// The file or plugin that it is from.
    pub origin: String,
    pub plugin: Option<Plugin>,
    /// Where it starts: beside its `.mcp.json`, or else in the workspace.
    pub project_dir: PathBuf,
    entry: Json,
    written_name: String,
    allowed: Arc<AllowedServers>,
    /// The setting that rules out every server from where this one is.
    barred_by: Option<&'static str>,
}

/// A server with its variables filled in.
pub(crate) struct Launch {
    pub transport: Transport,
    pub call_timeout_ms: Option<u64>,
    /// The variables that had no value, and so stayed as written.
    pub unset: BTreeSet<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct UserFile {
    mcp_servers: Entries,
    projects: BTreeMap<PathBuf, UserProject>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct UserProject {
    mcp_servers: Entries,
    disabled_mcp_servers: Vec<String>,
}

/// Every server that is not turned off. Of two with one name, the more local is kept.
pub(crate) fn find(
    host: &Host,
    settings: &Settings,
    plugins: &[Plugin],
) -> Result<Vec<Configured>, ServerFileError> {
    let user_path = host.claude_user_file();
    let mut user: UserFile = read(&user_path)?;
    let local = [Some(host.workspace.as_path()), host.repository_root()]
        .into_iter()
        .find_map(|root| user.projects.remove(root?))
        .unwrap_or_default();
    let managed_path = host.managed_dir().join(MANAGED_FILE);
    let exclusive = managed_path.exists().then_some(MANAGED_FILE);
    let plugin_only = settings
        .is_plugin_only(Customization::Servers)
        .then_some("strictPluginOnlyCustomization");
    let allowed = Arc::new(AllowedServers::new(host, settings));

    let mut found: Vec<Configured> = Vec::new();
    let mut add = |entries: Entries, origin: Origin| {
        let described = match origin {
            Origin::Managed => managed_path.display().to_string(),
            Origin::User => user_path.display().to_string(),
            Origin::Project(dir) => dir.join(PROJECT_FILE).display().to_string(),
            Origin::Plugin(plugin) => format!("the plugin {}", plugin.name),
        };
        let (plugin, project_dir, barred_by) = match origin {
            Origin::Managed => (None, &*host.workspace, None),
            Origin::User => (None, &*host.workspace, exclusive.or(plugin_only)),
            Origin::Project(dir) => (None, dir, exclusive.or(plugin_only)),
            Origin::Plugin(plugin) => (Some(plugin), &*host.workspace, exclusive),
        };
        for (name, entry) in entries
            .into_iter()
            .filter(|(_, entry)| !is_attached_server(entry))
        {
            let name = plugin.map_or(name.clone(), |plugin| {
                format!("plugin:{}:{name}", plugin.name)
            });
            let is_new = !found.iter().any(|server| server.name == sanitize(&name));
            if is_new && !local.disabled_mcp_servers.contains(&name) {
                found.push(Configured {
                    name: sanitize(&name),
                    origin: described.clone(),
                    plugin: plugin.cloned(),
                    project_dir: project_dir.to_owned(),
                    entry,
                    written_name: name,
                    allowed: allowed.clone(),
                    barred_by,
                });
            }
        }
    };
    if exclusive.is_some() {
        add(read_servers(&managed_path)?, Origin::Managed);
    }
    add(local.mcp_servers, Origin::User);
    let disabled: Vec<_> = settings.all(|it| &it.disabled_mcpjson_servers).collect();
    for dir in host.project_dirs() {
        let mut entries = read_servers(&dir.join(PROJECT_FILE))?;
        entries.retain(|name, _| !disabled.contains(&name));
        add(entries, Origin::Project(dir));
    }
    add(user.mcp_servers, Origin::User);
    for plugin in plugins {
        for entries in plugin.mcp_servers.iter().filter_map(Json::as_object) {
            add(entries.clone(), Origin::Plugin(plugin));
        }
    }
    Ok(found)
}

/// The servers may stand at the top of the file, or under `mcpServers`.
fn read_servers(path: &Path) -> Result<Entries, ServerFileError> {
    let mut entries: Entries = read(path)?;
    if let Some(wrapped) = entries.remove("mcpServers") {
        entries = Entries::deserialize(wrapped)
            .map_err(|cause| invalid(path, format!("`mcpServers`: {cause}")))?;
    }
    entries.retain(|name, _| name != "$schema");
    Ok(entries)
}

/// Why each of a plugin's servers that can't be started as written can't.
pub fn faults_in(plugin: &Plugin, processes: &Processes) -> Vec<String> {
    let fault = |(name, entry): (&String, &Json)| {
        let server = Configured {
            name: name.clone(),
            origin: String::new(),
            plugin: None,
            project_dir: plugin.workspace.clone(),
            entry: entry.clone(),
            written_name: name.clone(),
            allowed: Arc::default(),
            barred_by: None,
        };
        server
            .launch(processes)
            .err()
            .map(|cause| format!("the server `{name}`: {cause}"))
    };
    plugin.servers().filter_map(fault).collect()
}

fn read<T: DeserializeOwned + Default>(path: &Path) -> Result<T, ServerFileError> {
    match crate::base::file::read_optional(path).map_err(|cause| invalid(path, cause))? {
        Some(text) if !text.trim().is_empty() => {
            serde_json::from_str(&text).map_err(|cause| invalid(path, cause))
        }
        _ => Ok(T::default()),
    }
}

fn invalid(path: &Path, cause: impl ToString) -> ServerFileError {
    ServerFileError {
        path: path.to_owned(),
        cause: cause.to_string(),
    }
}

impl Configured {
    /// Variables come from `processes`, which has no model key or declared secret to give.
    pub fn launch(&self, processes: &Processes) -> Result<Launch, String> {
        let entry: Entry =
            serde_path_to_error::deserialize(&self.entry).map_err(|cause| cause.to_string())?;
        let unset = RefCell::new(BTreeSet::new());
        let value = |placeholder: &str| {
            let (name, default) = placeholder.split_once(":-").unzip();
            let name = name.unwrap_or(placeholder);
            let own = self.plugin.as_ref().and_then(|it| it.value(name));
            let project_dir = || self.project_dir.display().to_string();
            let value = own
                .or_else(|| (name == "CLAUDE_PROJECT_DIR").then(project_dir))
                .or_else(|| {
                    processes
                        .var(name)
                        .filter(|it| !it.is_empty() || default.is_none())
                })
                .or(default.map(String::from));
            if value.is_none() {
                unset.borrow_mut().insert(name.to_owned());
            }
            value
        };
        let expand = |text: &String| replace_placeholders(text, value);
        let transport = entry.transport(expand)?;
        if let Some(setting) = self
            .barred_by
            .or_else(|| self.allowed.objection(&self.written_name, &transport))
        {
            return Err(format!("`{setting}` rules it out"));
        }
        Ok(Launch {
            transport,
            call_timeout_ms: entry.timeout,
            unset: unset.take(),
        })
    }
}

/// A name with only the characters that a tool's name may have.
pub(crate) fn sanitize(name: &str) -> String {
    name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_")
}
