//! The variables that children get.

use std::{
    collections::BTreeMap,
    ffi::{OsStr, OsString},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::Command,
};

use crate::{
    base::credential::is_sensitive,
    config::{Host, SandboxConfig},
};

/// Where programs are looked for when `PATH` is not set.
const DEFAULT_PATH: &str = "/usr/local/bin:/usr/bin:/bin";

pub(super) struct Environment {
    vars: BTreeMap<OsString, Variable>,
    hidden: Vec<String>,
    passed: Vec<String>,
    denied: Vec<String>,
}

struct Variable {
    value: OsString,
    /// Neither a model's commands nor its code get it.
    is_withheld: bool,
}

impl Environment {
    pub fn new(host: &Host, config: &SandboxConfig, hidden: &[String]) -> Self {
        let mut environment = Self {
            vars: BTreeMap::new(),
            hidden: hidden.to_vec(),
            passed: config.pass_env.clone(),
            denied: config.denied.variables.clone(),
        };
        host.vars()
            .for_each(|(name, value)| environment.set(name.into(), value.into()));
        environment
    }

    pub fn set(&mut self, name: OsString, value: OsString) {
        let text = name.to_string_lossy();
        let is_in = |names: &[String]| names.iter().any(|name| *name == text);
        if !is_in(&self.hidden) {
            let is_withheld = is_in(&self.denied)
                || is_sensitive(&text, &value.to_string_lossy()) && !is_in(&self.passed);
            self.vars.insert(name, Variable { value, is_withheld });
        }
    }

    pub fn get(&self, name: &str) -> Option<&OsStr> {
        self.vars
            .get(OsStr::new(name))
            .map(|variable| variable.value.as_os_str())
    }

    /// The withheld variables that `pass_env` could pass.
    pub fn withheld(&self) -> Vec<String> {
        let withheld = self
            .vars
            .iter()
            .filter(|(_, variable)| variable.is_withheld);
        withheld
            .map(|(name, _)| name.to_string_lossy().into_owned())
            .filter(|name| !self.denied.contains(name))
            .collect()
    }

    pub fn apply(&self, command: &mut Command, withholds: bool) {
        let vars = self
            .vars
            .iter()
            .filter(|(_, variable)| !(withholds && variable.is_withheld));
        command
            .env_clear()
            .envs(vars.map(|(name, variable)| (name, &variable.value)));
    }
}

/// Looks `name` up in `path`, the value of a `PATH` variable. Relative entries are passed over, since they
/// would find the workspace's files.
pub fn find_program(name: impl AsRef<Path>, path: Option<impl AsRef<OsStr>>) -> Option<PathBuf> {
    find_programs(name, path.as_ref()).next()
}

/// As [`find_program`], but gives every match.
pub(super) fn find_programs(
    name: impl AsRef<Path>,
    path: Option<&impl AsRef<OsStr>>,
) -> impl Iterator<Item = PathBuf> {
    let path = path.map_or(OsStr::new(DEFAULT_PATH), AsRef::as_ref);
    let runs = |file: &PathBuf| {
        file.metadata()
            .is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0)
    };
    std::env::split_paths(path)
        .filter(|dir| dir.is_absolute())
        .map(move |dir| dir.join(&name))
        .filter(runs)
}
