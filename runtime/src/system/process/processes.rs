//! Turns a [`Job`] into a child process.

use std::{
    ffi::{OsStr, OsString},
    io::{self, Write},
    os::fd::OwnedFd,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::{Arc, OnceLock},
};

use parking_lot::Mutex;
use rustix::process::Signal;
use tempfile::{NamedTempFile, TempPath};
use tokio::{net::unix::pipe, process::Child};

use super::{
    Finished, Job, Program, Running, Server, Streams,
    capture::Capture,
    conceal::conceal_memory,
    environment::{Environment, find_program},
    group::{Group, Groups},
    leftovers::Leftovers,
};
use crate::{
    base::Masker,
    config::{Host, SandboxConfig},
};

/// Linux refuses an argument of 128 kB, so a longer script goes through a file.
const LONGEST_ARGUMENT: usize = 100_000;

/// The `$0` of our shells. It starts their complaints, which tells those from any other shell's.
pub const SHELL_NAME: &str = "skillrun-shell";

/// The processes of one run. Dropping it kills those that are left.
pub struct Processes {
    environment: Mutex<Environment>,
    masker: Arc<Masker>,
    groups: Arc<Groups>,
    leftovers: Arc<Leftovers>,
    bash: OnceLock<Option<PathBuf>>,
    workspace: PathBuf,
}

/// A child that has just been started.
pub(super) struct Started {
    pub child: Child,
    pub group: Arc<Group>,
    pub script: Option<TempPath>,
}

impl Processes {
    /// The variables named in `hidden` are taken from every child, and their values are masked.
    pub fn new(host: &Host, config: &SandboxConfig, hidden: &[String]) -> Self {
        let secrets = hidden
            .iter()
            .filter_map(|name| Some((name.as_str(), host.var(name)?)));
        Self {
            environment: Mutex::new(Environment::new(host, hidden, &config.pass_env)),
            masker: Arc::default(),
            groups: Arc::default(),
            leftovers: Arc::default(),
            bash: OnceLock::new(),
            workspace: host.workspace.clone(),
        }
        .masking(secrets)
    }

