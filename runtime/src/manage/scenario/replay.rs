//! From the events of a real run to a scenario that plays them again without repeating their effects.

use std::{
    collections::{HashMap, HashSet},
    path::Path,
};

use indexmap::IndexMap;

use super::{
    Scenario,
    expect::{Expect, ExpectedStep},
    format::{Approval, VERSION},
    stand_in::{BUILTINS, StandIn},
    trial::Trial,
    turn::Turn,
};
use crate::{
    base::{Masker, shell::simple_commands},
    model::{Arguments, Role, ToolCall},
    record::{AdviceLog, Decision, Event, FailureKind, Need, StepStatus, ToolOutcome},
    system::process::Exit,
};

/// These only touch files, so the replay runs them for real. A `run` line's other programs get stand-ins.
const LOCAL: [&str; 27] = [
    "awk", "cat", "chmod", "cmp", "cp", "cut", "date", "diff", "find", "git", "grep", "head", "jq",
    "ln", "ls", "mkdir", "mv", "rm", "sed", "seq", "sort", "tail", "tar", "tee", "touch", "tr",
    "wc",
];
/// These reach other machines, so they get stand-ins whoever called them.
const REMOTE: [&str; 20] = [
    "aws",
    "az",
    "cargo publish",
    "curl",
    "docker",
    "gcloud",
    "gh",
    "git fetch",
    "git pull",
    "git push",
    "glab",
    "helm",
    "kubectl",
    "npm publish",
    "rsync",
    "scp",
    "ssh",
    "terraform",
    "twine",
    "wget",
];

pub(super) fn script(trial: &Trial) -> Scenario {
    let state = &trial.state;
    let info = &trial.state.info;
    let has_inputs = !info.inputs.is_empty();
    let mut scenario = Scenario {
        version: VERSION,
        description: format!("Recorded from a run that {}", state.status().name()),
        arguments: if has_inputs {
            Vec::new()
        } else {
            info.arguments.clone()
        },
        inputs: info.inputs.clone().into_iter().collect(),
        allow: info.options.policy.allow.clone(),
        deny: info.options.policy.deny.clone(),
        permission_mode: info.options.policy.mode,
        max_turns: info.options.max_turns,
        single_step: info.options.single_step,
        git: info.base_commit.is_some(),
        expect: expectation(trial),
        ..Scenario::default()
    };
    let mut question = String::new();
    let mut commands = HashMap::new();
    let mut advice = AdviceLog::default();
    // The steps whose model has replied since it was last given its step.
    let mut conversing = HashSet::new();
    for event in &trial.events {
        match event {
            Event::Replied(reply) => {
                let calls: Vec<_> = reply
                    .calls
                    .iter()
                    .map(|call| relocated(call, &info.workspace))
                    .collect();
                conversing.insert(&reply.step);
                let turn = Turn::recorded(&reply.text, &calls);
                let step = &reply.step;
                match &reply.role {
                    Role::Worker => under(&mut scenario.model, step).push(turn),
                    Role::Subagent { name, .. } => under(&mut scenario.subagents, name).push(turn),
                    Role::Judge => {
                        for holds in calls.iter().filter_map(verdict) {
                            under(&mut scenario.judges, step).push(holds);
                        }
                    }
                    Role::Summariser => {}
                }
            }
            Event::AdviceHeard { step } => {
                let said: Vec<_> = advice
                    .due(step)
                    .map(|advice| advice.text.as_str())
                    .collect();
                let turns = under(&mut scenario.model, step);
                if !conversing.contains(step) {
                    turns.push(Turn::default());
                }
                if let Some(turn) = turns.last_mut() {
                    turn.advice = Some(said.join("\n"));
                }
            }
            Event::StepStarted { step } | Event::AttemptFailed { step, .. } => {
                conversing.remove(step);
            }
            Event::Asked { pending, .. } => {
                if let Need::Answer { name, .. } = &pending.need {
                    question = name.clone();
                }
            }
            Event::Decided {
                decision: Decision::Answered { value },
                ..
            } => drop(scenario.answers.insert(question.clone(), value.clone())),
            Event::Decided {
                step,
                decision: decision @ (Decision::Approved | Decision::Rejected),
                signature,
            } => {
                let approval = match (decision, signature.reason.clone()) {
                    (Decision::Rejected, Some(reject)) => Approval::Rejected { reject },
                    _ => Approval::Given(*decision == Decision::Approved),
                };
                under(&mut scenario.approvals, step).push(approval);
            }
            Event::CommandStarted { step, command, .. } => drop(commands.insert(step, command)),
            Event::CommandFinished { step, result, .. } => {
                let is_safe = info.skill.step(step).is_some_and(|step| step.idempotent);
                let exit = match result.exit {
                    Exit::Code(code) => u8::try_from(code).unwrap_or(1),
                    Exit::TimedOut => 128,
                };
                let stdout = if result.stdout.is_empty() {
                    &result.output
                } else {
                    &result.stdout
                };
                if let Some(command) = commands.get(step) {
                    stand_in(&mut scenario, &info.id, command, !is_safe, stdout, exit);
                }
            }
            Event::ToolFinished(run)
                if run.tool == "Bash" && !matches!(run.outcome, ToolOutcome::Refused(_)) =>
            {
                let exit = (run.outcome == ToolOutcome::Failed).into();
                stand_in(
                    &mut scenario,
                    &info.id,
                    &run.subject,
                    false,
                    &run.output,
                    exit,
                );
            }
            _ => {}
        }
        advice.apply(event, state.updated_at);
    }
    for step in state.steps.values().rev() {
        let exit = step.undo_failure.is_some().into();
        for undo in step.end.iter().flat_map(|end| &end.undo) {
            stand_in(&mut scenario, &info.id, &undo.command, true, "", exit);
        }
    }
    if let Some(failure) = state.failure()
        && failure.kind == FailureKind::Service
        && let Some(step) = &failure.step
    {
        under(&mut scenario.model, step).push(Turn::failing(&failure.message));
    }
    scenario
}

