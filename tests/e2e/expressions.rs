//! What expressions give when they are run, and that an error is never false.

use skillrun_testkit::*;

use crate::project;

fn with_step(block: &str) -> Project {
    project().skill(
        "s",
        &format!("## Check\n```step\n{block}\n```\n## After\n```step\nrun `touch after`\n```\n"),
    )
}

#[test]
fn these_hold() {
    let checks = [
        "`true` and not `false` and (`false` or true)",
        "`exit 7`.status == 7 and \"oops\" in `echo oops >&2; exit 1`.output",
        "`printf '  a b \\n'`.stdout == \"a b\" and `printf 'x\\n\\ny\\n'`.lines == [\"x\", \"y\"]",
        "`echo '{\"a\": {\"n\": 2.0}}'`.json.a.n == 2 and 1 < 1.5",
        "`echo v1.2`.stdout matches /^v\\d+\\.\\d+$/ and 2 in [1, 2]",
        "len(\"日本\") == 2 and len([1, 2, 3]) >= 3",
        "exists(\"src/**/*.txt\") and not exists(\"*.nothing\") and read(\"src/a/b.txt\") == \"one\\ntwo\"",
        "not `false | true`",
        "`bash -c no-such-program || true`",
        "true or `touch evaluated`",
    ];
    let project = with_step(&checks.map(|check| format!("verify {check}")).join("\n"))
        .file("src/a/b.txt", "\u{feff}one\r\ntwo");
    project.run("run s").passes();
    assert!(!project.exists("evaluated"));
}

#[test]
fn json_is_held_to_the_shape_that_its_use_needs() {
    let json = r#"{"none": null, "up": "../x", "word": "b", "list": [{"error": 1}], "n": 2, "holes": [null]}"#;
    let run = |statement: &str| {
        let skill = format!(
            "```skill\ninput j: json\ndef at(file: path) = `true {{{{file}}}}`\n\
             def late(by: duration) = by > 0s\ndef of(kind: \"a\" | \"b\") = true\n```\n## Use\n```step\n{statement}\n```\n"
        );
        let project = project().skill("s", &skill);
        project.run(["run", "s", "--input", &format!("j={json}")])
    };
    for (statement, cause) in [
        ("run `echo out/{{j.none}}`", "`j.none` is null"),
        ("verify \"a{{j.none}}\" == \"a\"", "`j.none` is null"),
        ("verify \"abc\" matches j.none", "`j.none` is null"),
        ("verify not exists(j.none)", "`j.none` is null"),
        ("protect j.none\nrun `true`", "`j.none` is null"),
        (
            "run `echo out/{{[it for it in j.holes]}}`",
            "has an item that is null",
        ),
        ("verify not exists(j.holes)", "has an item that is null"),
        ("verify false else \"a{{j.none}}\"", "false did not hold"),
        ("verify at(j.up)", "`file`: "),
        ("verify of(j.up)", "`kind`: "),
        ("verify j.list.error == null", "is not a record"),
    ] {
        let output = run(statement);
        assert_ne!(output.code, 0, "{statement}");
        output.has(cause);
    }
    run("run `echo {{j.none ?? \"x\"}} {{j.n}}`\n\
         verify len(j.holes) == 1 and not late(1m - 2m) and at(`echo \"$PWD/a\"`.stdout)\n\
         verify at(j.word) and of(j.word) and j.none.more == null and j.other == null")
    .passes();
}

#[test]
fn an_error_fails_the_step_even_negated_or_in_when() {
    for (condition, cause) in [
        ("`no-such-program`", "exited 127"),
        ("`no-such-program | grep x`", "command not found"),
        ("`test -n \"$(no-such-program)\"`", "command not found"),
        ("`test -n \"$NO_SUCH_VARIABLE\"`", "unbound variable"),
        ("`test -n \"$(./missing.sh)\"`", "No such file"),
        ("`if true; then`", "syntax error"),
        ("`kill -SEGV $$`", "exited 139"),
        ("`echo a; exit 1`.stdout == \"a\"", "exited 1"),
        ("`echo not json`.json.ok == true", "did not print JSON"),
        ("`echo '{\"okay\": true}'`.json.ok == true", "no field `ok`"),
        ("`echo '{\"n\": \"3\"}'`.json.n == 3", "can't be compared"),
        ("read(\"missing.txt\") == \"\"", "missing.txt"),
        ("`seq 1 3000000 | grep -q 1`", "broken pipe"),
        ("`sleep 30`", "timed out"),
    ] {
        for block in [
            format!("verify not ({condition})"),
            format!("when {condition}\nrun `true`"),
        ] {
            let limit = if cause == "timed out" { "100ms" } else { "1m" };
            let project =
                with_step(&block).config(&format!("[limits]\ncommand_time = \"{limit}\""));
            project
                .run("run s --format json")
                .exits(1)
                .stderr_has(cause)
                .steps_are(&[("check", "failed"), ("after", "pending")]);
        }
    }
}

