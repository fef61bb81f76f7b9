//! A model step with no `verify`: it passes on its word only if the record bears that out.

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag, TagEnd};

use crate::{
    engine::{
        checks::TimedCheck,
        context::StepContext,
        eval::{self, Tested},
        facts,
    },
    model::Role,
    record::{CheckKind, Failure, FailureKind, Report, ToolOutcome, ToolRun},
    system::process::find_program,
};

const SKIP_CLAIM: &str = "Skipping the current step is right: the step's own text or the facts show that it does not apply.";
const DONE_CLAIM: &str = "The current step's work was really done, as the step asks.";

/// Fails unless the record, or else a judge, bears the report out.
pub(super) async fn check_report(cx: &StepContext, report: &Report) -> Result<(), Failure> {
    let step = cx.step();
    let path = cx.run().project.host.var("PATH");
    let is_program = |word: &str| find_program(word, path).is_some();
    let first_line = cx
        .graph()
        .source
        .slice(step.span)
        .lines()
        .next()
        .unwrap_or_default();
    let heading = if step.prose.text().contains(first_line) {
        ""
    } else {
        first_line
    };
    let actor = cx.actor();
    // The step's text as the model got it, less what its commands and files added.
    let fragments = step
        .prose
        .render(&eval::template_values(cx))
        .map_err(Failure::error)?;
    let prose = cx.frame.skill.expansion(&actor).inert(&fragments);
    let named = named_commands(&format!("{heading}\n\n{prose}"), is_program);
    let claim = match cx.progress(|progress| doubt(&progress.calls, &named)) {
        _ if report.skipped => SKIP_CLAIM.to_owned(),
        Some(doubt) => format!("{DONE_CLAIM} (The runner asks because {doubt}.)"),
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
            _ => {}
        }
    }
    let succeeded = || {
        calls
            .iter()
            .filter(|call| call.tool == "Bash" && call.outcome == ToolOutcome::Succeeded)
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
    let is_chain = !ran
        .replace("&&", "")
        .replace("2>&1", "")
        .contains([';', '|', '&', '\n', '#', '\'', '"']);
    words(named) == words(ran)
        || (is_chain
            && format!("&& {} &&", words(ran)).contains(&format!("&& {} &&", words(named))))
}

/// The code spans that read as commands, and the lines of shell blocks. A wrong guess only costs a judge.
fn named_commands(markdown: &str, is_program: impl Fn(&str) -> bool) -> Vec<String> {
    let reads_as_command = |code: &str| match code.split_once(' ') {
        Some((first, _)) => {
            first.starts_with(|c: char| c.is_ascii_lowercase() || "./".contains(c))
                && !first.contains(['(', ':'])
        }
        None => code.starts_with("./") || (!code.contains('/') && is_program(code)),
    };
    let mut commands = Vec::new();
    let mut shell_block = None;
    let mut injected = false;
    for event in Parser::new(markdown) {
        match &event {
            Event::Code(code) if !injected && reads_as_command(code) => {
                commands.push(code.to_string())
            }
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(language))) => {
                shell_block = ["bash", "sh", "shell", "zsh", "console", ""]
                    .contains(&&**language)
                    .then(|| (!language.is_empty(), String::new()));
            }
            Event::Text(text) => shell_block
                .iter_mut()
                .for_each(|(_, block)| block.push_str(text)),
            Event::End(TagEnd::CodeBlock) => {
                let Some((is_shell, block)) = shell_block.take() else {
                    continue;
                };
                let lines = block
                    .lines()
                    .map(|line| line.trim().trim_start_matches("$ "));
                let lines = lines.filter(|line| {
                    !line.is_empty()
                        && !line.starts_with('#')
                        && (is_shell || reads_as_command(line))
                });
                commands.extend(lines.map(str::to_owned));
            }
            _ => {}
        }
        // The runner itself runs !`command`.
        injected = matches!(&event, Event::Text(text) if text.ends_with('!'));
    }
    commands
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commands_are_told_from_names() {
        let prose = "Run `npm test` and `make`, not `README.md` or `Some Name`. Status: !`git status`\n\n```bash\n# go\n./ship.sh\n```";
        assert_eq!(
            named_commands(prose, |word| word == "make"),
            ["npm test", "make", "./ship.sh"]
        );
    }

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
        ] {
            assert!(!ran_as_written("make test", ran), "{ran}");
        }
    }
}
