//! Whether a `git push` reaches the default branch, given the branch that the commands before it leave.

use std::path::{Path, PathBuf};

use crate::{
    base::shell::{Simple, Word, git_arguments, has_any, operands},
    system::workspace::Repository,
};

pub fn reaches_default_branch(push: &Simple, earlier: &[Simple], home: &Path) -> bool {
    let arguments = git_arguments(push.arguments());
    let repository = repository_of(push, home);
    let origin = repository
        .as_ref()
        .map(|it| it.common.join("refs/remotes/origin/HEAD"));
    let default = origin.and_then(|file| branch_in(file, "ref: refs/remotes/origin/"));
    let is_default = |name: &str| {
        matches!(name, "main" | "master") || name.contains('*') || default.as_deref() == Some(name)
    };
    let may_be_on_after = |earlier| {
        let repository = repository.as_ref();
        repository.is_none_or(|it| may_be_on(&is_default, it, push, earlier, home))
    };
    let on_default = may_be_on_after(earlier);
    let reaches = |refspec: &&Word| {
        let target = refspec.text.rsplit(':').next().unwrap_or_default();
        match target.trim_start_matches('+') {
            _ if !refspec.holes.is_empty() => on_default || may_be_on_after(&[]),
            "HEAD" | "@" => on_default,
            name => is_default(
                name.trim_start_matches("refs/")
                    .trim_start_matches("heads/"),
            ),
        }
    };
    let refspecs: Vec<_> = operands(arguments, &["-o", "--push-option", "--repo"])
        .into_iter()
        .skip(2)
        .collect();
    has_any(arguments, &["--all", "--mirror", "--branches"])
        || refspecs.iter().any(reaches)
        || refspecs.is_empty() && on_default
}

/// Whether the default branch could be checked out when `push` runs.
fn may_be_on(
    is_default: &dyn Fn(&str) -> bool,
    repository: &Repository,
    push: &Simple,
    earlier: &[Simple],
    home: &Path,
) -> bool {
    // A repository that keeps its refs in a reftable has `.invalid` there.
    let mut now = branch_in(repository.dir.join("HEAD"), "ref: refs/heads/")
        .is_none_or(|name| name == ".invalid" || is_default(&name));
    let mut before = true;
    let succeeded: Vec<_> =
        std::iter::successors(push.after, |at| earlier.get(*at)?.after).collect();
    for (at, command) in earlier.iter().enumerate() {
        let Some(switch) = Switch::of(command) else {
            continue;
        };
        let place = repository_of(command, home);
        if place.as_ref().is_some_and(|it| it.dir != repository.dir) {
            continue;
        }
        let next = match switch.name {
            None => true,
            Some("-" | "@{-1}") => before,
            Some(name) => is_default(name),
        };
        let is_sure = place.is_some()
            && succeeded.contains(&at)
            && command.git_action("branch").is_none()
            && (!switch.is_in_doubt
                || switch.name.is_some_and(|name| has_branch(repository, name)));
        (before, now) = match is_sure {
            true => (now, next),
            false => (before || now, now || next),
        };
    }
    now
}

/// A git command that may change the branch that is checked out, or its name.
struct Switch<'a> {
    /// None if the text doesn't tell.
    name: Option<&'a str>,
    /// The name may be a file's or a commit's, so it proves a switch only if there is such a branch.
    is_in_doubt: bool,
}

impl<'a> Switch<'a> {
    fn of(command: &'a Simple) -> Option<Self> {
        let to = |name: &'a Word, is_in_doubt| Self {
            name: name.is_known().then_some(name.text.as_str()),
            is_in_doubt,
        };
        if let Some(arguments) = command.git_action("branch") {
            let name = operands(arguments, &[]).pop()?;
            return has_any(arguments, &["-m", "-M", "--move"]).then(|| to(name, true));
        }
        if let Some(arguments) = command.git_action("rebase") {
            let valued = ["--onto", "-x", "--exec", "-s", "-X"];
            return Some(to(operands(arguments, &valued).get(1)?, true));
        }
        let checkout = command.git_action("checkout");
        let arguments = checkout.or_else(|| command.git_action("switch"))?;
        let creates = has_any(arguments, &["-b", "-B", "-c", "-C", "--orphan"]);
        let names = operands(arguments, &[]);
        let name = names.first()?;
        let restores_files = names.len() > 1 && !creates
            || has_any(arguments, &["-p", "--patch"])
            || arguments.iter().rev().skip(1).any(|word| word.text == "--");
        (!restores_files).then(|| to(name, checkout.is_some() && !creates && name.text != "-"))
    }
}

fn repository_of(command: &Simple, home: &Path) -> Option<Repository> {
    Repository::around(&command.git_dir(command.dirs.last().cloned().flatten(), home)?)
}

fn branch_in(file: PathBuf, prefix: &str) -> Option<String> {
    let text = fs_err::read_to_string(file).ok()?;
    Some(text.trim().strip_prefix(prefix)?.to_owned())
}

fn has_branch(repository: &Repository, name: &str) -> bool {
    let packed = fs_err::read_to_string(repository.common.join("packed-refs")).unwrap_or_default();
    let references = ["refs/heads", "refs/remotes/origin"].map(|dir| format!("{dir}/{name}"));
    name != "HEAD"
        && references.iter().any(|reference| {
            repository.common.join(reference).is_file()
                || packed.contains(&format!(" {reference}\n"))
        })
}
