//! What each event says to someone watching.

use std::time::Duration;

use skillrun_runtime::{
    base::{
        text,
        text::{count, duration, one_line},
    },
    model::Role,
    record::{
        CheckKind, CheckOutcome, Event, HookOutcome, Reopening, State, StepKey, StepState,
        StepStatus, TestEvent, ToolOutcome, views,
    },
};

use super::output::Ink;

const WIDTH: usize = 160;

pub enum Remark<'a> {
    /// What a step is doing now. The live display shows only the latest.
    Activity(&'a StepKey, String),
    /// Something that stays on the screen.
    Incident(Option<&'a StepKey>, String),
}

pub fn remark<'a>(event: &'a Event, state: &State) -> Option<Remark<'a>> {
    let activity = |step, text: String| Some(Remark::Activity(step, one_line(&text, WIDTH)));
    let incident = |step, text: String| Some(Remark::Incident(step, one_line(&text, 2 * WIDTH)));
    match event {
        Event::CommandStarted { step, command, .. } => activity(step, format!("$ {command}")),
        Event::ToolStarted {
            step,
            role,
            tool,
            subject,
            ..
        } => activity(step, format!("{}{tool} {subject}", by(role))),
        // The failed attempt that follows tells of it.
        Event::Checked { check, .. }
            if check.outcome != CheckOutcome::Held && !is_condition(check.kind) =>
        {
            None
        }
        Event::Checked { step, check } => {
            let outcome = match check.outcome {
                CheckOutcome::Held => "holds",
                CheckOutcome::Failed => "does not hold",
                CheckOutcome::Error => "gave an error",
            };
            activity(
                step,
                format!(
                    "{} {} {outcome}",
                    keyword(check.kind),
                    one_line(&check.text, WIDTH - 40)
                ),
            )
        }
        Event::Tests {
            step,
            event: TestEvent::Running { command, on },
        } => match state.step_status(step) {
            StepStatus::Running => activity(step, format!("$ {command}, on {on}")),
            // The baseline comes before the first step.
            _ => incident(None, format!("$ {command}, on {on}")),
        },
        Event::WaitStarted {
            step, text, until, ..
        } => {
            let left = until.duration_since(state.updated_at).unsigned_abs();
            activity(
                step,
                format!(
                    "{} (at most {})",
                    one_line(text, WIDTH - 40),
                    duration(left)
                ),
            )
        }
        Event::Compacted { step, tokens, .. } => {
            activity(step, format!("compacted {} tokens", text::tokens(*tokens)))
        }
        Event::Advised { advice, .. } => incident(
            None,
            format!("advice{}: {}", advice.signature.byline(), advice.text),
        ),
        Event::RepairStarted { step, .. } => {
            incident(Some(step), "a model is mending it".to_owned())
        }
        Event::AttemptFailed { step, failure } => {
            let attempt = state.steps.get(step).map_or(1, |step| step.attempts.max(1));
            incident(Some(step), format!("attempt {attempt} failed: {failure}"))
        }
        Event::ModelRetried {
            step,
            wait_ms,
            cause,
        } => incident(
            Some(step),
            format!(
                "asking the model again in {}: {cause}",
                duration(Duration::from_millis(*wait_ms))
            ),
        ),
        Event::ToolFinished(run) => {
            let ToolOutcome::Refused(refusal) = &run.outcome else {
                return None;
            };
            let call = format!(
                "{}{} {}",
                by(&run.role),
                run.tool,
                one_line(&run.subject, 80)
            );
            incident(
                Some(&run.step),
                format!("{call} was refused by {}", refusal.rule),
            )
        }
        Event::HookRan { step, hook } => {
            let what = match hook.outcome {
                HookOutcome::Blocked => "blocked",
                HookOutcome::Broken => "is broken",
                HookOutcome::Passed | HookOutcome::Advised => return None,
            };
            incident(
                step.as_ref(),
                format!(
                    "{} hook {} {what}: {}",
                    hook.event,
                    one_line(&hook.hook, 60),
                    hook.message
                ),
            )
        }
        Event::StepsReopened {
            steps,
            cause: Reopening::Goto { from, .. },
        } => incident(
            Some(from),
            format!("going back to \"{}\"", views::title(state, steps.first()?)),
        ),
        // A warning about the set-up is of most use before the work.
        Event::Notice { text } if state.steps.is_empty() => incident(None, text.clone()),
        Event::UndoFinished {
            step,
            failure: Some(failure),
        } => incident(Some(step), format!("its undo failed: {failure}")),
        _ => None,
    }
}

/// Whether the check only chooses a path, so that not holding is no failure.
pub fn is_condition(kind: CheckKind) -> bool {
    matches!(kind, CheckKind::When | CheckKind::EndWhen)
}

pub fn keyword(kind: CheckKind) -> &'static str {
    match kind {
        CheckKind::When => "when",
        CheckKind::Require => "require",
        CheckKind::Verify => "verify",
        CheckKind::EndWhen => "end when",
        CheckKind::Wait => "wait",
        CheckKind::UndoVerify => "undo verify",
        CheckKind::Judge => "judge",
    }
}

pub fn by(role: &Role) -> String {
    match role {
        Role::Worker | Role::Summariser => String::new(),
        Role::Subagent { name, .. } => format!("{name}: "),
        Role::Judge => "judge: ".to_owned(),
    }
}

/// An exit protocol that checks nothing is not worth a line, unless it fails.
pub fn is_silent(state: &State, key: &StepKey) -> bool {
    key.is_exit()
        && state.step_status(key) != StepStatus::Failed
        && state
            .info
            .skill
            .step(key)
            .is_some_and(|exit| exit.checks.is_empty())
}

pub fn indent(key: &StepKey) -> String {
    "  ".repeat(key.ancestors().skip(1).count())
}

/// `✓ Build  verified · 2 attempts · 1.2s`
pub fn step_line(state: &State, key: &StepKey, ink: Ink) -> String {
    let step = state.steps.get(key);
    let facts = [
        vec![views::verdict(step).to_owned()],
        step.map(step_facts).unwrap_or_default(),
    ]
    .concat();
    let mark = ink.mark(state.step_status(key));
    let title = views::title(state, key);
    format!(
        "{}{mark} {title}  {}",
        indent(key),
        ink.dim(&facts.join(" · "))
    )
}

pub fn step_facts(step: &StepState) -> Vec<String> {
    let has_worked = !matches!(step.status, StepStatus::Skipped | StepStatus::Pending);
    let facts = [
        (step.attempts > 1).then(|| count(step.attempts, "attempt")),
        has_worked.then(|| duration(step.elapsed)),
        (step.spent.usage.total() > 0)
            .then(|| format!("{} tokens", text::tokens(step.spent.usage.total()))),
    ];
    facts.into_iter().flatten().collect()
}
