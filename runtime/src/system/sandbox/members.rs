//! Finds the processes of a sandbox, whatever group or session they have moved to.
//!
//! No process can leave its Landlock domain, and a thread in a domain can reach only the processes in it. So
//! this must run on the sandbox's own thread.

use std::{collections::HashSet, fs};

use rustix::process::{Pid, Signal, getpid, kill_process, test_kill_process};

/// Bounds the chase of processes that fork faster than they are found.
const MOST_ROUNDS: usize = 100;

pub(super) struct Members {
    /// Whether the domain confines signals (Linux 6.12). Without that only tracing tells, which a process
    /// can refuse.
    confines_signals: bool,
    may_have_any: bool,
}

impl Members {
    pub fn new(confines_signals: bool) -> Self {
        Self {
            confines_signals,
            may_have_any: false,
        }
    }

    pub fn expect_one(&mut self) {
        self.may_have_any = true;
    }

    /// Sends each the signal, if there is one, and says whether any of them was running.
    pub fn signal(&mut self, signal: Option<Signal>) -> bool {
        if !self.may_have_any {
            return false;
        }
        let mut seen = HashSet::new();
        let mut any_running = false;
        for _ in 0..MOST_ROUNDS {
            let new: Vec<_> = all_others()
                .filter(|&id| self.contains(id) && seen.insert(id))
                .collect();
            if new.is_empty() {
                break;
            }
            for id in new {
                any_running |= is_running(id);
                let _ = signal.map(|signal| kill_process(id, signal));
            }
        }
        self.may_have_any = !seen.is_empty();
        any_running
    }

    fn contains(&self, id: Pid) -> bool {
        if self.confines_signals {
            test_kill_process(id).is_ok()
        } else {
            is_running(id)
        }
    }
}

/// Reading this link is a form of tracing. A zombie has none.
fn is_running(id: Pid) -> bool {
    fs::read_link(format!("/proc/{}/cwd", id.as_raw_nonzero())).is_ok()
}

fn all_others() -> impl Iterator<Item = Pid> {
    let own = getpid();
    let ids = fs::read_dir("/proc").into_iter().flatten().flatten();
    ids.filter_map(|entry| Pid::from_raw(entry.file_name().to_str()?.parse().ok()?))
        .filter(move |&id| id != own)
}
