//! The attempts at one step or item: gates, work and checks, and what follows a failure.

use skillrun_grammar::{OnFail, Use, Work};

use super::{assignee::Assignee, gates, run_lines::RunLines, stop_hooks, unchecked, verify};
use crate::{
    engine::{
        cleanup,
        context::StepContext,
        eval::{self, Evaluator},
        frame, scopes,
        start::inputs,
        waits::Clock,
    },
    record::{Event, Failure, FailureKind, Report, StepEnd, StepStatus, Values},
    worker::{
        Task, advice,
        hooks::HookEvent,
        run::{Halt, Outcome},
    },
};

/// For a model step that can write and has no `retry` line.
const DEFAULT_MODEL_RETRIES: u32 = 2;

pub(super) async fn run(cx: &StepContext) -> Outcome<StepEnd> {
    let cx = &scopes::enter_step(cx).await?;
    let mut hook_context = Vec::new();
    if !cx.is_exit() {
        let start = HookEvent::StepStart {
            step: cx.key.as_str(),
            title: &cx.step().title,
        };
        hook_context = cx
            .actor()
            .hooks()
            .fire_or_fail(start, FailureKind::Refused)
            .await?;
    }
    // What a person has said since then comes first.
    let is_decided = cx.progress(|progress| progress.rejected || progress.is_confirmed);
    let earlier_report = cx
        .progress(|progress| progress.report.clone())
        .filter(|_| !is_decided && matches!(cx.step().work, Work::Model | Work::Manual));
    let mut attempts = Attempts {
        cx,
        assignee: Assignee::new(cx, hook_context),
        is_admitted: false,
        earlier_report,
        advice_count: 0,
        is_reopened: false,
    };
    let outcome = attempts.until_settled().await;
    attempts.assignee.release();
    outcome
}

struct Attempts<'a> {
    cx: &'a StepContext,
    assignee: Assignee,
    /// Its gates have been passed, for the files as they are.
    is_admitted: bool,
    /// What a worker reported before the run resumed, until that has been checked.
    earlier_report: Option<Report>,
    /// How much advice the run had when some last gave the step another round.
    advice_count: usize,
    /// Its checks held, and the model is called only to hear advice.
    is_reopened: bool,
}

