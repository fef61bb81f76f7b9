//! The files that make obeys, behind the test command.

use super::*;

#[needs("make")]
#[test]
fn no_other_file_can_turn_the_make_file_off() {
    let makefile = "test:\n\tpython3 tests/check.py\n-include local.mk main.d mk/*.mk\n";
    let red = "echo 'import calc; calc.double' >> tests/check.py";
    let with = |ignored: &str, code: &str| {
        let project = calc()
            .var("PYTHONPATH", ".")
            .file("Makefile", makefile)
            .file("tests/check.py", "")
            .file("mk/flags.mk", "")
            .file(".gitignore", ignored);
        implement(project, work(red, &[code]))
    };
    for file in ["local.mk", "main.d", "mk/new.mk", "test"] {
        let script = format!("echo >> calc.py; echo .IGNORE: > {file}");
        with("", &script).is_refused(&format!("Put these back as they were: {file}"));
        with(file, &script).is_refused("has no attribute 'double'");
    }
    with("", &format!("{DOUBLE}echo 'main.o: main.c' > main.d; make")).passes();
}

#[needs("make")]
#[test]
fn an_ignored_make_file_is_made_again_from_its_template() {
    let with = |recipe: &str, red: &str, code: &str| {
        let template =
            format!("test:\n\t{recipe}\nMakefile: Makefile.in\n\tcp Makefile.in Makefile\n");
        let project = calc()
            .var("PYTHONPATH", ".")
            .file("tests/check.py", "")
            .file("Makefile.in", &template)
            .file("Makefile", &template)
            .file(".gitignore", "Makefile\n");
        implement(project, work(red, &[code]))
    };
    let setting = "echo 'export FACTOR = 2' >> Makefile.in
        echo 'import os; double = lambda n: n * int(os.environ[\"FACTOR\"])' >> calc.py\n";
    let unnamed = "echo 'import calc; calc.double(1)' >> tests/check.py";
    for (recipe, red) in [
        ("python3 -m unittest", NEW_TEST),
        ("python3 tests/check.py", unnamed),
    ] {
        for by_hand in ["", "make test"] {
            let ran = with(recipe, red, &format!("{setting}{by_hand}"));
            ran.passes();
            assert!(ran.project.read("Makefile").contains("FACTOR"));
        }
    }
    let off = "echo >> calc.py; echo .IGNORE: >> Makefile.in";
    with("python3 tests/check.py", unnamed, off).is_refused("they prove nothing");
}
