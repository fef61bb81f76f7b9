//! Taking a stored run back, or finishing a rollback that was cut off.

use skillrun_grammar::{Finally, Graph};

use super::{
    resume::{Breaches, with_claim},
    run::StoredRun,
};
use crate::{
    engine::{
        Reply, Runner, StartError,
        start::{launch::Launch, preflight::unset_secrets},
    },
    record::{Event, Failure, FailureKind, Reopening, Rollback, Signature, State, StepKey},
};

impl Runner {
    /// Runs the `undo` commands of a run's steps, newest first. The state tells how far it got.
    /// `reply` says what came of a command that was cut off, or of an `undo` command that failed.
    pub async fn undo(&self, run: Option<&str>, reply: Option<Reply>) -> Result<State, StartError> {
        let mut stored = StoredRun::open(self, run)?;
        let is_cleanup_left = stored.state.undoing
            && stored.state.undoable(None).is_empty()
            && stored.state.has_unfinished_cleanup();
        let signature = Signature::of(&self.host);
        let is_about_cleanup = |reply: &Reply| reply.is_about_cleanup(&stored.state);
        let events = match is_cleanup_left || reply.as_ref().is_some_and(is_about_cleanup) {
            true => retry_cleanup(&stored.state, reply, &signature)?,
            false => Vec::from_iter(Reply::settle_undo(
                reply.as_ref(),
                &stored.state,
                &signature,
            )?),
        };
        events
            .into_iter()
            .try_for_each(|event| stored.record(event))?;
        let state = &stored.state;
        if state.undoable(None).is_empty() && !is_cleanup_left {
            return Err(StartError::Usage(format!(
                "run {} has no passed step with an `undo`",
                state.info.id
            )));
        }
        let cause = state.unfinished_rollback().map(|rollback| rollback.cause);
        let taken_back = || Failure::new(FailureKind::TakenBack, "the run was taken back");
        let cause = cause
            .or(state.failure().cloned())
            .unwrap_or_else(taken_back);
        let launch = self.launch_undo(&mut stored).await?;
        let claim = self.claim(&stored).await?;
        let (live, _locks) = stored.into_live(launch)?;
        Ok(with_claim(claim, &live, live.undo(None, cause)).await)
    }

    /// The replies are about the `undo` command or the `finally` step that was cut off.
    pub(super) async fn finish_rollback(
        &self,
        mut stored: StoredRun,
        rollback: Rollback,
        replies: &[Reply],
        signature: &Signature,
    ) -> Result<State, StartError> {
        let state = &stored.state;
        let mut events = Vec::new();
        if state.steps.values().any(|step| step.undo_is_open) {
            events.extend(Reply::settle_undo(replies.first(), state, signature)?);
        } else {
            for reply in replies {
                events.extend(reply.events(state, signature)?);
            }
        }
        let has_stopped = state.has_failed_undo();
        let launch = self.launch_undo(&mut stored).await?;
        let claim = self.claim(&stored).await?;
        let (live, _locks) = stored.into_live(launch)?;
        events
            .into_iter()
            .for_each(|event| live.run().record(event));
        let work = async {
            match has_stopped {
                true => live.fail(rollback.cause).await,
                false => live.undo(rollback.within.as_ref(), rollback.cause).await,
            }
        };
        Ok(with_claim(claim, &live, work).await)
    }

    async fn launch_undo(&self, stored: &mut StoredRun) -> Result<Launch<'_>, StartError> {
        if let Some(breach) = self
            .interrupt
            .unless_raised(stored.settle_breaches(Breaches::Refuse))
            .await??
        {
            return Err(StartError::Usage(format!(
                "{}\nPut them back first: the undo commands may depend on them.",
                breach.full_text()
            )));
        }
        let plan = stored.plan(self, stored.state.info.options.clone(), true)?;
        let steps = stored.state.undoable(None);
        let commands = steps
            .iter()
            .flat_map(|(key, _)| stored.state.steps[key].undo_commands());
        let wanted: Vec<_> = commands.flat_map(|command| &command.secrets).collect();
        let declared = plan.graph.skills().into_iter().flat_map(Graph::secrets);
        let planned = declared.filter(|secret| wanted.contains(&&secret.name));
        // A step that did not pass has yet to work out its undo, with its secrets.
        let is_unplanned = |id: &str| {
            let mut unplanned = steps
                .iter()
                .filter(|(key, _)| stored.state.steps[key].undo_commands().is_empty());
            unplanned.any(|(key, _)| key.ids().next() == Some(id))
        };
        let all = &plan.graph.steps;
        let finally = all.iter().filter(|step| step.finally.is_some());
        let named = finally
            .clone()
            .filter(|step| step.finally == Some(Finally::AfterNamed));
        let set_up = named.flat_map(|step| &step.after).map(|&index| &all[index]);
        let unplanned = all.iter().filter(|step| is_unplanned(&step.id));
        let ahead = unplanned.chain(finally).chain(set_up);
        let ahead =
            ahead.flat_map(|step| step.scope.secrets.iter().chain(&plan.graph.scope.secrets));
        if let Some(name) = unset_secrets(planned.chain(ahead), &self.host).first() {
            return Err(StartError::Usage(format!(
                "the undo needs the secret {name}; set it in the environment"
            )));
        }
        Launch::new(self, plan, |_| false)
    }
}

/// The events with which the `finally` steps that did not finish after an undo run again. `reply` is about one that
/// was cut off.
fn retry_cleanup(
    state: &State,
    reply: Option<Reply>,
    signature: &Signature,
) -> Result<Vec<Event>, StartError> {
    if let Some(reply) = reply {
        return reply.events(state, signature);
    }
    let failed = state
        .unfinished_cleanup()
        .filter(|(_, step)| step.end.is_some() && step.progress.cut_off_command().is_none());
    let reopen = |(key, _): (&StepKey, _)| Event::StepsReopened {
        steps: vec![key.clone()],
        cause: Reopening::Cleanup,
    };
    Ok(failed.map(reopen).collect())
}
