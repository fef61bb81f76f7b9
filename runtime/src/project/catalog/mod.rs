//! Finding skills, agents and libraries by name. Nothing is read until it is asked for, and finding a skill
//! by its name only probes paths, so the number of installed skills doesn't slow a run.

mod agents;
mod check;
mod error;
mod faults;
mod invocation;
mod listing;
mod overlays;
mod places;
mod resolver;
mod skills;

use std::{
    collections::{BTreeMap, HashMap},
    fmt,
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
};

use parking_lot::Mutex;
use serde::Serialize;
use skillrun_grammar::Source;

pub(crate) use self::places::{markdown_files, read_source};
pub use self::{
    agents::Agent,
    check::{Checked, CheckedFile, Role, looks_like_skill},
    error::{CatalogError, Nearest},
    invocation::{Invocation, arguments_for},
    listing::Listed,
    places::key_of,
};
use crate::{
    config::{
        Config, Host,
        settings::{Customization, Settings, SkillOverride},
    },
    project::{
        plugin,
        plugin::{Pin, Plugin},
    },
};

/// Before a name, it asks for the shipped skill even if another has taken its place.
pub const SHIPPED_PREFIX: &str = "skillrun:";

/// The places to look for skills, besides the usual ones.
#[derive(Debug, Clone, Default)]
pub struct CatalogOptions {
    /// The files that ship with the program, by their path under `skills/`.
    pub shipped: Vec<(String, &'static str)>,
    pub plugin_dirs: Vec<PathBuf>,
    pub add_dirs: Vec<PathBuf>,
    /// Their skills and agents come before the workspace's own.
    pub skill_dirs: Vec<PathBuf>,
}

/// Where a skill or an agent comes from, strongest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Origin {
    /// Named by its path.
    File,
    Managed,
    Project,
    User,
    Plugin,
    Shipped,
}

impl Origin {
    /// Whether a user or a project brought it.
    fn is_own(self) -> bool {
        matches!(self, Self::File | Self::Project | Self::User)
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// A skill's text, and where it was found.
#[derive(Debug, Clone)]
pub struct SkillFile {
    /// `plugin:name` for a plugin's skill.
    pub name: String,
    pub source: Source,
    /// None for a shipped skill, as is `dir`.
    pub path: Option<PathBuf>,
    pub dir: Option<PathBuf>,
    pub plugin: Option<Plugin>,
    pub scope: Origin,
    /// The settings turn its `!` commands off.
    pub shell_disabled: bool,
}

impl SkillFile {
    /// The variables that tell its own commands where its files are.
    pub fn variables(&self) -> Vec<(&'static str, &Path)> {
        let plugin = self.plugin.iter().flat_map(Plugin::folders);
        self.dir
            .iter()
            .map(|dir| ("CLAUDE_SKILL_DIR", dir.as_path()))
            .chain(plugin)
            .collect()
    }

    /// The folders that its text may point into.
    pub fn folders(&self) -> impl Iterator<Item = &Path> {
        self.dir
            .iter()
            .chain(self.plugin.iter().map(|plugin| &plugin.root))
            .map(PathBuf::as_path)
    }
}

/// The skills, agents and libraries that a workspace can use.
#[derive(Clone)]
pub struct Catalog {
    host: Host,
    shipped: Vec<(String, &'static str)>,
    add_dirs: Vec<PathBuf>,
    skill_dirs: Vec<PathBuf>,
    plugins: Vec<Plugin>,
    /// The plugin whose skills and agents come before all others, because its own skill is asking.
    own_plugin: Option<String>,
    overrides: BTreeMap<String, SkillOverride>,
    shell_disabled: bool,
    /// Only plugins and the administrator may bring skills.
    bars_own_skills: bool,
    bars_own_agents: bool,
    agent_files: OnceLock<Vec<agents::AgentFile>>,
    /// A run's copies of the skills that it uses.
    copies: HashMap<String, Source>,
    /// The copies come before the files.
    prefers_copies: bool,
    /// The skills that were handed out, by the name of their source.
    opened: Arc<Mutex<HashMap<String, SkillFile>>>,
}

impl Catalog {
    pub fn new(
        host: &Host,
        settings: &Settings,
        config: &Config,
        options: CatalogOptions,
    ) -> Result<Self, CatalogError> {
        let plugins = plugin::enabled(host, settings, config, &options.plugin_dirs)?;
        Ok(Self {
            plugins,
            ..Self::without_plugins(host, settings, options)
        })
    }

    /// For the commands that must work while a plugin is missing or damaged.
    pub fn without_plugins(host: &Host, settings: &Settings, options: CatalogOptions) -> Self {
        Self {
            host: host.clone(),
            shipped: options.shipped,
            add_dirs: options
                .add_dirs
                .iter()
                .map(|dir| host.workspace.join(dir))
                .collect(),
            skill_dirs: options.skill_dirs,
            plugins: Vec::new(),
            own_plugin: None,
            overrides: settings.all(|it| it.skill_overrides.clone()).collect(),
            shell_disabled: settings.is_on(|layer| layer.disable_skill_shell_execution),
            bars_own_skills: settings.is_plugin_only(Customization::Skills),
            bars_own_agents: settings.is_plugin_only(Customization::Agents),
            agent_files: OnceLock::new(),
            copies: HashMap::new(),
            prefers_copies: false,
            opened: Arc::default(),
        }
    }

    pub fn plugins(&self) -> &[Plugin] {
        &self.plugins
    }

    /// The catalog as this plugin's skills see it: with the plugin in it, and its own names first.
    pub fn with_plugin(&self, plugin: Plugin) -> Self {
        let mut catalog = Self {
            own_plugin: Some(plugin.name.clone()),
            agent_files: OnceLock::new(),
            ..self.clone()
        };
        catalog.plugins.retain(|other| other.name != plugin.name);
        catalog.plugins.insert(0, plugin);
        catalog
    }

    /// The pins of the installed plugins, by name.
    pub fn pins(&self) -> BTreeMap<String, Pin> {
        self.plugins
            .iter()
            .filter_map(|plugin| Some((plugin.name.clone(), plugin.pin()?.clone())))
            .collect()
    }

    /// Goes back to the versions that a run started with, for the plugins that were updated since.
    pub fn keep_versions(&mut self, pins: &BTreeMap<String, Pin>) -> Result<(), CatalogError> {
        for plugin in &mut self.plugins {
            if let Some(pin) = pins.get(&plugin.name) {
                plugin.go_back_to(pin, &self.host)?;
            }
        }
        Ok(())
    }

    /// Has these texts stand in for used skills that are gone, or with `always` for those that are not, too.
    pub fn recall(&mut self, copies: HashMap<String, Source>, always: bool) {
        self.copies = copies;
        self.prefers_copies = always;
    }

    fn own_plugin(&self) -> Option<&Plugin> {
        self.plugin(self.own_plugin.as_ref()?)
    }

    fn plugin(&self, name: &str) -> Option<&Plugin> {
        self.plugins.iter().find(|plugin| plugin.name == name)
    }
}
