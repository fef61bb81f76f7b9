//! The author's own commands: `run` lines, and the one way that they, checks and `undo` are started.

use serde_json::json;
use skillrun_grammar::{Action, Script, Work};

use crate::{
    base::text::clip,
    engine::site::Site,
    policy::{Access, Refusal},
    record::{CommandOutcome, CommandRun, Event, Failure, FailureKind, Values},
    system::process::{Exit, Finished, Job, Program, SHELL_NAME},
    worker::{
        agent::heed,
        hooks::{HookEvent, Permission, ToolUse},
        run::Outcome,
    },
};

/// How much of a command's output goes into a failure or the journal. The rest is in the run's folder.
const KEPT_OUTPUT: usize = 8000;

impl Site {
    /// Goes on from the first command that has not succeeded.
    pub async fn run_commands(&self, actions: &[Action]) -> Outcome<()> {
        self.settle_unknown_outcome().await?;
        for (position, action) in actions.iter().enumerate() {
            let line = self.line_id(actions, position);
            if !self.is_done(&line) {
                let at = self.line(action.command.span);
                self.run_action(action, line)
                    .await
                    .map_err(|failure| failure.at_line(at))?;
            }
        }
        Ok(())
    }

    pub fn all_done(&self, actions: &[Action]) -> bool {
        (0..actions.len()).all(|position| self.is_done(&self.line_id(actions, position)))
    }

    /// The result of `run name = …`. None if the step has no such line.
    pub fn named_result(&self, name: &str) -> Option<Result<Finished, Failure>> {
        let Work::Run(actions) = &self.step().work else {
            return None;
        };
        let line = self.line_id(
            actions,
            actions
                .iter()
                .position(|action| action.name.as_deref() == Some(name))?,
        );
        Some(
            match self
                .progress(|progress| progress.commands.get(&line).map(|run| run.outcome.clone()))
            {
                Some(CommandOutcome::Succeeded(result)) => Ok(result),
                Some(CommandOutcome::Assumed) => Err(Failure::error(format!(
                    "`{name}` was cut off and assumed done, so its output is unknown"
                ))),
                _ => Err(Failure::error(format!("`{name}` has not run"))),
            },
        )
    }

    /// A line is known by its text, so that editing the lines around it does not run it again.
    fn line_id(&self, actions: &[Action], position: usize) -> String {
        let text = |action: &Action| self.frame.graph.source.slice(action.command.span);
        let action = &actions[position];
        let repeats = actions[..position]
            .iter()
            .filter(|earlier| text(earlier) == text(action))
            .count();
        format!("{repeats}:{}", text(action))
    }

    fn is_done(&self, line: &str) -> bool {
        self.progress(|progress| progress.commands.get(line).is_some_and(CommandRun::is_done))
    }

    async fn run_action(&self, action: &Action, line: String) -> Result<(), Failure> {
        let run = self.run();
        let step = &self.key;
        let script = self.script(&action.command, &Values::new()).await?;
        let started = |command: &str| {
            run.record(Event::CommandStarted {
                step: step.clone(),
                line: line.clone(),
                command: command.into(),
            })
        };
        let finished = |result: &Finished| {
            // Only a named result is read again, and nothing reads its stderr apart.
            let result = match action.name {
                Some(_) => Finished {
                    stderr: String::new(),
                    ..result.clone()
                },
                None => Finished {
                    stdout: String::new(),
                    stderr: String::new(),
                    output: shown_output(result),
                    ..result.clone()
                },
            };
            run.record(Event::CommandFinished {
                step: step.clone(),
                line: line.clone(),
                result,
            });
        };
        self.effect(script, started, finished).await
    }

    /// Runs a command that has an effect. Hooks see it as a Bash call, and deny rules hold for it.
    pub async fn effect(
        &self,
        script: Script,
        started: impl Fn(&str),
        finished: impl Fn(&Finished),
    ) -> Result<(), Failure> {
        let script = self.vet(script).await?;
        started(&script.shown);
        self.run().recorder.sync()?;
        let result = self.execute(&script, false).await?;
        finished(&result);

        let call = BashCall::new(self, &script);
        let response = json!({"stdout": result.output, "stderr": "", "interrupted": result.exit == Exit::TimedOut});
        if result.exit.success() {
            let verdict = self
                .actor()
                .fire(HookEvent::PostToolUse(call.for_hooks(), &response))
                .await?;
            return heed(verdict, FailureKind::Refused).map(drop);
        }
        let error = match result.exit {
            Exit::Code(code) => format!("Exit code {code}\n{}", result.output),
            Exit::TimedOut => format!("The command timed out\n{}", result.output),
        };
        self.actor()
            .fire(HookEvent::PostToolUseFailure(call.for_hooks(), &error))
            .await?;
        let status = status(&script.shown, &result)?;
        Err(Failure::new(
            FailureKind::Command,
            format!("`{}` exited {status}", script.shown),
        )
        .with_output(shown_output(&result)))
    }

