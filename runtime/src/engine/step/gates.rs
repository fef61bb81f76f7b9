//! What must happen before a step's work: `require`, `ask` and `approve`.

use std::path::Path;

use jiff::Timestamp;
use serde_json::json;
use skillrun_grammar::{Approval, Ask, ExprKind, Work, text_of};

use super::run_lines::RunLines;
use crate::{
    base::text::clip,
    engine::{
        checks,
        context::StepContext,
        eval::{self, Evaluator},
        start::survey,
    },
    project::evidence::briefing::fit_patch,
    record::{CheckKind, CommandRun, Decision, Event, Failure, Need, Pending, Progress, Values},
    system::workspace::SnapshotId,
    worker::run::Outcome,
};

/// How much of the diff an approval shows. `skillrun show --patch` has all of it.
const DIFF_BYTES: usize = 100_000;

pub(super) async fn pass(cx: &StepContext) -> Outcome<()> {
    pass_each(cx).await?;
    let is_noted = cx.run().has_cleanup || cx.progress(|progress| progress.needs_gates);
    // A used skill's steps have gates of their own.
    if is_noted && !matches!(cx.step().work, Work::Use(_)) {
        let step = cx.key.clone();
        cx.run().record(Event::WorkStarted { step });
    }
    Ok(())
}

async fn pass_each(cx: &StepContext) -> Outcome<()> {
    let step = cx.step();
    if cx.progress(|progress| progress.rejected) {
        return Err(cx.run().rejection(&cx.key, "this step").into());
    }
    if cx.progress(|it| (it.rebuilding || it.is_handed_over) && !it.needs_gates || it.is_waived) {
        return Ok(());
    }
    if let Work::Run(actions) = &step.work {
        settle_unknown_outcome(cx).await?;
        if RunLines::new(cx, actions).are_done() {
            return Ok(());
        }
    }
    check_requirements(cx).await?;
    let mut waited = false;
    for question in &step.asks {
        waited |= ask(cx, question).await?;
    }
    // One approval may expire while another is awaited.
    let can_expire =
        step.approvals.len() > 1 && step.approvals.iter().any(|it| it.within.is_some());
    loop {
        let mut asked = false;
        for approval in step
            .approvals
            .iter()
            .filter(|it| !stands_for_set_up(cx, it))
        {
            asked |= approve(cx, approval).await?;
        }
        waited |= asked;
        if !(asked && can_expire) {
            break;
        }
    }
    if waited {
        check_requirements(cx).await?;
    }
    Ok(())
}

/// A command that was cut off may have had its effect, and only a person can tell.
pub(super) async fn settle_unknown_outcome(cx: &StepContext) -> Outcome<()> {
    match cx
        .progress(Progress::unknown_outcome)
        .filter(|_| !cx.step().idempotent)
    {
        Some(pending) => wait_for_decision(cx, pending).await,
        None => Ok(()),
    }
}

/// A step that is set up again is doing what was approved, so only time voids that. An undo can't wait for an answer.
fn stands_for_set_up(cx: &StepContext, approval: &Approval) -> bool {
    let is_undoing = cx.run().recorder.read(|state| state.undoing);
    cx.progress(|progress| {
        let first_expiry = progress.approved.values().flatten().min();
        let is_in_time = first_expiry.is_some_and(|time| Timestamp::now() <= *time);
        progress.rebuilding && (approval.within.is_none() || is_in_time || is_undoing)
    })
}

fn has_begun(cx: &StepContext) -> bool {
    cx.progress(|progress| match cx.step().work {
        Work::Manual => progress.report.is_some(),
        _ if progress.needs_gates => false,
        Work::Run(_) => progress.commands.values().any(CommandRun::is_done),
        Work::None => false,
        _ => progress.has_begun(cx.step().kind()),
    })
}

/// Once the work has begun it may itself have made a `require` false, so only `passed()` is asked again.
async fn check_requirements(cx: &StepContext) -> Result<(), Failure> {
    let begun = has_begun(cx);
    let is_passed = |kind: &ExprKind| matches!(kind, ExprKind::Passed(_));
    let checks = cx
        .step()
        .requires
        .iter()
        .filter(|check| !begun || survey::contains([&check.expr], is_passed));
    checks::require(cx, CheckKind::Require, checks.collect(), &Values::new()).await
}

