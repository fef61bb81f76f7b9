//! A run's sandboxes: one for each set of folders that steps may write.

use std::{collections::HashMap, path::PathBuf, sync::Arc};

use parking_lot::Mutex;
use rustix::process::Signal;

use crate::system::sandbox::Sandbox;

#[derive(Default)]
pub(crate) struct Sandboxes(Mutex<Known>);

#[derive(Default)]
struct Known {
    current: HashMap<Vec<PathBuf>, Option<Arc<Sandbox>>>,
    /// Processes may still run in these.
    outdated: Vec<Arc<Sandbox>>,
    are_in_doubt: bool,
}

impl Sandboxes {
    pub fn get_or_build(
        &self,
        writable: Vec<PathBuf>,
        build: impl FnOnce(&Vec<PathBuf>) -> Option<Arc<Sandbox>>,
    ) -> Option<Arc<Sandbox>> {
        let known = &mut *self.0.lock();
        if std::mem::take(&mut known.are_in_doubt) {
            let outdated = known
                .current
                .extract_if(|_, sandbox| sandbox.as_ref().is_some_and(|it| it.is_outdated()));
            known.outdated.extend(outdated.filter_map(|(_, it)| it));
        }
        let entry = known.current.entry(writable);
        entry.or_insert_with_key(build).clone()
    }

    /// Call after a command outside them, which may have removed a cache or installed a package manager.
    pub fn doubt(&self) {
        self.0.lock().are_in_doubt = true;
    }

    pub fn kill_all(&self) {
        let known = self.0.lock();
        for sandbox in known.current.values().flatten().chain(&known.outdated) {
            sandbox.signal_all(Some(Signal::KILL));
        }
    }
}
