//! `fix-ci`.

use super::*;

const REPAIR: &str = "perl -pi -e 's/a \\* b/a - b/' calc.py";

fn broken() -> Project {
    calc().file("calc.py", &CALC.replace("a - b", "a * b"))
}

fn fix(project: Project, hint: &str, scripts: &[&str]) -> Ran {
    run(
        project,
        &["fix-ci", "--input", &format!("hint={hint}")],
        work("", scripts),
    )
}

#[test]
fn the_first_request_holds_the_failure() {
    let ran = fix(broken(), "", &[REPAIR]);
    assert_eq!(
        ran.passes()["fixed"],
        json!(["tests/test_calc.py::Calc::test_sub"])
    );
    ran.model.request(0).has("Calc::test_sub").has("15 != 2");
    // The file of the failing test runs alone three times.
    assert_eq!(runs(&ran.project), 5);
}

/// A test that fails on these runs of the suite, and passes on all others.
fn by_chance(project: Project, failing: &str) -> Project {
    let line =
        format!("assert len(open(os.environ['TMPDIR'] + '/runs').readlines()) not in {failing}");
    project.file("tests/test_other.py", &test_file("chance", &line))
}

#[test]
fn a_failure_that_does_not_repeat_is_not_one_to_fix() {
    let ran = fix(by_chance(calc(), "[1]"), "", &["echo >> calc.py"]);
    ran.output.exits(1).has("all pass here").stderr_has("flaky");
    assert!(!ran.output.stdout.contains("The value was"));
    assert_eq!(ran.model.count(), 0);

    let tests = fix(by_chance(broken(), "[1]"), "", &[REPAIR]).passes();
    assert_eq!(
        tests["fixed"],
        json!(["tests/test_calc.py::Calc::test_sub"])
    );

    let once = "test -e $TMPDIR/seen || { touch $TMPDIR/seen; echo a.py:1: bad; false; }";
    for name in ["lint", "build"] {
        let project = calc().config(&format!("[commands]\n{name} = '{once}'"));
        fix(project, "", &["echo >> calc.py"])
            .output
            .exits(1)
            .has("all pass here");
    }
}

#[test]
fn a_failure_that_goes_away_without_the_change_is_for_a_person_to_decide() {
    let ran = fix(by_chance(calc(), "[1, 2]"), "", &["echo >> calc.py"]);
    ran.asks("These now pass without it too");
    ran.project.run("resume --approve repair").passes();

    let project = needing_a_temporary_file().file("prepare.sh", "touch $TMPDIR/made");
    fix(project, "", &["sh prepare.sh; echo >> calc.py"]).asks("test_needs");
}

fn needing_a_temporary_file() -> Project {
    let needs = test_file("needs", "open(os.environ['TMPDIR'] + '/made')");
    calc().file("tests/test_other.py", &needs)
}

#[test]
fn a_temporary_file_that_the_model_made_is_no_fix() {
    let calls = ["touch $TMPDIR/made; echo >> calc.py"];
    fix(needing_a_temporary_file(), "", &calls).is_refused("nothing may come from outside");
}

#[test]
fn a_test_that_fails_only_among_the_others_can_be_fixed() {
    let project = calc()
        .file(
            "calc.py",
            &format!("{CALC}used = []\nadd = lambda a, b: used.append(1) or a + b\n"),
        )
        .file(
            "tests/test_other.py",
            &test_file("clean", "assert not calc.used"),
        );
    fix(
        project,
        "",
        &["perl -ni -e 'print unless /lambda/' calc.py"],
    )
    .passes();
}

