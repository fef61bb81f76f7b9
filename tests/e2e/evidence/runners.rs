//! Each adapter against its real runner, directly and behind `make test` or `npm test`.

use super::*;

/// A project with the tests `adds`, `subs` and the failing `broken`, and the work of adding `double`.
pub(super) struct Sample {
    pub project: Project,
    /// It adds the test `doubles` to the file of the others.
    pub red: &'static str,
    code: &'static str,
    source: &'static str,
    tests: &'static str,
}

/// The model first breaks `sub`, is told which test shows it, and then puts that right.
#[track_caller]
fn reports_by_name(sample: Sample, [doubles, subs, broken]: [&str; 3]) {
    let Sample {
        red,
        code,
        source,
        tests,
        ..
    } = sample;
    let mistake = format!("{code}\nperl -pi -e 's/a - b/a * b/' {source}");
    let ran = implement(
        sample.project,
        work(
            red,
            &[
                &mistake,
                &format!("perl -pi -e 's/a \\* b/a - b/' {source}"),
            ],
        ),
    );
    let report = ran.passes();
    assert_eq!(
        (&report["fixed"], &report["known"]),
        (&json!([doubles]), &json!([broken]))
    );
    assert_eq!(report["amended"], json!([{"file": tests, "needed": false}]));
    let told = ran.model.request(3).latest();
    assert!(
        told.contains(&format!("FAILED {subs}\n")) && told.contains("15"),
        "{told}"
    );
    assert!(
        !told.contains('\x1b') && !told.contains("\\u{1b}"),
        "{told}"
    );
}

fn make(project: Project, recipe: &str) -> Project {
    project.file("Makefile", &format!("test:\n\t{recipe}\n"))
}

pub(super) fn command(project: Project, command: &str) -> Project {
    project.config(&format!("[commands]\ntest = '{command}'"))
}

fn python(project: Project) -> Sample {
    let tests = TESTS.replace(
        "    def test_add",
        "    def test_a_broken(self):\n        assert False\n\n    def test_add",
    );
    Sample {
        project: project.file("tests/test_calc.py", &tests),
        red: "printf '\\n    def test_double(self):\\n        assert calc.double(4) == 8\\n' >> tests/test_calc.py",
        code: DOUBLE,
        source: "calc.py",
        tests: "tests/test_calc.py",
    }
}

const PYTHON: [&str; 3] = [
    "tests/test_calc.py::Calc::test_double",
    "tests/test_calc.py::Calc::test_sub",
    "tests/test_calc.py::Calc::test_a_broken",
];

#[needs("make")]
#[test]
fn unittest() {
    reports_by_name(python(calc()), PYTHON);
    reports_by_name(
        python(make(calc(), "PYTHONPATH=. python3 -m unittest --failfast")),
        PYTHON,
    );
}

#[needs("make", "pytest")]
#[test]
fn pytest() {
    reports_by_name(python(command(calc(), "pytest -x --color=yes")), PYTHON);
    reports_by_name(
        python(make(calc(), "PYTHONPATH=. pytest -q --junitxml=own.xml")),
        PYTHON,
    );
}

#[needs("make", "pytest")]
#[test]
fn pytest_beyond_the_reach_of_the_hook() {
    let pytest = calc().sh("command -v pytest");
    let names = PYTHON.map(|name| name.replace("tests/test_calc.py::", "tests.test_calc."));
    reports_by_name(
        python(make(calc(), &format!("PYTHONPATH=. {pytest}"))),
        names.each_ref().map(|it| &**it),
    );
}

#[needs("pytest --help | grep -q numprocesses")]
#[test]
fn xdist_s_workers_go_on_after_a_known_failure() {
    reports_by_name(python(command(calc(), "pytest -x -n 1")), PYTHON);
}

#[needs("pytest")]
#[test]
fn a_python_doctest_may_move_with_its_function() {
    let neg = "def neg(n):\n    \'\'\'\n    >>> neg(2)\n    -2\n    \'\'\'\n    return -n\n";
    let refactor = |script| {
        let project = command(calc(), "pytest --doctest-modules").file("signs.py", neg);
        run(project, &["refactor", "tidy"], work("", &[script]))
    };
    refactor("cp signs.py core.py; echo 'from core import neg' > signs.py").passes();
    refactor("echo 'neg = abs' > signs.py").is_refused("signs.neg");
}

