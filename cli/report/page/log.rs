//! What happened in each step, in order.

use std::{collections::HashMap, time::Duration};

use serde::Serialize;
use skillrun_runtime::{
    base::{
        text,
        text::{duration, excerpt, one_line},
    },
    record::{
        CheckOutcome, CheckRun, Decision, Entry, Event, Failure, HookOutcome, HookRun, Reopening,
        StepKey, StepStatus, ToolOutcome, ToolRun,
    },
};

use super::OUTPUT_LINES;
use crate::report::{
    narration::{by, is_condition, keyword},
    output::mark,
};

#[derive(Default, Serialize)]
pub struct Item {
    /// A line between attempts, with only a label.
    is_divider: bool,
    /// Its subject is words, not code.
    is_prose: bool,
    is_open: bool,
    class: StepStatus,
    mark: &'static str,
    label: String,
    subject: String,
    note: String,
    body: String,
}

impl Item {
    fn new(class: StepStatus, label: impl AsRef<str>, subject: &str, body: &str) -> Self {
        let short = one_line(subject, 240);
        // What does not fit on the line opens the body.
        let whole = if short == subject.trim() {
            String::new()
        } else {
            excerpt(subject, OUTPUT_LINES) + "\n\n"
        };
        let body = (whole + &excerpt(body, OUTPUT_LINES)).trim_end().to_owned();
        Self {
            class,
            mark: mark(class),
            label: one_line(label.as_ref(), 60),
            subject: short,
            body,
            ..Self::default()
        }
    }

    fn prose(class: StepStatus, label: impl AsRef<str>, text: &str) -> Self {
        Self {
            is_prose: true,
            ..Self::new(class, label, text, "")
        }
    }

    fn divider(label: String) -> Self {
        Self {
            is_divider: true,
            label,
            ..Self::default()
        }
    }

    fn timed(self, milliseconds: u64) -> Self {
        Self {
            note: duration(Duration::from_millis(milliseconds)),
            ..self
        }
    }
}

/// The key is None for what belongs to no step.
pub fn by_step(entries: &[Entry]) -> HashMap<Option<StepKey>, Vec<Item>> {
    let mut logs = HashMap::<_, Vec<_>>::new();
    let mut attempts = HashMap::<&StepKey, u32>::new();
    // A command or a call is listed when it starts, so that one that was cut off is there too.
    let mut unfinished = HashMap::<(&StepKey, &str), (usize, &str)>::new();
    for event in entries.iter().map(|entry| &entry.event) {
        let mut add = |step: Option<&StepKey>, item| {
            let log = logs.entry(step.cloned()).or_default();
            log.push(item);
            log.len() - 1
        };
        let open = |label: &str, subject| Item {
            note: "did not finish".to_owned(),
            ..Item::new(StepStatus::Paused, label, subject, "")
        };
        let (step, position, item) = match event {
            Event::AttemptStarted { step } => {
                let attempt = attempts
                    .entry(step)
                    .and_modify(|attempt| *attempt += 1)
                    .or_insert(1);
                if *attempt > 1 {
                    add(Some(step), Item::divider(format!("Attempt {attempt}")));
                }
                continue;
            }
            Event::CommandStarted {
                step,
                line,
                command,
            } => {
                unfinished.insert(
                    (step, line),
                    (add(Some(step), open("run", command)), command),
                );
                continue;
            }
            Event::ToolStarted {
                step,
                id,
                tool,
                subject,
                ..
            } => {
                unfinished.insert((step, id), (add(Some(step), open(tool, subject)), subject));
                continue;
            }
            Event::CommandFinished { step, line, result } => {
                let Some((position, command)) = unfinished.remove(&(step, line.as_str())) else {
                    continue;
                };
                let class = if result.exit.success() {
                    StepStatus::Passed
                } else {
                    StepStatus::Failed
                };
                let item = Item {
                    note: duration(result.duration),
                    ..Item::new(class, "run", command, &result.output)
                };
                (Some(step), Some(position), item)
            }
            Event::ToolFinished(run) => (
                Some(&run.step),
                unfinished
                    .remove(&(&run.step, run.id.as_str()))
                    .map(|(position, _)| position),
                call(run),
            ),
            Event::Advised { advice, steps } => {
                let label = format!("advice{}", advice.signature.byline());
                let item = || Item::prose(StepStatus::Paused, &label, &advice.text);
                if steps.is_empty() {
                    add(None, item());
                }
                for step in steps {
                    add(Some(step), item());
                }
                continue;
            }
            Event::HookRan { step, hook: run } => (step.as_ref(), None, hook(run)),
            other => {
                let Some((step, item)) = describe(other) else {
                    continue;
                };
                (Some(step), None, item)
            }
        };
        let log = logs.entry(step.cloned()).or_default();
        match position {
            Some(position) => log[position] = item,
            None => log.push(item),
        }
    }
    logs
}

