//! A place in a run: one step or item of one skill, with what is in force there.

use std::{sync::Arc, time::Duration};

use serde_json::Value;
use skillrun_grammar::{Graph, Span, Step, StepIndex};

use super::{frame::Frame, schedule::step_at};
use crate::{
    record::{Progress, StepEnd, StepKey, StepStatus},
    system::workspace::ProtectedFiles,
    worker::{
        Actor,
        run::{Run, Scope},
    },
};

/// Where the engine is. `scopes` makes the contexts of skills and steps.
#[derive(Clone)]
pub(super) struct StepContext {
    pub frame: Arc<Frame>,
    /// What is in force throughout the skill.
    pub skill_scope: Arc<Scope>,
    pub scope: Arc<Scope>,
    pub index: StepIndex,
    pub key: StepKey,
    /// The value of the `for` item.
    pub item: Option<Value>,
    /// The step's `timeout`, once it has been worked out.
    pub timeout: Option<Duration>,
    /// The files that a [`super::watch::Watch`] around this place keeps from its checks.
    pub watched: Option<Arc<ProtectedFiles>>,
}

impl StepContext {
    /// Another step of the same skill.
    pub fn at(&self, index: StepIndex) -> Self {
        let key = self.frame.key(index);
        let mut scope = (*self.skill_scope).clone();
        scope.declare(&step_at(self.graph(), index).scope, Some(key.clone()));
        Self {
            scope: Arc::new(scope),
            index,
            key,
            item: None,
            timeout: None,
            watched: None,
            ..self.clone()
        }
    }

    /// The items of a `for` step that has been entered, or else the step itself.
    pub fn units(&self) -> Vec<Self> {
        let Some(items) = self.progress(|progress| progress.items.clone()) else {
            return vec![self.clone()];
        };
        let unit = |(position, item)| Self {
            key: self.key.item(position),
            item: Some(item),
            ..self.clone()
        };
        items.into_iter().enumerate().map(unit).collect()
    }

    pub fn with_scope(&self, scope: Scope) -> Self {
        Self {
            scope: Arc::new(scope),
            ..self.clone()
        }
    }

    pub fn run(&self) -> &Arc<Run> {
        &self.frame.run
    }

    pub fn graph(&self) -> &Graph {
        &self.frame.skill.graph
    }

    pub fn step(&self) -> &Step {
        step_at(self.graph(), self.index)
    }

    pub fn is_exit(&self) -> bool {
        self.index == self.graph().steps.len()
    }

    pub fn line(&self, span: Span) -> usize {
        self.graph().source.line_in_file(span)
    }

    pub fn actor(&self) -> Actor {
        Actor::new(
            self.run().clone(),
            self.scope.clone(),
            self.key.clone(),
            self.frame.shell.clone(),
        )
    }

    /// What the step has done so far. Here and in `end`, values are not masked.
    pub fn progress<T>(&self, look: impl FnOnce(&Progress) -> T) -> T {
        self.run()
            .recorder
            .read_unmasked(|state| match state.steps.get(&self.key) {
                Some(step) => look(&step.progress),
                None => look(&Progress::default()),
            })
    }

    pub fn end(&self) -> Option<StepEnd> {
        self.run()
            .recorder
            .read_unmasked(|state| state.step_end(&self.key).cloned())
    }

    pub fn status(&self) -> StepStatus {
        self.run()
            .recorder
            .read(|state| state.step_status(&self.key))
    }
}
