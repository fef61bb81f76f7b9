//! Systems other than Linux have no sandbox.

use std::{io, path::PathBuf};

use tokio::process::{Child, Command};

use super::{SandboxConfig, Unavailable};
use crate::host::Host;

pub enum Sandbox {}

impl Sandbox {
    pub fn new(_: &Host, config: &SandboxConfig, _: &[PathBuf]) -> Result<Self, Unavailable> {
        Err(if config.enabled { Unavailable::Unsupported } else { Unavailable::Disabled })
    }

    pub(in crate::process) fn spawn(&self, _: Command) -> io::Result<Child> {
        match *self {}
    }
}
