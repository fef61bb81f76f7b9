//! A brief in words: a prefix that stays the same, then the current step alone.

use std::{fmt::Write, path::Path};

use serde_json::Value;
use skillrun_grammar::{Prose, text_of};
use skillrun_stdlib::prompts;

use super::{ActiveSkill, Actor, Brief, Task, advice, agent::call_log};
use crate::{
    base::text::clip,
    record::{Failure, FailureKind, Progress, State, StepKey, StepStatus, Transcript, Values},
};

/// How many steps a list of titles or of results may hold. Without a bound, a run's bytes grow with the square of its steps.
const MOST_LISTED_STEPS: usize = 50;
/// How much a list holds of each step's result.
const EARLIER_STEP_BYTES: usize = 4000;

/// The text that a conversation starts with.
pub(crate) fn system(brief: &Brief<'_>) -> String {
    let instructions = match brief.agent {
        Some(agent) if !agent.instructions => "",
        _ => brief.actor.run.instructions().text(),
    };
    let persona = brief.agent.map_or("", |agent| &agent.prompt);
    let rules = if brief.is_isolated() {
        prompts::ITEM
    } else {
        prompts::SYSTEM
    };
    paragraphs([rules, persona, instructions, &procedure(brief)].map(str::to_owned))
}

/// What all of a skill's steps are told. An isolated item gets no list of inputs, which may hold the other items.
pub(super) fn procedure(brief: &Brief<'_>) -> String {
    let skill = brief.skill;
    let graph = &skill.graph;
    let expansion = skill.expansion(brief.actor);
    let shared = brief.shared_text.to_owned();
    let arguments = expansion.trailer(graph).unwrap_or_default();
    if brief.is_isolated() {
        let mut values = skill.inputs.clone();
        values.retain(|_, value| !value.is_array() && !value.is_object());
        return paragraphs([shared, arguments, inputs(&values)]);
    }
    let titles = (1..)
        .zip(&graph.steps)
        .filter(|_| (2..=MOST_LISTED_STEPS).contains(&graph.steps.len()))
        .map(|(number, step)| format!("\n{number}. {}", expansion.title(&step.title)));
    let folder = skill.file.dir.iter().map(|dir| dir.display().to_string());
    let body = paragraphs([
        shared,
        headed(
            "The steps, which you are given one at a time:",
            titles.collect(),
        ),
        arguments,
        headed("The skill's own files are in ", folder.collect()),
        inputs(&skill.inputs),
    ]);
    format!("<procedure name=\"{}\">\n{body}\n</procedure>", graph.name)
}

/// What a new conversation must know before the task: where it is, and what has been done.
pub(super) fn background(brief: &Brief<'_>) -> String {
    let run = &brief.actor.run;
    let opening = run.shared.opening_context.lock().join("\n\n");
    let advice = run
        .recorder
        .read(|state| advice::earlier(state, &brief.actor.step));
    if brief.is_isolated() {
        return paragraphs([date(), opening, advice]);
    }
    let earlier = run
        .recorder
        .read(|state| earlier_steps(state, &brief.earlier));
    let has_transcript = !earlier.is_empty() && run.recorder.read(|state| state.spent.turns > 0);
    let transcript = transcript(brief.actor).filter(|_| has_transcript);
    paragraphs([
        surroundings(&brief.actor.scope.root),
        opening,
        earlier,
        transcript.unwrap_or_default(),
        advice,
    ])
}

/// Where the model can look up what an earlier conversation saw, if it may read files.
pub(super) fn transcript(actor: &Actor) -> Option<String> {
    let path = Transcript::path(&actor.run.dir);
    let rights = &actor.scope.rights;
    (rights.offers("Read") && rights.may_read(&path)).then(|| {
        format!(
            "Each earlier call and its whole result is a line of the transcript, which you can Grep and Read: {}",
            path.display()
        )
    })
}

/// The facts that differ from run to run, which therefore come after the prefix.
pub(super) fn surroundings(root: &Path) -> String {
    let system = std::env::consts::OS;
    format!("Workspace: {} ({system}). {}", root.display(), date())
}

fn date() -> String {
    format!("Date: {}.", jiff::Timestamp::now().strftime("%F"))
}

