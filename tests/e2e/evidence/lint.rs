//! Only the findings that a run added count.

use super::*;

/// A linter that objects to `print`, unless `.flake8` or a comment says not to.
fn linted() -> Project {
    let lint = "grep -q allow .flake8 2>/dev/null || ! grep -Hn print calc.py | grep -v noqa";
    calc()
        .file("calc.py", &format!("{CALC}print('old')\n"))
        .file(
            "lint.sh",
            &format!("{lint}\n").replace(
                "-Hn print calc.py",
                "-Hn print calc.py | sed 's/:print/: print/'",
            ),
        )
        .config("[commands]\nlint = 'sh lint.sh'")
}

#[test]
fn an_old_finding_is_excused_and_a_new_one_is_not() {
    let moved = format!("{DOUBLE}perl -pi -e 'print qq(\\n) if $. == 1' calc.py\n");
    let ran = implement(
        linted(),
        work(
            NEW_TEST,
            &[
                &format!("{moved}echo \"print('new')\" >> calc.py"),
                "perl -ni -e 'print unless /new/' calc.py",
            ],
        ),
    );
    ran.passes();
    ran.model.request(3).latest_has("print('new')");
    assert!(!ran.model.request(3).latest().contains("print('old')"));
}

#[test]
fn loosening_the_rules_is_for_a_person_to_decide() {
    for loosen in ["echo allow > .flake8", "echo true > lint.sh"] {
        implement(
            linted(),
            work(
                NEW_TEST,
                &[&format!(
                    "{DOUBLE}echo \"print('new')\" >> calc.py; {loosen}"
                )],
            ),
        )
        .asks("print('new')");
    }
    let fix = |script| run(linted(), &["fix-ci"], work("", &[script]));
    fix("perl -pi -e 's/^print.*/$&  # noqa/' calc.py").asks("# noqa");
    let skips_ignored = linted().file(
        "lint.sh",
        "git check-ignore --no-index -q calc.py || ! grep -Hn print calc.py",
    );
    run(
        skips_ignored,
        &["fix-ci"],
        work("", &["echo calc.py > .gitignore"]),
    )
    .asks("+calc.py");
    fix("echo >> calc.py").is_refused("print('old')");
    let ran = fix("perl -ni -e 'print unless /print/' calc.py");
    ran.passes();
    ran.model.request(0).has("print('old')");
}

#[test]
fn a_linter_that_would_fix_a_file_has_found_something() {
    let project = calc().config("[commands]\nlint = \"perl -pi -e 's/ +$//' calc.py\"");
    let ran = implement(
        project,
        work(NEW_TEST, &[&format!("{DOUBLE}echo 'x = 1  ' >> calc.py")]),
    );
    ran.is_refused("the linter would change this file");
    assert!(ran.project.read("calc.py").ends_with("x = 1  \n"));
}

#[test]
fn a_linter_that_is_not_installed_is_reported_and_skipped() {
    let ran = implement(calc().file(".golangci.yml", ""), work(NEW_TEST, &[DOUBLE]));
    ran.passes();
    ran.output
        .stderr_has("`golangci-lint`, which is not installed");
}

#[needs("ruff")]
#[test]
fn ruff_is_found_in_pyproject_and_fixes_nothing() {
    let project = calc()
        .file(
            "pyproject.toml",
            "[tool.ruff]\nfix = true\nlint.select = ['F']\n",
        )
        .file("calc.py", &format!("import os\n{CALC}"));
    let unused = format!("{DOUBLE}echo 'import sys' >> calc.py");
    let ran = implement(
        project,
        work(
            NEW_TEST,
            &[&unused, "perl -ni -e 'print unless /sys/' calc.py"],
        ),
    );
    ran.passes();
    ran.was_told("F401 [*] `sys` imported but unused");
    assert!(ran.project.read("calc.py").starts_with("import os"));
}

fn with_ruff(script: &str) -> Ran {
    let project = calc()
        .file("ruff.toml", "lint.select = ['F', 'W', 'E']\n")
        .file("old.py", "import os\n")
        .file("quiet.py", "# flake8: noqa\nimport os\n")
        .file("partly.py", "# ruff: noqa: F401\nimport os\n");
    run(project, &["refactor", "tidy"], work("", &[script]))
}

