//! Going through a folder's files, for Glob and Grep.

use std::{
    path::Path,
    time::{Duration, Instant},
};

use ignore::{DirEntry, WalkBuilder};

use super::tool::ToolError;

const TIME_LIMIT: Duration = Duration::from_secs(60);

/// Hidden files are included and git's own are not. Links are not followed.
pub(super) fn walker(start: &Path) -> Result<WalkBuilder, ToolError> {
    start
        .metadata()
        .map_err(|cause| format!("Can't search {}: {cause}", start.display()))?;
    // In a repository, the ignore files above its top don't count.
    let is_in_repository = start.ancestors().any(|dir| dir.join(".git").exists());
    let mut walker = WalkBuilder::new(start);
    walker
        .hidden(false)
        .require_git(is_in_repository)
        .git_global(false)
        .sort_by_file_name(Ord::cmp);
    walker.filter_entry(|entry| entry.file_name() != ".git");
    Ok(walker)
}

/// The valid globs that `glob` may mean. In `app/[locale]/**` the brackets are likely part of a name.
pub(super) fn readings(glob: &str) -> Vec<String> {
    if !glob.contains('[') || glob.contains('\\') {
        return vec![glob.into()];
    }
    let literal = glob.replace('[', r"\[").replace(']', r"\]");
    let as_class = globset::Glob::new(glob).is_ok().then(|| glob.into());
    as_class.into_iter().chain([literal]).collect()
}

/// Everything but folders. What can't be read is passed over, and a walk that takes too long fails.
pub(super) fn files(
    walker: &WalkBuilder,
) -> impl Iterator<Item = Result<DirEntry, ToolError>> + use<> {
    let start = Instant::now();
    let entries = walker
        .build()
        .flatten()
        .filter(|entry| entry.file_type().is_some_and(|kind| !kind.is_dir()));
    entries.map(move |entry| {
        if start.elapsed() < TIME_LIMIT {
            Ok(entry)
        } else {
            Err("The search took over a minute. Give a narrower `path`.".into())
        }
    })
}
