//! Reads `dangerous-commands.toml` and tests a command against it.

use std::{
    path::{Path, PathBuf},
    sync::LazyLock,
};

use serde::Deserialize;

use crate::{
    base::{
        path::{normalize, resolve},
        shell::{Code, Simple, Word, git_arguments, has_any, operands},
        wildcard::Wildcard,
    },
    system::workspace::Repository,
};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Dangers {
    command: Vec<Danger>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Danger {
    #[serde(default)]
    programs: Vec<String>,
    #[serde(default)]
    with: Vec<Vec<String>>,
    when: Option<Condition>,
    reason: String,
}

#[derive(Deserialize, Clone, Copy)]
#[serde(rename_all = "kebab-case")]
enum Condition {
    VitalFolder,
    DownloadedCode,
    DefaultBranch,
}

/// Why the command is dangerous. `vital` holds the folders that must never go as a whole.
pub fn danger(command: &Simple, vital: &[&Path], home: &Path) -> Option<&'static str> {
    static DANGERS: LazyLock<Dangers> = LazyLock::new(|| {
        toml::from_str(skillrun_stdlib::guards::DANGEROUS_COMMANDS)
            .expect("the embedded list is valid")
    });
    let words = command.normalized_words();
    let (program, arguments) = words.split_first()?;
    let given = |wanted: &String| {
        if wanted.starts_with('-') {
            has_any(arguments, &[wanted])
        } else {
            arguments
                .iter()
                .any(|word| Wildcard::new(wanted).matches(&word.text))
        }
    };
    let holds = |condition| match condition {
        Condition::VitalFolder => operands(arguments, &[])
            .iter()
            .any(|word| is_vital(word, command, vital, home)),
        Condition::DownloadedCode => command.fed_by_download && runs_its_input(command),
        Condition::DefaultBranch => reaches_default_branch(command, home),
    };
    let applies = |danger: &&Danger| {
        (danger.programs.is_empty()
            || danger
                .programs
                .iter()
                .any(|name| Wildcard::new(name).matches(&program.text)))
            && danger.with.iter().all(|choices| choices.iter().any(given))
            && danger.when.is_none_or(holds)
    };
    DANGERS
        .command
        .iter()
        .find(applies)
        .map(|danger| danger.reason.as_str())
}

fn runs_its_input(command: &Simple) -> bool {
    match command.code() {
        Some(Code::Piped) => true,
        Some(Code::Inline(code)) => code.holes.first().is_some_and(|hole| hole.start == 0),
        _ => command.program() == Some("eval"),
    }
}

fn is_vital(word: &Word, command: &Simple, vital: &[&Path], home: &Path) -> bool {
    // With the variable unset, `"$DIR"/*` is `/*`.
    let unset_is_root = matches!(&word.holes[..], [hole] if hole.start == 0
        && matches!(&word.text[hole.end..], "/" | "/*")
        && !word.text.contains(":?"));
    command.dirs.iter().any(|dir| {
        let Some(path) = word.path(dir.as_deref(), home) else {
            return unset_is_root;
        };
        let everything = word.glob
            && path
                .file_name()
                .is_some_and(|name| matches!(name.to_str(), Some("*" | "**" | ".*")));
        let path = if everything {
            path.parent().unwrap_or(&path)
        } else {
            &path
        };
        // Removing a link leaves its target alone, unless a `/` follows it.
        let link = !everything && !word.text.ends_with('/') && path.is_symlink();
        let real = if link { normalize(path) } else { resolve(path) };
        real.components().count() <= 2
            || vital
                .iter()
                .map(|dir| resolve(dir))
                .any(|dir| dir.starts_with(&real) || real == dir.join(".git"))
    })
}

fn reaches_default_branch(command: &Simple, home: &Path) -> bool {
    let arguments = git_arguments(command.arguments());
    let dir = command.git_dir(command.dirs.last().cloned().flatten(), home);
    let repository = dir.as_deref().and_then(Repository::around);
    let branch = |file: PathBuf, prefix: &str| {
        let text = fs_err::read_to_string(file).ok()?;
        Some(text.trim().strip_prefix(prefix)?.to_owned())
    };
    let origin = repository
        .as_ref()
        .map(|it| it.common.join("refs/remotes/origin/HEAD"));
    let default = origin.and_then(|file| branch(file, "ref: refs/remotes/origin/"));
    let current = repository.and_then(|it| branch(it.dir.join("HEAD"), "ref: refs/heads/"));
    let is_default = |name: &str| {
        matches!(name, "main" | "master") || name.contains('*') || default.as_deref() == Some(name)
    };
    // A repository that keeps its refs in a reftable has `.invalid` there.
    let on_default = current.is_none_or(|name| name == ".invalid" || is_default(&name));
    let reaches = |refspec: &&Word| {
        let target = refspec.text.rsplit(':').next().unwrap_or_default();
        match target.trim_start_matches('+') {
            _ if !refspec.holes.is_empty() => on_default,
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
