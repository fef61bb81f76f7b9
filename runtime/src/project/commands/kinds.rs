//! Tells the kinds of a repository by its files, after the table in `stdlib/projects.toml`.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use serde::Deserialize;

use super::python;
use crate::{
    base::{
        path::entries,
        shell::{
            makefile::{self, Makefile},
            tasks,
        },
    },
    config::Host,
    system::process::find_program,
};

#[derive(Default)]
pub(super) struct Detected {
    /// For each name, the commands that the project's kinds offer, best first.
    pub commands: BTreeMap<String, Vec<Candidate>>,
    pub paths: BTreeMap<String, Vec<String>>,
    pub report: Option<String>,
}

pub(super) struct Candidate {
    pub command: String,
    /// What it starts: a name on `PATH`, or a path from the workspace.
    pub program: String,
    /// The file that suggests it.
    pub marker: String,
    /// That file is the program's own lock file.
    pub is_locked: bool,
    /// It is a target, a recipe or a script that the project defines.
    pub is_task: bool,
    /// It is a toolchain's default, which the project uses only if its files mention this.
    pub set_up_by: Option<String>,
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
    /// The marker holds each of these texts, and none of `lacking`.
    #[serde(default)]
    containing: Vec<String>,
    #[serde(default)]
    lacking: Vec<String>,
    /// The marker is a lock file, which may lie above a member of a workspace.
    #[serde(default)]
    is_lock: bool,
    /// Where the project says which of the commands it has.
    listed_in: Option<Listing>,
    lint_set_up_by: Option<String>,
    commands: BTreeMap<String, String>,
    report: Option<String>,
    #[serde(default)]
    paths: BTreeMap<String, Vec<String>>,
}

#[derive(Deserialize, Clone, Copy, PartialEq)]
#[serde(rename_all = "snake_case")]
enum Listing {
    PackageScripts,
    MakeTargets,
    JustRecipes,
}

impl Candidate {
    pub fn new(command: String, marker: &Path) -> Self {
        let marker = marker.file_name().unwrap_or_default();
        Self {
            program: command.split(' ').next().unwrap_or_default().into(),
            command,
            marker: marker.to_string_lossy().into_owned(),
            is_locked: false,
            is_task: false,
            set_up_by: None,
        }
    }

    pub fn is_installed(&self, host: &Host) -> bool {
        if self.program.contains('/') {
            return host.workspace.join(&self.program).exists();
        }
        find_program(&self.program, host.var("PATH")).is_some()
    }
}

pub(super) fn detect(host: &Host) -> Detected {
    let kinds: Kinds =
        toml::from_str(skillrun_stdlib::PROJECT_KINDS).expect("the built-in table is valid");
    let root = &host.workspace;
    let environment = python::virtual_environment(host);
    let mut detected = Detected::default();
    for kind in kinds.kind {
        let Some(marker) = kind.marker(host) else {
            continue;
        };
        for (name, command) in kind.commands {
            if kind
                .listed_in
                .is_some_and(|listing| !listing.has(root, &name))
            {
                continue;
            }
            let mut candidate = Candidate::new(command, &marker);
            candidate.is_locked = kind.is_lock;
            candidate.is_task = kind.listed_in.is_some();
            candidate.set_up_by = kind.lint_set_up_by.clone().filter(|_| name == "lint");
            // Developers start such tasks with the environment active.
            if let (Some(Listing::MakeTargets | Listing::JustRecipes), Some(folder)) =
                (kind.listed_in, &environment)
            {
                candidate.command =
                    format!("PATH=\"$PWD/{folder}/bin:$PATH\" {}", candidate.command);
            }
            detected.commands.entry(name).or_default().push(candidate);
        }
        for (name, mut globs) in kind.paths {
            let known = detected.paths.entry(name).or_default();
            globs.retain(|glob| !known.contains(glob));
            known.extend(globs);
        }
        detected.report = detected.report.or(kind.report);
    }
    for (name, candidate) in python::commands(host) {
        detected
            .commands
            .entry(name.into())
            .or_default()
            .push(candidate);
    }
    detected
}

impl Kind {
    fn marker(&self, host: &Host) -> Option<PathBuf> {
        let marker = self.markers.iter().find_map(|name| match self.is_lock {
            true => find_upwards(host, name),
            false => Some(host.workspace.join(name)).filter(|file| file.exists()),
        })?;
        let holds = |part: &String| read(&marker).contains(part);
        (self.containing.iter().all(holds) && !self.lacking.iter().any(holds)).then_some(marker)
    }
}

impl Listing {
    fn has(self, root: &Path, name: &str) -> bool {
        match self {
            Self::PackageScripts => tasks::package_script(root, [name].into_iter())
                .is_some_and(|script| !script.contains("Error: no test specified")),
            Self::MakeTargets => {
                Makefile::find(root, &makefile::NAMES).is_some_and(|it| it.has_target(name))
            }
            Self::JustRecipes => tasks::has_just_recipe(root, name),
        }
    }
}

/// In the workspace, or above it within its repository.
pub(super) fn find_upwards(host: &Host, name: &str) -> Option<PathBuf> {
    let top = host.project_root();
    let folders = host
        .workspace
        .ancestors()
        .take_while(|folder| folder.starts_with(top));
    folders
        .map(|folder| folder.join(name))
        .find(|file| file.exists())
}

pub(super) fn read(file: &Path) -> String {
    tasks::read(file).unwrap_or_default()
}

/// Whether a settings file is named after a tool, or the project's manifest, tasks or CI mention it.
pub(super) fn is_mentioned(root: &Path, tool: &str) -> bool {
    const FILES: [&str; 9] = [
        "Cargo.toml",
        "src/lib.rs",
        "src/main.rs",
        "Makefile",
        "justfile",
        ".pre-commit-config.yaml",
        ".gitlab-ci.yml",
        ".circleci/config.yml",
        ".travis.yml",
    ];
    let folders = [".github/workflows", ".ci"].map(|folder| entries(&root.join(folder)));
    let jobs = folders.into_iter().flatten().map(|entry| entry.path());
    let mut files = FILES.iter().map(|file| root.join(file)).chain(jobs);
    ["", "."]
        .iter()
        .any(|dot| root.join(format!("{dot}{tool}.toml")).exists())
        || files.any(|file| read(&file).contains(tool))
}
