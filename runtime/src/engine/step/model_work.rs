//! A step's work when a model does it: which conversation it gets, and what is believed afterwards.

use skillrun_grammar::Work;

use crate::{
    engine::{site::Site, start::survey},
    project::catalog::Agent,
    record::{CheckKind, Event, Failure, FailureKind, Report, StepEnd, StepStatus, Values},
    worker::{
        agent::{Actor, Assignment, Thread},
        hooks::HookEvent,
        run::{Halt, Outcome, Scope},
    },
};

/// The model at one step, over its attempts.
#[derive(Default)]
pub(crate) struct Worker {
    /// What hooks want it told.
    pub context: Vec<String>,
    thread: Option<Thread>,
    /// The model that `escalate` named, once it has taken over.
    escalated: Option<String>,
    /// Why the work done before a resume did not pass.
    earlier_failure: Option<Failure>,
    has_rechecked: bool,
}

impl Worker {
    pub fn escalate(&mut self, model: &str) {
        self.escalated = Some(model.to_owned());
        self.thread = None;
    }

    pub fn has_escalated(&self) -> bool {
        self.escalated.is_some()
    }
}

/// Why a model is set to work.
#[derive(Clone, Copy)]
pub(crate) enum Errand<'a> {
    /// The step itself, after this failure of the attempt before.
    Step(Option<&'a Failure>),
    /// To mend what made something else fail: the step's commands, or a Stop hook.
    Mend(&'a Failure),
}

impl Site {
    /// On resume, work that a model finished is checked before it is asked again: a person may have mended it.
    pub async fn recheck_earlier_work(&self, worker: &mut Worker) -> Outcome<Option<StepEnd>> {
        let first = !std::mem::replace(&mut worker.has_rechecked, true);
        let report = self.progress(|progress| progress.report.clone());
        let Some(report) = report.filter(|_| first && matches!(self.step().work, Work::Model))
        else {
            return Ok(None);
        };
        match self.guarded()?.believe(report).await {
            Ok(end) => Ok(Some(end)),
            Err(failure) if failure.kind.allows_retry() => {
                worker.earlier_failure = Some(failure);
                Ok(None)
            }
            Err(failure) => Err(failure.into()),
        }
    }

    pub async fn model_attempt(&self, worker: &mut Worker) -> Outcome<StepEnd> {
        let failure = worker
            .earlier_failure
            .take()
            .or_else(|| self.progress(|progress| progress.last_failure.clone()));
        let site = self.guarded()?;
        let report = site.consult(worker, Errand::Step(failure.as_ref())).await?;
        self.run().record(Event::Reported {
            step: self.key.clone(),
            report: report.clone(),
        });
        Ok(site.believe(report).await?)
    }

    /// The checks run what the model wrote, so protection holds while they do.
    async fn believe(&self, report: Report) -> Result<StepEnd, Failure> {
        let step = self.step();
        if step.verifies.is_empty() {
            self.vet_unchecked(&report).await?;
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
        for output in step.outputs.iter().filter(|output| output.value.is_none()) {
            let value =
                self.admit_value(&output.ty, outputs.remove(&output.name).unwrap_or_default());
            outputs.insert(
                output.name.clone(),
                value.map_err(|fault| {
                    Failure::error(format!("the output `{}`: {fault}", output.name))
                })?,
            );
        }
        let concluding = self.conclude(StepEnd {
            summary,
            outputs,
            ..StepEnd::default()
        });
        if step.verifies.is_empty() || !self.scope.rights.can_write() {
            return concluding.await;
        }
        self.sealed(&self.protection_outside_work()?, concluding)
            .await?
    }

    /// `on fail fix`. Returns false if there is no model to do it.
    pub async fn repair(&self, failure: &Failure, worker: &mut Worker) -> Outcome<bool> {
        let run = self.run();
        if let Err(missing) = run.models.resolve(self.scope.model.as_deref()) {
            run.recorder.notice(format!(
                "`{}` could not be given to a model to fix: {missing}",
                self.key
            ));
            return Ok(false);
        }
        // Commands that all passed made their products from the files as they were.
        let rerun = self.step().idempotent;
        run.record(Event::RepairStarted {
            step: self.key.clone(),
            rerun,
        });
        match self.guarded()?.consult(worker, Errand::Mend(failure)).await {
            Err(Halt::Failed(gave_up)) if gave_up.kind.allows_on_fail() => Err(Failure {
                message: format!("{failure}, and it was not fixed: {gave_up}"),
                ..failure.clone()
            }
            .into()),
            outcome => outcome.map(|_| true),
        }
    }

    /// Fires Stop when a skill's last step has ended. A block sends the last model that could write back to work.
    pub async fn heed_stop_hooks(&self) -> Outcome<()> {
        // The hooks around a called skill are not stopping yet.
        let hooks = if self.frame.caller.is_some() {
            self.skill_hooks()?
        } else {
            self.scope.hooks.clone()
        };
        if !hooks.listens(crate::config::hooks::EventName::Stop) {
            return Ok(());
        }
        let steps = || {
            (0..self.index)
                .rev()
                .map(|index| self.at(index))
                .filter(|site| {
                    site.end()
                        .is_some_and(|end| end.status == StepStatus::Passed)
                })
        };
        let mut last_message = steps()
            .filter_map(|site| site.end())
            .map(|end| end.summary)
            .find(|text| !text.is_empty())
            .unwrap_or_default();
        let mut worker = Worker::default();
        for blocks in 0.. {
            let verdict = self
                .actor()
                .fire_in(
                    &hooks,
                    HookEvent::Stop {
                        active: blocks > 0,
                        last_message: &last_message,
                    },
                )
                .await?;
            let Some(block) = self
                .actor()
                .objection(verdict, blocks, FailureKind::Halted)?
            else {
                break;
            };
            let Some(last) = last_worker(steps()).await? else {
                return Err(block.into());
            };
            let mut mender = last.guarded()?;
            mender.key = self.key.clone();
            last_message = mender
                .consult(&mut worker, Errand::Mend(&block))
                .await?
                .summary;
            let outputs = last
                .end()
                .map(|end| end.outputs)
                .unwrap_or_else(Values::new);
            last.demand(CheckKind::Verify, &last.step().verifies, &outputs)
                .await?;
        }
        Ok(())
    }

    /// Sets the model to work, in a worktree if its agent has one, and holds it to the step's protection.
    async fn consult(&self, worker: &mut Worker, errand: Errand<'_>) -> Outcome<Report> {
        let model = worker
            .escalated
            .clone()
            .or_else(|| self.scope.model.clone());
        let site = self.with_scope(Scope {
            model,
            ..(*self.scope).clone()
        });
        let agent = site.agent()?;
        let actor = site.actor();
        if agent.as_ref().is_some_and(|agent| agent.worktree) {
            let (isolated, worktree) = actor.isolate(&self.step().id)?;
            worker.thread = None;
            let work = site.converse(&isolated, agent.as_ref(), worker, errand);
            // Only the sandbox keeps its commands from the workspace itself, and there may be none.
            let report = self.watched(&self.protection_outside_work()?, work).await?;
            return actor.merge(worktree).map_err(Halt::from).and(report);
        }
        let work = site.converse(&actor, agent.as_ref(), worker, errand);
        // Even `git diff` has an option that writes, and only the sandbox rules it out.
        let unconfined =
            || self.scope.rights.offers("Bash") && self.run().sandbox(Vec::new()).is_none();
        if self.scope.rights.can_write() || unconfined() {
            self.sealed(&*self.scope.protection()?, work).await?
        } else {
            self.run().end_leftovers(&self.key);
            work.await
        }
    }

    async fn converse(
        &self,
        actor: &Actor,
        agent: Option<&Agent>,
        worker: &mut Worker,
        errand: Errand<'_>,
    ) -> Outcome<Report> {
        let thread = match (worker.thread.take(), errand) {
            (Some(mut thread), Errand::Step(Some(failure)) | Errand::Mend(failure)) => {
                thread.say(super::prompt::feedback(failure));
                thread
            }
            _ => {
                let mut thread = self.thread(actor, agent).await?;
                self.brief(&mut thread, actor, errand, &worker.context)
                    .await?;
                if let Some(agent) = agent {
                    let start = HookEvent::SubagentStart {
                        id: self.key.as_str(),
                        name: &agent.name,
                    };
                    actor
                        .fire(start)
                        .await?
                        .context
                        .into_iter()
                        .for_each(|context| thread.say(context));
                }
                thread
            }
        };
        let step = self.step();
        let is_step = matches!(errand, Errand::Step(_));
        let outputs = step
            .outputs
            .iter()
            .filter(|output| is_step && output.value.is_none())
            .collect();
        let assignment = Assignment {
            outputs,
            may_skip: is_step && !step.has_block,
        };
        let report = actor.work(worker.thread.insert(thread), &assignment).await;
        // A conversation that broke off may hold calls with no results.
        if !matches!(
            &report,
            Ok(_)
                | Err(Halt::Failed(Failure {
                    kind: FailureKind::Stalled | FailureKind::Blocked,
                    ..
                }))
        ) {
            worker.thread = None;
        }
        report
    }

    /// The skill's shared conversation if this step may go on in it, else a new one.
    async fn thread(&self, actor: &Actor, agent: Option<&Agent>) -> Result<Thread, Failure> {
        let run = self.run();
        let model = actor.model(self.scope.model.as_deref())?;
        let room = run
            .project
            .config
            .limits
            .context
            .min(model.info().window / 2);
        let shared = self
            .shares_thread()
            .then(|| self.frame.thread.lock().take())
            .flatten();
        let fits = |thread: &Thread| {
            thread.model.info().name == model.info().name && thread.tokens() <= room
        };
        if let Some(thread) =
            shared.filter(|thread| fits(thread) && !self.step().worker.fresh_context)
        {
            return Ok(thread);
        }
        Ok(Thread::new(
            model,
            self.prefix(agent).await?,
            run.toolbox.for_steps(run).await?,
        ))
    }

    /// Hands the conversation on to the next step. An outside agent ends here, with what it left running.
    pub fn release(&self, worker: Worker) {
        if let Some(mut thread) = worker
            .thread
            .filter(|thread| self.shares_thread() && thread.model.outside().is_none())
        {
            thread.known_steps.insert(self.key.clone());
            *self.frame.thread.lock() = Some(thread);
        }
    }

    fn shares_thread(&self) -> bool {
        let step = self.step();
        step.worker.agent.is_none()
            && step.each.as_ref().is_none_or(|each| each.parallel == 1)
            && !self.frame.schedule().has_sibling(self.index)
    }

    pub fn agent(&self) -> Result<Option<Agent>, Failure> {
        survey::agent_of(&self.run().project.catalog, &self.frame.graph, self.step())
    }
}

/// Of these steps, the first whose model can write; failing that, the first with a model.
async fn last_worker(steps: impl Iterator<Item = Site>) -> Result<Option<Site>, Failure> {
    let mut reader = None;
    for site in steps
        .filter(|site| matches!(site.step().work, Work::Model))
        .collect::<Vec<_>>()
    {
        let Some(unit) = site.units().pop() else {
            continue;
        };
        let unit = unit.equipped().await?;
        if unit.scope.rights.can_write() {
            return Ok(Some(unit));
        }
        reader = reader.or(Some(unit));
    }
    Ok(reader)
}
