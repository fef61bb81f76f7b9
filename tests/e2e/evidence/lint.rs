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
