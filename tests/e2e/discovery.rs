//! Where skills are found, which one a name leads to, and `skillrun list`.

use skillrun_testkit::*;

use crate::{plugins::stamp_skill, project};

/// Which skill the words lead to.
#[track_caller]
fn stamped(project: &Project, args: impl Args) -> String {
    project.run(args).passes();
    project.read("stamp.txt").trim().to_owned()
}

fn with_front(front: &str, word: &str) -> String {
    format!("---\n{front}\n---\n{}", stamp_skill(word))
}

fn rows(project: &Project, name: &str) -> Vec<Value> {
    let skills = project.run("list --format json").passes().json();
    skills
        .as_array()
        .unwrap()
        .iter()
        .filter(|skill| skill["name"] == name)
        .cloned()
        .collect()
}

#[test]
fn each_place_shadows_the_later_ones() {
    let places = [
        ".claude/skills/go/SKILL.md",
        ".claude/skills/go.md",
        ".claude/commands/go.md",
        ".agents/skills/go/SKILL.md",
        "../home/.claude/skills/go/skill.md",
        "../home/.claude/commands/go.md",
        "../home/.agents/skills/go/SKILL.md",
        "ops/skills/go/SKILL.md",
    ];
    let project = places.iter().fold(project(), |project, place| {
        project.file(place, &stamp_skill(place))
    });
    let listed = rows(&project, "go");
    assert_eq!(listed.len(), 7);
    assert!(
        listed[0]["shadowed_by"].is_null()
            && listed[1..]
                .iter()
                .all(|skill| skill["shadowed_by"] == listed[0]["path"])
    );
    project
        .run("list")
        .passes()
        .stdout_has("(shadowed by .claude/skills/go/SKILL.md)");

    assert_eq!(stamped(&project, "run ops:go --plugin-dir ops"), places[7]);
    assert_eq!(stamped(&project, "run go --no-project-config"), places[4]);
    for place in places {
        assert_eq!(stamped(&project, "run /go --plugin-dir ops"), place);
        project.remove(place);
    }
}

#[test]
fn folders_above_count_up_to_the_repositorys_top() {
    let project = project()
        .skill("go", &stamp_skill("top"))
        .file("../.claude/skills/beyond/SKILL.md", &stamp_skill("beyond"))
        .file("web/.claude/skills/own/SKILL.md", &stamp_skill("own"))
        .git();
    project.run("-C web run go").passes();
    assert_eq!(project.read("web/stamp.txt"), "top\n");
    project.run("-C web run beyond").exits(2);

    assert_eq!(stamped(&project, "run web:own"), "own");
    assert_eq!(rows(&project, "web:own").len(), 1);
    assert_eq!(stamped(&project, "run beyond --add-dir .."), "beyond");
}

#[test]
fn a_skill_has_several_spellings() {
    let project = project()
        .skill("folder", &with_front("name: label", "folder"))
        .file(".claude/commands/db/migrate.md", &stamp_skill("nested"))
        .file("docs/my sop.md", &stamp_skill("file"))
        .skill("部署", &stamp_skill("chinese"));
    for (written, word) in [
        ("folder", "folder"),
        ("db:migrate", "nested"),
        ("label", "folder"),
        ("migrate", "nested"),
        (".claude/skills/folder/", "folder"),
        ("docs/my sop.md", "file"),
        ("/部署", "chinese"),
    ] {
        assert_eq!(stamped(&project, ["run", written]), word, "{written}");
    }
    project
        .run("run foldr")
        .exits(2)
        .stderr_has("Did you mean `folder`?");
}

#[test]
fn a_short_name_that_two_plugins_have_is_not_guessed() {
    let project = project()
        .file("a/skills/go/SKILL.md", &stamp_skill("a"))
        .file("b/commands/go.md", &stamp_skill("b"))
        .file(
            "b/skills/folder/SKILL.md",
            &with_front("name: label", "label"),
        );
    project
        .run("run go --plugin-dir a --plugin-dir b")
        .exits(2)
        .stderr_has("a:go or b:go");
    assert_eq!(stamped(&project, "run b:label --plugin-dir b"), "label");
}

#[test]
fn a_plugins_skill_uses_its_own_plugin_first() {
    let project = project()
        .skill("inner", &stamp_skill("project"))
        .file("ops/skills/inner/SKILL.md", &stamp_skill("plugin"))
        .file(
            "ops/skills/outer/SKILL.md",
            "## Call\n```step\nuse inner()\n```\n",
        );
    assert_eq!(stamped(&project, "run outer --plugin-dir ops"), "plugin");
}

