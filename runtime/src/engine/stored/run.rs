//! A stored run, held so that nothing else can drive it or write its workspace.

use std::path::PathBuf;

use jiff::Timestamp;

use crate::{
    engine::{
        Breaches, Plan, Runner, StartError, lifecycle::LiveRun, start::launch::Launch, watch,
    },
    record::{Entry, Event, Failure, Journal, RunEnd, RunOptions, RunStatus, State, Store, views},
    system::workspace::{Lock, handoff_file},
    worker::run::Files,
};

pub(crate) struct StoredRun {
    pub dir: PathBuf,
    pub state: State,
    pub files: Files,
    journal: Journal,
    locks: [Lock; 2],
}

impl StoredRun {
    pub fn open(runner: &Runner, run: Option<&str>) -> Result<Self, StartError> {
        let store = Store::new(&runner.host);
        let id = store.find(run)?;
        let locks = [
            runner.lock_workspace()?,
            Lock::acquire(&store.run_lock(&id), "this run")?,
        ];
        let dir = store.run_dir(&id);
        let (journal, mut state) = Journal::reopen(&dir)?;
        state.abandon();
        Ok(Self {
            files: Files::new(runner.snapshots(&dir)?),
            dir,
            state,
            journal,
            locks,
        })
    }

    /// Adds one of the few events that come before the project's configuration may be read.
    pub fn record(&mut self, event: Event) -> Result<(), StartError> {
        let entry = Entry::new(event, Timestamp::now());
        self.journal.append(&entry)?;
        self.journal.sync()?;
        self.state.apply(&entry);
        Ok(())
    }

    /// Ends the run where it stands, and writes its handoff again.
    pub fn finish(
        &mut self,
        runner: &Runner,
        status: RunStatus,
        failure: Option<Failure>,
    ) -> Result<State, StartError> {
        let snapshots = self.files.blocking();
        let now = snapshots.take()?;
        let changes = self
            .state
            .info
            .snapshot
            .as_ref()
            .map(|start| snapshots.changes(start, &now))
            .transpose()?;
        self.record(Event::RunFinished(RunEnd {
            snapshot: Some(now),
            changes: changes.unwrap_or_default(),
            ..RunEnd::new(status, failure)
        }))?;
        let info = &self.state.info;
        handoff_file::write(
            &runner.host.workspace,
            &info.skill.name,
            &info.id,
            &views::handoff(&self.state),
        )?;
        Ok(self.state.clone())
    }

    pub fn plan(
        &self,
        runner: &Runner,
        options: RunOptions,
        as_started: bool,
    ) -> Result<Plan, StartError> {
        Plan::of_stored_run(runner, &self.dir, &self.state, options, as_started)
    }

    pub(super) fn into_live(self, launch: Launch) -> Result<(LiveRun, [Lock; 2]), StartError> {
        Ok((
            launch.assemble(self.journal, self.state, self.files)?,
            self.locks,
        ))
    }

    /// Deals with the seals that the ledger has open, and gives the breach that is left standing, if any.
    /// This comes first, since the skill and the settings are among the files that a model may have changed.
    pub(super) async fn settle_breaches(
        &mut self,
        choice: Breaches,
    ) -> Result<Option<Failure>, StartError> {
        // Newest first, so that what is restored in the end is the oldest state.
        for (step, seal) in self.state.ledger.open_seals().into_iter().rev() {
            if let Err(breach) = watch::require_intact(&self.files.compare(&seal).await?.breaches) {
                let text = match choice {
                    Breaches::Refuse => {
                        return Ok(Some(Failure {
                            step: Some(step),
                            ..breach
                        }));
                    }
                    Breaches::Accept => format!(
                        "accepted in protected files: {}",
                        breach.output.replace('\n', ", ")
                    ),
                    Breaches::Restore => {
                        let snapshots = self.files.blocking();
                        snapshots.restore_protected(&seal)?;
                        format!(
                            "protected files were restored; the changed ones are in {}",
                            snapshots.saved_dir().display()
                        )
                    }
                };
                self.record(Event::Notice { text })?;
            }
            self.record(Event::Unsealed {
                step,
                seal: Some(Box::new(seal)),
            })?;
        }
        Ok(None)
    }
}
