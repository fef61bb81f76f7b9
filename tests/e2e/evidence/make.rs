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
