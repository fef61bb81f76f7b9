//! What is in force at one place in a run. An inner scope starts as a copy of the outer one and only narrows it.

use std::{path::PathBuf, sync::Arc};

use skillrun_grammar::{Graph, Limits};

use super::Budget;
use crate::{
    policy::{Restriction, Rights, RuleError},
    project::{
        catalog::{Agent, SkillFile},
        context::Expansion,
    },
    record::{Failure, StepKey},
    system::workspace::{Protection, ProtectionSpec},
    worker::hooks::HookSet,
};

#[derive(Clone)]
pub(crate) struct Scope {
    /// The name of the innermost skill.
    pub skill: String,
    /// The workspace, or a worktree of it.
    pub root: PathBuf,
    pub rights: Rights,
    pub hooks: HookSet,
    pub budgets: Vec<Budget>,
    /// The names of the secrets that the author's commands get here.
    pub secrets: Vec<String>,
    pub protection: ProtectionSpec,
    /// None is the run's default.
    pub model: Option<String>,
    /// `--model` was given, which outranks a skill's frontmatter.
    pub model_is_chosen: bool,
    pub effort: Option<String>,
}

impl Scope {
    /// The scope of a skill that runs inside this one, as far as its frontmatter decides it.
    /// Without `grants`, its `allowed-tools` only restrict.
    pub fn for_skill(
        &self,
        file: &SkillFile,
        graph: &Graph,
        grants: bool,
    ) -> Result<Self, Failure> {
        let front = &graph.frontmatter;
        let expansion = Expansion::outside_a_run(file, &self.root);
        let expand =
            |rules: &Vec<String>| rules.iter().map(|rule| expansion.variables(rule)).collect();
        let allowed = Restriction {
            source: format!("allowed-tools of {}", graph.name),
            only: front.allowed_tools.as_ref().map(expand),
            grants,
            ..Restriction::default()
        };
        let disallowed = Restriction {
            source: format!("disallowed-tools of {}", graph.name),
            denied: expand(&front.disallowed_tools),
            ..Restriction::default()
        };
        let mut scope = self.clone();
        for restriction in [allowed, disallowed] {
            scope.rights = scope.rights.restrict(restriction).map_err(Failure::error)?;
        }
        scope.skill = graph.name.clone();
        for dir in file.folders() {
            scope.rights = scope.rights.reading(dir);
        }
        scope.hooks = frontmatter_hooks(&scope.hooks, file, graph)?;
        scope.secrets.clear();
        scope.model = front
            .model
            .clone()
            .filter(|name| !is_display_name(name) && !self.model_is_chosen)
            .or(scope.model);
        scope.effort = front.effort.clone().or(scope.effort);
        Ok(scope)
    }

    /// Adds the secrets and limits of a skill's or a step's block. The limits count what `owner` spends.
    pub fn declare(&mut self, declared: &skillrun_grammar::Scope, owner: Option<StepKey>) {
        self.secrets
            .extend(declared.secrets.iter().map(|secret| secret.name.clone()));
        if declared.limits != Limits::default() {
            self.budgets.push(Budget {
                step: owner,
                limits: declared.limits,
            });
        }
    }

    /// The scope of an agent working inside this one.
    pub fn for_agent(&self, agent: &Agent) -> Result<Self, Failure> {
        let mut scope = self.clone();
        scope.rights = agent_rights(&self.rights, agent).map_err(Failure::error)?;
        scope.hooks = self.hooks.with_agent(agent).map_err(Failure::error)?;
        scope.model = agent.model.clone().or(scope.model);
        scope.effort = agent.effort.clone().or(scope.effort);
        Ok(scope)
    }

    /// The same, with its protection worked out from the files as they are, and binding a worker's file tools too.
    pub fn protecting(mut self) -> Result<Self, Failure> {
        self.rights = self.rights.protecting(self.protection_now()?);
        Ok(self)
    }

    /// What binds the worker's file tools, so that a comparison afterwards goes by the same.
    pub fn protection(&self) -> Result<Arc<Protection>, Failure> {
        match self.rights.protection() {
            Some(protection) => Ok(protection.clone()),
            None => self.protection_now(),
        }
    }

    fn protection_now(&self) -> Result<Arc<Protection>, Failure> {
        let protection = Protection::new(&self.root, self.protection.clone());
        Ok(Arc::new(protection.map_err(Failure::error)?))
    }

    /// The same limits, for work in a copy of the workspace.
    pub fn moved_to(&self, worktree: PathBuf) -> Result<Self, Failure> {
        let scope = Self {
            rights: self.rights.rooted(&worktree),
            hooks: self.hooks.rooted(&worktree),
            root: worktree,
            ..self.clone()
        };
        scope.protecting()
    }
}

pub(crate) fn frontmatter_hooks(
    base: &HookSet,
    file: &SkillFile,
    graph: &Graph,
) -> Result<HookSet, Failure> {
    base.with_skill(&graph.name, file, &graph.frontmatter)
        .map_err(Failure::error)
}

fn agent_rights(outer: &Rights, agent: &Agent) -> Result<Rights, RuleError> {
    let source = format!("agent {}", agent.name);
    let outer = if agent.read_only {
        outer.read_only(&source)
    } else {
        outer.clone()
    };
    outer.restrict(Restriction {
        source,
        only: agent.tools.clone(),
        denied: agent.disallowed_tools.clone(),
        grants: false,
        exact: true,
    })
}

/// As other agents' skills have it: `Claude Sonnet 4` or `GPT-4.1`.
fn is_display_name(model: &str) -> bool {
    model.contains(' ') || model.starts_with("GPT-")
}
