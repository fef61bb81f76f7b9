//! Firing hooks, and lending them a model and the MCP servers.

use std::path::Path;

use async_trait::async_trait;
use serde_json::Value;

use super::Actor;
use crate::{
    base::shell::invoked_files,
    record::{Event, Failure, FailureKind, HookRun},
    worker::{
        hooks::{HookEvent, HookServices, HookSet, Verdict},
        run::Budget,
    },
};

/// How often in a row a Stop hook may send a model back to work, unless the variable says otherwise.
const STOP_BLOCKS: (u32, &str) = (8, "CLAUDE_CODE_STOP_HOOK_BLOCK_CAP");

impl Actor {
    pub async fn fire(&self, event: HookEvent<'_>) -> Result<Verdict, Failure> {
        self.fire_in(&self.scope.hooks, event).await
    }

    /// Fails if a hook halts the run. What a block means is for the caller to say.
    pub async fn fire_in(&self, hooks: &HookSet, event: HookEvent<'_>) -> Result<Verdict, Failure> {
        self.check_hook_scripts(hooks, &event)?;
        if hooks.listens(event.name()) {
            self.run.end_leftovers(&self.step);
        }
        let mut verdict = self.run.hooks.fire(hooks, event, self).await;
        verdict
            .messages
            .drain(..)
            .for_each(|message| self.run.recorder.notice(message));
        if verdict.block.as_ref().is_some_and(|block| block.broken) {
            // A hook that broke for want of a budget or a server is not the fault to report.
            self.run.recorder.read(|state| {
                self.scope
                    .budgets
                    .iter()
                    .try_for_each(|budget| Budget::settle(budget, state))
            })?;
            self.mcp_is_healthy()?;
        }
        match verdict.halt.take() {
            Some(reason) => Err(Failure::new(
                FailureKind::Halted,
                format!("a hook stopped the run: {reason}"),
            )),
            None => Ok(verdict),
        }
    }

    /// What a Stop or SubagentStop hook wants mended, after it has blocked `earlier` times running.
    /// At its cap, that is a failure of this kind.
    pub fn objection(
        &self,
        verdict: Verdict,
        earlier: u32,
        at_cap: FailureKind,
    ) -> Result<Option<Failure>, Failure> {
        let feedback = verdict
            .block
            .as_ref()
            .map(|block| block.feedback.clone())
            .unwrap_or_default();
        let block = match heed(verdict, FailureKind::Refused) {
            Ok(_) => return Ok(None),
            Err(block) if block.kind == FailureKind::Refused => block,
            Err(broken) => return Err(broken),
        };
        let cap = self
            .run
            .processes
            .var(STOP_BLOCKS.1)
            .and_then(|cap| cap.trim().parse().ok())
            .unwrap_or(STOP_BLOCKS.0);
        if cap != 0 && earlier >= cap {
            return Err(Failure {
                message: format!("{block}, {earlier} times running"),
                kind: at_cap,
                ..block
            });
        }
        Ok(Some(block.with_output(feedback)))
    }

    /// Hooks run outside the sandbox and before the step's files are compared with its seal. One whose script
    /// the model's shell has changed would let anything through, so it must not start.
    fn check_hook_scripts(&self, hooks: &HookSet, event: &HookEvent<'_>) -> Result<(), Failure> {
        let commands = hooks.commands_for(event, &self.run.project.host.workspace);
        let scripts: Vec<_> = commands
            .iter()
            .flat_map(|command| invoked_files(command))
            .collect();
        if scripts.is_empty() {
            return Ok(());
        }
        let seals: Vec<_> = self.run.recorder.read(|state| {
            state
                .steps
                .values()
                .filter_map(|step| step.progress.seal.clone())
                .collect()
        });
        // A script may load the files beside it.
        let is_beside = |path: &Path, script: &Path| {
            script
                .parent()
                .is_some_and(|dir| dir != Path::new("") && path.starts_with(dir))
        };
        for seal in seals {
            let mut changed = self.run.snapshots.breaches(&seal)?;
            changed.retain(|change| {
                scripts.iter().any(|script| {
                    script == Path::new(&change.path) || is_beside(change.path.as_ref(), script)
                })
            });
            if !changed.is_empty() {
                let list: Vec<_> = changed.iter().map(ToString::to_string).collect();
                return Err(
                    Failure::new(FailureKind::Protection, "the files of a hook changed")
                        .with_output(list.join("\n")),
                );
            }
        }
        Ok(())
    }

    pub(super) fn mcp_is_healthy(&self) -> Result<(), Failure> {
        self.run.mcp.failure().map_or(Ok(()), |error| {
            Err(Failure::new(FailureKind::Service, error.to_string()))
        })
    }
}

/// The context that the hooks added, or their block as a failure of this kind.
pub(crate) fn heed(verdict: Verdict, kind: FailureKind) -> Result<Vec<String>, Failure> {
    match verdict.block {
        None => Ok(verdict.context),
        Some(block) if block.broken => Err(Failure::new(
            FailureKind::Halted,
            format!("the hook {} is broken", block.hook),
        )
        .with_output(block.reason)),
        Some(block) => Err(
            Failure::new(kind, format!("blocked by the hook {}", block.hook))
                .with_output(block.reason),
        ),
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
        let actor = Actor {
            for_hook: true,
            ..self.clone()
        };
        let judgement = actor
            .consult(
                skillrun_stdlib::prompts::HOOK,
                prompt.to_owned(),
                model,
                with_tools,
            )
            .await;
        judgement
            .map(|judgement| (judgement.holds, judgement.reason))
            .map_err(|failure| failure.message)
    }

    async fn mcp(&self, server: &str, tool: &str, input: Value) -> Result<String, String> {
        let output = self
            .run
            .mcp
            .call(server, tool, input, &self.run.processes)
            .await
            .map_err(|error| error.to_string())?;
        if output.is_error {
            Err(output.text)
        } else {
            Ok(output.text)
        }
    }

    fn record(&self, hook: HookRun) {
        self.run.record(Event::HookRan {
            step: Some(self.step.clone()),
            hook,
        });
    }
}
