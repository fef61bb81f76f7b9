//! What the engine and the workers share while a run is under way.

mod budget;
mod files;
mod meter;
mod router;
mod sandboxes;
mod scope;

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
};

use parking_lot::Mutex;
use tokio::sync::{Semaphore, SemaphorePermit};

use self::sandboxes::Sandboxes;
pub(crate) use self::{
    budget::Budget,
    files::Files,
    meter::Meter,
    router::Router,
    scope::{Scope, frontmatter_hooks},
};
use crate::{
    policy::{Refusal, Rights},
    project::{
        Project, ProjectCommands,
        context::{Instructions, Memory},
        secret_files,
    },
    record::{
        Decision, Event, Failure, FailureKind, Pending, Progress, Recorder, Signature, StepKey,
    },
    system::{
        process::Processes,
        sandbox::{Sandbox, Unavailable},
        workspace::WorkspaceError,
    },
    worker::{
        agent::{Recall, Toolbox},
        gate::Classifier,
        hooks::Hooks,
        host::HostConversation,
        live::Viewer,
        mcp::McpServers,
        person::Person,
    },
};

pub(crate) struct Run {
    pub id: String,
    pub dir: PathBuf,
    pub project: Project,
    pub recorder: Recorder,
    pub processes: Arc<Processes>,
    pub hooks: Hooks,
    pub router: Router,
    pub mcp: McpServers,
    pub toolbox: Toolbox,
    pub person: Option<Arc<dyn Person>>,
    pub viewer: Option<Arc<dyn Viewer>>,
    /// The conversation in a host whose model does the steps.
    pub conversation: Option<Arc<HostConversation>>,
    pub files: Files,
    /// Whether the files are recorded at each step.
    pub takes_snapshots: bool,
    /// Whether its change could be delivered, for which the files at its two ends are enough.
    pub may_be_delivered: bool,
    /// Whether its skill, or one that it uses, has a `finally` step.
    pub has_cleanup: bool,
    pub commands: ProjectCommands,
    pub memory: Memory,
    /// The rights that the settings and flags give, before any skill narrows them.
    pub rights: Rights,
    /// Whether waits take real time. A scenario simulates them.
    pub waits: bool,
    pub shared: Shared,
}

/// What a run builds up as it goes.
#[derive(Default)]
pub(crate) struct Shared {
    /// What the hooks at the start of the run had to tell the model.
    pub opening_context: Mutex<Vec<String>>,
    pub classifier: Classifier,
    pub evidence: super::evidence::Shared,
    pub item_slots: ItemSlots,
    pub recall: Recall,
    /// What the user is to be told before an outside agent or a host first works.
    pub unenforced: Mutex<Vec<String>>,
    /// The folders of the skills that a model has loaded with the Skill tool.
    pub loaded_skill_dirs: Mutex<HashSet<PathBuf>>,
    instructions: OnceLock<Instructions>,
    pub sandboxes: Sandboxes,
}

/// Bounds the items of `for` steps that are under way at once in the whole run, whatever `parallel` asks for.
pub(crate) struct ItemSlots(Semaphore);

impl Default for ItemSlots {
    fn default() -> Self {
        Self(Semaphore::new(128))
    }
}

impl ItemSlots {
    pub fn take(&self) -> Option<SemaphorePermit<'_>> {
        self.0.try_acquire().ok()
    }
}

/// Why work did not go on.
#[derive(Debug)]
pub(crate) enum Halt {
    Failed(Failure),
    /// A person has been asked, and the run must resume to hear from them.
    Paused,
}

pub(crate) type Outcome<T> = Result<T, Halt>;

impl From<Failure> for Halt {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

impl From<WorkspaceError> for Failure {
    fn from(error: WorkspaceError) -> Self {
        Self::new(FailureKind::Record, error.to_string())
    }
}

impl From<std::io::Error> for Failure {
    fn from(error: std::io::Error) -> Self {
        WorkspaceError::from(error).into()
    }
}

impl Run {
    pub fn record(&self, event: Event) {
        self.recorder.record(event);
    }

    pub fn progress<T>(&self, step: &StepKey, look: impl FnOnce(&Progress) -> T) -> T {
        self.recorder.read(|state| match state.steps.get(step) {
            Some(step) => look(&step.progress),
            None => look(&Progress::default()),
        })
    }

