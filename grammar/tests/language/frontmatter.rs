use skillrun_grammar::{Code, Fields, Frontmatter, Trigger};

use crate::{errors, source};

fn read(yaml: &str) -> Result<Frontmatter, (Code, usize)> {
    Frontmatter::read(&source(&format!("---\n{yaml}\n---\nBody\n")))
        .map_err(|error| (error.code, error.line()))
}

#[test]
fn loose_yaml_keeps_every_field() {
    let front = read(
        "description: Release: test, pack\nargument-hint: [env] [tag]\nallowed-tools:\n\t- Read\nmine: 1",
    )
    .unwrap();
    assert_eq!(front.description.as_deref(), Some("Release: test, pack"));
    assert_eq!(front.argument_hint.as_deref(), Some("[env] [tag]"));
    assert_eq!(front.allowed_tools.unwrap(), ["Read"]);
    assert_eq!(front.fields.get("mine"), Some(&1.into()));
}

#[test]
fn text_is_what_the_author_wrote() {
    for (written, text) in [
        ("[env]", "[env]"),
        ("1.10", "1.10"),
        (">\n  a\n  b", "a b"),
        ("|\n  a\n  b", "a\nb"),
        ("`x` y", "`x` y"),
    ] {
        assert_eq!(
            read(&format!("description: {written}"))
                .unwrap()
                .description
                .as_deref(),
            Some(text)
        );
    }
}

#[test]
fn tool_lists_are_split_outside_brackets() {
    for line in [
        ": Read, Bash(git add, git mv *)",
        ": Read Bash(git add, git mv *)",
        ": [Read, Bash(git add, git mv *)]",
        ": [\"Read\", 'Bash(git add, git mv *)']",
        ":\n- Read\n- Bash(git add, git mv *)",
        ":Read, Bash (git add, git mv *)",
        "：Read，Bash（git add, git mv *）",
    ] {
        let front = read(&format!("name: x\nallowed-tools{line}")).unwrap();
        assert_eq!(
            front.allowed_tools.unwrap(),
            ["Read", "Bash(git add, git mv *)"],
            "{line}"
        );
    }
}

#[test]
fn a_restriction_is_never_lost_in_silence() {
    for (yaml, error) in [
        ("allowedTools: Read", (Code::MisspeltKey, 2)),
        ("hook: {}", (Code::MisspeltKey, 2)),
        (
            "description: a\n  allowed-tools: Read",
            (Code::BrokenFrontmatter, 3),
        ),
        (
            "description: a\nallowed-tools = Read",
            (Code::BrokenFrontmatter, 3),
        ),
        (
            "allowed-tools: Read\nallowed-tools: Bash",
            (Code::BrokenFrontmatter, 3),
        ),
        ("allowed-tools: Bash(git *", (Code::BrokenFrontmatter, 2)),
        (
            "hooks:\n  Stop:\n    - a: 1\n   b: 2",
            (Code::BrokenFrontmatter, 5),
        ),
        ("hooks: ./guard.sh", (Code::BrokenFrontmatter, 2)),
        (
            "disable-model-invocation: maybe",
            (Code::BrokenFrontmatter, 2),
        ),
        ("just words", (Code::BrokenFrontmatter, 2)),
    ] {
        assert_eq!(read(yaml).err(), Some(error), "{yaml}");
    }
    assert_eq!(
        errors("---\nallowed-tools: Read\nBody\n"),
        ["broken-frontmatter at «---»"]
    );
    assert_eq!(
        errors("---\napprove: true\n---\nDeploy.\n"),
        ["misplaced at «approve»"]
    );
}

#[test]
fn hooks_survive_a_loose_line() {
    let front =
        read("description: a: b\nhooks:\n  Stop:\n    - hooks:\n        - command: echo done: ok")
            .unwrap();
    assert_eq!(
        front.hooks.unwrap()["Stop"][0]["hooks"][0]["command"],
        "echo done: ok"
    );
}

#[test]
fn a_dialogue_in_a_description_makes_no_keys() {
    let text = "\n---\ndescription: Use it. Examples: <example>\nuser: \"Hi\"\nmodel: \"Hello\"\n</example>\ntools: Read\n---\nPrompt";
    let fields = Fields::read(&source(text)).unwrap();
    assert_eq!(fields.keys().collect::<Vec<_>>(), ["description", "tools"]);
    assert_eq!(fields.body(), "Prompt");
}

#[test]
fn flags_take_the_usual_words() {
    for word in ["true", "Yes", "ON", "1", "\"true\""] {
        assert!(
            read(&format!("disable-model-invocation: {word}"))
                .unwrap()
                .disable_model_invocation
        );
    }
}

#[test]
fn phrases_fill_their_slots_in_any_script() {
    let triggers = read(
        r#"triggers: ["实现{feature}", "deploy {what} to {env}", {cron: "0 3 * * 1"}, {on: push}]"#,
    )
    .unwrap()
    .triggers;
    let [
        Trigger::Phrase(chinese),
        Trigger::Phrase(english),
        Trigger::Cron(_),
        Trigger::On(_),
    ] = triggers.as_slice()
    else {
        panic!("{triggers:?}")
    };
    let values = |found: Option<Vec<(String, String)>>| {
        found.map(|slots| {
            slots
                .into_iter()
                .map(|(_, value)| value)
                .collect::<Vec<_>>()
                .join("|")
        })
    };
    assert_eq!(
        values(chinese.matches("实现 登录")).as_deref(),
        Some("登录")
    );
    assert_eq!(
        values(english.matches("Deploy the API to Prod")).as_deref(),
        Some("the API|Prod")
    );
    for other in ["实现", "deployed x to y", "deploy  to y"] {
        assert_eq!(
            chinese.matches(other).or(english.matches(other)),
            None,
            "{other}"
        );
    }
}
