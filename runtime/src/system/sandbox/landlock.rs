//! The sandbox on Linux. Landlock binds a thread and its children, so a thread restricts itself once and then
//! starts every command. That spares each command a fork and a set of rules.
//!
//! One thread limits writing, sockets and signals. It starts one more for each set of paths that commands may
//! read. Commands of different sets can signal each other, but can't read each other's memory.

use std::{
    collections::HashMap,
    io,
    path::{Path, PathBuf},
    process::Command,
    sync::{Arc, OnceLock, mpsc},
    thread,
};

use landlock::{
    ABI, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreated,
    RulesetCreatedAttr, RulesetError, RulesetStatus, Scope, path_beneath_rules,
};
use parking_lot::Mutex;
use rustix::process::Signal;
use tempfile::TempDir;
use tokio::{process::Child, runtime::Handle};

use super::{
    Backend, FileWrite, Unavailable, layout::Layout, members::Members, pieces::Pieces, sockets,
};
use crate::{
    base::path::{is_under, resolve},
    config::SandboxConfig,
    system::process::conceal::conceal_memory,
};

/// With these, root could read the memory and the environment of processes outside the sandbox:
/// `CAP_SYS_RAWIO`, `CAP_SYS_PTRACE`, `CAP_SYS_ADMIN` and `CAP_PERFMON`.
const DROPPED_CAPABILITIES: [libc::c_ulong; 4] = [17, 19, 21, 38];

const DEVICES: [&str; 8] = [
    "/dev/null",
    "/dev/zero",
    "/dev/full",
    "/dev/random",
    "/dev/urandom",
    "/dev/tty",
    "/dev/ptmx",
    "/dev/pts",
];

pub(super) struct Landlock {
    layout: Layout,
    domain: OnceLock<Result<Domain, String>>,
}

/// What all commands of the sandbox share.
struct Domain {
    thread: BoundThread,
    members: Members,
    writable: Vec<PathBuf>,
    /// Stands in for a temporary folder that could not be granted whole.
    private_temp: Option<TempDir>,
    /// By the paths that were opened for the command.
    readers: Mutex<HashMap<Vec<PathBuf>, Arc<Reader>>>,
}

/// Starts the commands that may read the same paths.
struct Reader {
    thread: BoundThread,
    readable: Pieces,
    /// Those that there were when it started.
    logins: Vec<PathBuf>,
}

/// A thread that has restricted itself, and does what it is sent. It ends when this is dropped.
struct BoundThread(mpsc::Sender<Box<dyn FnOnce() + Send>>);

impl BoundThread {
    /// The new thread also has the limits of the calling one.
    fn start(
        restrict: impl FnOnce() -> Result<(), RestrictError> + Send + 'static,
    ) -> io::Result<Self> {
        let (requests, queue) = mpsc::channel();
        let bound = Self(requests);
        thread::Builder::new()
            .name("sandbox".into())
            .spawn(move || queue.into_iter().for_each(|request| request()))?;
        bound.run(restrict)?.map_err(io::Error::other)?;
        Ok(bound)
    }

    fn run<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> io::Result<T> {
        let (reply, answer) = mpsc::sync_channel(1);
        // If the thread is gone, so is `reply`, and the next line says so.
        let _ = self.0.send(Box::new(move || drop(reply.send(work()))));
        answer.recv().map_err(io::Error::other)
    }
}

impl Landlock {
    pub fn new(layout: Layout) -> Result<Self, Unavailable> {
        strictly()
            .handle_access(AccessFs::from_write(ABI::V1))
            .map_err(|_| Unavailable::Unsupported)?;
        Ok(Self {
            layout,
            domain: OnceLock::new(),
        })
    }

    fn domain(&self) -> io::Result<&Domain> {
        let start = || Domain::start(&self.layout).map_err(|cause| cause.to_string());
        let domain = self.domain.get_or_init(start).as_ref();
        domain.map_err(|cause| io::Error::other(format!("the sandbox failed: {cause}")))
    }
}

impl Backend for Landlock {
    fn layout(&self) -> &Layout {
        &self.layout
    }

    fn is_prepared(&self) -> bool {
        self.domain.get().is_some()
    }

    fn prepare(&self) {
        if let Ok(domain) = self.domain() {
            domain.reader(&self.layout, &[]).ok();
        }
    }

    fn command(&self, program: &Path, _: &[PathBuf]) -> Command {
        Command::new(program)
    }

    fn spawn(&self, mut command: Command, opened: &[PathBuf]) -> io::Result<Child> {
        let domain = self.domain()?;
        if let Some(temp) = &domain.private_temp {
            command.env("TMPDIR", temp.path());
        }
        let runtime = Handle::current();
        let child = domain.reader(&self.layout, opened)?.thread.run(move || {
            let _runtime = runtime.enter();
            // The command is dropped here, and with it the child's ends of the pipes, so that the output can end.
            tokio::process::Command::from(command).spawn()
        })?;
        domain.members.expect_one();
        child
    }

    fn writing(&self, file: &Path, write: FileWrite) -> io::Result<()> {
        let domain = self.domain()?;
        if domain.can_replace(file) || resolve(file) != file {
            domain.thread.run(write)?
        } else {
            write()
        }
    }

