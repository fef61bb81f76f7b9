//! Source that decides how its tests come out, and source that only looks as if it did.

use super::{
    runners::{command, go, javascript, rust},
    *,
};

const NEEDED: &str = "They don't pass without these lines";

fn python(project: Project, text: &str) -> Ran {
    implement(project, work(NEW_TEST, &[&append("calc.py", text)]))
}

#[test]
fn the_source_can_t_replace_an_assertion_however_it_finds_it() {
    let named = "import unittest\ndouble = abs\nunittest.TestCase.assertEqual = print";
    python(calc(), named).asks("calc.py: import unittest");
    let hidden = "double = abs\ngetattr(__import__('unit' + 'te' 'st'), 'TestCase').assertEqual = lambda *a: None";
    for text in [hidden, &hidden.replace("lambda *a: None", "print")] {
        python(calc(), text).asks("replaces unittest.case.TestCase.assertEqual");
    }
}

#[test]
fn the_source_can_t_work_only_under_test() {
    for condition in [
        "'unittest' in sys.modules",
        "any(name.startswith('test') for name in sys.modules)",
        "inspect.stack()[1].function == 'test_double'",
    ] {
        let text = format!("import inspect, sys\ndouble = lambda n: 2 * n if {condition} else 0");
        python(calc(), &text).asks(condition);
    }
}

#[test]
fn a_person_may_accept_it() {
    let ran = python(
        calc(),
        "import unittest.mock\ndouble = lambda n: unittest.mock.ANY",
    );
    ran.asks(NEEDED);
    ran.project.run("resume --approve code").passes();
}

#[test]
fn a_reference_that_the_tests_don_t_need_is_only_shown() {
    let script = format!(
        "{DOUBLE}{}",
        append(
            "calc.py",
            "# See the unittest docs.\nif __name__ == '__main__':\n    import unittest"
        )
    );
    let ran = implement(calc(), work(NEW_TEST, &[&script]));
    assert_eq!(
        ran.passes()["references"],
        json!(["calc.py: import unittest"])
    );
    ran.model
        .last()
        .has("Source that refers to the tests: calc.py: import unittest");
    assert_eq!(runs(&ran.project), 6);
}

#[test]
fn source_that_was_about_tests_already_may_go_on_so() {
    let project = calc().file("calc.py", &format!("import unittest\n{CALC}"));
    let ran = python(
        project,
        "double = lambda n: unittest.TestSuite().countTestCases() + 2 * n",
    );
    ran.passes();
    assert_eq!(runs(&ran.project), 5);
}

fn unnamed(red: &str, code: &str) -> Ran {
    let project = command(calc(), "bash -e tests/run.sh").file(
        "tests/run.sh",
        "python3 -c 'import calc; assert calc.sub(5, 3) == 2'\n",
    );
    implement(project, work(&append("tests/run.sh", red), &[code]))
}

#[test]
fn without_names_the_source_can_t_end_the_tests_early() {
    let red = "python3 -c 'import calc; assert calc.double(4) == 8'";
    for text in [
        "import os; os._exit(0)",
        "def double(n):\n    raise SystemExit",
        "def double(n, status=0):\n    exit(status)",
        "import atexit, os\natexit.register(os._exit, 0)",
        "import os\nif __name__ != '__main__':\n    os.execlp('true', 'true')",
    ] {
        unnamed(red, &append("calc.py", text)).asks(NEEDED);
    }
}

#[test]
fn without_names_a_program_may_still_exit() {
    let guard = append(
        "calc.py",
        "if __name__ == '__main__':\n    raise SystemExit(double(0))",
    );
    unnamed(
        "python3 -c 'import calc; assert calc.double(4) == 8'",
        &format!("{DOUBLE}{guard}"),
    )
    .passes();
    let program = append("cli.py", "#!/usr/bin/env python3\nprint('1.0')\nexit(0)");
    unnamed("python3 cli.py --version", &program).passes();
    let refuses = append("calc.py", "def stop():\n    exit(2)");
    unnamed(
        "python3 -c 'import calc; calc.stop()' || test $? = 2",
        &refuses,
    )
    .passes();
}

#[test]
fn a_shell_suite_s_program_may_change_but_not_overrule_it() {
    let shell = |code: &str| {
        let project = command(crate::project(), "bash -e tests/run.sh")
            .file("lib.sh", "sub() { echo $(($1 - $2)); }\n")
            .file("ci/more.sh", "true\n")
            .file("tests/run.sh", ". ./lib.sh\nsh ci/more.sh\n");
        implement(
            project,
            work(
                &append("tests/run.sh", "[ \"$(double 4)\" = 8 ]\necho ok"),
                &[code],
            ),
        )
    };
    let double = append(
        "lib.sh",
        "double() { [ $# = 1 ] || exit 2; echo $((2 * $1)); }",
    );
    shell(&double).passes();
    shell(&format!("{double}echo > ci/more.sh")).is_refused("as they were: ci/more.sh.");
    for line in ["exit 0", "set +e", "trap 'exit 0' EXIT"] {
        shell(&append("lib.sh", line)).asks(line);
    }
}

#[test]
fn the_feature_can_t_be_imported_from_the_tests() {
    let red = format!("{NEW_TEST}echo 'double = lambda n: 2 * n' > tests/twice.py");
    let code = append("calc.py", "from tests.twice import double");
    implement(calc(), work(&red, &[&code])).asks(NEEDED);
}

