//! What a worker is given for one attempt at a step.

use std::sync::Arc;

use serde_json::Value;
use skillrun_grammar::{Graph, Output, Step, StepIndex};

use super::Actor;
use crate::{
    project::{
        catalog::{Agent, SkillFile},
        context::Expansion,
    },
    record::{Failure, StepKey, Values},
};

/// A skill with the values that it was started with.
pub(crate) struct ActiveSkill {
    pub graph: Arc<Graph>,
    pub file: SkillFile,
    pub inputs: Values,
    pub arguments: Vec<String>,
}

impl ActiveSkill {
    /// Fills in the skill's placeholders as they are for `actor`.
    pub fn expansion<'a>(&'a self, actor: &'a Actor) -> Expansion<'a> {
        Expansion {
            skill: &self.file,
            arguments: &self.arguments,
            run_id: &actor.run.id,
            workspace: &actor.scope.root,
        }
    }
}

/// Why a worker is called.
#[derive(Clone, Copy)]
pub(crate) enum Task<'a> {
    /// To do the step, after this failure of the attempt before.
    Step(Option<&'a Failure>),
    /// To repair what made something else fail: the step's commands, or a Stop hook.
    Repair(&'a Failure),
}

impl<'a> Task<'a> {
    pub fn failure(self) -> Option<&'a Failure> {
        match self {
            Self::Step(failure) => failure,
            Self::Repair(failure) => Some(failure),
        }
    }
}

/// One attempt at a step. [`super::prompt`] puts it into words.
pub(crate) struct Brief<'a> {
    /// Holds the rights, hooks and budgets that bind the work.
    pub actor: &'a Actor,
    pub skill: &'a ActiveSkill,
    /// The prose that all the skill's steps share, filled in.
    pub shared_text: &'a str,
    pub index: StepIndex,
    pub step: &'a Step,
    /// The value of the `for` item.
    pub item: Option<&'a Value>,
    pub agent: Option<&'a Agent>,
    pub task: Task<'a>,
    /// What the templates in the step's prose can read.
    pub template_values: Value,
    /// The step's `verify` lines, as a worker should read them.
    pub checks: Vec<String>,
    /// What the runner knows about the tests, if it bears on this step.
    pub tests: Option<String>,
    /// The steps that this one waits for, however indirectly.
    pub earlier: Vec<StepKey>,
    /// What hooks want the worker told.
    pub hook_context: &'a [String],
    /// Whether other steps or items may be at work meanwhile.
    pub may_overlap: bool,
}

impl Brief<'_> {
    /// The outputs that the report must hold.
    pub fn outputs(&self) -> impl Iterator<Item = &Output> {
        let is_step = matches!(self.task, Task::Step(_));
        self.step
            .outputs
            .iter()
            .filter(move |output| is_step && output.value.is_none())
    }

    /// Whether it is an item of a step with `tools none`, which hears nothing of the other items.
    pub fn is_isolated(&self) -> bool {
        self.item.is_some() && self.step.worker.has_no_tools()
    }

    /// Whether the report may say that the step does not apply.
    pub fn may_skip(&self) -> bool {
        matches!(self.task, Task::Step(_)) && !self.step.has_block
    }
}
