//! Takes a run's snapshots and seals out of one state folder, and puts them into another.

use std::{
    collections::{BTreeMap, HashSet},
    path::{Component, Path},
};

use super::{
    defaults,
    defaults::Reason,
    error::{Result, WorkspaceError},
    protection::{Protection, is_git_file},
    restore::Displaced,
    seal::{ORIGIN_FILE, Terms},
    snapshots::Snapshots,
    store::ObjectId,
    sweep,
    tree::{Edit, Kind, Listing, SnapshotId},
    versioned,
};
use crate::base::file::replace_private;

/// A few listings can describe a tree of any size, so one from elsewhere is counted first.
const MAX_FILES: usize = 2_000_000;

impl Snapshots {
    /// Every file of a snapshot, as an addition.
    pub(crate) fn files(&self, snapshot: &SnapshotId) -> Result<Vec<Edit>> {
        let mut count = 0;
        for folder in self.store.listing(snapshot.0)?.values() {
            count += self.store.listing(folder.id)?.len();
            if count > MAX_FILES {
                return Err(WorkspaceError::Damaged(self.store.path(snapshot.0)));
            }
        }
        self.store.edits(
            &SnapshotId(self.store.put_listing(&Listing::new())?),
            snapshot,
        )
    }

    /// The run's snapshots, and the listings of their folders. They give names and hashes, but no content.
    pub(crate) fn listings(&self) -> Result<(Vec<SnapshotId>, HashSet<ObjectId>)> {
        let mut snapshots = Vec::new();
        let mut listings = HashSet::new();
        for id in sweep::kept_by(&self.run_dir)? {
            let listing = self.store.listing(id)?;
            // The others list ignored files and git's own, which don't travel.
            if listing.values().all(|entry| entry.kind == Kind::Folder) && listings.insert(id) {
                listings.extend(listing.values().map(|folder| folder.id));
                snapshots.push(SnapshotId(id));
            }
        }
        Ok((snapshots, listings))
    }

    /// The terms of the run's seals, by the name of their file.
    pub(crate) fn seal_files(&self) -> Result<BTreeMap<String, Vec<u8>>> {
        let mut files = BTreeMap::new();
        for file in fs_err::read_dir(Self::records_dir(&self.run_dir))? {
            let file = file?;
            if let Some(name) = file.file_name().to_str().filter(|name| is_seal_file(name)) {
                files.insert(name.to_owned(), fs_err::read(file.path())?);
            }
        }
        Ok(files)
    }

    /// Makes seals from another machine hold here. Git's files and the ignored ones did not travel, so they are
    /// sealed as they are found; and no path of the other machine is kept, so mending stays in the workspace.
    pub(crate) fn adopt_seals(&self, files: &BTreeMap<String, Vec<u8>>) -> Result<()> {
        let root = &self.host.workspace;
        let dir = Self::records_dir(&self.run_dir);
        let scan = self.scan()?;
        if let Some(origin) = files.get(ORIGIN_FILE) {
            replace_private(&dir.join(ORIGIN_FILE), origin)?;
        }
        for (name, bytes) in files
            .iter()
            .filter(|(name, _)| is_seal_file(name) && *name != ORIGIN_FILE)
        {
            let Terms {
                spec,
                mut guards,
                ignore_files,
                head,
                kept,
                ..
            } = versioned::decode(bytes, name.as_ref())?;
            let is_plain = |path: &Path| {
                path.components()
                    .all(|part| matches!(part, Component::Normal(_)))
            };
            guards.retain(|guard| {
                guard.reason != Reason::Git && is_plain(&guard.path) && !is_git_file(&guard.path)
            });
            guards.extend(defaults::of_workspace_git(root));
            let terms = self.terms(
                &Protection::with_guards(root, spec, guards)?,
                &scan,
                &ignore_files,
            )?;
            replace_private(
                &dir.join(name),
                &versioned::encode(&Terms {
                    head,
                    kept,
                    ..terms
                })?,
            )?;
        }
        Ok(())
    }

    /// Makes the edits, saving whatever they replace.
    pub(crate) fn receive(&self, edits: &[Edit]) -> Result<()> {
        self.apply(edits, &Displaced::saved_in(&self.saved_dir()))
    }
}

fn is_seal_file(name: &str) -> bool {
    name == ORIGIN_FILE
        || name
            .strip_suffix(".json")
            .is_some_and(|id| id.parse::<ObjectId>().is_ok())
}
