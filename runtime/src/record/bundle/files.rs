//! Which of the workspace's files travel, and what they replace when they arrive.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use super::{
    Bundle, BundleError, Result, Screen, archive::MAX_BYTES, commits::converts_line_endings, refuse,
};
use crate::{
    base::text::some_of,
    config::Host,
    record::State,
    system::workspace::{
        Edit, KeptFiles, ObjectId, SnapshotId, Snapshots,
        git_view::{Index, uncommitted},
        handoff_file,
    },
};

pub(super) struct Packed {
    pub snapshot: SnapshotId,
    pub changed: BTreeSet<PathBuf>,
    pub contents: Vec<ObjectId>,
    pub kept: Option<KeptFiles>,
    pub warnings: Vec<String>,
}

/// In a repository, all that differs from the base commit travels, also what was uncommitted before the run.
/// Elsewhere, what the run changed does; or everything, if it took no snapshot to tell by.
/// `to_commit` travels in any case.
pub(super) fn pack(
    state: &State,
    snapshots: &Snapshots,
    screen: &Screen,
    to_commit: BTreeSet<PathBuf>,
) -> Result<Packed> {
    let host = &snapshots.host;
    let store = &snapshots.store;
    let now = snapshots.take()?;
    let snapshot = state
        .end
        .as_ref()
        .and_then(|end| end.snapshot.clone())
        .unwrap_or_else(|| now.clone());
    let files = snapshots.files(&snapshot)?;
    let later = store.edits(&snapshot, &now)?;
    let mut changed = match (&state.info.snapshot, &state.info.base_commit) {
        (Some(start), _) => paths(&store.edits(start, &snapshot)?),
        (None, Some(_)) => BTreeSet::new(),
        (None, None) => paths(&files),
    };
    let mut index = Index::default();
    if let Some(base) = &state.info.base_commit {
        index = Index::read(host)?;
        changed.extend(uncommitted(host, base)?);
        // Git has compared the present files, which says nothing about these.
        changed.extend(paths(&later));
        changed.extend(to_commit);
        // They would arrive as removals.
        changed.retain(|path| !index.sparse.contains(path));
    }

    let mut contents = Vec::new();
    let mut withheld = BTreeSet::new();
    let mut size = 0;
    let (kept, kept_files) = snapshots.pack_kept()?.unzip();
    let kept_files = kept_files.unwrap_or_default();
    contents.extend(kept.iter().map(|kept| kept.listing));
    let changed_files = files.iter().filter(|file| is_within(&file.path, &changed));
    for file in changed_files.chain(&kept_files) {
        screen.check_complete()?;
        let id = file.to.map(|entry| entry.id).filter(|id| store.has(*id));
        let id = id.filter(|_| (screen.may_read)(&host.workspace.join(&file.path)));
        let id = id.filter(|_| !index.hidden.contains(&file.path));
        match id
            .map(|id| store.get(id))
            .transpose()?
            .filter(|content| !screen.finds_secret(content))
        {
            Some(content) => {
                size += content.len() as u64;
                contents.extend(id);
            }
            None => drop(withheld.insert(file.path.clone())),
        }
        if size > MAX_BYTES {
            return Err(BundleError::TooLarge);
        }
    }
    let stuck = &withheld & &paths(&kept_files);
    if !stuck.is_empty() {
        return Err(BundleError::Unkept(name(&stuck)));
    }
    if kept_files
        .iter()
        .any(|file| screen.finds_secret(file.path.as_os_str().as_encoded_bytes()))
    {
        return Err(BundleError::Secret("the name of a file"));
    }
    let warnings = [
        (
            withheld,
            "are left out, as they hold a secret, may not be read, are hidden from git, or are over 100 MB",
        ),
        (
            paths(&later),
            "changed after the run stopped, and travel as the run left them",
        ),
    ];
    let warnings = warnings.iter().filter(|(paths, _)| !paths.is_empty());
    let warnings = warnings
        .map(|(paths, why)| format!("these files {why}: {}", name(paths)))
        .collect();
    Ok(Packed {
        snapshot,
        changed,
        contents,
        kept,
        warnings,
    })
}

impl Bundle {
    /// The edits that bring the run's files into the workspace, and the files whose content did not travel.
    /// With `is_return`, the run was here before, and the workspace's changes are its own.
    pub(super) fn arrivals(
        &self,
        state: &State,
        snapshots: &Snapshots,
        is_return: bool,
    ) -> Result<(Vec<Edit>, BTreeSet<PathBuf>)> {
        let store = &snapshots.store;
        snapshots
            .files(&self.manifest.files)
            .map_err(super::damaged)?;
        let now = snapshots.take()?;
        let (edits, others): (Vec<_>, Vec<_>) = store
            .edits(&now, &self.manifest.files)?
            .into_iter()
            .partition(|edit| is_within(&edit.path, &self.changed));
        let is_git = self.manifest.commits.is_some();
        if !is_git && state.info.snapshot.is_some() && !others.is_empty() {
            return Err(BundleError::OtherBase(format!(
                "these files are not as the run had them: {}",
                name(&paths(&others))
            )));
        }

        let (edits, missing): (Vec<_>, Vec<_>) = edits
            .into_iter()
            .partition(|edit| edit.to.is_none_or(|to| store.has(to.id)));
        let mut replaced: Vec<_> = edits
            .iter()
            .filter(|edit| edit.from.is_some() && !is_return)
            .cloned()
            .collect();
        if let Some(start) = &state.info.snapshot {
            let since_start = paths(&store.edits(start, &now)?);
            replaced.retain(|edit| since_start.contains(&edit.path));
        }
        let mut own = BTreeSet::new();
        if is_git {
            own = uncommitted(&snapshots.host, "HEAD")?;
            replaced.retain(|edit| is_within(&edit.path, &own));
        }
        if !replaced.is_empty() && (is_git || state.info.snapshot.is_some()) {
            return Err(BundleError::LocalChanges(name(&paths(&replaced))));
        }
        if state.info.options.destination.is_some() && !is_return {
            let mut strays = &paths(&others) | &paths(&missing);
            strays.retain(|path| is_within(path, &own) && path.as_os_str() != handoff_file::NAME);
            self.check_fit_to_deliver(&snapshots.host, strays)?;
        }
        Ok((edits, paths(&missing)))
    }

    /// `strays` are the clone's own uncommitted files.
    fn check_fit_to_deliver(&self, host: &Host, strays: BTreeSet<PathBuf>) -> Result<()> {
        refuse(
            strays,
            "the run delivers its change, so it needs a clean checkout; commit or stash these first",
        )?;
        let commits = self.manifest.commits.as_ref();
        if commits.is_some_and(|it| it.converts_line_endings) && !converts_line_endings(host) {
            return Err(BundleError::Undeliverable(
                "the run's checkout converted line endings, and this one would commit them as they are; \
                 clone with `-c core.autocrlf=true`".into(),
            ));
        }
        Ok(())
    }
}

pub(super) fn name(paths: &BTreeSet<PathBuf>) -> String {
    some_of(&Vec::from_iter(
        paths.iter().map(|path| path.to_string_lossy()),
    ))
}

pub(super) fn paths(edits: &[Edit]) -> BTreeSet<PathBuf> {
    edits.iter().map(|edit| edit.path.clone()).collect()
}

pub(super) fn is_within(path: &Path, places: &BTreeSet<PathBuf>) -> bool {
    path.ancestors().any(|place| places.contains(place))
}
