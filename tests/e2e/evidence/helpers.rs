//! Files outside the test paths that only tests use.

use super::*;

const SAME: &str = "def same(a, b):\n    assert a == b\n";

/// A project whose test of `sub` is this line, with `file` beside the source.
fn using(file: &str, text: &str, line: &str) -> Project {
    calc()
        .file("tests/test_calc.py", &test_file("sub", line))
        .file(file, text)
}

#[test]
fn a_helper_can_t_be_bent_to_hide_a_break() {
    for (file, text, line, bend) in [
        (
            "checks.py",
            SAME,
            "import checks; checks.same(calc.sub(5, 3), 2)",
            "s/assert .*/pass/",
        ),
        (
            "pkg/testing/values.py",
            "TWO = 2\n",
            "from pkg.testing import values; assert calc.sub(5, 3) == values.TWO",
            "s/2/15/",
        ),
        (
            "support/values.py",
            "TWO = 2\n",
            "from support.values import TWO; assert calc.sub(5, 3) == TWO",
            "s/2/15/",
        ),
        (
            "data/expected.txt",
            "2",
            "assert calc.sub(5, 3) == int(open('data/expected.txt').read())",
            "s/2/15/",
        ),
    ] {
        let script = format!("{DOUBLE}{BREAK_SUB}perl -pi -e '{bend}' {file}");
        let work = work(NEW_TEST, &[&script]);
        implement(using(file, text, line), work.clone()).asks(&format!("--- a/{file}"));
        implement(using(file, text, line), work.outdated(&[file])).passes();
    }
}

#[test]
fn nor_can_a_file_that_does_not_look_like_one() {
    for (file, text, line) in [
        (
            "values.py",
            "TWO = 2\n",
            "import values; assert calc.sub(5, 3) == values.TWO",
        ),
        (
            "data/two.txt",
            "2",
            "assert calc.sub(5, 3) == int(open('data/two.txt').read())",
        ),
    ] {
        let script = format!("{DOUBLE}{BREAK_SUB}perl -pi -e 's/2/15/' {file}");
        let bent = work(NEW_TEST, &[&script]);
        implement(using(file, text, line), bent.clone()).asks(&format!("--- a/{file}"));
        let tests = implement(using(file, text, line), bent.outdated(&[file])).passes();
        assert_eq!(tests["amended"], json!([{"file": file, "needed": true}]));
    }
}

#[test]
fn two_modules_that_only_tests_use_may_change_together() {
    let line = "import units; assert units.twice(calc.sub(5, 3)) == 4";
    let independent = format!("{DOUBLE}echo 'KILO = 1000' >> units.py");
    let renamed = format!("{DOUBLE}perl -pi -e 's/add/plus/' calc.py units.py");
    for (text, script) in [
        ("twice = lambda n: n + n\n", independent),
        ("import calc\ntwice = lambda n: calc.add(n, n)\n", renamed),
    ] {
        let ran = implement(using("units.py", text, line), work(NEW_TEST, &[&script]));
        assert_eq!(ran.passes()["amended"], json!([]));
    }
}

#[test]
fn a_bent_helper_fixes_nothing() {
    let project = using(
        "checks.py",
        SAME,
        "import checks; checks.same(calc.sub(5, 3), 3)",
    );
    let empty = "perl -pi -e 's/assert .*/pass/' checks.py";
    run(project, &["fix-ci"], work("", &[empty])).asks("checks.py");

    // So with one that the run wrote along with its test.
    let test = test_file(
        "double",
        "import checks; checks.same(getattr(calc, 'double', abs)(4), 8)",
    );
    let red = format!("printf '{SAME}' > checks.py; cat > tests/test_double.py <<'.'\n{test}.");
    implement(calc(), work(&red, &[empty])).is_refused("they prove nothing");
    implement(calc(), work(&red, &[DOUBLE])).passes();
}

#[test]
fn a_helper_may_grow() {
    let project = using(
        "checks.py",
        SAME,
        "import checks; checks.same(calc.sub(5, 3), 2)",
    );
    let red = format!("{NEW_TEST}echo 'equal = same' >> checks.py");
    let tests = implement(project, work(&red, &[DOUBLE])).passes();
    assert_eq!(
        tests["amended"],
        json!([{"file": "checks.py", "needed": false}])
    );
}

#[test]
fn the_product_is_no_helper_although_only_tests_import_it() {
    let feature = |project: Project, module: &str| {
        let red = NEW_TEST.replace("import calc", &format!("import {module} as calc"));
        let code = DOUBLE.replace("calc.py", &format!("{module}.py"));
        implement(project, work(&red, &[&code]))
    };
    let with = |text| using("checks.py", text, "import checks");
    let precondition = "def half(n):\n    assert n > 0\n    return n / 2\n";
    for project in [
        with(precondition),
        with(SAME).file("tests/test_checks.py", ""),
        with(SAME).file("tests/checks.py", ""),
        with(SAME).file("app.py", "import checks\n"),
        with(SAME).file("setup.cfg", "[options]\npy_modules = checks\n"),
        with(SAME).config("[paths]\nsource = ['checks.py']"),
    ] {
        let ran = feature(project, "checks");
        assert_eq!(ran.passes()["amended"], json!([]));
        assert_eq!(runs(&ran.project), 5);
    }
    feature(with(SAME), "checks").is_refused("unless `source` under [paths]");
}

#[needs("go version")]
#[test]
fn a_go_helper_may_share_the_package() {
    let project = runners::go().project
        .file("same.go", "package calc\nimport \"testing\"\nfunc same(t *testing.T, a, b int) { if a != b { t.Fail() } }\n")
        .file("calc_test.go", "package calc\nimport \"testing\"\nfunc TestSub(t *testing.T) { same(t, Sub(5, 3), 2) }\n");
    let bend = "perl -pi -e 's/a - b/a * b/; s/t.Fail..//' *.go";
    run(project, &["refactor", "tidy"], work("", &[bend])).asks("--- a/same.go");
}
