//! The statements that a skill and a step share.

use super::{Checker, names::Env};
use crate::{
    Code, Expr, Hook, Scope,
    syntax::{Block, HookStatement},
};

/// The events that a `hook` statement can name.
pub const HOOK_EVENTS: [&str; 20] = [
    "PreToolUse",
    "PostToolUse",
    "PostToolUseFailure",
    "PostToolBatch",
    "PermissionRequest",
    "PermissionDenied",
    "Stop",
    "StopFailure",
    "StepStart",
    "StepEnd",
    "Handoff",
    "SubagentStart",
    "SubagentStop",
    "SessionStart",
    "SessionEnd",
    "Setup",
    "UserPromptSubmit",
    "UserPromptExpansion",
    "PreCompact",
    "PostCompact",
];

impl Checker<'_> {
    pub(super) fn scope(
        &mut self,
        block: &Block,
        env: &mut Env,
        time_limit: Option<Expr>,
    ) -> Scope {
        Scope {
            secrets: block.secrets.clone(),
            limits: block.limits,
            time_limit,
            writes: block
                .writes
                .iter()
                .map(|term| self.globs(term, env))
                .collect(),
            protect: block
                .protect
                .iter()
                .map(|term| self.globs(term, env))
                .collect(),
            keep: block
                .keep
                .iter()
                .map(|term| self.globs(term, env))
                .collect(),
            hooks: block
                .hooks
                .iter()
                .map(|hook| self.hook(hook, env))
                .collect(),
        }
    }

    fn hook(
        &mut self,
        HookStatement {
            event,
            matcher,
            condition,
        }: &HookStatement,
        env: &mut Env,
    ) -> Hook {
        if !HOOK_EVENTS.contains(&event.text.as_str()) {
            self.report
                .add(
                    Code::UnknownName,
                    event.span,
                    format!("`{}` is not an event", event.text),
                )
                .hint(format!("the events are: {}", HOOK_EVENTS.join(", ")))
                .suggest(&event.text, HOOK_EVENTS);
        }
        env.in_hook = true;
        let check = self.condition(&condition.test, condition.message.as_ref(), env);
        env.in_hook = false;
        Hook {
            event: event.text.clone(),
            matcher: matcher.as_ref().map(|matcher| matcher.text.clone()),
            check,
        }
    }
}
