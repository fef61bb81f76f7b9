//! What a scenario expects, and how a run differs from it.

use std::io;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{format::Inside, stage::Stage, trial::Trial};
use crate::{
    base::text::excerpt,
    record::{Event, Failure, RunStatus, StepState, StepStatus, Values},
};

const SHOWN_LINES: usize = 12;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Expect {
    pub status: Option<RunStatus>,
    pub path: Option<Vec<String>>,
    pub steps: IndexMap<String, ExpectedStep>,
    pub outputs: Values,
    /// The inner None, written `null`, says that no `end when` held.
    #[serde(deserialize_with = "given")]
    pub ended: Option<Option<String>>,
    /// Part of the failure's message or output.
    pub failure: Option<String>,
    /// Parts of prompts or tool results.
    pub told: Vec<String>,
    pub files: IndexMap<Inside, ExpectedFile>,
    pub called: Vec<String>,
    pub not_called: Vec<String>,
    /// Commands that must succeed in the workspace afterwards.
    pub checks: Vec<String>,
}

fn given<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Option<Option<String>>, D::Error> {
    Option::deserialize(from).map(Some)
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "expected a step's status, or {status, attempts, verified, outputs}"
)]
pub(super) enum ExpectedStep {
    Status(StepStatus),
    Details {
        status: Option<StepStatus>,
        attempts: Option<u32>,
        verified: Option<bool>,
        #[serde(default)]
        outputs: Values,
    },
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "expected a file's text (in quotes, if it looks like a number), true, false, or {contains, lacks}"
)]
pub(super) enum ExpectedFile {
    Exists(bool),
    Text(String),
    Parts {
        contains: Option<String>,
        lacks: Option<String>,
    },
}

/// One line, or a few, for each way in which a run is not as expected.
#[derive(Default)]
pub(super) struct Differences(pub Vec<String>);

impl Differences {
    fn compare<T: PartialEq + Serialize>(&mut self, what: &str, expected: Option<T>, found: T) {
        if let Some(expected) = expected.filter(|expected| *expected != found) {
            let [expected, found] = [expected, found].map(|value| json!(value));
            self.0
                .push(format!("{what}: expected {expected}, found {found}"));
        }
    }

    fn outputs(&mut self, what: &str, expected: &Values, found: Option<&Values>) {
        for (name, value) in expected {
            let found = found.and_then(|found| found.get(name));
            self.compare(&format!("{what}.{name}"), Some(Some(value)), found);
        }
    }

    fn require(&mut self, holds: bool, otherwise: impl FnOnce() -> String) {
        self.0.extend((!holds).then(otherwise));
    }
}

impl Expect {
    pub fn status(&self) -> RunStatus {
        self.status.unwrap_or(RunStatus::Passed)
    }

    /// Compares how the run went.
    pub fn compare_run(&self, trial: &Trial, differences: &mut Differences) {
        let state = &trial.state;
        differences.compare("status", Some(self.status()), state.status());
        differences.compare("path", self.path.clone(), trial.path());
        differences.compare(
            "ended",
            self.ended.as_ref().map(Option::as_deref),
            state.ended(),
        );
        differences.outputs("outputs", &self.outputs, state.outputs());
        let unstarted = StepState::default();
        for (key, expected) in &self.steps {
            let step = state.steps.get(key.as_str()).unwrap_or(&unstarted);
            let what = format!("steps.{key}");
            match expected {
                ExpectedStep::Status(status) => {
                    differences.compare(&what, Some(*status), step.status)
                }
                ExpectedStep::Details {
                    status,
                    attempts,
                    verified,
                    outputs,
                } => {
                    let end = step.end.as_ref();
                    differences.compare(&format!("{what}.status"), *status, step.status);
                    differences.compare(&format!("{what}.attempts"), *attempts, step.attempts);
                    let is_verified = end.is_some_and(|end| end.verified);
                    differences.compare(&format!("{what}.verified"), *verified, is_verified);
                    let found = end.map(|end| &end.outputs);
                    differences.outputs(&format!("{what}.outputs"), outputs, found);
                }
            }
        }
        if let Some(part) = &self.failure {
            let text = state.failure().map(Failure::full_text);
            differences.require(text.is_some_and(|text| text.contains(part)), || {
                format!("failure: expected it to mention {part:?}")
            });
        }
        for part in &self.told {
            let has = |event: &Event| match event {
                Event::Prompted { text, .. } => text.contains(part),
                Event::ToolFinished(run) => run.output.contains(part),
                _ => false,
            };
            differences.require(trial.events.iter().any(has), || {
                format!("told: no model was told {part:?}")
            });
        }
    }

    /// Compares what the run left behind.
    pub async fn compare_effects(
        &self,
        stage: &Stage,
        differences: &mut Differences,
    ) -> io::Result<()> {
        for (Inside(name), expected) in &self.files {
            let path = stage.workspace().join(name);
            let what = format!("files.{name}");
            let text =
                fs_err::read(&path).map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
            match (expected, text) {
                (ExpectedFile::Exists(exists), _) => {
                    differences.compare(&format!("{what} exists"), Some(*exists), path.exists())
                }
                (_, Err(_)) => differences.0.push(format!("{what}: there is no such file")),
                (ExpectedFile::Text(expected), Ok(text)) => {
                    differences.require(expected.trim_end() == text.trim_end(), || {
                        let diff = similar::TextDiff::from_lines(expected, &text);
                        let diff = diff.unified_diff().context_radius(1).to_string();
                        let diff = excerpt(&diff, SHOWN_LINES);
                        format!("{what}: expected (-) and found (+) differ\n{diff}")
                    })
                }
                (ExpectedFile::Parts { contains, lacks }, Ok(text)) => {
                    for (part, wanted) in [(contains, true), (lacks, false)] {
                        let Some(part) = part else { continue };
                        let verb = if wanted { "contain" } else { "lack" };
                        differences.require(text.contains(part) == wanted, || {
                            format!("{what}: expected it to {verb} {part:?}")
                        });
                    }
                }
            }
        }
        for command in &self.called {
            differences.require(stage.shims.was_called(command), || {
                format!("called: `{command}` was never called")
            });
        }
        for command in &self.not_called {
            differences.require(!stage.shims.was_called(command), || {
                format!("not_called: `{command}` was called")
            });
        }
        for check in &self.checks {
            let finished = stage.shell(check).await?;
            differences.require(finished.exit.success(), || {
                let output = excerpt(&finished.output, SHOWN_LINES);
                format!("checks: `{}` {}\n{output}", check.trim(), finished.exit)
            });
        }
        Ok(())
    }

    /// What any right solution must meet. The exact text of a file is only how the script happened to write it.
    pub fn for_any_solution(&self) -> Self {
        let mut expect = self.clone();
        expect
            .files
            .retain(|_, file| !matches!(file, ExpectedFile::Text(_)));
        expect
    }

    pub fn has_effects(&self) -> bool {
        !(self.files.is_empty() && self.called.is_empty() && self.checks.is_empty())
    }
}
