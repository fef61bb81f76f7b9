//! A run's snapshots, taken off the async thread so that a signal or a limit can land meanwhile.

use std::sync::Arc;

use crate::{
    record::{Entry, Event, Failure, Observer, State},
    system::{
        blocking::unblock,
        workspace::{Change, Comparison, Protection, Seal, SnapshotId, Snapshots, WorkspaceError},
    },
};

#[derive(Clone)]
pub(crate) struct Files(Arc<Snapshots>);

impl Files {
    pub fn new(snapshots: Snapshots) -> Self {
        Self(Arc::new(snapshots))
    }

    /// Does any work that needs the snapshots.
    pub async fn with<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Snapshots) -> Result<T, WorkspaceError> + Send + 'static,
    ) -> Result<T, Failure> {
        let snapshots = self.0.clone();
        Ok(unblock(move || work(&snapshots)).await??)
    }

    /// For work that no signal handler waits behind.
    pub fn blocking(&self) -> &Snapshots {
        &self.0
    }

    pub async fn snapshot(&self) -> Result<SnapshotId, Failure> {
        self.with(Snapshots::take).await
    }

    /// The files as they are now, and how they differ from `start`.
    pub async fn changes_since(
        &self,
        start: Option<SnapshotId>,
    ) -> Result<(SnapshotId, Vec<Change>), Failure> {
        self.with(move |snapshots| {
            let now = snapshots.take()?;
            let changes = start
                .map(|start| snapshots.changes(&start, &now))
                .transpose()?;
            Ok((now, changes.unwrap_or_default()))
        })
        .await
    }

    pub async fn seal(&self, protection: Arc<Protection>) -> Result<Seal, Failure> {
        self.with(move |snapshots| snapshots.seal(&protection))
            .await
    }

    pub async fn compare(&self, seal: &Seal) -> Result<Comparison, Failure> {
        let seal = seal.clone();
        self.with(move |snapshots| snapshots.compare(&seal)).await
    }
}

impl Observer for Files {
    fn observe(&self, entry: &Entry, _: &State) {
        let is_bookkeeping = matches!(
            entry.event,
            Event::WorkspaceRecorded { .. }
                | Event::StepStarted { .. }
                | Event::StepEntered { .. }
                | Event::AttemptStarted { .. }
                | Event::Unsealed { .. }
                | Event::Reported { .. }
                | Event::Claimed { .. }
                | Event::StepFinished { .. }
        );
        if !is_bookkeeping {
            self.0.note_write();
        }
    }
}
