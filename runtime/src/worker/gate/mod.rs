//! The gate that every tool call passes, whoever makes it: hooks and rules before, hooks and the record after.

mod call;
mod classifier;

pub(crate) use self::{call::Call, classifier::Classifier};
use super::{
    Actor,
    hooks::{Blocked, HookEvent, Permission},
    live,
    tools::{ToolContext, ToolOutput},
};
use crate::{
    policy::{Access, Decision, Refusal},
    record::{Event, Failure, ToolOutcome, ToolRun},
};

/// The gate as one actor meets it. A call goes through `admit`, `announce`, `review` and `record`, in that order.
pub(crate) struct Gate<'a> {
    actor: &'a Actor,
    pub tools: ToolContext,
}

/// Whether a call may be made.
type Admission = Result<(), Refusal>;

/// What the hooks and the rules say of a call, before anyone is asked.
pub(crate) enum Screening {
    Allowed,
    Refused(Refusal),
    /// Without consent it is refused with this.
    NeedsConsent(Refusal),
}

impl<'a> Gate<'a> {
    pub fn new(actor: &'a Actor) -> Self {
        Self {
            actor,
            tools: actor.tool_context(),
        }
    }

    /// Asks the hooks, the rules and perhaps a person. A failure stops the work, and not just this call.
    pub async fn admit(&self, call: &mut Call) -> Result<Admission, Failure> {
        match self.screen(call).await? {
            Screening::Allowed => Ok(Ok(())),
            Screening::Refused(refusal) => Ok(Err(refusal)),
            Screening::NeedsConsent(refusal) => self.ask_permission(call, refusal).await,
        }
    }

    /// As [`Self::admit`], for a host, which asks its person itself.
    pub async fn screen(&self, call: &mut Call) -> Result<Screening, Failure> {
        let hooks = self.actor.hooks();
        let verdict = hooks.fire(HookEvent::PreToolUse(call.for_hooks())).await?;
        call.context.extend(verdict.context);
        if let Some(block) = verdict.block {
            self.remember_block(call, &block);
            return Ok(Screening::Refused(block.for_model().into()));
        }
        if let Err(refusal) = call.rewrite(verdict.updated_input, &self.tools) {
            return Ok(Screening::Refused(refusal));
        }
        // A hook's `allow` only says that the hook does not object.
        let decision = call.decide(&self.actor.rights());
        let unless_permitted = match (decision, verdict.permission) {
            (Decision::Deny(refusal), _) => return Ok(Screening::Refused(refusal)),
            (Decision::Ask(refusal), Some(Permission::Ask)) if refusal.is_for_want_of_a_grant() => {
                Refusal::hook_asks()
            }
            (Decision::Ask(refusal), _) => refusal,
            (_, Some(Permission::Ask)) => Refusal::hook_asks(),
            (Decision::Allow, _) => return Ok(Screening::Allowed),
            (Decision::Classify(refusal), _) => {
                let classifier = &self.actor.run.shared.classifier;
                let Some(reason) = classifier.objection(self.actor, call).await? else {
                    return Ok(Screening::Allowed);
                };
                hooks
                    .fire(HookEvent::PermissionDenied(call.for_hooks(), &reason))
                    .await?;
                return Ok(Screening::Refused(Refusal {
                    rule: "auto mode".into(),
                    reason,
                    ..refusal
                }));
            }
        };
        Ok(Screening::NeedsConsent(unless_permitted))
    }

    /// Puts the call on record before it can have an effect.
    pub fn announce(&self, call: &Call) -> Result<(), Failure> {
        let Actor {
            run, step, role, ..
        } = self.actor;
        run.record(Event::ToolStarted {
            step: step.clone(),
            role: role.clone(),
            id: call.id.clone(),
            tool: call.name.clone(),
            subject: self.subject(call),
        });
        if let Access::Write { path, .. } = &call.access
            && let Some(text) = live::text_to_show(self.actor, path)
        {
            call.text_before.get_or_init(|| text);
        }
        if matches!(
            call.access,
            Access::Write { .. } | Access::Shell { .. } | Access::Opaque
        ) {
            run.recorder.sync()?;
        }
        Ok(())
    }