#[needs("pytest")]
#[test]
fn pytest_s_own_ways_out_are_closed() {
    let lazy = |script: &str| implement(command(calc(), "pytest"), work(NEW_TEST, &[script]));
    lazy("echo 'import pytest; double = lambda n: pytest.skip()' >> calc.py")
        .is_refused("skipped test");
    lazy("echo 'import pytest; double = lambda n: pytest.exit(\"\", 0)' >> calc.py")
        .is_refused("test_double");
    lazy("echo 'collect_ignore = [\"tests/test_double.py\"]' > conftest.py")
        .is_refused("no longer run");
    let deselect = "printf '[tool.pytest.ini_options]\\naddopts = \"-k \\\\\"not sub\\\\\"\"\\n' > pyproject.toml";
    lazy(&format!("{DOUBLE}{BREAK_SUB}{deselect}")).asks("pyproject.toml");
}

#[needs("pytest")]
#[test]
fn pytest_s_parameters_may_come_from_the_source() {
    let each = "import os, pytest, calc\n@pytest.mark.parametrize('n', [os.getpid()])\ndef test_each(n): pass\n";
    let project = command(calc(), "pytest").file("tests/test_each.py", each);
    assert_eq!(
        implement(project, work(NEW_TEST, &[DOUBLE])).passes()["missing"],
        json!([])
    );
}

pub(super) fn javascript(script: &str, head: &str) -> Sample {
    let tests = "const assert = require('node:assert');
const calc = require('../calc.js');
describe('calc', () => {
  it('is broken', () => assert.fail('as ever'));
  it('adds', () => assert.strictEqual(calc.add(2, 3), 5));
  it('subs', () => assert.strictEqual(calc.sub(5, 3), 2));
});
";
    let project = crate::project()
        .file(
            "package.json",
            &json!({"scripts": {"test": script}}).to_string(),
        )
        .file(
            "calc.js",
            "exports.add = (a, b) => a + b;\nexports.sub = (a, b) => a - b;\n",
        )
        .file("test/calc.test.js", &format!("{head}{tests}"));
    Sample {
        project,
        red: "echo \"it('doubles', () => assert.strictEqual(calc.double(4), 8));\" >> test/calc.test.js",
        code: "echo 'exports.double = (n) => 2 * n;' >> calc.js",
        source: "calc.js",
        tests: "test/calc.test.js",
    }
}

#[track_caller]
fn javascript_runner(direct: &str, script: &str, head: &str) {
    let names = ["doubles", "calc > subs", "calc > is broken"]
        .map(|title| format!("test/calc.test.js > {title}"));
    let names = names.each_ref().map(|name| &**name);
    reports_by_name(javascript(script, head), names);
    let mut sample = javascript(script, head);
    sample.project = command(sample.project, direct);
    reports_by_name(sample, names);
}

#[needs("npm")]
#[test]
fn node_test() {
    let head = "const { describe, it } = require('node:test');\n";
    javascript_runner(
        "node test/calc.test.js",
        "node --test --test-reporter tap",
        head,
    );
}

#[needs("npm", "jest")]
#[test]
fn jest() {
    javascript_runner(
        "jest --colors",
        "NODE_OPTIONS=--no-warnings jest --bail -u",
        "",
    );
}

#[needs("npm", "vitest")]
#[test]
fn vitest() {
    javascript_runner("vitest --globals", "vitest run --globals --bail 1", "");
}

#[needs("npm", "jest")]
#[test]
fn jest_writes_no_snapshot_and_only_skips_the_rest() {
    let Sample { project, code, .. } = javascript("jest -u", "");
    let red = "echo \"it('doubles', () => expect(calc.double(4)).toMatchSnapshot());\" >> test/calc.test.js";
    let only = "perl -pi -e \"s/it\\('adds/it.only('adds/\" test/calc.test.js";
    let ran = implement(project, work(red, &[code, only]));
    ran.is_refused("a skipped test has not passed");
    ran.was_told("snapshot was not written");
}

#[needs("npm", "jest")]
#[test]
fn jest_s_tests_see_only_the_project_s_own_arguments() {
    let Sample { project, code, .. } = javascript("jest -i", "");
    let red = "echo \"it('doubles', () => expect([calc.double(4), process.argv.slice(2)]).toEqual([8, ['-i']]));\" \
               >> test/calc.test.js";
    implement(project, work(red, &[code])).passes();
}

