//! Puts other versions of some files in place for a while, so that a command sees an earlier tree.
//!
//! The originals are moved into the state folder, after a journal that lets the next command bring them back.

use std::{
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use serde::{Deserialize, Serialize};

use super::{
    error::Result,
    lock::Lock,
    restore::{Displaced, relocate},
    snapshots::Snapshots,
    store::ObjectId,
    tree::{Edit, SnapshotId},
    versioned::{decode, encode},
};
use crate::{
    base::{file::replace, globs::self_and_parents},
    config::Host,
};

const JOURNAL: &str = "swap.json";
const LOCK: &str = "swap.lock";
const ORIGINALS: &str = "swapped";

#[derive(Serialize, Deserialize)]
struct Journal {
    run_dir: PathBuf,
    /// Each path that gets other content, or none.
    swapped: Vec<(Bytes, Option<ObjectId>)>,
    /// The files that are only taken out of sight.
    hidden: Vec<Bytes>,
    /// The folders that are made for the swapped files, innermost first.
    folders: Vec<Bytes>,
}

/// A path need not be UTF-8, which JSON must be.
type Bytes = std::ffi::OsString;

/// A swap that is in force. Dropping it undoes it too.
pub(crate) struct Swap<'a> {
    snapshots: &'a Snapshots,
    journal: Option<(Journal, Lock)>,
}

/// What became of a swap that was cut off.
pub struct Recovered {
    /// The files that were edited since, and so were left alone.
    pub edited: Vec<PathBuf>,
    /// Where their originals are.
    pub saved: PathBuf,
}

impl Snapshots {
    /// Makes the edits, and takes `hidden` out of the workspace.
    pub(crate) fn swap(&self, edits: &[Edit], hidden: &[PathBuf]) -> Result<Swap<'_>> {
        let mut swap = Swap {
            snapshots: self,
            journal: None,
        };
        if edits.is_empty() && hidden.is_empty() {
            return Ok(swap);
        }
        self.check_kept(edits)?;
        let root = &self.host.workspace;
        let lock = Lock::acquire(&self.state.join(LOCK), "the workspace")?;
        let folders = edits
            .iter()
            .flat_map(|edit| self_and_parents(&edit.path).skip(1));
        let folders = folders.filter(|folder| !root.join(folder).exists());
        let content = |edit: &Edit| (edit.path.clone().into(), edit.to.map(|entry| entry.id));
        let journal = Journal {
            run_dir: self.run_dir.clone(),
            swapped: edits.iter().map(content).collect(),
            hidden: hidden.iter().map(Into::into).collect(),
            folders: folders.map(Into::into).collect(),
        };
        replace(&self.state.join(JOURNAL), &encode(&journal)?)?;
        swap.journal = Some((journal, lock));

