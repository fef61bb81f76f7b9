//! The files in `.claude/hooks` that hooks keep their own state in. That a hook writes one is no breach.

use std::{
    collections::BTreeMap,
    io::{self, Write},
    os::unix::{ffi::OsStrExt, fs::MetadataExt},
    path::{Path, PathBuf},
};

use super::{snapshots::Snapshots, tree::split_paths, walk::files_below};

const FOLDER: &str = ".claude/hooks";
/// Only data can be state. A script stays protected, whoever writes it.
const DATA: [&str; 14] = [
    "", "cache", "csv", "db", "json", "lock", "md", "ndjson", "pid", "sqlite", "state", "tmp",
    "txt", "yaml",
];
/// In the run's records: the paths that a hook has been seen to write.
const LIST: &str = "hook-state";

/// The data files beside the hooks at one moment, each with its inode, size and change time.
pub struct HookState {
    root: PathBuf,
    files: BTreeMap<PathBuf, (u64, u64, i64, i64)>,
}

impl HookState {
    pub fn read(root: &Path) -> Self {
        let (files, _) = files_below(root, vec![FOLDER.into()], |path| {
            !super::ignores::is_by_product(root, path)
        });
        let data = files.into_iter().filter(|(path, file)| {
            let extension = path.extension().unwrap_or_default();
            file.is_file()
                && file.mode() & 0o111 == 0
                && DATA.iter().any(|known| extension == *known)
        });
        let files = data.map(|(path, file)| {
            (
                path,
                (file.ino(), file.len(), file.ctime(), file.ctime_nsec()),
            )
        });
        Self {
            root: root.to_owned(),
            files: files.collect(),
        }
    }

    /// Call it when a hook has ended. What has changed since [`Self::read`] counts as state for the rest of the run.
    pub fn note_changes(self, run_dir: &Path) -> io::Result<()> {
        let now = Self::read(&self.root);
        let paths = self.files.keys().chain(now.files.keys());
        let mut changed: Vec<_> = paths
            .filter(|path| self.files.get(*path) != now.files.get(*path))
            .collect();
        if changed.is_empty() {
            return Ok(());
        }
        let known = Self::known(run_dir);
        changed.retain(|path| !known.contains(path));
        let dir = Snapshots::records_dir(run_dir);
        fs_err::create_dir_all(&dir)?;
        let mut list = fs_err::OpenOptions::new()
            .create(true)
            .append(true)
            .open(dir.join(LIST))?;
        changed
            .iter()
            .try_for_each(|path| list.write_all(&[path.as_os_str().as_bytes(), b"\0"].concat()))
    }

    pub(super) fn known(run_dir: &Path) -> Vec<PathBuf> {
        let list = std::fs::read(Snapshots::records_dir(run_dir).join(LIST));
        split_paths(&list.unwrap_or_default()).collect()
    }
}
