//! Saves a real run as a scenario and its fixture.

use std::path::{Path, PathBuf};

use skillrun_grammar::StepKind;

use super::{
    Scenario, ScenarioError,
    replay::script,
    stage::{copy_tree, write_file},
    suite::folder_of,
    trial::Trial,
};
use crate::{
    engine::StartError,
    project::Project,
    record::{Entry, Event, RunStatus, State, StepStatus, Store},
    system::workspace::Snapshots,
};

pub struct Captured {
    pub file: PathBuf,
    pub fixture: PathBuf,
    pub fixture_files: usize,
    /// Where the scenario may not play as the run did.
    pub notes: Vec<String>,
}

/// Writes the scenario beside the run's skill. If that is not the project's to write beside, `folder` must be given.
pub fn capture(
    project: &Project,
    run: Option<&str>,
    name: Option<&str>,
    folder: Option<&Path>,
) -> Result<Captured, ScenarioError> {
    let store = Store::new(&project.host);
    let id = store.find(run)?;
    let (trial, mut notes) = first_ending(&store, &id)?;
    let skill = project.host.workspace.join(&trial.state.info.skill.path);
    let is_ours = skill.is_file()
        && !project
            .catalog
            .plugins()
            .iter()
            .any(|plugin| skill.starts_with(&plugin.root));
    let folder = folder
        .map(Path::to_owned)
        .or_else(|| is_ours.then(|| folder_of(&skill)))
        .ok_or_else(|| {
            let name = &trial.state.info.skill.name;
            ScenarioError::Invalid(format!(
                "`{name}` has no folder of yours to keep scenarios in; name one with --output DIR"
            ))
        })?;
    let name = name.map_or_else(|| format!("run-{id}"), str::to_owned);
    if name.is_empty() || name.starts_with('.') || name.contains('/') {
        return Err(ScenarioError::Invalid(format!(
            "`{name}` can't be the name of a scenario's file"
        )));
    }
    let file = folder.join(format!("{name}.yaml"));
    let relative = Path::new("fixtures").join(&name);
    let fixture = folder.join(&relative);
    if let Some(taken) = [&file, &fixture].into_iter().find(|path| path.exists()) {
        return Err(ScenarioError::Invalid(format!(
            "{} exists already; choose another name with --name",
            taken.display()
        )));
    }

    for row in trial.state.rows() {
        if row.outline.kind == StepKind::Run
            && !matches!(row.status(), StepStatus::Passed | StepStatus::Undone)
        {
            notes.push(format!(
                "`{}` did not pass in this run, so the commands that it never ran have no stand-ins",
                row.key
            ));
        }
    }
    let run_dir = store.run_dir(&id);
    let fixture_files = save_files(project, &run_dir, &trial.state, &fixture, &mut notes)?;
    let scenario = Scenario {
        fixture: (fixture_files > 0).then_some(relative),
        ..script(&trial)
    };
    write_file(&file, &scenario.to_yaml().map_err(std::io::Error::other)?)?;
    Ok(Captured {
        file,
        fixture,
        fixture_files,
        notes,
    })
}

/// The run up to where it first passed or failed, which is as far as one sitting can replay.
fn first_ending(store: &Store, id: &str) -> Result<(Trial, Vec<String>), ScenarioError> {
    let mut entries = Vec::new();
    store.replay(id, |entry| entries.push(entry))?;
    let is_end = |entry: &Entry| matches!(&entry.event, Event::RunFinished(end) if end.status != RunStatus::Paused);
    let later = entries
        .iter()
        .position(is_end)
        .map(|end| entries.split_off(end + 1))
        .unwrap_or_default();
    let state = State::from_entries(&entries)
        .filter(|state| !matches!(state.status(), RunStatus::Running | RunStatus::Interrupted));
    let state = state.ok_or_else(|| {
        ScenarioError::Invalid(format!(
            "the run {id} was cut off, which a scenario can't replay"
        ))
    })?;
    let was_resumed = later
        .iter()
        .any(|entry| matches!(entry.event, Event::RunResumed { .. }));
    let notes = Vec::from_iter(was_resumed.then(|| {
        "the run was resumed after it failed; the scenario ends at that failure".to_owned()
    }));
    let events = entries.into_iter().map(|entry| entry.event).collect();
    Ok((Trial { state, events }, notes))
}

/// Copies the workspace as the run found it, without skills and without what a model may not read.
fn save_files(
    project: &Project,
    run_dir: &Path,
    state: &State,
    to: &Path,
    notes: &mut Vec<String>,
) -> Result<usize, ScenarioError> {
    let host = &project.host;
    let scratch = tempfile::tempdir()?;
    let start = host.at(scratch.path())?;
    let rights = project.rights().map_err(StartError::from)?;
    let from = match &state.info.snapshot {
        Some(snapshot) => Snapshots::new(&start, run_dir)
            .restore(snapshot)
            .map(|()| &start.workspace)?,
        None => {
            notes.push(
                "the run took no snapshot, so the fixture has the files as they are now".into(),
            );
            &host.workspace
        }
    };
    let scenarios = folder_of(Path::new(&state.info.skill.path));
    let wanted = |path: &Path| {
        let relative = path.strip_prefix(from).unwrap_or(path);
        let left_out = [
            ".claude/skills",
            ".claude/commands",
            ".claude/settings.local.json",
            ".agents",
            ".mcp.json",
            "HANDOFF.md",
        ];
        let real = host.workspace.join(relative);
        !left_out.iter().any(|name| relative == Path::new(name))
            && relative != scenarios
            && real != to
            && rights.may_read(&real)
    };
    let copied = copy_tree(from, to, wanted)?;
    if copied == 0 {
        fs_err::remove_dir_all(to)?;
    }
    Ok(copied)
}
