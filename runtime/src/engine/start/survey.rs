//! What a skill will need, found by reading it and the skills that it uses.

use std::collections::BTreeSet;

use skillrun_grammar::{Builtin, Expr, ExprKind, Graph, OnFail, Step, Work, text_of};

use crate::{
    engine::{eval::Sketch, evidence, schedule::steps_and_exit},
    policy::Restriction,
    project::catalog::{Agent, Catalog, Origin, SkillFile},
    record::Failure,
    worker::run::{Budget, Scope},
};

/// A step of the run's skill or of one that it uses, with the scope that its model would work in.
pub(crate) struct SurveyedStep<'a> {
    pub graph: &'a Graph,
    pub step: &'a Step,
    pub scope: Scope,
    /// The step of the run's own skill that it belongs to.
    pub top: &'a Step,
    /// It runs only after a gate, its own or a caller's, or can be taken back.
    pub gated: bool,
}

/// Every step and exit protocol, in the order written. `outer` is the scope that the skill runs inside.
pub(crate) fn all_steps<'a>(
    catalog: &Catalog,
    outer: &Scope,
    file: &SkillFile,
    graph: &'a Graph,
) -> Result<Vec<SurveyedStep<'a>>, Failure> {
    let mut skill = outer.for_skill(file, graph, true)?;
    skill.budgets.push(Budget {
        step: None,
        limits: graph.scope.limits,
    });
    let mut all = Vec::new();
    for step in steps_and_exit(graph) {
        let mut scope = worker_scope(catalog, &skill, graph, step)?;
        scope.budgets.push(Budget {
            step: None,
            limits: step.scope.limits,
        });
        let gated =
            !(step.approvals.is_empty() && step.requires.is_empty() && step.undo.is_empty());
        let inner = match &step.work {
            Work::Use(call) => {
                all_steps(catalog, &scope, &file_of(catalog, &call.skill), &call.skill)?
            }
            _ => Vec::new(),
        };
        all.push(SurveyedStep {
            graph,
            step,
            scope,
            top: step,
            gated,
        });
        all.extend(inner.into_iter().map(|surveyed| SurveyedStep {
            top: step,
            gated: gated || surveyed.gated,
            ..surveyed
        }));
    }
    Ok(all)
}

impl SurveyedStep<'_> {
    /// The step's expressions. Those of the skill as a whole go with its exit protocol.
    pub fn exprs(&self) -> Vec<&Expr> {
        let of_skill = self.graph.own_exprs();
        self.step
            .exprs()
            .chain(of_skill.filter(|_| self.is_exit()))
            .collect()
    }

    pub fn is_exit(&self) -> bool {
        std::ptr::eq(self.step, &self.graph.exit)
    }

    pub fn secrets(&self) -> impl Iterator<Item = &skillrun_grammar::Secret> {
        self.step
            .scope
            .secrets
            .iter()
            .chain(self.graph.scope.secrets.iter().filter(|_| self.is_exit()))
    }

    /// A step that only `on fail fix` gives to a model can pass without one.
    pub fn needs_model(&self) -> bool {
        matches!(self.step.work, Work::Model) || contains(self.exprs(), is_judge)
    }

    pub fn needs_snapshots(&self) -> bool {
        step_needs_snapshots(self.step) || contains(self.exprs(), compares_files)
    }

    /// The names that it hands to this native, where they are written out.
    pub fn names_given_to(&self, native: Builtin) -> BTreeSet<String> {
        let mut names = BTreeSet::new();
        let mut visit = |expr: &Expr| match &expr.kind {
            ExprKind::Builtin(builtin, arguments) if *builtin == native => {
                names.extend(arguments.iter().filter_map(|name| {
                    if let ExprKind::Literal(name) = &name.kind {
                        Some(text_of(name))
                    } else {
                        None
                    }
                }));
            }
            _ => {}
        };
        self.exprs()
            .into_iter()
            .for_each(|expr| expr.walk(&mut visit));
        names
    }

    /// Its `run` commands, if a model must not get ahead of them.
    pub fn reserved(&self, sketch: &Sketch) -> Vec<String> {
        let Work::Run(actions) = &self.step.work else {
            return Vec::new();
        };
        let commands = actions
            .iter()
            .filter(|_| self.gated)
            .filter_map(|action| sketch.command(&action.command));
        commands
            .filter(|command| !command.starts_with(sketch.unknown))
            .collect()
    }
}

