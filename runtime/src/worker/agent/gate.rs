//! The gate that every tool call passes: hooks, rules, execute, record.

use std::{path::PathBuf, time::Instant};

use serde_json::Value;

use super::{
    Actor,
    toolbox::{Callable, addressee},
};
use crate::{
    model::{ToolCall, ToolResult},
    policy::{Access, Decision, Refusal, Rights},
    record::{Event, Failure, ToolOutcome, ToolRun},
    worker::{
        hooks::{Blocked, HookEvent, Permission, ToolUse},
        run::Outcome,
        tools::{ToolContext, ToolOutput},
    },
};

pub(super) struct Called {
    pub result: ToolResult,
    /// It was a well-formed call of a real tool, whatever came of it.
    pub was_work: bool,
    /// What hooks had to add.
    pub context: Vec<String>,
    /// The file that it read or changed.
    pub read: Option<PathBuf>,
}

/// A call whose input is valid.
pub(super) struct Prepared {
    /// None for a call that an outside agent makes itself.
    tool: Option<Callable>,
    pub name: String,
    pub id: String,
    pub started: Instant,
    input: Value,
    pub access: Access,
    /// A hook wrote the input, not the model.
    updated: bool,
    pub context: Vec<String>,
}

impl Prepared {
    pub fn new(name: String, id: &str, input: Value, access: Access) -> Self {
        let id = id.to_owned();
        let started = Instant::now();
        Self {
            tool: None,
            name,
            id,
            started,
            input,
            access,
            updated: false,
            context: Vec::new(),
        }
    }

    fn for_hooks(&self) -> ToolUse<'_> {
        ToolUse {
            name: &self.name,
            id: &self.id,
            input: &self.input,
            access: &self.access,
        }
    }

    pub fn decide(&self, rights: &Rights) -> Decision {
        rights.decide(&self.name, &self.input, &self.access)
    }

    /// Takes the input that a hook put in its place, which is checked like the model's.
    fn update(&mut self, input: Option<Value>, cx: &ToolContext) -> Result<(), Refusal> {
        let Some(mut input) = input.filter(|input| self.tool.is_some() || *input != self.input)
        else {
            return Ok(());
        };
        let invalid = |reason| Refusal {
            rule: "a hook's updatedInput".into(),
            reason,
            allow: None,
        };
        let tool = self.tool.as_ref().ok_or_else(|| {
            invalid(format!(
                "an outside agent's call can't be rewritten; make this one instead: {input}"
            ))
        })?;
        self.access = tool.prepare(&mut input, cx).map_err(invalid)?;
        (self.input, self.updated) = (input, true);
        Ok(())
    }

    pub fn subject(&self, cx: &ToolContext) -> String {
        match (&self.access, self.input["pattern"].as_str()) {
            (Access::Read(_), Some(pattern)) => pattern.to_owned(),
            (Access::Read(path) | Access::Write { path, .. }, _) => path
                .strip_prefix(&cx.root)
                .unwrap_or(path)
                .display()
                .to_string(),
            (Access::Shell { command: text, .. } | Access::Delegate(text), _) => text.clone(),
            (Access::Fetch(url), _) => url.to_string(),
            (Access::Inert | Access::Opaque, _) => String::new(),
        }
    }
}

impl Actor {
    pub(super) async fn call(&self, call: &ToolCall) -> Outcome<Called> {
        let started = Instant::now();
        let cx = self.tool_context();
        let (name, input) = addressee(call);
        let finish = |subject, outcome, output: ToolOutput| {
            let is_error = outcome != ToolOutcome::Succeeded;
            self.record_call(&call.id, name, subject, outcome, &output, started);
            ToolResult {
                call_id: call.id.clone(),
                text: output.text,
                image: output.image,
                is_error,
            }
        };

        let prepared = input.and_then(|mut input| {
            let tool = self.run.toolbox.find(&self.run, name)?;
            let access = tool.prepare(&mut input, &cx)?;
            let prepared = Prepared::new(tool.name().to_owned(), &call.id, input, access);
            Ok((
                Prepared {
                    tool: Some(tool.clone()),
                    ..prepared
                },
                tool,
            ))
        });
        let (mut prepared, tool) = match prepared {
            Ok(prepared) => prepared,
            Err(fault) => {
                let result = finish(String::new(), ToolOutcome::Failed, ToolOutput::error(fault));
                return Ok(Called {
                    result,
                    was_work: false,
                    context: Vec::new(),
                    read: None,
                });
            }
        };

        let (outcome, output) = match self.admit(&mut prepared, &cx).await? {
            Err(refusal) => (
                ToolOutcome::Refused(refusal.clone()),
                ToolOutput::error(refusal.to_string()),
            ),
            Ok(()) => {
                let output = self.execute(&tool, &mut prepared, &cx).await?;
                (
                    if output.is_error {
                        ToolOutcome::Failed
                    } else {
                        ToolOutcome::Succeeded
                    },
                    output,
                )
            }
        };
        let result = finish(prepared.subject(&cx), outcome, output);
        self.run.shared.classifier.within_limits()?;
        self.mcp_is_healthy()?;
        let read = match prepared.access {
            Access::Read(path) | Access::Write { path, .. } if !result.is_error => Some(path),
            _ => None,
        };
        Ok(Called {
            result,
            was_work: true,
            context: prepared.context,
            read,
        })
    }

