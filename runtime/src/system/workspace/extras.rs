//! The protected files that a snapshot leaves out: git's hooks and config, and the ignored files that count.
//!
//! An ignored file counts if a pattern names what is ignored, as `dist/**` names `dist` and `.env*` names `.env`;
//! `tests/**` names nothing below `tests`. It also counts if it is ignored only by a rule newer than the seal.

use std::path::{Path, PathBuf};

use super::{
    defaults::{Guard, Reason},
    error::Result,
    ignores::{IgnoreFiles, Ignored, Rules, is_by_product},
    protection::Protection,
    scan::Scan,
    snapshots::Snapshots,
    tree::Listing,
};
use crate::base::{globs::self_and_parents, path::entries};

/// The ignore rules that decide which ignored files a seal covers.
pub(super) struct Visibility<'a> {
    snapshots: &'a Snapshots,
    protection: &'a Protection,
    sealed: Rules,
    /// The rules from before the run's first model step, if they were different.
    original: Option<Rules>,
}

impl<'a> Visibility<'a> {
    pub(super) fn new(
        snapshots: &'a Snapshots,
        protection: &'a Protection,
        sealed: &IgnoreFiles,
        original: &IgnoreFiles,
    ) -> Self {
        let rules = |files: &IgnoreFiles| snapshots.compiler.rules(&original.outer, &files.inner);
        let earlier = (original.inner != sealed.inner).then(|| rules(original));
        Self {
            snapshots,
            protection,
            sealed: rules(sealed),
            original: earlier,
        }
    }

    pub(super) fn extras(&self, scan: &Scan, guards: &[Guard]) -> Result<Listing> {
        let mut extras = Listing::new();
        let left_out = self.snapshots.left_out();
        self.gather(&mut extras, scan.skipped.clone(), |path, is_dir| {
            !path.ends_with(".git")
                && !left_out.iter().any(|other| other == path)
                && !self.hides(path, is_dir)
                && (is_dir
                    || self.protection.cover(path).is_some()
                    || self.protection.is_above_protected(path))
        })?;
        let git = guards
            .iter()
            .filter(|guard| guard.reason == Reason::Git)
            .map(|guard| guard.path.clone());
        self.gather(&mut extras, git.collect(), |path, _| {
            path.extension().is_none_or(|end| end != "sample")
        })?;
        Ok(extras)
    }

    /// Whether a file is new to the snapshot only because the rule that ignored it is gone.
    pub(super) fn is_no_longer_ignored(&self, path: &Path, scan: &Scan) -> bool {
        self.hides(path, false) && {
            let now = self
                .snapshots
                .compiler
                .rules(&scan.ignore_files.outer, &scan.ignore_files.inner);
            self.topmost_ignored(&now, path, false).is_none()
        }
    }

    fn gather(
        &self,
        extras: &mut Listing,
        mut pending: Vec<PathBuf>,
        counts: impl Fn(&Path, bool) -> bool,
    ) -> Result<()> {
        let root = &self.snapshots.host.workspace;
        self.snapshots.store.take_in(|intake| {
            while let Some(path) = pending.pop() {
                let Ok(metadata) = root.join(&path).symlink_metadata() else {
                    continue;
                };
                if !counts(&path, metadata.is_dir()) {
                    continue;
                }
                if let Some(entry) = intake.put_entry(root, &path, &metadata)? {
                    extras.insert(path, entry);
                } else if metadata.is_dir() {
                    let inside = entries(&root.join(&path));
                    pending.extend(inside.map(|entry| path.join(entry.file_name())));
                }
            }
            Ok(())
        })
    }

    /// `writes` goes by the rules at the seal, so that one step may set up a project for the next to build.
    /// What `protect` or a default covers must have been ignored from the start.
    fn hides(&self, path: &Path, is_dir: bool) -> bool {
        self.hides_under(&self.sealed, path, is_dir)
            && self.original.as_ref().is_none_or(|original| {
                self.hides_under(original, path, is_dir)
                    || !is_dir && !self.protection.covers_by_name(path)
            })
    }

    fn hides_under(&self, rules: &Rules, path: &Path, is_dir: bool) -> bool {
        let Some((top, ignored)) = self.topmost_ignored(rules, path, is_dir) else {
            return false;
        };
        if self.protection.leads_to_tasks(path, top) {
            return false;
        }
        let folder = self_and_parents(top)
            .nth(1)
            .filter(|_| ignored == Ignored::WithItsFolder);
        let is_named = self.protection.names(top)
            || folder.is_some_and(|folder| self.protection.names(folder));
        let mut below = self_and_parents(path)
            .filter(|inner| inner.starts_with(top) && inner.file_name() != top.file_name());
        let root = &self.snapshots.host.workspace;
        !is_named || below.any(|inner| is_by_product(root, inner) && !self.protection.names(inner))
    }

    fn topmost_ignored<'p>(
        &self,
        rules: &Rules,
        path: &'p Path,
        is_dir: bool,
    ) -> Option<(&'p Path, Ignored)> {
        let root = &self.snapshots.host.workspace;
        self_and_parents(path)
            .filter_map(|part| Some((part, rules.ignores(root, part, is_dir || part != path)?)))
            .last()
    }
}
