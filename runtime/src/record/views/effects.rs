//! What a run has done to the world, as items of a Markdown list.

use indexmap::IndexSet;

use super::{
    EffectKind,
    markdown::{code, prose},
};
use crate::{
    record::{CommandOutcome, State, StepStatus, ToolOutcome, ToolRun},
    system::{process::Exit, workspace::Change},
};

pub fn change(change: &Change) -> String {
    format!("{} ({})", code(&change.path), change.kind)
}

/// A run that was killed took no last snapshot, so its file tools' calls have to do.
pub fn files(state: &State) -> Vec<String> {
    match &state.end {
        Some(end) if end.snapshot.is_some() || !end.changes.is_empty() => {
            end.changes.iter().map(change).collect()
        }
        _ => {
            let writes =
                successful_calls(state).filter(|call| kind(call) == Some(EffectKind::Edit));
            distinct(writes.map(|call| format!("{} (written by the model)", code(&call.subject))))
        }
    }
}

/// The skill's own commands, in the order that their steps started.
pub fn commands(state: &State) -> Vec<String> {
    let mut items = Vec::new();
    for (key, step) in &state.steps {
        for run in step.progress.commands.values() {
            let outcome = match &run.outcome {
                _ if step.status == StepStatus::Undone => "ran, and was undone".to_owned(),
                CommandOutcome::Succeeded(_) => "ran".to_owned(),
                CommandOutcome::Assumed => {
                    "was cut off; a person said that it took effect".to_owned()
                }
                CommandOutcome::Unknown => {
                    "was cut off, and may or may not have taken effect".to_owned()
                }
                CommandOutcome::Failed(finished) => match finished.exit {
                    Exit::Code(status) => format!("ran and exited {status}"),
                    Exit::TimedOut => "timed out".to_owned(),
                },
            };
            items.push(format!(
                "{} {outcome} ({})",
                code(&run.command),
                prose(key.as_str())
            ));
        }
    }
    items
}

/// The calls whose effects may reach past the workspace's files.
pub fn model_calls(state: &State) -> Vec<String> {
    let calls = successful_calls(state).filter(|call| kind(call) == Some(EffectKind::Call));
    distinct(calls.map(|call| match call.tool.as_str() {
        "Bash" => code(&call.subject),
        tool => code(&format!("{tool} {}", call.subject)),
    }))
}

fn kind(call: &ToolRun) -> Option<EffectKind> {
    EffectKind::of_call(&call.tool, &call.subject)
}

fn successful_calls(state: &State) -> impl Iterator<Item = &ToolRun> {
    state
        .steps
        .values()
        .flat_map(|step| &step.progress.calls)
        .filter(|call| call.outcome == ToolOutcome::Succeeded)
}

fn distinct(items: impl Iterator<Item = String>) -> Vec<String> {
    items.collect::<IndexSet<_>>().into_iter().collect()
}