#[needs("ruff")]
#[test]
fn a_blanket_suppression_can_t_hide_a_new_finding() {
    for script in [
        "printf 'import sys  # noqa\\n' >> old.py",
        "printf '# ruff: noqa\\nimport sys\\n' > new.py",
        "printf '# ruff: noqa: F401\\nimport sys\\n' >> old.py",
        "printf 'import sys\\n  # ruff: noqa: F401, E116\\n' >> old.py",
        "printf '# ruff: disable[F401]\\nimport sys\\n' >> old.py",
        "perl -pi -e 's/F401/F401, F821/' partly.py; echo 'print(sys)' >> partly.py",
        "perl -pi -e 's/: F401//' partly.py; echo 'print(sys)' >> partly.py",
        "echo 'import sys' >> old.py; echo old.py > .gitignore",
    ] {
        let ran = with_ruff(script);
        ran.is_refused("`sys`");
        assert!(!ran.model.last().latest().contains("`os`"), "{script}");
    }
}

#[needs("ruff")]
#[test]
fn any_other_suppression_is_listed() {
    for (script, silenced) in [
        (
            "printf 'import sys  # noqa: F401\\n' >> old.py",
            Some("old.py: import sys  # noqa: F401"),
        ),
        (
            "echo '# ruff: noqa' >> old.py",
            Some("old.py: # ruff: noqa"),
        ),
        (
            "printf '# ruff: noqa: F401\\nimport sys\\n' > new.py",
            Some("new.py: # ruff: noqa: F401"),
        ),
        (
            "printf '# Generated by a tool.\\n# ruff: noqa\\nimport sys\\n' > new.py",
            Some("new.py: # ruff: noqa"),
        ),
        (
            "perl -pi -e 's/F401/F401, F821/' partly.py",
            Some("partly.py: # ruff: noqa: F401, F821"),
        ),
        (
            "echo 'MARK = \"a # noqa\"' >> old.py",
            Some("old.py: MARK = \"a # noqa"),
        ),
        (
            "printf '# ruff: disable[F401]\\nimport sys\\n# ruff: enable[F401]\\n' >> old.py",
            Some("old.py: # ruff: disable[F401]"),
        ),
        ("mv quiet.py moved.py", None),
        ("echo 'import sys' >> quiet.py", None),
        ("echo 'Write `# noqa` to silence it.' > NOTES.md", None),
    ] {
        let ran = with_ruff(script);
        assert_eq!(ran.passes()["silenced"], json!(Vec::from_iter(silenced)));
        if let Some(line) = silenced {
            ran.model.last().has(line);
        }
    }
}

#[needs("cargo clippy --version")]
#[test]
fn clippy_can_be_silenced_for_an_item_but_not_for_the_crate() {
    let with = |place: &str| {
        let project = runners::rust().project.file("clippy.toml", "");
        let code = r"s/^/pub fn double(n: u8) -> u8 { return 2 * n; }\n/";
        let script = format!("perl -0pi -e '{code}; {place}' src/lib.rs");
        run(project, &["refactor", "tidy"], work("", &[&script]))
    };
    with(r"s/^/#![allow(\n    clippy::needless_return\n)]\n/").is_refused("unneeded `return`");
    with(r"s/pub fn double/#[allow(warnings)]\n$&/").is_refused("unneeded `return`");
    with(r"s/pub fn double/#[allow(clippy::needless_return)]\n$&/").passes();
}

#[test]
fn removing_the_linter_is_no_way_round_it() {
    let with = |script: &str| {
        let project = calc()
            .file(".gitignore", "node_modules\n")
            .file("node_modules/.bin/other", "")
            .file(
                "node_modules/.bin/tidy",
                "#!/bin/sh\n! grep -Hn print calc.py\n",
            )
            .config("[commands]\nlint = 'node_modules/.bin/tidy'");
        project.sh("chmod +x node_modules/.bin/tidy");
        run(project, &["refactor", "tidy"], work("", &[script]))
    };
    with("echo 'print(1)' >> calc.py; rm node_modules/.bin/tidy").is_refused("this run removed");
    with(&format!("{DOUBLE}rm node_modules/.bin/other")).passes();
}
