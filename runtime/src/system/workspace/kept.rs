//! The ignored files that a skill names with `keep`. They count in a seal, travel in a bundle and outlast a rewind.
//!
//! They are in no snapshot, since a snapshot's changes are what gets committed.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{
    error::{Result, WorkspaceError},
    ignores::is_by_product,
    scan::Scan,
    snapshots::Snapshots,
    store::ObjectId,
    tree::{Edit, Listing, differences, split_paths, stays_inside},
};
use crate::base::{Globs, file::replace_durably};

/// Holds the run's patterns, each ended by a zero byte.
const PATTERNS_FILE: &str = "keep";

/// The kept files at one moment.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct KeptFiles {
    patterns: Vec<String>,
    pub listing: ObjectId,
}

impl Snapshots {
    /// Adds to the run's `keep` patterns.
    pub(crate) fn keep_matching(&self, added: &[String]) -> Result<()> {
        let mut patterns = self.kept_patterns();
        let known = patterns.len();
        patterns.extend(
            added
                .iter()
                .filter(|it| !patterns.contains(it))
                .cloned()
                .collect::<Vec<_>>(),
        );
        if patterns.len() == known {
            return Ok(());
        }
        let dir = Self::records_dir(&self.run_dir);
        fs_err::create_dir_all(&dir)?;
        Ok(replace_durably(
            &dir.join(PATTERNS_FILE),
            (patterns.join("\0") + "\0").as_bytes(),
        )?)
    }

    /// Whether the run has `keep` patterns.
    pub(crate) fn keeps_files(&self) -> bool {
        !self.kept_patterns().is_empty()
    }

    pub(super) fn kept_globs(&self) -> Result<Globs> {
        Ok(Globs::new(&self.kept_patterns())?)
    }

    fn kept_patterns(&self) -> Vec<String> {
        let listed = std::fs::read(Self::records_dir(&self.run_dir).join(PATTERNS_FILE));
        let listed = listed.unwrap_or_default();
        split_paths(&listed)
            .map(|it| it.to_string_lossy().into_owned())
            .collect()
    }

    /// None if the run keeps nothing.
    pub(super) fn kept_files(&self, scan: &Scan) -> Result<Option<KeptFiles>> {
        let patterns = self.kept_patterns();
        if patterns.is_empty() {
            return Ok(None);
        }
        let listing = self.store.put_listing(&self.list_kept(&patterns, scan)?)?;
        Ok(Some(KeptFiles { patterns, listing }))
    }

    pub(super) fn are_unchanged(&self, then: &KeptFiles, scan: &Scan) -> Result<bool> {
        Ok(self
            .store
            .put_listing(&self.list_kept(&then.patterns, scan)?)?
            == then.listing)
    }

    /// The kept files as they are now, each with its content if the store could take that.
    pub(crate) fn pack_kept(&self) -> Result<Option<(KeptFiles, Vec<Edit>)>> {
        let Some(kept) = self.kept_files(&self.scan()?)? else {
            return Ok(None);
        };
        let files = differences(&Listing::new(), &self.store.listing(kept.listing)?);
        Ok(Some((kept, files)))
    }

    /// The edits that bring in a bundle's kept files. They remove nothing.
    pub(crate) fn arriving_kept(&self, kept: &KeptFiles) -> Result<Vec<Edit>> {
        let globs = Globs::new(&kept.patterns)?;
        let mut edits = differences(&Listing::new(), &self.store.listing(kept.listing)?);
        for edit in &mut edits {
            if !stays_inside(&edit.path) || !globs.is_match(&edit.path) {
                return Err(WorkspaceError::Damaged(edit.path.clone()));
            }
            edit.from = self.store.current_entry(&self.host.workspace, &edit.path)?;
        }
        edits.retain(|edit| edit.from != edit.to);
        self.check_kept(&edits)?;
        self.keep_matching(&kept.patterns)?;
        Ok(edits)
    }

    fn list_kept(&self, patterns: &[String], scan: &Scan) -> Result<Listing> {
        let root = &self.host.workspace;
        let globs = Globs::new(patterns)?;
        let left_out = self.left_out();
        let may_hold_one = |dir: &Path| {
            let is_below_a_base = || globs.bases().any(|base| dir.starts_with(base));
            globs.names(dir)
                || globs.is_match(dir)
                || is_below_a_base() && !is_by_product(root, dir)
        };
        let mut listing = Listing::new();
        let mut pending: Vec<PathBuf> = scan.skipped.clone();
        self.store.take_in(|intake| {
            while let Some(path) = pending.pop() {
                let Ok(metadata) = root.join(&path).symlink_metadata() else {
                    continue;
                };
                if !stays_inside(&path) || left_out.contains(&path) {
                    continue;
                }
                if metadata.is_dir() && may_hold_one(&path) {
                    for entry in fs_err::read_dir(root.join(&path))? {
                        pending.push(path.join(entry?.file_name()));
                    }
                } else if globs.is_match(&path) {
                    let entry = intake.put_entry(root, &path, &metadata)?;
                    listing.extend(entry.map(|entry| (path, entry)));
                }
            }
            Ok(listing)
        })
    }
}
