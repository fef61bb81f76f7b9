//! Running checks, and recording how each went.

use std::time::Instant;

use skillrun_grammar::Check;

use super::{context::StepContext, eval::Tested, waits};
use crate::{
    base::text::clip,
    record::{CheckKind, CheckOutcome, CheckRun, Event, Failure, Values},
};

/// Little is kept of what a check printed if it held.
const HELD_OUTPUT_BYTES: usize = 2000;

/// Fails at the first check that does not hold.
pub(super) async fn require(
    cx: &StepContext,
    kind: CheckKind,
    checks: Vec<&Check>,
    locals: &Values,
) -> Result<(), Failure> {
    for check in checks {
        run(cx, kind, check, locals).await?.into_result()?;
    }
    Ok(())
}

pub(super) async fn holds(
    cx: &StepContext,
    kind: CheckKind,
    check: &Check,
    locals: &Values,
) -> Result<bool, Failure> {
    Ok(matches!(run(cx, kind, check, locals).await?, Tested::Held))
}

async fn run(
    cx: &StepContext,
    kind: CheckKind,
    check: &Check,
    locals: &Values,
) -> Result<Tested, Failure> {
    let timed = TimedCheck::start(kind, check.text.clone(), cx.line(check.expr.span));
    let (result, evidence) = waits::test(cx, check, locals).await;
    timed.record(cx, &result, &evidence);
    result
}

/// A check that is under way.
pub(super) struct TimedCheck {
    kind: CheckKind,
    text: String,
    line: usize,
    started: Instant,
}

impl TimedCheck {
    pub fn start(kind: CheckKind, text: String, line: usize) -> Self {
        Self {
            kind,
            text,
            line,
            started: Instant::now(),
        }
    }

    /// `evidence` is what it saw, which is kept even if it held.
    pub fn record(self, cx: &StepContext, result: &Result<Tested, Failure>, evidence: &str) {
        let (outcome, output) = match result {
            Ok(Tested::Held) => (
                CheckOutcome::Held,
                clip(evidence, HELD_OUTPUT_BYTES).into_owned(),
            ),
            Ok(Tested::Unmet(unmet)) => (CheckOutcome::Failed, unmet.output.clone()),
            Err(error) => (CheckOutcome::Error, error.full_text()),
        };
        let check = CheckRun {
            kind: self.kind,
            text: self.text,
            line: self.line,
            outcome,
            output,
            duration_ms: self.started.elapsed().as_millis() as u64,
        };
        cx.run().record(Event::Checked {
            step: cx.key.clone(),
            check,
        });
    }
}
