//! Taking up a run again, to go on with it.

use std::path::Path;

use super::{reverts, run::StoredRun, skill_edits, sources::Sources};
use crate::{
    engine::{
        Plan, Reply, Runner, StartError,
        lifecycle::{LiveRun, Start},
        start::{inputs, launch::Launch},
    },
    record::{
        Advice, Event, Need, Pending, RunOptions, RunStatus, Signature, SkillOutline, State,
        bundle::Claim,
    },
    system::{blocking::unblock, workspace::handoff_file},
};

#[derive(Debug, Clone, Default)]
pub struct Resumption {
    /// A run's id or the start of one. None is the workspace's latest.
    pub run: Option<String>,
    /// Added to the options that the run has.
    pub options: RunOptions,
    pub replies: Vec<Reply>,
    /// Advice for the model of each step where the run stopped, or else of the next step.
    pub message: Option<String>,
    /// Who the replies are from, and why. Both are recorded with each decision.
    pub by: Option<String>,
    pub reason: Option<String>,
    /// Approve each step that waits for it, but no `manual` step.
    pub approves_pending: bool,
    pub breaches: Breaches,
}

/// What to do about protected files that have changed, and about passed steps' work that was taken back.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Breaches {
    #[default]
    Refuse,
    Restore,
    Accept,
}

impl Plan {
    /// The plan of a stored run. `as_started` is as for [`Sources::recall`].
    pub(crate) fn of_stored_run(
        runner: &Runner,
        dir: &Path,
        state: &State,
        options: RunOptions,
        as_started: bool,
    ) -> Result<Self, StartError> {
        let mut project = runner.project(&options)?;
        let file = Sources::recall(dir, &mut project.catalog, as_started)?;
        let mut plan = Self::of_file(project, file, options)?;
        plan.inputs = inputs::complete(
            &plan.graph,
            state.info.inputs.clone(),
            &runner.host.workspace,
        )
        .map_err(StartError::Usage)?;
        plan.arguments = state.info.arguments.clone();
        Ok(plan)
    }
}

impl Runner {
    /// Goes on with a run. No passed step, command or item is repeated.
    pub async fn resume(&self, resumption: Resumption) -> Result<State, StartError> {
        let mut stored = StoredRun::open(self, resumption.run.as_deref())?;
        let signature = Signature {
            by: resumption.by.clone(),
            reason: resumption
                .reason
                .clone()
                .filter(|reason| !reason.trim().is_empty()),
            ..Signature::of(&self.host)
        };
        if signature.reason.is_some()
            && resumption.replies.is_empty()
            && !resumption.approves_pending
        {
            return Err(StartError::Usage(
                "`--reason` goes with a decision, such as `--reject ID`; to advise the model, use `--message`".into(),
            ));
        }
        Reply::check_agreement(&resumption.replies)?;
        let has_work_left = stored.state.status() != RunStatus::Passed && !stored.state.undoing;
        if resumption.message.is_some() && !has_work_left {
            return Err(StartError::Usage(format!(
                "run {} has no work left for a model, so none would hear the message",
                stored.state.info.id
            )));
        }
        if let Some(rollback) = stored.state.unfinished_rollback() {
            return self
                .finish_rollback(stored, rollback, &resumption.replies, &signature)
                .await;
        }
        if stored.state.undoing {
            return Err(StartError::Usage(format!(
                "run {} can't be resumed, since an undo has started; start a new run",
                stored.state.info.id
            )));
        }
        let is_approval =
            |pending: &Pending| matches!(pending.need, Need::Approval { manual: false, .. });
        let waiting = stored
            .state
            .pending()
            .filter(|(_, pending)| resumption.approves_pending && is_approval(pending));
        let decisions = (resumption
            .replies
            .into_iter()
            .chain(waiting.map(|(step, _)| Reply::Approve(step.to_string()))))
        .map(|reply| reply.events(&stored.state, &signature))
        .collect::<Result<Vec<_>, _>>()?;
        if stored.state.status() == RunStatus::Passed {
            return Ok(stored.state);
        }
        let breach = self
            .interrupt
            .unless_raised(stored.settle_breaches(resumption.breaches))
            .await??;
        let reverted = self
            .interrupt
            .unless_raised(reverts::settle(&mut stored, resumption.breaches))
            .await??;
        // Nothing is recorded, or the files as they are now would count as the run's own.
        if let Some(reverted) = reverted {
            let breach = breach.map(|breach| format!("{}\nAlso, ", breach.full_text()));
            return Err(StartError::Usage(breach.unwrap_or_default() + &reverted));
        }
        if breach.is_some() {
            return stored.finish(self, RunStatus::Failed, breach);
        }

        let mut options = stored.state.info.options.clone();
        options.merge(resumption.options);
        let plan = stored.plan(self, options.clone(), false)?;
        let skill = SkillOutline::of(&plan.graph);
        skill_edits::check(&stored.state, &skill)?;
        let file = plan.file.clone();
        let graph = plan.graph.clone();
        let pins = plan.project.catalog.pins();
        let launch = Launch::new(self, plan, |id| {
            !stored.state.step_status(&id.into()).is_settled()
        })?;
        let claim = self.claim(&stored).await?;
        Sources::save(&stored.dir, &file, &graph, pins)?;
        handoff_file::clear(&self.host.workspace, &skill.name)?;

        let signature = Signature {
            reason: None,
            ..signature
        };
        let advice = resumption
            .message
            .map(|text| stored.state.advise(Advice { text, signature }));
        let (live, _locks) = stored.into_live(launch)?;
        let run = live.run();
        run.record(Event::RunResumed {
            skill: Box::new(skill),
            options: Box::new(options),
            workspace: self.host.workspace.clone(),
        });
        decisions
            .into_iter()
            .flatten()
            .chain(advice)
            .for_each(|event| run.record(event));
        // A host keeps its own conversation.
        if run.conversation.is_none()
            && let Err(error) = run
                .recorder
                .read(|state| run.shared.recall.load(&run.dir, state))
        {
            run.recorder.notice(format!(
                "the earlier conversations can't be read back: {error}"
            ));
        }
        Ok(with_claim(claim, &live, live.drive(Start::Resumed)).await)
    }

    /// Makes sure that no other copy of a run that has been in a bundle has gone on.
    pub(super) async fn claim(&self, stored: &StoredRun) -> Result<Option<Claim>, StartError> {
        if !Claim::is_required(&stored.dir) {
            return Ok(None);
        }
        let host = self.host.clone();
        let dir = stored.dir.clone();
        Ok(self
            .interrupt
            .unless_raised(unblock(move || Claim::take(&host, &dir)))
            .await???)
    }
}

/// Drives a run under its claim, if it has one.
pub(super) async fn with_claim(
    claim: Option<Claim>,
    live: &LiveRun,
    work: impl Future<Output = State>,
) -> State {
    let Some(claim) = claim else {
        return work.await;
    };
    claim
        .refusal
        .iter()
        .for_each(|text| live.run().recorder.notice(text));
    let state = work.await;
    // A claim that can't be given back stays, which is safe.
    if let Ok(Err(error)) = unblock(move || claim.finish()).await {
        tracing::debug!(%error, "the claim was not given back");
    }
    state
}
