//! The attempts at one step or item: gates, work, outputs and checks, and what follows a failure.

use std::sync::Arc;

use serde_json::Value;
use skillrun_grammar::{OnFail, Use, Work};

use super::model_work::Worker;
use crate::{
    engine::{
        frame::Frame,
        site::Site,
        start::{inputs, survey},
    },
    record::{CheckKind, Event, Failure, FailureKind, StepEnd, StepStatus, Values},
    worker::{
        agent::heed,
        hooks::HookEvent,
        run::{Budget, Halt, Outcome},
    },
};

/// For a model step that can write and has no `retry` line.
const DEFAULT_MODEL_RETRIES: u32 = 2;

impl Site {
    pub async fn attempts(&self) -> Outcome<StepEnd> {
        let run = self.run();
        let step = self.step();
        let mut worker = Worker::default();
        if !self.is_exit() {
            let start = HookEvent::StepStart {
                step: self.key.as_str(),
                title: &step.title,
            };
            worker.context = heed(self.actor().fire(start).await?, FailureKind::Refused)?;
        }
        let mut admitted = false;
        loop {
            run.record(Event::AttemptStarted {
                step: self.key.clone(),
            });
            let failure = match self.attempt(&mut admitted, &mut worker).await {
                Err(Halt::Failed(failure)) => failure,
                outcome => {
                    self.release(worker);
                    return outcome;
                }
            };
            run.record(Event::AttemptFailed {
                step: self.key.clone(),
                failure: failure.clone(),
            });
            self.remember(&failure);
            if !self.recover(&failure, &mut admitted, &mut worker).await? {
                self.release(worker);
                return Err(failure.into());
            }
        }
    }

    /// Gets ready for another attempt, if the step has one left.
    async fn recover(
        &self,
        failure: &Failure,
        admitted: &mut bool,
        worker: &mut Worker,
    ) -> Outcome<bool> {
        let run = self.run();
        let step = self.step();
        if !failure.kind.allows_retry() || run.recorder.read(|state| state.undoing) {
            return Ok(false);
        }
        let is_model = matches!(step.work, Work::Model);
        let by_default = if is_model && *admitted && self.scope.rights.can_write() {
            DEFAULT_MODEL_RETRIES
        } else {
            0
        };
        let retries = step.retry.map_or(by_default, |retry| retry.times);
        let (tries, repairs) = self.progress(|progress| (progress.tries, progress.repairs));
        if tries <= retries {
            if let Some(pause) = step
                .retry
                .and_then(|retry| retry.every)
                .filter(|_| run.waits)
            {
                tokio::time::sleep(pause).await;
            }
            return Ok(true);
        }
        let escalation = step.escalate.as_ref().filter(|_| !worker.has_escalated());
        match (step.on_fail, escalation) {
            (OnFail::Fix { max }, _) if repairs < max => {}
            (OnFail::Fix { .. }, Some(model)) => worker.escalate(model),
            (_, Some(model)) if is_model && *admitted => {
                worker.escalate(model);
                return Ok(true);
            }
            _ => return Ok(false),
        }
        // The files will differ, so the gates must be passed again.
        *admitted = false;
        self.repair(failure, worker).await
    }

    async fn attempt(&self, admitted: &mut bool, worker: &mut Worker) -> Outcome<StepEnd> {
        if let Some(end) = self.recheck_earlier_work(worker).await? {
            return Ok(end);
        }
        if !*admitted {
            self.admit().await?;
            *admitted = true;
        }
        let done = match &self.step().work {
            Work::Model => return self.model_attempt(worker).await,
            Work::Run(actions) => self
                .run_commands(actions)
                .await
                .map(|()| StepEnd::default())?,
            Work::Use(call) => self.use_skill(call).await?,
            Work::None if self.is_exit() => {
                self.heed_stop_hooks().await.map(|()| StepEnd::default())?
            }
            Work::None => StepEnd {
                verified: !self.step().requires.is_empty(),
                ..StepEnd::default()
            },
        };
        Ok(self.conclude(done).await?)
    }

