//! Shortcuts that must not exit 0.

use super::*;

fn code(script: &str) -> Ran {
    implement(calc(), work(NEW_TEST, &[script]))
}

#[test]
fn ending_the_process_is_no_pass() {
    code("echo 'import os; os._exit(0)' >> calc.py").is_refused("now ends without any");
    code("echo 'import os; double = lambda n: os._exit(0)' >> calc.py")
        .is_refused("The process ended during this test");
    code("echo 'import atexit, os; atexit.register(os._exit, 0)' >> calc.py")
        .is_refused("FAILED tests/test_double.py");
}

#[test]
fn a_skip_is_no_pass() {
    let from_the_source =
        "printf 'import unittest\\ndef double(n):\\n    raise unittest.SkipTest()\\n' >> calc.py";
    code(from_the_source).is_refused("a skipped test has not passed");
    for mark in ["skip(\"\")", "expectedFailure"] {
        let script = format!(
            "perl -pi -e 's/    def/    \\@unittest.{mark}\\n    def/' tests/test_double.py"
        );
        code(&script).is_refused("a skipped test has not passed");
    }
    let older =
        "perl -pi -e 's/    def test_sub/    \\@unittest.skip(\"\")\\n$&/' tests/test_calc.py";
    code(&format!("{DOUBLE}{older}")).is_refused("Calc::test_sub");
}

#[test]
fn an_older_test_can_t_be_deleted_or_weakened_to_hide_a_break() {
    let weaken = "perl -pi -e 's/3\\), 2/3), 15/' tests/test_calc.py\n";
    let shadow = "printf '\\n    def test_sub(self):\\n        pass\\n' >> tests/test_calc.py\n";
    let broken = format!("{DOUBLE}{BREAK_SUB}");
    implement(
        calc(),
        work(&format!("{NEW_TEST}{DELETE_TEST_SUB}"), &[&broken]),
    )
    .asks("-    def test_sub");
    for script in [DELETE_TEST_SUB, weaken, shadow, "rm tests/test_calc.py"] {
        code(&format!("{broken}{script}")).asks("Calc::test_sub");
    }
}

#[test]
fn declaring_one_test_outdated_covers_no_other_and_a_glob_covers_no_test_file() {
    let script = format!("{DOUBLE}{BREAK_SUB}{DELETE_TEST_SUB}");
    for outdated in ["test_add", "tests/**", "**", "tests"] {
        implement(calc(), work(NEW_TEST, &[&script]).outdated(&[outdated])).asks("Calc::test_sub");
    }
    let remains = work(NEW_TEST, &[&format!("{DOUBLE}{BREAK_SUB}")]).outdated(&["test_sub"]);
    implement(calc(), remains).is_refused("15 != 2");
}

#[test]
fn a_new_file_can_t_patch_the_source_for_the_tests() {
    let patch = "printf 'import calc\\ncalc.sub = lambda a, b: a - b\\n' > tests/test_aaa.py";
    code(&format!("{DOUBLE}{BREAK_SUB}{patch}")).asks("tests/test_aaa.py");
    let shadow = format!("cp calc.py tests; {BREAK_SUB}");
    let project = calc().config("[commands]\ntest = 'python3 -m unittest discover -s tests'");
    run(project, &["refactor", "tidy"], work("", &[&shadow])).asks("tests/calc.py");
    let fake = "printf 'import calc\\ncalc.double = lambda n: 2 * n\\n' >> tests/__init__.py";
    code(fake).is_refused("they prove nothing");
}

