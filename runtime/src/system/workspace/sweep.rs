//! Drops the content that no kept run uses.

use std::{collections::HashSet, fs, path::Path, time::Duration};

use super::{
    error::Result,
    snapshots::Snapshots,
    stamps::Stamps,
    store::{ObjectId, Store},
    tree::Kind,
};

/// A sweep reads every listing, which is too much to do after every run.
const INTERVAL: Duration = Duration::from_secs(3600);

/// The ids of the listings that a run uses, one a line.
pub(super) const KEPT: &str = "kept";

pub(super) fn kept_by(run_dir: &Path) -> Result<Vec<ObjectId>> {
    let list = Snapshots::records_dir(run_dir).join(KEPT);
    if !list.exists() {
        return Ok(Vec::new());
    }
    Ok(String::from_utf8_lossy(&fs_err::read(list)?)
        .lines()
        .filter_map(|line| line.parse().ok())
        .collect())
}

impl Snapshots {
    /// Call it after removing runs. `state` is the folder that holds `runs`. It does nothing while a
    /// snapshot is being taken, or within an hour of the last sweep.
    pub fn sweep(state: &Path) -> Result<()> {
        let store = Store::new(state);
        let marker = state.join("swept");
        let age = marker
            .metadata()
            .ok()
            .and_then(|marker| marker.modified().ok()?.elapsed().ok());
        let Ok(lock) = fs::File::open(store.dir()) else {
            return Ok(());
        };
        if age.is_some_and(|age| age < INTERVAL) || lock.try_lock().is_err() {
            return Ok(());
        }
        let mut listings = Vec::new();
        for run in fs_err::read_dir(state.join("runs"))? {
            listings.extend(kept_by(&run?.path())?);
        }
        for file in fs::read_dir(Stamps::dir(state))
            .into_iter()
            .flatten()
            .flatten()
        {
            let stamps = Stamps::load(&file.path());
            if stamps.root.exists() {
                listings.extend(stamps.folders.values().map(|folder| folder.listing));
            } else {
                fs_err::remove_file(file.path())?;
            }
        }
        let used = store.reachable(listings);
        for object in fs_err::read_dir(store.dir())? {
            let object = object?;
            if !object
                .file_name()
                .to_str()
                .and_then(|name| name.parse().ok())
                .is_some_and(|id| used.contains(&id))
            {
                fs_err::remove_file(object.path())?;
            }
        }
        Ok(fs_err::write(marker, "")?)
    }
}

impl Store {
    /// The listings, and all that they lead to.
    fn reachable(&self, mut listings: Vec<ObjectId>) -> HashSet<ObjectId> {
        let mut opened = HashSet::new();
        let mut files = HashSet::new();
        while let Some(id) = listings.pop() {
            if !opened.insert(id) {
                continue;
            }
            for entry in self.listing(id).unwrap_or_default().into_values() {
                if entry.kind == Kind::Folder {
                    listings.push(entry.id);
                } else {
                    files.insert(entry.id);
                }
            }
        }
        files.extend(opened);
        files
    }
}
