//! Who makes a call, and the limits that hold for them.

use std::sync::Arc;

use super::{
    agent::Seats,
    dispatch::Dispatcher,
    run::{Meter, Run, Scope},
    tools::{ShellDirectory, ShellState, ToolContext},
};
use crate::{
    model::{Model, Role},
    policy::Rights,
    record::{Failure, StepKey},
    system::{blocking::unblock, sandbox::Sandbox},
};

/// A step, a subagent or a judge, with the limits that hold for it.
#[derive(Clone)]
pub(crate) struct Actor {
    pub run: Arc<Run>,
    pub scope: Arc<Scope>,
    pub step: StepKey,
    pub(super) role: Role,
    /// How many subagents deep it is.
    pub(super) depth: usize,
    /// It works for a hook, so the hooks that need a model don't fire for it.
    pub(super) for_hook: bool,
    pub(super) seats: Seats,
    shell: Arc<ShellState>,
    pub(super) directory: ShellDirectory,
}

impl Actor {
    /// `shell` lets it find the background commands of the steps before it.
    pub fn new(run: Arc<Run>, scope: Arc<Scope>, step: StepKey, shell: Arc<ShellState>) -> Self {
        Self {
            run,
            scope,
            step,
            role: Role::Worker,
            depth: 0,
            for_hook: false,
            seats: Seats::default(),
            shell,
            directory: ShellDirectory::default(),
        }
    }

    /// Someone who works for this actor, in a shell of their own.
    pub(super) fn helper(&self, role: Role, scope: Scope) -> Self {
        Self {
            role,
            scope: Arc::new(scope),
            shell: Arc::default(),
            ..self.clone()
        }
    }

    pub fn hooks(&self) -> Dispatcher<'_> {
        Dispatcher::new(self, &self.scope.hooks)
    }

    pub(super) fn meter(&self) -> Meter<'_> {
        Meter {
            recorder: &self.run.recorder,
            budgets: &self.scope.budgets,
            step: &self.step,
            role: &self.role,
        }
    }

    /// The model of this name, or else its own.
    pub(super) fn model(&self, name: Option<&str>) -> Result<Arc<dyn Model>, Failure> {
        self.run
            .router
            .pick(name.or(self.scope.model.as_deref()), &self.scope.budgets)
    }

    /// Its scope's rights, and reading the folders of the skills that were loaded as text.
    pub(super) fn rights(&self) -> Rights {
        let loaded = self.run.shared.loaded_skill_dirs.lock();
        loaded
            .iter()
            .fold(self.scope.rights.clone(), |rights, dir| rights.reading(dir))
    }

    /// Keeps what a check or a hook caught, to show the same step in later runs.
    pub fn remember(&self, failure: &str) {
        let text = self.run.processes.masker().mask(failure);
        let step = self.step.id();
        if let Err(error) = self
            .run
            .memory
            .record_failure(&self.scope.skill, step, &text)
        {
            self.run
                .recorder
                .notice(format!("a failure could not be remembered: {error}"));
        }
    }

    fn sandbox(&self) -> Option<Arc<Sandbox>> {
        let rights = &self.scope.rights;
        let writable = rights.can_write().then(|| rights.writable_dirs());
        self.run.sandbox(writable.unwrap_or_default())
    }

    /// Sets up the sandbox for its shell, if it has one.
    pub(super) async fn prepare_shell(&self) {
        let sandbox = self.scope.rights.offers("Bash").then(|| self.sandbox());
        if let Some(sandbox) = sandbox.flatten().filter(|it| !it.is_prepared()) {
            unblock(move || sandbox.prepare()).await.ok();
        }
    }

    pub(super) fn tool_context(&self) -> ToolContext {
        let rights = &self.scope.rights;
        let readable = rights.clone();
        let fetchable = rights.clone();
        let runnable = rights.clone();
        ToolContext {
            root: self.scope.root.clone(),
            shell: self.shell.clone(),
            directory: self.directory.clone(),
            processes: self.run.processes.clone(),
            sandbox: self.sandbox(),
            spill: self.run.spill_dir(),
            show_output: self.run.show_output(&self.step),
            may_read: Arc::new(move |path| readable.may_read(path)),
            opened_for: Arc::new(move |command| runnable.opened_for(command)),
            names_host: Arc::new(move |url| fetchable.names_host(url)),
        }
    }
}