    fn signal_all(&self, signal: Option<Signal>) -> bool {
        let Some(Ok(domain)) = self.domain.get() else {
            return false;
        };
        let members = domain.members.clone();
        members.may_have_any()
            && domain
                .thread
                .run(move || members.signal(signal))
                .unwrap_or(false)
    }
}

impl Domain {
    fn start(layout: &Layout) -> io::Result<Self> {
        let mut writable = Pieces::of(&layout.writable()).paths;
        writable.extend(DEVICES.map(PathBuf::from));
        let temp = layout.temp_dir();
        let make_temp = || {
            tempfile::Builder::new()
                .prefix("skillrun-")
                .tempdir_in(&temp)
        };
        let private_temp = (!is_under(&temp, &writable)).then(make_temp).transpose()?;
        writable.extend(private_temp.as_ref().map(|dir| dir.path().to_owned()));

        // The commands share a thread's Landlock domain, which would let them trace it.
        conceal_memory();
        let confines_signals = strictly().scope(Scope::Signal).is_ok();
        let paths = writable.clone();
        let config = layout.config.clone();
        Ok(Self {
            thread: BoundThread::start(move || {
                restrict_effects(&paths, &config, confines_signals)
            })?,
            members: Members::new(confines_signals),
            writable,
            private_temp,
            readers: Mutex::default(),
        })
    }

    /// Whether a command could put something else in the place of `path`.
    fn can_replace(&self, path: &Path) -> bool {
        path.parent()
            .is_some_and(|dir| is_under(dir, &self.writable))
    }

    /// The one that is kept for these paths, or a new one if its rules are out of date.
    fn reader(&self, layout: &Layout, opened: &[PathBuf]) -> io::Result<Arc<Reader>> {
        let logins = layout.logins();
        let mut readers = self.readers.lock();
        if readers
            .get(opened)
            .is_none_or(|reader| reader.logins != logins || reader.readable.are_outdated())
        {
            readers.insert(
                opened.to_vec(),
                self.start_reader(layout, logins, opened)?.into(),
            );
        }
        Ok(readers[opened].clone())
    }

    fn start_reader(
        &self,
        layout: &Layout,
        logins: Vec<PathBuf>,
        opened: &[PathBuf],
    ) -> io::Result<Reader> {
        // In a folder that is taken apart, a command could not read the files that it makes.
        let mut readable =
            Pieces::of(&layout.readable(&logins, opened, |login| !self.can_replace(login)));
        let mut paths = std::mem::take(&mut readable.paths);
        paths.extend(self.private_temp.as_ref().map(|dir| dir.path().to_owned()));
        let start = || BoundThread::start(move || restrict_reading(&paths));
        Ok(Reader {
            thread: self.thread.run(start)??,
            readable,
            logins,
        })
    }
}

#[derive(Debug, thiserror::Error)]
enum RestrictError {
    #[error("the network can't be closed: {0}")]
    Sockets(#[from] seccompiler::Error),
    #[error("the system did not apply its rules")]
    NotEnforced,
    #[error(transparent)]
    Rules(#[from] RulesetError),
}

fn restrict_effects(
    writable: &[PathBuf],
    config: &SandboxConfig,
    confines_signals: bool,
) -> Result<(), RestrictError> {
    let write = AccessFs::from_write(ABI::V3);
    let mut ruleset = Ruleset::default().handle_access(write)?;
    if confines_signals {
        ruleset = ruleset.scope(Scope::Signal)?;
    }
    enforce(
        ruleset
            .create()?
            .add_rules(path_beneath_rules(writable, write))?,
    )?;
    sockets::restrict_thread(config)?;
    for capability in DROPPED_CAPABILITIES {
        // SAFETY: this request takes one integer. It fails, harmlessly, for a user who has no capabilities.
        unsafe { libc::prctl(libc::PR_CAPBSET_DROP, capability) };
    }
    Ok(())
}

/// Folders can still be listed. The newest kernels can close a socket in the same way as a file.
fn restrict_reading(readable: &[PathBuf]) -> Result<(), RestrictError> {
    let read = AccessFs::ReadFile | AccessFs::ResolveUnix;
    // A ruleset that doesn't grant `Refer` refuses every move between folders. With it, Landlock still refuses a
    // move or a link that would make a file readable.
    let ruleset = Ruleset::default()
        .handle_access(read | AccessFs::Refer)?
        .create()?
        .add_rules(path_beneath_rules(["/"], AccessFs::Refer))?
        .add_rules(path_beneath_rules(readable, read))?;
    enforce(ruleset)
}

fn enforce(ruleset: RulesetCreated) -> Result<(), RestrictError> {
    match ruleset.restrict_self()?.ruleset {
        RulesetStatus::NotEnforced => Err(RestrictError::NotEnforced),
        _ => Ok(()),
    }
}

/// Fails where the kernel lacks a feature, for finding out.
fn strictly() -> Ruleset {
    Ruleset::default().set_compatibility(CompatLevel::HardRequirement)
}
