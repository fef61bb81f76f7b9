//! Every report shows tests by name.

use super::*;

const NAMES: [&str; 3] = [
    "Double::test_double",
    "Other::test_broken",
    "tests/test_calc.py",
];

fn finished(code: &str) -> (Project, Output, ModelServer) {
    let model = work(
        &format!("{NEW_TEST}echo '# <b>' >> tests/test_calc.py"),
        &[code],
    )
    .model();
    let project = calc()
        .file("tests/test_other.py", &test_file("broken", "assert False"))
        .git()
        .model(&model);
    let output = project.run("run implement double --junit ../junit.xml");
    (project, output, model)
}

#[test]
fn a_passing_run_ends_with_its_change_and_its_evidence() {
    let (project, output, _model) = finished(DOUBLE);
    output
        .passes()
        .has("~ calc.py")
        .has("3 tests passed")
        .has("Known failures")
        .has("Amended, but not needed");
    project.run("show --html ../page.html").passes();
    let junit = project.read("../junit.xml");
    assert!(
        junit.contains("failures=\"0\"") && junit.contains("<skipped message=\"known"),
        "{junit}"
    );
    for text in [
        output.stderr + &output.stdout,
        junit,
        project.read("../page.html"),
    ] {
        NAMES
            .iter()
            .for_each(|name| assert!(text.contains(name), "{name} in {text}"));
    }
}

#[test]
fn a_failing_test_is_named_in_the_handoff_and_fails_in_junit() {
    let (project, output, _model) = finished(&format!("{DOUBLE}{BREAK_SUB}"));
    output.exits(1);
    let handoff = project.read("HANDOFF.md");
    assert!(
        handoff.contains("Calc::test_sub") && handoff.contains("Other::test_broken"),
        "{handoff}"
    );
    let junit = project.read("../junit.xml");
    assert!(
        junit.contains("name=\"tests/test_calc.py::Calc::test_sub\"") && junit.contains("15 != 2"),
        "{junit}"
    );
}
