//! Systems other than Linux have no sandbox.

use std::{
    io,
    path::{Path, PathBuf},
};

use rustix::process::Signal;
use tokio::process::{Child, Command};

use super::Unavailable;
use crate::config::{Host, SandboxConfig};

pub enum Sandbox {}

impl Sandbox {
    pub fn new(_: &Host, config: &SandboxConfig, _: &[PathBuf]) -> Result<Self, Unavailable> {
        Err(if config.enabled {
            Unavailable::Unsupported
        } else {
            Unavailable::Disabled
        })
    }

    pub(in crate::system::process) fn spawn(&self, _: Command) -> io::Result<Child> {
        match *self {}
    }

    pub fn writing(&self, _: &Path, _: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
        match *self {}
    }

    pub fn signal_all(&self, _: Option<Signal>) -> bool {
        match *self {}
    }
}
