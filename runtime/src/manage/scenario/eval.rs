//! Playing scenarios with a live model, and adding up the results.

use std::{collections::HashMap, path::PathBuf, sync::Arc};

use indexmap::IndexMap;
use serde::Serialize;

use super::{
    Scenario, ScenarioError, Suite, Tester, baseline,
    expect::Differences,
    stage::Stage,
    trial::{Cast, Trial},
};
use crate::{
    config::Host,
    model::Models,
    record::{Failure, FailureKind, RunStatus, Spent, StepStatus},
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Arm {
    /// The skill, step by step.
    Skill,
    /// Its text as one prompt.
    Baseline,
}

/// One run to make.
#[derive(Clone, Copy)]
pub struct Job<'a> {
    pub suite: &'a Suite,
    pub scenario: &'a Scenario,
    pub arm: Arm,
    /// As the tables name it.
    pub model: &'a str,
    pub models: &'a Arc<dyn Models>,
}

/// How one run went.
#[derive(Debug, Serialize)]
pub struct Sample {
    pub model: String,
    pub arm: Arm,
    pub skill: String,
    pub scenario: String,
    /// The run passed, and left what the scenario expects.
    pub passed: bool,
    /// Whoever started it was told that the job was done, and it was not.
    pub false_pass: bool,
    /// The model service failed, so this says nothing about the skill.
    pub service_failed: bool,
    pub problem: Option<String>,
    #[serde(flatten)]
    pub effort: Effort,
    pub steps: Vec<StepSample>,
    pub kept: Option<PathBuf>,
}

#[derive(Debug, Serialize)]
pub struct StepSample {
    pub id: String,
    pub passed: bool,
    pub attempts: u32,
    #[serde(flatten)]
    pub effort: Effort,
}

#[derive(Debug, Clone, Copy, Serialize)]
pub struct Effort {
    pub turns: u64,
    pub tokens: u64,
    /// None if the model's price is unknown.
    pub cost_usd: Option<f64>,
    pub seconds: f64,
}

/// The runs of one model in one arm, whole or of one step.
#[derive(Debug, Serialize)]
pub struct Tally {
    pub model: String,
    pub arm: Arm,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub step: Option<String>,
    pub runs: usize,
    pub passed: usize,
    pub pass_rate: f64,
    pub scenarios: usize,
    /// The scenarios that passed in every one of their runs.
    pub always_passed: usize,
    pub false_passes: usize,
    /// Over all its runs.
    #[serde(flatten)]
    pub effort: Effort,
}

impl Job<'_> {
    /// Refuses a job whose result would mean nothing.
    pub fn check(&self, host: &Host) -> Result<(), ScenarioError> {
        let graph = &self.suite.graph;
        let name = &self.scenario.name;
        if let Some(program) = self.scenario.lacks(host) {
            return Err(ScenarioError::Invalid(format!(
                "`{name}` needs {program}, which is not on PATH"
            )));
        }
        let has_checks = (!graph.plain && !baseline::closing_checks(graph).is_empty())
            || self.scenario.expect.for_any_solution().has_effects();
        match self.arm {
            Arm::Baseline if !has_checks => Err(ScenarioError::Invalid(format!(
                "nothing would score the baseline of `{name}`; give the scenario `expect.checks`, or the skill an `exit` block"
            ))),
            _ => Ok(()),
        }
    }
}

