//! Subagents: Markdown files whose frontmatter limits them and whose body is their prompt.

use std::{
    ffi::OsStr,
    path::{Path, PathBuf},
};

use serde_json::Value as Json;
use skillrun_grammar::{Code, Diagnostic, Fields, Source};

use super::{Catalog, CatalogError, Origin, markdown_files, read_source, skills::only};
use crate::project::{
    context::{Expansion, memory_index},
    plugin::{Plugin, replace_placeholders},
};

const MAX_PRELOADED: usize = 32;

/// A subagent's definition, read from its file.
#[derive(Debug, Clone)]
pub struct Agent {
    /// `plugin:name` for a plugin's agent.
    pub name: String,
    pub description: String,
    /// With its preloaded skills and its memory.
    pub prompt: String,
    /// None leaves it its caller's tools.
    pub tools: Option<Vec<String>>,
    pub disallowed_tools: Vec<String>,
    pub model: Option<String>,
    pub effort: Option<String>,
    pub hooks: Option<Json>,
    pub max_turns: Option<u64>,
    pub worktree: bool,
    pub read_only: bool,
    /// Whether it is given the project's instruction files.
    pub instructions: bool,
}

/// A file that can't be read keeps its name, so that a weaker agent of that name never stands in for it.
#[derive(Debug, Clone)]
pub(super) struct AgentFile {
    name: String,
    origin: Origin,
    plugin: Option<String>,
    source: Result<Source, PathBuf>,
}

impl Catalog {
    pub fn agent(&self, name: &str) -> Result<Agent, CatalogError> {
        self.load_agent(self.agent_file(name)?)
    }

    /// The agents that load, strongest first.
    pub fn agents(&self) -> Vec<Agent> {
        self.agent_names()
            .iter()
            .filter_map(|name| self.agent(name).ok())
            .collect()
    }

    /// Every agent of one plugin.
    pub fn agents_of(&self, plugin: &Plugin) -> Vec<Result<Agent, CatalogError>> {
        self.plugin_agent_files(plugin)
            .map(|file| self.load_agent(&file))
            .collect()
    }

    /// None if the file is no agent.
    pub(super) fn agent_at(&self, path: &Path) -> Option<Result<Agent, CatalogError>> {
        self.identify(path, Origin::File)
            .map(|file| self.load_agent(&file))
    }

    pub(super) fn agent_names(&self) -> Vec<String> {
        let names: indexmap::IndexSet<_> = self
            .agent_files()
            .iter()
            .map(|file| file.name.clone())
            .collect();
        names.into_iter().collect()
    }

    pub(super) fn agent_file(&self, written: &str) -> Result<&AgentFile, CatalogError> {
        let files = self.agent_files();
        let is_short_name = |file: &&AgentFile| {
            file.plugin.is_some() && file.name.rsplit(':').next() == Some(written)
        };
        let own = files
            .iter()
            .filter(is_short_name)
            .find(|file| file.plugin == self.own_plugin);
        let exact = || files.iter().find(|file| file.name == written);
        let in_any_case = || {
            files
                .iter()
                .find(|file| file.name.eq_ignore_ascii_case(written))
        };
        if let Some(file) = own.or_else(exact).or_else(in_any_case) {
            return Ok(file);
        }
        let short = files.iter().filter(is_short_name).collect();
        only(written, short, |file| file.name.clone())?.ok_or_else(|| CatalogError::UnknownAgent {
            name: written.to_owned(),
            known: self.agent_names(),
        })
    }

    fn agent_files(&self) -> &[AgentFile] {
        self.agent_files.get_or_init(|| {
            let mut files = Vec::new();
            let mut add = |claude: PathBuf, origin| {
                let paths = markdown_files(&claude.join("agents"));
                files.extend(paths.iter().filter_map(|path| self.identify(path, origin)));
            };
            add(self.host.managed_dir().join(".claude"), Origin::Managed);
            for dir in self.project_dirs() {
                add(dir.join(".claude"), Origin::Project);
            }
            add(self.host.claude_dir(), Origin::User);
            files.extend(
                self.plugins
                    .iter()
                    .flat_map(|it| self.plugin_agent_files(it)),
            );
            files.extend(
                skillrun_stdlib::agents::ALL
                    .iter()
                    .map(|(name, text)| AgentFile {
                        name: name.to_string(),
                        origin: Origin::Shipped,
                        plugin: None,
                        source: Ok(Source::new(format!("<stdlib>/{name}.md"), text)),
                    }),
            );
            files
        })
    }

    fn plugin_agent_files(&self, plugin: &Plugin) -> impl Iterator<Item = AgentFile> {
        plugin.agents.iter().flat_map(move |dir| {
            markdown_files(dir).into_iter().filter_map(move |path| {
                let file = self.identify(&path, Origin::Plugin)?;
                let folders = path.strip_prefix(dir).ok().and_then(Path::parent);
                let prefix = |folder: &OsStr| format!("{}:", folder.display());
                let folders: String = folders.into_iter().flatten().map(prefix).collect();
                let name = format!("{}:{folders}{}", plugin.name, file.name);
                Some(AgentFile {
                    name,
                    plugin: Some(plugin.name.clone()),
                    ..file
                })
            })
        })
    }

