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
    bash::Bash,
    capture::Capture,
    conceal::conceal_memory,
    environment::{Environment, find_program},
    group::{Group, Groups},
    hints::Hints,
    leftovers::Leftovers,
};
use crate::{
    base::{Masker, Secret, credential::guessed_secrets},
    config::{Host, SandboxConfig},
    system::{sandbox::logins, workspace::has_husky_hooks},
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
    after_run: OnceLock<Box<dyn Fn() + Send + Sync>>,
    bash: Bash,
    host: Host,
    config: SandboxConfig,
}

/// A child that has just been started.
pub(super) struct Started {
    /// Dropped first, while the child still holds the group's id.
    pub group: Arc<Group>,
    pub child: Child,
    pub script: Option<TempPath>,
}

impl Processes {
    /// The variables named in `hidden` are taken from every child. Their values are masked, and so are those of
    /// the variables that hold credentials.
    pub fn new(host: &Host, config: &SandboxConfig, hidden: &[String]) -> Self {
        let secrets = hidden
            .iter()
            .chain(&config.denied.variables)
            .filter_map(|name| Some((name.as_str(), host.var(name)?)));
        let processes = Self {
            environment: Mutex::new(Environment::new(host, config, hidden)),
            masker: Arc::default(),
            groups: Arc::default(),
            leftovers: Arc::default(),
            after_run: OnceLock::new(),
            bash: Bash::default(),
            host: host.clone(),
            config: config.clone(),
        }
        .masking(secrets);
        let undeclared = host
            .vars()
            .filter(|(name, _)| !hidden.iter().any(|hidden| **name == **hidden));
        processes.mask(undeclared.flat_map(|(name, value)| secrets_in(name, value)));
        processes
    }

