//! Scenario files as people write them, well and badly.

use super::*;

const FILE: &str = ".claude/skills/greet/scenarios/case.yaml";

#[test]
fn a_mistake_in_a_scenario_fails_it_and_names_the_place() {
    for (text, said) in [
        ("", "version: 1"),
        ("model: {}", "start the file with `version: 1`"),
        ("version: 2\nnovelty: 1", "not 2"),
        ("- a list", "a scenario"),
        (
            "version: 1\nexpect:\n  staus: failed",
            "unknown field `staus`",
        ),
        ("version: 1\nexpect:\n  staus: failed", "line 3"),
        (
            "version: 1\nexpect: {files: {a: {contain: x}}}",
            "{contains, lacks}",
        ),
        (
            "version: 1\nexpect: {steps: {write: {attempt: 2}}}",
            "{status, attempts",
        ),
        ("version: 1\nmodel: {wrte: []}", "did you mean `write`"),
        (
            "version: 1\nmodel: {write: [{done: a, blocked: b}]}",
            "turn 1 of `write` has more than one",
        ),
        (
            "version: 1\nmodel: {write: [done: ]}",
            "something to say or do",
        ),
        (
            "version: 1\nmodel: {write: [{done: a, times: 99999999999}]}",
            "`times`",
        ),
        (
            "version: 1\nfiles: {../escape: x}",
            "not a file inside the workspace",
        ),
        (
            "version: 1\nfiles: {/escape: x}",
            "not a file inside the workspace",
        ),
        ("version: 1\ncommands: {echo hi: {}}", "a program on PATH"),
        ("version: 1\ncommands: {../tool: {}}", "a program on PATH"),
        (
            "version: 1\ncommands: {tool: {status: 1}}",
            "{stdout, stderr, exit}",
        ),
        (
            "version: 1\nexpect: {not_called: [courier]}",
            "under `commands`",
        ),
        ("version: 1\nfixture: nowhere", "not a folder"),
        ("version: 1\nsetup: echo oh no; false", "oh no"),
        ("version: 1\ninputs: {nam: x}", "Did you mean `name`"),
    ] {
        let project = project().skill("greet", GREET).file(FILE, text);
        project
            .run("test")
            .exits(1)
            .stdout_has("✗ case")
            .stdout_has(said);
    }
}

#[test]
fn a_byte_order_mark_and_crlf_change_nothing() {
    let text = format!(
        "\u{feff}version: 1\ndescription: 问候\nsetup: |\n  touch a\n  test -e a\n{}",
        dedent(GREETS)
    );
    let project = project().skill("greet", GREET);
    project.write_bytes(FILE, text.replace('\n', "\r\n").as_bytes());
    project.run("test").passes().stdout_has("问候");
}

#[test]
fn the_documented_scenario_passes() {
    let manual = include_str!("../../../docs/reference/testing.md");
    let example = |fence: &str, end: &str| {
        manual
            .split(fence)
            .nth(1)
            .unwrap()
            .split(end)
            .next()
            .unwrap()
            .to_owned()
    };
    let project = project()
        .skill("greet", &example("````markdown\n", "````"))
        .file(FILE, &example("```yaml\n", "```"));
    project.run("test").passes();
}