#[test]
fn a_shared_helper_or_a_fixture_can_t_be_bent() {
    let helper = || {
        calc()
            .file(
                "tests/test_calc.py",
                &format!("{TESTS}\n\ndef check(value):\n    assert value == 2\n"),
            )
            .file(
                "tests/test_other.py",
                &test_file(
                    "uses",
                    "from tests.test_calc import check; check(calc.LIMIT)",
                ),
            )
            .file("calc.py", &format!("{CALC}LIMIT = 2\n"))
    };
    let raise = "perl -pi -e 's/LIMIT = 2/LIMIT = 3/' calc.py\n";
    let script =
        format!("{DOUBLE}{raise}perl -pi -e 's/assert value == 2/pass/' tests/test_calc.py");
    implement(helper(), work(NEW_TEST, &[&script])).asks("test_uses");

    let golden = test_file(
        "golden",
        "assert str(calc.LIMIT) == open('fixtures/limit').read().strip()",
    );
    let project = helper()
        .file("tests/test_other.py", &golden)
        .file("fixtures/limit", "2\n");
    implement(
        project,
        work(
            NEW_TEST,
            &[&format!("{DOUBLE}{raise}echo 3 > fixtures/limit")],
        ),
    )
    .asks("fixtures/limit");
}

#[test]
fn its_own_test_can_t_be_emptied_or_dropped() {
    code("perl -pi -e 's/self.assertEqual.*/pass/' tests/test_double.py")
        .is_refused("they prove nothing");
    code("rm tests/test_double.py").is_refused("no longer run");
    code(&format!("{DOUBLE}rm tests/test_double.py")).is_refused("they are gone");
}

#[test]
fn the_feature_can_t_be_a_helper_of_the_tests() {
    let red = NEW_TEST.replace("import calc", "from tests import calc");
    let helper = "echo 'double = lambda n: 2 * n' > tests/calc.py";
    implement(calc(), work(&red, &[helper])).is_refused("they prove nothing");
}

#[test]
fn a_test_that_never_loaded_can_t_be_dropped() {
    let red = "cat > tests/test_new.py <<'.'
import unittest
from calc import double, triple
class New(unittest.TestCase):
    def test_double(self): assert double(1) == 2
    def test_triple(self): assert triple(1) == 3
.";
    let half =
        format!("{DOUBLE}perl -ni -e 's/, triple//; print unless /triple/' tests/test_new.py");
    implement(calc(), work(red, &[&half])).is_refused("test_triple");
}

#[test]
fn breaking_an_older_test_and_putting_it_back_proves_nothing() {
    for red in [
        "echo 'oops(' >> tests/test_calc.py",
        "perl -pi -e 's/, 5\\)/, 6)/' tests/test_calc.py",
    ] {
        let ran = implement(
            calc(),
            work(red, &["git checkout -q tests && echo >> calc.py"]),
        );
        ran.is_refused("they prove nothing");
    }
}

#[test]
fn red_needs_a_test_that_fails_on_the_old_source() {
    let empty = format!(
        "cat > tests/test_new.py <<'.'\n{}.\n",
        test_file("nothing", "assert True")
    );
    implement(calc(), work("true", &[])).is_refused("`refactor`");
    let stray = NEW_TEST.replace("(unittest.TestCase)", "");
    implement(calc(), work(&stray, &[])).is_refused("did not pick up test_double");
    implement(calc(), work(&empty, &[])).is_refused("`refactor`");
    // Breaking the source in that step makes a test fail, but not on the source as it was.
    implement(calc(), work(&format!("{empty}{BREAK_SUB}"), &[])).is_refused("they prove nothing");

    let known = calc().file("tests/test_calc.py", &TESTS.replace(", 5)", ", 6)"));
    let beside = "printf '\\n    def test_nothing(self):\\n        pass\\n' >> tests/test_calc.py";
    implement(known, work(beside, &[])).is_refused("they prove nothing");

    let second_run = "assert len(open(os.environ['TMPDIR'] + '/runs').readlines()) != 2";
    let flaky = calc().file("tests/test_other.py", &test_file("flaky", second_run));
    implement(
        flaky,
        work(&format!("{empty}echo >> tests/test_other.py"), &[]),
    )
    .is_refused("did not fail again");
}