/// Returns whether it had to wait.
async fn ask(cx: &StepContext, ask: &Ask) -> Outcome<bool> {
    let is_open = |ask: &Ask| !cx.progress(|progress| progress.answers.contains_key(&ask.name));
    if !is_open(ask) {
        return Ok(false);
    }
    let prompt = text_of(&Evaluator::new(cx).value(&ask.prompt).await?);
    let later = cx.step().asks.iter().filter(|other| is_open(other)).skip(1);
    let later = later
        .map(|other| (other.name.clone(), other.ty.clone()))
        .collect();
    let need = Need::Answer {
        name: ask.name.clone(),
        ty: ask.ty.clone(),
        later,
    };
    wait_for_decision(cx, Pending { prompt, need }).await?;
    Ok(true)
}

/// Returns whether it had to wait. If the files or commands are not those that were approved, it asks again.
async fn approve(cx: &StepContext, approval: &Approval) -> Outcome<bool> {
    if let Some(when) = &approval.when
        && !checks::holds(cx, CheckKind::When, when, &Values::new()).await?
    {
        return Ok(false);
    }
    let run = cx.run();
    let mut waited = false;
    loop {
        let mut prompt = text_of(&Evaluator::new(cx).value(&approval.prompt).await?);
        let mut commands = eval::preview_commands(cx);
        // The digest is recorded, and a guess at a secret could be tried against it.
        for text in commands.iter_mut().chain([&mut prompt]) {
            run.processes.masker().mask_in_place(text);
        }
        let start = run.recorder.read(|state| state.info.snapshot.clone());
        let (now, changes) = run.files.changes_since(start.clone()).await?;
        let [digest, stored_form] = digests(&prompt, &commands, &now);
        let approved = cx.progress(|progress| progress.approved.clone());
        let given = approved.get(&digest).or(approved.get(&stored_form));
        if let Some(expires) = given {
            if has_begun(cx) || expires.is_none_or(|time| Timestamp::now() <= time) {
                return Ok(waited);
            }
            run.recorder.notice(format!(
                "the approval of `{}` expired before the work began",
                cx.key
            ));
            if waited {
                check_requirements(cx).await?;
            }
        } else if !approved.is_empty() && cx.step().approvals.len() == 1 {
            run.recorder.notice(format!(
                "the files or commands of `{}` have changed since it was approved",
                cx.key
            ));
        }
        let within = Evaluator::new(cx)
            .optional_duration(approval.within.as_ref())
            .await?;
        // A scenario's person answers at once on its simulated clock.
        let expires = within
            .filter(|_| run.waits)
            .and_then(|time| Timestamp::now().checked_add(time).ok());
        let diff = match start.filter(|_| !changes.is_empty()) {
            Some(start) => diff(cx, start, now).await?,
            None => String::new(),
        };
        wait_for_decision(
            cx,
            Pending {
                prompt,
                need: Need::Approval {
                    commands,
                    changes,
                    diff,
                    digest,
                    expires,
                    manual: false,
                },
            },
        )
        .await?;
        waited = true;
    }
}

/// It is recorded and shown, so it leaves out the text of a file that holds a secret or may not be read.
async fn diff(cx: &StepContext, from: SnapshotId, to: SnapshotId) -> Result<String, Failure> {
    let rights = cx.run().rights.clone();
    let processes = cx.run().processes.clone();
    let patch = cx.run().files.with(move |snapshots| {
        let masker = processes.masker();
        let may_show = |path: &Path, text: &str| {
            rights.may_read(&snapshots.host.workspace.join(path)) && masker.mask(text) == text
        };
        let patch = snapshots.patch(&from, &to, &may_show)?;
        Ok(masker.mask(&patch).into_owned())
    });
    Ok(clip(&fit_patch(&patch.await?, DIFF_BYTES), 2 * DIFF_BYTES).into_owned())
}

/// What an approval is for, as it is hashed now and as version 1 journals have it.
fn digests(prompt: &str, commands: &[String], files: &SnapshotId) -> [String; 2] {
    let forms = [
        json!(["approval", 2, prompt, commands, files]).to_string(),
        format!("{prompt:?} {commands:?} {files}"),
    ];
    forms.map(|form| blake3::hash(form.as_bytes()).to_string())
}

async fn wait_for_decision(cx: &StepContext, pending: Pending) -> Outcome<()> {
    match cx.run().ask(&cx.key, pending).await? {
        Decision::Rejected => Err(cx.run().rejection(&cx.key, "this step").into()),
        _ => Ok(()),
    }
}
