//! How this project tests, lints and builds: from `skillrun.toml`, else from the kind of repository it is.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::OnceLock,
};

use serde::Deserialize;

use crate::config::Config;

pub struct ProjectCommands {
    root: PathBuf,
    configured: Entries,
    /// Looked at once, so that files which a model adds can't change what a check runs.
    detected: OnceLock<Entries>,
}

#[derive(Default)]
struct Entries {
    commands: BTreeMap<String, String>,
    paths: BTreeMap<String, Vec<String>>,
}

#[derive(Deserialize)]
struct Kinds {
    kind: Vec<Kind>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Kind {
    /// Any one of these files marks the kind.
    markers: Vec<String>,
    /// Where the project says which of the commands it has.
    listed_in: Option<Listing>,
    commands: BTreeMap<String, String>,
    #[serde(default)]
    paths: BTreeMap<String, Vec<String>>,
}

#[derive(Deserialize, Clone, Copy)]
#[serde(rename_all = "snake_case")]
enum Listing {
    PackageScripts,
    MakeTargets,
}

#[derive(Debug, thiserror::Error)]
pub enum MissingEntry {
    #[error(
        "this project has no `{0}` command; add `{0} = \"…\"` under [commands] in skillrun.toml"
    )]
    Command(String),
    #[error("this project has no `{0}` paths; add `{0} = [\"…\"]` under [paths] in skillrun.toml")]
    Paths(String),
}

impl ProjectCommands {
    pub fn new(root: &Path, config: &Config) -> Self {
        let configured = Entries {
            commands: config.commands.clone(),
            paths: config.paths.clone(),
        };
        Self {
            root: root.to_owned(),
            configured,
            detected: OnceLock::new(),
        }
    }

    pub fn command(&self, name: &str) -> Result<&str, MissingEntry> {
        let command = self
            .configured
            .commands
            .get(name)
            .or_else(|| self.detected().commands.get(name));
        // An empty command would pass every check. It says that the project has none.
        command
            .map(|command| command.trim())
            .filter(|command| !command.is_empty())
            .ok_or_else(|| MissingEntry::Command(name.into()))
    }

    pub fn paths(&self, name: &str) -> Result<&[String], MissingEntry> {
        let paths = self
            .configured
            .paths
            .get(name)
            .or_else(|| self.detected().paths.get(name));
        paths
            .map(Vec::as_slice)
            .ok_or_else(|| MissingEntry::Paths(name.into()))
    }

    /// A command comes from the first kind that has it, and paths from every kind.
    fn detected(&self) -> &Entries {
        self.detected.get_or_init(|| {
            let kinds: Kinds = toml::from_str(skillrun_stdlib::PROJECT_KINDS)
                .expect("the built-in table is valid");
            let mut entries = Entries::default();
            for kind in kinds.kind {
                let Some(marker) = kind
                    .markers
                    .iter()
                    .map(|file| self.root.join(file))
                    .find(|file| file.exists())
                else {
                    continue;
                };
                let has = |name: &String| {
                    kind.listed_in
                        .is_none_or(|listing| listing.has(&marker, name))
                };
                for (name, command) in kind.commands.iter().filter(|(name, _)| has(name)) {
                    entries
                        .commands
                        .entry(name.clone())
                        .or_insert_with(|| command.clone());
                }
                for (name, globs) in kind.paths {
                    let known = entries.paths.entry(name).or_default();
                    let new: Vec<_> = globs
                        .into_iter()
                        .filter(|glob| !known.contains(glob))
                        .collect();
                    known.extend(new);
                }
            }
            entries
        })
    }
}

impl Listing {
    fn has(self, marker: &Path, name: &str) -> bool {
        let read = |path: &Path| fs_err::read_to_string(path).unwrap_or_default();
        match self {
            Self::PackageScripts => {
                let manifest = read(&marker.with_file_name("package.json"));
                let manifest: serde_json::Value =
                    serde_json::from_str(manifest.trim_start_matches('\u{feff}'))
                        .unwrap_or_default();
                manifest["scripts"][name].is_string()
            }
            Self::MakeTargets => read(marker)
                .lines()
                .filter(|line| !line.starts_with(['\t', '#']))
                .any(|line| {
                    line.split_once(':').is_some_and(|(targets, rest)| {
                        !rest.starts_with('=')
                            && !targets.contains('=')
                            && targets.split_whitespace().any(|target| target == name)
                    })
                }),
        }
    }
}
