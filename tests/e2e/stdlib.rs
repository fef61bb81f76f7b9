//! The standard library's checks, each made to hold and to fail.

use skillrun_testkit::*;

use crate::project;

#[track_caller]
fn value(project: &Project, ty: &str, expr: &str) -> Value {
    project.write(
        "../probe.md",
        &format!("## Probe\n```step\noutput value: {ty} = {expr}\n```\n"),
    );
    project
        .run("run ../probe.md --format json")
        .passes()
        .step("probe")["outputs"]["value"]
        .clone()
}

#[track_caller]
fn holds(project: &Project, expr: &str) -> bool {
    value(project, "bool", expr) == true
}

#[test]
fn git_checks_follow_the_repository() {
    let project = project().file("a.txt", "a").git();
    project.write("HANDOFF.md", "left by another skill");
    assert!(holds(
        &project,
        r#"git.branch() == "main" and git.clean() and not git.pushed() and not git.has_tag("v1")"#
    ));

    project.sh("git init -q --bare ../origin && git remote add origin ../origin && git push -q origin main && git tag v1");
    assert!(holds(&project, r#"git.pushed() and git.has_tag("v1")"#));

    project.sh("git checkout -qb topic && echo b > 'b é.txt' && git add b* && git commit -qm 'feat: b' && echo c > c.txt");
    assert!(holds(
        &project,
        r#"not git.clean() and not git.pushed() and git.message_matches("^(feat|fix): ")"#
    ));
    assert_eq!(
        value(&project, "string", "git.head()"),
        project.sh("git rev-parse HEAD")
    );
    assert_eq!(
        value(&project, "[string]", "git.changed_files()"),
        json!(["c.txt"])
    );
    assert_eq!(
        value(&project, "[string]", r#"git.changed_files("main")"#),
        json!(["b é.txt", "c.txt"])
    );

    project.sh("git mv a.txt moved.txt && git tag v2 && git config column.ui always");
    assert!(holds(
        &project,
        r#""a.txt" in git.changed_files() and git.has_tag("v1")"#
    ));
}

#[test]
fn outside_a_repository_a_git_check_is_an_error() {
    let project = project().skill("s", "## Check\n```step\nverify not git.clean()\n```\n");
    project
        .run("run s")
        .exits(1)
        .stderr_has("git.clean() has no value");
}

#[test]
fn file_checks_find_what_they_name() {
    let project = project()
        .file("ok.json", "\u{feff}{\"a\": 1}")
        .file("bad.json", "{a}")
        .file("ok.yml", "a: 1\n---\nb: 2")
        .file("bad.yml", "a: [");
    assert!(holds(
        &project,
        r#"file.valid_json("ok.json") and not file.valid_json("bad.json")"#
    ));
    assert!(holds(
        &project,
        r#"file.valid_yaml("ok.yml") and not file.valid_yaml("bad.yml")"#
    ));
    assert!(holds(
        &project,
        r#"file.contains("ok.yml", "b: 2") and not file.contains("ok.yml", "c")"#
    ));
    assert!(holds(
        &project,
        "file.no_conflict_markers() and file.no_secrets()"
    ));

    project.write("merge.txt", &format!("{} ours\n", "<".repeat(7)));
    project.write("deep/keys.txt", &format!("id = AKIA{}\n", "X".repeat(16)));
    assert!(holds(
        &project,
        "not file.no_conflict_markers() and not file.no_secrets()"
    ));
    project.write(".gitignore", "deep/\n");
    assert!(holds(&project, "file.no_secrets()"));

    project.sh("git init -q && mv merge.txt deep");
    let both = "[file.no_conflict_markers(), file.no_secrets()]";
    assert_eq!(value(&project, "[bool]", both), json!([true, true]));
    project.sh("git add --force deep");
    assert_eq!(value(&project, "[bool]", both), json!([false, false]));
}

#[test]
fn http_checks_read_the_status_and_the_body() {
    let server = WebServer::start(|request| match request.path.as_str() {
        "/health" => Page::new(200, "text/plain", "all well\n"),
        _ => Page::new(503, "text/plain", "down"),
    });
    let project = project();
    let url = server.url();
    assert!(holds(
        &project,
        &format!(r#"http.status("{url}/health") == 200 and http.status("{url}/other") == 503"#)
    ));
    assert_eq!(
        value(&project, "string", &format!(r#"http.body("{url}/health")"#)),
        "all well"
    );
}

#[test]
fn project_commands_come_from_the_configuration_or_the_kind_of_repository() {
    let package = ("package.json", r#"{"scripts": {"test": "x"}}"#);
    let kinds: [(&[_], _, _); 8] = [
        (&[("Cargo.toml", "")], "cargo test", "**/tests/**"),
        (
            &[package, ("package-lock.json", "")],
            "npm test",
            "**/*.test.*",
        ),
        (
            &[package, ("pnpm-lock.yaml", "")],
            "pnpm run test",
            "**/*.test.*",
        ),
        (
            &[package, ("yarn.lock", "")],
            "yarn run test",
            "**/*.spec.*",
        ),
        (
            &[("pyproject.toml", "")],
            "python3 -m pytest",
            "**/test_*.py",
        ),
        (
            &[("go.mod", ""), ("Makefile", "build:\n\ttrue\n")],
            "go test ./...",
            "**/*_test.go",
        ),
        (
            &[("Makefile", "X := 1\ncheck test: all\n\ttrue\n")],
            "make test",
            "tests/**",
        ),
        (
            &[
                ("Cargo.toml", ""),
                (
                    "skillrun.toml",
                    "[commands]\ntest = 'just t'\n[paths]\ntests = ['t/**']",
                ),
            ],
            "just t",
            "t/**",
        ),
    ];
    for (files, command, glob) in kinds {
        let project = files
            .iter()
            .fold(project(), |project, (path, text)| project.file(path, text));
        project.write_skill("s", "## Test\n```step\nrun project.test()\n```\n");
        assert_eq!(
            project.run("run s --dry-run --format json").json()["steps"][0]["run"],
            json!([command])
        );
        assert!(holds(
            &project,
            &format!(r#""{glob}" in project.tests() and not project.has("deploy")"#)
        ));
    }
}

#[test]
fn a_missing_project_command_names_the_line_to_add() {
    let project = project()
        .file("package.json", "{}")
        .skill("s", "## Lint\n```step\nverify project.lint()\n```\n");
    project
        .run("run s")
        .exits(2)
        .stderr_has("add `lint = \"…\"` under [commands] in skillrun.toml");
}

#[test]
fn inline_tests_change_with_the_tests_and_not_with_the_code() {
    let source = "fn one() -> u8 {\n    1\n}\n\n#[cfg(test)]\nmod tests {\n    #[test]\n    fn it_is_one() {\n        assert_eq!(super::one(), 1);\n    }\n}\n\nfn last() {}\n";
    let project = project();
    let hash = |text: &str| {
        project.write("src/lib.rs", text);
        value(&project, "string", "project.inline_tests()")
    };
    let before = hash(source);
    assert_eq!(
        before,
        hash(&format!(
            "#[derive(Debug)]\nstruct New;\n{}fn more() {{}}\n",
            source.replace("    1\n", "    0 + 1\n")
        ))
    );
    for (old, new) in [
        ("one(), 1", "one(), 2"),
        ("    #[test]", "    #[ignore]\n    #[test]"),
        ("#[cfg(test)]", "#[cfg(any())]\n#[cfg(test)]"),
    ] {
        assert_ne!(before, hash(&source.replace(old, new)), "{new}");
    }
}

#[test]
fn only_the_settings_in_a_manifest_change_their_hash() {
    let hash = |file: &str, text: &str| {
        let skill = "## A\n```step\nverify true\n```\n```exit\noutput hash: string = project.inline_settings()\n```\n";
        project()
            .skill("s", skill)
            .file(file, text)
            .run("run s")
            .passes()
            .stdout
    };
    let none = hash("notes", "");
    assert_eq!(
        none,
        hash(
            "pyproject.toml",
            "[project.optional-dependencies]\ntest = ['pytest']\n"
        )
    );
    assert_eq!(
        none,
        hash(
            "package.json",
            "{\n  \"devDependencies\": {\n    \"jest\": \"30\"\n  }\n}\n"
        )
    );
    assert_ne!(none, hash("Cargo.toml", "[lib]\ntest = false\n"));
    let package = |rest: &str| format!("{{\n  \"jest\": {{\n    \"bail\": 1\n  }}{rest}\n}}\n");
    assert_ne!(none, hash("package.json", &package("")));
    assert_eq!(
        hash("package.json", &package("")),
        hash("package.json", &package(",\n  \"name\": \"a\""))
    );
}
