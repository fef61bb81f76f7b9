//! A project's commands are found as its developers run them.

use super::*;

/// The command of that name, on a machine with just these programs beyond the usual.
#[track_caller]
fn command(name: &str, files: &[(&str, &str)], programs: &[&str]) -> String {
    let project = files
        .iter()
        .fold(crate::project(), |project, (path, text)| {
            project.file(path, text)
        });
    let project = programs.iter().fold(project, |project, name| {
        project.script(format!("../bin/{name}"), "")
    });
    let bin = project.root().join("bin");
    let project = project
        .var("PATH", bin)
        .skill("s", &format!("## A\n```step\nrun project.{name}()\n```\n"));
    let plan = project.run("run s --dry-run --format json").passes().json();
    plan["steps"][0]["run"][0].as_str().unwrap().into()
}

#[test]
fn python_runs_in_the_project_s_environment() {
    let pyproject = ("pyproject.toml", "[tool.ruff.lint]\n");
    let venv = [
        pyproject,
        (".venv/pyvenv.cfg", ""),
        (".venv/bin/pytest", ""),
        (".venv/bin/ruff", ""),
    ];
    let locked = [&venv[..], &[("uv.lock", "name = \"ruff\"")]].concat();
    assert_eq!(command("test", &venv, &[]), ".venv/bin/python -m pytest");
    assert_eq!(
        command("lint", &venv, &[]),
        ".venv/bin/ruff check --no-fix ."
    );
    assert_eq!(command("test", &locked, &["uv"]), "uv run pytest");
    assert_eq!(
        command("lint", &locked, &["uv"]),
        "uv run ruff check --no-fix ."
    );
    assert_eq!(command("test", &locked, &[]), ".venv/bin/python -m pytest");
    assert_eq!(
        command("test", &[pyproject, ("poetry.lock", "")], &["poetry"]),
        "poetry run pytest"
    );
    assert_eq!(
        command("test", &[("tests/test_a.py", "import unittest")], &[]),
        "python3 -m unittest discover -s tests"
    );
    let make = [&venv[..], &[("Makefile", "test:\n\tpytest\n")]].concat();
    assert_eq!(
        command("test", &make, &["make"]),
        "PATH=\"$PWD/.venv/bin:$PATH\" make test"
    );
}

#[test]
fn workspaces_and_justfiles_are_understood() {
    let just = [
        (
            "justfile",
            "x := 'test: y'\n\ntest *args: build\n    cargo test\n",
        ),
        ("Cargo.toml", ""),
    ];
    assert_eq!(command("test", &just, &["just", "cargo"]), "just test");
    assert_eq!(command("test", &just, &["cargo"]), "cargo test");
    assert_eq!(
        command("test", &[("Cargo.toml", "[package]\n[workspace]\n")], &[]),
        "cargo test --workspace"
    );
    let npm = ("package.json", r#"{"workspaces": ["packages/*"]}"#);
    assert_eq!(
        command("test", &[npm], &[]),
        "npm test --workspaces --if-present"
    );
    let member = [
        ("package.json", r#"{"scripts": {"test": "x"}}"#),
        ("../pnpm-lock.yaml", ""),
        ("../.git/HEAD", ""),
    ];
    assert_eq!(command("test", &member, &["pnpm"]), "pnpm run test");
}

#[test]
fn a_tool_that_a_lock_file_implies_is_asked_for_by_name() {
    let project = calc().file("pyproject.toml", "").file("pdm.lock", "");
    let ran = implement(project, work(NEW_TEST, &[DOUBLE]));
    ran.output
        .exits(2)
        .has("pdm.lock says that this project uses `pdm`, which is not installed");
}
