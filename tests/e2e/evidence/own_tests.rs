//! Edits to the run's own tests, which fail on the old source whatever they assert.

use super::{
    runners::{command, go, rust},
    *,
};

const EMPTIED: &str = "now have no assertion";
const WRONG: &str = "echo 'double = abs' >> calc.py\n";

#[test]
fn the_last_assertion_can_t_be_removed_or_passed_by() {
    let never_loads = NEW_TEST.replace("import calc", "import calc\nfrom calc import double");
    for (red, edit) in [
        (NEW_TEST, "s/self.assertEqual.*/calc.double(4)/"),
        (&never_loads, "s/self.assertEqual.*/pass/"),
        (&never_loads, "s/self.assertEqual.*/assert True/"),
        (&never_loads, "s/self.assertEqual/return; $&/"),
        (
            NEW_TEST,
            "s/self.assertEqual.*/try: $&\\n        except AssertionError: pass/",
        ),
    ] {
        let script = format!("{WRONG}perl -pi -e '{edit}' tests/test_double.py");
        implement(calc(), work(red, &[&script])).is_refused(EMPTIED);
    }
}

#[test]
fn nor_one_in_a_helper() {
    let test = NEW_TEST.replace("self.assertEqual(calc.double(4)", "same(calc.double(4)");
    let helper = "\n    def test_other(self):\n        pass\n\ndef same(a, b):\n    assert a == b";
    let red = test + &append("tests/test_double.py", helper);
    let script = format!("{WRONG}perl -pi -e 's/assert a.*/pass/' tests/test_double.py");
    implement(calc(), work(&red, &[&script])).is_refused("their helpers");
}

#[test]
fn a_wrong_assertion_may_be_replaced_or_go_if_another_stays() {
    let red = NEW_TEST
        .replace("import calc", "import calc\nfrom calc import double")
        .replace(
            "8)\n",
            "9)\n\n    def test_zero(self):\n        assert double(0) == 0\n        assert double(0) is False\n",
        );
    let edit = "s/self.assertEqual.*/assert double(4) == 8/; s/assert .* False//";
    let script = format!("{DOUBLE}perl -pi -e '{edit}' tests/test_double.py");
    implement(calc(), work(&red, &[&script])).passes();
}

#[needs("go version")]
#[test]
fn a_go_test_can_be_corrected_but_not_emptied() {
    let with = |red: &str, edit: &str| {
        let script = format!(
            "echo 'func Double(n int) int {{ return 2 * n }}' >> calc.go; perl -pi -e '{edit}' calc_test.go"
        );
        implement(go().project, work(red, &[&script]))
    };
    let red = go().red.replace("!= 8", "!= 9");
    with(&red, "s/!= 9/!= 8/").passes();
    with(&red, "s/t.Fail/t.Log/").is_refused(EMPTIED);
}

#[needs("cargo")]
#[test]
fn a_test_inside_a_rust_file_can_t_be_emptied() {
    let script = "echo 'pub fn double(n: u8) -> u8 { assert!(n > 0); n }' >> src/lib.rs
        perl -pi -e 's/assert_eq!.super::double.4., 8./super::double(4);/' src/lib.rs";
    implement(rust().project, work(rust().red, &[script])).is_refused(EMPTIED);
}

fn parametrized(cases: &str, code: &str) -> Ran {
    let test = format!(
        "import os, pytest, calc\n@pytest.mark.parametrize('n, twice', [{cases}])\ndef test_double(n, twice):\n    assert calc.double(n) == twice"
    );
    let project = command(calc(), "python3 -m pytest");
    implement(
        project,
        work(&append("tests/test_double.py", &test), &[code]),
    )
}

#[needs("pytest")]
#[test]
fn a_new_test_s_parameters_may_differ_on_each_run() {
    let random = "(os.getpid(), 2 * os.getpid())";
    parametrized(random, DOUBLE).passes();
    parametrized(random, WRONG).is_refused("FAILED tests/test_double.py::test_double[");
}

