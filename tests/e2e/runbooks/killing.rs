//! Killing a run right after a chosen event of its journal.

use std::{
    os::unix::process::ExitStatusExt,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use skillrun_runtime::{
    config::Host,
    engine::{Request, Runner},
    policy::Refusal,
    record::{Decision, Entry, Event, Pending, State, StepKey},
    worker::person::Person,
};

use super::*;

/// The process that is killed. It runs the engine itself, since only an observer can stop at an exact event.
#[test]
#[ignore = "other tests start it"]
fn victim() {
    let Ok(order) = std::env::var("KILL_ORDER") else {
        return;
    };
    let (last, words): (usize, Vec<String>) = serde_json::from_str(&order).unwrap();
    let seen = AtomicUsize::new(0);
    let mut runner = Runner::new(Host::new(".".as_ref(), std::env::vars_os()).unwrap());
    runner
        .observers
        .push(Arc::new(move |entry: &Entry, _: &State| {
            if seen.fetch_add(1, Ordering::SeqCst) + 1 == last
                && !matches!(entry.event, Event::RunFinished(_))
            {
                // SAFETY: it takes no pointer.
                unsafe { libc::raise(libc::SIGKILL) };
            }
        }));
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build();
    runner.person = Some(Arc::new(Approver));
    runtime
        .unwrap()
        .block_on(runner.run(Request::new(words)))
        .unwrap();
}

struct Approver;

#[async_trait::async_trait]
impl Person for Approver {
    async fn decide(&self, _: &StepKey, _: &Pending) -> Option<Decision> {
        Some(Decision::Approved)
    }

    async fn permit(&self, _: &str, _: &str, _: &Refusal) -> bool {
        false
    }
}

/// Calls `trial` with 1, 2, 3 and so on, until it finds the run to have fewer events.
pub fn at_each_event(trial: impl Fn(usize) -> Option<()>) {
    let kills = (1..).map_while(trial).count();
    println!("killed at each of {kills} events");
    assert!(kills > 20, "{kills}");
}

/// Gives the output of the last resume, or None if the run ended before that event.
pub fn kill_and_resume(project: &Project, words: &[&str], event: usize) -> Option<Output> {
    let mut victim = project.program(std::env::current_exe().unwrap());
    victim.args(["--exact", "runbooks::killing::victim", "--ignored"]);
    // As much as a program's main thread has.
    victim.env("RUST_MIN_STACK", (8 << 20).to_string());
    let ended = victim
        .env("KILL_ORDER", json!([event, words]).to_string())
        .output()
        .unwrap();
    if ended.status.signal() != Some(libc::SIGKILL) {
        assert!(ended.status.success(), "{ended:?}");
        return None;
    }
    // A command is recorded before it starts, so one that was cut off here had no effect.
    for _ in 0..4 {
        let handoff = project.run("show --handoff").stdout;
        let command = handoff
            .lines()
            .find_map(|line| line.strip_prefix("skillrun resume "));
        let command = command.unwrap_or_else(|| panic!("killed at event {event}:\n{handoff}"));
        let output = project.run(format!("resume {}", command.replace('\'', "")).as_str());
        if output.code != 3 {
            return Some(output);
        }
    }
    panic!("the run that was killed at event {event} never ended");
}
