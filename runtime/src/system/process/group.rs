//! Process groups: a command, and everything that it starts.

use std::{
    borrow::BorrowMut,
    io,
    os::unix::process::CommandExt,
    process::{Command, ExitStatus},
    sync::{Arc, OnceLock, Weak},
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use rustix::{
    io::Errno,
    process::{Pid, Signal, kill_process_group, test_kill_process, test_kill_process_group},
};
use tokio::process::Child;

#[cfg(target_os = "linux")]
use super::lifeline::Lifeline;

/// How long a process has between SIGTERM and SIGKILL.
pub(super) const GRACE: Duration = Duration::from_millis(500);

/// Dropping it kills every process in it.
pub(super) struct Group {
    id: Pid,
    stage: Arc<Mutex<Stage>>,
    #[cfg(target_os = "linux")]
    lifeline: Option<Lifeline>,
}

/// How far the group's id can be trusted.
#[derive(Clone, Copy, PartialEq)]
enum Stage {
    /// The leader has not been reaped, so the system gives its id to nobody else.
    Led,
    /// The id is free as soon as the last member ends, which nothing announces.
    Leaderless,
    Gone,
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

    /// Waits for `leader`, which must be the group's. The wait doesn't keep the group from being dropped.
    pub fn wait_for<C: BorrowMut<Child>>(
        &self,
        mut leader: C,
    ) -> impl Future<Output = io::Result<ExitStatus>> + use<C> {
        let stage = self.stage.clone();
        async move {
            let status = leader.borrow_mut().wait().await;
            let mut stage = stage.lock();
            if *stage == Stage::Led {
                *stage = Stage::Leaderless;
            }
            status
        }
    }

    /// False if the group is already gone.
    pub fn signal(&self, signal: Signal) -> bool {
        if !self.is_alive() {
            return false;
        }
        #[cfg(target_os = "linux")]
        if let (Stage::Leaderless, Some(lifeline)) = (*self.stage.lock(), &self.lifeline) {
            return lifeline.send(signal).is_ok();
        }
        kill_process_group(self.id, signal).is_ok()
    }

    fn is_alive(&self) -> bool {
        let mut stage = self.stage.lock();
        // With the leader reaped, a process that has its id is a stranger, and so is the group of that id.
        let is_still_ours = || {
            test_kill_process_group(self.id).is_ok()
                && test_kill_process(self.id) == Err(Errno::SRCH)
        };
        if *stage == Stage::Leaderless && !is_still_ours() {
            *stage = Stage::Gone;
        }
        match *stage {
            Stage::Led => test_kill_process_group(self.id).is_ok(),
            Stage::Leaderless => true,
            Stage::Gone => false,
        }
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.signal(Signal::KILL);
    }
}

/// Every group that may still have a process in it.
#[derive(Default)]
pub(super) struct Groups {
    started: Mutex<Vec<Weak<Group>>>,
    /// Groups whose command has ended but left something running, such as a server for a later step.
    lingering: Mutex<Vec<Arc<Group>>>,
    /// That of the last group to end, which saves the next command most of the calls that make one.
    #[cfg(target_os = "linux")]
    spare_lifeline: Mutex<Option<Lifeline>>,
}

impl Groups {
    pub fn add(&self, leader: Option<u32>) -> io::Result<Arc<Group>> {
        let id = leader.and_then(|id| Pid::from_raw(id.try_into().ok()?));
        let id = id.ok_or_else(|| io::Error::other("the new process has no id"))?;
        let group = Arc::new(Group {
            id,
            stage: Arc::new(Mutex::new(Stage::Led)),
            #[cfg(target_os = "linux")]
            lifeline: self.lifeline_to(id).ok(),
        });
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
        } else {
            #[cfg(target_os = "linux")]
            if let Some(mut ended) = Arc::into_inner(group) {
                *self.spare_lifeline.lock() = ended.lifeline.take();
            }
        }
    }

    #[cfg(target_os = "linux")]
    fn lifeline_to(&self, group: Pid) -> io::Result<Lifeline> {
        let spare = self.spare_lifeline.lock().take();
        spare.map_or_else(Lifeline::new, Ok)?.tied_to(group)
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
