//! What `run` prints and writes: text, JSON, JUnit and GitHub Actions.

use std::io::Read;

use skillrun_testkit::*;

use crate::project;

const RELEASE: &str = r#"## Build
```step
run `echo built`
output version: string = "1.2"
verify `true`
```
## Lint
```step
verify `echo untidy; false`
on fail continue
```
## Docs
```step
when exists("docs")
run `true`
```
## Test
```step
verify `cat report; test -e fixed`
```
```exit
verify `test -e tagged`
output version: string = build.version
output notes: string = "one\nSKILLRUN_EOF\nstatus=forged"
```
"#;

fn release() -> Project {
    project()
        .skill("release", RELEASE)
        .file("report", "3 tests failed\n")
}

fn mended() -> Project {
    release().file("fixed", "").file("tagged", "")
}

fn on_github(project: Project) -> Project {
    project
        .var("GITHUB_ACTIONS", "true")
        .var("GITHUB_STEP_SUMMARY", "../summary")
        .var("GITHUB_OUTPUT", "../outputs")
}

#[test]
fn data_goes_to_stdout_and_progress_to_stderr() {
    let output = mended().run("run release").passes().lacks("\x1b");
    assert!(
        output.stdout.starts_with("version: 1.2\nnotes: one\n"),
        "{output}"
    );
    output
        .stderr_has("▸ Build\n  $ echo built\n")
        .stderr_has("✓ Build  verified")
        .stderr_has("! Lint  tolerated");
    output
        .stderr_has("– Docs  skipped")
        .stderr_has("✓ release passed\n  4 of 4 steps done, 2 verified, 1 tolerated, 1 skipped");
}

#[test]
fn a_failure_ends_with_its_output_and_the_way_on() {
    let output = release().run("run release").exits(1);
    assert_eq!(output.stdout, "");
    output
        .stderr_has("✗ release failed at \"Test\"")
        .stderr_has("at .claude/skills/release/SKILL.md:19");
    output
        .stderr_has("│ 3 tests failed")
        .stderr_has("HANDOFF.md")
        .stderr_has("skillrun resume 2");
}

#[test]
fn the_way_on_works_from_where_the_person_is() {
    let project = release();
    let home = project.home();
    let workspace = project.workspace();
    project
        .var("PWD", home)
        .run("run release")
        .exits(1)
        .stderr_has(&format!(" -C {}\n", workspace.display()));
}

#[test]
fn the_result_has_the_fields_of_its_schema() {
    let project = release();
    let output = project.run("run release --output-format json").exits(1);
    output.steps_are(&[
        ("build", "passed"),
        ("lint", "tolerated"),
        ("docs", "skipped"),
        ("test", "failed"),
    ]);
    let build = json!({"id": "build", "title": "Build", "status": "passed", "verified": true, "attempts": 1, "outputs": {"version": "1.2"}});
    assert_eq!(output.step("build"), build);

    let result = output.json();
    let schema: Value =
        serde_json::from_str(include_str!("../../docs/schemas/result.schema.json")).unwrap();
    assert_eq!(
        json!(result.as_object().unwrap().keys().collect::<Vec<_>>()),
        schema["required"]
    );
    assert_eq!(result["handoff"], json!(project.path("HANDOFF.md")));
    assert_eq!(
        (&result["failure"]["step"], &result["failure"]["line"]),
        (&json!("test"), &json!(19))
    );
    assert_eq!(
        (&result["num_turns"], &result["total_cost_usd"]),
        (&json!(0), &json!(0.0))
    );
}

#[test]
fn stream_json_is_the_events_and_then_the_result() {
    let project = mended();
    let lines = project
        .run("run release --format stream-json")
        .passes()
        .json_lines();
    let (result, events) = lines.split_last().unwrap();
    assert_eq!(
        (&events[0]["type"], &events.last().unwrap()["type"]),
        (&json!("run_started"), &json!("run_finished"))
    );
    assert_eq!(
        (&result["status"], &result["handoff"]),
        (&json!("passed"), &Value::Null)
    );
    assert_eq!(
        project
            .run("show --format stream-json")
            .passes()
            .json_lines(),
        lines
    );
}

