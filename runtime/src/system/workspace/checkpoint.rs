//! All that a rewind puts back: a snapshot, and beside it the modes and what git had checked out.

use std::{collections::BTreeMap, path::Path};

use serde::{Deserialize, Serialize};

use super::{
    checkout::Checkout,
    error::Result,
    modes::Modes,
    repository::Repository,
    restore::Displaced,
    snapshots::Snapshots,
    store::ObjectId,
    tree::SnapshotId,
    versioned::{decode, encode, read},
};

/// Holds a run's checkpoints, one a line. The last of each name counts.
const LIST: &str = "checkpoints";

#[derive(Serialize, Deserialize)]
struct Checkpoint {
    #[serde(default)]
    name: String,
    snapshot: SnapshotId,
    modes: Modes,
    /// Of the repository that holds the workspace.
    checkout: Option<Checkout>,
    /// Of those inside the workspace, by their folder. None in the checkpoints of earlier releases.
    #[serde(default)]
    nested: Option<BTreeMap<String, Checkout>>,
}

impl Snapshots {
    /// Takes a snapshot, and keeps under `name` what [`Self::rewind`] needs besides.
    pub(crate) fn checkpoint(&self, name: &str) -> Result<SnapshotId> {
        let _held = self.store.hold()?;
        let scan = self.recent_scan()?;
        self.sync()?;
        let records = Self::records_dir(&self.run_dir);
        let record = |repository: &Repository| Checkout::record(&self.host, repository, &records);
        let nested = scan.nested.iter().filter_map(|repository| {
            Some((self.folder_of(repository)?.to_owned(), record(repository)))
        });
        let checkpoint = Checkpoint {
            name: name.to_owned(),
            nested: Some(nested.collect()),
            checkout: Repository::around(&self.host.workspace)
                .as_ref()
                .map(record),
            snapshot: scan.snapshot,
            modes: scan.modes,
        };
        self.append_line(LIST, &encode(&checkpoint)?)?;
        Ok(checkpoint.snapshot)
    }

    /// Puts back the files, their modes, and each repository's HEAD and index, or refuses and changes nothing.
    /// Returns a phrase for each ref that keeps what git no longer leads to.
    pub fn rewind(&self, name: &str, snapshot: &SnapshotId) -> Result<Vec<String>> {
        let checkpoint = self.find_checkpoint(name)?;
        // A run from a bundle, or from release 0.1.0, has only the snapshot.
        let Some(checkpoint) = checkpoint.filter(|checkpoint| checkpoint.snapshot == *snapshot)
        else {
            return self.restore(snapshot).map(|()| Vec::new());
        };
        let records = Self::records_dir(&self.run_dir);
        let own = checkpoint.checkout.iter().map(|then| (None, then));
        let nested = checkpoint.nested.iter().flatten();
        let nested = nested.map(|(top, then)| (Some(Path::new(top)), then));
        let resets = own
            .chain(nested)
            .map(|(top, then)| then.way_back(&self.host, top, &records))
            .collect::<Result<Vec<_>>>()?;
        self.check_restorable(snapshot)?;

        // Git goes first. Otherwise an ignored file that was added by force would be removed as new.
        let mut kept = Vec::new();
        for reset in resets {
            kept.extend(reset.apply()?);
        }
        let displaced = Displaced::saved_in(&self.saved_dir());
        self.put_back(snapshot, &displaced)?;
        let _held = self.store.hold()?;
        if let Some(known) = &checkpoint.nested {
            self.remove_new_repositories(known, &displaced)?;
        }
        let modes = self.scan()?.modes;
        checkpoint.modes.apply(&self.host.workspace, &modes)?;
        Ok(kept)
    }

    /// A `.git` that stayed without its files would keep the step from cloning or checking them out again.
    fn remove_new_repositories(
        &self,
        known: &BTreeMap<String, Checkout>,
        displaced: &Displaced,
    ) -> Result<()> {
        for repository in self.scan()?.nested {
            if let Some(top) = self
                .folder_of(&repository)
                .filter(|top| !known.contains_key(*top))
            {
                displaced.take(&self.host.workspace, &Path::new(top).join(".git"))?;
            }
        }
        Ok(())
    }

    fn folder_of<'a>(&self, nested: &'a Repository) -> Option<&'a str> {
        nested.top.strip_prefix(&self.host.workspace).ok()?.to_str()
    }

    fn find_checkpoint(&self, name: &str) -> Result<Option<Checkpoint>> {
        let dir = Self::records_dir(&self.run_dir);
        let list = dir.join(LIST);
        let lines = list.exists().then(|| fs_err::read(&list)).transpose()?;
        let mut listed = lines
            .iter()
            .flat_map(|lines| lines.rsplit(|&byte| byte == b'\n'))
            .filter_map(|line| decode::<Checkpoint>(line, &list).ok());
        if let Some(checkpoint) = listed.find(|checkpoint| checkpoint.name == name) {
            return Ok(Some(checkpoint));
        }
        // Stored runs may have a file for each.
        let file = dir.join(format!("{}.checkpoint", ObjectId::of(name.as_bytes())));
        file.exists().then(|| read(&file)).transpose()
    }
}
