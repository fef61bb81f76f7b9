//! The sandbox on Linux. Landlock binds a thread and its children, so one thread restricts itself once and
//! then starts every command. That spares each command a fork and a set of rules.

use std::{
    io,
    path::PathBuf,
    sync::{OnceLock, mpsc},
    thread,
};

use landlock::{
    ABI, Access, AccessFs, AccessNet, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreatedAttr,
    RulesetError, path_beneath_rules,
};
use tempfile::TempDir;
use tokio::{
    process::{Child, Command},
    runtime::Handle,
};

use super::{SandboxConfig, Unavailable, grants::Grants};
use crate::{host::Host, process::conceal::conceal_memory};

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
    private_temp: Option<TempDir>,
}

type Request = (Command, Handle, mpsc::SyncSender<io::Result<Child>>);

impl Sandbox {
    /// `writable` is the workspace or worktree and any added folders, or nothing for a step that only reads.
    /// Nothing is set up until the first command starts.
    pub fn new(host: &Host, config: &SandboxConfig, writable: &[PathBuf]) -> Result<Self, Unavailable> {
        if !config.enabled {
            return Err(Unavailable::Disabled);
        }
        let probe = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
        probe.handle_access(AccessFs::from_write(ABI::V1)).map_err(|_| Unavailable::Unsupported)?;
        Ok(Self {
            host: host.clone(),
            config: config.clone(),
            writable: writable.to_vec(),
            spawner: OnceLock::new(),
        })
    }

    pub(in crate::process) fn spawn(&self, mut command: Command) -> io::Result<Child> {
        let spawner = self.spawner.get_or_init(|| self.start().map_err(|cause| cause.to_string()));
        let spawner =
            spawner.as_ref().map_err(|cause| io::Error::other(format!("the sandbox failed: {cause}")))?;
        if let Some(temp) = &spawner.private_temp {
            command.env("TMPDIR", temp.path());
        }
        let (reply, child) = mpsc::sync_channel(1);
        // If the thread is gone, so is `reply`, and the next line says so.
        let _ = spawner.requests.send((command, Handle::current(), reply));
        child.recv().map_err(io::Error::other)?
    }

    fn start(&self) -> io::Result<Spawner> {
        let Grants { paths, private_temp } = Grants::new(&self.host, &self.config, &self.writable)?;
        // The commands share the thread's Landlock domain, which would let them trace it.
        conceal_memory();
        let network = self.config.network;
        let (requests, queue) = mpsc::channel::<Request>();
        let (report, restricted) = mpsc::sync_channel(1);
        thread::Builder::new().name("sandbox".into()).spawn(move || {
            let outcome = restrict_thread(&paths, network);
            let failed = outcome.is_err();
            if report.send(outcome).is_err() || failed {
                return;
            }
            for (mut command, runtime, reply) in queue {
                let _runtime = runtime.enter();
                let child = command.spawn();
                // It holds the child's ends of the pipes, which must close before the output can end.
                drop(command);
                let _ = reply.send(child);
            }
        })?;
        restricted.recv().map_err(io::Error::other)?.map_err(io::Error::other)?;
        Ok(Spawner { requests, private_temp })
    }
}

#[derive(Debug, thiserror::Error)]
enum RestrictError {
    #[error("`network = false` in skillrun.toml needs Linux 6.7 or later")]
    Network,
    #[error(transparent)]
    Rules(#[from] RulesetError),
}

fn restrict_thread(writable: &[PathBuf], network: bool) -> Result<(), RestrictError> {
    let write = AccessFs::from_write(ABI::V3);
    let mut ruleset = Ruleset::default().handle_access(write)?;
    if !network {
        let strict = ruleset.set_compatibility(CompatLevel::HardRequirement);
        let offline =
            strict.handle_access(AccessNet::from_all(ABI::V4)).map_err(|_| RestrictError::Network)?;
        ruleset = offline.set_compatibility(CompatLevel::BestEffort);
    }
    ruleset.create()?.add_rules(path_beneath_rules(writable, write))?.restrict_self()?;
    for capability in DROPPED_CAPABILITIES {
        // SAFETY: this request takes one integer. It fails, harmlessly, for a user who has no capabilities.
        unsafe { libc::prctl(libc::PR_CAPBSET_DROP, capability) };
    }
    Ok(())
}
