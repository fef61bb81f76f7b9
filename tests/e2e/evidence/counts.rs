//! What `implement` costs in requests, bytes and runs of the whole suite.

use super::*;

#[test]
fn a_small_change_runs_the_whole_suite_twice_and_the_next_one_once() {
    // A run of only the new tests does not reach this one.
    let counter = test_file(
        "count",
        "open(os.environ['TMPDIR'] + '/whole', 'a').write('run\\n')",
    );
    let model = ModelServer::script([]);
    let project = calc()
        .file("tests/test_calc.py", &counter)
        .git()
        .model(&model);
    for (name, whole_runs) in [("double", 2), ("twice", 3)] {
        model.push([
            done_with(json!({"criteria": ["It doubles."], "plan": "Add it.", "outdated": []})),
            bash(&NEW_TEST.replace("double", name)),
            done("Written."),
            bash(&DOUBLE.replace("double", name)),
            done("Done."),
            done_with(json!({"met": ["The new test"], "blockers": []})),
        ]);
        let before = model.traffic().sent;
        project.run(["run", "implement", name]).passes();
        let sent = model.traffic().sent - before;
        assert!(model.unused() == 0 && sent <= 40_000, "{sent} bytes");
        let whole = project.read(project.root().join("tmp/whole"));
        assert_eq!(whole.lines().count(), whole_runs);
    }
    assert!(model.request(0).offers("Write") && !model.last().offers("Write"));
}
