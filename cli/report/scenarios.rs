//! The results of `skillrun test`, as text, JSON and JUnit.

use std::{path::Path, time::Duration};

use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};
use serde::Serialize;
use serde_json::json;
use skillrun_runtime::{
    base::text::{count, duration, one_line, printable},
    config::Host,
    manage::scenario::{Coverage, Finding, Gap, LazyStep, Scenario, ScenarioError, Suite, Tested},
    record::{StepStatus, views::Place},
};

use super::{
    Format, ReportArgs,
    github::{self, Annotation, Level},
    junit::unsuccessful,
    output::{self, Ink},
};

#[derive(Default, Serialize)]
pub struct SkillReport {
    skill: String,
    path: String,
    /// Why it could not be tested.
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
    scenarios: Vec<Tested>,
    not_reached: Vec<Gap>,
    lazy: Vec<LazyStep>,
}

/// One line of the report, in any format.
struct Case {
    name: String,
    /// Passed, failed or skipped.
    status: StepStatus,
    remark: String,
    details: Vec<String>,
    line: usize,
    time: Duration,
}

impl SkillReport {
    pub fn broken(path: &Path, host: &Host, error: &ScenarioError) -> Self {
        let path = host.relative(path);
        let skill = Scenario::name_of(if path.ends_with("SKILL.md") {
            path.parent().unwrap_or(path)
        } else {
            path
        });
        Self {
            skill,
            path: path.display().to_string(),
            error: Some(error.to_string()),
            ..Self::default()
        }
    }

    pub fn tested(suite: &Suite, scenarios: Vec<Tested>) -> Self {
        let mut coverage = Coverage::default();
        scenarios
            .iter()
            .for_each(|tested| coverage.add(&tested.coverage));
        let not_reached = if suite.is_whole
            && scenarios
                .iter()
                .all(|tested| tested.status != StepStatus::Skipped)
        {
            coverage.gaps(&suite.graph)
        } else {
            Vec::new()
        };
        Self {
            scenarios,
            not_reached,
            ..Self::of(suite)
        }
    }

    pub fn lazy(suite: &Suite, steps: Result<Vec<LazyStep>, ScenarioError>) -> Self {
        match steps {
            Ok(lazy) => Self {
                lazy,
                ..Self::of(suite)
            },
            Err(error) => Self {
                error: Some(error.to_string()),
                ..Self::of(suite)
            },
        }
    }

    fn of(suite: &Suite) -> Self {
        Self {
            skill: suite.graph.name.clone(),
            path: suite.graph.source.name().to_owned(),
            ..Self::default()
        }
    }

    fn cases(&self) -> Vec<Case> {
        let case = |name: &str, status, remark: &str| Case {
            name: one_line(name, 200),
            status,
            remark: one_line(remark, 200),
            details: Vec::new(),
            line: 1,
            time: Duration::ZERO,
        };
        let error = self.error.iter().map(|error| Case {
            details: vec![error.clone()],
            ..case("the skill", StepStatus::Failed, "")
        });
        let scenarios = self.scenarios.iter().map(|tested| {
            let kept = tested
                .kept
                .iter()
                .map(|folder| format!("its files are kept in {}", folder.display()));
            let clues = tested
                .clues
                .iter()
                .map(|clue| format!("in the run: {clue}"));
            Case {
                details: tested
                    .problems
                    .iter()
                    .cloned()
                    .chain(clues)
                    .chain(kept)
                    .collect(),
                time: Duration::from_millis(tested.duration_ms),
                ..case(&tested.name, tested.status, &tested.description)
            }
        });
        let lazy = self.lazy.iter().map(
            |LazyStep {
                 step,
                 line,
                 finding,
             }| {
                let (status, remark, details) = match finding {
                    Finding::Caught { by } => {
                        (StepStatus::Passed, format!("caught: {by}"), Vec::new())
                    }
                    Finding::NotReached => (
                        StepStatus::Skipped,
                        "not reached; it needs a scenario that gets this far".into(),
                        Vec::new(),
                    ),
                    Finding::PassedAnyway { checks } => {
                        let held = checks
                            .iter()
                            .map(|check| format!("this holds anyway: verify {check}"));
                        let unchecked = checks
                            .is_empty()
                            .then(|| "it has no `verify` line".to_owned());
                        (
                            StepStatus::Failed,
                            "passes with no work done".into(),
                            held.chain(unchecked).collect(),
                        )
                    }
                };
                Case {
                    details,
                    line: *line,
                    ..case(step, status, &remark)
                }
            },
        );
        error.chain(scenarios).chain(lazy).collect()
    }

