//! Firing hooks, and lending them a model and the MCP servers.

use async_trait::async_trait;
use serde_json::Value;

use super::Actor;
use crate::{
    hooks::{HookEvent, HookRun, HookServices, HookSet, Verdict},
    record::{Event, Failure, FailureKind},
    run::Budget,
};

impl Actor {
    pub async fn fire(&self, event: HookEvent<'_>) -> Result<Verdict, Failure> {
        self.fire_in(&self.scope.hooks, event).await
    }

    /// Fails if a hook halts the run. What a block means is for the caller to say.
    pub async fn fire_in(&self, hooks: &HookSet, event: HookEvent<'_>) -> Result<Verdict, Failure> {
        let mut verdict = self.run.hooks.fire(hooks, event, self).await;
        verdict.messages.drain(..).for_each(|message| self.run.recorder.notice(message));
        if verdict.block.as_ref().is_some_and(|block| block.broken) {
            // A hook that broke for want of a budget or a server is not the fault to report.
            self.run.recorder.read(|state| {
                self.scope.budgets.iter().try_for_each(|budget| Budget::settle(budget, state))
            })?;
            self.mcp_is_healthy()?;
        }
        match verdict.halt.take() {
            Some(reason) => {
                Err(Failure::new(FailureKind::Halted, format!("a hook stopped the run: {reason}")))
            }
            None => Ok(verdict),
        }
    }

    pub(super) fn mcp_is_healthy(&self) -> Result<(), Failure> {
        self.run
            .mcp
            .failure()
            .map_or(Ok(()), |error| Err(Failure::new(FailureKind::Service, error.to_string())))
    }
}

/// The context that the hooks added, or their block as a failure of this kind.
pub(crate) fn heed(verdict: Verdict, kind: FailureKind) -> Result<Vec<String>, Failure> {
    match verdict.block {
        None => Ok(verdict.context),
        Some(block) if block.broken => {
            Err(Failure::new(FailureKind::Halted, format!("the hook {} is broken", block.hook))
                .with_output(block.reason))
        }
        Some(block) => {
            Err(Failure::new(kind, format!("blocked by the hook {}", block.hook)).with_output(block.reason))
        }
    }
}

#[async_trait]
impl HookServices for Actor {
    async fn judge(
        &self,
        prompt: &str,
        model: Option<&str>,
        with_tools: bool,
    ) -> Result<(bool, String), String> {
        if self.for_hook {
            return Ok((true, String::new()));
        }
        let actor = Actor { for_hook: true, ..self.clone() };
        let judgement =
            actor.consult(skillrun_stdlib::prompts::HOOK, prompt.to_owned(), model, with_tools).await;
        judgement.map(|judgement| (judgement.holds, judgement.reason)).map_err(|failure| failure.message)
    }

    async fn mcp(&self, server: &str, tool: &str, input: Value) -> Result<String, String> {
        let output = self
            .run
            .mcp
            .call(server, tool, input, &self.run.processes)
            .await
            .map_err(|error| error.to_string())?;
        if output.is_error { Err(output.text) } else { Ok(output.text) }
    }

    fn record(&self, hook: HookRun) {
        self.run.record(Event::HookRan { step: Some(self.step.clone()), hook });
    }
}
