//! Copies stored files into an empty folder, for git to read there.

use std::{ffi::OsStr, io::Write, os::unix::ffi::OsStrExt, path::Path};

use fs_err::os::unix::fs::{OpenOptionsExt, symlink};

use super::{
    error::Result,
    git,
    snapshots::Snapshots,
    tree::{Edit, Kind},
};

impl Snapshots {
    /// Writes each edit's new side under `dir`.
    pub(crate) fn extract(&self, edits: &[Edit], dir: &Path) -> Result<()> {
        self.check_kept(edits)?;
        let files = || {
            edits
                .iter()
                .filter_map(|edit| Some((dir.join(&edit.path), edit.to?)))
        };
        // With every folder made first, no link can stand where a later file is written.
        fs_err::create_dir_all(dir)?;
        for (path, _) in files() {
            fs_err::create_dir_all(path.parent().unwrap_or(dir))?;
        }
        for (path, entry) in files() {
            let content = self.store.get(entry.id)?;
            if entry.kind == Kind::Link {
                symlink(OsStr::from_bytes(&content), path)?;
                continue;
            }
            let mode = if entry.kind == Kind::Executable {
                0o700
            } else {
                0o600
            };
            fs_err::OpenOptions::new()
                .write(true)
                .create_new(true)
                .mode(mode)
                .open(path)?
                .write_all(&content)?;
        }
        Ok(())
    }

    /// The edits as `git apply` takes them, binary files included. Paths count from the top of the repository.
    pub(crate) fn exact_patch(&self, edits: &[Edit]) -> Result<Vec<u8>> {
        let scratch = tempfile::tempdir()?;
        let prefix = self.host.path_in_repository();
        let reversed: Vec<_> = edits.iter().cloned().map(Edit::reversed).collect();
        // A repository of its own, so that none of the user's settings or attributes shapes the text.
        let mut host = self.host.clone();
        host.set_var("GIT_CONFIG_GLOBAL", "/dev/null");
        host.set_var("GIT_CONFIG_NOSYSTEM", "1");
        let run = |args: &[&str]| git::output(&host, scratch.path(), args, b"");
        run(&["init", "--quiet", "--bare", "--template=", "."])?;
        fs_err::create_dir(scratch.path().join("info"))?;
        fs_err::write(
            scratch.path().join("info/attributes"),
            "* -text -ident !working-tree-encoding !diff\n",
        )?;
        let tree = |side: &str, edits: &[Edit]| -> Result<String> {
            self.extract(edits, &scratch.path().join(side).join(prefix))?;
            run(&["read-tree", "--empty"])?;
            run(&[
                "--git-dir=.",
                "--work-tree",
                side,
                "add",
                "--all",
                "--force",
            ])?;
            git::line(&host, scratch.path(), &["write-tree"])
        };
        let old = tree("old", &reversed)?;
        let new = tree("new", edits)?;
        run(&["diff-tree", "--patch", "--binary", &old, &new])
    }
}
