//! The ignored files and empty folders that a model made or changed. They are not in the diff, so they may not count.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::{self, Metadata, Permissions},
    io,
    path::{Path, PathBuf},
    time::SystemTime,
};

use serde::{Deserialize, Serialize};

use super::{
    dependencies,
    layout::{is_code, is_log},
};
use crate::{
    base::{
        file::replace_private,
        globs::self_and_parents,
        path::{entries, is_dependency_folder},
        shell::makefile,
    },
    record::{Activity, Failure},
    system::workspace::Snapshots,
};

/// Compilers and runners keep these. Of their files only code is hidden.
const CACHES: [&str; 14] = [
    ".coverage",
    ".eslintcache",
    ".rustc_info.json",
    "CACHEDIR.TAG",
    "__pycache__",
    ".pytest_cache",
    ".mypy_cache",
    ".ruff_cache",
    ".hypothesis",
    ".gradle",
    ".turbo",
    ".ccache",
    "coverage",
    "htmlcov",
];
/// Environments that their tool makes from the manifests.
const UNTOUCHED: [&str; 3] = [".git", ".tox", ".nox"];

const INVENTORY: &str = "ignored.json";
const MAX_HASHED_FILES: usize = 3000;
const MAX_HASHED_BYTES: u64 = 32 << 20;

/// The ignored files before any model worked. A run that has lost it excuses none of them.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Inventory {
    /// The hashes of the first so many, to know a file that was written again as it was.
    hashes: BTreeMap<String, String>,
    /// Each installed package, as its dependency folder and its name.
    pub packages: BTreeSet<(String, String)>,
    /// The programs that those packages installed.
    #[serde(default)]
    programs: Vec<PathBuf>,
    /// The text and the time of each generated make file. Without one, make can't even generate it again.
    #[serde(default)]
    make_files: BTreeMap<String, (String, SystemTime)>,
}

impl Inventory {
    pub fn take(snapshots: &Snapshots, run_dir: &Path) -> Result<(), Failure> {
        let root = &snapshots.host.workspace;
        let mut inventory = Self::default();
        let ignored = Ignored::list(snapshots)?;
        let installed = ignored.dependency_folders.iter();
        let installed = installed.flat_map(|folder| files_below(root, folder));
        let mut bytes = 0;
        for (path, file) in ignored
            .files
            .iter()
            .cloned()
            .chain(installed)
            .take(MAX_HASHED_FILES)
        {
            if bytes + file.len() <= MAX_HASHED_BYTES
                && let Some(hash) = hash(&root.join(&path), &file)
            {
                bytes += file.len();
                let name = path.display().to_string();
                if makefile::NAMES.iter().any(|name| path.ends_with(name))
                    && let Ok(text) = fs::read_to_string(root.join(&path))
                {
                    inventory
                        .make_files
                        .insert(name.clone(), (text, file.modified()?));
                }
                inventory.hashes.insert(name, hash);
            }
        }
        for folder in &ignored.dependency_folders {
            let programs = ["bin", ".bin"].map(|bin| children(root, &folder.join(bin)));
            let works =
                |program: &&PathBuf| root.join(program).exists() && program.to_str().is_some();
            inventory
                .programs
                .extend(programs.iter().flatten().filter(works).cloned());
            let names = dependencies::installed(root, folder);
            let folder = folder.display().to_string();
            inventory
                .packages
                .extend(names.into_iter().map(|name| (folder.clone(), name)));
        }
        let json = serde_json::to_vec(&inventory).map_err(Failure::error)?;
        replace_private(&run_dir.join(INVENTORY), &json).map_err(Failure::error)
    }

    pub fn load(run_dir: &Path) -> Self {
        let json = fs::read(run_dir.join(INVENTORY)).unwrap_or_default();
        serde_json::from_slice(&json).unwrap_or_default()
    }

    /// Puts the earlier version of each make file among those that have been `hidden` in its place.
    pub fn stand_in(&self, root: &Path, hidden: &[PathBuf]) -> io::Result<()> {
        for path in hidden {
            if let Some((text, modified)) = self.make_files.get(&path.display().to_string()) {
                fs_err::write(root.join(path), text)?;
                fs::File::open(root.join(path))?.set_modified(*modified)?;
            }
        }
        Ok(())
    }

    pub fn removed_programs(&self, root: &Path) -> impl Iterator<Item = &PathBuf> {
        self.programs.iter().filter(|it| !root.join(it).exists())
    }

    pub fn is_unchanged(&self, root: &Path, path: &Path, file: &Metadata) -> bool {
        let known = self.hashes.get(&path.display().to_string());
        known.is_some_and(|known| Some(known) == hash(&root.join(path), file).as_ref())
    }
}

fn hash(path: &Path, file: &Metadata) -> Option<String> {
    let content = file.is_file().then(|| fs::File::open(path).ok())??;
    Some(
        blake3::Hasher::new()
            .update_reader(content)
            .ok()?
            .finalize()
            .to_string(),
    )
}

