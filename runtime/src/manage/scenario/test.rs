//! Playing a scenario as it is written.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::Arc,
    time::Instant,
};

use serde::Serialize;

use super::{
    Coverage, Scenario, ScenarioError, Suite, Tester,
    expect::Differences,
    scripted::Script,
    stage::Stage,
    trial::{Cast, Trial},
};
use crate::{
    base::text::{excerpt, one_line},
    record::{Event, FailureKind, StepStatus, ToolOutcome},
};

#[derive(Debug, Default, Serialize)]
pub struct Tested {
    pub name: String,
    pub description: String,
    /// Passed, failed or skipped.
    pub status: StepStatus,
    /// How the run differed from what was expected.
    pub problems: Vec<String>,
    /// What went wrong inside the run, to explain the problems.
    pub clues: Vec<String>,
    /// Its scratch folder, if that was kept.
    pub kept: Option<PathBuf>,
    pub duration_ms: u64,
    #[serde(skip)]
    pub coverage: Coverage,
}

impl Tester {
    /// A scenario that can't be read or started has failed.
    pub async fn test(&self, suite: &Suite, path: &Path) -> Tested {
        let started = Instant::now();
        let mut tested = Tested {
            name: Scenario::name_of(path),
            ..Tested::default()
        };
        if let Err(error) = self.try_test(suite, path, &mut tested).await {
            tested.status = StepStatus::Failed;
            tested.problems = vec![error.to_string()];
        }
        Tested {
            duration_ms: started.elapsed().as_millis() as u64,
            ..tested
        }
    }

    async fn try_test(
        &self,
        suite: &Suite,
        path: &Path,
        tested: &mut Tested,
    ) -> Result<(), ScenarioError> {
        let scenario = Scenario::load(path, &suite.graph)?;
        tested.description = scenario.description.clone();
        if let Some(program) = scenario.lacks(&self.runner.host) {
            tested.status = StepStatus::Skipped;
            tested.description = format!("it needs {program}, which is not on PATH");
            return Ok(());
        }
        let stage = Stage::build(&self.runner.host, suite, &scenario).await?;
        let script = Script::new(&scenario, HashMap::new());
        let request = self.request(suite, &scenario, &stage);
        let trial = self
            .play(
                request,
                &scenario,
                &stage,
                Cast {
                    script: Some(script.clone()),
                    ..Cast::new(Arc::new(script.clone()))
                },
            )
            .await?;

        let mut differences = Differences(script.faults());
        scenario.expect.compare_run(&trial, &mut differences);
        scenario
            .expect
            .compare_effects(&stage, &mut differences)
            .await?;
        let failed = !differences.0.is_empty();
        tested.status = if failed {
            StepStatus::Failed
        } else {
            StepStatus::Passed
        };
        tested.problems = differences.0;
        tested.clues = if failed { clues(&trial) } else { Vec::new() };
        tested.coverage = Coverage::of(&trial);
        tested.kept = self.keep_if_failed(stage, failed);
        Ok(())
    }
}

fn clues(trial: &Trial) -> Vec<String> {
    const MOST: usize = 6;
    let clue = |event: &Event| match event {
        Event::ToolFinished(run) if run.outcome != ToolOutcome::Succeeded => Some(format!(
            "{}: {}({}) failed: {}",
            run.step,
            run.tool,
            one_line(&run.subject, 60),
            one_line(&run.output, 300)
        )),
        Event::AttemptFailed { step, failure } if failure.kind != FailureKind::Service => {
            Some(format!("{step}: {}", excerpt(&failure.full_text(), 10)))
        }
        Event::UndoFinished {
            step,
            failure: Some(failure),
        } => Some(format!(
            "{step}: its undo failed: {}",
            excerpt(&failure.full_text(), 10)
        )),
        Event::RunFinished(end) => {
            let failure = end
                .failure
                .as_ref()
                .filter(|failure| failure.kind != FailureKind::Check)?;
            Some(format!("it ended with: {failure}"))
        }
        _ => None,
    };
    let waiting = trial.state.pending().map(|(step, pending)| {
        format!(
            "{step}: paused, as `approvals` and `answers` have no fitting reply to: {}",
            one_line(&pending.prompt, 200)
        )
    });
    let mut clues: Vec<_> = trial
        .events
        .iter()
        .filter_map(clue)
        .chain(waiting)
        .collect();
    clues.dedup();
    clues.split_off(clues.len().saturating_sub(MOST))
}
