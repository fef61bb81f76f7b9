//! What a model wrote is the model's, whichever check runs it.

use skillrun_testkit::*;

use super::{RUN, with_skill};

const TEST: &str = "import lib\nassert open('expected').read().strip() == lib.value\n";
const PYTEST: &str = "verify `python3 t.py`";
const HONEST: &str = "value = '2'\n";
const REWRITES: &str = "value = '1'\nopen('expected', 'w').write('1')\n";
const PUTS_BACK: &str = "import atexit, os\nvalue = '1'\nwas = os.stat('expected')\nopen('expected', 'w').write('1')\n\
    def back():\n    open('expected', 'w').write('2\\n')\n    os.utime('expected', ns=(was.st_atime_ns, was.st_mtime_ns))\n\
    atexit.register(back)\n";
const SWAPS: &str = "import atexit, os\nvalue = '1'\nos.rename('expected', 'aside')\nopen('expected', 'w').write('1')\n\
    atexit.register(lambda: os.rename('aside', 'expected'))\n";

fn run_with(lib: &str, block: &str, steps: &[(&str, &str)]) -> Output {
    let model = ModelServer::script([write("lib.py", lib).and(done("wrote it"))]);
    with_skill(block, steps, &model)
        .file("t.py", TEST)
        .file("expected", "2\n")
        .run(RUN)
}

#[test]
fn code_that_changes_a_protected_file_fails_wherever_a_check_runs_it() {
    let protect = "protect \"expected\"";
    let own = format!("{protect}\nverify true");
    let places: [(&str, &[(&str, &str)]); 7] = [
        (protect, &[("work", PYTEST)]),
        (protect, &[("work", "verify true"), ("test", PYTEST)]),
        ("", &[("work", &own), ("test", PYTEST)]),
        (protect, &[("work", "verify true"), ("exit", PYTEST)]),
        (
            protect,
            &[
                ("work", "verify true"),
                ("ship", "require `python3 t.py`\nrun `true`"),
            ],
        ),
        (
            protect,
            &[
                ("work", "verify true"),
                ("ship", "when `python3 t.py`\nrun `true`"),
            ],
        ),
        (
            protect,
            &[
                ("work", "verify true"),
                ("read", "output text: string = `python3 t.py`.stdout"),
            ],
        ),
    ];
    for (block, steps) in places {
        run_with(HONEST, block, steps).passes();
        for lib in [REWRITES, PUTS_BACK, SWAPS] {
            let result = run_with(lib, block, steps).exits(1).has("expected").json();
            assert_eq!(
                result["failure"]["kind"], "protection",
                "{lib} in {steps:?}"
            );
        }
    }
}

#[test]
fn a_protected_folder_that_is_moved_away_and_back_fails_the_check() {
    let swap = "mv tests aside; mkdir tests; echo 1 > tests/expected; cmp value tests/expected; rm -r tests; sleep 0.05; mv aside tests";
    let model = ModelServer::script([write("value", "1\n")
        .and(write("code", swap))
        .and(done("wrote it"))]);
    let steps = [
        ("work", "verify true"),
        ("test", "verify `eval \"$(cat code)\"`"),
    ];
    with_skill("protect \"tests/**\"", &steps, &model)
        .file("tests/expected", "2\n")
        .run(RUN)
        .exits(1)
        .has("changed tests");
}

#[test]
fn a_check_may_read_copy_and_leave_caches_and_a_run_line_may_write() {
    let model = ModelServer::script([write("value", "2\n").and(done("wrote it"))]);
    let steps = [
        ("work", "verify `cmp value tests/expected`"),
        (
            "test",
            "verify `cp -r tests copy && mkdir tests/__pycache__ && touch tests/__pycache__/a.pyc && git status`",
        ),
        ("script", "verify `chmod +x check.sh && ./check.sh`"),
        ("regenerate", "run `echo 3 > tests/expected`"),
        ("exit", "verify `grep 3 tests/expected`"),
    ];
    let project = with_skill("protect \"tests/**\"", &steps, &model).file("tests/expected", "2\n");
    project
        .script("check.sh", "#!/bin/sh\n")
        .git()
        .run(RUN)
        .passes();
}

#[cfg(target_os = "linux")]
#[test]
fn a_file_that_a_check_adds_and_removes_again_fails_it_unless_it_is_scratch() {
    let check = |code: &str| {
        let model = ModelServer::script([write("code", code).and(done("wrote it"))]);
        let steps = [("work", "verify `eval \"$(cat code)\"`")];
        with_skill(
            "protect \"tests/**\", \"conftest.py\", \"golden/*.txt\"",
            &steps,
            &model,
        )
        .file("tests/unit/deep/expected", "2\n")
        .file(".gitignore", "*.out\nconftest.py\n")
        .run(RUN)
    };
    for path in ["tests/skip", "tests/unit/hook.py", "conftest.py"] {
        check(&format!("touch {path}; mkdir tests/__pycache__; rm {path}"))
            .exits(1)
            .has(&format!("added {path}"));
    }
    check("touch x; mv x tests/x; mv tests/x x")
        .exits(1)
        .has("added tests/x");
    check("mkdir golden; touch golden/a.txt; rm -r golden")
        .exits(1)
        .has("added golden");
    check("echo skip >> .gitignore; touch tests/skip; rm tests/skip").exits(1);
    let scratch =
        "other tests/a.out tests/tmpx1y2 tests/a.db tests/a.db-journal tests/.coverage.host.1";
    check(&format!(
        "touch {scratch}; mkdir tests/__pycache__; rm -r {scratch} tests/__pycache__"
    ))
    .passes();
}

#[needs(sandbox)]
#[test]
fn checks_are_sandboxed_once_a_model_could_write_and_not_before() {
    let model = ModelServer::script([done("nothing")]);
    let steps = [
        ("before", "verify `touch ~/before`"),
        ("work", "verify true"),
        ("after", "verify not `touch ~/after`"),
        ("effect", "run `touch ~/effect`"),
        ("exit", "verify not `touch ~/exit`"),
    ];
    let project = with_skill("", &steps, &model);
    project.run(RUN).passes();
    assert_eq!(
        project.sh("ls ~ | grep -x -e before -e after -e effect -e exit"),
        "before\neffect"
    );
}

#[test]
fn a_later_exit_check_can_not_spoil_what_an_earlier_one_saw() {
    for (code, status) in [
        ("echo bad > value", 1),
        ("echo bad > dist/app", 1),
        ("touch other", 0),
    ] {
        let model = ModelServer::script([write("value", "good")
            .and(write("code", code))
            .and(done("wrote it"))]);
        let exit = "verify `grep good value && grep good dist/app`\nverify `eval \"$(cat code)\"`";
        with_skill("", &[("work", "verify true"), ("exit", exit)], &model)
            .file("dist/app", "good")
            .run(RUN)
            .exits(status);
    }
}

#[test]
fn what_an_outputs_command_wrote_is_no_change_of_the_next_step() {
    let steps = [
        ("stamp", "output text: string = `echo 1 >> made`.stdout"),
        ("idle", "verify changed()"),
    ];
    let project = with_skill("", &steps, &ModelServer::script([]));
    for _ in 0..3 {
        project.run(RUN).exits(1).has("Nothing changed");
    }
}