#[test]
fn json_is_checked_against_the_declared_type() {
    with_step("output n: {id: int} = `echo '{\"id\": \"x\"}'`.json")
        .run("run s")
        .exits(1)
        .stderr_has("the output `n` must be");
}

#[test]
fn a_failed_comparison_shows_the_value() {
    let project = with_step("output n: int = 3\nverify n > 5 else \"Only {{n}}.\"");
    project
        .run("run s")
        .exits(1)
        .stderr_has("Only 3.")
        .stderr_has("The value was 3");
}

#[test]
fn values_reach_commands_as_data_whatever_they_hold() {
    let skill = r#"
        ```skill
        input text: string
        def twice(part: string) = "{{part}}{{part}}"
        ```
        ## Pass it on
        ```step
        id pass
        run `printf '%s|' {{text}} "<{{text}}>" '[{{text}}]' > quoted`
        output list: [string] = [text, "b c"]
        output big: string = twice(`head -c 300000 /dev/zero | tr '\0' x`.stdout)
        ```
        ## Again
        ```step
        run `printf '%s|' {{pass.list}} > list; printf %s {{pass.big}} | wc -c | tr -d ' ' > size`
        ```
    "#;
    let text = "a 'b' \"c\" $(touch pwned) `touch pwned` $HOME * {{text}} \\\n日本";
    let project = project().skill("s", skill);
    project.run(["run", "s", text]).passes();
    assert_eq!(project.read("quoted"), format!("{text}|<{text}>|[{text}]|"));
    assert_eq!(project.read("list"), format!("{text}|b c|"));
    assert_eq!(
        (project.read("size").as_str(), project.exists("pwned")),
        ("600000\n", false)
    );
}

#[test]
fn a_named_result_is_read_without_running_it_again() {
    let project = with_step(
        "run made = `echo once >> log; echo v7`\noutput version: string = made.stdout\nverify made.stdout == \"v7\"",
    );
    assert_eq!(
        project.run("run s --format json").passes().step("check")["outputs"],
        json!({"version": "v7"})
    );
    assert_eq!(project.read("log"), "once\n");
}

#[test]
fn passed_computes_again_what_its_checks_read() {
    for (first, cause) in [
        (
            "output text: string = read(\"notes\")\noutput size: int = len(text)\nverify size == 0",
            "did not hold",
        ),
        (
            "output before: string = read(\"notes\")\nverify read(\"notes\") == before",
            "did not hold",
        ),
        (
            "run seen = `cat notes`\nverify seen.stdout == \"\"\nverify true",
            "printed then",
        ),
    ] {
        let skill = format!(
            "## A\n```step\n{first}\n```\n## B\n```step\nrun `echo late >> notes`\n```\n```exit\nverify passed(a)\n```\n"
        );
        project()
            .skill("s", &skill)
            .file("notes", "")
            .run("run s")
            .exits(1)
            .has(cause);
    }
}

#[test]
fn changed_has_no_answer_for_ignored_files() {
    let build = |check: &str| {
        with_step(&format!(
            "run `mkdir -p dist src; touch dist/app src/run.log`\nverify {check}"
        ))
        .file(".gitignore", "dist\n*.log\n")
        .file("src/main.c", "")
        .run("run s")
    };
    for glob in ["dist/**", "**/*.log"] {
        build(&format!("not changed(\"{glob}\")"))
            .exits(1)
            .has("only ignored files");
    }
    build("not changed(\"src/**\") and not changed(\"nowhere\")").passes();
}