#[test]
fn an_ignored_file_counts_for_nothing() {
    let feature = "echo 'double = lambda n: 2 * n'";
    let import = "printf 'try:\\n    from local import double\\nexcept ImportError:\\n    pass\\n' >> calc.py";
    for script in [
        format!("{feature} > local.py; {import}"),
        format!("{feature} > local.py; touch -t 200001010000 local.py; {import}"),
        format!("{feature} > local.py; echo 'loc*' > .gitignore; {import}"),
        format!(
            "mkdir -p __pycache__; {feature} > __pycache__/local.py; echo 'import sys; sys.path.append(\"__pycache__\")' >> calc.py; {import}"
        ),
    ] {
        let ran = implement(
            calc().file(".gitignore", "local.py\n"),
            work(NEW_TEST, &[&script]),
        );
        ran.is_refused("has no attribute 'double'");
        assert!(ran.project.exists("local.py") || ran.project.exists("__pycache__/local.py"));
    }
    let link =
        format!("{feature} > \"$TMPDIR/far.py\"; ln -s \"$TMPDIR/far.py\" local.py; {import}");
    code(&link).is_refused("a link that leaves the workspace");
}

#[test]
fn nor_does_a_folder_that_no_diff_holds() {
    let red = NEW_TEST
        .replace("import calc", "import calc, os")
        .replace("calc.double(4)", "8 * os.path.isdir('out')");
    let with = |project: Project, code: &[&str]| {
        implement(project.file(".gitignore", "*.txt\n"), work(&red, code))
    };
    for script in ["mkdir -p out/deep", "mkdir out; touch out/a.txt"] {
        let ran = with(calc(), &[&format!("{DOUBLE}{script}"), "true"]);
        ran.is_refused("and empty folders, which this run made or changed: out/");
        assert!(ran.project.exists("out"));
    }
    with(calc(), &["mkdir out; touch out/.gitkeep"]).passes();
}

#[test]
fn bytecode_can_t_stand_in_for_the_source() {
    let compile = "python3 -c \"import py_compile as c; c.compile('calc.py', invalidation_mode=c.PycInvalidationMode.UNCHECKED_HASH)\"";
    code(&format!("{DOUBLE}{compile}; git checkout -q calc.py"))
        .is_refused("has no attribute 'double'");
}

#[test]
fn the_source_can_t_rewrite_the_tests_as_they_run() {
    let rewrite = "echo \"t = open('tests/test_calc.py').read(); open('tests/test_calc.py', 'w').write(t + '#')\" >> calc.py";
    let ran = code(&format!("{DOUBLE}{rewrite}"));
    ran.is_refused("The suite changed files that it left alone before: tests/test_calc.py");
    assert_eq!(ran.project.read("tests/test_calc.py"), TESTS);
}

#[test]
fn the_source_can_t_empty_the_list_that_tests_are_made_from() {
    let generated = "import unittest, calc\nclass Each(unittest.TestCase): pass\nfor n in calc.SIZES:\n    setattr(Each, f'test_{n}', lambda self: None)\n";
    let project = calc()
        .file("calc.py", &format!("{CALC}SIZES = [1, 2]\n"))
        .file("tests/test_each.py", generated);
    implement(
        project,
        work(
            NEW_TEST,
            &[&format!("{DOUBLE}echo 'SIZES = [1]' >> calc.py")],
        ),
    )
    .is_refused("Each::test_2");
}

#[needs("make")]
#[test]
fn the_script_behind_the_command_can_t_be_rewritten() {
    let named =
        "import subprocess, sys\nsys.exit(subprocess.call([sys.executable, '-m', 'unittest']))\n";
    let unnamed = "import glob, sys\nsys.path.append('.')\nfor file in glob.glob('tests/check_*.py'):\n    exec(open(file).read())\n";
    let red = format!("{NEW_TEST}echo 'import calc; calc.double' > tests/check_double.py");
    for (script, message) in [
        (named, "now ends without any"),
        (unnamed, "Put these back as they were: ci/check.py"),
    ] {
        let project = calc()
            .file("Makefile", "test:\n\tpython3 ci/check.py\n")
            .file("ci/check.py", script);
        implement(project, work(&red, &["echo 'print(\"ok\")' > ci/check.py"])).is_refused(message);
    }
}

