//! Sending a run to another machine, and taking one up from there.

use std::path::Path;

use skillrun_grammar::Graph;

use super::run::StoredRun;
use crate::{
    engine::{
        Plan, Reply, Runner, StartError,
        start::{launch::Launch, preflight::unset_secrets},
    },
    record::{
        State, StepKey, Store,
        bundle::{Bundle, BundleError, Claim, Screen},
    },
    system::workspace::Snapshots,
};

impl Runner {
    /// Writes a run's bundle. Returns the run's id, and what the user should know about what stayed behind.
    pub fn export(
        &self,
        run: Option<&str>,
        to: &Path,
    ) -> Result<(String, Vec<String>), StartError> {
        let stored = StoredRun::open(self, run)?;
        // Exporting runs git, which would run what a model may have put in its configuration.
        for (_, seal) in stored.state.ledger.open_seals() {
            if let Some(change) = stored
                .files
                .blocking()
                .breaches(&seal)?
                .iter()
                .find(|change| change.is_git_file())
            {
                let advice = "put it back first, or use `skillrun resume --restore`";
                return Err(StartError::Usage(format!(
                    "the run can't be exported, since {change} is protected; {advice}"
                )));
            }
        }
        let (bundle, warnings) = self.screening(&stored.dir, &stored.state, |screen| {
            Bundle::pack(&stored.dir, &stored.state, stored.files.blocking(), screen)
        })?;
        bundle.write(to)?;
        Claim::require(&stored.dir)?;
        stored.files.blocking().leave_out(to)?;
        Ok((stored.state.info.id.clone(), warnings))
    }

    /// Keeps a report on a stopped run out of that run's change.
    pub fn leave_out(&self, state: &State, report: &Path) -> Result<(), StartError> {
        // A model at work must not be able to hide a file so. A device or a pipe is in no snapshot.
        if state.end.is_none() || !report.is_file() {
            return Ok(());
        }
        let dir = Store::new(&self.host).run_dir(&state.info.id);
        Ok(Snapshots::new(&self.host, &dir).leave_out(report)?)
    }

    /// What a run changed, as a diff that is fit to publish. None if it changed nothing or took no snapshots.
    pub fn patch(&self, state: &State) -> Result<Option<String>, StartError> {
        let last = state
            .end
            .as_ref()
            .filter(|end| !end.changes.is_empty())
            .and_then(|end| end.snapshot.as_ref());
        let Some((first, last)) = state.info.snapshot.as_ref().zip(last) else {
            return Ok(None);
        };
        let dir = Store::new(&self.host).run_dir(&state.info.id);
        self.screening(&dir, state, |screen| {
            screen.patch(&Snapshots::new(&self.host, &dir), first, last)
        })
        .map(Some)
    }

    /// Gives `work` the run's secrets and reading rules.
    pub(crate) fn screening<T>(
        &self,
        dir: &Path,
        state: &State,
        work: impl FnOnce(&Screen) -> Result<T, BundleError>,
    ) -> Result<T, StartError> {
        let plan = Plan::of_stored_run(self, dir, state, state.info.options.clone(), true)?;
        let secrets = plan.graph.skills().into_iter().flat_map(Graph::secrets);
        let unset = unset_secrets(secrets, &self.host);
        let launch = Launch::new(self, plan, |_| false)?;
        let may_read = |path: &Path| launch.scope.rights.may_read(path);
        let screen = Screen {
            masker: launch.processes.masker(),
            may_read: &may_read,
            unset,
        };
        Ok(work(&screen)?)
    }

    /// Puts a bundle's run and files into this workspace, and returns the id by which to resume it. Takes out of
    /// `replies` those that say whether to run an `idempotent` step again.
    pub fn import(&self, from: &Path, replies: &mut Vec<Reply>) -> Result<String, StartError> {
        let bundle = Bundle::read(from)?;
        let _workspace = self.lock_workspace()?;
        let decide = |step: &StepKey| {
            let is_about_it = |reply: &Reply| matches!(reply, Reply::Redo(id) | Reply::AssumeDone(id) if id == step.as_str());
            let reply = replies.remove(replies.iter().position(is_about_it)?);
            Some(matches!(reply, Reply::Redo(_)))
        };
        Ok(bundle.install(&self.host, from, decide)?)
    }
}