/// What a section of a scenario has under this key so far.
fn under<T: Default>(section: &mut IndexMap<String, T>, key: impl ToString) -> &mut T {
    section.entry(key.to_string()).or_default()
}

fn expectation(trial: &Trial) -> Expect {
    let state = &trial.state;
    let mut outputs = state.outputs().cloned().unwrap_or_default();
    // The replay is a run with another id.
    outputs.retain(|_, value| !value.to_string().contains(&state.info.id));
    let unpassed = state
        .steps
        .iter()
        .filter(|(_, step)| !matches!(step.status, StepStatus::Passed | StepStatus::Pending));
    Expect {
        status: Some(state.status()),
        path: Some(trial.path()),
        steps: unpassed
            .map(|(key, step)| (key.to_string(), ExpectedStep::Status(step.status)))
            .collect(),
        outputs,
        ended: state.ended().map(|label| Some(label.to_owned())),
        ..Expect::default()
    }
}

/// Keeps a command's effect from happening again. The last program that gets a stand-in gives the recorded result.
fn stand_in(
    scenario: &mut Scenario,
    run: &str,
    command: &str,
    has_effect: bool,
    stdout: &str,
    exit: u8,
) {
    let mut calls = simple_commands(command).unwrap_or_default();
    calls.retain(|words| {
        let program = words.first().map_or("true", String::as_str);
        let is_remote = REMOTE
            .iter()
            .any(|remote| format!("{} ", words.join(" ")).starts_with(&format!("{remote} ")));
        let is_local = BUILTINS.contains(&program) || LOCAL.contains(&program);
        (is_remote || (has_effect && !is_local))
            && !program.starts_with('/')
            && !program.contains(['$', '*'])
    });
    for (position, words) in calls.iter().enumerate() {
        // Only the plain words at the start are sure to be the same in the replay.
        let is_plain = |word: &&String| {
            !word.is_empty()
                && !word.contains(run)
                && word
                    .chars()
                    .all(|c| c.is_alphanumeric() || "-_.:/".contains(c))
        };
        let key = words[1..]
            .iter()
            .take_while(is_plain)
            .take(2)
            .fold(words[0].clone(), |key, word| key + " " + word);
        let (stdout, exit) = if position + 1 == calls.len() {
            (stdout.to_owned(), exit)
        } else {
            (String::new(), 0)
        };
        under(&mut scenario.commands, key).push(StandIn::Result {
            stdout,
            stderr: String::new(),
            exit,
        });
    }
}

fn verdict(call: &ToolCall) -> Option<bool> {
    call.input.fields().get("holds")?.as_bool()
}

/// The call with its paths made relative, so that the replay can't reach the real workspace.
fn relocated(call: &ToolCall, workspace: &Path) -> ToolCall {
    let root = workspace.display();
    let paths = Masker::replacing([
        (format!("{root}/"), "./".into()),
        (root.to_string(), ".".into()),
    ]);
    let mut call = call.clone();
    if let Arguments::Object(input) = &mut call.input {
        input.values_mut().for_each(|value| paths.mask_json(value));
    }
    call
}