/// The scope in which a model works on this step: its agent's, its `tools`, and its `model`.
pub(crate) fn worker_scope(
    catalog: &Catalog,
    outer: &Scope,
    graph: &Graph,
    step: &Step,
) -> Result<Scope, Failure> {
    let mut scope = match agent_of(catalog, graph, step)? {
        Some(agent) => outer.for_agent(&agent)?,
        None => outer.clone(),
    };
    if let Some(tools) = &step.worker.tools {
        let source = format!("tools of step {}", step.id);
        let restriction = Restriction {
            source,
            only: Some(tools.clone()),
            grants: true,
            exact: true,
            ..Restriction::default()
        };
        scope.rights = scope.rights.restrict(restriction).map_err(Failure::error)?;
    }
    scope.model = step.worker.model.clone().or(scope.model);
    Ok(scope)
}

/// The step's own `agent`, or the one that `context: fork` gives the whole skill.
pub(crate) fn agent_of(
    catalog: &Catalog,
    graph: &Graph,
    step: &Step,
) -> Result<Option<Agent>, Failure> {
    let front = &graph.frontmatter;
    let name = step.worker.agent.as_ref().or(front
        .agent
        .as_ref()
        .filter(|_| front.fork && has_worker(step)));
    name.map(|name| catalog.agent(name).map_err(Failure::error))
        .transpose()
}

/// Whether a step, a repair or a judge of this skill, or of one that it uses, may need a model.
pub fn may_use_model(graph: &Graph) -> bool {
    graph
        .skills()
        .into_iter()
        .any(|graph| graph.steps.iter().any(has_worker) || contains(graph.exprs(), is_judge))
}

/// Whether a model may work on this step, or on one that it calls.
pub(crate) fn may_give_to_model(step: &Step) -> bool {
    has_worker(step) || matches!(&step.work, Work::Use(call) if may_use_model(&call.skill))
}

fn is_judge(kind: &ExprKind) -> bool {
    matches!(kind, ExprKind::Builtin(Builtin::Judge, _))
}

pub(crate) fn has_worker(step: &Step) -> bool {
    matches!(step.work, Work::Model) || matches!(step.on_fail, OnFail::Fix { .. })
}

/// Whether a model may write to the workspace itself during this step. If that can't be told, it may.
pub(crate) fn runs_alone(catalog: &Catalog, outer: &Scope, graph: &Graph, step: &Step) -> bool {
    let writes = |graph: &Graph, step: &Step, scope: &Scope| {
        // These swap files in place.
        evidence::is_called(step.exprs(), |_| true)
            || has_worker(step)
                && scope.rights.can_write()
                && !agent_of(catalog, graph, step)
                    .is_ok_and(|agent| agent.is_some_and(|agent| agent.worktree))
    };
    let Ok(scope) = worker_scope(catalog, outer, graph, step) else {
        return true;
    };
    writes(graph, step, &scope)
        || matches!(&step.work, Work::Use(call) if {
            let inner = all_steps(catalog, &scope, &file_of(catalog, &call.skill), &call.skill);
            inner.map_or(true, |steps| steps.iter().any(|surveyed| writes(surveyed.graph, surveyed.step, &surveyed.scope)))
        })
}

pub(crate) fn step_needs_snapshots(step: &Step) -> bool {
    has_worker(step) || !step.approvals.is_empty() || contains(step.exprs(), compares_files)
}

/// The values that other steps can read from it.
pub(crate) fn output_names(step: &Step) -> impl Iterator<Item = &str> {
    let callee = if let Work::Use(call) = &step.work {
        call.skill.exit.outputs.as_slice()
    } else {
        &[]
    };
    let outputs = step
        .outputs
        .iter()
        .chain(callee)
        .map(|output| output.name.as_str());
    outputs.chain(step.asks.iter().map(|ask| ask.name.as_str()))
}

pub(crate) fn file_of(catalog: &Catalog, graph: &Graph) -> SkillFile {
    catalog
        .file_of(&graph.source)
        .unwrap_or_else(|| detached(graph.name.clone(), graph.source.clone()))
}

/// A skill of which only the text is left.
pub(crate) fn detached(name: String, source: skillrun_grammar::Source) -> SkillFile {
    SkillFile {
        name,
        source,
        path: None,
        dir: None,
        plugin: None,
        scope: Origin::File,
        shell_disabled: false,
    }
}

fn compares_files(kind: &ExprKind) -> bool {
    matches!(
        kind,
        ExprKind::Passed(_) | ExprKind::Builtin(Builtin::Changed | Builtin::Evidence(_), _)
    )
}

/// Whether any part of these expressions is of the wanted kind.
pub(crate) fn contains<'a>(
    exprs: impl IntoIterator<Item = &'a Expr>,
    wanted: impl Fn(&ExprKind) -> bool,
) -> bool {
    let mut found = false;
    exprs
        .into_iter()
        .for_each(|expr| expr.walk(&mut |expr| found |= wanted(&expr.kind)));
    found
}