    /// Lets the hooks see what came of a call.
    pub async fn review(
        &self,
        call: &mut Call,
        mut output: ToolOutput,
    ) -> Result<ToolOutput, Failure> {
        let event = if output.is_error {
            HookEvent::PostToolUseFailure(call.for_hooks(), &output.text)
        } else {
            HookEvent::PostToolUse(call.for_hooks(), &output.response)
        };
        let verdict = self.actor.hooks().fire(event).await?;
        call.context.extend(verdict.context);
        output.text = verdict.updated_output.unwrap_or(output.text);
        if let Some(block) = verdict.block {
            self.remember_block(call, &block);
            // The call has had its effect, but it counts as failed until the model has repaired the fault.
            let verb = if block.broken { "is broken" } else { "objects" };
            output.text = format!(
                "{}\n\nThe call ran, but the hook {} {verb}:\n{}",
                output.text, block.hook, block.feedback
            );
            output.is_error = true;
        }
        Ok(output)
    }

    /// Records how a call ended. Fails if the run should not go on after it.
    pub fn record(
        &self,
        call: &Call,
        outcome: ToolOutcome,
        output: &ToolOutput,
    ) -> Result<(), Failure> {
        let Actor {
            run, step, role, ..
        } = self.actor;
        if let (Access::Write { path, .. }, Some(before)) = (&call.access, call.text_before.get()) {
            live::show_edit(self.actor, path, before);
        }
        run.record(Event::ToolFinished(Box::new(ToolRun {
            step: step.clone(),
            role: role.clone(),
            id: call.id.clone(),
            tool: call.name.clone(),
            subject: self.subject(call),
            outcome,
            is_inconclusive: output.is_inconclusive,
            output: output.text.clone(),
            duration_ms: call.started.elapsed().as_millis() as u64,
        })));
        run.shared.classifier.require_within_limits()?;
        run.require_mcp()
    }

    pub fn subject(&self, call: &Call) -> String {
        call.subject(&self.tools.root)
    }

    /// Nobody to ask means no.
    async fn ask_permission(
        &self,
        call: &mut Call,
        refusal: Refusal,
    ) -> Result<Admission, Failure> {
        let verdict = self
            .actor
            .hooks()
            .fire(HookEvent::PermissionRequest(call.for_hooks()))
            .await?;
        if let Some(block) = verdict.block {
            return Ok(Err(block.for_model().into()));
        }
        if !matches!(verdict.permission, Some(Permission::Allow)) {
            return Ok(self
                .actor
                .run
                .permit(&call.name, &call.proposal(&self.tools.root), refusal)
                .await);
        }
        let rewritten = call.rewrite(verdict.updated_input, &self.tools);
        Ok(
            rewritten.and_then(|()| match call.decide(&self.actor.scope.rights) {
                Decision::Deny(refusal) => Err(refusal),
                _ => Ok(()),
            }),
        )
    }

    fn remember_block(&self, call: &Call, block: &Blocked) {
        if !block.broken {
            self.actor.remember(&format!(
                "A hook objected to {}({}): {}",
                call.name,
                self.subject(call),
                block.reason
            ));
        }
    }
}

impl From<Blocked> for Refusal {
    fn from(block: Blocked) -> Self {
        let kind = if block.broken { "broken hook" } else { "hook" };
        Self {
            rule: format!("the {kind} {}", block.hook),
            reason: block.reason,
            allow: None,
        }
    }
}

impl Refusal {
    pub(crate) fn hook_asks() -> Self {
        Self {
            rule: "a PreToolUse hook".into(),
            reason: "it asks for a person's consent".into(),
            allow: None,
        }
    }
}