        for path in edits.iter().map(|edit| &edit.path).chain(hidden) {
            if root
                .join(path)
                .symlink_metadata()
                .is_ok_and(|it| !it.is_dir())
            {
                relocate(&root.join(path), &self.state.join(ORIGINALS).join(path))?;
            }
        }
        let placed: Vec<_> = edits.iter().filter(|it| it.to.is_some()).cloned().collect();
        self.wait_for_a_new_time();
        self.apply(&placed, &Displaced::saved_in(&self.saved_dir()))?;
        Ok(swap)
    }

    /// Undoes a swap that was cut off, if there is one. `state` is the workspace's folder in the state folder.
    pub fn recover_swap(host: &Host, state: &Path) -> Result<Option<Recovered>> {
        let file = state.join(JOURNAL);
        if !file.exists() || Lock::is_held(&state.join(LOCK)) {
            return Ok(None);
        }
        let _lock = Lock::acquire(&state.join(LOCK), "the workspace")?;
        let journal: Journal = decode(&fs_err::read(&file)?, &file)?;
        Self::new(host, &journal.run_dir)
            .undo_swap(&journal, false)
            .map(Some)
    }

    /// With `is_prompt` only our own command has run meanwhile, so what stands in for a hidden file is its product.
    fn undo_swap(&self, journal: &Journal, is_prompt: bool) -> Result<Recovered> {
        let root = &self.host.workspace;
        let originals = self.state.join(ORIGINALS);
        let _held = self.store.hold()?;
        self.wait_for_a_new_time();
        for (path, placed) in &journal.swapped {
            let present = self.store.current_entry(root, path.as_ref())?;
            if placed.is_some() && present.map(|entry| entry.id) == *placed {
                fs_err::remove_file(root.join(path))?;
            }
        }
        for folder in &journal.folders {
            // One that holds something else by now stays.
            let _ = fs::remove_dir(root.join(folder));
        }

        let mut recovered = Recovered {
            edited: Vec::new(),
            saved: self
                .state
                .join(format!("edited-{}", jiff::Timestamp::now().as_second())),
        };
        let swapped = journal.swapped.iter().map(|(path, _)| (path, false));
        for (path, is_hidden) in swapped.chain(journal.hidden.iter().map(|path| (path, true))) {
            let original = originals.join(path);
            let target = root.join(path);
            if original.symlink_metadata().is_err() {
                continue;
            }
            match target.symlink_metadata() {
                Ok(product) if is_prompt && is_hidden && !product.is_dir() => {
                    fs_err::remove_file(&target)?;
                }
                Ok(_) => {
                    relocate(&original, &recovered.saved.join(path))?;
                    recovered.edited.push(path.into());
                    continue;
                }
                Err(_) => {}
            }
            relocate(&original, &target)?;
            if !is_hidden {
                touch(&target);
            }
        }
        if originals.exists() {
            fs_err::remove_dir_all(originals)?;
        }
        self.note_write();
        fs_err::remove_file(self.state.join(JOURNAL))?;
        Ok(recovered)
    }

    /// Where times are whole seconds, a build tool would take a file of this second for the one that it built.
    fn wait_for_a_new_time(&self) {
        if self
            .host
            .workspace
            .metadata()
            .is_ok_and(|root| root.ctime_nsec() == 0)
        {
            std::thread::sleep(Duration::from_secs(1));
        }
    }

    /// Takes back what a command wrote. A person may have written some of it meanwhile, so all that is not
    /// known to be a by-product goes to [`Self::saved_dir`].
    pub(crate) fn revert(
        &self,
        edits: &[Edit],
        is_by_product: impl Fn(&Path) -> bool,
    ) -> Result<()> {
        let reversed = edits.iter().cloned().map(Edit::reversed);
        let kept = reversed.filter(|edit| edit.to.is_none_or(|entry| self.store.has(entry.id)));
        let (dropped, saved): (Vec<_>, Vec<_>) = kept.partition(|edit| is_by_product(&edit.path));
        self.apply(&dropped, &Displaced::Dropped)?;
        self.apply(&saved, &Displaced::saved_in(&self.saved_dir()))
    }

    /// Gives a new time to each file that changed since a snapshot and was then dated back, as `cp -p` does.
    pub(crate) fn touch_backdated(&self, since: &SnapshotId, now: &SnapshotId) -> Result<()> {
        for edit in self.store.edits(since, now)? {
            let file = self.host.workspace.join(&edit.path);
            let times = file.symlink_metadata().map(|it| (it.mtime(), it.ctime()));
            if times.is_ok_and(|(modified, changed)| modified + 1 < changed) {
                touch(&file);
            }
        }
        Ok(())
    }
}

impl Swap<'_> {
    /// Puts the originals back. It tells of files that someone else edited meanwhile.
    pub fn undo(&mut self) -> Result<Option<Recovered>> {
        let Some((journal, _lock)) = self.journal.take() else {
            return Ok(None);
        };
        let recovered = self.snapshots.undo_swap(&journal, true)?;
        Ok(Some(recovered).filter(|recovered| !recovered.edited.is_empty()))
    }
}

impl Drop for Swap<'_> {
    fn drop(&mut self) {
        // If this fails the journal stays, and the next command tries again.
        let _ = self.undo();
    }
}

impl std::fmt::Display for Recovered {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("put back the files that a run of the tests had swapped")?;
        if self.edited.is_empty() {
            return Ok(());
        }
        let edited: Vec<_> = self.edited.iter().map(|it| it.to_string_lossy()).collect();
        write!(
            f,
            ", but for those edited meanwhile ({}); their earlier text is in {}",
            edited.join(", "),
            self.saved.display()
        )
    }
}

/// Build tools go by a file's time. A link, or a file that can't be opened, keeps its own.
fn touch(file: &Path) {
    if !file.is_symlink() {
        let _ = fs::File::open(file).and_then(|file| file.set_modified(SystemTime::now()));
    }
}
