//! What a new conversation is told before its first step.

use std::path::Path;

use skillrun_stdlib::prompts;

use super::{MOST_LISTED_STEPS, earlier_steps, headed, inputs, paragraphs};
use crate::{
    record::Transcript,
    worker::{Actor, Brief, advice},
};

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
pub(in crate::worker) fn procedure(brief: &Brief<'_>) -> String {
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
pub(in crate::worker) fn background(brief: &Brief<'_>) -> String {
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
    let transcript = has_transcript.then(|| transcript(brief.actor)).flatten();
    paragraphs([
        surroundings(&brief.actor.scope.root),
        opening,
        earlier,
        transcript.unwrap_or_default(),
        advice,
    ])
}

/// Where the model can look up what an earlier conversation saw, if it may read files.
pub(in crate::worker) fn transcript(actor: &Actor) -> Option<String> {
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
pub(in crate::worker) fn surroundings(root: &Path) -> String {
    let system = std::env::consts::OS;
    format!("Workspace: {} ({system}). {}", root.display(), date())
}

fn date() -> String {
    format!("Date: {}.", jiff::Timestamp::now().strftime("%F"))
}