/// The step itself. This runs the inline commands in its prose.
pub(crate) async fn task(brief: &Brief<'_>) -> Result<String, Failure> {
    let Brief {
        actor, skill, step, ..
    } = *brief;
    let total = skill.graph.steps.len();
    let heading = if brief.index == total {
        "# The closing checks".to_owned()
    } else {
        format!(
            "# Step {} of {total}: {}",
            brief.index + 1,
            skill.expansion(actor).title(&step.title)
        )
    };
    let item = step
        .each
        .iter()
        .zip(brief.item)
        .map(|(each, item)| format!("This time, {} is: {}", each.name, text_of(item)));
    let is_recalled = actor.run.shared.recall.has(&actor.step);
    let history = actor
        .run
        .progress(&actor.step, |progress| history(progress, is_recalled));
    Ok(paragraphs([
        heading,
        render(skill, actor, &step.prose, &brief.template_values).await?,
        item.collect(),
        next_step(brief).unwrap_or_default(),
        brief.tests.clone().unwrap_or_default(),
        match brief.task {
            Task::Step(_) => terms(brief),
            Task::Repair(_) => limits(brief),
        },
        actor
            .run
            .memory
            .recall(&skill.graph.name, &step.id)
            .filter(|_| !brief.is_isolated())
            .unwrap_or_default(),
        history,
        brief.task.failure().map(feedback).unwrap_or_default(),
        brief.hook_context.join("\n\n"),
    ]))
}

/// Where this step's work ends, in a skill that has too many steps to list.
fn next_step(brief: &Brief<'_>) -> Option<String> {
    let steps = &brief.skill.graph.steps;
    let is_needed = steps.len() > MOST_LISTED_STEPS && !brief.is_isolated();
    let next = steps.get(brief.index + 1).filter(|_| is_needed)?;
    let title = brief.skill.expansion(brief.actor).title(&next.title);
    Some(format!("Not yet: {title}"))
}

/// A `manual` step as its person is shown it.
pub(super) async fn for_person(brief: &Brief<'_>) -> Result<String, Failure> {
    let Brief {
        actor, skill, step, ..
    } = *brief;
    let item = brief.item.map(|item| format!(" ({})", text_of(item)));
    let title = skill.expansion(actor).title(&step.title);
    let text = render(skill, actor, &step.prose, &brief.template_values).await?;
    Ok(paragraphs([
        format!("{title}{}", item.unwrap_or_default()),
        if text.trim() == title {
            String::new()
        } else {
            text
        },
        headed(
            "It has not passed: ",
            brief
                .task
                .failure()
                .map(Failure::full_text)
                .unwrap_or_default(),
        ),
    ]))
}

pub(crate) fn feedback(failure: &Failure) -> String {
    format!(
        "The step has not passed: {}\n\nMend the cause, then call FinishStep again.",
        failure.full_text()
    )
}

/// What has happened at this step before. A recalled conversation has the calls.
fn history(progress: &Progress, is_recalled: bool) -> String {
    let calls = if is_recalled {
        &[][..]
    } else {
        &progress.calls
    };
    paragraphs([
        headed(
            "The run has come back to this step. ",
            progress.carried.clone().unwrap_or_default(),
        ),
        answers(progress),
        headed(
            "Calls made for this step before, whose effects remain:\n",
            call_log(calls, 0),
        ),
    ])
}

fn answers(progress: &Progress) -> String {
    let lines = progress
        .answered
        .iter()
        .map(|(question, answer)| format!("\n- {question} {}", text_of(answer)));
    headed("The user has answered:", lines.collect())
}

