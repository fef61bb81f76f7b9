//! The `tests` functions in a skill of one's own.

use super::*;

fn checking(project: Project, lines: &str) -> Project {
    project.skill("s", &format!("## Check\n```step\nid check\n{lines}\n```\n"))
}

#[test]
fn failing_and_amended_give_lists() {
    let lines = "run `perl -pi -e 's/, 5/, 6/' tests/test_calc.py`
output failing: [{name: string, output: string}] = tests.failing()
output amended: [{file: string, needed: bool}] = tests.amended()";
    let outputs = checking(calc(), lines)
        .run("run s --format json")
        .passes()
        .step("check")["outputs"]
        .clone();
    assert_eq!(
        outputs["failing"][0]["name"],
        "tests/test_calc.py::Calc::test_add"
    );
    assert!(
        outputs["failing"][0]["output"]
            .as_str()
            .unwrap()
            .contains("5 != 6")
    );
    assert_eq!(
        outputs["amended"],
        json!([{"file": "tests/test_calc.py", "needed": false}])
    );
}

#[test]
fn the_baseline_comes_before_the_skill_s_own_commands() {
    let lines = format!("run `{}`\nverify tests.pass()", BREAK_SUB.trim());
    checking(calc(), &lines)
        .run("run s")
        .exits(1)
        .has("Calc::test_sub");
}

#[test]
fn fixed_takes_names_and_refuses_those_that_did_not_fail() {
    let broken = || calc().file("calc.py", "add = sub = lambda a, b: 0\n");
    let fixed = |list: &str| {
        let lines =
            format!("run `echo 'add = lambda a, b: a + b' >> calc.py`\nverify tests.fixed({list})");
        checking(broken(), &lines).run("run s")
    };
    fixed("[\"test_add\"]").passes();
    fixed("").exits(1).has("Calc::test_sub");
    fixed("[\"test_other\"]")
        .exits(1)
        .has("None of these failed");
}

#[test]
fn some_test_must_pass() {
    let project = checking(calc().file("calc.py", ""), "verify tests.pass()");
    project.run("run s").exits(1).has("No test passed");
}

#[test]
fn a_green_baseline_is_kept_between_runs_and_taken_afresh_when_in_doubt() {
    let weather = test_file(
        "weather",
        "assert not os.path.exists(os.environ['TMPDIR'] + '/rain')",
    );
    let project = calc().file("tests/test_other.py", &weather);
    let project = checking(project, "run `echo >> calc.py`\nverify tests.pass()").git();
    project.run("run s").passes();
    assert_eq!(runs(&project), 2);
    project.run("run s").passes();
    assert_eq!(runs(&project), 3);
    project.write(project.root().join("tmp/rain"), "");
    let result = project.run("run s --format json").passes().json();
    assert_eq!(
        result["tests"]["known"],
        json!(["tests/test_other.py::Other::test_weather"])
    );
    assert_eq!(runs(&project), 5);
}

#[test]
fn a_failure_is_never_reused() {
    let third_run = "assert len(open(os.environ['TMPDIR'] + '/runs').readlines()) >= 3";
    let project = calc().file("tests/test_other.py", &test_file("late", third_run));
    checking(project, "verify len(tests.failing()) == 0\nretry 3")
        .run("run s")
        .passes();
}

#[test]
fn a_withheld_variable_stops_the_run_before_any_model_call() {
    let project = || {
        calc()
            .file(
                "tests/test_other.py",
                &test_file("api", "assert os.environ['SERVICE_TOKEN']"),
            )
            .var("SERVICE_TOKEN", "made-up-value-0123456789")
    };
    let ran = implement(project(), work(NEW_TEST, &[DOUBLE]));
    ran.output
        .exits(1)
        .has("pass_env = [\\\"SERVICE_TOKEN\\\"]");
    assert_eq!(ran.model.count(), 0);
    let passed = project().config("[sandbox]\npass_env = ['SERVICE_TOKEN']");
    assert_eq!(
        implement(passed, work(NEW_TEST, &[DOUBLE])).passes()["passed"],
        4
    );
}

#[test]
fn any_junit_report_gives_names_and_an_old_one_is_not_read() {
    let report = "<testsuite><testcase classname='calc' name='adds'/><testcase classname='calc' name='fails'><failure message='no'/></testcase></testsuite>";
    let project = calc()
        .file(
            "run.sh",
            &format!("mkdir -p out; echo \"{report}\" > out/a.xml; false\n"),
        )
        .file("out/old.xml", &report.replace("adds", "stale"))
        .file("out/settings.xml", "<settings/>")
        .config("[commands]\ntest = 'sh run.sh'\n[tests]\nreport = 'out/*.xml'");
    let project = checking(project, "verify tests.pass()");
    let tests = project.run("run s --format json").passes().json()["tests"].clone();
    assert_eq!(
        (&tests["passed"], &tests["known"]),
        (&json!(1), &json!(["calc::fails"]))
    );
    assert!(project.exists("out/settings.xml"));
}

#[test]
fn a_called_skill_has_its_own_baseline() {
    let model = work(NEW_TEST, &[DOUBLE]).model();
    let twice = "## One\n```step\nid one\nuse implement(feature: \"a\")\n```\n## Two\n```step\nid two\nuse implement(feature: \"b\")\n```\n";
    let project = calc()
        .skill(
            "s",
            &format!("---\nallowed-tools: Read, Grep, Glob, Edit, Write, Bash\n---\n{twice}"),
        )
        .git()
        .model(&model);
    let output = project.run("run s --format json").exits(1);
    assert_eq!(output.step("one")["status"], "passed");
    model.last().latest_has("No test was added or changed");
}

#[test]
fn a_step_may_be_called_tests() {
    let skill = "## Tests\n```step\noutput pass: bool = tests.pass()\n```\n```exit\nverify tests.pass\n```\n";
    calc().skill("s", skill).run("run s").passes();
}