    /// A Markdown file without frontmatter, such as a README, is no agent.
    fn identify(&self, path: &Path, origin: Origin) -> Option<AgentFile> {
        let source = read_source(path, &self.host.workspace).map_err(|_| path.to_owned());
        let fields = source
            .as_ref()
            .ok()
            .and_then(|source| Fields::read(source).ok());
        if fields
            .as_ref()
            .is_some_and(|fields| fields.keys().next().is_none())
        {
            return None;
        }
        let name = fields
            .and_then(|fields| fields.text("name"))
            .or_else(|| Some(path.file_stem()?.to_str()?.to_owned()))?;
        Some(AgentFile {
            name,
            origin,
            plugin: None,
            source,
        })
    }

    fn load_agent(&self, file: &AgentFile) -> Result<Agent, CatalogError> {
        if self.bars_own_agents && file.origin.is_own() {
            return Err(CatalogError::NotFromPlugin(file.name.clone()));
        }
        let plugin = file.plugin.as_ref().and_then(|name| self.plugin(name));
        plugin.map_or(Ok(()), Plugin::verify)?;
        let source = file
            .source
            .clone()
            .or_else(|path| read_source(&path, &self.host.workspace))?;
        let fields = Fields::read(&source)?;
        let key = |names: &[&str]| key_as_written(&fields, names);
        let text = |name| fields.text(key(&[name])?);
        let list = |names| fields.list(key(names)?);
        let max_turns = key(&["maxturns"]).map(|key| {
            let message = format!("`{key}` must be a whole number");
            let invalid =
                Diagnostic::new(Code::BrokenFrontmatter, &source, fields.span(key), message);
            fields
                .text(key)
                .and_then(|turns| turns.parse().ok())
                .ok_or(invalid.with_hint("write `maxTurns: 20`"))
        });
        Ok(Agent {
            name: file.name.clone(),
            description: fields.text("description").unwrap_or_default(),
            prompt: self.prompt(file, &fields, plugin),
            tools: list(&["tools", "allowedtools"]),
            disallowed_tools: list(&["disallowedtools"]).unwrap_or_default(),
            model: fields.text("model").filter(|model| model != "inherit"),
            effort: fields.text("effort"),
            hooks: key(&["hooks"])
                .and_then(|key| fields.get(key))
                .filter(|_| plugin.is_none())
                .cloned(),
            max_turns: max_turns.transpose()?,
            worktree: text("isolation").is_some_and(|isolation| isolation == "worktree"),
            read_only: text("permissionmode").is_some_and(|mode| mode == "plan"),
            instructions: !(file.origin == Origin::Shipped
                && matches!(file.name.as_str(), "Explore" | "Plan")),
        })
    }

    fn prompt(&self, file: &AgentFile, fields: &Fields, plugin: Option<&Plugin>) -> String {
        let workspace = &self.host.workspace;
        let value = |name: &str| match plugin {
            Some(plugin) => plugin.public_value(name),
            None => (name == "CLAUDE_PROJECT_DIR").then(|| workspace.display().to_string()),
        };
        let mut parts = vec![replace_placeholders(fields.body().trim(), value)];
        let skills = fields.list("skills").unwrap_or_default();
        let skills = skills.iter().take(MAX_PRELOADED);
        parts.extend(skills.filter_map(|name| self.preloaded(name, plugin)));
        let memory = fields
            .text("memory")
            .and_then(|scope| self.agent_memory(&scope, &file.name));
        parts.extend(memory.map(|text| format!("<memory>\n{text}\n</memory>")));
        parts.join("\n\n")
    }

    /// A skill as a part of an agent's prompt. A plugin's agent gets that plugin's own first.
    fn preloaded(&self, name: &str, plugin: Option<&Plugin>) -> Option<String> {
        let own = plugin.and_then(|it| self.find_for_model(&format!("{}:{name}", it.name)).ok());
        let skill = own.or_else(|| self.find_for_model(name).ok())?;
        let fields = Fields::read(&skill.source).ok()?;
        let body =
            Expansion::outside_a_run(&skill, &self.host.workspace).variables(fields.body().trim());
        let folder = match &skill.dir {
            Some(dir) => format!(" folder=\"{}\"", dir.display()),
            None => String::new(),
        };
        Some(format!(
            "<skill name=\"{}\"{folder}>\n{body}\n</skill>",
            skill.name
        ))
    }

    fn agent_memory(&self, scope: &str, name: &str) -> Option<String> {
        let (top, folder) = match scope {
            "user" => (self.host.claude_dir().canonicalize().ok()?, "agent-memory"),
            "project" => (self.host.workspace.join(".claude"), "agent-memory"),
            "local" => (self.host.workspace.join(".claude"), "agent-memory-local"),
            _ => return None,
        };
        let memories = top.join(folder);
        let own = memories.join(name.replace([':', '/'], "-"));
        let file = own.join("MEMORY.md").canonicalize().ok()?;
        file.starts_with(memories).then(|| memory_index(&file))?
    }
}

/// A limit counts however it is spelt, since to ignore it would widen the agent.
pub(super) fn key_as_written<'a>(fields: &'a Fields, names: &[&str]) -> Option<&'a str> {
    let is_set = |key: &&str| fields.get(key).is_some_and(|value| !value.is_null());
    fields
        .keys()
        .filter(is_set)
        .find(|key| names.contains(&key.replace(['-', '_'], "").to_lowercase().as_str()))
}
