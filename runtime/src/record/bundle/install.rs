//! Makes a bundle's run one of this workspace's.

use std::path::{Path, PathBuf};

use super::{Bundle, BundleError, Claim, Result, SKILLS_FILE, damaged, files, rebuild};
use crate::{
    config::Host,
    record::{
        Entry, Event, FORMAT_VERSION, Journal, RunOptions, State, StepKey, Store, Transcript,
    },
    system::workspace::Snapshots,
};

impl Bundle {
    /// Brings in the record, the commits and the files, and returns the run's id. The workspace is not
    /// touched unless the bundle fits it. `path` is the bundle's file, and `decide` is as for [`rebuild::events`].
    pub(crate) fn install(
        &self,
        host: &Host,
        path: &Path,
        decide: impl FnMut(&StepKey) -> Option<bool>,
    ) -> Result<String> {
        let (state, mut entries) = self.run(host)?;
        let id = &state.info.id;
        let store = Store::new(host);
        if id.is_empty()
            || !id
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
        {
            return Err(damaged("its run has no valid id"));
        }

        self.manifest
            .commits
            .iter()
            .try_for_each(|commits| commits.check(host))?;
        let dir = store.run_dir(id);
        let is_return = Journal::path(&dir).exists();
        if is_return {
            check_not_resumed(&store, id, &entries)?;
        }

        // A run that comes back finds its ignored files where it left them.
        let undecided = if is_return {
            Some(&[][..])
        } else {
            self.manifest.undecided.as_deref()
        };
        let rebuilding = rebuild::events(&entries, &state, undecided, decide)?;

        store.prepare()?;
        let snapshots = Snapshots::new(host, &dir);
        snapshots.leave_out(path)?;
        let notices = self.bring_files(&state, &snapshots, is_return)?;
        let events = notices
            .into_iter()
            .map(|text| Event::Notice { text })
            .chain(rebuilding);
        entries.extend(events.map(|event| Entry::new(event, state.updated_at)));
        fs_err::write(dir.join(SKILLS_FILE), &self.skills)?;
        Claim::require(&dir)?;
        write_record(&dir, &entries)?;
        Ok(id.clone())
    }

    /// The run as it would be in this workspace, with its journal.
    pub(crate) fn run(&self, host: &Host) -> Result<(State, Vec<Entry>)> {
        let lines = self
            .journal
            .split_inclusive(|&byte| byte == b'\n')
            .filter(|line| line.ends_with(b"\n"));
        let mut entries: Vec<Entry> = lines
            .map(serde_json::from_slice)
            .collect::<serde_json::Result<_>>()
            .map_err(damaged)?;
        for entry in &mut entries {
            match &mut entry.event {
                Event::RunStarted(info) => relocate(&mut info.options, &mut info.workspace, host),
                Event::RunResumed {
                    options, workspace, ..
                } => relocate(options, workspace, host),
                _ => {}
            }
        }
        let state =
            State::from_entries(&entries).ok_or_else(|| damaged("its journal starts no run"))?;
        if state.info.version > FORMAT_VERSION {
            return Err(BundleError::TooNew(state.info.version));
        }
        Ok((state, entries))
    }

    /// Returns what the user should know.
    fn bring_files(
        &self,
        state: &State,
        snapshots: &Snapshots,
        is_return: bool,
    ) -> Result<Vec<String>> {
        let host = &snapshots.host;
        let _held = snapshots.store.hold()?;
        snapshots.store.put_all(&self.objects)?;
        let (mut edits, missing) = self.arrivals(state, snapshots, is_return)?;
        if let Some(kept) = &self.manifest.kept {
            edits.extend(snapshots.arriving_kept(kept)?);
        }
        self.manifest
            .commits
            .iter()
            .try_for_each(|commits| commits.fetch(host, &self.pack))?;
        self.manifest
            .snapshots
            .iter()
            .try_for_each(|snapshot| snapshots.keep(snapshot.0))?;
        snapshots.receive(&edits)?;
        self.manifest
            .commits
            .iter()
            .try_for_each(|commits| commits.check_out(host))?;
        snapshots.adopt_seals(&self.seals)?;
        let notice = format!(
            "these files were left out of the bundle: {}",
            files::name(&missing)
        );
        Ok(Vec::from_iter((!missing.is_empty()).then_some(notice)))
    }
}

/// Folders outside the workspace mean nothing here, and a bundle must not open any to a model.
fn relocate(options: &mut RunOptions, workspace: &mut PathBuf, host: &Host) {
    for dirs in [
        &mut options.policy.add_dirs,
        &mut options.plugin_dirs,
        &mut options.skill_dirs,
    ] {
        let inside = dirs.iter().filter_map(|dir| {
            host.workspace
                .join(dir.strip_prefix(&workspace).ok()?)
                .canonicalize()
                .ok()
        });
        *dirs = inside
            .filter(|dir| dir.starts_with(&host.workspace))
            .collect();
    }
    workspace.clone_from(&host.workspace);
}

/// A run may come back from another machine, but only if it has not also gone on here.
fn check_not_resumed(store: &Store, id: &str, entries: &[Entry]) -> Result<()> {
    let moved_on = |entry: &&Entry| {
        matches!(
            entry.event,
            Event::RunResumed { .. } | Event::UndoStarted { .. }
        )
    };
    let known: Vec<_> = entries
        .iter()
        .filter(moved_on)
        .map(|entry| entry.at)
        .collect();
    let mut went_on = false;
    store.replay(id, |entry| {
        went_on |= moved_on(&&entry) && !known.contains(&entry.at)
    })?;
    if went_on {
        Err(BundleError::AlreadyResumed(id.to_owned()))
    } else {
        Ok(())
    }
}

/// The journal comes last and at once: until it is there, the folder is not a run.
fn write_record(dir: &Path, entries: &[Entry]) -> Result<()> {
    let staging = tempfile::tempdir_in(dir)?;
    let mut journal = Journal::create(staging.path())?;
    if Transcript::dir(dir).exists() {
        fs_err::remove_dir_all(Transcript::dir(dir))?;
    }
    let mut transcript = Transcript::new(dir);
    for entry in entries {
        journal.append(entry)?;
        transcript.append(entry)?;
    }
    journal.sync()?;
    Ok(fs_err::rename(
        Journal::path(staging.path()),
        Journal::path(dir),
    )?)
}
