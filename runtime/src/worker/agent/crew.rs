//! Subagents that work side by side in one folder. They think at once, but take turns to change things.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use parking_lot::Mutex;
use tokio::sync::RwLock;

use crate::{
    policy::{Access, Decision, Rights},
    worker::{gate::Call, tools::ToolOutput},
};

#[derive(Default)]
pub(super) struct Crew {
    /// Shared by calls that only read, so that none sees a file half-written.
    turn: RwLock<()>,
    /// The member that first wrote each file.
    writers: Mutex<HashMap<PathBuf, usize>>,
}

/// An actor's number in each crew that it is part of, outermost first. Whoever works for it shares them.
#[derive(Clone, Default)]
pub(crate) struct Seats(Vec<(Arc<Crew>, usize)>);

impl Seats {
    pub(super) fn join(&mut self, crew: &Arc<Crew>, number: usize) {
        self.0.push((crew.clone(), number));
    }

    /// Does a call's work when no other member's call can get in its way.
    pub(super) async fn in_turn(
        &self,
        call: &Call,
        rights: &Rights,
        work: impl Future<Output = ToolOutput>,
    ) -> ToolOutput {
        let Some((outermost, _)) = self.0.first() else {
            return work.await;
        };
        if let Access::Write { path, .. } = &call.access
            && !self.claim(path)
        {
            return ToolOutput::error(format!(
                "Another subagent that works beside you has written {}. Leave it, and put the change that you \
                 need in your conclusion.",
                path.display()
            ));
        }
        let only_reads = || call.decide(&rights.read_only("")) == Decision::Allow;
        match call.access {
            Access::Inert | Access::Delegate(_) | Access::Fetch(_) | Access::Search(_) => {
                work.await
            }
            Access::Write { .. } | Access::Shell { .. } | Access::Opaque if !only_reads() => {
                self.alone(work).await
            }
            _ => {
                let _turn = outermost.turn.read().await;
                work.await
            }
        }
    }

    /// Does some work while no other member's call is under way.
    pub(super) async fn alone<T>(&self, work: impl Future<Output = T>) -> T {
        let Some((outermost, _)) = self.0.first() else {
            return work.await;
        };
        let _turn = outermost.turn.write().await;
        work.await
    }

    fn claim(&self, path: &Path) -> bool {
        let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        self.0.iter().all(|(crew, number)| {
            crew.writers.lock().entry(path.clone()).or_insert(*number) == number
        })
    }
}
