//! A place in a run: one step or item of one skill, with what is in force there.

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::Value;
use skillrun_grammar::{self as grammar, Check, Expr, Limits, Span, Step, StepIndex};

use super::{eval::Tested, frame::Frame, schedule::step_at, start::survey};
use crate::{
    record::{Failure, Progress, StepEnd, StepKey, Values},
    worker::{
        agent::Actor,
        hooks::{HookCheck, HookSet},
        run::{Budget, Run, Scope, frontmatter_hooks},
    },
};

#[derive(Clone)]
pub(super) struct Site {
    pub frame: Arc<Frame>,
    /// What is in force throughout the skill.
    skill_scope: Arc<Scope>,
    pub scope: Arc<Scope>,
    pub index: StepIndex,
    pub key: StepKey,
    /// The value of the `for` item.
    pub item: Option<Value>,
}

impl Site {
    /// The top of a skill. It stands at the exit protocol, which sees what the skill as a whole sees.
    pub fn of_skill(frame: Frame, outer: &Scope) -> Result<Self, Failure> {
        let mut scope = outer.for_skill(&frame.file, &frame.graph, true)?;
        let declared = &frame.graph.scope;
        add_secrets_and_budget(&mut scope, declared, frame.caller.clone());
        let index = frame.graph.steps.len();
        let key = StepKey::new(frame.caller.as_ref(), grammar::EXIT_ID);
        let scope = Arc::new(scope);
        let site = Self {
            frame: Arc::new(frame),
            skill_scope: scope.clone(),
            scope,
            index,
            key,
            item: None,
        };
        let hooks = site.add_hooks(&site.scope.hooks, &site.frame.graph.scope)?;
        Ok(site.with_skill_scope(Scope {
            hooks,
            ..(*site.scope).clone()
        }))
    }

    /// The top of a skill, with its `protect` and `writes` worked out. They may run commands, so this is a step apart.
    pub async fn with_skill_protection(&self) -> Result<Self, Failure> {
        Ok(self.with_skill_scope(self.add_protection(&self.frame.graph.scope).await?))
    }

    /// Another step of the same skill.
    pub fn at(&self, index: StepIndex) -> Self {
        let step = step_at(&self.frame.graph, index);
        let key = StepKey::new(self.frame.caller.as_ref(), &step.id);
        let mut scope = (*self.skill_scope).clone();
        add_secrets_and_budget(&mut scope, &step.scope, Some(key.clone()));
        Self {
            scope: Arc::new(scope),
            index,
            key,
            item: None,
            ..self.clone()
        }
    }

    /// The items of a `for` step that has been entered, or else the step itself.
    pub fn units(&self) -> Vec<Self> {
        let Some(items) = self.progress(|progress| progress.items.clone()) else {
            return vec![self.clone()];
        };
        let site = |(position, item)| Self {
            key: self.key.item(position),
            item: Some(item),
            ..self.clone()
        };
        items.into_iter().enumerate().map(site).collect()
    }

    /// This step or item with the rest of its block in force: hooks, protection, and who may do what.
    pub async fn equipped(&self) -> Result<Self, Failure> {
        let step = self.step();
        let mut scope = self.add_protection(&step.scope).await?;
        scope.hooks = self.add_hooks(&scope.hooks, &step.scope)?;
        let scope =
            survey::worker_scope(&self.run().project.catalog, &scope, &self.frame.graph, step)?;
        Ok(self.with_scope(scope))
    }

    pub fn with_scope(&self, scope: Scope) -> Self {
        Self {
            scope: Arc::new(scope),
            ..self.clone()
        }
    }

    /// The hooks of the skill itself, without those around it.
    pub fn skill_hooks(&self) -> Result<HookSet, Failure> {
        let hooks = frontmatter_hooks(
            &self.scope.hooks.emptied(),
            &self.frame.file,
            &self.frame.graph,
        )?;
        self.add_hooks(&hooks, &self.frame.graph.scope)
    }

    /// The hooks of the step itself.
    pub fn step_hooks(&self) -> Result<HookSet, Failure> {
        self.add_hooks(&self.scope.hooks.emptied(), &self.step().scope)
    }

    pub fn run(&self) -> &Arc<Run> {
        &self.frame.run
    }

    pub fn step(&self) -> &Step {
        step_at(&self.frame.graph, self.index)
    }

    pub fn is_exit(&self) -> bool {
        self.index == self.frame.graph.steps.len()
    }

    pub fn actor(&self) -> Actor {
        Actor::new(self.run().clone(), self.scope.clone(), self.key.clone())
            .with_shell(self.frame.shell.clone())
    }

    pub fn progress<T>(&self, look: impl FnOnce(&Progress) -> T) -> T {
        self.run().progress(&self.key, look)
    }

    pub fn end(&self) -> Option<StepEnd> {
        self.run()
            .recorder
            .read(|state| state.step_end(&self.key).cloned())
    }

    pub fn line(&self, span: Span) -> usize {
        self.frame.graph.source.line(span)
    }

    fn with_skill_scope(&self, scope: Scope) -> Self {
        let scope = Arc::new(scope);
        Self {
            skill_scope: scope.clone(),
            scope,
            ..self.clone()
        }
    }

    async fn add_protection(&self, declared: &grammar::Scope) -> Result<Scope, Failure> {
        let mut scope = (*self.scope).clone();
        scope
            .protection
            .protect
            .extend(self.globs(&declared.protect).await?);
        if !declared.writes.is_empty() {
            scope
                .protection
                .writes
                .push(self.globs(&declared.writes).await?);
        }
        Ok(scope)
    }

    async fn globs(&self, exprs: &[Expr]) -> Result<Vec<String>, Failure> {
        let mut globs = Vec::new();
        for expr in exprs {
            globs.extend(super::eval::texts(&self.value(expr, &Values::new()).await?));
        }
        Ok(globs)
    }

    fn add_hooks(&self, base: &HookSet, declared: &grammar::Scope) -> Result<HookSet, Failure> {
        declared.hooks.iter().try_fold(base.clone(), |hooks, hook| {
            let check = Arc::new(ExpressionHook {
                site: self.clone(),
                check: hook.check.clone(),
            });
            hooks
                .with_check(
                    hook.check.text.clone(),
                    &hook.event,
                    hook.matcher.as_deref(),
                    check,
                )
                .map_err(Failure::error)
        })
    }
}

fn add_secrets_and_budget(scope: &mut Scope, declared: &grammar::Scope, step: Option<StepKey>) {
    scope
        .secrets
        .extend(declared.secrets.iter().map(|secret| secret.name.clone()));
    if declared.limits != Limits::default() {
        scope.budgets.push(Budget {
            step,
            limits: declared.limits,
        });
    }
}

/// The body of a `hook` statement.
struct ExpressionHook {
    site: Site,
    check: Check,
}

#[async_trait]
impl HookCheck for ExpressionHook {
    async fn holds(&self, event: &Value) -> Result<Option<String>, String> {
        match self
            .site
            .test(&self.check, &Values::new(), Some(event))
            .await
        {
            Ok(Tested::Held) => Ok(None),
            Ok(Tested::Unmet(failure)) => Ok(Some(failure.full_text())),
            Err(failure) => Err(failure.full_text()),
        }
    }
}
