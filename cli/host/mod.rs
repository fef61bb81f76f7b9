//! Runs inside a host's conversation.
//!
//! The hook that sees a skill typed starts a daemon, which drives the run. Later hooks and the MCP server are its
//! clients, and find it by the conversation's id. Once it has ended, the conversation's record answers the hooks.

mod answer;
pub mod daemon;
mod event;
mod form;
pub mod hook;
pub mod mcp;
mod news;
mod record;
mod start;
mod wire;

use skillrun_runtime::{
    config::{Host, HostAgent},
    record::{RunStatus, Store},
    system::process::Process,
};

use self::{record::Record, wire::Request};

/// What a person types in the conversation to end its run, and to take a run up again.
const STOP: &str = "skillrun stop";
const CONTINUE: &str = "skillrun continue";

/// Refuses a `command` that only a person may give, if a host's model may be the one who gives it.
pub fn require_person(host: &Host, command: &str) -> anyhow::Result<()> {
    let mut agents = HostAgent::ALL.into_iter();
    let by_variable = agents.find(|agent| host.var(agent.shell_variable()).is_some());
    let by_ancestry = || {
        Record::all(host).find_map(|(_, record)| {
            let mut ancestors = Process::lineage(std::process::id());
            let caller = ancestors.find(|process| Some(process.id) == record.host_process)?;
            // Another program that starts the hooks, such as an editor, may have the person's terminal below it too.
            caller
                .name
                .contains(record.agent.program())
                .then_some(record.agent)
        })
    };
    match by_variable.or_else(by_ancestry) {
        Some(agent) => anyhow::bail!(
            "only a person can run `skillrun {command}`, and this shell is {agent}'s; run it in a terminal of your own"
        ),
        None => Ok(()),
    }
}

/// Has a conversation let go of `run`, or else of the workspace's latest, if that only waits for its model.
pub fn take_over(host: &Host, run: Option<&str>) {
    let store = Store::new(host);
    // A workspace has one run at a time, so one that is running is the conversation's.
    let is_running = || {
        let state = store.find(run).and_then(|id| store.load(&id));
        state.is_ok_and(|state| state.status() == RunStatus::Running)
    };
    for (address, record) in Record::all(host) {
        if record.workspace == host.workspace && record.end.is_none() && is_running() {
            wire::ask(&address, &Request::Release { if_idle: true });
        }
    }
}
