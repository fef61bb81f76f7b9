//! Runs the blocking logic of `project::evidence` on a thread, and the commands that it asks for here.

use std::{path::Path, sync::Arc, time::Duration};

use parking_lot::Mutex;
use tempfile::TempDir;
use tokio::sync::{mpsc, oneshot};

use super::{Actor, run::Run, tools::ToolOutput};
use crate::{
    policy::Access,
    project::evidence::{Cache, Context, Driver},
    record::{Activity, Event, Failure, StepKey, TestEvent},
    system::{
        blocking::unblock,
        process::{Exit, Finished, Job, Program, Streams},
    },
};

/// How long a run that is cut off waits for swapped files to be put back. After that, the next command does it.
const SWAP_GRACE: Duration = Duration::from_secs(5);

/// What the checks of a run's tests share.
#[derive(Default)]
pub(crate) struct Shared {
    cache: Cache,
    /// One call goes at a time, since each may swap files. It holds the folder for the runners' reports.
    scratch: tokio::sync::Mutex<Option<TempDir>>,
}

/// Starts a command of the suite.
pub(crate) trait Launcher: Sync {
    fn launch(
        &self,
        command: &str,
        job: Job,
    ) -> impl Future<Output = Result<Finished, Failure>> + Send;
}

struct Command {
    text: String,
    variables: Vec<(String, String)>,
    reply: oneshot::Sender<Result<(i32, String), Failure>>,
}

struct Remote {
    run: Arc<Run>,
    step: StepKey,
    scratch: std::path::PathBuf,
    commands: mpsc::UnboundedSender<Command>,
}

/// Waits, when dropped, for the thread to have put its files back.
struct Cleanup(Arc<Mutex<()>>);

impl Drop for Cleanup {
    fn drop(&mut self) {
        drop(self.0.try_lock_for(SWAP_GRACE));
    }
}

/// Does `work` for the skill that the actor's step is in. Every command gets the same sandbox and variables.
pub(crate) async fn with_context<T: Send + 'static>(
    actor: &Actor,
    launcher: &impl Launcher,
    work: impl FnOnce(&Context) -> Result<T, Failure> + Send + 'static,
) -> Result<T, Failure> {
    let run = &actor.run;
    let host = &run.project.host;
    let mut scratch = run.shared.evidence.scratch.lock().await;
    let scratch = match &mut *scratch {
        Some(scratch) => scratch,
        None => {
            let parent = host.workspace.join(host.var("TMPDIR").unwrap_or("/tmp"));
            let parent = if parent.starts_with(&host.workspace) {
                "/tmp".into()
            } else {
                parent
            };
            scratch.insert(
                tempfile::Builder::new()
                    .prefix("skillrun-tests-")
                    .tempdir_in(parent)?,
            )
        }
    };
    let secrets = actor.scope.secrets.iter();
    let secrets: Vec<_> = secrets
        .filter_map(|name| Some((name.clone(), host.var(name)?.to_owned())))
        .collect();
    let mut withheld = run.processes.withheld();
    withheld.retain(|name| !actor.scope.secrets.contains(name));

    // Dropped last, when the thread has been told that no command will end.
    let cleanup = Cleanup(Arc::default());
    let busy = cleanup.0.clone();
    let (commands, mut requests) = mpsc::unbounded_channel();
    let remote = Remote {
        run: run.clone(),
        step: actor.step.clone(),
        scratch: scratch.path().to_owned(),
        commands,
    };
    let thread = unblock(move || {
        let _busy = busy.lock();
        work(&remote.context(withheld)?)
    });
    let serve = async {
        while let Some(Command {
            text,
            variables,
            reply,
        }) = requests.recv().await
        {
            let writable = [run.rights.writable_dirs(), vec![scratch.path().to_owned()]].concat();
            let job = Job {
                env: [variables, secrets.clone()].concat(),
                untrusted: true,
                sandbox: run.sandbox(writable),
                timeout: run.project.config.limits.command_time,
                spill: Some(run.spill_dir()),
                streams: Streams::Merged,
                ..Job::new(Program::Strict(text.clone()), &host.workspace)
            };
            let finished = launcher.launch(&text, job).await;
            let _ = reply.send(finished.and_then(|finished| status(&text, finished)));
        }
    };
    tokio::join!(thread, serve).0?
}

fn status(command: &str, finished: Finished) -> Result<(i32, String), Failure> {
    match finished.exit {
        Exit::Code(code) => Ok((code, finished.output)),
        Exit::TimedOut => Err(Failure::error(format!(
            "`{command}` timed out; `command_time` under [limits] in skillrun.toml sets the limit"
        ))
        .with_output(crate::base::text::excerpt(&finished.output, 40))),
    }
}

impl Remote {
    fn context(&self, withheld: Vec<String>) -> Result<Context<'_>, Failure> {
        let run = &self.run;
        let caller = self.step.caller();
        run.recorder.read(|state| {
            let found = state.snapshot_before(caller.as_ref());
            Ok(Context {
                driver: self,
                snapshots: run.files.blocking(),
                commands: &run.commands,
                masker: run.processes.masker(),
                cache: &run.shared.evidence.cache,
                run_dir: &run.dir,
                found: found.ok_or_else(|| Failure::error("the run has no snapshot"))?,
                state: state.evidence.of_skill(caller.as_ref()),
                occasion: state.evidence.occasion(),
                withheld,
                approved: state.approvals(),
            })
        })
    }
}

impl Driver for Remote {
    fn run(
        &self,
        command: &str,
        variables: Vec<(String, String)>,
    ) -> Result<(i32, String), Failure> {
        let (reply, answer) = oneshot::channel();
        // If nobody takes it, the reply is dropped too.
        let _ = self.commands.send(Command {
            text: command.into(),
            variables,
            reply,
        });
        answer
            .blocking_recv()
            .map_err(|_| Failure::error("the run was stopped"))?
    }

    fn scratch(&self) -> &Path {
        &self.scratch
    }

    fn activity(&self) -> Activity {
        self.run.recorder.read(|state| state.evidence.activity())
    }

    fn record(&self, event: TestEvent) {
        self.run.record(Event::Tests {
            step: self.step.clone(),
            event,
        });
    }

    fn notice(&self, text: String) {
        self.run.recorder.notice(text);
    }
}

impl Launcher for Run {
    async fn launch(&self, _: &str, job: Job) -> Result<Finished, Failure> {
        Ok(self.processes.run(job).await?)
    }
}

/// Whether a model that can't write asks for the very command that this skill's tests have been checked with.
pub(super) fn is_request_for_tests(actor: &Actor, access: &Access) -> bool {
    let Access::Shell { command, .. } = access else {
        return false;
    };
    let state = || {
        actor
            .run
            .recorder
            .read(|state| state.evidence.of_skill(actor.step.caller().as_ref()))
    };
    !actor.scope.rights.can_write()
        && state()
            .report
            .is_some_and(|it| it.command == command.trim())
}

/// Runs the tests for such a model, which leaves the files as they are.
pub(super) async fn run_tests(actor: &Actor) -> ToolOutput {
    match with_context(actor, &*actor.run, |context| context.describe()).await {
        Ok(text) => ToolOutput::ok(text),
        Err(failure) => ToolOutput::error(failure.full_text()),
    }
}
