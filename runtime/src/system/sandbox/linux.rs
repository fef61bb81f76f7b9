//! The sandbox on Linux. Landlock binds a thread and its children, so one thread restricts itself once and
//! then starts every command. That spares each command a fork and a set of rules.

use std::{
    io,
    path::{Path, PathBuf},
    sync::{OnceLock, mpsc},
    thread,
};

use landlock::{
    ABI, Access, AccessFs, AccessNet, CompatLevel, Compatible, Ruleset, RulesetAttr,
    RulesetCreatedAttr, RulesetError, RulesetStatus, Scope, path_beneath_rules,
};
use rustix::process::Signal;
use tempfile::TempDir;
use tokio::{
    process::{Child, Command},
    runtime::Handle,
};

use super::{Unavailable, grants::Grants, members::Members};
use crate::{
    base::path::resolve,
    config::{Host, SandboxConfig},
    system::process::conceal::conceal_memory,
};

/// With these, root could read the memory and the environment of processes outside the sandbox:
/// `CAP_SYS_RAWIO`, `CAP_SYS_PTRACE`, `CAP_SYS_ADMIN` and `CAP_PERFMON`.
const DROPPED_CAPABILITIES: [libc::c_ulong; 4] = [17, 19, 21, 38];

pub struct Sandbox {
    host: Host,
    config: SandboxConfig,
    writable: Vec<PathBuf>,
    spawner: OnceLock<Result<Spawner, String>>,
}

struct Spawner {
    requests: mpsc::Sender<Request>,
    granted: Vec<PathBuf>,
    private_temp: Option<TempDir>,
}

/// Work for the restricted thread.
type Request = Box<dyn FnOnce(&mut Members) + Send>;

impl Spawner {
    fn ask<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Members) -> T + Send + 'static,
    ) -> io::Result<T> {
        let (reply, answer) = mpsc::sync_channel(1);
        // If the thread is gone, so is `reply`, and the next line says so.
        let _ = self
            .requests
            .send(Box::new(move |members| drop(reply.send(work(members)))));
        answer.recv().map_err(io::Error::other)
    }
}

impl Sandbox {
    /// `writable` is the workspace or worktree and any added folders, or nothing for a step that only reads.
    /// Nothing is set up until the first command starts.
    pub fn new(
        host: &Host,
        config: &SandboxConfig,
        writable: &[PathBuf],
    ) -> Result<Self, Unavailable> {
        if !config.enabled {
            return Err(Unavailable::Disabled);
        }
        strictly()
            .handle_access(AccessFs::from_write(ABI::V1))
            .map_err(|_| Unavailable::Unsupported)?;
        Ok(Self {
            host: host.clone(),
            config: config.clone(),
            writable: writable.to_vec(),
            spawner: OnceLock::new(),
        })
    }

    pub(in crate::system) fn spawn(&self, mut command: Command) -> io::Result<Child> {
        let spawner = self.spawner()?;
        if let Some(temp) = &spawner.private_temp {
            command.env("TMPDIR", temp.path());
        }
        let runtime = Handle::current();
        spawner.ask(move |members| {
            members.expect_one();
            let _runtime = runtime.enter();
            let child = command.spawn();
            // It holds the child's ends of the pipes, which must close before the output can end.
            drop(command);
            child
        })?
    }

    /// Runs `write` in the sandbox if a command could steer it elsewhere, by swapping a link on the way to
    /// `file`. Any other file is one that a rule has opened to the file tools alone.
    pub fn writing(
        &self,
        file: &Path,
        write: impl FnOnce() -> io::Result<()> + Send + 'static,
    ) -> io::Result<()> {
        let spawner = self.spawner()?;
        let is_open = spawner
            .granted
            .iter()
            .any(|granted| file.starts_with(granted) && file != granted);
        if is_open || resolve(file) != file {
            spawner.ask(|_| write())?
        } else {
            write()
        }
    }

    /// Sends the signal, if there is one, to every process in the sandbox. Says whether any was running.
    pub fn signal_all(&self, signal: Option<Signal>) -> bool {
        let Some(Ok(spawner)) = self.spawner.get() else {
            return false;
        };
        spawner
            .ask(move |members| members.signal(signal))
            .unwrap_or_default()
    }

    fn spawner(&self) -> io::Result<&Spawner> {
        let spawner = self
            .spawner
            .get_or_init(|| self.start().map_err(|cause| cause.to_string()));
        spawner
            .as_ref()
            .map_err(|cause| io::Error::other(format!("the sandbox failed: {cause}")))
    }

    fn start(&self) -> io::Result<Spawner> {
        let Grants {
            paths,
            private_temp,
        } = Grants::new(&self.host, &self.config, &self.writable)?;
        // The commands share the thread's Landlock domain, which would let them trace it.
        conceal_memory();
        let network = self.config.network;
        let granted = paths.clone();
        let (requests, queue) = mpsc::channel::<Request>();
        let (report, restricted) = mpsc::sync_channel(1);
        thread::Builder::new()
            .name("sandbox".into())
            .spawn(move || match restrict_thread(&paths, network) {
                Ok(mut members) => {
                    let _ = report.send(Ok(()));
                    queue.into_iter().for_each(|request| request(&mut members));
                }
                Err(error) => drop(report.send(Err(error))),
            })?;
        restricted
            .recv()
            .map_err(io::Error::other)?
            .map_err(io::Error::other)?;
        Ok(Spawner {
            requests,
            granted,
            private_temp,
        })
    }
}

#[derive(Debug, thiserror::Error)]
enum RestrictError {
    #[error("`network = false` in skillrun.toml needs Linux 6.7 or later")]
    Network,
    #[error("the system did not apply its rules")]
    NotEnforced,
    #[error(transparent)]
    Rules(#[from] RulesetError),
}

fn restrict_thread(writable: &[PathBuf], network: bool) -> Result<Members, RestrictError> {
    let write = AccessFs::from_write(ABI::V3);
    let mut ruleset = Ruleset::default().handle_access(write)?;
    let confines_signals = strictly().scope(Scope::Signal).is_ok();
    if confines_signals {
        ruleset = ruleset.scope(Scope::Signal)?;
    }
    if !network {
        let strict = ruleset.set_compatibility(CompatLevel::HardRequirement);
        let offline = strict
            .handle_access(AccessNet::from_all(ABI::V4))
            .map_err(|_| RestrictError::Network)?;
        ruleset = offline.set_compatibility(CompatLevel::BestEffort);
    }
    let status = ruleset
        .create()?
        .add_rules(path_beneath_rules(writable, write))?
        .restrict_self()?;
    // Unrestricted, the thread would take every process of the user for one of its own.
    if status.ruleset == RulesetStatus::NotEnforced {
        return Err(RestrictError::NotEnforced);
    }
    for capability in DROPPED_CAPABILITIES {
        // SAFETY: this request takes one integer. It fails, harmlessly, for a user who has no capabilities.
        unsafe { libc::prctl(libc::PR_CAPBSET_DROP, capability) };
    }
    Ok(Members::new(confines_signals))
}

/// Fails where the kernel lacks a feature, for finding out.
fn strictly() -> Ruleset {
    Ruleset::default().set_compatibility(CompatLevel::HardRequirement)
}
