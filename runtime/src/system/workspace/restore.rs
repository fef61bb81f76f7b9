//! Puts stored files in place. Nothing is written through a link, and nothing in the way is lost.

use std::{
    ffi::OsStr,
    fs::{self, Permissions},
    io::{self, Write},
    os::unix::{
        ffi::OsStrExt,
        fs::{PermissionsExt, symlink},
    },
    path::{Path, PathBuf},
};

use tempfile::TempPath;

use super::{
    error::{Result, WorkspaceError},
    saved::next_numbered,
    snapshots::Snapshots,
    tree::{Edit, Entry, Kind},
};
use crate::base::globs::self_and_parents;

/// What becomes of the things that are replaced or removed.
pub(super) enum Displaced {
    SavedIn(PathBuf),
    /// They are copies, in a fresh worktree.
    Dropped,
}

impl Displaced {
    /// The next numbered folder in `saved`. It is made when first needed.
    pub(super) fn saved_in(saved: &Path) -> Self {
        Self::SavedIn(next_numbered(saved))
    }

    /// Clears the place for a file, and makes the folders above it.
    pub(super) fn make_way(&self, root: &Path, path: &Path) -> io::Result<()> {
        self.make_folders(root, path)?;
        self.take(root, path)
    }

    fn make_folders(&self, root: &Path, path: &Path) -> io::Result<()> {
        for folder in folders_above(path).collect::<Vec<_>>().into_iter().rev() {
            if !is_folder(&root.join(folder)) {
                self.take(root, folder)?;
                fs_err::create_dir(root.join(folder))?;
            }
        }
        Ok(())
    }

    pub(super) fn take(&self, root: &Path, path: &Path) -> io::Result<()> {
        let source = root.join(path);
        let Ok(metadata) = source.symlink_metadata() else {
            return Ok(());
        };
        match self {
            Self::SavedIn(dir) => {
                relocate(&source, &dir.join(path.strip_prefix("/").unwrap_or(path)))
            }
            Self::Dropped if metadata.is_dir() => fs_err::remove_dir_all(source),
            Self::Dropped => fs_err::remove_file(source),
        }
    }
}

impl Snapshots {
    /// Refuses edits whose content we don't have, before any of them is made.
    pub(super) fn check_kept(&self, edits: &[Edit]) -> Result<()> {
        match edits
            .iter()
            .find(|edit| edit.to.is_some_and(|to| !self.store.has(to.id)))
        {
            Some(edit) => Err(WorkspaceError::NotKept(edit.path.clone())),
            None => Ok(()),
        }
    }

    pub(super) fn apply(&self, edits: &[Edit], displaced: &Displaced) -> Result<()> {
        self.check_kept(edits)?;
        let applied = self.make_edits(edits, displaced);
        self.note_write();
        applied
    }

    fn make_edits(&self, edits: &[Edit], displaced: &Displaced) -> Result<()> {
        let root = &self.host.workspace;
        for edit in edits.iter().filter(|edit| edit.to.is_none()) {
            if folders_above(&edit.path).all(|folder| is_folder(&root.join(folder))) {
                displaced.take(root, &edit.path)?;
                // Snapshots hold no empty folders. Removal stops at the first that has something in it.
                let _ = folders_above(&edit.path)
                    .try_for_each(|folder| fs::remove_dir(root.join(folder)));
            }
        }
        for edit in edits {
            if let Some(entry) = edit.to {
                self.place(&edit.path, entry, displaced)?;
            }
        }
        Ok(())
    }

    fn place(&self, path: &Path, entry: Entry, displaced: &Displaced) -> Result<()> {
        let root = &self.host.workspace;
        let content = self.store.get(entry.id)?;
        displaced.make_folders(root, path)?;
        let target = root.join(path);
        let staged = stage(&target, entry.kind, &content).map_err(|error| {
            io::Error::new(
                error.kind(),
                format!("failed to write `{}`: {error}", target.display()),
            )
        })?;
        displaced.take(root, path)?;
        Ok(fs_err::rename(&staged, &target)?)
    }
}

/// The folders between the workspace root and a path, nearest first. Git's own files may lie outside; they have none.
fn folders_above(path: &Path) -> impl Iterator<Item = &Path> {
    self_and_parents(path)
        .skip(1)
        .filter(|folder| folder.is_relative())
}

fn is_folder(path: &Path) -> bool {
    path.symlink_metadata()
        .is_ok_and(|metadata| metadata.is_dir())
}

/// Makes the new file beside the target, with the target's permissions but for the executable bits.
pub(super) fn stage(target: &Path, kind: Kind, content: &[u8]) -> io::Result<TempPath> {
    let dir = target.parent().unwrap_or(target);
    let mut builder = tempfile::Builder::new();
    if kind == Kind::Link {
        return Ok(builder
            .make_in(dir, |link| symlink(OsStr::from_bytes(content), link))?
            .into_temp_path());
    }
    let is_executable = kind == Kind::Executable;
    let mut file = builder
        .permissions(Permissions::from_mode(if is_executable {
            0o777
        } else {
            0o666
        }))
        .tempfile_in(dir)?;
    let old = target
        .symlink_metadata()
        .ok()
        .filter(|old| old.is_file())
        .map(|old| old.permissions().mode() & 0o666);
    if let Some(plain) = old.filter(|mode| mode & 0o400 != 0) {
        let mode = if is_executable {
            plain | (plain & 0o444) >> 2
        } else {
            plain
        };
        file.as_file()
            .set_permissions(Permissions::from_mode(mode))?;
    }
    file.write_all(content)?;
    Ok(file.into_temp_path())
}

/// Moves a file, link or folder, also to another file system.
pub(super) fn relocate(source: &Path, destination: &Path) -> io::Result<()> {
    fs_err::create_dir_all(destination.parent().unwrap_or(destination))?;
    if fs::rename(source, destination).is_ok() {
        return Ok(());
    }
    let kind = fs_err::symlink_metadata(source)?.file_type();
    if kind.is_dir() {
        for entry in fs_err::read_dir(source)? {
            let entry = entry?;
            relocate(&entry.path(), &destination.join(entry.file_name()))?;
        }
        return fs_err::remove_dir(source);
    }
    if kind.is_symlink() {
        symlink(fs_err::read_link(source)?, destination)?;
    } else if kind.is_file() {
        copy_whole(source, destination)?;
    }
    fs_err::remove_file(source)
}

/// Copies a file, so that a kill leaves all of it at `destination` or none.
pub(super) fn copy_whole(source: &Path, destination: &Path) -> io::Result<()> {
    let dir = destination.parent().unwrap_or(destination);
    fs_err::create_dir_all(dir)?;
    let staged = tempfile::NamedTempFile::new_in(dir)?.into_temp_path();
    fs_err::copy(source, &staged)?;
    fs_err::rename(&staged, destination)
}
