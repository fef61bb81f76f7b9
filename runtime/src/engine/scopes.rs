//! Putting a skill's or a step's block in force: its rights, hooks and protection.

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::Value;
use skillrun_grammar::{self as grammar, Check, Expr, ExprKind, Use, Work};

use super::{
    context::StepContext,
    eval::{self, Evaluator, Tested},
    frame::Frame,
    schedule::steps_and_exit,
    start::survey,
};
use crate::{
    base::Globs,
    project::catalog::Agent,
    record::{Event, Failure, StepKey, Values},
    system::{blocking::unblock, workspace::near_misses},
    worker::{
        ActiveSkill,
        hooks::{HookCheck, HookSet},
        run::{Budget, Scope, frontmatter_hooks},
    },
};

/// The top of a skill. It stands at the exit protocol, which sees what the skill as a whole sees.
pub(super) fn enter_skill(frame: Frame, outer: &Scope) -> Result<StepContext, Failure> {
    let graph = frame.skill.graph.clone();
    let mut scope = outer.for_skill(&frame.skill.file, &graph, true)?;
    scope.declare(&graph.scope, frame.caller.clone());
    let index = graph.steps.len();
    let shared = Arc::new(scope.clone());
    let top = StepContext {
        key: frame.key(index),
        frame: Arc::new(frame),
        skill_scope: shared.clone(),
        scope: shared,
        index,
        item: None,
        timeout: None,
        watched: None,
    };
    scope.hooks = add_hooks(&top, &scope.hooks, &graph.scope)?;
    Ok(with_skill_scope(&top, scope))
}

/// The top of a skill, with its `let`, `protect` and `writes` worked out. They may run commands, so this is a step apart.
pub(super) async fn protect_skill(top: &StepContext) -> Result<StepContext, Failure> {
    compute_lets(top).await?;
    Ok(with_skill_scope(
        top,
        add_protection(top, &top.graph().scope).await?,
    ))
}

/// Warns of each `protect` pattern, in this skill or one that it uses, that narrowly misses a name in the workspace.
pub(super) async fn warn_of_near_misses(top: &StepContext) -> Result<(), Failure> {
    let skills = top.graph().skills();
    let blocks = skills.iter().flat_map(|skill| {
        skill
            .steps
            .iter()
            .map(|step| &step.scope)
            .chain([&skill.scope])
    });
    let written = blocks
        .flat_map(|block| &block.protect)
        .filter_map(|expr| match &expr.kind {
            ExprKind::Literal(value) => Some(eval::texts(value)),
            _ => None,
        });
    let patterns: Vec<_> = written.flatten().collect();
    if patterns.is_empty() {
        return Ok(());
    }
    let root = top.scope.root.clone();
    for (written, meant) in unblock(move || near_misses(&root, &patterns)).await? {
        let warning =
            format!("`protect \"{written}\"` matches nothing here; did you mean \"{meant}\"?");
        top.run().recorder.notice(warning);
    }
    Ok(())
}

async fn compute_lets(top: &StepContext) -> Result<(), Failure> {
    for binding in &top.graph().lets {
        if eval::let_value(top, &binding.name).is_some() {
            continue;
        }
        let value = Evaluator::new(top).value(&binding.value).await?;
        let value = eval::admit(&binding.ty, value, &top.scope.root).map_err(|mismatch| {
            let message = format!("`{}` must be {}: {mismatch}", binding.name, binding.ty);
            Failure::error(message).at_line(top.line(binding.value.span))
        })?;
        top.run().record(Event::LetComputed {
            step: top.key.clone(),
            name: binding.name.clone(),
            value,
        });
    }
    Ok(())
}

/// The budget that a block declares, for `step` or else the whole run.
pub(super) async fn budget(
    cx: &StepContext,
    declared: &grammar::Scope,
    step: Option<StepKey>,
) -> Result<Budget, Failure> {
    let mut limits = declared.limits;
    let named = Evaluator::new(cx)
        .optional_duration(declared.time_limit.as_ref())
        .await?;
    limits.time = limits.time.or(named);
    Ok(Budget { step, limits })
}

/// This step with its `timeout` in force.
pub(super) async fn with_timeout(cx: &StepContext) -> Result<StepContext, Failure> {
    let mut timed = cx.clone();
    if timed.timeout.is_none() {
        timed.timeout = Evaluator::new(cx)
            .optional_duration(cx.step().timeout.as_ref())
            .await?;
    }
    Ok(timed)
}

/// The top of the skill that this step has called, if a step of that skill has started.
pub(super) async fn entered_callee(cx: &StepContext) -> Result<Option<StepContext>, Failure> {
    let inputs = cx.progress(|progress| progress.callee_inputs.clone());
    let (Work::Use(call), Some(inputs)) = (&cx.step().work, inputs) else {
        return Ok(None);
    };
    let mut keys = steps_and_exit(&call.skill).map(|step| StepKey::new(Some(&cx.key), &step.id));
    if !cx
        .run()
        .recorder
        .read(|state| keys.any(|key| state.steps.contains_key(&key)))
    {
        return Ok(None);
    }
    enter_callee(&enter_step(cx).await?, call, inputs)
        .await
        .map(Some)
}

