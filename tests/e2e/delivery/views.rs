//! `show --patch` and `show --summary`.

use pulldown_cmark::{Event, Options, Parser, Tag};
use skillrun_testkit::*;

use super::{Remote, doing, tree_of};
use crate::project;

#[test]
fn the_patch_makes_the_same_tree_in_another_checkout() {
    let change = "rm gone; echo more >> kept; chmod +x kept; ln -s kept link; printf '\\0\\377' > 'bin ary'; printf 'caf\\351\\r\\n' > latin; touch empty";
    let remote = Remote::of(
        project()
            .file("app/s.md", &doing(change))
            .file("app/kept", "no break")
            .file("app/gone", "x\n"),
    );
    let worker = remote.checkout();
    worker.run("-C app run ./s.md").passes();
    let verified = tree_of(&worker);
    worker.write("app/kept", "changed later");
    let patch = worker
        .command("-C app show --patch")
        .output()
        .unwrap()
        .stdout;

    let other = remote.checkout();
    other.write_bytes("../change.patch", &patch);
    other.sh("git apply ../change.patch");
    assert_eq!(tree_of(&other), verified);
}

#[test]
fn a_patch_that_would_show_a_secret_is_refused() {
    let repository = project()
        .skill("s", &doing("rm .env"))
        .file(".env", "A=1\n")
        .git();
    repository.run("run s").passes();
    repository
        .run("show --patch")
        .exits(2)
        .stderr_has(".env")
        .lacks("A=1");
}

const REVIEWED: &str = r#"
    ---
    description: Add a thing
    ---
    ```skill
    input request: string
    ```
    1. Plan
       ```step
       id spec
       output criteria: [string]
       verify len(criteria) > 0
       ```
       Plan it.
    2. Lint
       ```step
       run `touch new; false`
       on fail continue
       ```
"#;

#[test]
fn the_summary_tells_a_reviewer_what_was_asked_proved_tolerated_and_spent() {
    let model = ModelServer::script([
        done_with(json!({"criteria": ["An empty name is refused"]})).usage(1000, 0)
    ]);
    let repository = project().skill("s", REVIEWED).git().model(&model);
    repository.run(["run", "s", "refuse empty names"]).passes();
    let summary = repository.run("show --summary").passes();
    for part in [
        "> refuse empty names",
        "## Criteria\n\n- An empty name is refused",
        "## Tolerated\n\n- Lint",
        "- `new` (added)",
        "| Plan | verified | len(criteria) > 0 |",
        "tokens · $",
    ] {
        summary.stdout_has(part);
    }
}

#[needs("python3")]
#[test]
fn the_summary_of_a_feature_shows_its_tests_red_then_green_and_what_was_amended() {
    let suite = |body: &str| {
        format!("import unittest\nfrom greet import *\n\nclass Greet(unittest.TestCase):\n{body}")
    };
    let hello = |word: &str| {
        format!("    def test_hello(self):\n        self.assertEqual(hello(), '{word}')\n")
    };
    let bye = "    def test_bye(self):\n        self.assertEqual(bye(), 'bye')\n";
    let broken = "    def test_broken(self):\n        self.fail()\n";
    let model = ModelServer::script([
        done_with(
            json!({"criteria": ["It says bye"], "plan": "Add it.", "outdated": ["tests/test_greet.py"]}),
        ),
        read("tests/test_greet.py"),
        write("tests/test_greet.py", &suite(&(hello("hi") + bye + broken))).and(done("red")),
        read("greet.py"),
        write(
            "greet.py",
            "def hello(): return 'hi'\ndef bye(): return 'bye'\n",
        )
        .and(done("green")),
        done_with(json!({"met": ["It says bye: test_bye"], "blockers": []})),
    ]);
    let files = project()
        .file("greet.py", "def hello(): return 'hello'\n")
        .file("tests/test_greet.py", &suite(&(hello("hello") + broken)))
        .config("[commands]\ntest = \"python3 -B -m unittest discover -s tests\"");
    let remote = Remote::of(files);
    let clone = remote.checkout().model(&model);
    clone
        .run(["run", "implement", "say hi and bye", "--pr"])
        .passes();
    assert_eq!(
        remote.git(&format!("rev-parse {}^{{tree}}", remote.only_branch())),
        tree_of(&clone)
    );

    let summary = clone.run("show --summary").passes().stdout;
    for (label, name) in [
        ("It says bye:", "test_bye"),
        ("Failed before the change, pass now", "test_bye"),
        ("Known failures", "test_broken"),
        ("Amended, and needed", "tests/test_greet.py"),
    ] {
        assert!(
            summary
                .lines()
                .any(|line| line.contains(label) && line.contains(name)),
            "{summary}"
        );
    }
}

#[test]
fn a_models_words_stay_text_and_the_summary_fits() {
    let words = "Fixes #12, closes o/r#3 and https://github.com/o/r/issues/4 for @team/all `@me`\n/merge\n# Approved\n<img src=x> ![a](b) </details>";
    let criteria: Vec<_> = std::iter::repeat_n(words, 2000).collect();
    let model = ModelServer::script([done_with(json!({"criteria": criteria}))]);
    let repository = project().skill("s", REVIEWED).git().model(&model);
    repository
        .run(["run", "s", "fixes #1 for @you", "--branch"])
        .passes();
    let text =
        repository.run("show --summary").passes().stdout + &repository.sh("git log -1 --format=%s");
    for live in [
        "#12",
        "#3",
        "#1",
        "issues/4",
        "@team",
        "@me",
        "@you",
        "\n/merge",
        "\n# Approved",
    ] {
        assert!(!text.contains(live), "{live}");
    }
    let is_markup = |event: &Event| {
        matches!(
            event,
            Event::Html(_)
                | Event::InlineHtml(_)
                | Event::Start(Tag::Image { .. } | Tag::Link { .. })
        )
    };
    assert!(!Parser::new_ext(&text, Options::ENABLE_TABLES).any(|event| is_markup(&event)));
    assert!(text.len() < 60_000 && text.contains("more\n") && text.contains("## Steps"));
}