    /// Returns once the decision is in the state.
    pub async fn ask(&self, step: &StepKey, pending: Pending) -> Outcome<Decision> {
        self.record(Event::Asked {
            step: step.clone(),
            pending: Box::new(pending),
        });
        let masked = self.progress(step, |progress| progress.pending.clone());
        let (Some(person), Some(pending)) = (&self.person, masked) else {
            return Err(Halt::Paused);
        };
        let decision = person.decide(step, &pending).await.ok_or(Halt::Paused)?;
        let reason = match decision {
            Decision::Rejected => person.reason(),
            _ => None,
        };
        self.record(Event::Decided {
            step: step.clone(),
            decision: decision.clone(),
            signature: Signature {
                reason,
                ..Signature::of(&self.project.host)
            },
        });
        Ok(decision)
    }

    /// The failure of a step where a person has rejected `what`, with their reason if they gave one.
    pub fn rejection(&self, step: &StepKey, what: &str) -> Failure {
        let reason = self
            .recorder
            .read(|state| state.decision(step)?.signature.reason.clone());
        let reason = reason
            .map(|reason| format!(": {reason}"))
            .unwrap_or_default();
        Failure::new(
            FailureKind::Rejected,
            format!("a person rejected {what}{reason}"),
        )
    }

    /// Asks the person whether one call may run. With nobody to ask, the refusal stands.
    pub async fn permit(&self, tool: &str, subject: &str, refusal: Refusal) -> Result<(), Refusal> {
        let subject = self.processes.masker().mask(subject);
        match &self.person {
            Some(person) if person.permit(tool, &subject, &refusal).await => Ok(()),
            _ => Err(refusal),
        }
    }

    /// Says, once, what the worker that is about to start can't be held to.
    pub fn tell_unenforced(&self) {
        let gaps = std::mem::take(&mut *self.shared.unenforced.lock());
        gaps.into_iter().for_each(|gap| self.recorder.notice(gap));
    }

    /// Fails if an MCP server has failed a model's call.
    pub fn require_mcp(&self) -> Result<(), Failure> {
        match self.mcp.failure() {
            Some(error) => Err(Failure::new(FailureKind::Service, error.to_string())),
            None => Ok(()),
        }
    }

    /// Holds the whole text of output that was too long to show.
    pub fn spill_dir(&self) -> PathBuf {
        self.dir.join("output")
    }

    pub fn instructions(&self) -> &Instructions {
        self.shared.instructions.get_or_init(|| {
            let rights = self.rights.clone();
            let denied = Arc::new(move |path: &Path| !rights.may_read(path));
            let instructions =
                Instructions::load(&self.project.host, &self.project.settings, denied);
            instructions
                .warnings()
                .iter()
                .for_each(|warning| self.recorder.notice(warning));
            instructions
        })
    }

    /// Call before anything that runs while the workspace is not watched. Frozen, a server that a model left
    /// would hang it. Running, it could change a script unobserved.
    pub fn end_leftovers(&self, step: &StepKey) {
        if self.processes.kill_held() {
            let advice = "start a server that later steps need with a `run` line";
            self.recorder.notice(format!(
                "what the model had left running was stopped before `{step}`; {advice}"
            ));
        }
    }

    /// Stops everything that the run has started, the daemons of its sandboxes included.
    pub async fn stop_processes(&self) {
        self.processes.stop_all().await;
        self.shared.sandboxes.kill_all();
    }

    /// Learns those that a command, a hook or a person may just have written in `dir`, or got by logging in.
    pub fn mask_fresh_secrets(&self, dir: &Path) {
        let Project { host, config, .. } = &self.project;
        self.processes
            .mask(secret_files::find_fresh(host, config, dir));
    }

    /// None where it is turned off or the system has none.
    pub fn sandbox(&self, writable: Vec<PathBuf>) -> Option<Arc<Sandbox>> {
        let Project { host, config, .. } = &self.project;
        let build = |writable: &Vec<PathBuf>| match Sandbox::new(host, &config.sandbox, writable) {
            Ok(sandbox) => Some(Arc::new(sandbox)),
            Err(Unavailable::Disabled) => None,
            Err(reason) => {
                self.recorder.notice(reason.to_string());
                None
            }
        };
        self.shared.sandboxes.get_or_build(writable, build)
    }
}
