//! What every command starts from.

use std::path::{Path, PathBuf};

use include_dir::{Dir, DirEntry, include_dir};
use skillrun_grammar::{Graph, Options};
use skillrun_runtime::{
    config::Host,
    engine::Runner,
    project::{
        Project,
        catalog::{CatalogOptions, SkillFile},
    },
    record::Store,
    system::workspace::Snapshots,
};

static SHIPPED: Dir = include_dir!("$CARGO_MANIFEST_DIR/skills");

pub struct Context {
    pub host: Host,
    pub plugin_dirs: Vec<PathBuf>,
}

impl Context {
    /// Paths on the command line count from `directory`, as with `git -C`.
    pub fn new(
        directory: &Path,
        project_config: bool,
        plugin_dirs: &[PathBuf],
    ) -> anyhow::Result<Self> {
        let mut host = Host::new(directory, std::env::vars_os())?;
        host.project_config = project_config;
        // A skill's commands can call this very program, wherever it is installed.
        host.set_var("SKILLRUN", std::env::current_exe()?);
        std::env::set_current_dir(&host.workspace)?;
        if let Some(recovered) = Snapshots::recover_swap(&host, Store::new(&host).dir())? {
            crate::report::output::warn(&recovered.to_string());
        }
        let plugin_dirs = plugin_dirs
            .iter()
            .map(fs_err::canonicalize)
            .collect::<Result<_, _>>()?;
        Ok(Self { host, plugin_dirs })
    }

    pub fn project(&self) -> anyhow::Result<Project> {
        Ok(Project::load(self.host.clone(), self.catalog_options())?)
    }

    /// Finds a skill and checks it, without binding its inputs.
    pub fn checked_skill(
        &self,
        project: &Project,
        skill: &str,
    ) -> anyhow::Result<(SkillFile, Graph)> {
        let file = project.catalog.find(skill)?;
        let (graph, _) = project.graph_of(&file, Options::default())?;
        Ok((file, graph))
    }

    pub fn catalog_options(&self) -> CatalogOptions {
        CatalogOptions {
            shipped: files(&SHIPPED),
            plugin_dirs: self.plugin_dirs.clone(),
            ..CatalogOptions::default()
        }
    }

    /// A runner that reports to nobody yet.
    pub fn runner(&self) -> Runner {
        Runner {
            shipped: files(&SHIPPED),
            logs: redirections(),
            ..Runner::new(self.host.clone())
        }
    }

    /// One thread is enough: a run spends its time waiting for commands and models.
    pub fn block_on<T>(&self, work: impl Future<Output = T>) -> anyhow::Result<T> {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        let result = runtime.block_on(work);
        // A prompt that is still reading the terminal must not keep the process alive.
        runtime.shutdown_background();
        Ok(result)
    }
}

/// The files that stdout and stderr go to.
fn redirections() -> Vec<PathBuf> {
    let paths = ["/dev/fd/1", "/dev/fd/2"].map(std::fs::canonicalize);
    let paths = paths.into_iter().flatten();
    paths.filter(|path| path.is_file()).collect()
}

fn files(dir: &'static Dir) -> Vec<(String, &'static str)> {
    let of_entry = |entry: &'static DirEntry| match entry {
        DirEntry::Dir(dir) => files(dir),
        DirEntry::File(file) => Vec::from_iter(
            file.contents_utf8()
                .map(|text| (file.path().display().to_string(), text)),
        ),
    };
    dir.entries().iter().flat_map(of_entry).collect()
}
