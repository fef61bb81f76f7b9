//! Firing hooks for an actor, and what their verdict means for its work.

use std::path::Path;

use super::{
    Actor,
    hooks::{Blocked, HookEvent, HookSet, Verdict},
};
use crate::{
    base::shell::invoked_files,
    record::{Failure, FailureKind},
    system::workspace::Change,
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
        let mut verdict = run.hooks.fire(self.hooks, event, self.actor).await;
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
        let verdict = self.fire(event).await?;
        match verdict.block {
            Some(block) => Err(failure_of(&block, kind)),
            None => Ok(verdict.context),
        }
    }

    /// Fires Stop or SubagentStop, and gives what a hook wants repaired. It has blocked `earlier` times running;
    /// at its cap, that is a failure of the kind `at_cap`.
    pub async fn fire_stop(
        &self,
        event: HookEvent<'_>,
        earlier: u32,
        at_cap: FailureKind,
    ) -> Result<Option<Failure>, Failure> {
        let Some(block) = self.fire(event).await?.block else {
            return Ok(None);
        };
        let failure = failure_of(&block, FailureKind::Refused);
        if block.broken {
            return Err(failure);
        }
        let configured = self.actor.run.processes.var(MAX_STOP_BLOCKS_VARIABLE);
        let cap = configured
            .and_then(|cap| cap.trim().parse().ok())
            .unwrap_or(MAX_STOP_BLOCKS);
        if cap != 0 && earlier >= cap {
            return Err(Failure {
                message: format!("{failure}, {earlier} times running"),
                kind: at_cap,
                ..failure
            });
        }
        Ok(Some(failure.with_output(block.feedback)))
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
        let is_loaded = |change: &Change| {
            let path = Path::new(&change.path);
            let is_beside = |dir: &Path| dir != Path::new("") && path.starts_with(dir);
            scripts
                .iter()
                .any(|it| it == path || it.parent().is_some_and(is_beside))
        };
        for (_, seal) in run.recorder.read(|state| state.ledger.open_seals()) {
            let breaches = run.files.compare(&seal).await?.breaches.into_iter();
            let changed: Vec<_> = breaches
                .filter(is_loaded)
                .map(|it| it.to_string())
                .collect();
            if !changed.is_empty() {
                let failure = Failure::new(FailureKind::Protection, "the files of a hook changed");
                return Err(failure.with_output(changed.join("\n")));
            }
        }
        Ok(())
    }
}

fn failure_of(block: &Blocked, kind: FailureKind) -> Failure {
    let hook = &block.hook;
    let failure = match block.broken {
        true => Failure::new(FailureKind::Halted, format!("the hook {hook} is broken")),
        false => Failure::new(kind, format!("blocked by the hook {hook}")),
    };
    failure.with_output(block.reason.clone())
}