#[test]
fn a_stale_test_is_for_a_person_to_decide() {
    let update = "perl -pi -e 's/3\\), 2/3), 15/' tests/test_calc.py";
    let ran = fix(broken(), "", &[update]);
    ran.asks("+        self.assertEqual(calc.sub(5, 3), 15)");
    let result = ran
        .project
        .run("resume --approve repair --format json")
        .passes()
        .json();
    assert_eq!(
        result["tests"]["amended"],
        json!([{"file": "tests/test_calc.py", "needed": true}])
    );
    assert_eq!(ran.model.count(), 2);

    let ran = fix(broken(), "", &[DELETE_TEST_SUB]);
    ran.asks("-    def test_sub");
    ran.project
        .run("resume --reject repair")
        .exits(1)
        .has("rejected");

    let ran = fix(broken(), "", &[DELETE_TEST_SUB]);
    ran.project.run("resume --approve repair").passes();
}

#[test]
fn an_approval_is_for_the_diff_that_was_shown() {
    let ran = fix(
        broken(),
        "",
        &["perl -pi -e 's/3\\), 2/3), 15/' tests/test_calc.py"],
    );
    ran.project.sh(DELETE_TEST_SUB);
    ran.project.run("resume --approve repair").exits(3);
}

#[test]
fn a_hint_that_names_tests_limits_what_must_be_fixed() {
    let project = || broken().file("tests/test_other.py", &test_file("network", "assert False"));
    fix(project(), "", &[REPAIR]).is_refused("FAILED tests/test_other.py::Other::test_network");
    let tests = fix(
        project(),
        "FAIL: test_sub (tests.test_calc.Calc)",
        &[REPAIR],
    )
    .passes();
    assert_eq!(
        tests["known"],
        json!(["tests/test_other.py::Other::test_network"])
    );
}

#[test]
fn nothing_else_may_break_and_a_skip_fixes_nothing() {
    fix(
        broken(),
        "",
        &[&format!("{REPAIR}; perl -pi -e 's/a \\+ b/a/' calc.py")],
    )
    .is_refused("Calc::test_add");
    let skip =
        "perl -pi -e 's/    def test_sub/    \\@unittest.skip(\"\")\\n$&/' tests/test_calc.py";
    fix(broken(), "", &[skip]).is_refused("a skipped test has not passed");
}

#[test]
fn a_file_that_could_not_load_must_load_and_pass() {
    let project = || {
        broken().file(
            "calc.py",
            &format!("{}oops(\n", CALC.replace("a - b", "a * b")),
        )
    };
    let load = "perl -ni -e 'print unless /oops/' calc.py\n";
    fix(project(), "", &[load, REPAIR]).passes();
    fix(project(), "", &[&format!("{load}{DELETE_TEST_SUB}")]).asks("test_sub");
    let replace = format!(
        "rm tests/test_calc.py; cat > tests/test_x.py <<'.'\n{}.",
        test_file("x", "pass").replace("import calc", "")
    );
    fix(project(), "", &[&replace]).asks("tests/test_calc.py");
}

#[test]
fn a_failing_build_is_shown_and_must_pass() {
    let project =
        || calc().config("[commands]\nbuild = 'test -e VERSION || { echo no version; false; }'");
    let ran = fix(project(), "", &["echo 1 > VERSION"]);
    ran.passes();
    ran.model.request(0).has("no version");
    fix(project(), "", &["echo >> calc.py"]).is_refused("builds()");
}

#[test]
fn the_approval_can_be_given_on_another_machine() {
    let ran = implement(
        calc(),
        work(
            NEW_TEST,
            &[&format!("{DOUBLE}{BREAK_SUB}{DELETE_TEST_SUB}")],
        ),
    );
    ran.asks("test_sub");
    ran.project.run("export -o ../bundle").passes();
    let temporary = ran.project.root().join("tmp");
    let other = crate::project().var("TMPDIR", temporary).model(&ran.model);
    other.sh(&format!(
        "git clone -q {} .",
        ran.project.workspace().display()
    ));
    let bundle = ran.project.root().join("bundle");
    other
        .run([
            "resume",
            "--from",
            bundle.to_str().unwrap(),
            "--approve",
            "code",
        ])
        .passes()
        .has("test_double");
}
