//! The change that a run verified: what may leave with it, and how it is taken out of a bundle.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
};

use super::{Bundle, BundleError, PassedChange, Result, Screen, commits, damaged, files};
use crate::{
    base::text::printable,
    config::Host,
    system::workspace::{Edit, SnapshotId, Snapshots},
};

/// A bundle's change, ready to be committed in a checkout.
pub(crate) struct Unpacked {
    /// The run's last commit, which the repository now has.
    pub head: String,
    /// What turns that commit into the verified tree.
    pub edits: Vec<Edit>,
    /// The run's checkout had `core.autocrlf` on.
    pub converts_line_endings: bool,
    /// The tags from the base on, by full name.
    pub tags: BTreeMap<String, String>,
}

impl Bundle {
    /// Puts the files into the store of `snapshots` and the commits into the repository. No file of the
    /// workspace changes, so nothing that runs there later can be the model's.
    pub(crate) fn unpack(&self, verified: &SnapshotId, snapshots: &Snapshots) -> Result<Unpacked> {
        let host = &snapshots.host;
        let store = &snapshots.store;
        let commits = self.manifest.commits.as_ref().ok_or_else(|| {
            BundleError::OtherBase("its run was not in a git repository".to_owned())
        })?;
        if self.manifest.files != *verified {
            return Err(damaged("its files are not the ones that the run verified"));
        }
        commits.check(host)?;
        let overlay = match &self.manifest.change {
            Some(PassedChange::Commit(overlay)) => overlay,
            Some(PassedChange::Refuse(why)) => {
                return Err(BundleError::Undeliverable(printable(why).into_owned()));
            }
            None => {
                return Err(BundleError::Undeliverable(
                    "an older skillrun made this bundle, which doesn't say what to commit; export the run again with this one".into(),
                ));
            }
        };
        let _held = store.hold()?;
        store.put_all(&self.objects)?;
        let edits = overlay.edits(snapshots, verified).map_err(damaged)?;
        let missing = paths_where(&edits, |edit| {
            Ok(edit.to.is_some_and(|to| !store.has(to.id)))
        })?;
        if !missing.is_empty() {
            return Err(BundleError::Incomplete(files::name(&missing)));
        }
        commits.fetch(host, &self.pack)?;
        Ok(Unpacked {
            head: commits.head.clone(),
            edits,
            converts_line_endings: commits.converts_line_endings,
            tags: commits.tags.clone(),
        })
    }
}

impl Screen<'_> {
    /// Refuses edits that bring in a known secret, or that add a file such as `.env`.
    pub(crate) fn check_edits(&self, snapshots: &Snapshots, edits: &[Edit]) -> Result<()> {
        self.check_complete()?;
        let store = &snapshots.store;
        let withheld = paths_where(edits, |edit| {
            let Some(to) = edit.to.filter(|to| store.has(to.id)) else {
                return Ok(false);
            };
            let may_add = (self.may_read)(&snapshots.host.workspace.join(&edit.path));
            Ok(edit.from.is_none() && !may_add
                || self.finds_secret(edit.path.as_os_str().as_encoded_bytes())
                || self.finds_secret(&store.get(to.id)?))
        })?;
        if withheld.is_empty() {
            Ok(())
        } else {
            Err(BundleError::Withheld(files::name(&withheld)))
        }
    }

    /// The same for the commits after `base`, up to `head`.
    pub(crate) fn check_commits(&self, host: &Host, base: &str, head: &str) -> Result<()> {
        if base == head {
            return Ok(());
        }
        commits::screen_objects(host, &format!("{head}\n^{base}\n"), self)
    }
}

fn paths_where(
    edits: &[Edit],
    is_wanted: impl Fn(&Edit) -> Result<bool>,
) -> Result<BTreeSet<PathBuf>> {
    let mut found = BTreeSet::new();
    for edit in edits {
        if is_wanted(edit)? {
            found.insert(edit.path.clone());
        }
    }
    Ok(found)
}
