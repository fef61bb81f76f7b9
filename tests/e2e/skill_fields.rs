//! What the frontmatter's fields do in a run.

use skillrun_testkit::*;

use crate::{placeholders::prompt, project};

fn skill(front: &str) -> Project {
    project().skill(
        "go",
        &format!("---\n{front}\n---\n## Work\nDo the work.\n```step\nverify `true`\n```\n"),
    )
}

#[test]
fn allowed_tools_grant_and_restrict_even_beside_loose_yaml() {
    let model = ModelServer::script([
        bash("touch granted"),
        bash("mkdir refused"),
        write("refused.txt", "x"),
        done("ok"),
    ]);
    let project = skill(
        "description: Use when: asked\nargument-hint: [a] [b]\nallowed-tools: Read Bash(touch:*)",
    )
    .model(&model);
    project.run("run go").passes();
    assert!(
        project.exists("granted") && !project.exists("refused") && !project.exists("refused.txt")
    );
    assert!(!model.request(0).offers("Write"));
}

#[test]
fn disallowed_tools_win_over_any_grant() {
    let model = ModelServer::script([bash("touch granted"), bash("mkdir refused"), done("ok")]);
    let project = skill("allowed-tools: Bash\ndisallowed-tools: Bash(mkdir *)").model(&model);
    project.run("run go --allow Bash").passes();
    assert!(project.exists("granted") && !project.exists("refused"));
}

#[test]
fn model_chooses_the_model() {
    assert_eq!(
        prompt(skill("model: anthropic/named-model"), &[]).model,
        "named-model"
    );
    assert_eq!(
        prompt(skill("model: inherit"), &["--model", "anthropic/given"]).model,
        "given"
    );
}

#[test]
fn effort_reaches_the_model() {
    let effort =
        |front| prompt(skill(front), &["--model", "opus"]).json["output_config"]["effort"].clone();
    assert_eq!(
        [effort("effort: low"), effort("license: MIT")],
        [json!("low"), Value::Null]
    );
}

#[test]
fn a_fork_works_as_its_agent() {
    let model = ModelServer::script([write("made.txt", "x"), done("ok")]);
    let project = skill("context: fork\nagent: scout\nallowed-tools: Read, Write")
        .file(
            ".claude/agents/scout.md",
            "---\nname: scout\ntools: Read\n---\nYou scout.",
        )
        .model(&model);
    project.run("run go").passes();
    model.request(0).has("You scout.").has("Do the work.");
    assert!(!project.exists("made.txt"));
}

#[test]
fn a_skill_that_is_hidden_from_models_still_runs_by_name() {
    prompt(
        skill("disable-model-invocation: true\npaths: '*.none'\nmetadata: text\nversion: 3"),
        &[],
    )
    .has("Do the work.");
}

#[test]
fn the_model_is_told_the_skills_folder_and_may_read_it() {
    let project = project()
        .home_file(
            ".claude/skills/go/SKILL.md",
            "---\nallowed-tools: Read\n---\nFollow references/guide.md.",
        )
        .home_file(".claude/skills/go/references/guide.md", "the guide");
    let dir = project
        .home()
        .join(".claude/skills/go")
        .display()
        .to_string();
    let model = ModelServer::script([read(&format!("{dir}/references/guide.md")), done("ok")]);
    project.model(&model).run("run go").passes();
    model.request(0).has(&dir);
    model.request(1).latest_has("the guide");
}
