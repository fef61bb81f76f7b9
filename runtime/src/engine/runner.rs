//! The way in, for the command line and for programs that embed the runtime.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use tokio::sync::watch;

use super::{Plan, Request, StartError, lifecycle::Start, start::launch::Launch};
use crate::{
    config::Host,
    model::Models,
    project::{Project, catalog::CatalogOptions},
    record::{Observer, RunOptions, State, Store},
    system::workspace::{Lock, Snapshots},
    worker::{host::HostConversation, live::Viewer, person::Person, tools::Tool},
};

#[derive(Clone)]
pub struct Runner {
    pub host: Host,
    /// The files of the skills that ship with the program, by their path under `skills/`.
    pub shipped: Vec<(String, &'static str)>,
    pub observers: Vec<Arc<dyn Observer>>,
    pub person: Option<Arc<dyn Person>>,
    /// Sees prose, edits and output as they come.
    pub viewer: Option<Arc<dyn Viewer>>,
    /// The conversation in a host whose model does the steps, in place of a configured one.
    pub conversation: Option<Arc<HostConversation>>,
    /// Tools of the program's own. They pass the same gate as the built-in ones.
    pub tools: Vec<Arc<dyn Tool>>,
    /// Takes the place of the configured providers.
    pub models: Option<Arc<dyn Models>>,
    /// The files that the program itself writes during a run, such as its log. They are no part of the run's change.
    pub logs: Vec<PathBuf>,
    /// Whether waits take real time. A scenario simulates them.
    pub waits: bool,
    pub interrupt: Interrupt,
}

/// Stops the runs of a [`Runner`] from outside.
#[derive(Clone, Default)]
pub struct Interrupt(watch::Sender<Option<i32>>);

impl Interrupt {
    /// The run stops its children, writes its handoff, and ends as interrupted by this signal.
    pub fn raise(&self, signal: i32) {
        self.0.send_replace(Some(signal));
    }

    /// As [`Self::raise`], for a cause that may be noticed twice. A second signal would stop the `finally` steps.
    pub fn raise_once(&self, signal: i32) {
        self.0
            .send_if_modified(|raised| raised.is_none() && raised.replace(signal).is_none());
    }

    /// Does work that comes before a run goes on, unless a signal comes first.
    pub(super) async fn unless_raised<T>(
        &self,
        work: impl Future<Output = T>,
    ) -> Result<T, StartError> {
        tokio::select! {
            biased;
            done = work => Ok(done),
            signal = self.raised() => Err(StartError::Interrupted(signal)),
        }
    }

    /// Waits for a signal after the first.
    pub(super) async fn raised_again(&self) -> i32 {
        let first = self.raised().await;
        self.0.subscribe().changed().await.ok();
        self.0.borrow().unwrap_or(first)
    }

    pub async fn raised(&self) -> i32 {
        let mut signals = self.0.subscribe();
        signals
            .wait_for(Option::is_some)
            .await
            .ok()
            .and_then(|signal| *signal)
            .unwrap_or_default()
    }
}

impl Runner {
    pub fn new(host: Host) -> Self {
        Self {
            host,
            shipped: Vec::new(),
            observers: Vec::new(),
            person: None,
            viewer: None,
            conversation: None,
            tools: Vec::new(),
            models: None,
            logs: Vec::new(),
            waits: true,
            interrupt: Interrupt::default(),
        }
    }

    /// Finds and checks a skill, and binds its inputs.
    pub fn plan(&self, request: Request) -> Result<Plan, StartError> {
        Plan::new(self.project(&request.options)?, request)
    }

    /// Runs a skill. A run that fails, pauses or is interrupted is Ok too: the state says how it ended.
    pub async fn run(&self, request: Request) -> Result<State, StartError> {
        self.start(self.plan(request)?).await
    }

    pub async fn start(&self, plan: Plan) -> Result<State, StartError> {
        let launch = Launch::new(self, plan, |_| true)?;
        let _workspace = self.lock_workspace()?;
        let (live, _run) = launch.begin()?;
        let state = Box::pin(live.drive(Start::Fresh)).await;
        live.prune();
        Ok(state)
    }

    pub(super) fn project(&self, options: &RunOptions) -> Result<Project, StartError> {
        let mut host = self.host.clone();
        host.project_config &= !options.no_project_config;
        let options = CatalogOptions {
            shipped: self.shipped.clone(),
            plugin_dirs: options.plugin_dirs.clone(),
            add_dirs: options.policy.add_dirs.clone(),
            skill_dirs: options.skill_dirs.clone(),
        };
        Ok(Project::load(host, options)?)
    }

    /// The snapshots of a run that is about to start or go on.
    pub(crate) fn snapshots(&self, run_dir: &Path) -> Result<Snapshots, StartError> {
        let snapshots = Snapshots::new(&self.host, run_dir);
        for log in self.logs.iter().filter(|log| log.exists()) {
            snapshots.leave_out(log)?;
        }
        Ok(snapshots)
    }

    /// Also puts back the files that a killed run had swapped, which the next swap would lose.
    pub(crate) fn lock_workspace(&self) -> Result<Lock, StartError> {
        let store = Store::new(&self.host);
        store.prepare()?;
        let lock = Lock::acquire(&store.dir().join("lock"), "this workspace")?;
        match Snapshots::recover_swap(&self.host, store.dir())? {
            Some(swap) if !swap.edited.is_empty() => Err(StartError::Usage(swap.to_string())),
            _ => Ok(lock),
        }
    }
}