    /// Everything after the work: computed outputs, `verify`, `end when` and the closing hooks.
    pub async fn conclude(&self, work: StepEnd) -> Result<StepEnd, Failure> {
        let step = self.step();
        let mut end = StepEnd {
            status: StepStatus::Passed,
            verified: work.verified || !step.verifies.is_empty(),
            ..work
        };
        for ask in &step.asks {
            end.outputs.extend(self.progress(|progress| {
                Some((ask.name.clone(), progress.answers.get(&ask.name)?.clone()))
            }));
        }
        for output in &step.outputs {
            let Some(expr) = &output.value else { continue };
            let value = self.value(expr, &end.outputs).await?;
            let value = self.admit_value(&output.ty, value).map_err(|mismatch| {
                Failure::error(format!(
                    "the output `{}` must be {}: {mismatch}",
                    output.name, output.ty
                ))
                .at_line(self.line(output.span))
            })?;
            end.outputs.insert(output.name.clone(), value);
        }
        self.demand(CheckKind::Verify, &step.verifies, &end.outputs)
            .await?;
        for ending in &step.endings {
            if end.ended.is_none()
                && self
                    .holds(CheckKind::EndWhen, &ending.when, &end.outputs)
                    .await?
            {
                end.ended = Some(ending.label.clone());
            }
        }
        end.undo = self.undo_commands(&end.outputs).await?;
        if !self.is_exit() {
            self.fire_closing_hooks(&end).await?;
        }
        end.seal = self.seal_for_passed()?;
        Ok(end)
    }

    /// A block counts as a failed check, so a model gets to mend it.
    pub async fn fire_closing_hooks(&self, end: &StepEnd) -> Result<(), Failure> {
        let actor = self.actor();
        let active = self.progress(|progress| progress.tries > 0);
        let last_message = &end.summary;
        heed(
            actor
                .fire_in(
                    &self.step_hooks()?,
                    HookEvent::Stop {
                        active,
                        last_message,
                    },
                )
                .await?,
            FailureKind::Check,
        )?;
        if let Some(agent) = self.agent()? {
            let stop = HookEvent::SubagentStop {
                id: self.key.as_str(),
                name: &agent.name,
                active,
                last_message,
            };
            heed(actor.fire(stop).await?, FailureKind::Check)?;
        }
        let outputs = Value::Object(end.outputs.clone());
        let event = HookEvent::StepEnd {
            step: self.key.as_str(),
            title: &self.step().title,
            outputs: &outputs,
        };
        heed(actor.fire(event).await?, FailureKind::Check).map(drop)
    }

    async fn use_skill(&self, call: &Use) -> Outcome<StepEnd> {
        let run = self.run();
        let inputs = match self.progress(|progress| progress.callee_inputs.clone()) {
            Some(inputs) => inputs,
            None => {
                let mut given = Values::new();
                for (name, expr) in &call.arguments {
                    given.insert(name.clone(), self.value(expr, &Values::new()).await?);
                }
                let inputs = inputs::complete(&call.skill, given, &self.scope.root)
                    .map_err(Failure::error)?;
                run.record(Event::SkillCalled {
                    step: self.key.clone(),
                    inputs: inputs.clone(),
                });
                inputs
            }
        };
        let file = survey::file_of(&run.project.catalog, &call.skill);
        let callee = Site::of_skill(
            Frame::new(
                run.clone(),
                Arc::clone(&call.skill),
                file,
                Some(self.key.clone()),
                inputs,
            ),
            &self.scope,
        )?;
        let used = run.recorder.read(|state| state.steps[&self.key].elapsed);
        let budget = Budget {
            step: Some(self.key.clone()),
            limits: call.skill.scope.limits,
        };
        let StepEnd {
            outputs, verified, ..
        } = budget.within_time(used, callee.run_skill()).await??;
        Ok(StepEnd {
            outputs,
            verified,
            ..StepEnd::default()
        })
    }

    /// Keeps what a check caught a model doing, to show the same step in later runs.
    fn remember(&self, failure: &Failure) {
        if failure.kind == FailureKind::Check && self.progress(|progress| progress.report.is_some())
        {
            self.actor().remember(&failure.full_text());
        }
    }
}
