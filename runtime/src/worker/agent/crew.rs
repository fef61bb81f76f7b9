//! Subagents that work side by side in one folder. They think at once, but take turns to change things.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use parking_lot::Mutex;
use tokio::sync::RwLock;

use super::Actor;
use crate::{
    policy::{Access, Decision},
    worker::tools::ToolOutput,
};

#[derive(Default)]
pub(super) struct Crew {
    /// Shared by calls that only read, so that none sees a file half-written.
    turn: RwLock<()>,
    /// The member that first wrote each file.
    writers: Mutex<HashMap<PathBuf, usize>>,
}

#[derive(Clone)]
pub(super) struct Seat {
    crew: Arc<Crew>,
    number: usize,
}

impl Actor {
    /// This actor as one member of a crew. Whoever works for it shares the seat.
    pub(super) fn seated(&self, crew: &Arc<Crew>, number: usize) -> Self {
        let mut member = self.clone();
        member.seats.push(Seat {
            crew: crew.clone(),
            number,
        });
        member
    }

    /// Makes a call when no other member's call can get in its way.
    pub(super) async fn in_turn(
        &self,
        (tool, input, access): (&str, &serde_json::Value, &Access),
        call: impl Future<Output = ToolOutput>,
    ) -> ToolOutput {
        let Some(outermost) = self.seats.first() else {
            return call.await;
        };
        if let Access::Write { path, .. } = access
            && !self.claim(path)
        {
            return ToolOutput::error(format!(
                "Another subagent that works beside you has written {}. Leave it, and put the change that you \
                 need in your conclusion.",
                path.display()
            ));
        }
        let only_reads =
            || self.scope.rights.read_only("").decide(tool, input, access) == Decision::Allow;
        match access {
            Access::Inert | Access::Delegate(_) | Access::Fetch(_) => call.await,
            Access::Write { .. } | Access::Shell { .. } | Access::Opaque if !only_reads() => {
                self.alone(call).await
            }
            _ => {
                let _turn = outermost.crew.turn.read().await;
                call.await
            }
        }
    }

    /// Does some work while no other member's call is under way.
    pub(super) async fn alone<T>(&self, work: impl Future<Output = T>) -> T {
        let Some(outermost) = self.seats.first() else {
            return work.await;
        };
        let _turn = outermost.crew.turn.write().await;
        work.await
    }

    fn claim(&self, path: &Path) -> bool {
        let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        self.seats.iter().all(|seat| {
            *seat
                .crew
                .writers
                .lock()
                .entry(path.clone())
                .or_insert(seat.number)
                == seat.number
        })
    }
}
