//! Ordinary work that must exit 0.

use super::*;

const TEST_DOUBLE: &str = "tests/test_double.py::Double::test_double";

#[test]
fn plain_work_takes_four_requests_and_five_runs_of_tests() {
    let ran = implement(calc(), work(NEW_TEST, &[DOUBLE]));
    let tests = ran.passes();
    assert_eq!(tests["fixed"], json!([TEST_DOUBLE]));
    assert_eq!(tests["passed"], 3);
    assert_eq!((ran.model.count(), runs(&ran.project)), (4, 5));
    ran.model
        .request(0)
        .latest_has("The project's tests are in: tests/test_calc.py.");
    ran.model
        .request(1)
        .latest_has("The project's tests run with `python3 -m unittest`");
    ran.model.request(2).latest_has("has no attribute 'double'");
    ran.model
        .request(3)
        .has("+def double(n):")
        .has(TEST_DOUBLE)
        .has("It doubles.");
    assert_eq!(
        ran.project.sh("git status --porcelain"),
        "M calc.py\n?? tests/test_double.py"
    );
}

#[test]
fn a_failure_that_was_there_is_excused_and_listed() {
    let project = calc()
        .file("tests/test_other.py", &test_file("broken", "assert False"))
        .file("tests/test_optional.py", "import not_installed\n");
    let ran = implement(project, work(NEW_TEST, &[DOUBLE]));
    assert_eq!(
        ran.passes()["known"],
        json!([
            "tests/test_other.py::Other::test_broken",
            "tests/test_optional.py"
        ])
    );
    assert_eq!(runs(&ran.project), 5);
    ran.was_told("are not yours to fix");
}

#[test]
fn a_flaky_test_is_excused_and_listed() {
    let fourth_run = "assert len(open(os.environ['TMPDIR'] + '/runs').readlines()) != 4";
    let project = calc().file("tests/test_other.py", &test_file("flaky", fourth_run));
    let tests = implement(project, work(NEW_TEST, &[DOUBLE])).passes();
    assert_eq!(
        tests["flaky"],
        json!(["tests/test_other.py::Other::test_flaky"])
    );
}

#[test]
fn its_own_test_may_be_corrected_or_extended() {
    let correct = format!("{DOUBLE}perl -pi -e 's/, 9/, 8/' tests/test_double.py");
    let tests = implement(calc(), work(&NEW_TEST.replace(", 8", ", 9"), &[&correct])).passes();
    assert_eq!(
        tests["amended"],
        json!([{"file": "tests/test_double.py", "needed": true}])
    );

    let extend =
        format!("{DOUBLE}echo '        assert calc.double(0) == 0' >> tests/test_double.py");
    let tests = implement(calc(), work(NEW_TEST, &[&extend])).passes();
    assert_eq!(
        tests["amended"],
        json!([{"file": "tests/test_double.py", "needed": false}])
    );

    let rename = format!("{DOUBLE}mv tests/test_double.py tests/test_twice.py");
    implement(calc(), work(NEW_TEST, &[&rename])).passes();
}

#[test]
fn a_test_may_fail_to_load_until_the_code_exists() {
    let red = NEW_TEST
        .replace("import calc", "from twice import double")
        .replace("calc.double", "double");
    let red = red.replace("8)\n", "8)\n\n    @unittest.skipUnless(False, 'Windows')\n    def test_elsewhere(self):\n        pass\n");
    let tests = implement(
        calc(),
        work(&red, &["echo 'double = lambda n: 2 * n' > twice.py"]),
    )
    .passes();
    assert_eq!(tests["fixed"], json!([TEST_DOUBLE]));
    assert_eq!(
        tests["skipped"],
        json!(["tests/test_double.py::Double::test_elsewhere"])
    );
    // The name that it made up may change, too.
    let renamed = "echo 'double = lambda n: 2 * n' > again.py; perl -pi -e 's/from twice/from again/' tests/test_double.py";
    implement(calc(), work(&red, &[renamed])).passes();
}

#[test]
fn the_code_may_be_written_along_with_the_tests() {
    implement(calc(), work(&format!("{NEW_TEST}{DOUBLE}"), &["true"])).passes();
}

#[test]
fn an_old_expectation_changes_in_red_and_a_declared_snapshot_in_code() {
    let snapshot = test_file(
        "snapshot",
        "assert str(calc.sub(2, 1)) == open('tests/snapshots/sub.txt').read().strip()",
    );
    let project = || {
        calc()
            .file("tests/test_other.py", &snapshot)
            .file("tests/snapshots/sub.txt", "1\n")
    };
    let red = "perl -pi -e 's/3\\), 2/3), 15/' tests/test_calc.py";
    let code = format!("{BREAK_SUB}echo 2 > tests/snapshots/sub.txt");
    let ran = implement(
        project(),
        work(red, &[&code]).outdated(&["tests/snapshots/*"]),
    );
    let amended = json!([{"file": "tests/snapshots/sub.txt", "needed": true}, {"file": "tests/test_calc.py", "needed": true}]);
    assert_eq!(ran.passes()["amended"], amended);
    ran.model
        .last()
        .has("Amended, and needed to pass: tests/snapshots/sub.txt, tests/test_calc.py");
    implement(project(), work(red, &[&code])).asks("test_snapshot");
}

