//! Limits what a command can write and read, and whether it can use the network: by Landlock on Linux, and by
//! Seatbelt on macOS.

mod caches;
mod git_folder;
#[cfg(target_os = "linux")]
mod landlock;
mod layout;
pub mod logins;
#[cfg(target_os = "linux")]
mod members;
#[cfg(target_os = "linux")]
mod pieces;
mod seatbelt;
#[cfg(target_os = "linux")]
mod sockets;

use std::{
    io,
    path::{Path, PathBuf},
    process::Command,
};

use rustix::process::Signal;
use tokio::process::Child;

pub(crate) use self::layout::TEMPORARY;
pub use self::layout::can_close;
use self::{layout::Layout, seatbelt::Seatbelt};
use crate::config::{Host, SandboxConfig};

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Unavailable {
    #[error("the sandbox is turned off in skillrun.toml")]
    Disabled,
    #[error("this system has no Landlock, which the sandbox needs (Linux 5.13 or later)")]
    Unsupported,
    #[error("the sandbox failed its self-test: {0}")]
    SelfTest(String),
}

/// The limits that a set of commands share.
pub struct Sandbox(Box<dyn Backend>);

/// A system's means of enforcing a [`Layout`]. `opened` lists closed paths that one command may read all the same.
trait Backend: Send + Sync {
    fn layout(&self) -> &Layout;
    fn is_prepared(&self) -> bool {
        true
    }
    fn prepare(&self) {}
    /// A command that starts `program`, to be given its arguments and passed to [`Backend::spawn`].
    fn command(&self, program: &Path, opened: &[PathBuf]) -> Command;
    fn spawn(&self, command: Command, opened: &[PathBuf]) -> io::Result<Child>;
    fn writing(&self, file: &Path, write: FileWrite) -> io::Result<()>;
    fn signal_all(&self, signal: Option<Signal>) -> bool;
}

type FileWrite = Box<dyn FnOnce() -> io::Result<()> + Send>;

impl Sandbox {
    /// `writable` is the workspace or worktree and any added folders, or nothing for a step that only reads.
    /// Nothing is set up until [`Self::prepare`] or the first command.
    pub fn new(
        host: &Host,
        config: &SandboxConfig,
        writable: &[PathBuf],
    ) -> Result<Self, Unavailable> {
        if !config.enabled {
            return Err(Unavailable::Disabled);
        }
        tracing::debug!(?writable, extra = ?config.writable, network = ?config.network, "preparing a sandbox");
        let layout = Layout::new(host, config, writable);
        if cfg!(target_os = "macos") {
            return Ok(Self(Box::new(Seatbelt::new(layout)?)));
        }
        #[cfg(target_os = "linux")]
        return Ok(Self(Box::new(landlock::Landlock::new(layout)?)));
        #[cfg(not(target_os = "linux"))]
        Err(Unavailable::Unsupported)
    }

    /// Whether a new one would let its commands write elsewhere, as in a cache that was removed or has been added.
    pub(crate) fn is_outdated(&self) -> bool {
        self.0.layout().is_outdated()
    }

    pub(crate) fn is_prepared(&self) -> bool {
        self.0.is_prepared()
    }

    /// Does now what the first command would wait for. If that fails, the command says why.
    pub(crate) fn prepare(&self) {
        self.0.prepare();
    }

    pub(in crate::system) fn command(&self, program: &Path, opened: &[PathBuf]) -> Command {
        self.0.command(program, opened)
    }

    pub(in crate::system) fn spawn(
        &self,
        command: Command,
        opened: &[PathBuf],
    ) -> io::Result<Child> {
        tracing::trace!(?opened, "entering the sandbox");
        self.0.spawn(command, opened)
    }

    /// Runs `write` so that a command can't steer it elsewhere by swapping a link on the way to `file`.
    /// A file outside the sandbox, with no link on the way, is one that a rule has opened to the file tools alone.
    pub fn writing(
        &self,
        file: &Path,
        write: impl FnOnce() -> io::Result<()> + Send + 'static,
    ) -> io::Result<()> {
        self.0.writing(file, Box::new(write))
    }

    /// Sends the signal, if there is one, to every process in the sandbox. Says whether any was running.
    pub fn signal_all(&self, signal: Option<Signal>) -> bool {
        let found = self.0.signal_all(signal);
        tracing::trace!(?signal, found, "signalled the sandbox's processes");
        found
    }
}