/// The workspace's ignored files, apart from caches.
#[derive(Default)]
pub(super) struct Ignored {
    files: Vec<(PathBuf, Metadata)>,
    empty_folders: Vec<(PathBuf, Metadata)>,
    pub dependency_folders: Vec<PathBuf>,
}

impl Ignored {
    pub fn list(snapshots: &Snapshots) -> Result<Self, Failure> {
        let root = &snapshots.host.workspace;
        let mut ignored = Self::default();
        let mut pending = snapshots.ignored()?;
        while let Some(path) = pending.pop() {
            let absolute = root.join(&path);
            let Ok(metadata) = absolute.symlink_metadata() else {
                continue;
            };
            if metadata.is_file() || metadata.is_symlink() {
                let is_exempt = is_cached(&path) && !is_code(&path);
                ignored
                    .files
                    .extend((!is_exempt).then_some((path, metadata)));
            } else if is_dependency_folder(&absolute) {
                ignored.dependency_folders.push(path);
            } else if metadata.is_dir() && !is_left_alone(&absolute) {
                match children(root, &path) {
                    inside if inside.is_empty() => ignored.empty_folders.push((path, metadata)),
                    inside => pending.extend(inside),
                }
            }
        }
        Ok(ignored)
    }

    /// Those that must be out of sight while the suite runs.
    pub fn to_hide(&self, root: &Path, activity: &Activity, inventory: &Inventory) -> Vec<PathBuf> {
        let touched = self.files.iter().filter(|(path, file)| {
            activity.touched(file) && !inventory.is_unchanged(root, path, file)
        });
        let made = self
            .empty_folders
            .iter()
            .filter(|(_, it)| activity.made(it));
        touched.chain(made).map(|(path, _)| path.clone()).collect()
    }
}

/// The folders that a model made, and that hold nothing but what is hidden. They are gone until this is dropped.
pub(super) struct RemovedFolders(Vec<(PathBuf, Permissions)>);

impl RemovedFolders {
    /// The `hidden` files must be out of the way already.
    pub fn remove(root: &Path, hidden: &[PathBuf], activity: &Activity) -> Self {
        let mut removed = Vec::new();
        let folders = hidden.iter().flat_map(|path| self_and_parents(path));
        for folder in folders.map(|folder| root.join(folder)) {
            if let Ok(metadata) = folder.symlink_metadata()
                && activity.made(&metadata)
                && fs::remove_dir(&folder).is_ok()
            {
                removed.push((folder, metadata.permissions()));
            }
        }
        Self(removed)
    }
}

impl Drop for RemovedFolders {
    fn drop(&mut self) {
        for (folder, mode) in self.0.drain(..).rev() {
            // The suite may have made it again.
            let _ = fs::create_dir(&folder).and_then(|()| fs::set_permissions(&folder, mode));
        }
    }
}

/// Whether it is one of those environments, or a folder inside cargo's `target`.
fn is_left_alone(folder: &Path) -> bool {
    UNTOUCHED.iter().any(|name| folder.ends_with(name))
        || folder.with_file_name(".rustc_info.json").exists()
}

/// Whether a file of the workspace is in sight of the suite whoever wrote it, although no diff shows it.
pub(super) fn is_never_hidden(root: &Path, path: &Path) -> bool {
    let mut folders = self_and_parents(path).skip(1);
    // Only the packages there are held to an install.
    let is_no_package = |folder: &Path| {
        let name = folder.file_name().unwrap_or_default().to_string_lossy();
        folder
            .parent()
            .is_some_and(|parent| parent.ends_with("node_modules"))
            && name.starts_with('.')
            && ![".bin", ".pnpm", ".prisma", ".store"].contains(&&*name)
    };
    folders.any(|folder| is_left_alone(&root.join(folder)) || is_no_package(folder))
}

pub(super) fn is_cached(path: &Path) -> bool {
    path.iter()
        .any(|part| CACHES.iter().any(|name| part == *name))
}

/// Whether the build may be what makes this file.
pub(super) fn may_be_built(path: &Path) -> bool {
    !is_cached(path) && !is_log(path)
}

pub(super) fn children(root: &Path, folder: &Path) -> Vec<PathBuf> {
    entries(&root.join(folder))
        .map(|entry| folder.join(entry.file_name()))
        .collect()
}

/// The files and links in a dependency folder, apart from caches.
pub(super) fn files_below(root: &Path, folder: &Path) -> impl Iterator<Item = (PathBuf, Metadata)> {
    const CACHES: [&str; 6] = [
        "__pycache__",
        ".cache",
        ".vite",
        ".vite-temp",
        ".vitest",
        ".tmp",
    ];
    let mut walk = ignore::WalkBuilder::new(root.join(folder));
    walk.standard_filters(false)
        .filter_entry(|entry| !CACHES.iter().any(|name| entry.file_name() == *name));
    let root = root.to_owned();
    walk.build().flatten().filter_map(move |entry| {
        let metadata = entry.metadata().ok().filter(|it| !it.is_dir())?;
        Some((entry.path().strip_prefix(&root).ok()?.to_owned(), metadata))
    })
}
