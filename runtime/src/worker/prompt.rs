//! A brief in words: a prefix that stays the same, then the current step alone.

use std::{fmt::Write, path::Path};

use serde_json::Value;
use skillrun_grammar::{Prose, text_of};
use skillrun_stdlib::prompts;

use super::{ActiveSkill, Actor, Brief, Task, agent::call_log};
use crate::{
    base::text::clip,
    record::{Failure, FailureKind, Progress, State, StepKey, StepStatus, Transcript, Values},
};

/// How many earlier steps a new conversation hears of, and how much of each.
const MOST_EARLIER_STEPS: usize = 50;
const EARLIER_STEP_BYTES: usize = 4000;

/// The text that a conversation starts with.
pub(crate) fn system(brief: &Brief<'_>) -> String {
    let instructions = match brief.agent {
        Some(agent) if !agent.instructions => "",
        _ => brief.actor.run.instructions().text(),
    };
    let persona = brief.agent.map_or("", |agent| &agent.prompt);
    paragraphs([prompts::SYSTEM, persona, instructions, brief.procedure].map(str::to_owned))
}

/// The text that all of a skill's steps share. Its inline commands run with the rights of `actor`.
pub(crate) async fn procedure(
    skill: &ActiveSkill,
    actor: &Actor,
    template_values: &Value,
) -> Result<String, Failure> {
    let graph = &skill.graph;
    let expansion = skill.expansion(actor);
    let titles = (1..)
        .zip(&graph.steps)
        .map(|(number, step)| format!("\n{number}. {}", expansion.title(&step.title)));
    let body = paragraphs([
        render(skill, actor, &graph.shared, template_values).await?,
        headed(
            "The steps, which you are given one at a time:",
            titles.filter(|_| graph.steps.len() > 1).collect(),
        ),
        expansion.trailer(graph).unwrap_or_default(),
        headed(
            "The skill's own files are in ",
            skill
                .file
                .dir
                .iter()
                .map(|dir| dir.display().to_string())
                .collect(),
        ),
        inputs(&skill.inputs),
    ]);
    Ok(format!(
        "<procedure name=\"{}\">\n{body}\n</procedure>",
        graph.name
    ))
}

/// What a new conversation must know before the task: where it is, and what has been done.
pub(crate) fn background(brief: &Brief<'_>) -> String {
    let run = &brief.actor.run;
    let mut earlier = run
        .recorder
        .read(|state| earlier_steps(state, &brief.earlier));
    if !earlier.is_empty() && run.recorder.read(|state| state.spent.turns > 0) {
        earlier += &format!(
            "\nThe transcript of those steps is {}",
            Transcript::path(&run.dir).display()
        );
    }
    let opening = run.shared.opening_context.lock().join("\n\n");
    paragraphs([surroundings(&brief.actor.scope.root), opening, earlier])
}

/// The facts that differ from run to run, which therefore come after the prefix.
pub(super) fn surroundings(root: &Path) -> String {
    let today = jiff::Timestamp::now().strftime("%F");
    format!(
        "Workspace: {} ({}). Date: {today}.",
        root.display(),
        std::env::consts::OS
    )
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
    let history = actor.run.progress(&actor.step, history);
    Ok(paragraphs([
        heading,
        render(skill, actor, &step.prose, &brief.template_values).await?,
        item.collect(),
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

/// What has happened at this step before.
fn history(progress: &Progress) -> String {
    let answers = progress
        .answered
        .iter()
        .map(|(question, answer)| format!("\n- {question} {}", text_of(answer)));
    paragraphs([
        headed(
            "The run has come back to this step. ",
            progress.carried.clone().unwrap_or_default(),
        ),
        headed("The user has answered:", answers.collect()),
        headed(
            "Calls made for this step before, whose effects remain:\n",
            call_log(&progress.calls, 0),
        ),
    ])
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
async fn render(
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
    let mut text = String::new();
    for (key, step) in &steps[steps.len().saturating_sub(MOST_EARLIER_STEPS)..] {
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
        let detail = format!("{}{failure}{}", end.summary, outputs(&end.outputs));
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
