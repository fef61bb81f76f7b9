//! Settles how a run tests and lints the project.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
    sync::{Arc, LazyLock},
};

use regex::Regex;

use super::{Context, text::regex};
use crate::{
    base::{
        Globs,
        shell::invoked::{self, Part},
        text::shell_word,
    },
    record::{ProjectCheck, TestEvent, TestSetup},
};

static TOOLING: LazyLock<Regex> =
    LazyLock::new(|| regex(r"^(?:\.?ci|scripts|tools|hack)/|(?:^|[/_-])(?:test|check|assert)"));

/// What was detected stays as the run first recorded it, since a model may have added files that suggest
/// something else. What `skillrun.toml` says now holds, and voids the baseline if it differs.
pub(super) fn settle(context: &Context) -> Arc<TestSetup> {
    let commands = context.commands;
    let recorded = context.state.setup.as_ref();
    let check = |name: &str, earlier: Option<&Option<ProjectCheck>>| {
        let command = commands.installed_command(name);
        match earlier {
            Some(earlier) if !commands.is_configured(name) => earlier.clone(),
            Some(Some(earlier)) if command.as_ref().is_ok_and(|it| *it == earlier.command) => {
                Some(earlier.clone())
            }
            _ if name == "lint" && !commands.is_set_up_for_lint() => None,
            _ => {
                if let (Err(missing), "lint") = (&command, name) {
                    context
                        .driver
                        .notice(format!("the linter is skipped: {missing}"));
                }
                let command = command.ok()?;
                Some(ProjectCheck {
                    command: command.into(),
                    scripts: scripts(context, command).into_keys().collect(),
                })
            }
        }
    };
    let mut setup = TestSetup {
        tree: context.found.clone(),
        test: check("test", recorded.map(|it| &it.test)),
        lint: check("lint", recorded.map(|it| &it.lint)),
        build: commands.own_command("build").map(String::from),
        files: commands.paths("tests").unwrap_or_default().to_vec(),
        report: commands.report().map(String::from),
    };
    if let Some(recorded) = recorded {
        setup.build = if commands.is_configured("build") {
            setup.build
        } else {
            recorded.build.clone()
        };
        setup.files.retain(|glob| !recorded.files.contains(glob));
        setup.files.splice(0..0, recorded.files.iter().cloned());
        setup.report = setup.report.or_else(|| recorded.report.clone());
        if setup == **recorded {
            return recorded.clone();
        }
    }
    let setup = Arc::new(setup);
    context.driver.record(TestEvent::Setup(setup.clone()));
    setup
}

/// The command's make files and the like as they are today, since a pattern may include a new one.
pub(super) fn task_files(context: &Context, command: &str) -> impl Iterator<Item = PathBuf> {
    let scripts = scripts(context, command).into_iter();
    scripts.filter_map(|(path, part)| (part == Part::Tasks).then_some(path))
}

/// The files that the command starts. What a test script starts in turn is the program under test, unless its path
/// says that it is tooling.
fn scripts(context: &Context, command: &str) -> BTreeMap<PathBuf, Part> {
    let root = &context.snapshots.host.workspace;
    let globs =
        |name| Globs::new(context.commands.paths(name).unwrap_or_default()).unwrap_or_default();
    let tests = globs("tests");
    let source = globs("source");
    let mut scripts: BTreeMap<_, _> = invoked::started_files(command, root).collect();
    let mut tested = BTreeSet::new();
    for script in scripts.keys().filter(|script| tests.is_match(script)) {
        let command = format!("sh {}", shell_word(&script.to_string_lossy()));
        tested.extend(invoked::started_files(&command, root).map(|(path, _)| path));
    }
    tested.retain(|path| !TOOLING.is_match(&path.to_string_lossy()));
    scripts.retain(|path, _| !tested.contains(path) && !source.is_match(path));
    scripts
}
