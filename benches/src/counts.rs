//! What a run asks of the model and of the project's tests. No figure here depends on the machine or its load.

use skillrun_testkit::*;

use crate::work::{self, Kind, Work};

const SOURCE: &str = "def add(a, b):\n    return a + b\n";
/// Only a run of the whole suite reaches this older test, which counts them.
const OLDER_TEST: &str = "import os, unittest\nimport calc\n\n\
    class Add(unittest.TestCase):\n    def test_add(self):\n        self.assertEqual(calc.add(2, 3), 5)\n        \
    with open(os.environ['TMPDIR'] + '/runs', 'a') as runs:\n            runs.write('run\\n')\n";

pub fn run(names: &[&str]) {
    println!(
        "| Work | Requests | Sent | Of which new | New, and a tenth of the rest | Whole-suite runs |\n|---|--:|--:|--:|--:|--:|"
    );
    if crate::is_wanted("implement", names) {
        implement();
    }
    let plain = |title, kind, steps| Work {
        title,
        kind,
        steps,
        ..work::PLAIN
    };
    let works = [
        work::PROMPTS,
        plain(
            "A five-step plain skill, finishing beside each call",
            Kind::PlainAtOnce,
            5,
        ),
        plain(
            "A five-step plain skill, finishing in replies of their own",
            Kind::Plain,
            5,
        ),
        plain("40 model steps", Kind::Checked, 40),
        plain("400 model steps", Kind::Checked, 400),
        work::LONG_OUTPUTS,
    ];
    for work in works
        .iter()
        .filter(|work| crate::is_wanted(work.title, names))
    {
        let model = work.model();
        let project = work.project().model(&model);
        project.run("run work").passes();
        work.assert_done(&project, &model, "skillrun");
        row(work.title, &model, None);
    }
}

/// Three small changes in a row to one project. Each leaves the next a baseline.
fn implement() {
    let project = crate::project();
    let temporary = project.root().join("tmp");
    let runs = temporary.join("runs");
    let mut project = project
        .var("TMPDIR", temporary)
        .file("calc.py", SOURCE)
        .file("tests/__init__.py", "")
        .file("tests/test_add.py", OLDER_TEST)
        .git();
    let changes = [
        ("`implement`, a small change", false, false),
        ("`implement` again, reading the code first", true, false),
        (
            "`implement` again, reading first and finishing beside each edit",
            true,
            true,
        ),
    ];
    for (factor, (title, reads_first, ends_at_once)) in (2..).zip(changes) {
        let name = format!("times{factor}");
        let criterion = format!("{name}(n) gives {factor} times n");
        let test = format!(
            "import unittest\nimport calc\n\n\
             class Times(unittest.TestCase):\n    def test_{name}(self):\n        self.assertEqual(calc.{name}(1), {factor})\n"
        );
        let code = format!("def {name}(n):\n    return {factor} * n\n\n\ndef add");
        let edits = [
            write(&format!("tests/test_{name}.py"), &test),
            edit("calc.py", "def add", &code),
        ];

        let model = ModelServer::script(reads_first.then(|| read("calc.py")));
        model.push([done_with(json!({"criteria": [criterion], "plan": "Add it to calc.py, with a test.", "outdated": []}))]);
        for edit in edits {
            match ends_at_once {
                true => model.push([edit.and(done("Done."))]),
                false => model.push([edit, done("Done.")]),
            }
        }
        model.push([done_with(
            json!({"met": [format!("test_{name}")], "blockers": []}),
        )]);
        project = project.file(&runs, "").model(&model);
        project.run(["run", "implement", &criterion]).passes();
        project.commit(&name);
        row(title, &model, Some(project.read(&runs).lines().count()));
    }
}

fn row(title: &str, model: &ModelServer, suite_runs: Option<usize>) {
    let traffic = model.traffic();
    let (requests, sent, new) = (traffic.requests, traffic.sent, traffic.new);
    println!(
        "| {title} | {requests} | {} | {} | {} | {} |",
        size(sent),
        size(new),
        size(new + (sent - new) / 10),
        suite_runs.map(|runs| runs.to_string()).unwrap_or_default()
    );
}

pub fn size(bytes: usize) -> String {
    match bytes {
        0 => "none".into(),
        1..1_000_000 => format!("{:.0} kB", bytes as f64 / 1e3),
        _ => format!("{:.1} MB", bytes as f64 / 1e6),
    }
}
