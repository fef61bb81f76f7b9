//! Skills with `extends`, which harden another without a fork.

use skillrun_testkit::*;

use crate::project;

const BASE: &str = "
    ---
    allowed-tools: Bash, Write
    ---
    Notes keep {{braces}}, and the tools are in ${CLAUDE_SKILL_DIR}.
    ## Steps
    1. Write the notes
    2. Announce them
";

const OVERLAY: &str = r#"
    ---
    extends: acme:notes
    ---
    ## Write the notes
    ```step
    verify `test -s NOTES.md`
    ```
    ## 2. announce them
    ```step
    approve "Announce?"
    ```
"#;

fn overlaid(overlay: &str) -> Project {
    project()
        .file("acme/.claude-plugin/plugin.json", r#"{"name": "acme"}"#)
        .file("acme/skills/notes/SKILL.md", BASE)
        .skill("notes", overlay)
}

#[test]
fn its_blocks_bind_the_skills_steps_also_after_a_resume() {
    let model = ModelServer::script([
        done("Not really."),
        write("NOTES.md", "v2").and(done("Written.")),
        done("Announced."),
    ]);
    let project = overlaid(OVERLAY).model(&model);
    project.run("run notes for v2 --plugin-dir acme").exits(3);
    model
        .request(0)
        .has("{{braces}}")
        .has("acme/skills/notes")
        .has("ARGUMENTS: for v2");
    model.request(1).latest_has("test -s NOTES.md");
    project.remove(".claude/skills/notes/SKILL.md");
    project.run("resume --approve announce_them").passes();
    assert_eq!(model.unused(), 0);
}

#[test]
fn a_title_that_no_longer_matches_is_an_error_in_the_overlay() {
    overlaid(&OVERLAY.replace("Write the notes", "Write the note"))
        .run("run notes --plugin-dir acme")
        .exits(2)
        .has("no step called \"Write the note\"")
        .has(".claude/skills/notes/SKILL.md:4")
        .has("did you mean `Write the notes`?");
}

#[test]
fn a_missing_skill_or_a_circle_is_an_error() {
    let project = project()
        .skill("a", "---\nextends: b\n---\n")
        .skill("b", "---\nextends: a\n---\n")
        .skill("c", "---\nextends: gone\n---\n");
    project.run("run a").exits(2).has("no skill `a` to extend");
    project
        .run("run c")
        .exits(2)
        .has("no skill `gone` to extend");
}

#[test]
fn it_can_only_tighten() {
    let base = "## Fix\nFix it.\n```step\nwrites \"src/**\"\nverify judge(\"It is fixed\")\n```\n";
    for (front, body) in [
        ("", "## Fix\n```step\non fail continue\n```"),
        ("", "## Fix\n```step\nwhen false\n```"),
        ("", "## Fix\n```step\nrun `true`\n```"),
        ("", "## Fix\n```step\nwrites \"**\"\n```"),
        ("", "## Fix\n```step\ntools Bash\n```"),
        ("", "```skill\ndef judge(claim: string) = true\n```"),
        ("allowed-tools: Bash\n", ""),
    ] {
        let overlay = format!("---\nextends: fix\n{front}---\n{body}\n");
        let project = project().skill("fix", base).skill("mine", &overlay);
        project.run("run mine").exits(2).has("loosens");
    }
}

#[test]
fn what_the_plain_skill_was_held_to_still_holds() {
    let base = "## Steps\n1. Confirm that the branch is main\n2. Ship\n## Definition of done\n- It is live\n";
    let overlay = "---\nextends: ship\n---\n## Confirm that the branch is main\n```step\nverify `true`\n```\n```exit\nverify `true`\n```\n";
    for unmet in ["Whatever the step says", "It is live"] {
        let model = ModelServer::with(move |request| match request.is_judge() {
            true => verdict(!request.contains(unmet), "not so"),
            false => done("Done."),
        });
        let project = project().skill("ship", base).skill("mine", overlay);
        project.model(&model).run("run mine").exits(1).has("not so");
    }
}

#[test]
fn it_may_take_the_name_of_the_skill_that_it_shadows() {
    let overlay = "---\nextends: go\n---\n```exit\nverify `test -e wanted`\n```\n";
    let project = project()
        .home_file(
            ".claude/skills/go/SKILL.md",
            "## Go\n```step\nrun `touch went`\n```\n",
        )
        .skill("go", overlay);
    project
        .run("run go")
        .exits(1)
        .has("test -e wanted")
        .has("go/SKILL.md:5");
    assert!(project.exists("went"));
    project.run("harden go").exits(2).has("is an overlay");
}

#[test]
fn its_turn_limit_only_lowers_the_default() {
    let base = "---\nallowed-tools: Bash\n---\n## Fix\nFix it.\n```step\nverify `true`\n```\n";
    for (limit, reached) in [(5, 3), (2, 2)] {
        let model = ModelServer::with(|request| bash(&format!("echo {}", request.turn())));
        let overlay = format!("---\nextends: fix\n---\n```skill\nlimit turns {limit}\n```\n");
        let project = project().skill("fix", base).skill("mine", &overlay);
        let project = project.config("[limits]\nturns = 3").model(&model);
        project
            .run("run mine")
            .has(&format!("limit of {reached} turns"));
    }
}
