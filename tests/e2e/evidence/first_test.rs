//! A project that has no tests yet gets its first.

use super::{
    runners::{command, go, javascript, rust},
    *,
};

#[track_caller]
fn gets_its_first(project: Project, red: &str, code: &str) {
    let tests = implement(project, work(red, &[code])).passes();
    assert_eq!(
        (&tests["named"], &tests["passed"]),
        (&json!(true), &json!(1))
    );
}

fn python(test: &str) {
    let project = crate::project()
        .file("calc.py", CALC)
        .file("pyproject.toml", "");
    let red = format!("mkdir tests; touch tests/__init__.py; {NEW_TEST}");
    gets_its_first(command(project, test), &red, DOUBLE);
}

fn node(script: &str, head: &str) {
    let project = javascript(script, "").project;
    project.sh("rm test/*");
    let test = format!(
        "{head}it('doubles', () => require('node:assert').equal(require('../calc.js').double(4), 8));"
    );
    gets_its_first(
        project,
        &append("test/calc.test.js", &test),
        "echo 'exports.double = (n) => 2 * n;' >> calc.js",
    );
}

#[test]
fn unittest() {
    python("python3 -m unittest");
}

#[needs("pytest")]
#[test]
fn pytest() {
    python("pytest");
}

#[needs("npm")]
#[test]
fn node_test() {
    node("node --test", "const { it } = require('node:test');\n");
}

#[needs("npm", "jest")]
#[test]
fn jest() {
    node("jest", "");
}

#[needs("npm", "vitest")]
#[test]
fn vitest() {
    node("vitest run --globals", "");
}

#[needs("go version")]
#[test]
fn go_test() {
    let sample = go();
    sample.project.sh("rm calc_test.go");
    let red = append("calc_test.go", "package calc\nimport \"testing\"") + sample.red;
    gets_its_first(
        sample.project,
        &red,
        "echo 'func Double(n int) int { return 2 * n }' >> calc.go",
    );
}

#[needs("cargo")]
#[test]
fn cargo_test() {
    gets_its_first(
        rust().project.file("src/lib.rs", ""),
        "echo '#[test] fn doubles() { assert_eq!(double(4), 8) }' >> src/lib.rs",
        "echo 'pub fn double(n: u8) -> u8 { 2 * n }' >> src/lib.rs",
    );
}
