//! Taking a stored run back, or finishing a rollback that was cut off.

use skillrun_grammar::Graph;

use super::{
    resume::{Breaches, with_claim},
    run::StoredRun,
};
use crate::{
    engine::{
        Reply, Runner, StartError,
        start::{launch::Launch, preflight::unset_secrets},
    },
    record::{Failure, FailureKind, Rollback, Signature, State},
};

impl Runner {
    /// Runs the `undo` commands of a run's steps, newest first. The state tells how far it got.
    /// `reply` says what came of an `undo` command that was cut off.
    pub async fn undo(&self, run: Option<&str>, reply: Option<Reply>) -> Result<State, StartError> {
        let mut stored = StoredRun::open(self, run)?;
        if let Some(settled) = Reply::settle_undo(reply.as_ref(), &stored.state)? {
            stored.record(settled)?;
        }
        let state = &stored.state;
        if state.undoable(None).is_empty() {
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
            events.extend(Reply::settle_undo(replies.first(), state)?);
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
        let ahead = plan
            .graph
            .steps
            .iter()
            .filter(|step| is_unplanned(&step.id) || step.finally.is_some());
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