    fn text(&self, ink: Ink) -> String {
        let mut lines = vec![format!(
            "{}  {}",
            ink.bold(&self.skill),
            ink.dim(&self.path)
        )];
        for case in self.cases() {
            let time = if case.time.is_zero() {
                String::new()
            } else {
                duration(case.time)
            };
            let notes: Vec<_> = [case.remark, time]
                .into_iter()
                .filter(|note| !note.is_empty())
                .collect();
            lines.push(format!(
                "  {} {}  {}",
                ink.mark(case.status),
                case.name,
                ink.dim(&notes.join(" · "))
            ));
            lines.extend(
                case.details
                    .iter()
                    .flat_map(|detail| ink.quote("    ", detail)),
            );
        }
        for Gap { step, line, what } in &self.not_reached {
            lines.push(format!(
                "  {} {step} (line {line}): {}",
                ink.warning("not reached:"),
                printable(what)
            ));
        }
        lines.join("\n")
    }

    fn junit(&self) -> TestSuite {
        let mut suite = TestSuite::new(one_line(&self.skill, 200));
        for Case {
            name,
            status,
            remark,
            details,
            time,
            ..
        } in self.cases()
        {
            let status = match status {
                StepStatus::Failed => unsuccessful(
                    NonSuccessKind::Failure,
                    details.first().unwrap_or(&remark),
                    &details.join("\n"),
                ),
                StepStatus::Skipped => TestCaseStatus::skipped(),
                _ => TestCaseStatus::success(),
            };
            let mut case = TestCase::new(name, status);
            case.set_classname(one_line(&self.skill, 200))
                .set_time(time);
            suite.add_test_case(case);
        }
        suite
    }
}

pub struct TestReport<'a> {
    args: &'a ReportArgs,
    host: &'a Host,
    skills: Vec<SkillReport>,
}

impl<'a> TestReport<'a> {
    pub fn new(args: &'a ReportArgs, host: &'a Host) -> Self {
        Self {
            args,
            host,
            skills: Vec::new(),
        }
    }

    pub fn add(&mut self, skill: SkillReport) -> anyhow::Result<()> {
        match self.args.format {
            Format::Text => output::print(&skill.text(Ink::stdout()))?,
            Format::StreamJson => output::print_json(&skill)?,
            Format::Json => {}
        }
        for case in skill
            .cases()
            .iter()
            .filter(|case| case.status == StepStatus::Failed)
        {
            let title = format!("{}: {}", skill.skill, case.name);
            let message = case.details.join("\n");
            let place = Some(Place {
                path: Path::new(&skill.path),
                line: case.line,
            });
            github::annotate(
                &Annotation {
                    level: Level::Error,
                    place,
                    title: &title,
                    message: &message,
                },
                self.host,
            );
        }
        self.skills.push(skill);
        Ok(())
    }

    /// Returns whether nothing failed.
    pub fn finish(self) -> anyhow::Result<bool> {
        let cases: Vec<_> = self.skills.iter().flat_map(SkillReport::cases).collect();
        let number = |status| cases.iter().filter(|case| case.status == status).count();
        let [passed, failed, skipped] =
            [StepStatus::Passed, StepStatus::Failed, StepStatus::Skipped].map(number);
        let all_skipped = skipped > 0 && passed + failed == 0;
        if let Some(path) = &self.args.junit {
            let mut report = Report::new("skillrun test");
            report.add_test_suites(self.skills.iter().map(SkillReport::junit));
            output::write_file(path, &report.to_string()?)?;
        }
        if self.args.format == Format::Text {
            let unreached = if skipped == 0 {
                String::new()
            } else {
                format!(", {skipped} skipped")
            };
            output::print(&format!(
                "\n{passed} passed, {failed} failed{unreached}, in {}",
                count(self.skills.len(), "skill")
            ))?;
        } else {
            let status = if failed == 0 && !all_skipped {
                "passed"
            } else {
                "failed"
            };
            output::print_json(
                &json!({"status": status, "passed": passed, "failed": failed, "skipped": skipped, "skills": self.skills}),
            )?;
        }
        anyhow::ensure!(
            !all_skipped,
            "everything was skipped, so nothing was tested"
        );
        Ok(failed == 0)
    }
}
