//! Compares the workspace with its backup, and saves what exists nowhere else.

use std::{
    fmt,
    fs::{self, Metadata},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use super::{Backup, Manifest, mirror::is_untouched, outside::Outside};
use crate::{
    base::text::some_of,
    system::workspace::{
        error::{Result, WorkspaceError},
        restore::{relocate, stage},
        saved::SavedSet,
        snapshots::Snapshots,
        store::MAX_KEPT_BYTES,
        walk::files_below,
    },
};

/// The user's work that a run removed or threw away, and where it is now.
#[derive(Debug)]
pub struct Losses {
    /// The id of the [`SavedSet`].
    set: String,
    names: Vec<String>,
}

impl fmt::Display for Losses {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(
            f,
            "`skillrun recover {}` brings back work that git does not hold, and that was removed or replaced \
             during the run: {}",
            self.set,
            some_of(&self.names)
        )
    }
}

/// Nothing if all that was saved is the earlier text of files that were edited, which is what a run is for.
pub(super) fn save(
    snapshots: &Snapshots,
    backup: &Backup,
    manifest: Manifest,
) -> Result<Option<Losses>> {
    let set = SavedSet::for_losses(&snapshots.run_dir);
    let mut files = save_from_snapshot(snapshots, backup, &manifest, set.dir())?;
    files.extend(save_from_mirror(
        &snapshots.host.workspace,
        &backup.files(),
        set.dir(),
    )?);
    if let Some(outside) = Outside::of(&snapshots.host, &manifest.repositories, backup) {
        files.extend(outside.save_losses(&backup.git().join("0"), &set)?);
    }
    let mut names: Vec<_> = files
        .iter()
        .map(|path| path.display().to_string())
        .collect();

    let mut damaged = Vec::new();
    for (index, mut repository) in manifest.repositories.into_iter().enumerate() {
        let copy = backup.git().join(index.to_string());
        repository.references = repository.lost(&snapshots.host, &copy);
        if !repository.references.is_empty() && copy.exists() {
            names.extend(repository.references.iter().map(ToString::to_string));
            damaged.push((repository, copy));
        }
    }
    set.add_repositories(damaged)?;
    Ok((!names.is_empty()).then(|| Losses {
        set: set.id(),
        names,
    }))
}

/// Saves each file that has changed and was not committed. Returns those that are gone, or back at their commit.
fn save_from_snapshot(
    snapshots: &Snapshots,
    backup: &Backup,
    manifest: &Manifest,
    set: &Path,
) -> Result<Vec<PathBuf>> {
    let store = &snapshots.store;
    let root = &snapshots.host.workspace;
    let mut edits = store.edits(&manifest.snapshot, &snapshots.recent_scan()?.snapshot)?;
    edits.retain(|edit| edit.from.is_some_and(|from| store.has(from.id)));
    let paths: Vec<_> = edits.iter().map(|edit| root.join(&edit.path)).collect();
    let own = manifest
        .repositories
        .first()
        .filter(|own| root.starts_with(&own.top));
    let committed = own.map(|own| own.committed(&backup.git().join("0"), &paths));

    let mut discarded = Vec::new();
    for (index, edit) in edits.into_iter().enumerate() {
        let committed = committed.as_ref().and_then(|contents| contents[index]);
        // A file also leaves the snapshot when it becomes ignored.
        let now = edit
            .to
            .map_or_else(|| store.current_entry(root, &edit.path), |to| Ok(Some(to)))?
            .map(|now| now.id);
        let Some(old) = edit
            .from
            .filter(|old| ![committed, now].contains(&Some(old.id)))
        else {
            continue;
        };
        let content = match store.get(old.id) {
            // It went with a pack of git's that was overwritten. The other files can still be saved.
            Err(WorkspaceError::Damaged(_)) => continue,
            content => content?,
        };
        let target = set.join(&edit.path);
        fs_err::create_dir_all(target.parent().unwrap_or(set))?;
        fs_err::rename(stage(&target, old.kind, &content)?, &target)?;
        manifest.modes.apply_to_file(set, &edit.path)?;
        if now.is_none() || now == committed {
            discarded.push(edit.path);
        }
    }
    Ok(discarded)
}

pub(super) fn save_from_mirror(root: &Path, mirror: &Path, set: &Path) -> Result<Vec<PathBuf>> {
    let (files, _) = files_below(mirror, vec![PathBuf::new()], |_| true);
    let mut lost = Vec::new();
    for (path, old) in files {
        if !survives(&mirror.join(&path), &old, &root.join(&path)) {
            relocate(&mirror.join(&path), &set.join(&path))?;
            lost.push(path);
        }
    }
    lost.sort();
    Ok(lost)
}

/// Whether the file in the workspace is as its copy is, or has only grown, as a log does.
fn survives(copy: &Path, old: &Metadata, file: &Path) -> bool {
    let has_grown = |now: Metadata| {
        old.is_file()
            && now.is_file()
            && (old.len()..=MAX_KEPT_BYTES).contains(&now.len())
            && matches!((fs::read(copy), fs::read(file)), (Ok(old), Ok(now)) if now.starts_with(&old))
    };
    is_unchanged(copy, old, file) || file.symlink_metadata().is_ok_and(has_grown)
}

/// Whether the file is as its copy is, as far as that shows without reading them.
pub(super) fn is_unchanged(copy: &Path, old: &Metadata, file: &Path) -> bool {
    let Ok(now) = file.symlink_metadata() else {
        return false;
    };
    if old.is_symlink() {
        return fs::read_link(copy).ok() == fs::read_link(file).ok();
    }
    (old.dev(), old.ino()) == (now.dev(), now.ino()) || is_untouched(old, &now)
}