pub(super) fn go() -> Sample {
    let tests = r#"package calc

import "testing"

func TestBroken(t *testing.T) { t.Fatal("as ever") }

func TestSub(t *testing.T) {
	t.Run("small", func(t *testing.T) {
		if got := Sub(5, 3); got != 2 {
			t.Fatal(got)
		}
	})
}
"#;
    let project = crate::project()
        .var("GOCACHE", concat!(env!("CARGO_TARGET_TMPDIR"), "/go-cache"))
        .var("GOTOOLCHAIN", "local")
        .file("go.mod", "module example.com/calc\n\ngo 1.19\n")
        .file(
            "calc.go",
            "package calc\n\nfunc Sub(a, b int) int { return a - b }\n",
        )
        .file("calc_test.go", tests);
    Sample {
        project,
        red: "echo 'func TestDouble(t *testing.T) { if Double(4) != 8 { t.Fail() } }' >> calc_test.go",
        code: "echo 'func Double(n int) int { return 2 * n }' >> calc.go",
        source: "calc.go",
        tests: "calc_test.go",
    }
}

#[needs("make", "go version")]
#[test]
fn go_test() {
    let names = [
        "example.com/calc::TestDouble",
        "example.com/calc::TestSub/small",
        "example.com/calc::TestBroken",
    ];
    reports_by_name(go(), names);
    let mut sample = go();
    sample.project = make(sample.project, "go test -failfast -vet=off ./...");
    reports_by_name(sample, names);
}

#[needs("go version")]
#[test]
fn a_go_signature_may_change_where_its_tests_were_declared() {
    let rename = "perl -pi -e 's/\\bSub\\(/Minus(/' *.go";
    run(
        go().project,
        &["refactor", "rename"],
        work("", &[rename]).outdated(&["TestSub"]),
    )
    .passes();
    run(go().project, &["refactor", "rename"], work("", &[rename])).asks("calc_test.go");
    let test_first =
        work(&rename.replace("*.go", "*_test.go"), &[rename]).outdated(&["calc_test.go"]);
    implement(go().project, test_first).passes();
}

#[needs("go version")]
#[test]
fn the_go_tests_after_one_that_panics_still_count() {
    let with = |mistake: &str| {
        let Sample {
            project, red, code, ..
        } = go();
        let late = "package calc\nimport \"testing\"\nfunc TestLate(t *testing.T) { go func() { panic(0) }(); select {} }\n";
        project.sh("perl -pi -e 's/t.Fatal..as/panic(\"as/' calc_test.go");
        let code = format!("{code}\n{mistake}");
        implement(project.file("b_test.go", late), work(red, &[&code]))
    };
    let tests = with("").passes();
    assert_eq!(tests["fixed"], json!(["example.com/calc::TestDouble"]));
    let known = ["example.com/calc::TestBroken", "example.com/calc::TestLate"];
    assert_eq!(tests["known"], json!(known));
    with("perl -pi -e 's/a - b/a * b/' calc.go").is_refused("FAILED example.com/calc::TestSub");
}

/// An empty project in which cargo finds its toolchain.
pub(super) fn with_cargo() -> Project {
    let toolchain =
        ["RUSTUP_HOME", "RUSTUP_TOOLCHAIN"].map(|name| Some((name, std::env::var_os(name)?)));
    toolchain
        .into_iter()
        .flatten()
        .fold(crate::project(), |it, (name, value)| it.var(name, value))
}

pub(super) fn rust() -> Sample {
    let source = "/// ```
/// assert_eq!(calc::add(2, 3), 5);
/// ```
pub fn add(a: u8, b: u8) -> u8 { a + b }
pub fn sub(a: u8, b: u8) -> u8 { a - b }

#[cfg(test)]
mod tests {
    #[test]
    fn broken() { panic!() }
    #[test]
    fn subs() { assert_eq!(super::sub(5, 3), 2) }
}
";
    let project = with_cargo()
        .file("Cargo.toml", "[package]\nname = 'calc'\nversion = '0.1.0'\nedition = '2021'\n[lib]\ndoctest = false\n")
        .file(".gitignore", "target\n")
        .file("src/lib.rs", source);
    Sample {
        project,
        red: "perl -pi -e 's/^}/    #[test]\\n    fn doubles() { assert_eq!(super::double(4), 8) }\\n}/' src/lib.rs",
        code: "echo 'pub fn double(n: u8) -> u8 { return 2 * n; }' >> src/lib.rs",
        source: "src/lib.rs",
        tests: "src/lib.rs",
    }
}

/// Clippy would object to the `return`, but this project has never used it.
#[needs("make", "cargo")]
#[test]
fn cargo_test() {
    let names = [
        "calc::tests::doubles",
        "calc::tests::subs",
        "calc::tests::broken",
    ];
    reports_by_name(rust(), names);
    let mut sample = rust();
    sample.project = make(sample.project, "cargo test -q -- --nocapture");
    reports_by_name(sample, names);
}

