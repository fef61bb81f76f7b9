//! What every command starts from.

use std::path::{Path, PathBuf};

use skillrun_runtime::host::Host;

pub struct Context {
    pub host: Host,
    pub plugin_dirs: Vec<PathBuf>,
}

impl Context {
    /// Paths on the command line count from `directory`, as with `git -C`.
    pub fn new(directory: &Path, project_config: bool, plugin_dirs: &[PathBuf]) -> anyhow::Result<Self> {
        let mut host = Host::new(directory, std::env::vars_os())?;
        host.project_config = project_config;
        std::env::set_current_dir(&host.workspace)?;
        let plugin_dirs = plugin_dirs.iter().map(fs_err::canonicalize).collect::<Result<_, _>>()?;
        Ok(Self { host, plugin_dirs })
    }

    /// One thread is enough: a run spends its time waiting for commands and models.
    pub fn block_on<T>(&self, work: impl Future<Output = T>) -> anyhow::Result<T> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let result = runtime.block_on(work);
        // A prompt that is still reading the terminal must not keep the process alive.
        runtime.shutdown_background();
        Ok(result)
    }
}