/// The top of the skill that this step uses.
pub(super) async fn enter_callee(
    cx: &StepContext,
    call: &Use,
    inputs: Values,
) -> Result<StepContext, Failure> {
    let file = survey::file_of(&cx.run().project.catalog, &call.skill);
    let skill = ActiveSkill {
        graph: call.skill.clone(),
        file,
        inputs,
        arguments: Vec::new(),
    };
    let frame = Frame::new(cx.run().clone(), skill, Some(cx.key.clone()));
    let top = protect_skill(&enter_skill(frame, &cx.scope)?).await;
    // The failure becomes the calling step's, whose file has other lines.
    top.map_err(|failure| Failure {
        line: None,
        ..failure
    })
}

/// This step or item with the rest of its block in force: hooks, protection, and who may do what.
pub(super) async fn enter_step(cx: &StepContext) -> Result<StepContext, Failure> {
    let cx = &with_timeout(cx).await?;
    let step = cx.step();
    let mut scope = add_protection(cx, &step.scope).await?;
    scope.hooks = add_hooks(cx, &scope.hooks, &step.scope)?;
    Ok(cx.with_scope(survey::worker_scope(
        &cx.run().project.catalog,
        &scope,
        cx.graph(),
        step,
    )?))
}

/// This place with its protection binding a worker's file tools too.
pub(super) fn for_worker(cx: &StepContext) -> Result<StepContext, Failure> {
    let mut scope = (*cx.scope).clone();
    scope.protection.invoked.extend(eval::invoked_commands(cx));
    if let Some(dir) = cx.run().instructions().memory_dir() {
        scope.rights = scope.rights.reading(dir);
    }
    Ok(cx.with_scope(scope.protecting()?))
}

/// The hooks that hear a skill stop. Those around a called skill are not stopping yet.
pub(super) fn stop_hooks(top: &StepContext) -> Result<HookSet, Failure> {
    if top.frame.caller.is_none() {
        return Ok(top.scope.hooks.clone());
    }
    let hooks = frontmatter_hooks(
        &top.scope.hooks.emptied(),
        &top.frame.skill.file,
        top.graph(),
    )?;
    add_hooks(top, &hooks, &top.graph().scope)
}

/// The hooks of the step itself.
pub(super) fn step_hooks(cx: &StepContext) -> Result<HookSet, Failure> {
    add_hooks(cx, &cx.scope.hooks.emptied(), &cx.step().scope)
}

pub(super) fn agent(cx: &StepContext) -> Result<Option<Agent>, Failure> {
    survey::agent_of(&cx.run().project.catalog, cx.graph(), cx.step())
}

fn with_skill_scope(top: &StepContext, scope: Scope) -> StepContext {
    let scope = Arc::new(scope);
    StepContext {
        skill_scope: scope.clone(),
        scope,
        ..top.clone()
    }
}

async fn add_protection(cx: &StepContext, declared: &grammar::Scope) -> Result<Scope, Failure> {
    let kept = globs(cx, &declared.keep).await?;
    if !kept.is_empty() {
        Globs::new(&kept).map_err(Failure::error)?;
        cx.run()
            .files
            .with(move |snapshots| snapshots.keep_matching(&kept))
            .await?;
    }
    let mut scope = (*cx.scope).clone();
    scope
        .protection
        .protect
        .extend(globs(cx, &declared.protect).await?);
    if !declared.writes.is_empty() {
        scope
            .protection
            .writes
            .push(globs(cx, &declared.writes).await?);
    }
    Ok(scope)
}

async fn globs(cx: &StepContext, exprs: &[Expr]) -> Result<Vec<String>, Failure> {
    let mut globs = Vec::new();
    for expr in exprs {
        globs.extend(eval::texts(&Evaluator::new(cx).value(expr).await?));
    }
    Ok(globs)
}

fn add_hooks(
    cx: &StepContext,
    base: &HookSet,
    declared: &grammar::Scope,
) -> Result<HookSet, Failure> {
    declared.hooks.iter().try_fold(base.clone(), |hooks, hook| {
        let check = Arc::new(ExpressionHook {
            cx: cx.clone(),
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

/// The body of a `hook` statement.
struct ExpressionHook {
    cx: StepContext,
    check: Check,
}

#[async_trait]
impl HookCheck for ExpressionHook {
    async fn holds(&self, event: &Value) -> Result<Option<String>, String> {
        let mut cx = self.cx.clone();
        // A hook that fires in the midst of watched work needs no watch of its own.
        if cx.run().recorder.read(|state| state.ledger.has_open_seal()) {
            cx.watched.get_or_insert_default();
        }
        match Evaluator::new(&cx)
            .with_event(event)
            .test(&self.check)
            .await
        {
            Ok(Tested::Held) => Ok(None),
            Ok(Tested::Unmet(failure)) => Ok(Some(failure.full_text())),
            Err(failure) => Err(failure.full_text()),
        }
    }
}
