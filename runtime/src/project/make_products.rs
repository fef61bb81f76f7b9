//! The files that make both generates and obeys. They can't be protected, since an honest build rewrites them.

use std::path::PathBuf;

use crate::{
    base::shell::invoked,
    record::Activity,
    system::workspace::{Edit, Protection, Snapshots, WorkspaceError},
};

/// Sets aside those that a model's call wrote, so that make generates them again, and returns them.
pub(crate) fn set_aside(
    snapshots: &Snapshots,
    protection: &Protection,
    activity: &Activity,
) -> Result<Vec<PathBuf>, WorkspaceError> {
    let root = &snapshots.host.workspace;
    let commands = protection.invoked().iter();
    let mut files: Vec<_> = commands
        .flat_map(|command| invoked::make_products(command, root))
        .collect();
    files.sort();
    files.dedup();
    files.retain(|path| {
        let file = root.join(path);
        let metadata = [file.symlink_metadata(), file.metadata()].into_iter();
        !protection.opens(&file) && metadata.flatten().any(|it| activity.wrote(&it))
    });
    if !files.is_empty() {
        let removal = |path: &PathBuf| Edit {
            path: path.clone(),
            from: None,
            to: None,
        };
        snapshots.revert(&Vec::from_iter(files.iter().map(removal)), |_| false)?;
    }
    Ok(files)
}
