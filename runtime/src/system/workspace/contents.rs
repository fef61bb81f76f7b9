//! Single files of a snapshot, and the ignored ones that it leaves out.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

use super::{
    error::Result,
    snapshots::Snapshots,
    tree::{Edit, Entry, Kind, Listing, SnapshotId},
};
use crate::base::path::entries;

impl Snapshots {
    /// What no snapshot holds: the topmost ignored files and folders, and the empty folders.
    pub(crate) fn ignored(&self) -> Result<Vec<PathBuf>> {
        let _held = self.store.hold()?;
        let scan = self.scan()?;
        let is_empty = |folder: &&Path| entries(&self.host.workspace.join(folder)).next().is_none();
        let empty = scan
            .modes
            .listed_folders()
            .filter(is_empty)
            .map(Path::to_owned);
        Ok(scan.skipped.into_iter().chain(empty).collect())
    }

    /// The files of a snapshot that lie directly in the folders that `picks` takes.
    pub(crate) fn files_in(
        &self,
        snapshot: &SnapshotId,
        picks: impl Fn(&Path) -> bool,
    ) -> Result<Listing> {
        let mut files = Listing::new();
        for (folder, entry) in self.store.listing(snapshot.0)? {
            if picks(&folder) {
                let names = self.store.listing(entry.id)?.into_iter();
                files.extend(names.map(|(name, entry)| (folder.join(name), entry)));
            }
        }
        Ok(files)
    }

    /// The files of a snapshot in the folders that hold these paths.
    pub(crate) fn files_beside<'a>(
        &self,
        snapshot: &SnapshotId,
        paths: impl IntoIterator<Item = &'a PathBuf>,
    ) -> Result<Listing> {
        let folders: HashSet<_> = paths.into_iter().filter_map(|path| path.parent()).collect();
        self.files_in(snapshot, |folder| folders.contains(folder))
    }

    /// A file's text in a snapshot, if it is there and is text.
    pub(crate) fn text_at(&self, snapshot: &SnapshotId, path: &Path) -> Result<Option<String>> {
        match self
            .files_in(snapshot, |folder| Some(folder) == path.parent())?
            .remove(path)
        {
            None => Ok(None),
            entry => self.text(entry),
        }
    }

    /// The edit that would give a file of the workspace this text.
    pub(crate) fn edit_to(&self, path: &Path, text: &str) -> Result<Edit> {
        let from = self.store.current_entry(&self.host.workspace, path)?;
        let is_program = from.is_some_and(|entry| entry.kind == Kind::Executable);
        let to = Entry {
            kind: if is_program {
                Kind::Executable
            } else {
                Kind::File
            },
            id: self.store.put(text.as_bytes())?,
        };
        Ok(Edit {
            path: path.to_owned(),
            from,
            to: Some(to),
        })
    }
}
