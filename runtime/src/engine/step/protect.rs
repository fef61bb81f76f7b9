//! The last layer of protection: comparing the workspace with how it was before a model worked.

use crate::{
    engine::site::Site,
    record::{Event, Failure, FailureKind},
    system::workspace::{Change, ChangeKind, Protection, Seal, Snapshots},
};

impl Site {
    /// This site with its protection binding the model's file tools too.
    pub fn guarded(&self) -> Result<Self, Failure> {
        let mut scope = (*self.scope).clone();
        scope.protection.invoked.extend(self.invoked_commands());
        scope.rights = scope.rights.protecting(scope.protection()?);
        if let Some(dir) = self.run().instructions().memory_dir() {
            scope.rights = scope.rights.reading(dir);
        }
        Ok(self.with_scope(scope))
    }

    /// [`Self::watched`], and what a model has left running in the workspace runs only meanwhile.
    pub async fn sealed<T>(
        &self,
        protection: &Protection,
        work: impl Future<Output = T>,
    ) -> Result<T, Failure> {
        let processes = &self.run().processes;
        let with_leftovers = async {
            processes.resume_leftovers();
            let result = work.await;
            processes.hold_leftovers();
            result
        };
        self.watched(protection, with_leftovers).await
    }

    /// Runs `work`, then fails if it changed what `protection` covers, whatever else came of it.
    pub async fn watched<T>(
        &self,
        protection: &Protection,
        work: impl Future<Output = T>,
    ) -> Result<T, Failure> {
        let run = self.run();
        let seal = run.snapshots.seal(protection)?;
        run.record(Event::Sealed {
            step: self.key.clone(),
            seal: Box::new(seal.clone()),
        });
        let result = work.await;
        verify_seal(&run.snapshots, &seal)?;
        run.record(Event::Unsealed {
            step: self.key.clone(),
        });
        Ok(result)
    }

    /// `writes` binds the model's own work only: checks and later steps write elsewhere as a matter of course.
    pub fn protection_outside_work(&self) -> Result<Protection, Failure> {
        let mut spec = self.scope.protection.clone();
        spec.allowed
            .extend(std::mem::take(&mut spec.writes).into_iter().flatten());
        Protection::new(&self.scope.root, spec).map_err(Failure::error)
    }
}

pub(crate) fn verify_seal(snapshots: &Snapshots, seal: &Seal) -> Result<(), Failure> {
    match snapshots.breaches(seal)?.as_slice() {
        [] => Ok(()),
        breaches => {
            let parts = [
                ("package.json", "its `scripts`"),
                (
                    ".git/config",
                    "the keys that run code, such as core.hooksPath",
                ),
            ];
            let touched = parts
                .iter()
                .filter(|(file, _)| breaches.iter().any(|change| change.path.ends_with(file)));
            let parts: String = touched
                .map(|(file, part)| format!("; in {file} the default covers {part}"))
                .collect();
            Err(Failure::new(
                FailureKind::Protection,
                format!("protected files changed{parts}"),
            )
            .with_output(list(breaches)))
        }
    }
}

pub(crate) fn list(changes: &[Change]) -> String {
    const MOST: usize = 100;
    let line = |change: &Change| match change.kind {
        ChangeKind::Added => format!("added {}", change.path),
        ChangeKind::Modified => format!("changed {}", change.path),
        ChangeKind::Removed => format!("removed {}", change.path),
    };
    let more = (changes.len() > MOST).then(|| format!("and {} more", changes.len() - MOST));
    changes
        .iter()
        .take(MOST)
        .map(line)
        .chain(more)
        .collect::<Vec<_>>()
        .join("\n")
}