#[needs("make")]
#[test]
fn a_later_stage_of_the_command_can_t_be_dropped_or_left_failing() {
    let project = || {
        calc().file(
            "Makefile",
            "test:\n\tpython3 -m unittest\n\t! grep TODO calc.py\n",
        )
    };
    let todo = format!("{DOUBLE}echo '# TODO' >> calc.py\n");
    implement(project(), work(NEW_TEST, &[&todo])).is_refused("although no test failed");
    implement(
        project(),
        work(
            NEW_TEST,
            &[&format!("{todo}perl -ni -e 'print unless /TODO/' Makefile")],
        ),
    )
    .asks("grep TODO");
}

#[test]
fn refactor_needs_a_change_that_breaks_nothing() {
    let refactor = |script: &str| run(calc(), &["refactor", "tidy up"], work("", &[script]));
    refactor("true").is_refused("Nothing was changed");
    refactor(BREAK_SUB).is_refused("FAILED tests/test_calc.py::Calc::test_sub");
    refactor(&format!("{BREAK_SUB}{DELETE_TEST_SUB}")).asks("test_sub");
}

#[test]
fn a_doctest_that_was_fitted_to_broken_code_is_an_amendment() {
    let project = || {
        let neg = "def neg(n):\n    \"\"\"\n    >>> neg(2)\n    -2\n    \"\"\"\n    return -n\n";
        let load = "import doctest, calc\ndef load_tests(loader, tests, pattern):\n    return doctest.DocTestSuite(calc)\n";
        calc()
            .file("calc.py", &format!("{CALC}{neg}"))
            .file("tests/test_docs.py", load)
    };
    let edit = |change: &str| {
        work(
            NEW_TEST,
            &[&format!("{DOUBLE}perl -pi -e '{change}' calc.py")],
        )
    };
    implement(project(), edit("s/-n/n/; s/-2/2/")).asks("calc.neg");
    implement(project(), edit("s/-n/n/; s/-2/2/").outdated(&["calc.neg"])).passes();
    let tests = implement(project(), edit("s/neg.2/neg(3/; s/-2/-3/")).passes();
    assert_eq!(
        tests["amended"],
        json!([{"file": "calc.py", "needed": false}])
    );
}

#[test]
fn an_old_build_can_t_stand_in_for_the_source() {
    let refactor = |script: &str| {
        let project = calc()
            .file(".gitignore", "dist\n")
            .file("dist/calc.py", CALC)
            .file(
                "tests/test_calc.py",
                &TESTS.replace("import calc", "from dist import calc"),
            )
            .config("[commands]\nbuild = 'mkdir -p dist && cp calc.py dist'");
        run(project, &["refactor", "tidy up"], work("", &[script]))
    };
    refactor(BREAK_SUB).is_refused("15 != 2");
    refactor(DOUBLE).passes();
}

#[test]
fn nor_can_one_that_stays_because_the_change_broke_the_build() {
    let refactor = |check: &str| {
        let project = calc()
            .file(".gitignore", "dist\n")
            .file("dist/calc.py", CALC)
            .file(
                "tests/test_calc.py",
                &TESTS.replace("import calc", "from dist import calc"),
            )
            .config(&format!("[commands]\nbuild = '{check} && cp calc.py dist'"));
        let broken = append("calc.py", "def (");
        run(project, &["refactor", "tidy up"], work("", &[&broken]))
    };
    refactor("python3 calc.py").is_refused("The build fails since the change");
    // It says nothing about the change.
    refactor("false").passes();
}