fn describe(event: &Event) -> Option<(&StepKey, Item)> {
    use StepStatus::{Failed, Passed, Paused, Pending, Tolerated};
    Some(match event {
        Event::Checked { step, check: run } => (step, check(run)),
        Event::Prompted { step, role, text } => (
            step,
            Item::prose(Pending, format!("{}prompt", by(role)), text),
        ),
        Event::Replied(reply) if !reply.text.trim().is_empty() => {
            let item = Item::prose(Pending, format!("{}model", by(&reply.role)), &reply.text);
            (&reply.step, item.timed(reply.duration_ms))
        }
        Event::ModelRetried {
            step,
            cause,
            wait_ms,
        } => (step, Item::prose(Tolerated, "retry", cause).timed(*wait_ms)),
        Event::Compacted { step, tokens, .. } => (
            step,
            Item::divider(format!("Compacted {} tokens", text::tokens(*tokens))),
        ),
        Event::AttemptFailed { step, failure: why }
        | Event::UndoFinished {
            step,
            failure: Some(why),
        } => (step, failure(why)),
        Event::RepairStarted { step, .. } => (step, Item::divider("A model mends it".to_owned())),
        Event::UndoStarted { step } => (step, Item::divider("Undo".to_owned())),
        Event::StepsReopened {
            cause: Reopening::Goto { from, .. },
            steps,
        } => (
            from,
            Item::divider(format!(
                "Back to {}",
                one_line(steps.first()?.as_str(), 100)
            )),
        ),
        Event::Asked { step, pending } => (step, Item::prose(Paused, "ask", &pending.prompt)),
        Event::Decided {
            step,
            decision,
            signature,
        } => {
            let class = if *decision == Decision::Rejected {
                Failed
            } else {
                Passed
            };
            (
                step,
                Item::prose(class, "person", &decision.describe(signature)),
            )
        }
        Event::WaitStarted {
            step, text, until, ..
        } => {
            let text = format!("{text}, until {} at most", until.strftime("%F %T UTC"));
            (step, Item::prose(Paused, "wait", &text))
        }
        Event::Noted { step, text } => (step, Item::prose(Pending, "note", text)),
        _ => return None,
    })
}

fn failure(failure: &Failure) -> Item {
    Item::prose(StepStatus::Failed, "failed", &failure.message)
}

fn check(check: &CheckRun) -> Item {
    let class = match check.outcome {
        CheckOutcome::Held => StepStatus::Passed,
        CheckOutcome::Failed if is_condition(check.kind) => StepStatus::Skipped,
        CheckOutcome::Failed | CheckOutcome::Error => StepStatus::Failed,
    };
    let item = Item::new(class, keyword(check.kind), &check.text, &check.output);
    Item {
        is_open: class == StepStatus::Failed,
        ..item
    }
    .timed(check.duration_ms)
}

fn call(run: &ToolRun) -> Item {
    let label = format!("{}{}", by(&run.role), run.tool);
    let item = |class| Item::new(class, &label, &run.subject, &run.output);
    match &run.outcome {
        ToolOutcome::Succeeded => item(StepStatus::Passed).timed(run.duration_ms),
        ToolOutcome::Failed => item(StepStatus::Failed).timed(run.duration_ms),
        ToolOutcome::Refused(_) => Item {
            note: "refused".to_owned(),
            is_open: true,
            ..item(StepStatus::Tolerated)
        },
    }
}

fn hook(run: &HookRun) -> Item {
    let class = match run.outcome {
        HookOutcome::Passed => StepStatus::Pending,
        HookOutcome::Advised => StepStatus::Tolerated,
        HookOutcome::Blocked | HookOutcome::Broken => StepStatus::Failed,
    };
    Item::new(
        class,
        "hook",
        &format!("{}: {}", run.event, run.hook),
        &run.message,
    )
    .timed(run.duration_ms)
}