#[test]
fn a_linked_folder_is_one_skill() {
    let project = project().file(".agents/skills/go/SKILL.md", &stamp_skill("go"));
    project.sh("mkdir .claude && ln -s ../.agents/skills .claude/skills");
    assert_eq!(rows(&project, "go").len(), 1);
    assert_eq!(stamped(&project, "run go"), "go");
}

#[test]
fn a_broken_skill_is_listed_and_never_replaced_by_a_weaker_one() {
    let project = project()
        .skill("go", &with_front("allowed_tools: Read", "project"))
        .home_file(".claude/skills/go/SKILL.md", &stamp_skill("user"))
        .skill("other", &stamp_skill("other"));
    project.write_bytes(".claude/commands/bytes.md", b"\xff\xfe#\0");
    project
        .run("list")
        .passes()
        .stdout_has("SKILL.md:2:")
        .stdout_has("not UTF-8");
    project.run("run go").exits(2).stderr_has("allowed-tools");
    assert_eq!(stamped(&project, "run other"), "other");
}

#[test]
fn listing_runs_nothing_and_passes_on_no_escape() {
    let project = project().skill(
        "go",
        "---\ndescription: \"red \\e]0;title\\a\"\nargument-hint: [env] [tag]\n---\n!`touch ran`",
    );
    project.run("list").passes().stdout_has("red").lacks("\x1b");
    assert_eq!(rows(&project, "go")[0]["argument_hint"], "[env] [tag]");
    assert!(!project.exists("ran"));
}

#[test]
fn settings_and_frontmatter_can_keep_a_skill_from_people() {
    let project = project()
        .skill("off", &stamp_skill("off"))
        .skill("inner", &with_front("user-invocable: false", "inner"))
        .skill("outer", "## Call\n```step\nuse inner()\n```\n")
        .settings(json!({"skillOverrides": {"off": "off"}}));
    project.run("run off").exits(2).stderr_has("skillOverrides");
    project
        .run("run inner")
        .exits(2)
        .stderr_has("user-invocable");
    project.run("list").passes().stdout_has("turned off");
    assert_eq!(stamped(&project, "run outer"), "inner");
}

#[test]
fn a_trigger_fills_the_inputs_with_no_model() {
    let skill = |triggers: &str, word: &str| {
        format!(
            "---\ntriggers: {triggers}\n---\n```skill\ninput thing: string\n```\n{}",
            stamp_skill(&format!("{word} {{{{thing}}}}"))
        )
    };
    let project = project()
        .skill(
            "build",
            &skill(
                r#"["make {thing}", "构建{thing}", "build me {thing}"]"#,
                "build",
            ),
        )
        .skill("quick", &skill(r#"["make {thing} quickly"]"#, "quick"))
        .skill("wipe", &skill(r#"["remove {thing}"]"#, "wipe"))
        .skill("drop", &skill(r#"["remove {thing}"]"#, "drop"));
    assert_eq!(
        stamped(&project, ["run", "Make the site"]),
        "build the site"
    );
    assert_eq!(
        stamped(&project, "run make the site quickly"),
        "quick the site"
    );
    assert_eq!(stamped(&project, "run 构建登录"), "build 登录");
    assert_eq!(stamped(&project, "run build me docs"), "build docs");
    assert_eq!(stamped(&project, ["run", "/build 'a b'"]), "build a b");
    project
        .run("run remove it")
        .exits(2)
        .stderr_has("drop or wipe");
}

#[test]
fn hooks_fire_alike_wherever_a_skill_is_and_however_it_starts() {
    let skill = with_front(
        "triggers: [stamp it now]\nhooks:\n  PreToolUse:\n    - matcher: Bash\n      hooks:\n        - {type: command, command: echo pre >> trace}\n  \
         Stop:\n    - hooks:\n        - {type: command, command: echo stop >> trace}",
        "go",
    );
    for place in [".claude", "../home/.claude", "ops"] {
        for words in ["go", "stamp it now"] {
            let project = project().file(format!("{place}/skills/go/SKILL.md"), &skill);
            if place == "ops" {
                project.run("plugin add ./ops --yes").passes();
            }
            project.run(["run", words]).passes();
            assert_eq!(project.read("trace"), "pre\nstop\n", "{place}, {words}");
        }
    }
}
