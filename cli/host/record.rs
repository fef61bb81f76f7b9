//! What is kept about a conversation that has a run: `STATE/hosts/KEY.json`, beside its daemon's socket.

use std::{
    io,
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use skillrun_runtime::{
    base::file::{self, short_hash},
    config::{Host, HostAgent},
    manage::attach::Installation,
    record::{Journal, RunStatus, State, Store},
    system::process::ProcessId,
};

use super::{CONTINUE, STOP};
use crate::report::{output::Ink, summary};

/// Where one conversation's files are.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Address(PathBuf);

impl Address {
    pub fn of(host: &Host, session: &str) -> Self {
        // A socket's path is short, so the id can't be in it whole.
        Self(folder(host).join(short_hash(session.as_bytes())))
    }

    pub fn socket(&self) -> &Path {
        &self.0
    }

    /// Forgets the conversation, whose hooks then say nothing.
    pub fn clear(&self) {
        let _ = std::fs::remove_file(self.record());
        let _ = std::fs::remove_file(self.socket());
    }

    fn record(&self) -> PathBuf {
        self.0.with_extension("json")
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Record {
    pub agent: HostAgent,
    /// Only this installation's hooks speak for the conversation.
    pub installation: Installation,
    pub host_process: Option<ProcessId>,
    pub workspace: PathBuf,
    /// None while the daemon drives the run, and if it was killed.
    pub end: Option<End>,
}

/// How the conversation's run ended.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct End {
    /// None if it could not start.
    pub run: Option<String>,
    pub status: RunStatus,
    /// For the person.
    pub report: String,
    /// The size of the journal then. It grows if the run is taken up elsewhere.
    journal_bytes: u64,
}

impl End {
    pub fn of(state: &State, host: &Host) -> Self {
        let id = &state.info.id;
        let ink = Ink::PLAIN;
        let here = match state.status() {
            RunStatus::Passed | RunStatus::Running => String::new(),
            RunStatus::Paused => format!(
                "\n  Run that in a terminal of your own, or type `{CONTINUE}` here. Until then the model can only read; `{STOP}` lifts that."
            ),
            _ if state.undoing => String::new(),
            RunStatus::Failed | RunStatus::Interrupted => {
                format!("\n  Run that in a terminal of your own, or type `{CONTINUE}` here.")
            }
        };
        let parts = [
            format!("skillrun: {}", summary::heading(state, "run", ink)),
            summary::steps(state, ink),
            summary::closing(state, host, ink) + &here,
        ];
        Self {
            run: Some(id.clone()),
            status: state.status(),
            report: parts.join("\n"),
            journal_bytes: journal_bytes(host, id),
        }
    }

    pub fn unstarted(cause: &str) -> Self {
        Self {
            run: None,
            status: RunStatus::Failed,
            report: format!("skillrun: the skill did not start: {cause}"),
            journal_bytes: 0,
        }
    }

    /// Whether it waits for a person, or has been taken up in another terminal and is not over.
    pub fn is_undecided(&self) -> bool {
        matches!(self.status, RunStatus::Paused | RunStatus::Running)
    }
}

impl Record {
    pub fn read(address: &Address) -> Option<Self> {
        serde_json::from_slice(&std::fs::read(address.record()).ok()?).ok()
    }

    pub fn is_undecided(&self) -> bool {
        self.end.as_ref().is_some_and(End::is_undecided)
    }

    /// Every conversation that has a run.
    pub fn all(host: &Host) -> impl Iterator<Item = (Address, Self)> {
        let files = std::fs::read_dir(folder(host))
            .into_iter()
            .flatten()
            .flatten();
        let paths = files.map(|file| file.path());
        paths
            .filter(|path| {
                path.extension()
                    .is_some_and(|extension| extension == "json")
            })
            .map(|path| Address(path.with_extension("")))
            .filter_map(|address| Some((address.clone(), Self::read(&address)?)))
    }

    pub fn write(&self, address: &Address) -> io::Result<()> {
        let path = address.record();
        let mut folders = std::fs::DirBuilder::new();
        folders
            .recursive(true)
            .mode(0o700)
            .create(path.parent().unwrap_or(&path))?;
        file::replace(&path, &serde_json::to_vec(self)?)
    }

    /// Catches up with a paused run that has since been taken up elsewhere. `host` is at the run's workspace.
    pub fn refresh(&mut self, address: &Address, host: &Host) -> io::Result<()> {
        let end = self.end.as_ref().filter(|end| end.is_undecided());
        let Some((end, id)) = end.and_then(|end| Some((end, end.run.as_ref()?))) else {
            return Ok(());
        };
        if journal_bytes(host, id) == end.journal_bytes {
            return Ok(());
        }
        self.end = Store::new(host)
            .load(id)
            .ok()
            .map(|state| End::of(&state, host));
        self.write(address)
    }
}

fn folder(host: &Host) -> PathBuf {
    host.state_dir().join("hosts")
}

fn journal_bytes(host: &Host, run: &str) -> u64 {
    let journal = Journal::path(&Store::new(host).run_dir(run));
    journal.metadata().map_or(0, |file| file.len())
}
