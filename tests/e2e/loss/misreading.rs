//! A file that would be read as less than it says is refused, or warned of.

use super::*;

const HARDENED: &str = "## Work\nWork.\n```step\nverify `false`\nretry 0\n```\n";

#[test]
fn a_block_with_another_label_is_an_error() {
    let model = ModelServer::always(done("worked"));
    for label in ["bash", "", "yaml", "text title=x"] {
        let project = project()
            .skill("job", &HARDENED.replace("step", label))
            .model(&model);
        project.run("run job").exits(2).has("lost-block");
    }
    assert_eq!(model.count(), 0);
}

#[test]
fn what_is_left_open_hides_no_step() {
    let first = "## First\n```step\nrun `true`\n```\n";
    let last = "## Last\n```step\nrun `false`\n```\n";
    for (open, close) in [
        ("<!-- TODO ->", "-->"),
        ("````text", "````"),
        ("~~~", "~~~"),
    ] {
        let skill = format!("{first}\n{open}\n\n{last}");
        let project = project()
            .skill("open", &skill)
            .skill("closed", &format!("{skill}{close}\n"));
        project.run("run open").exits(2).has("lost-block");
        project.run("run closed").passes();
    }
    let skill = format!("---\ndescription: Ship\n\n{last}\n---\n\n{first}");
    let refused = project().skill("job", &skill).run("run job").exits(2);
    refused.has("the frontmatter never ends");
}

#[test]
fn real_shell_and_quoted_examples_are_plain_text() {
    for block in [
        "```bash\nverify-release --all\nid -u\ntimeout 5 make\nwait\n```",
        "```bash\nid -u\nverify release\n```",
        "```ruby\nrequire \"json\"\nrequire File.join(a, b)\n```",
        "````text\nverify `make test`\n````",
    ] {
        project()
            .skill("job", &format!("## Work\nDo this:\n{block}\n"))
            .run("check job")
            .passes();
    }
}

#[test]
fn utf_16_without_its_mark_is_an_error() {
    for encode in [u16::to_le_bytes, u16::to_be_bytes] {
        let project = project();
        let bytes: Vec<_> = HARDENED.encode_utf16().flat_map(encode).collect();
        project.write_bytes(".claude/skills/job/SKILL.md", &bytes);
        project.run("run job").exits(2).has("save it as UTF-8");
    }
}

#[test]
fn crlf_in_the_configuration_does_not_reach_its_commands() {
    let config = "[commands]\ntest = \"\"\"\ntouch tested\ntrue\n\"\"\"\nlint = '''\ntest ! -e debug.log\ntrue\n'''\n";
    let project = project()
        .file("skillrun.toml", &config.replace('\n', "\r\n"))
        .file("debug.log", "")
        .skill(
            "job",
            "## Check\n```step\nverify project.test()\nverify project.lint()\n```\n",
        );
    project.run("run job").exits(1);
    assert!(project.exists("tested"));
}

fn protecting(patterns: &str) -> Output {
    let model = ModelServer::always(done("worked"));
    let skill =
        format!("```skill\nprotect {patterns}\n```\n## Work\nWork.\n```step\nverify true\n```\n");
    let project = project()
        .file("tests/unit/a.snap", "")
        .file("src/a.py", "")
        .skill("job", &skill);
    project.model(&model).run("run job").passes()
}

#[test]
fn a_pattern_that_narrowly_misses_is_warned_of() {
    for (written, meant) in [
        ("tets/**", "tests/**"),
        ("tsets/**", "tests/**"),
        ("tests/units", "tests/unit"),
        ("**/unti/*.snap", "**/unit/*.snap"),
        ("*.snpa", "*.snap"),
    ] {
        let told = protecting(&format!("\"{written}\""))
            .stderr_has(meant)
            .stderr;
        assert!(
            told.find(written).unwrap() < told.find("▸ Work").unwrap(),
            "{told}"
        );
    }
}

#[test]
fn so_is_one_in_another_case() {
    protecting("\"Tests/**\"").stderr_has("Tests/**");
}

#[test]
fn other_patterns_are_not_mentioned() {
    for patterns in [
        r#""tests/**""#,
        r#""*.golden", "PRD/**", "*.pyi""#,
        r#""test/**", "tests/**""#,
    ] {
        protecting(patterns).lacks("protect");
    }
}