#[test]
fn an_unknown_price_is_not_shown_as_free() {
    let model = ModelServer::always(done("All is well.").usage(1200, 300));
    let project = project()
        .skill("look", "## Look\nLook.\n```step\nverify `true`\n```\n")
        .model(&model);
    let output = project
        .run("run look --model anthropic/unheard-of")
        .passes()
        .stderr_has("1.5k tokens · cost unknown");
    assert_eq!(output.stdout, "All is well.\n");
    let result = project.run("show --format json").json();
    assert_eq!(
        (&result["total_cost_usd"], &result["result"]),
        (&Value::Null, &json!("All is well."))
    );
}

#[test]
fn a_reader_that_leaves_does_not_change_the_exit_code() {
    let project = release();
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut command = project.command("run release --format stream-json");
    assert_eq!(
        command
            .stdout(writer.try_clone().unwrap())
            .stderr(writer)
            .status()
            .unwrap()
            .code(),
        Some(1)
    );
    assert!(project.exists("HANDOFF.md"));
}

/// Starts a run whose first event is larger than a pipe holds, and reads only a byte of it.
fn with_a_stalled_reader(project: &Project) -> (std::process::Child, std::io::PipeReader) {
    let step = "## Work\n```step\nrun `test ! -e hold || sleep 600`\n```\n";
    project.write_skill(
        "long",
        &format!("```skill\ninput a: string\ninput b: string\n```\n{step}"),
    );
    let (mut reader, writer) = std::io::pipe().unwrap();
    let mut command = project.command("run long --format stream-json");
    for name in ["a", "b"] {
        command.args(["--input", &format!("{name}={}", "x".repeat(100_000))]);
    }
    let child = command
        .stdout(writer.try_clone().unwrap())
        .stderr(writer)
        .spawn()
        .unwrap();
    let mut byte = [0];
    while byte != *b"{" {
        reader.read_exact(&mut byte).unwrap();
    }
    (child, reader)
}

#[test]
fn a_signal_lands_although_the_reader_has_stopped() {
    let project = project().file("hold", "");
    let (mut child, _reader) = with_a_stalled_reader(&project);
    project.sh(&format!("kill -TERM {}", child.id()));
    wait_until("its end", || child.try_wait().unwrap().is_some());
    assert_eq!(child.wait().unwrap().code(), Some(143));
    assert!(project.read("HANDOFF.md").contains("interrupted"));
}

#[test]
fn a_reader_that_falls_behind_loses_no_event() {
    let project = project();
    let (mut child, mut reader) = with_a_stalled_reader(&project);
    // Longer than a reader is waited for after a signal.
    std::thread::sleep(std::time::Duration::from_secs(4));
    let mut text = String::from("{");
    reader.read_to_string(&mut text).unwrap();
    assert!(child.wait().unwrap().success());
    let lines = text.lines().filter(|line| line.starts_with('{'));
    let messages: Vec<Value> = lines
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    assert_eq!(
        messages.len(),
        project.read(project.journal()).lines().count() + 1
    );
}