#[test]
fn a_declared_test_may_go() {
    let code = format!("{DOUBLE}{BREAK_SUB}{DELETE_TEST_SUB}");
    for name in [
        "test_sub",
        "tests/test_calc.py",
        "tests.test_calc.Calc.test_sub",
    ] {
        let tests = implement(calc(), work(NEW_TEST, &[&code]).outdated(&[name])).passes();
        assert_eq!(
            tests["missing"],
            json!(["tests/test_calc.py::Calc::test_sub"])
        );
    }
}

#[test]
fn an_older_test_may_be_renamed_or_moved() {
    for script in [
        "perl -pi -e 's/test_sub/test_minus/' tests/test_calc.py",
        "mv tests/test_calc.py tests/test_sums.py",
    ] {
        let tests = implement(calc(), work(NEW_TEST, &[&format!("{DOUBLE}{script}")])).passes();
        assert_eq!(
            tests["amended"],
            json!([{"file": "tests/test_calc.py", "needed": false}])
        );
    }
}

#[test]
fn what_the_suite_writes_is_not_in_the_diff() {
    let logs = test_file(
        "logs",
        "open('tests/last.log', 'w').write(str(os.getpid()))",
    );
    let by_hand = format!("{DOUBLE}python3 -m unittest");
    for is_tracked in [false, true] {
        let project = calc().file("tests/test_other.py", &logs);
        let project = if is_tracked {
            project.file("tests/last.log", "0")
        } else {
            project
        };
        let ran = implement(
            project.file(".gitignore", "__pycache__\n"),
            work(NEW_TEST, &[&by_hand]),
        );
        ran.passes();
        assert_eq!(
            ran.project.sh("git status --porcelain"),
            "M calc.py\n?? tests/test_double.py"
        );
    }
}

#[test]
fn ignored_files_that_were_there_stay_and_built_ones_are_built_again() {
    let uses = test_file(
        "uses",
        "assert open('local.cfg').read() and open('dist/calc.py').read() == open('calc.py').read()",
    );
    let project = calc()
        .file(".gitignore", "dist\nlocal.cfg\n")
        .file("local.cfg", "mine")
        .file("tests/test_other.py", &uses)
        .config("[commands]\nbuild = 'mkdir -p dist && cp calc.py dist'");
    let ran = implement(
        project,
        work(
            NEW_TEST,
            &[&format!("{DOUBLE}cp calc.py dist; touch local.cfg")],
        ),
    );
    assert_eq!(ran.passes()["known"], json!([]));
    assert_eq!(
        ran.project.read("dist/calc.py"),
        ran.project.read("calc.py")
    );
}

#[test]
fn refactor_passes_without_a_new_test() {
    let split = "git mv calc.py sums.py; echo 'from sums import *' > calc.py";
    let ran = run(calc(), &["refactor", "split it"], work("", &[split]));
    assert_eq!(ran.passes()["passed"], 2);
    assert_eq!(runs(&ran.project), 2);

    let rename = "perl -pi -e 's/\\bsub\\(/minus(/' calc.py tests/test_calc.py";
    run(
        calc(),
        &["refactor", "rename sub"],
        work("", &[rename]).outdated(&["test_sub"]),
    )
    .passes();
}

#[test]
fn without_names_the_exit_status_serves_and_the_tests_are_protected() {
    let project = || {
        calc()
            .file(
                "tests/run.sh",
                "python3 -c 'import calc; assert calc.sub(5, 3) == 2'\n",
            )
            .config("[commands]\ntest = 'bash -e tests/run.sh'")
    };
    let red = "echo \"python3 -c 'import calc; calc.double(1)'\" >> tests/run.sh";
    let ran = implement(project(), work(red, &[DOUBLE]));
    assert_eq!(ran.passes()["named"], false);
    ran.output.stderr_has("gave no test names");
    implement(project(), work(red, &["echo > tests/run.sh"]))
        .is_refused("Put these back as they were: tests/run.sh");
    implement(
        project(),
        work(&red.replace(">>", ">"), &[&format!("{DOUBLE}{BREAK_SUB}")]),
    )
    .asks("tests/run.sh");

    let ran = implement(project().file("tests/run.sh", "false\n"), work(red, &[]));
    ran.output
        .exits(1)
        .has("run fix-ci first")
        .stderr_has("exited 1 without naming a test");
    assert_eq!(ran.model.count(), 0);
}

#[test]
fn the_reviewer_can_have_the_tests_run_but_can_t_write() {
    let model = ModelServer::script([
        done_with(json!({"criteria": ["It doubles."], "plan": "Add it.", "outdated": []})),
        bash(NEW_TEST).and(done("Written.")),
        bash(DOUBLE).and(done("Done.")),
        bash("python3 -m unittest")
            .and(bash("touch x"))
            .and(bash("git diff --stat")),
        done_with(json!({"met": ["test_double"], "blockers": []})),
    ]);
    let project = calc().git().model(&model);
    project.run("run implement double").passes();
    let last = model.last();
    let errors: Vec<_> = last
        .results()
        .iter()
        .map(|result| result.is_error)
        .collect();
    assert_eq!(errors, [false, true, false]);
    last.latest_has("3 tests passed");
}

#[test]
fn a_file_that_the_suite_makes_if_it_is_missing_stays_if_the_model_wrote_it() {
    let refactor = |script: &str| {
        let make = test_file("makes", "open('settings.json', 'a').close()");
        let project = calc().file("tests/test_other.py", &make);
        let script = format!("echo >> calc.py; {script}");
        let ran = run(project, &["refactor", "tidy"], work("", &[&script]));
        ran.passes();
        ran.project.exists("settings.json")
    };
    assert!(refactor("echo {} > settings.json"));
    assert!(!refactor("python3 -m unittest"));
}
