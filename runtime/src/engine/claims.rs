//! Telling the ledger which checks have held, and running those that it no longer vouches for.

use std::path::Path;

use futures_util::{FutureExt, future::BoxFuture};
use skillrun_grammar::{Builtin, Check, ExprKind, StepIndex, Work};

use super::{
    context::StepContext,
    eval::{self, Sketch, Tested},
    meaning, outputs, scopes,
    start::survey,
    waits, watch,
};
use crate::{
    base::shell::only_reads,
    config::FILE_NAME,
    record::{Claim, Event, Failure, FailureKind, Lifetime, Meaning, Standing, StepStatus},
    system::workspace::{Comparison, Seal},
};

/// Records that the step's checks hold, of the files in `tree`.
pub(super) fn record(cx: &StepContext, tree: Option<Seal>) {
    let meanings: Vec<_> = meaning::proofs(cx.step())
        .into_iter()
        .map(|check| meaning_of(cx, check))
        .collect();
    if !meanings.is_empty() {
        cx.run().record(Event::Claimed {
            step: cx.key.clone(),
            claim: Box::new(Claim { meanings, tree }),
        });
    }
}

/// The files as they are now, with what the step protects.
pub(super) async fn tree(cx: &StepContext) -> Result<Seal, Failure> {
    cx.run()
        .files
        .seal(watch::protection_outside_work(cx, &[])?)
        .await
}

/// Whether an expression of the skill has `passed()` of this step.
pub(super) fn is_asked_about(cx: &StepContext) -> bool {
    cx.run().takes_snapshots
        && survey::contains(
            cx.graph().exprs(),
            |kind| matches!(kind, ExprKind::Passed(index) if *index == cx.index),
        )
}

/// None if `passed(step)` holds, else why not. Boxed, since that step's checks may ask the same of another.
pub(super) fn why_not_passed(
    cx: &StepContext,
    index: StepIndex,
) -> BoxFuture<'_, Result<Option<String>, Failure>> {
    async move {
        let other = cx.at(index);
        if other.status() != StepStatus::Passed {
            return Ok(Some(format!("`{}` has not passed", other.key)));
        }
        for unit in other.units() {
            let mut now = compare(&unit).await?;
            now.breaches
                .retain(|change| !defines_checks(&unit, change.path.as_ref()));
            let key = &unit.key;
            if !now.breaches.is_empty() {
                let files = watch::list(&now.breaches);
                return Ok(Some(format!(
                    "files that `{key}` protects have changed since it passed:\n{files}"
                )));
            }
            let mut checks = meaning::proofs(unit.step());
            // While the files are the same, only the step's own work can have made a requirement false.
            if !now.is_same_tree && !matches!(unit.step().work, Work::None) {
                checks.splice(..0, &unit.step().requires);
            }
            if let Tested::Unmet(unmet) = look_again(&unit, checks, now.is_same_tree).await? {
                let since = if now.is_same_tree {
                    format!("`{key}` passed, but now")
                } else {
                    format!("files have changed since `{key}` passed, and now")
                };
                return Ok(Some(format!("{since}: {}", unmet.full_text())));
            }
        }
        Ok(None)
    }
    .boxed()
}

/// Runs the checks that a model's later work has reopened, in the skill that `top` is the top of.
pub(super) async fn recheck_reopened(top: &StepContext) -> Result<(), Failure> {
    let recorder = &top.run().recorder;
    if !recorder.read(|state| state.ledger.has_reopened()) {
        return Ok(());
    }
    for unit in passed_units(top).await? {
        if recorder.read(|state| state.ledger.is_reopened(&unit.key)) {
            let is_same_tree = compare(&unit).await?.is_same_tree;
            let tested = look_again(&unit, meaning::proofs(unit.step()), is_same_tree).await?;
            no_longer_holds(&unit, tested, "a model has worked since")?;
        }
    }
    Ok(())
}

/// Runs the checks of passed steps whose meaning was edited while the run was stopped.
pub(super) async fn recheck_edited(top: &StepContext) -> Result<(), Failure> {
    for unit in passed_units(top).await? {
        let mut checks = meaning::proofs(unit.step());
        checks.retain(|check| {
            top.run()
                .recorder
                .read(|state| state.ledger.is_edited(&unit.key, &meaning_of(&unit, check)))
        });
        // A `finally` step runs again anyway.
        if !checks.is_empty() && unit.step().finally.is_none() {
            let tested = test_again(&scopes::enter_step(&unit).await?, &checks).await?;
            no_longer_holds(&unit, tested, "what its check means was edited since")?;
        }
    }
    Ok(())
}

/// Runs the exit protocol's checks again if the files have changed, or the run has stopped, since they held.
pub(super) async fn confirm_exit(top: &StepContext) -> Result<(), Failure> {
    let exit = top.at(top.index);
    let recorder = &top.run().recorder;
    let has_tree = recorder.read(|state| state.ledger.tree(&exit.key).is_some());
    let is_same_tree = has_tree && compare(&exit).await?.is_same_tree;
    let tested = if recorder.read(|state| state.ledger.is_reopened(&exit.key))
        || has_tree && !is_same_tree
    {
        look_again(&exit, meaning::proofs(exit.step()), is_same_tree).await?
    } else {
        let mut exposed = exposed_checks(&exit);
        exposed.retain(|check| meaning::lifetime(exit.step(), check) == Lifetime::Moment);
        test_again(&exit, &exposed).await?
    };
    no_longer_holds(&exit, tested, "other things have run since")
}

