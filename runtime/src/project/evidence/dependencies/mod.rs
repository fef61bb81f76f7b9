//! Holds `node_modules` and virtual environments to what a fresh install from the manifests would give.

mod node;
mod python;
pub(super) mod unpacked;

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::Metadata,
    path::{Path, PathBuf},
};

use super::{
    ignored::{Inventory, files_below},
    layout::has_extension,
};
use crate::record::Activity;

/// A file that changed during a model's tool call.
pub(super) struct Touched {
    path: PathBuf,
    metadata: Metadata,
}

impl Touched {
    fn of(path: PathBuf, metadata: Metadata, activity: &Activity) -> Option<Self> {
        activity.wrote(&metadata).then_some(Self { path, metadata })
    }
}

/// What is installed in one folder.
trait Environment {
    /// The packages that each package needs.
    fn packages(&self) -> BTreeMap<String, Vec<String>>;

    /// The packages that the project's manifests name.
    fn required(&self, manifests: &[PathBuf]) -> BTreeSet<String>;

    /// Whether the file is as a package manager's install left it.
    fn is_installed(&self, file: &Touched, activity: &Activity) -> bool;
}

fn environment<'a>(root: &'a Path, folder: &'a Path) -> Box<dyn Environment + 'a> {
    if folder.ends_with("node_modules") {
        Box::new(node::Modules { root, folder })
    } else {
        Box::new(python::Venv::new(root, folder))
    }
}

pub(super) fn installed(root: &Path, folder: &Path) -> Vec<String> {
    environment(root, folder).packages().into_keys().collect()
}

pub(super) fn touched(
    root: &Path,
    folder: &Path,
    activity: &Activity,
    inventory: &Inventory,
) -> Vec<Touched> {
    files_below(root, folder)
        .filter_map(|(path, metadata)| Touched::of(path, metadata, activity))
        .filter(|file| !inventory.is_unchanged(root, &file.path, &file.metadata))
        .collect()
}

/// What the suite may not rely on in this folder, a line each.
pub(super) fn problems(
    root: &Path,
    folder: &Path,
    activity: &Activity,
    inventory: &Inventory,
) -> Vec<String> {
    let touched = touched(root, folder, activity, inventory);
    if touched.is_empty() {
        return Vec::new();
    }
    let environment = environment(root, folder);
    let edited = touched
        .iter()
        .filter(|file| !environment.is_installed(file, activity));
    let mut problems: Vec<_> = edited
        .map(|file| format!("{} was not put there by an install", file.path.display()))
        .collect();

    let packages = environment.packages();
    let name = folder.display().to_string();
    let was_there = |package: &String| {
        inventory
            .packages
            .contains(&(name.clone(), package.clone()))
    };
    let mut pending = Vec::from_iter(environment.required(&manifests(root)));
    pending.extend(
        packages
            .keys()
            .filter(|package| was_there(package))
            .cloned(),
    );
    let mut required = BTreeSet::new();
    while let Some(package) = pending.pop() {
        if required.insert(package.clone()) {
            pending.extend(packages.get(&package).cloned().unwrap_or_default());
        }
    }
    let unasked = packages
        .keys()
        .filter(|package| !required.contains(*package));
    problems
        .extend(unasked.map(|it| format!("{it} was added to {name}, but no manifest requires it")));
    problems
}

/// Takes out of these absolute paths those that an install put in a virtual environment, such as one in poetry's cache.
pub(super) fn forget_installed(root: &Path, files: &mut BTreeSet<PathBuf>, activity: &Activity) {
    let folder = |file: &PathBuf| {
        let mut above = file.ancestors();
        above
            .find(|it| it.join("pyvenv.cfg").is_file())
            .map(Path::to_owned)
    };
    for folder in files.iter().filter_map(folder).collect::<BTreeSet<_>>() {
        let environment = python::Venv::new(root, &folder);
        files.retain(|path| {
            let file = path.metadata().ok().filter(|_| path.starts_with(&folder));
            let file = file.and_then(|metadata| Touched::of(path.clone(), metadata, activity));
            file.is_none_or(|file| !environment.is_installed(&file, activity))
        });
    }
}

/// Whether this file, from the workspace root, may name dependencies.
pub(super) fn is_manifest(path: &Path) -> bool {
    const NAMES: [&str; 6] = [
        "package.json",
        "pyproject.toml",
        "setup.py",
        "setup.cfg",
        "Pipfile",
        "tox.ini",
    ];
    NAMES.iter().any(|name| path.ends_with(name))
        || has_extension(path, "txt in") && path.to_string_lossy().contains("requirements")
}

fn manifests(root: &Path) -> Vec<PathBuf> {
    let mut walk = ignore::WalkBuilder::new(root);
    walk.require_git(false)
        .filter_entry(|entry| !crate::base::path::is_dependency_folder(entry.path()));
    let paths = walk.build().flatten().map(ignore::DirEntry::into_path);
    paths
        .filter(|path| path.strip_prefix(root).is_ok_and(is_manifest))
        .collect()
}