#[test]
fn junit_is_red_until_the_change_is_delivered() {
    let files = project().skill("s", "## Work\n```step\nrun `touch made`\n```\n");
    let remote = crate::delivery::Remote::of(files);
    let clone = remote.checkout();
    clone.sh("git remote set-url --push origin ../missing.git");
    clone.run("run s --pr --junit ../junit.xml").exits(5);
    let junit = clone.read("../junit.xml");
    assert!(
        junit.contains(r#"errors="1""#) && junit.contains("git push"),
        "{junit}"
    );
    clone.sh("git config --unset remote.origin.pushurl");
    clone.run("resume --junit ../junit.xml").passes();
    assert!(!clone.read("../junit.xml").contains("<error"));
}

#[test]
fn junit_has_a_case_for_each_step_and_exit_check() {
    let project = release().file("fixed", "");
    project
        .run("run release --junit ../reports/junit.xml")
        .exits(1);
    let junit = project.read("../reports/junit.xml");
    for text in [
        r#"<testsuite name="release" tests="5""#,
        r#"<testcase name="Build" classname="release.build""#,
        r#"<skipped message="tolerated: "#,
        r#"<testcase name="verify `test -e tagged`" classname="release.exit""#,
    ] {
        assert!(junit.contains(text), "no {text:?} in\n{junit}");
    }
    assert_eq!(junit.matches("<failure").count(), 1, "{junit}");
}

#[test]
fn github_gets_groups_and_annotations_at_the_failing_line() {
    let project = on_github(release());
    let output = project
        .run("run release --format json")
        .exits(1)
        .stderr_has("::group::Build\n  $ echo built\n");
    assert_eq!(output.json()["status"], "failed");
    assert_eq!(
        output.stderr.matches("::group::").count(),
        output.stderr.matches("::endgroup::").count()
    );
    output.stderr_has(
        "::warning file=.claude/skills/release/SKILL.md,line=9,title=Tolerated%3A Lint::",
    );
    output.stderr_has(
        "::error file=.claude/skills/release/SKILL.md,line=19,title=release failed at \"Test\"::",
    );
    output.stderr_has("%0A3 tests failed%0A");
    let summary = project.read("../summary");
    assert!(
        summary.contains("| ✓ | Build | verified |") && summary.contains("3 tests failed"),
        "{summary}"
    );
}

#[test]
fn github_paths_count_from_the_repository() {
    let project = on_github(
        project()
            .file("app/.claude/skills/release/SKILL.md", RELEASE)
            .git(),
    );
    project
        .run("-C app run release")
        .exits(1)
        .stderr_has("::error file=app/.claude/skills/release/SKILL.md,line=19,");
}

#[test]
fn github_gets_the_outputs() {
    let project = on_github(mended());
    project.run("run release").passes();
    let expected = "version=1.2\nnotes<<SKILLRUN_EOF_\none\nSKILLRUN_EOF\nstatus=forged\nSKILLRUN_EOF_\nstatus=passed\n";
    assert!(
        project.read("../outputs").starts_with(expected),
        "{}",
        project.read("../outputs")
    );
}

#[test]
fn an_invalid_skill_is_annotated() {
    let project = on_github(project().skill("typo", "## Go\n```step\nverfy `true`\n```\n"));
    project
        .run("run typo")
        .exits(2)
        .stderr_has("::error file=.claude/skills/typo/SKILL.md,line=3,");
}

#[test]
fn text_stays_text_in_every_report() {
    let text = "\x1b]0;title\x07\u{9b}2J\u{202e}\n::set-output name=a::b\r::stop-commands::x\n##[error]no ]]></failure><b>\u{ffff}";
    let model = ModelServer::with(move |request| {
        if request.contains("Second") {
            blocked(text)
        } else {
            done(text)
        }
    });
    let skill = "## One\nGo.\n```step\nverify `cat hostile`\n```\n## Two <b>|\nSecond.\n```step\nverify `true`\n```\n";
    let project = on_github(
        project()
            .skill("go", skill)
            .file("hostile", text)
            .model(&model),
    );

    let commands = [
        "run go --junit ../junit.xml",
        "run go --format stream-json",
        "show",
        "show --handoff",
        "insight",
    ];
    for output in commands.map(|command| project.run(command)) {
        output
            .lacks("\x1b")
            .lacks("\x07")
            .lacks("\u{9b}")
            .lacks("\u{202e}")
            .lacks("\r")
            .lacks("##[");
        let mut commands = output
            .stdout
            .lines()
            .chain(output.stderr.lines())
            .filter(|line| line.trim().starts_with("::"));
        assert!(
            commands.all(
                |line| ["::group::", "::endgroup::", "::error ", "::warning "]
                    .iter()
                    .any(|ours| line.starts_with(ours))
            ),
            "{output}"
        );
    }
    assert!(
        project.run("show --format json").json()["failure"]["message"]
            .as_str()
            .unwrap()
            .contains(text)
    );
    let junit = project.read("../junit.xml");
    assert!(
        !junit.contains(['\x1b', '\x07', '\u{ffff}']) && !junit.contains("<b>"),
        "{junit}"
    );
    assert!(project.read("../summary").contains("| Two \\<b>\\| |"));
}
