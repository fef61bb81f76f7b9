//! What must happen before a step's work: `require`, `ask` and `approve`.

use skillrun_grammar::{Approval, Ask, ExprKind, Work, text_of};

use crate::{
    engine::{site::Site, start::survey::uses},
    record::{
        CheckKind, CommandRun, Decision, Failure, FailureKind, Need, Pending, Progress, Values,
    },
    worker::run::Outcome,
};

impl Site {
    pub async fn admit(&self) -> Outcome<()> {
        let step = self.step();
        if self.progress(|progress| progress.rejected) {
            return Err(rejection().into());
        }
        if self.progress(|progress| progress.rebuilding) {
            return Ok(());
        }
        if let Work::Run(actions) = &step.work {
            self.settle_unknown_outcome().await?;
            if self.all_done(actions) {
                return Ok(());
            }
        }
        self.check_requirements().await?;
        let mut waited = false;
        for ask in &step.asks {
            waited |= self.ask(ask).await?;
        }
        for approval in &step.approvals {
            waited |= self.approve(approval).await?;
        }
        if waited {
            self.check_requirements().await?;
        }
        Ok(())
    }

    /// Once the work has begun it may itself have made a `require` false, so only `passed()` is asked again.
    async fn check_requirements(&self) -> Result<(), Failure> {
        let begun = self.progress(|progress| {
            progress.commands.values().any(CommandRun::is_done)
                || progress.callee_inputs.is_some()
                || (!progress.calls.is_empty() && matches!(self.step().work, Work::Model))
        });
        let is_passed = |kind: &ExprKind| matches!(kind, ExprKind::Passed(_));
        let checks: Vec<_> = self
            .step()
            .requires
            .iter()
            .filter(|check| !begun || uses([&check.expr], is_passed))
            .collect();
        self.demand(CheckKind::Require, checks, &Values::new())
            .await
    }

    /// A command that was cut off may have had its effect, and only a person can tell.
    pub async fn settle_unknown_outcome(&self) -> Outcome<()> {
        match self
            .progress(Progress::unknown_outcome)
            .filter(|_| !self.step().idempotent)
        {
            Some(pending) => self.decide(pending).await.map(drop),
            None => Ok(()),
        }
    }

    /// Returns whether it had to wait.
    async fn ask(&self, ask: &Ask) -> Outcome<bool> {
        if self.progress(|progress| progress.answers.contains_key(&ask.name)) {
            return Ok(false);
        }
        let prompt = text_of(&self.value(&ask.prompt, &Values::new()).await?);
        let is_open =
            |other: &&Ask| !self.progress(|progress| progress.answers.contains_key(&other.name));
        let later = self.step().asks.iter().filter(is_open).skip(1);
        let later = later
            .map(|other| (other.name.clone(), other.ty.clone()))
            .collect();
        self.decide(Pending {
            prompt,
            need: Need::Answer {
                name: ask.name.clone(),
                ty: ask.ty.clone(),
                later,
            },
        })
        .await
    }

    /// Returns whether it had to wait. If the files or commands are not those that were approved, it asks again.
    async fn approve(&self, approval: &Approval) -> Outcome<bool> {
        if let Some(when) = &approval.when
            && !self.holds(CheckKind::When, when, &Values::new()).await?
        {
            return Ok(false);
        }
        let mut waited = false;
        loop {
            let prompt = text_of(&self.value(&approval.prompt, &Values::new()).await?);
            let commands = self.preview_commands();
            let snapshots = &self.run().snapshots;
            let now = snapshots.take()?;
            let digest =
                blake3::hash(format!("{prompt:?} {commands:?} {now}").as_bytes()).to_string();
            let (approved, stale) = self.progress(|progress| {
                (
                    progress.approved.contains(&digest),
                    !progress.approved.is_empty(),
                )
            });
            if approved {
                return Ok(waited);
            }
            if stale && self.step().approvals.len() == 1 {
                self.run().recorder.notice(format!(
                    "the files or commands of `{}` have changed since it was approved",
                    self.key
                ));
            }
            let start = self
                .run()
                .recorder
                .read(|state| state.info.snapshot.clone());
            let changes = start
                .map(|start| snapshots.changes(&start, &now))
                .transpose()?
                .unwrap_or_default();
            waited = self
                .decide(Pending {
                    prompt,
                    need: Need::Approval {
                        commands,
                        changes,
                        digest,
                    },
                })
                .await?;
        }
    }

    async fn decide(&self, pending: Pending) -> Outcome<bool> {
        match self.run().ask(&self.key, pending).await? {
            Decision::Rejected => Err(rejection().into()),
            _ => Ok(true),
        }
    }
}

fn rejection() -> Failure {
    Failure::new(FailureKind::Rejected, "a person rejected this step")
}
