//! Process groups: a command, and everything that it starts.

use std::{
    io,
    os::unix::process::CommandExt,
    process::Command,
    sync::{Arc, OnceLock, Weak},
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use rustix::process::{Pid, Signal, kill_process_group, test_kill_process_group};

/// How long a process has between SIGTERM and SIGKILL.
pub(super) const GRACE: Duration = Duration::from_millis(500);

/// Dropping it kills every process in it.
pub(super) struct Group {
    id: Pid,
    #[cfg(target_os = "linux")]
    _lifeline: Option<[std::os::fd::OwnedFd; 2]>,
}

impl Group {
    /// Makes `command` lead a new group, with no terminal to prompt on.
    pub fn prepare(command: &mut Command) {
        static HAS_TERMINAL: OnceLock<bool> = OnceLock::new();
        if *HAS_TERMINAL.get_or_init(|| std::fs::File::open("/dev/tty").is_ok()) {
            // A new session costs a full fork, so it is made only when there is a terminal to leave.
            // SAFETY: `setsid` is one system call, which is safe between fork and exec.
            unsafe { command.pre_exec(|| Ok(rustix::process::setsid().map(drop)?)) };
        } else {
            command.process_group(0);
        }
    }

    /// False if the group is already gone.
    pub fn signal(&self, signal: Signal) -> bool {
        kill_process_group(self.id, signal).is_ok()
    }

    fn is_alive(&self) -> bool {
        test_kill_process_group(self.id).is_ok()
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.signal(Signal::KILL);
    }
}

/// A pipe that has the kernel kill `group` when it closes, so that the group dies even with a runner that is
/// itself killed. Either end may close first, so both are armed.
#[cfg(target_os = "linux")]
fn lifeline(group: Pid) -> Option<[std::os::fd::OwnedFd; 2]> {
    use std::os::fd::{AsRawFd, OwnedFd};
    const F_SETSIG: libc::c_int = 10;

    let (reader, writer) = io::pipe().ok()?;
    let ends = [OwnedFd::from(reader), writer.into()];
    let settings = [
        (libc::F_SETOWN, -group.as_raw_nonzero().get()),
        (F_SETSIG, libc::SIGKILL),
        (libc::F_SETFL, libc::O_ASYNC),
    ];
    // SAFETY: the descriptor is open, and each of these requests takes one integer.
    let arm = |end: &OwnedFd| {
        settings
            .iter()
            .all(|&(request, value)| unsafe { libc::fcntl(end.as_raw_fd(), request, value) } == 0)
    };
    ends.iter().all(arm).then_some(ends)
}

/// Every group that may still have a process in it.
#[derive(Default)]
pub(super) struct Groups {
    started: Mutex<Vec<Weak<Group>>>,
    /// Groups whose command has ended but left something running, such as a server for a later step.
    lingering: Mutex<Vec<Arc<Group>>>,
}

impl Groups {
    pub fn add(&self, leader: Option<u32>) -> io::Result<Arc<Group>> {
        let id = leader.and_then(|id| Pid::from_raw(id.try_into().ok()?));
        let id = id.ok_or_else(|| io::Error::other("the new process has no id"))?;
        let group = Arc::new(Group {
            id,
            #[cfg(target_os = "linux")]
            _lifeline: lifeline(id),
        });
        // An empty group is forgotten soon, before the system gives its id to another.
        self.lingering.lock().retain(|group| group.is_alive());
        let mut started = self.started.lock();
        started.retain(|group| group.strong_count() > 0);
        started.push(Arc::downgrade(&group));
        Ok(group)
    }

    /// Lets what is left of `group` live until the run ends.
    pub fn release(&self, group: Arc<Group>) {
        if group.is_alive() {
            self.lingering.lock().push(group);
        }
    }

    pub async fn stop_all(&self) {
        let mut groups: Vec<_> = self
            .started
            .lock()
            .drain(..)
            .filter_map(|group| group.upgrade())
            .collect();
        self.lingering.lock().clear();
        groups.retain(|group| group.signal(Signal::TERM));
        let start = Instant::now();
        loop {
            groups.retain(|group| group.is_alive());
            if groups.is_empty() || start.elapsed() > GRACE {
                break;
            }
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
        for group in groups {
            group.signal(Signal::KILL);
        }
    }
}