    /// Masks these names' values too, as for a key that is kept in a settings file.
    pub fn masking<'a>(self, secrets: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        let secrets = secrets
            .into_iter()
            .filter(|(name, value)| !is_placeholder(name, value));
        self.mask(secrets.flat_map(|(name, value)| {
            // A declared URL may be printed with another scheme or path.
            [Secret::new(name, value)]
                .into_iter()
                .chain(guessed_secrets(name, value))
        }));
        self
    }

    /// Masks these from now on.
    pub fn mask(&self, secrets: impl IntoIterator<Item = Secret>) {
        if self.masker.learn(secrets) {
            conceal_memory();
        }
    }

    /// The variables that a model's commands and code don't get.
    pub fn withheld(&self) -> Vec<String> {
        self.environment.lock().withheld()
    }

    pub fn masker(&self) -> &Masker {
        &self.masker
    }

    /// Sets a variable for every later child, unless it is a hidden one.
    pub fn set_env(&self, name: impl Into<OsString>, value: impl Into<OsString>) {
        let name = name.into();
        let value = value.into();
        self.mask(secrets_in(&name, &value));
        self.environment.lock().set(name, value);
    }

    /// A variable as children get it, so never a hidden one.
    pub fn var(&self, name: &str) -> Option<String> {
        self.environment
            .lock()
            .get(name)?
            .to_str()
            .map(String::from)
    }

    fn hints(&self, job: &Job, output: &str) -> Vec<String> {
        let mut withheld = self.environment.lock().withheld();
        withheld.retain(|name| !job.env.iter().any(|(given, _)| given == name));
        let hints = Hints {
            host: &self.host,
            config: &self.config,
            script: job.program.script().unwrap_or_default(),
            output,
        };
        let mut found = Vec::from_iter(hints.about_variables(&withheld));
        if job.sandbox.is_some() {
            found.extend(hints.about_logins(&self.opened_for(job)));
            found.extend(hints.about_sockets());
        }
        found
    }

    /// Has [`Self::run`] call `notify` whenever a job has ended. Only the first call counts.
    pub(crate) fn after_each_run(&self, notify: impl Fn() + Send + Sync + 'static) {
        self.after_run.get_or_init(|| Box::new(notify));
    }

    /// Runs `job` to its end. Dropping the future kills it and everything that it started.
    pub async fn run(&self, job: Job) -> io::Result<Finished> {
        let limited = job.withholds_credentials().then(|| job.clone());
        let mut finished = self.start(job)?.finish().await?;
        if let Some(notify) = self.after_run.get() {
            notify();
        }
        if let Some(job) = limited.filter(|_| !finished.exit.success()) {
            finished.hints = self.hints(&job, &finished.output);
        }
        Ok(finished)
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
        let receiver = |reader: io::PipeReader| {
            rustix::io::ioctl_fionbio(&reader, true)?;
            pipe::Receiver::from_owned_fd_unchecked(OwnedFd::from(reader))
        };
        let pipes = [Some(receiver(out)?), err.map(receiver).transpose()?];
        let capture = Capture::new(self.masker.clone(), &job);
        // A step in a worktree of its own runs beside others, whose holds are not meant for it.
        let is_watched = job.untrusted && job.cwd.starts_with(&self.host.workspace);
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
        let path = || self.var("PATH");
        let program = match &job.program {
            Program::Strict(script) => self.bash.for_strict(script, path)?.to_owned(),
            Program::Bash(_) => self.bash.any(path)?.to_owned(),
            Program::Exec(program, _) => self.locate(program, job)?,
        };
        let confined = job
            .sandbox
            .as_ref()
            .map(|sandbox| (sandbox, self.opened_for(job)));
        let mut command = match &confined {
            Some((sandbox, opened)) => sandbox.command(&program, opened),
            None => Command::new(&program),
        };
        let script = match &job.program {
            Program::Strict(script) => pass_script(&mut command, &["-euo", "pipefail"], script)?,
            Program::Bash(script) => pass_script(&mut command, &[], script)?,
            Program::Exec(_, args) => {
                command.args(args);
                None
            }
        };
        self.environment
            .lock()
            .apply(&mut command, job.withholds_credentials());
        // An install would have husky set up git's hooks, which are protected. Hooks that are set up must still run.
        if job.withholds_credentials() && !has_husky_hooks(&self.host) {
            command.env("HUSKY", "0");
        }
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

        let child = match &confined {
            Some((sandbox, opened)) => sandbox.spawn(command, opened),
            None => tokio::process::Command::from(command).spawn(),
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
        tracing::debug!(pid = child.id(), ?program, cwd = ?job.cwd, sandboxed = confined.is_some(), "started a process");
        tracing::trace!(pid = child.id(), script = %job.program.script().unwrap_or_default(), "its script");
        Ok(Started {
            group: self.groups.add(child.id())?,
            child,
            script,
        })
    }

    fn opened_for(&self, job: &Job) -> Vec<PathBuf> {
        let mut opened = job.opened.clone();
        if let Program::Strict(script) = &job.program {
            opened.extend(logins::named_in(&self.host, script));
        }
        opened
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

/// Returns the file that holds the script, if it is too long for an argument.
fn pass_script(bash: &mut Command, options: &[&str], script: &str) -> io::Result<Option<TempPath>> {
    // Without `--norc`, bash reads ~/.bashrc when it believes that ssh started it.
    std::os::unix::process::CommandExt::arg0(bash, "bash")
        .arg("--norc")
        .args(options)
        .arg("-c");
    if script.len() <= LONGEST_ARGUMENT {
        bash.args(["--", script, SHELL_NAME]);
        return Ok(None);
    }
    let mut file = NamedTempFile::new()?;
    file.write_all(script.as_bytes())?;
    bash.args([r#"eval "shift; $(<"$1")""#, SHELL_NAME])
        .arg(file.path());
    Ok(Some(file.into_temp_path()))
}

fn secrets_in(name: &OsStr, value: &OsStr) -> Vec<Secret> {
    guessed_secrets(&name.to_string_lossy(), &value.to_string_lossy())
}

/// Local model servers take a key such as "test" or "none". That is a common word, not a secret.
fn is_placeholder(name: &str, value: &str) -> bool {
    let is_short_word = value.len() < 8 && value.bytes().all(|byte| byte.is_ascii_alphabetic());
    is_short_word && (name.ends_with("_API_KEY") || name.ends_with("_AUTH_TOKEN"))
}

pub(super) fn not_found(program: &Path) -> io::Error {
    io::Error::new(
        io::ErrorKind::NotFound,
        format!("can't start {}: it is not on PATH", program.display()),
    )
}