impl Attempts<'_> {
    async fn until_settled(&mut self) -> Outcome<StepEnd> {
        let cx = self.cx;
        loop {
            cx.run().record(Event::AttemptStarted {
                step: cx.key.clone(),
            });
            let failure = match self.attempt().await {
                // A check has put a question that nobody is there to answer.
                Err(Halt::Failed(failure))
                    if failure.kind == FailureKind::Rejected
                        && cx.progress(|progress| progress.pending.is_some()) =>
                {
                    return Err(Halt::Paused);
                }
                Err(Halt::Failed(failure)) => failure,
                Ok(_) if self.has_new_advice() => {
                    self.is_reopened = true;
                    continue;
                }
                outcome => return outcome,
            };
            cx.run().record(Event::AttemptFailed {
                step: cx.key.clone(),
                failure: failure.clone(),
            });
            if failure.kind == FailureKind::Check
                && cx.progress(|progress| progress.report.is_some())
            {
                cx.actor().remember(&failure.full_text());
            }
            let may_be_advised = self.is_admitted
                && (failure.kind.allows_retry() || failure.kind == FailureKind::Blocked);
            if !(self.recover(&failure).await? || may_be_advised && self.has_new_advice()) {
                return Err(failure.into());
            }
        }
    }

    /// Whether advice has come that the step's model must hear before the step ends. Each piece gives one more round.
    fn has_new_advice(&mut self) -> bool {
        let cx = self.cx;
        if !self.is_advised() {
            return false;
        }
        let count = cx.run().recorder.read(|state| state.advice.all().len());
        std::mem::replace(&mut self.advice_count, count) < count
    }

    fn is_advised(&self) -> bool {
        matches!(self.cx.step().work, Work::Model) && advice::is_due(&self.cx.actor())
    }

    async fn attempt(&mut self) -> Outcome<StepEnd> {
        let cx = self.cx;
        let step = cx.step();
        let mut last_failure = cx.progress(|progress| progress.last_failure.clone());
        if std::mem::take(&mut self.is_reopened) {
            last_failure = None;
        }
        // Finished work is checked before its worker is asked again: a person may have repaired it.
        if let Some(report) = self.earlier_report.take().filter(|_| !self.is_advised()) {
            match self.check_report(report).await {
                Err(failure) if failure.kind.allows_retry() => last_failure = Some(failure),
                checked => return Ok(checked?),
            }
        }
        if !self.is_admitted {
            gates::pass(cx).await?;
            self.is_admitted = true;
        }
        let work = match &step.work {
            Work::Model | Work::Manual => {
                let report = self
                    .assignee
                    .work(cx, Task::Step(last_failure.as_ref()))
                    .await?;
                cx.run().record(Event::Reported {
                    step: cx.key.clone(),
                    report: report.clone(),
                });
                return Ok(self.check_report(report).await?);
            }
            Work::Run(actions) => {
                RunLines::new(cx, actions).run().await?;
                StepEnd::default()
            }
            Work::Use(call) => use_skill(cx, call).await?,
            Work::None if cx.is_exit() => {
                stop_hooks::run(cx).await?;
                StepEnd::default()
            }
            Work::None => StepEnd {
                verified: !step.requires.is_empty(),
                ..StepEnd::default()
            },
        };
        Ok(verify::conclude(cx, work).await?)
    }

    /// Decides whether the step is done, as a worker has reported.
    async fn check_report(&self, report: Report) -> Result<StepEnd, Failure> {
        let cx = self.cx;
        if cx.step().rests_on_report && self.assignee.is_model() {
            unchecked::check_report(cx, &report).await?;
        }
        let Report {
            summary,
            mut outputs,
            skipped,
        } = report;
        if skipped {
            return Ok(StepEnd {
                status: StepStatus::Skipped,
                summary,
                ..StepEnd::default()
            });
        }
        for output in cx
            .step()
            .outputs
            .iter()
            .filter(|output| output.value.is_none())
        {
            let given = outputs.remove(&output.name).unwrap_or_default();
            let value = eval::admit(&output.ty, given, &cx.scope.root).map_err(|fault| {
                Failure::error(format!("the output `{}`: {fault}", output.name))
            })?;
            outputs.insert(output.name.clone(), value);
        }
        verify::conclude(
            cx,
            StepEnd {
                summary,
                outputs,
                ..StepEnd::default()
            },
        )
        .await
    }

    /// Gets ready for another attempt, if the step has one left.
    async fn recover(&mut self, failure: &Failure) -> Outcome<bool> {
        let cx = self.cx;
        let step = cx.step();
        if !failure.kind.allows_retry() || super::is_being_undone(cx) {
            return Ok(false);
        }
        let model_has_worked = matches!(step.work, Work::Model) && self.is_admitted;
        let by_default = if model_has_worked && cx.scope.rights.can_write() {
            DEFAULT_MODEL_RETRIES
        } else {
            0
        };
        if cx.progress(|progress| progress.tries)
            <= step.retry.as_ref().map_or(by_default, |retry| retry.times)
        {
            let pause = step.retry.as_ref().and_then(|retry| retry.every.as_ref());
            if let Some(pause) = Evaluator::new(cx).optional_duration(pause).await? {
                Clock::start(cx).sleep_until(pause).await;
            }
            return Ok(true);
        }
        let escalation = step
            .escalate
            .as_ref()
            .filter(|_| !self.assignee.has_escalated());
        match (step.on_fail, escalation) {
            (OnFail::Fix { max }, _) if cx.progress(|progress| progress.repairs) < max => {}
            (OnFail::Fix { .. }, Some(model)) => self.assignee.escalate(cx, model),
            (_, Some(model)) if model_has_worked => {
                self.assignee.escalate(cx, model);
                return Ok(true);
            }
            _ => return Ok(false),
        }
        self.repair(failure).await
    }

    /// `on fail fix`. Returns false if there is no model to do it.
    async fn repair(&mut self, failure: &Failure) -> Outcome<bool> {
        let cx = self.cx;
        let run = cx.run();
        if let Err(missing) = run.router.models.resolve(cx.scope.model.as_deref()) {
            run.recorder.notice(format!(
                "`{}` could not be given to a model to fix: {missing}",
                cx.key
            ));
            return Ok(false);
        }
        // The files will differ, so the gates must be passed again.
        self.is_admitted = false;
        // Commands that all passed made their products from the files as they were.
        run.record(Event::RepairStarted {
            step: cx.key.clone(),
            rerun: cx.step().idempotent,
        });
        match self.assignee.work(cx, Task::Repair(failure)).await {
            Err(Halt::Failed(gave_up)) if gave_up.kind.allows_on_fail() => {
                let message = format!("{failure}, and it was not fixed: {gave_up}");
                Err(Failure {
                    message,
                    ..failure.clone()
                }
                .into())
            }
            outcome => outcome.map(|_| true),
        }
    }
}

async fn use_skill(cx: &StepContext, call: &Use) -> Outcome<StepEnd> {
    let run = cx.run();
    let inputs = match cx.progress(|progress| progress.callee_inputs.clone()) {
        Some(inputs) => inputs,
        None => {
            let mut given = Values::new();
            for (name, expr) in &call.arguments {
                given.insert(name.clone(), Evaluator::new(cx).value(expr).await?);
            }
            let inputs =
                inputs::complete(&call.skill, given, &cx.scope.root).map_err(Failure::error)?;
            run.record(Event::SkillCalled {
                step: cx.key.clone(),
                inputs: inputs.clone(),
            });
            inputs
        }
    };
    let used = run.recorder.read(|state| state.steps[&cx.key].elapsed);
    let top = scopes::enter_callee(cx, call, inputs).await?;
    let budget = scopes::budget(&top, &call.skill.scope, Some(cx.key.clone())).await?;
    let outcome = match budget
        .within_time(&run.recorder, used, frame::run_skill(&top))
        .await?
    {
        Err(Halt::Paused) => return Err(Halt::Paused),
        outcome => outcome,
    };
    let cleaned = cleanup::run(&top).await;
    let StepEnd {
        outputs, verified, ..
    } = outcome?;
    cleaned?;
    Ok(StepEnd {
        outputs,
        verified,
        ..StepEnd::default()
    })
}
