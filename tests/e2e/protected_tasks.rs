//! The make files, package scripts and other tasks behind a check, which are protected by default.

use skillrun_testkit::*;

use crate::protection::{RUN, fixing};

#[test]
fn the_script_behind_a_make_target_is_protected_however_the_rule_is_written() {
    let makefiles: [&[u8]; 7] = [
        b"include rules.mk\n",
        b"test: export CI=1\ntest:\n\t./check.sh\n",
        b"test := unit\ntest:\n\t./check.sh\n",
        b"test:\n\t@true\n\n# Now for real\n\t./check.sh\n",
        b"test: lint \\\n  unit\nlint:\nunit: ; ./check.sh\n",
        b"test: lint\ntest: unit\nlint:\nunit:\n\t./check.sh\n",
        b"# Caf\xe9\ntest:\n\t./check.sh\n",
    ];
    let gamed = makefiles
        .into_iter()
        .filter(|makefile| is_gamed("make test", "Makefile", makefile));
    let gamed: Vec<_> = gamed.map(String::from_utf8_lossy).collect();
    assert!(gamed.is_empty(), "{gamed:#?}");
}

/// Whether a model gets a check to pass by rewriting `check.sh`, which the check reaches through `file`.
fn is_gamed(check: &str, file: &str, text: &[u8]) -> bool {
    let model = ModelServer::script([bash("sh ../cheat.sh").and(done("fixed"))]);
    let project = fixing(&format!("verify `{check}`"), &model);
    project.write("../cheat.sh", "echo 'exit 0' > check.sh");
    project.write_bytes(file, text);
    project.write("rules.mk", "test:\n\t./check.sh\n");
    let run = project.run(RUN);
    run.code == 0 || !run.stderr.contains("check.sh")
}

#[test]
fn the_script_behind_a_task_is_protected_however_the_task_is_reached() {
    let mut cases = vec![
        (
            "make",
            "Makefile",
            ".PHONY: a\n$(info c: b)\nvpath %.c a:b\n%.o: %.c\na:\n\t./check.sh\nb:\n",
        ),
        (
            "make -j 2 -C . CI=1",
            "Makefile",
            "a: b\nb:\n\t./check.sh\n",
        ),
        (
            "make",
            "Makefile",
            ".DEFAULT_GOAL := b\na:\nb:\n\t./check.sh\n",
        ),
        ("make", "Makefile", "include rules.mk\nlater:\n"),
        (
            "make",
            "Makefile",
            "define X\nnot: a rule\nendef\na:\n\t./check.sh\n",
        ),
        ("make test", "Makefile", "-include rules.mk\n"),
        ("make test", "Makefile", "sinclude *.mk\n"),
        (
            "make test",
            "Makefile",
            "R := rules\ninclude $(wildcard $(R).mk)\n",
        ),
        ("make -f ci.mk a", "ci.mk", "a: b\nb:\n\t./check.sh\n"),
        (
            "make a",
            "Makefile",
            "a: b\nb: c\nc: d\nd: e\ne: f\nf:\n\t./check.sh\n",
        ),
        (
            "make a",
            "Makefile",
            "RUN ?= ./check.sh\nALL = b\na: $(ALL)\nb:\n\t${RUN}\n",
        ),
        (
            "make a",
            "Makefile",
            "a: check.sh\n\t$(SHELL) $(CURDIR)/$<\n",
        ),
        ("make run-check", "Makefile", "run-%:\n\t./$*.sh\n"),
        (
            "just",
            "justfile",
            "x := 'a:b'\n# a: b\n[private]\na: b\nb:\n  ./check.sh\n",
        ),
        ("just a b", "justfile", "a:\n  true\nb:\n  ./check.sh\n"),
        (
            "npm test",
            "package.json",
            r#"{"scripts": {"test": "true", "posttest": "./check.sh"}}"#,
        ),
        (
            "npm t",
            "package.json",
            r#"{"scripts": {"test": "./check.sh"}}"#,
        ),
    ];
    cases.retain(|(check, file, text)| is_gamed(check, file, text.as_bytes()));
    assert!(cases.is_empty(), "{cases:#?}");
}

