//! Sending a run to another machine, and taking one up from there.

use std::path::Path;

use skillrun_grammar::StepKind;

use super::run::StoredRun;
use crate::{
    engine::{Plan, Runner, StartError, start::launch::Launch},
    record::{
        Event, Reopening, State, StepKey, StepStatus, Store,
        bundle::{Bundle, BundleError, Screen},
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
                .find(|change| change.is_gits())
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
        stored.files.blocking().leave_out(to)?;
        Ok((stored.state.info.id.clone(), warnings))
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
        let plan = Plan::recalled(self, dir, state, state.info.options.clone(), true)?;
        let secrets = plan
            .graph
            .skills()
            .into_iter()
            .flat_map(|graph| graph.secrets())
            .filter(|secret| !secret.optional);
        let mut unset: Vec<_> = secrets
            .map(|secret| secret.name.clone())
            .filter(|name| self.host.var(name).is_none())
            .collect();
        unset.sort();
        unset.dedup();
        let launch = Launch::new(self, plan, |_| false)?;
        let may_read = |path: &Path| launch.scope.rights.may_read(path);
        let screen = Screen {
            masker: launch.processes.masker(),
            may_read: &may_read,
            unset,
        };
        Ok(work(&screen)?)
    }

    /// Puts a bundle's run and files into this workspace, and returns the id by which to resume it.
    pub fn import(&self, from: &Path) -> Result<String, StartError> {
        let bundle = Bundle::read(from)?;
        let _workspace = self.lock_workspace()?;
        Ok(bundle.install(&self.host, from, rebuilding)?)
    }
}

/// Ignored files don't travel, so the passed commands that are safe to repeat make them again.
fn rebuilding(state: &State) -> Vec<Event> {
    let is_passed = |key: &StepKey| state.step_status(key) == StepStatus::Passed;
    let is_repeatable = |key: &StepKey| {
        state
            .info
            .skill
            .step(key)
            .is_some_and(|step| step.kind == StepKind::Run && step.idempotent)
    };
    let repeated: Vec<_> = state
        .steps
        .keys()
        .filter(|key| is_passed(key) && is_repeatable(key))
        .collect();
    let around =
        |key: &&StepKey| is_passed(key) && repeated.iter().any(|inner| inner.is_within(key));
    let steps: Vec<_> = state.steps.keys().filter(around).cloned().collect();
    let has_ended = state.undoing || state.outputs().is_some();
    Vec::from_iter(
        (!steps.is_empty() && !has_ended).then_some(Event::StepsReopened {
            steps,
            cause: Reopening::Import,
        }),
    )
}