    pub(super) async fn admit(
        &self,
        call: &mut Prepared,
        cx: &ToolContext,
    ) -> Result<Result<(), Refusal>, Failure> {
        let verdict = self.fire(HookEvent::PreToolUse(call.for_hooks())).await?;
        call.context.extend(verdict.context);
        if let Some(block) = verdict.block {
            self.remember_block(call, &block);
            return Ok(Err(block.for_model().into()));
        }
        if let Err(refusal) = call.update(verdict.updated_input, cx) {
            return Ok(Err(refusal));
        }
        let decision = match verdict.permission {
            Some(Permission::Allow) => call.decide(&self.rights().vouched()),
            _ => call.decide(&self.rights()),
        };
        let unless_permitted = match (decision, verdict.permission) {
            (Decision::Deny(refusal), _) => return Ok(Err(refusal)),
            (Decision::Ask(refusal), _) => refusal,
            (_, Some(Permission::Ask)) => Refusal::hook_asks(),
            (Decision::Allow, _) => return Ok(Ok(())),
            (Decision::Classify(refusal), _) => {
                let Some(refusal) = self.classify(&call.name, &call.input, refusal).await? else {
                    return Ok(Ok(()));
                };
                self.fire(HookEvent::PermissionDenied(
                    call.for_hooks(),
                    &refusal.reason,
                ))
                .await?;
                return Ok(Err(refusal));
            }
        };
        self.seek_consent(call, unless_permitted, cx).await
    }

    /// Nobody to ask means no.
    async fn seek_consent(
        &self,
        call: &mut Prepared,
        refusal: Refusal,
        cx: &ToolContext,
    ) -> Result<Result<(), Refusal>, Failure> {
        let verdict = self
            .fire(HookEvent::PermissionRequest(call.for_hooks()))
            .await?;
        if let Some(block) = verdict.block {
            return Ok(Err(block.for_model().into()));
        }
        if matches!(verdict.permission, Some(Permission::Allow)) {
            return Ok(call.update(verdict.updated_input, cx).and_then(|()| {
                match call.decide(&self.scope.rights) {
                    Decision::Deny(refusal) => Err(refusal),
                    _ => Ok(()),
                }
            }));
        }
        let subject = self
            .run
            .processes
            .masker()
            .mask(&call.subject(cx))
            .into_owned();
        Ok(match &self.run.person {
            Some(person) if person.permit(&call.name, &subject, &refusal).await => Ok(()),
            _ => Err(refusal),
        })
    }

    /// Puts the call on record before it can have an effect.
    pub(super) fn announce(&self, call: &Prepared, cx: &ToolContext) -> Result<(), Failure> {
        self.run.record(Event::ToolStarted {
            step: self.step.clone(),
            role: self.role.clone(),
            id: call.id.clone(),
            tool: call.name.clone(),
            subject: call.subject(cx),
        });
        if matches!(
            call.access,
            Access::Write { .. } | Access::Shell { .. } | Access::Opaque
        ) {
            self.run.recorder.sync()?;
        }
        Ok(())
    }

    async fn execute(
        &self,
        tool: &Callable,
        call: &mut Prepared,
        cx: &ToolContext,
    ) -> Outcome<ToolOutput> {
        self.announce(call, cx)?;
        let output = match tool {
            Callable::Plain(tool) => {
                self.in_turn(
                    (&call.name, &call.input, &call.access),
                    tool.call(call.input.clone(), cx),
                )
                .await
            }
            Callable::Own(tool) => {
                // A hook may answer for the user. The model may not.
                let answers = call.input.get("answers").filter(|_| call.updated);
                self.call_own(*tool, &call.input, answers).await?
            }
        };
        Ok(self.review(call, output).await?)
    }

    /// Lets the hooks see what came of a call.
    pub(super) async fn review(
        &self,
        call: &mut Prepared,
        mut output: ToolOutput,
    ) -> Result<ToolOutput, Failure> {
        let event = if output.is_error {
            HookEvent::PostToolUseFailure(call.for_hooks(), &output.text)
        } else {
            HookEvent::PostToolUse(call.for_hooks(), &output.response)
        };
        let verdict = self.fire(event).await?;
        call.context.extend(verdict.context);
        output.text = verdict.updated_output.unwrap_or(output.text);
        if let Some(block) = verdict.block {
            self.remember_block(call, &block);
            // The call has had its effect, but it counts as failed until the model has mended the fault.
            let verb = if block.broken { "is broken" } else { "objects" };
            output.text = format!(
                "{}\n\nThe call ran, but the hook {} {verb}:\n{}",
                output.text, block.hook, block.feedback
            );
            output.is_error = true;
        }
        Ok(output)
    }

    fn remember_block(&self, call: &Prepared, block: &Blocked) {
        if !block.broken {
            let subject = call.subject(&self.tool_context());
            self.remember(&format!(
                "A hook objected to {}({subject}): {}",
                call.name, block.reason
            ));
        }
    }

    pub(super) fn record_call(
        &self,
        id: &str,
        tool: &str,
        subject: String,
        outcome: ToolOutcome,
        output: &ToolOutput,
        started: Instant,
    ) {
        self.run.record(Event::ToolFinished(Box::new(ToolRun {
            step: self.step.clone(),
            role: self.role.clone(),
            id: id.to_owned(),
            tool: tool.to_owned(),
            subject,
            outcome,
            output: output.text.clone(),
            duration_ms: started.elapsed().as_millis() as u64,
        })));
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
