//! Reads `dangerous-commands.toml` and tests a command against it.

use std::{path::Path, sync::LazyLock};

use serde::Deserialize;

use super::branch::reaches_default_branch;
use crate::base::{
    path::{normalize, resolve},
    shell::{Code, Simple, Word, has_any, operands},
    wildcard::Wildcard,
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

/// Why the command is dangerous after the script's `earlier` ones. `vital` holds the folders that must never go as a whole.
pub fn danger(
    command: &Simple,
    earlier: &[Simple],
    vital: &[&Path],
    home: &Path,
) -> Option<&'static str> {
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
        Condition::DefaultBranch => reaches_default_branch(command, earlier, home),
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
