//! Bringing back what runs have removed or replaced.

use std::path::PathBuf;

use crate::{
    engine::{Runner, StartError},
    record::Store,
    system::workspace::{Lock, Recovery, SavedSet, Snapshots},
};

impl Runner {
    /// Everything that is saved for this workspace, by runs that were killed too.
    pub fn saved(&self) -> Result<Vec<SavedSet>, StartError> {
        let store = Store::new(&self.host);
        for id in store.ids()? {
            let dir = store.run_dir(&id);
            if Snapshots::has_backup(&dir)
                && let Ok(_stopped) = Lock::acquire(&store.run_lock(&id), "this run")
            {
                Snapshots::new(&self.host, &dir).save_losses()?;
            }
        }
        Ok(SavedSet::all(store.dir()))
    }

    /// Copies a set back into the workspace, or only its files at or below `paths`.
    pub fn recover(&self, set: &SavedSet, paths: &[PathBuf]) -> Result<Recovery, StartError> {
        let _workspace = self.lock_workspace()?;
        Ok(set.recover(&self.host, paths)?)
    }
}
