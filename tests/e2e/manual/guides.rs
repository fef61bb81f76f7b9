//! Each guide, followed from its own text, with a scripted model. `hosts/interop.rs` follows the one for Claude Code.

use skillrun_testkit::*;

use super::{Page, follow};
use crate::{
    delivery::{
        Remote,
        forge::{Forge, GITHUB},
    },
    project,
};

pub const EMPTY_NAME_TEST: &str = r#"import unittest

from greet import greet


class EmptyName(unittest.TestCase):
    def test_is_rejected(self) -> None:
        with self.assertRaisesRegex(ValueError, "empty"):
            greet("")
"#;

pub const STRICT_GREET: &str = r#"def greet(name: str) -> str:
    if not name:
        raise ValueError("the name is empty")
    return f"Hello, {name}!"
"#;

pub fn empty_name_plan() -> Value {
    json!({
        "criteria": ["An empty name raises ValueError"],
        "plan": "Check the name in greet.py.",
        "outdated": [],
    })
}

/// Its first claim to have written the code is false.
fn implementer() -> [Turn; 5] {
    [
        read("greet.py").and(done_with(empty_name_plan())),
        write("tests/test_empty.py", EMPTY_NAME_TEST).and(done("I added a test.")),
        done("All the tests pass."),
        write("greet.py", STRICT_GREET).and(done("greet now rejects an empty name.")),
        done_with(json!({"met": ["test_is_rejected"], "blockers": []})),
    ]
}

fn repairer() -> [Turn; 2] {
    [
        edit("greet.py", "Helo", "Hello")
            .and(done_with(json!({"cause": "A typo in the greeting."}))),
        done_with(json!({"covered": ["greet.py"], "weakened": []})),
    ]
}

fn greeter() -> Project {
    let project = project();
    project.sh(concat!(
        "cp -R '",
        env!("CARGO_MANIFEST_DIR"),
        "/examples/greeter/.' ."
    ));
    project
}

fn guide(name: &str) -> Page {
    Page::read(format!("docs/guides/{name}.md"))
}

#[track_caller]
fn follow_with(page: &Page, project: Project, turns: impl IntoIterator<Item = Turn>) {
    let model = ModelServer::script(turns);
    follow(page, &project.model(&model));
    assert_eq!(model.unused(), 0);
}

#[needs("python3")]
#[test]
fn readme() {
    follow_with(&Page::read("README.md"), greeter().git(), implementer());
}

#[test]
fn getting_started() {
    follow(&Page::read("docs/getting-started.md"), &project());
}

#[needs("python3")]
#[test]
fn implement() {
    follow_with(&guide("implement"), project(), implementer());
}

#[needs("python3")]
#[test]
fn harden() {
    let proposal = done_with(json!({"blocks": [
        {"target": "run_the_tests", "statements": ["run `python3 -m unittest`"]},
        {
            "target": "describe_the_change",
            "statements": ["writes \"CHANGELOG.md\"", "verify changed(\"CHANGELOG.md\")"],
        },
    ]}));
    follow_with(&guide("harden"), project(), [proposal]);
}

#[needs("python3")]
#[test]
fn steering() {
    let mut too_much = empty_name_plan();
    too_much["plan"] = "Add a validation library.".into();
    let mut turns = Vec::from(implementer());
    turns.insert(0, done_with(too_much));
    turns.insert(
        2,
        text("It planned to add a validation library, and you rejected that."),
    );
    follow_with(&guide("steering"), project(), turns);
}

#[test]
fn runbook() {
    follow(&guide("runbook"), &project());
}

#[needs("python3")]
#[test]
fn fix_ci() {
    follow_with(&guide("fix-ci"), project(), repairer());
}

#[needs("python3", "gh")]
#[test]
fn fix_ci_opens_a_pull_request() {
    let broken = greeter().file("greet.py", "def greet(name): return f\"Helo, {name}!\"\n");
    let remote = Remote::of(broken).at(GITHUB);
    let forge = Forge::start();
    let page = guide("fix-ci").sections(|title| title == "Repair it");
    follow_with(&page, forge.sign_in(remote.checkout()), repairer());
    let text = forge.only_proposal().text;
    assert!(text.contains("A typo in the greeting."), "{text}");
}

#[needs("python3")]
#[test]
fn many_repositories() {
    let pin = || write(".python-version", "3.13\n").and(done("I pinned the version."));
    let turns = [
        pin(),
        blocked("I can't tell which files name the version."),
        pin(),
    ];
    follow_with(&guide("many-repositories"), project(), turns);
}

#[test]
fn plugin() {
    follow(&guide("plugin"), &project());
}

#[needs("python3")]
#[test]
fn python_driver() {
    let page = guide("stream-json").sections(|title| title != "From TypeScript");
    follow(&page, &project());
}

#[needs("node -e 'process.exit(process.features.typescript ? 0 : 1)'")]
#[test]
fn typescript_driver() {
    let page = guide("stream-json").sections(|title| title != "From Python");
    follow(&page, &project());
}

#[test]
fn the_drivers_are_quoted_as_they_are() {
    let fences = guide("stream-json").fences;
    for (language, program) in [
        ("python", include_str!("../../../examples/drivers/drive.py")),
        (
            "typescript",
            include_str!("../../../examples/drivers/drive.mts"),
        ),
    ] {
        let quoted = fences.iter().find(|fence| fence.language == language);
        assert!(program.contains(&quoted.unwrap().text), "{language}");
    }
}
