//! Drops the content that no kept run uses.

use std::{collections::HashSet, fs, path::Path, time::Duration};

use super::{
    borrowed::Borrowed,
    error::Result,
    pack::Pack,
    snapshots::Snapshots,
    stamps::Stamps,
    store::{ObjectId, Store},
    tree::Kind,
};
use crate::base::path::entries;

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
    /// Whether the store keeps a pack on the disk that git has dropped, which a sweep would end.
    pub fn holds_abandoned_packs(&self) -> bool {
        let mut packs = self.store.packs.folders();
        packs.any(|dir| Borrowed::is_abandoned(&dir, &self.store.workspace))
    }

    /// Call it after removing runs. It does nothing while a snapshot is being taken, or within an hour of the last
    /// sweep.
    pub fn sweep(&self) -> Result<()> {
        let Self { state, store, .. } = self;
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
        fs_err::write(marker, "")?;
        // Older stamps would keep the content of files that are gone.
        self.scans.save()?;
        let mut listings = Vec::new();
        for run in fs_err::read_dir(state.join("runs"))? {
            listings.extend(kept_by(&run?.path())?);
        }
        for file in entries(&Stamps::dir(state)) {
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
        store.sweep_packs(&used, &Stamps::dir(state))
    }
}

impl Store {
    /// Drops each pack that is mostly unused or that git has abandoned, once what is used of it is stored anew.
    fn sweep_packs(&self, used: &HashSet<ObjectId>, stamps: &Path) -> Result<()> {
        let (sound, spent): (Vec<_>, Vec<_>) = self.packs.all().into_iter().partition(|pack| {
            let in_use = pack.ids().filter(|id| used.contains(id)).count();
            in_use * 2 > pack.ids().count() && !Borrowed::is_abandoned(&pack.dir, &self.workspace)
        });
        let old: Vec<_> = self.packs.folders().collect();
        self.take_in(|intake| {
            intake.rely_on(sound.clone());
            let ids = spent.iter().flat_map(|pack| pack.ids());
            for id in ids.filter(|id| used.contains(id)) {
                if !spent.iter().any(|pack| pack.can_give(id)) {
                    // It is lost. Without stamps, the next scan stores it again if a file still holds it.
                    fs::remove_dir_all(stamps).ok();
                    continue;
                }
                intake.put(&self.get(id)?)?;
            }
            Ok(())
        })?;
        self.sync()?;
        for dir in old {
            if sound.iter().all(|pack| pack.dir != dir) {
                Pack::remove(&dir)?;
            }
        }
        Ok(())
    }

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
