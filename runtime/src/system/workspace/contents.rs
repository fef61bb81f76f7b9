//! Single files of a snapshot, and the ignored ones that it leaves out.

use std::path::{Path, PathBuf};

use super::{
    error::Result,
    snapshots::Snapshots,
    tree::{Edit, Entry, Kind, SnapshotId},
};

impl Snapshots {
    /// The topmost ignored files and folders.
    pub(crate) fn ignored(&self) -> Result<Vec<PathBuf>> {
        let _held = self.store.hold()?;
        Ok(self.scan()?.skipped)
    }

    /// A file's text in a snapshot, if it is there and is text.
    pub(crate) fn text_at(&self, snapshot: &SnapshotId, path: &Path) -> Result<Option<String>> {
        let folders = self.store.listing(snapshot.0)?;
        let Some(folder) = path.parent().and_then(|parent| folders.get(parent)) else {
            return Ok(None);
        };
        let name = Path::new(path.file_name().unwrap_or_default());
        match self.store.listing(folder.id)?.remove(name) {
            None => Ok(None),
            entry => self.text(entry),
        }
    }

    /// The edit that would give a file of the workspace this text.
    pub(crate) fn edit_to(&self, path: &Path, text: &str) -> Result<Edit> {
        let to = Entry {
            kind: Kind::File,
            id: self.store.put(text.as_bytes())?,
        };
        Ok(Edit {
            path: path.to_owned(),
            from: self.store.current_entry(&self.host.workspace, path)?,
            to: Some(to),
        })
    }
}
