//! A step's `run` lines, each of which takes effect once.

use skillrun_grammar::Action;

use super::gates;
use crate::{
    engine::{
        commands::{Effect, shown_output},
        context::StepContext,
        eval::Evaluator,
    },
    record::{CommandOutcome, CommandRun, Event, Failure},
    system::process::Finished,
    worker::run::Outcome,
};

pub(in crate::engine) struct RunLines<'a> {
    cx: &'a StepContext,
    actions: &'a [Action],
}

impl<'a> RunLines<'a> {
    pub fn new(cx: &'a StepContext, actions: &'a [Action]) -> Self {
        Self { cx, actions }
    }

    /// Goes on from the first command that has not succeeded.
    pub async fn run(&self) -> Outcome<()> {
        gates::settle_unknown_outcome(self.cx).await?;
        for (position, action) in self.actions.iter().enumerate() {
            if !self.is_done(position) {
                let line = self.cx.line(action.command.span);
                self.run_line(position)
                    .await
                    .map_err(|failure| failure.at_line(line))?;
            }
        }
        Ok(())
    }

    pub fn are_done(&self) -> bool {
        (0..self.actions.len()).all(|position| self.is_done(position))
    }

    /// The result of `run name = …`. None if there is no such line.
    pub fn result(&self, name: &str) -> Option<Result<Finished, Failure>> {
        let id = self.id(self
            .actions
            .iter()
            .position(|action| action.name.as_deref() == Some(name))?);
        Some(
            match self
                .cx
                .progress(|progress| progress.commands.get(&id).map(|run| run.outcome.clone()))
            {
                Some(CommandOutcome::Succeeded(result)) => {
                    let run = self.cx.run();
                    run.recorder
                        .require_restored(&result)
                        .map(|()| result.mask(run.processes.masker()))
                }
                Some(CommandOutcome::Assumed) => Err(Failure::error(format!(
                    "`{name}` was cut off and assumed done, so its output is unknown"
                ))),
                _ => Err(Failure::error(format!("`{name}` has not run"))),
            },
        )
    }

    /// A line is known by its text, so that editing the lines around it does not run it again.
    fn id(&self, position: usize) -> String {
        let text = |action: &Action| self.cx.graph().source.slice(action.command.span);
        let own = text(&self.actions[position]);
        let repeats = self.actions[..position]
            .iter()
            .filter(|earlier| text(earlier) == own)
            .count();
        format!("{repeats}:{own}")
    }

    fn is_done(&self, position: usize) -> bool {
        self.cx.progress(|progress| {
            progress
                .commands
                .get(&self.id(position))
                .is_some_and(CommandRun::is_done)
        })
    }

    async fn run_line(&self, position: usize) -> Result<(), Failure> {
        let cx = self.cx;
        let action = &self.actions[position];
        let line = self.id(position);
        let effect = Effect::admit(cx, Evaluator::new(cx).script(&action.command).await?).await?;
        let started = Event::CommandStarted {
            step: cx.key.clone(),
            line: line.clone(),
            command: effect.script.shown.clone(),
        };
        let result = effect.run(started).await?;
        // Only a named result is read again, and nothing reads its stderr apart.
        let mut kept = Finished {
            stderr: String::new(),
            ..result.clone().unmask()
        };
        if action.name.is_none() {
            kept.stdout.clear();
            kept.output = shown_output(&result);
        }
        cx.run().record(Event::CommandFinished {
            step: cx.key.clone(),
            line,
            result: kept,
        });
        effect.review(&result).await
    }
}
