//! Pass rates, retries, cost and recurring failures, by skill and by step.

use std::collections::HashSet;

use indexmap::IndexMap;
use serde::Serialize;

use crate::{
    base::text::one_line,
    record::{Failure, RunStatus, Spent, State, StepKey, StepStatus, views::rows_with_exit},
};

const RECURRING_FAILURES: usize = 5;

/// The figures of one skill over many runs.
#[derive(Debug, Serialize)]
pub struct SkillInsight {
    pub skill: String,
    pub runs: u64,
    pub passed: u64,
    /// The rest are paused, interrupted or still running.
    pub failed: u64,
    /// Of the runs that passed or failed.
    pub pass_rate: Option<f64>,
    pub tokens: u64,
    /// None if a model's price was unknown.
    pub cost_usd: Option<f64>,
    pub steps: Vec<StepInsight>,
    pub recurring_failures: Vec<RecurringFailure>,
}

/// The figures of one step over many runs.
#[derive(Debug, Serialize)]
pub struct StepInsight {
    pub id: String,
    pub title: String,
    /// How often it came to a verdict. Skips and pauses are none.
    pub runs: u64,
    pub passed: u64,
    pub pass_rate: Option<f64>,
    /// Attempts after the first, its items' included.
    pub retries: u64,
    pub duration_ms: u64,
    pub tokens: u64,
    pub cost_usd: Option<f64>,
}

/// A failure that came up in more than one run.
#[derive(Debug, Serialize)]
pub struct RecurringFailure {
    pub step: String,
    /// From the latest run. Messages that differ only in their numbers count as one.
    pub message: String,
    pub runs: u64,
    pub latest_run: String,
}

/// The running totals behind a [`SkillInsight`].
#[derive(Default)]
pub(super) struct SkillTally {
    runs: u64,
    verdicts: Verdicts,
    steps: IndexMap<String, StepTally>,
    failures: IndexMap<(String, String), RecurringFailure>,
}

#[derive(Default)]
struct StepTally {
    title: String,
    verdicts: Verdicts,
    retries: u64,
    duration_ms: u64,
}

#[derive(Default)]
struct Verdicts {
    passed: u64,
    failed: u64,
    spent: Spent,
}

impl Verdicts {
    fn add(&mut self, passed: Option<bool>, spent: &Spent) {
        self.passed += u64::from(passed == Some(true));
        self.failed += u64::from(passed == Some(false));
        self.spent.usage += spent.usage;
        self.spent.known_cost += spent.known_cost;
        self.spent.unpriced_turns += spent.unpriced_turns;
    }

    fn pass_rate(&self) -> Option<f64> {
        let runs = self.passed + self.failed;
        (runs > 0).then(|| self.passed as f64 / runs as f64)
    }
}

impl SkillTally {
    pub fn add(&mut self, state: &State, failures: &[(StepKey, Failure)]) {
        self.runs += 1;
        let has_verdict = matches!(state.status(), RunStatus::Passed | RunStatus::Failed);
        self.verdicts.add(
            has_verdict.then_some(state.status() == RunStatus::Passed),
            &state.spent,
        );

        for row in rows_with_exit(state) {
            let first = || StepTally {
                title: row.outline.title.clone(),
                ..StepTally::default()
            };
            let tally = self
                .steps
                .entry(row.key.without_items())
                .or_insert_with(first);
            let Some(step) = row.state else { continue };
            tally.retries += u64::from(step.attempts.saturating_sub(1));
            // An item's verdict, time and tokens are part of its step's.
            if row.key.position().is_none() {
                let end = row
                    .end()
                    .map(|end| end.status)
                    .filter(|status| *status != StepStatus::Skipped);
                tally
                    .verdicts
                    .add(end.map(|status| status == StepStatus::Passed), &step.spent);
                tally.duration_ms = tally
                    .duration_ms
                    .saturating_add(step.elapsed.as_millis() as u64);
            }
        }

        let mut seen = HashSet::new();
        for (key, failure) in failures {
            let step = key.without_items();
            let message = one_line(&failure.message, 200);
            let kind = (
                step.clone(),
                message.replace(|c: char| c.is_ascii_digit(), ""),
            );
            if seen.insert(kind.clone()) {
                let first = || RecurringFailure {
                    step,
                    message,
                    runs: 0,
                    latest_run: state.info.id.clone(),
                };
                self.failures.entry(kind).or_insert_with(first).runs += 1;
            }
        }
    }

    pub fn finish(self, skill: String) -> SkillInsight {
        let mut failures: Vec<_> = self
            .failures
            .into_values()
            .filter(|failure| failure.runs > 1)
            .collect();
        failures.sort_by_key(|failure| std::cmp::Reverse(failure.runs));
        failures.truncate(RECURRING_FAILURES);
        let step = |(id, step): (String, StepTally)| StepInsight {
            id,
            title: step.title,
            runs: step.verdicts.passed + step.verdicts.failed,
            passed: step.verdicts.passed,
            pass_rate: step.verdicts.pass_rate(),
            retries: step.retries,
            duration_ms: step.duration_ms,
            tokens: step.verdicts.spent.usage.total(),
            cost_usd: step.verdicts.spent.cost(),
        };
        SkillInsight {
            skill,
            runs: self.runs,
            passed: self.verdicts.passed,
            failed: self.verdicts.failed,
            pass_rate: self.verdicts.pass_rate(),
            tokens: self.verdicts.spent.usage.total(),
            cost_usd: self.verdicts.spent.cost(),
            steps: self.steps.into_iter().map(step).collect(),
            recurring_failures: failures,
        }
    }
}
