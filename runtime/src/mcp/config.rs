//! Finds the configured servers, where Claude Code keeps them.

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Map, Value as Json};

use super::{McpError, tool::sanitize};
use crate::{
    host::Host,
    plugin::{Plugin, replace_placeholders},
    process::Processes,
    settings::Settings,
};

type Entries = Map<String, Json>;

/// A server as it was written. It is checked only when it is needed, so that a bad entry stops only the
/// skills that use it.
pub(super) struct Configured {
    pub name: String,
    /// The file or plugin that it is from.
    pub origin: String,
    pub plugin: Option<Plugin>,
    entry: Json,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", expecting = "an object with `command`, or with `type` and `url`")]
struct Entry {
    #[serde(rename = "type")]
    kind: Option<String>,
    command: Option<String>,
    #[serde(default)]
    args: Vec<String>,
    #[serde(default)]
    env: BTreeMap<String, String>,
    url: Option<String>,
    #[serde(default)]
    headers: BTreeMap<String, String>,
    headers_helper: Option<String>,
    timeout: Option<u64>,
}

/// A server with its variables filled in.
pub(super) struct Launch {
    pub transport: Transport,
    pub call_timeout_ms: Option<u64>,
    /// The variables that had no value, and so stayed as written.
    pub unset: BTreeSet<String>,
}

pub(super) enum Transport {
    Stdio { command: PathBuf, args: Vec<String>, env: Vec<(String, String)> },
    Http { url: String, headers: Vec<(String, String)>, headers_helper: Option<String> },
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
pub(super) fn find(
    host: &Host,
    settings: &Settings,
    plugins: &[Plugin],
) -> Result<Vec<Configured>, McpError> {
    let user_folder =
        if host.var("CLAUDE_CONFIG_DIR").is_some() { host.claude_dir() } else { host.home.clone() };
    let user_path = user_folder.join(".claude.json");
    let mut user: UserFile = read(&user_path)?;
    let mut roots = vec![host.workspace.as_path()];
    roots.extend(host.repository_root().filter(|root| *root != host.workspace));
    let local = roots.iter().find_map(|root| user.projects.remove(*root)).unwrap_or_default();

    let mut found: Vec<Configured> = Vec::new();
    let mut add = |entries: Entries, origin: String, plugin: Option<&Plugin>| {
        for (name, entry) in entries {
            let name = plugin.map_or(name.clone(), |plugin| format!("plugin:{}:{name}", plugin.name));
            let is_new = !found.iter().any(|server| server.name == sanitize(&name));
            if is_new && !local.disabled_mcp_servers.contains(&name) {
                found.push(Configured {
                    name: sanitize(&name),
                    origin: origin.clone(),
                    plugin: plugin.cloned(),
                    entry,
                });
            }
        }
    };
    add(local.mcp_servers, user_path.display().to_string(), None);
    for path in roots.iter().filter(|_| host.project_config).map(|root| root.join(".mcp.json")) {
        let mut entries: Entries = read(&path)?;
        if let Some(wrapped) = entries.remove("mcpServers") {
            entries = Entries::deserialize(wrapped)
                .map_err(|cause| invalid(&path, format!("`mcpServers`: {cause}")))?;
        }
        let disabled =
            |name: &String| settings.layers.iter().any(|layer| layer.disabled_mcpjson_servers.contains(name));
        entries.retain(|name, _| name != "$schema" && !disabled(name));
        add(entries, path.display().to_string(), None);
    }
    add(user.mcp_servers, user_path.display().to_string(), None);
    for plugin in plugins {
        for entries in plugin.mcp_servers.iter().filter_map(Json::as_object) {
            add(entries.clone(), format!("the plugin {}", plugin.name), Some(plugin));
        }
    }
    Ok(found)
}

/// Why each of a plugin's servers that can't be started as written can't.
pub fn faults_in(plugin: &Plugin, processes: &Processes) -> Vec<String> {
    let fault = |(name, entry): (&String, &Json)| {
        let server =
            Configured { name: name.clone(), origin: String::new(), plugin: None, entry: entry.clone() };
        server.launch(&plugin.workspace, processes).err().map(|cause| format!("the server `{name}`: {cause}"))
    };
    plugin.mcp_servers.iter().filter_map(Json::as_object).flatten().filter_map(fault).collect()
}

fn read<T: DeserializeOwned + Default>(path: &Path) -> Result<T, McpError> {
    match crate::file::read_optional(path).map_err(|cause| invalid(path, cause))? {
        Some(text) if !text.trim().is_empty() => {
            serde_json::from_str(&text).map_err(|cause| invalid(path, cause))
        }
        _ => Ok(T::default()),
    }
}

fn invalid(path: &Path, cause: impl ToString) -> McpError {
    McpError::Config { path: path.to_owned(), cause: cause.to_string() }
}

impl Configured {
    /// Variables come from `processes`, which has no model key or declared secret to give.
    pub fn launch(&self, workspace: &Path, processes: &Processes) -> Result<Launch, String> {
        let entry: Entry =
            serde_path_to_error::deserialize(&self.entry).map_err(|cause| cause.to_string())?;
        let unset = RefCell::new(BTreeSet::new());
        let value = |placeholder: &str| {
            let (name, default) = placeholder
                .split_once(":-")
                .map_or((placeholder, None), |(name, default)| (name, Some(default)));
            let written = format!("${{{name}}}");
            let value =
                (self.plugin.as_ref().map(|plugin| plugin.expand(&written)).filter(|text| *text != written))
                    .or_else(|| (name == "CLAUDE_PROJECT_DIR").then(|| workspace.display().to_string()))
                    .or_else(|| processes.var(name).filter(|value| !value.is_empty() || default.is_none()))
                    .or(default.map(String::from));
            unset.borrow_mut().extend(value.is_none().then(|| name.to_owned()));
            value
        };
        let expand = |text: &String| replace_placeholders(text, value);
        let expand_all = |map: &BTreeMap<String, String>| {
            map.iter().map(|(name, text)| (name.clone(), expand(text))).collect()
        };

        let transport = match (entry.kind.as_deref(), &entry.command, &entry.url) {
            (None | Some("stdio"), Some(command), _) => Transport::Stdio {
                command: expand(command).into(),
                args: entry.args.iter().map(expand).collect(),
                env: expand_all(&entry.env),
            },
            (Some("http" | "streamable-http"), _, Some(url)) => Transport::Http {
                url: expand(url),
                headers: expand_all(&entry.headers),
                headers_helper: entry.headers_helper,
            },
            (None, None, Some(_)) => return Err(r#"it has a `url` but no `type`. Add "type": "http""#.into()),
            (None | Some("stdio"), None, _) => return Err("it has no `command`".into()),
            (Some("http" | "streamable-http"), _, None) => return Err("it has no `url`".into()),
            (Some(kind), ..) => return Err(format!(r#"its type is "{kind}". Only "stdio" and "http" work"#)),
        };
        Ok(Launch { transport, call_timeout_ms: entry.timeout, unset: unset.take() })
    }
}