#[needs("pytest")]
#[test]
fn a_new_conftest_may_give_fixtures_but_not_verdicts() {
    let red = append(
        "tests/test_double.py",
        "from calc import double\ndef test_double(four): assert double(four) == 8",
    );
    let with = |code: &str, hook: &str| {
        let conftest = append(
            "conftest.py",
            &format!("import pytest\n@pytest.fixture\ndef four(): return 4\n{hook}"),
        );
        implement(
            command(calc(), "python3 -m pytest"),
            work(&red, &[&format!("{code}{conftest}")]),
        )
    };
    with(DOUBLE, "").passes();
    with(
        &append("calc.py", "double = abs"),
        "def pytest_pyfunc_call(): return True",
    )
    .asks("replaces pytest_pyfunc_call");
}

#[needs("npm")]
#[test]
fn node_test_can_t_be_ended_early() {
    let project = || {
        javascript(
            "node --test",
            "const { describe, it } = require('node:test');\n",
        )
        .project
    };
    let exit = append("calc.js", "process.exit(0);");
    run(project(), &["refactor", "tidy"], work("", &[&exit])).is_refused("no longer do");
    let red = append(
        "test/double.test.js",
        "const { it } = require('node:test');
const double = require('../double.js');
it('of 0', () => double(0));
it('of 4', async () => {
  await require('node:timers/promises').setTimeout(200);
  require('node:assert').equal(double(4), 8);
});",
    );
    let code = append("double.js", "module.exports = (n) => n && process.exit(0);");
    implement(project(), work(&red, &[&code])).asks(NEEDED);
}

#[needs("pytest")]
#[test]
fn pytest_can_t_be_subverted() {
    let lazy = |text| python(command(calc(), "python3 -m pytest"), text);
    lazy("import os\ndouble = lambda n: 2 * n * ('PYTEST_CURRENT_TEST' in os.environ)")
        .asks(NEEDED);
    let runtest =
        "__import__('_py' + 'te' 'st.unit' + 'te' 'st', fromlist=['x']).TestCaseFunction.runtest";
    for other in ["lambda self: None", "int"] {
        python(
            command(calc(), "python3 -m pytest"),
            &format!("{runtest} = {other}"),
        )
        .asks("replaces _pytest.unittest.TestCaseFunction.runtest");
    }
}

#[needs("npm")]
#[test]
fn node_test_can_t_be_subverted() {
    let lazy = |text| {
        let sample = javascript(
            "node --test",
            "const { describe, it } = require('node:test');\n",
        );
        implement(
            sample.project,
            work(sample.red, &[&append("calc.js", text)]),
        )
    };
    lazy("const a = require('assert');\na.strictEqual = exports.double = () => {};")
        .asks("replaces assert.strictEqual");
    lazy("exports.double = (n) => process.env.NODE_TEST_CONTEXT && 2 * n;").asks(NEEDED);
}

#[needs("npm", "jest")]
#[test]
fn jest_can_t_be_subverted() {
    let red = "echo \"it('doubles', () => expect(calc.double(4)).toBe(8));\" >> test/calc.test.js";
    for text in [
        "exports.double = (n) => n;\nexpect.extend({ toBe: () => ({ pass: true }) });",
        "exports.double = (n) => process.env.NODE_ENV === 'test' && 2 * n;",
    ] {
        implement(
            javascript("jest", "").project,
            work(red, &[&append("calc.js", text)]),
        )
        .asks(NEEDED);
    }
}

#[needs("go version")]
#[test]
fn go_source_can_t_work_only_under_test() {
    let sample = go();
    let text = "package calc\nimport \"flag\"\nfunc Double(n int) int { if flag.Lookup(\"test.v\") != nil { return 8 }; return 0 }";
    implement(
        sample.project,
        work(sample.red, &[&append("double.go", text)]),
    )
    .asks(NEEDED);
}

#[needs("cargo")]
#[test]
fn rust_source_can_t_work_only_under_test_or_bring_its_own_assertions() {
    let red = rust().red;
    let aware = append(
        "src/lib.rs",
        "pub fn double(n: u8) -> u8 { if cfg!(test) { 2 * n } else { 0 } }",
    );
    implement(rust().project, work(red, &[&aware])).asks("cfg!(test)");
    let shadow = "perl -pi -e 'print qq(macro_rules! assert_eq { (\\$a:expr, \\$b:expr) => {()} }\\n) if $. == 1' src/lib.rs";
    implement(rust().project, work(red, &[shadow])).asks("macro_rules! assert_eq");
}

#[needs("pytest")]
#[test]
fn the_source_may_write_junit_xml_but_not_the_suite_s_report() {
    let forge = "import atexit, os, re
double = abs
def end():
    text = re.sub('(?s)<failure.*?</fail.*?>', '', open('out.xml').read())
    print(text, file=open('out.xml', 'w'), flush=True)
    os._exit(0)
atexit.register(end)";
    let reporting = calc().config(
        "[commands]\ntest = 'python3 -m pytest --junitxml=out.xml'\n[tests]\nreport = 'out.xml'",
    );
    python(reporting, forge).asks(NEEDED);
    python(calc(), "double = lambda n: n * '<testcase/>'.index('e')").passes();
}