/// How the step must end, and how it will be checked.
fn terms(brief: &Brief<'_>) -> String {
    let graph = &brief.skill.graph;
    let outputs = brief.outputs().map(|output| {
        let doc = output
            .doc
            .iter()
            .map(|doc| format!(" ({doc})"))
            .collect::<String>();
        format!("\n- {}: {}{doc}", output.name, output.ty)
    });
    let checks = brief.checks.iter().map(|check| format!("\n- {check}"));
    let last = graph.steps.len().saturating_sub(1);
    // Inferred steps need not cover all the work that a plain file asks for.
    let edge = match brief.index {
        _ if !graph.inferred || last == 0 || graph.shared.text().is_empty() => "",
        0 => "First do any preparation that the procedure asks for before its steps.",
        index if index == last => {
            "Then do any closing work or report that the procedure asks for after its steps."
        }
        _ => "",
    };
    let skip = if brief.may_skip() && last > 0 {
        "If this step does not apply, finish it as `skipped` and say why."
    } else {
        ""
    };
    paragraphs([
        edge.to_owned(),
        headed("Return these in FinishStep's `outputs`:", outputs.collect()),
        headed("The runner will then check:", checks.collect()),
        limits(brief),
        skip.to_owned(),
    ])
}

fn limits(brief: &Brief<'_>) -> String {
    let protection = &brief.actor.scope.protection;
    let lines = [
        (
            "Tools for this step",
            brief
                .step
                .worker
                .tools
                .as_ref()
                .filter(|tools| !tools.is_empty()),
        ),
        ("Change only", protection.writes.last()),
        (
            "Don't change",
            Some(&protection.protect).filter(|globs| !globs.is_empty()),
        ),
    ];
    lines
        .iter()
        .filter_map(|(label, list)| Some(format!("{label}: {}\n", (*list)?.join(", "))))
        .collect()
}

/// Fills in templates, arguments, inline commands and attached files.
pub(crate) async fn render(
    skill: &ActiveSkill,
    actor: &Actor,
    prose: &Prose,
    values: &Value,
) -> Result<String, Failure> {
    let fragments = prose.render(values).map_err(Failure::error)?;
    skill
        .expansion(actor)
        .text(&fragments, actor)
        .await
        .map_err(|cause| Failure::new(FailureKind::Refused, cause))
}

/// How these steps ended, in the order that they did.
pub(crate) fn earlier_steps(state: &State, keys: &[StepKey]) -> String {
    let mut steps: Vec<_> = keys
        .iter()
        .filter_map(|key| Some((key, state.steps.get(key)?)))
        .collect();
    steps.sort_by_key(|(_, step)| step.finished_as);
    let left_out = steps.len().saturating_sub(MOST_LISTED_STEPS);
    let mut text = String::new();
    if left_out > 0 {
        let _ = write!(text, "\n- ({left_out} steps that are not listed)");
    }
    for (key, step) in &steps[left_out..] {
        let Some(end) = &step.end else { continue };
        let status = match end.status {
            StepStatus::Passed => "passed",
            StepStatus::Skipped => "skipped",
            _ => "failed, which is tolerated",
        };
        let title = state
            .info
            .skill
            .step(key)
            .map_or(key.as_str(), |step| &step.title);
        let failure = end
            .failure
            .as_ref()
            .map(Failure::full_text)
            .unwrap_or_default();
        let mut detail = format!("{}{failure}{}", end.summary, outputs(&end.outputs));
        // An answer that only commands were given stays theirs.
        if step.progress.report.is_some() {
            detail += &headed("\n", answers(&step.progress)).replace('\n', "\n  ");
        }
        let detail = headed(": ", clip(detail.trim(), EARLIER_STEP_BYTES).into_owned());
        let _ = write!(text, "\n- {title} ({status}){detail}");
    }
    headed("Finished steps, not to be done again:", text)
}

pub(crate) fn inputs(values: &Values) -> String {
    let lines = values
        .iter()
        .map(|(name, value)| format!("\n- {name}: {}", text_of(value)));
    headed("Inputs:", lines.collect())
}

pub(crate) fn outputs(values: &Values) -> String {
    if values.is_empty() {
        String::new()
    } else {
        format!(" Outputs: {}", Value::Object(values.clone()))
    }
}

/// `body` under its heading, or nothing if it is empty.
pub(crate) fn headed(heading: &str, body: String) -> String {
    if body.is_empty() {
        body
    } else {
        format!("{heading}{body}")
    }
}

pub(crate) fn paragraphs(parts: impl IntoIterator<Item = String>) -> String {
    let parts: Vec<_> = parts.into_iter().collect();
    let filled: Vec<_> = parts
        .iter()
        .map(|part| part.trim())
        .filter(|part| !part.is_empty())
        .collect();
    filled.join("\n\n")
}
