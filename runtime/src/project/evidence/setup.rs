//! Settles how a run tests and lints the project.

use std::sync::Arc;

use super::Context;
use crate::{
    base::shell::invoked,
    record::{ProjectCheck, TestEvent, TestSetup},
};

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
                let scripts = invoked::started_files(command, &context.snapshots.host.workspace);
                Some(ProjectCheck {
                    command: command.into(),
                    scripts: scripts.collect(),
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
