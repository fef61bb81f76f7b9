//! The protected files at one moment, and what has happened to them since.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use serde::{Deserialize, Serialize};

use super::{
    defaults,
    defaults::{Guard, Reason},
    error::Result,
    extras::Visibility,
    history::History,
    hook_state::HookState,
    ignores::IgnoreFiles,
    kept::KeptFiles,
    protection::{Cover, Protection, ProtectionSpec, is_git_file},
    repository::Repository,
    restore::Displaced,
    scan::Scan,
    snapshots::Snapshots,
    store::ObjectId,
    touches::ProtectedFiles,
    tree::{Change, Edit, Kind, SnapshotId, differences},
    versioned::{encode, read},
    visitors::ProtectedFolders,
};
use crate::base::{file::replace_durably, shell::invoked::Part};

pub(super) const ORIGIN_FILE: &str = "origin.json";

/// A record of the protected files at one moment, against which any process can compare them later.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Seal {
    pub snapshot: SnapshotId,
    /// Names the [`Terms`] in the run's folder, which would make the journal long.
    terms: ObjectId,
}

/// How the files differ from a seal's.
#[derive(Debug, Default)]
pub struct Comparison {
    /// Nothing that git would commit has changed, and no ignored file that is protected or kept.
    pub is_same_tree: bool,
    /// The protected files that changed, appeared or vanished, ordered by path.
    pub breaches: Vec<Change>,
}

/// What a seal protects, as stored in the run's folder.
#[derive(Serialize, Deserialize)]
pub(super) struct Terms {
    pub spec: ProtectionSpec,
    pub guards: Vec<Guard>,
    pub ignore_files: IgnoreFiles,
    pub head: Option<String>,
    /// A listing of the protected files that the snapshot leaves out.
    pub extras: ObjectId,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kept: Option<KeptFiles>,
}

/// How things stood before the run's first model step. What a model does in one step can't help it in the next.
#[derive(Serialize, Deserialize)]
struct Origin {
    ignore_files: IgnoreFiles,
    /// The commits that the run can't have made.
    tips: Vec<String>,
}

impl Snapshots {
    pub fn seal(&self, protection: &Protection) -> Result<Seal> {
        let _held = self.store.hold()?;
        self.seal_scan(&self.scan()?, protection)
    }

    /// As [`Self::seal`], for the start of checks.
    pub(crate) fn seal_start(&self, protection: &Protection) -> Result<Seal> {
        let _held = self.store.hold()?;
        self.seal_scan(&self.recent_scan()?, protection)
    }

    pub(super) fn seal_scan(&self, scan: &Scan, protection: &Protection) -> Result<Seal> {
        let terms = encode(&self.terms(protection, scan, &scan.ignore_files)?)?;
        self.sync()?;
        let seal = Seal {
            snapshot: scan.snapshot.clone(),
            terms: ObjectId::of(&terms),
        };
        if !self.terms_file(&seal).exists() {
            replace_durably(&self.terms_file(&seal), &terms)?;
        }
        Ok(seal)
    }

    pub fn compare(&self, seal: &Seal) -> Result<Comparison> {
        let _held = self.store.hold()?;
        let (edits, is_same) = self.breaching_edits(seal)?;
        Ok(Comparison {
            is_same_tree: is_same && edits.is_empty(),
            breaches: edits.iter().map(Edit::change).collect(),
        })
    }

    pub fn breaches(&self, seal: &Seal) -> Result<Vec<Change>> {
        Ok(self.compare(seal)?.breaches)
    }

    /// The files that a seal covers whole, so that a check can be told from one that changes them for a while.
    pub fn protected_files(
        &self,
        seal: &Seal,
        protection: Arc<Protection>,
    ) -> Result<ProtectedFiles> {
        let root = &self.host.workspace;
        let terms: Terms = read(&self.terms_file(seal))?;
        let mut paths: Vec<_> = self.store.listing(terms.extras)?.into_keys().collect();
        let files = self.files_in(&seal.snapshot, |folder| protection.may_cover_in(folder))?;
        paths.extend(files.into_keys());
        let origin: Origin = read(&Self::records_dir(&self.run_dir).join(ORIGIN_FILE))?;
        let IgnoreFiles { outer, inner } = &origin.ignore_files;
        let folders = ProtectedFolders::new(
            root,
            paths.iter().filter_map(|path| path.parent()),
            protection.clone(),
            self.compiler.rules(outer, inner),
        );
        Ok(ProtectedFiles::new(root, paths, &protection, folders))
    }

    /// Puts the protected files back, and returns the breaches that it mended. The present ones move to
    /// [`Self::saved_dir`].
    pub fn restore_protected(&self, seal: &Seal) -> Result<Vec<Change>> {
        let _held = self.store.hold()?;
        let _writing = self.writing.lock();
        let (edits, _) = self.breaching_edits(seal)?;
        let changes = edits.iter().map(Edit::change).collect();
        let reversed: Vec<_> = edits.into_iter().map(Edit::reversed).collect();
        self.apply(&reversed, &Displaced::saved_in(&self.saved_dir()))?;
        Ok(changes)
    }

