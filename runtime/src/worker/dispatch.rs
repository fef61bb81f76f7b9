//! Firing hooks for an actor, and lending them a model and the MCP servers.

use std::path::Path;

use async_trait::async_trait;
use serde_json::Value;
use skillrun_stdlib::prompts;

use super::{
    Actor,
    agent::judge,
    hooks::{HookEvent, HookServices, HookSet, Verdict},
};
use crate::{
    base::shell::invoked_files,
    record::{Event, Failure, FailureKind, HookRun},
};

/// How often in a row a Stop hook may send a model back to work, unless the variable says otherwise.
const MAX_STOP_BLOCKS: u32 = 8;
const MAX_STOP_BLOCKS_VARIABLE: &str = "CLAUDE_CODE_STOP_HOOK_BLOCK_CAP";

/// Fires one set of hooks on an actor's behalf.
pub(crate) struct Dispatcher<'a> {
    actor: &'a Actor,
    hooks: &'a HookSet,
}

impl<'a> Dispatcher<'a> {
    pub fn new(actor: &'a Actor, hooks: &'a HookSet) -> Self {
        Self { actor, hooks }
    }

    /// Fails if a hook halts the run. What a block means is for the caller to say.
    pub async fn fire(&self, event: HookEvent<'_>) -> Result<Verdict, Failure> {
        let run = &self.actor.run;
        self.require_intact_scripts(&event).await?;
        if self.hooks.listens(event.name()) {
            run.end_leftovers(&self.actor.step);
        }
        let mut verdict = run.hooks.fire(self.hooks, event, self).await;
        for message in verdict.messages.drain(..) {
            run.recorder.notice(message);
        }
        if verdict.block.as_ref().is_some_and(|block| block.broken) {
            // A hook that broke for want of a budget or a server is not the fault to report.
            self.actor.meter().require_within()?;
            run.require_mcp()?;
        }
        match verdict.halt.take() {
            Some(reason) => Err(Failure::new(
                FailureKind::Halted,
                format!("a hook stopped the run: {reason}"),
            )),
            None => Ok(verdict),
        }
    }

    /// Gives the context that the hooks added. A block is a failure of this kind.
    pub async fn fire_or_fail(
        &self,
        event: HookEvent<'_>,
        kind: FailureKind,
    ) -> Result<Vec<String>, Failure> {
        unless_blocked(self.fire(event).await?, kind)
    }

    /// Fires Stop or SubagentStop, and gives what a hook wants repaired. It has blocked `earlier` times running;
    /// at its cap, that is a failure of the kind `at_cap`.
    pub async fn fire_stop(
        &self,
        event: HookEvent<'_>,
        earlier: u32,
        at_cap: FailureKind,
    ) -> Result<Option<Failure>, Failure> {
        let verdict = self.fire(event).await?;
        let feedback = verdict
            .block
            .as_ref()
            .map(|block| block.feedback.clone())
            .unwrap_or_default();
        let block = match unless_blocked(verdict, FailureKind::Refused) {
            Ok(_) => return Ok(None),
            Err(block) if block.kind == FailureKind::Refused => block,
            Err(broken) => return Err(broken),
        };
        let configured = self.actor.run.processes.var(MAX_STOP_BLOCKS_VARIABLE);
        let cap = configured
            .and_then(|cap| cap.trim().parse().ok())
            .unwrap_or(MAX_STOP_BLOCKS);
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
    async fn require_intact_scripts(&self, event: &HookEvent<'_>) -> Result<(), Failure> {
        let run = &self.actor.run;
        let commands = self.hooks.commands_for(event, &run.project.host.workspace);
        let scripts: Vec<_> = commands
            .iter()
            .flat_map(|command| invoked_files(command))
            .collect();
        if scripts.is_empty() {
            return Ok(());
        }
        // A script may load the files beside it.
        let is_loaded = |path: &Path, script: &Path| {
            script == path
                || script
                    .parent()
                    .is_some_and(|dir| dir != Path::new("") && path.starts_with(dir))
        };
        for (_, seal) in run.recorder.read(|state| state.ledger.open_seals()) {
            let mut changed = run.files.compare(&seal).await?.breaches;
            changed.retain(|change| {
                scripts
                    .iter()
                    .any(|script| is_loaded(change.path.as_ref(), script))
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
}

fn unless_blocked(verdict: Verdict, kind: FailureKind) -> Result<Vec<String>, Failure> {
    let Some(block) = verdict.block else {
        return Ok(verdict.context);
    };
    let failure = if block.broken {
        Failure::new(
            FailureKind::Halted,
            format!("the hook {} is broken", block.hook),
        )
    } else {
        Failure::new(kind, format!("blocked by the hook {}", block.hook))
    };
    Err(failure.with_output(block.reason))
}

#[async_trait]
impl HookServices for Dispatcher<'_> {
    async fn judge(
        &self,
        prompt: &str,
        model: Option<&str>,
        with_tools: bool,
    ) -> Result<(bool, String), String> {
        if self.actor.for_hook {
            return Ok((true, String::new()));
        }
        let mut actor = self.actor.clone();
        actor.for_hook = true;
        let judgement =
            judge::decide(&actor, prompts::HOOK, prompt.to_owned(), model, with_tools).await;
        judgement
            .map(|judgement| (judgement.holds, judgement.reason))
            .map_err(|failure| failure.message)
    }

    async fn mcp(&self, server: &str, tool: &str, input: Value) -> Result<String, String> {
        let run = &self.actor.run;
        let output = run
            .mcp
            .call(server, tool, input, &run.processes)
            .await
            .map_err(|error| error.to_string())?;
        if output.is_error {
            Err(output.text)
        } else {
            Ok(output.text)
        }
    }

    fn record(&self, hook: HookRun) {
        self.actor.run.record(Event::HookRan {
            step: Some(self.actor.step.clone()),
            hook,
        });
    }
}
