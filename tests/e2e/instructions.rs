//! CLAUDE.md, AGENTS.md, their imports, rules and the memory index.

use skillrun_testkit::*;

use crate::{placeholders::prompt, project};

fn working() -> Project {
    project().skill("go", "Do the work.")
}

#[test]
fn layers_come_from_the_general_to_the_specific() {
    let project = working()
        .home_file(".claude/CLAUDE.md", "layer-user")
        .home_file(".claude/rules/style.md", "layer-user-rule")
        .file("../AGENTS.md", "layer-above")
        .file(
            "CLAUDE.md",
            "\u{feff}layer-project\r\n\r\n<!-- for people -->\r\n",
        )
        .file("AGENTS.md", "the same, for other agents")
        .file(".claude/CLAUDE.md", "layer-dot")
        .file("CLAUDE.local.md", "layer-local")
        .file(
            ".claude/rules/deep/tests.md",
            "---\ndescription: about tests\n---\nlayer-rule",
        );
    let request = prompt(project, &[]);
    request
        .lacks("for people")
        .lacks("for other agents")
        .lacks("about tests")
        .lacks("\r");
    let text = request.text();
    let layers: Vec<_> = text
        .lines()
        .filter_map(|line| line.strip_prefix("layer-"))
        .collect();
    assert_eq!(
        layers,
        [
            "user",
            "user-rule",
            "above",
            "project",
            "dot",
            "local",
            "rule"
        ]
    );
}

#[test]
fn imports_go_four_hops_and_never_in_a_circle() {
    let mut project = working()
        .file("CLAUDE.md", "See @docs/1.md. Not `@code.md`.")
        .file("code.md", "from code");
    for hop in 1..=5 {
        project = project.file(
            format!("docs/{hop}.md"),
            &format!("hop-{hop} @{}.md @../CLAUDE.md", hop + 1),
        );
    }
    let request = prompt(project, &[]);
    request.has("hop-4").lacks("hop-5").lacks("from code");
    assert_eq!(request.text().matches("See @docs/1.md").count(), 1);
}

#[test]
fn a_project_imports_nothing_from_outside_or_against_a_rule() {
    let model = ModelServer::always(done("ok"));
    let project = working()
        .file(
            "CLAUDE.md",
            "@~/key.txt @../home/key.txt @link.md @private.md @.git/config",
        )
        .file("private.md", "denied secret")
        .home_file("key.txt", "home secret")
        .home_file("mine.md", "my own import")
        .home_file(".claude/CLAUDE.md", "@~/mine.md")
        .settings(json!({"permissions": {"deny": ["Read(private.md)"]}}))
        .git()
        .model(&model);
    project.sh("ln -s ../home/key.txt link.md && ln -s ../home/key.txt CLAUDE.local.md && ln -s ../home/key.txt MEMORY.md");
    project
        .run("run go")
        .passes()
        .stderr_has("private.md is left out");
    model
        .request(0)
        .has("my own import")
        .lacks("home secret")
        .lacks("denied secret")
        .lacks("test@example.com");
}

#[test]
fn folder_files_and_path_rules_come_once_with_the_first_read() {
    let model = ModelServer::script([
        read("top.txt"),
        read("api/v1/a.rs"),
        read("api/v1/b.rs"),
        done("ok"),
    ]);
    let project = working()
        .file("api/AGENTS.md", "api advice")
        .file("web/CLAUDE.md", "web advice")
        .file(
            ".claude/rules/rust.md",
            "---\npaths: ['**/*.{rs,toml}']\n---\nrust advice",
        )
        .file("top.txt", "x")
        .file("api/v1/a.rs", "x")
        .file("api/v1/b.rs", "x")
        .model(&model);
    project.run("run go").passes();
    model.request(1).lacks("advice");
    model
        .request(2)
        .latest_has("api advice")
        .latest_has("rust advice");
    assert_eq!(model.request(3).text().matches("advice").count(), 2);
}

#[test]
fn files_can_be_excluded() {
    let project = working()
        .file("CLAUDE.md", "kept advice")
        .file(".claude/rules/other-team.md", "their advice")
        .settings(json!({"claudeMdExcludes": ["**/other-*.md"]}));
    prompt(project, &[])
        .has("kept advice")
        .lacks("their advice");

    let project = project_with_users_skill().file("CLAUDE.md", "project advice");
    prompt(project, &["--no-project-config"]).lacks("project advice");
}

fn project_with_users_skill() -> Project {
    project().home_file(".claude/skills/go/SKILL.md", "Do the work.")
}

#[test]
fn the_memory_index_is_read_within_its_limits() {
    let project = working();
    let name = project
        .workspace()
        .display()
        .to_string()
        .replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    let dir = project
        .home()
        .join(".claude/projects")
        .join(name)
        .join("memory");
    let index: String = (1..=201).map(|line| format!("- fact {line}.\n")).collect();
    let topic = dir.join("topic.md").display().to_string();
    let model = ModelServer::script([read(&topic), done("ok"), done("ok")]);
    let project = project
        .file(dir.join("MEMORY.md"), &index)
        .file(&topic, "a longer story")
        .model(&model);
    project.run("run go").passes();
    model
        .request(1)
        .has("fact 200.")
        .lacks("fact 201.")
        .latest_has("a longer story");

    project
        .settings(json!({"autoMemoryEnabled": false}))
        .run("run go")
        .passes();
    model.last().lacks("fact 1.");

    let long_line = format!("start {} end", "字".repeat(9_000));
    prompt(working().file("MEMORY.md", &long_line), &[])
        .has("start 字")
        .lacks("字 end");
}
