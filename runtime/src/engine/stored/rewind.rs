//! Putting the files and the run back to the start of a step.

use indexmap::IndexSet;
use skillrun_grammar::{StepKind, nearest};

use super::run::StoredRun;
use crate::{
    engine::{Runner, StartError, schedule::Schedule},
    record::{Event, Reopening, RunStatus, State, StepState},
};

impl Runner {
    /// The files that it replaces or removes are saved first. `resume` then goes on from that step.
    pub fn rewind(&self, run: Option<&str>, to: &str) -> Result<State, StartError> {
        let mut stored = StoredRun::open(self, run)?;
        let state = &stored.state;
        let refuse = |why: String| StartError::Usage(format!("can't rewind to `{to}`: {why}"));
        if state.undoing {
            return Err(refuse("an undo has started".into()));
        }
        let graph = stored.plan(self, state.info.options.clone(), true)?.graph;
        let Some(index) = graph.steps.iter().position(|step| step.id == to) else {
            let near = nearest(to, graph.steps.iter().map(|step| step.id.as_str()))
                .map(|id| format!("; did you mean `{id}`?"));
            return Err(refuse(format!(
                "`{}` has no such step{}",
                graph.name,
                near.unwrap_or_default()
            )));
        };
        let schedule = Schedule::new(&graph, None);
        let target = state
            .steps
            .get(schedule.key(index))
            .filter(|step| step.progress.entered);
        let target = target.ok_or_else(|| refuse("that step has not started".into()))?;
        let snapshot = target.first_snapshot.clone().ok_or_else(|| {
            refuse(
                "this run took no snapshots of its steps, as it has no model step, approval, `passed` or `changed`".into(),
            )
        })?;

        // The files lose whatever was done since, also by steps that only ran beside this one.
        let ran_since = |step: &StepState| match step.progress.rebuilding {
            // It only made again what it had made before.
            true => step.started_at > target.started_at,
            false => step.stopped_at > target.started_at,
        };
        // A resume deals with the `finally` steps that have run.
        let since = (0..graph.steps.len())
            .filter(|&other| graph.steps[other].finally.is_none())
            .filter(|&other| state.steps.get(schedule.key(other)).is_some_and(ran_since));
        let reopened = [index].into_iter().chain(since);
        let reopened =
            IndexSet::<_>::from_iter(reopened.flat_map(|index| schedule.with_dependants(index)));
        let steps: Vec<_> = reopened
            .into_iter()
            .map(|index| schedule.key(index).clone())
            .collect();
        let crossed = state
            .steps
            .iter()
            .filter(|(key, _)| steps.iter().any(|outer| key.is_within(outer)));
        for (key, step) in crossed {
            let Some(outline) = state.info.skill.step(key).filter(|step| !step.idempotent) else {
                continue;
            };
            if outline.kind == StepKind::Run && !step.progress.commands.is_empty() {
                return Err(refuse(format!(
                    "`{key}` has run a command that is not `idempotent`, and files can't take that back"
                )));
            }
            // Its work would be done twice, and its undo may not be safe once the files are back.
            if state.undo_lines(key).is_some() {
                return Err(refuse(format!(
                    "`{key}` has an `undo` and is not `idempotent`, so only `skillrun undo` can take it back"
                )));
            }
        }

        let saved = stored.files.blocking().take()?;
        let kept = stored.files.blocking().rewind(to, &snapshot)?;
        let kept: String = kept.iter().map(|kept| format!(", and {kept}")).collect();
        let text = format!(
            "rewound to `{to}`; the files that this replaced are in {}{kept}",
            stored.files.blocking().saved_dir().display()
        );
        stored.record(Event::StepsReopened {
            steps,
            cause: Reopening::Rewind { saved },
        })?;
        stored.record(Event::Notice { text })?;
        stored.finish(self, RunStatus::Paused, None)
    }
}