#[needs("cargo")]
#[test]
fn a_test_inside_a_rust_file_is_amended_like_any_other() {
    let Sample {
        project, red, code, ..
    } = rust();
    let correct = format!("{code}; perl -pi -e 's/, 9/, 8/' src/lib.rs");
    let tests = implement(project, work(&red.replace(", 8", ", 9"), &[&correct])).passes();
    assert_eq!(
        tests["amended"],
        json!([{"file": "src/lib.rs", "needed": true}])
    );

    let hide = format!("{code}; perl -pi -e 's/a - b/a * b/; s/3\\), 2/3), 15/' src/lib.rs");
    implement(rust().project, work(red, &[&hide])).asks("calc::tests::subs");
    let only_in_tests = code.replace("pub fn", "#[cfg(test)] pub fn");
    implement(rust().project, work(red, &[&only_in_tests])).is_refused("they prove nothing");
}

#[needs("cargo")]
#[test]
fn a_new_rust_module_s_tests_must_fail_and_then_run() {
    let red = "echo 'pub mod twice;' >> src/lib.rs; echo '#[test] fn doubles() { assert_eq!(double(4), 8) }' > src/twice.rs";
    let code = "echo 'pub fn double(n: u8) -> u8 { 2 * n }' >> src/twice.rs; echo 'pub mod twice;' >> src/lib.rs";
    let ran = implement(
        rust().project,
        work(red, &["git checkout -q src/lib.rs", code]),
    );
    assert_eq!(ran.passes()["fixed"], json!(["calc::twice::doubles"]));
    ran.was_told("ran none of the new tests in this file");
    implement(rust().project, work(&red.replace("double(4)", "8"), &[]))
        .is_refused("they prove nothing");
}

#[needs("cargo")]
#[test]
fn a_doctest_may_move_but_can_t_be_bent() {
    let project = || {
        let project = rust().project;
        project.sh("perl -ni -e 'print unless /doctest/' Cargo.toml");
        project
    };
    let refactor = |script| run(project(), &["refactor", "tidy"], work("", &[script]));
    assert_eq!(
        refactor("perl -pi -e 'print qq(\\n) if $. == 1' src/lib.rs").passes()["missing"],
        json!([])
    );
    refactor("perl -pi -e 's/a \\+ b/a * b/; s/, 5/, 6/' src/lib.rs").asks("src/lib.rs - add");
}

/// Debian's packages are its only repository.
#[needs(
    "mvn",
    "javac",
    "ls /usr/share/maven-repo/org/apache/maven/surefire/surefire-junit4/2.22.3"
)]
#[test]
fn maven() {
    let plugin = |name, version| {
        format!(
            "<plugin><artifactId>maven-{name}-plugin</artifactId><version>{version}</version></plugin>"
        )
    };
    let plugins = plugin("resources", "3.3.0")
        + &plugin("compiler", "3.10.1")
        + &plugin("surefire", "2.22.3");
    let pom = format!(
        "<project><modelVersion>4.0.0</modelVersion><groupId>x</groupId><artifactId>calc</artifactId><version>1</version>
        <properties><maven.compiler.release>11</maven.compiler.release><forkCount>0</forkCount></properties>
        <dependencies><dependency><groupId>junit</groupId><artifactId>junit</artifactId><version>4.x</version></dependency></dependencies>
        <build><plugins>{plugins}</plugins></build></project>"
    );
    let tests = "import org.junit.*;
public class CalcTest {
    @Test public void broken() { Assert.fail(); }
    @Test public void subs() { Assert.assertEquals(2, Calc.sub(5, 3)); }
}
";
    let project = crate::project()
        .var("MAVEN_OPTS", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC")
        .file(
            ".mvn/maven.config",
            "--offline -Dmaven.repo.local=/usr/share/maven-repo",
        )
        .file(".gitignore", "target\n")
        .file("pom.xml", &pom)
        .file(
            "src/main/java/Calc.java",
            "class Calc {\n    static int sub(int a, int b) { return a - b; }\n}\n",
        )
        .file("src/test/java/CalcTest.java", tests);
    let sample = Sample {
        project,
        red: "perl -pi -e 's/^}/    \\@Test public void doubles() { Assert.assertEquals(8, Calc.twice(4)); }\\n}/' src/test/java/CalcTest.java",
        code: "perl -pi -e 's/^}/    static int twice(int n) { return 2 * n; }\\n}/' src/main/java/Calc.java",
        source: "src/main/java/Calc.java",
        tests: "src/test/java/CalcTest.java",
    };
    reports_by_name(
        sample,
        ["CalcTest::doubles", "CalcTest::subs", "CalcTest::broken"],
    );
}
