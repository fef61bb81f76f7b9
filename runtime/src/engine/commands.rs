//! Starting the author's commands: those with an effect, and those of checks.

use futures_util::{FutureExt, future::BoxFuture};
use serde_json::json;
use skillrun_grammar::{Script, Work};

use super::{
    context::StepContext,
    watch::{self, Watch},
};
use crate::{
    base::text::clip,
    policy::{Access, Refusal},
    record::{Event, Failure, FailureKind},
    system::process::{Exit, Finished, Job, Program, SHELL_NAME},
    worker::hooks::{HookEvent, Permission, ToolUse},
};

/// How much of a command's output goes into a failure or the journal. The rest is in the run's folder.
const KEPT_OUTPUT: usize = 8000;

/// A `run` or `undo` command that the hooks and rules have let through. Hooks see it as a Bash call.
pub(super) struct Effect<'a> {
    cx: &'a StepContext,
    pub script: Script,
}

impl<'a> Effect<'a> {
    pub async fn admit(cx: &'a StepContext, script: Script) -> Result<Self, Failure> {
        let mut effect = Self { cx, script };
        let call = effect.as_call();
        let verdict = cx
            .actor()
            .hooks()
            .fire(HookEvent::PreToolUse(call.for_hooks()))
            .await?;
        if let Some(input) = verdict
            .updated_input
            .filter(|input| input["command"] != call.input["command"])
        {
            let command = input["command"].as_str().ok_or_else(|| {
                let message = format!(
                    "`{}` was not run: a hook's updatedInput has no `command`",
                    effect.script.shown
                );
                Failure::new(FailureKind::Refused, message)
            })?;
            effect.script = Script {
                text: command.into(),
                shown: command.into(),
            };
        }
        let shown = &effect.script.shown;
        let admission = match verdict
            .block
            .map(Refusal::from)
            .or_else(|| cx.scope.rights.denies_command(shown))
        {
            Some(refusal) => Err(refusal),
            None if matches!(verdict.permission, Some(Permission::Ask)) => {
                cx.run().permit("Bash", shown, Refusal::hook_asks()).await
            }
            None => Ok(()),
        };
        admission.map_err(|refusal| {
            Failure::new(FailureKind::Refused, format!("`{shown}` was not run"))
                .with_output(refusal.to_string())
        })?;
        Ok(effect)
    }

    /// Runs it, once the event `started` is safely on disk.
    pub async fn run(&self, started: Event) -> Result<Finished, Failure> {
        self.cx.run().record(started);
        self.cx.run().recorder.sync()?;
        let result = execute(self.cx, &self.script.shown, job(self.cx, &self.script)).await;
        self.cx.run().mask_fresh_secrets(&self.cx.scope.root);
        self.cx.run().shared.sandboxes.doubt();
        result
    }

    /// Tells the hooks how it ended, and fails unless it succeeded.
    pub async fn review(&self, result: &Finished) -> Result<(), Failure> {
        let actor = self.cx.actor();
        let call = self.as_call();
        let output = &result.output;
        let error = match result.exit {
            Exit::Code(0) => {
                let response = json!({"stdout": output, "stderr": "", "interrupted": false});
                let event = HookEvent::PostToolUse(call.for_hooks(), &response);
                return actor
                    .hooks()
                    .fire_or_fail(event, FailureKind::Refused)
                    .await
                    .map(drop);
            }
            Exit::Code(code) => format!("Exit code {code}\n{output}"),
            Exit::TimedOut => format!("The command timed out\n{output}"),
        };
        actor
            .hooks()
            .fire(HookEvent::PostToolUseFailure(call.for_hooks(), &error))
            .await?;
        let shown = &self.script.shown;
        let status = exit_status(shown, result)?;
        Err(
            Failure::new(FailureKind::Command, format!("`{shown}` exited {status}"))
                .with_output(shown_output(result)),
        )
    }

    fn as_call(&self) -> BashCall {
        let command = self
            .cx
            .run()
            .processes
            .masker()
            .mask(&self.script.shown)
            .into_owned();
        BashCall {
            id: format!("run_{}", self.cx.key),
            input: json!({"command": command}),
            access: Access::Shell {
                command,
                cwd: self.cx.scope.root.clone(),
            },
        }
    }
}

struct BashCall {
    id: String,
    input: serde_json::Value,
    access: Access,
}

