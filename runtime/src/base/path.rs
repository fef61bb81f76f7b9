//! Paths as the system will resolve them, also where they don't exist yet.

use std::{
    collections::HashMap,
    fs::DirEntry,
    path::{Component, Path, PathBuf},
};

const MAX_LINKS: usize = 40;

/// Removes `.` and `..` without looking at the disk.
pub fn normalize(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for component in path.components() {
        match component {
            Component::ParentDir => drop(normal.pop()),
            Component::CurDir => {}
            other => normal.push(other),
        }
    }
    normal
}

/// Follows links, also those whose target doesn't exist yet.
pub fn resolve(path: &Path) -> PathBuf {
    fn follow(mut real: PathBuf, path: &Path, links: &mut usize) -> PathBuf {
        for component in path.components() {
            match component {
                Component::ParentDir => drop(real.pop()),
                Component::CurDir => {}
                other => {
                    real.push(other);
                    if *links < MAX_LINKS
                        && real.as_os_str().len() < 4096
                        && let Ok(target) = real.read_link()
                    {
                        *links += 1;
                        real.pop();
                        real = follow(real, &target, links);
                    }
                }
            }
        }
        real
    }
    path.canonicalize()
        .unwrap_or_else(|_| follow(PathBuf::new(), path, &mut 0))
}

/// As [`resolve`] for each, but quicker where many are missing from the same folders.
pub fn resolve_all(paths: &[PathBuf]) -> Vec<PathBuf> {
    fn real<'a>(path: &'a Path, known: &mut HashMap<&'a Path, PathBuf>) -> PathBuf {
        if let Some(found) = known.get(path) {
            return found.clone();
        }
        let goes_up = path.components().any(|part| part == Component::ParentDir);
        let found = match path.parent().zip(path.file_name()) {
            Some((folder, name)) if !goes_up && path.symlink_metadata().is_err() => {
                real(folder, known).join(name)
            }
            _ => resolve(path),
        };
        known.insert(path, found.clone());
        found
    }
    let mut known = HashMap::new();
    paths.iter().map(|path| real(path, &mut known)).collect()
}

/// The path without its `.` parts, unless it is absolute or goes up.
pub fn relative(written: impl AsRef<Path>) -> Option<PathBuf> {
    let parts = written
        .as_ref()
        .components()
        .filter(|part| *part != Component::CurDir);
    parts
        .map(|part| matches!(part, Component::Normal(_)).then_some(part))
        .collect()
}

/// Whether the path is one of the roots, or inside one.
pub fn is_under(path: &Path, roots: &[PathBuf]) -> bool {
    roots.iter().any(|root| path.starts_with(root))
}

/// What a folder holds, in no order. Nothing if it is missing or can't be read.
pub fn entries(dir: &Path) -> impl Iterator<Item = DirEntry> + use<> {
    dir.read_dir().into_iter().flatten().flatten()
}

/// Whether a package manager fills this folder: `node_modules`, or a Python virtual environment.
pub fn is_dependency_folder(folder: &Path) -> bool {
    folder.ends_with("node_modules") || folder.join("pyvenv.cfg").is_file()
}

pub fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|own| own == extension)
}