    /// Masks these names' values too, as for a key that is kept in a settings file.
    pub fn masking<'a>(mut self, secrets: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        let secrets = secrets
            .into_iter()
            .filter(|(name, value)| !is_placeholder(name, value));
        self.masker = Arc::new(
            self.masker
                .and(secrets.map(|(name, value)| (name.into(), value.into()))),
        );
        if !self.masker.is_empty() {
            conceal_memory();
        }
        self
    }

    pub fn masker(&self) -> &Masker {
        &self.masker
    }

    /// Sets a variable for every later child, unless it is a hidden one.
    pub fn set_env(&self, name: impl Into<OsString>, value: impl Into<OsString>) {
        self.environment.lock().set(name.into(), value.into());
    }

    /// A variable as children get it, so never a hidden one.
    pub fn var(&self, name: &str) -> Option<String> {
        self.environment
            .lock()
            .get(name)?
            .to_str()
            .map(String::from)
    }

    /// Runs `job` to its end. Dropping the future kills it and everything that it started.
    pub async fn run(&self, job: Job) -> io::Result<Finished> {
        self.start(job)?.finish().await
    }

    /// Starts `job`, for a caller that wants to see its output while it runs.
    pub fn start(&self, job: Job) -> io::Result<Running> {
        let (out, out_writer) = io::pipe()?;
        let (err, err_writer) = match job.streams {
            Streams::Merged => (None, out_writer.try_clone()?),
            Streams::Apart | Streams::Aside => {
                io::pipe().map(|(reader, writer)| (Some(reader), writer))?
            }
        };
        let stdin = if job.stdin.is_some() {
            Stdio::piped()
        } else {
            Stdio::null()
        };
        let started = self.launch(&job, [stdin, out_writer.into(), err_writer.into()])?;
        let receiver =
            |reader: io::PipeReader| pipe::Receiver::from_owned_fd(OwnedFd::from(reader));
        let pipes = [Some(receiver(out)?), err.map(receiver).transpose()?];
        let capture = Capture::new(self.masker.clone(), job.streams, job.spill);
        // A step in a worktree of its own runs beside others, whose holds are not meant for it.
        let is_watched = job.untrusted && job.cwd.starts_with(&self.workspace);
        let awaited = is_watched.then(|| self.leftovers.watch(job.sandbox.as_ref()));
        Ok(Running::new(
            started,
            self.groups.clone(),
            pipes,
            capture,
            job.stdin,
            job.timeout,
            awaited,
        ))
    }

    /// Starts a program that is talked to over its standard input and output. It has no deadline.
    pub fn spawn(&self, job: Job) -> io::Result<Server> {
        let started = self.launch(&job, [Stdio::piped(), Stdio::piped(), Stdio::piped()])?;
        Server::new(started, self.masker.clone())
    }

    /// Freezes what untrusted jobs have left running in the workspace, so that it changes no file unobserved.
    pub fn hold_leftovers(&self) {
        self.leftovers.hold();
    }

    pub fn resume_leftovers(&self) {
        self.leftovers.end_hold(Signal::CONT);
    }

    /// Kills what is frozen, which gets no chance to clean up. Says whether there was any.
    pub fn kill_held(&self) -> bool {
        self.leftovers.end_hold(Signal::KILL)
    }

    /// Asks everything that still runs to stop, and kills what doesn't.
    pub async fn stop_all(&self) {
        self.kill_held();
        self.groups.stop_all().await;
    }

    fn launch(&self, job: &Job, [stdin, stdout, stderr]: [Stdio; 3]) -> io::Result<Started> {
        let (mut command, script) = match &job.program {
            Program::Strict(script) => self.bash(&["-euo", "pipefail"], script)?,
            Program::Bash(script) => self.bash(&[], script)?,
            Program::Exec(program, args) => {
                let mut command = Command::new(self.locate(program, job)?);
                command.args(args);
                (command, None)
            }
        };
        self.environment.lock().apply(&mut command, job.for_model);
        for name in &job.unset {
            command.env_remove(name);
        }
        command
            .env("PWD", &job.cwd)
            .envs(job.env.iter().map(|(name, value)| (name, value)));
        command
            .current_dir(&job.cwd)
            .stdin(stdin)
            .stdout(stdout)
            .stderr(stderr);
        Group::prepare(&mut command);

        let program = PathBuf::from(command.get_program());
        let mut command = tokio::process::Command::from(command);
        let child = match &job.sandbox {
            Some(sandbox) => sandbox.spawn(command),
            None => command.spawn(),
        };
        let child = child.map_err(|cause| {
            io::Error::new(
                cause.kind(),
                format!(
                    "can't start {} in {}: {cause}",
                    program.display(),
                    job.cwd.display()
                ),
            )
        })?;
        Ok(Started {
            group: self.groups.add(child.id())?,
            child,
            script,
        })
    }

    fn bash(&self, options: &[&str], script: &str) -> io::Result<(Command, Option<TempPath>)> {
        let find = || {
            find_program("bash", self.var("PATH")).or_else(|| find_program("bash", None::<&OsStr>))
        };
        let bash = self
            .bash
            .get_or_init(find)
            .as_ref()
            .ok_or_else(|| not_found(Path::new("bash")))?;
        let mut command = Command::new(bash);
        // Without `--norc`, bash reads ~/.bashrc when it believes that ssh started it.
        std::os::unix::process::CommandExt::arg0(&mut command, "bash")
            .arg("--norc")
            .args(options)
            .arg("-c");
        if script.len() <= LONGEST_ARGUMENT {
            command.args(["--", script, SHELL_NAME]);
            return Ok((command, None));
        }
        let mut file = NamedTempFile::new()?;
        file.write_all(script.as_bytes())?;
        command
            .args([r#"eval "shift; $(<"$1")""#, SHELL_NAME])
            .arg(file.path());
        Ok((command, Some(file.into_temp_path())))
    }

    /// The standard library would search `PATH` itself, but only by a slow fork.
    fn locate(&self, program: &Path, job: &Job) -> io::Result<PathBuf> {
        if program.components().count() > 1 {
            return Ok(job.cwd.join(program));
        }
        let own = job
            .env
            .iter()
            .rfind(|(name, _)| name == "PATH")
            .map(|(_, path)| path.clone());
        find_program(program, own.or_else(|| self.var("PATH"))).ok_or_else(|| not_found(program))
    }
}

/// Local model servers take a key such as "test" or "none". That is a common word, not a secret.
fn is_placeholder(name: &str, value: &str) -> bool {
    let is_short_word = value.len() < 8 && value.bytes().all(|byte| byte.is_ascii_alphabetic());
    is_short_word && (name.ends_with("_API_KEY") || name.ends_with("_AUTH_TOKEN"))
}

fn not_found(program: &Path) -> io::Error {
    io::Error::new(
        io::ErrorKind::NotFound,
        format!("can't start {}: it is not on PATH", program.display()),
    )
}
