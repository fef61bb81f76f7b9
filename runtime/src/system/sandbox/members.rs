//! Finds the processes of a sandbox, whatever group or session they have moved to.
//!
//! No process can leave its Landlock domain, and a thread in a domain can reach only the processes in it. So
//! the search must run on the sandbox's own thread.

use std::{
    collections::HashSet,
    fs::{self, File},
    os::fd::AsRawFd,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use rustix::process::{Pid, Signal, pidfd_send_signal, test_kill_process};

use crate::base::path::entries;

/// Bounds the chase of processes that fork faster than they are found.
const MOST_ROUNDS: usize = 100;

#[derive(Clone)]
pub(super) struct Members {
    /// Whether the domain confines signals (Linux 6.12). Without that only tracing tells, which a process
    /// can refuse.
    confines_signals: bool,
    /// `None` if `/proc` doesn't show the runner.
    own: Option<OwnEntry>,
    may_have_any: Arc<AtomicBool>,
}

/// The runner as `/proc` shows it. A `/proc` of an outer PID namespace gives processes other ids than `kill` takes.
#[derive(Clone, Copy)]
struct OwnEntry {
    id: i32,
    parent: i32,
    has_our_ids: bool,
}

/// An open folder of `/proc`. It stands for one process for good, whoever gets that id later.
struct Process(File);

impl Members {
    pub fn new(confines_signals: bool) -> Self {
        Self {
            confines_signals,
            own: OwnEntry::read(),
            may_have_any: Arc::default(),
        }
    }

    /// Call it once a process has started.
    pub fn expect_one(&self) {
        self.may_have_any.store(true, Ordering::SeqCst);
    }

    pub fn may_have_any(&self) -> bool {
        self.may_have_any.load(Ordering::SeqCst)
    }

    /// Sends each the signal, if there is one, and says whether any of them was running.
    pub fn signal(&self, signal: Option<Signal>) -> bool {
        // The runner's parent is in no sandbox of ours. If it seems to be, the test proves nothing.
        let Some(own) = self
            .own
            .filter(|own| self.member(own.parent, *own).is_none())
        else {
            return false;
        };
        self.may_have_any.store(false, Ordering::SeqCst);
        let mut seen = HashSet::from([own.id]);
        let mut any_running = false;
        for _ in 0..MOST_ROUNDS {
            let before = seen.len();
            for id in listed_ids() {
                let new = (!seen.contains(&id)).then(|| self.member(id, own));
                let Some(process) = new.flatten() else {
                    continue;
                };
                seen.insert(id);
                self.expect_one();
                any_running |= process.is_traceable();
                let _ = signal.map(|signal| pidfd_send_signal(&process.0, signal));
            }
            if seen.len() == before {
                break;
            }
        }
        any_running
    }

    /// The proof and the signal go through one handle, so both concern the same process.
    fn member(&self, id: i32, own: OwnEntry) -> Option<Process> {
        if self.confines_signals && own.has_our_ids {
            // One call rules out nearly every process.
            test_kill_process(Pid::from_raw(id)?).ok()?;
        }
        let process = Process(File::open(format!("/proc/{id}")).ok()?);
        let is_ours = if self.confines_signals {
            process.takes_signals()
        } else {
            process.is_traceable()
        };
        is_ours.then_some(process)
    }
}

impl OwnEntry {
    fn read() -> Option<Self> {
        let status = fs::read_to_string("/proc/self/status").ok()?;
        let field = |name: &str| status.lines().find_map(|line| line.strip_prefix(name));
        Some(Self {
            id: field("Pid:")?.trim().parse().ok()?,
            parent: field("PPid:")?.trim().parse().ok()?,
            has_our_ids: field("NSpid:").is_some_and(|ids| ids.split_whitespace().count() == 1),
        })
    }
}

impl Process {
    /// Reading this link is a form of tracing. A zombie has none.
    fn is_traceable(&self) -> bool {
        rustix::fs::readlinkat(&self.0, "cwd", []).is_ok()
    }

    fn takes_signals(&self) -> bool {
        let no_details = std::ptr::null::<libc::siginfo_t>();
        // SAFETY: the descriptor is open, and signal 0 only asks whether one could be sent.
        unsafe {
            libc::syscall(
                libc::SYS_pidfd_send_signal,
                self.0.as_raw_fd(),
                0,
                no_details,
                0,
            ) == 0
        }
    }
}

fn listed_ids() -> impl Iterator<Item = i32> {
    entries("/proc".as_ref()).filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}
