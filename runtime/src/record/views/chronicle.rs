//! A run's events as plain text, for a model that is asked about the run.

use std::collections::VecDeque;

use crate::{
    base::text::clip,
    model::Role,
    record::{CheckOutcome, Entry, Event, Reopening, StepKey, ToolOutcome},
};

/// How much is kept of one output, and of one reply or prompt.
const OUTPUT_BYTES: usize = 1500;
const WORDS_BYTES: usize = 4000;

/// The latest events that fit in a given size, oldest first.
#[derive(Default)]
pub(crate) struct Chronicle {
    lines: VecDeque<String>,
    bytes: usize,
    room: usize,
    dropped: usize,
}

impl Chronicle {
    pub fn new(room: usize) -> Self {
        Self {
            room,
            ..Self::default()
        }
    }

    pub fn add(&mut self, entry: &Entry) {
        let Some((step, text)) = describe(&entry.event) else {
            return;
        };
        let line = format!("{} [{step}] {}\n", entry.at.strftime("%T"), text.trim_end());
        self.bytes += line.len();
        self.lines.push_back(line);
        while self.bytes > self.room
            && let Some(oldest) = self.lines.pop_front()
        {
            self.bytes -= oldest.len();
            self.dropped += 1;
        }
    }

    pub fn into_text(self) -> String {
        let gap = (self.dropped > 0)
            .then(|| format!("({} earlier events are left out.)\n", self.dropped));
        gap.into_iter().chain(self.lines).collect()
    }
}

fn describe(event: &Event) -> Option<(&StepKey, String)> {
    let output = |text| clip(text, OUTPUT_BYTES);
    let words = |text| clip(text, WORDS_BYTES);
    Some(match event {
        Event::StepStarted { step } => (step, "The step started.".into()),
        Event::StepFinished { step, end } => (step, format!("The step ended: {:?}.", end.status)),
        Event::Prompted {
            step,
            role: Role::Worker,
            text,
        } => (step, format!("The model was told: {}", words(text))),
        Event::Replied(reply) => {
            let who = match &reply.role {
                Role::Worker => "The model",
                Role::Subagent { name, .. } => name,
                Role::Judge => "A judge",
                Role::Summariser => return None,
            };
            let calls = reply.calls.iter().map(|call| {
                let input = serde_json::to_string(&call.input).unwrap_or_default();
                format!("\nIt called {} {}", call.name, clip(&input, OUTPUT_BYTES))
            });
            let calls: String = calls.collect();
            (
                &reply.step,
                format!("{who} replied: {}{calls}", words(&reply.text)),
            )
        }
        Event::ToolFinished(run) => {
            let outcome = match run.outcome {
                ToolOutcome::Succeeded => "gave",
                ToolOutcome::Failed => "failed",
                ToolOutcome::Refused(_) => "was refused",
            };
            (
                &run.step,
                format!("{} {outcome}: {}", run.tool, output(&run.output)),
            )
        }
        Event::CommandStarted { step, command, .. } => {
            (step, format!("The runner started: {}", output(command)))
        }
        Event::CommandFinished { step, result, .. } => (
            step,
            format!("It {}: {}", result.exit, output(&result.output)),
        ),
        Event::Checked { step, check } => {
            let outcome = match check.outcome {
                CheckOutcome::Held => "held",
                CheckOutcome::Failed => "did not hold",
                CheckOutcome::Error => "gave an error",
            };
            let shown = output(&check.output);
            (
                step,
                format!("The check `{}` {outcome}. {shown}", check.text),
            )
        }
        Event::AttemptFailed { step, failure } => (
            step,
            format!("The attempt failed: {}", output(&failure.message)),
        ),
        Event::Asked { step, pending } => (
            step,
            format!("A person was asked: {}", words(&pending.prompt)),
        ),
        Event::Decided {
            step,
            decision,
            signature,
        } => (step, decision.describe(signature)),
        Event::StepsReopened {
            steps,
            cause: Reopening::Goto { from, .. },
        } => (from, format!("The run went back to {}.", steps.first()?)),
        _ => return None,
    })
}
