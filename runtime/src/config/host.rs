//! The machine as the runtime sees it. The runtime reads no process-wide state of its own.

use std::{
    collections::BTreeMap,
    ffi::{OsStr, OsString},
    io,
    path::{Path, PathBuf},
};

#[derive(Clone)]
pub struct Host {
    /// The folder that the run works in, with links resolved.
    pub workspace: PathBuf,
    pub home: PathBuf,
    /// Whether the workspace's own skills, hooks and settings are used.
    pub project_config: bool,
    /// Whether the workspace or its record is a copy made for one job. Its snapshots then need not survive a power cut.
    pub is_scratch: bool,
    vars: BTreeMap<OsString, OsString>,
}

impl Host {
    pub fn new(
        workspace: &Path,
        vars: impl IntoIterator<Item = (OsString, OsString)>,
    ) -> io::Result<Self> {
        let vars: BTreeMap<_, _> = vars.into_iter().collect();
        let home = vars
            .get(OsStr::new("HOME"))
            .filter(|home| !home.is_empty())
            .map(PathBuf::from);
        let home = home
            .or_else(std::env::home_dir)
            .ok_or_else(|| io::Error::other("HOME is not set"))?;
        Ok(Self {
            workspace: fs_err::canonicalize(workspace)?,
            home,
            project_config: true,
            is_scratch: false,
            vars,
        })
    }

    /// The same machine, working in another folder.
    pub fn at(&self, workspace: &Path) -> io::Result<Self> {
        Ok(Self {
            workspace: fs_err::canonicalize(workspace)?,
            ..self.clone()
        })
    }

    /// An empty variable counts as unset, which is how CI systems pass a secret that they lack.
    pub fn var(&self, name: &str) -> Option<&str> {
        self.vars
            .get(OsStr::new(name))?
            .to_str()
            .filter(|value| !value.is_empty())
    }

    pub fn vars(&self) -> impl Iterator<Item = (&OsStr, &OsStr)> {
        self.vars
            .iter()
            .map(|(name, value)| (name.as_os_str(), value.as_os_str()))
    }

    pub fn set_var(&mut self, name: impl Into<OsString>, value: impl Into<OsString>) {
        self.vars.insert(name.into(), value.into());
    }

    /// Where runs are recorded.
    pub fn state_dir(&self) -> PathBuf {
        self.dir("SKILLRUN_STATE_DIR")
            .unwrap_or_else(|| self.xdg("XDG_STATE_HOME", ".local/state"))
    }

    /// Holds the user's `skillrun.toml`.
    pub fn config_dir(&self) -> PathBuf {
        self.xdg("XDG_CONFIG_HOME", ".config")
    }

    /// Holds fetched plugins.
    pub fn cache_dir(&self) -> PathBuf {
        self.xdg("XDG_CACHE_HOME", ".cache")
    }

    /// Holds what plugins keep from one version to the next.
    pub fn data_dir(&self) -> PathBuf {
        self.xdg("XDG_DATA_HOME", ".local/share")
    }

    /// The user's Claude Code folder.
    pub fn claude_dir(&self) -> PathBuf {
        self.dir("CLAUDE_CONFIG_DIR")
            .unwrap_or_else(|| self.home.join(".claude"))
    }

    /// Where an administrator puts settings that users can't override.
    pub fn managed_dir(&self) -> &'static Path {
        Path::new(if cfg!(target_os = "macos") {
            "/Library/Application Support/ClaudeCode"
        } else {
            "/etc/claude-code"
        })
    }

    /// The top of the git checkout that holds the workspace.
    pub fn repository_root(&self) -> Option<&Path> {
        self.workspace
            .ancestors()
            .find(|dir| dir.join(".git").exists())
    }

    /// The workspace, from the top of its repository.
    pub(crate) fn path_in_repository(&self) -> &Path {
        let inside = self.workspace.strip_prefix(self.project_root());
        inside.unwrap_or(Path::new(""))
    }

    /// The top of the checkout, or the workspace if it is in none.
    pub fn project_root(&self) -> &Path {
        self.repository_root().unwrap_or(&self.workspace)
    }

    /// The folders whose configuration applies: the workspace, then each one above it in its repository.
    pub fn project_dirs(&self) -> Vec<&Path> {
        let top = self.project_root();
        let dirs = self.workspace.ancestors();
        dirs.take_while(|dir| self.project_config && dir.starts_with(top))
            .collect()
    }

    /// A path as people write it in settings: absolute, from `~`, or relative to `base`.
    pub fn locate(&self, written: &str, base: &Path) -> PathBuf {
        match Path::new(written).strip_prefix("~") {
            Ok(rest) => self.home.join(rest),
            Err(_) => base.join(written),
        }
    }

    /// A path for people to read: from the workspace, or else from `~`.
    pub fn shown(&self, path: &Path) -> String {
        match path.strip_prefix(&self.home) {
            Ok(inside) if !path.starts_with(&self.workspace) => format!("~/{}", inside.display()),
            _ => self.relative(path).display().to_string(),
        }
    }

    /// The path from the workspace, or as it is if it lies elsewhere.
    pub fn relative<'a>(&self, path: &'a Path) -> &'a Path {
        path.strip_prefix(&self.workspace).unwrap_or(path)
    }

    fn dir(&self, variable: &str) -> Option<PathBuf> {
        self.var(variable).map(|dir| self.workspace.join(dir))
    }

    fn xdg(&self, variable: &str, default: &str) -> PathBuf {
        self.dir(variable)
            .unwrap_or_else(|| self.home.join(default))
            .join("skillrun")
    }
}
