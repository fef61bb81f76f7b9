//! Finds git's own folder, which a command must be able to write along with the checkout.

use std::{
    fs,
    path::{Path, PathBuf},
};

/// Where git keeps its data for the checkout that holds `dir`. That is outside `dir` for a sub-folder, a
/// worktree and a submodule.
pub(super) fn git_folder(dir: &Path) -> Option<PathBuf> {
    let is_repository = |dir: &Path| dir.join("HEAD").is_file() && dir.join("objects").is_dir();
    let link = dir
        .ancestors()
        .map(|dir| dir.join(".git"))
        .find_map(|git| Some((git.symlink_metadata().ok()?, git)));
    let folder = match link {
        Some((kind, git)) if kind.is_dir() => Some(git),
        Some((kind, git)) if kind.is_file() => linked_git_folder(&git),
        _ => None,
    };
    folder.filter(|folder| is_repository(folder))
}

/// A command can write a `.git` file, so it is believed only if the repository that it names agrees.
fn linked_git_folder(link: &Path) -> Option<PathBuf> {
    let follow = |file: &Path, prefix: &str| {
        let text = fs::read_to_string(file).ok()?;
        fs::canonicalize(file.parent()?.join(text.strip_prefix(prefix)?.trim())).ok()
    };
    let folder = follow(link, "gitdir:")?;
    if follow(&folder.join("gitdir"), "").is_some_and(|back| back == link) {
        let worktrees = folder
            .parent()
            .filter(|parent| parent.ends_with("worktrees"))?;
        return worktrees.parent().map(Path::to_owned);
    }
    let is_submodule = link
        .ancestors()
        .skip(2)
        .any(|dir| folder.starts_with(dir.join(".git/modules")));
    is_submodule.then_some(folder)
}
