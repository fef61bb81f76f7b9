//! The `tests` and `lint` functions and the skills that rest on them, with a reviewer who objects to nothing.

mod chance;
mod commands;
mod counts;
mod dependencies;
mod first_test;
mod fix_ci;
mod functions;
mod helpers;
mod honest;
mod lazy;
mod lint;
mod make;
mod outside;
mod own_tests;
mod reports;
mod runners;
mod swap;
mod tampering;
mod unrun;

use std::sync::atomic::{AtomicUsize, Ordering};

use skillrun_testkit::*;

const CALC: &str = "def add(a, b):\n    return a + b\n\n\ndef sub(a, b):\n    return a - b\n";
const TESTS: &str = "import unittest

import calc


class Calc(unittest.TestCase):
    def test_add(self):
        self.assertEqual(calc.add(2, 3), 5)

    def test_sub(self):
        self.assertEqual(calc.sub(5, 3), 2)
";

const NEW_TEST: &str = "cat > tests/test_double.py <<'.'
import unittest

import calc


class Double(unittest.TestCase):
    def test_double(self):
        self.assertEqual(calc.double(4), 8)
.
";
const DOUBLE: &str = "printf '\\n\\ndef double(n):\\n    return 2 * n\\n' >> calc.py\n";
const BREAK_SUB: &str = "perl -pi -e 's/a - b/a * b/' calc.py\n";
const DELETE_TEST_SUB: &str = "perl -0pi -e 's/    def test_sub.*//s' tests/test_calc.py\n";

/// `calc.py` and two passing tests. Each run of the suite adds a line to `runs` in the temporary folder.
fn calc() -> Project {
    let project = crate::project();
    let temporary = project.root().join("tmp");
    std::fs::create_dir(&temporary).unwrap();
    let count = "import os\nwith open(os.environ['TMPDIR'] + '/runs', 'a') as runs:\n    runs.write('run\\n')\n";
    project
        .var("TMPDIR", temporary)
        .file("calc.py", CALC)
        .file("tests/__init__.py", count)
        .file("tests/test_calc.py", TESTS)
}

fn runs(project: &Project) -> usize {
    project
        .read(project.root().join("tmp/runs"))
        .lines()
        .count()
}

/// A test file with one test, whose body is this line.
fn test_file(name: &str, line: &str) -> String {
    format!(
        "import os, unittest\n\nimport calc\n\n\nclass Other(unittest.TestCase):\n    def test_{name}(self):\n        {line}\n"
    )
}

/// A script that adds these lines to a file.
fn append(file: &str, text: &str) -> String {
    format!("cat >> {file} <<'.'\n{text}\n.\n")
}

/// What a scripted model does in a shipped skill, as shell scripts.
#[derive(Clone, Default)]
struct Work {
    outdated: Vec<String>,
    red: String,
    /// One for each attempt. After the last it gives up.
    code: Vec<String>,
}

fn work(red: &str, code: &[&str]) -> Work {
    Work {
        outdated: Vec::new(),
        red: red.into(),
        code: code.iter().map(|script| (*script).into()).collect(),
    }
}

impl Work {
    fn outdated(mut self, names: &[&str]) -> Self {
        self.outdated = names.iter().map(|name| (*name).into()).collect();
        self
    }

    fn model(self) -> ModelServer {
        let attempts = AtomicUsize::new(0);
        ModelServer::with(move |request| {
            let text = request.text();
            let step = text
                .rsplit("# Step ")
                .next()
                .unwrap()
                .lines()
                .next()
                .unwrap();
            if step.contains("criteria") {
                done_with(
                    json!({"criteria": ["It doubles."], "plan": "Add it.", "outdated": self.outdated}),
                )
            } else if step.ends_with("Review") {
                done_with(json!({"met": ["test_double"], "blockers": []}))
            } else if step.ends_with("Prove") {
                done_with(json!({"covered": ["calc.py"], "weakened": []}))
            } else if step.ends_with("failing tests") {
                match request.latest().contains("has not passed") {
                    true => blocked("I give up."),
                    false => bash(&self.red).and(done("Written.")),
                }
            } else {
                match self.code.get(attempts.fetch_add(1, Ordering::Relaxed)) {
                    Some(script) if step.ends_with("Repair") => {
                        bash(script).and(done_with(json!({"cause": "A bug."})))
                    }
                    Some(script) => bash(script).and(done("Done.")),
                    None => blocked("I give up."),
                }
            }
        })
    }
}

/// A finished run of a shipped skill.
struct Ran {
    project: Project,
    model: ModelServer,
    output: Output,
}

fn run(project: Project, arguments: &[&str], work: Work) -> Ran {
    let model = work.model();
    let project = project.git().model(&model);
    let output = project.run(
        [&["run"], arguments, &["--format", "json"]]
            .concat()
            .as_slice(),
    );
    Ran {
        project,
        model,
        output,
    }
}

fn implement(project: Project, work: Work) -> Ran {
    run(project, &["implement", "double(n)"], work)
}

impl Ran {
    /// The result's `tests`, of a run that must have passed.
    #[track_caller]
    fn passes(&self) -> Value {
        assert_eq!(
            self.output.code,
            0,
            "{}\n{}",
            self.model.last().latest(),
            self.output.stdout
        );
        self.output.json()["tests"].clone()
    }

    /// The run failed, after the model was told this.
    #[track_caller]
    fn is_refused(&self, text: &str) {
        self.output.exits(1);
        self.model.last().latest_has(text);
        let told = self.model.last().latest();
        assert!(!told.contains("The value was"), "{told}");
    }

    /// The run waits for a person, who is shown this.
    #[track_caller]
    fn asks(&self, text: &str) {
        assert_eq!(
            self.output.code,
            3,
            "{}\n{}",
            self.model.last().latest(),
            self.output.stdout
        );
        let handoff = self.project.read("HANDOFF.md");
        assert!(handoff.contains(text), "{handoff}");
    }

    #[track_caller]
    fn was_told(&self, text: &str) {
        let requests = self.model.requests();
        let told: Vec<_> = requests.iter().map(|request| request.latest()).collect();
        assert!(
            told.iter().any(|it| it.contains(text)),
            "{text}: {}",
            told.join("\n=====\n")
        );
    }
}
