//! A model step with no `verify`: it passes on its word only if the record bears that out.

use crate::{
    base::shell::is_among,
    engine::{checks::TimedCheck, context::StepContext, eval::Tested, facts, step_text::StepText},
    model::Role,
    record::{CheckKind, Failure, FailureKind, Report, ToolOutcome, ToolRun},
};

const SKIP_CLAIM: &str = "Skipping the current step is right: the step's own text or the facts show that it does not apply.";
const DONE_CLAIM: &str = "The current step's work was really done, as the step asks.";
const CONDITION_CLAIM: &str = "Whatever the step says must be so is so, by the recorded output or the files: to have looked is not enough. \
    If the step says to stop in a case that has arisen, it is not done.";

/// Fails unless the record, or else a judge, bears the report out.
pub(super) async fn check_report(cx: &StepContext, report: &Report) -> Result<(), Failure> {
    let step = cx.step();
    let text = StepText::of(cx, &facts::prose(cx, &step.prose)?);
    let claim = if text.asks_for_more() {
        format!("{DONE_CLAIM} {CONDITION_CLAIM}")
    } else {
        DONE_CLAIM.to_owned()
    };
    let claim = match cx.progress(|progress| doubt(&progress.calls, &text.commands)) {
        _ if report.skipped => SKIP_CLAIM.to_owned(),
        Some(doubt) => format!("{claim} (The runner asks because {doubt}.)"),
        None if text.asks_for_more() => claim,
        None => return Ok(()),
    };
    let timed = TimedCheck::start(CheckKind::Judge, claim.clone(), cx.line(step.span));
    let judgement = facts::judge(cx, &claim, "").await;
    let reason = judgement
        .as_ref()
        .map(|judgement| judgement.reason.clone())
        .unwrap_or_default();
    let result = judgement.map(|judgement| {
        let what = if report.skipped {
            "should not be skipped"
        } else {
            "is not done"
        };
        let failure = Failure::new(
            FailureKind::Check,
            format!("a judge found that the step {what}"),
        );
        if judgement.holds {
            Tested::Held
        } else {
            Tested::Unmet(failure.with_output(judgement.reason))
        }
    });
    timed.record(cx, &result, &reason);
    result?.into_result()
}

/// Why the record is not clean.
fn doubt(calls: &[ToolRun], named: &[String]) -> Option<String> {
    let calls: Vec<_> = calls
        .iter()
        .filter(|call| call.role != Role::Judge)
        .collect();
    for (position, call) in calls.iter().enumerate() {
        let mends = |later: &&ToolRun| {
            later.outcome == ToolOutcome::Succeeded
                && later.tool == call.tool
                && (call.subject.is_empty() || later.subject == call.subject)
        };
        match call.outcome {
            ToolOutcome::Refused(_) => return Some(format!("a {} call was refused", call.tool)),
            ToolOutcome::Failed if !calls[position..].iter().any(mends) => {
                return Some(format!("a {} call was left failing", call.tool));
            }
            _ if call.tool == "Bash" && call.subject.trim_end().ends_with('&') => {
                return Some("a command ran in the background".into());
            }
            _ => {}
        }
    }
    let succeeded = || {
        calls.iter().filter(|call| {
            call.tool == "Bash" && call.outcome == ToolOutcome::Succeeded && !call.is_inconclusive
        })
    };
    let missed = named
        .iter()
        .find(|command| !succeeded().any(|call| ran_as_written(command, &call.subject)))?;
    Some(format!(
        "the step names `{missed}`, which did not run as written and succeed"
    ))
}

/// Only a chain of `&&` shows, by succeeding, that each part of it did.
fn ran_as_written(named: &str, ran: &str) -> bool {
    let words = |text: &str| {
        text.split_whitespace()
            .filter(|&word| word != "2>&1")
            .collect::<Vec<_>>()
            .join(" ")
    };
    let rest = ran.replace("&&", " ").replace("2>&1", "");
    let is_plain = |c: char| c.is_alphanumeric() || " \t-_./=:,+@%*~>".contains(c);
    let skips_the_rest = |word| is_among("eval exec exit logout return set", word);
    let is_chain = rest.chars().all(is_plain) && !rest.split_whitespace().any(skips_the_rest);
    words(named) == words(ran)
        || (is_chain
            && format!("&& {} &&", words(ran)).contains(&format!("&& {} &&", words(named))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_masked_failure_is_not_a_run_as_written() {
        for ran in [
            "make  test",
            "cd app && make test 2>&1",
            "make test && echo ok",
        ] {
            assert!(ran_as_written("make test", ran), "{ran}");
        }
        for ran in [
            "make test || true",
            "echo make test",
            "make test; true",
            "make test | tail",
            "make tests",
            "true # && make test",
            "exit 0 && make test",
            "true&&exec true && make test",
            "echo $( cd . && make test && echo passed )",
            "! ( true && make test && true )",
        ] {
            assert!(!ran_as_written("make test", ran), "{ran}");
        }
    }
}
