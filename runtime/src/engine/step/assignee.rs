//! Giving a step to its worker, and holding the work to the step's protection.

use crate::{
    engine::{context::StepContext, eval, evidence, scopes, step_text, watch::Watch},
    project::catalog::Agent,
    record::{Failure, Report},
    worker::{
        Actor, Brief, Task, Worker, prompt,
        run::{Halt, Outcome, Scope},
        worktree,
    },
};

/// The worker at one step, over its attempts.
pub(super) struct Assignee {
    worker: Box<dyn Worker>,
    /// What hooks want it told.
    hook_context: Vec<String>,
    /// The model that `escalate` named, once it has taken over.
    escalated: Option<String>,
}

impl Assignee {
    pub fn new(cx: &StepContext, hook_context: Vec<String>) -> Self {
        Self {
            worker: new_worker(cx),
            hook_context,
            escalated: None,
        }
    }

    pub fn escalate(&mut self, cx: &StepContext, model: &str) {
        self.escalated = Some(model.to_owned());
        self.worker = new_worker(cx);
    }

    pub fn has_escalated(&self) -> bool {
        self.escalated.is_some()
    }

    pub fn is_model(&self) -> bool {
        self.worker.is_model()
    }

    pub fn release(&mut self) {
        self.worker.release();
    }

    /// Has the task done, in a worktree if the step's agent has one.
    pub async fn work(&mut self, cx: &StepContext, task: Task<'_>) -> Outcome<Report> {
        let model = self.escalated.clone().or_else(|| cx.scope.model.clone());
        let cx = &scopes::for_worker(&cx.with_scope(Scope {
            model,
            rights: step_text::rights_in_turn(cx),
            ..(*cx.scope).clone()
        }))?;
        cx.run().mask_fresh_secrets(&cx.scope.root);
        let agent = scopes::agent(cx)?;
        let actor = cx.actor();
        if agent.as_ref().is_some_and(|agent| agent.worktree) {
            let (isolated, tree) = worktree::isolate(&actor, &cx.step().id).await?;
            // What it remembers is of another folder.
            self.worker = new_worker(cx);
            let watch = Watch::over_isolated_work(cx).await?;
            let report = self.brief(cx, &isolated, agent.as_ref(), task).await;
            watch.close().await?;
            return worktree::merge(&actor, tree)
                .await
                .map_err(Halt::from)
                .and(report);
        }
        if !self.is_model() || !can_write(cx) {
            cx.run().end_leftovers(&cx.key);
            return self.brief(cx, &actor, agent.as_ref(), task).await;
        }
        let watch = Watch::over_work(cx).await?;
        let report = self.brief(cx, &actor, agent.as_ref(), task).await;
        watch.close().await?;
        report
    }

    async fn brief(
        &mut self,
        cx: &StepContext,
        actor: &Actor,
        agent: Option<&Agent>,
        task: Task<'_>,
    ) -> Outcome<Report> {
        let frame = &cx.frame;
        let step = cx.step();
        let brief = Brief {
            actor,
            skill: &frame.skill,
            shared_text: frame
                .shared_text
                .get_or_try_init(|| shared_text(cx))
                .await?,
            index: cx.index,
            step,
            item: cx.item.as_ref(),
            agent,
            task,
            template_values: eval::template_values(cx),
            checks: step
                .verifies
                .iter()
                .map(|check| eval::describe(cx, check))
                .collect(),
            tests: evidence::briefing(cx).await?,
            earlier: frame.earlier_keys(cx.index),
            hook_context: &self.hook_context,
            may_overlap: step.each.as_ref().is_some_and(|each| each.parallel > 1)
                || frame.schedule().has_sibling(cx.index),
        };
        self.worker.work(&brief).await
    }
}

fn new_worker(cx: &StepContext) -> Box<dyn Worker> {
    cx.frame.workers.assign(cx.run(), cx.step())
}

/// Even `git diff` has an option that writes, and only the sandbox rules it out.
fn can_write(cx: &StepContext) -> bool {
    let rights = &cx.scope.rights;
    let is_sandboxed = || cx.run().conversation.is_none() && cx.run().sandbox(Vec::new()).is_some();
    rights.can_write() || rights.offers("Bash") && !is_sandboxed()
}

/// The shared text is the skill's, so it is rendered with the skill's rights and not with one step's.
async fn shared_text(cx: &StepContext) -> Result<String, Failure> {
    let top = cx.at(cx.graph().steps.len());
    let values = eval::template_values(&top);
    prompt::render(&cx.frame.skill, &top.actor(), &cx.graph().shared, &values).await
}
