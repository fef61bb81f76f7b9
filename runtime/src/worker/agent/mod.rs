//! A model at work: its conversation, its tools, and the gate that every call passes.
//!
//! Nothing here knows the order of steps, or runs a check.

mod classifier;
mod compact;
mod crew;
mod delegate;
mod gate;
mod history;
mod hooking;
mod judge;
mod outside;
mod own_tools;
mod request;
mod thread;
mod toolbox;
mod turn;
mod worker;

use std::sync::Arc;

pub(crate) use self::{
    classifier::Classifier, history::call_log, hooking::heed, thread::Thread, toolbox::Toolbox,
    worker::Assignment,
};
use crate::{
    model::Role,
    policy::Rights,
    record::StepKey,
    worker::{
        run::{Run, Scope},
        tools::{ShellState, ToolContext},
    },
};

/// Whoever acts: a step, a subagent or a judge, with the limits that hold for it.
#[derive(Clone)]
pub(crate) struct Actor {
    pub run: Arc<Run>,
    pub scope: Arc<Scope>,
    pub step: StepKey,
    role: Role,
    /// How many subagents deep it is.
    depth: usize,
    /// It works for a hook, so the hooks that need a model don't fire for it.
    for_hook: bool,
    shell: Arc<ShellState>,
    /// Its places among subagents that work at once, outermost first.
    seats: Vec<crew::Seat>,
}

impl Actor {
    pub fn new(run: Arc<Run>, scope: Arc<Scope>, step: StepKey) -> Self {
        let (shell, seats) = Default::default();
        Self {
            run,
            scope,
            step,
            role: Role::Worker,
            depth: 0,
            for_hook: false,
            shell,
            seats,
        }
    }

    /// Lets it find the background commands of the steps before it.
    pub fn with_shell(self, shell: Arc<ShellState>) -> Self {
        Self { shell, ..self }
    }

    /// Someone who works for this actor, in a shell of their own.
    fn helper(&self, role: Role, scope: Scope) -> Self {
        Self {
            role,
            scope: Arc::new(scope),
            shell: Arc::default(),
            ..self.clone()
        }
    }

    /// Its scope's rights, and reading the folders of the skills that were loaded as text.
    fn rights(&self) -> Rights {
        let loaded = self.run.shared.loaded_skill_dirs.lock();
        loaded
            .iter()
            .fold(self.scope.rights.clone(), |rights, dir| rights.reading(dir))
    }

    /// Keeps what a check or a hook caught, to show the same step in later runs.
    pub fn remember(&self, failure: &str) {
        let text = self.run.processes.masker().mask(failure);
        let step = self.step.ids().last();
        if let Err(error) =
            self.run
                .memory
                .record_failure(&self.scope.skill, step.unwrap_or_default(), &text)
        {
            self.run
                .recorder
                .notice(format!("a failure could not be remembered: {error}"));
        }
    }

    fn tool_context(&self) -> ToolContext {
        let rights = &self.scope.rights;
        let readable = rights.clone();
        let fetchable = rights.clone();
        ToolContext {
            root: self.scope.root.clone(),
            shell: self.shell.clone(),
            processes: self.run.processes.clone(),
            sandbox: self.run.sandbox(if rights.can_write() {
                rights.writable_dirs()
            } else {
                Vec::new()
            }),
            spill: self.run.spill_dir(),
            may_read: Arc::new(move |path| readable.may_read(path)),
            names_host: Arc::new(move |url| fetchable.names_host(url)),
        }
    }
}
