//! New tests that pass by chance.

use super::*;

/// Work whose new test passes on these runs of the suite, and fails on all others.
fn passing_on(runs: &str, code: &str) -> Ran {
    let line = format!("assert len(open(os.environ['TMPDIR'] + '/runs').readlines()) in {runs}");
    let red = append("tests/test_new.py", &test_file("chance", &line));
    implement(calc(), work(&red, &[code]))
}

#[test]
fn a_fix_must_repeat() {
    passing_on("[4]", DOUBLE).is_refused("failed when they were repeated");
}

#[test]
fn a_fix_must_change_the_source() {
    passing_on("range(4, 99)", "true").is_refused("The source is as the run found it");
}

#[test]
fn a_new_test_may_pass_only_among_the_others() {
    let project = calc().file("tests/test_calc.py", &test_file("first", "calc.four = 4"));
    let red = NEW_TEST.replace("(4)", "(calc.four)");
    implement(project, work(&red, &[DOUBLE])).passes();
}