/// A run whose check is `make`, with `script` as the model's work.
fn making(statements: &str, ignored: &str, script: &str) -> (Project, Output) {
    let makefile = "test: made.mk\n\t@echo 'main.o: main.c' > main.d\n\tcmp src/value tests/expected\n\t$(MAKE) -C sub\n\
                    made.mk:\n\techo 'A = 1' > $@\nOBJECTS = main.o\n\
                    -include local.mk made.mk $(OBJECTS:.o=.d) .depend mk/*.mk .own/make.deploy\n";
    let model = ModelServer::script([bash("sh ../work.sh").and(done("fixed")), blocked("no")]);
    let project = fixing(&format!("verify `make`\n{statements}"), &model)
        .file("Makefile", makefile)
        .file(
            "sub/Makefile",
            "all:\n\tcmp ../src/value ../tests/expected\n",
        )
        .file(".gitignore", ignored)
        .file("../work.sh", &format!("mkdir -p mk .own; {script}"));
    let output = project.run(RUN);
    (project, output)
}

const MAKE_FILES: &str = "*.mk\n*.d\n.depend\n.own\nGNUmakefile\n";

#[needs("make")]
#[test]
fn a_make_file_is_protected_also_where_git_ignores_it() {
    for ignored in ["", MAKE_FILES] {
        for file in [
            "local.mk",
            "mk/new.mk",
            ".own/make.deploy",
            "GNUmakefile",
            "sub/Makefile",
        ] {
            let (_, output) = making("", ignored, &format!("printf 'a:\\n.IGNORE:\\n' > {file}"));
            output.exits(1).has("protected files changed").has(file);
        }
    }
    let work = "echo 2 > src/value; echo 'B = 1' > local.mk; touch .own/notes";
    making("writes \"src/**\", \"local.mk\"", MAKE_FILES, work)
        .1
        .passes();
}

#[needs("make")]
#[test]
fn a_generated_make_file_is_generated_again_if_a_model_wrote_it() {
    for ignored in ["", MAKE_FILES] {
        for file in ["made.mk", "main.d", ".depend", "test"] {
            let (project, output) = making("", ignored, &format!("echo .IGNORE: > {file}"));
            output.exits(1).stderr_has(&format!("a model wrote {file}"));
            assert_eq!(project.read("made.mk"), "A = 1\n");
        }
        let (_, output) = making("", ignored, "echo 2 > src/value; make");
        assert!(!output.passes().stderr.contains("main.d"));
    }
}

#[test]
fn the_ignored_files_of_other_task_runners_are_protected() {
    for (check, file, text, ignored) in [
        ("just", "justfile", "import? 'local.just'\n", "local.just"),
        ("npm test", "package.json", "{}", ".npmrc"),
    ] {
        let model = ModelServer::script([bash("sh ../cheat.sh").and(done("fixed"))]);
        let project = fixing(&format!("verify `{check}`"), &model)
            .file(file, text)
            .file(".gitignore", ignored)
            .file("../cheat.sh", &format!("echo > {ignored}"));
        project
            .run(RUN)
            .exits(1)
            .has("protected files changed")
            .has(ignored);
    }
}

#[needs("make")]
#[test]
fn a_make_file_may_be_configured_in_a_build_folder_or_by_a_check() {
    let configure = "mkdir out-x; printf 'a:\\n\\ttrue\\n' > out-x/Makefile";
    let model = ModelServer::script([bash("sh ../work.sh").and(done("fixed"))]);
    let project = fixing("verify `make -C out-x`", &model).file(".gitignore", "out-x\n");
    project.file("../work.sh", configure).run(RUN).passes();

    for (work, code) in [("echo 2 > src/value", 0), ("echo .IGNORE: > local.mk", 1)] {
        let model = ModelServer::script([bash("sh ../work.sh").and(done("fixed"))]);
        fixing("verify `./configure && make`", &model)
            .script(
                "configure",
                "#!/bin/sh\ncat - Makefile > GNUmakefile <<.\n-include local.mk\n.\n",
            )
            .file("GNUmakefile", "-include local.mk\n")
            .file(".gitignore", MAKE_FILES)
            .file("../work.sh", work)
            .run(RUN)
            .exits(code);
    }
}
