//! The sandbox on macOS: each command is started through `sandbox-exec`. It is built on every system, so that
//! its tests run everywhere.

mod profile;
#[cfg(test)]
mod tests;

use std::{
    fs, io,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::OnceLock,
};

use rustix::process::Signal;
use tokio::process::Child;

use self::profile::Profile;
use super::{
    Backend, FileWrite, Unavailable,
    layout::{Layout, Region},
};
use crate::{base::path::resolve, config::SandboxConfig};

/// By its full path, since `PATH` may lead into the workspace.
const SANDBOX_EXEC: &str = "/usr/bin/sandbox-exec";

pub(super) struct Seatbelt {
    layout: Layout,
    writable: OnceLock<Vec<Region>>,
}

impl Seatbelt {
    pub fn new(layout: Layout) -> Result<Self, Unavailable> {
        static SELF_TEST: OnceLock<Result<(), String>> = OnceLock::new();
        let test = || {
            self_test(Path::new(SANDBOX_EXEC), &layout.config).map_err(|cause| cause.to_string())
        };
        SELF_TEST
            .get_or_init(test)
            .clone()
            .map_err(Unavailable::SelfTest)?;
        Ok(Self {
            layout,
            writable: OnceLock::new(),
        })
    }

    fn writable(&self) -> &[Region] {
        self.writable.get_or_init(|| self.layout.writable())
    }
}

impl Backend for Seatbelt {
    fn layout(&self) -> &Layout {
        &self.layout
    }

    fn command(&self, program: &Path, opened: &[PathBuf]) -> Command {
        let readable = self
            .layout
            .readable(&self.layout.logins(), opened, |_| true);
        let profile = Profile::new(self.writable(), &readable, &self.layout.config);
        let mut command = Command::new(SANDBOX_EXEC);
        command.args(profile.arguments()).arg(program);
        command
    }

    fn spawn(&self, command: Command, _: &[PathBuf]) -> io::Result<Child> {
        tokio::process::Command::from(command).spawn()
    }

    /// A thread can't enter Seatbelt, so the path is looked at once more, just before the write.
    fn writing(&self, file: &Path, write: FileWrite) -> io::Result<()> {
        let real = resolve(file);
        if real == file || self.writable().iter().any(|region| region.contains(&real)) {
            write()
        } else {
            Err(io::ErrorKind::PermissionDenied.into())
        }
    }

    /// Each command has a sandbox of its own, so only its process group tells what it started.
    fn signal_all(&self, _: Option<Signal>) -> bool {
        false
    }
}

/// Tries a profile on a scratch folder, from both sides. Seatbelt doesn't nest, and its language may change.
fn self_test(sandbox_exec: &Path, config: &SandboxConfig) -> io::Result<()> {
    const TRIAL: &str = "echo > open; echo > closed/new; /bin/cat shown closed/hidden";

    let scratch = tempfile::tempdir()?;
    let dir = resolve(scratch.path());
    fs::create_dir(dir.join("closed"))?;
    fs::write(dir.join("shown"), "shown")?;
    fs::write(dir.join("closed/hidden"), "hidden")?;
    let around_closed = |root: &Path| Region {
        root: root.to_owned(),
        except: vec![dir.join("closed")],
    };
    let profile = Profile::new(
        &[around_closed(&dir)],
        &[around_closed(Path::new("/"))],
        config,
    );
    let output = Command::new(sandbox_exec)
        .args(profile.arguments())
        .args(["/bin/sh", "-c", TRIAL])
        .current_dir(&dir)
        .env_clear()
        .stdin(Stdio::null())
        .output()?;

    let printed = String::from_utf8_lossy(&output.stdout);
    let complaint = String::from_utf8_lossy(&output.stderr);
    let fault = if !dir.join("open").exists() || !printed.contains("shown") {
        format!("a trial command did not work in it: {}", complaint.trim())
    } else if dir.join("closed/new").exists() {
        "a trial command could write a closed folder".into()
    } else if printed.contains("hidden") {
        "a trial command could read a closed file".into()
    } else {
        return Ok(());
    };
    Err(io::Error::other(fault))
}