impl BashCall {
    fn for_hooks(&self) -> ToolUse<'_> {
        ToolUse {
            name: "Bash",
            id: &self.id,
            input: &self.input,
            access: &self.access,
        }
    }
}

/// Runs a command of an expression. It may run what a model wrote, so once one could write, it is sandboxed and
/// compared like that model's own commands.
pub(super) fn probe<'a>(
    cx: &'a StepContext,
    script: &'a Script,
) -> BoxFuture<'a, Result<Finished, Failure>> {
    // Boxed, so that its size is not paid on the stack for each level of an expression.
    run_probe(cx, script).boxed()
}

async fn run_probe(cx: &StepContext, script: &Script) -> Result<Finished, Failure> {
    let run = cx.run();
    let mut job = job(cx, script);
    job.untrusted = matches!(cx.step().work, Work::Model)
        || cx.progress(|progress| progress.repairs > 0)
        || run
            .recorder
            .read(|state| state.ledger.model_protection().is_some());
    if job.untrusted {
        job.sandbox = run.sandbox(run.rights.writable_dirs());
    }

    let result = run_watched(cx, &script.shown, job).await?;
    match shell_complaint(&result.stderr).filter(|_| matches!(result.exit, Exit::Code(..126))) {
        Some(complaint) => Err(Failure::error(format!(
            "`{}` did not run as written: {complaint}",
            script.shown
        ))
        .with_output(shown_output(&result))),
        None => Ok(result),
    }
}

/// Fails if a protected file changes while the job runs, even if it is put back.
pub(super) async fn run_watched(
    cx: &StepContext,
    command: &str,
    job: Job,
) -> Result<Finished, Failure> {
    let watch = Watch::over_checks(cx, true).await?;
    let before = watch.cx.watched.as_ref().map(|files| files.times());
    note_probe(cx);
    let result = execute(cx, command, job).await;
    // A step beside this one may have passed meanwhile.
    note_probe(cx);
    let touched = before.map(|before| before.touched()).unwrap_or_default();
    watch.close().await?;
    if !touched.is_empty() {
        let message = format!("protected files changed while `{command}` ran");
        return Err(
            Failure::new(FailureKind::Protection, message).with_output(watch::list(&touched))
        );
    }

    result
}

/// Tells the ledger of a check's command, if that would change what it vouches for.
pub(super) fn note_probe(cx: &StepContext) {
    if cx
        .run()
        .recorder
        .read(|state| state.ledger.has_fresh_claims())
    {
        cx.run().record(Event::Probed {
            step: cx.key.clone(),
        });
    }
}

fn job(cx: &StepContext, script: &Script) -> Job {
    let run = cx.run();
    let secret = |name: &String| Some((name.clone(), run.project.host.var(name)?.to_owned()));
    let folders = cx
        .frame
        .skill
        .file
        .variables()
        .into_iter()
        .map(|(name, dir)| (name.to_owned(), dir.display().to_string()));
    Job {
        env: folders
            .chain(cx.scope.secrets.iter().filter_map(secret))
            .collect(),
        timeout: cx.timeout.unwrap_or(run.project.config.limits.command_time),
        spill: Some(run.spill_dir()),
        ..Job::new(Program::Strict(script.text.clone()), &cx.scope.root)
    }
}

async fn execute(cx: &StepContext, command: &str, job: Job) -> Result<Finished, Failure> {
    cx.run().end_leftovers(&cx.key);
    let on_start = cx.run().show_output(&cx.key);
    let result = cx.run().processes.run(Job { on_start, ..job }).await;
    result.map_err(|error| Failure::error(format!("`{command}` could not start: {error}")))
}

/// The exit status of a command that ran to its own end. Anything else is an error, which is never "false".
pub(super) fn exit_status(command: &str, result: &Finished) -> Result<i32, Failure> {
    let cause = match result.exit {
        Exit::Code(code @ ..126) => return Ok(code),
        Exit::TimedOut => "timed out; the step's `timeout` sets the limit, or else `command_time` under [limits] in skillrun.toml".into(),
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

pub(super) fn shown_output(result: &Finished) -> String {
    let output = clip(&result.output, KEPT_OUTPUT);
    let whole = result
        .spilled
        .iter()
        .map(|path| format!("The whole output is in {}", path.display()));
    let notes: String = whole
        .chain(result.hints.clone())
        .map(|note| format!("\n({note})"))
        .collect();
    if notes.is_empty() {
        output.into_owned()
    } else {
        format!("{}{notes}", output.trim_end())
    }
}
