//! What a model's commands leave running. It may run only while the workspace is watched.

use std::{
    sync::{Arc, Weak},
    time::Duration,
};

use parking_lot::Mutex;
use rustix::process::Signal;

use super::group::Group;
use crate::system::sandbox::Sandbox;

/// How many milliseconds a helper that a command has just detached, as git does, gets to end by itself.
const SETTLING_MS: usize = 25;

#[derive(Default)]
pub(super) struct Leftovers(Mutex<Known>);

#[derive(Default)]
struct Known {
    groups: Vec<Weak<Group>>,
    held_groups: Vec<Weak<Group>>,
    /// A sandbox also knows the processes that have left their groups.
    sandboxes: Vec<Watched>,
}

struct Watched {
    sandbox: Arc<Sandbox>,
    is_held: bool,
    /// Shared with each command that a step is waiting for.
    awaited: Arc<()>,
}

/// While it lives, the command's sandbox is left alone: a parallel step's hold is not meant for it.
pub(super) struct Awaited {
    leftovers: Arc<Leftovers>,
    _sandbox: Option<Arc<()>>,
}

impl Awaited {
    /// From now on, whatever runs in `group` is a leftover.
    pub fn leave(self, group: &Arc<Group>) {
        let groups = &mut self.leftovers.0.lock().groups;
        groups.retain(|group| group.strong_count() > 0);
        groups.push(Arc::downgrade(group));
    }
}

impl Leftovers {
    pub fn watch(self: &Arc<Self>, sandbox: Option<&Arc<Sandbox>>) -> Awaited {
        let sandboxes = &mut self.0.lock().sandboxes;
        let mut share = |sandbox: &Arc<Sandbox>| {
            let known = sandboxes
                .iter()
                .position(|watched| Arc::ptr_eq(&watched.sandbox, sandbox));
            let index = known.unwrap_or_else(|| {
                sandboxes.push(Watched {
                    sandbox: sandbox.clone(),
                    is_held: false,
                    awaited: Arc::default(),
                });
                sandboxes.len() - 1
            });
            sandboxes[index].awaited.clone()
        };
        Awaited {
            leftovers: self.clone(),
            _sandbox: sandbox.map(&mut share),
        }
    }

    pub fn hold(&self) {
        let known = &mut *self.0.lock();
        known.held_groups = known.groups.clone();
        signal_each(&known.held_groups, Signal::STOP);
        for watched in &mut known.sandboxes {
            watched.is_held = true;
            if watched.is_idle() {
                watched.let_settle();
                watched.sandbox.signal_all(Some(Signal::STOP));
            }
        }
    }

    /// Ends the hold with this signal, and says whether any process got it.
    pub fn end_hold(&self, signal: Signal) -> bool {
        let known = &mut *self.0.lock();
        let mut any = signal_each(&std::mem::take(&mut known.held_groups), signal);
        for watched in &mut known.sandboxes {
            if watched.is_held && (signal == Signal::CONT || watched.is_idle()) {
                watched.is_held = false;
                any |= watched.sandbox.signal_all(Some(signal));
            }
        }
        any
    }
}

impl Watched {
    fn is_idle(&self) -> bool {
        Arc::strong_count(&self.awaited) == 1
    }

    fn let_settle(&self) {
        for _ in (0..SETTLING_MS).take_while(|_| self.sandbox.signal_all(None)) {
            std::thread::sleep(Duration::from_millis(1));
        }
    }
}

fn signal_each(groups: &[Weak<Group>], signal: Signal) -> bool {
    groups
        .iter()
        .filter_map(Weak::upgrade)
        .filter(|group| group.signal(signal))
        .count()
        > 0
}