/// The step's checks that come before one which may run a model's code, and so spoil what they saw.
pub(super) fn exposed_checks(cx: &StepContext) -> Vec<&Check> {
    let mut checks = meaning::proofs(cx.step());
    let follows_model = cx
        .run()
        .recorder
        .read(|state| state.ledger.model_protection().is_some());
    let last = checks
        .iter()
        .rposition(|check| follows_model && may_run_code(cx, check));
    checks.truncate(last.unwrap_or_default());
    checks
}

/// `passed()` counts unless it names a step whose checks only read.
fn may_run_code(cx: &StepContext, check: &Check) -> bool {
    let sketch = Sketch {
        unknown: "value",
        ..Sketch::without_values(&cx.run().commands)
    };
    let runs_code = |check: &Check| {
        let commands = sketch.commands_in([&check.expr].into_iter());
        !commands.iter().all(|command| only_reads(command))
            || survey::contains([&check.expr], |kind| {
                matches!(kind, ExprKind::Builtin(Builtin::Evidence(_), _))
            })
    };
    let asks_for_code = |kind: &ExprKind| {
        let ExprKind::Passed(index) = kind else {
            return false;
        };
        let other = cx.at(*index);
        meaning::proofs(other.step()).into_iter().any(runs_code)
    };
    runs_code(check) || survey::contains([&check.expr], asks_for_code)
}

/// Whether a file says what checks mean. A person's edit to one is no breach: it voids the claims that it affects.
fn defines_checks(cx: &StepContext, path: &Path) -> bool {
    path == Path::new(FILE_NAME)
        || path
            .extension()
            .is_some_and(|extension| extension == "skill")
        || cx
            .graph()
            .skills()
            .iter()
            .any(|skill| Path::new(skill.source.name()) == path)
        || cx
            .scope
            .protection
            .files
            .contains(&cx.scope.root.join(path))
}

/// How the files differ from those that the step's checks saw. Without a record of those, they differ.
async fn compare(cx: &StepContext) -> Result<Comparison, Failure> {
    match cx
        .run()
        .recorder
        .read(|state| state.ledger.tree(&cx.key).cloned())
    {
        Some(tree) => cx.run().files.compare(&tree).await,
        None => Ok(Comparison::default()),
    }
}

/// Runs those of a passed step's checks that the ledger no longer vouches for, and renews the claim if they hold.
async fn look_again(
    cx: &StepContext,
    checks: Vec<&Check>,
    is_same_tree: bool,
) -> Result<Tested, Failure> {
    let recorder = &cx.run().recorder;
    let mut stale = Vec::new();
    for check in checks {
        let meaning = meaning_of(cx, check);
        let lifetime = meaning::lifetime(cx.step(), check);
        let standing = recorder.read(|state| {
            state
                .ledger
                .standing(&cx.key, &meaning, lifetime, is_same_tree)
        });
        match standing {
            Standing::Holds => {}
            Standing::RunAgain => stale.push(check),
            Standing::Lost => {
                let message = format!("{} reads what its commands printed then", check.text);
                return Ok(Tested::Unmet(Failure::new(FailureKind::Check, message)));
            }
        }
    }
    let (had_tree, is_reopened) = recorder.read(|state| {
        (
            state.ledger.tree(&cx.key).is_some(),
            state.ledger.is_reopened(&cx.key),
        )
    });
    if stale.is_empty() && !is_reopened {
        return Ok(Tested::Held);
    }
    let cx = scopes::enter_step(cx).await?;
    let tested = test_again(&cx, &stale).await?;
    if matches!(tested, Tested::Held) {
        record(
            &cx,
            if had_tree {
                Some(tree(&cx).await?)
            } else {
                None
            },
        );
    }
    Ok(tested)
}

/// Tests a passed step's checks.
async fn test_again(cx: &StepContext, checks: &[&Check]) -> Result<Tested, Failure> {
    let recorded = eval::own_outputs(cx);
    // A `throughout` takes its own readings.
    let (watches, checks): (Vec<&Check>, Vec<&Check>) =
        checks.iter().partition(|check| check.throughout.is_some());
    let exprs: Vec<_> = checks.iter().map(|check| &check.expr).collect();
    let readings = outputs::readings(cx, &exprs, &recorded).await?;
    let mut tests = Vec::new();
    for outputs in &readings {
        tests.extend(checks.iter().map(|check| (*check, outputs)));
    }
    tests.extend(watches.iter().map(|check| (*check, &recorded)));
    for (check, outputs) in tests {
        if let unmet @ Tested::Unmet(_) = waits::test(cx, check, outputs).await.0? {
            return Ok(unmet);
        }
    }
    Ok(Tested::Held)
}

fn no_longer_holds(cx: &StepContext, tested: Tested, cause: &str) -> Result<(), Failure> {
    tested.into_result().map_err(|unmet| Failure {
        message: format!(
            "`{}` had passed, but {cause}, and now: {}",
            cx.key, unmet.message
        ),
        step: Some(cx.key.clone()),
        ..unmet
    })
}

/// The steps and items that have passed in this skill and in those that it uses, in the order written.
fn passed_units(top: &StepContext) -> BoxFuture<'_, Result<Vec<StepContext>, Failure>> {
    async move {
        let mut passed = Vec::new();
        for index in 0..=top.index {
            for unit in top.at(index).units() {
                if let Some(callee) = scopes::entered_callee(&unit).await? {
                    passed.extend(passed_units(&callee).await?);
                }
                if unit.status() == StepStatus::Passed {
                    passed.push(unit);
                }
            }
        }
        Ok(passed)
    }
    .boxed()
}

fn meaning_of(cx: &StepContext, check: &Check) -> Meaning {
    meaning::of(
        cx.step(),
        check,
        &cx.graph().source,
        &cx.run().project,
        &cx.run().commands,
    )
}
