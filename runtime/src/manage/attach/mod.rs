//! Installing skillrun's hooks and MCP server into a host's settings, and taking exactly those out again.

mod codex_config;
mod edit;
mod entries;
mod git_files;
mod json_file;
mod plugin;

use std::{
    io,
    path::{Path, PathBuf},
    str::FromStr,
};

use serde::{Deserialize, Serialize};

pub use self::{edit::Edit, plugin::needs_stub};
use self::{entries::Entries, git_files::Excludes, json_file::JsonFile};
use crate::{
    base::{file::read_optional, path::resolve},
    config::{Host, HostAgent},
    project::catalog::Listed,
};

/// Where skillrun's hooks were installed, strongest first. Only the strongest installation starts runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Installation {
    Project,
    User,
    /// The Claude Code plugin, which Claude Code itself installs.
    Plugin,
}

impl Installation {
    pub fn name(self) -> &'static str {
        match self {
            Self::Project => "project",
            Self::User => "user",
            Self::Plugin => "plugin",
        }
    }
}

impl FromStr for Installation {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        let mut all = [Self::Project, Self::User, Self::Plugin].into_iter();
        all.find(|installation| installation.name() == name)
            .ok_or("write `project`, `user` or `plugin`")
    }
}

/// How skillrun is to be started by a host.
#[derive(Debug, Clone)]
pub struct Launcher {
    pub program: String,
    /// Runs go on although a host can't hold them to all their limits.
    pub accepts_unenforced: bool,
}

/// skillrun in one host's settings, for the project or for the user.
#[derive(Clone, Copy)]
pub struct Attachment<'a> {
    pub host: &'a Host,
    pub agent: HostAgent,
    pub installation: Installation,
}

impl<'a> Attachment<'a> {
    /// Those that are in force in the workspace, strongest first.
    pub fn installed(host: &'a Host, agent: HostAgent) -> impl Iterator<Item = Self> {
        let at = move |installation| Self {
            host,
            agent,
            installation,
        };
        let places = [Installation::Project, Installation::User].into_iter();
        places.map(at).filter(Self::is_installed)
    }

    /// The changes that attach it, which are none if it is attached already. `skills` are those that can be started.
    pub fn attach(&self, launcher: &Launcher, skills: &[Listed]) -> io::Result<Vec<Edit>> {
        self.check_place()?;
        let mut edits = self.settings_edits(Some(launcher))?;
        if self.agent == HostAgent::Claude {
            edits.extend(plugin::add_stubs(self.host, skills)?);
        }
        if let Some(excludes) = self.excludes() {
            edits.extend(excludes.add_created(&edits)?);
        }
        Ok(edits)
    }

    /// The changes that take it out.
    pub fn detach(&self) -> io::Result<Vec<Edit>> {
        self.check_place()?;
        let mut edits = self.settings_edits(None)?;
        for edit in &mut edits {
            if edit.empties() && !git_files::is_tracked(self.host, &edit.path) {
                edit.text = None;
            }
        }
        if self.agent == HostAgent::Claude {
            let user_file = self.host.claude_user_file();
            let edited = edits.iter().find(|edit| edit.path == user_file);
            let text =
                edited.map_or_else(|| read_optional(&user_file), |edit| Ok(edit.text.clone()))?;
            if !entries::has_any_server(&text.unwrap_or_default()) {
                edits.extend(plugin::remove_stubs(self.host)?);
            }
        }
        if let Some(excludes) = self.excludes() {
            edits.extend(excludes.remove_gone(&edits)?);
        }
        Ok(edits)
    }

    /// How its hooks start skillrun, if they can be read.
    pub fn launcher(&self) -> Option<Launcher> {
        entries::launcher_in(&JsonFile::read(&self.hooks_file()).ok()?.root, self.agent)
    }

    /// The changes to the host's settings that put the entries for `launcher` in, or with None take them out.
    pub(crate) fn settings_edits(&self, launcher: Option<&Launcher>) -> io::Result<Vec<Edit>> {
        let entries = launcher.map(|launcher| Entries {
            agent: self.agent,
            installation: self.installation,
            launcher,
        });
        let mut hooks = JsonFile::read(&self.hooks_file())?;
        entries::set_hooks(&mut hooks, entries.as_ref())?;
        let server = match self.agent {
            HostAgent::Claude => {
                entries::set_claude_settings(&mut hooks, entries.is_some())?;
                let mut file = JsonFile::read(&self.host.claude_user_file())?;
                let project = self.project_dir().map(|dir| dir.to_string_lossy());
                entries::set_claude_server(&mut file, project.as_deref(), entries.as_ref())?;
                file.into_edit()
            }
            HostAgent::Codex => {
                codex_config::set_server(&self.codex_dir().join("config.toml"), launcher)?
            }
        };
        Ok(hooks.into_edit().into_iter().chain(server).collect())
    }

    pub fn hooks_file(&self) -> PathBuf {
        match (self.agent, self.project_dir()) {
            // Hooks in the shared settings.json would miss a start from a sub-folder.
            (HostAgent::Claude, Some(dir)) => dir.join(".claude/settings.local.json"),
            (HostAgent::Claude, None) => self.host.claude_dir().join("settings.json"),
            (HostAgent::Codex, _) => self.codex_dir().join("hooks.json"),
        }
    }

    fn is_installed(&self) -> bool {
        let mark = self.agent.hook_arguments() + self.installation.name();
        let text = read_optional(&self.hooks_file()).unwrap_or_default();
        text.is_some_and(|text| text.contains(&mark))
    }

    fn project_dir(&self) -> Option<&Path> {
        (self.installation == Installation::Project).then(|| self.host.project_root())
    }

    fn codex_dir(&self) -> PathBuf {
        self.project_dir()
            .map_or_else(|| self.host.codex_dir(), |dir| dir.join(".codex"))
    }

    /// In the home folder, a project's files would be the user's.
    fn check_place(&self) -> io::Result<()> {
        let for_user = Self {
            installation: Installation::User,
            ..*self
        };
        let file = self.hooks_file();
        if self.project_dir().is_some() && resolve(&file) == resolve(&for_user.hooks_file()) {
            let cause = "it is for all your projects; add --user, or go to a project's folder";
            return Err(json_file::invalid(&file, cause));
        }
        Ok(())
    }

    fn excludes(&self) -> Option<Excludes<'_>> {
        Excludes::of(self.host, self.project_dir()?, self.agent)
    }
}
