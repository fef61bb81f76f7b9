//! Letting time pass: `wait`, `wait until` and `throughout`.

use std::time::Duration;

use jiff::Timestamp;
use skillrun_grammar::{Check, Poll, Wait};
use tokio::time::Instant;

use super::{
    checks::TimedCheck,
    commands,
    context::StepContext,
    eval::{Evaluator, Tested},
    outputs,
};
use crate::{
    base::text,
    record::{CheckKind, Event, Failure, FailureKind, Values},
};

const DEFAULT_INTERVAL: Duration = Duration::from_secs(10);
/// A command of a condition gets at least this long, also when the deadline is nearer.
const LAST_TRY: Duration = Duration::from_secs(10);

/// Measures one wait. In a scenario it is simulated: sleeping moves it on at once, and nothing else does.
pub(super) enum Clock {
    Real(Instant),
    Simulated(Duration),
}

impl Clock {
    pub fn start(cx: &StepContext) -> Self {
        match cx.run().waits {
            true => Self::Real(Instant::now()),
            false => Self::Simulated(Duration::ZERO),
        }
    }

    fn elapsed(&self) -> Duration {
        match self {
            Self::Real(start) => start.elapsed(),
            Self::Simulated(elapsed) => *elapsed,
        }
    }

    pub async fn sleep_until(&mut self, time: Duration) {
        match self {
            Self::Real(start) => tokio::time::sleep_until(*start + time).await,
            Self::Simulated(elapsed) => {
                *elapsed = time.max(*elapsed);
                tokio::task::yield_now().await;
            }
        }
    }
}

/// Does the step's `wait` lines, in order. `given` are the outputs that its work gave.
pub(super) async fn run(cx: &StepContext, given: &Values) -> Result<(), Failure> {
    for (position, wait) in cx.step().waits.iter().enumerate() {
        let (length, every) = times(cx, &wait.poll, given).await?;
        let left = time_left(cx, position, wait, length);
        let Some(condition) = &wait.until else {
            pause(cx, &mut Clock::start(cx), left).await;
            continue;
        };
        let line = cx.line(condition.expr.span);
        let timed = TimedCheck::start(CheckKind::Wait, wait.text.clone(), line);
        let (result, evidence) = poll(cx, condition, given, left, every).await;
        let result = result.map(|tested| match tested {
            Tested::Held => Tested::Held,
            Tested::Unmet(last) => Tested::Unmet(Failure {
                kind: FailureKind::Check,
                message: format!("after waiting {}, {last}", text::duration(length)),
                ..last
            }),
        });
        timed.record(cx, &result, &evidence);
        result?.into_result()?;
    }
    Ok(())
}

/// The deadline is recorded as a time of day, so that it also passes while the run is down.
fn time_left(cx: &StepContext, position: usize, wait: &Wait, length: Duration) -> Duration {
    let id = format!("{position}:{}", wait.text);
    let left = match cx.progress(|progress| progress.deadlines.get(&id).copied()) {
        Some(deadline) => deadline
            .duration_since(Timestamp::now())
            .try_into()
            .unwrap_or_default(),
        None => length,
    };
    announce(cx, Some(id), format!("wait {}", wait.text), left);
    left
}

fn announce(cx: &StepContext, id: Option<String>, text: String, length: Duration) {
    cx.run().record(Event::WaitStarted {
        step: cx.key.clone(),
        id,
        text,
        until: Timestamp::now()
            .checked_add(length)
            .unwrap_or(Timestamp::MAX),
    });
}

/// Asks until the condition holds, and once more at the deadline. An error means not yet.
async fn poll(
    cx: &StepContext,
    condition: &Check,
    given: &Values,
    left: Duration,
    every: Duration,
) -> (Result<Tested, Failure>, String) {
    let mut clock = Clock::start(cx);
    loop {
        let began = clock.elapsed();
        let usual = cx
            .timeout
            .unwrap_or(cx.run().project.config.limits.command_time);
        let cx = &StepContext {
            timeout: Some(usual.min(left.saturating_sub(began).max(LAST_TRY))),
            ..cx.clone()
        };
        let (result, evidence) = match outputs::read_by(cx, &[&condition.expr], given).await {
            Ok(outputs) => test_once(cx, condition, &outputs).await,
            Err(error) => (Err(error), String::new()),
        };
        match result {
            Ok(Tested::Held) => return (result, evidence),
            Err(fatal) if !fatal.kind.allows_retry() => return (Err(fatal), evidence),
            Ok(Tested::Unmet(last)) | Err(last) if began >= left => {
                return (Ok(Tested::Unmet(last)), evidence);
            }
            _ => pause(cx, &mut clock, left.min(began + every)).await,
        }
    }
}

/// Tests a check once, or for as long as its `throughout` says. Also gives what it last saw.
pub(super) async fn test(
    cx: &StepContext,
    check: &Check,
    outputs: &Values,
) -> (Result<Tested, Failure>, String) {
    match &check.throughout {
        None => test_once(cx, check, outputs).await,
        Some(poll) => match watch(cx, check, poll, outputs).await {
            Ok((tested, evidence)) => (Ok(tested), evidence),
            Err(error) => (Err(error), String::new()),
        },
    }
}

/// Nothing of it is resumed: what happened while the run was down was not seen.
async fn watch(
    cx: &StepContext,
    check: &Check,
    poll: &Poll,
    recorded: &Values,
) -> Result<(Tested, String), Failure> {
    let (length, every) = times(cx, poll, recorded).await?;
    announce(cx, None, format!("verify {}", check.text), length);
    let mut clock = Clock::start(cx);
    loop {
        let began = clock.elapsed();
        let mut seen = String::new();
        for outputs in outputs::readings(cx, &[&check.expr], recorded).await? {
            let (result, evidence) = test_once(cx, check, &outputs).await;
            seen = evidence;
            if let Tested::Unmet(mut unmet) = result? {
                unmet.message += &format!(" (after {})", text::duration(began));
                return Ok((Tested::Unmet(unmet), seen));
            }
        }
        if began >= length {
            return Ok((Tested::Held, seen));
        }
        pause(cx, &mut clock, length.min(began + every)).await;
    }
}

/// What held before the time passed is not known to hold after it.
async fn pause(cx: &StepContext, clock: &mut Clock, until: Duration) {
    clock.sleep_until(until).await;
    commands::note_probe(cx);
}

async fn test_once(
    cx: &StepContext,
    check: &Check,
    outputs: &Values,
) -> (Result<Tested, Failure>, String) {
    let evaluator = Evaluator::new(cx).with_locals(outputs);
    (evaluator.test(check).await, evaluator.evidence())
}

/// How long it goes on, and how often it asks.
async fn times(
    cx: &StepContext,
    poll: &Poll,
    given: &Values,
) -> Result<(Duration, Duration), Failure> {
    let exprs: Vec<_> = [&poll.length].into_iter().chain(&poll.every).collect();
    let outputs = outputs::read_by(cx, &exprs, given).await?;
    let evaluator = Evaluator::new(cx).with_locals(&outputs);
    let length = evaluator.duration(&poll.length).await?;
    let every = evaluator.optional_duration(poll.every.as_ref()).await?;
    match every.unwrap_or(DEFAULT_INTERVAL) {
        Duration::ZERO => Err(Failure::error("the time after `every` must be above zero")),
        every => Ok((length, every)),
    }
}
