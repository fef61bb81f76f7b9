//! Taking back the steps that passed.

use skillrun_grammar::{Script, Work};

use crate::{
    engine::site::Site,
    record::{Event, Failure, StepKey, StepStatus, UndoCommand, Values},
    system::process::{Exit, Finished},
    worker::run::Scope,
};

impl Site {
    /// Worked out when the step passes, so that a later undo depends on nothing but the journal.
    pub async fn undo_commands(&self, outputs: &Values) -> Result<Vec<UndoCommand>, Failure> {
        let mut commands = Vec::new();
        for action in &self.step().undo {
            let Script { text, shown } = self.script(&action.command, outputs).await?;
            commands.push(UndoCommand {
                command: shown,
                script: text,
                secrets: self.scope.secrets.clone(),
            });
        }
        Ok(commands)
    }

    /// For the handoff alone: nobody knows what state a half-run step left, so these are never run.
    pub fn half_run_undo(&self) -> Vec<UndoCommand> {
        let begun = self.progress(|progress| match self.step().work {
            Work::Run(_) => !progress.commands.is_empty(),
            _ => !progress.calls.is_empty() || progress.callee_inputs.is_some(),
        });
        let listed = |command| UndoCommand {
            command,
            script: String::new(),
            secrets: Vec::new(),
        };
        self.step()
            .undo
            .iter()
            .filter(|_| begun)
            .map(|action| listed(self.preview(&action.command)))
            .collect()
    }

    /// Undoes this skill's passed steps, newest first, and stops at the first that fails.
    pub async fn undo_passed(&self) {
        let run = self.run();
        for (step, commands) in run
            .recorder
            .read(|state| undoable(state, self.frame.caller.as_ref()))
        {
            let site = Self::undoing(self, &step);
            let mut failure = None;
            run.record(Event::UndoStarted { step: step.clone() });
            for UndoCommand {
                command,
                script,
                secrets,
            } in commands
            {
                let site = site.with_scope(Scope {
                    secrets,
                    ..(*self.scope).clone()
                });
                let started =
                    |_: &str| run.record(Event::UndoCommandStarted { step: step.clone() });
                let finished = |result: &Finished| {
                    if result.exit != Exit::TimedOut {
                        run.record(Event::UndoCommandFinished {
                            step: step.clone(),
                            succeeded: result.exit.success(),
                        });
                    }
                };
                failure = site
                    .effect(
                        Script {
                            text: script,
                            shown: command,
                        },
                        started,
                        finished,
                    )
                    .await
                    .err();
                if failure.is_some() {
                    break;
                }
            }
            let failed = failure.is_some();
            run.record(Event::UndoFinished { step, failure });
            if failed {
                return;
            }
        }
    }

    fn undoing(&self, step: &StepKey) -> Self {
        let mut site = self.clone();
        site.key = step.clone();
        site
    }
}

/// The passed steps inside `caller` that have an `undo`, newest first, with the commands that are left.
pub(crate) fn undoable(
    state: &crate::record::State,
    caller: Option<&StepKey>,
) -> Vec<(StepKey, Vec<UndoCommand>)> {
    let is_inside = |key: &StepKey| caller.is_none_or(|caller| key.is_within(caller));
    let mut steps: Vec<_> = state
        .steps
        .iter()
        .filter(|(key, step)| step.status == StepStatus::Passed && is_inside(key))
        .collect();
    steps.sort_by_key(|(_, step)| std::cmp::Reverse(step.finished_as));
    let left = |(key, step): (&StepKey, &crate::record::StepState)| {
        let all = Some(&step.end.as_ref()?.undo).filter(|all| !all.is_empty())?;
        Some((
            key.clone(),
            all.iter().skip(step.undone_commands).cloned().collect(),
        ))
    };
    steps.into_iter().filter_map(left).collect()
}