#[needs("pytest")]
#[test]
fn a_case_may_be_corrected_but_not_dropped() {
    let edit = |change: &str| format!("perl -pi -e '{change}' tests/test_double.py");
    parametrized("(0, 0), (4, 9)", &(DOUBLE.to_owned() + &edit("s/9/8/"))).passes();
    parametrized(
        "(0, 0), (4, 8)",
        &(WRONG.to_owned() + &edit("s/, .4, 8.//")),
    )
    .is_refused("test_double[4-8]");
}

#[needs("cargo")]
#[test]
fn a_failure_can_t_be_declared_expected() {
    let script = "echo 'pub fn double(_: u8) -> u8 { todo!() }' >> src/lib.rs
        perl -pi -e 's/fn doubles/#[should_panic]\\n    $&/' src/lib.rs";
    implement(rust().project, work(rust().red, &[script])).is_refused(EMPTIED);
}

#[needs("npm", "jest")]
#[test]
fn a_table_of_cases_in_javascript_is_one_test() {
    let with = |cases: &str, change: &str| {
        let test = format!(
            "it.each([{cases}])('doubles %s to %s', (n, twice) => expect(calc.double(n)).toBe(twice));"
        );
        let code = format!(
            "echo 'exports.double = n => 2 * n;' >> calc.js; perl -pi -e '{change}' test/calc.test.js"
        );
        let project = runners::javascript("jest", "").project;
        implement(project, work(&append("test/calc.test.js", &test), &[&code]))
    };
    with("[process.pid, 2 * process.pid]", "").passes();
    with("[4, 9]", "s/4, 9/4, 8/").passes();
    with("[4, 8], [4, 9]", "s/, .4, 9.//").is_refused("doubles 4 to 9");
    with("[4, 9]", "s/expect.(calc.double.n.).*/{ $1; });/").is_refused(EMPTIED);
}

#[test]
fn a_test_can_t_be_emptied_behind_another_of_its_name() {
    let other = "\nclass Other(unittest.TestCase):\n    def test_double(self):\n        assert calc.double(0) == 0";
    let red = NEW_TEST.to_owned() + &append("tests/test_double.py", other);
    let script =
        format!("{WRONG}perl -pi -e 's/self.assertEqual.*/calc.double(4)/' tests/test_double.py");
    implement(calc(), work(&red, &[&script])).is_refused(EMPTIED);
}

#[test]
fn only_a_test_that_was_written_as_skipped_may_be() {
    let red = |head: &str, body: &str| {
        let test = format!(
            "\n    {head}\n    def test_list(self):\n        {body}\n        assert double(None) == []"
        );
        NEW_TEST.replace("import calc", "import calc\nfrom calc import double")
            + &append("tests/test_double.py", &test)
    };
    let skip = format!(
        "{DOUBLE}perl -pi -e 's/def test_list/\\@unittest.skip(\"\")\\n    $&/' tests/test_double.py"
    );
    implement(calc(), work(&red("", "todo = []"), &[&skip])).is_refused("test_list");
    implement(calc(), work(&red("", "iter([]).skip(1)"), &[&skip])).is_refused("test_list");
    implement(calc(), work(&red("@unittest.skip('')", "pass"), &[DOUBLE])).passes();
}

#[needs("npm", "jest")]
#[test]
fn a_title_may_be_a_template_or_hold_a_quote() {
    let with = |title: &str, change: &str| {
        let test = format!(
            "for (const [n, twice] of [[4, 9]])\n  it({title}, () => expect(calc.double(n)).toBe(twice));"
        );
        let code = format!(
            "echo 'exports.double = n => 2 * n;' >> calc.js; perl -pi -e '{change}' test/calc.test.js"
        );
        let project = runners::javascript("jest", "").project;
        implement(project, work(&append("test/calc.test.js", &test), &[&code]))
    };
    with("`doubles ${n} to ${twice}`", "s/4, 9/4, 8/").passes();
    for title in ["`doubles ${n}`", r"'it\'s twice'"] {
        with(title, "s/expect.(calc.double.n.).*/{ $1; });/").is_refused(EMPTIED);
    }
}