impl Tester {
    pub async fn sample(&self, job: Job<'_>) -> Result<Sample, ScenarioError> {
        let Job {
            suite,
            scenario,
            arm,
            ..
        } = job;
        let stage = Stage::build(&self.runner.host, suite, scenario).await?;
        let mut request = self.request(suite, scenario, &stage);
        if arm == Arm::Baseline && suite.graph.plain {
            request.options.single_step = true;
        } else if arm == Arm::Baseline {
            baseline::flatten(&self.runner, &stage, &mut request)?;
        }
        let Trial { state, .. } = self
            .play(request, scenario, &stage, Cast::new(job.models.clone()))
            .await?;

        let mut differences = Differences::default();
        scenario
            .expect
            .for_any_solution()
            .compare_effects(&stage, &mut differences)
            .await?;
        let run_passed = state.status() == RunStatus::Passed;
        let passed = run_passed && differences.0.is_empty();
        // With no runner, the model's own word is the result.
        let said_done = state
            .steps
            .get(baseline::STEP)
            .is_some_and(|step| step.progress.report.is_some());
        let steps = state
            .rows()
            .into_iter()
            .filter(|row| row.depth == 0 && arm == Arm::Skill)
            .filter_map(|row| {
                let step = row
                    .state
                    .filter(|step| step.status != StepStatus::Skipped)?;
                let effort = Effort::new(&step.spent, step.elapsed.as_secs_f64());
                let passed = matches!(step.status, StepStatus::Passed | StepStatus::Undone);
                Some(StepSample {
                    id: row.key.to_string(),
                    passed,
                    attempts: step.attempts,
                    effort,
                })
            });
        let waiting = state
            .pending()
            .next()
            .map(|(step, _)| format!("it paused at `{step}`"));
        Ok(Sample {
            model: job.model.to_owned(),
            arm,
            skill: suite.graph.name.clone(),
            scenario: scenario.name.clone(),
            passed,
            false_pass: !passed && (run_passed || (arm == Arm::Baseline && said_done)),
            service_failed: state
                .failure()
                .is_some_and(|failure| failure.kind == FailureKind::Service),
            problem: state
                .failure()
                .map(Failure::to_string)
                .or(waiting)
                .or(differences.0.into_iter().next()),
            effort: Effort::new(&state.spent, state.elapsed.as_secs_f64()),
            steps: steps.collect(),
            kept: self.keep_if_failed(stage, !passed),
        })
    }
}

impl Effort {
    fn new(spent: &Spent, seconds: f64) -> Self {
        Self {
            turns: spent.turns,
            tokens: spent.usage.total(),
            cost_usd: spent.cost(),
            seconds,
        }
    }

    fn plus(self, other: Self) -> Self {
        Self {
            turns: self.turns + other.turns,
            tokens: self.tokens.saturating_add(other.tokens),
            cost_usd: self
                .cost_usd
                .zip(other.cost_usd)
                .map(|(one, other)| one + other),
            seconds: self.seconds + other.seconds,
        }
    }
}

impl Tally {
    /// One for each model and arm, in the order that they first appear.
    pub fn by_model(samples: &[Sample]) -> Vec<Self> {
        Self::group(
            samples
                .iter()
                .map(|sample| (sample, None, sample.passed, sample.effort)),
        )
    }

    /// One for each model and step, over the runs that reached it.
    pub fn by_step(samples: &[Sample]) -> Vec<Self> {
        let is_mixed = samples
            .iter()
            .any(|sample| sample.skill != samples[0].skill);
        Self::group(samples.iter().flat_map(|sample| {
            sample.steps.iter().map(move |step| {
                let id = if is_mixed {
                    format!("{}/{}", sample.skill, step.id)
                } else {
                    step.id.clone()
                };
                (sample, Some(id), step.passed, step.effort)
            })
        }))
    }

    fn group<'a>(
        results: impl Iterator<Item = (&'a Sample, Option<String>, bool, Effort)>,
    ) -> Vec<Self> {
        let mut groups = IndexMap::<_, Vec<_>>::new();
        for (sample, step, passed, effort) in results {
            groups
                .entry((&sample.model, sample.arm, step))
                .or_default()
                .push((sample, passed, effort));
        }
        groups
            .into_iter()
            .map(|((model, arm, step), results)| Self::of(model, arm, step, &results))
            .collect()
    }

    fn of(
        model: &str,
        arm: Arm,
        step: Option<String>,
        results: &[(&Sample, bool, Effort)],
    ) -> Self {
        let mut passed = 0;
        let mut false_passes = 0;
        let mut always = HashMap::new();
        let mut effort = Effort::new(&Spent::default(), 0.0);
        for &(sample, has_passed, spent) in results {
            passed += usize::from(has_passed);
            false_passes += usize::from(sample.false_pass && (step.is_none() || has_passed));
            *always
                .entry((&sample.skill, &sample.scenario))
                .or_insert(true) &= has_passed;
            effort = effort.plus(spent);
        }
        Self {
            model: model.to_owned(),
            arm,
            step,
            runs: results.len(),
            passed,
            pass_rate: passed as f64 / results.len() as f64,
            scenarios: always.len(),
            always_passed: always.values().filter(|always| **always).count(),
            false_passes,
            effort,
        }
    }
}