    async fn vet(&self, mut script: Script) -> Result<Script, Failure> {
        let call = BashCall::new(self, &script);
        let verdict = self
            .actor()
            .fire(HookEvent::PreToolUse(call.for_hooks()))
            .await?;
        match verdict
            .updated_input
            .as_ref()
            .map(|input| input["command"].as_str())
        {
            Some(Some(command)) if command != script.shown => {
                script = Script {
                    text: command.into(),
                    shown: command.into(),
                }
            }
            Some(None) => {
                let message = format!(
                    "`{}` was not run: a hook's updatedInput has no `command`",
                    script.shown
                );
                return Err(Failure::new(FailureKind::Refused, message));
            }
            _ => {}
        }
        let mut refusal = verdict
            .block
            .map(Refusal::from)
            .or_else(|| self.scope.rights.denies_command(&script.shown));
        if refusal.is_none() && matches!(verdict.permission, Some(Permission::Ask)) {
            let run = self.run();
            let asks = Refusal::hook_asks();
            let shown = run.processes.masker().mask(&script.shown).into_owned();
            refusal = match &run.person {
                Some(person) if person.permit("Bash", &shown, &asks).await => None,
                _ => Some(asks),
            };
        }
        match refusal {
            Some(refusal) => Err(Failure::new(
                FailureKind::Refused,
                format!("`{}` was not run", script.shown),
            )
            .with_output(refusal.to_string())),
            None => Ok(script),
        }
    }

    /// Runs a command of a check. After a model's work it runs what the model wrote, so it gets the sandbox.
    pub async fn probe(&self, script: &Script) -> Result<Finished, Failure> {
        let follows_model = matches!(self.step().work, Work::Model)
            || self.progress(|progress| progress.repairs > 0);
        let result = self.execute(script, follows_model).await?;
        match shell_complaint(&result.stderr).filter(|_| matches!(result.exit, Exit::Code(..126))) {
            Some(complaint) => Err(Failure::error(format!(
                "`{}` did not run as written: {complaint}",
                script.shown
            ))
            .with_output(shown_output(&result))),
            None => Ok(result),
        }
    }

    async fn execute(&self, script: &Script, untrusted: bool) -> Result<Finished, Failure> {
        let run = self.run();
        run.end_leftovers(&self.key);
        let secret = |name: &String| Some((name.clone(), run.project.host.var(name)?.to_owned()));
        let folders = self.frame.file.variables().into_iter();
        let folders = folders.map(|(name, dir)| (name.to_owned(), dir.display().to_string()));
        let job = Job {
            env: folders
                .chain(self.scope.secrets.iter().filter_map(secret))
                .collect(),
            timeout: run.project.config.limits.command_time,
            sandbox: untrusted
                .then(|| run.sandbox(run.rights.writable_dirs()))
                .flatten(),
            untrusted,
            spill: Some(run.spill_dir()),
            ..Job::new(Program::Strict(script.text.clone()), &self.scope.root)
        };
        run.processes
            .run(job)
            .await
            .map_err(|error| Failure::error(format!("`{}` could not start: {error}", script.shown)))
    }
}

struct BashCall {
    id: String,
    input: serde_json::Value,
    access: Access,
}

impl BashCall {
    fn new(site: &Site, script: &Script) -> Self {
        let access = Access::Shell {
            command: script.shown.clone(),
            cwd: site.scope.root.clone(),
        };
        Self {
            id: format!("run_{}", site.key),
            input: json!({"command": script.shown}),
            access,
        }
    }

    fn for_hooks(&self) -> ToolUse<'_> {
        ToolUse {
            name: "Bash",
            id: &self.id,
            input: &self.input,
            access: &self.access,
        }
    }
}

/// The exit status of a command that ran to its own end. Anything else is an error, which is never "false".
pub(crate) fn status(command: &str, result: &Finished) -> Result<i32, Failure> {
    let cause = match result.exit {
        Exit::Code(code @ ..126) => return Ok(code),
        Exit::TimedOut => "timed out; `command_time` under [limits] in skillrun.toml sets the limit".into(),
        Exit::Code(126) => "exited 126: something in it can't be executed".into(),
        Exit::Code(127) => "exited 127: a program in it was not found".into(),
        Exit::Code(141) => {
            "exited 141, a broken pipe: a reader such as `grep -q` or `head` stopped early while the \
                            writer went on. Let it read to the end, as `grep PATTERN >/dev/null` does"
                .into()
        }
        Exit::Code(code) => format!("exited {code}, as a command does when it crashes or is killed"),
    };
    Err(Failure::error(format!("`{command}` {cause}")).with_output(shown_output(result)))
}

/// A part that never ran can leave any status, as in `test -z "$(missing)"`, so only bash's own words tell.
fn shell_complaint(stderr: &str) -> Option<&str> {
    const COMPLAINTS: [&str; 8] = [
        "command not found",
        "No such file or directory",
        "Permission denied",
        "syntax error",
        "unexpected EOF",
        "unbound variable",
        "bad substitution",
        "expression expected",
    ];
    let mut own = stderr
        .lines()
        .filter_map(|line| line.strip_prefix(SHELL_NAME)?.strip_prefix(": "));
    own.find(|line| COMPLAINTS.iter().any(|complaint| line.contains(complaint)))
}

pub(crate) fn shown_output(result: &Finished) -> String {
    let output = clip(&result.output, KEPT_OUTPUT);
    match &result.spilled {
        Some(path) => format!(
            "{}\n(The whole output is in {})",
            output.trim_end(),
            path.display()
        ),
        None => output.into_owned(),
    }
}
