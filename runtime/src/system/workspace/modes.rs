//! What a snapshot leaves out, since git would: permissions and empty folders.

use std::{
    collections::BTreeMap,
    fs::{Metadata, Permissions},
    io,
    os::unix::fs::{MetadataExt, PermissionsExt},
    path::Path,
};

use serde::{Deserialize, Serialize};

use crate::base::globs::self_and_parents;

/// The permissions of a tree's files and folders. Most follow from its root's, and only the others are listed.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Modes {
    root: u32,
    files: BTreeMap<String, u32>,
    /// The empty folders are here too, whatever their mode.
    folders: BTreeMap<String, u32>,
}

impl Modes {
    pub fn new(root: &Metadata) -> Self {
        Self {
            root: bits(root),
            ..Self::default()
        }
    }

    pub fn note_file(&mut self, path: &Path, file: &Metadata) {
        if file.is_file() && bits(file) != self.usual(file) {
            self.files
                .extend(path.to_str().map(|path| (path.to_owned(), bits(file))));
        }
    }

    pub fn note_folder(&mut self, path: &Path, folder: &Metadata, is_empty: bool) {
        if is_empty || bits(folder) != self.root {
            self.folders
                .extend(path.to_str().map(|path| (path.to_owned(), bits(folder))));
        }
    }

    /// The empty folders, and those of an unusual mode.
    pub fn listed_folders(&self) -> impl Iterator<Item = &Path> {
        self.folders.keys().map(Path::new)
    }

    pub fn extend(&mut self, other: Self) {
        self.files.extend(other.files);
        self.folders.extend(other.folders);
    }

    /// Gives a file below `root` the mode that it had.
    pub fn apply_to_file(&self, root: &Path, path: &Path) -> io::Result<()> {
        let file = fs_err::symlink_metadata(root.join(path))?;
        let listed = path.to_str().and_then(|path| self.files.get(path));
        let mode = listed.copied().unwrap_or_else(|| self.usual(&file));
        if file.is_file() && bits(&file) != mode {
            fs_err::set_permissions(root.join(path), Permissions::from_mode(mode))?;
        }
        Ok(())
    }

    /// Makes a tree whose modes are `now` as this one was. Its files' content has been put back already.
    pub fn apply(&self, root: &Path, now: &Self) -> io::Result<()> {
        let is_direct =
            |path: &&Path| self_and_parents(path).all(|part| !root.join(part).is_symlink());
        let files = self.files.keys().chain(now.files.keys()).map(Path::new);
        for path in files.filter(|path| is_direct(path) && root.join(path).exists()) {
            self.apply_to_file(root, path)?;
        }
        for (path, _) in now
            .folders
            .iter()
            .rev()
            .filter(|(path, _)| !self.folders.contains_key(*path))
        {
            // A folder that is empty is new, and goes with the new folders above it.
            let mut new = self_and_parents(path.as_ref()).take_while(|dir| {
                dir.to_str()
                    .is_some_and(|dir| !self.folders.contains_key(dir))
            });
            let _ = new.try_for_each(|dir| std::fs::remove_dir(root.join(dir)));
            if root.join(path).is_dir() {
                fs_err::set_permissions(root.join(path), Permissions::from_mode(self.root))?;
            }
        }
        for (path, mode) in self
            .folders
            .iter()
            .filter(|(path, _)| is_direct(&Path::new(path)))
        {
            fs_err::create_dir_all(root.join(path))?;
            fs_err::set_permissions(root.join(path), Permissions::from_mode(*mode))?;
        }
        Ok(())
    }

    fn usual(&self, file: &Metadata) -> u32 {
        let is_executable = file.mode() & 0o100 != 0;
        self.root & if is_executable { 0o777 } else { 0o666 }
    }
}

fn bits(metadata: &Metadata) -> u32 {
    metadata.mode() & 0o7777
}
