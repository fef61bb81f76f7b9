//! One step in words: its prose, how it must end, and what has been tried.

use serde_json::Value;
use skillrun_grammar::{Prose, Step, text_of};

use super::{MOST_LISTED_STEPS, call_log, headed, paragraphs, past::answers};
use crate::{
    record::{Failure, FailureKind, Progress},
    worker::{ActiveSkill, Actor, Brief, Task},
};

/// The step itself. This runs the inline commands in its prose.
pub(crate) async fn task(brief: &Brief<'_>) -> Result<String, Failure> {
    let Brief {
        actor, skill, step, ..
    } = *brief;
    let total = skill.graph.steps.len();
    let title = skill.expansion(actor).title(&step.title);
    let heading = match brief.index == total {
        true => "# The closing checks".to_owned(),
        false => format!("# Step {} of {total}: {title}", brief.index + 1),
    };
    let is_recalled = actor.run.shared.recall.has(&actor.step);
    let history = actor
        .run
        .progress(&actor.step, |progress| history(progress, is_recalled));
    Ok(paragraphs([
        heading,
        render(skill, actor, &step.prose, &brief.template_values).await?,
        item(step, brief.item),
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
pub(in crate::worker) async fn for_person(brief: &Brief<'_>) -> Result<String, Failure> {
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
    let tools = brief.step.worker.tools.as_ref().filter(|it| !it.is_empty());
    let protected = Some(&protection.protect).filter(|globs| !globs.is_empty());
    let lines = [
        ("Tools for this step", tools),
        ("Change only", protection.writes.last()),
        ("Don't change", protected),
    ];
    lines
        .iter()
        .filter_map(|(label, list)| Some(format!("{label}: {}\n", (*list)?.join(", "))))
        .collect()
}

/// Which item of its `for` the step is at. Nothing if it has none.
pub(crate) fn item(step: &Step, value: Option<&Value>) -> String {
    let item = step.each.iter().zip(value);
    item.map(|(each, value)| format!("This time, {} is: {}", each.name, text_of(value)))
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