    pub(super) fn is_breach(&self, protection: &Protection, edit: &Edit) -> bool {
        let is_link = [edit.from, edit.to]
            .iter()
            .flatten()
            .any(|entry| entry.kind == Kind::Link);
        edit.from != edit.to
            && match protection.cover(&edit.path) {
                Some(Cover::Guard(guard)) => self.differs_in(guard.part, edit),
                Some(_) => true,
                None => is_link && protection.is_above_protected(&edit.path),
            }
    }

    fn terms_file(&self, seal: &Seal) -> PathBuf {
        Self::records_dir(&self.run_dir).join(format!("{}.json", seal.terms))
    }

    pub(super) fn terms(
        &self,
        protection: &Protection,
        scan: &Scan,
        ignore_files: &IgnoreFiles,
    ) -> Result<Terms> {
        let root = &self.host.workspace;
        let mut guards = protection.guards.clone();
        guards.extend(
            scan.nested
                .iter()
                .flat_map(|repository| defaults::of_repository(root, repository)),
        );
        let origin = self.origin(scan)?;
        let visibility = Visibility::new(self, protection, ignore_files, &origin.ignore_files);
        let extras = self.store.put_listing(&visibility.extras(scan, &guards)?)?;
        self.keep(extras)?;
        let head = super::head_commit(&self.host);
        Ok(Terms {
            spec: protection.spec.clone(),
            guards,
            ignore_files: ignore_files.clone(),
            head,
            extras,
            kept: self.kept_files(scan)?,
        })
    }

    fn origin(&self, scan: &Scan) -> Result<Origin> {
        let file = Self::records_dir(&self.run_dir).join(ORIGIN_FILE);
        if file.exists() {
            return read(&file);
        }
        let tips =
            Repository::around(&self.host.workspace).map(|repository| repository.tips(&self.host));
        let origin = Origin {
            ignore_files: scan.ignore_files.clone(),
            tips: tips.unwrap_or_default(),
        };
        replace_durably(&file, &encode(&origin)?)?;
        Ok(origin)
    }

    /// The edits that breach the seal, and whether the snapshot and the kept files are as they were.
    fn breaching_edits(&self, seal: &Seal) -> Result<(Vec<Edit>, bool)> {
        let root = &self.host.workspace;
        let mut terms: Terms = read(&self.terms_file(seal))?;
        // `.git` may have been swapped for a pointer to another repository, with hooks of its own.
        if let Some(repository) = Repository::at(root) {
            let pointed_to = defaults::of_repository(root, &repository).into_iter();
            terms
                .guards
                .extend(pointed_to.filter(|guard| guard.path == Path::new(".git")));
        }
        // A make file may include files by a pattern, which a new one matches.
        let defines_tasks = |guard: &Guard| guard.part == Part::Tasks && guard.is_in_workspace();
        if terms.guards.iter().any(defines_tasks) {
            let invoked = defaults::of_commands(root, &terms.spec.invoked);
            terms.guards.extend(invoked.filter(defines_tasks));
        }
        let protection = Protection::with_guards(root, terms.spec, terms.guards)?;
        let scan = self.scan()?;
        let origin = self.origin(&scan)?;
        let visibility =
            Visibility::new(self, &protection, &terms.ignore_files, &origin.ignore_files);

        let mut edits = BTreeMap::new();
        let extras = differences(
            &self.store.listing(terms.extras)?,
            &visibility.extras(&scan, &protection.guards)?,
        );
        for edit in self
            .store
            .edits(&seal.snapshot, &scan.snapshot)?
            .into_iter()
            .chain(extras)
        {
            // A file moves between the snapshot and the extras when an ignore rule changes.
            let merged = edits
                .entry(edit.path.clone())
                .or_insert_with(|| edit.clone());
            (merged.from, merged.to) = (merged.from.or(edit.from), merged.to.or(edit.to));
        }

        let hook_state = HookState::known(&self.run_dir);
        let mut breaches = Vec::new();
        let mut defaults = Vec::new();
        for mut edit in edits.into_values() {
            if edit.to.is_none() {
                edit.to = self.store.current_entry(root, &edit.path)?;
            }
            if !self.is_breach(&protection, &edit)
                || edit.from.is_none() && visibility.is_no_longer_ignored(&edit.path, &scan)
            {
                continue;
            }
            match protection.cover(&edit.path) {
                Some(Cover::Guard(guard))
                    if guard.reason == Reason::Configuration && hook_state.contains(&edit.path) => {
                }
                Some(Cover::Guard(guard)) if guard.reason != Reason::Linked => defaults.push(edit),
                _ => breaches.push(edit),
            }
        }
        // Git is asked about its history only when its own configuration is as it was.
        if !defaults.is_empty()
            && !defaults
                .iter()
                .chain(&breaches)
                .any(|edit| is_git_file(&edit.path))
            && let Some(history) = History::since(self, terms.head, &origin.tips)
        {
            defaults.retain(|edit| !history.explains(edit));
        }
        breaches.extend(defaults);
        breaches.sort_by(|a, b| a.path.cmp(&b.path));
        let kept = terms.kept.map(|kept| self.are_unchanged(&kept, &scan));
        Ok((
            breaches,
            scan.snapshot == seal.snapshot && kept.unwrap_or(Ok(true))?,
        ))
    }
}
